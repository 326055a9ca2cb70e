"""Runs a Symbol's graph on NDArrays, through the dispatcher, so that it can be recorded like any other code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.context import as_context
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import Bounds, parser_for
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _dispatch


def sizes_note(value: Value) -> str:
    """The attribute by which an export says that it is right only while a value has certain sizes."""
    return f"__regluon_sizes{value.index or ''}__"


def run_node(node: Node, inputs: Sequence[NDArray | None]) -> list[NDArray]:
    try:
        result = _dispatch.invoke(OPERATORS[node.op], inputs, node.attrs, name=node.name)
    except MXNetError as error:
        error.args = (f"{error.args[0] if error.args else ''}\n  at node {node.name!r}",)
        raise
    return result if isinstance(result, list) else [result]


def _check_sizes(value: Value, array: NDArray) -> None:
    if note := value.node.notes.get(sizes_note(value)):
        sizes = parser_for(Bounds)(note)
        if len(sizes) != array.ndim or any(n is not None and n != m for n, m in zip(sizes, array.shape, strict=True)):
            raise ArgumentError(
                f"This model was exported for {value.node.name} of shape {str(sizes).replace('None', 'any')}, and "
                f"would be wrong for {array.shape}. Export the block again after a call with the size that you need."
            )


def evaluate(heads: Sequence[Value], arrays: Mapping[str, NDArray]) -> list[NDArray]:
    nodes = upstream(heads)
    last_reader: dict[Value, Node | None] = {value: node for node in nodes for value in node.operands()}
    last_reader.update(dict.fromkeys(heads))
    known: dict[Any, Any] = {None: None}
    for node in nodes:
        if node.op != VARIABLE:
            known.update(zip(node.outputs, run_node(node, [known[value] for value in node.inputs]), strict=True))
        elif node.name in arrays:
            known[node.outputs[0]] = arrays[node.name]
        else:
            raise ArgumentError(f"No array was given for the input {node.name!r}.")
        for value in node.outputs if node.notes else ():
            _check_sizes(value, known[value])
        for value in node.operands():
            if last_reader[value] is node:
                known.pop(value, None)
    return [known[value] for value in heads]


def evaluate_on(heads: Sequence[Value], arrays: Mapping[str, Any], ctx: Any) -> list[NDArray]:
    for name, array in arrays.items():
        if not isinstance(array, NDArray):
            raise ArgumentTypeError(f"eval: {name} must be an NDArray, got {type(array).__name__}.")
    with as_context(ctx) as context:
        return evaluate(heads, {name: array.as_in_context(context) for name, array in arrays.items()})
