"""Whatever changes between calls, and whatever a block does besides computing."""

import collections
import dataclasses
import functools
import itertools
import random
import re
import sys
import threading
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import Lambda, close, compilations, hybridized, replayed, replays, sample
from regluon import autograd, gluon, nd
from regluon.base import HybridizeError
from regluon.gluon import nn
from regluon.ndarray._interceptors import active

GLOBAL = 1


@dataclasses.dataclass(slots=True)
class Slotted:
    value: int = 1


def helper():
    return GLOBAL


def imported():
    import settings_of_the_test

    return settings_of_the_test.value


def settled_block():
    cell = 1

    class Settings(gluon.HybridBlock):
        shared = 1

        def __init__(self):
            super().__init__()
            self.plain, self.items, self.table, self.numbers = 1, [1], {"a": [1]}, np.ones(2)
            self.config, self.slotted, self.array = types.SimpleNamespace(value=1), Slotted(), nd.ones(1)
            self.function, self.named1, self.child = functools.partial(max, 1), 1, Lambda(lambda F, x: x)
            self.weight = self.params.get("weight", shape=1, init="ones")

        @property
        def derived(self):
            return self.config.value * self.slotted.value

        def forward(self, x):
            numbers = [self.plain, self.shared, *self.items, self.table["a"][0], self.numbers[1], self.derived, cell]
            numbers += [helper(), imported(), self.function(0), getattr(self, f"named{1}"), getattr(self, "later", 1)]
            return self.child(x) * self.array * self.weight.data() * float(np.prod(numbers))

    def set_cell():
        nonlocal cell
        cell = 2

    return Settings(), set_cell


@pytest.mark.parametrize(
    "change",
    [
        *("b.plain = 2", "vars(b)['plain'] = 2", "b.shared = 2", "type(b).shared = 2", "b.items[0] = 2", "b.later = 2"),
        *("b.items.append(2)", "b.table['a'][0] = 2", "b.numbers[1] = 2", "b.config.value = 2", "b.slotted.value = 2"),
        *("b.array = b.array * 2", "b.array[:] = 2", "b.function = lambda x: 2", "b.named1 = 2", "set_cell()"),
        *("patch.setitem(module, 'GLOBAL', 2)", "patch.setitem(module, 'helper', lambda: 2)", "settings.value = 2"),
        *(
            "b.child.body = lambda F, x: x * 2",
            "b.child = Lambda(lambda F, x: x * 2)",
            "b.weight.set_data(nd.array([2]))",
        ),
        "b.weight.initialize(mx.init.Constant(2), force_reinit=True)",
    ],
)
def test_a_change_after_the_first_call_is_seen(change, monkeypatch):
    settings = types.ModuleType("settings_of_the_test")
    settings.value = 1
    monkeypatch.setitem(sys.modules, settings.__name__, settings)
    block, set_cell = settled_block()
    block.initialize()
    block.hybridize()
    block(nd.ones(1))
    close(replayed(block, nd.ones(1)), [1])
    names = {"b": block, "set_cell": set_cell, "patch": monkeypatch, "module": globals(), "settings": settings}
    exec(change, globals() | names)  # noqa: S102
    close(block(nd.ones(1)), [2])
    close(replayed(block, nd.ones(1) * 3), [6])


class Keys(dict):
    __getattr__ = dict.__getitem__


class Owner:
    value = 1

    def __float__(self):
        return float(self.value)

    def times_one(self):
        return self.value


