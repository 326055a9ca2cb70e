import itertools
import json
import random
import threading
import time

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, hybridized, reimported, sample
from hybrid.export_cases import CASES, SHAPES, listed
from regluon import autograd, nd
from regluon.base import HybridizeError, HybridizeWarning
from regluon.gluon import nn


@pytest.mark.parametrize("name", CASES)
def test_an_export_follows_the_size_of_its_input(name, tmp_path):
    block = hybridized(CASES[name])
    block(sample(*SHAPES[0]))
    loaded = reimported(block, tmp_path)
    for shape in SHAPES:
        for got, expected in zip(listed(loaded(sample(*shape))), listed(CASES[name](nd, sample(*shape))), strict=True):
            close(got, expected)


@pytest.mark.parametrize(
    "body",
    [
        lambda F, x: F.Pooling(y := F.relu(x), kernel=(y.shape[2] // 2, 1)),
        lambda F, x: x * 2 if x.shape[2] > 5 else x * 3,
    ],
)
def test_a_size_that_the_format_cannot_follow_is_warned_of_and_then_refused(body, tmp_path):
    block = hybridized(body)
    block(sample(1, 1, 4, 4))
    block(sample(1, 1, 8, 4))
    with pytest.warns(HybridizeWarning, match=r"test_export.py:\d+.*takes only that size"):
        loaded = reimported(block, tmp_path)
    close(loaded(x := sample(3, 2, 8, 5)), body(nd, x))
    with pytest.raises(mx.MXNetError, match=r"\(any, any, 8, any\)"):
        loaded(sample(1, 1, 4, 4))
    graph = json.loads((tmp_path / "model-symbol.json").read_text())
    for node in graph["nodes"]:
        node.get("attrs", {}).pop("__regluon_sizes__", None)  # MXNet does not read it
    unaware = mx.sym.load_json(json.dumps(graph))
    close(unaware.eval(data=x)[0], body(nd, x))
    for rows in (1, 4, 16):
        with pytest.raises(mx.MXNetError, match="size_check"):
            unaware.eval(data=sample(1, 1, rows, 4))


def test_an_export_after_training_computes_predictions_and_draws_nothing(tmp_path):
    norm = nn.BatchNorm()
    block = hybridized(
        lambda F, x: norm(x * 5 if autograd.is_training() else x + F.random.uniform(0, 1, 1) * 0), norm=norm
    )
    with autograd.record():
        block(sample(4, 3))
    mx.random.seed(1)
    expected = nd.random.uniform()
    mx.random.seed(1)
    loaded = reimported(block, tmp_path)
    close(nd.random.uniform(), expected)
    close(loaded(x := sample(2, 3)), block(x))


def test_scalar_arguments_become_constants_and_captured_arrays_weights(tmp_path):
    offset = sample(3)
    block = hybridized(lambda F, a, scale, b, mask: a * scale + b + offset)
    for scale in (1.0, 2.0, 3.0):
        block(x := sample(2, 3), scale, x + 1, None)
    close(reimported(block, tmp_path, ["data0", "data1"])(x, x), x * 4 + offset)


def test_an_array_given_twice_is_two_inputs(tmp_path):
    block = hybridized(lambda F, a, b: a - 2 * b)
    block(x := nd.ones(2), x)
    close(reimported(block, tmp_path, ["data0", "data1"])(x * 5, x), [3, 3])


def test_modes_set_inside_the_block_are_exported(tmp_path):
    def body(F, x):
        with autograd.pause(train_mode=True):
            mask = F.Dropout(x, p=0.5)
        return x * mask

    (block := hybridized(body))(x := nd.ones(100))
    x.attach_grad()
    with autograd.record(train_mode=False):
        y = reimported(block, tmp_path)(x)
    y.backward()
    assert set(y.asnumpy()) == {0, 2}
    close(x.grad, y)


def test_a_block_that_has_moved_is_exported_from_where_it_is(tmp_path):
    layer = nn.Dense(2)
    layer.initialize(ctx=mx.cpu(1))
    layer.hybridize()
    layer(nd.ones((1, 3), mx.cpu(1)))
    layer.reset_ctx(mx.cpu())
    close(reimported(layer, tmp_path)(x := sample(2, 3)), layer(x))


def test_users_text_stays_text(tmp_path):
    prefix = 'it\'s "é"\nraise SystemExit # \\ {0} %s_'
    layer = nn.Dense(2, prefix=prefix)
    layer.initialize()
    layer.hybridize()
    layer(x := sample(1, 3))
    loaded = reimported(layer, tmp_path)
    close(loaded(x), layer(x))
    assert prefix + "weight" in loaded.collect_params()


def test_what_cannot_be_exported_says_why_and_writes_nothing(tmp_path):
    total = nd.zeros(2)

    def accumulate(F, x):
        total[:] = x
        return x * 2

    with pytest.raises(HybridizeError, match=r"hybridize\(\) and then run"):
        Lambda(accumulate).export(tmp_path / "model")
    with autograd.train_mode():
        (block := hybridized(accumulate))(nd.ones(2))
    with pytest.raises(HybridizeError, match=r"writes in place \(.*test_export.py"):
        block.export(tmp_path / "model")
    (block := hybridized(lambda F, x: x * x.asscalar()))(nd.ones(1))
    with pytest.raises(HybridizeError, match="reads an array's values"):
        block.export(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    close(total, [1, 1])


def counting_loop(F, x):
    turns = itertools.count()
    return F.contrib.foreach(lambda row, state: (row * next(turns), state), x, [])[0]


def in_a_thread(F, x):
    results = []
    thread = threading.Thread(target=lambda: results.append(F.exp(x)))
    thread.start()
    thread.join()
    return results[0] + 1


def remembering(F, x, earlier=[]):  # noqa: B006
    earlier.append(x * 2)
    return earlier[-2:][0] + x


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "body",
    [
        lambda F, x: x + np.random.rand(),
        lambda F, x: x + F.array(np.random.rand(2)),
        lambda F, x, steps=itertools.count(): x * next(steps),
        counting_loop,
        lambda F, x: x * 2 if np.random.rand() < 0.999 else x,
        lambda F, x: x * 2 if random.random() < 0.999 else x,
        in_a_thread,
        remembering,
    ],
)
def test_a_block_that_one_graph_cannot_stand_for_is_refused(body, rows, tmp_path):
    (block := hybridized(body))(sample(rows, 2))
    with pytest.raises(HybridizeError, match=r"(else on each call|same on every turn|draws random).*\.py:\d+"):
        block.export(tmp_path / "model")


def test_a_counter_bars_an_export_only_if_the_block_acts_on_it(tmp_path):
    (block := hybridized(lambda F, x: x * 2))(x := sample(2))
    close(reimported(block, tmp_path)(x), x * 2)
    (block := hybridized(lambda F, x: x * 2 if block.runs > 100 else x))(x)
    with pytest.raises(HybridizeError, match=r"reads and changes runs on every call \(.*test_export.py"):
        block.export(tmp_path / "model")


def test_another_threads_draws_do_not_bar_an_export(tmp_path):
    def draw():
        while not done.wait(0.0002):
            np.random.rand()

    (block := hybridized(lambda F, x: time.sleep(0.005) or x * 2))(x := sample(2))
    done, thread = threading.Event(), threading.Thread(target=draw)
    thread.start()
    try:
        close(reimported(block, tmp_path)(x), x * 2)
    finally:
        done.set()
        thread.join()


def test_an_export_leaves_a_blocks_attributes_as_they_were(tmp_path):
    def body(F, x):
        block.last = x * 2
        return block.last + 1

    (block := hybridized(body))(x := sample(2))
    close(reimported(block, tmp_path)(x), x * 2 + 1)
    close(block.last, x * 2)
    assert block.runs == 1


@pytest.mark.parametrize(
    "body",
    [
        lambda F, x: F.linalg.potrf(x),
        lambda F, x: F.contrib.while_loop(lambda y: y.max() > 0.5, lambda y: ([], y / 2), x, 4)[1],
        lambda F, x: (x.astype("int32") / x.astype("int32")).astype("float32"),
    ],
)
def test_a_block_that_zeros_would_not_suit_is_exported_on_its_latest_values(body, tmp_path):
    (block := hybridized(body))(x := nd.array([[4, 1], [1, 3]]))
    close(reimported(block, tmp_path)(x * 2), body(nd, x * 2))
