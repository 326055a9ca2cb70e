"""Pooling regions of interest to a fixed size.

Each row of `rois` starts with the index of its image. A negative index marks padding, which pools to zeros.
Regions get no gradient.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError, OutOfRangeError
from .._core.transfers import tensor_on
from .attributes import Shape
from .gathering import as_table, corners, neighbours, runs, weighted_rows
from .registry import operator
from .support import expect_float, expect_rank, expect_room, widened

_TAPS_AT_ONCE = 1 << 22
_UPRIGHT = ("image", "x1", "y1", "x2", "y2")
_ROTATED = ("image", "x", "y", "width", "height", "degrees")


def _check(data: Tensor, rois: Tensor, pooled_size: Shape, scale: float, columns: tuple[str, ...] = _UPRIGHT) -> None:
    expect_float("data", data)
    expect_rank("data", data, 4)
    if 0 in data.shape:
        raise ArgumentError(f"data must not be empty, got shape {tuple(data.shape)}.")
    if rois.ndim != 2 or rois.shape[1] != len(columns):
        raise ArgumentError(f"rois must have a row ({', '.join(columns)}) per region, got shape {tuple(rois.shape)}.")
    if len(pooled_size) != 2 or min(pooled_size) < 1:
        raise ArgumentError(f"pooled_size must be a positive height and width, got {pooled_size}.")
    if not 0 <= scale <= 1:
        raise ArgumentError(f"spatial_scale must lie in [0, 1], got {scale}. It is 1 / the feature map's stride.")
    expect_room((len(rois), 1, *pooled_size), data.dtype)


def _regions(rois: Tensor, batch: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each region's image, whether it is more than padding, and its coordinates."""
    rois = rois.detach()
    real = (rois[:, 0] > -1) & rois.isfinite().all(1)
    rois = rois.where(real[:, None], 0)
    if (last := float(rois[:, 0].max())) >= batch:
        raise OutOfRangeError(f"the first column of rois names image {last:.0f}, but data holds only {batch}.")
    return rois[:, 0].long(), real, rois[:, 1:]


def _rounded(values: Tensor) -> Tensor:
    """Halves go away from zero."""
    return values.trunc() + (2 * values.frac()).trunc()


