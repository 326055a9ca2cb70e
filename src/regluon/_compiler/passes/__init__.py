"""Rewrites of a recorded graph. Each keeps the answers, within float rounding."""

from collections.abc import Callable, Sequence

from ..._graph import Graph
from .. import switches
from .batch_norm import fold_batch_norm, normalize_before_resizing
from .buffers import reuse_buffers
from .cleanup import drop_dead_nodes, merge_repeats
from .convolution import fuse_convolutions
from .elementwise import fuse_elementwise
from .exits import isolate_outputs, keep_copies_for_the_tape, skip_needless_copies
from .kernels import use_native_kernels
from .layout import restore_layouts, use_channels_last
from .pointwise import multiply_pointwise
from .stabilizers import skip_cancelling_gradients

Pass = Callable[[Graph], None]

# These assume that no value is changed after it is made.
PORTABLE_PASSES: list[Pass] = [
    merge_repeats,
    skip_cancelling_gradients,
    normalize_before_resizing,
    fold_batch_norm,
]  # good for any backend
PASSES: list[Pass] = [
    *PORTABLE_PASSES,
    multiply_pointwise,
    fuse_convolutions,
    use_channels_last,
    use_native_kernels,
    restore_layouts,
    fuse_elementwise,
    reuse_buffers,
]


def optimize(graph: Graph, functional: bool, passes: Sequence[Pass] = PASSES) -> Graph:
    switches.check([rewrite.__name__ for rewrite in PASSES] + ["split_off_weights", "keep_freed_memory"])
    drop_dead_nodes(graph)
    if functional:
        isolate_outputs(graph)
        if graph.taped:
            keep_copies_for_the_tape(graph)
        for rewrite in passes:
            if switches.is_on(rewrite.__name__):
                rewrite(graph)
                drop_dead_nodes(graph)
        skip_needless_copies(graph)
    graph.verify()
    return graph
