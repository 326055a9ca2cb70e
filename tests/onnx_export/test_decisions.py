"""Blocks whose Python decides something by a size."""

import warnings

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, sample
from onnx_export.runtimes import EACH_RUNTIME, in_onnxruntime
from regluon.gluon import nn
from regluon.onnx._blocks import model_for

pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("error")


def exported(block, *shape):
    return model_for(block, [sample(*shape)], True, None, None)


def agrees(run, block, *shape):
    x = sample(*shape)
    expected = block(x)
    for found, wanted in zip(run(x.asnumpy()), expected if isinstance(expected, tuple) else [expected], strict=True):
        close(found, wanted)


def three_ways(F, x):
    if x.shape[1] > 6:
        return x[:, :6]
    return x * 2 if x.shape[1] > 3 else -x


def after_a_write(F, x):
    y = F.concat(x, x, dim=1)
    row = y[0]
    if y.shape[1] % 4 == 0:
        row[:] = 7
    y += 1
    return y, x


BODIES = {
    "either": lambda F, x: x * 2 if x.shape[1] > 4 else -x,
    "the smaller": lambda F, x: x[:, : min(5, x.shape[1])] / max(x.shape[1], 3),
    "a difference": lambda F, x: x[:, 5:] if x.shape[1] - 5 > 0 else x,
    "three ways": three_ways,
    "after a write": after_a_write,
    "the argument itself": lambda F, x: x if x.shape[1] % 2 else F.concat(x, x[:, :1], dim=1),
}


@EACH_RUNTIME
@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("example", [4, 9])
def test_each_side_is_exported(name, example, runtime):
    block = Lambda(BODIES[name])
    run = runtime(exported(block, 2, example).SerializeToString())
    for length in (4, 9, 2, 5, 1, 8, 3):
        agrees(run, block, 3, length)


class Pooled(nn.HybridBlock):
    def __init__(self, **extra):
        super().__init__()
        self.conv, self.extra = nn.Conv1D(3, 1, in_channels=3), nn.Conv1D(3, 1, **extra)

    def hybrid_forward(self, F, x):
        x = self.conv(x)
        if x.shape[2] > 8:
            warnings.warn("long input", stacklevel=1)
            x = self.extra(F.Pooling(x, kernel=(2,), stride=(2,)))
        return self.conv(x)


def test_the_sides_share_their_weights_and_the_other_one_is_quiet():
    block = Pooled(in_channels=3)
    block.initialize(mx.init.Normal(1))
    model = exported(block, 1, 3, 5)
    assert sum(len(weight.dims) == 3 for weight in model.graph.initializer) == 2
    run = in_onnxruntime(model.SerializeToString())
    agrees(run, block, 2, 3, 8)
    with pytest.warns(UserWarning, match="long input"):
        agrees(run, block, 2, 3, 12)


def test_a_layer_that_has_never_run_stays_unsized():
    block = Pooled()
    block.initialize()
    with pytest.warns(UserWarning, match="decides something by a size"):
        exported(block, 1, 3, 5)
    assert block.extra.weight.shape == (3, 0, 1)


def refusing(F, x):
    if x.shape[1] <= 4:
        raise ValueError("too short")
    return x + 1


def endless(F, x):
    if x.shape[1] > 4:
        return x + 1
    left = x.shape[1] - 100
    while left != 0:
        left -= 1
    return x


UNFIT = {
    "its own refusal": refusing,
    "endless on the example": endless,
    "another rank": lambda F, x: x + 1 if x.shape[1] > 4 else x.expand_dims(0),
    "another dtype": lambda F, x: x + 1 if x.shape[1] > 4 else x.astype("int32"),
    "more results": lambda F, x: x + 1 if x.shape[1] > 4 else (x, x),
    "a plain size": lambda F, x: x + 1 if x.shape[1] > 4 else x + sum(range(x.shape[1])),
    "no conversion": lambda F, x: x + 1 if x.shape[1] > 4 else F.gamma(x),
}


@pytest.mark.parametrize("name", UNFIT)
def test_a_side_that_does_not_fit_stops_the_run(name):
    with pytest.warns(UserWarning, match=r"decides something by a size \(.*test_decisions.py"):
        run = in_onnxruntime(exported(Lambda(UNFIT[name]), 2, 8).SerializeToString())
    close(run(np.ones((1, 6), "float32"))[0], np.full((1, 6), 2))
    with pytest.raises(Exception, match="fail a check on sizes"):
        run(np.ones((1, 2), "float32"))


def test_decisions_past_the_limit_are_checked():
    def body(F, x):
        for factor in (2, 3, 5, 7, 11):
            x = x * factor if x.shape[1] % factor == 0 else x + 1
        return x

    block = Lambda(body)
    with pytest.warns(UserWarning, match="decides something by a size"):
        run = in_onnxruntime(exported(block, 2, 1).SerializeToString())
    for length in (13, 11, 6, 35):
        agrees(run, block, 1, length)
    with pytest.raises(Exception, match="fail a check on sizes"):
        run(np.ones((1, 30), "float32"))
