"""Suppression, overlap, matching and coding of bounding boxes. Only box_nms passes a gradient on."""

import math

import torch
from torch import Tensor

from .._core.errors import ArgumentError, OutOfRangeError
from .box_geometry import Format, decode, encode, expect_boxes, overlaps, to_centers, to_corners, widened, with_areas
from .box_selection import match, packed, ranked, rows_at, suppress, tile_for
from .registry import AnyTensor, operator
from .support import expect_float, expect_rank, expect_room, expect_shape


def _as_batch(data: Tensor, axes: str) -> Tensor:
    expect_float("data", data)
    if data.ndim < 2:
        raise ArgumentError(f"data must have shape (..., {axes}), got {tuple(data.shape)}.")
    return data.reshape(math.prod(data.shape[:-2]), *data.shape[-2:])


def _check_columns(width: int, coord_start: int, score_index: int, id_index: int) -> None:
    columns = [*range(coord_start, coord_start + 4), score_index, *([id_index] if id_index >= 0 else [])]
    if min(columns) < 0 or max(columns) >= width or len(set(columns)) < len(columns):
        raise ArgumentError(
            f"coord_start={coord_start} (four columns), score_index={score_index} and id_index={id_index} "
            f"must name different columns among the {width} on data's last axis."
        )


def reformatted(rows: Tensor, start: int, out_format: Format) -> Tensor:
    """MXNet takes a negative first coordinate for the mark of an empty row, and leaves that row as it is."""
    boxes = rows[..., start : start + 4]
    converted = torch.stack([*(to_centers if out_format == "center" else to_corners)(boxes.unbind(-1))], -1)
    return torch.cat([rows[..., :start], torch.where(boxes[..., :1] < 0, boxes, converted), rows[..., start + 4 :]], -1)


@operator("_contrib_box_nms", "_contrib_box_non_maximum_suppression", output_names=("output0",))
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Tensor:
    """Non-maximum suppression over rows (..., boxes, columns): the survivors by falling score, then rows of -1.

    The `topk` best rows that score above `valid_thresh` and are not background take part; topk=0 copies data.
    With an `id_index`, only boxes of one class suppress each other, unless `force_suppress`.
    """
    batch = _as_batch(data, "boxes, columns")
    _, count, width = batch.shape
    _check_columns(width, coord_start, score_index, id_index)
    if data.is_meta or topk == 0 or not data.numel():
        return data.clone()
    scores = widened(batch[..., score_index]).contiguous()
    valid = scores > valid_thresh
    if id_index >= 0:
        valid &= batch[..., id_index] != background_id
    order, present = ranked(scores, valid, count if topk < 0 else topk)
    columns = widened(rows_at(batch.detach(), order)).unbind(2)
    boxes = columns[coord_start : coord_start + 4]
    classes = None if force_suppress or id_index < 0 else columns[id_index].trunc()
    stays = suppress(to_corners(boxes) if in_format == "center" else boxes, present, overlap_thresh, classes=classes)
    places, present = packed(stays)
    rows = rows_at(batch, order.gather(1, places))
    if in_format != out_format:
        rows = reformatted(rows, coord_start, out_format)
    output = batch.new_full(batch.shape, -1)
    output[:, : rows.shape[1]] = rows.masked_fill(~present[..., None], -1)
    return output.reshape(data.shape)


def _planes(name: str, boxes: Tensor, format: Format) -> Tensor:
    expect_float(name, boxes)
    if boxes.ndim < 2 or boxes.shape[-1] != 4:
        raise ArgumentError(f"{name} must have shape (..., boxes, 4), got {tuple(boxes.shape)}.")
    planes = widened(boxes).reshape(-1, 4).unbind(1)
    return torch.stack([*with_areas(to_corners(planes) if format == "center" else planes)])


