"""Non-maximum suppression as `torch.export` can say it: in fixed shapes, with a loop that is part of the program.

The operators' own kernels are much faster, because they size their work by the scores.
"""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

from .._ops.box_geometry import widened
from .._ops.boxes import reformatted
from .._ops.registry import Attrs
from ._source import library


def _box_nms(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.topk == 0:
        return data.clone()
    rows = library.box_nms(
        data,
        attrs.overlap_thresh,
        min_score=attrs.valid_thresh,
        top_k=attrs.topk if attrs.topk > 0 else None,
        box_at=attrs.coord_start,
        score_at=attrs.score_index,
        class_at=attrs.id_index if attrs.id_index >= 0 else None,
        background=attrs.background_id,
        across_classes=attrs.force_suppress,
        centered=attrs.in_format == "center",
    )
    return rows if attrs.in_format == attrs.out_format else reformatted(rows, attrs.coord_start, attrs.out_format)


def _multibox_detection(attrs: Attrs, cls_prob: Tensor, loc_pred: Tensor, anchor: Tensor) -> Tensor:
    images, kinds, count = cls_prob.shape
    if kinds < 2:
        return cls_prob.new_full((images, count, 6), -1)
    rows = library.detect(
        widened(cls_prob),
        widened(loc_pred),
        widened(anchor),
        attrs.nms_threshold,
        min_score=attrs.threshold,
        top_k=attrs.nms_topk if attrs.nms_topk > 0 else None,
        stds=attrs.variances,
        clip=attrs.clip,
        across_classes=attrs.force_suppress,
    )
    return rows.to(cls_prob.dtype)


KERNELS: dict[str, Callable[..., Tensor]] = {
    "_contrib_box_nms": _box_nms,
    "_contrib_MultiBoxDetection": _multibox_detection,
}
