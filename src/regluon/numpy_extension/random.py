"""Seeding, and the samplers that NumPy lacks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import random as _random
from .._core.context import Context, ContextLike
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError
from .._frontend.argument_types import Integers
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..numpy._calls import is_number, run
from ..numpy._types import Operand

__all__ = ["bernoulli", "normal_n", "seed", "uniform_n"]


def seed(seed: int, ctx: Context | str = "all") -> None:
    """Seed the generators of all devices, or of one."""
    _random.seed(seed, ctx)


def _draw(operator: str, parameters: Mapping[str, Operand | None], **options: Any) -> ndarray:
    arrays = [value for value in parameters.values() if not is_number(value)]
    numbers: dict[str, Any] = {name: value if is_number(value) else None for name, value in parameters.items()}
    return run(operator, *arrays, **numbers, **options)


def bernoulli(
    prob: Operand | None = None,
    logit: Operand | None = None,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """1 with the probability `prob` or `sigmoid(logit)`, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise ArgumentError("bernoulli takes either prob or logit, and not both.")
    given, other = ({"logit": logit}, {"prob": None}) if prob is None else ({"prob": prob}, {"logit": None})
    return _draw("_npi_bernoulli", given, **other, is_logit=prob is None, size=size, dtype=dtype, ctx=ctx, out=out)


def uniform_n(
    low: Operand = 0.0,
    high: Operand = 1.0,
    batch_shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
) -> ndarray:
    """Uniform draws from [low, high). The result has `batch_shape` in front of the parameters' shape."""
    return _draw("_npi_uniform_n", {"low": low, "high": high}, size=batch_shape, dtype=dtype, ctx=ctx)


def normal_n(
    loc: Operand = 0.0,
    scale: Operand = 1.0,
    batch_shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
) -> ndarray:
    """Normal draws. The result has `batch_shape` in front of the parameters' shape."""
    return _draw("_npi_normal_n", {"loc": loc, "scale": scale}, size=batch_shape, dtype=dtype, ctx=ctx)
