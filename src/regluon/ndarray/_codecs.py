"""Arrays from image files. These are not operators: no graph could hold them, in MXNet either."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any

import numpy as np
import torch

from .._core.context import CPU
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from .._formats import images
from .._formats.files import Path
from .._frontend.namespaces import builds_symbols, convenience
from .._ops.attributes import parse_bool, parse_int
from .._ops.registry import left_out
from . import _dispatch
from ._array import NDArray
from ._interceptors import not_compilable
from ._numpy import in_mode

Encoded = bytes | bytearray | memoryview | NDArray | np.ndarray  # the content of an image file


def wrap(values: np.ndarray) -> NDArray:
    """An array that takes over a NumPy array which nothing else holds."""
    return NDArray(torch.from_numpy(np.require(values, requirements=("C", "W"))), CPU)


def as_bytes(buf: Encoded) -> bytes:
    if isinstance(buf, (bytes, bytearray, memoryview)):
        return bytes(buf)
    if isinstance(buf, (NDArray, np.ndarray)):
        return (buf.asnumpy() if isinstance(buf, NDArray) else buf).astype(np.uint8, copy=False).tobytes()
    advice = " To read a file, use mx.image.imread." if isinstance(buf, (str, os.PathLike)) else ""
    raise ArgumentError(f"imdecode takes the bytes of an image file, got {type(buf).__name__}.{advice}")


def _options(flag: object, to_rgb: object) -> tuple[int, bool]:
    not_compilable("it decodes an image")
    try:
        if (number := parse_int(flag)) >= 0:
            return number, parse_bool(to_rgb)
    except ArgumentError:
        pass
    raise ArgumentError(f"flag must be 0 (grey) or 1 (colour) and to_rgb True or False, got {flag!r} and {to_rgb!r}.")


def _delivered(pixels: np.ndarray, out: NDArray | None) -> NDArray:
    if out is not None and not isinstance(out, NDArray):
        raise ArgumentTypeError(f"out must be an NDArray, got {type(out).__name__}.")
    return in_mode(wrap(pixels)) if out is None else _dispatch.write(out, wrap(pixels))


def decode(buf: Encoded, flag: int, to_rgb: bool, out: NDArray | None) -> NDArray:
    """The uint8 (height, width, channels) pixels in an image file's bytes. With `flag=0` they are grey."""
    return _delivered(images.decode(as_bytes(buf), *_options(flag, to_rgb)), out)


def read(filename: Path, flag: int, to_rgb: bool, out: NDArray | None) -> NDArray:
    """The uint8 (height, width, channels) pixels of an image file. With `flag=0` they are grey."""
    return _delivered(images.read(filename, *_options(flag, to_rgb)), out)


def _refuse_symbols(F: ModuleType, name: str) -> None:
    if builds_symbols(F):
        raise UnsupportedError(left_out(name))


@convenience("_internal._cvimdecode")
def _cvimdecode(
    F: ModuleType, buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """What `mx.image.imdecode` does."""
    _refuse_symbols(F, "_cvimdecode")
    return decode(buf, flag, to_rgb, out)


@convenience("_internal._cvimread")
def _cvimread(
    F: ModuleType,
    filename: Any,
    flag: int = 1,
    to_rgb: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """What `mx.image.imread` does."""
    _refuse_symbols(F, "_cvimread")
    return read(filename, flag, to_rgb, out)


def imdecode(
    str_img: Encoded,
    clip_rect: tuple[int, int, int, int] = (0, 0, 0, 0),
    out: NDArray | None = None,
    index: int = 0,
    channels: int = 3,
    mean: NDArray | None = None,
) -> NDArray:
    """An image file's bytes as float32 (channels, height, width), blue first. `mx.image.imdecode` is the newer way.

    The image is cut to `clip_rect`, which is (x0, y0, x1, y1), and `mean` is subtracted. If `out` is a batch, the
    image goes to `out[index]`.
    """
    if channels not in (1, 3):
        raise ArgumentError(f"imdecode: channels must be 1 or 3, got {channels!r}.")
    pixels = images.decode(as_bytes(str_img), *_options(channels == 3, False))
    if any(clip_rect):
        (x0, y0, x1, y1), (height, width) = clip_rect, pixels.shape[:2]
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            raise ArgumentError(f"imdecode: clip_rect {clip_rect} is not inside the image of {width} by {height}.")
        pixels = pixels[y0:y1, x0:x1]
    result = wrap(pixels.transpose(2, 0, 1).astype(np.float32))
    if mean is not None:
        result = result - mean
    if out is None:
        return result
    out[index if out.ndim == 4 else slice(None)] = result
    return out
