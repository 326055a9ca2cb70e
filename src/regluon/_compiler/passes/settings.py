"""Questions that several passes ask of a node."""

from typing import Any

import torch

from ..._core.context import gpu_kind
from ..._graph import Node, Value, values_in
from ..._ops.registry import OPERATORS, Attrs

Users = dict[Value, list[Node | None]]


def settings_of(node: Node) -> Attrs | None:
    """A node's attributes, unless some change from call to call."""
    return None if any(values_in(list(node.attrs.values()))) else OPERATORS[node.op].complete(node.attrs)


def only_user(value: Value, users: Users) -> Node | None:
    return users[value][0] if len(users[value]) == 1 else None


def is_cpu_float32(node: Node) -> bool:
    arrays = [value for value in node.inputs + node.outputs if value is not None]
    return all(value.dtype is torch.float32 and value.ctx and value.ctx.device_type != "gpu" for value in arrays)


def is_on_cuda(node: Node) -> bool:
    return node.ctx is not None and node.ctx.device_type == "gpu" and gpu_kind() == "cuda"


def is_planar(node: Node) -> bool:
    """Whether it is a convolution over two axes, with the channels before them."""
    return node.op == "Convolution" and len(node.outputs[0].shape or ()) == 4 and node.attrs.get("layout") != "NHWC"


def layer_inputs(node: Node) -> list[Any]:
    """A layer's data, weight and bias, which may be None."""
    return [*node.inputs, None][:3]
