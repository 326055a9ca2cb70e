"""Draws from each distribution, for the three forms that a sampler takes.

A parameter is a number, which is checked, or a tensor that broadcasts to `shape`, which is not read.
Half-precision results are computed in float32 and rounded once.
"""

import functools
import math
from typing import TypeVar

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .attributes import Shape

Parameter = TypeVar("Parameter", float, Tensor)


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype is torch.float64 else torch.float32


def _expect_positive(name: str, value: float | Tensor, or_zero: bool = False) -> None:
    if not isinstance(value, Tensor) and not (0 < value < math.inf or (or_zero and value == 0)):
        raise ArgumentError(f"{name} must be finite and {'at least 0' if or_zero else 'positive'}, got {value}.")


def _spread(value: float | Tensor, shape: Shape, dtype: torch.dtype, device: torch.device) -> Tensor:
    if isinstance(value, Tensor):
        return value.to(device, working_dtype(dtype)).expand(shape)
    return tensor_on(device, value, working_dtype(dtype)).expand(shape)


@functools.lru_cache(maxsize=256)
def _just_below(high: float, low: float, dtype: torch.dtype) -> float:
    return torch.nextafter(torch.tensor(high, dtype=dtype), torch.tensor(low, dtype=dtype)).item()


def uniform(shape: Shape, dtype: torch.dtype, device: torch.device, low: Parameter, high: Parameter) -> Tensor:
    # Rounding can carry a draw up to `high`, which the interval leaves out.
    draws = torch.empty(shape, dtype=working_dtype(dtype), device=device)
    if isinstance(low, Tensor):
        draws = draws.uniform_().mul_(high - low).add_(low).to(dtype)
        start, end = low.to(dtype), high.to(dtype)
        return torch.where(draws == end, torch.nextafter(end, start), draws)
    if not -math.inf < low <= high < math.inf:
        raise ArgumentError(f"low and high must be finite, with low <= high, got {low} and {high}.")
    return draws.uniform_(low, high).to(dtype).clamp_max_(_just_below(high, low, dtype))


def normal(shape: Shape, dtype: torch.dtype, device: torch.device, loc: Parameter, scale: Parameter) -> Tensor:
    draws = torch.empty(shape, dtype=working_dtype(dtype), device=device)
    if isinstance(loc, Tensor):
        return draws.normal_().mul_(scale).add_(loc).to(dtype)
    _expect_positive("scale", scale)
    return draws.normal_(loc, scale).to(dtype)


def exponential(shape: Shape, dtype: torch.dtype, device: torch.device, lam: Parameter) -> Tensor:
    _expect_positive("lam", lam)
    return torch.empty(shape, dtype=working_dtype(dtype), device=device).exponential_().div_(lam).to(dtype)


def _unit_gamma(shape: Shape, dtype: torch.dtype, device: torch.device, alpha: float | Tensor) -> Tensor:
    alpha = _spread(alpha, shape, dtype, device)
    if alpha.is_meta:
        return alpha.new_empty(shape)
    return torch.distributions.Gamma(alpha, alpha.new_ones(()), validate_args=False).sample()


def gamma(shape: Shape, dtype: torch.dtype, device: torch.device, alpha: Parameter, beta: Parameter) -> Tensor:
    _expect_positive("alpha", alpha)
    _expect_positive("beta", beta)
    return _unit_gamma(shape, dtype, device, alpha).mul_(beta).to(dtype)


def poisson(shape: Shape, dtype: torch.dtype, device: torch.device, lam: float | Tensor) -> Tensor:
    _expect_positive("lam", lam, or_zero=True)
    return torch.poisson(_spread(lam, shape, dtype, device)).to(dtype)


def negative_binomial(shape: Shape, dtype: torch.dtype, device: torch.device, k: Parameter, p: Parameter) -> Tensor:
    _expect_positive("k", k, or_zero=True)
    if not isinstance(p, Tensor) and not 0 < p <= 1:
        raise ArgumentError(f"p must lie in (0, 1], got {p}.")
    return poisson(shape, dtype, device, _unit_gamma(shape, dtype, device, k).mul_((1 - p) / p))


def generalized_negative_binomial(
    shape: Shape, dtype: torch.dtype, device: torch.device, mu: Parameter, alpha: Parameter
) -> Tensor:
    _expect_positive("mu", mu, or_zero=True)
    _expect_positive("alpha", alpha, or_zero=True)
    dispersion = _spread(alpha, shape, dtype, device)
    plain = dispersion == 0  # the limit is a Poisson distribution
    dispersion = dispersion.masked_fill(plain, 1)
    factor = _unit_gamma(shape, dtype, device, dispersion.reciprocal()).mul_(dispersion).masked_fill_(plain, 1)
    return poisson(shape, dtype, device, factor.mul_(mu))
