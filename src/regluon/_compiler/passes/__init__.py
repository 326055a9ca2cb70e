"""Rewrites of a recorded graph. Each keeps the answers, within float rounding."""

from collections.abc import Callable, Sequence

from ..._core import switches
from ..._graph import Graph
from .attention import fuse_attention
from .batch_norm import fold_batch_norm, normalize_before_resizing
from .buffers import reuse_buffers
from .cleanup import drop_dead_nodes, merge_repeats
from .convolution import fuse_convolutions
from .exits import isolate_outputs, keep_copies_for_the_tape, skip_needless_copies
from .layout import restore_layouts, use_channels_last
from .pointwise import multiply_pointwise
from .recurrence import fuse_recurrences
from .regions import form_regions, form_single_regions
from .stabilizers import skip_cancelling_gradients

Pass = Callable[[Graph], None]

# All assume that no value is changed after it is made.
_SIMPLIFYING: list[Pass] = [merge_repeats, skip_cancelling_gradients, normalize_before_resizing]
PORTABLE_PASSES: list[Pass] = [*_SIMPLIFYING, fold_batch_norm]  # good for any backend
NATIVE_PASSES: list[Pass] = [*_SIMPLIFYING, multiply_pointwise, form_regions, restore_layouts, reuse_buffers]
TORCH_PASSES: list[Pass] = [
    *PORTABLE_PASSES,
    multiply_pointwise,
    fuse_convolutions,
    use_channels_last,
    restore_layouts,
    reuse_buffers,
]
CUDA_PASSES: list[Pass] = [fuse_attention, fuse_recurrences]  # they come first, and then torch's
PASSES = list(dict.fromkeys(CUDA_PASSES + TORCH_PASSES + NATIVE_PASSES))
# Until it is known whether the native kernels will serve, no weight is copied and no layout changed.
FIRST_PASSES: list[Pass] = [*_SIMPLIFYING, multiply_pointwise, reuse_buffers]
PROFILED_PASSES = [form_single_regions if rewrite is form_regions else rewrite for rewrite in NATIVE_PASSES]


def optimize(graph: Graph, functional: bool, passes: Sequence[Pass]) -> Graph:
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
