"""Seeding, and the samplers of `nd.random`."""

import numbers as _numbers
import typing as _typing

import torch as _torch

from . import ndarray as _nd
from ._core.context import Context as _Context
from ._core.context import generator_of as _generator_of
from ._core.errors import ArgumentError as _ArgumentError
from .ndarray._interceptors import not_compilable as _not_compilable

if _typing.TYPE_CHECKING:
    from .ndarray.random import *  # noqa: F403


def seed(seed_state: int, ctx: _Context | str = "all") -> None:
    """Seed the generators of all devices, or of one. The numbers are PyTorch's, not MXNet's."""
    _not_compilable("it seeds the random number generator")
    if not isinstance(seed_state, _numbers.Integral):
        raise _ArgumentError(f"seed takes an integer, got {seed_state!r}.")
    number = int(seed_state) % (1 << 64)
    if ctx == "all":
        _torch.manual_seed(number)
    else:
        _generator_of(_Context(ctx)).manual_seed(number)


def __getattr__(name: str) -> _typing.Any:
    return getattr(_nd.random, name)


def __dir__() -> list[str]:
    return ["seed", *(name for name in dir(_nd.random) if not name.startswith("_"))]
