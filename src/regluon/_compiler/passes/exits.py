"""Inside a graph, values share memory freely and take any layout. Its outputs must do neither."""

from torch import Tensor

from ..._core.writes import own_copy
from ..._graph import VARIABLE, Graph, Value
from ..._graph.graph import redirect
from ..._ops.registry import OPERATORS, operator
from ..effects import memory_root
from .hoist import steady_values

# The tape keeps no result of these.
FORGET_THEIR_OUTPUT = ("Convolution", "BatchNorm", "broadcast_add", "elemwise_add")


@operator("own", internal=True)
def own(data: Tensor, *, copy: bool = True) -> Tensor:
    """A contiguous tensor that shares no memory with anything else that the caller holds."""
    return own_copy(data) if copy else data.contiguous()


def isolate_outputs(graph: Graph) -> None:
    """Give each output the memory that it has imperatively: its own, or that of what it is a view of."""
    external = {*graph.inputs, *graph.captured}
    exits: dict[Value, Value] = {}
    for output in graph.outputs:
        if output.shape is None or (root := memory_root(output)) in external:
            continue
        if root not in exits:
            graph.nodes.append(root.node.sibling("own", [root], root))
            exits[root] = graph.nodes[-1].outputs[0]
        if graph.taped:  # its views will be made of that exit. One that copies must be the copy that the tape keeps
            continue
        views, value = [], output
        while value not in exits:
            views.append(value)
            value = value.node.inputs[0]
        for view in reversed(views):
            source, *indices = view.node.inputs
            graph.nodes.append(view.node.sibling(view.node.op, [exits[source], *indices], view, **view.node.attrs))
            exits[view] = graph.nodes[-1].outputs[0]
    graph.outputs = [exits.get(output, output) for output in graph.outputs]


def seen_outside(graph: Graph) -> set[Value]:
    """The values whose memory the caller has, and may write to before the backward pass."""
    return {*graph.inputs, *graph.captured, *map(memory_root, graph.outputs)}


def keep_copies_for_the_tape(graph: Graph) -> None:
    """The backward pass must see a write to an input, a weight or an output just where it does imperatively."""
    _share_outputs_with_the_tape(graph)
    external, nodes = seen_outside(graph), []
    copies: dict[Value, Value] = {}
    for node in graph.nodes:
        redirect(node, copies)
        nodes.append(node)
        if node.op == "plain_layout":
            continue
        if OPERATORS[node.op].aliasing and any(value and memory_root(value) in external for value in node.inputs):
            for value in node.outputs:
                nodes.append(node.sibling("own", [value], value))
                copies[value] = nodes[-1].outputs[0]
    graph.nodes = nodes


def _share_outputs_with_the_tape(graph: Graph) -> None:
    """Have an output's readers read the very array that the caller gets, and its maker make that if it keeps it."""
    exits = {node.inputs[0]: node for node in graph.nodes if node.op == "own"}
    handed_out: dict[Value, Value] = {}
    nodes = []
    for node in graph.nodes:
        if node.op == "own":
            continue
        redirect(node, handed_out)
        made = [exits[value] for value in node.outputs if value in exits]
        if made and node.recording and OPERATORS[node.op].elementwise and node.op not in FORGET_THEIR_OUTPUT:
            for position, value in enumerate(node.inputs):  # its result then needs no copy to be contiguous
                # What the caller has is contiguous already, and must reach the tape itself.
                if value is not None and memory_root(value).node.op not in (VARIABLE, "own") and len(value.shape) > 1:
                    nodes.append(node.sibling("plain_layout", [value], value))
                    node.inputs[position] = nodes[-1].outputs[0]
        nodes += [node, *made]
        handed_out.update((own.inputs[0], own.outputs[0]) for own in made)
    graph.nodes = nodes


def is_fresh(value: Value) -> bool:
    """Whether the value's memory was made for it by its node, and not borrowed."""
    op = OPERATORS.get(value.node.op)
    return op is not None and not op.aliasing and not op.view


def skip_needless_copies(graph: Graph) -> None:
    """An output needs no copy if its memory was made in this call, and no other output has claimed it."""
    claimed = steady_values(graph)
    for node in graph.nodes:
        if node.op == "own":
            value = node.inputs[0]
            while not graph.taped and value.node.op in ("Reshape", "Flatten", "expand_dims", "squeeze"):
                value = value.node.inputs[0]
            if is_fresh(value) and value not in claimed:
                claimed.add(value)
                node.attrs["copy"] = False