@pytest.mark.parametrize(
    "make, read, change",
    [
        (lambda: Keys(k=1), lambda it: it.k, lambda it: it.update(k=2)),
        (lambda: collections.UserDict(k=1), lambda it: it["k"], lambda it: it.update(k=2)),
        (lambda: collections.OrderedDict(a=2, b=1), lambda it: [*it.values()][-1], lambda it: it.move_to_end("a")),
        (lambda: {"k": 1}.get, lambda it: it("k"), lambda it: it.__self__.update(k=2)),
        (Owner, float, lambda it: setattr(it, "value", 2)),
        (Owner, lambda it: getattr(it, "times_" + "ONE".lower())(), lambda it: setattr(it, "value", 2)),
        (lambda: type("Child", (Owner,), {"__module__": __name__})(), float, lambda it: setattr(type(it), "value", 2)),
        (threading.local, lambda it: getattr(it, "k", 1), lambda it: setattr(it, "k", 2)),
        (lambda: gluon.Parameter("p"), lambda it: it.wd_mult, lambda it: setattr(it, "wd_mult", 2)),
        (
            lambda: gluon.Parameter("p"),
            lambda it: 1 + (it.grad_req == "null"),
            lambda it: setattr(it, "grad_req", "null"),
        ),
        (
            lambda: gluon.Trainer([], "sgd", {"learning_rate": 1}),
            lambda it: it.learning_rate,
            lambda it: it.set_learning_rate(2),
        ),
    ],
)
@pytest.mark.parametrize("weakly", [False, True])
def test_state_behind_other_objects_is_seen(make, read, change, weakly):
    holder = Owner()
    holder.held = make()
    reach = weakref.ref(holder) if weakly else lambda: holder
    block = hybridized(lambda F, x: x * read(reach().held))
    block(nd.ones(1))
    close(replayed(block, nd.ones(1)), [1])
    change(holder.held)
    close(block(nd.ones(1)), [2])


def test_what_a_block_assigns_is_there_after_every_call():
    def body(F, x, mode):
        block.rows, block.mode, table["mode"] = len(x), mode, mode
        return x

    block, table = hybridized(body), {}
    for rows, mode in [(1, "a"), (1, "a"), (1, "a"), (3, "a"), (1, "a"), (1, "b"), (1, "a")]:
        block(nd.ones(rows), mode)
        assert (block.rows, block.mode, table["mode"]) == (rows, mode, mode)
    replayed(block, nd.ones(1), "a")


def test_a_copy_keeps_its_values_for_the_backward_pass():
    dense = nn.Dense(1, in_units=1)
    block = hybridized(lambda F, x: dense(x.copy()), dense=dense)
    for _ in range(3):
        with autograd.record():
            y = block(x := nd.ones((1, 1)))
        x[:] = 7
        y.backward()
        close(dense.weight.grad(), [[1]])


def test_an_input_written_before_the_backward_pass_counts_with_its_new_values():
    first, second = nn.Conv2D(2, 1, in_channels=2), nn.Conv2D(1, 1, in_channels=2, weight_initializer="ones")
    block = hybridized(lambda F, x: second(first(x)), first=first, second=second)
    for _ in range(3):
        with autograd.record():
            y = block(x := nd.ones((1, 2, 2, 2)))
        x[:] = 7
        y.backward()
        close(first.weight.grad(), np.full((2, 2, 1, 1), 28))


def test_a_block_can_catch_an_error_that_first_comes_in_a_compiled_call():
    def body(F, x):
        y = F.Dropout(x, p=0.01, mode="always")
        try:
            return y.take(x, mode="raise")
        except mx.MXNetError:
            return x * 0

    block = hybridized(body)
    for _ in range(3):
        block(nd.ones(2))
    close(block(nd.array([9, 9])), [0, 0])


FAILING = {
    "shapes at a new size": (lambda F, x: x * 2 + F.ones(3), [1, 2]),
    "a reshape": (lambda F, x: (x * 2).reshape(3, 1), [1, 2]),
    "an index": (lambda F, x: (x * 2)[x], [0, 1, 7]),
    "a matrix": (lambda F, x: F.linalg.potrf(F.diag(x * 2)), [1, -1, 1]),
    "a division of integers": (lambda F, x: (x * 2).astype("int32") / x.astype("int32"), [1, 0, 1]),
}


