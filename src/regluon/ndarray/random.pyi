# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any
from .._core.context import ContextLike
from .._core.dtypes import DTypeLike
from .._frontend.argument_types import Integer, Integers, Number

from ._array import NDArray

def exponential(scale: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with mean scale. Given arrays, `shape` of them for each element."""
def exponential_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam, in data's shape and dtype."""
def gamma(alpha: NDArray | Number = 1, beta: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta. Given arrays, `shape` of them for each element."""
def gamma_like(data: NDArray | None = None, alpha: float = 1.0, beta: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta, in data's shape and dtype."""
def generalized_negative_binomial(mu: NDArray | Number = 1, alpha: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2. Given arrays, `shape` of them for each element."""
def generalized_negative_binomial_like(data: NDArray | None = None, mu: float = 1.0, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2, in data's shape and dtype."""
def multinomial(data: NDArray, shape: Integers | None = None, get_prob: bool | None = None, out: NDArray | Sequence[NDArray] | None = None, dtype: DTypeLike = "int32", **kwargs: Any) -> Any:
    """Indices drawn by the probabilities along data's last axis: `shape` of them for each row. `get_prob` adds their log-probabilities. As in MXNet, it is off by default in `nd` and on in `sym`."""
def negative_binomial(k: NDArray | Number = 1, p: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p. Given arrays, `shape` of them for each element."""
def negative_binomial_like(data: NDArray | None = None, k: int = 1, p: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p, in data's shape and dtype."""
def normal(loc: NDArray | Number = 0, scale: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale. Given arrays, `shape` of them for each element."""
def normal_like(data: NDArray | None = None, loc: float = 0.0, scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale, in data's shape and dtype."""
def poisson(lam: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam. Given arrays, `shape` of them for each element."""
def poisson_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam, in data's shape and dtype."""
def randint(low: Integer, high: Integer, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
def randn(*shape: int, **kwargs: Any) -> NDArray:
    """Normal draws, with the sizes as separate arguments. The keywords are those of `normal`."""
def shuffle(data: NDArray, **kwargs: Any) -> NDArray:
    """data with its first axis in a random order."""
def uniform(low: NDArray | Number = 0, high: NDArray | Number = 1, shape: Integers | None = None, dtype: DTypeLike = None, ctx: ContextLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high). Given arrays, `shape` of them for each element."""
def uniform_like(data: NDArray | None = None, low: float = 0.0, high: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high), in data's shape and dtype."""
