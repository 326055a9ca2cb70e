"""Gathers layers into the fused nodes on which MXNet's 8-bit kernels for the CPU work."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._graph import VARIABLE, Node, Value, upstream
from .._ops.fused import ATTENTION, CONV, DENSE, Fusion

_ATTENTION = {plain: fused for fused, plain in ATTENTION.items()}
_ACTIVATIONS = ("relu", "sigmoid", "tanh", "softrelu", "leaky", "gelu")


def _is_activation(node: Node) -> bool:
    if node.op == "clip":
        return bool(node.attrs["a_min"] == 0)
    return node.op in ("Activation", "LeakyReLU") and node.attrs.get("act_type", "leaky") in _ACTIVATIONS


def _is_norm(node: Node) -> bool:
    return node.op == "BatchNorm" and node.attrs.get("axis", 1) == 1 and len(node.outputs) == 1


# What may follow each kind of layer, in order: its part of the node's name, and a test.
_FOLLOWERS: dict[str, list[tuple[str, Callable[[Node], bool]]]] = {
    CONV: [("bn", _is_norm), ("add", lambda node: node.op == "elemwise_add"), ("act", _is_activation)],
    DENSE: [("eltwise", _is_activation)],
}


def _kind(node: Node) -> str | None:
    if node.op == "Convolution" and len(node.attrs["kernel"]) == 2 and node.attrs.get("layout") in (None, "NCHW"):
        return CONV
    return DENSE if node.op == "FullyConnected" else _ATTENTION.get(node.op)


def fused(heads: Sequence[Value]) -> list[Value]:
    """The same graph, with a fused node for each convolution, dense layer and product of self-attention."""
    nodes = upstream(heads)
    readers: dict[Value, list[Node | None]] = collections.defaultdict(list)
    for reader, values in (*((node, node.operands()) for node in nodes), (None, heads)):
        for value in values:
            readers[value].append(reader)
    chains: dict[Node, tuple[str, str, dict[str, Node]]] = {}  # by the last node: the kind, the name and the steps
    taken: set[Node] = set()
    numbers: dict[str | None, Iterator[int]] = collections.defaultdict(itertools.count)
    for node in nodes:
        if (kind := _kind(node)) is None:
            continue
        steps, last = {"": node}, node
        for part, suits in _FOLLOWERS.get(kind, ()):
            reader, *others = readers[last.outputs[0]]
            if reader is not None and not others and reader not in taken and suits(reader):
                steps[part] = last = reader
        taken.update(steps.values())
        number = next(numbers[kind if kind in _FOLLOWERS else None])
        chains[last] = kind, f"{kind[1:]}{'_'.join(steps)}_{number}", steps
    twins: dict[Any, Any] = {None: None}
    for node in nodes:
        if node in chains:
            twins[node.outputs[0]] = _fused_node(*chains[node], twins).add_output()
        elif node not in taken:
            inputs = [twins[value] for value in node.inputs]
            twin = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.name, node.notes)
            twins.update((value, value if twin is node else twin.add_output()) for value in node.outputs)
    return [twins[value] for value in heads]


def _fused_node(kind: str, name: str, steps: Mapping[str, Node], twins: Mapping[Any, Any]) -> Node:
    if kind in ATTENTION:
        return Node(kind, [twins[value] for value in steps[""].inputs], steps[""].attrs, name)
    inputs: list[Value] = []
    previous: list[Value] = []  # the last step's output in the graph, and in the subgraph
    for step in steps.values():
        # The chain comes first, so that a sum's other operand is the node's last input.
        inner: list[Value | None] = list(previous[1:])
        for value in step.inputs:
            if value is None:
                inner.append(None)
            elif value not in previous:
                inner.append(Node(VARIABLE, name=f"{value.node.name}_{len(inputs)}").add_output())
                inputs.append(twins[value])
        previous = [step.outputs[0], Node(step.op, inner, step.attrs, step.name).add_output()]
    flags = {"bn": "bn", "add": "sum", "act": "postsum_act" if "add" in steps else "act", "eltwise": "eltwise"}
    texts = {f"with_{flags[part]}": "true" for part in steps if part}
    return Node(kind, inputs, {"fusion": Fusion(kind, previous[1], texts)}, name)
