"""Arithmetic on mx.np arrays, against NumPy's."""

import operator

import numpy as onp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import regluon as mx
from helpers import hybridized, replayed
from regluon import np

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
SIGNS = [
    getattr(operator, name)
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ]
]


@st.composite
def operands(draw):
    shapes = draw(arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3)).input_shapes
    pair = [draw(arrays.arrays("int8", shape, elements=st.integers(1, 3))) for shape in shapes]
    pair = [x.astype(draw(st.sampled_from(DTYPES))) for x in pair]
    if draw(st.booleans()):
        pair[draw(st.integers(0, 1))] = draw(st.sampled_from([2, 3, 2.0, 0.5, True]))
    return pair


def expected_dtype(numpys, pair):
    """NumPy's, except that floats are no wider than the float arrays that go in, and float32 without any."""
    floats = [x.dtype for x in pair if isinstance(x, onp.ndarray) and x.dtype.kind == "f"]
    if numpys.kind == "f":
        return onp.result_type(*floats) if floats else onp.dtype("float32")
    return onp.dtype("int32") if numpys == "int16" else numpys


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(SIGNS), operands(), st.integers(0, 4))
@pytest.mark.skipif(onp.__version__ < "2", reason="NumPy 1 promotes by value")
def test_signs(sign, pair, mode):
    converted = [np.array(x) if isinstance(x, onp.ndarray) else x for x in pair]
    try:
        expected = onp.asarray(
            getattr(onp, sign.__name__.replace("pow", "power"))(*pair) if sign is operator.pow else sign(*pair)
        )
    except TypeError:
        with pytest.raises(TypeError):
            sign(*converted)
        return
    if mode:
        result = sign(*converted)
    else:
        block = hybridized(lambda F, a, b: sign(a, b))
        block(*converted)
        result = replayed(block, *converted)
    assert type(result) is np.ndarray and result.shape == expected.shape
    assert result.dtype == expected_dtype(expected.dtype, pair)
    onp.testing.assert_allclose(result.asnumpy(), expected, rtol=2e-3)


@pytest.mark.parametrize("sign", SIGNS[:7])
def test_gradients_across_dtypes(sign):
    start, other = onp.array([[1.3], [2.6]]), onp.array([0.7, 1.9, 1.1], "float32")
    x = np.array(start)
    x.attach_grad()
    with mx.autograd.record():
        total = (sign(x, np.array(other)) + sign(2.1, x)).sum()
    total.backward()
    ahead, behind = (sign(start + step, other) + sign(2.1, start + step) for step in (1e-6, -1e-6))
    assert type(x.grad) is np.ndarray and total.shape == ()
    onp.testing.assert_allclose(x.grad.asnumpy(), (ahead - behind).sum(1, keepdims=True) / 2e-6, atol=1e-5)


def test_a_comparison_does_not_wrap_its_number():
    pixels = np.array([0, 44, 255], "uint8")
    assert not (pixels == 300).any() and (pixels > -1).all() and (pixels < 44.5).tolist() == [True, True, False]


def test_in_place_keeps_the_memory_and_refuses_to_truncate():
    x = np.array([[1, 2], [3, 4]], "int32")
    row = x[0]
    row *= 3
    row |= 8
    assert x.tolist() == [[11, 14], [3, 4]]
    with pytest.raises(TypeError, match="cannot be written into an array of int32"):
        x /= 2


def test_errors_name_the_function():
    with pytest.raises(ValueError, match=r"np.add: the shapes do not broadcast"):
        np.zeros(2) + np.zeros(3)
    with pytest.raises(TypeError, match="NoneType"):
        np.zeros(2) + None
    with pytest.raises(NotImplementedError, match="where"):
        np.add(np.zeros(2), 1, where=np.zeros(2))


def test_sizes_stay_symbolic_in_arithmetic():
    block = hybridized(lambda F, x: (x / x.shape[0], x.shape[0] - x.astype("int32"), x < x.shape[0]))
    block(np.array([1, 2]))
    assert [x.tolist() for x in replayed(block, np.array([2, 4, 6, 8]))] == [
        [0.5, 1, 1.5, 2],
        [2, 0, -2, -4],
        [True, False, False, False],
    ]
