"""Loss heads: when their gradients fire, errors, and what MXNet could not run or got wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from regluon import autograd, nd


def gradient(function, x, head=None, train_mode=True):
    x.attach_grad()
    with autograd.record(train_mode):
        y = function(x)
    y.backward(head)
    return x.grad.asnumpy()


def test_softmax_output_fires_behind_block_grad():
    actual = gradient(lambda x: nd.BlockGrad(nd.SoftmaxOutput(x, nd.array([0, 1]))), nd.ones((2, 2)))
    assert_array_equal(actual, [[-0.5, 0.5], [0.5, -0.5]])


@pytest.mark.parametrize("label", [[0, 1], [[1, 0], [0, 1]]], ids=["classes", "probabilities"])
def test_out_grad_multiplies_by_the_head_gradient(label):
    head = nd.array([[0, 1], [2, 3]])
    actual = gradient(lambda x: nd.SoftmaxOutput(x, nd.array(label), out_grad=True), nd.ones((2, 2)), head)
    assert_array_equal(actual, [[0, 0.5], [1, -1.5]])


def test_labels_may_be_integers_and_one_out_of_range_marks_no_class():
    label = nd.array([1, 5, -2], dtype="int32")
    assert_array_equal(gradient(lambda x: nd.SoftmaxOutput(x, label), nd.ones((3, 2))), [[0.5, -0.5], *[[0.5] * 2] * 2])
    assert_array_equal(gradient(lambda x: nd.SVMOutput(x, label), nd.zeros((3, 2))), [[2, -2], [2, 2], [2, 2]])


def test_softmax_over_whole_samples_takes_one_label_for_each():
    x = nd.ones((1, 2, 2))
    assert_array_equal(gradient(lambda x: nd.SoftmaxOutput(x, nd.array([3])), x), [[[0.25, 0.25], [0.25, -0.75]]])
    assert_array_equal(nd.SoftmaxOutput(x, nd.zeros((1, 2))).asnumpy(), 0.25)
    with pytest.raises(mx.MXNetError, match="preserve_shape=True"):
        gradient(lambda x: nd.SoftmaxOutput(x, nd.zeros((1, 2))), x)


def test_many_valid_float16_labels_do_not_overflow_their_count():
    label = nd.zeros(70000, dtype="float16")
    actual = gradient(
        lambda x: nd.SoftmaxOutput(x, label, normalization="valid", grad_scale=7000),
        nd.ones((70000, 2), dtype="float16"),
    )
    assert_allclose(actual[0], [-0.05, 0.05], rtol=2e-3)


@pytest.mark.parametrize("train", [True, False])
def test_the_sparseness_penalty_follows_a_moving_average(train):
    x, head, average = nd.array([[0.1, 0.2], [0.5, 0.6]]), nd.array([[0, 1], [2, 3]]), nd.full((2,), 0.5)
    assert_array_equal(nd.IdentityAttachKLSparseReg(x, average).asnumpy(), x.asnumpy())
    actual = gradient(lambda x: nd.IdentityAttachKLSparseReg(x, average, penalty=1), x, head, train)
    assert_allclose(actual, head.asnumpy() + np.array([1.52244, 1.56062]), rtol=1e-5)  # from MXNet's executor
    assert_allclose(average.asnumpy(), [0.48, 0.49] if train else 0.5, rtol=1e-6)


MISTAKES = [
    (nd.SoftmaxOutput, [(2, 3), (3,)], {}, r"label must have shape \(2,\) for classes or \(2, 3\)"),
    (nd.SoftmaxOutput, [(2, 3, 4), (2, 3)], {"multi_output": True}, r"label must have shape \(2, 4\)"),
    (nd.SoftmaxOutput, [(2, 3)], {}, "label is missing"),
    (nd.LinearRegressionOutput, [(2, 3), (6,)], {}, r"label must have shape \(2, 3\)"),
    (nd.SVMOutput, [(2, 3), (2, 3)], {}, r"label must have shape \(2,\)"),
    (nd.IdentityAttachKLSparseReg, [(2, 3), (2,)], {}, r"moving_avg must have shape \(3,\)"),
]


@pytest.mark.parametrize("function, shapes, attrs, message", MISTAKES)
def test_a_mistake_is_explained(function, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        function(*map(nd.ones, shapes), **attrs)


@pytest.mark.parametrize("label", [-1, 3])
def test_cross_entropy_refuses_a_class_out_of_range(label):
    with pytest.raises(IndexError, match=rf"label must lie in \[0, 2\], got {label}"):
        nd.softmax_cross_entropy(nd.ones((1, 3)), nd.array([label]))
