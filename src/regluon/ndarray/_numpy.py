"""The array of `mx.np`: an NDArray whose signs, brackets and methods mean what NumPy's do.

Every operator takes both kinds of array, and its result is of this kind if an input is. So layers need not know.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._core.context import Context
from .._core.dtypes import NUMPY_TYPE, DTypeLike, name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.modes import state
from .._frontend.argument_types import ArrayLike, Integers
from .._frontend.methods import ARITHMETIC, shape_argument
from .._frontend.numpy_methods import SIGNS, NumpyMethods, check_cast_options, check_order, functions
from . import _tape
from ._array import NDArray
from ._interceptors import active

_DTYPES = {dtype: np.dtype(numpy_type) for dtype, numpy_type in NUMPY_TYPE.items()}


class ndarray(NumpyMethods, NDArray):  # type: ignore[misc]
    """An n-dimensional array with NumPy's behaviour, on one device. Make one with `np.array` and the like."""

    __slots__ = ()
    __module__ = f"{__name__.partition('.')[0]}.numpy"

    @property
    def dtype(self) -> np.dtype:
        return _DTYPES[_tape.dtype_of(self)]

    @property
    def itemsize(self) -> int:
        return _tape.outline(self).itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def grad(self) -> Any:
        """The gradient buffer, or None before `attach_grad`."""
        buffer = super().grad
        return buffer if buffer is None or buffer.stype != "default" else buffer.as_np_ndarray()

    def as_np_ndarray(self) -> ndarray:
        """Itself."""
        return self

    def as_nd_ndarray(self) -> Any:
        """A classic NDArray with the same memory and the same place on the tape."""
        return self._viewed_as(NDArray)

    def _dense_kind(self) -> type[NDArray]:
        return ndarray

    # Its values, for Python.

    def item(self, *args: Any) -> Any:
        """One element, as a Python number."""
        if not args and _tape.outline(self).numel() != 1:
            raise ArgumentError(f"Only an array of one element is a scalar, and this has shape {self.shape}.")
        return self._readable().item(*args)

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        return self._readable().tolist()

    def __index__(self) -> int:
        if self._data.ndim or self._data.is_floating_point() or self._data.dtype is torch.bool:
            raise ArgumentTypeError("Only an integer array without axes can stand for an integer. Use int().")
        return int(self)

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def _on_gpu(self, text: str) -> str:
        return text.format(self._ctx) if self._ctx.device_type == "gpu" else ""

    def __repr__(self) -> str:
        values = self._readable()
        text = np.array2string(values, separator=", ", prefix="array(")
        text += f", shape={values.shape}" if not values.size and values.ndim > 1 else ""
        text += "" if self._data.dtype in (torch.float32, torch.bool) else f", dtype={name_of(self._data.dtype)}"
        return f"array({text}{self._on_gpu(', ctx={}')})"

    def __str__(self) -> str:
        return f"{self._readable()}{self._on_gpu(' @{}') if self.ndim else ''}"

    def __format__(self, spec: str) -> str:
        if spec and self.ndim:
            raise ArgumentTypeError(f"Only an array without axes takes a format, and this has shape {self.shape}.")
        return format(self.item(), spec) if spec else str(self)

    def __reduce__(self) -> tuple[object, ...]:
        return NDArray.as_np_ndarray, (NDArray(self._data, self._ctx),)

    # Copies and views.

    def astype(  # type: ignore[override]
        self, dtype: DTypeLike, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        """A copy with another element type; without `copy`, the array itself if it has that type."""
        check_cast_options(order, casting, subok)
        return super().astype(dtype, copy)

    def copy(self, order: str = "C") -> Any:
        """A copy on the same context."""
        check_order(order)
        return super().copy()

    def as_in_ctx(self, ctx: Context) -> Any:
        """The array itself if it is on `ctx`, else a copy there."""
        return self.as_in_context(ctx)

    def reshape_view(self, *shape: Integers, **kwargs: Any) -> Any:
        """A view with another shape, as the classic `reshape` gives."""
        return NDArray.reshape(self, shape=shape_argument(shape, kwargs.pop("shape", None)), **kwargs)

    def fill(self, value: ArrayLike) -> None:
        """Set every element."""
        self[...] = value

    def sort(self, axis: int = -1, kind: str | None = None, order: str | None = None) -> None:  # type: ignore[override]
        """Sort in place."""
        self[...] = functions().sort(self, axis, kind, order)

    def __getitem__(self, key: object) -> Any:
        if type(key) is int and not (state.recording or active.chain):
            try:
                return ndarray(self._data[key], self._ctx)
            except (IndexError, ValueError):
                pass  # the full path explains it
        return _indexing.get(self, key)


DENSE = (NDArray, ndarray)  # the classes of ordinary arrays: neither sparse nor waiting for a shape


def in_mode(array: Any) -> Any:
    """What regluon has made for the user, as an `mx.np` array if this thread is in NumPy mode."""
    return array.as_np_ndarray() if state.np_array and type(array) is NDArray else array


def _quick(sign: str, reverse: bool) -> Callable[[ndarray, object], object]:
    """Where nothing is promoted the classic operator is right, and the compiler knows how to fuse that."""
    forms, general = ARITHMETIC[sign], getattr(NumpyMethods, f"__r{sign}__" if reverse else f"__{sign}__")
    with_array, with_number = forms.broadcast, forms.reverse if reverse else forms.scalar

    def method(self: ndarray, other: Any) -> object:
        quiet = not state.recording and not active.chain
        dtype, kind = self._data.dtype if quiet else _tape.dtype_of(self), type(other)
        if dtype.is_floating_point:
            if kind is float or kind is int:
                if quiet:
                    return ndarray(with_number.fn(self._data, scalar=other), self._ctx)
                return _dispatch.execute(with_number, (self,), {"scalar": other}, {}, self._ctx, None, ndarray)
            if kind is ndarray and dtype is _tape.dtype_of(other) and not reverse:
                if quiet:
                    try:
                        return ndarray(with_array.fn(self._data, other._data), self._ctx)
                    except RuntimeError:
                        return general(self, other)  # which explains it
                return _dispatch.execute(with_array, (self, other), {}, {}, self._ctx, None, ndarray)
        return general(self, other)

    return method


def _in_place(sign: str) -> Callable[[ndarray, object], object]:
    def method(self: ndarray, other: Any) -> object:
        self._check_writable()
        if state.recording and isinstance(other, NDArray) and _tape.is_recorded(other):
            raise _dispatch.write_refused()
        result = getattr(self, f"__{sign}__")(other)
        if result is NotImplemented:
            return result
        if not torch.can_cast(_tape.dtype_of(result), _tape.dtype_of(self)):
            raise ArgumentTypeError(
                f"The result is {result.dtype}, which cannot be written into an array of {self.dtype}. "
                "Make a new array, as in x = x / y."
            )
        return _dispatch.write(self, result)

    return method


for _sign in ("add", "sub", "mul", "truediv", "pow"):
    setattr(ndarray, f"__{_sign}__", _quick(_sign, False))
    setattr(ndarray, f"__r{_sign}__", _quick(_sign, True))
for _sign in SIGNS.keys() - {"matmul", "pow"}:  # those two make a new array, as in MXNet
    setattr(ndarray, f"__i{_sign}__", _in_place(_sign))


from . import _dispatch, _indexing  # noqa: E402  (they make arrays of this kind, so they come last)
