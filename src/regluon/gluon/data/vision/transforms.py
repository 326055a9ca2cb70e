"""Blocks that prepare images for a network."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...._core.dtypes import as_dtype
from ...._core.errors import ArgumentTypeError
from ...nn import Block, HybridBlock, Lambda, Sequential


class Compose(Sequential):
    """Applies transforms, which are blocks or functions, one after another."""

    def __init__(self, transforms: Iterable[Callable[..., Any]]) -> None:
        super().__init__()
        if not isinstance(transforms, Iterable):
            raise ArgumentTypeError(f"Compose takes a list of transforms, got {type(transforms).__name__}.")
        for transform in transforms:
            if isinstance(transform, type):
                raise ArgumentTypeError(f"Compose got the class {transform.__name__}. Call it: {transform.__name__}().")
            self.add(transform if isinstance(transform, Block) else Lambda(transform))

    def _empty(self) -> Compose:
        return Compose([])


class Cast(HybridBlock):
    """Changes the element type."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        as_dtype(dtype)
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.cast(x, dtype=self._dtype)


class ToTensor(HybridBlock):
    """Turns (H, W, C) pixels from 0 to 255 into float32 (C, H, W) from 0 to 1. A batch axis may come first."""

    def __init__(self) -> None:
        super().__init__()

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.to_tensor(x)


class Normalize(HybridBlock):
    """`(x - mean) / std` on what ToTensor made. Each is one number, or one for each channel."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__()
        self._mean, self._std = mean, std

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.normalize(x, mean=self._mean, std=self._std)
