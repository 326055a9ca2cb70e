"""A tree of built-in layers is one step, until anything in it changes."""

import copy
import gc
import itertools
import sys
import weakref

import pytest
import torch

import regluon as mx
from helpers import Lambda, close, compilations, hybridized, replayed, sample
from regluon import autograd, gluon, nd
from regluon._hybrid.stream import Stream
from regluon.gluon import nn, rnn
from regluon.gluon._seal import Seal


@pytest.fixture
def followed(monkeypatch):
    """The operators that calls have come by one at a time."""
    names, add = [], Stream.add
    monkeypatch.setattr(Stream, "add", lambda self, call, *rest: names.append(call.op.name) or add(self, call, *rest))
    return names


def tower():
    net, inner = nn.HybridSequential(), nn.HybridSequential()
    inner.add(nn.Conv2D(3, 3, padding=1), nn.BatchNorm(), nn.Activation("tanh"))
    net.add(inner, nn.Dropout(0.5, axes=[2]), nn.MaxPool2D(), nn.Dense(4, "relu"))
    net.initialize(mx.init.Uniform(1))
    net.hybridize()
    return net


def warm(net, *inputs):
    for _ in range(8):
        net(*inputs)


def imperatively(net, x):
    net._active, outer = False, [(block, block._active) for block in net._tree()]
    for block, _ in outer:
        block._active = False
    try:
        return net(x)
    finally:
        for block, _ in outer:
            block._active = True


def test_a_tree_of_layers_is_one_step_with_the_same_draws_and_gradients(followed):
    net, found = tower(), []
    with autograd.record():
        warm(net, sample(2, 3, 4, 4))
    followed.clear()
    for call in (replayed, imperatively):
        mx.random.seed(1)
        with autograd.record():
            y = call(net, sample(2, 3, 4, 4, seed=1))
        y.backward()
        found.append(nd.concat(y.reshape(-1), net[0][0].weight.grad().reshape(-1), dim=0))
    close(*found, 1e-4)
    assert followed == [] and compilations(net) == 1


def test_each_step_of_an_unrolled_cell_is_one(followed):
    cell = rnn.HybridSequentialRNNCell()
    cell.add(rnn.LSTMCell(3))
    cell.add(rnn.ResidualCell(rnn.GRUCell(3)))
    block = hybridized(lambda F, x: cell.unroll(5, x, merge_outputs=True)[0], cell=cell)
    warm(block, sample(2, 5, 3))
    followed.clear()
    close(replayed(block, x := sample(2, 5, 3, seed=1)), block.body(nd, x))
    assert followed and "FullyConnected" not in followed


def test_a_symbol_block_and_an_executor_are_one_step(followed):
    graph = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2))
    block, executor = gluon.SymbolBlock(graph, mx.sym.var("data")), graph.simple_bind(mx.cpu(), data=(1, 2))
    block.initialize()
    warm(block, sample(1, 2))
    warm(executor.forward)
    followed.clear()
    replayed(block, sample(1, 2))
    executor.forward()
    assert followed == []


class Doubled(gluon.Parameter):
    def data(self, ctx=None):
        return super().data(ctx) * 2


class Louder(nn.Activation):
    def hybrid_forward(self, F, x):
        return x * 3


