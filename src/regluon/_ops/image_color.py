"""Changing the colours of one RGB or grey image of shape (height, width, channels).

Results have the image's dtype. Integers are truncated and held within their range; floats are not clipped.
"""

from collections.abc import Callable, Sequence
from operator import mul
from typing import Any

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .._native import pixels
from .attributes import Floats
from .image_geometry import expect_image
from .jitter import LUMA, ROUNDED_COMPONENTS, grey_of
from .registry import operator
from .support import has_values

Amount = Any  # a float; but a tensor without axes where it is computed from the image, or has no value yet
Change = Callable[[Tensor, Amount], Tensor]


def _as_floats(image: Tensor) -> Tensor:
    return image if image.dtype is torch.float64 else image.float()


def _as_dtype(values: Tensor, dtype: torch.dtype) -> Tensor:
    if not dtype.is_floating_point and dtype is not torch.bool and (limits := torch.iinfo(dtype)).bits < 32:
        values = values.clamp_(limits.min, limits.max).int()  # much faster than straight to bytes
    return values.to(dtype)


def _is_native(image: Tensor) -> bool:
    return image.shape[2] == 3 and pixels.can_take(image)


def _mixed(image: Tensor, factor: Amount, of_blue: Amount = None, shifts: Sequence[Amount] = ()) -> Tensor:
    """Each value times `factor`, plus its pixel's blue times `of_blue`, plus its channel's shift."""
    if _is_native(image):
        return pixels.recoloured(image, factor, of_blue or 0, shifts or (0, 0, 0))
    values = _as_floats(image)
    result = values * factor
    if of_blue is not None:  # a product spreads blue over the channels faster than broadcasting does
        result += values @ (tensor_on(values.device, (0, 0, 1), values.dtype)[:, None].expand(3, 3) * of_blue)
    if shifts:
        row = torch.stack([x.to(result) if isinstance(x, Tensor) else result.new_full((), x or 0) for x in shifts])
        result = (result.flatten(1) + row.repeat(image.shape[1])).reshape(image.shape)  # long rows vectorise
    return _as_dtype(result, image.dtype)


def _brightness(image: Tensor, factor: Amount) -> Tensor:
    return _mixed(image, factor)


def _channel_sums(image: Tensor) -> Sequence[Amount]:
    if _is_native(image):
        return pixels.channel_sums(image)
    if image.dtype is torch.uint8 and image.is_cpu and has_values(image):
        return image.sum(0).sum(0).tolist()  # one axis at a time is several times faster
    return _as_floats(image).sum(0).sum(0).unbind()


def _contrast(image: Tensor, factor: Amount) -> Tensor:
    sums = _channel_sums(image)
    grey = grey_of(sums) / torch.sym_max(image.shape[0] * image.shape[1], 1)
    return _mixed(image, factor, shifts=[(1 - factor) * grey] * len(sums))


def _saturation(image: Tensor, factor: Amount) -> Tensor:
    # MXNet's grey here is blue's share of the luma alone. Training recipes were tuned with it, so it stays.
    return image if image.shape[2] == 1 else _mixed(image, factor, LUMA[2] * (1 - factor))


def _hue(image: Tensor, turns: Amount) -> Tensor:
    """Turning the hue keeps each pixel's largest and smallest value."""
    if image.shape[2] == 1:
        return image
    red, green, blue = _as_floats(image).permute(2, 0, 1).contiguous()
    high = red.maximum(green).maximum(blue)
    chroma = high - red.minimum(green).minimum(blue)
    around = torch.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(red == high, green - blue, around) / (chroma + (chroma == 0)) + 6 * turns
    # How far the new hue lies from each primary, in sixths of the circle.
    away = sixths - tensor_on(high.device, (0, 2, 4), high.dtype)[:, None, None]
    away = (away - 6 * (away / 6).round()).abs()
    return _as_dtype(torch.stack((high - chroma * (away - 1).clamp(0, 1)).unbind(), 2), image.dtype)


def _lighting(image: Tensor, alpha: Sequence[Amount]) -> Tensor:
    if image.shape[2] == 1:
        return image
    shifts = [sum(map(mul, alpha, column)) for column in zip(*ROUNDED_COMPONENTS, strict=True)]
    return _mixed(image, 1.0, shifts=shifts)


def _not_negative(**attrs: float) -> None:
    for name, value in attrs.items():
        if not 0 <= value < float("inf"):
            raise ArgumentError(f"{name} must be finite and not negative, got {value}.")


def _drawn(draw: Callable[..., Tensor], count: int, data: Tensor) -> Sequence[Amount]:
    """On the host, where they are needed."""
    if has_values(data):
        return draw(count, device="cpu").tolist()
    return draw(count, device=data.device).unbind()


def _at_random(data: Tensor, change: Change, min_factor: float, max_factor: float) -> Tensor:
    expect_image(data)
    _not_negative(min_factor=min_factor, max_factor=max_factor)
    return change(data, min_factor + _drawn(torch.rand, 1, data)[0] * (max_factor - min_factor))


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
    draws = _drawn(torch.rand, 2 * len(changes), data)
    for index in sorted(range(len(changes)), key=draws.__getitem__):
        change, neutral, amount = changes[index]
        if amount > 0:
            data = change(data, neutral + amount * (2 * draws[len(changes) + index] - 1))
    return data


@operator("_image_adjust_lighting", aliasing=True)
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    """Add `alpha` times the three principal components of natural colours to an image on the scale 0 to 255."""
    expect_image(data)
    if len(alpha) != 3:
        raise ArgumentError(f"alpha must hold three numbers, got {alpha}.")
    return _lighting(data, alpha)


@operator("_image_random_lighting", random=True, aliasing=True)
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """adjust_lighting with each alpha drawn from a normal distribution around zero."""
    expect_image(data)
    _not_negative(alpha_std=alpha_std)
    return _lighting(data, [alpha_std * draw for draw in _drawn(torch.randn, 3, data)])
