"""Hands the lower layers what they need of higher ones. Each of those is imported on first use."""

from __future__ import annotations

from types import ModuleType

from . import autograd
from ._compiler import backends
from ._frontend.numpy_methods import NumpyMode, Overrides
from .ndarray import NDArray
from .symbol import Symbol


def _inductor() -> backends.Backend:
    from ._compiler import inductor

    return backends.Backend(inductor.check, inductor.Runner)


def _onnx_runtime() -> backends.Backend:
    from .onnx import _backend

    return backends.Backend(_backend.check, _backend.Runner)


def _symbol_of(array: NDArray) -> Symbol:
    from ._export.tape import symbol_of

    return symbol_of(array)


def _np() -> ModuleType:
    from . import numpy

    return numpy


def _npx() -> ModuleType:
    from . import numpy_extension

    return numpy_extension


def _numpy_overrides() -> Overrides:
    from .numpy import _overrides

    return _overrides


def connect() -> None:
    NumpyMode.load_np, NumpyMode.load_npx, NumpyMode.load_overrides = _np, _npx, _numpy_overrides
    backends.LOADERS.update(inductor=_inductor, onnxruntime=_onnx_runtime)
    autograd._Above.symbol_of = _symbol_of
