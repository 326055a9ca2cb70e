import copy

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, replayed, replays, sample
from regluon.gluon import nn
from regluon.interop import from_torch, load_safetensors, save_safetensors, to_tensor, to_torch


def module():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))


def parent(inner):
    net = nn.HybridSequential()
    net.add(from_torch(inner), nn.Dense(1, use_bias=False))
    net.initialize(mx.init.One())
    return net


@pytest.mark.parametrize("hybridize", [False, True])
def test_trains_under_a_trainer_as_under_a_torch_optimizer(hybridize):
    inner, twin = module(), torch.nn.Sequential(module(), torch.nn.Linear(4, 1, bias=False))
    torch.nn.init.ones_(twin[1].weight)
    net, optimizer = parent(inner), torch.optim.SGD(twin.parameters(), lr=0.01)
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
    for step in range(4):
        data = sample(4 + step, 3, seed=step)
        with mx.autograd.record():
            loss = (net(data) ** 2).sum()
        loss.backward()
        trainer.step(1)
        close(data, sample(4 + step, 3, seed=step))
        optimizer.zero_grad()
        twin.train()(to_tensor(data.copy())).square().sum().backward()
        optimizer.step()
        close(net(data), twin.eval()(to_tensor(data.copy())).detach(), 1e-4)
    assert inner.training and (not hybridize or replays(net) >= 5)
    torch.testing.assert_close(inner.state_dict(), twin[0].state_dict(), atol=1e-4, rtol=1e-4)


def test_structures_options_and_assigned_buffers():
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = torch.nn.LSTM(3, 2)
            self.register_buffer("calls", torch.tensor(0))

        def forward(self, x, scale):
            self.calls = self.calls + 1
            output, states = self.lstm(x)
            return {"total": output.sum() * scale, "states": states, "none": None}

    block = from_torch(inner := Counting())
    block.hybridize()
    block(sample(4, 2, 3), scale=2)
    result = replayed(block, sample(5, 1, 3), scale=2)
    assert inner.calls == 2 and result["none"] is None and len(result["states"]) == 2
    close(result["total"], inner(to_tensor(sample(5, 1, 3)), 2)["total"].detach().reshape(1))


def test_either_side_may_replace_the_weights(tmp_path):
    net = parent(inner := module())
    expected = net(sample(2, 3))
    net.save_parameters(tmp_path / "net.params")
    net.cast("float64")
    assert inner[1].weight.dtype is torch.float64 and inner[2].num_batches_tracked.dtype is torch.int64
    inner.float()
    net[1].cast("float32")
    close(net(sample(2, 3)), expected)
    twin = copy.deepcopy(net)
    twin.initialize(mx.init.Zero(), force_reinit=True)
    assert not twin[0].module[1].weight.any() and inner[1].weight.any()
    twin.load_parameters(tmp_path / "net.params")
    assert twin[0].module[1].weight.equal(inner[1].weight)


def test_there_and_back():
    inner = module().eval()
    outer, data = to_torch(from_torch(inner)), to_tensor(sample(2, 3))
    outer(data).sum().backward()
    close(outer(data).detach(), inner(data.clone()).detach())
    close(outer.get_parameter("2.bias").grad, [2] * 4)


def test_mistakes(tmp_path):
    with pytest.raises(TypeError, match="takes a torch.nn.Module"):
        from_torch(nn.Dense(1))
    with pytest.raises(ValueError, match="Call the module once"):
        from_torch(torch.nn.LazyLinear(2))
    net = parent(module())
    net.hybridize()
    with pytest.raises(TypeError, match="takes NDArrays"):
        net[0](torch.ones(2, 3))
    net(sample(2, 3))
    with pytest.raises(mx.MXNetError, match="torch"):
        net.export(tmp_path / "net")


def test_safetensors(tmp_path):
    library, path = pytest.importorskip("safetensors.torch"), tmp_path / "net.safetensors"
    source, target = nn.HybridSequential(), nn.HybridSequential()
    for net in (source, target):
        net.add(first := nn.Dense(3), nn.BatchNorm(), nn.Dense(3, params=first.params))
        net.initialize()
    expected = source(sample(2, 3))
    save_safetensors(path, source)
    assert library.load_file(path).keys() == to_torch(source).state_dict().keys()
    load_safetensors(path, target)
    close(target(sample(2, 3)), expected)
    save_safetensors(path, {"ids": mx.nd.array([1, 2], dtype="int64")})
    assert load_safetensors(path)["ids"].dtype == np.int64
    with pytest.raises(mx.MXNetError, match="missing"):
        load_safetensors(path, target)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(mx.MXNetError, match="not a safetensors file"):
        load_safetensors(path)
