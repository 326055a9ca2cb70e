"""Faster R-CNN's region proposals. Coordinates are in pixels, and a box includes its right and bottom edges."""

import math

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .attributes import Floats
from .box_geometry import Planes, decode, to_centers, widened
from .box_selection import packed, ranked, rows_at, suppress
from .registry import Attrs, operator
from .support import expect_float, expect_rank, expect_room, expect_shape

Sizes = tuple[int, ...]


def _anchors(like: Tensor, scales: Floats, ratios: Floats, stride: int) -> Planes:
    """Corners that broadcast to (anchors, height, width), with right and bottom just outside the box."""
    sides: list[tuple[float, float]] = []
    for ratio in ratios:
        width = math.floor(math.sqrt(math.floor(stride * stride / ratio)) + 0.5)
        sides += [(width * scale, math.floor(width * ratio + 0.5) * scale) for scale in scales]
    across, down = (tensor_on(like.device, sides, like.dtype) / 2).T[..., None, None]
    rows, columns = (torch.arange(size, dtype=like.dtype, device=like.device) for size in like.shape[-2:])
    x, y = (columns + 0.5) * stride, (rows[:, None] + 0.5) * stride
    return x - across, y - down, x + across, y + down


def _candidates(
    scores: Tensor, offsets: Tensor, im_info: Tensor, anchors: Planes, stride: int, min_size: int, iou_loss: bool
) -> Tensor:
    """Rows (left, top, right, bottom, score), pixel by pixel. Those that are too small or off the image score -1."""
    _, count, height, width = scores.shape
    covered = (im_info[:, :2] / stride).trunc()
    if (covered > tensor_on(covered.device, [height, width], covered.dtype)).any():
        raise ArgumentError(
            f"im_info holds sizes up to {im_info[:, :2].amax(0).tolist()}, more than a feature map of "
            f"{height} x {width} covers at feature_stride={stride}. Its rows are (height, width, scale)."
        )
    planes = offsets.unflatten(1, (count, 4)).unbind(2)
    left, top, right, bottom = map(torch.add, planes, anchors) if iou_loss else decode(planes, to_centers(anchors))
    image_height, image_width, scale, rows, columns = torch.cat([im_info, covered], 1).T[..., None, None, None]
    left, right = (x.minimum(image_width - 1).relu_() for x in (left, right - 1))
    top, bottom = (y.minimum(image_height - 1).relu_() for y in (top, bottom - 1))
    least = min_size * scale
    small = torch.minimum(right - left, bottom - top).add_(1) < least
    growth = small * (least / 2)
    steps = torch.arange(max(height, width), device=scores.device)
    useless = small | (steps[:height, None] >= rows) | (steps[:width] >= columns) | scores.isnan()
    fields = left - growth, top - growth, right + growth, bottom + growth, scores.masked_fill(useless, -1)
    return torch.stack([field.permute(0, 2, 3, 1) for field in fields], 4).flatten(1, 3)


def _other_shapes(attrs: Attrs, shape: Sizes) -> dict[str, Sizes]:
    return {"bbox_pred": (shape[0], 2 * shape[1], *shape[2:]), "im_info": (shape[0], 3)} if len(shape) == 4 else {}


def _define(name: str, batched: bool, doc: str) -> None:
    def propose(
        cls_prob: Tensor,
        bbox_pred: Tensor,
        im_info: Tensor,
        *,
        rpn_pre_nms_top_n: int = 6000,
        rpn_post_nms_top_n: int = 300,
        threshold: float = 0.7,
        rpn_min_size: int = 16,
        scales: Floats = (4.0, 8.0, 16.0, 32.0),
        ratios: Floats = (0.5, 1.0, 2.0),
        feature_stride: int = 16,
        output_score: bool = False,
        iou_loss: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        expect_float("cls_prob", cls_prob)
        expect_rank("cls_prob", cls_prob, 4)
        images, channels, height, width = cls_prob.shape
        count, wanted = len(scales) * len(ratios), rpn_post_nms_top_n
        if images != 1 and not batched:
            raise ArgumentError(f"cls_prob must hold one image, got {images}. MultiProposal takes a batch.")
        if channels != 2 * count or not cls_prob.numel():
            raise ArgumentError(
                f"cls_prob must have two channels for each of {len(scales)} scales x {len(ratios)} ratios, "
                f"and no empty axis, got shape {tuple(cls_prob.shape)}."
            )
        expect_shape("bbox_pred", bbox_pred, (images, 4 * count, height, width))
        expect_shape("im_info", im_info, (images, 3))
        for attribute, value in ("rpn_post_nms_top_n", wanted), ("feature_stride", feature_stride):
            if value <= 0:
                raise ArgumentError(f"{attribute} must be positive, got {value}.")
        if not all(0 < ratio < math.inf for ratio in ratios):
            raise ArgumentError(f"ratios must be positive, got {ratios}.")
        expect_room((images * wanted, 5), cls_prob.dtype)
        regions, scores = cls_prob.new_empty(images, wanted, 5), cls_prob.new_empty(images, wanted, 1)
        if not cls_prob.is_meta:
            chances = widened(cls_prob[:, count:])
            anchors = _anchors(chances, scales, ratios, feature_stride)
            offsets, sizes = widened(bbox_pred), widened(im_info)
            rows = _candidates(chances, offsets, sizes, anchors, feature_stride, rpn_min_size, iou_loss)
            rows = _best(rows, rpn_pre_nms_top_n if rpn_pre_nms_top_n > 0 else rows.shape[1], wanted, threshold)
            regions[..., 0] = torch.arange(images, device=rows.device)[:, None]
            regions[..., 1:], scores[:] = rows[..., :4], rows[..., 4:]
        return (regions.flatten(0, 1), scores.flatten(0, 1)) if output_score else regions.flatten(0, 1)

    propose.__doc__ = (
        f"{doc}: rows (image, left, top, right, bottom), and their scores if `output_score`.\n\n"
        "The best boxes that survive suppression are repeated as needed to give `rpn_post_nms_top_n` for an image."
    )
    operator(
        name,
        checks_values=True,
        outputs=lambda attrs: 1 + attrs.output_score,
        output_names=lambda attrs: ("output", "score")[: 1 + attrs.output_score],
        shapes=_other_shapes,
        fixed=("output_score",),
    )(propose)


def _best(rows: Tensor, considered: int, wanted: int, threshold: float) -> Tensor:
    order, present = ranked(rows[..., 4], rows.new_ones(rows.shape[:2], dtype=torch.bool), considered)
    rows = rows_at(rows, order)
    left, top, right, bottom, _ = rows.unbind(2)
    places, present = packed(suppress((left, top, right + 1, bottom + 1), present, threshold, enough=wanted))
    turns = torch.arange(wanted, device=rows.device) % present.sum(1, keepdim=True)
    return rows_at(rows, places.gather(1, turns))


_define("_contrib_Proposal", False, "Regions of interest in one image")
_define("_contrib_MultiProposal", True, "Regions of interest in a batch of images")
