"""Arguments, results and sizes."""

import collections
import json
import math
import threading

import numpy as np
import pytest

import regluon as mx
from helpers import close, compilations, hybridized, replayed, replays, sample
from regluon import nd
from regluon._hybrid import cache
from regluon.base import HybridizeError, HybridizeWarning
from regluon.gluon import nn

Pair = collections.namedtuple("Pair", "first second")


def test_nested_arguments_and_results():
    def body(F, pair, unused, *, options):
        total = pair.first * options["scale"] + pair.second[0]
        return {"total": Pair(total, [total, None]), "rows": total.shape[0], "kind": options["kind"]}

    block = hybridized(body)
    block(Pair(sample(2), [sample(2)]), sample(1), options={"scale": 2, "kind": "a"})
    result = replayed(block, Pair(x := sample(5), [x * 3]), sample(4), options={"scale": 2, "kind": "a"})
    close(result["total"].first, x * 5)
    assert result["total"].second[0] is result["total"].first and result["total"].second[1] is None
    assert (type(result["rows"]), result["rows"], result["kind"]) == (int, 5, "a")


@pytest.mark.parametrize("values", [("a", "b"), (None, 1), (1, 1.0), (True, 1), (0.0, -0.0), (np.ones(2), np.zeros(2))])
def test_arguments_that_code_can_tell_apart_are_told_apart(values):
    block = hybridized(lambda F, x, other: x + sum(map(ord, repr(other))))
    for value in values * 3:
        close(block(nd.zeros(1), value), [sum(map(ord, repr(value)))])
    assert replays(block) >= 3


def test_numbers_that_change_on_every_call_share_a_graph():
    block = hybridized(lambda F, x, scale, rows: F.Dropout(x[:rows] * (1 - scale), p=scale))
    for step in range(40):
        close(block(x := sample(50), step / 100, step + 1), x[: step + 1] * (1 - step / 100))
    assert (compilations(block), replays(block)) == (2, 39)


def test_the_same_array_twice_is_not_two_arrays():
    held = sample(2)
    block = hybridized(lambda F, a, b: (a - b if a is not b else a) + held)
    close(block(held, held), held * 2)
    close(replayed(block, x := sample(2, seed=1), x), x + held)
    close(block(x, held), x)
    block.body = lambda F, a: a * (a is held)
    close(block(held), held)


def test_outputs_have_the_memory_that_they_have_imperatively():
    held = nd.ones(2)
    block = hybridized(lambda F, x: (x, held, x[0], x * 2, x * 2, F.reshape(x, -1), held * 2, F.array([5])))
    for _ in range(3):
        same, captured, row, double, other_double, flat, steady, literal = block(x := nd.ones((2, 2)))
        assert same is x and captured is held
        close(nd.concat(steady, literal, dim=0), [2, 2, 5])
        for output in (row, double, flat, steady, literal):
            output[:] = 0
        close(x, [[0, 0], [1, 1]])
        close(other_double, np.full((2, 2), 2))
    assert replays(block) == 2


def test_a_changed_list_argument_reaches_the_caller():
    def body(F, x, states):
        states[0] = states[0] + x
        return x

    block, states = hybridized(body), [nd.zeros(1)]
    block(nd.ones(1), states)
    for _ in range(2):
        replayed(block, nd.ones(1), states)
    close(states[0], [3])


