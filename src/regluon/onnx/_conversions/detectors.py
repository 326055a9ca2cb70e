"""The anchors, targets and detections of SSD, and the proposals of Faster R-CNN."""

from __future__ import annotations

import math

import numpy as np

from ..._ops.registry import Attrs
from .._arrays import (
    arange,
    clip,
    concat,
    count,
    equal,
    expand,
    fill_where,
    full,
    maximum,
    minimum,
    narrow,
    pad_end,
    real,
    reduce,
    reshape,
    select,
    sliced,
    softmax,
    stack,
    transpose,
    trunc,
    unsqueeze,
    widened,
)
from .._library import DOUBLE, FLOAT, INT64
from .._table import converts
from .._terms import Term, cast, const, op, where
from .boxes import decode, encode, match, overlaps, packed, planes, ranked, rows_at, suppress, to_centers
from .reduction import best


@converts("_contrib_MultiBoxPrior")
def prior(a: Attrs, x: Term) -> Term:
    (height, width), dtype = x.shape[2:4], DOUBLE if x.dtype is DOUBLE else FLOAT
    steps = a.steps if min(a.steps) > 0 else (1 / real(height), 1 / real(width))
    sizes, ratios = np.array([(size, a.ratios[0]) for size in a.sizes] + [(a.sizes[0], r) for r in a.ratios[1:]]).T
    across = const(sizes * np.sqrt(ratios) / 2, dtype) * (real(height) / real(width))
    down = const(sizes / np.sqrt(ratios) / 2, dtype)
    rows = unsqueeze((arange(height, dtype) + a.offsets[0]) * steps[0], 1, 2)
    columns = unsqueeze((arange(width, dtype) + a.offsets[1]) * steps[1], 1)
    corners = columns - across, rows - down, columns + across, rows + down
    anchors = reshape(stack([expand(corner, [height, width, len(sizes)]) for corner in corners], 3), [1, -1, 4])
    return clip(anchors, 0, 1) if a.clip else anchors


@converts("_contrib_MultiBoxDetection")
def detection(a: Attrs, chances: Term, offsets: Term, anchors: Term) -> Term:
    images, kinds, total = chances.shape
    if isinstance(kinds, int) and kinds < 2:
        return full([images, total, 6], -1, chances.dtype)
    chances = sliced(widened(chances), {1: (1, None, 1)})
    chances = where(op("IsNaN", chances), -1, chances)
    scores, classes = reduce("Max", chances, [1]), cast(op("ArgMax", chances, axis=1, keepdims=0), chances.dtype)
    moves = planes(reshape(widened(offsets), [images, total, 4]) * const(a.variances, chances.dtype))
    corners = [clip(x, 0, 1) if a.clip else x for x in decode(moves, to_centers(planes(anchors)))]
    indices, present = packed(scores >= a.threshold if a.threshold > -1 else scores > -1)
    rows = rows_at(stack([classes, scores, *corners], 2), indices)
    if 0 < a.nms_threshold <= 1:
        order, taken = ranked(select(rows, 2, 1), present, a.nms_topk if a.nms_topk > 0 else None)
        first, is_class = rows_at(rows, order), equal(arange(6), 0)
        below = float(np.nextafter(np.float32(a.nms_threshold), np.float32(0)))  # this operator's bound is inclusive
        stays = suppress(planes(first, 2), taken, below, None if a.force_suppress else select(first, 2, 0))
        rest = sliced(rows, {1: (order.shape[1], None, 1)})
        rows = concat([where(unsqueeze(~stays, 2) & is_class, -1, first), where(is_class, -1, rest)], 1)
    return pad_end(fill_where(~present, -1, rows), 1, total, -1)


def _hardest(scores: Term, eligible: Term, wanted: Term) -> Term:
    """A mask of each image's `wanted` eligible anchors that look least like background."""
    background, total = select(softmax(widened(scores), 1), 1, 0), eligible.shape[1]
    order = best(where(eligible, -where(op("IsNaN", background), 1, background), -math.inf), 1, total)[1]
    ranks = op("ScatterElements", order, order, expand(arange(total), order.shape), axis=1)
    return eligible & (ranks < unsqueeze(wanted, 1))


