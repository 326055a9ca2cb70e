"""Operators that sample feature maps: in regions of interest, along a grid, or at learned offsets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._ops.registry import Attrs
from .._arrays import (
    arange,
    clip,
    concat,
    count,
    expand,
    fill_where,
    flat,
    maximum,
    minimum,
    narrow,
    reduce,
    reshape,
    select,
    stack,
    transpose,
    transposed,
    trunc,
    unsqueeze,
    vector,
    widened,
)
from .._library import DOUBLE, INT64
from .._table import converts
from .._terms import Dim, Term, cast, const, op, pinned, settle, where
from .boxes import planes
from .windows import geometry


def _regions(rois: Term, images: Dim | None = None) -> tuple[Term, Term]:
    """The regions, with zeros in place of those that are padding; and a mask of the latter."""
    rois = widened(rois)
    image = select(rois, 1, 0)
    padding = (image <= -1) | (count(op("IsNaN", rois - rois), 1) > 0)
    padding = padding if images is None else padding | (image >= images)
    return fill_where(padding, 0, rois), padding


def _own_channels(pooled: Term) -> Term:
    """From (regions, depth * bins, rows, columns), what each bin has in its own channels."""
    regions, channels, *bins = pooled.shape
    cells = math.prod(bins)
    places = arange(channels) * cells + arange(channels) % cells
    return reshape(select(reshape(pooled, [regions, channels * cells]), 1, places), [regions, channels // cells, *bins])


@converts("_contrib_ROIAlign")
def roi_align(a: Attrs, x: Term, rois: Term) -> Term:
    (rois, padding), (rows, columns) = _regions(rois), a.pooled_size
    output = op(
        "RoiAlign",
        widened(x),
        narrow(rois, 1, 1, 4),
        cast(select(rois, 1, 0), INT64),
        output_height=rows,
        output_width=columns,
        sampling_ratio=max(a.sample_ratio, 0),
        spatial_scale=a.spatial_scale,
        coordinate_transformation_mode="half_pixel" if a.aligned else "output_half_pixel",
    )
    return fill_where(padding, 0, _own_channels(output) if a.position_sensitive else output)


@converts("ROIPooling")
def roi_pooling(a: Attrs, x: Term, rois: Term) -> Term:
    rois, padding = _regions(rois, x.shape[0])
    pooled = op("MaxRoiPool", widened(x), rois, pooled_shape=a.pooled_size, spatial_scale=a.spatial_scale)
    return fill_where(padding, 0, pooled)


def _rounded(x: Term) -> Term:
    """Halves go away from zero."""
    return trunc(x) + trunc((x - trunc(x)) * 2)


def _channel_of_each_bin(depth: int, side: int, bins: int) -> Term:
    group = np.arange(bins) * side // bins
    return const((np.arange(depth)[:, None, None] * side + group[:, None]) * side + group, INT64)


@converts("_contrib_PSROIPooling")
def ps_roi_pooling(a: Attrs, x: Term, rois: Term) -> Term:
    """A bin's sum is four entries of a table of running totals."""
    (rois, padding), bins, side = _regions(rois), a.pooled_size, a.group_size or a.pooled_size
    x1, y1, x2, y2 = (unsqueeze(_rounded(c), 1) for c in planes(rois, 1))
    bounds = []
    for first, last, size in zip((y1, x1), (y2, x2), x.shape[2:], strict=True):
        start, end = first * a.spatial_scale, (last + 1) * a.spatial_scale
        edges = arange(bins + 1, rois.dtype) * (maximum(end - start, 0.1) / bins) + start
        ends = op("Floor", narrow(edges, 1, 0, bins)), op("Ceil", narrow(edges, 1, 1, bins))
        bounds.append([clip(cast(edge, INT64), 0, size) for edge in ends])
    (top, bottom), (left, right) = (
        [unsqueeze(e, *axes) for e in pair] for pair, axes in zip(bounds, [(1, 3), (1, 2)], strict=True)
    )
    totals = op("Pad", op("CumSum", op("CumSum", cast(x, DOUBLE), 2), 3), vector([0, 0, 1, 1, 0, 0, 0, 0]))
    channel = _channel_of_each_bin(a.output_dim, side, bins)
    plane = (unsqueeze(cast(select(rois, 1, 0), INT64), 1, 2, 3) * x.shape[1] + channel) * (x.shape[2] + 1)

    def total(row: Term, column: Term) -> Term:
        return select(flat(totals), 0, (plane + row) * (x.shape[3] + 1) + column)

    sums = total(bottom, right) - total(top, right) - total(bottom, left) + total(top, left)
    return fill_where(padding, 0, sums / maximum((bottom - top) * (right - left), 1))


