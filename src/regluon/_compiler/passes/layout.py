"""On the CPU a convolution re-lays channels-first inputs and outputs. Channels-last ones it takes as they are,
and the operators between convolutions keep that layout."""

import torch
from torch import Tensor

from ..._graph import Graph, Node, Value
from ..._graph.graph import redirect
from ..._ops.registry import operator
from ..effects import memory_root
from .settings import is_planar


@operator("channels_last", internal=True, aliasing=True)
def channels_last(data: Tensor) -> Tensor:
    if data.shape[1] == 1:  # both layouts at once; only these strides make the convolution answer in the second
        return data.permute(0, 2, 3, 1).reshape(data.shape[0], *data.shape[2:], 1).contiguous().permute(0, 3, 1, 2)
    return data.contiguous(memory_format=torch.channels_last)


def _gains(node: Node) -> bool:
    return is_planar(node) and node.outputs[0].dtype is torch.float32 and node.ctx.device_type != "gpu"


def use_channels_last(graph: Graph) -> None:
    convolutions, external = list(filter(_gains, graph.nodes)), {*graph.inputs, *graph.captured}
    nodes: list[Node] = []
    converted: dict[tuple[Value, bool, int], Value] = {}
    relaid: dict[Value, Value] = {}
    for node in graph.nodes:
        redirect(node, relaid)
        data = node.inputs[0] if _gains(node) else None
        # The tape must keep the caller's own array, which may be written before the backward pass, and not a copy.
        held = data is not None and graph.taped and memory_root(data) in external and data.shape[1] != 1
        if data is not None and not held:
            key = data, node.recording, node.reaches
            if key not in converted:
                nodes.append(node.sibling("channels_last", [data], data))
                converted[key] = nodes[-1].outputs[0]
            node.inputs[0] = converted[key]
        nodes.append(node)
        if held and node is not convolutions[-1]:
            nodes.append(node.sibling("channels_last", [node.outputs[0]], node.outputs[0]))
            relaid[node.outputs[0]] = nodes[-1].outputs[0]
    graph.nodes = nodes
