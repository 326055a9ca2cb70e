"""Type inference. It is asked without shapes, so unlike shape inference it cannot run the operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._core.dtypes import FROM_FLAG, NUMPY_TYPE, DTypeLike, as_dtype, name_of
from .._core.errors import ArgumentTypeError, FormatError
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.dtype_rules import output_dtypes, usual_dtype
from .._ops.fused import HAVE_FLOAT_FORMS
from .._ops.registry import OPERATORS, SHARED, Attrs, Operator
from ..operator import _describe as describe_custom
from ._infer import by_name
from ._quantized_types import output_types, usual_types
from ._subgraph import FOREACH, KINDS, Flow

_FLAGS = {str(flag): dtype for flag, dtype in FROM_FLAG.items()}


class _DtypeInference:
    def __init__(self, nodes: list[Node], given: Mapping[str, DTypeLike]) -> None:
        self.known: dict[Value, torch.dtype] = {}
        self._nodes = [node for node in nodes if node.op != VARIABLE]
        # Starting these afresh would double the work for each level of nesting.
        self._inner: dict[tuple[Node, int], _DtypeInference] = {}
        self._solved_with = -1  # how many dtypes were known when it last had nothing more to learn
        for node in nodes:
            if node.op == VARIABLE and node.name in given:
                self.known[node.outputs[0]] = as_dtype(given[str(node.name)])
            elif node.op == VARIABLE and (flag := node.notes.get("__dtype__", "-1")) != "-1":
                if flag not in _FLAGS:
                    raise FormatError(f"The variable {node.name!r} has __dtype__={flag!r}, which names no dtype.")
                self.known[node.outputs[0]] = _FLAGS[flag]

    def solve(self) -> None:
        guessing = False  # usual dtypes count only once all that is certain has spread
        while len(self.known) != self._solved_with:
            before = len(self.known)
            for node in self._nodes + self._nodes[::-1]:
                self._visit(node, OPERATORS[node.op], guessing)
            if len(self.known) == before:
                if guessing:
                    self._solved_with = before
                guessing = True

    def _visit(self, node: Node, op: Operator, guessing: bool) -> None:
        if op.name in KINDS:
            self._enter(node, node.attrs["flow"])
            return
        if op.name in HAVE_FLOAT_FORMS:
            self._visit_quantized(node, guessing)
            return
        attrs, names = op.complete(node.attrs), op.input_names(node.attrs, len(node.inputs))
        group = []
        for position, value in enumerate(node.inputs):
            if value is None:
                continue
            if op.input_name(position) not in op.free_dtype:
                group.append(value)
            if guessing and value not in self.known and value.node.op == VARIABLE:
                guides = node.operands() if op.numpy else node.inputs[:1]
                data = next((self.known[guide] for guide in guides if guide in self.known), None)
                self._assign(node, value, usual_dtype(op, attrs, names[position], data))
        inputs = [self.known.get(value) for value in node.operands()]
        if op.name == "Custom":
            if inputs and inputs[0] and not all(value in self.known for value in (*node.inputs, *node.outputs)):
                self._ask_user(node, attrs, inputs)
            return
        group = group or node.operands()[:1]
        outputs = output_dtypes(op, attrs, inputs)
        for value in node.outputs:
            dtype = outputs[value.index] if value.index < len(outputs) else SHARED
            if isinstance(dtype, str):  # SHARED
                group.append(value)
            else:
                self._assign(node, value, dtype)
        shared = next((self.known[value] for value in group if value in self.known), None)
        for value in group:
            self._assign(node, value, shared)

    def _visit_quantized(self, node: Node, guessing: bool) -> None:
        if guessing:
            for value, dtype in usual_types(node).items():
                if value.node.op == VARIABLE:
                    self.known.setdefault(value, dtype)
        if all(value in self.known for value in node.operands()):
            dtypes = output_types(node, [self.known[value] for value in node.operands()])
            for value, dtype in zip(node.outputs, dtypes, strict=True):
                self._assign(node, value, dtype)

    def _enter(self, node: Node, flow: Flow) -> None:
        """Pass dtypes into a loop's or a branch's subgraphs, and back out."""
        if all(value in self.known for value in node.inputs + node.outputs):
            return
        for number, subgraph in enumerate(flow.subgraphs):
            pairs = [(variable.outputs[0], node.inputs[at]) for variable, at in subgraph.feeds.items()]
            if subgraph is not flow.subgraphs[0] or node.op == FOREACH:
                pairs += zip(subgraph.heads, node.outputs, strict=True)
                pairs += zip(subgraph.heads[flow.stacked :], (node.inputs[at] for at in flow.states), strict=True)
            if (node, number) not in self._inner:
                self._inner[node, number] = _DtypeInference(upstream(subgraph.heads), {})
            inner = self._inner[node, number]
            inner.known.update((within, self.known[outside]) for within, outside in pairs if outside in self.known)
            inner.solve()
            for within, outside in pairs:
                self._assign(node, outside, inner.known.get(within))

    def _ask_user(self, node: Node, attrs: Attrs, inputs: list[Any]) -> None:
        prop = describe_custom(**vars(attrs))
        count = len(prop.list_arguments())
        arguments, outputs, *states = prop.infer_type([NUMPY_TYPE[dtype or inputs[0]] for dtype in inputs[:count]])
        for value, dtype in zip(node.inputs, [*arguments, *(states[0] if states else ())], strict=False):
            self.known.setdefault(value, as_dtype(dtype))
        for value, dtype in zip(node.outputs, outputs, strict=False):
            self._assign(node, value, as_dtype(dtype))

    def _assign(self, node: Node, value: Value, dtype: torch.dtype | None) -> None:
        if dtype is not None and self.known.setdefault(value, dtype) is not dtype:
            raise ArgumentTypeError(
                f"{node.op}: {value.node.name} must be {name_of(dtype)} here, but is {name_of(self.known[value])}. "
                f"Convert it with cast.\n  at node {node.name!r}"
            )


def dtypes(
    heads: Sequence[Value],
    arguments: list[Node],
    states: list[Node],
    args: Sequence[DTypeLike],
    kwargs: Mapping[str, DTypeLike],
) -> tuple[Any, Any, Any]:
    names = [str(node.name) for node in arguments + states]
    inference = _DtypeInference(upstream(heads), by_name(names[: len(arguments)], args, kwargs, names))
    inference.solve()
    known = {value: NUMPY_TYPE[dtype] for value, dtype in inference.known.items()}
    return (
        [known.get(node.outputs[0]) for node in arguments],
        [known.get(value) for value in heads],
        [known.get(node.outputs[0]) for node in states],
    )
