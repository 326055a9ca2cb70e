"""The error classes and a few type groups that MXNet programs import."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ._core.errors import HybridizeError, HybridizeWarning, MXNetError, UnknownNameError, UnsupportedError
from ._core.lazy import classproperty

__all__ = ["MXNetError", "HybridizeError", "HybridizeWarning", "numeric_types", "integer_types", "string_types"]
__all__ += ["classproperty", "data_dir", "data_dir_default", "py_str", "register_error"]

numeric_types = (float, int, np.generic)
integer_types = (int, np.int32, np.int64)
string_types = (str,)
basestring, long = str, int
mx_real_t = np.float32
mx_int, mx_uint, mx_int64, mx_float = ctypes.c_int, ctypes.c_uint, ctypes.c_int64, ctypes.c_float
NDArrayHandle = SymbolHandle = ExecutorHandle = ctypes.c_void_p  # imported by code that has other ways too

error_types: dict[str, type] = {}
_C_INTERFACE = ("_LIB", "check_call", "c_str", "c_str_array", "c_array", "c_array_buf", "c_handle_array")


def py_str(text: bytes | str) -> str:
    """A name that a callback was given, as a string."""
    return text.decode() if isinstance(text, bytes) else text


def data_dir_default() -> str:
    """The folder for models and datasets, unless `$MXNET_HOME` names another."""
    if os.name == "nt":
        return os.path.join(os.environ.get("APPDATA") or os.path.expanduser("~"), "mxnet")
    return os.path.join(os.path.expanduser("~"), ".mxnet")


def data_dir() -> str:
    """The folder for models and datasets."""
    return os.environ.get("MXNET_HOME") or data_dir_default()


def register_error(func_name: str | type | None = None, cls: type | None = None) -> Any:
    """List an error class in `error_types`. Use it as a decorator, with a name or without."""
    if isinstance(func_name, type):
        func_name, cls = None, func_name

    def register(kind: type) -> type:
        error_types[str(func_name or kind.__name__)] = kind
        return kind

    return register if cls is None else register(cls)


class _NotFor(UnsupportedError):
    _kind = ""

    def __init__(self, function: Callable[..., Any] | str, alias: str | None = None, *args: Any) -> None:
        """`function` is what does not work, or else the whole message."""
        if not isinstance(function, str):
            function = f"{function.__name__}{f' ({alias})' if alias else ''} does not work on a {self._kind}."
        super().__init__(function)


@register_error
class NotImplementedForSymbol(_NotFor):
    """Something that only an NDArray can do."""

    _kind = "Symbol"


class NotSupportedForSparseNDArray(_NotFor):
    """Something that only a dense array can do."""

    _kind = "sparse array"


def __getattr__(name: str) -> Any:
    cause = " It is part of MXNet's C interface, which regluon does not have." if name in _C_INTERFACE else ""
    raise UnknownNameError(f"{__name__} has no attribute {name!r}.{cause}")
