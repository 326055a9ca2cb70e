"""Seeding, and the samplers that NumPy lacks."""

from __future__ import annotations

from typing import Any

from .. import random as _random
from .._core.errors import ArgumentError
from ..numpy._calls import is_number, run

__all__ = ["bernoulli", "normal_n", "seed", "uniform_n"]


def seed(seed: int, ctx: Any = "all") -> None:
    """Seed the generators of all devices, or of one."""
    _random.seed(seed, ctx)


def _draw(operator: str, parameters: dict[str, Any], **options: Any) -> Any:
    arrays = [value for value in parameters.values() if not is_number(value)]
    numbers = {name: value if is_number(value) else None for name, value in parameters.items()}
    return run(operator, *arrays, **numbers, **options)


def bernoulli(
    prob: Any = None, logit: Any = None, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """1 with the probability `prob` or `sigmoid(logit)`, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise ArgumentError("bernoulli takes either prob or logit, and not both.")
    given, other = ({"logit": logit}, {"prob": None}) if prob is None else ({"prob": prob}, {"logit": None})
    return _draw("_npi_bernoulli", given, **other, is_logit=prob is None, size=size, dtype=dtype, ctx=ctx, out=out)


def uniform_n(low: Any = 0.0, high: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None) -> Any:
    """Uniform draws from [low, high). The result has `batch_shape` in front of the parameters' shape."""
    return _draw("_npi_uniform_n", {"low": low, "high": high}, size=batch_shape, dtype=dtype, ctx=ctx)


def normal_n(loc: Any = 0.0, scale: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None) -> Any:
    """Normal draws. The result has `batch_shape` in front of the parameters' shape."""
    return _draw("_npi_normal_n", {"loc": loc, "scale": scale}, size=batch_shape, dtype=dtype, ctx=ctx)
