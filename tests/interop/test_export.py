import dataclasses
import subprocess
import sys

import pytest
import torch

import regluon as mx
from helpers import Lambda, close, sample
from ops import table
from regluon.gluon import nn, rnn
from regluon.interop import to_tensor, to_torch

ANY = torch.export.Dim.DYNAMIC


def ready(block, *shape):
    block.initialize(mx.init.Xavier())
    block(sample(*shape))
    return block


def exported(block, shape, open_axes, training=False):
    dynamic = ((dict.fromkeys(open_axes, ANY),),)
    return torch.export.export(to_torch(block).train(training), (torch.zeros(shape),), dynamic_shapes=dynamic)


def layers(*members):
    net = nn.HybridSequential()
    net.add(*members)
    return net


def test_a_program_runs_without_regluon_on_any_batch(tmp_path):
    net = ready(layers(nn.Conv2D(4, 3), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(), nn.Dense(2)), 2, 3, 8, 8)
    net.hybridize()
    torch.export.save(exported(net, (2, 3, 8, 8), [0]), tmp_path / "net.pt2")
    pairs = [(to_tensor(x), to_tensor(net(x))) for x in (sample(1, 3, 8, 8), sample(5, 3, 8, 8))]
    torch.save(pairs, tmp_path / "pairs.pt")
    script = """import sys; sys.modules["regluon"] = None; import torch
for x, y in torch.load("pairs.pt"): torch.testing.assert_close(torch.export.load("net.pt2").module()(x), y)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_sizes_read_from_a_shape_stay_open():
    def body(F, x):
        batch, _, width = x.shape
        return x.reshape(batch * 2, -1) / batch * 7.654321, x[:, :, : width - 1] + F.arange(width - 1)

    run = exported(Lambda(body), (3, 2, 5), [0, 2]).module()
    for got, want in zip(run(to_tensor(sample(4, 2, 7))), body(mx.nd, sample(4, 2, 7)), strict=True):
        close(got, want)


@pytest.mark.parametrize("layer", [rnn.GRU, rnn.LSTM])
def test_recurrent_layers(layer):
    net = ready(layer(3, bidirectional=True), 3, 2, 4)
    close(exported(net, (3, 2, 4), [1]).module()(to_tensor(sample(3, 5, 4))).detach(), net(sample(3, 5, 4)))


def test_foreach_and_writes_to_its_own_arrays():
    def body(F, x):
        rows, total = F.contrib.foreach(lambda row, state: (row * state, state + row), x, F.ones_like(x[0]))
        rows[0] = total
        rows += 1
        return rows

    close(exported(Lambda(body), (3, 2), [1]).module()(to_tensor(sample(3, 4))), body(mx.nd, sample(3, 4)))


def test_in_train_mode_the_program_keeps_the_statistics():
    net = ready(nn.BatchNorm(), 4, 3)
    run = exported(net, (4, 3), [], training=True).module()
    close(net.running_var.data(), [1, 1, 1])
    run(to_tensor(sample(4, 3)))
    close(run.state_dict()["running_mean"], sample(4, 3).mean(0) * 0.1)


def test_names_everything_that_is_in_the_way():
    def body(F, x):
        pooled = F.ROIPooling(x, F.zeros((1, 5)), pooled_size=(2, 2), spatial_scale=1).reshape(2, 2)
        return F.contrib.bipartite_matching(pooled, threshold=0.5)[0].relu()

    with pytest.raises(mx.MXNetError, match=r"(?s)ROIPooling: its steps depend.*bipartite_matching: its steps"):
        exported(Lambda(body), (1, 1, 4, 4), [])
    with pytest.raises(mx.MXNetError, match=r"reads an array's values \(.*test_export.py"):
        exported(Lambda(lambda F, x: x * x.sum().asscalar()), (2,), [])


@pytest.mark.parametrize(
    ("family", "function", "count"),
    [("boxes", "contrib.box_nms", 2), ("boxes", "contrib.MultiBoxDetection", 1), ("indexing", "gather_nd", 1)],
)
def test_operators_that_read_values_elsewhere(family, function, count):
    for number in range(count):
        case = dataclasses.replace(table.draw_case(family, function, number), grad=False)
        tensors = tuple(map(torch.tensor, case.arrays))
        result = torch.export.export(to_torch(Lambda(case.call)), tensors).module()(*tensors)
        assert table.difference(case, {"output 0": result.numpy()}, table.run(mx, case)) is None
