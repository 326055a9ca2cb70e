"""BatchNorm in inference is a scale and a shift, which the layer before it can apply for nothing."""

import math

import torch
from torch import Tensor

from ..._graph import Graph, Node, Value
from ..._ops.registry import OPERATORS, operator
from .hoist import steady_values
from .settings import layer_inputs, only_user, settings_of

_AVERAGING = ("_contrib_BilinearResize2D", "UpSampling")  # each pixel is a weighted mean of some of its channel's


def _is_affine(norm: Node | None, steady: set[Value]) -> bool:
    return bool(
        norm
        and norm.op == "BatchNorm"
        and (settings := settings_of(norm))
        and settings.axis == 1
        and len(norm.outputs) == 1
        and (settings.use_global_stats or not norm.training)
        and norm.outputs[0].dtype in (torch.float32, torch.float64)
        and steady.issuperset(norm.inputs[1:])
    )


def normalize_before_resizing(graph: Graph) -> None:
    """The smaller image is quicker to normalize, and a convolution may be there to do it."""
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    swapped: dict[Node, list[Node]] = {}
    replacements = {}
    for resize in graph.nodes:
        if resize.op in _AVERAGING and len(list(filter(None, resize.inputs))) == 1:
            small, large, norm = resize.inputs[0], resize.outputs[0], only_user(resize.outputs[0], users)
            if norm and _is_affine(norm, steady) and math.prod(small.shape) <= math.prod(large.shape or ()):
                first = norm.sibling(norm.op, [small, *norm.inputs[1:]], small, **norm.attrs)
                second = resize.sibling(resize.op, [first.outputs[0], *resize.inputs[1:]], large, **resize.attrs)
                swapped[norm], replacements[norm.outputs[0]] = [first, second], second.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in swapped.get(node, [node])]
    graph.replace(replacements)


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
    if layer.op == "FullyConnected":
        channels_first = len(layer.outputs[0].shape or ()) == 2
    else:
        channels_first = not str(layer.attrs.get("layout")).endswith("C")
    return channels_first and _is_affine(norm, steady) and steady.issuperset(filter(None, layer.inputs[1:]))


def fold_batch_norm(graph: Graph) -> None:
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    folded: dict[Node, list[Node]] = {}
    replacements = {}
    for layer in graph.nodes:
        if layer.op in ("Convolution", "FullyConnected"):
            norm = only_user(layer.outputs[0], users)
            if norm is not None and _foldable(layer, norm, steady):
                settings = OPERATORS[norm.op].complete(norm.attrs)
                data, weight, bias = layer_inputs(layer)
                options = {"eps": settings.eps, "fix_gamma": settings.fix_gamma}
                folding = layer.sibling("fold", [weight, bias, *norm.inputs[1:]], weight, **options)
                folding.add_output(shape=norm.inputs[2].shape, dtype=weight.dtype, ctx=weight.ctx)
                both = layer.sibling(layer.op, [data, *folding.outputs], layer.outputs[0], **layer.attrs)
                both.attrs["no_bias"] = False
                folded[norm], replacements[norm.outputs[0]] = [folding, both], both.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in folded.get(node, [node])]
    graph.replace(replacements)
