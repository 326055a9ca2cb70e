"""That the passes apply, and that what they keep between calls follows the weights."""

import platform
import shutil

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, gluon, nd
from regluon._core import torch_private
from regluon._native import library
from regluon.gluon import nn


@pytest.fixture(autouse=True, params=["", "native"], ids=["own kernels", "torch's kernels"])
def _with_either_kernels(request, monkeypatch):
    monkeypatch.setenv("REGLUON_DISABLE", request.param)


def residual():
    conv, norm = nn.Conv2D(3, 3, padding=1, in_channels=3), nn.BatchNorm(in_channels=3)
    block = hybridized(lambda F, x: F.relu(norm(conv(x)) + x), conv=conv, norm=norm)
    block(sample(1, 3, 4, 4))
    return block


def code_of(block):
    return block.explain().partition("def run")[2]


@pytest.mark.parametrize("fusing", [True, False])
def test_a_residual_layer_becomes_one_kernel_where_torch_has_it(fusing, monkeypatch):
    monkeypatch.setenv("REGLUON_DISABLE", "native")
    assert torch_private.has_fused_convolution() or not torch.backends.mkldnn.is_available()
    monkeypatch.setattr(
        torch_private, "has_fused_convolution", lambda real=torch_private.has_fused_convolution: fusing and real()
    )
    block = residual()
    for shape in [(2, 3, 5, 7), (1, 3, 1, 1), (0, 3, 4, 4)]:
        close(replayed(block, x := sample(*shape)), block.body(nd, x))
    assert "BatchNorm" not in code_of(block)
    assert (
        "broadcast_add" in code_of(block) or "overwrite_with" in code_of(block)
    ) != torch_private.has_fused_convolution()


def train_step(block):
    with autograd.record():
        loss = block(sample(2, 3, 4, 4))
    loss.backward()
    gluon.Trainer(block.collect_params(), "adam", {"learning_rate": 0.1}).step(1)


def update_statistics(block):
    with autograd.record():
        y = block.norm(sample(2, 3, 4, 4) + 1)
    y.backward()


def load(block):
    block.collect_params().load_dict({name: p.data() + 0.1 for name, p in block.collect_params().items()})


