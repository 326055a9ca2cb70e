"""Compares outputs whose rows were sorted by a score. Rounding lets rows with nearly equal scores change places."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray as Array

from .._graph import Value, upstream

Table = Array[np.float64]
_SORTING = ("box_nms", "MultiBoxDetection", "Proposal", "topk", "sort")  # how the operators' names end


def sorted_groups(heads: Sequence[Value], outputs: Sequence[Table]) -> list[list[int]]:
    """The positions of the outputs that follow a sort, grouped by their rows: classes, scores and boxes go together."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for at, (head, output) in enumerate(zip(heads, outputs, strict=True)):
        sorts = frozenset(node for node in upstream([head]) if node.op.endswith(_SORTING))
        if sorts and output.size and output.ndim:
            groups.setdefault((sorts, output.shape[0]), []).append(at)
    return list(groups.values())


def tables(outputs: Sequence[Table], scales: Sequence[float]) -> list[Table]:
    """The ways to read outputs side by side as images, rows and columns: with an axis for the batch, and without."""
    scaled = [
        np.nan_to_num(output / scale, nan=3, posinf=4, neginf=-4) for output, scale in zip(outputs, scales, strict=True)
    ]
    found = []
    if all(x.ndim > 1 and x.shape[:2] == scaled[0].shape[:2] for x in scaled):
        found.append(np.concatenate([x.reshape(*x.shape[:2], -1) for x in scaled], axis=2))
    if all(len(x) ** 2 > x.size and x.ndim < 3 for x in scaled):  # more rows than columns, so they are no batch
        found.append(np.concatenate([x.reshape(1, len(x), -1) for x in scaled], axis=2))
    return found


def strays(got: Table, want: Table, allowed: float) -> tuple[int, float] | None:
    """How many rows have no partner anywhere in the other table, and the largest error of those that have one.

    None if more than near ties can explain: the scores are out of order, or no row has a partner.
    """
    count, worst = 0, 0.0
    for ours, theirs in zip(got, want, strict=True):
        errors = np.abs(ours - theirs).max(axis=1)
        if errors.max() > allowed and not _keeps_the_order(ours, theirs, allowed):
            return None
        worst = max(worst, errors[errors <= allowed].max(initial=0))
        free = theirs[errors > allowed]
        for row in ours[errors > allowed]:
            distances = np.abs(free - row).max(axis=1)
            if distances.min() <= allowed:
                worst, free = max(worst, distances.min()), np.delete(free, distances.argmin(), axis=0)
        if len(free) == len(theirs):
            return None
        count += len(free)
    return count, float(worst)


def _keeps_the_order(ours: Table, theirs: Table, allowed: float) -> bool:
    """The scores are taken to be the ordered column with the most values, since classes may be in order too."""
    ordered = [
        (len(np.unique(want)), sign * got)
        for got, want in zip(ours.T, theirs.T, strict=True)
        for sign in (1, -1)
        if (np.diff(sign * want) <= 0).all()
    ]
    most = max((count for count, _ in ordered), default=0)
    return any((got <= np.minimum.accumulate(got) + allowed).all() for count, got in ordered if count == most)
