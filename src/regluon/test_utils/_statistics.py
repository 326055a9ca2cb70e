"""Checks of random number generators. A generator is a function from a count to that many samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from .._core import checks
from .._core.errors import UsageError
from ._compare import as_numpy

Generator = Callable[[int], Any]


def _samples(generator: Generator, count: int) -> np.ndarray:
    return as_numpy(generator(count)).astype(np.float64).ravel()


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the samples' mean is within three standard errors of `mu`."""
    return bool(abs(_samples(generator, nsamples).mean() - mu) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether their variance is within three standard errors, those of a normal distribution, of `sigma ** 2`."""
    return bool(abs(_samples(generator, nsamples).var(ddof=1) / sigma**2 - 1) < 3 * math.sqrt(2 / (nsamples - 1)))


def gen_buckets_probs_with_ppf(ppf: Callable[[float], float], nbuckets: int) -> tuple[list[Any], list[float]]:
    """Equally likely intervals, and their probabilities, from a distribution's quantile function."""
    count = checks.count("gen_buckets_probs_with_ppf", "nbuckets", nbuckets)
    return list(itertools.pairwise(ppf(edge / count) for edge in range(count + 1))), [1 / count] * count


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, np.ndarray, np.ndarray]:
    """Pearson's test. A bucket is a value or an interval `(low, high)` without its upper end.

    Returns the p-value, the observed counts and the expected ones.
    """
    if len(buckets) != len(probs) or len(buckets) < 2:
        raise UsageError(f"Give two or more buckets and a probability for each, got {len(buckets)} and {len(probs)}.")
    samples, bounds = np.sort(_samples(generator, nsamples)), np.asarray(buckets, np.float64)
    if bounds.ndim == 1:
        observed = np.searchsorted(samples, bounds, "right") - np.searchsorted(samples, bounds, "left")
    else:
        observed = np.diff(np.searchsorted(samples, bounds)).ravel()
    expected = nsamples * np.asarray(probs, np.float64)
    with np.errstate(divide="ignore"):
        statistic = ((observed - expected)[observed != expected] ** 2 / expected[observed != expected]).sum()
    halves = torch.tensor([len(buckets) - 1, statistic], dtype=torch.float64) / 2
    return float(torch.special.gammaincc(*halves)), observed, expected.astype(np.int32)


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Fail unless a share `success_rate` of `nrepeat` chi-square tests have p above `alpha`. Returns the p-values."""
    trials = [
        chi_square_check(generator, buckets, probs, nsamples)
        for _ in range(checks.count("verify_generator", "nrepeat", nrepeat))
    ]
    p_values = [p for p, _, _ in trials]
    if sum(p > alpha for p in p_values) < success_rate * nrepeat:
        _, observed, expected = trials[-1]
        raise AssertionError(
            f"The samples do not follow the distribution: p-values {p_values}.\n"
            f"  The last trial counted {observed.tolist()} where {expected.tolist()} were expected."
        )
    return p_values
