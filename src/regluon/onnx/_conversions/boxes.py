"""Suppression, overlap, matching and coding of boxes. A box is four planes, as in `_ops/box_geometry.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core.errors import UnsupportedError
from ..._ops.registry import Attrs
from .._arrays import (
    arange,
    concat,
    count,
    equal,
    expand,
    fill_where,
    flat,
    full,
    maximum,
    minimum,
    pad_end,
    reduce,
    reshape,
    select,
    sliced,
    stack,
    unsqueeze,
    vector,
    widened,
)
from .._control import Turned, loop
from .._library import BOOL, FLOAT, INT64
from .._table import converts
from .._terms import Dim, Term, cast, op, where
from .reduction import best

Planes = Sequence[Term]


def planes(rows: Term, start: int = 0) -> Planes:
    return [select(widened(rows), -1, start + column) for column in range(4)]


def to_corners(centers: Planes) -> Planes:
    x, y, width, height = centers
    return x - width * 0.5, y - height * 0.5, x + width * 0.5, y + height * 0.5


def to_centers(corners: Planes) -> Planes:
    left, top, right, bottom = corners
    width, height = right - left, bottom - top
    return left + width * 0.5, top + height * 0.5, width, height


def decode(offsets: Planes, centers: Planes) -> Planes:
    (dx, dy, dw, dh), (x, y, width, height) = offsets, centers
    return to_corners((x + dx * width, y + dy * height, op("Exp", dw) * width, op("Exp", dh) * height))


def encode(corners: Planes, anchors: Planes) -> Term:
    (x, y, width, height), (x0, y0, width0, height0) = to_centers(corners), to_centers(anchors)
    return stack([(x - x0) / width0, (y - y0) / height0, op("Log", width / width0), op("Log", height / height0)], -1)


def overlaps(first: Planes, second: Planes) -> Term:
    """Intersection over union of boxes that broadcast, and 0 where neither has an area."""

    def area(corners: Planes) -> Term:
        return maximum(corners[2] - corners[0], 0) * maximum(corners[3] - corners[1], 0)

    shared = area([(maximum if side < 2 else minimum)(first[side], second[side]) for side in range(4)])
    share = shared / (area(first) + area(second) - shared)
    return where(op("IsNaN", share), 0, share)


def rows_at(rows: Term, indices: Term) -> Term:
    """From rows (images, count, width), those that indices (images, chosen) name."""
    return op("GatherElements", rows, expand(unsqueeze(indices, 2), [*indices.shape, rows.shape[2]]), axis=1)


def _fullest(valid: Term) -> Term:
    """The most that are true in any row. At least 1, since runtimes differ on empty arrays."""
    return maximum(reduce("Max", count(valid, 1), [0]), 1)


def ranked(scores: Term, valid: Term, limit: Dim | None = None) -> tuple[Term, Term]:
    """The indices of each row's best valid scores, best first, and a mask of those that are there."""
    width = _fullest(valid) if limit is None else minimum(_fullest(valid), limit)
    order = best(where(valid, scores, -math.inf), 1, width)[1]
    return order, op("GatherElements", valid, order, axis=1)


def packed(mask: Term) -> tuple[Term, Term]:
    """The same for each row's true positions, in order."""
    countdown = mask.shape[1] - arange(mask.shape[1])  # without ties, whose order not every runtime keeps
    marks, places = best(where(mask, countdown, -countdown), 1, _fullest(mask))
    return places, marks > 0


def suppress(corners: Planes, present: Term, threshold: float, classes: Term | None = None) -> Term:
    """Which of the ranked boxes (images, count) survive non-maximum suppression."""
    if threshold < 0:
        raise UnsupportedError("ONNX's NonMaxSuppression takes no negative threshold.")
    left, top, right, bottom = corners
    boxes = stack([left, top, maximum(right, left), maximum(bottom, top)], 2)  # ONNX would turn one that is inside out
    members, width = unsqueeze(present, 1), present.shape[1]
    if classes is not None:  # ONNX wants a row of scores for each class
        kinds = op("Unique", flat(cast(where(present, classes, 0), INT64)), shape=[None])
        members = members & equal(unsqueeze(cast(classes, INT64), 1), unsqueeze(kinds, 1))
    ranks = where(members, cast(width - arange(width), FLOAT), 0)  # unlike the scores, these have no ties
    limits = vector([width]), vector([min(threshold, 1.0)], FLOAT), vector([0.5], FLOAT)
    chosen = op("NonMaxSuppression", cast(boxes, FLOAT), ranks, *limits, shape=[None, 3])
    places = select(chosen, 1, vector([0, 2]))
    return cast(op("ScatterND", full(present.shape, 0, INT64), places, full(places.shape[:1], 1, INT64)), BOOL)