def _taps(origin: Term, step: Term, samples: int, size: Dim) -> tuple[Term, Term]:
    """Along a new last axis, the pixels around a bin's samples, and their weights in the mean of those on the map."""
    position = unsqueeze(origin, origin.ndim) + arange(samples, origin.dtype) * unsqueeze(step / samples, step.ndim)
    last = cast(size - 1, origin.dtype)
    inside = cast((position >= -0.5) & (position <= last + 0.5), origin.dtype)
    share = inside / maximum(reduce("Sum", inside, [-1], True), 1)
    position = clip(where(op("IsNaN", position), 0, position), 0, last)
    low = op("Floor", position)
    pixels = cast(concat([low, minimum(low + 1, last)], -1), INT64)
    return pixels, concat([(1 - (position - low)) * share, (position - low) * share], -1)


@converts("_contrib_DeformablePSROIPooling")
def deformable_ps_roi_pooling(a: Attrs, x: Term, rois: Term, trans: Term | None = None) -> Term:
    """The axes are the region, the class, a channel of that class, and the bin's row and column."""
    (rois, padding), bins, (_, channels, height, width) = _regions(rois), a.pooled_size, x.shape
    classes, shifts = 1, [const(0, rois.dtype)] * 2
    if trans is not None:
        classes, parts = pinned(trans.shape[1]) // 2, a.part_size or bins
        part = const(np.arange(bins, dtype=np.float32) / np.float32(bins) * np.float32(parts), INT64)
        moves = select(select(widened(narrow(trans, 0, 0, rois.shape[0])), 2, part), 3, part) * a.trans_std
        moves = reshape(moves, [rois.shape[0], classes, 2, bins, bins])
        shifts = [narrow(moves, 2, axis, 1) for axis in (0, 1)]
    corners, taps = [unsqueeze(_rounded(c), 1, 2, 3, 4) for c in planes(rois, 1)], []
    for axis, size in enumerate((width, height)):
        start = corners[axis] * a.spatial_scale - 0.5
        length = maximum((corners[axis + 2] + 1) * a.spatial_scale - 0.5 - start, 0.1)
        number = unsqueeze(arange(bins, rois.dtype), *range(1, axis + 1))
        origin = number * (length / bins) + start + length * shifts[axis]
        taps.append(_taps(origin, length / bins, a.sample_per_part, size))
    (columns, across), (rows, down) = taps
    channel = reshape(_channel_of_each_bin(a.output_dim, a.group_size, bins), [classes, -1, bins, bins])
    plane = (unsqueeze(cast(select(rois, 1, 0), INT64), 1, 2, 3, 4) * channels + channel) * height
    pixels, total = flat(widened(x)), const(0, rois.dtype)
    for tap in range(2 * a.sample_per_part):  # one row at a time, to save memory
        line = unsqueeze((plane + select(rows, -1, tap)) * width, 5)
        total += reduce("Sum", select(pixels, 0, line + columns) * across, [-1]) * select(down, -1, tap)
    return fill_where(padding, 0, reshape(total, [rois.shape[0], a.output_dim, bins, bins]))


def _sampled(x: Term, grid: Term) -> Term:
    return op("GridSample", widened(x), transpose(widened(grid), (0, 2, 3, 1)), align_corners=1)


def _pixels(height: Dim, width: Dim, like: Term) -> Term:
    sides = arange(width, like.dtype), unsqueeze(arange(height, like.dtype), 1)
    return stack([expand(side, [height, width]) for side in sides], 0)


def _normalized(positions: Term) -> Term:
    """Pixels as coordinates in [-1, 1]. A lone row or column lies in the middle."""
    halves = unsqueeze(vector(positions.shape[:-3:-1], positions.dtype) - 1, 1, 2) / 2
    return where(halves > 0, positions / halves - 1, positions)


def _affine_grid(matrices: Term, shape: Sequence[Dim]) -> Term:
    matrices = reshape(widened(matrices), [matrices.shape[0], 2, 3])
    points = reshape(_normalized(_pixels(shape[0], shape[1], matrices)), [2, math.prod(shape)])
    return reshape(narrow(matrices, 2, 0, 2) @ points + narrow(matrices, 2, 2, 1), [matrices.shape[0], 2, *shape])


