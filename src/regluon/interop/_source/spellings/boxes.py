"""Anchors, and the decoding and suppression of boxes."""

from typing import Any

from ..table import Unwritable, Use, spells, tidy


def _options(use: Use, **options: tuple[Any, Any]) -> str:
    """Each is a value and its default in the written function."""
    return "".join(f", {name}={use.number(value, name)}" for name, (value, usual) in options.items() if value != usual)


def _floats(numbers: Any) -> tuple[float, ...]:
    return tuple(map(tidy, numbers))


@spells("_contrib_box_nms")
def box_nms(use: Use, x: str) -> str:
    attrs = use.attrs
    if attrs.topk == 0:
        return x
    if attrs.in_format != attrs.out_format:
        raise Unwritable("that changes the boxes' format")
    options = _options(
        use,
        min_score=(attrs.valid_thresh, 0),
        top_k=(attrs.topk if attrs.topk > 0 else None, None),
        box_at=(attrs.coord_start, 2),
        score_at=(attrs.score_index, 1),
        class_at=(attrs.id_index if attrs.id_index >= 0 else None, None),
        background=(attrs.background_id, -1),
        across_classes=(attrs.force_suppress, False),
        centered=(attrs.in_format == "center", False),
    )
    return f"box_nms({x}, {use.number(attrs.overlap_thresh, 'max_overlap')}{options})"


@spells("_contrib_box_decode")
def box_decode(use: Use, x: str, anchors: str) -> str:
    attrs = use.attrs
    stds = use.number(_floats((attrs.std0, attrs.std1, attrs.std2, attrs.std3)), "stds")
    anchors = anchors if attrs.format == "center" else f"to_centers({anchors})"
    return f"box_decode({x}, {anchors}, {stds}{_options(use, clip=(attrs.clip if attrs.clip > 0 else None, None))})"


@spells("_contrib_MultiBoxPrior")
def multibox_prior(use: Use, x: str) -> str:
    attrs = use.attrs
    steps = _floats(attrs.steps) if min(attrs.steps) > 0 else None
    options = _options(use, steps=(steps, None), offsets=(_floats(attrs.offsets), (0.5, 0.5)))
    sizes, ratios = use.number(_floats(attrs.sizes), "sizes"), use.number(_floats(attrs.ratios), "ratios")
    return f"anchor_boxes({x}, {sizes}, {ratios}{options}){'.clamp(0, 1)' if attrs.clip else ''}"


@spells("_contrib_MultiBoxDetection")
def multibox_detection(use: Use, scores: str, offsets: str, anchors: str) -> str:
    attrs = use.attrs
    if use.shape()[1] < 2:
        raise Unwritable("without classes")
    options = _options(
        use,
        min_score=(attrs.threshold, 0.01),
        top_k=(attrs.nms_topk if attrs.nms_topk > 0 else None, None),
        stds=(_floats(attrs.variances), (0.1, 0.1, 0.2, 0.2)),
        clip=(attrs.clip, True),
        across_classes=(attrs.force_suppress, False),
    )
    return f"detect({scores}, {offsets}, {anchors}, {use.number(attrs.nms_threshold, 'max_overlap')}{options})"