CHANGES = {
    "trainer": train_step,
    "statistics": update_statistics,
    "load": load,
    "view": lambda block: block.conv.weight.data().reshape(-1)[:9].__imul__(-5),
    "out": lambda block: nd.random.uniform(out=block.norm.gamma.data()),
    "update operator": lambda block: nd.sgd_mom_update(*nd.ones((2, 3)), block.norm.beta.data(), lr=-1),
    "reinitialize": lambda block: block.initialize(mx.init.Uniform(1), force_reinit=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_folded_weights_follow_every_change(change):
    block, x = residual(), sample(1, 3, 4, 4, seed=1)
    before = replayed(block, x)
    CHANGES[change](block)
    block(x)
    after = replayed(block, x)
    assert not np.allclose(after, before)
    close(after, block.body(nd, x))


@pytest.mark.parametrize("activation", [nd.relu, nd.tanh, nd.sigmoid, nd.LeakyReLU, lambda x: x.clip(0, 6)])
def test_fused_activations_pass_nan_and_infinity_on(activation):
    conv = nn.Conv2D(4, 1, in_channels=1)
    block, x = hybridized(lambda F, x: activation(conv(x)), conv=conv), nd.array([[[[np.nan, np.inf, 1, -1]]]])
    block(x)
    close(replayed(block, x), activation(conv(x)))
    conv.weight.data()[1] = np.nan
    close(replayed(block, x := sample(1, 1, 2, 2)), activation(conv(x)))


def test_repeats_are_merged_and_draws_are_not():
    block = hybridized(lambda F, x: F.sin(x) * F.sin(x) + F.random.uniform_like(x) - F.random.uniform_like(x))
    block(sample(3))
    assert not np.allclose(replayed(block, sample(3)), sample(3).sin() ** 2)
    assert code_of(block).count("sin_(") == 1


def test_a_wrong_input_to_a_fused_graph_gets_the_imperative_error():
    block = residual()
    replayed(block, sample(1, 3, 4, 4))
    with pytest.raises(mx.MXNetError, match=r"Convolution: weight must have shape(.|\n)*> conv0"):
        block(sample(1, 5, 4, 4))


def test_a_decoder_normalizes_before_it_resizes_and_never_holds_its_activated_input():
    conv, norm = nn.Conv2D(2, 1), nn.BatchNorm(beta_initializer="normal", running_mean_initializer="normal")
    body = lambda F, x: norm(F.contrib.BilinearResize2D(conv(F.relu(x) * 2), height=x.shape[2] * 2, width=500))  # noqa: E731
    block = hybridized(body, conv=conv, norm=norm)
    block(sample(1, 9, 4, 4))
    for shape in [(3, 9, 5, 7), (2, 9, 150, 250), (0, 9, 2, 2)]:
        close(replayed(block, x := sample(*shape)), block.body(nd, x))
    assert "pointwise_convolution" in code_of(block) and not any(op in code_of(block) for op in ("BatchNorm", "relu"))


def test_a_pass_can_be_switched_off(monkeypatch):
    for names, folded in (("", True), ("native", True), ("native, fold_batch_norm", False), ("all", False)):
        monkeypatch.setenv("REGLUON_DISABLE", names)
        close(replayed(block := residual(), x := sample(2, 3, 4, 4)), block.body(nd, x))
        assert ("BatchNorm" not in code_of(block)) == folded
    monkeypatch.setenv("REGLUON_DISABLE", "fold_batchnorm")
    with pytest.warns(UserWarning, match="Did you mean 'fold_batch_norm'"):
        replayed(residual(), x)


@pytest.mark.parametrize("rule", ["sgd", "adam", "lamb"])
def test_packed_weights_follow_a_step_that_moves_no_statistics(rule):
    conv = nn.Conv2D(3, 3, in_channels=3)
    block, x = hybridized(lambda F, x: conv(x), conv=conv), sample(1, 3, 4, 4)
    with autograd.record():
        loss = conv(x)
    loss.backward()
    block(x)
    before = replayed(block, x)
    gluon.Trainer(block.collect_params(), rule, {"learning_rate": 0.1}).step(1)
    close(replayed(block, x), conv(x))
    assert not np.allclose(before, conv(x))


def test_what_is_computed_from_a_gradient_s_buffer_follows_backward():
    (weight := sample(3)).attach_grad()
    buffer = nd.NDArray(weight.grad._data, mx.cpu())
    block, x = hybridized(lambda F, x: x + buffer * 2), sample(3, seed=1)
    block(x)
    close(replayed(block, x), x)
    with autograd.record():
        loss = weight * 3
    loss.backward()
    close(replayed(block, x), x + 6)


def uneven_norm(**options):
    starts = {f"{name}_initializer": mx.init.Uniform(1) for name in ("gamma", "beta", "running_mean")}
    return nn.BatchNorm(**starts, **options)


NEAR_MISSES = {
    "fixed gamma": lambda: (nn.Conv2D(4, 3, padding=1), uneven_norm(scale=False)),
    "another axis": lambda: (nn.Conv2D(4, 3, padding=1), uneven_norm(axis=3)),
    "channels last": lambda: (nn.Dense(4, flatten=False), uneven_norm()),
    "padded 1x1": lambda: (nn.Conv2D(2, 1, padding=1), nn.Activation("tanh")),
    "strided 1x1": lambda: (nn.Conv2D(2, 1, strides=2), nn.Activation("tanh")),
    "grouped 1x1": lambda: (nn.Conv2D(2, 1, groups=2), nn.Activation("relu")),
    "pooling that rounds up": lambda: (nn.Conv2D(5, 1), nn.MaxPool2D(3, 2, ceil_mode=True)),
    "average pooling": lambda: (nn.Conv2D(5, 1), nn.AvgPool2D()),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_layers_that_only_resemble_what_a_pass_looks_for(name):
    first, second = NEAR_MISSES[name]()
    block = hybridized(lambda F, x: second(first(x)), first=first, second=second)
    block(sample(1, 4, 4, 4))
    close(replayed(block, x := sample(2, 4, 4, 4, seed=1)), block.body(nd, x))


def test_equal_numbers_that_give_different_results_are_not_merged():
    block, x = hybridized(lambda F, x: (1 / (x * 0.0), 1 / (x * -0.0))), nd.ones(2)
    block(x)
    close([result.asnumpy() for result in replayed(block, x)], [[np.inf] * 2, [-np.inf] * 2])


@pytest.mark.parametrize("share", [lambda x: x[1:], lambda x: x.reshape(-1), nd.identity, nd.transpose])
def test_memory_that_another_value_shares_is_not_overwritten(share):
    def body(F, x):
        shared = share(made := F.sin(x))
        return F.exp(made), F.cos(shared)

    block = hybridized(body)
    block(sample(2, 3))
    for actual, expected in zip(replayed(block, x := sample(2, 3, seed=1)), body(nd, x), strict=True):
        close(actual, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_maximum_leaves_the_tape_only_where_its_gradients_cancel(axis, request):
    def body(F, x):
        top = x.max(axis=1, keepdims=True)
        return top + (x - top).exp().sum(axis=axis, keepdims=True).log()

    block, grads = hybridized(body), []
    for function in (block, block, lambda x: body(nd, x)):
        (x := nd.array([[1, 1, -2], [0, 3, 2]])).attach_grad()
        with autograd.record():
            function(x).backward()
        grads.append(x.grad)
    close(*grads[1:])
    if "torch's kernels" in request.node.name:  # a region does not show its inside
        assert ("max_(x0.detach()" in code_of(block)) == (axis == 1)


@pytest.mark.skipif(platform.system() != "Linux" or not shutil.which("cc"), reason="the kernels cannot be built here")
def test_the_kernels_build():
    """The other tests of them are skipped if they do not."""
    assert library.wait(), library.problem
