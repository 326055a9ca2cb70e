"""Resizing, cropping, padding and rotating. A size is (width, height), and a box is (x, y, width, height).

Random choices come from Python's and NumPy's generators, in MXNet's order, so a seed picks the same crops.
"""

from __future__ import annotations

import math
import numbers
import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError, warn
from .._ops.image_resampling import AREA, CUBIC, LANCZOS, LINEAR, NEAREST
from ..ndarray import NDArray

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Size = Sequence[int]
Box = tuple[int, int, int, int]
_BY_DIRECTION, _ANY = 9, 10
_CROP_ATTEMPTS = 10


def _get_interp_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """The method that `interp` stands for. `sizes` are the old height and width, and then the new."""
    if interp == _ANY:
        return random.randint(NEAREST, LANCZOS)
    if interp == _BY_DIRECTION:
        if not sizes:
            return CUBIC
        growth = (sizes[2] - sizes[0], sizes[3] - sizes[1])
        return CUBIC if min(growth) > 0 else AREA if max(growth) < 0 else LINEAR
    if interp not in range(NEAREST, LANCZOS + 1):
        raise ArgumentError(
            "interp must be 0 (nearest), 1 (bilinear), 2 (bicubic), 3 (area), 4 (Lanczos), 9 (to suit the change of "
            f"size) or 10 (any of them), got {interp!r}."
        )
    return interp


def extent(src: object) -> tuple[int, int]:
    """An image's width and height."""
    shape = getattr(src, "shape", None)
    if shape is None:
        raise ArgumentTypeError(f"An image must be an NDArray, got {type(src).__name__}. Read it with mx.image.imread.")
    if len(shape) != 3 or not shape[0] or not shape[1]:
        raise ArgumentError(f"An image must have shape (height, width, channels) and some pixels, got {shape}.")
    return shape[1], shape[0]


def _sides(size: Size) -> tuple[int, int]:
    try:
        width, height = size
        if width > 0 and height > 0:
            return width, height
    except (TypeError, ValueError):
        pass
    raise ArgumentError(f"size must be a positive (width, height), got {size!r}.")


def imresize(src: NDArray, w: int, h: int, *args: Any, **kwargs: Any) -> NDArray:
    """Resize to `w` by `h`. `interp` is 0 (nearest), 1 (bilinear, the default), 2 (bicubic), 3 (area), 4 (Lanczos)."""
    return nd._internal._cvimresize(src, w, h, *args, **kwargs)


def resized(src: NDArray, size: Size, interp: int) -> NDArray:
    """`imresize`, where `interp` may also be 9 or 10."""
    width, height = _sides(size)
    method = _get_interp_method(interp, (*extent(src)[::-1], height, width))
    return nd._internal._cvimresize(src, w=width, h=height, interp=method)


