"""The financial functions that NumPy once had and MXNet passed on, for NumPy's arrays.

A loan satisfies fv + pv * (1 + rate) ** nper + pmt * annuity = 0, where `annuity` is what payments of 1 have grown to.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError

__all__ = ["mirr", "npv", "ppmt", "pv", "rate"]

_TIMES = {"end": 0, "finish": 0, "e": 0, "begin": 1, "beginning": 1, "start": 1, "b": 1}


def _in_advance(when: Any) -> Any:
    times = np.vectorize(lambda each: _TIMES.get(each, each), otypes=[object])(np.asarray(when, object))
    if not all(each in (0, 1) for each in times.flat):
        raise ArgumentError(f"when must be 'begin' or 'end', or 1 or 0; got {when!r}.")
    return times.astype(float)


def _growth(rate: Any, nper: Any, in_advance: Any) -> tuple[Any, Any]:
    """What 1 grows to, and what a payment of 1 in each period does."""
    rate = np.asarray(rate, float)
    growth = (1 + rate) ** nper
    return growth, np.where(rate == 0, nper, (1 + rate * in_advance) * (growth - 1) / np.where(rate == 0, 1, rate))


def npv(rate: Any, values: Any) -> Any:
    """The present value of cash flows, of which the first is now."""
    values = np.asarray(values)
    return (values / (1 + np.asarray(rate)) ** np.arange(len(values))).sum(0)


def mirr(values: Any, finance_rate: Any, reinvest_rate: Any) -> Any:
    """The modified internal rate of return, or NaN unless money flows both ways."""
    values = np.asarray(values, float)
    gains, costs = npv(reinvest_rate, values.clip(min=0)), -npv(finance_rate, values.clip(max=0))
    return (gains / costs) ** (1 / (len(values) - 1)) * (1 + reinvest_rate) - 1 if gains and costs else np.nan


def pv(rate: Any, nper: Any, pmt: Any, fv: Any = 0, when: Any = "end") -> Any:
    """The present value of regular payments and a final sum."""
    growth, annuity = _growth(rate, nper, _in_advance(when))
    return -(np.asarray(fv) + annuity * pmt) / growth


def ppmt(rate: Any, per: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> Any:
    """The part of the payment in period `per`, counted from 1, that is not interest."""
    rate, per, in_advance = np.asarray(rate, float), np.asarray(per), _in_advance(when)
    growth, annuity = _growth(rate, nper, in_advance)
    payment = -(growth * pv + fv) / annuity
    growth, annuity = _growth(rate, per - 1, in_advance)
    interest = -(growth * pv + annuity * payment) * rate / (1 + rate * in_advance)
    return payment - np.where((per == 1) & (in_advance == 1), 0, interest)


def rate(
    nper: Any, pmt: Any, pv: Any, fv: Any, when: Any = "end", guess: Any = None, tol: Any = None, maxiter: int = 100
) -> Any:
    """The interest rate for each period, by Newton's method; NaN where that does not settle."""
    in_advance, tol = _in_advance(when), 1e-6 if tol is None else tol

    def balance(at: Any) -> Any:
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