@pytest.mark.parametrize(
    "change",
    [
        *("conv._kwargs['dilate'] = conv._kwargs['pad'] = (2, 2)", "norm._kwargs['eps'] = 3", "act._act_type = 'relu'"),
        *("vars(act)['_act_type'] = 'relu'", "act.__dict__ = {**vars(act), '_act_type': 'relu'}"),
        *("net.add(nn.Activation('sigmoid'))", "del net[0]._children['2']", "net[3].act = nn.Activation('tanh')"),
        *("net[0]._children['0'] = net[0]._children.pop('0')", "net[0]._children['2'] = nn.ELU()"),
        *("act.__class__ = Louder", "conv.weight.__class__ = Doubled", "act.forward = lambda x: x"),
        *("conv.weight.data = lambda ctx: nd.ones((3, 3, 3, 3))", "conv.weight.set_data(conv.weight.data() * 2)"),
        *(
            "conv.weight.initialize(mx.init.One(), force_reinit=True)",
            "conv.weight = other",
        ),
        *(
            "act.register_forward_hook(lambda *call: call[2].__imul__(2))",
            "torch.from_dlpack(conv.weight.data()).neg_()",
        ),
        "act.register_forward_pre_hook(lambda block, inputs: inputs[0].__iadd__(1))",
        "patch.setattr(nn.Activation, 'hybrid_forward', lambda self, F, x: x * 2)",
        "patch.setattr(nn.Activation, 'forward', lambda self, x: x * 2, raising=False)",
        "patch.setattr(gluon.Parameter, 'data', lambda self, ctx=None: self._array(ctx) * 2)",
        "patch.setattr(nd, 'Dropout', lambda x, **options: x * 2)",
        "patch.setattr(nd, 'Activation', lambda x, **options: x * 2)",
    ],
)
def test_every_change_to_a_layer_is_seen(change, monkeypatch):
    net, x = tower(), sample(2, 3, 4, 4)
    warm(net, x)
    before, (conv, norm, act) = net(x), net[0]
    (other := gluon.Parameter("other", shape=(3, 3, 3, 3))).initialize()
    exec(change, globals(), {"net": net, "conv": conv, "norm": norm, "act": act, "other": other, "patch": monkeypatch})  # noqa: S102
    expected = imperatively(net, x)
    assert (expected - before).abs().max() > 1e-3
    for _ in range(10):
        close(net(x), expected, 1e-4)


def test_a_layer_that_was_patched_before_its_first_call_runs_on_every_call(monkeypatch):
    gains = [1]
    monkeypatch.setattr(nn.Activation, "hybrid_forward", lambda self, F, x: x * gains[-1])
    warm(net := tower(), x := sample(2, 3, 4, 4))
    gains.append(3)
    close(replayed(net, x), imperatively(net, x), 1e-4)


def test_a_list_among_a_layers_settings_is_compared():
    net, x = tower(), sample(2, 3, 4, 4)
    with autograd.train_mode():
        warm(net, x)
        net[1]._axes[0] = 3
        mx.random.seed(1)
        found = net(x)
        mx.random.seed(1)
        close(found, imperatively(net, x), 1e-4)


def test_a_shallow_copy_has_settings_of_its_own():
    loss, x = gluon.loss.L1Loss(weight=1), sample(2, 3)
    loss.hybridize()
    twin = copy.copy(loss)
    twin._weight = 5
    for _ in range(12):
        close(twin(x, -x), loss(x, -x) * 5)


@pytest.mark.parametrize("modifier", [rnn.ZoneoutCell, gluon.contrib.rnn.VariationalDropoutCell])
def test_a_cell_with_a_memory_is_not_skipped(modifier):
    def step(cell, number):
        if number < 15:
            cell.reset()
        return cell(sample(3, 2, seed=number), [nd.zeros((3, 2))])[0]

    def run(hybrid):
        cell = modifier(rnn.RNNCell(2, input_size=2, i2h_weight_initializer="ones"), 0.5)
        mx.random.seed(1)
        cell.initialize()
        cell.hybridize(hybrid)
        with autograd.train_mode():
            return nd.stack(*(step(cell, number) for number in range(25)))

    close(run(True), run(False))


def test_data_that_a_layer_holds_is_never_looked_at():
    class Unreadable(list):
        __iter__ = __len__ = __eq__ = __getitem__ = None

    net, x = tower(), sample(2, 3, 4, 4)
    net.sentences = Unreadable()
    warm(net, x)
    close(replayed(net, x), imperatively(net, x), 1e-4)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_dropped_block_frees_its_weights_and_their_packed_copies_at_once(wrapped):
    def tensors():
        return sum(type(thing) is torch.Tensor and thing.numel() > 50 for thing in gc.get_objects())

    x = sample(2, 3, 4, 4)
    gc.collect()
    gc.disable()
    try:
        before, net = tensors(), tower()
        block = Lambda(lambda F, x, net=net: net(x), net=net) if wrapped else net
        block.hybridize()
        warm(block, x)
        with autograd.record():
            warm(block, x)
        weight = weakref.ref(net[0][0].weight.data())
        assert tensors() > before
        del net, block
        assert weight() is None and tensors() == before
    finally:
        gc.enable()


