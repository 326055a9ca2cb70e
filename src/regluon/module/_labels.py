"""Labels that only a training head or a loss reads. To predict, nobody has to name or give them."""

from __future__ import annotations

from collections.abc import Collection

from .._graph import VARIABLE, Node, Value, upstream
from ..symbol import Symbol, var
from ..symbol._heads import predicting
from ..symbol._variables import is_label

# Their second input is a label, which matters to the gradient alone.
_HEADS = {"SoftmaxOutput", "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput", "SVMOutput"}


def _label_of(node: Node) -> Value | None:
    return node.inputs[1] if node.op in _HEADS else None


def head_labels(symbol: Symbol) -> list[str]:
    """The variables that no prediction depends on, and that a head takes as its label or that are named like one."""
    nodes = upstream(symbol.handle)
    predicted = set(upstream(list(predicting(symbol.handle).values())))
    needed = {value.node for value in symbol.handle}
    for node in reversed(nodes):
        if node in needed:
            needed.update(value.node for value in node.operands()[: 1 if node.op in _HEADS else None])
    direct = {label.node for node in nodes if (label := _label_of(node))}
    # The name tells a reshaped label from the weights of a teacher network, which are just as unneeded.
    labels = [node for node in nodes if node.op == VARIABLE and (node in direct or is_label(node))]

    def is_for_a_loss(node: Node) -> bool:
        return node not in predicted and "__init__" not in node.notes  # with an initializer it is meant as a weight

    return [str(node.name) for node in labels if node not in needed or is_for_a_loss(node)]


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
