"""Tells a graph's weights and labels from its data. Files do not say which is which, so this goes by signs."""

from __future__ import annotations

from collections.abc import Sequence

from .._graph import VARIABLE, Node
from .._ops.registry import OPERATORS

_STATISTICS = ("moving_mean", "moving_var", "moving_inv_var", "running_mean", "running_var")
_ENDINGS = ("weight", "bias", "gamma", "beta", *_STATISTICS)
_ROLES = (*_ENDINGS, "parameters", "moving_avg")


def is_label(node: Node) -> bool:
    return node.op == VARIABLE and str(node.name).endswith("label")


def weights_among(nodes: Sequence[Node]) -> set[Node]:
    """The variables that are learned or kept: by the input that they feed, their annotations, or their names."""
    found = {node for node in nodes if "__lr_mult__" in node.notes or str(node.name).endswith(_ENDINGS)}
    for node in nodes:
        if node.op != VARIABLE and OPERATORS[node.op].shapes:
            roles = OPERATORS[node.op].input_names(node.attrs, len(node.inputs))
            found.update(x.node for x, role in zip(node.inputs, roles, strict=False) if x and role in _ROLES)
    return {node for node in found if node.op == VARIABLE and node.name != "data" and not is_label(node)}
