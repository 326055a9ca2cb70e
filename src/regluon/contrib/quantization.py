"""Conversion of models to 8-bit integers. Not supported."""

from __future__ import annotations

from typing import Any, NoReturn

from .._core.errors import UnsupportedError

__all__ = [
    "quantize_model",
    "quantize_model_mkldnn",
    "quantize_graph",
    "calib_graph",
    "quantize_net",
    "quantize_net_v2",
]


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    """Not supported."""
    raise UnsupportedError(
        "regluon has no 8-bit operators. Run the model in floating point, or export it to ONNX and quantize it with "
        "onnxruntime.quantization."
    )


quantize_model = quantize_model_mkldnn = quantize_graph = calib_graph = quantize_net = quantize_net_v2 = _refuse
