"""What libraries and programs of MXNet's time need of packages other than MXNet. docs/migrating.md lists each."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .hooks import when_imported

_NUMPY_NAMES = {"int": int, "float": float, "bool": bool, "object": object, "str": str, "complex": complex, "long": int}
_NUMPY_NAMES |= {"float_": np.float64, "Inf": np.inf, "NaN": np.nan, "product": np.prod}  # type: ignore[dict-item]


def _restore_numpy_names() -> None:
    for name, value in _NUMPY_NAMES.items():
        vars(np).setdefault(name, value)


def _skip_gluoncvs_torch_models(check: ModuleType) -> None:
    """GluonCV raises beside PyTorch 2, but takes an ImportError to mean that only its MXNet models are wanted."""

    def require(*versions: Any, **options: Any) -> None:
        raise ImportError("GluonCV's PyTorch models need PyTorch 1.x.")

    check._require_pytorch_version = require  # type: ignore[attr-defined]


class LooseVersion(tuple[int, ...]):
    """The numbers in a version, in order."""

    def __new__(cls, vstring: str) -> LooseVersion:
        return super().__new__(cls, map(int, re.findall(r"\d+", vstring)))


def strtobool(val: str) -> int:
    for truth, words in enumerate(("n no f false off 0", "y yes t true on 1")):
        if val.lower() in words.split():
            return truth
    raise ValueError(f"{val!r} is neither true nor false")


def _supply_distutils() -> None:
    """Python 3.12 dropped it, and only some versions of setuptools bring it back."""
    if "distutils" in sys.modules or importlib.util.find_spec("distutils"):
        return
    modules = {}
    for name in ("distutils", "distutils.version", "distutils.util"):
        modules[name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, is_package=True))
    vars(modules["distutils.version"]).update(LooseVersion=LooseVersion)
    vars(modules["distutils.util"]).update(strtobool=strtobool)
    vars(modules["distutils"]).update(version=modules["distutils.version"], util=modules["distutils.util"])
    sys.modules.update(modules)


def install() -> None:
    _restore_numpy_names()
    _supply_distutils()
    when_imported("gluoncv.check", _skip_gluoncvs_torch_models)
