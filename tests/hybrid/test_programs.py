"""A quick part of `make fuzz`, and proof that it notices faults."""

import functools
from collections import Counter

import pytest

from hybrid import programs
from regluon._compiler import passes, program
from regluon._compiler.native import convolution, elementwise, library, products
from regluon._compiler.passes import buffers, cleanup, exits
from regluon._core import writes
from regluon._hybrid.recorder import Recorder
from regluon._hybrid.snapshot import Snapshot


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
        return list(filter(None, (programs.check(seed, tally) for seed in range(300)))), tally


def test_random_programs_agree_in_all_three_ways(quick_run):
    differences, tally = quick_run
    assert not differences, differences[0]
    assert tally["replayed"] > tally["calls"] / 3 and tally["fallbacks"] < 15


@pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
def test_they_give_work_to_every_pass_and_kernel(quick_run):
    kernels = ["chain", "product", "Winograd's gradient", *(f"window {kind}" for kind in range(4))]
    assert [
        name for name in [*(rewrite.__name__ for rewrite in passes.PASSES), *kernels] if not quick_run[1][name]
    ] == []


def fold_without_shift(graph):
    passes.fold_batch_norm(graph)
    for node in graph.nodes:
        if node.op == "fold":
            node.inputs[4] = node.inputs[5]


FAULTS = {
    "no guards": (Recorder, "guard", lambda *arguments: None),
    "attributes not watched": (Snapshot, "holds", lambda self: True),
    "writes not watched": (program, "Watch", lambda tensors: writes.Watch([])),
    "draws merged and dropped": (cleanup, "has_effect", lambda node: node.op in ("guard", "own")),
    "live buffers reused": (buffers.Spare, "__call__", lambda self, value, node: exits.is_fresh(value)),
    "wrong mean folded": (program.Optimized.__init__, "__defaults__", ([fold_without_shift],)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    seed = next(seed for seed in range(300) if programs.check(seed))
    monkeypatch.undo()
    assert programs.check(seed) is None
