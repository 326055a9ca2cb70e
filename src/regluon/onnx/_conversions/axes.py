"""Operators that reshape, cut, join and repeat arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ..._ops.registry import Attrs
from .._arrays import (
    arange,
    concat,
    equal,
    expand,
    flat,
    maximum,
    minimum,
    moveaxis,
    narrow,
    replaced,
    reshape,
    select,
    sliced,
    squeeze,
    stack,
    transpose,
    unsqueeze,
    vector,
)
from .._table import converts
from .._terms import Dim, Term, cast, is_int, op, ops, pinned, require, settle, where


def _coded(size: Dim) -> Dim:
    """A size that was a code such as 0 or -1 when it was recorded must stay one."""
    return pinned(size) if isinstance(size, Term) and size.seen <= 0 else size


def _decoded(source: Sequence[Dim], codes: Sequence[Dim]) -> list[Dim]:
    target: list[Dim] = []
    axis, pending = 0, map(_coded, codes)
    for code in pending:
        if is_int(code, -2):
            target, axis = [*target, *source[axis:]], len(source) - 1
        elif is_int(code, -3):
            target.append(source[axis] * source[axis + 1])
            axis += 1
        elif is_int(code, -4):
            first, second = next(pending), next(pending)
            target += [source[axis] // other if is_int(n, -1) else n for n, other in ((first, second), (second, first))]
        else:
            target.append(source[axis] if is_int(code, 0) else code)
        axis += 1
    return target


@converts("Reshape reshape_view", live="shape")
def reshape_by_codes(a: Attrs, x: Term) -> Term:
    codes = a.shape
    if not codes:
        codes = [0 if a.keep_highest and not axis else size or -1 for axis, size in enumerate(a.target_shape)]
    return reshape(x, _decoded(x.shape[::-1], codes[::-1])[::-1] if a.reverse else _decoded(x.shape, codes))


@converts("Flatten")
def flatten(a: Attrs, x: Term) -> Term:
    return op("Flatten", x, axis=1, shape=[x.shape[0], math.prod(x.shape[1:])]) if x.ndim != 2 else x


@converts("reshape_like")
def reshape_like(a: Attrs, x: Term, like: Term) -> Term:
    start, stop, _ = slice(a.lhs_begin, a.lhs_end).indices(x.ndim)
    return reshape(x, [*x.shape[:start], *like.shape[a.rhs_begin : a.rhs_end], *x.shape[stop:]])


@converts("transpose")
def permute(a: Attrs, x: Term) -> Term:
    return transpose(x, a.axes or range(x.ndim)[::-1])


@converts("SwapAxis")
def swap_axes(a: Attrs, x: Term) -> Term:
    order = list(range(x.ndim))
    order[a.dim1], order[a.dim2] = order[a.dim2], order[a.dim1]
    return transpose(x, order)


@converts("expand_dims")
def expand_dims(a: Attrs, x: Term) -> Term:
    return unsqueeze(x, a.axis)


@converts("squeeze")
def drop_axes(a: Attrs, x: Term) -> Term:
    if a.axis is not None:
        return squeeze(x, *a.axis)
    sizes = [pinned(size) if isinstance(size, Term) and size.seen == 1 else size for size in x.shape]
    for size in sizes:
        if isinstance(size, Term):
            require(~equal(size, 1), "squeeze without an axis would drop one that it kept in the export")
    return squeeze(x, *(axis for axis, size in enumerate(sizes) if is_int(size, 1)))


@converts("broadcast_to", live="shape")
def broadcast_to(a: Attrs, x: Term) -> Term:
    own = (1,) * (len(a.shape) - x.ndim) + x.shape
    return expand(x, [kept if is_int(n, 0) else n for n, kept in zip(map(_coded, a.shape), own, strict=True)])


def _grown(x: Term, axes: Sequence[int], sizes: Sequence[Dim]) -> Term:
    shape = list(x.shape)
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return expand(x, shape)


@converts("broadcast_axis", live="size")
def broadcast_axis(a: Attrs, x: Term) -> Term:
    return _grown(x, a.axis, a.size)


@converts("broadcast_like")
def broadcast_like(a: Attrs, x: Term, like: Term) -> Term:
    if a.lhs_axes is None:
        return expand(x, like.shape)
    return _grown(x, a.lhs_axes, [like.shape[axis] for axis in a.rhs_axes])


@converts("Concat _rnn_param_concat")
def join(a: Attrs, *inputs: Term) -> Term:
    return concat(inputs, a.dim)


@converts("stack")
def pile(a: Attrs, *inputs: Term) -> Term:
    return stack(inputs, a.axis)


@converts("SliceChannel")
def split(a: Attrs, x: Term) -> list[Term]:
    each = 1 if a.squeeze_axis else x.shape[a.axis] // a.num_outputs
    if a.squeeze_axis:
        settle(x.shape[a.axis], a.num_outputs)
    lengths = vector([1] * a.num_outputs) if a.squeeze_axis else None  # so that another length is an error
    parts = ops("Split", a.num_outputs, x, lengths, axis=a.axis, shape=replaced(x.shape, a.axis, each))
    return [squeeze(part, a.axis) for part in parts] if a.squeeze_axis else parts


@converts("_split_v2", live="indices")
def split_at(a: Attrs, x: Term) -> list[Term]:
    size, count = x.shape[a.axis], a.sections
    starts = [size // count * at + minimum(size % count, at) for at in range(count)] if count > 0 else a.indices
    parts = [narrow(x, a.axis, start, stop - start) for start, stop in itertools.pairwise([*starts, size])]
    return [squeeze(part, a.axis) for part in parts] if a.squeeze_axis else parts


def region(a: Attrs) -> dict[int, tuple[Dim | None, Dim | None, int | None]]:
    return dict(enumerate(zip(a.begin, a.end, a.step or [None] * len(a.begin), strict=True)))


@converts("slice", live="begin end", axiswise=True)
def cut(a: Attrs, x: Term) -> Term:
    return sliced(x, region(a))


@converts("slice_axis", live="begin end", axiswise=True)
def slice_axis(a: Attrs, x: Term) -> Term:
    return sliced(x, {a.axis: (a.begin, a.end, 1)})


@converts("slice_like")
def slice_like(a: Attrs, x: Term, like: Term) -> Term:
    for axis in a.axes or range(x.ndim):
        x = narrow(x, axis, 0, like.shape[axis % x.ndim])
    return x


@converts("Crop", live="offset h_w")
def crop(a: Attrs, x: Term, like: Term | None = None) -> Term:
    for axis, start, length in zip((2, 3), a.offset, a.h_w if like is None else like.shape[2:], strict=True):
        x = narrow(x, axis, (x.shape[axis] - length) // 2 if a.center_crop else start, length)
    return x


@converts("tile", live="reps")
def tile(a: Attrs, x: Term) -> Term:
    x = unsqueeze(x, *range(len(a.reps) - x.ndim))
    reps = (1,) * (x.ndim - len(a.reps)) + a.reps
    return op("Tile", x, vector(reps), shape=[size * times for size, times in zip(x.shape, reps, strict=True)])


@converts("repeat", live="repeats")
def repeat(a: Attrs, x: Term) -> Term:
    x, axis = (flat(x), 0) if a.axis is None or not x.ndim else (x, a.axis % x.ndim)
    spread = expand(unsqueeze(x, axis + 1), replaced(x.shape, axis, x.shape[axis], a.repeats))
    return reshape(spread, replaced(x.shape, axis, x.shape[axis] * a.repeats))


def flipped(x: Term, axes: Sequence[int]) -> Term:
    ends = [-1] * len(axes), [-(2**63) + 1] * len(axes), axes, [-1] * len(axes)
    return op("Slice", x, *map(vector, ends), shape=x.shape) if axes else x


@converts("reverse")
def reverse(a: Attrs, x: Term) -> Term:
    axes = [axis % x.ndim for axis in a.axis]
    return flipped(x, [axis for axis in sorted(set(axes)) if axes.count(axis) % 2])


@converts("Pad", live="pad_width", axiswise=True)
def pad(a: Attrs, x: Term) -> Term:
    before, after = a.pad_width[::2], a.pad_width[1::2]
    shape = [size + first + last for size, first, last in zip(x.shape, before, after, strict=True)]
    # ONNX Runtime folds a padding of +0.0 into a MaxPool that follows, whose own padding is -inf. It leaves -0.0 alone.
    value = cast(a.constant_value or -0.0, x.dtype) if a.mode == "constant" else None
    return op("Pad", x, vector(before + after), value, mode=a.mode, shape=shape)


@converts("depth_to_space")
def depth_to_space(a: Attrs, x: Term) -> Term:
    if x.dtype.is_floating_point:
        return op("DepthToSpace", x, blocksize=a.block_size)
    (batch, _, height, width), side = x.shape, a.block_size
    blocks = transpose(reshape(x, [batch, side, side, -1, height, width]), (0, 3, 4, 1, 5, 2))
    return reshape(blocks, [batch, blocks.shape[1], height * side, width * side])


@converts("space_to_depth")
def space_to_depth(a: Attrs, x: Term) -> Term:
    if x.dtype.is_floating_point:
        return op("SpaceToDepth", x, blocksize=a.block_size)
    (batch, channels, height, width), side = x.shape, a.block_size
    blocks = transpose(reshape(x, [batch, channels, height // side, side, width // side, side]), (0, 3, 5, 1, 2, 4))
    return reshape(blocks, [batch, -1, *blocks.shape[4:]])


def diagonal(x: Term, offset: int) -> Term:
    """Of the matrices in the last two axes."""
    (*batch, rows, columns), down, across = x.shape, max(-offset, 0), max(offset, 0)
    length = maximum(minimum(rows - down, columns - across), 0)
    return select(reshape(x, [*batch, rows * columns]), -1, arange(length) * (columns + 1) + (down * columns + across))


def diagonal_matrices(x: Term, offset: int) -> Term:
    steps = arange(x.shape[-1] + abs(offset))
    rows = select(x, -1, minimum(maximum(steps + min(offset, 0), 0), x.shape[-1] - 1))
    return where(equal(unsqueeze(steps, 1) + offset, steps), unsqueeze(rows, -1), cast(0, x.dtype))


@converts("diag")
def diag(a: Attrs, x: Term) -> Term:
    if x.ndim == 1:
        return diagonal_matrices(x, a.k)
    pair = [a.axis1 % x.ndim, a.axis2 % x.ndim]
    return diagonal(transpose(x, [axis for axis in range(x.ndim) if axis not in pair] + pair), a.k)


@converts("_image_to_tensor")
def to_tensor(a: Attrs, x: Term) -> Term:
    return cast(moveaxis(x, -1, -3), a.results[0].dtype) / 255


@converts("_image_flip_left_right")
def flip_left_right(a: Attrs, x: Term) -> Term:
    return flipped(x, [x.ndim - 2])


@converts("_image_flip_top_bottom")
def flip_top_bottom(a: Attrs, x: Term) -> Term:
    return flipped(x, [x.ndim - 3])


@converts("_image_crop", live="x y width height")
def crop_image(a: Attrs, x: Term) -> Term:
    return narrow(narrow(x, -3, a.y, a.height), -2, a.x, a.width)