@pytest.mark.parametrize("name", FAILING)
def test_an_error_comes_at_its_line_and_python_goes_no_further(name):
    (compute, wrong), reached = FAILING[name], []

    def body(F, x):
        block.before = x + 1
        y = compute(F, x)
        reached.append(True)
        return y

    block = hybridized(body)
    for _ in range(3):
        block(nd.ones(3))
    with pytest.raises(mx.MXNetError, match=r"in block lambda0, at .*test_state.py"):
        block(x := nd.array(wrong))
    assert len(reached) == 3
    close(block.before, x + 1)
    close(replayed(block, nd.ones(3)), compute(nd, nd.ones(3)))


def test_a_failure_of_compiled_code_names_operator_block_and_line(monkeypatch):
    def body(F, x):
        block.kept = inner(x)
        return block.kept

    def fail(*arguments):
        raise MemoryError

    inner = Lambda(lambda F, x: F.sum(x))
    block = hybridized(body, inner=inner)
    for _ in range(2):
        block(sample(2))
    monkeypatch.setattr(torch.Tensor, "sum", fail)
    with pytest.raises(mx.MXNetError, match=r"sum: there is not enough(.|\n)*lambda1 > lambda0, at .*test_state.py"):
        block(sample(2))
    with pytest.raises(mx.MXNetError, match="has no values"):
        block.kept.asnumpy()


def test_an_operator_of_ones_own_may_draw_from_numpy():
    class Noise(autograd.Function):
        def forward(self, x):
            return x + np.random.rand()

    block = hybridized(lambda F, x: Noise()(x))
    block(nd.zeros(1))
    assert replayed(block, nd.zeros(1)) != replayed(block, nd.zeros(1))


def test_bookkeeping_happens_on_every_call_and_costs_no_compilation():
    log, counts, calls = [], {"calls": 0}, 0

    def body(F, x):
        nonlocal calls
        calls = calls + 1
        counts["calls"] += 1
        log.append("called")
        return x * 2

    block = hybridized(body)
    block.history = []
    for step in range(5):
        block.history.append(step)
        block(sample(2))
    assert block.runs == calls == counts["calls"] == len(log) == 5 and compilations(block) == 1


def test_a_setting_that_changes_now_and_then_stays_compiled():
    block = hybridized(lambda F, x: x * block.temperature)
    for epoch in range(60):
        block.temperature = epoch
        block(nd.ones(1))
        for _ in range(9):
            close(replayed(block, nd.ones(1)), [epoch])


