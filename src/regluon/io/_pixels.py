"""Decoding and moving the pixels of one image. The heavy steps release the GIL, and none starts threads of its own.

An image is uint8 of shape (height, width, 1 or 4). Colour always has a fourth byte, because that is how Pillow's
decoder writes it and how torch's resizing reads it.
"""

from __future__ import annotations

import contextlib
import functools
import io
import random
import struct

import numpy as np
import torch

from .._formats import images
from .._ops.image_resampling import AREA, CUBIC, LANCZOS, LINEAR, NEAREST, resample

BY_DIRECTION, AT_RANDOM = 9, 10
METHODS = (NEAREST, LINEAR, CUBIC, AREA, LANCZOS, BY_DIRECTION, AT_RANDOM)
_SEGMENT = struct.Struct(">BBHBHHB")  # a marker and its length; for a frame, then the bits, size and components
_FRAMES = (0xC0, 0xC1, 0xC2)
_OTHER_SEGMENTS = frozenset((0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)))
_LARGEST = 1 << 26  # pixels; above this, Pillow's guard against decompression bombs has its say


def _jpeg_size(content: bytes) -> tuple[int, int] | None:
    """The width and height of an ordinary, complete JPEG. Anything else gives None."""
    if not (content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")):
        return None
    position = 2
    while position + _SEGMENT.size <= len(content):
        start, marker, length, bits, height, width, components = _SEGMENT.unpack_from(content, position)
        if start == 0xFF and marker in _FRAMES:
            return (width, height) if bits == 8 and components in (1, 3) and 0 < width * height < _LARGEST else None
        if start != 0xFF or marker not in _OTHER_SEGMENTS or length < 2:
            return None
        if marker == 0xE1 and content.startswith(b"Exif", position + 4):  # it may have to be turned upright
            return None
        position += 2 + length
    return None


def _decode_in_place(content: bytes, size: tuple[int, int], grey: bool) -> np.ndarray:
    """Decode straight into an array, which saves parsing the header in Python and two copies."""
    from PIL import Image

    pixels = np.empty((size[1], size[0], 1 if grey else 4), np.uint8)
    mode = "L" if grey else "RGBX"
    Image.frombuffer(mode, size, pixels.data, "raw", mode, 0, 1).frombytes(content, "jpeg", mode.rstrip("X"), "")
    return pixels


@functools.cache
def _decodes_in_place() -> bool:
    """Pillow does not promise to write through to a buffer, so try it once."""
    from PIL import Image

    file = io.BytesIO()
    Image.frombytes("RGB", (8, 4), bytes(range(50, 146))).save(file, "JPEG")
    try:
        found = _decode_in_place(file.getvalue(), (8, 4), grey=False)
    except (OSError, TypeError, ValueError):
        return False
    return np.array_equal(found[..., :3], images.decode(file.getvalue()))


def decode_quickly(content: bytes, channels: int) -> np.ndarray | None:
    """An ordinary JPEG's pixels. None leaves the image, or the explanation of its damage, to `decode`."""
    if channels < 4 and (size := _jpeg_size(content)) and _decodes_in_place():
        with contextlib.suppress(OSError, ValueError):
            return _decode_in_place(content, size, channels == 1)
    return None


def decode(content: bytes, channels: int, name: str) -> np.ndarray:
    pixels = images.decode(content, {1: images.GREY, 3: images.COLOR, 4: images.UNCHANGED}[channels], name=name)
    if pixels.dtype != np.uint8:
        pixels = images.decode(content, name=name)
    if channels == 1 or pixels.shape[2] == 4:
        return pixels
    opaque = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    for channel in range(3):
        opaque[..., channel] = pixels[..., channel % pixels.shape[2]]
    return opaque


def _method(method: int, old: tuple[int, ...], height: int, width: int, rng: random.Random) -> int:
    if method == BY_DIRECTION:
        return CUBIC if height > old[0] and width > old[1] else AREA if height < old[0] and width < old[1] else LINEAR
    return rng.randrange(5) if method == AT_RANDOM else method


def resize(image: np.ndarray, height: int, width: int, method: int, rng: random.Random) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    method = _method(method, image.shape, height, width, rng)
    batch = torch.from_numpy(np.require(image, requirements="CW"))[None]
    if method not in (LINEAR, CUBIC):
        return resample(batch, height, width, method)[0].numpy()
    mode = "bilinear" if method == LINEAR else "bicubic"
    resized = torch.nn.functional.interpolate(batch.permute(0, 3, 1, 2), (height, width), mode=mode)
    return resized[0].numpy().transpose(1, 2, 0)


def resize_shorter_side(image: np.ndarray, size: int, method: int, rng: random.Random) -> np.ndarray:
    height, width = image.shape[:2]
    shorter = min(height, width)
    return resize(image, size * height // shorter, size * width // shorter, method, rng)


def window(image: np.ndarray, top: int, left: int, height: int, width: int, fill: int) -> np.ndarray:
    """A rectangle of an image, filled where it reaches beyond the edges."""
    inside = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if inside.shape[:2] == (height, width):
        return inside
    result = np.full((height, width, image.shape[2]), fill, np.uint8)
    down, across = max(-top, 0), max(-left, 0)
    result[down : down + inside.shape[0], across : across + inside.shape[1]] = inside
    return result


def warp(
    image: np.ndarray, inverse: tuple[float, ...], height: int, width: int, fill: int, method: int, rng: random.Random
) -> np.ndarray:
    """The pixel at (x, y) comes from (a x + b y + c, d x + e y + f), where `inverse` is (a, b, c, d, e, f)."""
    from PIL import Image

    a, b, c, d, e, f = inverse
    centred = (a, b, c + (1 - a - b) / 2, d, e, f + (1 - d - e) / 2)  # Pillow counts from a pixel's corner
    filters = {NEAREST: Image.Resampling.NEAREST, CUBIC: Image.Resampling.BICUBIC, LANCZOS: Image.Resampling.BICUBIC}
    chosen = filters.get(_method(method, image.shape, height, width, rng), Image.Resampling.BILINEAR)
    mode = "L" if image.shape[2] == 1 else "RGBX"
    source = Image.frombuffer(mode, image.shape[1::-1], np.ascontiguousarray(image).data, "raw", mode, 0, 1)
    result = source.transform((width, height), Image.Transform.AFFINE, centred, chosen, fillcolor=(fill,) * len(mode))
    return np.asarray(result).reshape(height, width, -1)
