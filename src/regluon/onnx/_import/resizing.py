"""Resizing and sampling of images."""

from __future__ import annotations

import functools
from fractions import Fraction

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .axes import replaced
from .elementwise import add, div, mul, sub
from .sizes import Open, Size, along, number, op, positions, quotient
from .table import Node, converts
from .values import Value


def _scaled_size(size: Size, scale: float) -> Size:
    if isinstance(size, int):
        return int(size * scale)
    ratio = Fraction(scale).limit_denominator(64)
    if abs(ratio - Fraction(scale)) > 1e-6:
        raise UnsupportedError(f"it scales an open size by {scale}")
    return size * ratio.numerator // ratio.denominator


def _is_whole(size: Size, scale: float) -> bool:
    return float(scale * size if isinstance(size, int) else scale).is_integer()


@converts("Resize Upsample")
def resize(n: Node, x: Value, *given: Value | None) -> Value:
    n.only(antialias=0, keep_aspect_ratio_policy="stretch")
    old = n.opset < 11
    inputs = [value if value and value.shape != (0,) else None for value in (*given, None, None, None)]
    scales, sizes = (inputs[0], None) if old else inputs[1:3]
    axes = [x.axis(axis) for axis in n.get("axes", range(x.rank))]
    factors: dict[int, float] = {}
    if sizes is None:
        legacy = [1, 1, n.get("height_scale"), n.get("width_scale")]
        factors = dict(zip(axes, n.numbers("scales", scales, legacy), strict=True))
        wanted = {axis: _scaled_size(x.shape[axis], factor) for axis, factor in factors.items()}
    else:
        wanted = dict(zip(axes, n.counts("sizes", sizes), strict=True))
    mode = n.get("mode", "nearest").replace("bilinear", "linear")
    rule = "asymmetric" if old else n.get("coordinate_transformation_mode", "half_pixel")
    rounding = n.get("nearest_mode", "round_prefer_floor")
    shape = [wanted.get(axis, size) for axis, size in enumerate(x.shape)]
    exact = all(_is_whole(x.shape[axis], factor) for axis, factor in factors.items())
    if x.rank == 4 and tuple(shape[:2]) == x.shape[:2] and x.dtype.kind == "f" and exact:
        native = _native(x, shape, mode, rule, "floor" if old else rounding)
        if native is not None:
            return Value(native, x.dtype, shape)
    dtype = x.stored if x.dtype.kind == "f" or mode == "nearest" else "float32"
    data, current = x.cast(dtype), x.shape
    for axis, size in wanted.items():
        if size == x.shape[axis] and factors.get(axis, 1) == 1:
            continue
        places = _sources(rule, x.shape[axis], size, factors.get(axis))
        if mode == "nearest":
            way = ("floor" if factors[axis] >= 1 else "ceil") if old else rounding
            data = op("take", data, _nearest(places, way), axis=axis)
        else:
            taps = _taps(n, mode, places, x.shape[axis])
            terms = [
                mul(op("take", data, at, axis=axis), along(op("cast", w, dtype=dtype), axis, x.rank)) for at, w in taps
            ]
            data = functools.reduce(add, terms)
        current = replaced(current, axis, size)
    return Value(data if dtype == x.stored else op("cast", data, dtype=x.stored), x.dtype, current)


def _native(x: Value, shape: list[Size], mode: str, rule: str, rounding: str) -> Symbol | None:
    times = [quotient(new, old) for new, old in zip(shape[2:], x.shape[2:], strict=True)]
    halves = rule in ("half_pixel", "pytorch_half_pixel")
    repeats = (rule == "asymmetric" and rounding == "floor") or (halves and rounding.startswith("round"))
    if mode == "nearest" and repeats and isinstance(times[0], int) and times[0] == times[1]:
        return op("UpSampling", x.sym, scale=times[0], sample_type="nearest")
    sized = not any(isinstance(size, Open) or size == 1 for size in shape[2:])
    if mode == "linear" and sized and (halves or rule == "align_corners"):
        return op("_contrib_BilinearResize2D", x.sym, height=shape[2], width=shape[3], align_corners=not halves)
    return None


def _sources(rule: str, old: Size, new: Size, factor: float | None) -> Symbol:
    """Where each element of the result lies in the input."""
    places, before, after = positions(new), number(old), number(new)
    scale = after / before if factor is None else op("ones_like", after) * factor
    centered = div(places + 0.5, scale) - 0.5
    match rule:
        case "half_pixel":
            return centered
        case "pytorch_half_pixel":
            return mul(centered, after > 1)
        case "half_pixel_symmetric":
            return add(centered, before / 2 * (1 - after / (before * scale)))
        case "align_corners":
            return div(mul(places, before - 1), op("_maximum_scalar", after - 1, scalar=1))
        case "asymmetric":
            return div(places, scale)
        case "tf_half_pixel_for_nn":
            return div(places + 0.5, scale)
    raise UnsupportedError(f"coordinate_transformation_mode={rule!r} has no counterpart")


def _nearest(places: Symbol, way: str) -> Symbol:
    if way == "round_prefer_floor":
        return op("ceil", places - 0.5)
    return op("floor", places + 0.5) if way == "round_prefer_ceil" else op(way, places)


def _taps(n: Node, mode: str, places: Symbol, size: Size) -> list[tuple[Symbol, Symbol]]:
    """The neighbours of each place, and their weights."""
    low = op("floor", places)
    part = places - low
    if mode == "linear":
        return [(low, 1 - part), (low + 1, part)]
    a = n.get("cubic_coeff_a", -0.75)
    near = [((a + 2) * d - (a + 3)) * d * d + 1 for d in (part, 1 - part)]
    far = [((a * d - 5 * a) * d + 8 * a) * d - 4 * a for d in (part + 1, 2 - part)]
    taps = [(low - 1, far[0]), (low, near[0]), (low + 1, near[1]), (low + 2, far[1])]
    if n.get("exclude_outside"):
        taps = [(at, weight * (at >= 0) * (sub(at, number(size)) < 0)) for at, weight in taps]
        total = functools.reduce(add, (weight for _, weight in taps))
        taps = [(at, weight / total) for at, weight in taps]
    return taps


@converts("GridSample")
def grid_sample(n: Node, x: Value, grid: Value) -> Symbol:
    n.only(mode="bilinear" if n.opset < 20 else "linear", padding_mode="zeros")
    if x.rank != 4:
        raise UnsupportedError("it samples a volume")
    places = op("transpose", grid.cast(x.stored), axes=(0, 3, 1, 2))
    if not n.get("align_corners"):
        if 1 in x.shape[2:]:
            raise UnsupportedError("it samples a single row or column")
        sizes = op("concat", number(x.shape[3], x.stored), number(x.shape[2], x.stored), dim=0)
        places = mul(places, along(sizes / (sizes - 1), 1, 4))
    return op("BilinearSampler", x.sym, places)
