"""Non-maximum suppression as `torch.export` can say it: in fixed shapes, with a loop that is part of the program.

The operators' own kernels are much faster, because they size their work by the scores.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._ops.box_geometry import decode, to_centers, to_corners, widened, with_areas
from .._ops.box_selection import rows_at
from .._ops.boxes import _reformatted
from .._ops.registry import Attrs


def _order(keys: Tensor, limit: int = -1) -> Tensor:
    """By falling key, with ties in their order."""
    order = keys.sort(dim=1, descending=True, stable=True)[1]
    return order if limit < 0 else order[:, :limit]


def _survivors(corners: Sequence[Tensor], classes: Tensor, present: Tensor, bar: float, inclusive: bool) -> Tensor:
    """Each turn keeps every image's best undecided box, and drops those that it overlaps."""
    boxes = torch.stack([*with_areas(corners), classes])
    places = torch.arange(present.shape[1], device=present.device)

    def undecided(waiting: Tensor, stays: Tensor) -> Tensor:
        return waiting.any()

    def turn(waiting: Tensor, stays: Tensor) -> tuple[Tensor, Tensor]:
        best = waiting.float().argmax(1, keepdim=True)
        chosen = waiting & (places == best)
        own = boxes.gather(2, best[None].expand(6, -1, -1))
        sides = (torch.minimum(own[2:4], boxes[2:4]) - torch.maximum(own[:2], boxes[:2])).relu()
        shared = sides[0] * sides[1]
        overlap = shared / (own[4] + boxes[4] - shared)
        clashes = (overlap >= bar if inclusive else overlap > bar) & (own[5] == boxes[5])
        return waiting & ~chosen & ~clashes, stays | chosen

    stays: Tensor = torch.while_loop(undecided, turn, (present.contiguous(), torch.zeros_like(present)))[1]
    return stays


def _box_nms(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.topk == 0:
        return data.clone()
    batch = data.flatten(0, -3) if data.ndim > 2 else data[None]
    valid = widened(batch[..., attrs.score_index]) > attrs.valid_thresh
    if attrs.id_index >= 0:
        valid = valid & (batch[..., attrs.id_index] != attrs.background_id)
    order = _order(batch[..., attrs.score_index].masked_fill(~valid, -torch.inf), attrs.topk)
    rows = rows_at(batch, order)
    columns = widened(rows).unbind(2)
    boxes = columns[attrs.coord_start : attrs.coord_start + 4]
    alike = attrs.force_suppress or attrs.id_index < 0
    classes = torch.zeros_like(boxes[0]) if alike else columns[attrs.id_index].trunc()
    corners = to_corners(boxes) if attrs.in_format == "center" else boxes
    stays = _survivors(corners, classes, valid.gather(1, order), attrs.overlap_thresh, inclusive=False)
    if attrs.in_format != attrs.out_format:
        rows = _reformatted(rows, attrs.coord_start, attrs.out_format)
    rows = rows_at(rows.masked_fill(~stays[..., None], -1), _order(stays.float()))
    return torch.cat([rows, torch.full_like(batch[:, rows.shape[1] :], -1)], 1).reshape(data.shape)


def _multibox_detection(attrs: Attrs, cls_prob: Tensor, loc_pred: Tensor, anchor: Tensor) -> Tensor:
    images, kinds, count = cls_prob.shape
    if kinds < 2:
        return cls_prob.new_full((images, count, 6), -1)
    scores, classes = widened(cls_prob[:, 1:]).nan_to_num(-1.0, torch.inf).max(1)
    offsets = widened(loc_pred).reshape(images, count, 4).unbind(2)
    corners = decode([*map(torch.mul, offsets, attrs.variances)], to_centers(widened(anchor).unbind(2)))
    rows = torch.stack([classes.to(scores), scores, *(x.clamp(0, 1) if attrs.clip else x for x in corners)], 2)
    valid = scores >= attrs.threshold if attrs.threshold > -1 else scores > -1
    order = _order(valid.float())
    rows, present = rows_at(rows, order), valid.gather(1, order)
    if 0 < attrs.nms_threshold <= 1:
        order = _order(rows[..., 1].masked_fill(~present, -torch.inf), attrs.nms_topk or -1)
        best = rows_at(rows, order)
        ids, _, *boxes = best.unbind(2)
        classes = torch.zeros_like(ids) if attrs.force_suppress else ids
        stays = _survivors(boxes, classes, present.gather(1, order), attrs.nms_threshold, inclusive=True)
        rest = rows[:, order.shape[1] :]
        ids = torch.cat([ids.masked_fill(~stays, -1), torch.full_like(rest[..., 0], -1)], 1)
        rows = torch.cat([ids[..., None], torch.cat([best, rest], 1)[..., 1:]], 2)
    return rows.masked_fill(~present[..., None], -1).to(cls_prob.dtype)


KERNELS: dict[str, Callable[..., Tensor]] = {
    "_contrib_box_nms": _box_nms,
    "_contrib_MultiBoxDetection": _multibox_detection,
}
