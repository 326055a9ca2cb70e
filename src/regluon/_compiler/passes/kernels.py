"""Gives single nodes regluon's own kernels: convolution, BatchNorm, max pooling, resizing and products."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..._core.moving import Move, offer
from ..._graph import Graph, Node
from ..._ops.attributes import Shape
from ..._ops.batch_norm import batch_norm
from ..._ops.pooling import pooling
from ..._ops.registry import OPERATORS, Attrs, Env, operator
from ..._ops.resize import bilinear_resize, resized
from ..._ops.windows import Sizes, geometry
from ..native import convolution, normalization, products, resize
from ..switches import native_kernels
from .settings import Users, is_cpu_float32, is_planar, only_user, settings_of


@operator("native", internal=True)
def native(*inputs: Any, kernel: Any, otherwise: Any, attrs: Any) -> Tensor:
    """The kernel returns None for inputs that it does not take. The operator then answers, or says what is wrong."""
    output = kernel(*inputs)
    result: Tensor = otherwise(*inputs, **attrs) if output is None else output
    return result


@operator("native_resize", internal=True)
@functools.wraps(bilinear_resize, assigned=())
def native_resize(data: Tensor, like: Tensor | None = None, **attrs: Any) -> Tensor:
    """An operator of its own, since its sizes may change from call to call."""
    given = OPERATORS["native_resize"].complete(attrs)
    size = resized(data, like, given.height, given.width, given.scale_height, given.scale_width, given.mode)
    output = resize.bilinear(data, *size, given.align_corners)
    return bilinear_resize(data, like, **attrs) if output is None else output


@operator("native_max_pooling", internal=True)
def native_max_pooling(data: Tensor, *, kernel: Shape, stride: Shape = (), pad: Shape = ()) -> Tensor:
    """An operator of its own, since its window may change from call to call."""
    suits = data.numel() and data.is_contiguous(memory_format=torch.channels_last)
    pool = _pool(data.shape[1], kernel, stride, pad) if suits else None
    return pooling(data, kernel=kernel, stride=stride, pad=pad) if pool is None else pool(data, None, None, None)


@functools.lru_cache(maxsize=256)
def _pool(channels: int, kernel: Sizes, stride: Sizes, pad: Sizes) -> convolution.Window | None:
    window = kernel, *geometry(kernel, stride[:2], pad[:2])
    if any(2 * margin > size for margin, size in zip(window[2], kernel, strict=True)):
        return None  # a window might hold nothing but padding
    return convolution.Window(convolution.MAX_POOLING, channels, channels, window)


@operator("native_batch_norm", aux=("moving_mean", "moving_var"), offers_moves=True, internal=True)
def native_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float,
    momentum: float,
    fix_gamma: bool,
    use_global_stats: bool,
    env: Env,
) -> Tensor:
    """Over axis 1. PyTorch's kernel is accurate only in the plain layout, and so gets that."""
    if not normalization.suits(data):
        settings: dict[str, Any] = {"eps": eps, "momentum": momentum, "fix_gamma": fix_gamma, "env": env}
        states = moving_mean, moving_var
        plain: Any = batch_norm(data.contiguous(), gamma, beta, *states, use_global_stats=use_global_stats, **settings)
        return plain
    of_batch = env.training and not use_global_stats
    if of_batch:
        mean, variance = beta.new_empty(beta.shape), beta.new_empty(beta.shape)
    else:
        mean, variance = moving_mean.detach().contiguous(), moving_var.detach().contiguous()
    output = normalization.normalize(data, None if fix_gamma else gamma, beta, mean, variance, eps, of_batch)
    if of_batch and env.recording:
        offer(Move((moving_mean, moving_var), (mean, variance), momentum, env.node))
    return output


