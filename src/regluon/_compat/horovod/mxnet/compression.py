"""Ways to make gradients smaller for their journey."""

from __future__ import annotations

import numpy as np

from ...._core.dtypes import DTypeLike
from ...._core.errors import UnsupportedError
from ....ndarray import NDArray


class Compressor:
    @staticmethod
    def compress(tensor: NDArray) -> tuple[NDArray, DTypeLike]:
        """The array to send, and what `decompress` needs to know."""
        raise UnsupportedError("A Compressor must define compress().")

    @staticmethod
    def decompress(tensor: NDArray, ctx: DTypeLike) -> NDArray:
        raise UnsupportedError("A Compressor must define decompress().")


class NoneCompressor(Compressor):
    @staticmethod
    def compress(tensor: NDArray) -> tuple[NDArray, DTypeLike]:
        return tensor, None

    @staticmethod
    def decompress(tensor: NDArray, ctx: DTypeLike) -> NDArray:
        return tensor


class FP16Compressor(Compressor):
    @staticmethod
    def compress(tensor: NDArray) -> tuple[NDArray, DTypeLike]:
        narrow = np.float16 if np.dtype(tensor.dtype).kind == "f" else tensor.dtype
        return tensor.astype(narrow, copy=False), tensor.dtype

    @staticmethod
    def decompress(tensor: NDArray, ctx: DTypeLike) -> NDArray:
        return tensor.astype(ctx, copy=False)


class Compression:
    none, fp16 = NoneCompressor, FP16Compressor
