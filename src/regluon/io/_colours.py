"""Changes of colour, in place, to float32 images of shape (count, channels, height, width) that hold whole bytes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._ops.jitter import EIGENVALUES, EIGENVECTORS, LUMA, grey_of, stretch

# MXNet's iterators weighed blue as if it were red, and models were trained on that.
_GREY = np.array(LUMA[::-1], np.float32)
_COMPONENTS = np.array(EIGENVECTORS) * EIGENVALUES


def to_bytes(planes: np.ndarray) -> None:
    np.rint(planes, out=planes).clip(0, 255, out=planes)


def brightness(image: np.ndarray, factor: float) -> None:
    """Like the next two, this takes one image."""
    image *= factor


def contrast(image: np.ndarray, factor: float) -> None:
    stretch(image, grey_of(image.mean((1, 2)), _GREY), factor)


def saturation(image: np.ndarray, factor: float) -> None:
    stretch(image, grey_of(image, _GREY), factor)


def add_lighting(planes: np.ndarray, amounts: Sequence[Sequence[float]]) -> None:
    planes += (np.array(amounts)[:, None] * _COMPONENTS).sum(2).astype(np.float32)[:, :, None, None]
    np.floor(planes, out=planes).clip(0, 255, out=planes)


def shift_hls(planes: np.ndarray, shifts: Sequence[Sequence[int]]) -> None:
    """Add to each image's hue (0 to 180), lightness and saturation (0 to 255). All three stop at their limits."""
    by_hue, by_lightness, by_saturation = np.array(shifts, np.float32).T[:, :, None, None]
    red, green, blue = planes.swapaxes(0, 1)
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    chroma, total = high - low, high + low
    # Without branches, which are slow: the distance from red in sixths of a turn, and then the side that it is on.
    hue = (high - red + green + blue - 2 * low) / np.maximum(chroma, 1)
    hue = 3 + np.copysign(3 - hue, blue - green - 0.5)
    hue = (hue + by_hue / 30).clip(0, 6)
    strength = (chroma / np.maximum(255 - abs(total - 255), 1) + by_saturation / 255).clip(0, 1)
    lightness = (total / 2 + by_lightness).clip(0, 255)
    strength *= np.minimum(lightness, 255 - lightness)
    for plane, centre, sign in ((red, 3, -1), (green, 2, 1), (blue, 4, 1)):
        share = (3 - 2 * abs(hue - centre)).clip(-1, 1)
        share *= strength
        (np.add if sign > 0 else np.subtract)(lightness, share, out=plane)
    to_bytes(planes)
