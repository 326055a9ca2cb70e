"""Conversions between floats and 8-bit integers. The layers of an 8-bit graph arrive here as float ones."""

from __future__ import annotations

import torch

from ..._ops.quantization import BYTES, STEPS, WIDE_STEPS, chosen_type
from ..._ops.registry import Attrs
from .._arrays import clip, maximum, reduce, reshape, vector
from .._table import converts
from .._terms import Term, cast, op, where

_FLOAT = torch.float32


def _reach(low: Term, high: Term) -> Term:
    return cast(maximum(op("Abs", low), op("Abs", high)), _FLOAT)


def _as_integers(x: Term, low: Term, high: Term, dtype: torch.dtype, steps: float) -> list[Term]:
    top, limits = _reach(low, high), torch.iinfo(dtype)
    scaled = cast(x, _FLOAT) * where(top > 0, steps / top, 0.0)
    integers = cast(clip(op("Round", scaled), limits.min, limits.max), dtype)
    return [integers, low, high] if dtype is torch.uint8 else [integers, -top, top]


@converts("_contrib_quantize")
def quantize(a: Attrs, x: Term, low: Term, high: Term) -> list[Term]:
    dtype = chosen_type(a.out_type, None)
    return _as_integers(x, low, high, dtype, STEPS[dtype])


@converts("_contrib_quantize_v2")
def quantize_v2(a: Attrs, x: Term) -> list[Term]:
    if a.min_calib_range is not None and a.max_calib_range is not None:
        low, high = (vector([end], _FLOAT) for end in (a.min_calib_range, a.max_calib_range))
    elif x.dtype in BYTES:
        top = WIDE_STEPS[x.dtype]
        low, high = (vector([end], _FLOAT) for end in (-top if x.dtype is torch.int8 else 0.0, top))
    else:
        low, high = (reshape(reduce(kind, x, range(x.ndim)), [1]) for kind in ("Min", "Max"))
    if x.dtype in BYTES:
        return [x, low, high]
    dtype = chosen_type(a.out_type, a.min_calib_range)
    return _as_integers(x, low, high, dtype, WIDE_STEPS[dtype])


@converts("_contrib_dequantize")
def dequantize(a: Attrs, x: Term, low: Term, high: Term) -> Term:
    return cast(x, _FLOAT) * (_reach(low, high) / WIDE_STEPS[x.dtype])


@converts("dequantize_weight")
def dequantize_weight(a: Attrs, x: Term, low: Term, high: Term) -> Term:
    return cast(x, _FLOAT) * (_reach(low, high) / STEPS.get(x.dtype, STEPS[torch.int8]))
