"""Convolutions and pooling."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .axes import replaced
from .elementwise import add, div
from .indexing import cut, padded
from .sizes import Open, Size, along, filled, fixed, number, op, positions
from .table import Node, converts
from .values import Value

Pads = list[tuple[int, int]]


class _Window:
    def __init__(self, n: Node, x: Value, kernel: Sequence[Size]) -> None:
        self.kernel = [fixed(size, "the kernel's size") for size in kernel]
        count = len(self.kernel)
        if count > 3:
            raise UnsupportedError("it has more than three spatial axes")
        self.strides, self.dilations = n.get("strides") or [1] * count, n.get("dilations") or [1] * count
        self.spans = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations, strict=True)]
        self.auto = n.get("auto_pad") or "NOTSET"
        pads = (n.get("pads") if self.auto == "NOTSET" else None) or [0] * 2 * count
        self.pads: Pads = list(zip(pads[:count], pads[count:], strict=True))
        self.same = self.auto.startswith("SAME")
        self.shifting: list[int] = []  # the axes whose padding depends on an open size
        for axis, (size, span, stride) in enumerate(zip(x.shape[2:], self.spans, self.strides, strict=True)):
            if self.same and isinstance(size, Open) and stride > 1 and span > 1:
                self.shifting.append(axis)
            elif self.same:
                self.pads[axis] = self.halves(max(span - 1 - ((size - 1) % stride if isinstance(size, int) else 0), 0))

    def halves(self, total: int) -> tuple[int, int]:
        before = total // 2 if self.auto == "SAME_UPPER" else total - total // 2
        return before, total - before

    def symmetric(self) -> bool:
        return not self.shifting and all(before == after for before, after in self.pads)

    def padded(self, x: Value, value: float) -> Value:
        x = padded(x, [(0, 0), (0, 0), *self.pads], value=value)
        for axis in self.shifting:  # pad for the worst case, and read from where this size's padding begins
            size, most, stride = x.shape[axis + 2], self.spans[axis] - 1, self.strides[axis]
            total = op("relu", most - (number(size) - 1) % stride)
            before = op("floor" if self.auto == "SAME_UPPER" else "ceil", total / 2)
            wide = padded(x, [(most, most) if other == axis + 2 else (0, 0) for other in range(x.rank)], value=value)
            shifted = op("take", wide.sym, add(positions(size + most), most - before), axis=axis + 2)
            x = Value(shifted, x.dtype, replaced(x.shape, axis + 2, size + most))
        return x


def _weights(weight: Value, bias: Value | None) -> list[Symbol]:
    return [weight.sym] if bias is None else [weight.sym, bias.sym]


@converts("Conv")
def convolution(n: Node, x: Value, weight: Value, bias: Value | None = None) -> Symbol:
    window = _Window(n, x, weight.shape[2:])
    return op(
        "Convolution",
        x.sym if window.symmetric() else window.padded(x, 0).sym,
        *_weights(weight, bias),
        kernel=window.kernel,
        stride=window.strides,
        dilate=window.dilations,
        pad=[before if window.symmetric() else 0 for before, _ in window.pads],
        num_filter=fixed(weight.shape[0], "the number of filters"),
        num_group=n.get("group", 1),
        no_bias=bias is None,
    )


@converts("ConvTranspose")
def transposed_convolution(n: Node, x: Value, weight: Value, bias: Value | None = None) -> Symbol | Value:
    window, count, groups = _Window(n, x, weight.shape[2:]), x.rank - 2, n.get("group", 1)
    extra, pads = n.get("output_padding") or [0] * count, window.pads
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        if wanted := n.get("output_shape"):
            size = fixed(x.shape[axis + 2], "the size that output_shape is for")
            total = stride * (size - 1) + extra[axis] + span - wanted[axis - count]
            pads[axis] = window.halves(total) if total > 0 else (0, total)
        elif window.same:
            pads[axis] = window.halves(max(extra[axis] + span - stride, 0))
    filters = fixed(weight.shape[1], "the number of filters") * groups
    attrs = {"kernel": window.kernel, "stride": window.strides, "dilate": window.dilations, "num_group": groups}
    plain = all(a == b >= 0 for a, b in pads) and all(e < s for e, s in zip(extra, window.strides, strict=True))
    if plain:
        attrs |= {"pad": [before for before, _ in pads], "adj": extra, "no_bias": bias is None}
    result = op("Deconvolution", x.sym, *_weights(weight, bias if plain else None), num_filter=filters, **attrs)
    margins = [(-before, more - after) for (before, after), more in zip(pads, extra, strict=True)]
    sizes = [
        Open.of(result, axis + 2)
        if isinstance(size, Open)
        else (size - 1) * stride + span + (sum(margin) if plain else 0)
        for axis, (size, stride, span, margin) in enumerate(
            zip(x.shape[2:], window.strides, window.spans, margins, strict=True)
        )
    ]
    whole = Value(result, x.dtype, [x.shape[0], filters, *sizes])
    if plain:
        return whole
    whole = padded(whole, [(0, 0), (0, 0), *margins])
    return whole if bias is None else Value(add(whole.sym, along(bias.sym, 1, x.rank)), x.dtype, whole.shape)


def _pooled(data: Symbol, window: _Window, kind: str) -> Symbol:
    """The maxima or sums over the windows of data that is padded already."""
    if window.spans == window.kernel:
        return op("Pooling", data, kernel=window.kernel, stride=window.strides, pool_type=kind)
    join = functools.partial(op, "broadcast_maximum" if kind == "max" else "broadcast_add")
    for axis, (span, gap, stride) in enumerate(zip(window.spans, window.dilations, window.strides, strict=True)):
        data = functools.reduce(
            join, [cut(data, axis + 2, at, at + 1 - span or None, stride) for at in range(0, span, gap)]
        )
    return data


@converts("MaxPool AveragePool LpPool")
def pooling(n: Node, x: Value) -> Value:
    window = _Window(n, x, n.attrs["kernel_shape"])
    # ceil_mode adds a last window that is not full, unless it would begin in the padding.
    rounds_up = n.get("ceil_mode") and window.auto == "NOTSET"
    extra = [
        max(min(stride - 1, span - 1 - after), 0) if rounds_up else 0
        for stride, span, (_, after) in zip(window.strides, window.spans, window.pads, strict=True)
    ]
    sizes: list[int | None] = []
    for axis, size in enumerate(x.shape[2:]):
        room = None if isinstance(size, Open) else size + sum(window.pads[axis]) - window.spans[axis]
        sizes.append(None if room is None else (room + extra[axis]) // window.strides[axis] + 1)
    result = _native_pooling(n, x, window, extra)
    if result is None:
        result = _spelt_pooling(n, x, window, extra)
    shape = [Open.of(result, axis + 2) if size is None else size for axis, size in enumerate(sizes)]
    return Value(result, x.dtype, [*x.shape[:2], *shape])


def _native_pooling(n: Node, x: Value, window: _Window, extra: list[int]) -> Symbol | None:
    pads = [before for before, _ in window.pads]
    fits = window.symmetric() and window.spans == window.kernel and all(np.less(pads, window.kernel))
    if not fits or n.kind == "LpPool" or x.dtype.kind != "f":
        return None
    if any(extra) and (n.kind != "MaxPool" or extra != [stride - 1 for stride in window.strides]):
        return None
    attrs: dict[str, Any] = {"kernel": window.kernel, "stride": window.strides, "pad": pads}
    if n.kind == "MaxPool":
        return op("Pooling", x.sym, pool_type="max", pooling_convention="full" if any(extra) else "valid", **attrs)
    return op("Pooling", x.sym, pool_type="avg", count_include_pad=bool(n.get("count_include_pad")), **attrs)


def _spelt_pooling(n: Node, x: Value, window: _Window, extra: list[int]) -> Symbol:
    def pooled(data: Value, kind: str, filling: float) -> Symbol:
        beyond = [(0, 0), (0, 0), *((0, more) for more in extra)]
        return _pooled(
            padded(window.padded(data, filling), beyond, value=filling if kind == "max" else 0).sym, window, kind
        )

    if n.kind == "MaxPool":
        floats = x if x.dtype.kind == "f" else Value(x.cast("float32"), "float32", x.shape)
        result = pooled(floats, "max", float(np.finfo(floats.dtype).min))
        return result if floats is x else op("cast", result, dtype=x.stored)
    if n.kind == "LpPool":
        power = n.get("p", 2)
        return pooled(Value(op("abs", x.sym) ** power, x.dtype, x.shape), "sum", 0) ** (1 / power)
    plane = (1, 1, *x.shape[2:])
    counts = pooled(Value(filled(plane, 1, x.stored), x.dtype, plane), "sum", n.get("count_include_pad", 0))
    return div(pooled(x, "sum", 0), op("_maximum_scalar", counts, scalar=1))


@converts("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pooling(n: Node, x: Value) -> Value:
    axes, shape = list(range(2, x.rank)), (*x.shape[:2], *[1] * (x.rank - 2))
    if n.kind == "GlobalLpPool":
        power = n.get("p", 2)
        result = op("sum", op("abs", x.sym) ** power, axis=axes, keepdims=True) ** (1 / power)
    elif x.rank in (3, 4, 5):
        kind = "max" if "Max" in n.kind else "avg"
        result = op("Pooling", x.sym, global_pool=True, kernel=[1] * len(axes), pool_type=kind)
    else:
        result = op("max" if "Max" in n.kind else "mean", x.sym, axis=axes, keepdims=True) if axes else x.sym
    return Value(result, x.dtype, shape)


@converts("MaxRoiPool")
def roi_pooling(n: Node, x: Value, regions: Value) -> Symbol:
    return op(
        "ROIPooling", x.sym, regions.sym, pooled_size=n.attrs["pooled_shape"], spatial_scale=n.get("spatial_scale", 1.0)
    )
