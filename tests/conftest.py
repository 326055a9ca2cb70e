import pytest

import regluon as mx


@pytest.fixture(autouse=True)
def _seeded_with_fresh_names():
    mx.random.seed(0)
    with mx.name.NameManager():
        yield
