"""Gives single nodes regluon's own kernels: convolution on the tape, max pooling and resizing off it, and products."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..._graph import Graph, Node
from ..._ops.registry import OPERATORS, Attrs, operator
from ..._ops.resize import bilinear_resize, resized
from ..._ops.windows import geometry
from ..native import convolution, products, resize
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


def _max_pooling(node: Node, settings: Attrs, users: Users) -> Any:
    plain = settings.pool_type == "max" and not settings.global_pool and settings.layout in (None, "NCHW")
    if node.recording or not plain or len(settings.kernel) != 2 or settings.pooling_convention != "valid":
        return None
    window = settings.kernel, *geometry(settings.kernel, settings.stride[:2], settings.pad[:2])
    if any(2 * margin > size for margin, size in zip(window[2], settings.kernel, strict=True)):
        return None  # a window might hold nothing but padding
    channels = node.inputs[0].shape[1]
    pool = convolution.Window(convolution.MAX_POOLING, channels, channels, window)

    def kernel(data: Tensor) -> Tensor | None:
        suits = data.shape[1] == channels and data.is_contiguous(memory_format=torch.channels_last) and data.numel()
        return pool(data, None, None, None) if suits else None

    return kernel


def _dense(node: Node, settings: Attrs, users: Users) -> Any:
    def kernel(data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        leading = data.shape[: 1 if settings.flatten else -1]
        rows, depth, units = math.prod(leading), math.prod(data.shape[len(leading) :]), settings.num_hidden
        fits = weight.shape == (units, depth) and (bias is None or bias.shape == (units,))
        if not (fits and products.is_worthwhile(rows, depth, units)):
            return None
        if data.ndim == 2:
            return products.product(data, weight.t(), bias)
        return products.product(data.reshape(rows, depth), weight.t(), bias).view(*leading, units)

    return kernel if products.beats_torch() else None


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
    "Pooling": _max_pooling,
    "FullyConnected": _dense,
    "dot": _matrix_product,
    "batch_dot": _matrix_product,
}


def use_native_kernels(graph: Graph) -> None:
    users = graph.users()
    for node in graph.nodes if native_kernels() else ():
        if node.op == "_contrib_BilinearResize2D" and not node.recording and is_cpu_float32(node):
            node.op, node.notes = "native_resize", {**node.notes, "was": node.op}
        settings = settings_of(node) if node.op in _KERNELS and is_cpu_float32(node) else None
        if settings and (kernel := _KERNELS[node.op](node, settings, users)):
            node.notes = {**node.notes, "was": node.op}  # for the profiler
            node.op, node.attrs = "native", {"kernel": kernel, "otherwise": OPERATORS[node.op].fn, "attrs": node.attrs}
