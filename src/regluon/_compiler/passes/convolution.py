"""Rewrites around convolutions: folding BatchNorm, and fusing what follows."""

from typing import Any

import torch
from torch import Tensor

from ..._core import torch_private
from ..._core.errors import ArgumentError
from ..._graph import Graph, Node, Value, values_in
from ..._ops.registry import OPERATORS, Attrs, operator
from ..._ops.windows import geometry, window_counts
from ..effects import draws
from .hoist import steady_values

_NO_EPILOGUE: torch_private.Epilogue = ("none", [], "")


def _settings(node: Node) -> Attrs | None:
    """A node's attributes, unless some change from call to call."""
    return None if any(values_in(list(node.attrs.values()))) else OPERATORS[node.op].complete(node.attrs)


def is_planar(node: Node) -> bool:
    """Whether it is a convolution over two axes, with the channels before them."""
    return node.op == "Convolution" and len(node.outputs[0].shape or ()) == 4 and node.attrs.get("layout") != "NHWC"


def _padded(inputs: list[Any]) -> list[Any]:
    """A layer's data, weight and bias, which may be None."""
    return [*inputs, None][:3]


def _only_user(value: Value, users: dict[Value, list[Node | None]]) -> Node | None:
    return users[value][0] if len(users[value]) == 1 else None


# BatchNorm in inference is a scale and a shift, which the layer before it can apply for nothing.


@operator("fold", internal=True, outputs=2)
def fold(
    weight: Tensor,
    bias: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    eps: float,
    fix_gamma: bool,
) -> tuple[Tensor, Tensor]:
    scale = (variance + eps).rsqrt() * (1 if fix_gamma else gamma)
    return weight * scale.reshape(-1, *[1] * (weight.ndim - 1)), beta + scale * (-mean if bias is None else bias - mean)


def _foldable(layer: Node, norm: Node | None, steady: set[Value]) -> bool:
    if norm is None or norm.op != "BatchNorm" or not (settings := _settings(norm)):
        return False
    output = layer.outputs[0]
    channels_first = len(output.shape or ()) == 2 if layer.op == "FullyConnected" else "C" not in _last_axis(layer)
    return (
        channels_first
        and settings.axis == 1
        and len(norm.outputs) == 1
        and (settings.use_global_stats or not norm.training)
        and output.dtype in (torch.float32, torch.float64)
        and steady.issuperset(filter(None, layer.inputs[1:] + norm.inputs[1:]))
    )


def _last_axis(layer: Node) -> str:
    return str(layer.attrs.get("layout") or "")[-1:]


def fold_batch_norm(graph: Graph) -> None:
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    folded: dict[Node, list[Node]] = {}
    replacements = {}
    for layer in graph.nodes:
        if layer.op in ("Convolution", "FullyConnected"):
            norm = _only_user(layer.outputs[0], users)
            if norm is not None and _foldable(layer, norm, steady):
                settings = OPERATORS[norm.op].complete(norm.attrs)
                data, weight, bias = _padded(layer.inputs)
                options = {"eps": settings.eps, "fix_gamma": settings.fix_gamma}
                folding = layer.sibling("fold", [weight, bias, *norm.inputs[1:]], weight, **options)
                folding.add_output(shape=norm.inputs[2].shape, dtype=weight.dtype, ctx=weight.ctx)
                both = layer.sibling(layer.op, [data, *folding.outputs], layer.outputs[0], **layer.attrs)
                both.attrs["no_bias"] = False
                folded[norm], replacements[norm.outputs[0]] = [folding, both], both.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in folded.get(node, [node])]
    graph.replace(replacements)


# oneDNN can add a residual and apply an activation while the result is still in registers.


@operator("pack", internal=True)
def pack(weight: Tensor, *, layer: Any, input_shape: Any) -> Tensor:
    return torch_private.pack_convolution_weight(weight, layer.geometry, input_shape)


class _Layer:
    """What a fused convolution knows beforehand."""

    def __init__(self, settings: Attrs, channels: int, epilogue: torch_private.Epilogue) -> None:
        stride, pad, dilate = geometry(settings.kernel, settings.stride, settings.pad, settings.dilate)
        self.geometry = list(pad), list(stride), list(dilate), settings.num_group
        self.window = settings.kernel, stride, pad, dilate
        self.channels, self.filters, self.epilogue = channels, settings.num_filter, epilogue
        self.hides_nan = epilogue[0] in ("relu", "hardtanh")

    def output_shape(self, data: Tensor) -> tuple[int, ...]:
        batch, channels, *sizes = data.shape
        if channels != self.channels:
            raise ArgumentError(f"data must have {self.channels} channels, got {channels}.")
        return batch, self.filters, *window_counts(sizes, *self.window)


