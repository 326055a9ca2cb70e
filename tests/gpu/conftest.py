import contextlib
from collections import Counter

import pytest

import regluon as mx
from gpu import simulator
from regluon._core import late_errors
from regluon._core.context import gpu_kind


def pytest_collection_modifyitems(config, items):
    """A quick run takes every fifth case of the longer tests. Those of the operators choose their own sample."""
    if config.getoption("--quick"):
        totals, seen, kept = Counter(item.originalname for item in items), Counter(), []
        for item in items:
            seen[name := item.originalname] += 1
            if item.path.name == "test_operators.py" or totals[name] < 5 or seen[name] % 5 == 2:
                kept.append(item)
        items[:] = kept


@pytest.fixture
def gpu():
    """It is the default context during the test."""
    with mx.gpu() as ctx:
        yield ctx
    with contextlib.suppress(mx.MXNetError):  # a failed test's must not reach the next
        late_errors.raise_late_errors()


@pytest.fixture
def cuda(gpu):
    if gpu_kind() != "cuda":
        pytest.skip("needs a CUDA device")
    return gpu


@pytest.fixture
def simulation(gpu):
    if simulator.installed is None:
        pytest.skip("needs --simulate")
    return simulator.installed


@pytest.fixture
def counting(cuda, simulation):
    """Launches and waits are known only for CUDA."""
    return simulation.counting


@pytest.fixture
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture
def slow(quick):
    if quick:
        pytest.skip("left to `make simulate`")
