"""Things that blocks in libraries do, and that must not keep them from compiling."""

import importlib

import pytest

import regluon as mx
from helpers import close, hybridized, reimported, replayed, sample
from regluon._hybrid import surroundings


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
    x = sample(1, 2, 3)  # a single turn needs a graph of its own
    close(block(x)[0], body(mx.nd, x)[0])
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


def test_a_pandas_table_is_watched_without_a_walk_through_pandas():
    table = pytest.importorskip("pandas").DataFrame({"scale": [2.0], "unit": ["m"]})
    block = hybridized(lambda F, x: x * table["scale"][0])
    x = sample(2)
    block(x)
    close(replayed(block, x), x * 2)
    assert len(block._cache.entries[0].snapshot._keys) < 100
    table.loc[0, "scale"] = 3.0
    close(block(x), x * 3)


@pytest.mark.parametrize("uses_regluon", [False, True])
def test_only_the_start_of_an_unrelated_installed_package_is_searched(tmp_path, monkeypatch, uses_regluon):
    name, folder = f"sprawling{uses_regluon}", tmp_path / "site-packages"
    chain = [f"def f{n}(): return f{n + 1}() if deep else scale" for n in range(300)]
    folder.mkdir()
    lines = ["import regluon" * uses_regluon, "deep, scale = False, 2", *chain]
    (folder / f"{name}.py").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(folder)
    library = importlib.import_module(name)
    block = hybridized(lambda F, x: x * library.f0())
    assert surroundings.Surroundings(block, []).knows(library.f299) == uses_regluon
    x = sample(2)
    block(x)
    library.scale = 5
    close(block(x), x * 5)
