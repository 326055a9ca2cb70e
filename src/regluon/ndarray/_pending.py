"""Arrays whose values are not computed yet. A hybridized call makes them, and whatever needs `_data` computes them.

They are of the ordinary classes, so that a block's code cannot tell.
"""

from __future__ import annotations

import functools
import weakref
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor

from .._core.context import Context, device_of
from .._core.errors import MXNetError

if TYPE_CHECKING:
    from ._array import NDArray

_MOST_SPECS = 1 << 14


class Spec:
    """All of an array but its values. Equal ones are as a rule one object, so they are compared by identity."""

    __slots__ = ("shape", "dtype", "ctx", "kind")

    def __init__(self, shape: tuple[int, ...], dtype: torch.dtype, ctx: Context) -> None:
        self.shape, self.dtype, self.ctx = tuple(shape), dtype, ctx
        self.kind = dtype, len(shape), ctx.device_typeid, ctx.device_id  # what compiled code is specific to

    def blank(self) -> Tensor:
        """Zeros like the array, which take no memory."""
        return _zero(self.dtype, device_of(self.ctx)).expand(self.shape)


@functools.cache
def _zero(dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.zeros((), dtype=dtype, device=device)


_specs: dict[tuple[object, ...], Spec] = {}


def spec_for(shape: tuple[int, ...], dtype: torch.dtype, ctx: Context) -> Spec:
    key = shape, dtype, ctx.device_typeid, ctx.device_id
    spec = _specs.get(key)
    if spec is None:
        if len(_specs) >= _MOST_SPECS:
            _specs.clear()
        spec = _specs[key] = Spec(shape, dtype, ctx)
    return spec


class Weight:
    """Stands for a parameter's array, which seldom changes, so that what follows from it is worth keeping.

    Compiled code is specific to it, and does not keep the array alive.
    """

    __slots__ = ("array", "spec")

    def __init__(self, array: NDArray) -> None:
        self.array, self.spec = weakref.ref(array), spec_for(array._data.shape, array._data.dtype, array._ctx)


def mark_as_weight(array: NDArray) -> None:
    array._weight = Weight(array)


class Source(Protocol):
    def compute(self) -> None:
        """Give all of its pending arrays their values, or raise. Any thread may call it."""


# Who computes the array; its position among that one's results, or the weight that is updated; and what it will be.
Pending = tuple[Source, int | Weight, Spec]


class WhenNeeded:
    """Stands in the class for `_data`, and so is asked only by an array that has none yet.

    A `__getattr__` would do the same, and slow every attribute of every array.
    """

    def __get__(self, array: NDArray | None, kind: type | None = None) -> Any:
        if array is None:
            return self
        while True:  # another thread's call may make running statistics pending again
            array._compute()
            pending, data = array._pending, vars(array).get("_data")
            if data is not None:
                return data
            if pending is not None and isinstance(pending[1], int) and pending is array._pending:
                raise MXNetError("This array has no values yet: a signal handler has cut into the call that makes it.")
            if pending is None and array._pending is None and "_data" not in vars(array):
                raise AttributeError("This array has no data: NDArray.__init__ was not called.")
