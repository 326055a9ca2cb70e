"""Turns fused and 8-bit nodes into the float operators that they stand for, just before a graph runs.

The values between 8-bit layers are then never rounded or clipped, so the only error left is that of the stored
weights. Those are converted once, by `split_off_weights`, and the rest runs as the float model does. A node whose
integers something else reads, such as the caller, stays as it is.
"""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._graph import VARIABLE, Node, Value, upstream
from .._ops.fused import CONVERSIONS, HAVE_FLOAT_FORMS, QUANTIZERS, WEIGHTS, float_form, with_ranges
from .._ops.quantization import BYTES
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._tape import dtype_of
from ._node import run_node

_MOST_KEPT = 64
_is_on = contextvars.ContextVar("expands", default=True)


class Expansion(NamedTuple):
    heads: Sequence[Value]
    nodes: list[Node]
    entries: Sequence[str] = ()  # the variables that are quantized, and so may be given 8-bit data too


_kept: dict[tuple[tuple[Value, ...], tuple[str, ...]], Expansion] = {}
_lock = threading.Lock()


@contextlib.contextmanager
def as_written() -> Iterator[None]:
    """Run graphs without expanding them, so that an export to MXNet's files records their own nodes."""
    token = _is_on.set(False)
    try:
        yield
    finally:
        _is_on.reset(token)


def expanded(heads: Sequence[Value], arrays: Mapping[str, NDArray]) -> Expansion:
    """The graph to run on these arrays. One without such nodes is returned as it is."""
    if not _is_on.get():
        return Expansion(heads, upstream(heads))
    usual = _expansion(tuple(heads), ())
    integers = tuple(name for name in usual.entries if name in arrays and _has_8_bits(arrays[name]))
    return _expansion(tuple(heads), integers) if integers else usual


def _has_8_bits(array: NDArray) -> bool:
    return type(array) is NDArray and dtype_of(array) in BYTES


def _expansion(heads: tuple[Value, ...], integers: tuple[str, ...]) -> Expansion:
    if (found := _kept.get((heads, integers))) is not None:
        return found
    nodes = upstream(heads)
    if HAVE_FLOAT_FORMS.isdisjoint([node.op for node in nodes]):
        return Expansion(heads, nodes)
    twins = _twins(nodes, integers)
    new = [twins[value] for value in heads]
    entries = [_source(node) for node in nodes if node.op in QUANTIZERS]
    found = Expansion(new, upstream(new), [str(node.name) for node in entries if node.op == VARIABLE])
    with _lock:
        if len(_kept) >= _MOST_KEPT:
            del _kept[next(iter(_kept))]
        return _kept.setdefault((heads, integers), found)


def _source(node: Node) -> Node:
    """Where a node's data comes from, before it is transposed or the like."""
    node = node.inputs[0].node
    while len(node.inputs) == 1:
        node = node.inputs[0].node
    return node


def _twins(nodes: Sequence[Node], integers: Sequence[str]) -> dict[Any, Any]:
    """For each value, the one that takes its place. Most of the new nodes on integers are never read."""
    twins: dict[Any, Any] = {None: None}
    floats: dict[Value, Value] = {}  # what the integers of a node's first output stand for

    def in_floats(role: str, value: Value, ends: list[Value]) -> Value:
        if not ends:
            return twins[value]
        if value in floats and ends == value.node.outputs[1:]:
            return floats[value]
        op = "dequantize_weight" if role in WEIGHTS else "_contrib_dequantize"
        return Node(op, [twins[x] for x in (value, *ends)], name=f"{value.node.name}_dequantize").add_output()

    for node in nodes:
        inputs = [twins[value] for value in node.inputs]
        twin = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.name, node.notes)
        twins.update((value, value if twin is node else twin.add_output()) for value in node.outputs)
        if node.op in QUANTIZERS:
            if _source(node).name not in integers:
                floats[node.outputs[0]] = inputs[0]
        elif node.op in HAVE_FLOAT_FORMS and _is_worth_expanding(node, floats):
            names = OPERATORS[node.op].input_names(node.attrs, len(node.inputs))
            results = _plain_nodes(node, [in_floats(*operand) for operand in with_ranges(names, node.inputs)])
            if len(results) < len(node.outputs):
                floats[node.outputs[0]] = results[0]
            else:
                twins.update(zip(node.outputs, results, strict=True))
    return twins


def _is_worth_expanding(node: Node, floats: Mapping[Value, Value]) -> bool:
    source = node.inputs[0]
    if node.op == "_contrib_quantized_rnn":  # its scale and shift are not a range
        return source in floats and node.inputs[-2:] == source.node.outputs[1:]
    # Whoever dequantizes what has just been quantized wants to see the rounding.
    return node.op not in CONVERSIONS or (source in floats and source.node.op not in QUANTIZERS)


def _plain_nodes(node: Node, operands: list[Value]) -> list[Value]:
    def add(step: Node, inputs: list[Value]) -> list[Value]:
        step.inputs, step.name = inputs, node.name
        step.notes = {key: text for key, text in node.notes.items() if key == "__ctx_group__"}
        return [step.add_output() for _ in range(OPERATORS[step.op].output_count(step.attrs))]

    return float_form(node.op, node.attrs, operands, add)


def output_shapes(node: Node, blanks: Sequence[NDArray | None]) -> list[tuple[int, ...]]:
    """For shape inference, whose arrays are all floats."""

    def run(step: Node, inputs: list[NDArray]) -> list[NDArray]:
        step.name = node.name
        return run_node(step, inputs)

    names = OPERATORS[node.op].input_names(node.attrs, len(blanks))
    results = float_form(node.op, node.attrs, [x for _, x, _ in with_ranges(names, blanks)], run)
    return [*(x.shape for x in results), *[(1,)] * (len(node.outputs) - len(results))]
