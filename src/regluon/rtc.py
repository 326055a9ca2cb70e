"""CUDA kernels compiled at run time. Not supported."""

from typing import Any, NoReturn

from ._core.errors import UnsupportedError

__all__ = ["CudaModule", "CudaKernel"]


class _Unsupported:
    def __init__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(
            f"regluon has no rtc.{type(self).__name__}. Compile the kernel with CuPy or Triton, and hand it arrays "
            "through DLPack."
        )


class CudaModule(_Unsupported):
    """Not supported."""


class CudaKernel(_Unsupported):
    """Not supported."""
