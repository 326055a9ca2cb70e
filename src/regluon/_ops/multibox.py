"""The single-shot detector's anchors, training targets and detections. None of them passes a gradient on."""

import math
import warnings

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .attributes import Floats
from .box_geometry import decode, encode, expect_boxes, overlaps, to_centers, widened, with_areas
from .box_selection import match, packed, ranked, rows_at, suppress, tile_for
from .registry import operator
from .support import expect_float, expect_rank, expect_room, expect_shape
from .vectorised import indicator

_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_LEAST_OVERLAP = 1e-6  # an object that overlaps no anchor by more goes without one


def _expect_length(name: str, values: Floats, length: int) -> None:
    if len(values) != length:
        raise ArgumentError(f"{name} must hold {length} numbers, got {values}.")


def anchor_edges(height: int, width: int, sizes: Floats, ratios: Floats) -> list[float]:
    """Left, top, right and bottom of each of a pixel's anchors, from its centre."""
    edges: list[float] = []
    for size, ratio in [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]:
        across, down = size * height / width * math.sqrt(ratio) / 2, size / math.sqrt(ratio) / 2
        edges += -across, -down, across, down
    return edges


@operator("_contrib_MultiBoxPrior")
def multibox_prior(
    data: Tensor,
    *,
    sizes: Floats = (1.0,),
    ratios: Floats = (1.0,),
    clip: bool = False,
    steps: Floats = (-1.0, -1.0),
    offsets: Floats = (0.5, 0.5),
) -> Tensor:
    """Corners (1, anchors, 4), in fractions of the image, of the anchors at each pixel of a feature map: every
    size at the first ratio, then the first size at the other ratios. `steps` and `offsets` are (y, x)."""
    expect_float("data", data)
    if data.ndim < 4 or not all(data.shape[2:4]):
        raise ArgumentError(f"data must have shape (batch, channels, height, width), got {tuple(data.shape)}.")
    if not sizes or not ratios or min(ratios) <= 0:
        raise ArgumentError(f"sizes and ratios must not be empty, and ratios must be positive, got {sizes}, {ratios}.")
    _expect_length("steps", steps, 2)
    _expect_length("offsets", offsets, 2)
    if steps[0] * steps[1] < 0:
        raise ArgumentError(f"steps must give both y and x, or be negative for both to be worked out, got {steps}.")
    if not all(0 <= offset <= 1 for offset in offsets):
        raise ArgumentError(f"offsets must lie between 0 and 1, got {offsets}.")
    height, width = data.shape[2:4]
    if min(steps) <= 0:
        steps = (1 / height, 1 / width)
    reach = anchor_edges(height, width, sizes, ratios)
    expect_room((height, width, len(reach)), data.dtype)
    edges = tensor_on(data.device, reach, torch.promote_types(data.dtype, torch.float32))
    counts = torch.arange(torch.sym_max(height, width), dtype=edges.dtype, device=data.device)[:, None]
    in_x = tensor_on(data.device, [1, 0] * (len(reach) // 2), edges.dtype)
    columns = edges.addcmul((counts[:width] + offsets[1]).mul_(steps[1]), in_x)
    rows = (counts[:height] + offsets[0]).mul_(steps[0]) * (1 - in_x)
    anchors = (rows[:, None] + columns).reshape(1, -1, 4)
    return (anchors.clamp_(0, 1) if clip else anchors).to(data.dtype)


def _assign(anchors: Tensor, objects: Tensor, real: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """For each image and anchor: the object that it is to find, or -1; and its largest overlap with any object."""
    table = overlaps(with_areas(objects[:, :, None].unbind(3)), anchors.unbind())
    table.nan_to_num_(0.0).mul_(real[..., None])
    owners = match(table, _LEAST_OVERLAP)[1]
    best = table.amax(1)
    if threshold > 0:
        image, anchor = ((best > threshold) & (owners < 0)).nonzero().unbind(1)
        owners[image, anchor] = table[image, :, anchor].argmax(1)
    return owners, best


def _hardest(cls_pred: Tensor, eligible: Tensor, wanted: Tensor) -> Tensor:
    """A mask of each image's `wanted` eligible anchors that look least like background."""
    order, present = ranked(-cls_pred.softmax(1)[:, 0].nan_to_num(1.0), eligible, int(wanted.max()))
    image, place = (present & (torch.arange(order.shape[1], device=order.device) < wanted[:, None])).nonzero().unbind(1)
    hardest = torch.zeros_like(eligible)
    hardest[image, order[image, place]] = hardest.new_ones(())
    return hardest


@operator("_contrib_MultiBoxTarget", outputs=3, output_names=("loc_target", "loc_mask", "cls_target"))
def multibox_target(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Floats = _VARIANCES,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each anchor's offsets to its object, their mask, and its class: 0 for background, else the object's plus 1.

    label's rows are (class, left, top, right, bottom, ...), up to the first of class -1. Each object takes its best
    free anchor, and each other anchor its best object above `overlap_threshold`. With a positive
    `negative_mining_ratio`, only the hardest of the rest are background, and the others get `ignore_label`.
    """
    expect_boxes("anchor", anchor, 1, "anchors")
    if label.ndim != 3 or label.shape[2] < 5:
        raise ArgumentError(f"label must have shape (batch, objects, 5 or more), got {tuple(label.shape)}.")
    images, count = len(label), anchor.shape[1]
    if cls_pred.ndim != 3 or cls_pred.shape[::2] != (images, count):
        raise ArgumentError(f"cls_pred must have shape ({images}, classes, {count}), got {tuple(cls_pred.shape)}.")
    _expect_length("variances", variances, 4)
    if negative_mining_ratio > 0 >= negative_mining_thresh:
        raise ArgumentError(f"negative_mining_thresh must be positive, got {negative_mining_thresh}.")
    targets, masks = anchor.new_zeros(images, count, 4), anchor.new_zeros(images, count, 4)
    classes = anchor.new_full((images, count), ignore_label)
    if anchor.is_meta or not classes.numel():
        return targets.flatten(1), masks.flatten(1), classes
    real = (label[..., 0] != -1).cumprod(1).bool()
    if not (most := int(real.sum(1).max())):
        return targets.flatten(1), masks.flatten(1), classes

    objects, real, corners = widened(label[:, :most]), real[:, :most], widened(anchor[0])
    planes = torch.stack([*with_areas(corners.unbind(1))])
    group = max(4 * tile_for(anchor) // (most * count), 1)
    pairs = zip(objects[..., 1:5].split(group), real.split(group), strict=True)
    parts = [_assign(planes, boxes, mask, overlap_threshold) for boxes, mask in pairs]
    owners, best = map(torch.cat, zip(*parts, strict=True))

    background = (owners < 0) & real[:, :1]  # an image without objects is ignored altogether
    if negative_mining_ratio > 0:
        wanted = ((owners >= 0).sum(1) * negative_mining_ratio).clamp_(minimum_negative_samples, count).long()
        background = _hardest(widened(cls_pred), background & (best < negative_mining_thresh), wanted)
    classes.masked_fill_(background, 0)
    image, index = (owners >= 0).nonzero().unbind(1)
    found = objects[image, owners[image, index]]
    offsets = torch.stack([*encode(found[:, 1:5].unbind(1), corners[index].unbind(1))], 1)
    targets[image, index] = offsets.div_(tensor_on(offsets.device, variances, offsets.dtype)).to(anchor.dtype)
    masks[image, index] = masks.new_ones(())
    classes[image, index] = (found[:, 0] + 1).to(anchor.dtype)
    return targets.flatten(1), masks.flatten(1), classes


@operator(
    "_contrib_MultiBoxDetection",
    shapes=lambda attrs, shape: {"loc_pred": (shape[0], 4 * shape[-1]), "anchor": (1, shape[-1], 4)},
)
def multibox_detection(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = _VARIANCES,
    nms_topk: int = -1,
) -> Tensor:
    """Rows (class, score, left, top, right, bottom) by falling score, for the anchors whose best class reaches
    `threshold`. A row that is suppressed or unused has class -1. Class 0 of cls_prob is background and not counted.

    With an `nms_threshold` outside (0, 1], rows are neither sorted nor suppressed.
    """
    expect_rank("cls_prob", cls_prob, 3)
    images, kinds, count = cls_prob.shape
    expect_shape("loc_pred", loc_pred, (images, 4 * count))
    expect_boxes("anchor", anchor, 1, count)
    _expect_length("variances", variances, 4)
    output = cls_prob.new_full((images, count, 6), -1)
    if cls_prob.is_meta or kinds < 2 or not output.numel():
        return output
    if background_id:
        message = f"MultiBoxDetection: background_id={background_id} has no effect, as in MXNet: class 0 is background."
        warnings.warn(message, stacklevel=1)  # one fixed place, so that it is shown once

    chances = widened(cls_prob[:, 1:])
    scores = chances.amax(1)
    if scores.sum().isnan():
        chances = chances.nan_to_num(-1.0, torch.inf)
        scores = chances.amax(1)
    indices, present = packed(scores >= threshold if threshold > -1 else scores > -1)
    # The first best class of each anchor. Across rows, these three passes are several times faster than argmax.
    countdown = torch.arange(kinds - 1, 0, -1, dtype=scores.dtype, device=scores.device)[:, None]
    classes = kinds - 1 - indicator(torch.eq, chances, scores[:, None]).mul_(countdown).amax(1).gather(1, indices)
    offsets = widened(rows_at(loc_pred.reshape(images, count, 4), indices)).unbind(2)
    origins = widened(rows_at(anchor.expand(images, -1, -1), indices)).unbind(2)
    corners = decode([*map(torch.mul, offsets, variances)], to_centers(origins))
    rows = torch.stack([classes, scores.gather(1, indices), *(x.clamp_(0, 1) if clip else x for x in corners)], 2)

    if 0 < nms_threshold <= 1:
        order, taken = ranked(rows[..., 1], present, nms_topk if nms_topk > 0 else count)
        best = rows_at(rows, order)
        ids, _, *boxes = best.unbind(2)
        stays = suppress(boxes, taken, nms_threshold, classes=None if force_suppress else ids, inclusive=True)
        ids.masked_fill_(~stays, -1)
        rows[..., 0] = -1  # beyond nms_topk, MXNet leaves the unsorted rows in place under this mark
        rows[:, : best.shape[1]] = best
    output[:, : rows.shape[1]] = rows.masked_fill_(~present[..., None], -1)
    return output