def copyMakeBorder(src: NDArray, *args: Any, **kwargs: Any) -> NDArray:
    """Add `top`, `bot`, `left` and `right` pixels. `type` is 0 (`value`, or `values` for each channel), 1 (the edge
    repeated), 2 (mirrored), 3 (wrapped around) or 4 (mirrored without repeating the edge)."""
    return nd._internal._cvcopyMakeBorder(src, *args, **kwargs)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """`size`, shrunk in proportion if it does not fit within `src_size`."""
    width: float
    height: float
    (most_width, most_height), (width, height) = src_size, _sides(size)
    if height > most_height:
        width, height = width * most_height / height, most_height
    if width > most_width:
        width, height = most_width, height * most_width / width
    return max(int(width), 1), max(int(height), 1)


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Resize in proportion, so that the shorter side is `size`."""
    if not isinstance(size, numbers.Real):
        raise ArgumentTypeError(f"resize_short takes one length, got {size!r}. For a width and a height, use imresize.")
    sides = extent(src)
    return resized(src, [side * size // min(sides) for side in sides], interp)


def fixed_crop(src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2) -> NDArray:
    """The part of a box that lies in the image, resized to `size` if the box has another."""
    part = src[y0 : y0 + h, x0 : x0 + w]
    if 0 in part.shape[:2]:
        raise ArgumentError(f"The crop {(x0, y0, w, h)} selects nothing from an image of shape {src.shape}.")
    return part if size is None or _sides(size) == (w, h) else resized(part, size, interp)


def _crop(src: NDArray, box: Box, size: Size, interp: int) -> tuple[NDArray, Box]:
    return fixed_crop(src, *box, size, interp), box


def _anywhere(width: int, height: int, within: Size) -> Box:
    return random.randint(0, within[0] - width), random.randint(0, within[1] - height), width, height


def random_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """A crop of `size` from anywhere, and its box. From a smaller image, the largest crop of that shape, enlarged."""
    whole = extent(src)
    return _crop(src, _anywhere(*scale_down(whole, size), whole), size, interp)


def center_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """`random_crop`, but from the middle."""
    whole = extent(src)
    width, height = scale_down(whole, size)
    return _crop(src, ((whole[0] - width) // 2, (whole[1] - height) // 2, width, height), size, interp)


def least_area(
    owner: str, area: float | Sequence[float], extra: Mapping[str, float | Sequence[float]]
) -> float | Sequence[float]:
    """`area`, or `min_area`, which it was once called."""
    if unknown := extra.keys() - {"min_area"}:
        raise UsageError(f"{owner} has no argument {unknown.pop()!r}.")
    if extra:
        warn(f"{owner}: min_area is now called area.", DeprecationWarning)
    return extra.get("min_area", area)


def random_size_crop(
    src: NDArray,
    size: Size,
    area: float | Sequence[float],
    ratio: Sequence[float],
    interp: int = 2,
    **kwargs: float | Sequence[float],
) -> tuple[NDArray, Box]:
    """A random crop resized to `size`, and its box. If ten tries do not fit, `center_crop`.

    `area` is the least share of the image, or a range of shares. `ratio` is a range of width / height.
    """
    area, whole = least_area("random_size_crop", area, kwargs), extent(src)
    shares: Any = (area, 1.0) if isinstance(area, numbers.Real) else area
    if len(shares) != 2 or min(shares) < 0 or len(ratio) != 2 or min(ratio) <= 0:
        raise ArgumentError(f"area and ratio must be ranges of positive numbers, got {area!r} and {ratio!r}.")
    for _ in range(_CROP_ATTEMPTS):
        pixels = random.uniform(*shares) * (whole[0] * whole[1])
        stretch = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        width, height = (max(round(math.sqrt(square)), 1) for square in (pixels * stretch, pixels / stretch))
        if width <= whole[0] and height <= whole[1]:
            return _crop(src, _anywhere(width, height, whole), size, interp)
    return center_crop(src, size, interp)


def _check_rotation(src: object, degrees: Any, zoom_in: bool, zoom_out: bool) -> None:
    if zoom_in and zoom_out:
        raise ArgumentError("Choose zoom_in or zoom_out, not both.")
    if not isinstance(src, NDArray) or src.dtype != np.float32:
        found = np.dtype(src.dtype).name if isinstance(src, NDArray) else type(src).__name__
        raise ArgumentTypeError(f"Rotation takes a float32 NDArray, got {found}. Rotate after ToTensor.")
    if src.ndim not in (3, 4):
        raise ArgumentError(f"Rotation takes (channels, height, width) or a batch of those, got shape {src.shape}.")
    if not isinstance(degrees, numbers.Real):
        if src.ndim == 3:
            raise ArgumentTypeError(f"One image takes one number as its angle, got {type(degrees).__name__}.")
        if len(degrees) != len(src):
            raise ArgumentError(f"A batch of {len(src)} images takes one angle or as many, got {len(degrees)}.")


def imrotate(
    src: NDArray, rotation_degrees: NDArray | ArrayLike, zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Turn a float32 (channels, height, width) image, or a batch with an angle for each, anticlockwise.

    The corners are cut off and the gaps are zero, unless `zoom_in` leaves no gap or `zoom_out` cuts nothing off.
    """
    _check_rotation(src, rotation_degrees, zoom_in, zoom_out)
    batch = src if src.ndim == 4 else src.expand_dims(0)
    count, _, height, width = batch.shape
    if not isinstance(rotation_degrees, NDArray):
        rotation_degrees = nd.array(np.broadcast_to(rotation_degrees, count), src.context)
    angles = nd.radians(rotation_degrees.as_in_context(src.context).astype("float32")).reshape(count, 1, 1)
    cos, sin = angles.cos(), angles.sin()
    if zoom_in or zoom_out:
        spread = cos.abs() + sin.abs() * max(width / height, height / width)  # of the turned image's bounding box
        cos, sin = (cos * spread, sin * spread) if zoom_out else (cos / spread, sin / spread)
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    x = (nd.arange(width, ctx=src.context) - middle_x).reshape(1, 1, width)
    y = (nd.arange(height, ctx=src.context) - middle_y).reshape(1, height, 1)
    sources = (x * cos - y * sin) / (middle_x or 1), (x * sin + y * cos) / (middle_y or 1)
    return nd.BilinearSampler(batch, nd.stack(*sources, axis=1)).reshape(src.shape)


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """`imrotate`, by an angle drawn uniformly for each image."""
    low, high = angle_limits
    angles = np.random.uniform(low, high, len(src) if getattr(src, "ndim", 0) == 4 else None)
    return imrotate(src, angles, zoom_in, zoom_out)
