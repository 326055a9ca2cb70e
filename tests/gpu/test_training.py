"""A step on a GPU gives the CPU's weights, in few launches and without waiting."""

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon import autograd, gluon, nd
from regluon._ops import joint_steps
from regluon.gluon import nn
from scale import programs

pytestmark = pytest.mark.gpu

MOMENTUM = {"momentum": 0.9}
OPTIMIZERS = [
    *((name, {}) for name in ("sgd", "adam", "adamax", "nadam", "adagrad", "adadelta", "rmsprop", "ftrl", "ftml")),
    *((name, MOMENTUM) for name in ("sgd", "nag", "signum", "dcasgd", "lars", "lbsgd")),
    *((name, {"momentum": 0}) for name in ("signum", "dcasgd", "lars")),
    ("lamb", {}),
    ("lamb", {"lower_bound": 0.5, "upper_bound": 1.0, "bias_correction": False}),
    ("rmsprop", {"centered": True, "clip_weights": 0.8}),
    ("lbsgd", {"warmup_strategy": "lars", "batch_scale": 2}),
]
optimizers = pytest.mark.parametrize(("name", "options"), OPTIMIZERS, ids=str)


def stepper(name, options, shapes, dtype="float32"):
    """Parameters on the current context, and a function that gives them gradients and returns their Trainer."""
    params = [gluon.Parameter(f"p{at}_{'bias' if at % 3 == 2 else 'weight'}", shape=x) for at, x in enumerate(shapes)]
    for at, param in enumerate(params):
        param.initialize(mx.init.Constant(sample(*param.shape, seed=at).asnumpy() * (at != 1)), default_init=None)
        param.cast(dtype)
    params[0].lr_mult, params[-1].wd_mult = 0.5, 0
    trainer = gluon.Trainer(params, name, {"wd": 0.01, "clip_gradient": 0.4, "learning_rate": 0.05, **options})

    def with_gradients(seed):
        with autograd.record():
            losses = [x.data() * sample(*x.shape, seed=seed + at, dtype=dtype) for at, x in enumerate(params)]
        autograd.backward(losses)
        return trainer

    return params, with_gradients


@optimizers
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_optimizer_gives_the_cpus_weights(name, options, dtype, gpu, monkeypatch):
    monkeypatch.setattr(joint_steps, "_LARGE", 30)
    monkeypatch.setattr(joint_steps, "_MOST_JOINED", 20)

    def trained():
        shapes = [(3, 2), (4,), (5,), (2, 2, 3), (8, 5), (1,), (3, 3), (7,), (2,)]
        params, with_gradients = stepper(name, {**options, "multi_precision": dtype == "float16"}, shapes, dtype)
        for step in range(4):
            with_gradients(step).step(2)
        return np.concatenate([x.asnumpy().ravel() for param in params for x in (param.data(), param.grad())])

    actual = trained()
    with mx.cpu():
        close(actual, trained(), 1e-5 if dtype == "float32" else 2e-3)


def test_a_weight_that_is_given_twice_takes_two_steps(gpu):
    weight, grad, optimizer = nd.ones(2), nd.ones(2), mx.optimizer.Signum(0.25, momentum=0)
    optimizer.update([0, 1], [weight, weight], [grad, grad], [None, None])
    close(weight, [0.5, 0.5])


def test_langevin_noise_is_the_same_however_the_weights_are_grouped(gpu, monkeypatch):
    def trained():
        mx.random.seed(3)
        params, with_gradients = stepper("sgld", {}, [(3, 2), (4,), (5,), (2, 3), (2,)])
        with_gradients(0).step(1)
        return np.concatenate([param.data().asnumpy().ravel() for param in params])

    joined = trained()
    monkeypatch.setattr(joint_steps, "_LARGE", 0)
    close(joined, trained())


@optimizers
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_more_weights_take_no_more_launches(name, options, dtype, counting):
    def launches(count):
        _, with_gradients = stepper(name, {**options, "multi_precision": dtype == "float16"}, [(2,)] * count, dtype)
        with_gradients(0).step(2)
        trainer = with_gradients(1)
        with counting() as seen:
            trainer.step(2)
        assert not seen.waits
        return sum(seen.launches.values())

    # These go through the weights in Python, one or four at a time.
    each = {"lbsgd": 3, "dcasgd": 1, "lars": 0.25}.get(name, 0) if dtype == "float16" else {"lbsgd": 2}.get(name, 0)
    assert launches(16) - launches(8) <= 8 * each


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("count", [1, 2])
def test_a_step_does_not_wait(hybrid, count, counting):
    contexts, net, loss = [mx.gpu(at) for at in range(count)], nn.HybridSequential(), gluon.loss.SoftmaxCELoss()
    net.add(nn.Embedding(9, 4), nn.Conv1D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Dropout(0.2))
    net.add(gluon.rnn.LSTM(4, layout="NTC"), nn.LayerNorm(), nn.GlobalMaxPool1D(), nn.Dense(3))
    net.initialize(ctx=contexts)
    net.hybridize(hybrid)
    trainer = gluon.Trainer(net.collect_params(), "nag", MOMENTUM)
    batch = nd.ones((4, 5), mx.cpu()), nd.ones(4, mx.cpu())
    for _ in range(4):
        with counting() as seen:
            parts = [gluon.utils.split_and_load(x, contexts) for x in batch]
            with autograd.record():
                losses = [loss(net(x), y) for x, y in zip(*parts, strict=True)]
            autograd.backward(losses)
            trainer.step(4)
            net.collect_params().zero_grad()
    assert not seen.waits


def test_a_modules_step_does_not_wait(counting):
    symbol = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
    module = mx.mod.Module(symbol, context=[mx.gpu(0), mx.gpu(1)])
    with mx.cpu():
        batches = mx.io.NDArrayIter(np.ones((16, 2)), np.ones(16), 4)
        module.bind(batches.provide_data, batches.provide_label)
        module.init_params()
        module.init_optimizer()
        for batch in batches:
            with counting() as seen:
                module.forward_backward(batch)
                module.update()
    assert not seen.waits


@pytest.mark.parametrize("kvstore", ["local", "device", "nccl"])
def test_trains_on_every_gpu_as_on_the_cpu(kvstore, gpu):
    def trained(contexts):
        store = mx.kv.create(kvstore)
        with mx.cpu():
            programs.backward(net := programs.network(store), programs.share(store, 0, 3))
        net.collect_params().reset_ctx(contexts)
        trainer = mx.gluon.Trainer(net.collect_params(), "adam", kvstore=store)
        for step in range(4):
            for part in mx.gluon.utils.split_and_load(programs.share(store, step, 3), contexts, even_split=False):
                programs.backward(net, part)
            trainer.step(8)
        return np.concatenate([x.ravel() for x in programs.weights(net).values()])

    close(trained([mx.gpu(at) for at in range(mx.context.num_gpus())]), trained([mx.cpu()]), 1e-4)
