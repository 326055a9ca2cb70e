import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from helpers import close, replayed, sample
from regluon import gluon, nd
from regluon.gluon import nn


class Family(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.d, self.e, self.f = nn.Dense(1), nn.Dense(1, prefix="e_"), nn.Dense(1, prefix="")
            self.g = nn.Dense(1, params=self.d.params)
        self.h = nn.Dense(1)
        self.w = self.params.get("w", shape=(1,))

    def hybrid_forward(self, F, x, w):
        return F.relu(self.d(x) + 1) * 2


def mlp(*widths):
    net = nn.HybridSequential()
    with net.name_scope():
        net.add(*(nn.Dense(width) for width in widths))
    net.initialize()
    net(sample(1, 3))
    return net


def test_names_are_mxnets():
    first, bare = Family(), Family(prefix="")
    assert " ".join(first.collect_params("(?!.*bias)")) == (
        "family0_w family0_dense0_weight family0_e_weight family0_weight dense0_weight"
    )
    assert " ".join(bare.collect_params(".*weight")) == "dense1_weight e_weight weight dense3_weight"
    assert first(mx.sym.var("a")).get_internals().list_outputs()[3:] == [
        f"family0_{name}_output" for name in ("dense0_fwd", "_plusscalar0", "relu0", "_mulscalar0")
    ]
    twin = Family(params=first.collect_params())
    assert twin.prefix == "family1_" and twin.g.weight is twin.d.weight is first.d.weight


def test_a_deferred_weight_is_sized_through_elementwise_steps():
    class Masked(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(2, 0), allow_deferred_init=True)

        def forward(self, x):
            return nd.FullyConnected(x, self.weight.data().abs() * 2, no_bias=True, num_hidden=2)

    block = Masked()
    block.initialize()
    with pytest.raises(gluon.DeferredInitializationError, match="Run a batch"):
        block.weight.data()
    block.hybridize()
    block(sample(1, 5))
    close(replayed(block, x := sample(3, 5)), nd.dot(x, block.weight.data().abs().T) * 2)


def test_infer_shape_needs_no_initialization():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Dense(7))
    assert net.infer_shape(nd.ones((2, 3, 5, 5))) == (2, 7) and net[2].weight.shape == (7, 36)
    with pytest.raises(mx.MXNetError, match=r"initialize\(\)"):
        net(nd.ones((2, 3, 5, 5)))


def test_an_infer_shape_of_ones_own_completes_the_parameters():
    class Projection(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(0, 2), allow_deferred_init=True)

        def infer_shape(self, x):
            self.weight.shape = (x.shape[1], 2)

        def hybrid_forward(self, F, x, weight):
            return F.dot(x, weight)

    block = Projection()
    block.initialize()
    block.hybridize()
    block(sample(1, 5))
    assert replayed(block, sample(3, 5)).shape == (3, 2)


@pytest.mark.parametrize("how", ["save_parameters", "save_params", "export"])
def test_parameters_load_from_each_kind_of_file(how, tmp_path):
    net = mlp(4, 2)
    net.hybridize()
    expected = net(sample(2, 3))
    path = (getattr(net, how)(tmp_path / "net") or [tmp_path / "net"])[-1]
    other = nn.HybridSequential(prefix=net.prefix if how == "export" else "other_")
    with other.name_scope():
        other.add(nn.Dense(4), nn.Dense(2))
    other.load_parameters(path)
    close(other(sample(2, 3)), expected)


@pytest.mark.parametrize(
    "widths, message",
    [((4, 5), r"'1.weight'.*\(2, 4\).*\(5, 4\)"), ((4, 2, 2), "ignore_extra"), ((4,), "allow_missing")],
)
def test_a_failed_load_changes_nothing(widths, message, tmp_path):
    mlp(*widths).save_parameters(tmp_path / "other.params")
    net = mlp(4, 2)
    before = net[0].weight.data().copy()
    with pytest.raises(AssertionError, match=message):
        net.load_parameters(tmp_path / "other.params")
    close(net[0].weight.data(), before, 0)


def test_loading_another_dtype_needs_a_choice(tmp_path):
    saved, net = mlp(2), mlp(2)
    saved.cast("float64")
    saved.save_parameters(path := tmp_path / "wide.params")
    with pytest.raises(mx.MXNetError, match="cast_dtype"):
        net.load_parameters(path)
    for source, dtype in [("current", np.float32), ("saved", np.float64)]:
        net.load_parameters(path, cast_dtype=True, dtype_source=source)
        assert net[0].weight.data().dtype is net[0].weight.grad().dtype is dtype


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_used_block_can_be_copied_and_trained_apart(duplicate):
    net, x = mlp(4, 2), sample(2, 3)
    net.hybridize()
    net(x)
    expected = replayed(net, x)
    twin = duplicate(net)
    close(twin(x), expected)
    with mx.autograd.record():
        twin(x).backward()
    gluon.Trainer(twin.collect_params(), "sgd", {"learning_rate": 1}).step(1)
    twin(x)
    assert not np.allclose(replayed(twin, x), expected)
    close(replayed(net, x), expected)


def test_a_hybridized_block_that_an_earlier_release_pickled():
    net, x, expected = pickle.loads((Path(__file__).parent / "fixtures/regluon-0.1.0-hybridized.pickle").read_bytes())
    close(net(x), expected)
    close(replayed(net, x), expected)
    assert net._cache.strict


def test_hooks_run_until_detached():
    layer, seen = mlp(2), []
    layer.register_forward_pre_hook(lambda block, inputs: seen.append(inputs[0].shape))
    with layer.register_forward_hook(lambda block, inputs, output: seen.append(output.shape)):
        layer(sample(5, 3))
    layer(sample(1, 3))
    assert seen == [(5, 3), (5, 2), (1, 3)]


def test_layers_in_a_plain_list_are_pointed_out():
    block = gluon.Block()
    block.layers = [nn.Dense(1)]
    with pytest.warns(UserWarning, match="layers holds blocks"):
        block.initialize()


def test_an_error_names_the_blocks_and_the_line():
    net = mlp(4, 2)
    with pytest.raises(mx.MXNetError, match=r"in block hybridsequential0 > \w+dense0, at .*test_block.py:\d+"):
        net(sample(2, 9))
    with pytest.raises(mx.MXNetError, match="mx.nd.array"):
        net(np.ones((2, 3)))
    with pytest.raises(mx.MXNetError, match=r"on \[cpu\(0\)\].*cpu\(1\)"):
        net(nd.ones((2, 3), mx.cpu(1)))
