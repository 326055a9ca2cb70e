"""Runs one node of a Symbol's graph, and names its outputs."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.context import Context
from .._core.errors import MXNetError
from .._graph import VARIABLE, Node, Value
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _dispatch
from ..ndarray._numpy import DENSE


def run_node(node: Node, inputs: Sequence[NDArray | None], ctx: Context | None = None) -> list[NDArray]:
    if ctx is not None:
        inputs = [x.as_in_context(ctx) if x is not None and type(x) in DENSE else x for x in inputs]
    try:
        result = _dispatch.invoke(OPERATORS[node.op], inputs, node.attrs, ctx, node.name)
    except MXNetError as error:
        error.args = (f"{error.args[0] if error.args else ''}\n  at node {node.name!r}",)
        raise
    return result if isinstance(result, list) else [result]


def output_name(value: Value) -> str:
    node = value.node
    if node.op == VARIABLE:
        return str(node.name)
    op = OPERATORS[node.op]
    names = op.output_names(op.complete(node.attrs)) if callable(op.output_names) else op.output_names
    if value.index < len(names):
        return f"{node.name}_{names[value.index]}"
    return f"{node.name}_output{value.index if len(node.outputs) > 1 else ''}"
