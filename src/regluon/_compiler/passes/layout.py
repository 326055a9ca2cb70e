"""On the CPU a convolution re-lays channels-first inputs and outputs. Channels-last ones it takes as they are,
and the operators between convolutions keep that layout. So it is with cuDNN on tensor cores."""

import math

import torch
from torch import Tensor

from ..._core.context import device_of
from ..._graph import Graph, Node, Value
from ..._graph.graph import redirect
from ..._ops.registry import OPERATORS, operator
from ..effects import memory_root
from .exits import seen_outside
from .settings import is_on_cuda, is_planar, settings_of

# Their kernels are as accurate in any layout, as are those that only move values or work on one at a time.
_ANY_LAYOUT = {
    *("Convolution", "Deconvolution", "FullyConnected", "dot", "batch_dot", "sum", "mean", "max", "min", "where"),
    *("Concat", "stack", "Pad", "UpSampling", "_contrib_BilinearResize2D", "Activation", "LeakyReLU", "own"),
    *("fused_convolution", "pack", "fold", "attention", "recurrence"),
    *("_contrib_MultiBoxPrior", "_contrib_arange_like", "shape_array", "size_array"),  # they read only the shape
}
_SMALL_WINDOW = 256  # pixels, which can be summed in any order


@operator("channels_last", internal=True, aliasing=True)
def channels_last(data: Tensor) -> Tensor:
    if data.shape[1] == 1:  # both layouts at once; only these strides make the convolution answer in the second
        return data.permute(0, 2, 3, 1).reshape(data.shape[0], *data.shape[2:], 1).contiguous().permute(0, 3, 1, 2)
    return data.contiguous(memory_format=torch.channels_last)


def _gains(node: Node) -> bool:
    if not is_planar(node):
        return False
    dtype = node.outputs[0].dtype
    if node.ctx.device_type != "gpu":
        return dtype is torch.float32
    if not is_on_cuda(node) or torch.version.hip:
        return False
    generation = torch.cuda.get_device_capability(device_of(node.ctx))[0]
    if dtype is torch.float32:
        return generation >= 8 and torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    return dtype.itemsize == 2 and generation >= 7


def use_channels_last(graph: Graph) -> None:
    convolutions, external = list(filter(_gains, graph.nodes)), seen_outside(graph)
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
            if is_on_cuda(node) and not graph.taped:  # cuDNN would re-lay the weight in each call
                nodes.append(node.sibling("channels_last", [node.inputs[1]], node.inputs[1]))
                node.inputs[1] = nodes[-1].outputs[0]
        nodes.append(node)
        if held and node is not convolutions[-1]:
            nodes.append(node.sibling("channels_last", [node.outputs[0]], node.outputs[0]))
            relaid[node.outputs[0]] = nodes[-1].outputs[0]
    graph.nodes = nodes


@operator("plain_layout", internal=True, aliasing=True)
def plain_layout(data: Tensor) -> Tensor:
    return data.contiguous()


def _takes_any_layout(node: Node) -> bool:
    op = OPERATORS[node.op]
    if node.op == "BatchNorm":
        # Otherwise it sums, or its gradient does. CUDA's kernels do that in a tree.
        return not (node.training or node.recording) or is_on_cuda(node)
    if node.op == "Pooling":
        given = settings_of(node)
        return bool(
            given and (given.pool_type == "max" or given.global_pool or math.prod(given.kernel) <= _SMALL_WINDOW)
        )
    return node.op in _ANY_LAYOUT or op.elementwise or op.aliasing or op.view


def restore_layouts(graph: Graph) -> None:
    """Give every other operator the layout that it gets imperatively.

    In others PyTorch often sums in one running float, which on a flat picture makes InstanceNorm 10% wrong.
    """
    strided: set[Value] = set()
    restored: dict[tuple[Value, bool, int], Value] = {}
    nodes: list[Node] = []
    for node in graph.nodes:
        op = OPERATORS[node.op]
        if node.op == "region":  # it takes any layout, and gives the plain one
            nodes.append(node)
            continue
        if not _takes_any_layout(node):
            for position, value in enumerate(node.inputs):
                if value in strided:
                    key = value, node.recording, node.reaches
                    if key not in restored:
                        nodes.append(node.sibling("plain_layout", [value], value))
                        restored[key] = nodes[-1].outputs[0]
                    node.inputs[position] = restored[key]
        if op.aliasing or op.view or not strided.isdisjoint(node.inputs):
            strided.update(node.outputs)
        elif not op.elementwise and len(node.outputs[0].shape or ()) > 2:
            strided.update(node.outputs)  # a kernel may answer in any layout, as a convolution does
        nodes.append(node)
    graph.nodes = nodes
