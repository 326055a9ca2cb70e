"""Labels that only a training head reads. Prediction does not need them, so nobody has to name or give them."""

from __future__ import annotations

from collections.abc import Collection

from .._graph import VARIABLE, Node, Value, upstream
from ..symbol import Symbol, var

# Their second input is a label, which matters to the gradient alone.
_HEADS = {"SoftmaxOutput", "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput", "SVMOutput"}


def _label_of(node: Node) -> Value | None:
    return node.inputs[1] if node.op in _HEADS else None


def head_labels(symbol: Symbol) -> list[str]:
    """The variables that no output depends on, and that a head takes as its label or that are named like one."""
    nodes = upstream(symbol.handle)
    needed = {value.node for value in symbol.handle}
    for node in reversed(nodes):
        if node in needed:
            needed.update(value.node for value in node.operands()[: 1 if node.op in _HEADS else None])
    direct = {label.node for node in nodes if (label := _label_of(node))}
    # The name tells a reshaped label from the weights of a teacher network, which are just as unneeded.
    return [
        str(node.name)
        for node in nodes
        if node.op == VARIABLE and node not in needed and (node in direct or str(node.name).endswith("label"))
    ]


def without_labels(symbol: Symbol, names: Collection[str]) -> Symbol:
    """A copy in which each head that depends on these labels has a plain variable instead, which it can size."""
    twins: dict[Value | None, Value] = {}
    tainted: set[Node] = set()
    for node in upstream(symbol.handle):
        inputs = [twins.get(value, value) for value in node.inputs]
        if (label := _label_of(node)) and label.node in tainted:
            inputs[1] = var(f"{node.name}_unused_label").handle[0]
        elif node.name in names or any(value.node in tainted for value in node.operands()):
            tainted.add(node)
        if node.op != VARIABLE:
            twin = Node(node.op, inputs, node.attrs, node.name, dict(node.notes))
            twins.update((value, twin.add_output()) for value in node.outputs)
    return Symbol([twins.get(value, value) for value in symbol.handle])
