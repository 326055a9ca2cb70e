"""Runs a graph node by node, as the dispatcher would."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._core.context import device_of
from .._graph import Graph, Node, Value, substituted, values_in
from .._ops.registry import OPERATORS, Env, as_output


def env_of(node: Node) -> Env:
    return Env(node.training, node.recording, device_of(node.ctx), node.serial)


def interpret(graph: Graph, inputs: Sequence[Tensor | float], captured: Sequence[Tensor]) -> list[Any]:
    known: dict[Value, Any] = dict(zip(graph.inputs + graph.captured, [*inputs, *captured], strict=True))
    last_reader: dict[Value, Node | None] = {value: node for node in graph.nodes for value in node.operands()}
    last_reader.update(dict.fromkeys(graph.outputs))
    for node in graph.nodes:
        op = OPERATORS[node.op]
        tensors = [value and (known[value] if node.recording else known[value].detach()) for value in node.inputs]
        attrs = dict(node.attrs)
        for name, attribute in node.attrs.items():
            if any(values_in(attribute)):
                attrs[name] = op.parser(name)(substituted(attribute, known.__getitem__))
        result = op.fn(*tensors, **attrs, **({"env": env_of(node)} if op.takes_env else {}))
        results = result if isinstance(result, (tuple, list)) else [result]
        for value, output in zip(node.outputs, results, strict=True):
            known[value] = as_output(op, output, tensors) if _is_strided(output) else output
        for value in node.operands():
            if last_reader[value] is node:
                known.pop(value, None)
    return [known[value] for value in graph.outputs]


def _is_strided(output: object) -> bool:
    """A packed weight is not."""
    return isinstance(output, Tensor) and not output.is_mkldnn
