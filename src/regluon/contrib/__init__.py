"""Parts that MXNet offered as experimental. Each is imported when first named."""

from .._core.lazy import lazy_modules as _lazy_modules

__getattr__, __dir__ = _lazy_modules(
    __name__,
    "amp autograd io ndarray onnx quantization svrg_optimization symbol tensorboard text",
    nd="ndarray",
    quant="quantization",
    sym="symbol",
)
