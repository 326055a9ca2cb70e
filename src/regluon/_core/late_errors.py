"""Checks of values that are on a GPU. Reading a verdict would stop the host until the device has caught up, so it is
read when the program waits anyway, as MXNet's errors were."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .errors import Location, MXNetError, user_location

Complaint = Callable[[float], MXNetError]  # is given a value that failed
_MOST_WAITING = 4096  # a program that never reads anything still hears of its mistake


class _Check(NamedTuple):
    failed: Tensor
    culprit: Tensor
    complaint: Complaint
    location: Location


class _Waiting(threading.local):
    """Each thread hears only of its own mistakes."""

    def __init__(self) -> None:
        self.checks: list[_Check] = []


_waiting = _Waiting()


def refuse(wrong: Tensor, values: Tensor, complaint: Complaint) -> None:
    """Raise if `wrong` holds anywhere. On a GPU that happens later, so the caller must make such values harmless."""
    if wrong.is_cpu:
        if wrong.any():
            raise complaint(values[wrong][0].item())
    elif wrong.numel() and not wrong.is_meta:
        failed, place = wrong.reshape(-1).max(0, keepdim=True)
        culprit = values.detach().reshape(-1).gather(0, place)
        _waiting.checks.append(_Check(failed, culprit, complaint, user_location()))
        if len(_waiting.checks) >= _MOST_WAITING:
            raise_late_errors()


def raise_late_errors() -> None:
    """Wait for this thread's verdicts, and raise for the first that is bad. The others probably follow from it."""
    checks, _waiting.checks = _waiting.checks, []
    if not checks:
        return
    device = checks[0].failed.device
    verdicts = torch.cat([check.failed.to(device) for check in checks]).tolist()
    if True in verdicts:
        check = checks[verdicts.index(True)]
        error = check.complaint(check.culprit.item())
        error.advise(f"The call was at {check.location}. On a GPU, wrong values are reported when a result is read.")
        raise error
