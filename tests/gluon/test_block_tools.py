"""Looking into a block, and saving it whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, hybridized, reimported, replayed, sample
from regluon.gluon import nn, rnn

FIXTURES = Path(__file__).with_name("fixtures")
IMAGES = sample(2, 3, 5, 5)


def small_net():
    net, dense = nn.HybridSequential(), nn.Dense(4, "relu")
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.GlobalAvgPool2D(), dense, nn.Dense(4, params=dense.params))
    net.initialize()
    return net


@pytest.mark.parametrize("hybrid", [False, True])
def test_summary_has_mxnets_numbers_and_leaves_the_graph_alone(hybrid, capsys):
    net = small_net()
    net.hybridize(hybrid)
    if hybrid:
        net(IMAGES)
    net.summary(IMAGES)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:10] == [
        "Input (2, 3, 5, 5) 0",
        "Conv2D-1 (2, 4, 3, 3) 112",
        "BatchNorm-2 (2, 4, 3, 3) 16",
        "GlobalAvgPool2D-3 (2, 4, 1, 1) 0",
        "Activation-4 (2, 4) 0",
        "Dense-5 (2, 4) 20",
        "Dense-6 (2, 4) 20",
    ]
    assert [int(line.split()[-1]) for line in lines[11:16]] == [168, 160, 8, 20, 148]
    if hybrid:
        replayed(net, IMAGES)


def test_summary_of_nested_values_and_after_an_error(capsys):
    layer = rnn.LSTM(3)
    layer.initialize()
    layer.summary(sample(4, 2, 3), layer.begin_state(2))
    assert "LSTM-1 (4, 2, 3), [(1, 2, 3), (1, 2, 3)] 96" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(mx.MXNetError):
        layer.summary(sample(4, 2, 7))
    assert not layer._forward_hooks


@pytest.mark.parametrize("hybrid", [False, True])
def test_op_hook_sees_every_call_until_it_is_detached(hybrid):
    net, seen = small_net(), []
    net.hybridize(hybrid)
    expected = net(IMAGES)
    with net.register_op_hook(lambda name, op, array: seen.append((name, op, array.abs().sum().asscalar()))):
        for _ in range(2):
            with mx.autograd.record(train_mode=False):
                result = net(IMAGES)
            result.backward()
    close(result, expected)
    assert net[0].weight.grad().abs().sum()
    assert seen[:6] == seen[6:]
    assert seen[0][:2] == (b"conv0_fwd_output", b"Convolution")
    assert seen[4][:2] == (b"dense0_relu_fwd_output", b"Activation")
    assert seen[5] == (b"dense1_fwd_output", b"FullyConnected", pytest.approx(expected.abs().sum().asscalar()))
    replayed(net, IMAGES) if hybrid else net(IMAGES)
    assert len(seen) == 12


def test_op_hook_on_a_child_of_a_compiled_block_sees_its_inputs():
    net, names = small_net(), []
    net.hybridize()
    net(IMAGES)
    net[0].register_op_hook(lambda name, op, array: names.append(name.decode()), monitor_all=True)
    net(IMAGES)
    net(IMAGES)
    assert names == ["conv0_fwd_data", "conv0_fwd_weight", "conv0_fwd_bias", "conv0_fwd_output"] * 2


def test_op_hook_follows_sizes_values_and_control_flow():
    class Double(mx.autograd.Function):
        def forward(self, x):
            return x * 2

    def body(F, x):
        x = Double()(x[: x.shape[0] - 1] + F.zeros((0, 2)) + mx.nd.array([x.sum().asscalar()]))
        rows, _ = F.contrib.foreach(lambda row, states: (F.tanh(row), states), x, [])
        _, (rows,) = F.contrib.while_loop(lambda v: v.max() < 2, lambda v: ([], [F.exp(v)]), [rows], max_iterations=9)
        return F.contrib.cond(rows.sum() > 0, lambda: F.sqrt(rows), lambda: rows)

    block, names, x = Lambda(body), [], sample(3, 2)
    expected = block(x)
    block.register_op_hook(lambda name, op, array: names.append(name))
    close(block(x), expected)
    assert {b"lambda0_tanh0_output", b"lambda0_tanh1_output", b"lambda0_exp0_output", b"lambda0_sqrt0_output"} < {
        *names
    }


def two_layers():
    net = nn.Sequential()
    net.add(nn.Dense(2), nn.Dense(1))
    return net


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "regluon-0.1.0", "saved again"])
def test_load_restores_weights_and_hybridizing(writer, tmp_path):
    net, prefix = two_layers(), FIXTURES / writer
    if writer == "saved again":
        net.load(FIXTURES / "mxnet-1.9.1")
        net.save(prefix := tmp_path / "net")
        net = two_layers()
    net.load(prefix)
    close(net(mx.nd.ones((1, 3))), [[24]])
    replayed(net[1], sample(4, 2))
    assert not net[0]._active


def test_a_failed_save_or_load_changes_nothing(tmp_path):
    with pytest.raises(mx.MXNetError, match="not been initialized"):
        two_layers().save(tmp_path / "net")
    assert not list(tmp_path.iterdir())
    other = nn.Sequential()
    other.add(nn.Dense(2), nn.Conv1D(1, 1))
    with pytest.raises(mx.MXNetError, match="no Conv1D in the place of conv0, but dense1, dense2"):
        other.load(FIXTURES / "regluon-0.1.0")
    assert other[0].weight.shape == (2, 0)
    shutil.copy(FIXTURES / "regluon-0.1.0-model.params", tmp_path / "net-model.json")
    with pytest.raises(mx.MXNetError, match="net-model.json is damaged"):
        two_layers().load(tmp_path / "net")


def test_optimize_for_prepares_an_export_without_training(tmp_path):
    net = small_net()
    with mx.autograd.record():
        net.optimize_for(IMAGES, backend="MKLDNN", static_alloc=True, dedup_subgraph=True)
    close(net[1].running_mean.data(), np.zeros(4))
    close(replayed(net, IMAGES * 2), reimported(net, tmp_path)(IMAGES * 2))
    with pytest.raises(mx.MXNetError, match="no backend 'myProp'"):
        hybridized(lambda F, x: x).optimize_for(IMAGES, backend="myProp")


def test_infer_type_fills_open_types_and_checks_the_others():
    layer, x = nn.Dense(2, dtype=None), sample(1, 3, dtype="float64")
    layer.infer_type(x)
    layer.initialize()
    assert layer(x).dtype == np.float64
    with pytest.raises(mx.MXNetError, match="float32"):
        nn.Dense(2).infer_type(x)


def test_dense_parameters_have_no_sparse_rows():
    with pytest.raises(RuntimeError, match=r"not 'row_sparse'. Use data\(\)"):
        nn.Dense(2).weight.list_row_sparse_data(mx.nd.zeros(1))


def test_nesting_is_described_as_gluonts_stores_it():
    a, b, c = (sample(1) for _ in range(3))
    leaves, nesting = mx.gluon.block._flatten([a, None, [b, (c,)]], "input")
    assert (list(map(id, leaves)), nesting) == (list(map(id, [a, None, b, c])), [0, -1, [0, [0]]])
    assert mx.gluon.block._regroup(["a", None, "b", "c", "d"], [0, -1, [0, 2]]) == ["a", None, ["b", ["c", "d"]]]
