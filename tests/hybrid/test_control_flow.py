import numpy as np
import pytest

import regluon as mx
from helpers import close, compilations, hybridized, replayed, replays, sample
from regluon import autograd, gluon, nd
from regluon.gluon import nn, rnn


def shapes(result):
    return type(result)(map(shapes, result)) if isinstance(result, (list, tuple)) else result.shape


def test_results_are_nested_as_in_mxnet():
    x, v, loops = nd.ones((3, 4)), nd.arange(3), nd.contrib
    assert shapes(loops.foreach(lambda d, s: (d, s), x, v)) == ((3, 4), (3,))
    assert shapes(loops.foreach(lambda d, s: ([d[0]], s), [x, v], [v])) == ([(3, 4)], [(3,)])
    assert shapes(loops.foreach(lambda d, s: ((d, [d]), ()), v, [])) == ([(3, 1), [(3, 1)]], ())
    assert shapes(loops.while_loop(lambda i: i < 2, lambda i: (i, i + 1), [v[0]], 5)) == ((5, 1), [(1,)])
    assert shapes(loops.while_loop(lambda i: i < 0, lambda i: (i, i + 1), v[0], 5)) == ([], (1,))
    assert shapes(loops.while_loop(lambda i, j: i < 2, lambda i, j: (None, (i + 1, j)), (v[0], x), 5)) == (
        [],
        [(1,), (3, 4)],
    )


def test_one_foreach_graph_serves_every_length_with_gradients():
    cell = rnn.GRUCell(3)
    block = hybridized(lambda F, x: F.contrib.foreach(cell, x, [F.zeros((x.shape[1], 3))])[0] / x.shape[0], cell=cell)
    for length, batch in [(2, 2), (7, 1), (1, 4)]:
        x, found = sample(length, batch, 2), []
        for forward in (block, lambda x: cell.unroll(len(x), x, layout="TNC", merge_outputs=True)[0] / len(x)):
            with autograd.record():
                y = forward(x)
            y.backward()
            found.append(nd.concat(y.reshape(-1), cell.h2h_weight.grad().reshape(-1), dim=0))
        close(*found)
    assert replays(block) == 2 and compilations(block) == 3  # what comes before the loop, a turn, and what follows


def test_while_loop_runs_as_long_as_the_data_say():
    def body(F, x):
        return F.contrib.while_loop(lambda y: y < 20, lambda y: (y, y * x), x, max_iterations=4)

    block = hybridized(body)
    block(nd.array([10]))
    for start, steps, end, slope in [(3, [3, 9, 0, 0], 27, 27), (1, [1, 1, 1, 1], 1, 5)] * 2:
        (x := nd.array([start])).attach_grad()
        with autograd.record():
            outputs, last = block(x)
        last.backward()
        close(nd.concat(outputs[:, 0], last, x.grad, dim=0), [*steps, end, slope])
    assert replays(block) == 4
    assert block(nd.array([50]))[0] == []


def test_cond_leaves_no_trace_of_the_other_branch():
    def run(hybrid):
        norm, dense = nn.BatchNorm(in_channels=2), nn.Dense(2, in_units=2, weight_initializer="ones")
        block = hybridized(
            lambda F, x, go: F.contrib.cond(go, lambda: dense(x), lambda: F.Dropout(norm(x))), a=norm, b=dense
        )
        block.hybridize(hybrid)
        mx.random.seed(1)
        seen = []
        for go in (1, 0, 1, 0, 1):
            with autograd.record():
                y = block(sample(3, 2, seed=go), nd.array([go]))
            y.backward()
            gluon.Trainer(block.collect_params(), "sgd").step(1, ignore_stale_grad=True)
            seen += [y, norm.running_var.data(), dense.weight.data(), dense.weight.grad(), nd.random.uniform()]
            seen[-5:] = [array.reshape(-1).copy() for array in seen[-5:]]
        return nd.concat(*seen, dim=0), replays(block)

    (actual, compiled), (expected, _) = run(True), run(False)
    close(actual, expected, 1e-6)
    assert compiled == 3


def test_a_branch_may_be_invalid_for_the_data_that_avoid_it():
    block = hybridized(lambda F, x, i: F.contrib.cond(i < 3, lambda: x.take(i, mode="raise"), lambda: i * 0))
    for index, expected in [(7, 0), (2, 12), (9, 0), (1, 11)]:
        close(block(nd.arange(10, 13), nd.array([index])), [expected])


def test_branches_may_differ_in_type():
    block = hybridized(lambda F, x: F.contrib.cond(x > 0, lambda: x.astype("int32"), lambda: x) / 2)
    for value, expected in [(3, 1), (-3, -1.5)] * 3:
        close(block(nd.array([value])), [expected])


def test_the_python_of_the_other_branch_does_not_run():
    state = {"scale": 1}

    def rare():
        state["scale"] = state.get("scale") + np.random.rand()
        return nd.zeros(1)

    block = hybridized(lambda F, x: F.contrib.cond(x > 0, lambda: x * 1, rare) * state["scale"])
    np.random.seed(0)
    block(nd.ones(1))
    close(replayed(block, nd.array([2])), [2])
    assert np.random.rand() == np.random.RandomState(0).rand()


def test_recursion_through_cond_ends():
    def factorial(n):
        return nd.contrib.cond(n <= 1, lambda: n * 0 + 1, lambda: n * factorial(n - 1))

    block = hybridized(lambda F, n: factorial(n))
    for n, expected in [(3, 6), (2, 2), (9, 362880)]:
        close(block(nd.array([n])), [expected])


def counting_loop(F, x):
    turn = 0

    def step(row, state):
        nonlocal turn
        turn += 1
        return row * turn, state

    return F.contrib.foreach(step, x, [])[0]


def leaking_loop(F, x):
    rows = []
    F.contrib.foreach(lambda row, state: (rows.append(row * (len(x) - 1)) or row, state), x, [])
    return F.stack(*rows)


@pytest.mark.parametrize("body", [counting_loop, leaking_loop])
def test_a_loop_whose_turns_differ(body):
    block = hybridized(body)
    for length in (1, 3, 2, 3):
        close(block(nd.ones((length, 1))), body(nd, nd.ones((length, 1))))
    close(replayed(block, x := sample(3, 1)), body(nd, x))


def test_mistakes_are_explained():
    x, loops = nd.ones((3, 2)), nd.contrib
    for action, message in [
        (lambda: loops.cond(x, list, list), "one element"),
        (lambda: loops.foreach(lambda d, s: d, x, []), "pair"),
        (lambda: loops.foreach(lambda d, s: (d, []), x, [x]), "1 states and returned 0"),
        (lambda: loops.foreach(lambda d, s: (d, s), [x, x[:2]], []), r"\[3, 2\]"),
        (lambda: loops.while_loop(bool, list, [x]), "max_iterations"),
        (lambda: mx.sym.contrib.cond(mx.sym.var("x"), list, list), "Symbols"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            action()
