"""Changing the height and width of feature maps."""

from typing import Literal

import numpy as np
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .registry import AnyTensor, operator
from .support import expect_float, expect_rank, expect_room

Mode = Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]
# For each mode, the remainder of the sizes that it changes, and by how much.
_PARITY = {"to_even_down": (1, -1), "to_even_up": (1, 1), "to_odd_down": (0, -1), "to_odd_up": (0, 1)}


def _scaled(size: int, scale: float, odd: bool) -> int:
    """In float32, as MXNet did: there 10 * 0.7 is 7, and 90 * 0.7 is 63 where a double falls just short."""
    if not 0 < scale < 1e9:
        raise ArgumentError(f"scale_height and scale_width must be positive and finite, got {scale}.")
    corner = size % 2 if odd else 0
    return int(np.float32(size - corner) * np.float32(scale)) + corner


@operator(
    "_contrib_BilinearResize2D",
    uses=lambda attrs: ("like",) if attrs.mode == "like" else (),
    renamed={"out_height": "height", "out_width": "width"},
    advice={"like": "mode='like' takes its size from a second array."},
)
def bilinear_resize(
    data: Tensor,
    like: AnyTensor | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Mode = "size",
    align_corners: bool = True,
) -> Tensor:
    """Resize NCHW data by bilinear interpolation: to `height` and `width` or, if scale_height is given, by the two
    scales ("size"); by the scales, odd sizes corner to corner ("odd_scale"); like another array; or to a parity."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    batch, channels, rows, columns = data.shape
    if like is not None:
        expect_rank("like", like, 4)
        height, width = like.shape[2:]
    elif mode in _PARITY:
        remainder, change = _PARITY[mode]
        height, width = (size + change * (size % 2 == remainder) for size in (rows, columns))
    elif mode == "odd_scale" or scale_height is not None:
        if scale_height is None or scale_width is None:
            raise ArgumentError("resizing by a scale needs both scale_height and scale_width.")
        odd = mode == "odd_scale"
        height, width = _scaled(rows, scale_height, odd), _scaled(columns, scale_width, odd)
    if height < 1 or width < 1:
        raise ArgumentError(f"the new height and width must be positive, got {height} and {width}.")
    expect_room((batch, channels, height, width), data.dtype)
    if not align_corners and (height == 1 or width == 1):  # a lone row or column is the first, not the middle one
        data = data[:, :, : 1 if height == 1 else rows, : 1 if width == 1 else columns]
    return functional.interpolate(data, (height, width), mode="bilinear", align_corners=align_corners)
