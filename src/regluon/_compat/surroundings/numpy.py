"""Names and methods that NumPy 1.23 had, the last release that MXNet ran on, and that later ones have lost."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import math
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from . import numpy_functions
from .lending import add_missing, look_further, set_attribute

# `from numpy import *` did not give these.
_UNLISTED = {"bool": bool, "complex": complex, "float": float, "int": int, "long": int, "object": object, "str": str}
_OTHER_MODULES = {"os": os, "sys": sys, "warnings": warnings}
_CONSTANTS = {
    **dict.fromkeys(("Inf", "Infinity", "PINF", "infty"), math.inf),
    "NaN": np.nan,
    "NAN": np.nan,
    "NINF": -math.inf,
    "PZERO": 0.0,
    "NZERO": -0.0,
    "CLIP": 0,
    "WRAP": 1,
    "RAISE": 2,
    "MAY_SHARE_BOUNDS": 0,
    "MAY_SHARE_EXACT": -1,
    "MAXDIMS": 32,
    "BUFSIZE": 8192,
}
_TYPES = {
    "bool_": "bool8",
    "bytes_": "bytes0 string_",
    "clongdouble": "clongfloat longcomplex",
    "complex128": "cfloat complex_",
    "complex64": "singlecomplex",
    "float64": "float_",
    "intp": "int0",
    "longdouble": "longfloat",
    "object_": "object0",
    "str_": "str0 unicode_",
    "uintp": "uint0",
    "void": "void0",
}
# Each former name, and its place under `numpy` today.
_MOVED = {
    **{name: f"exceptions.{name}" for name in ("AxisError", "ComplexWarning", "RankWarning", "TooHardError")},
    **{name: f"exceptions.{name}" for name in ("ModuleDeprecationWarning", "VisibleDeprecationWarning")},
    "DataSource": "lib.npyio.DataSource",
    "add_docstring": "lib.add_docstring",
    "add_newdoc": "lib.add_newdoc",
    "alltrue": "all",
    "byte_bounds": "lib.array_utils.byte_bounds",
    "cumproduct": "cumprod",
    "mat": "asmatrix",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "trapz": "trapezoid",
}
_LIB_MODULES = """
    arraypad arraysetops arrayterator function_base histograms index_tricks nanfunctions polynomial shape_base
    twodim_base type_check ufunclike utils
"""
# Each former module, and those that have its names today.
_MODULES = {
    **{f"numpy.lib.{name}": (f"numpy.lib._{name}_impl", "numpy") for name in _LIB_MODULES.split()},
    "numpy.linalg.linalg": ("numpy.linalg",),
    "numpy.fft.helper": ("numpy.fft",),
    "numpy.testing.utils": ("numpy.testing",),
    "numpy.dual": ("numpy.linalg", "numpy.fft", "numpy"),
    "numpy.compat": (f"{__package__}.numpy_compat",),
}


def _first_with(homes: tuple[str, ...], name: str) -> object:
    if not name.startswith("__"):
        for home in filter(importlib.util.find_spec, homes):
            if hasattr(module := importlib.import_module(home), name):
                return getattr(module, name)
    raise AttributeError(f"{homes[-1]} has no attribute {name!r}")


class _FormerModules:
    """The last finder, so that it answers only for what this NumPy lacks."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname not in _MODULES:
            return None
        return importlib.machinery.ModuleSpec(fullname, self)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = functools.partial(_first_with, _MODULES[module.__name__])


def _former_part(package: str, name: str) -> object:
    if f"{package}.{name}" in _MODULES:
        return importlib.import_module(f"{package}.{name}")
    # `numpy.lib` also had most of the functions that `numpy` has.
    if package == "numpy.lib" and not name.startswith("_") and name in np.__all__ and name in vars(np):
        return vars(np)[name]
    raise AttributeError(name)


def _restore_names() -> None:
    types = {former: getattr(np, current) for current, names in _TYPES.items() for former in names.split()}
    listed: dict[str, object] = {"math": math, **_CONSTANTS, **types, **numpy_functions.FUNCTIONS}
    for former, place in _MOVED.items():
        if former not in vars(np):
            listed[former] = functools.reduce(getattr, place.split("."), np)
    np.__all__.extend(name for name in listed if name not in vars(np))
    add_missing(np, listed | _UNLISTED | _OTHER_MODULES | {"unicode": str, "typeDict": np.sctypeDict})
    for name, kind in types.items():
        np.sctypeDict.setdefault(name, kind)  # for dtype="float_"


def _refuses(call: Callable[[], object]) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            call()
        except (AttributeError, TypeError, ValueError):
            return True
    return False


def _take_one_element(method: str) -> None:
    """Let an array of one element be a number. MXNet's sums and items have the shape (1,), and programs count on it."""
    strict = getattr(np.ndarray, method)

    def convert(self: np.ndarray) -> object:
        return strict(np.asarray(self).reshape(()) if self.ndim and self.size == 1 else self)

    set_attribute(np.ndarray, method, convert)


def _restore_methods() -> None:
    one = np.ones(1)
    for kind in (float, int, complex):
        if _refuses(functools.partial(kind, one)):
            _take_one_element(f"__{kind.__name__}__")
    for name, method in numpy_functions.METHODS.items():
        if not hasattr(one, name):
            set_attribute(np.ndarray, name, method)
        if name != "itemset" and not hasattr(one[0], name):
            set_attribute(np.generic, name, method)


def restore_numpy() -> None:
    _restore_names()
    _restore_methods()
    if _refuses(lambda: np.fromstring(b"\1", "uint8")):  # type: ignore[call-overload]
        np.fromstring = numpy_functions.reading_bytes(np.fromstring)
    for name in ("save", "savez", "savez_compressed"):
        setattr(np, name, numpy_functions.saving_ragged_lists(getattr(np, name)))
    sys.meta_path.append(_FormerModules())
    for package in (np, np.lib, np.linalg):
        look_further(package, functools.partial(_former_part, package.__name__))
