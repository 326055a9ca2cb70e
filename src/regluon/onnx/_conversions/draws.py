"""Random draws. All are made of ONNX's uniform ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from ..._ops.registry import OPERATORS, Attrs
from .._arrays import aligned, count, expand, full, maximum, minimum, narrow, reduce, reshape, select, unsqueeze
from .._library import DOUBLE, FLOAT, INT64
from .._table import converts
from .._terms import Dim, Term, builder, cast, const, op, where

Sizes = Sequence[Dim]
Distribution = Callable[..., Term]  # from the result's shape, and parameters that broadcast to it

# A graph without loops makes all tries of a rejection method at once. All fail less than once in 10**8 draws.
_GAMMA_TRIES, _POISSON_TRIES = 7, 14
_SMALL_RATE, _LARGEST_SMALL_COUNT = 10, 40


def drawn(kind: str, shape: Sizes, dtype: torch.dtype = FLOAT) -> Term:
    """Standard Uniform or Normal numbers."""
    if kind == "Uniform":
        # In OpenVINO, nodes without a seed repeat each other. One with a seed would repeat itself in every process.
        like = full(shape, 0, FLOAT)
        total = op("RandomUniformLike", like, shape=shape)
        total += op("RandomUniformLike", like, shape=shape, seed=float(builder().serial()))
        return cast(total - op("Floor", total), dtype)
    # By Box and Muller's method, because all of OpenVINO's RandomNormal nodes give the same numbers.
    radius = op("Sqrt", op("Log", maximum(1 - drawn("Uniform", shape), 2.0**-25)) * -2)
    return cast(radius * op("Cos", drawn("Uniform", shape) * math.tau), dtype)


def _log_uniform(shape: Sizes) -> Term:
    return op("Log", maximum(drawn("Uniform", shape, DOUBLE), 2.0**-32))


def _first_accepted(tries: Term, accepted: Term, otherwise: Term) -> Term:
    """The tries lie along the first axis."""
    for number in reversed(range(tries.shape[0])):
        otherwise = where(select(accepted, 0, number), select(tries, 0, number), otherwise)
    return otherwise


def _unit_gamma(shape: Sizes, alpha: Term) -> Term:
    """By Marsaglia and Tsang's method (2000)."""
    each = [_GAMMA_TRIES, *shape]
    d = where(alpha < 1, alpha + 1, alpha) - 1 / 3
    x = drawn("Normal", each, DOUBLE)
    root = x / op("Sqrt", d * 9) + 1
    v = maximum(root * root * root, 1e-30)
    accepted = (root > 0) & (_log_uniform(each) < x * x / 2 + d * (1 - v + op("Log", v)))
    draws = _first_accepted(d * v, accepted, expand(d, shape))
    return where(alpha < 1, draws * op("Exp", _log_uniform(shape) / alpha), draws)


def _log_factorial(k: Term) -> Term:
    """Stirling's series, taken two steps higher, where it is within 1e-6."""
    n = k + 3
    series = (n - 0.5) * op("Log", n) - n + math.log(2 * math.pi) / 2 + (1 / 12 - (1 / 360) / (n * n)) / n
    return series - op("Log", (k + 1) * (k + 2))


def _small_poisson(shape: Sizes, rate: Term) -> Term:
    """By inverting the distribution function."""
    ks = np.arange(_LARGEST_SMALL_COUNT, dtype=np.float64)
    rate = unsqueeze(rate, rate.ndim)
    logs = op("Log", maximum(rate, 1e-30)) * const(ks) - rate - const([math.lgamma(k + 1) for k in ks], DOUBLE)
    below = op("CumSum", op("Exp", logs), -1) < unsqueeze(drawn("Uniform", shape, DOUBLE), len(shape))
    return cast(count(below, -1), DOUBLE)


