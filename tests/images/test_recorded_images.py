"""Decoders, augmenters, iterators and transforms give what MXNet gave, for the same seeds."""

import numpy as np
import pytest

import regluon as mx
from images import cases

RECORDED = cases.recorded()
LEVELS = {"decoding_to_grey": 1, "decoding_cmyk": 2}


def compare(actual, expected, levels=0):
    assert len(actual) == len(expected)
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if isinstance(theirs, str):
            assert ours == theirs
        else:
            assert ours[:2] == theirs[:2], f"result {number}"
            np.testing.assert_allclose(ours[2], theirs[2], 1e-5, levels + 5e-5, err_msg=f"result {number}")


@pytest.mark.parametrize("name", cases.CASES)
def test_agrees_with_mxnet(name):
    compare(cases.observe(mx, name), RECORDED[name], LEVELS.get(name, 0))