@converts("_contrib_MultiBoxTarget")
def target(a: Attrs, anchors: Term, labels: Term, scores: Term) -> list[Term]:
    labels, corners = widened(labels), planes(anchors)
    objects = equal(op("CumSum", cast(equal(select(labels, 2, 0), -1), INT64), 1), 0)
    table = fill_where(~objects, 0, overlaps(planes(unsqueeze(labels, 2), 1), corners))
    owners, nearest = match(table, 1e-6)[1], reduce("Max", table, [1])
    if a.overlap_threshold > 0:
        owners = where((nearest > a.overlap_threshold) & (owners < 0), op("ArgMax", table, axis=1, keepdims=0), owners)
    owned = owners >= 0
    background = ~owned & narrow(objects, 1, 0, 1)
    if a.negative_mining_ratio > 0:
        wanted = maximum(cast(count(owned, 1), FLOAT) * a.negative_mining_ratio, a.minimum_negative_samples)
        background = _hardest(scores, background & (nearest < a.negative_mining_thresh), cast(wanted, INT64))
    found = rows_at(labels, maximum(owners, 0))
    offsets = fill_where(~owned, 0, encode(planes(found, 1), corners) / const(a.variances, labels.dtype))
    classes = where(owned, select(found, 2, 0) + 1, where(background, cast(0, labels.dtype), a.ignore_label))
    shape = [labels.shape[0], anchors.shape[1] * 4]
    return [reshape(offsets, shape), reshape(expand(unsqueeze(owned, 2), offsets.shape), shape), classes]


def _candidates(a: Attrs, scores: Term, offsets: Term, im_info: Term) -> Term:
    """Rows (left, top, right, bottom, score). Until the end, the axes are image, row, column and anchor."""
    (images, _, height, width), stride, dtype = scores.shape, a.feature_stride, scores.dtype
    sides = []
    for ratio in a.ratios:
        side = math.floor(math.sqrt(math.floor(stride * stride / ratio)) + 0.5)
        sides += [(side * scale / 2, math.floor(side * ratio + 0.5) * scale / 2) for scale in a.scales]
    across, down = (const(each, dtype) for each in zip(*sides, strict=True))
    rows, columns = unsqueeze(arange(height, dtype), 1, 2), unsqueeze(arange(width, dtype), 1)
    x, y = (columns + 0.5) * stride, (rows + 0.5) * stride
    anchors = x - across, y - down, x + across, y + down
    scores = transpose(narrow(scores, 1, len(sides), len(sides)), (0, 2, 3, 1))
    moves = planes(reshape(transpose(offsets, (0, 2, 3, 1)), [images, height, width, len(sides), 4]))
    moved = [move + corner for move, corner in zip(moves, anchors, strict=True)]
    left, top, right, bottom = moved if a.iou_loss else decode(moves, to_centers(anchors))
    image_height, image_width, scale = (unsqueeze(select(im_info, 1, column), 1, 2, 3) for column in range(3))
    left, right = (maximum(minimum(x, image_width - 1), 0) for x in (left, right - 1))
    top, bottom = (maximum(minimum(y, image_height - 1), 0) for y in (top, bottom - 1))
    small = minimum(right - left, bottom - top) + 1 < scale * a.rpn_min_size
    growth = where(small, scale * a.rpn_min_size / 2, 0)
    outside = (rows >= trunc(image_height / stride)) | (columns >= trunc(image_width / stride))
    scores = where(small | outside | op("IsNaN", scores), -1, scores)
    fields = stack([left - growth, top - growth, right + growth, bottom + growth, scores], 4)
    return reshape(fields, [images, height * width * len(sides), 5])


@converts("_contrib_Proposal _contrib_MultiProposal")
def proposal(a: Attrs, *inputs: Term) -> list[Term]:
    rows = _candidates(a, *map(widened, inputs))
    (images, total, _), wanted = rows.shape, a.rpn_post_nms_top_n
    considered = minimum(total, a.rpn_pre_nms_top_n) if a.rpn_pre_nms_top_n > 0 else total
    rows = rows_at(rows, best(select(rows, 2, 4), 1, considered)[1])
    left, top, right, bottom = planes(rows)
    everything: Term = full([images, considered], 1, INT64) > 0
    places, present = packed(suppress((left, top, right + 1, bottom + 1), everything, a.threshold))
    rows = rows_at(rows, op("GatherElements", places, arange(wanted) % unsqueeze(count(present, 1), 1), axis=1))
    numbers = expand(unsqueeze(arange(images, rows.dtype), 1, 2), [images, wanted, 1])
    return [reshape(concat([numbers, narrow(rows, 2, 0, 4)], 2), [-1, 5]), reshape(select(rows, 2, 4), [-1, 1])]