def _convolution(node: Node, settings: Attrs, users: Users) -> Any:
    if not (node.recording and is_planar(node) and settings.num_group == 1):
        return None
    shape, reader = node.inputs[1].shape, only_user(node.outputs[0], users)
    # Winograd's rounding turns an exact zero into noise, which would decide relu's gradient. BatchNorm leaves none.
    normalized = reader and reader.op == "BatchNorm" and reader.training and not reader.attrs.get("use_global_stats")
    window = settings.kernel, *geometry(settings.kernel, settings.stride, settings.pad, settings.dilate)
    learner = convolution.Learner(shape[1], shape[0], window, bool(normalized))

    def kernel(data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        fits = weight.shape == shape and data.shape[1] == shape[1] and (bias is None or bias.shape == shape[:1])
        return learner(data, weight, bias) if fits and data.numel() else None

    return kernel


def _dense(node: Node, settings: Attrs, users: Users) -> Any:
    flatten, units = settings.flatten, settings.num_hidden
    on_many, on_few = products.beats_torch(), products.beats_torch_on_few_rows() and not node.recording

    def kernel(data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        shape = tuple(data.shape)
        leading = shape[: 1 if flatten else -1]
        rows, depth = math.prod(leading), math.prod(shape[len(leading) :])
        if weight.shape != (units, depth) or (bias is not None and bias.shape != (units,)):
            return None
        if on_few and products.has_few_rows(rows, depth, units):
            return products.dense_on_few_rows(data, weight, bias, leading)
        if not (on_many and products.is_worthwhile(rows, depth, units)):
            return None
        if data.ndim == 2:
            return products.product(data, weight.t(), bias)
        return products.product(data.reshape(rows, depth), weight.t(), bias).view(*leading, units)

    return kernel if on_many or on_few else None


def _matrix_product(node: Node, settings: Attrs, users: Users) -> Any:
    def kernel(lhs: Tensor, rhs: Tensor) -> Tensor | None:
        left, right = lhs.mT if settings.transpose_a else lhs, rhs.mT if settings.transpose_b else rhs
        *batch, rows, depth = left.shape
        fits = right.shape[:-1] == (*batch, depth)
        if not (fits and products.is_worthwhile(rows, depth, right.shape[-1], math.prod(batch))):
            return None
        if left.ndim <= 3:
            return products.product(left, right)
        return products.product(left.flatten(0, -3), right.flatten(0, -3)).view(*batch, rows, -1)

    matrices = node.op == "batch_dot" or all(len(value.shape) == 2 for value in node.inputs)
    return kernel if matrices and products.beats_torch() else None


_KERNELS = {
    "Convolution": _convolution,
    "FullyConnected": _dense,
    "dot": _matrix_product,
    "batch_dot": _matrix_product,
}


def _as_operator(node: Node) -> tuple[str, dict[str, Any]] | None:
    """The native operator for a node, with its attributes, of which some may be inputs of the graph."""
    given = OPERATORS[node.op].complete(node.attrs)
    if node.op == "_contrib_BilinearResize2D" and not node.recording:
        return "native_resize", node.attrs
    if node.op == "Pooling" and not node.recording:
        plain = given.pool_type == "max" and not given.global_pool and given.layout in (None, "NCHW")
        if plain and len(given.kernel) == 2 and given.pooling_convention == "valid":
            return "native_max_pooling", {"kernel": given.kernel, "stride": given.stride, "pad": given.pad}
    if node.op in ("BatchNorm", "_contrib_SyncBatchNorm") and (node.recording or node.training):
        planar = getattr(given, "axis", 1) == 1 and len(node.inputs[0].shape) == 4
        if planar and len(node.outputs) == 1:
            names = "eps", "momentum", "fix_gamma", "use_global_stats"
            return "native_batch_norm", {name: getattr(given, name) for name in names}
    return None


def use_native_kernels(graph: Graph) -> None:
    if not native_kernels():
        return
    users = graph.users()
    for node in filter(is_cpu_float32, graph.nodes):
        found = _as_operator(node)
        settings = settings_of(node) if node.op in _KERNELS else None
        if settings and (kernel := _KERNELS[node.op](node, settings, users)):
            found = "native", {"kernel": kernel, "otherwise": OPERATORS[node.op].fn, "attrs": node.attrs}
        if found:
            node.notes = {**node.notes, "was": node.op}  # for the profiler
            node.op, node.attrs = found