@operator("fused_convolution", internal=True)
def fused_convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    layer: Any,
    reuse: bool = False,
) -> Tensor:
    shape = layer.output_shape(data)
    data = data.contiguous(memory_format=torch.channels_last)
    if not shape[0]:
        return data.new_empty(shape) if residual is None else data.new_empty(shape) + residual
    if residual is None:
        return torch_private.fused_convolution(data, weight, bias, layer.geometry, layer.epilogue)
    relu = layer.epilogue is not _NO_EPILOGUE
    if residual.shape == shape:
        residual = residual.contiguous(memory_format=torch.channels_last)
        return torch_private.fused_convolution_add(data, weight, bias, residual, layer.geometry, relu, reuse)
    total = torch_private.fused_convolution(data, weight, bias, layer.geometry, _NO_EPILOGUE) + residual
    return total.relu_() if relu else total


def _epilogue(node: Node | None) -> torch_private.Epilogue | None:
    if node is None or node.op not in ("relu", "Activation", "LeakyReLU", "clip") or not (settings := _settings(node)):
        return None
    kind = getattr(settings, "act_type", node.op)
    if kind == "clip" and settings.a_min <= settings.a_max:
        return "hardtanh", [float(settings.a_min), float(settings.a_max)], ""
    if kind == "leaky":
        return "leaky_relu", [settings.slope], ""
    return (kind, [], "") if kind in ("relu", "sigmoid", "tanh") else None


def _fusable(node: Node, steady: set[Value]) -> bool:
    return (
        is_planar(node)
        and node.outputs[0].dtype is torch.float32
        and node.ctx.device_type != "gpu"
        and node.inputs[1] in steady
        and all(node.inputs[0].shape)
        and _settings(node) is not None
        and torch_private.has_fused_convolution()
    )


def _shrinks_channels_first_data(node: Node) -> bool:
    """A pointwise convolution to fewer channels costs less than re-laying its input, unless that is done already."""
    filters, channels, *kernel = node.inputs[1].shape
    source = node.inputs[0]
    while OPERATORS.get(source.node.op) and OPERATORS[source.node.op].elementwise:
        source = source.node.inputs[0]
    plain = max(*kernel, *node.attrs.get("stride", ()), 1) == 1 and not any(node.attrs.get("pad", ()))
    return plain and filters < channels == node.inputs[0].shape[1] and not source.node.inputs


@operator("pointwise_convolution", internal=True)
def pointwise_convolution(data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    batch, _, height, width = data.shape
    if not height or not width:
        raise ArgumentError("data has no pixels.")
    output = torch.bmm(weight.flatten(1).expand(batch, -1, -1), data.flatten(2))
    return (output if bias is None else output.add_(bias[:, None])).reshape(batch, weight.shape[0], height, width)


def fuse_convolutions(graph: Graph) -> None:
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    repeatable = not any(map(draws, graph.nodes))  # a call that meets a NaN starts again, in the graph's plain form
    fused: dict[Node, list[Node]] = {}
    taken: set[Node] = set()
    replacements = {}
    for node in graph.nodes:
        if not _fusable(node, steady):
            continue
        if _shrinks_channels_first_data(node):
            node.op, node.attrs = "pointwise_convolution", {}
            continue
        last, residual = node, None
        user = _only_user(node.outputs[0], users)
        if user and user.op in ("broadcast_add", "elemwise_add") and user not in taken and _same_shapes(user):
            last, residual = user, user.inputs[user.inputs[0] is node.outputs[0]]
            taken.add(user)
            user = _only_user(last.outputs[0], users)
        epilogue = _epilogue(user) if repeatable else None
        if user and epilogue and (residual is None or epilogue[0] == "relu"):
            last = user
        else:
            epilogue = _NO_EPILOGUE
        data, weight, bias = _padded(node.inputs)
        layer = _Layer(OPERATORS[node.op].complete(node.attrs), data.shape[1], epilogue)
        packing = node.sibling("pack", [weight], weight, layer=layer, input_shape=data.shape)
        whole = node.sibling(
            "fused_convolution", [data, packing.outputs[0], bias, residual], last.outputs[0], layer=layer
        )
        fused[last], replacements[last.outputs[0]] = [packing, whole], whole.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in fused.get(node, [node])]
    graph.replace(replacements)


def _same_shapes(add: Node) -> bool:
    return add.op == "broadcast_add" and bool(add.inputs[0].shape == add.inputs[1].shape)
