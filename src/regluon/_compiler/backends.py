"""Other compilers that a user can ask for. Where one cannot serve a graph or a call, regluon's own does."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from .._core.errors import UnsupportedError, suggestion

# Each module has `check()`, which raises if something is not installed, and `Runner(graph)`.
_MODULES = {"inductor": "._compiler.inductor", "onnxruntime": ".onnx._backend"}
# MXNet's, which promised the same answers.
_HINTS = ("mkldnn", "mkldnn_quantize", "onednn", "tensorrt", "default", "none")
_PACKAGE = __name__.partition(".")[0]


class Unfit(Exception):
    """A backend cannot run a graph, for the reason given."""


class Runner(Protocol):
    def __call__(self, inputs: Sequence[Any], captured: Sequence[Tensor]) -> list[Any] | None:
        """The outputs; or None, having changed nothing, for a call that is not for this backend."""


def module_of(name: str) -> Any:
    return importlib.import_module(_MODULES[name], _PACKAGE)


def chosen(backend: Any) -> str | None:
    """The backend that a user's word names, once it is known to be installed. None is regluon's own compiler."""
    name = str(backend or "default").lower()
    if name in _HINTS:
        return None
    if name not in _MODULES:
        raise UnsupportedError(
            f"There is no backend {backend!r}.{suggestion(name, _MODULES)} "
            f"Leave it out for regluon's own compiler, or choose {' or '.join(map(repr, _MODULES))}."
        )
    module_of(name).check()
    return name
