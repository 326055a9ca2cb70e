"""Activations, dropout and softmax: random draws, errors, and what MXNet could not run or got wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from regluon import autograd, nd
from regluon._ops.registry import OPERATORS


def with_grad(function, x, train_mode=True):
    x.attach_grad()
    with autograd.record(train_mode):
        y = function(x)
    y.backward()
    return y.asnumpy(), x.grad.asnumpy()


def test_rrelu_draws_a_slope_for_each_element_when_training():
    y, gradient = with_grad(lambda x: nd.LeakyReLU(x, act_type="rrelu"), nd.array([[-1] * 1000, [2] * 1000]))
    assert 0.125 <= -y[0].max() < 0.13 and 0.33 < -y[0].min() <= 0.334
    assert_array_equal(y[1], 2)
    assert_allclose(gradient, [-y[0], np.ones(1000)])


def test_rrelu_predicts_one_array_with_the_mean_slope():
    y = nd.LeakyReLU(nd.array([-1, 1]), act_type="rrelu", lower_bound=0.2, upper_bound=0.4)
    assert_allclose(y.asnumpy(), [-0.3, 1], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_negative_slope_is_its_own_gradient(dtype):
    _, gradient = with_grad(lambda x: nd.LeakyReLU(x, slope=-0.5), nd.array([-1, 0, 1], dtype=dtype))
    assert_array_equal(gradient, [-0.5, -0.5, 1])


def test_prelu_on_a_vector_takes_a_slope_for_each_element():
    y = nd.LeakyReLU(nd.array([-1, -1, 1]), nd.array([0.5, 0.25, 3]), act_type="prelu")
    assert_array_equal(y.asnumpy(), [-0.5, -0.25, 1])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_dropout_keeps_the_mean_and_masks_the_gradient(dtype):
    y, gradient = with_grad(lambda x: nd.Dropout(x, p=0.2), nd.ones((100, 100), dtype=dtype))
    assert y.dtype == dtype and set(np.unique(y)) == {0, 1.25}
    assert (y == 0).mean() == pytest.approx(0.2, abs=0.02)
    assert_array_equal(gradient, y)


@pytest.mark.parametrize("axes", [(1,), (-2,)])
def test_dropout_shares_its_draws_along_axes(axes):
    y = nd.Dropout(nd.ones((8, 3, 8)), axes=axes, mode="always").asnumpy()
    assert (y == y[:, :1]).all() and y.std(0).any() and y.std(2).any()


def test_dropping_everything_gives_zeros():
    assert_array_equal(nd.Dropout(nd.ones(4), p=1, mode="always").asnumpy(), 0)


@pytest.mark.parametrize(
    "name, attrs",
    [
        ("Dropout", {}),
        ("Dropout", {"p": 0}),
        ("Dropout", {"mode": "always"}),
        ("LeakyReLU", {}),
        ("LeakyReLU", {"act_type": "rrelu"}),
    ],
)
@pytest.mark.parametrize("train", [False, True])
def test_operators_declare_when_they_draw(name, attrs, train):
    with autograd.pause(train_mode=train):
        first, second = (getattr(nd, name)(-nd.ones(100), **attrs).asnumpy() for _ in range(2))
    assert OPERATORS[name].draws(attrs, train) == (first != second).any()


def test_masked_softmax_ignores_what_lies_beyond_each_length():
    x = nd.array([[np.nan, 0, 1], [np.inf, 0, 1], [1, np.nan, 1]])
    y, gradient = with_grad(lambda x: nd.softmax(x, nd.array([0, 2, 7]), axis=-2, use_length=True), x)
    assert_allclose(y, [[0, 0.5, 1 / 3], [0, 0.5, 1 / 3], [0, 0, 1 / 3]], rtol=1e-6)
    assert_allclose(gradient, 0, atol=1e-7)


def test_embedding_gives_its_indices_a_zero_gradient_and_its_weight_a_dense_one():
    weight = nd.ones((3, 2))
    weight.attach_grad()
    attrs = {"input_dim": 3, "output_dim": 2, "sparse_grad": True}
    _, gradient = with_grad(lambda x: nd.Embedding(x, weight, **attrs), nd.array([2, 0, 2]))
    assert_array_equal(gradient, 0)
    assert_array_equal(weight.grad.asnumpy(), [[1, 1], [0, 0], [2, 2]])


MISTAKES = [
    (nd.LeakyReLU, [(2, 6, 4, 4)], {"act_type": "prelu"}, r"(?s)gamma is missing.*\(6,\).*nn\.PReLU"),
    (nd.LeakyReLU, [(2, 6, 4, 4), (4,)], {"act_type": "prelu"}, r"gamma must have shape \(6,\)"),
    (nd.LeakyReLU, [(2, 6, 4, 4), (6, 4)], {"act_type": "prelu"}, "leading axes"),
    (nd.LeakyReLU, [(2, 6), (6,)], {}, "it takes 1: data"),
    (nd.Dropout, [(2,)], {"p": 1.5}, r"p must lie in \[0, 1\]"),
    (nd.Dropout, [(2,)], {"axes": 1}, "axes=1 is out of range"),
    (nd.softmax, [(2, 3)], {"axis": 2}, "axis=2 is out of range"),
    (nd.softmax, [(2, 3)], {"temperature": 0}, "temperature"),
    (nd.softmax, [(2, 3)], {"dtype": "int32"}, "dtype must be floating point"),
    (nd.softmax, [(2, 3), (3,)], {"use_length": True}, r"length must have shape \(2,\)"),
    (nd.log_softmax, [(2, 3)], {"use_length": True}, "only for softmax"),
    (nd.contrib.interleaved_matmul_selfatt_qk, [(2, 1, 8)], {"heads": 2}, r"multiple of 3 \* heads"),
    (nd.contrib.interleaved_matmul_encdec_qk, [(2, 1, 4), (3, 1, 4)], {"heads": 2}, r"shape \(3, 1, 8\)"),
    (nd.contrib.interleaved_matmul_encdec_valatt, [(3, 1, 4), (2, 2, 2)], {"heads": 2}, r"shape \(2, 2, 3\)"),
]


@pytest.mark.parametrize("function, shapes, attrs, message", MISTAKES)
def test_a_mistake_is_explained(function, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        function(*map(nd.ones, shapes), **attrs)


def test_integers_are_refused():
    with pytest.raises(TypeError, match="must be floating point, got int32"):
        nd.Activation(nd.ones(2, dtype="int32"), act_type="sigmoid")


def test_log_softmax_passes_no_subnormal_gradients():
    scores = mx.nd.array([[0, -40, -95]])
    scores.attach_grad()
    with mx.autograd.record():
        loss = -scores.log_softmax()[0, 0]
    loss.backward()
    assert scores.grad.asnumpy()[0, 1:].tolist() == [pytest.approx(np.exp(-40), rel=1e-5, abs=0), 0]
