"""Reading images."""

from __future__ import annotations

from typing import Any

from .._formats.files import Path
from ..ndarray import NDArray, _codecs


def imread(filename: Path, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None, name: Any = None) -> NDArray:
    """A file's pixels as uint8 (height, width, channels). `flag=0` makes them grey; `to_rgb=False` puts blue first."""
    return _codecs.read(filename, flag, to_rgb, out)


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None, name: Any = None) -> NDArray:
    """`imread`, for a file's bytes."""
    return _codecs.decode(buf, flag, to_rgb, out)