FROM_A_SIZE = {
    "arithmetic": lambda n: (n * 3 + 1) // 2 - n % 3 + (n << 1) + abs(-n) + n**2,
    "division": lambda n: 1 / n + n / 3 + 0.5 * n + n**-0.5,
    "rounding": lambda n: math.ceil(n / 3) + math.floor(n / 3) + round(n / 7) + divmod(n, 4)[1],
    "numpy": lambda n: np.sqrt(n) * np.float32(2) + np.maximum(n, 6) + np.int64(2) * n,
    "builtins": lambda n: math.prod((n, n)) + sum((n, 1)) + max(n, 1) + min(n, 100),
    "checks": lambda n: n if isinstance(n, int) and n > 0 and n != 1000 else 0,
    "exact type": lambda n: n if type(n) is int and json.dumps(n) == str(n) else 0,
    "range": lambda n: sum(range(n)),
    "math": lambda n: math.sqrt(n) + int(n) + float(n),
    "text": lambda n: len(f"{n:b}" + "%d" % n + str((n,)) + "-" * n),  # noqa: UP031
    "lookup": lambda n: {3: 1, 4: 2}.get(n, 7) + list(range(30))[n] + len([0] * n),
    "numpy calls": lambda n: np.arange(n).sum() + np.prod((n, 2)) + np.ones((n, 2)).size + np.linspace(0, 1, n)[1],
    "numpy arrays": lambda n: (np.array([n, 2]) * n).sum() + np.eye(n).sum() + np.tile([1], n).sum() + np.int32(n),
    "methods": lambda n: n.bit_length() + (n / 2).is_integer(),
}


@pytest.mark.parametrize("name", FROM_A_SIZE)
def test_whatever_python_makes_of_a_size_needs_one_compilation(name):
    block = hybridized(lambda F, x: x + FROM_A_SIZE[name]((x * 2).shape[0]))
    for n in range(2, 30):
        close(block(nd.zeros(n)), np.full(n, FROM_A_SIZE[name](n)))
    assert (compilations(block), replays(block)) == (1, 27)


