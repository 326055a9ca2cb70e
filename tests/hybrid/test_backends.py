import shutil
import sys

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, replayed, sample
from regluon import autograd, gluon, nd, sym
from regluon._compiler import backends
from regluon.gluon import nn

needs_compiler = pytest.mark.skipif(not (shutil.which("g++") or shutil.which("clang++")), reason="no C++ compiler")


@pytest.fixture
def served(monkeypatch):
    """For each call that reaches a backend, whether it answered."""
    answers = []

    def watch(name):
        runner = backends.LOADERS[name]().runner
        real = runner.__call__

        def call(*args):
            answers.append((outputs := real(*args)) is not None)
            return outputs

        monkeypatch.setattr(runner, "__call__", call)
        return answers

    return watch


def through(backend, body, **children):
    block = Lambda(body, **children)
    block.initialize()
    block.hybridize(backend=backend)
    for child in children.values():
        child.hybridize(False)
    return block


def test_onnxruntime_follows_weights_and_sizes_and_leaves_training_alone(served):
    answers, conv, norm = served("onnxruntime"), nn.Conv2D(4, 3), nn.BatchNorm()
    block = through("onnxruntime", lambda F, x: F.relu(norm(conv(x))) / x.shape[2], conv=conv, norm=norm)
    block(sample(2, 3, 5, 5))
    for shape in [(2, 3, 5, 5), (1, 3, 8, 4), (2, 3, 5, 5)]:
        close(replayed(block, x := sample(*shape, seed=1)), block.body(nd, x))
        for _ in range(2):
            with autograd.record():
                block(x).backward()
            gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.1}).step(1)
    assert answers.count(True) == 3 and "Run by onnxruntime" in block.explain()
    with pytest.raises(mx.MXNetError, match="Convolution: weight must have shape"):
        block(sample(2, 5, 5, 5))


@pytest.mark.parametrize("backend", ["onnxruntime", pytest.param("inductor", marks=needs_compiler)])
def test_sums_over_a_large_flat_picture_keep_the_tolerance(served, backend):
    answers, instance, group = served(backend), nn.InstanceNorm(), nn.GroupNorm(2)
    instance.gamma.init = group.beta.init = mx.init.Constant(2)

    def body(F, x):
        pooled = F.Pooling(x, global_pool=True, pool_type="avg")
        rows = F.LayerNorm(x.flatten(), F.ones(x[0].size), F.ones(x[0].size))
        return instance(x), group(x), pooled, x.sum(), x.mean(axis=(0, 2, 3)), x.norm(), F.L2Normalization(x), rows

    block, x = through(backend, body, instance=instance, group=group), nd.full((1, 4, 512, 512), 0.7)
    x[:, :, :40, :100] = sample(4, 40, 100)
    block(x * 2)
    for actual, expected in zip(replayed(block, x), body(nd, x), strict=True):
        scale = expected.abs().max()
        close(actual / scale, expected / scale, 2e-5)
    assert answers == [True]


@needs_compiler
def test_a_convolutions_gradients_over_a_large_flat_picture_keep_the_tolerance(served):
    answers, conv = served("inductor"), nn.Conv2D(3, 3, in_channels=3)
    block = through("inductor", lambda F, x: conv(x), conv=conv)
    for value in (0.7, 0.3):
        with autograd.record():
            output = block(nd.full((1, 3, 514, 514), value))
        output.backward(nd.full(output.shape, 0.37))
    np.testing.assert_allclose(conv.bias.grad().asnumpy(), 0.37 * 512**2, rtol=1e-4)
    np.testing.assert_allclose(conv.weight.grad().asnumpy(), 0.3 * 0.37 * 512**2, rtol=1e-4)
    assert answers == [True]


def test_onnxruntime_is_not_given_nan():
    block = through("onnxruntime", lambda F, x: x.max(axis=1))
    block(sample(2, 3))
    close(replayed(block, nd.array([[1, np.nan, 0], [1, 2, 3]])), [np.nan, 3])


def test_onnxruntime_takes_no_branch_that_was_not_recorded():
    block = through("onnxruntime", lambda F, x: x * 2 if x.shape[0] > 2 else x * 3)
    for rows in (3, 4, 1, 2, 5):
        close(block(x := sample(rows, 2)), block.body(nd, x))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda F, x: F.linalg.trsm(x, x), "no conversion for _linalg_trsm"),
        (lambda F, x: (x * 2)[0], "a view"),
    ],
)
def test_onnxruntime_says_what_it_cannot_run(body, words):
    block = through("onnxruntime", body)
    block(nd.eye(2))
    with pytest.warns(mx.base.HybridizeWarning, match=words):
        close(replayed(block, nd.eye(3) * 4), body(nd, nd.eye(3) * 4))
    replayed(block, nd.eye(2))


def test_onnxruntime_is_given_the_imperative_draws(served):
    answers, block = served("onnxruntime"), through("onnxruntime", lambda F, x: x + F.random.uniform_like(x))
    block(x := sample(3))
    mx.random.seed(1)
    found = replayed(block, x)
    mx.random.seed(1)
    close(found, block.body(nd, x))
    assert answers == [True]


def test_executors_and_symbol_blocks_take_a_backend(served):
    answers, graph = served("onnxruntime"), sym.tanh(sym.var("x")).optimize_for("onnxruntime")
    executor, block = graph.simple_bind(mx.cpu(), "null", x=(3,)), gluon.SymbolBlock(graph, sym.var("x"))
    for seed in range(2):
        close(executor.forward(x=(x := sample(3, seed=seed)))[0], x.tanh())
        close(block(x), x.tanh())
    assert answers == [True, True]


@needs_compiler
def test_inductor_gives_the_same_values_gradients_draws_and_statistics(served):
    answers, found = served("inductor"), []
    for active in (False, True):
        mx.random.seed(1)
        net = nn.HybridSequential()
        net.add(nn.Dense(5), nn.BatchNorm(), nn.Dropout(0.3), nn.HybridLambda(lambda F, x: F.maximum(x, x * x)))
        net.initialize()
        net.hybridize(active, backend="inductor")
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
        for seed in range(3):
            with autograd.record():
                output = net(sample(4, 3, seed=seed))
            output.backward(retain_graph=True)
            output.backward()
            trainer.step(4)
        found.append([output, *(p.data() for p in net.collect_params().values()), nd.random.uniform(shape=2)])
    for ours, imperative in zip(found[1], found[0], strict=True):
        close(ours, imperative, 1e-4)
    assert answers == [True, True] and np.abs(found[1][-3].asnumpy()).max() > 0


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for name, words in (
        ("inductor", r"C\+\+ compiler"),
        ("onnxruntime", r"regluon\[onnx\]"),
        ("onxruntime", "Did you mean"),
    ):
        with pytest.raises(mx.MXNetError, match=words):
            nn.Dense(1).hybridize(backend=name)
