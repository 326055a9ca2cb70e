"""Runs one node of a Symbol's graph."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.errors import MXNetError
from .._graph import Node
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _dispatch


def run_node(node: Node, inputs: Sequence[NDArray | None]) -> list[NDArray]:
    try:
        result = _dispatch.invoke(OPERATORS[node.op], inputs, node.attrs, name=node.name)
    except MXNetError as error:
        error.args = (f"{error.args[0] if error.args else ''}\n  at node {node.name!r}",)
        raise
    return result if isinstance(result, list) else [result]
