"""Changing the colours of one RGB or grey image of shape (height, width, channels).

Results have the image's dtype. Integers are truncated and held within their range; floats are not clipped.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Floats
from .image_geometry import expect_image
from .registry import operator
from .support import is_thumbnail

# A tensor, whose amounts are tensors too; or a thumbnail as a NumPy array, whose amounts are Python's numbers.
Pixels = Any
Change = Callable[[Pixels, Any], Pixels]
_LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours (Krizhevsky et al., 2012), each scaled by its eigenvalue.
_COMPONENTS = (
    (-31.47355, -32.211166, -32.366455),
    (3.4478447, -0.021573, -3.330871),
    (0.4602332, -0.934472, 0.4825044),
)
_IDENTITY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
# MXNet's grey for saturation is blue's share of the luma alone. Training recipes were tuned with it, so it stays.
_TO_GREY = ((0, 0, 0), (0, 0, 0), (_LUMA[2],) * 3)


def _module(image: Pixels) -> ModuleType:
    return torch if isinstance(image, Tensor) else np


def _like(image: Pixels, values: Sequence[Any]) -> Pixels:
    return image.new_tensor(values) if isinstance(image, Tensor) else np.array(values, image.dtype)


def _brightness(image: Pixels, factor: Any) -> Pixels:
    return image * factor


def _contrast(image: Pixels, factor: Any) -> Pixels:
    sums = image.sum(0).sum(0)  # one axis at a time is several times faster
    grey = (sums * _like(image, _LUMA)).sum() if len(sums) == 3 else sums[0]
    result = image * factor
    result += (1 - factor) * grey / (image.shape[0] * image.shape[1])
    return result


def _saturation(image: Pixels, factor: Any) -> Pixels:
    if image.shape[2] == 1:
        return image
    mixture = _like(image, _IDENTITY) * factor + _like(image, _TO_GREY) * (1 - factor)
    return (image.reshape(-1, 3) @ mixture).reshape(image.shape)


def _hue(image: Pixels, turns: Any) -> Pixels:
    """Turning the hue keeps each pixel's largest and smallest value."""
    if image.shape[2] == 1:
        return image
    xp = _module(image)
    red, green, blue = xp.stack([image[..., channel] for channel in range(3)])
    high = xp.maximum(xp.maximum(red, green), blue)
    chroma = high - xp.minimum(xp.minimum(red, green), blue)
    around = xp.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = xp.where(red == high, green - blue, around) / (chroma + (chroma == 0)) + 6 * turns
    # How far the new hue lies from each primary, in sixths of the circle.
    away = sixths - _like(image, (0, 2, 4))[:, None, None]
    away = abs(away - 6 * (away / 6).round())
    return xp.stack(list(high - chroma * (away - 1).clip(0, 1)), 2)


def _lighting(image: Pixels, alpha: Any) -> Pixels:
    if image.shape[2] == 1:
        return image
    alpha = alpha if isinstance(image, Tensor) else _like(image, alpha)
    row = _module(image).zeros_like(image[:1])
    return image + (row + (alpha[:, None] * _like(image, _COMPONENTS)).sum(0))  # long rows vectorise


def _changed(data: Tensor, *changes: tuple[Change, Tensor]) -> Tensor:
    """After each change the values are of the image's dtype again."""
    if is_thumbnail(data):
        pixels = data.numpy()
        for change, amount in changes:
            values = change(pixels.astype(np.float32), amount.tolist())
            pixels = np.minimum(np.maximum(values, 0, out=values), 255, out=values).astype(np.uint8)
        return torch.from_numpy(pixels) if changes else data
    for change, amount in changes:
        result = change(data if data.dtype is torch.float64 else data.float(), amount)
        if not data.is_floating_point() and data.dtype is not torch.bool:
            limits = torch.iinfo(data.dtype)
            if limits.bits < 32:  # torch converts to int32 much faster than straight to bytes
                result = result.clamp_(limits.min, limits.max).int()
        data = result.to(data.dtype)
    return data


def _not_negative(**attrs: float) -> None:
    for name, value in attrs.items():
        if not 0 <= value < float("inf"):
            raise ArgumentError(f"{name} must be finite and not negative, got {value}.")


def _uniform(low: float, high: float, data: Tensor) -> Tensor:
    return torch.empty((), device=data.device).uniform_(*sorted((low, high)))


def _at_random(data: Tensor, change: Change, min_factor: float, max_factor: float) -> Tensor:
    expect_image(data)
    _not_negative(min_factor=min_factor, max_factor=max_factor)
    return _changed(data, (change, _uniform(min_factor, max_factor, data)))


@operator("_image_random_brightness", random=True)
def random_brightness(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Multiply an image by a factor drawn uniformly from the range."""
    return _at_random(data, _brightness, min_factor, max_factor)


@operator("_image_random_contrast", random=True)
def random_contrast(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Scale an image's distance from its mean grey by a factor drawn uniformly from the range."""
    return _at_random(data, _contrast, min_factor, max_factor)


@operator("_image_random_saturation", random=True, aliasing=True)
def random_saturation(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Scale each pixel's distance from a grey, 0.114 times its blue, by a factor drawn uniformly from the range."""
    return _at_random(data, _saturation, min_factor, max_factor)


@operator("_image_random_hue", random=True, aliasing=True)
def random_hue(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Turn an image's hue by a share of the circle drawn uniformly from the range. 0 and 1 change nothing."""
    return _at_random(data, _hue, min_factor, max_factor)


@operator("_image_random_color_jitter", random=True, aliasing=True)
def random_color_jitter(data: Tensor, *, brightness: float, contrast: float, saturation: float, hue: float) -> Tensor:
    """Change brightness, contrast, saturation and hue in a random order, each by up to the given amount either way."""
    expect_image(data)
    if data.is_meta:
        return data
    changes = ((_brightness, 1, brightness), (_contrast, 1, contrast), (_saturation, 1, saturation), (_hue, 0, hue))
    shuffled = [changes[index] for index in torch.randperm(len(changes), device=data.device).tolist()]
    drawn = [(change, _uniform(neutral - by, neutral + by, data)) for change, neutral, by in shuffled if by > 0]
    return _changed(data, *drawn)


@operator("_image_adjust_lighting", aliasing=True)
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    """Add `alpha` times the three principal components of natural colours to an image on the scale 0 to 255."""
    expect_image(data)
    if len(alpha) != 3:
        raise ArgumentError(f"alpha must hold three numbers, got {alpha}.")
    return _changed(data, (_lighting, torch.tensor(alpha, device=data.device)))


@operator("_image_random_lighting", random=True, aliasing=True)
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """adjust_lighting with each alpha drawn from a normal distribution around zero."""
    expect_image(data)
    _not_negative(alpha_std=alpha_std)
    return _changed(data, (_lighting, torch.normal(0, alpha_std, (3,), device=data.device)))
