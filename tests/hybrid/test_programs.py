"""A quick part of `make fuzz`, and proof that it notices faults."""

import functools
from collections import Counter

import pytest

from hybrid import programs
from regluon._compiler import passes, prepared
from regluon._compiler.native import code, fusion, terms
from regluon._compiler.passes import buffers, exits
from regluon._core import writes
from regluon._hybrid import forms, piece, shortcuts
from regluon._native import library
from regluon.gluon import _seal


@pytest.fixture(scope="module")
def quick_run():
    """The differences that the first programs show, and a tally of calls, rewrites and kernels."""
    tally = Counter()

    def outline(graph):
        return [(node.op, node.recording, *node.inputs) for node in graph.nodes]

    def counted(rewrite):
        @functools.wraps(rewrite)
        def run(graph):
            before = outline(graph)
            rewrite(graph)
            tally[rewrite.__name__] += outline(graph) != before

        return run

    def watch(owner, name, keys):
        def run(*arguments, original=getattr(owner, name), **options):
            result = original(*arguments, **options)
            tally.update(list(keys(arguments[0])) if result is not None else [])
            return result

        patch.setattr(owner, name, run)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("NATIVE_PASSES", "TORCH_PASSES"):
            patch.setattr(passes, name, list(map(counted, getattr(passes, name))))
        watch(code.Code, "run", lambda self: self.kernels)
        watch(shortcuts.Shortcuts, "_take", lambda self: ["shortcut"])
        return list(filter(None, (programs.check(seed, tally) for seed in range(200)))), tally


def test_random_programs_agree_in_all_three_ways(quick_run):
    differences, tally = quick_run
    assert not differences, differences[0]
    assert tally["compiled"] > tally["calls"] * 0.6 and tally["judged in float64"] < 15 and tally["shortcut"] > 50


@pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
def test_they_give_work_to_every_pass_and_kernel(quick_run):
    on_the_cpu = [rewrite.__name__ for rewrite in passes.PASSES if rewrite not in passes.CUDA_PASSES]
    wanted = [*on_the_cpu, *code._numbers_of("K")]
    assert [name for name in wanted if not quick_run[1][name]] == ["input"]


def fold_without_shift(graph):
    passes.fold_batch_norm(graph)
    for node in graph.nodes:
        if node.op == "fold":
            node.inputs[4] = node.inputs[5]


def without(rewrite):
    return passes, "TORCH_PASSES", [other for other in passes.TORCH_PASSES if other is not rewrite]


def take_any_activation(layer, step, formulas):
    return True


_total = terms.Builder._total
# The search for a program that shows each begins at the given seed, to be quick.
FAULTS = {
    "numbers frozen": (1, piece.Piece, "misfits", lambda self, entries: set()),
    "errors put off": (
        13,
        forms,
        "can_wait",
        lambda op, attrs, training: not (op.opaque or op.writes or op.sized_by_data or op.draws(attrs, training)),
    ),
    "shared memory read late": (26, writes, "is_exposed", lambda tensor: False),
    "changed layers skipped": (16, _seal._Contents, "is_unchanged", lambda self, block: True),
    "writes not watched": (35, prepared, "Watch", lambda tensors: writes.Watch([])),
    "live buffers reused": (19, buffers.Spare, "__call__", lambda self, value, node: exits.is_fresh(value)),
    "wrong mean folded": (148, passes, "TORCH_PASSES", [fold_without_shift]),
    "flat pictures summed carelessly": (148, *without(passes.restore_layouts)),
}
if library.wait():
    FAULTS["activation dropped"] = (148, fusion, "_STAGES", [(["clip"], take_any_activation)])
    FAULTS["gradient of a shared value lost"] = (
        1,
        terms.Builder,
        "_total",
        lambda self, shares, shape: _total(self, shares[:1], shape),
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    first, *replacement = FAULTS[fault]
    monkeypatch.setattr(*replacement)
    monkeypatch.setattr(forms, "_known", {})  # what the fault leaves there must not outlast it
    seed = next(seed for seed in range(first, 2000) if programs.check(seed))
    monkeypatch.undo()
    assert programs.check(seed) is None