converts("BilinearSampler")(lambda a, x, grid: _sampled(x, grid))
converts("SpatialTransformer", live="target_shape")(lambda a, x, loc: _sampled(x, _affine_grid(loc, a.target_shape)))


@converts("GridGenerator", live="target_shape")
def grid_generator(a: Attrs, x: Term) -> Term:
    if a.transform_type == "affine":
        return _affine_grid(x, a.target_shape)
    return _normalized(widened(x) + _pixels(x.shape[2], x.shape[3], widened(x)))


@converts("Correlation")
def correlation(a: Attrs, first: Term, second: Term) -> Term:
    reach = a.max_displacement
    first, second = (op("Pad", widened(x), vector([0, 0, a.pad_size, a.pad_size] * 2)) for x in (first, second))
    height, width = (size - 2 * reach for size in first.shape[2:])
    first, costs = narrow(narrow(first, 2, reach, height), 3, reach, width), []
    for y, x in itertools.product(range(reach % a.stride2, 2 * reach + 1, a.stride2), repeat=2):
        moved = narrow(narrow(second, 2, y, height), 3, x, width)
        costs.append(reduce("Mean", first * moved if a.is_multiply else op("Abs", first - moved), [1], True))
    return op("AveragePool", concat(costs, 1), kernel_shape=[a.kernel_size] * 2, strides=[a.stride1] * 2)


def _bilinear(x: Term, rows: Term, columns: Term) -> Any:
    """x (images, channels, height, width) at pixel positions (images, points). Past an edge, the edge."""
    images, channels, height, width = x.shape
    table, neighbours = transposed(reshape(x, [images, channels, height * width])), []
    for position, size in ((rows, height), (columns, width)):
        position = clip(where(op("IsNaN", position), 0, position), 0, size - 1)
        low = op("Floor", position)
        pixel, fraction = cast(low, INT64), position - low
        neighbours.append([(pixel, 1 - fraction), (minimum(pixel + 1, size - 1), fraction)])
    return sum(
        op("GatherND", table, unsqueeze(row * width + column, 2), batch_dims=1, shape=[*rows.shape, channels])
        * unsqueeze(down * across, 2)
        for row, down in neighbours[0]
        for column, across in neighbours[1]
    )


def _deformed(a: Attrs, x: Term, offset: Term, mask: Term | None, weight: Term, bias: Term | None) -> Term:
    (images, channels, *size), outputs, parts = x.shape, offset.shape[2:], a.num_deformable_group
    settle(channels, weight.shape[1])
    # The axes are the image and its group, the kernel's row and column, and the output's.
    moves, positions = reshape(widened(offset), [images * parts, *a.kernel, 2, *outputs]), []
    for axis, (step, margin, gap) in enumerate(zip(*geometry(a), strict=True)):
        starts = unsqueeze(arange(a.kernel[axis]), 1) * gap + (arange(outputs[axis]) * step - margin)
        position = select(moves, 3, axis) + cast(unsqueeze(starts, 1 - axis, 3 - axis), moves.dtype)
        positions.append(reshape(position, [images * parts, -1]))
    (rows, columns), x = positions, reshape(widened(x), [images * parts, channels // parts, *size])
    share = cast((rows < size[0]) & (columns < size[1]), x.dtype)
    if mask is None:
        share = where((rows >= 0) & (columns >= 0), share, 0)
    else:
        share = where((rows > -1) & (columns > -1), share * reshape(widened(mask), rows.shape), 0)
        x, rows, columns = op("Pad", x, vector([0, 0, 1, 1] * 2)), rows + 1, columns + 1
    samples = transposed(_bilinear(x, rows, columns) * unsqueeze(share, 2))
    stacked = reshape(samples, [images, channels * math.prod(a.kernel), *outputs])
    filters = reshape(widened(weight), [a.num_filter, -1, 1, 1])
    return op("Conv", stacked, filters, None if bias is None else widened(bias), group=a.num_group, kernel_shape=(1, 1))


converts("_contrib_DeformableConvolution")(
    lambda a, x, offset, weight, bias=None: _deformed(a, x, offset, None, weight, bias)
)
converts("_contrib_ModulatedDeformableConvolution")(
    lambda a, x, offset, mask, weight, bias=None: _deformed(a, x, offset, mask, weight, bias)
)
