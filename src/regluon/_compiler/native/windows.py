"""Convolutions, pooling and resizing, in the canonical form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._graph import Node
from ..._ops.registry import Attrs
from ..._ops.windows import geometry
from .reductions import reduced
from .shapes import Formula
from .table import Site, lowers
from .terms import NO_EXIT, Shape, Term

_MAXIMUM, _AVERAGE, _AVERAGE_INSIDE, _SUM = 1, 2, 3, 4  # mirrored in windows.c
_LARGEST_WINDOW = 1024  # taps
_FEW_PLANES, _MANY_PLANES = 8, 1024
_RELUS: tuple[list[tuple[str, dict[str, str]]], ...] = ([("relu", {})], [("Activation", {"act_type": "relu"})])


def _is_planar(node: Node, attrs: Attrs) -> bool:
    return len(node.inputs[0].shape) in (3, 4) and attrs.layout in (None, "NCW", "NCHW")


def _planes(shape: Shape) -> Shape:
    """A sequence is an image of one row."""
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])


def _numbers(kernel: Shape, stride: Shape, pad: Shape, dilate: Shape = (), groups: int = 1) -> list[Any]:
    stride, pad, dilate = geometry(kernel, stride[: len(kernel)], pad[: len(kernel)], dilate)
    sizes = [(1, *kernel)[-2:], (1, *stride)[-2:], (0, *pad)[-2:], (1, *dilate)[-2:]]
    return [*NO_EXIT, *(size for pair in sizes for size in pair), groups]


class _Layer:
    """A convolution and its two gradients. The gradients are linear, so Winograd's rounding can flip nothing there."""

    def __init__(self, site: Site, weight: Term) -> None:
        given = site.attrs
        self.builder, self.weight = site.builder, weight.reshaped(_planes)
        self._numbers = _numbers(given.kernel, given.stride, given.pad, given.dilate, given.num_group)

    def convolve(self, data: Term, shape: Formula, bias: Term | None = None, may_round: bool = True) -> Term:
        inputs = [data, self.weight, bias, None, None, None]
        return self.builder.emit("convolve", inputs, shape, [may_round], self._numbers)

    def deconvolve(self, data: Term, shape: Formula, may_round: bool = True) -> Term:
        return self.builder.emit("deconvolve", [data, self.weight], shape, [may_round], self._numbers)

    def weight_gradient(self, large: Term, small: Term) -> Term:
        return self.builder.emit("weight_gradient", [large, small], self.weight.shape, [True], self._numbers)


def _may_round(node: Node, readers: Sequence[Node | None]) -> bool:
    """Winograd's rounding turns an exact zero into noise, which would decide relu's gradient. BatchNorm leaves none."""
    return not node.recording or all(
        reader and reader.op == "BatchNorm" and reader.training and not reader.attrs.get("use_global_stats")
        for reader in readers
    )


def _per_channel(bias: Term) -> Term:
    return bias.reshaped(lambda shape: (*shape, 1, 1))


@lowers("Convolution", when=_is_planar, cost=2)
def convolution(site: Site, data: Term, weight: Term, bias: Term | None = None) -> Term:
    layer, data, bias = _Layer(site, weight), data.reshaped(_planes), bias and _per_channel(bias)
    output = layer.convolve(data, site.builder.derive(_planes, site.shape), bias, _may_round(site.node, site.readers))
    output.pulls(
        (data, lambda g: layer.deconvolve(g, data.shape)),
        (layer.weight, lambda g: layer.weight_gradient(data, g)),
        (bias, lambda g: g),
    )
    return output.reshape(site.shape)


@lowers("Deconvolution", when=lambda node, attrs: _is_planar(node, attrs) and not any(attrs.target_shape), cost=2)
def deconvolution(site: Site, data: Term, weight: Term, bias: Term | None = None) -> Term:
    layer, data = _Layer(site, weight), data.reshaped(_planes)
    output = layer.deconvolve(data, site.builder.derive(_planes, site.shape), may_round=False)
    output.pulls(
        (data, lambda g: layer.convolve(g, data.shape)), (layer.weight, lambda g: layer.weight_gradient(g, data))
    )
    return (output if bias is None else output + _per_channel(bias)).reshape(site.shape)


def _makes_few_planes(node: Node, attrs: Attrs) -> bool:
    results, channels = node.inputs[1].shape[:2]
    return results <= _FEW_PLANES and channels <= _MANY_PLANES and (not attrs.first or attrs.first in _RELUS)


@lowers("pointwise_convolution", when=_makes_few_planes, cost=2)
def pointwise_convolution(site: Site, data: Term, weight: Term, bias: Term | None = None) -> Term:
    least = 0.0 if site.attrs.first else -math.inf
    return site.builder.emit("mix_planes", [data, weight, bias], site.shape, numbers=[least])


def _pools_plainly(node: Node, attrs: Attrs) -> bool:
    if not _is_planar(node, attrs) or attrs.pool_type == "lp":
        return False
    if attrs.global_pool:
        return attrs.pool_type != "max" or not node.recording  # whose gradient goes to the first of a tie alone
    has_data = all(2 * margin <= size for margin, size in zip(attrs.pad, attrs.kernel, strict=False))
    return has_data and attrs.pooling_convention != "same" and attrs.kernel[0] * attrs.kernel[-1] <= _LARGEST_WINDOW


@lowers("Pooling", when=_pools_plainly, cost=2)
def pooling(site: Site, data: Term) -> Term:
    b, given = site.builder, site.attrs
    if given.global_pool:
        return reduced(data, tuple(range(2, data.rank)), "mean" if given.pool_type == "avg" else given.pool_type)
    average = _AVERAGE_INSIDE if given.count_include_pad is False else _AVERAGE
    kind, numbers = (
        {"max": _MAXIMUM, "avg": average, "sum": _SUM}[given.pool_type],
        _numbers(given.kernel, given.stride, given.pad),
    )
    data, shape = data.reshaped(_planes), b.derive(_planes, site.shape)
    keeps_places = kind == _MAXIMUM and data.learns
    output, *places = b.emit_several("pool", [data], [shape] * (2 if keeps_places else 1), [kind], numbers)
    output.pulls((data, lambda g: b.emit("unpool", [g, places[0] if places else None], data.shape, [kind], numbers)))
    return output.reshape(site.shape)


@lowers(
    "_contrib_BilinearResize2D",
    when=lambda node, attrs: not node.recording,
    free=["height", "width", "scale_height", "scale_width"],
    shapes_only=[1],
    cost=2,
)
def resize(site: Site, data: Term, like: Term | None = None) -> Term:
    return site.builder.emit("resize", [data], site.shape, [site.attrs.align_corners])
