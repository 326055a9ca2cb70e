"""Operators that read or replace a rectangular part of an array."""

import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Bounds, Number, Shape
from .joining import expect_count
from .registry import AnyTensor, operator
from .support import axis_of, expect_rank, expect_shape, scalar_like


def _region(data: Tensor, begin: Bounds, end: Bounds, step: Bounds) -> tuple[tuple[slice, ...], list[int]]:
    """Forward slices that cover the region, since torch has no others, and the axes that are read backwards."""
    if len(begin) != len(end) or len(step) not in (0, len(begin)):
        raise ArgumentError(f"begin, end and any step must be equally long, got {begin}, {end} and {step}.")
    if len(begin) > data.ndim:
        raise ArgumentError(f"begin={begin} has {len(begin)} entries, but the array has only {data.ndim} axes.")
    if not step:
        return tuple(map(slice, begin, end)), []
    if 0 in step:
        raise ArgumentError(f"step must not hold 0, got {step}.")
    slices, backwards = list(map(slice, begin, end, step)), []
    for axis, stride in enumerate(step):
        if stride is not None and stride < 0:
            taken = range(data.shape[axis])[slices[axis]]
            slices[axis] = slice(taken[-1], taken[0] + 1, -stride) if taken else slice(0)
            backwards.append(axis)
    return tuple(slices), backwards


@operator("slice", "crop", aliasing=True)
def slice_(data: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], by Python's rules."""
    region, backwards = _region(data, begin, end, step)
    return data[region].flip(backwards) if backwards else data[region]


@operator("slice_axis", aliasing=True)
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    """The elements from begin up to end along one axis. Negative bounds count from its far end."""
    size = data.shape[axis_of(axis, data.ndim)]
    start = begin + size if begin < 0 else begin
    stop = size if end is None else end + size if end < 0 else end
    if not 0 <= start < stop <= size:
        if size == 0:
            return data
        raise ArgumentError(f"begin={begin} and end={end} must enclose a part of axis {axis}, which has size {size}.")
    return data.narrow(axis, start, stop - start)


@operator("slice_like", aliasing=True)
def slice_like(data: Tensor, shape_like: AnyTensor, *, axes: Shape = ()) -> Tensor:
    """The leading corner of data that is as large as shape_like, along `axes` or along all of them."""
    if not axes and data.ndim != shape_like.ndim:
        raise ArgumentError("without `axes`, data and shape_like must have equally many axes.")
    for axis in axes or range(data.ndim):
        axis = axis_of(axis, data.ndim, "axes")
        size = shape_like.shape[axis_of(axis, shape_like.ndim, "axes")]
        if size > data.shape[axis]:
            raise ArgumentError(f"shape_like is larger than data along axis {axis}: {size} against {data.shape[axis]}.")
        if size < data.shape[axis]:
            data = data.narrow(axis, 0, size)
    return data


@operator("_slice_assign", "_crop_assign")
def slice_assign(lhs: Tensor, rhs: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """A copy of lhs with rhs in place of a slice."""
    region, backwards = _region(lhs, begin, end, step)
    expect_shape("rhs", rhs, tuple(lhs[region].shape))
    result = lhs.clone()
    result[region] = rhs.flip(backwards) if backwards else rhs
    return result


@operator("_slice_assign_scalar", "_crop_assign_scalar")
def slice_assign_scalar(data: Tensor, *, scalar: Number = 0.0, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """A copy of data with a slice set to one number."""
    result = data.clone()
    result[_region(data, begin, end, step)[0]].fill_(scalar_like(scalar, data))
    return result


@operator("Crop", count="num_args", aliasing=True, fixed=("num_args",))
def crop_image(
    *data: Tensor, num_args: int, offset: Shape = (0, 0), h_w: Shape = (0, 0), center_crop: bool = False
) -> Tensor:
    """Crop NCHW images, at `offset` or in the centre, to the height and width of a second input or to h_w."""
    expect_count("num_args", num_args, data)
    if num_args > 2:
        raise ArgumentError(f"it takes the images and at most one array to take the size from, got {num_args} arrays.")
    for array in data:
        expect_rank("data", array, 4)
    image, wanted = data[0], tuple(data[1].shape[2:]) if num_args == 2 else h_w
    if len(wanted) != 2 or len(offset) != 2 or min(wanted) < 1:
        raise ArgumentError(f"offset and h_w must be pairs, and the size positive; got {offset} and {wanted}.")
    margins: list[int] = []
    for axis, start, length in zip((2, 3), offset, wanted, strict=True):
        spare = image.shape[axis] - length
        start = spare // 2 if center_crop else start
        if not 0 <= start <= spare:
            place = "in the centre" if center_crop else f"at offset={offset}"
            raise ArgumentError(f"a crop of size {wanted} {place} does not fit in {tuple(data[0].shape[2:])}.")
        image, margins = image.narrow(axis, start, length), [-start, start - spare, *margins]
    # The gradient of a view is padded once for each axis, and that of a negative padding only once.
    return functional.pad(data[0], margins) if image.requires_grad else image
