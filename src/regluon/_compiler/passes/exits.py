"""Inside a graph, values share memory freely and take any layout. Its outputs must do neither."""

from torch import Tensor

from ..._core.writes import own_copy
from ..._graph import Graph, Value
from ..._graph.graph import redirect
from ..._ops.registry import OPERATORS, operator
from ..effects import memory_root
from .hoist import steady_values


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
        views, value = [], output
        while value not in exits:
            views.append(value)
            value = value.node.inputs[0]
        for view in reversed(views):
            source, *indices = view.node.inputs
            graph.nodes.append(view.node.sibling(view.node.op, [exits[source], *indices], view, **view.node.attrs))
            exits[view] = graph.nodes[-1].outputs[0]
    graph.outputs = [exits.get(output, output) for output in graph.outputs]


def keep_copies_for_the_tape(graph: Graph) -> None:
    """An input or a weight may be written before the backward pass, which must not see that through a copy of it."""
    external, nodes = {*graph.inputs, *graph.captured}, []
    copies: dict[Value, Value] = {}
    for node in graph.nodes:
        redirect(node, copies)
        nodes.append(node)
        if OPERATORS[node.op].aliasing and any(value and memory_root(value) in external for value in node.inputs):
            for value in node.outputs:
                nodes.append(node.sibling("own", [value], value))
                copies[value] = nodes[-1].outputs[0]
    graph.nodes, graph.outputs = nodes, [copies.get(value, value) for value in graph.outputs]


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
            while value.node.op in ("Reshape", "Flatten", "expand_dims", "squeeze"):
                value = value.node.inputs[0]
            if is_fresh(value) and value not in claimed:
                claimed.add(value)
                node.attrs["copy"] = False
