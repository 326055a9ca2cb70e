"""Finds the part of a training graph that predicts. Published graphs usually keep their losses and labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from .._graph import VARIABLE, Node, Value, upstream
from ._variables import is_label, weights_among

_LOSSES = ("MakeLoss", "make_loss")
_NAMED_LOSSES = ("CTCLoss", "smooth_l1", "softmax_cross_entropy")
_PREDICTIONS = {
    **dict.fromkeys(("SoftmaxOutput", "WarpCTC"), "softmax"),
    **dict.fromkeys(("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput"), "_copy"),
    "LogisticRegressionOutput": "sigmoid",
}
HEADS = tuple(_PREDICTIONS)


def losses_of(heads: Sequence[Value]) -> tuple[str, ...]:
    """The operators that a graph was trained with."""
    found = []
    for node in upstream(heads):
        if node.op in HEADS:
            found.append(node.op)
        elif node.op in _LOSSES and node.attrs.get("grad_scale") != 0 and node.outputs[0] in heads:
            named = (each.op for each in upstream(node.inputs) if each.op in _NAMED_LOSSES)
            found.append(next(named, "MakeLoss"))
    return tuple(dict.fromkeys(found))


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


def _data_variables(heads: Sequence[Value]) -> set[str | None]:
    nodes = upstream(heads)
    weights = weights_among(nodes)
    return {node.name for node in nodes if node.op == VARIABLE and node not in weights}


def predicting(heads: Sequence[Value], given: Collection[str] = ()) -> dict[int, Value]:
    """The outputs that a training graph predicts with, by their positions. Every route to a prediction uses this.

    Training heads become plain operators. Losses go, and so do outputs that need a label which is not `given`,
    unless nothing else would be left.
    """
    plain = without_labels(heads)
    trainers = [node for node in upstream(heads) if node.op in _PREDICTIONS]
    targets = _data_variables([node.inputs[1] for node in trainers])
    targets -= _data_variables(without_labels([node.inputs[0] for node in trainers]))
    dependents: set[Node] = set()
    for node in upstream(plain):
        is_target = is_label(node) or (node.op == VARIABLE and node.name in targets)
        if (is_target and node.name not in given) or any(value.node in dependents for value in node.operands()):
            dependents.add(node)
    results = [head for head in plain if head.node.op not in _LOSSES]
    fed = _data_variables(results)

    def is_result(head: Value) -> bool:
        if head.node.op not in _LOSSES:
            return True
        # SSD's training graph gives its detections as a loss without a gradient.
        detects = head.node.inputs[0].node.op == "_contrib_MultiBoxDetection"
        return head.node.attrs.get("grad_scale") == 0 and (detects or _data_variables([head]) <= fed)

    kept = {at: head for at, head in enumerate(plain) if is_result(head)} or dict(enumerate(plain))
    return {at: head for at, head in kept.items() if head.node not in dependents} or kept
