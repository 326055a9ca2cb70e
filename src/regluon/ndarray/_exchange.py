"""Arrays that share their memory with NumPy, PyTorch and whatever else speaks DLPack."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import dlpack as torch_dlpack

from .._core.context import CPU, Context, context_of
from .._core.dtypes import BFLOAT16, NUMPY_TYPE, as_dtype, name_of
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError
from .._core.writes import exposed
from ._array import NDArray, from_numpy_copy
from ._interceptors import not_compilable

_SHARING = "it shares an array's memory with another library"


def shared(array: NDArray) -> Tensor:
    """An array's memory, for code that may write to it without telling."""
    if not isinstance(array, NDArray):
        raise ArgumentTypeError(f"Expected an NDArray, got {type(array).__name__}.")
    if array.stype != "default":
        raise ArgumentTypeError("A sparse array has no block of memory to share. Call tostype('default') first.")
    not_compilable(_SHARING)
    array.wait_to_read()
    return exposed(array._data.detach())


def adopt(array: NDArray, tensor: Tensor | None, ctx: object, writable: bool) -> None:
    """Make a new array the view of a tensor that comes from outside."""
    if tensor is None:  # a blank, which is how the arrays in MXNet's pickles begin
        tensor = torch.empty(0)
    if not isinstance(tensor, Tensor):
        raise ArgumentTypeError(f"NDArray() wraps a torch tensor, got {type(tensor).__name__}. Use mx.nd.array().")
    if tensor.dtype not in NUMPY_TYPE:
        raise ArgumentError(f"An NDArray cannot hold {name_of(tensor.dtype)}. Convert the data first.")
    if (home := context_of(tensor.device)) is None:
        raise ArgumentError(f"An NDArray cannot be on the device {tensor.device}. Move the data to the CPU first.")
    if not tensor.is_contiguous():
        raise ArgumentError(f"Only contiguous memory can be shared, got strides {tensor.stride()}. Make a copy first.")
    not_compilable(_SHARING)
    array._data = exposed(tensor.detach())
    if not isinstance(ctx, Context):
        array._ctx = home
    array.writable = writable and ctx is not False  # MXNet had `writable` in second place


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True, array_cls: type[NDArray] = NDArray) -> NDArray:
    """An array of a NumPy array's dtype and, with `zero_copy`, in its memory. That makes the NumPy array read-only.

    Memory that cannot be written at all, such as a file mapped for reading, is copied.
    """
    if not isinstance(ndarray, np.ndarray):
        raise ArgumentTypeError(f"from_numpy takes a NumPy array, got {type(ndarray).__name__}. Use mx.nd.array().")
    try:
        dtype = as_dtype(ndarray.dtype)
    except ArgumentTypeError as error:
        raise ArgumentError(f"from_numpy: {error}") from None
    if zero_copy and not (ndarray.flags.c_contiguous and ndarray.flags.aligned):
        raise ArgumentError("from_numpy can share only aligned, C-contiguous memory. Pass zero_copy=False.")
    not_compilable(_SHARING)
    if not zero_copy or not _unlock(ndarray):
        return array_cls(from_numpy_copy(ndarray, dtype), CPU)
    tensor = torch.from_numpy(ndarray.view(np.uint16) if ndarray.dtype == BFLOAT16 else ndarray)
    ndarray.flags.writeable = False
    return array_cls(tensor.view(dtype))


def _unlock(values: np.ndarray) -> bool:
    try:
        values.flags.writeable = True
    except ValueError:
        return False
    return True


class _DLTensor(ctypes.Structure):
    _fields_ = [
        *(("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32)),
        *(("dtype", ctypes.c_int32), ("shape", ctypes.c_void_p), ("strides", ctypes.POINTER(ctypes.c_int64))),
    ]


def _runs_backwards(dlpack: object) -> bool:
    """Whether it has a negative stride, on which torch's importer would abort the process."""
    if isinstance(dlpack, Tensor):
        return False
    capsule = dlpack.__dlpack__() if hasattr(dlpack, "__dlpack__") else dlpack
    is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    for name, offset in ((b"dltensor", 0), (b"dltensor_versioned", 32)):
        if is_valid(("PyCapsule_IsValid", ctypes.pythonapi))(capsule, name):
            tensor = _DLTensor.from_address(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name) + offset)
            return bool(tensor.strides) and any(stride < 0 for stride in tensor.strides[: tensor.ndim])
    return False


def from_dlpack(dlpack: Any) -> NDArray:
    """An array in the memory of a DLPack capsule, or of an object with `__dlpack__` such as a torch tensor."""
    if isinstance(dlpack, np.ndarray) and not dlpack.flags.writeable:  # torch would write to it all the same
        return from_numpy(dlpack)
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise UsageError(
            f"from_dlpack takes a DLPack capsule or an object with __dlpack__, got {type(dlpack).__name__}."
        )
    try:
        tensor = None if _runs_backwards(dlpack) else torch_dlpack.from_dlpack(dlpack)
    except (RuntimeError, BufferError) as error:
        cause = str(error).splitlines()[0] if hasattr(dlpack, "__dlpack__") else "a capsule can be used only once."
        raise UsageError(f"from_dlpack: {cause}") from None
    if tensor is None:
        raise UsageError("from_dlpack cannot share memory with a negative stride, as x[::-1] has. Copy it first.")
    return NDArray(tensor)


def to_dlpack_for_read(data: NDArray) -> object:
    """A DLPack capsule of an array's memory."""
    return torch_dlpack.to_dlpack(shared(data))


def to_dlpack_for_write(data: NDArray) -> object:
    """A DLPack capsule of an array's memory, which its taker may change."""
    tensor = shared(data)
    data._check_writable()
    return torch_dlpack.to_dlpack(tensor)
