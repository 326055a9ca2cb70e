import copy
import io
import pickle

import numpy as np
import pytest
import torch
import torch.utils.checkpoint

import regluon as mx
from helpers import Lambda, close, replays, sample
from regluon.gluon import nn
from regluon.interop import from_tensor, to_tensor, to_torch


def network(hybridize=False):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Dense(2))
    net.initialize(mx.init.Xavier())
    net(sample(1, 3, 6, 6))
    net.hybridize(hybridize)
    return net


def tensor(*shape, seed=0):
    return to_tensor(sample(*shape, seed=seed))


def test_names_its_weights_by_their_place():
    module = to_torch(network())
    assert [name for name, _ in module.named_parameters()] == [
        *("0.weight", "0.bias", "1.gamma", "1.beta", "4.weight", "4.bias")
    ]
    assert [name for name, _ in module.named_buffers()] == ["1.running_mean", "1.running_var"]


def test_shared_frozen_and_awkwardly_named_weights():
    first = nn.Dense(2, in_units=2)
    block = Lambda(lambda F, x: block.train(block.first(x)), first=first, train=nn.Dense(2, params=first.params))
    block.initialize()
    first.bias.grad_req = "null"
    module = to_torch(block)
    assert list(module.state_dict()) == ["first.weight", "first.bias", "train_.weight", "train_.bias"]
    assert [parameter.requires_grad for parameter in module.parameters()] == [True, False]
    close(module.train()(tensor(3, 2)).detach(), block(sample(3, 2)))


@pytest.mark.parametrize("hybridize", [False, True])
def test_trains_under_a_torch_optimizer_as_under_a_trainer(hybridize):
    twin, net = network(), network(hybridize)
    module, trainer = to_torch(net).train(), mx.gluon.Trainer(twin.collect_params(), "sgd", {"learning_rate": 0.1})
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
    for step in range(4):
        data = sample(2 + step, 3, 6, 6, seed=step)
        data.attach_grad()
        with mx.autograd.record():
            loss = (twin(data) ** 2).sum()
        loss.backward()
        trainer.step(1)
        optimizer.zero_grad()
        module(given := to_tensor(data).clone().requires_grad_()).square().sum().backward()
        optimizer.step()
        close(given.grad, data.grad)
        close(net(data), twin(data), 1e-4)  # folded weights must not go stale
        close(module.eval()(given).detach(), twin(data), 1e-4)
        module.train()
    assert not hybridize or replays(net) >= 6
    with mx.autograd.record():  # the block is still Gluon's to train
        net(data).backward()
    close(net[4].bias.grad(), [5, 5])


def test_follows_the_mode_even_without_gradients():
    module, ones = to_torch(nn.Dropout(0.5)), torch.ones(200)
    assert module(ones).equal(ones) and set(module.train()(ones).tolist()) == {0, 2}
    module = to_torch(network()).train()
    with torch.no_grad():
        assert not module(tensor(2, 3, 6, 6)).requires_grad
    assert module.state_dict()["1.running_mean"].any()


def test_inference_mode_and_autocast_leave_no_mark():
    module = to_torch(Lambda(lambda F, x: F.dot(x * 1.23456, x) + x))
    with torch.inference_mode(), torch.autocast("cpu"):
        assert module(torch.ones(2, 2)).dtype is torch.float32
    module(x := torch.ones(2, 2, requires_grad=True)).sum().backward()
    close(x.grad, np.full((2, 2), 4 * 1.23456 + 1))


def test_runs_any_block_on_any_structure():
    class Odd(mx.gluon.Block):
        def forward(self, pair, scale=1):
            return {"larger": max(pair, key=lambda x: x.sum().asscalar()) * scale, "note": None}

    result = to_torch(Odd())([torch.ones(2, 3).T, torch.zeros(3, 2)], scale=3)
    assert result["larger"].equal(torch.full((3, 2), 3.0)) and result["note"] is None


def test_either_side_may_replace_the_weights():
    net = network(True)
    module, expected = to_torch(net), net(sample(2, 3, 6, 6))
    close(module.to(torch.float64)(tensor(2, 3, 6, 6).double()).detach(), expected)
    assert net[0].weight.data().dtype == np.float64
    net.cast("float32")
    close(module(tensor(2, 3, 6, 6)).detach(), expected)
    module.to(memory_format=torch.channels_last)
    module.load_state_dict({name: x * 0 for name, x in module.state_dict().items()}, assign=True)
    assert not net(sample(2, 3, 6, 6)).asnumpy().any()
    net.initialize(mx.init.One(), force_reinit=True)
    assert module.state_dict()["0.weight"].all()


def test_functional_call_changes_nothing():
    net = network(True)
    module, before = to_torch(net), net(sample(2, 3, 6, 6))
    bias = torch.ones(2, requires_grad=True)
    result = torch.func.functional_call(module, {"4.bias": bias}, tensor(2, 3, 6, 6))
    result.sum().backward()
    close(result.detach(), before + 1)
    close(bias.grad, [2, 2])
    close(net(sample(2, 3, 6, 6)), before)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_shares_with_its_own_block(duplicate):
    module = to_torch(network(True))
    twin = duplicate(module)
    twin.state_dict()["4.bias"].add_(1)
    close(twin.block(sample(2, 3, 6, 6)), module.block(sample(2, 3, 6, 6)) + 1)


