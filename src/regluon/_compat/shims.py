"""What libraries and programs of MXNet's time need of packages other than MXNet. docs/migrating.md lists each."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from . import surroundings
from .surroundings.hooks import when_imported

AT_START = "_regluon_surroundings"  # the name under which a stand-in distribution has loaded that package
# `import mxnet` imported these, so programs reach them through their packages without an import of their own.
_BROUGHT_ALONG = ("multiprocessing.pool", "multiprocessing.queues", "multiprocessing.reduction", "importlib.util")


def _skip_gluoncvs_torch_models(check: ModuleType) -> None:
    """GluonCV raises beside PyTorch 2, but takes an ImportError to mean that only its MXNet models are wanted."""

    def require(*versions: object, **options: object) -> None:
        raise ImportError("GluonCV's PyTorch models need PyTorch 1.x.")

    check._require_pytorch_version = require  # type: ignore[attr-defined]


def install() -> None:
    if AT_START not in sys.modules:
        surroundings.restore()
    for name in _BROUGHT_ALONG:
        importlib.import_module(name)
    when_imported("gluoncv.check", _skip_gluoncvs_torch_models)
