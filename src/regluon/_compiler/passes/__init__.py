"""Rewrites of a recorded graph. Each keeps the answers, within float rounding, and the random draws."""

from collections.abc import Callable

from ..._graph import Graph
from .buffers import reuse_buffers
from .cleanup import drop_dead_nodes, merge_repeats
from .convolution import fold_batch_norm, fuse_convolutions
from .exits import isolate_outputs, keep_copies_for_the_tape, skip_needless_copies
from .finite import keep_nan
from .layout import use_channels_last

# These assume that no value is changed after it is made.
PASSES: list[Callable[[Graph], None]] = [
    merge_repeats,
    fold_batch_norm,
    fuse_convolutions,
    keep_nan,
    use_channels_last,
    reuse_buffers,
]


def optimize(graph: Graph, functional: bool) -> Graph:
    drop_dead_nodes(graph)
    if functional:
        if graph.taped:
            keep_copies_for_the_tape(graph)
        isolate_outputs(graph)
        for rewrite in PASSES:
            rewrite(graph)
            drop_dead_nodes(graph)
        skip_needless_copies(graph)
    graph.verify()
    return graph
