"""Python's arithmetic on sizes, as ONNX's."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ._arrays import equal, floating, maximum, minimum, real, truth
from ._library import BOOL, DOUBLE, FLOAT, INT64
from ._terms import Term, binary, cast, is_static, op, pinned


def _rounding(kind: str) -> Callable[[Term], Term]:
    return lambda x: op(kind, x) if x.dtype.is_floating_point else x


_FUNCTIONS: dict[object, Any] = {
    function: conversion
    for functions, conversion in [
        ((operator.add, np.add), operator.add),
        ((operator.sub, np.subtract), operator.sub),
        ((operator.mul, np.multiply), operator.mul),
        ((operator.floordiv, np.floor_divide), operator.floordiv),
        ((operator.mod, np.remainder), operator.mod),
        ((operator.truediv, np.divide), lambda x, y: real(x) / real(y)),
        ((operator.pow, np.power), lambda x, y: binary("Pow", x, y)),
        ((operator.lshift,), lambda x, y: x * binary("Pow", 2, y)),
        ((operator.rshift,), lambda x, y: x // binary("Pow", 2, y)),
        ((operator.neg, np.negative), operator.neg),
        ((operator.pos, int, float, math.trunc), lambda x: x),
        ((operator.abs, abs, np.absolute), lambda x: op("Abs", x)),
        ((math.floor, np.floor), _rounding("Floor")),
        ((math.ceil, np.ceil), _rounding("Ceil")),
        ((round, np.rint), _rounding("Round")),
        ((math.sqrt, np.sqrt), lambda x: op("Sqrt", floating(x))),
        ((math.log, np.log), lambda x: op("Log", floating(x))),
        ((max, np.maximum), maximum),
        ((min, np.minimum), minimum),
        ((operator.truth,), truth),
        ((operator.eq,), equal),
        ((operator.ne,), lambda x, y: ~equal(x, y)),
        ((operator.lt,), operator.lt),
        ((operator.le,), operator.le),
        ((operator.gt,), operator.gt),
        ((operator.ge,), operator.ge),
    ]
    for function in functions
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def dtype_of(number: object) -> torch.dtype:
    if isinstance(number, (bool, np.bool_)):
        return BOOL
    return INT64 if isinstance(number, (int, np.integer)) else FLOAT if isinstance(number, np.float32) else DOUBLE


def arithmetic(function: Callable[..., object], operands: Sequence[Any], seen: Any) -> Any:
    """A recorded function of numbers. One that ONNX has no form for pins its operands."""
    if is_static(*operands) or (function in _COMPARISONS and operands[0] is operands[1]):
        return seen
    if function not in _FUNCTIONS or (function in (round, math.log) and len(operands) > 1):
        pinned(operands)
        return seen
    plain = [x.item() if isinstance(x, np.generic) else x for x in operands]
    if function not in _COMPARISONS and dtype_of(seen) in (FLOAT, DOUBLE):
        plain = [cast(x, dtype_of(seen)) for x in plain]
    result = cast(_FUNCTIONS[function](*plain), dtype_of(seen))
    result.seen = seen
    return result
