"""NumPy's samplers, on the generator that `mx.random.seed` seeds. Also known as `mx.np.random`.

A parameter is a number or an array. `size` is the result's whole shape, to which the parameters broadcast; without it,
the result has their shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core.context import ContextLike, as_context, widest_float
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from .._core.sizes import pinned
from .._frontend.argument_types import Integers
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._arithmetic import true_divide
from ._calls import into, is_number, operand, run
from ._operands import context_of, is_array, refuse_others
from ._shapes import broadcast_arrays
from ._types import Operand

__all__ = [
    "uniform", "rand", "normal", "randn", "lognormal", "multivariate_normal", "randint", "choice", "multinomial",
    "shuffle", "gamma", "beta", "chisquare", "exponential", "rayleigh", "gumbel", "logistic", "weibull", "pareto",
    "power",
]  # fmt: skip


def _drawn(
    name: str,
    parameters: Mapping[str, Operand],
    size: Integers | None,
    ctx: ContextLike,
    out: NDArray | None,
    **attrs: object,
) -> ndarray:
    if isinstance(out, NDArray):
        size = out.shape if size is None else size
        if attrs.get("dtype", ...) is None:
            attrs["dtype"] = out.dtype
    for key, value in parameters.items():
        if value is None:
            raise ArgumentTypeError(f"{name}: {key} must be a number or an array, got None.")
        attrs[key] = value if is_number(value) else None
    arrays = [value for value in parameters.values() if not is_number(value)]
    return run(f"_npi_{name}", *arrays, size=size, ctx=ctx, out=out, **attrs)


def uniform(
    low: Operand = 0.0,
    high: Operand = 1.0,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Uniform draws from [low, high)."""
    return _drawn("uniform", {"low": low, "high": high}, size, ctx, out, dtype=dtype)


def rand(*size: int, **kwargs: Any) -> ndarray:
    """Uniform draws from [0, 1), in a shape given size by size."""
    return uniform(0.0, 1.0, size, **kwargs)


