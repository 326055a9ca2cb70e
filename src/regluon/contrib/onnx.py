"""ONNX export under its older name. See `mx.onnx`."""

from __future__ import annotations

from typing import Any, NoReturn

from .._core.errors import UnsupportedError
from ..onnx import export_model
from ..onnx._files import get_model_metadata

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]

_NO_IMPORT = "regluon writes ONNX models and does not load them. Run one with onnxruntime.InferenceSession(model_file)."


def import_model(model_file: Any) -> NoReturn:
    """Not supported."""
    raise UnsupportedError(_NO_IMPORT)


def import_to_gluon(model_file: Any, ctx: Any = None) -> NoReturn:
    """Not supported."""
    raise UnsupportedError(_NO_IMPORT)
