"""Runs a Symbol's graph on NDArrays, through the dispatcher, so that it can be recorded like any other code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import ndarray
from .._core.context import Context, ContextLike, as_context
from .._core.errors import ArgumentError, ArgumentTypeError, suggestion
from .._core.sizes import pinned
from .._graph import VARIABLE, Node, Value, upstream
from .._hybrid.follower import Follower
from .._ops.attributes import Bounds, parser_for
from .._ops.registry import OPERATORS
from .._ops.relations import Pattern
from ..ndarray import NDArray, _control
from ..ndarray._interceptors import active
from ..ndarray._unsized import Unsized, can_size, give_sizes, shape_so_far
from ..ndarray.sparse._forms import stored_as
from ._dtypes import dtypes
from ._expansion import expanded
from ._infer import propagate
from ._node import run_node
from ._storage import asked_for
from ._subgraph import COND, FOREACH, KINDS, Flow, Subgraph

Observer = Callable[[Node, Sequence[NDArray | None], Sequence[NDArray]], None]  # told of a node's inputs and outputs


def sizes_note(value: Value) -> str:
    """The attribute by which an export says that it is right only while a value has certain sizes."""
    return f"__regluon_sizes{value.index or ''}__"


def _check_sizes(value: Value, array: NDArray) -> None:
    if note := value.node.notes.get(sizes_note(value)):
        sizes = parser_for(Bounds)(note)
        if len(sizes) != array.ndim or any(n is not None and n != m for n, m in zip(sizes, array.shape, strict=True)):
            raise ArgumentError(
                f"This model was exported for {value.node.name} of shape {str(sizes).replace('None', 'any')}, and "
                f"would be wrong for {array.shape}. Export the block again after a call with the size that you need."
            )


class _Sizer:
    """Sizes what only the whole graph can: a zero state that first meets a weight, a weight that is first reshaped."""

    def __init__(self, heads: Sequence[Value], arrays: Mapping[str, NDArray]) -> None:
        self._heads, self._arrays = heads, arrays

    @functools.cached_property
    def _inferred(self) -> Mapping[Value, Pattern]:
        return propagate(self._heads, {name: shape_so_far(array) for name, array in self._arrays.items()})

    def size(self, value: Value, array: Unsized) -> None:
        if value.node.op != VARIABLE:  # unlike a weight's, its shape holds only for these inputs' sizes
            pinned([x.shape for x in self._arrays.values() if not isinstance(x, Unsized)])
        give_sizes(array, [size or 0 for size in self._inferred.get(value, ())])


def evaluate(
    heads: Sequence[Value],
    arrays: Mapping[str, NDArray],
    place: Callable[[Node], Context] | None = None,
    observe: Observer | None = None,
) -> list[NDArray]:
    """The outputs, from an array for each variable. A node runs where `place` says, or else where its inputs are."""
    # An observer is shown the graph's own nodes, with their integers.
    heads, nodes = (heads, upstream(heads)) if observe else expanded(heads, arrays)[:2]
    last_reader: dict[Value, Node | None] = {value: node for node in nodes for value in node.operands()}
    last_reader.update(dict.fromkeys(heads))
    known: dict[Any, Any] = {None: None}
    sizer = _Sizer(heads, arrays)
    for node in nodes:
        if node.op != VARIABLE:
            inputs = [known[value] for value in node.inputs]
            for value, array in zip(node.inputs, inputs, strict=True):
                if isinstance(array, Unsized) and not can_size(OPERATORS[node.op], inputs, node.attrs):
                    sizer.size(value, array)
            outputs = _run_flow(node, inputs) if node.op in KINDS else run_node(node, inputs, place and place(node))
            # An export has no sparse arrays, and the values are the same without them.
            if (stype := asked_for(node)) and stype != outputs[0].stype and isinstance(active.tracer, Follower | None):
                outputs = [stored_as(outputs[0], stype)]
            known.update(zip(node.outputs, outputs, strict=True))
            if observe is not None:
                observe(node, inputs, outputs)
        elif node.name in arrays:
            known[node.outputs[0]] = arrays[str(node.name)]
        else:
            raise ArgumentError(f"No array was given for the input {node.name!r}.{suggestion(node.name, arrays)}")
        if node.notes:
            for value in node.outputs:
                _check_sizes(value, known[value])
        for value in node.operands():
            if last_reader[value] is node:
                known.pop(value, None)
    return [known[value] for value in heads]


def _run_flow(node: Node, inputs: list[NDArray]) -> list[NDArray]:
    """Run a loop or a branch by the functions that a block would call, so that the recorder knows what it is."""
    flow: Flow = node.attrs["flow"]
    F, last = ndarray, flow.subgraphs[-1]

    def run(subgraph: Subgraph, looped: Sequence[NDArray] = ()) -> list[NDArray]:
        current = dict(enumerate(inputs)) | dict(zip((*flow.rows, *flow.states), looped, strict=True))
        return evaluate(subgraph.heads, {str(variable.name): current[at] for variable, at in subgraph.feeds.items()})

    def turn(*looped: NDArray) -> tuple[list[NDArray], list[NDArray]]:
        results = run(last, looped)
        return results[: flow.stacked], results[flow.stacked :]

    if node.op == COND:
        return list(_control.cond(F, run(flow.subgraphs[0])[0], lambda: run(flow.subgraphs[1]), lambda: run(last)))
    rows, states = [inputs[at] for at in flow.rows], [inputs[at] for at in flow.states]
    if node.op == FOREACH:
        outputs, states = _control.foreach(F, lambda row, old: turn(*row, *old), rows, states)
    else:
        outputs, states = _control.while_loop(F, lambda *old: run(flow.subgraphs[0], old)[0], turn, states, flow.limit)
    return [*(outputs or _unfilled(node, inputs)), *states]


def _unfilled(node: Node, inputs: list[NDArray]) -> list[NDArray]:
    """The stacked outputs of a loop that made no turn."""
    flow: Flow = node.attrs["flow"]
    if not flow.stacked:
        return []
    body = flow.subgraphs[-1]
    arrays = {str(variable.name): inputs[at] for variable, at in body.feeds.items()}
    shapes = propagate(body.heads, {name: pinned(x.shape) for name, x in arrays.items()})
    types = dtypes(body.heads, list(body.feeds), [], (), {name: x.dtype for name, x in arrays.items()})[1]
    return [
        ndarray.zeros((flow.limit, *(size or 1 for size in shapes.get(head, (1,)))), inputs[0].context, dtype)
        for head, dtype in zip(body.heads[: flow.stacked], types, strict=False)
    ]


def evaluate_on(heads: Sequence[Value], arrays: Mapping[str, NDArray], ctx: ContextLike) -> list[NDArray]:
    for name, array in arrays.items():
        if not isinstance(array, NDArray):
            raise ArgumentTypeError(f"eval: {name} must be an NDArray, got {type(array).__name__}.")
    with as_context(ctx) as context:
        return evaluate(heads, {name: array.as_in_context(context) for name, array in arrays.items()})