def _chunks(taps: Tensor) -> Iterator[slice]:
    """Consecutive regions with a bounded number of taps between them."""
    _, counts = torch.unique_consecutive(taps.cumsum(0) // _TAPS_AT_ONCE, return_counts=True)
    return itertools.starmap(slice, itertools.pairwise([0, *counts.cumsum(0).tolist()]))


def _as_maps(parts: list[Tensor], bins: Shape, dtype: torch.dtype) -> Tensor:
    """Rows of channels, one for each bin of each region, as (regions, channels, height, width)."""
    rows = parts[0] if len(parts) == 1 else torch.cat(parts)
    return rows.to(dtype).unflatten(0, (-1, *bins)).permute(0, 3, 1, 2)


def _pool_chunk(table: Tensor, first_row: Tensor, down: Tensor, across: Tensor, maximum: bool) -> Tensor:
    regions, bins_down, bins_across = len(down), down.shape[1], across.shape[1]
    shape, width = (regions, bins_down, bins_across), across.shape[2]
    # The pixels that count along each axis, listed bin after bin.
    y_bin, y = down.flatten(0, 1).nonzero(as_tuple=True)
    x_bin, x = across.flatten(0, 1).nonzero(as_tuple=True)
    heights = torch.bincount(y_bin, minlength=regions * bins_down)
    widths = torch.bincount(x_bin, minlength=regions * bins_across)
    y_start, heights = (
        v.reshape(regions, -1, 1).expand(shape).flatten() for v in (heights.cumsum(0) - heights, heights)
    )
    x_start, widths = (v.reshape(regions, 1, -1).expand(shape).flatten() for v in (widths.cumsum(0) - widths, widths))

    # Each bin unfolds into its lines, and each line into its taps, so that no bin is padded to the largest.
    owner, first_line = runs(heights)
    y_at = torch.arange(len(owner), device=table.device) + (y_start - first_line).take(owner)
    line, first_tap = runs(widths.take(owner))
    x_at = torch.arange(len(line), device=table.device) + (x_start.take(owner) - first_tap).index_select(0, line)
    line_rows = first_row.expand(shape).take(owner) + y.take(y_at) * width
    rows = line_rows.index_select(0, line) + x.index_select(0, x_at)
    areas = heights * widths
    starts = areas.cumsum(0) - areas
    if maximum:
        return functional.embedding_bag(rows, table, starts, mode="max")
    y_weights, x_weights = down.take(y_bin * down.shape[2] + y).take(y_at), across.take(x_bin * width + x)
    return weighted_rows(table, rows, y_weights.index_select(0, line) * x_weights.index_select(0, x_at), starts)


def _pool(maps: Tensor, which: Tensor, down: Tensor, across: Tensor, maximum: bool = False) -> Tensor:
    """Pool bins whose weights are the outer product of `down` (regions, bins, height) and `across` (regions, bins,
    width). `which` picks one of the maps for each bin. A bin without pixels gives zero."""
    table, first_row = as_table(maps), which * maps.shape[-2:].numel()
    bins = (down.shape[1], across.shape[1])
    expect_room((len(down), table.shape[1], *bins), maps.dtype)
    chunks = _chunks(down.count_nonzero((1, 2)) * across.count_nonzero((1, 2)))
    return _as_maps(
        [_pool_chunk(table, first_row[at], down[at], across[at], maximum) for at in chunks], bins, maps.dtype
    )


def _covered(edges: Tensor, size: int, shift: Tensor | int = 0) -> Tensor:
    """Which pixels the bins between these edges touch, as (regions, bins, size)."""
    pixels, edges = torch.arange(size, device=edges.device), widened(edges)[:, :, None]
    return (pixels >= edges[:, :-1].floor() + shift) & (pixels < edges[:, 1:].ceil() + shift)


def _edges(length: Tensor, bins: int) -> Tensor:
    # Dividing by a Python number may multiply by its reciprocal, and one ulp here moves an edge by a pixel.
    step = length / length.new_full((), bins)
    return torch.arange(bins + 1, dtype=length.dtype, device=length.device) * step[:, None]


@operator("ROIPooling", checks_values=True)
def roi_pooling(data: Tensor, rois: Tensor, *, pooled_size: Shape, spatial_scale: float) -> Tensor:
    """The maximum in each bin of each region (image, x1, y1, x2, y2), whose corners are rounded to whole pixels."""
    _check(data, rois, pooled_size, spatial_scale)
    if data.is_meta or not len(rois):
        return data.new_zeros(len(rois), data.shape[1], *pooled_size)
    rois = rois.where(rois[:, :1] < len(data), -1)  # here MXNet took a missing image for padding
    image, real, box = _regions(rois, len(data))
    x1, y1, x2, y2 = _rounded(widened(box) * box.new_full((), spatial_scale, dtype=torch.float32)).unbind(1)
    down, across = (
        _covered(_edges((end - start + 1).clamp(min=1), bins), size, start[:, None, None])
        for start, end, bins, size in zip((y1, x1), (y2, x2), pooled_size, data.shape[2:], strict=True)
    )
    return _pool(data, image[:, None, None], down & real[:, None, None], across, maximum=True)


def _aligned_weights(start: Tensor, length: Tensor, bins: int, size: int, ratio: int) -> Tensor:
    """What each pixel of one axis contributes to the mean of each bin's samples, as (regions, bins, size)."""
    step = length[:, None, None] / length.new_full((), bins)
    origin = start[:, None, None] + torch.arange(bins, device=start.device)[:, None] * step
    if ratio > 0:
        count, skipped, most = torch.full_like(step, ratio), torch.zeros_like(step), ratio
    else:
        # Samples lie over half a pixel apart, so however large a region is, only so many can fall on the map.
        count = step.ceil().clamp(min=1)
        skipped = ((-1 - origin) * count / step - 1).floor().clamp(min=0).where(count > 1, 0)
        most = int(min(float(count.max()), 2 * size + 6))
    expect_room((len(start), bins, most + size), torch.float64)
    number = skipped + torch.arange(most, device=start.device)
    position = origin + (number + 0.5) * step / count
    share = ((number < count) & (position >= -1) & (position <= size)) / count
    pixels, weights = neighbours(position, size)
    total = start.new_zeros(len(start), bins, size)
    return total.scatter_add_(2, pixels[0], weights[0] * share).scatter_add_(2, pixels[1], weights[1] * share)


def _score_maps(data: Tensor, depth: int, groups: int) -> Tensor:
    """Position-sensitive channels as (batch, groups, depth, height, width)."""
    return data[:, : depth * groups].unflatten(1, (depth, groups)).transpose(1, 2)


@operator("_contrib_ROIAlign", checks_values=True)
def roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """The mean of bilinear samples in each bin of each region (image, x1, y1, x2, y2): `sample_ratio` along each
    axis, or about one per pixel. With `position_sensitive` each bin reads channels of its own."""
    _check(data, rois, pooled_size, spatial_scale)
    groups = math.prod(pooled_size) if position_sensitive else 1
    depth, spare = divmod(data.shape[1], groups)
    if spare:
        raise ArgumentError(f"position_sensitive needs a multiple of {groups} channels, got {data.shape[1]}.")
    if data.is_meta or not len(rois):
        return data.new_zeros(len(rois), depth, *pooled_size)
    image, real, box = _regions(widened(rois), len(data))
    x1, y1, x2, y2 = (box * spatial_scale - 0.5 * aligned).unbind(1)
    down, across = (
        _aligned_weights(start, end - start if aligned else (end - start).clamp(min=1), bins, size, sample_ratio)
        for start, end, bins, size in zip((y1, x1), (y2, x2), pooled_size, data.shape[2:], strict=True)
    )
    which = image[:, None, None] * groups
    if position_sensitive:
        which = which + torch.arange(groups, device=data.device).reshape(pooled_size)
    return _pool(_score_maps(data, depth, groups), which, down * real[:, None, None], across)


def _rotated_chunk(table: Tensor, size: Shape, bins: Shape, image: Tensor, box: Tensor, grid: Tensor) -> Tensor:
    per_region, arange = math.prod(bins), functools.partial(torch.arange, device=table.device)
    samples = grid.prod(1)
    owner, starts = runs(samples.repeat_interleave(per_region))
    region, number = owner // per_region, arange(len(owner)) - starts.take(owner)
    facts = torch.cat((box[:, :4], box[:, 4:].cos(), box[:, 4:].sin()), 1)
    x, y, width, height, cos, sin = facts.T[:, region]
    across, down = grid.T[:, region]
    bin_number = owner - region * per_region
    v = (bin_number // bins[1] + ((number // across).to(x.dtype) + 0.5) / down) * (height / bins[0]) - height / 2
    u = (bin_number % bins[1] + ((number % across).to(x.dtype) + 0.5) / across) * (width / bins[1]) - width / 2
    x, y = x + u * cos + v * sin, y + v * cos - u * sin
    share = ((y >= -1) & (y <= size[0]) & (x >= -1) & (x <= size[1])).to(x.dtype) / samples.take(region)
    first_row = image.take(region) * math.prod(size)
    rows, weights = corners(first_row, size[1], neighbours(y, size[0]), neighbours(x, size[1]))
    return weighted_rows(table, rows.flatten(), (weights * share[:, None]).flatten(), starts * 4)


@operator("_contrib_RROIAlign", checks_values=True)
def rotated_roi_align(
    data: Tensor, rois: Tensor, *, pooled_size: Shape, spatial_scale: float, sampling_ratio: int = -1
) -> Tensor:
    """ROIAlign for regions (image, x, y, width, height, degrees) that are turned anticlockwise about their centre."""
    _check(data, rois, pooled_size, spatial_scale, _ROTATED)
    expect_room(shape := (len(rois), data.shape[1], *pooled_size), data.dtype)
    if data.is_meta or not len(rois):
        return data.new_zeros(shape)
    image, real, box = _regions(widened(rois), len(data))
    extent = (box[:, 2:4] * spatial_scale).clamp(min=1)
    box = torch.cat((box[:, :2] * spatial_scale, extent, box[:, 4:].deg2rad()), 1)
    grid = (extent / tensor_on(extent.device, pooled_size[::-1], extent.dtype)).ceil()
    grid = (grid.fill_(sampling_ratio) if sampling_ratio > 0 else grid) * real[:, None]
    taps = grid.double().prod(1) * (4 * math.prod(pooled_size))
    expect_room((int(min(float(taps.max()), 2.0**62)), 8), torch.float64)
    pool = functools.partial(_rotated_chunk, as_table(data), data.shape[2:], pooled_size)
    return _as_maps([pool(image[at], box[at], grid[at].long()) for at in _chunks(taps)], pooled_size, data.dtype)


def _check_groups(data: Tensor, output_dim: int, group_size: int) -> None:
    if output_dim < 1 or group_size < 1:
        raise ArgumentError(f"output_dim and group_size must be positive, got {output_dim} and {group_size}.")
    if data.shape[1] < output_dim * group_size**2:
        raise ArgumentError(
            f"data must have output_dim * group_size**2 = {output_dim * group_size**2} channels, got {data.shape[1]}."
        )


def _map_of_each_bin(image: Tensor, bins: int, group_size: int) -> Tensor:
    group = torch.arange(bins, device=image.device) * group_size // bins
    return (image[:, None, None] * group_size + group[:, None]) * group_size + group


@operator("_contrib_PSROIPooling", checks_values=True)
def ps_roi_pooling(
    data: Tensor, rois: Tensor, *, spatial_scale: float, output_dim: int, pooled_size: int, group_size: int = 0
) -> Tensor:
    """The mean in each bin of each region, read from the channels that belong to that part of a region (R-FCN)."""
    group_size = group_size or pooled_size
    _check(data, rois, (pooled_size, pooled_size), spatial_scale)
    _check_groups(data, output_dim, group_size)
    if data.is_meta or not len(rois):
        return data.new_zeros(len(rois), output_dim, pooled_size, pooled_size)
    image, real, box = _regions(widened(rois), len(data))
    box, scale = _rounded(box), box.new_full((), spatial_scale, dtype=torch.float32)
    (x1, y1), (x2, y2) = (box[:, :2] * scale).T, ((box[:, 2:] + 1) * scale).T
    weights = []
    for start, end, size in zip((y1, x1), (y2, x2), data.shape[2:], strict=True):
        inside = _covered(_edges((end - start).clamp(min=0.1), pooled_size) + start[:, None], size).to(box.dtype)
        weights.append(inside * (real[:, None, None] / inside.sum(2, keepdim=True).clamp(min=1)))
    maps = _score_maps(data, output_dim, group_size**2)
    return _pool(maps, _map_of_each_bin(image, pooled_size, group_size), weights[0], weights[1])


def _offset_classes(trans: Tensor, regions: int, parts: int, output_dim: int) -> int:
    classes = trans.shape[1] // 2 if trans.ndim == 4 else 0
    if not classes or trans.shape != (regions, 2 * classes, parts, parts) or output_dim % classes:
        raise ArgumentError(
            f"trans must have shape ({regions}, 2 * classes, {parts}, {parts}), where classes divides "
            f"output_dim={output_dim}, got {tuple(trans.shape)}."
        )
    return classes


def _shifted_samples(start: Tensor, length: Tensor, bins: Tensor, shift: Tensor, count: int, size: int) -> list[Tensor]:
    """Along one axis, each bin's pixels and their weights in the mean of the samples that fall on the map."""
    step = length / length.new_full((), len(bins))
    origin = bins * step + start + shift * length
    position = origin[..., None] + torch.arange(count, device=start.device) * (step / count)[..., None]
    inside = ((position >= -0.5) & (position <= size - 0.5)).to(position.dtype)
    pixels, weights = neighbours(position, size)
    weights = weights * (inside / inside.sum(-1, keepdim=True).clamp(min=1))
    return [torch.cat(pair.unbind(), -1) for pair in (pixels, weights)]


@operator(
    "_contrib_DeformablePSROIPooling",
    uses=lambda attrs: () if attrs.no_trans else ("trans",),
    advice={"trans": "Pass the offsets as trans=, or no_trans=True."},
    checks_values=True,
)
def deformable_ps_roi_pooling(
    data: Tensor,
    rois: Tensor,
    trans: Tensor | None = None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Tensor:
    """PSROIPooling from bilinear samples, with each bin moved by `trans_std` times the region's size times the
    (x, y) offset that `trans` holds for its class and part."""
    bins, parts = (pooled_size, pooled_size), part_size or pooled_size
    _check(data, rois, bins, spatial_scale)
    _check_groups(data, output_dim, group_size)
    if sample_per_part < 1 or parts < 1:
        raise ArgumentError(f"sample_per_part and part_size must be positive, got {sample_per_part} and {parts}.")
    classes = 1 if trans is None else _offset_classes(trans, len(rois), parts, output_dim)
    taps = classes * (2 * pooled_size * sample_per_part) ** 2
    expect_room((len(rois) * output_dim * pooled_size**2 + 4 * taps,), data.dtype)
    if data.is_meta or not len(rois):
        return data.new_zeros(len(rois), output_dim, *bins)
    image, real, box = _regions(widened(rois), len(data))
    height, width = data.shape[2:]
    number = torch.arange(pooled_size, device=data.device)

    # The axes from here on are region, bin down, bin across and class.
    box = _rounded(box).T[:, :, None, None, None]
    start = box[:2] * spatial_scale - 0.5
    length = ((box[2:] + 1) * spatial_scale - 0.5 - start).clamp(min=0.1)
    if trans is None:
        shift = torch.zeros_like(start)
    else:
        part = (number / number.new_full((), pooled_size) * parts).long()
        shift = widened(trans)[:, :, part[:, None], part].unflatten(1, (classes, 2)).permute(2, 0, 3, 4, 1) * trans_std
    x, x_weights = _shifted_samples(start[0], length[0], number[:, None], shift[0], sample_per_part, width)
    y, y_weights = _shifted_samples(start[1], length[1], number[:, None, None], shift[1], sample_per_part, height)
    which = _map_of_each_bin(image, pooled_size, group_size)[..., None] * classes
    lines = ((which + torch.arange(classes, device=data.device))[..., None] * height + y) * width
    y_weights = (y_weights * real[:, None, None, None, None]).expand(lines.shape)

    table, pooled = as_table(_score_maps(data, output_dim, group_size**2).unflatten(2, (classes, -1))), []
    for at in _chunks(torch.full_like(image, taps)):
        rows = lines[at, ..., None] + x[at, ..., None, :]
        weights = y_weights[at, ..., None] * x_weights[at, ..., None, :]
        sums = weighted_rows(table, rows.flatten(0, 3).flatten(1), weights.flatten(0, 3).flatten(1))
        pooled.append(sums.reshape(-1, output_dim))
    return _as_maps(pooled, bins, data.dtype)