def test_a_cache_filled_on_the_first_call_does_not_stop_compilation():
    class Lazy(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            if not hasattr(self, "mask"):
                self.mask = F.arange(3)
                return x * 0
            return x * self.mask

    block = Lazy()
    block.hybridize(strict=True)
    close(block(nd.ones(3)), [0, 0, 0])
    close(block(nd.ones(3)), [0, 1, 2])
    close(replayed(block, nd.ones(3) * 2), [0, 2, 4])


class Stateful(gluon.HybridBlock):
    def __init__(self, method):
        super().__init__()
        self.method, self.step, self.last, self.kept = getattr(type(self), method), 0, nd.zeros(2), []
        self.generator, self.counter = np.random.default_rng(0), itertools.count()
        self.outside = np.zeros(2, "float32")
        self.shared = nd.from_dlpack(self.outside)

    def hybrid_forward(self, F, x):
        return self.method(self, x)

    def reads_values(self, x):
        return x * x.sum().asscalar()

    def branches(self, x):
        return x if x[0] > 0 else -x

    def counts(self, x):
        self.step += 1
        return x * self.step

    def counts_and_assigns(self, x):
        self.step = step = self.step + 1
        return x * step

    def counts_and_reads_values(self, x):
        self.step += 1
        return x * self.step * x.sum().asscalar()

    def remembers(self, x):
        previous, self.last = self.last, x * 2
        return previous

    def keeps_a_sum(self, x):
        self.last = y = x + self.last
        return y

    def collects(self, x):
        self.kept.append(x + 1)
        return x

    def keeps_a_size(self, x):
        self.step = self.step + x.shape[0]
        return x * self.step

    def draws_from_numpy(self, x):
        return x + np.random.rand()

    def draws_from_python(self, x):
        return x + random.random()

    def draws_from_its_own(self, x):
        return x + self.generator.random()

    def makes_a_generator(self, x):
        return x + 0 * np.random.default_rng().random()

    def advances(self, x):
        return x + next(self.counter)

    def seeds(self, x):
        mx.random.seed(3)
        return x + nd.random.uniform(shape=2)

    def differentiates(self, x):
        x.attach_grad()
        with autograd.record():
            y = x * x
        return autograd.grad(y, x)[0]

    def catches(self, x):
        try:
            return x.take(x * 3, mode="raise")
        except mx.MXNetError:
            return x

    def uses_a_thread(self, x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(nd.exp, x * 2).result() + 1

    def lets_a_thread_write_what_it_has_read(self, x):
        y = x + self.last
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.last.__iadd__, 1).result()
        return y * self.last

    def writes_what_it_has_read(self, x):
        y = x + self.last
        self.last[:] = x
        return y * self.last

    def lets_numpy_write_what_it_has_read(self, x):
        y = x + self.shared
        self.outside += 1
        return y * self.shared

    def draws_from_torch_between_its_own_draws(self, x):
        return nd.Dropout(x * 2, p=0.5, mode="always") + torch.rand(1).item() + nd.random.uniform(shape=2)

    def writes_to_its_own_array_and_a_view(self, x):
        y = x * 2
        y += 1
        first = y[:1]
        y *= 3
        return y + first

    def switches_torch_for_some_lines(self, x):
        with torch.autocast("cpu"):
            y = nd.dot(nd.diag(x), x)
        with torch.inference_mode():
            z = (x * 3).asnumpy()
        return y.astype("float32") + nd.array(z)

    def asks_for_types(self, x):
        return x * (type(x * 2) is nd.NDArray) * (type((x * 2).shape[0]) is int)


METHODS = [name for name in vars(Stateful) if not name.startswith(("_", "hybrid"))]


@pytest.mark.parametrize("method", METHODS)
def test_whatever_python_does_it_does_on_every_compiled_call(method):
    def run(block):
        np.random.seed(0)
        random.seed(0)
        mx.random.seed(0)
        outputs = [block(nd.array([step - 2, 1]) / 1.5) for step in [*range(5)] * 6]
        return nd.stack(*outputs, block.last, *block.kept) + block.step

    (block := Stateful(method)).hybridize()
    close(run(block), run(Stateful(method)), 1e-6)
    assert replays(block) >= 27 and compilations(block) <= 4


@pytest.mark.parametrize("method", ["reads_values", "branches", "differentiates", "seeds"])
def test_strict_refuses_a_break_and_explain_names_its_line(method):
    lines = "|".join(str(line) for *_, line in getattr(Stateful, method).__code__.co_lines())
    (block := Stateful(method)).hybridize()
    block(nd.ones(2))
    assert re.search(rf"the graph breaks where .*test_state.py:({lines})", block.explain())
    block.hybridize(strict=True)
    with pytest.raises(HybridizeError, match=rf"cannot be compiled whole, because .*test_state.py:({lines})"):
        block(nd.ones(2))


def test_reading_a_value_only_breaks_the_graph_in_two():
    def body(F, x):
        y = norm(first(x))
        return second(y / y.abs().max().asscalar())

    first, norm, second = nn.Conv2D(3, 1), nn.BatchNorm(), nn.Conv2D(2, 1)
    block = hybridized(body, first=first, norm=norm, second=second)
    block(sample(1, 2, 3, 3))
    for seed in range(5):
        close(replayed(block, x := sample(2, 2, 4, 4, seed=seed)), body(nd, x))
    assert "2 compiled graphs" in block.explain() and "BatchNorm_(" not in block.explain()


def test_running_statistics_have_moved_when_the_block_looks(gpu_statistics):
    def run(hybrid):
        norm = nn.BatchNorm(in_channels=2)
        norm.initialize()
        view = norm.running_mean.data()[:1]

        def body(F, x):
            return (view * 2) + norm(x) + (view * 2) + norm(x) * norm.running_var.data().sum().asscalar()

        (block := Lambda(body)).hybridize(hybrid)
        with autograd.record():
            return nd.stack(*(block(sample(3, 2, seed=seed)) for seed in range(4)))

    close(run(True), run(False))


@pytest.mark.parametrize("trainer", ["the block", "the thread", "a hybridized call in the thread"])
def test_running_statistics_keep_their_order_with_a_thread_that_the_block_waits_for(trainer, gpu_statistics):
    def run(hybrid):
        def train(x):
            with autograd.record():
                return norm(x)

        def body(F, x):
            with ThreadPoolExecutor(1) as pool:
                if trainer == "the block":
                    return train(x) + pool.submit(lambda: norm.running_mean.data() * 1).result()
                y = norm(x)
                pool.submit(train, x).result()
                return y

        norm = nn.BatchNorm(in_channels=2)
        block = hybridized(body, norm=norm)
        block.hybridize(hybrid)
        norm.hybridize(hybrid and "hybridized" in trainer)
        return nd.stack(*(block(sample(3, 2, seed=seed)) for seed in range(6)))

    close(run(True), run(False))


def test_threads_may_train_one_block_together(gpu_statistics):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 1, in_channels=2), nn.BatchNorm(in_channels=2), nn.BatchNorm(in_channels=2))
    net.initialize()

    def train(seed):
        with autograd.record():
            return net(sample(2, 2, 3, 3, seed=seed % 3))

    expected, interval = [train(seed) for seed in range(3)], sys.getswitchinterval()
    net.hybridize()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool, warnings.catch_warnings(action="ignore"):  # their graphs may break anywhere
            for seed, found in enumerate(pool.map(train, range(400), timeout=60)):
                close(found, expected[seed % 3], 1e-4)
    finally:
        sys.setswitchinterval(interval)


