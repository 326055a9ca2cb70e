"""Sampling feature maps along a grid or a flow, and the cost volume from which flow is estimated."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .attributes import Shape
from .registry import operator
from .support import expect_float, expect_rank, expect_room, expect_shape, widened, with_gradient


def _sample(data: Tensor, grid: Tensor) -> Tensor:
    expect_room((*data.shape[:2], *grid.shape[2:]), data.dtype)
    return functional.grid_sample(widened(data), widened(grid).permute(0, 2, 3, 1), align_corners=True).to(data.dtype)


@operator("BilinearSampler")
def bilinear_sampler(data: Tensor, grid: Tensor, *, cudnn_off: bool | None = None) -> Tensor:
    """Read NCHW data at the (x, y) in grid's two channels. -1 and 1 are the first and last pixel; beyond lie zeros."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    if grid.ndim != 4 or grid.shape[:2] != (data.shape[0], 2):
        raise ArgumentError(f"grid must have shape ({data.shape[0]}, 2, height, width), got {tuple(grid.shape)}.")
    return _sample(data, grid)


def _pixel_positions(height: int, width: int, like: Tensor) -> Tensor:
    y, x = (torch.arange(size, dtype=like.dtype, device=like.device) for size in (height, width))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def _normalized(positions: Tensor) -> Tensor:
    """Pixels as coordinates in [-1, 1]. A lone row or column lies in the middle."""
    height, width = positions.shape[-2:]
    halves = [(size - 1) / 2 or 1 for size in (width, height)]
    half, origin = tensor_on(positions.device, [halves, [width > 1, height > 1]], positions.dtype)[:, :, None, None]
    return positions / half - origin


def _affine_grid(name: str, matrices: Tensor, target_shape: Shape) -> Tensor:
    if matrices.ndim != 2 or matrices.shape[1] != 6:
        raise ArgumentError(f"{name} must have shape (batch, 6), a 2x3 matrix per row, got {tuple(matrices.shape)}.")
    if len(target_shape) != 2 or min(target_shape) < 1:
        raise ArgumentError(f"target_shape must be a positive height and width, got {target_shape}.")
    expect_room((len(matrices), 2, *target_shape), matrices.dtype)
    matrices = widened(matrices).unflatten(1, (2, 3))
    points = _normalized(_pixel_positions(target_shape[0], target_shape[1], matrices)).flatten(1)
    return (matrices[:, :, :2] @ points + matrices[:, :, 2:]).unflatten(2, target_shape)


@operator("GridGenerator")
def grid_generator(data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: Shape = (0, 0)) -> Tensor:
    """A grid for BilinearSampler: of `target_shape` from affine matrices (batch, 6), or from a flow in pixels
    (batch, 2, height, width), whose size it keeps."""
    expect_float("data", data)
    if transform_type == "affine":
        return _affine_grid("data", data, target_shape).to(data.dtype)
    if data.ndim != 4 or data.shape[1] != 2:
        raise ArgumentError(f"a flow must have shape (batch, 2, height, width), got {tuple(data.shape)}.")
    flow = widened(data)
    return _normalized(flow + _pixel_positions(flow.shape[2], flow.shape[3], flow)).to(data.dtype)


@operator("SpatialTransformer", shapes=lambda attrs, shape: {"loc": (*shape[:1], 6)})
def spatial_transformer(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: Shape = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
    cudnn_off: bool | None = None,
) -> Tensor:
    """Resample NCHW data to `target_shape` through the affine matrix that `loc` holds for each image."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    expect_shape("loc", loc, (data.shape[0], 6))
    return _sample(data, _affine_grid("loc", loc, target_shape))


def _displaced(first: Tensor, reach: int, gap: int, step: int) -> Iterator[tuple[Any, ...]]:
    """For each displacement, the index of the second map's pixels that meet those of the first."""
    height, width = ((size - 1) * step + 1 for size in first.shape[2:])
    for y, x in itertools.product(range(reach % gap, 2 * reach + 1, gap), repeat=2):
        yield ..., slice(y, y + height, step), slice(x, x + width, step)


def _costs(first: Tensor, second: Tensor, multiply: bool, **search: int) -> Tensor:
    scratch, costs = torch.empty_like(first), []
    for at in _displaced(first, **search):
        pairs = (
            torch.mul(first, second[at], out=scratch) if multiply else torch.sub(first, second[at], out=scratch).abs_()
        )
        costs.append(pairs.sum(1))
    return torch.stack(costs, 1)


def _costs_gradient(
    grad: Tensor, output: Tensor, first: Tensor, second: Tensor, multiply: bool, **search: int
) -> tuple[Tensor, Tensor]:
    to_first, to_second = torch.zeros_like(first), torch.zeros_like(second)
    for head, at in zip(grad.split(1, 1), _displaced(first, **search), strict=True):
        if multiply:
            to_first.addcmul_(head, second[at])
            to_second[at].addcmul_(head, first)
        else:
            slope = torch.where(first >= second[at], head, -head)
            to_first.add_(slope)
            to_second[at].sub_(slope)
    return to_first, to_second


# The tape would keep a whole map for each displacement, of which FlowNet has 441.
_cost_volume = with_gradient(_costs, _costs_gradient)


@operator("Correlation")
def correlation(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Tensor:
    """Compare patches of data1, `stride1` apart, with displaced patches of data2, `stride2` apart: a channel for each
    displacement holds their mean product or, without `is_multiply`, their mean absolute difference."""
    expect_float("data1", data1)
    expect_rank("data1", data1, 4)
    expect_shape("data2", data2, data1.shape)
    if kernel_size < 1 or kernel_size % 2 == 0:
        raise ArgumentError(f"kernel_size must be odd and positive, got {kernel_size}.")
    if min(stride1, stride2) < 1:
        raise ArgumentError(f"stride1 and stride2 must be positive, got {stride1} and {stride2}.")
    if min(max_displacement, pad_size) < 0:
        raise ArgumentError(f"max_displacement and pad_size must not be negative, got {max_displacement}, {pad_size}.")
    batch, channels, *size = data1.shape
    margin = pad_size - max_displacement
    outputs = [(length + 2 * margin - kernel_size) // stride1 + 1 for length in size]
    if min(outputs) < 1:
        raise ArgumentError(
            f"kernel_size={kernel_size} with max_displacement={max_displacement} is larger than the input's size "
            f"{tuple(size)} with pad_size={pad_size}. Use more padding."
        )
    shape = (batch, (max_displacement // stride2 * 2 + 1) ** 2, *outputs)
    expect_room(shape, data1.dtype)
    expect_room((batch, channels, *(length + 2 * pad_size for length in size)), data1.dtype)
    if data1.is_meta:
        return data1.new_empty(shape)
    step = stride1 if kernel_size == 1 else 1  # single pixels need no comparisons between them
    first = functional.pad(widened(data1), (margin,) * 4)[:, :, ::step, ::step]
    second = functional.pad(widened(data2), (pad_size,) * 4)
    first, second = (maps.contiguous(memory_format=torch.channels_last) for maps in (first, second))
    costs = _cost_volume(first, second, multiply=is_multiply, reach=max_displacement, gap=stride2, step=step)
    if kernel_size > 1:
        costs = functional.avg_pool2d(costs, kernel_size, stride1)
    return (costs / channels).to(data1.dtype)
