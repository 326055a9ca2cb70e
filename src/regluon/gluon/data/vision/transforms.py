"""Blocks that prepare images for a network.

Those that come before `ToTensor` take (height, width, channels). A size is (width, height), or one number for both.
`interpolation` is 0 (nearest), 1 (bilinear), 2 (bicubic), 3 (area) or 4 (Lanczos).
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .... import image
from ...._core import checks
from ...._core.dtypes import DTypeLike, as_dtype
from ...._core.errors import ArgumentError, ArgumentTypeError, warn
from ...._frontend.argument_types import ArrayLike
from ....ndarray import NDArray
from ..._types import Operand, Sizes
from ...nn import Block, HybridBlock, Lambda, Sequential


class Compose(Sequential):
    """Applies transforms, which are blocks or functions, one after another."""

    def __init__(self, transforms: Iterable[Callable[..., object]]) -> None:
        super().__init__()
        if not isinstance(transforms, Iterable):
            raise ArgumentTypeError(f"Compose takes a list of transforms, got {type(transforms).__name__}.")
        transforms = list(transforms)
        _mention_wrong_order(transforms)
        for transform in transforms:
            if isinstance(transform, type):
                raise ArgumentTypeError(f"Compose got the class {transform.__name__}. Call it: {transform.__name__}().")
            self.add(transform if isinstance(transform, Block) else Lambda(transform))

    def _empty(self) -> Compose:
        return Compose([])


def _mention_wrong_order(transforms: Sequence[object]) -> None:
    channels_first = False
    for transform in transforms:
        if channels_first and isinstance(transform, _CHANNELS_LAST):
            name = type(transform).__name__
            warn(f"{name} takes (height, width, channels), and ToTensor puts the channels first. Put {name} before it.")
        if not isinstance(transform, (Cast, Normalize)):  # one of the user's own may turn the image back
            channels_first = isinstance(transform, ToTensor)


class RandomApply(Sequential):
    """Applies a transform, or a list of them, with probability `p`."""

    def __init__(self, transforms: Callable[..., object] | Iterable[Callable[..., object]], p: float = 0.5) -> None:
        super().__init__()
        self.transforms = transforms if callable(transforms) else Compose(transforms)
        self.p = checks.usual(self, "p", p, 0, 1)

    def forward(self, x: Any) -> Any:
        return self.transforms(x) if random.random() < self.p else x


class Cast(HybridBlock):
    """Changes the element type."""

    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        as_dtype(dtype)
        self._dtype = dtype

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.cast(x, dtype=self._dtype)


class ToTensor(HybridBlock):
    """Turns (H, W, C) pixels from 0 to 255 into float32 (C, H, W) from 0 to 1. A batch axis may come first."""

    def __init__(self) -> None:
        super().__init__()

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.to_tensor(x)


class Normalize(HybridBlock):
    """`(x - mean) / std` on what ToTensor made. Each is one number, or one for each channel."""

    def __init__(self, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> None:
        super().__init__()
        self._mean, self._std = mean, std

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.normalize(x, mean=self._mean, std=self._std)


def _size(owner: Block, size: Sizes) -> tuple[int, ...]:
    return checks.counts(owner, "size", size, 2)


def _range(owner: Block, name: str, value: Any, least: float | None = None) -> tuple[float, float]:
    if np.shape(value) != (2,):
        raise ArgumentError(f"{type(owner).__name__}: {name} must be (lowest, highest), got {value!r}.")
    return checks.number(owner, name, value[0], least), checks.number(owner, name, value[1], least)


class Resize(HybridBlock):
    """Resizes an image or a batch. With `keep_ratio`, one number is the length of the shorter side."""

    def __init__(self, size: Sizes, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__()
        sides = checks.counts(self, "size", size, 1) if np.asarray(size).size == 1 else _size(self, size)
        self._size, self._keep, self._interpolation = sides if sides[1:] else sides[0], keep_ratio, interpolation

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.resize(x, size=self._size, keep_ratio=self._keep, interp=self._interpolation)


class CropResize(HybridBlock):
    """Crops an image or a batch to a box, and resizes that if `size` is given."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: Sizes | None = None, interpolation: int | None = None
    ) -> None:
        super().__init__()
        self._x, self._y = checks.count(self, "x", x, 0), checks.count(self, "y", y, 0)
        self._width, self._height = checks.count(self, "width", width), checks.count(self, "height", height)
        self._size, self._interpolation = None if size is None else _size(self, size), interpolation

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        part = F.image.crop(x, x=self._x, y=self._y, width=self._width, height=self._height)
        if self._size is None:
            return part
        return F.image.resize(part, size=self._size, interp=1 if self._interpolation is None else self._interpolation)


