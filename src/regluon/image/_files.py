"""Reading images."""

from __future__ import annotations

import numpy as np

from .._formats.files import Path
from ..ndarray import NDArray, _codecs


def imread(
    filename: Path, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """A file's pixels as uint8 (height, width, channels). `flag=0` makes them grey; `to_rgb=False` puts blue first."""
    return _codecs.read(filename, flag, to_rgb, out)


def imdecode(
    buf: bytes | bytearray | memoryview | np.ndarray | NDArray,
    flag: int = 1,
    to_rgb: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """`imread`, for a file's bytes."""
    return _codecs.decode(buf, flag, to_rgb, out)
