"""Arithmetic on boxes, held as four planes: a tensor for each coordinate, which torch's kernels vectorise well."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .support import expect_float

Format = Literal["center", "corner"]  # (x, y, width, height) or (left, top, right, bottom)
Planes = Sequence[Tensor]


def widened(data: Tensor) -> Tensor:
    """Off the tape, and in float32 at least: an area in pixels overflows float16."""
    return data.detach() if data.dtype.itemsize >= 4 else data.detach().float()


def expect_boxes(name: str, boxes: Tensor, *leading: int | str) -> None:
    """`leading` gives the axes before the last: a size, or a word where any size will do."""
    expect_float(name, boxes)
    wanted = (*leading, 4)
    if boxes.ndim != len(wanted) or any(
        not isinstance(size, str) and size != actual for size, actual in zip(wanted, boxes.shape, strict=True)
    ):
        raise ArgumentError(f"{name} must have shape ({', '.join(map(str, wanted))}), got {tuple(boxes.shape)}.")


def to_corners(centers: Planes) -> Planes:
    x, y, width, height = centers
    return x.sub(width, alpha=0.5), y.sub(height, alpha=0.5), x.add(width, alpha=0.5), y.add(height, alpha=0.5)


def to_centers(corners: Planes) -> Planes:
    left, top, right, bottom = corners
    width, height = right - left, bottom - top
    return left.add(width, alpha=0.5), top.add(height, alpha=0.5), width, height


def encode(corners: Planes, anchors: Planes) -> Planes:
    """The offsets that lead from anchors to boxes. Both are given by their corners."""
    (x, y, width, height), (x0, y0, width0, height0) = to_centers(corners), to_centers(anchors)
    return (x - x0).div_(width0), (y - y0).div_(height0), (width / width0).log_(), (height / height0).log_()


def decode(offsets: Planes, centers: Planes) -> Planes:
    """The corners of the boxes to which offsets lead, from anchors given by their centres."""
    (dx, dy, dw, dh), (x, y, width, height) = offsets, centers
    return to_corners((x.addcmul(dx, width), y.addcmul(dy, height), dw.exp().mul_(width), dh.exp().mul_(height)))


def with_areas(corners: Planes) -> Planes:
    """Five planes: the corners, and the areas. A box that is inside out has none."""
    left, top, right, bottom = corners
    return left, top, right, bottom, (right - left).relu_().mul_((bottom - top).relu_())


def overlaps(first: Planes, second: Planes) -> Tensor:
    """Intersection over union of boxes `with_areas` that broadcast. NaN where neither box has an area."""
    scratch = torch.maximum(first[0], second[0])
    shared = torch.minimum(first[2], second[2]).sub_(scratch).relu_()
    torch.maximum(first[1], second[1], out=scratch)
    shared.mul_(torch.minimum(first[3], second[3]).sub_(scratch).relu_())
    return shared.div_(torch.add(first[4], second[4], out=scratch).sub_(shared))
