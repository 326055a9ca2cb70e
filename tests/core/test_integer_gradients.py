"""Gradients of integer and boolean arrays. The expected values are MXNet 1.9.1's."""

import numpy as np
import pytest

import regluon as mx
from helpers import hybridized, replays
from regluon import autograd, nd


def gradients(function, *arrays):
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        result = function(*arrays)
    result.backward()
    assert [array.grad.dtype for array in arrays] == [array.dtype for array in arrays]
    return [array.grad.asnumpy().tolist() for array in arrays]


CLASSIC = {
    "product": (lambda x: x * x, [-6, 8, 0]),
    "quotient, cut to an integer": (lambda x: x / 2, [0, 0, 0]),
    "through floats": (lambda x: x.astype("float32") * 2.5, [2, 2, 2]),
    "through other integers": (lambda x: x.astype("int64").astype("float64") * 3, [3, 3, 3]),
    "relu": (nd.relu, [0, 1, 0]),
    "comparison": (lambda x: x > 0, [0, 0, 0]),
    "slice": (lambda x: x[1:], [0, 1, 1]),
    "maximum": (lambda x: x.max(), [0, 1, 0]),
    "copies": (lambda x: x.copyto(mx.cpu(1)).copyto(nd.zeros(3, dtype=x.dtype)) * 2, [2, 2, 2]),
    "as data and as indices": (lambda x: nd.take(x, x), [2, 0, 1]),
    "as indices": (lambda x: nd.take(nd.ones(5), x), [0, 0, 0]),
}


@pytest.mark.parametrize("name", CLASSIC)
@pytest.mark.parametrize("hybrid", [False, True])
def test_classic_integers(name, hybrid):
    function, expected = CLASSIC[name]
    block = hybridized(lambda F, x: function(x)) if hybrid else function
    for _ in range(3):
        assert gradients(block, nd.array([-3, 4, 0], dtype="int32")) == [expected]


def test_numpy_mode():
    def whole():
        return mx.np.array([1, 2], dtype="int64")

    assert gradients(lambda x: mx.np.concatenate([x, x * x]), whole()) == [[3, 5]]
    assert gradients(lambda x: mx.np.bitwise_xor(x, x), whole()) == [[0, 0]]
    assert gradients(lambda x, y: x * y, whole(), mx.np.array([1.5, 2.5])) == [[0, 0], [1, 2]]
    truths = mx.np.array([1, 0], dtype="bool")
    assert gradients(lambda c, y: mx.np.where(c, y, -y), truths, mx.np.ones(2)) == [[False, False], [1, -1]]
    assert gradients(lambda c: c.astype("float32") * 3, truths) == [[True, True]]


def test_a_cast_to_integers_and_back_passes_the_gradient_on_in_both_modes():
    def body(F, x):
        return F.tanh((x * 2).astype("int32").astype("float32") * 0) + (x * 2).astype("int32").astype("float32") * x

    block = hybridized(body)
    for shift in range(4):
        values = np.float32([-2.1, 2.8, 0.2]) + shift
        expected = [np.trunc(values * 2) + 2 * np.trunc(values)]
        np.testing.assert_array_equal(gradients(block, nd.array(values)), expected)
        np.testing.assert_array_equal(gradients(lambda x: body(nd, x), nd.array(values)), expected)


def test_a_cast_of_what_is_not_recorded_stays_in_the_graph():
    block = hybridized(lambda F, x, n: F.softmax(x * 2, (n + 1).astype("int32"), use_length=True))
    for _ in range(3):
        gradients(lambda x: block(x, nd.array([1, 0])), nd.ones((2, 3)))
    assert replays(block) == 2 and "1 compiled graph" in block.explain()


def test_adding_writing_and_grad():
    x = nd.array([1, 2], dtype="int32")
    x.attach_grad("add")
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
        x += 1
    assert x.grad.asnumpy().tolist() == [6, 10]
    with autograd.record():
        y = x * 3
    (grad,) = autograd.grad(y, [x], nd.array([1, 2], dtype="int32"))
    assert grad.dtype == np.int32 and grad.asnumpy().tolist() == [3, 6]