def test_state_dict_is_plain_tensors():
    source, target, file = to_torch(network()), network(), io.BytesIO()
    source.block[4].bias.set_data([3, 4])
    torch.save(source.state_dict(), file)
    assert b"regluon" not in file.getvalue()
    to_torch(target).load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    close(target[4].bias.data(), [3, 4])


def test_mistakes():
    waiting = nn.Dense(2)
    waiting.initialize()
    with pytest.raises(mx.MXNetError, match="Run a batch"):
        to_torch(waiting)
    with pytest.raises(TypeError, match="SymbolBlock"):
        to_torch(mx.sym.var("x"))
    for wrong in (sample(2), np.ones(2)):
        with pytest.raises(TypeError, match="takes tensors"):
            to_torch(nn.Flatten())(wrong)
    with pytest.raises(ValueError, match="contiguous"):
        from_tensor(torch.ones(2, 3).T)
    with pytest.raises(ValueError, match="complex64"):
        from_tensor(torch.ones(2, dtype=torch.complex64))


def test_arrays_cross_without_a_copy():
    array = mx.nd.zeros(3)
    to_tensor(array)[0] = 1
    torch.from_dlpack(array)[1] = 2
    from_tensor(to_tensor(array))[2] = 3
    close(array, [1, 2, 3])


def test_a_recurrent_layer_follows_a_cast():
    layer = mx.gluon.rnn.LSTM(3, input_size=2)
    layer.initialize()
    expected = layer(sample(4, 1, 2))
    close(to_torch(layer).double()(tensor(4, 1, 2).double()).detach(), expected)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no old tracer")
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_torch_s_old_tracer_is_refused():
    with pytest.raises(mx.MXNetError, match=r"Use torch\.export"):
        torch.jit.trace(to_torch(network(hybridize=True)), tensor(1, 3, 6, 6))


def test_a_name_is_never_read_as_python():
    block = nn.HybridSequential()
    block.register_child(nn.Dense(2, in_units=2), 'the "best"\\net\n')
    block.initialize()
    assert list(to_torch(block).state_dict()) == ["the _best__net_.weight", "the _best__net_.bias"]


def test_torch_may_change_a_weight_in_the_middle_of_a_call():
    def body(F, x):
        y = dense(x)
        module.dense.weight.data.mul_(2)
        return y + dense(x)

    dense = nn.Dense(1, in_units=1, use_bias=False, weight_initializer="ones")
    (block := Lambda(body, dense=dense)).initialize()
    block.hybridize()
    module = to_torch(block)
    assert [module(torch.ones(1, 1)).item() for _ in range(8)] == [3 * 2**call for call in range(8)]


def test_copies_on_other_contexts_follow_an_optimizer():
    net = nn.Dense(1, in_units=1, weight_initializer="ones")
    net.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    module = to_torch(net)
    module(torch.ones(1, 1)).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.25).step()
    assert net(mx.nd.ones((1, 1), mx.cpu(1))).asscalar() == 0.5


def three_layers():
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(4, "relu", in_units=3), mx.gluon.nn.BatchNorm(in_channels=4))
    net.add(mx.gluon.nn.Dropout(0.5), mx.gluon.nn.Dense(2, in_units=4))
    net.initialize()
    return net


@pytest.mark.parametrize(
    "change",
    [
        lambda module: setattr(module, "3", torch.nn.Linear(4, 7)),
        lambda module: setattr(module, "2", torch.nn.Identity()),
        lambda module: setattr(module, "3", None),
        lambda module: delattr(module, "3"),
        lambda module: module.set_submodule("3", torch.nn.Linear(4, 7)),
        lambda module: module.train().get_submodule("1").eval(),
        lambda module: (setattr(module.get_submodule("1"), "training", True), module(torch.ones(2, 3))),
        lambda module: module.get_submodule("0").register_forward_hook(print),
        lambda module: module.get_submodule("0").register_full_backward_hook(print),
        lambda module: module.get_submodule("0")(torch.ones(2, 3)),
    ],
)
def test_what_would_have_no_effect_on_a_submodule_is_refused(change):
    with pytest.raises(mx.MXNetError, match="no effect.*export_source"):
        change(mx.interop.to_torch(three_layers()))


def test_a_new_head_goes_around_the_module():
    whole = torch.nn.Sequential(mx.interop.to_torch(three_layers()), torch.nn.Linear(2, 7))
    for module in whole.train().modules():
        module.eval()
    assert whole(torch.ones(5, 3)).shape == (5, 7) and not any(module.training for module in whole.modules())


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing_of_a_hybridized_block(reentrant):
    net, x = three_layers(), torch.arange(15.0).reshape(5, 3).requires_grad_()
    net.hybridize()
    module, gradients = mx.interop.to_torch(net).train(), []
    for run in (lambda: torch.utils.checkpoint.checkpoint(module, x, use_reentrant=reentrant), lambda: module(x)):
        torch.manual_seed(0)
        module.zero_grad()
        run().square().sum().backward()
        gradients.append(module.get_parameter("0.weight").grad)
    assert gradients[0].any()
    torch.testing.assert_close(*gradients)


def test_a_weight_named_like_a_keyword_can_be_exported():
    data = mx.sym.var("data")
    block = mx.gluon.SymbolBlock(data * mx.sym.var("lambda", shape=(2,)), data)
    block.initialize(mx.init.Constant(3))
    program = torch.export.export(mx.interop.to_torch(block), (torch.ones(2),))
    assert program.module()(torch.ones(2)).tolist() == [3, 3]
