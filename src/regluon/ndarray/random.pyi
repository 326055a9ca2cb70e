# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from typing import Any

from ._array import NDArray

def exponential(scale: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Exponential draws with mean scale. Given arrays, `shape` of them for each element."""
def exponential_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam, in data's shape and dtype."""
def gamma(alpha: Any = 1, beta: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta. Given arrays, `shape` of them for each element."""
def gamma_like(data: NDArray | None = None, alpha: float = 1.0, beta: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta, in data's shape and dtype."""
def generalized_negative_binomial(mu: Any = 1, alpha: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2. Given arrays, `shape` of them for each element."""
def generalized_negative_binomial_like(data: NDArray | None = None, mu: float = 1.0, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2, in data's shape and dtype."""
def multinomial(data: Any, shape: Any = None, get_prob: bool | None = None, out: Any = None, dtype: Any = "int32", **kwargs: Any) -> Any:
    """Indices drawn by the probabilities along data's last axis: `shape` of them for each row. `get_prob` adds their log-probabilities. As in MXNet, it is off by default in `nd` and on in `sym`."""
def negative_binomial(k: Any = 1, p: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p. Given arrays, `shape` of them for each element."""
def negative_binomial_like(data: NDArray | None = None, k: int = 1, p: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p, in data's shape and dtype."""
def normal(loc: Any = 0, scale: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale. Given arrays, `shape` of them for each element."""
def normal_like(data: NDArray | None = None, loc: float = 0.0, scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale, in data's shape and dtype."""
def poisson(lam: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam. Given arrays, `shape` of them for each element."""
def poisson_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam, in data's shape and dtype."""
def randint(low: Any, high: Any, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
def randn(*shape: Any, **kwargs: Any) -> NDArray:
    """Normal draws, with the sizes as separate arguments. The keywords are those of `normal`."""
def shuffle(data: Any, **kwargs: Any) -> NDArray:
    """data with its first axis in a random order."""
def uniform(low: Any = 0, high: Any = 1, shape: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high). Given arrays, `shape` of them for each element."""
def uniform_like(data: NDArray | None = None, low: float = 0.0, high: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high), in data's shape and dtype."""
