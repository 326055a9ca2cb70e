"""A 1x1 convolution of a graph's input to fewer channels costs less as a matrix product than re-laying that input."""

from typing import Any

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..._graph import Graph, Node
from ..._ops.registry import OPERATORS, operator
from .settings import is_cpu_float32, is_planar, layer_inputs, only_user, settings_of

_STRIP = 1 << 18  # elements of the data that stay in the cache


@operator("pointwise_convolution", internal=True)
def pointwise_convolution(data: Tensor, weight: Tensor, bias: Tensor | None = None, *, first: Any) -> Tensor:
    """`first` lists elementwise operators and their attributes. They are applied a strip at a time, to save memory."""
    batch, channels, height, width = data.shape
    if not height or not width:
        raise ArgumentError("data has no pixels.")
    pixels, matrix = data.flatten(2), weight.flatten(1)
    output = data.new_empty((batch, len(matrix), height * width))
    across = max(_STRIP // channels, 1) if first else height * width
    down = max(across // (height * width), 1) if first else max(batch, 1)
    for images, results in zip(pixels.split(down), output.split(down), strict=True):
        for strip, result in zip(images.split(across, 2), results.split(across, 2), strict=True):
            for name, attrs in first:
                strip = OPERATORS[name].fn(strip, **attrs)
            torch.bmm(matrix.expand(len(strip), -1, -1), strip, out=result)
    return (output if bias is None else output.add_(bias[:, None])).unflatten(2, (height, width))


def _is_function_of_one_array(node: Node) -> bool:
    op = OPERATORS.get(node.op)
    return bool(op and op.elementwise and not op.takes_env and len(node.operands()) == len(node.inputs) == 1)


def multiply_pointwise(graph: Graph) -> None:
    users = graph.users()
    if graph.taped:
        return
    for node in graph.nodes:
        if not (is_planar(node) and is_cpu_float32(node) and (settings := settings_of(node))):
            continue
        data, weight, bias = layer_inputs(node)
        plain = max(*settings.kernel, *settings.stride, settings.num_group) == 1 and not any(settings.pad)
        first: list[Any] = []
        reader = node
        while _is_function_of_one_array(data.node) and only_user(data, users) is reader and is_cpu_float32(data.node):
            first.insert(0, (data.node.op, data.node.attrs))
            reader, data = data.node, data.node.inputs[0]
        if plain and data in graph.inputs and weight.shape and weight.shape[0] < weight.shape[1]:
            node.op, node.inputs, node.attrs = "pointwise_convolution", [data, weight, bias], {"first": first}
