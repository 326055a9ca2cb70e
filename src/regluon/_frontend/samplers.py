"""The samplers of `nd.random` and `sym.random`, whose parameters are numbers or arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .._core.context import Context, ContextLike, current_context, widest_float
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, UsageError
from .argument_types import Integer, Integers, Number
from .binding import ONE_DRAW
from .methods import Methods
from .namespaces import builds_symbols, convenience


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _draw(
    F: ModuleType,
    name: str,
    parameters: Mapping[str, Methods | Number],
    shape: Integers | None,
    dtype: DTypeLike,
    ctx: ContextLike,
    out: Methods | None,
    kwargs: dict[str, Any],
) -> Methods:
    arrays = [value for value in parameters.values() if isinstance(value, Methods)]
    if not arrays:
        shape = ONE_DRAW if shape is None and out is None else shape
        options = _given(shape=shape, dtype=dtype, ctx=ctx, out=out)
        return getattr(F._internal, f"_random_{name}")(**parameters, **options, **kwargs)
    if len(arrays) != len(parameters):
        raise UsageError(
            f"random.{name}: {' and '.join(parameters)} must both be numbers or both be arrays. "
            "Turn the number into an array, as in number * ones_like(array)."
        )
    dtype = getattr(out, "dtype", None) if dtype is None else dtype
    options = _given(shape=shape, dtype=dtype, ctx=ctx, out=out)
    return getattr(F._internal, f"_sample_{name}")(*arrays, **options, **kwargs)


@convenience("random.uniform")
def uniform(
    F: ModuleType,
    low: Methods | Number = 0,
    high: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Uniform draws from [low, high). Given arrays, `shape` of them for each element."""
    return _draw(F, "uniform", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)


@convenience("random.normal")
def normal(
    F: ModuleType,
    loc: Methods | Number = 0,
    scale: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Normal draws with mean loc and standard deviation scale. Given arrays, `shape` of them for each element."""
    return _draw(F, "normal", {"loc": loc, "scale": scale}, shape, dtype, ctx, out, kwargs)


@convenience("random.poisson")
def poisson(
    F: ModuleType,
    lam: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Poisson counts with mean lam. Given arrays, `shape` of them for each element."""
    return _draw(F, "poisson", {"lam": lam}, shape, dtype, ctx, out, kwargs)


@convenience("random.exponential")
def exponential(
    F: ModuleType,
    scale: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Exponential draws with mean scale. Given arrays, `shape` of them for each element."""
    if not isinstance(scale, Methods) and not (isinstance(scale, (int, float, np.number)) and scale > 0):
        raise ArgumentError(f"random.exponential: scale must be a positive number or an array, got {scale!r}.")
    return _draw(F, "exponential", {"lam": 1.0 / scale}, shape, dtype, ctx, out, kwargs)


@convenience("random.gamma")
def gamma(
    F: ModuleType,
    alpha: Methods | Number = 1,
    beta: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Gamma draws with concentration alpha and scale beta. Given arrays, `shape` of them for each element."""
    return _draw(F, "gamma", {"alpha": alpha, "beta": beta}, shape, dtype, ctx, out, kwargs)


@convenience("random.negative_binomial")
def negative_binomial(
    F: ModuleType,
    k: Methods | Number = 1,
    p: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Counts of failures before k successes, each of probability p. Given arrays, `shape` of them for each element."""
    return _draw(F, "negative_binomial", {"k": k, "p": p}, shape, dtype, ctx, out, kwargs)


@convenience("random.generalized_negative_binomial")
def generalized_negative_binomial(
    F: ModuleType,
    mu: Methods | Number = 1,
    alpha: Methods | Number = 1,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Counts with mean mu and variance mu + alpha * mu**2. Given arrays, `shape` of them for each element."""
    return _draw(F, "generalized_negative_binomial", {"mu": mu, "alpha": alpha}, shape, dtype, ctx, out, kwargs)


@convenience("random.randn")
def randn(F: ModuleType, *shape: int, **kwargs: Any) -> Methods:
    """Normal draws, with the sizes as separate arguments. The keywords are those of `normal`."""
    return normal(F, shape=shape or None, **kwargs)


@convenience("random.randint")
def randint(
    F: ModuleType,
    low: Integer,
    high: Integer,
    shape: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
    if isinstance(low, Methods) or isinstance(high, Methods):
        raise UsageError("random.randint: low and high must be integers. For arrays, use floor(random.uniform(...)).")
    return _draw(F, "randint", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)


@convenience("random.multinomial")
def multinomial(
    F: ModuleType,
    data: Methods,
    shape: Integers | None = None,
    get_prob: bool | None = None,
    out: Methods | Sequence[Methods] | None = None,
    dtype: DTypeLike = "int32",
    **kwargs: Any,
) -> Any:
    """Indices drawn by the probabilities along data's last axis: `shape` of them for each row.

    `get_prob` adds their log-probabilities. As in MXNet, it is off by default in `nd` and on in `sym`.
    """
    get_prob = builds_symbols(F) if get_prob is None else get_prob
    options = _given(shape=shape, dtype=dtype, out=out)
    return F._internal._sample_multinomial(data, get_prob=get_prob, **options, **kwargs)


@convenience("random.shuffle")
def shuffle(F: ModuleType, data: Methods, **kwargs: Any) -> Methods:
    """data with its first axis in a random order."""
    return F._internal._shuffle(data, **kwargs)


@convenience("contrib.rand_zipfian")
def rand_zipfian(
    F: ModuleType, true_classes: Methods, num_sampled: int, range_max: int, ctx: Context | None = None
) -> tuple[Methods, Methods, Methods]:
    """Classes below range_max, drawn with replacement: class c in proportion to log((c + 2) / (c + 1)).

    Returns them, how often each of true_classes is expected among them, and how often each of them is.
    """
    if range_max < 1:
        raise ArgumentError(f"rand_zipfian: range_max must be at least 1, got {range_max}.")
    span = math.log(range_max + 1)
    if not builds_symbols(F):
        ctx = ctx or current_context()
        true_classes = true_classes.as_in_context(ctx)
    wide = widest_float(ctx if not builds_symbols(F) else None)

    def expected_count(classes: Methods) -> Methods:
        return F.log1p(1 / (F.cast(classes, dtype=wide) + 1)) * (num_sampled / span)

    points = F.expm1(uniform(F, 0, span, (num_sampled,), wide, ctx))
    sampled = F.cast(F.minimum(points, range_max - 1), dtype="int64")
    return sampled, expected_count(true_classes), expected_count(sampled)