def _large_poisson(shape: Sizes, rate: Term) -> Term:
    """By Hörmann's transformed rejection (1993), whose constants these are."""
    each = [_POISSON_TRIES, *shape]
    b = op("Sqrt", rate) * 2.53 + 0.931
    a = b * 0.02483 - 0.059
    u = drawn("Uniform", each, DOUBLE) - 0.5
    margin = maximum(0.5 - op("Abs", u), 1e-9)
    k = op("Floor", (a * 2 / margin + b) * u + rate + 0.43)
    height = _log_uniform(each) + op("Log", (1.1328 / (b - 3.4) + 1.1239) / (a / (margin * margin) + b))
    accepted = (k >= 0) & (height <= k * op("Log", rate) - rate - _log_factorial(maximum(k, 0)))
    return _first_accepted(k, accepted, expand(op("Round", rate), shape))


def _poisson(shape: Sizes, rate: Term) -> Term:
    small, large = _small_poisson(shape, minimum(rate, _SMALL_RATE)), _large_poisson(shape, maximum(rate, _SMALL_RATE))
    return where(rate < _SMALL_RATE, small, large)


def _generalized_negative_binomial(shape: Sizes, mean: Term, dispersion: Term) -> Term:
    spread = where(dispersion > 0, dispersion, 1)
    return _poisson(shape, where(dispersion > 0, _unit_gamma(shape, 1 / spread) * spread, 1) * mean)


def _offer(kind: str, draw: Distribution, working: torch.dtype | None = DOUBLE) -> None:
    """Convert a distribution's three operators. Without a `working` dtype it computes in the result's."""
    names = [name for name in OPERATORS[f"_random_{kind}"].attrs if name not in ("shape", "dtype")]

    def from_attributes(a: Attrs, shape: Sizes) -> Term:
        return draw(shape, *(const(getattr(a, name), working or a.results[0].dtype) for name in names))

    def from_arrays(a: Attrs, *parameters: Term) -> Term:
        shape = [*parameters[0].shape, *(a.shape or ())]
        return draw(shape, *(aligned(cast(x, working or a.results[0].dtype), 0, len(shape)) for x in parameters))

    converts(f"_random_{kind}", live="shape")(lambda a: from_attributes(a, a.shape or [1]))
    converts(f"_random_{kind}_like")(lambda a, x: from_attributes(a, x.shape))
    converts(f"_sample_{kind}", live="shape")(from_arrays)


_offer("uniform", lambda shape, low, high: drawn("Uniform", shape, low.dtype) * (high - low) + low, None)
_offer("normal", lambda shape, mean, deviation: drawn("Normal", shape, mean.dtype) * deviation + mean, None)
_offer("exponential", lambda shape, rate: -_log_uniform(shape) / rate)
_offer("gamma", lambda shape, alpha, scale: _unit_gamma(shape, alpha) * scale)
_offer("poisson", _poisson)
_offer("negative_binomial", lambda shape, k, p: _poisson(shape, _unit_gamma(shape, k) * ((1 - p) / p)))
_offer("generalized_negative_binomial", _generalized_negative_binomial)


@converts("_random_randint", live="shape")
def integers(a: Attrs) -> Term:
    # One draw has 24 bits, which a wide range would show.
    shape = a.shape or [1]
    coarse = op("Floor", drawn("Uniform", shape, DOUBLE) * 2.0**16)
    share = (coarse + drawn("Uniform", shape, DOUBLE)) / 2.0**16
    return minimum(cast(share * float(a.high - a.low), INT64) + a.low, a.high - 1)


@converts("_sample_multinomial", live="shape")
def multinomial(a: Attrs, chances: Term) -> list[Term]:
    *leading, classes = chances.shape
    rows, whole = reshape(cast(chances, DOUBLE), [math.prod(leading), classes]), [*leading, *a.shape] or [1]
    totals = op("CumSum", rows, 1)
    points = drawn("Uniform", [rows.shape[0], math.prod(a.shape)], DOUBLE) * narrow(totals, 1, classes - 1, 1)
    passed = unsqueeze(totals, 1) <= unsqueeze(points, 2)
    last_possible = reduce("Sum", cast(totals < narrow(totals, 1, classes - 1, 1), INT64), [1], True)
    chosen = minimum(count(passed, 2), last_possible)
    return [reshape(chosen, whole), reshape(op("Log", op("GatherElements", rows, chosen, axis=1)), whole)]
