"""Changing colours. As in MXNet, most of these overwrite a float image. Integers become a new float32 image."""

from __future__ import annotations

import random
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .._core.errors import ArgumentError
from .._ops.jitter import LUMA, stretch
from ..ndarray import NDArray
from ._augmenters import Augmenter, RandomOrderAug

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    Channels = NDArray | ArrayLike  # one number, or one for each channel


def _floats(src: NDArray) -> NDArray:
    return src.astype("float32") if np.dtype(src.dtype).kind in "biu" else src


def _rgb(owner: object, src: NDArray) -> NDArray:
    if src.shape[-1] != 3:
        raise ArgumentError(f"{type(owner).__name__} takes an image of shape (height, width, 3), got {src.shape}.")
    return _floats(src)


def _like(src: NDArray | np.ndarray, values: Channels) -> Any:
    """Numbers in a form that can be combined with the image."""
    if not isinstance(src, NDArray):
        return values.asnumpy() if isinstance(values, NDArray) else values
    if isinstance(values, NDArray):
        return values.as_in_context(src.context).astype(src.dtype, copy=False)
    return values if np.isscalar(values) else nd.array(values, src.context, src.dtype)


def _per_channel(src: NDArray, values: Channels) -> Any:
    """`_like`, spread along a row, since combining three numbers at a time is several times slower."""
    values = _like(src, values)
    if isinstance(values, NDArray) and src.ndim == 3 and values.shape == src.shape[2:]:
        return values.tile((src.shape[1], 1))
    return values


def color_normalize(src: NDArray, mean: Channels | None, std: Channels | None = None) -> NDArray:
    """`(src - mean) / std`, where either may be None."""
    src = _floats(src)
    if mean is not None:
        src -= _per_channel(src, mean)
    if std is not None:
        src /= _per_channel(src, std)
    return src


def _around_one(amount: float) -> float:
    return 1 + random.uniform(-amount, amount)


class BrightnessJitterAug(Augmenter):
    """Multiplies by a factor within `brightness` of 1."""

    brightness: float

    def __init__(self, brightness: float) -> None:
        self._remember(brightness=brightness)

    def __call__(self, src: NDArray) -> NDArray:
        src = _floats(src)
        src *= _around_one(self.brightness)
        return src


class ContrastJitterAug(Augmenter):
    """Scales the distance from the image's mean grey by a factor within `contrast` of 1."""

    contrast: float

    def __init__(self, contrast: float) -> None:
        self._remember(contrast=contrast)
        self.coef = nd.array([[LUMA]])

    def __call__(self, src: NDArray) -> NDArray:
        src, factor = _rgb(self, src), _around_one(self.contrast)
        stretch(src, nd.dot(src, _like(src, self.coef).reshape(3, 1)).mean(), factor)
        return src


class SaturationJitterAug(Augmenter):
    """Scales each pixel's distance from its own grey by a factor within `saturation` of 1."""

    saturation: float

    def __init__(self, saturation: float) -> None:
        self._remember(saturation=saturation)
        self.coef = nd.array([[LUMA]])

    def __call__(self, src: NDArray) -> NDArray:
        src, factor = _rgb(self, src), _around_one(self.saturation)
        mixture = factor * np.eye(3) + (1 - factor) * self.coef.asnumpy().reshape(3, 1)
        src[:] = nd.dot(src, _like(src, mixture))
        return src


class HueJitterAug(Augmenter):
    """Turns the colours around the grey axis of YIQ space, by up to `hue` half turns either way."""

    hue: float

    def __init__(self, hue: float) -> None:
        self._remember(hue=hue)
        self.tyiq = np.array([LUMA, (0.596, -0.274, -0.321), (0.211, -0.523, 0.311)])
        self.ityiq = np.array([(1, 0.956, 0.621), (1, -0.272, -0.647), (1, -1.107, 1.705)])

    def __call__(self, src: NDArray) -> NDArray:
        src, angle = _rgb(self, src), np.pi * random.uniform(-self.hue, self.hue)
        turn = np.eye(3)
        turn[1:, 1:] = [(np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))]
        return nd.dot(src, _like(src, (self.ityiq @ turn @ self.tyiq).T))


class ColorJitterAug(RandomOrderAug):
    """Jitters brightness, contrast and saturation in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        amounts = {BrightnessJitterAug: brightness, ContrastJitterAug: contrast, SaturationJitterAug: saturation}
        super().__init__([kind(amount) for kind, amount in amounts.items() if amount > 0])


class LightingAug(Augmenter):
    """Adds the principal components `eigvec`, each times its `eigval` and a normal number of deviation `alphastd`."""

    alphastd: float
    eigval: Channels
    eigvec: Channels

    def __init__(self, alphastd: float, eigval: Channels, eigvec: Channels) -> None:
        self._remember(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: NDArray) -> NDArray:
        src, amounts = _rgb(self, src), np.random.normal(0, self.alphastd, 3) * np.asarray(self.eigval)
        src += _per_channel(src, np.asarray(self.eigvec) @ amounts)
        return src


class ColorNormalizeAug(Augmenter):
    """Applies `color_normalize`."""

    def __init__(self, mean: Channels | None, std: Channels | None) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = (x if x is None or isinstance(x, NDArray) else nd.array(x) for x in (mean, std))

    def __call__(self, src: NDArray) -> NDArray:
        return color_normalize(src, self.mean, self.std)


class RandomGrayAug(Augmenter):
    """Makes all three channels the same grey, with probability `p`."""

    p: float

    def __init__(self, p: float) -> None:
        self._remember(p=p)
        self.mat = nd.array([[share] * 3 for share in (0.21, 0.72, 0.07)])

    def __call__(self, src: NDArray) -> NDArray:
        if random.random() >= self.p:
            return src
        src = _rgb(self, src)
        return nd.dot(src, _like(src, self.mat))
