"""Resizing and cropping."""

from __future__ import annotations

from typing import Any

from .. import ndarray as nd
from ..ndarray import NDArray


def imresize(src: NDArray, w: int, h: int, *args: Any, **kwargs: Any) -> NDArray:
    """Resize to `w` by `h`. `interp` is 0 (nearest), 1 (bilinear, the default), 2 (bicubic), 3 (area), 4 (Lanczos)."""
    return nd._internal._cvimresize(src, w, h, *args, **kwargs)
