"""Changing the height and width of feature maps."""

import functools
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .registry import AnyTensor, Attrs, numbered, operator
from .support import expect_float, expect_rank, expect_room, expect_shape

Mode = Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]
# For each mode, the remainder of the sizes that it changes, and by how much.
_PARITY = {"to_even_down": (1, -1), "to_even_up": (1, 1), "to_odd_down": (0, -1), "to_odd_up": (0, 1)}


def _scaled(size: int, scale: float, odd: bool) -> int:
    """In float32, as MXNet did: there 10 * 0.7 is 7, and 90 * 0.7 is 63 where a double falls just short."""
    if not 0 < scale < 1e9:
        raise ArgumentError(f"scale_height and scale_width must be positive and finite, got {scale}.")
    corner = size % 2 if odd else 0
    return int(np.float32(size - corner) * np.float32(scale)) + corner


def resized(
    data: Tensor,
    like: Tensor | None,
    height: int,
    width: int,
    scale_height: float | None,
    scale_width: float | None,
    mode: str,
) -> tuple[int, int]:
    """The height and width that BilinearResize2D gives, after its checks."""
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
    return height, width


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
    height, width = resized(data, like, height, width, scale_height, scale_width, mode)
    rows, columns = data.shape[2:]
    if not align_corners and (height == 1 or width == 1):  # a lone row or column is the first, not the middle one
        data = data[:, :, : 1 if height == 1 else rows, : 1 if width == 1 else columns]
    return functional.interpolate(data, (height, width), mode="bilinear", align_corners=align_corners)


def _bilinear_shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    width = 2 * attrs.scale - attrs.scale % 2
    return {"weight": (*shape[1:2], 1, width, width)} if attrs.sample_type == "bilinear" else {}


def _upsample_bilinear(inputs: tuple[Tensor, ...], scale: int, num_filter: int) -> Tensor:
    channels, width = inputs[0].shape[1], 2 * scale - scale % 2
    if len(inputs) != 2:
        raise ArgumentError(
            f"sample_type='bilinear' takes data and a weight of shape {(channels, 1, width, width)}, which "
            "init.Bilinear() fills. contrib.BilinearResize2D needs no weight."
        )
    if num_filter not in (0, channels):
        raise ArgumentError(f"num_filter={num_filter} must be the number of channels, {channels}.")
    expect_shape("weight", inputs[1], (channels, 1, width, width))
    return functional.conv_transpose2d(*inputs, stride=scale, padding=scale // 2, groups=channels)


def _upsample_nearest(data: Tensor, height: int, width: int) -> Tensor:
    expect_rank("data", data, 4)
    rows, columns = data.shape[2:]
    if height % rows or width != height // rows * columns:
        raise ArgumentError(f"no whole scale takes an input of size {(rows, columns)} to {(height, width)}.")
    if height == 2 * rows and data.is_cpu and data.is_contiguous():  # twice as fast as torch's kernel there
        wide = torch.stack((data, data), 4).flatten(3)
        return torch.stack((wide, wide), 3).flatten(2, 3)
    # Plain "nearest" looks up the edge of each pixel, where rounding can pick its neighbour.
    return functional.interpolate(data, (height, width), mode="nearest-exact")


@operator(
    "UpSampling",
    count="num_args",
    members=lambda a: (("data", "weight") if a.sample_type == "bilinear" else numbered(a.num_args), ()),
    shapes=_bilinear_shapes,
)
def upsampling(
    *data: Tensor,
    scale: int,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
    num_args: int,
    workspace: int = 512,
) -> Tensor:
    """Enlarge NCHW data by a whole `scale`. "nearest" brings any further inputs to the same size and joins
    or sums them; "bilinear" is a Deconvolution of each channel with the second input."""
    first = data[0]
    expect_float("data", first)
    expect_rank("data", first, 4)
    if scale < 1:
        raise ArgumentError(f"scale must be positive, got {scale}.")
    batch, channels, rows, columns = first.shape
    expect_room((batch, channels, rows * scale, columns * scale), first.dtype)
    if sample_type == "bilinear":
        return _upsample_bilinear(data, scale, num_filter)  # MXNet wrote num_args=1 as well as 2 for these
    if num_args != len(data):
        raise ArgumentError(f"num_args={num_args}, but {len(data)} inputs were given.")
    enlarged = [_upsample_nearest(each, rows * scale, columns * scale) for each in data]
    if len(enlarged) == 1:
        return enlarged[0]
    if multi_input_mode == "concat":
        return torch.cat(enlarged, 1)
    if any(each.shape != enlarged[0].shape for each in enlarged):
        raise ArgumentError("multi_input_mode='sum' needs inputs with the same batch size and channels.")
    return functools.reduce(torch.add, enlarged)
