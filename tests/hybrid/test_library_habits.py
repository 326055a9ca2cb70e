"""Things that blocks in libraries do, and that must not keep them from compiling."""

import collections

import pytest

import regluon as mx
from helpers import close, hybridized, reimported, replayed, sample


def recurrence():
    cell = mx.gluon.rnn.LSTMCell(4, input_size=3)

    def body(F, x):
        outputs, (_, memory) = F.contrib.foreach(cell, x, cell.begin_state(func=F.zeros))
        return outputs, memory

    return hybridized(body, cell=cell), body


def test_a_loop_from_states_of_open_shape_serves_every_size():
    block, body = recurrence()
    block(sample(4, 2, 3))
    for shape in [(4, 2, 3), (6, 5, 3), (2, 1, 3)]:
        x = sample(*shape, seed=1)
        for got, want in zip(replayed(block, x), body(mx.nd, x), strict=True):
            close(got, want)
    x = sample(1, 2, 3)
    close(replayed(block, x)[0], body(mx.nd, x)[0])


def test_such_a_loop_has_the_imperative_gradients_and_exports(tmp_path):
    block, body = recurrence()
    x, grads = sample(5, 2, 3), []
    x.attach_grad()
    for run in (block, lambda x: replayed(block, x), lambda x: body(mx.nd, x)):
        with mx.autograd.record():
            outputs, memory = run(x)
            (outputs.sum() + memory.sum()).backward()
        grads.append(x.grad.copy())
    close(grads[1], grads[2])
    block(x)
    other = sample(3, 4, 3, seed=2)
    close(reimported(block, tmp_path)(other)[0], body(mx.nd, other)[0])


class Fit:
    def __init__(self, mean, parts):
        self.mean, self.parts = mean, parts


class Keeper(mx.gluon.HybridBlock):
    def __init__(self, body):
        super().__init__()
        self.body, self.kept = body, None
        self.hybridize()

    def hybrid_forward(self, F, x):
        return self.body(self, x)


def settled(body):
    block = Keeper(body)
    block(sample(2, 3, seed=8))
    block(sample(2, 3, seed=9))
    return block


def keep_a_fit(self, x):
    self.kept = Fit(x.mean(axis=0), {"rows": x.shape[0], "both": (x, x * 3), "label": "fit"})
    return x * 2


def test_an_object_that_holds_arrays_is_assigned_on_every_call():
    block = settled(keep_a_fit)
    earlier, x = block.kept, sample(5, 3)
    close(replayed(block, x), x * 2)
    assert type(block.kept) is Fit and block.kept is not earlier and earlier.parts["rows"] == 2
    assert block.kept.parts["rows"] == 5 and block.kept.parts["label"] == "fit" and block.kept.parts["both"][0] is x
    close(block.kept.mean, x.mean(axis=0))
    close(block.kept.parts["both"][1], x * 3)


def test_a_kept_array_can_be_differentiated():
    x = sample(4, 3)
    x.attach_grad()
    with mx.autograd.record():
        block = settled(keep_a_fit)
        loss = replayed(block, x).sum() + block.kept.mean.sum()
    loss.backward()
    close(x.grad, mx.nd.full(x.shape, 2.25))


def test_scratch_space_that_is_reset_on_each_call_compiles_and_exports(tmp_path):
    def decode(self, x):
        self.kept = {}
        for step in range(3):
            self.kept = {**self.kept, step: x + sum(self.kept.values())}
        return self.kept[2]

    block, x = settled(decode), sample(4, 3)
    close(replayed(block, x), x * 4)
    close(block.kept[1], x * 2)
    close(reimported(block, tmp_path)(x), x * 4)


@pytest.mark.parametrize("read", [lambda self: self.kept, lambda self: vars(self)["kept"]], ids=["by name", "by vars"])
def test_an_attribute_that_is_read_before_it_is_assigned_is_never_stale(read):
    def accumulate(self, x):
        self.kept = x if read(self) is None else read(self) + x
        return self.kept

    block = settled(accumulate)
    total, x = block.kept, sample(2, 3)
    close(replayed(block, x), total + x)
    close(replayed(block, x), total + 2 * x)


def test_a_cache_that_the_first_call_fills_may_change():
    def scale(self, x):
        if self.kept is None:
            self.kept = mx.nd.arange(3)
        return x * self.kept

    block, x = settled(scale), sample(2, 3)
    close(replayed(block, x), x * mx.nd.arange(3))
    block.kept = mx.nd.ones(3)
    close(block(x), x)


@pytest.mark.parametrize("wrap", [lambda y: lambda: y, lambda y: collections.deque([y])], ids=["closure", "deque"])
def test_an_array_may_be_kept_in_anything(wrap):
    def keep(self, x):
        self.kept = wrap(x + 1)
        return x

    block = settled(keep)
    replayed(block, x := sample(2, 3))
    close(block.kept() if callable(block.kept) else block.kept[0], x + 1)


def test_export_takes_the_way_for_symbols_if_that_for_arrays_reads_values(tmp_path):
    def checked(F, x):
        if F is mx.nd and x.sum() > 1e6:
            raise ValueError("too large")
        return F.relu(x)

    block, x = hybridized(checked), sample(2, 3)
    block(x)
    close(reimported(block, tmp_path)(x), x.relu())


@pytest.mark.parametrize("group", [mx.sym.Group, mx.nd.Group])
def test_a_group_of_a_blocks_values_is_a_flat_list(group):
    block = hybridized(lambda F, x: group([group([x + 1]), group([x * 2, -x])]))
    block(sample(2))
    x = sample(3, seed=1)
    for got, want in zip(replayed(block, x), [x + 1, x * 2, -x], strict=True):
        close(got, want)


def test_a_blocks_values_answer_what_was_asked_of_symbols():
    def body(F, x):
        (shape,) = x.infer_shape(data=(1, 3))[1]
        return F.relu(x, name=f"{x.name}_relu") / shape[1] * len(x.list_outputs())

    block, x = hybridized(body), sample(2, 5)
    block(sample(1, 3))
    close(replayed(block, x), x.relu() / 5)
    assert not hasattr(x, "name")
    x.name = "mine"
    assert x.name == "mine"


def test_a_cache_for_each_size_settles():
    ramps = {}

    def body(F, x):
        if x.shape[0] not in ramps:
            ramps[x.shape[0]] = F.arange(x.shape[0])
        return x + ramps[x.shape[0]]

    block = hybridized(body)
    for size in [2, 3, 4, 5] * 2:
        block(sample(size))
    for size in [2, 3, 4, 5]:
        close(replayed(block, sample(size, seed=1)), sample(size, seed=1) + mx.nd.arange(size))


def test_an_unrolled_cell_exports_without_a_warning_and_still_refuses_another_length(tmp_path):
    cell = mx.gluon.rnn.GRUCell(2, input_size=3)
    block = hybridized(lambda F, x: cell.unroll(4, x, merge_outputs=True)[0], cell=cell)
    block(sample(2, 4, 3))
    close(reimported(block, tmp_path)(x := sample(5, 4, 3)), replayed(block, x))
    with pytest.raises(mx.MXNetError, match="length is 4, but inputs in layout NTC has 8"):
        block(sample(2, 8, 3))


def test_scratch_space_that_each_call_leaves_empty_compiles_and_may_change():
    def decode(self, x):
        self.kept = [*(self.kept or ()), x * 2]
        total, self.kept = sum(self.kept), []
        return total

    block, x = settled(decode), sample(4, 3)
    close(replayed(block, x), x * 2)
    block.kept.append(x)
    close(block(x), x * 3)
