"""Normalization: the moving statistics, errors, and what MXNet could not run or got wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from regluon import autograd, nd
from regluon._core.writes import Watch
from regluon._ops.registry import lookup

BATCH = [[0, 2], [4, 6]]


def parameters(dtype="float32"):
    """gamma, beta and the moving mean and variance."""
    return [nd.full((2,), value, dtype=dtype) for value in (2, 1, 1, 1)]


@pytest.mark.parametrize(
    "mode, moves",
    [(autograd.record, True), (autograd.train_mode, False), (lambda: autograd.record(train_mode=False), False)],
)
def test_statistics_move_only_when_training_and_recording(mode, moves):
    gamma, _, mean, variance = state = parameters()
    watch, x = Watch([mean._data, variance._data]), nd.array(BATCH)
    x.attach_grad()
    with mode():
        output = nd.BatchNorm(x, *state)
    if mode is not autograd.train_mode:
        output.backward()
    assert_allclose(mean.asnumpy(), [1.1, 1.3] if moves else [1, 1], rtol=1e-6)
    assert_allclose(variance.asnumpy(), [1.3, 1.3] if moves else [1, 1], rtol=1e-6)
    assert watch.stale == moves
    assert_array_equal(gamma.asnumpy(), [2, 2])  # fix_gamma ignores it, and leaves it alone


@pytest.mark.parametrize("eps", [0, 1e-5, 1e-3])
@pytest.mark.parametrize("rows", [1, 3])
def test_a_constant_channel_has_no_variance(rows, eps):
    state = parameters()
    state[1].attach_grad()
    with autograd.record():
        y = nd.BatchNorm(nd.ones((rows, 2)), *state, eps=eps, momentum=0)
    y.backward()
    assert_allclose(y.asnumpy(), 1, atol=1e-4)
    assert (state[3].asnumpy() >= 0).all()
    assert_allclose(state[3].asnumpy(), 0, atol=1e-9)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("narrow_parameters", [False, True])
def test_narrow_data_takes_parameters_of_either_width(dtype, narrow_parameters):
    x, state = nd.array(BATCH).astype(dtype), parameters(dtype if narrow_parameters else "float32")
    state[0].attach_grad()
    with autograd.record():
        y = nd.BatchNorm(x, *state, fix_gamma=False)
    y.backward(x)
    assert y.dtype == x.dtype
    for array, expected in ((y, [[-1, -1], [3, 3]]), (state[0].grad, [4, 4]), (state[3], [1.3, 1.3])):
        assert_allclose(array.astype("float32").asnumpy(), expected, rtol=0.01)


def test_parameters_of_another_dtype_are_refused():
    with pytest.raises(mx.MXNetError, match="gamma must be float64 to go with data, got float32"):
        nd.BatchNorm(nd.array(BATCH, dtype="float64"), *parameters())


@pytest.mark.parametrize("train, mean, variance", [(True, [2, 4], 4), (False, [1, 1], 1)])
def test_each_spelling_has_its_own_third_output(train, mean, variance):
    scale = (variance + 1e-3) ** -0.5
    spellings = [(nd.BatchNorm, {}, scale), (nd.CuDNNBatchNorm, {}, scale), (nd.BatchNorm_v1, {}, variance)]
    for function, attrs, third in [*spellings, (nd.contrib.SyncBatchNorm, {"key": "k"}, variance)]:
        with autograd.pause(train_mode=train):
            outputs = function(nd.array(BATCH), *parameters(), output_mean_var=True, **attrs)
        for output, expected in zip(outputs, ((np.array(BATCH) - mean) * scale + 1, mean, third), strict=True):
            assert_allclose(output.asnumpy(), expected, atol=1e-5)
    assert lookup("CuDNNBatchNorm") is lookup("BatchNorm")


def test_a_model_synchronized_over_devices_predicts_but_does_not_train():
    def run():
        return nd.contrib.SyncBatchNorm(nd.array(BATCH), *parameters(), key="k", ndev=4, eps=0)

    assert_allclose(run().asnumpy(), BATCH)
    with autograd.record(), pytest.raises(NotImplementedError, match="at the same time"):
        run()


def test_the_fused_relu_has_a_gradient_in_predict_mode():
    x = nd.array([[-1, 2]])
    x.attach_grad()
    with autograd.record(train_mode=False):
        y = nd.contrib.BatchNormWithReLU(x, *parameters(), fix_gamma=False, eps=0)
    y.backward(train_mode=False)
    assert_allclose(x.grad.asnumpy(), [[0, 2]])


def test_moments_default_to_all_axes():
    assert [x.asnumpy().tolist() for x in nd.moments(nd.array(BATCH))] == [[3], [5]]


def test_squares_of_float16_do_not_overflow():
    y = nd.L2Normalization(nd.array([[3000, 4000]], dtype="float16"))
    assert_allclose(y.asnumpy(), [[0.6, 0.8]], rtol=1e-3)


MISTAKES = [
    ("BatchNorm", [(2, 3), (3,), (3,), (2,), (3,)], {}, r"moving_mean must have shape \(3,\)"),
    ("BatchNorm", [(2, 3), *[(3,)] * 4], {"axis": 2}, "axis=2 is out of range"),
    ("BatchNorm", [(2, 3), (3,), (3,)], {}, r"moving_mean is missing.*\(3,\)"),
    ("LayerNorm", [(2, 3), (3,), (2,)], {}, r"beta must have shape \(3,\)"),
    ("InstanceNorm", [(2, 3), (3,), (3,)], {}, "at least one more"),
    ("GroupNorm", [(2, 4, 2), (4,), (4,)], {"num_groups": 2}, r"gamma must have shape \(2,\), an entry for each group"),
    ("GroupNorm", [(2, 4, 2), (3,), (3,)], {"num_groups": 3}, "divide the 4 channels"),
    ("L2Normalization", [(2, 3)], {"mode": "spatial"}, "mode='spatial'"),
    ("LRN", [(1, 2, 2, 2)], {"nsize": 0}, "nsize must be positive"),
    ("moments", [(2, 3)], {"axes": (1, -1)}, "twice"),
]


@pytest.mark.parametrize("name, shapes, attrs, message", MISTAKES)
def test_a_mistake_is_explained(name, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(nd, name)(*map(nd.ones, shapes), **attrs)


@pytest.mark.parametrize("frozen", [False, True])
def test_batch_norm_of_one_image_has_the_right_gradient_behind_a_gram_matrix(frozen):
    """That product hands back a transposed gradient, whose layout torch's kernel can mistake."""

    def gradient(shape):
        (x := mx.nd.sin(mx.nd.arange(60)).reshape(shape)).attach_grad()
        ones = mx.nd.ones(3)
        with mx.autograd.record():
            y = mx.nd.BatchNorm(x, ones, ones, ones * 0, ones * 1, use_global_stats=frozen).reshape(1, 3, 20)
            gram = mx.nd.batch_dot(mx.nd.cos(mx.nd.arange(60)).reshape(1, 3, 20), y, transpose_b=True)
        gram.backward(mx.nd.arange(9).reshape(1, 3, 3))
        return x.grad.asnumpy().ravel()

    np.testing.assert_allclose(gradient((1, 3, 4, 5)), gradient((1, 3, 20)), atol=1e-4)
