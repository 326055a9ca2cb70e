"""The switches for NumPy mode, and a few helpers for libraries."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from ._core.context import Context, device_of, memory_info, num_gpus
from ._core.dtypes import as_dtype
from ._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from ._core.homes import home_of
from ._core.modes import state, using

_Wrapped = TypeVar("_Wrapped")
# Of the methods that a class inherits from regluon's own, those whose results depend on the mode.
_MODAL = frozenset({"__init__", "__call__", "initialize", "load", "load_parameters", "begin_state", "unroll", "export"})
_UFUNC_DEFAULTS = {"where": True, "casting": "same_kind", "order": "K", "dtype": None, "subok": True}


def is_np_shape() -> bool:
    """Whether, in this thread, shapes are written as in NumPy: () has no axes, and -1 is an unknown size."""
    return state.np_shape


def is_np_array() -> bool:
    """Whether, in this thread, parameters, data sets and images are `mx.np` arrays."""
    return state.np_array


def set_np_shape(active: bool) -> bool:
    """Switch NumPy's shapes on or off, and return the earlier setting."""
    if state.np_array and not active:
        raise ArgumentError("NumPy's arrays need NumPy's shapes. To switch both off, call npx.reset_np().")
    before, state.np_shape = state.np_shape, bool(active)
    return before


def set_np(shape: bool = True, array: bool = True) -> None:
    """Switch NumPy mode on for this thread."""
    if array and not shape:
        raise ArgumentError("NumPy's arrays need NumPy's shapes. Pass shape=True, or array=False.")
    state.np_shape, state.np_array = bool(shape), bool(array)


def reset_np() -> None:
    """Switch NumPy mode off for this thread."""
    set_np(False, False)


class _Scope:
    """Sets one switch inside a `with` block, any number of times."""

    def __init__(self, switch: str, active: bool) -> None:
        self._switch, self._active = switch, bool(active)
        self._earlier: list[bool] = []

    def __enter__(self) -> _Scope:
        self._earlier.append(getattr(state, self._switch))
        setattr(state, self._switch, self._active)
        return self

    def __exit__(self, *exception: object) -> None:
        setattr(state, self._switch, self._earlier.pop())


def np_shape(active: bool = True) -> _Scope:
    """A `with` block in which `is_np_shape()` is `active`."""
    return _Scope("np_shape", active)


def np_array(active: bool = True) -> _Scope:
    """A `with` block in which `is_np_array()` is `active`."""
    return _Scope("np_array", active)


def _switched_on(target: Any, **switches: bool) -> Any:
    if inspect.isclass(target):
        members = {name: (base, value) for base in target.__mro__[-2::-1] for name, value in vars(base).items()}
        for name, (base, member) in members.items():
            inherited = base is not target and home_of(base).startswith(f"{__package__}.")
            if (name in _MODAL or not inherited) and (replacement := _switched_member(member, switches)):
                setattr(target, name, replacement)
        return target
    if not callable(target):
        raise ArgumentTypeError(f"Only a function or a class can be put into NumPy mode, got {type(target).__name__}.")

    @functools.wraps(target)
    def in_numpy_mode(*args: Any, **kwargs: Any) -> Any:
        with using(**switches):
            return target(*args, **kwargs)

    return in_numpy_mode


def _switched_member(member: Any, switches: dict[str, bool]) -> Any:
    if isinstance(member, (staticmethod, classmethod)):
        return type(member)(_switched_on(member.__func__, **switches))
    if isinstance(member, property) and member.fget:
        return member.getter(_switched_on(member.fget, **switches))
    return _switched_on(member, **switches) if inspect.isfunction(member) else None


def use_np_shape(func: _Wrapped) -> _Wrapped:
    """Decorate a function, or all methods of a class, to run with NumPy's shapes."""
    decorated: _Wrapped = _switched_on(func, np_shape=True)
    return decorated


def use_np_array(func: _Wrapped) -> _Wrapped:
    """Decorate a function, or all methods of a class, to run with NumPy's arrays."""
    decorated: _Wrapped = _switched_on(func, np_array=True)
    return decorated


def use_np(func: _Wrapped) -> _Wrapped:
    """Decorate a function, or all methods of a class, to run in NumPy mode."""
    decorated: _Wrapped = _switched_on(func, np_shape=True, np_array=True)
    return decorated


def np_ufunc_legal_option(key: str, value: Any) -> bool:
    """Whether NumPy's ufuncs take this keyword with this value."""
    if key == "dtype":
        try:
            return value is not None and as_dtype(value) is not None
        except ArgumentTypeError:
            return False
    if key == "casting":
        return value in ("no", "equiv", "safe", "same_kind", "unsafe")
    return key == "where" or (key == "order" and isinstance(value, str)) or (key == "subok" and isinstance(value, bool))


def check_ufunc_options(name: str, options: dict[str, Any]) -> None:
    """NumPy's further keywords are accepted at their defaults only."""
    for key, value in options.items():
        if key in _UFUNC_DEFAULTS and isinstance(value, str | bool | None) and value == _UFUNC_DEFAULTS[key]:
            continue
        if np_ufunc_legal_option(key, value):
            raise UnsupportedError(f"{name}: the option {key} is not supported. Use astype() or np.where() instead.")
        raise ArgumentTypeError(f"{name} does not take {key}={value!r}.")


def wrap_np_unary_func(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function of `(x, out)` take a ufunc's further keywords, at their defaults."""

    @functools.wraps(func)
    def ufunc(x: Any, out: Any = None, **kwargs: Any) -> Any:
        check_ufunc_options(func.__name__, kwargs)
        return func(x, out=out)

    return ufunc


def wrap_np_binary_func(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function of `(x1, x2, out)` take a ufunc's further keywords, at their defaults."""

    @functools.wraps(func)
    def ufunc(x1: Any, x2: Any, out: Any = None, **kwargs: Any) -> Any:
        check_ufunc_options(func.__name__, kwargs)
        return func(x1, x2, out=out)

    return ufunc


def set_module(module: str | None) -> Callable[[_Wrapped], _Wrapped]:
    """A decorator that makes a function or class report another module as its own."""

    def decorate(target: _Wrapped) -> _Wrapped:
        target.__module__ = module or target.__module__
        return target

    return decorate


def getenv(name: str) -> str | None:
    """An environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable; None removes it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def get_gpu_count() -> int:
    """The number of GPUs."""
    return num_gpus()


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """A GPU's free and total memory, in MiB."""
    free, total = memory_info(gpu_dev_id)
    return free >> 20, total >> 20


def get_cuda_compute_capability(ctx: Context) -> int:
    """A GPU's compute capability as one number, such as 90 for 9.0."""
    if device_of(ctx).type != "cuda":
        raise ArgumentError(f"Only a CUDA or ROCm GPU has a compute capability, got {ctx}.")
    major, minor = torch.cuda.get_device_capability(device_of(ctx))
    return major * 10 + minor
