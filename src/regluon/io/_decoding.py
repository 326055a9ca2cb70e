"""Decoding an image no further than it is needed, into memory that is used again.

Pixels are uint8 of shape (height, width, channels). Colour comes with a fourth byte, because that is how Pillow's
decoder writes it and how torch's resizing reads it fastest.
"""

from __future__ import annotations

import contextlib
import functools
import io
import re
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._formats import images

_SEGMENT = struct.Struct(">BBHBHHB")  # a marker and its length; for a frame, then the bits, size and components
_EXIF, _BASELINE, _FRAMES = 0xE1, 0xC0, (0xC0, 0xC1, 0xC2)
_OTHER_SEGMENTS = frozenset((0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)))
_TURNED = re.compile(rb"\x01\x12\0(?!\x03\0\0\0\x01\0\x01)|\x12\x01(?!\x03\0\x01\0\0\0\x01\0).\0", re.DOTALL)
_LARGEST = 1 << 26  # pixels; above this, Pillow's guard against decompression bombs has its say
_NO_HEADER = b"\0", None
_THUMBNAIL = 64  # rows. Of so few, leaving some out saves less than it costs
_MARGIN = 8  # rows, since colour is interpolated between them


class _Frame(NamedTuple):
    height: int
    width: int
    position: int


def _may_turn(segment: bytes) -> bool:
    """Whether it has the bytes of an orientation tag other than "upright", in either byte order."""
    return _TURNED.search(segment) is not None


def _frame(content: bytes) -> _Frame | None:
    """The header of an ordinary, complete JPEG. Anything else gives None."""
    if not (content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")):
        return None
    header, frame = _canvas.previous
    if not content.startswith(header):  # thumbnails have one size and one quality, as a rule
        frame = _first_frame(content)
        _canvas.previous = (content[: frame.position + _SEGMENT.size], frame) if frame else _NO_HEADER
    return frame


def _first_frame(content: bytes) -> _Frame | None:
    position, last = 2, len(content) - _SEGMENT.size
    while position <= last:
        start, marker, length, bits, height, width, components = _SEGMENT.unpack_from(content, position)
        if start != 0xFF or length < 2 or (marker == _EXIF and _may_turn(content[position : position + 2 + length])):
            break
        if marker not in _OTHER_SEGMENTS:
            ordinary = marker in _FRAMES and bits == 8 and components in (1, 3) and 0 < width * height < _LARGEST
            return _Frame(height, width, position) if ordinary else None
        position += 2 + length
    return None


class _Canvas(threading.local):
    """A thread's memory to decode into. Fresh memory would cost a page fault for every thousand pixels."""

    def __init__(self) -> None:
        self.memory = np.empty(0, np.uint8)
        self.latest: tuple[Any, ...] = (None,)
        self.previous: tuple[bytes, _Frame | None] = _NO_HEADER

    def decode(self, content: bytes, frame: _Frame, rows: int, grey: bool) -> np.ndarray:
        if self.latest[0] != (key := (frame.height, frame.width, rows, grey)):
            from PIL import Image

            mode = "L" if grey else "RGBX"
            size = frame.height * frame.width * len(mode)
            if not size <= len(self.memory) <= max(8 * size, 1 << 24):
                self.memory = np.zeros(size, np.uint8)
            pixels = self.memory[:size].reshape(frame.height, frame.width, -1)
            self.latest = key, pixels, Image.frombuffer(mode, (frame.width, rows), pixels, "raw", mode, 0, 1)
        if rows < frame.height:  # the decoder skips whatever follows the height that the header gives
            at = frame.position + 5
            content = content[:at] + rows.to_bytes(2, "big") + content[at + 2 :]
        _, pixels, image = self.latest
        image.frombytes(content, "jpeg", "L" if grey else "RGB", "")
        return pixels


_canvas = _Canvas()


@functools.cache
def decodes_in_place() -> bool:
    """Pillow does not promise to write through to a buffer, so try it once."""
    from PIL import Image

    file = io.BytesIO()
    Image.frombytes("RGB", (8, 4), bytes(range(50, 146))).save(file, "JPEG")
    content = file.getvalue()
    with contextlib.suppress(OSError, TypeError, ValueError):
        if frame := _frame(content):
            return np.array_equal(_Canvas().decode(content, frame, 4, False)[..., :3], images.decode(content))
    return False


def _decode_any(content: bytes, channels: int, name: str) -> np.ndarray:
    flag = {1: images.GREY, 3: images.COLOR, 4: images.UNCHANGED}[channels]
    pixels = images.decode(content, flag, name=name, upright=channels < 4)  # as in MXNet, after a JFIF segment too
    if pixels.dtype != np.uint8:
        pixels = images.decode(content, name=name, upright=False)
    if channels == 1 or pixels.shape[2] == 4:
        return pixels
    opaque = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    for channel in range(3):
        opaque[..., channel] = pixels[..., channel % pixels.shape[2]]
    return opaque


class Picture:
    """An encoded image whose `size` (height, width) is known. `name` is called for errors."""

    def __init__(self, content: bytes, channels: int, name: Callable[[], str]) -> None:
        self._content, self._channels, self._name = content, channels, name
        self._frame = _frame(content) if channels < 4 and decodes_in_place() else None
        if self._frame:
            self.size = self._frame.height, self._frame.width
        else:
            self._pixels = _decode_any(content, channels, name())
            self.size = self._pixels.shape[0], self._pixels.shape[1]

    def pixels(self, rows: int | None = None) -> np.ndarray:
        """The whole image, of which only the first `rows` need be right. It lasts until this thread's next picture."""
        if not (frame := self._frame):
            return self._pixels
        partial = rows is not None and frame.height > _THUMBNAIL and self._content[frame.position + 1] == _BASELINE
        rows = min(max(rows or 0, 0) + _MARGIN, frame.height) if partial else frame.height
        try:
            return _canvas.decode(self._content, frame, rows, self._channels == 1)
        except (OSError, ValueError):
            return _decode_any(self._content, self._channels, self._name())  # which explains the damage