def test_ctrl_c_at_any_moment_leaves_no_trace(gpu_statistics):
    def interrupt(frame, event, argument):
        if event == "call" and next(moments) == moment:
            raise KeyboardInterrupt

    norm, before = nn.BatchNorm(), sys.getprofile()
    block, x = hybridized(lambda F, x: norm(x * 2) + 1, norm=norm), sample(3, 2)
    with autograd.record():
        expected, *_ = [block(x) for _ in range(4)]
        for moment in itertools.count():
            moments = itertools.count()
            try:
                sys.setprofile(interrupt)
                block(x)
            except KeyboardInterrupt:
                pass
            finally:
                sys.setprofile(before)
            assert active.tracer is None and not active.chain
            close(replayed(block, x), expected)
            assert norm.running_mean.data().asnumpy().shape == (2,)
            if next(moments) <= moment:
                break
    assert moment > 50


def test_a_childs_hook_fires_on_every_compiled_call():
    child, seen = nn.Dense(2), []
    block = hybridized(lambda F, x: child(x) * 2, child=child)
    block(sample(1, 2))
    with child.register_forward_hook(lambda *call: seen.append(call[2])):
        outputs = [replayed(block, sample(1, 2, seed=seed)) for seed in range(3)]
    close(nd.stack(*seen) * 2, nd.stack(*outputs))


