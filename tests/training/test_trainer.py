import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon import autograd, gluon, nd
from regluon._core import torch_private
from regluon.gluon import nn

# The weights that MXNet 1.9.1 reached in `descend`.
RECORDED = [
    ("sgd", {}, [0.59049, -1.77147, 0.683703, -2.53208]),
    ("sgd", {"wd": 0.1, "clip_gradient": 0.4}, [0.711762, -2.519604, 0.585225, -2.330005]),
    ("sgd", {"momentum": 0.9, "wd": 0.1, "clip_gradient": 0.4}, [0.247949, -1.746583, -0.067325, -1.338983]),
    ("sgd", {"momentum": 0.5, "rescale_grad": 3}, [-0.14948, 0.44844, -0.86394, -1.432907]),
    ("adam", {}, [0.507961, -2.501776, -0.002248, -2.013303]),
    (
        "adam",
        {"wd": 0.3, "clip_gradient": 0.4, "beta1": 0.5, "epsilon": 0.01},
        [0.665848, -2.665848, 0.331696, -2.331696],
    ),
]


def descend(mx, name, options):
    params = [mx.gluon.Parameter(f"p{index}", shape=2, lr_mult=index + 1, wd_mult=2 - index) for index in range(2)]
    for param in params:
        param.initialize(mx.init.Constant(mx.nd.array([1, -3])))
    trainer = mx.gluon.Trainer(params, name, {"learning_rate": 0.1, **options})
    for _ in range(5):
        with mx.autograd.record():
            loss = params[0].data() ** 2 + params[1].data().sin()
        loss.backward()
        trainer.step(2)
    return [value for param in params for value in param.data().asnumpy().tolist()]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name, options, expected", RECORDED)
def test_steps_are_mxnets(name, options, expected, fused, monkeypatch):
    assert torch_private.has_fused_adam()
    monkeypatch.setattr(torch_private, "has_fused_adam", lambda: fused)
    close(descend(mx, name, options), expected)


def layer(ctx=None, dtype="float32"):
    dense = nn.Dense(1, in_units=2, weight_initializer="ones", dtype=dtype)
    dense.initialize(ctx=ctx)
    return dense


def backward(block, x):
    with autograd.record():
        y = block(x)
    y.backward()


def test_a_stale_gradient_is_refused_before_anything_changes():
    used, unused = layer(), layer()
    trainer = gluon.Trainer([used.weight, unused.weight], "sgd", {"learning_rate": 1})
    backward(used, nd.ones((1, 2)))
    with pytest.raises(UserWarning, match="ignore_stale_grad"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    close(nd.concat(used.weight.data(), unused.weight.data()), [[0, 0, 1, 1]])


def test_gradients_are_summed_over_contexts():
    contexts, x = [mx.cpu(0), mx.cpu(1)], sample(4, 2)
    whole, split = layer(), layer(contexts)
    trainers = [gluon.Trainer(block.collect_params(), "adam", {"wd": 0.1}) for block in (whole, split)]
    for _ in range(3):
        backward(whole, x)
        for half, ctx in zip((x[:2], x[2:]), contexts, strict=True):
            backward(split, half.as_in_context(ctx))
        for trainer in trainers:
            trainer.step(4)
    for copy in split.weight.list_data():
        close(copy, whole.weight.data(), 1e-6)


def test_multi_precision_keeps_steps_too_small_for_float16():
    for multi_precision, expected in [(False, 1), (True, 0.99)]:
        block = layer(dtype="float16")
        trainer = gluon.Trainer([block.weight], "sgd", {"learning_rate": 1e-4, "multi_precision": multi_precision})
        for _ in range(100):
            backward(block, nd.ones((1, 2), dtype="float16"))
            trainer.step(1)
        close(block.weight.data(), [[expected] * 2], 1e-3)


def test_a_subclass_and_a_schedule_are_obeyed():
    class Ascent(mx.optimizer.SGD):
        def update(self, index, weight, grad, state):
            super().update(index, weight, -grad, state)

    block = layer()
    trainer = gluon.Trainer([block.weight], Ascent(lr_scheduler=lambda step: 10.0**step))
    for _ in range(2):
        backward(block, nd.ones((1, 2)))
        trainer.step(1)
    close(block.weight.data(), np.full((1, 2), 111))
    with pytest.raises(mx.MXNetError, match="lr_scheduler"):
        trainer.set_learning_rate(1)


def test_mistakes_are_explained():
    params = layer().collect_params()
    for arguments, message in [
        ((params, "adma"), "Did you mean 'adam'"),
        ((params, "sgd", {"lr": 1}), "no option 'lr'"),
        ((layer(), "sgd"), "collect_params"),
        ((params, "sgd", None, "dist_async"), "dist_sync"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            gluon.Trainer(*arguments)
