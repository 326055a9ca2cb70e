"""Weights that are shared, frozen or narrow, and their optimizers' states, in written source."""

import pytest
import torch

import regluon as mx
from helpers import close, sample
from interop.sources import Lambda, chain, imported, ported, ready, same, style_faults, tensors
from regluon._cli import main
from regluon.gluon import nn, rnn


def resumed(folder, net, x, factor=1, **options):
    """The source after three more steps of its optimizer. The block has taken them too."""
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9, **options})

    def step():
        with mx.autograd.record():
            loss = (net(x) - 1).square().sum(axis=1)
        loss.backward()
        trainer.step(len(x))

    step()
    mx.interop.export_source(net, folder / "net.py", x, trainer=trainer)
    module = imported(folder / "net.py")
    optimizer = module.load_optimizer(model := module.load())
    for _ in range(3):
        step()
        optimizer.zero_grad()
        (factor * (model(*tensors(x)) - 1).square().sum(1).mean()).backward()
        optimizer.step()
    return model


def test_each_weight_of_a_recurrent_layer_keeps_its_own_settings(tmp_path):
    net = chain(rnn.LSTM(3, 2, layout="NTC"), nn.Dense(2))
    net.collect_params(".*l0_").setattr("grad_req", "null")
    net[0].l1_h2h_bias.lr_mult = 3
    model = resumed(tmp_path, net, x := sample(4, 5, 2), wd=0.1)
    same(model, net, x)
    assert [name[-2:] for name, weight in model.named_parameters() if not weight.requires_grad] == ["l0"] * 4


def test_a_shared_weight_keeps_its_state_under_torchs_name_for_it(tmp_path):
    def body(F, x, layers, extra):
        return layers[1](F.tanh(extra(layers[0](x))))

    layers = chain(nn.Dense(3), nn.Dense(3, in_units=3))
    net = Lambda(body, layers=layers, extra=nn.Dense(3, use_bias=False, params=layers[1].params))
    same(resumed(tmp_path, net, x := sample(4, 3)), net, x)


def test_rescale_grad_is_named_as_a_factor_of_the_loss(tmp_path):
    net = chain(nn.Dense(2))
    with pytest.warns(UserWarning, match="multiply the loss by 0.25"):
        model = resumed(tmp_path, net, x := sample(4, 3), 0.25, rescale_grad=0.25)
    same(model, net, x)


def test_a_shared_batch_norm_stays_shared_in_another_dtype(tmp_path):
    shared, a, b = (nn.HybridSequential() for _ in range(3))
    shared.add(nn.Dense(3), nn.BatchNorm(scale=False))
    for branch in (a, b):
        branch.add(shared, nn.Dense(2))
    net = ready(Lambda(lambda F, x, a, b: a(x) - b(x), a=a, b=b))
    model, text = ported(tmp_path, net, sample(4, 3))
    same(model, net, sample(5, 3, seed=1))
    assert model.double().a[0][1].running_mean is model.b[0][1].running_mean
    assert text.count(" = self.") == 1 and style_faults(tmp_path) == ""


def test_one_batch_norm_for_two_ranks_keeps_one_set_of_statistics(tmp_path):
    net = ready(Lambda(lambda F, x, norm: (norm(x), norm(x.mean(axis=(2, 3)))), norm=nn.BatchNorm()))
    model, _ = ported(tmp_path, net, x := sample(4, 3, 2, 2))
    model.double().train()(tensors(x)[0].double())
    for norm in model.children():
        close(norm.running_mean.float().numpy(), x.mean(axis=(0, 2, 3)) * (1 - 0.9**2))


def test_a_model_of_mixed_precision_can_be_widened(tmp_path):
    layers = chain(nn.Conv2D(2, 3), nn.BatchNorm(), nn.Dense(2))
    layers.cast("float16")
    net = Lambda(lambda F, x, layers: layers(x.astype("float16")).astype("float32"), layers=layers)
    model, _ = ported(tmp_path, net, x := sample(2, 3, 4, 4))
    close(model.float()(*tensors(x)).detach().numpy(), net(x), 1e-2)
    assert model.layers[0].weight.dtype is torch.float32


def test_the_command_freezes_what_the_graph_froze(tmp_path):
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="base", lr_mult=0)
    graph = mx.sym.FullyConnected(hidden, mx.sym.var("head_weight", lr_mult=10), num_hidden=3, name="head")
    weights = {name: sample(3, 3) if "weight" in name else sample(3) for name in graph.list_arguments()[1:]}
    mx.model.save_checkpoint(str(tmp_path / "net"), 1, graph, weights, {})
    assert main(["convert", str(tmp_path / "net"), "-o", str(tmp_path / "net.py")]) == 0
    model = imported(tmp_path / "net.py").load()
    assert [name for name, weight in model.named_parameters() if weight.requires_grad] == ["head.weight", "head.bias"]