class CenterCrop(Block):
    """Crops the middle. From a smaller image it takes the largest crop of that shape, and enlarges it."""

    def __init__(self, size: Sizes, interpolation: int = 1) -> None:
        super().__init__()
        self._args = (_size(self, size), interpolation)

    def forward(self, x: NDArray) -> NDArray:
        return image.center_crop(x, *self._args)[0]


class RandomResizedCrop(Block):
    """Crops a random share `scale` of the area, with a width / height within `ratio`, and resizes that to `size`."""

    def __init__(
        self,
        size: Sizes,
        scale: float | Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        scale = _range(self, "scale", (scale, 1.0) if np.isscalar(scale) else scale, 0)
        self._args = (_size(self, size), scale, _range(self, "ratio", ratio, 0), interpolation)

    def forward(self, x: NDArray) -> NDArray:
        return image.random_size_crop(x, *self._args)[0]


class Rotate(Block):
    """Applies `mx.image.imrotate` to what ToTensor made."""

    def __init__(
        self, rotation_degrees: float | Sequence[float] | NDArray, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._args = (rotation_degrees, zoom_in, zoom_out)

    def forward(self, x: NDArray) -> NDArray:
        return image.imrotate(x, *self._args)


class RandomRotation(Block):
    """Applies `mx.image.random_rotate` to what ToTensor made, with probability `rotate_with_proba`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        low, high = _range(self, "angle_limits", angle_limits)
        if low >= high:
            raise ArgumentError(f"RandomRotation: angle_limits must be (lowest, highest), got {angle_limits!r}.")
        self._args = ((low, high), zoom_in, zoom_out)
        self._rotate_with_proba = checks.number(self, "rotate_with_proba", rotate_with_proba, 0, 1)

    def forward(self, x: NDArray) -> NDArray:
        return image.random_rotate(x, *self._args) if np.random.random() < self._rotate_with_proba else x


class RandomFlipLeftRight(HybridBlock):
    """Mirrors from left to right, half of the time."""

    def __init__(self) -> None:
        super().__init__()

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.random_flip_left_right(x)


class RandomFlipTopBottom(HybridBlock):
    """Mirrors from top to bottom, half of the time."""

    def __init__(self) -> None:
        super().__init__()

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.random_flip_top_bottom(x)


class _Jitter(HybridBlock):
    """Applies an operator with a factor that lies within an amount of 1, and is not negative."""

    def __init__(self, quality: str, amount: float) -> None:
        super().__init__()
        amount = checks.number(self, quality, amount, 0)
        self._operator, self._args = f"random_{quality}", (max(0, 1 - amount), 1 + amount)

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return getattr(F.image, self._operator)(x, min_factor=self._args[0], max_factor=self._args[1])


class RandomBrightness(_Jitter):
    """Multiplies by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("brightness", brightness)


class RandomContrast(_Jitter):
    """Scales the distance from the mean grey by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("contrast", contrast)


class RandomSaturation(_Jitter):
    """Scales each pixel's distance from grey by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("saturation", saturation)


class RandomHue(_Jitter):
    """Turns the hue by up to the share `hue` of the colour circle, either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("hue", hue)


class RandomColorJitter(HybridBlock):
    """Jitters brightness, contrast, saturation and hue in a random order."""

    def __init__(self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0) -> None:
        super().__init__()
        amounts = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
        self._args = tuple(checks.number(self, name, amount, 0) for name, amount in amounts.items())

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        brightness, contrast, saturation, hue = self._args
        return F.image.random_color_jitter(x, brightness=brightness, contrast=contrast, saturation=saturation, hue=hue)


class RandomLighting(HybridBlock):
    """Adds the principal components of natural colours, each times a normal number of deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self._alpha = abs(checks.number(self, "alpha", alpha))

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.image.random_lighting(x, alpha_std=self._alpha)


_CHANNELS_LAST = (
    *(Resize, CropResize, CenterCrop, RandomResizedCrop, RandomFlipLeftRight, RandomFlipTopBottom),
    *(_Jitter, RandomColorJitter, RandomLighting),
)
