"""A quick part of `make fuzz`, and proof that it notices faults."""

from collections import Counter

import pytest

from hybrid import programs
from regluon._compiler import passes, program
from regluon._compiler.passes import buffers, cleanup, exits
from regluon._core import writes
from regluon._hybrid.recorder import Recorder
from regluon._hybrid.snapshot import Snapshot


def test_random_programs_agree_in_all_three_ways():
    tally = Counter()
    for seed in range(300):
        assert programs.check(seed, tally) is None
    assert tally["replayed"] > tally["calls"] / 3 and tally["fallbacks"] < 15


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
    "wrong mean folded": (passes, "PASSES", [fold_without_shift]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    seed = next(seed for seed in range(300) if programs.check(seed))
    monkeypatch.undo()
    assert programs.check(seed) is None
