"""Operators that make arrays out of attributes and shapes."""

from __future__ import annotations

import math

import torch

from ..._ops.registry import Attrs
from .._arrays import arange, equal, full, maximum, real, reshape, unsqueeze, vector
from .._library import DOUBLE, INT64
from .._table import converts
from .._terms import Dim, Scalar, Term, array_of, builder, cast, is_int, is_static, op, where

converts("_zeros", live="shape")(lambda a: full(a.shape or [1], 0, a.dtype))
converts("_ones", live="shape")(lambda a: full(a.shape or [1], 1, a.dtype))
converts("_full", live="shape value")(lambda a: full(a.shape or [1], a.value, a.dtype))
converts("zeros_like")(lambda a, x: full(x.shape, 0, x.dtype))
converts("ones_like")(lambda a, x: full(x.shape, 1, x.dtype))
converts("shape_array")(lambda a, x: vector(x.shape))
converts("size_array")(lambda a, x: vector([math.prod(x.shape)]))


@converts("constant")
def constant(a: Attrs) -> Term:
    return builder().constant(array_of(a.value))


def _steps(count: Dim, start: Scalar, step: Scalar, repeat: int, dtype: torch.dtype) -> Term:
    positions = arange(count) / repeat
    whole = all(not isinstance(n, Term) and float(n).is_integer() for n in (start, step))
    if whole or not dtype.is_floating_point:
        start, step = (cast(n, INT64) if isinstance(n, Term) else int(n) for n in (start, step))
        return positions * step + start
    return cast(positions, DOUBLE) * step + start


@converts("_arange", live="start stop step")
def evenly(a: Attrs) -> Term:
    start, stop = (0, a.start) if a.stop is None else (a.start, a.stop)
    if is_static(start, a.step) and (start, a.step) == (0, 1) and not is_static(stop) and stop.dtype is INT64:
        count = stop if stop.name in builder().sizes else maximum(stop, 0)
    else:
        span = (real(stop) - real(start)) / real(a.step)
        count = maximum(math.ceil(span) if is_static(span) else cast(op("Ceil", span), INT64), 0)
    return _steps(count * a.repeat, start, a.step, a.repeat, a.dtype)


@converts("_contrib_arange_like", live="start step")
def arange_like(a: Attrs, x: Term) -> Term:
    shape = x.shape if a.axis is None else [x.shape[a.axis]]
    return reshape(_steps(math.prod(shape), a.start, a.step, a.repeat, x.dtype), shape)


@converts("_linspace", live="start stop num")
def linspace(a: Attrs) -> Term:
    gaps = a.num - int(a.endpoint)
    return _steps(a.num, a.start, where(gaps > 0, (real(a.stop) - a.start) / real(maximum(gaps, 1)), 0.0), 1, DOUBLE)


@converts("_eye", live="N M k")
def eye(a: Attrs) -> Term:
    return equal(unsqueeze(arange(a.N), 1) + a.k, arange(a.N if is_int(a.M, 0) else a.M))
