"""Anchors and the suppression of boxes. In torch each is some dozens of calls on small arrays."""

from __future__ import annotations

import math

from ..._graph import Node
from ..._ops.attributes import Floats
from ..._ops.multibox import anchor_edges
from ..._ops.registry import Attrs
from .table import Site, lowers
from .terms import Shape, Term

_MOST = 2**31 - 1  # that a setting can hold


def _layout(shape: Shape, sizes: Floats, ratios: Floats, steps: Floats, offsets: Floats, clip: bool) -> Floats:
    height, width = shape[2:4]
    down, across = steps if min(steps) > 0 else (1 / height, 1 / width)
    bounds = (0, 1) if clip else (-math.inf, math.inf)
    return across, offsets[1], down, offsets[0], *bounds, *anchor_edges(height, width, sizes, ratios)


@lowers("_contrib_MultiBoxPrior", cost=2)
def anchors(site: Site, data: Term) -> Term:
    b, given = site.builder, site.attrs
    numbers = b.derive(_layout, data.shape, given.sizes, given.ratios, given.steps, given.offsets, given.clip)
    return b.emit("anchors", [data], site.shape, numbers=[numbers])


def _keeps_corners(node: Node, attrs: Attrs) -> bool:
    return not node.recording and attrs.topk != 0 and attrs.in_format == attrs.out_format == "corner"


@lowers("_contrib_box_nms", when=_keeps_corners, free=["overlap_thresh", "valid_thresh"], cost=2)
def box_nms(site: Site, data: Term) -> Term:
    given = site.attrs
    topk = max(min(given.topk, _MOST), -1)
    settings = [topk, given.coord_start, given.score_index, max(given.id_index, -1), given.force_suppress]
    numbers = [given.overlap_thresh, given.valid_thresh, given.background_id]
    return site.builder.emit("survivors", [data], site.shape, settings, numbers)


def _suppresses(node: Node, attrs: Attrs) -> bool:
    return 0 < attrs.nms_threshold <= 1 and not attrs.background_id


@lowers("_contrib_MultiBoxDetection", when=_suppresses, cost=2)
def detections(site: Site, chances: Term, offsets: Term, anchors: Term) -> Term:
    given = site.attrs
    settings = [max(min(given.nms_topk, _MOST), -1), given.clip, given.force_suppress]
    numbers = [given.nms_threshold, given.threshold, *given.variances]
    return site.builder.emit("detections", [chances, offsets, anchors], site.shape, settings, numbers)
