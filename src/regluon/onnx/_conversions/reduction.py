"""Reductions, sorting and matrix products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from ..._ops.reduction import reduced_axes
from ..._ops.registry import Attrs
from .._arrays import (
    count,
    equal,
    flat,
    floating,
    full,
    maximum,
    moveaxis,
    real,
    reduce,
    replaced,
    reshape,
    select,
    stack,
    transpose,
    transposed,
    trunc,
    unsqueeze,
    vector,
    widened,
)
from .._library import DOUBLE, FLOAT, INT64
from .._table import converts
from .._terms import Dim, Term, cast, is_static, op, ops, where
from .axes import diagonal, diagonal_matrices

Reduction = Callable[[Term, Sequence[int], bool], Term]


def _mean(x: Term, axes: Sequence[int], keepdims: bool) -> Term:
    if x.dtype.is_floating_point:
        return reduce("Mean", x, axes, keepdims)
    return reduce("Sum", cast(x, INT64), axes, keepdims) / maximum(math.prod(x.shape[axis] for axis in axes), 1)


def _without_nan(kind: str, neutral: int) -> Reduction:
    def reduction(x: Term, axes: Sequence[int], keepdims: bool) -> Term:
        return reduce(kind, where(op("IsNaN", x), neutral, x) if x.dtype.is_floating_point else x, axes, keepdims)

    return reduction


_REDUCTIONS: dict[str, Reduction] = {
    **{name: functools.partial(reduce, name.capitalize()) for name in ("sum", "prod", "max", "min")},
    "mean": _mean,
    "nansum": _without_nan("Sum", 0),
    "nanprod": _without_nan("Prod", 1),
    "logsumexp": functools.partial(reduce, "LogSumExp"),
    "_square_sum": lambda x, axes, keepdims: reduce("Sum", x * x, axes, keepdims),
}
for _name, _reduction in _REDUCTIONS.items():
    converts(_name)(lambda a, x, form=_reduction: form(x, reduced_axes(a.axis, x.ndim, a.exclude), a.keepdims))


@converts("norm")
def norm(a: Attrs, x: Term) -> Term:
    x = cast(x, DOUBLE) if a.out_dtype is DOUBLE else floating(widened(x))
    return reduce(f"L{a.ord}", x, reduced_axes(a.axis, x.ndim), a.keepdims)


def mean_and_variance(x: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    """Both keep their axes."""
    wide = floating(widened(x))
    mean = reduce("Mean", wide, axes, True)
    deviation = wide - (mean if x.dtype.is_floating_point else trunc(mean))
    return mean, reduce("Mean", deviation * deviation, axes, True)


@converts("moments")
def moments(a: Attrs, x: Term) -> list[Term]:
    axes = reduced_axes(a.axes, x.ndim)
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return [each if a.keepdims else reshape(each, shape) for each in mean_and_variance(x, axes)]


def _lines(x: Term, axis: int | None) -> tuple[Term, int]:
    return (flat(x), 0) if axis is None or not x.ndim else (x, axis % x.ndim)


def _position(kind: str, a: Attrs, x: Term) -> Term:
    lines, axis = _lines(x, a.axis)
    found = op(kind, lines, axis=axis, keepdims=int(a.keepdims))
    return reshape(found, [1] * x.ndim) if a.keepdims and a.axis is None else found


converts("argmax")(functools.partial(_position, "ArgMax"))
converts("argmin")(functools.partial(_position, "ArgMin"))
converts("argmax_channel")(lambda a, x: op("ArgMax", x, axis=1, keepdims=0))


def best(x: Term, axis: int, count: Dim, ascending: bool = False) -> list[Term]:
    """The values and the indices of the first `count` elements in order. Not every runtime keeps that of ties."""
    return ops(
        "TopK", 2, x, vector([count]), axis=axis, largest=int(not ascending), shape=replaced(x.shape, axis, count)
    )


def _sorted(a: Attrs, x: Term) -> list[Term]:
    lines, axis = _lines(x, a.axis)
    return best(lines, axis, lines.shape[axis], a.is_ascend)


converts("sort")(lambda a, x: _sorted(a, x)[0])
converts("argsort")(lambda a, x: _sorted(a, x)[1])


@converts("topk", live="k")
def topk(a: Attrs, x: Term) -> Term | list[Term]:
    lines, axis = _lines(x, a.axis)
    values, indices = best(lines, axis, where(a.k < 1, lines.shape[axis], a.k), a.is_ascend)
    if a.ret_typ == "mask":
        marks = op("ScatterElements", full(lines.shape, 0, INT64), indices, full(indices.shape, 1, INT64), axis=axis)
        return reshape(marks, x.shape)
    if a.ret_typ == "both":
        return [values, indices]
    return values if a.ret_typ == "value" else indices


@converts("_np_cumsum")
def cumsum(a: Attrs, x: Term) -> Term:
    lines, axis = _lines(cast(x, a.results[0].dtype), a.axis)
    return op("CumSum", lines, axis)


@converts("dot")
def dot(a: Attrs, left: Term, right: Term) -> Term:
    left, right = moveaxis(left, 0, -1) if a.transpose_a else left, moveaxis(right, -1, 0) if a.transpose_b else right
    if left.ndim > 1 and right.ndim == 2:
        return left @ right
    # Vectors become matrices too: ONNX Runtime misreads a transposed matrix that meets one.
    rows = reshape(left, [-1, left.shape[-1]])
    return reshape(rows @ reshape(right, [right.shape[0], -1]), left.shape[:-1] + right.shape[1:])


@converts("batch_dot")
def batch_dot(a: Attrs, left: Term, right: Term) -> Term:
    return transposed(left, a.transpose_a) @ transposed(right, a.transpose_b)


@converts("khatri_rao")
def khatri_rao(a: Attrs, *matrices: Term) -> Term:
    return functools.reduce(lambda x, y: reshape(unsqueeze(x, 1) * y, [-1, y.shape[1]]), matrices)


def _scaled(x: Term, factor: float) -> Term:
    return x if factor == 1 else floating(x) * factor


@converts("_linalg_gemm2 _linalg_gemm")
def gemm(a: Attrs, left: Term, right: Term, added: Term | None = None) -> Term:
    product = batch_dot(a, moveaxis(left, a.axis, -2), moveaxis(right, a.axis, -2))
    product = moveaxis(cast(_scaled(product, a.alpha), left.dtype), -2, a.axis)
    return product if added is None or not a.beta else product + cast(_scaled(added, a.beta), left.dtype)


@converts("_linalg_syrk")
def syrk(a: Attrs, x: Term) -> Term:
    return _scaled(transposed(x, a.transpose) @ transposed(x, not a.transpose), a.alpha)


@converts("_linalg_trmm")
def trmm(a: Attrs, matrix: Term, other: Term) -> Term:
    triangle = transposed(op("Trilu", matrix, upper=int(not a.lower)), a.transpose)
    return _scaled(other @ triangle if a.rightside else triangle @ other, a.alpha)


converts("_linalg_det")(lambda a, x: op("Det", x))
converts("_linalg_extractdiag")(lambda a, x: diagonal(x, a.offset))
converts("_linalg_makediag")(lambda a, x: diagonal_matrices(x, a.offset))
converts("_linalg_sumlogdiag")(lambda a, x: reduce("Sum", op("Log", diagonal(x, 0)), [-1]))


def _by_head(projections: Term, heads: int, parts: int, part: int) -> Term:
    """(batch * heads, length, size), out of (length, batch, heads * parts * size)."""
    length, batch, width = projections.shape
    split = reshape(projections, [length, batch * heads, parts, width // (heads * parts)])
    return transpose(select(split, 2, part), (1, 0, 2))


def _scores(queries: Term, keys: Term) -> Term:
    size = real(queries.shape[2])
    return (queries / (math.sqrt(size) if is_static(size) else op("Sqrt", size))) @ transposed(keys)


def _weighted(a: Attrs, projections: Term, attention: Term, parts: int) -> Term:
    values = transpose(attention @ _by_head(projections, a.heads, parts, parts - 1), (1, 0, 2))
    return reshape(values, [attention.shape[1], projections.shape[1], projections.shape[2] // parts])


_ATTENTION = "_contrib_interleaved_matmul"
converts(f"{_ATTENTION}_selfatt_qk")(lambda a, x: _scores(_by_head(x, a.heads, 3, 0), _by_head(x, a.heads, 3, 1)))
converts(f"{_ATTENTION}_encdec_qk")(lambda a, x, y: _scores(_by_head(x, a.heads, 1, 0), _by_head(y, a.heads, 2, 0)))
converts(f"{_ATTENTION}_selfatt_valatt")(functools.partial(_weighted, parts=3))
converts(f"{_ATTENTION}_encdec_valatt")(functools.partial(_weighted, parts=2))


@converts("all_finite multi_all_finite")
def all_finite(a: Attrs, *inputs: Term) -> Term:
    return equal(cast(sum(count(flat(op("IsNaN", floating(x - x))), 0) for x in inputs), INT64), 0)


@converts("multi_sum_sq")
def sums_of_squares(a: Attrs, *inputs: Term) -> Term:
    return stack([reduce("SumSquare", cast(x, FLOAT), range(x.ndim)) for x in inputs], 0)
