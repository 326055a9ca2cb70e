"""Changing the colours of one RGB or grey image of shape (height, width, channels).

Results have the image's dtype. Integers are truncated and held within their range; floats are not clipped.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Floats
from .image_geometry import expect_image
from .registry import operator

Change = Callable[[Tensor, Tensor], Tensor]
_LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours (Krizhevsky et al., 2012), each scaled by its eigenvalue.
_COMPONENTS = (
    (-31.47355, -32.211166, -32.366455),
    (3.4478447, -0.021573, -3.330871),
    (0.4602332, -0.934472, 0.4825044),
)


def _brightness(image: Tensor, factor: Tensor) -> Tensor:
    return image * factor


def _contrast(image: Tensor, factor: Tensor) -> Tensor:
    means = image.mean(0).mean(0)  # one axis at a time is several times faster
    grey = (means * image.new_tensor(_LUMA)).sum() if len(means) == 3 else means[0]
    return (image * factor).add_((1 - factor) * grey)


def _saturation(image: Tensor, factor: Tensor) -> Tensor:
    if image.shape[2] == 1:
        return image
    # MXNet's grey here is blue's share of the luma alone. Training recipes were tuned with it, so it stays.
    grey = image.new_tensor((0, 0, _LUMA[2]))[:, None]
    return image @ (torch.eye(3, dtype=image.dtype, device=image.device) * factor + grey * (1 - factor))


def _hue(image: Tensor, turns: Tensor) -> Tensor:
    """Turning the hue keeps each pixel's largest and smallest value."""
    if image.shape[2] == 1:
        return image
    red, green, blue = image.permute(2, 0, 1).contiguous()
    high = red.maximum(green).maximum(blue)
    chroma = high - red.minimum(green).minimum(blue)
    around = torch.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(red == high, green - blue, around) / (chroma + (chroma == 0)) + 6 * turns
    # How far the new hue lies from each primary, in sixths of the circle.
    away = sixths - image.new_tensor((0, 2, 4))[:, None, None]
    away = (away - 6 * (away / 6).round()).abs()
    return torch.stack((high - chroma * (away - 1).clamp(0, 1)).unbind(), 2)


def _lighting(image: Tensor, alpha: Tensor) -> Tensor:
    if image.shape[2] == 1:
        return image
    shift = (alpha[:, None] * alpha.new_tensor(_COMPONENTS)).sum(0)
    return (image.flatten(1) + shift.repeat(image.shape[1])).reshape(image.shape)  # long rows vectorise


def _changed(data: Tensor, change: Change, amount: Tensor) -> Tensor:
    result = change(data if data.dtype is torch.float64 else data.float(), amount)
    if not data.is_floating_point() and data.dtype is not torch.bool:
        limits = torch.iinfo(data.dtype)
        if limits.bits < 32:  # torch converts to int32 much faster than straight to bytes
            result = result.clamp_(limits.min, limits.max).int()
    return result.to(data.dtype)


def _not_negative(**attrs: float) -> None:
    for name, value in attrs.items():
        if not 0 <= value < float("inf"):
            raise ArgumentError(f"{name} must be finite and not negative, got {value}.")


def _uniform(low: float, high: float, data: Tensor) -> Tensor:
    return torch.rand((), device=data.device) * (high - low) + low


def _at_random(data: Tensor, change: Change, min_factor: float, max_factor: float) -> Tensor:
    expect_image(data)
    _not_negative(min_factor=min_factor, max_factor=max_factor)
    return _changed(data, change, _uniform(min_factor, max_factor, data))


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
    for index in torch.randperm(len(changes), device=data.device).tolist():
        change, neutral, amount = changes[index]
        if amount > 0:
            data = _changed(data, change, _uniform(neutral - amount, neutral + amount, data))
    return data


@operator("_image_adjust_lighting", aliasing=True)
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    """Add `alpha` times the three principal components of natural colours to an image on the scale 0 to 255."""
    expect_image(data)
    if len(alpha) != 3:
        raise ArgumentError(f"alpha must hold three numbers, got {alpha}.")
    return _changed(data, _lighting, torch.tensor(alpha, device=data.device))


@operator("_image_random_lighting", random=True, aliasing=True)
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """adjust_lighting with each alpha drawn from a normal distribution around zero."""
    expect_image(data)
    _not_negative(alpha_std=alpha_std)
    return _changed(data, _lighting, torch.randn(3, device=data.device) * alpha_std)
