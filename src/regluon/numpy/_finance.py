"""The financial functions that NumPy once had and MXNet passed on, for NumPy's arrays.

A loan satisfies fv + pv * (1 + rate) ** nper + pmt * annuity = 0, where `annuity` is what payments of 1 have grown to.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import ArgumentError

__all__ = ["mirr", "npv", "ppmt", "pv", "rate"]

Values = float | np.ndarray
_TIMES = {"end": 0, "finish": 0, "e": 0, "begin": 1, "beginning": 1, "start": 1, "b": 1}


def _in_advance(when: ArrayLike) -> np.ndarray:
    times = np.vectorize(lambda each: _TIMES.get(each, each), otypes=[object])(np.asarray(when, object))
    if not all(each in (0, 1) for each in times.flat):
        raise ArgumentError(f"when must be 'begin' or 'end', or 1 or 0; got {when!r}.")
    return times.astype(float)


def _growth(rate: ArrayLike, nper: ArrayLike, in_advance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What 1 grows to, and what a payment of 1 in each period does."""
    rate = np.asarray(rate, float)
    growth = (1 + rate) ** nper
    return growth, np.where(rate == 0, nper, (1 + rate * in_advance) * (growth - 1) / np.where(rate == 0, 1, rate))


def npv(rate: ArrayLike, values: ArrayLike) -> Values:
    """The present value of cash flows, of which the first is now."""
    values = np.asarray(values)
    return (values / (1 + np.asarray(rate)) ** np.arange(len(values))).sum(0)


def mirr(values: ArrayLike, finance_rate: float, reinvest_rate: float) -> Values:
    """The modified internal rate of return, or NaN unless money flows both ways."""
    values = np.asarray(values, float)
    gains, costs = npv(reinvest_rate, values.clip(min=0)), -npv(finance_rate, values.clip(max=0))
    return (gains / costs) ** (1 / (len(values) - 1)) * (1 + reinvest_rate) - 1 if gains and costs else np.nan


def pv(rate: ArrayLike, nper: ArrayLike, pmt: ArrayLike, fv: ArrayLike = 0, when: ArrayLike = "end") -> Values:
    """The present value of regular payments and a final sum."""
    growth, annuity = _growth(rate, nper, _in_advance(when))
    return -(np.asarray(fv) + annuity * pmt) / growth


def ppmt(
    rate: ArrayLike, per: ArrayLike, nper: ArrayLike, pv: ArrayLike, fv: ArrayLike = 0, when: ArrayLike = "end"
) -> Values:
    """The part of the payment in period `per`, counted from 1, that is not interest."""
    rate, per, in_advance = np.asarray(rate, float), np.asarray(per), _in_advance(when)
    growth, annuity = _growth(rate, nper, in_advance)
    payment = -(growth * pv + fv) / annuity
    growth, annuity = _growth(rate, per - 1, in_advance)
    interest = -(growth * pv + annuity * payment) * rate / (1 + rate * in_advance)
    return payment - np.where((per == 1) & (in_advance == 1), 0, interest)


def rate(
    nper: ArrayLike,
    pmt: ArrayLike,
    pv: ArrayLike,
    fv: ArrayLike,
    when: ArrayLike = "end",
    guess: ArrayLike | None = None,
    tol: float | None = None,
    maxiter: int = 100,
) -> Values:
    """The interest rate for each period, by Newton's method; NaN where that does not settle."""
    in_advance, tol = _in_advance(when), 1e-6 if tol is None else tol

    def balance(at: ArrayLike) -> np.ndarray:
        growth, annuity = _growth(at, nper, in_advance)
        return growth * pv + annuity * pmt + fv

    found, step = np.asarray(0.1 if guess is None else guess, float), np.inf
    with np.errstate(all="ignore"):
        for _ in range(maxiter):
            step = balance(found) * 2e-6 / (balance(found + 1e-6) - balance(found - 1e-6))
            found = found - step
            if (abs(step) < tol).all():
                break
    return np.where(abs(step) < tol, found, np.nan)[()]