SIZED = {
    "reshape": lambda F, x, n, h: x.reshape(n, -1, h).reshape((n * h, -1)),
    "slices": lambda F, x, n, h: x[:, :, : h // 2].sum() + F.slice_axis(x, axis=2, begin=1, end=h - 1),
    "creation": lambda F, x, n, h: x + F.ones((n, 1, h, 1)) * F.arange(x.shape[3]) + F.full(1, h),
    "tile and pad": lambda F, x, n, h: F.pad(x.tile((1, 1, 1, n)), mode="edge", pad_width=(0, 0, 0, 0, 0, h % 4, 0, 0)),
    "pooling": lambda F, x, n, h: F.Pooling(x, kernel=(h // 2, 2), stride=(h // 2, 1)),
    "resizing": lambda F, x, n, h: F.contrib.BilinearResize2D(x, height=2 * h, width=h + 3),
    "a loop": lambda F, x, n, h: F.contrib.foreach(lambda row, total: (row / h, total + row), x, x[0])[0],
    "dropout": lambda F, x, n, h: F.Dropout(x, p=0.5, mode="always") * 0 + x / n,
}


@pytest.mark.parametrize("name", SIZED)
def test_a_call_at_a_new_size_is_compiled_code_and_compiles_nothing(name):
    conv = nn.Conv2D(4, 3, padding=1, activation="relu")
    block = hybridized(lambda F, x: SIZED[name](F, conv(x), len(x), x.shape[2]), conv=conv)
    for _ in range(2):
        block(sample(2, 3, 6, 5))
    compiled = compilations(block)
    for size in range(4, 24):
        close(replayed(block, x := sample(1 + size % 4, 3, size, 30 - size)), block.body(nd, x), 1e-4)
    assert compilations(block) == compiled > 0


def test_a_weight_that_is_cut_to_size_compiles_once():
    places = nn.Embedding(40, 2)
    block = hybridized(lambda F, x: x + places.weight.data()[: len(x)], places=places)
    for size in range(2, 9):
        close(block(x := sample(size, 2)), block.body(nd, x))
    assert (compilations(block), replays(block)) == (1, 6)


def test_a_new_size_leaves_the_marks_that_it_does_imperatively():
    def run(hybrid):
        norm, total = nn.BatchNorm(in_channels=2), nd.zeros(1)

        def body(F, x):
            y = F.Dropout(norm(x))
            with mx.autograd.pause():
                total[:] += 1
            return y * len(y)

        block = hybridized(body, norm=norm)
        block.hybridize(hybrid)
        mx.random.seed(1)
        with mx.autograd.record():
            outputs = [block(sample(rows, 2)) for rows in (3, 4, 3, 4, 5)]
        return nd.concat(*[x.reshape(-1) for x in (*outputs, norm.running_mean.data(), total)], dim=0)

    close(run(True), run(False), 1e-6)


def test_sizes_that_depend_on_data():
    def body(F, x):
        kept = F.contrib.boolean_mask(x, x > 0)
        return kept / kept.shape[0] if kept.shape[0] > 1 else kept * 100

    block = hybridized(body)
    for values, expected in [([2, 4, 0], [1, 2]), ([3, 3, 3], [1, 1, 1]), ([0, 1, 0], [100]), ([0, 4, 4], [2, 2])]:
        close(block(nd.array(values)), expected)
    close(replayed(block, nd.array([0, 8, 6])), [4, 3])


def test_a_block_whose_operators_never_repeat_is_right_and_warns_once():
    def body(F, x):
        for _ in range(len(x)):
            x = x + 1
        return x

    block = hybridized(body)
    with pytest.warns(HybridizeWarning, match="operators that it runs keep changing") as caught:
        for n in range(1, 100):
            close(block(nd.zeros(n)), np.full(n, n))
    assert len(caught) == 1 and compilations(block) == 1
    close(replayed(block, nd.zeros(7)), np.full(7, 7))
    block.hybridize(strict=True)
    with pytest.raises(HybridizeError, match="keep changing"):
        for n in range(1, 100):
            block(nd.zeros(n))


def test_more_paths_than_there_is_room_for_are_not_compiled_over_and_over(monkeypatch):
    monkeypatch.setattr(cache, "MOST_PIECES", 4)
    block = hybridized(lambda F, x, name: getattr(F, name)(x))
    for name in ["sin", "cos", "exp", "tanh", "relu", "abs"] * 30:
        close(block(x := sample(2), name), getattr(nd, name)(x))
    assert len(block._cache.pieces) == 4 and compilations(block) < 8


def test_code_written_for_symbols():
    def body(F, x):
        state = mx.sym.zeros((0, 3))
        positions = F.elemwise_add(F.arange(1, step=2, infer_range=True), F.zeros_like(x[:, 0]))
        return mx.sym.relu(x, name="rectified") + state + positions.expand_dims(1)

    block = hybridized(body)
    block(sample(2, 3))
    close(replayed(block, x := sample(4, 3)), x.relu().asnumpy() + np.array([[1], [3], [5], [7]]))


def test_a_parameters_variable_is_its_array_inside_a_block():
    dense = nn.Dense(2, in_units=3)
    block = hybridized(lambda F, x: F.dot(x, dense.weight.var()), dense=dense)
    block(sample(1, 2))
    close(replayed(block, x := sample(4, 2)), nd.dot(x, dense.weight.data()))


def test_indexing_a_split_into_one_part_warns_that_its_meaning_changed():
    block = hybridized(lambda F, x: F.split(x, num_outputs=1, axis=1)[0])
    with pytest.warns(HybridizeWarning, match="first row"):
        block(sample(2, 3))
    assert replayed(block, sample(4, 3)).shape == (3,)


def test_threads_share_a_block_from_its_first_call():
    dense = nn.Dense(3)
    block, gate, results = hybridized(lambda F, x: dense(x) * x.shape[0], dense=dense), threading.Barrier(24), {}

    def work(rows):
        gate.wait()
        with mx.autograd.record() if rows % 2 else mx.autograd.pause():
            results[rows] = [block(sample(rows, 2)) for _ in range(5)]

    threads = [threading.Thread(target=work, args=(rows,)) for rows in range(1, 25)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for rows in range(1, 25):
        for output in results[rows]:
            close(output, dense(sample(rows, 2)) * rows)
    replayed(block, sample(2, 2))


def test_a_write_to_an_argument_is_refused_once_that_is_on_the_tape():
    def body(F, x):
        x[0] = 1
        return x * 2

    block, x = hybridized(body), sample(3)
    with mx.autograd.record():
        block(x)
        replayed(block, x)
    x.attach_grad()
    for function in (block, lambda x: body(nd, x)):
        with mx.autograd.record(), pytest.raises(mx.MXNetError, match="record"):
            function(x)
