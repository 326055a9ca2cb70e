"""Turns training heads, which published graphs usually keep, into the plain operators that they predict with."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from .._graph import VARIABLE, Node, Value, upstream

_PREDICTIONS = {
    **dict.fromkeys(("SoftmaxOutput", "WarpCTC"), "softmax"),
    **dict.fromkeys(("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput"), "_copy"),
    "LogisticRegressionOutput": "sigmoid",
}


def _prediction(head: Node, data: Value) -> Node:
    if head.op == "SoftmaxOutput" and not (head.attrs.get("multi_output") or head.attrs.get("preserve_shape")):
        rows = Node("Flatten", [data], {}, f"{head.name}_rows").add_output()
        shares = Node("softmax", [rows], {}, f"{head.name}_shares").add_output()
        return Node("reshape_like", [shares, data], {}, head.name, head.notes)
    attrs = {"axis": 1} if head.attrs.get("multi_output") else {}
    return Node(_PREDICTIONS[head.op], [data], attrs, head.name, head.notes)


def _label_variable(head: Node) -> str | None:
    """The variable that a head's label is, perhaps reshaped. None if it is computed from several."""
    node = head.inputs[1].node
    while len(node.operands()) == 1:
        node = node.operands()[0].node
    return node.name if node.op == VARIABLE else None


def without_labels(heads: Sequence[Value], given: Collection[str] | None = None) -> list[Value]:
    """A graph with the same outputs that reads no label just for its gradient.

    With `given`, a head stays unless its label is a variable that is not among those.
    """
    twins: dict[Any, Any] = {None: None}
    for node in upstream(heads):
        inputs = [twins[value] for value in node.inputs]
        if node.op in _PREDICTIONS and (given is None or _label_variable(node) not in (None, *given)):
            twin = _prediction(node, inputs[0])
        else:
            twin = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.name, node.notes)
        twins.update((value, value if twin is node else twin.add_output()) for value in node.outputs)
    return [twins[value] for value in heads]