def test_graphs_share_what_they_make_of_a_weight(monkeypatch):
    def body(F, x, turns):
        for _ in range(turns):
            x = conv(x)
        return x

    monkeypatch.setenv("REGLUON_DISABLE", "native")  # those read the weights in place
    conv = nn.Conv2D(4, 3, padding=1)
    block, x = hybridized(body, conv=conv), sample(1, 4, 5, 5)
    for turns in (1, 1, 2, 2, 3, 3):
        block(x, turns)
    kept = {id(each) for piece in block._cache.pieces.values() for each in piece.program._form.prepared._kept if each}
    assert compilations(block) == 3 and len(kept) == 1
    conv.weight.data()[:] *= 2
    for turns in (1, 2, 3):
        close(replayed(block, x, turns), body(nd, x, turns))


def twice_through_one_tower():
    mx.random.seed(1)
    shared = nn.HybridSequential()
    shared.add(nn.BatchNorm(in_channels=3), nn.Activation("tanh"))

    def body(F, x):
        y = shared(x * 2) + shared(x + 1)
        return y * float(y.max().asscalar() > -9) - x

    return hybridized(body, shared=shared), shared


def trained(call, shared, seed):
    with autograd.record():
        output = call(sample(4, 3, seed=seed))
    return [output, shared[0].running_mean.data().copy()]


def test_a_tree_that_trains_twice_in_one_call_while_memory_is_shared_with_numpy(gpu_statistics):
    nd.ones(2).to_dlpack_for_write()
    (block, shared), (plain, plain_shared) = twice_through_one_tower(), twice_through_one_tower()
    plain.hybridize(False)
    for seed in range(12):
        for ours, theirs in zip(trained(block, shared, seed), trained(plain, plain_shared, seed), strict=True):
            close(ours, theirs)
    trained(lambda x: replayed(block, x), shared, 0)


def test_a_signal_handler_may_save_a_checkpoint_at_any_moment(tmp_path, gpu_statistics):
    (block, shared), (plain, plain_shared) = twice_through_one_tower(), twice_through_one_tower()
    plain.hybridize(False)

    def cut_into(x):
        def handler(frame, event, _):  # Python runs a signal handler where a function starts, or one in C returns
            if event in ("call", "c_return") and next(events) == moment:
                block.save_parameters(tmp_path / "checkpoint.params")
                saved.append(sum(param.data().sum() for param in block.collect_params().values()).asscalar())

        sys.setprofile(handler)
        try:
            return block(x)
        finally:
            sys.setprofile(None)

    for moment in itertools.chain([0] * 8, itertools.count()):
        events, saved = itertools.count(), []
        for ours, theirs in zip(trained(cut_into, shared, moment), trained(plain, plain_shared, moment), strict=True):
            close(ours, theirs)
        if not saved:
            break
    assert moment > 100


def test_an_unrolled_cell_is_one_step_until_it_changes(followed, monkeypatch):
    def body(F, x, lengths):
        outputs, states = cell.unroll(x.shape[1], x, merge_outputs=True, valid_length=lengths)
        return outputs + states[0].expand_dims(1)

    cell, looks, notes = rnn.LSTMCell(3, input_size=2), [], Seal.notes
    block, lengths = hybridized(body, cell=cell), nd.array([4, 2])
    warm(block, sample(2, 4, 2), lengths)
    monkeypatch.setattr(Seal, "notes", lambda *arguments: looks.append(1) or notes(*arguments))
    followed.clear()
    result = replayed(block, x := sample(2, 4, 2, seed=1), lengths)
    assert followed == ["expand_dims", "broadcast_add"] and len(looks) <= 2
    close(result, body(nd, x, lengths))
    close(block(x := sample(2, 5, 2), lengths), body(nd, x, lengths))
    cell._activation = "relu"
    close(block(x := sample(2, 4, 2), lengths), body(nd, x, lengths))
