"""Moving the pixels of one image, uint8 of shape (height, width, channels). The heavy steps release the GIL."""

from __future__ import annotations

import math
import random

import numpy as np
import torch

from .._ops.image_resampling import AREA, CUBIC, LANCZOS, LINEAR, NEAREST, resample

BY_DIRECTION, AT_RANDOM = 9, 10
METHODS = (NEAREST, LINEAR, CUBIC, AREA, LANCZOS, BY_DIRECTION, AT_RANDOM)


def _method(method: int, old: tuple[int, ...], height: int, width: int, rng: random.Random) -> int:
    if method == BY_DIRECTION:
        return CUBIC if height > old[0] and width > old[1] else AREA if height < old[0] and width < old[1] else LINEAR
    return rng.randrange(5) if method == AT_RANDOM else method


def resize(image: np.ndarray, height: int, width: int, method: int, rng: random.Random) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    method = _method(method, image.shape, height, width, rng)
    batch = torch.from_numpy(np.require(image, requirements=["C", "W"]))[None]
    if method not in (LINEAR, CUBIC):
        return resample(batch, height, width, method)[0].numpy()
    mode = "bilinear" if method == LINEAR else "bicubic"
    resized = torch.nn.functional.interpolate(batch.permute(0, 3, 1, 2), (height, width), mode=mode)
    return resized[0].numpy().transpose(1, 2, 0)


def with_shorter_side(size: tuple[int, int], side: int) -> tuple[int, int]:
    """The height and width that the argument `resize` gives an image."""
    return (side * size[0] // min(size), side * size[1] // min(size)) if side > 0 else size


def window(image: np.ndarray, top: int, left: int, height: int, width: int, fill: int) -> np.ndarray:
    """A rectangle of an image, filled where it reaches beyond the edges."""
    inside = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if inside.shape[:2] == (height, width):
        return inside
    result = np.empty((height, width, image.shape[2]), np.uint8)
    result.fill(fill)
    down, across = max(-top, 0), max(-left, 0)
    result[down : down + inside.shape[0], across : across + inside.shape[1]] = inside
    return result


def source_of(inverse: tuple[float, ...], height: int, width: int) -> tuple[int, int, int, int]:
    """The top, left, height and width of the rectangle that `warp` reads."""
    a, b, c, d, e, f = inverse
    top, left = f + min(d * width, 0) + min(e * height, 0), c + min(a * width, 0) + min(b * height, 0)
    rows, columns = abs(d * width) + abs(e * height), abs(a * width) + abs(b * height)
    return math.floor(top) - 2, math.floor(left) - 2, math.ceil(rows) + 6, math.ceil(columns) + 6


def warp(
    image: np.ndarray, inverse: tuple[float, ...], height: int, width: int, fill: int, method: int, rng: random.Random
) -> np.ndarray:
    """The pixel at (x, y) comes from (a x + b y + c, d x + e y + f), where `inverse` is (a, b, c, d, e, f)."""
    a, b, c, d, e, f = inverse
    method = _method(method, image.shape, height, width, rng)
    top, left, rows, columns = source_of(inverse, height, width)
    image = image[max(top, 0) : max(top + rows, 0), max(left, 0) : max(left + columns, 0)]
    if not image.size:
        return np.full((height, width, image.shape[2]), fill, np.uint8)
    source = image.transpose(2, 0, 1).astype(np.float32, order="C")
    source -= fill  # torch pads with zeros
    grid = np.empty((1, height, width, 2), np.float32)
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    for axis, (by_x, by_y, start) in enumerate(((a, b, c - max(left, 0)), (d, e, f - max(top, 0)))):
        unit = 2 / image.shape[1 - axis]  # torch's coordinates run from -1 to 1 between the outer edges
        np.add(x * (by_x * unit), y * (by_y * unit) + ((start + 0.5) * unit - 1), out=grid[0, :, :, axis])
    mode = {NEAREST: "nearest", CUBIC: "bicubic", LANCZOS: "bicubic"}.get(method, "bilinear")
    arguments = torch.from_numpy(source)[None], torch.from_numpy(grid)
    result = torch.nn.functional.grid_sample(*arguments, mode, align_corners=False)[0].numpy()
    result += fill + 0.5
    return (result.clip(0, 255) if mode == "bicubic" else result).astype(np.uint8).transpose(1, 2, 0)