def normal(
    loc: Operand = 0.0,
    scale: Operand = 1.0,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Normal draws with mean loc and standard deviation scale. Gradients flow to both."""
    return _drawn("normal", {"loc": loc, "scale": scale}, size, ctx, out, dtype=dtype)


def randn(*size: int, **kwargs: Any) -> ndarray:
    """Standard normal draws, in a shape given size by size."""
    return normal(0.0, 1.0, size, **kwargs)


def lognormal(
    mean: Operand = 0.0,
    sigma: Operand = 1.0,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """exp of normal draws with this mean and standard deviation. Gradients flow to both."""
    if isinstance(out, NDArray):
        size, ctx = out.shape if size is None else size, ctx or out.context
    return run("_npi_exp", normal(mean, sigma, size, dtype, ctx), out=out)


def multivariate_normal(
    mean: Operand,
    cov: Operand,
    size: Integers | None = None,
    check_valid: str | None = None,
    tol: float | None = None,
) -> ndarray:
    """Normal vectors. The leading axes of mean and cov broadcast, and `size` comes before them."""
    if check_valid not in (None, "raise") or tol is not None:
        raise UnsupportedError("multivariate_normal always refuses an invalid cov. Leave out check_valid and tol.")
    return run("_npi_mvn_fallback", mean, cov, size=size)


def randint(
    low: int,
    high: int | None = None,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Uniform integers from [low, high), or from [0, low). They are int64 by default."""
    if high is None:
        low, high = 0, low
    if isinstance(out, NDArray):
        size, dtype = out.shape if size is None else size, out.dtype if dtype is None else dtype
    shape, dtype = () if size is None else size, "int64" if dtype is None else dtype
    return run("_npi_random_randint", low=low, high=high, shape=shape, dtype=dtype, ctx=ctx, out=out)


def choice(
    a: Operand,
    size: Integers | None = None,
    replace: bool = True,
    p: Operand | None = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Draws from an array's first axis, or int64 indices below a number, in proportion to `p` if that is given."""
    size = (out.shape if isinstance(out, NDArray) else ()) if size is None else size
    attrs: dict[str, Any] = {"size": size, "replace": replace, "weighted": p is not None, "ctx": ctx}
    chances = () if p is None else (p,)
    if is_number(a):
        return run("_npi_choice", *chances, a=a, out=out, **attrs)
    a = operand(a, ctx)
    return run("_npi_take", a, run("_npi_choice", a, *chances, a=None, **attrs), ctx=ctx, out=out)


def multinomial(
    n: int, pvals: NDArray | Symbol | Sequence[float] | np.ndarray, size: Integers | None = None, **kwargs: Any
) -> ndarray:
    """How often each outcome comes up in n trials, as int64 in a new last axis. It takes `ctx` too."""
    ctx = kwargs.pop("ctx", None)
    refuse_others("multinomial", kwargs)
    if is_array(pvals):
        return run("_npi_multinomial", pvals, n=n, size=size, ctx=ctx)
    if np.ndim(pinned(pvals)) != 1:
        raise ArgumentError("pvals must be a vector of probabilities.")
    return run("_npi_multinomial", n=n, pvals=[float(each) for each in pvals], size=size, ctx=ctx)


def shuffle(x: NDArray) -> None:
    """Put an array's first axis in a random order, in place."""
    if not isinstance(x, NDArray) or not x.ndim:
        raise ArgumentTypeError("shuffle writes into an mx.np array with an axis. Otherwise use choice(replace=False).")
    into(x, run("_shuffle", x))


def gamma(
    shape: Operand,
    scale: Operand = 1.0,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Gamma draws with mean shape * scale."""
    return _drawn("gamma", {"shape": shape, "scale": scale}, size, ctx, out, dtype=dtype)


def beta(
    a: Operand,
    b: Operand,
    size: Integers | None = None,
    dtype: DTypeLike = None,
    ctx: ContextLike = None,
) -> ndarray:
    """Beta draws with mean a / (a + b)."""
    for name, value in (("a", a), ("b", b)):
        if is_number(value) and not value > 0:
            raise ArgumentError(f"beta: {name} must be positive, got {value}.")
    ctx = ctx or context_of(a) or context_of(b)
    if size is None and not (is_number(a) and is_number(b)):  # each element needs draws of its own
        if isinstance(a, Symbol) or isinstance(b, Symbol):
            a, b = a + b * 0, b + a * 0  # type: ignore[operator]  # the other is a symbol or a number
        else:
            a, b = broadcast_arrays(a, b)
    first, second = (gamma(each, 1.0, size, widest_float(as_context(ctx)), ctx) for each in (a, b))
    return true_divide(first, first + second).astype("float32" if dtype is None else dtype)


def chisquare(df: Operand, size: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None) -> ndarray:
    """Chi-squared draws with df degrees of freedom."""
    if is_number(df) and not df > 0:
        raise ArgumentError(f"chisquare: df must be positive, got {df}.")
    return gamma((df if is_number(df) else operand(df, ctx)) / 2, 2.0, size, dtype, ctx)


def exponential(
    scale: Operand = 1.0, size: Integers | None = None, ctx: ContextLike = None, out: NDArray | None = None
) -> ndarray:
    """Exponential draws with mean scale, to which gradients flow."""
    return _drawn("exponential", {"scale": scale}, size, ctx, out)


def rayleigh(
    scale: Operand = 1.0, size: Integers | None = None, ctx: ContextLike = None, out: NDArray | None = None
) -> ndarray:
    """Rayleigh draws with mode scale, to which gradients flow."""
    return _drawn("rayleigh", {"scale": scale}, size, ctx, out)


def gumbel(
    loc: Operand = 0.0,
    scale: Operand = 1.0,
    size: Integers | None = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Gumbel draws with mode loc. Gradients flow to both parameters."""
    return _drawn("gumbel", {"loc": loc, "scale": scale}, size, ctx, out)


def logistic(
    loc: Operand = 0.0,
    scale: Operand = 1.0,
    size: Integers | None = None,
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """Logistic draws with mean loc. Gradients flow to both parameters."""
    return _drawn("logistic", {"loc": loc, "scale": scale}, size, ctx, out)


def weibull(a: Operand, size: Integers | None = None, ctx: ContextLike = None, out: NDArray | None = None) -> ndarray:
    """Weibull draws of scale 1 and shape a, to which gradients flow."""
    return _drawn("weibull", {"a": a}, size, ctx, out)


def pareto(a: Operand, size: Integers | None = None, ctx: ContextLike = None, out: NDArray | None = None) -> ndarray:
    """Lomax draws, which are Pareto draws less 1, of shape a, to which gradients flow."""
    return _drawn("pareto", {"a": a}, size, ctx, out)


def power(a: Operand, size: Integers | None = None) -> ndarray:
    """Draws from [0, 1] with the density a * x ** (a - 1)."""
    return _drawn("powerd", {"a": a}, size, None, None)