@pytest.mark.parametrize("last", [nd.sigmoid, lambda y: y.tanh().flatten(), lambda y: [z := y.exp(), z * z]])
def test_an_output_written_before_the_backward_pass_counts_as_it_does_imperatively(last):
    conv, found = nn.Conv2D(3, 1, in_channels=2), []
    block = hybridized(lambda F, x: last(conv(x * 2)), conv=conv)
    for function in (block, block, lambda x: block.body(nd, x)):
        with autograd.record():
            result = function(sample(2, 2, 3, 3))
        outputs = result if isinstance(result, list) else [result]
        outputs[0] *= 0.5
        outputs[-1].backward()
        found.append(conv.weight.grad().copy())
    close(*found[1:])


def test_pause_inside_a_block_stops_the_gradient():
    def body(F, x):
        with autograd.pause():
            constant = x * 3
        return x * constant

    block, x = hybridized(body), nd.array([2])
    x.attach_grad()
    with autograd.record():
        block(x * 5)
        y = replayed(block, x)
    y.backward()
    close(x.grad, [6])


def test_each_output_reaches_only_its_own_parameters():
    left, right = nn.Dense(1, in_units=2), nn.Dense(1, in_units=2)
    block = hybridized(lambda F, x: (left(x).tanh(), right(x).tanh()), left=left, right=right)
    with autograd.record():
        block(sample(1, 2))
        first, second = replayed(block, sample(1, 2))
    first.backward()
    with pytest.raises(UserWarning, match=right.prefix):
        gluon.Trainer(block.collect_params(), "sgd").step(1)
    second.backward()
    gluon.Trainer(block.collect_params(), "sgd").step(1)


def test_a_gradient_penalty_through_a_compiled_block():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 2, activation="relu"), nn.Dense(1, activation="tanh"))
    net.initialize(mx.init.Uniform(1))
    found = []
    for hybrid in (False, True, True):
        net.hybridize(hybrid, clear=False)
        (x := sample(2, 2, 3, 3)).attach_grad()
        with autograd.record():
            penalty = autograd.grad(net(x), x, create_graph=True)[0].square()
        penalty.backward()
        found.append(net[0].weight.grad().copy())
    assert replays(net) == 1 and found[0].abs().sum() > 0
    close(found[2], found[0])


def test_a_function_that_the_block_owns_keeps_its_state():
    class Counting(autograd.Function):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * 2

    function = Counting()
    block = hybridized(lambda F, x: function(x))
    for _ in range(4):
        block(sample(2))
    assert function.calls == 4 and replays(block) >= 2


def test_an_error_in_a_graph_reads_as_it_does_imperatively():
    inner = Lambda(lambda F, x, rows: F.take(x, rows, mode="raise"))
    block = hybridized(lambda F, x, rows: inner(F.Dropout(x, mode="always"), rows), inner=inner)
    messages = []
    for hybrid in (True, False):
        block.hybridize(hybrid)
        for _ in range(3):
            block(sample(4), nd.array([1]))
        with pytest.raises(IndexError, match=r"take(.|\n)*lambda1 > lambda0, at .*test_state.py:\d+") as caught:
            block(sample(4), nd.array([9]))
        messages.append(str(caught.value))
    assert messages[0] == messages[1] and inner.runs == 4 + 4


def test_dead_code_still_raises():
    block = hybridized(lambda F, x, y: (x + y, x * 2)[1])
    for _ in range(3):
        block(sample(2), sample(2))
    assert "broadcast_add_" not in block.explain()
    with pytest.raises(mx.MXNetError, match="do not broadcast"):
        block(sample(2), sample(3))


def test_explain_shows_graph_lines_and_code():
    dense = nn.Dense(2, prefix="layer_")
    block = hybridized(lambda F, x: dense(x) / x.shape[0], dense=dense)
    assert "not been called" in block.explain()
    for rows in (3, 3, 5):
        block(sample(rows, 4))
    report = block.explain()
    for part in (
        "1 compiled graph, 1 compilations, 2 of 3 calls compiled",
        "float32[3, 2] = FullyConnected(in0, layer_weight, layer_bias, num_hidden=2",
        f"scalar=number0)  # {__file__}:",
        "def run(x0, ",
    ):
        assert part in report, report