def _reformatted(rows: Term, start: int, out_format: str) -> Term:
    old = planes(rows, start)
    new = (to_centers if out_format == "center" else to_corners)(old)
    boxes = stack([where(old[0] < 0, before, after) for before, after in zip(old, new, strict=True)], 2)
    parts = sliced(rows, {2: (0, start, 1)}), cast(boxes, rows.dtype), sliced(rows, {2: (start + 4, None, 1)})
    return concat(parts, 2)


@converts("_contrib_box_nms")
def box_nms(a: Attrs, x: Term) -> Term:
    if a.topk == 0:
        return x
    batch = reshape(x, [math.prod(x.shape[:-2]), *x.shape[-2:]])
    scores = select(widened(batch), 2, a.score_index)
    valid = scores > a.valid_thresh
    if a.id_index >= 0:
        valid &= ~equal(select(batch, 2, a.id_index), a.background_id)
    order, present = ranked(scores, valid, None if a.topk < 0 else a.topk)
    rows = rows_at(batch, order)
    boxes, classes = (
        planes(rows, a.coord_start),
        None if a.force_suppress or a.id_index < 0 else select(rows, 2, a.id_index),
    )
    stays = suppress(to_corners(boxes) if a.in_format == "center" else boxes, present, a.overlap_thresh, classes)
    places, present = packed(stays)
    rows = rows_at(rows, places)
    if a.in_format != a.out_format:
        rows = _reformatted(rows, a.coord_start, a.out_format)
    return reshape(pad_end(fill_where(~present, -1, rows), 1, x.shape[-2], -1), x.shape)


@converts("_contrib_box_iou")
def box_iou(a: Attrs, left: Term, right: Term) -> Term:
    sides = planes(unsqueeze(left, *range(left.ndim - 1, left.ndim + right.ndim - 2))), planes(right)
    return overlaps(*(map(to_corners, sides) if a.format == "center" else sides))


@converts("_contrib_box_decode")
def box_decode(a: Attrs, offsets: Term, anchors: Term) -> Term:
    dx, dy, dw, dh = (plane * std for plane, std in zip(planes(offsets), (a.std0, a.std1, a.std2, a.std3), strict=True))
    if a.clip > 0:
        dw, dh = minimum(dw, a.clip), minimum(dh, a.clip)
    return stack(decode((dx, dy, dw, dh), to_centers(planes(anchors)) if a.format == "corner" else planes(anchors)), 2)


@converts("_contrib_box_encode")
def box_encode(
    a: Attrs, samples: Term, matches: Term, anchors: Term, refs: Term, means: Term, stds: Term
) -> list[Term]:
    chosen = samples > 0.5
    boxes = rows_at(refs, where(chosen, cast(matches, INT64), 0))
    offsets = (encode(planes(boxes), planes(anchors)) - means) / stds
    return [fill_where(~chosen, 0, offsets), expand(unsqueeze(chosen, 2), anchors.shape)]


def match(scores: Term, threshold: float, most: Dim | None = None) -> list[Term]:
    """Pair the rows and columns of scores (images, rows, columns), best first. Returns the partners of each, or -1."""
    images, rows, columns = scores.shape

    def turn(number: Term, old: list[Term]) -> Turned:
        free, by_row, by_column = old
        line = reshape(free, [images, rows * columns])
        place = op("ArgMax", line, axis=1)
        good = op("GatherElements", line, place, axis=1) > threshold
        row, column = place / columns, place % columns
        in_row, in_column = good & equal(arange(rows), row), good & equal(arange(columns), column)
        new = [
            where(unsqueeze(in_row, 2) | unsqueeze(in_column, 1), -math.inf, free),
            where(in_row, column, by_row),
            where(in_column, row, by_column),
        ]
        return count(flat(good), 0) > 0, [reshape(x, like.shape) for x, like in zip(new, old, strict=True)], []

    turns = minimum(rows, columns) if most is None else minimum(minimum(rows, columns), most)
    start = [
        where(op("IsNaN", scores), -math.inf, scores),
        full([images, rows], -1, INT64),
        full([images, columns], -1, INT64),
    ]
    return loop(turns, None, start, turn)[0][1:]


@converts("_contrib_bipartite_matching")
def bipartite_matching(a: Attrs, x: Term) -> list[Term]:
    scores, sign = reshape(widened(x), [math.prod(x.shape[:-2]), *x.shape[-2:]]), -1 if a.is_ascend else 1
    by_row, by_column = match(scores * sign, a.threshold * sign, a.topk + 1 if a.topk > 0 else None)
    return [reshape(by_row, x.shape[:-1]), reshape(by_column, [*x.shape[:-2], x.shape[-1]])]
