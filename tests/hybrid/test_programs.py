"""A quick part of `make fuzz`, and proof that it notices faults."""

import functools
from collections import Counter

import pytest

from hybrid import programs
from regluon._compiler import passes, prepared, program
from regluon._compiler.native import convolution, elementwise, library, normalization, products
from regluon._compiler.passes import buffers, exits
from regluon._core import writes
from regluon._hybrid import forms, piece, shortcuts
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

    def watch(owner, name, key):
        def run(*arguments, original=getattr(owner, name), **options):
            result = original(*arguments, **options)
            tally[key(arguments[0])] += result is not None
            return result

        patch.setattr(owner, name, run)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program.Optimized.__init__, "__defaults__", (list(map(counted, passes.PASSES)),))
        watch(convolution.Window, "__call__", lambda window: f"window {window.kind}")
        watch(convolution.Window, "weight_gradient", lambda _: "Winograd's gradient")
        watch(elementwise.Chain, "__call__", lambda _: "chain")
        watch(products, "product", lambda _: "product")
        watch(normalization, "normalize", lambda _: "BatchNorm")
        watch(shortcuts.Shortcuts, "_take", lambda _: "shortcut")
        return list(filter(None, (programs.check(seed, tally) for seed in range(200)))), tally


def test_random_programs_agree_in_all_three_ways(quick_run):
    differences, tally = quick_run
    assert not differences, differences[0]
    assert tally["compiled"] > tally["calls"] * 0.6 and tally["judged in float64"] < 15 and tally["shortcut"] > 50


@pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
def test_they_give_work_to_every_pass_and_kernel(quick_run):
    kernels = ["chain", "product", "BatchNorm", "Winograd's gradient", *(f"window {kind}" for kind in range(4))]
    assert [
        name for name in [*(rewrite.__name__ for rewrite in passes.PASSES), *kernels] if not quick_run[1][name]
    ] == []


def fold_without_shift(graph):
    passes.fold_batch_norm(graph)
    for node in graph.nodes:
        if node.op == "fold":
            node.inputs[4] = node.inputs[5]


def without(rewrite):
    return program.Optimized.__init__, "__defaults__", ([other for other in passes.PASSES if other is not rewrite],)


# The search for a program that shows each begins at the given seed, to be quick.
FAULTS = {
    "numbers frozen": (5, piece.Piece, "misfits", lambda self, entries: set()),
    "errors put off": (
        7,
        forms,
        "can_wait",
        lambda op, attrs, training: not (op.opaque or op.writes or op.sized_by_data or op.draws(attrs, training)),
    ),
    "shared memory read late": (46, writes, "is_exposed", lambda tensor: False),
    "changed layers skipped": (56, _seal._Contents, "is_unchanged", lambda self, block: True),
    "writes not watched": (2, prepared, "Watch", lambda tensors: writes.Watch([])),
    "live buffers reused": (8, buffers.Spare, "__call__", lambda self, value, node: exits.is_fresh(value)),
    "wrong mean folded": (8, program.Optimized.__init__, "__defaults__", ([fold_without_shift],)),
    "flat pictures summed carelessly": (99, *without(passes.restore_layouts)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    first, *replacement = FAULTS[fault]
    monkeypatch.setattr(*replacement)
    monkeypatch.setattr(forms, "_known", {})  # what the fault leaves there must not outlast it
    seed = next(seed for seed in range(first, 2000) if programs.check(seed))
    monkeypatch.undo()
    assert programs.check(seed) is None
