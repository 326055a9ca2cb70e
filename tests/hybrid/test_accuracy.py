"""On ordinary data that is hard on sums, compiled code is about as near to float64 as imperative code is."""

import numpy as np
import pytest

import regluon as mx
from helpers import hybridized, replayed, sample
from regluon import autograd, nd
from regluon._compiler import alone
from regluon.gluon import nn


@pytest.fixture(autouse=True, params=["", "native"], ids=["own kernels", "torch's kernels"])
def _with_either_kernels(request, monkeypatch):
    monkeypatch.setenv("REGLUON_DISABLE", request.param)
    monkeypatch.setattr(alone, "OPERATORS", ())


def mostly_white(size):
    pixels = np.random.RandomState(0).rand(1, 3, size, size)
    pixels[:, :, size // 8 :] = 1
    return nd.array(pixels)


def applying(function):
    return lambda: nn.HybridLambda(function)


AFTER_A_CONVOLUTION = {
    "InstanceNorm": nn.InstanceNorm,
    "GroupNorm": lambda: nn.GroupNorm(4),
    "BatchNorm": nn.BatchNorm,
    "frozen BatchNorm": lambda: nn.BatchNorm(use_global_stats=True),
    "SyncBatchNorm": lambda: mx.gluon.contrib.nn.SyncBatchNorm(num_devices=1),
    "LayerNorm": lambda: nn.LayerNorm(axis=1),
    "PReLU": lambda: nn.PReLU(in_channels=16),
    "global pooling": nn.GlobalAvgPool2D,
    "wide pooling": lambda: nn.AvgPool2D(128),
    "3x3 convolution": lambda: nn.Conv2D(16, 3),
    "depthwise convolution": lambda: nn.Conv2D(16, 3, groups=16),
    "deconvolution": lambda: nn.Conv2DTranspose(4, 2, 2),
    "adaptive pooling": applying(lambda F, x: F.contrib.AdaptiveAvgPooling2D(x, output_size=2)),
    "sum": applying(lambda F, x: x.sum(axis=(2, 3)) + x.mean(axis=(0, 2, 3))),
    "norm": applying(lambda F, x: x.reshape(0, 0, -1).norm(axis=2)),
    "L2Normalization": applying(lambda F, x: F.L2Normalization(x, mode="spatial") * 100),
    "softmax": applying(lambda F, x: F.softmax(x.reshape(0, 0, -1)) * 1e5),
    "Gram matrix": applying(lambda F, x: F.batch_dot(y := x.reshape(0, 0, -1), y, transpose_b=True)),
    "gate": applying(lambda F, x: x * x.mean(axis=(2, 3), keepdims=True).sigmoid()),
}


def results(function, block, x, training):
    x.attach_grad()
    with (autograd.record if training else autograd.pause)():
        y = function(x)
    if training:
        y.backward(1 + sample(*y.shape, dtype="float32").astype(y.dtype) / 8)
    learned = [p.grad() for p in block.collect_params().values() if p.grad_req != "null"]
    return [array.asnumpy() for array in ([y, x.grad, *learned] if training else [y])]


@pytest.mark.parametrize("training", [False, True], ids=["predicting", "training"])
@pytest.mark.parametrize("name", AFTER_A_CONVOLUTION)
def test_a_large_flat_picture(name, training):
    conv, layer = nn.Conv2D(16, 3, padding=1, weight_initializer=mx.init.Uniform(0.3)), AFTER_A_CONVOLUTION[name]()
    block, x = hybridized(lambda F, x: layer(conv(x * 1)), conv=conv, layer=layer), mostly_white(384)
    imperative = results(block, block, x, training)
    compiled = results(lambda x: replayed(block, x), block, x, training)
    block.cast("float64")
    exact = results(lambda x: block.body(nd, x), block, x.astype("float64"), training)
    for position, (ours, theirs, truth) in enumerate(zip(compiled, imperative, exact, strict=True)):
        allowed = 1e-4 * max(1, np.abs(truth).max()) + 2 * np.abs(theirs - truth).max()
        assert np.abs(ours - truth).max() <= allowed, f"result {position}"


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("activation", [nd.relu, lambda x: x.clip(0, 6)])
def test_overflow_between_layers_is_not_hidden(groups, activation):
    first, second = nn.Conv2D(8, 3, groups=groups, in_channels=8), nn.Conv2D(8, 3, groups=groups, in_channels=8)
    block = hybridized(lambda F, x: activation(second(F.relu(first(x)))), first=first, second=second)
    first.weight.data()[:] = 1e20
    block(x := nd.full((1, 8, 9, 9), 1e20))
    expected = block.body(nd, x).asnumpy()
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(replayed(block, x).asnumpy(), expected)