@operator("_contrib_box_iou")
def box_iou(lhs: Tensor, rhs: Tensor, *, format: Format = "corner") -> Tensor:
    """Intersection over union of every box in lhs with every box in rhs, of shape lhs.shape[:-1] + rhs.shape[:-1]."""
    first, second = _planes("lhs", lhs, format), _planes("rhs", rhs, format)
    shape = (*lhs.shape[:-1], *rhs.shape[:-1])
    if lhs.is_meta:
        return lhs.new_empty(shape)
    expect_room(shape, lhs.dtype)
    output = table = lhs.new_empty(first.shape[1], second.shape[1])
    if second.shape[1] < min(first.shape[1], 32):  # the inner axis must be long to be vectorised
        first, second, table = second, first, output.T
    across = max(min(second.shape[1], tile_for(lhs) // 32), 1)
    down = tile_for(lhs) // across
    for rows, strip in zip(first[..., None].split(down, 1), table.split(down), strict=True):
        for columns, tile in zip(second.split(across, 1), strip.split(across, 1), strict=True):
            tile.copy_(overlaps(rows.unbind(), columns.unbind()).nan_to_num_(0.0))
    return output.reshape(shape)


@operator("_contrib_bipartite_matching", outputs=2)
def bipartite_matching(
    data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1
) -> tuple[Tensor, Tensor]:
    """Pair the rows and columns of scores (..., rows, columns) greedily, while a score is above `threshold`
    (below, if `is_ascend`). Returns each row's column and each column's row, or -1.

    A positive `topk` allows topk + 1 pairs, as in MXNet.
    """
    scores = widened(_as_batch(data, "rows, columns"))
    shapes = data.shape[:-1], (*data.shape[:-2], data.shape[-1])
    if data.is_meta or not data.numel():
        return data.new_full(shapes[0], -1), data.new_full(shapes[1], -1)
    if max(scores.shape[1:]) - 1 > 2 / torch.finfo(data.dtype).eps:
        raise ArgumentError(f"data's dtype cannot hold every index of shape {tuple(data.shape)}. Cast to a wider one.")
    if is_ascend:
        scores, threshold = -scores, -threshold
    by_row, by_column = match(scores, threshold)
    if 0 < topk < min(scores.shape[1:]) - 1:
        gains = scores.gather(2, by_row.clamp(min=0)[..., None])[..., 0].masked_fill_(by_row < 0, -torch.inf)
        by_row.scatter_(1, gains.argsort(dim=1, descending=True, stable=True)[:, topk + 1 :], -1)
        by_column.masked_fill_(by_row.gather(1, by_column.clamp(min=0)) < 0, -1)
    return by_row.to(data.dtype).reshape(shapes[0]), by_column.to(data.dtype).reshape(shapes[1])


@operator(
    "_contrib_box_encode",
    outputs=2,
    shapes=lambda attrs, shape: {"matches": shape, "anchors": (*shape, 4), "means": (4,), "stds": (4,)},
    checks_values=True,
)
def box_encode(
    samples: Tensor, matches: AnyTensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> tuple[Tensor, Tensor]:
    """Normalised offsets from anchors (batch, anchors, 4) to the boxes of refs that `matches` names, and a mask.

    Both are 0 where samples is not above 0.5. Boxes are given by their corners.
    """
    expect_rank("samples", samples, 2)
    expect_shape("matches", matches, samples.shape)
    expect_boxes("anchors", anchors, *samples.shape)
    expect_boxes("refs", refs, len(samples), "boxes")
    expect_shape("means", means, (4,))
    expect_shape("stds", stds, (4,))
    targets, masks = anchors.new_zeros(samples.numel(), 4), anchors.new_zeros(samples.numel(), 4)
    if not samples.is_meta and len(chosen := (samples > 0.5).reshape(-1).nonzero()[:, 0]):
        named = matches.detach().reshape(-1).index_select(0, chosen).long()
        for index in map(int, named.aminmax()):
            if not 0 <= index < refs.shape[1]:
                raise OutOfRangeError(f"matches names box {index} for a positive sample, but refs has {refs.shape[1]}.")
        named = named.add(chosen // samples.shape[1], alpha=refs.shape[1])
        boxes = widened(refs.reshape(-1, 4).index_select(0, named))
        origins = widened(anchors.reshape(-1, 4).index_select(0, chosen))
        offsets = torch.stack([*encode(boxes.unbind(1), origins.unbind(1))])
        offsets.sub_(means.detach()[:, None]).div_(stds.detach()[:, None])
        targets.index_copy_(0, chosen, offsets.T.to(targets.dtype))
        masks.index_fill_(0, chosen, 1)
    return targets.reshape(anchors.shape), masks.reshape(anchors.shape)


@operator("_contrib_box_decode", shapes=lambda attrs, shape: {"anchors": (1, *shape[1:])})
def box_decode(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: Format = "center",
) -> Tensor:
    """The corners of the boxes to which offsets (batch, anchors, 4) lead from anchors (1, anchors, 4) in `format`.

    A positive `clip` caps the logarithm of a box's growth.
    """
    expect_boxes("data", data, "batch", "anchors")
    expect_boxes("anchors", anchors, 1, data.shape[1])
    dx, dy, dw, dh = map(torch.mul, widened(data).unbind(2), (std0, std1, std2, std3))
    if clip > 0:
        dw, dh = dw.clamp_(max=clip), dh.clamp_(max=clip)
    planes = widened(anchors).movedim(2, 0).contiguous().unbind()
    corners = decode((dx, dy, dw, dh), to_centers(planes) if format == "corner" else planes)
    return torch.stack([*corners], 2).to(data.dtype)
