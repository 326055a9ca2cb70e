"""Ranking, greedy suppression and greedy matching, for a batch of images at once.

Images yield different numbers of boxes, so a selection is a pair: indices padded to one width, and a mask of
those that are present. All of this reads values, so operators return before it on the meta device.
"""

import torch
from torch import Tensor

from .box_geometry import Planes, overlaps, with_areas

TILE = 1 << 17  # pairs of boxes compared at once; their temporaries should stay in a processor's cache
_BLOCK = 200  # boxes whose fates are settled together; the usual topk=400 makes two blocks


def tile_for(data: Tensor) -> int:
    """An accelerator pays for each kernel launch rather than for missing its cache."""
    return TILE if data.is_cpu else TILE * 64


def packed(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The selection of each row's true positions, in order."""
    rows, columns = mask.nonzero().unbind(1)
    counts = rows.bincount(minlength=len(mask))
    present = torch.arange(int(counts.max()), device=mask.device) < counts[:, None]
    return columns.new_zeros(present.shape).masked_scatter_(present, columns), present


def ranked(scores: Tensor, valid: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The selection of each row's `limit` best valid scores, best first. Ties keep their order."""
    indices, present = packed(valid)
    keys = scores.gather(1, indices).masked_fill_(~present, -torch.inf)
    if keys.shape[1] > 2 * limit > 0:  # topk is much quicker than a sort, but it is not stable: it only sets the bar
        bar = keys.topk(limit, sorted=False)[0].amin(1, keepdim=True)
        places, present = packed((keys >= bar).logical_and_(present))
        indices, keys = indices.gather(1, places), keys.gather(1, places).masked_fill_(~present, -torch.inf)
    return indices.gather(1, keys.argsort(dim=1, descending=True, stable=True)[:, :limit]), present[:, :limit]


def rows_at(data: Tensor, indices: Tensor) -> Tensor:
    """From data (images, rows, width), the rows that indices (images, count) name."""
    return data.gather(1, indices[:, :, None].expand(-1, -1, data.shape[2]))


def _clashes(first: Tensor, second: Tensor, threshold: float, inclusive: bool) -> Tensor:
    """1 for each pair that overlaps too much and shares a class. Floats, because torch is slower on bools."""
    rows, columns = first[..., None].unbind(), second[:, :, None].unbind()
    overlap = overlaps(rows, columns)
    clashes = overlap.ge_(threshold) if inclusive else overlap.gt_(threshold)
    return clashes.mul_(torch.eq(rows[5], columns[5], out=torch.empty_like(clashes))) if len(rows) > 5 else clashes


def _settle(alive: Tensor, clashes: Tensor) -> Tensor:
    """A box stays if no earlier box that stays clashes with it. Each round gets at least one more box right."""
    earlier = clashes.triu_(1)
    stays = alive = alive[:, None]
    while not torch.equal(after := torch.bmm(stays, earlier).eq_(0).mul_(alive), stays):
        stays = after
    return stays[:, 0]


def _sweep(boxes: Tensor, present: Tensor, threshold: float, inclusive: bool, enough: int | None) -> Tensor:
    """Each block of boxes (planes, images, count) meets the survivors so far, and then itself."""
    planes, images, count = boxes.shape
    stays = torch.zeros_like(present)
    survivors = boxes.new_full((planes, images, count + 1), torch.nan)  # NaN clashes with nothing
    found, most = present.new_zeros((images, 1), dtype=torch.int64), 0
    step = max(tile_for(boxes) // (images * _BLOCK), _BLOCK)
    for start in range(0, count, _BLOCK):
        span = slice(start, start + _BLOCK)
        block, alive = boxes[:, :, span], present[:, span].to(boxes.dtype)
        for first in range(0, most, step):
            rivals = survivors[:, :, first : min(first + step, most)]
            alive.mul_(_clashes(block, rivals, threshold, inclusive).sum(2).eq_(0))
        stays[:, span] = kept = _settle(alive, _clashes(block, block, threshold, inclusive)).bool()
        if span.stop >= count:
            break
        totals = kept.cumsum(1).add_(found)
        survivors.scatter_(2, torch.where(kept, totals - 1, count).expand(planes, -1, -1), block)
        found = totals[:, -1:]
        most = int(found.max())
        if enough is not None and int(found.min()) >= enough:
            break
    return stays


def suppress(
    corners: Planes,
    present: Tensor,
    threshold: float,
    *,
    classes: Tensor | None = None,
    inclusive: bool = False,
    enough: int | None = None,
) -> Tensor:
    """Which of the ranked boxes (images, count) survive greedy non-maximum suppression.

    A survivor removes later boxes of its class that it overlaps by more than `threshold`, or by as much if
    `inclusive`. The search may stop once each image has `enough` survivors.
    """
    boxes = torch.stack([*with_areas(corners), *(() if classes is None else (classes,))])
    group = tile_for(boxes) // max(min(present.shape[1], _BLOCK), 1) ** 2
    pairs = zip(boxes.split(group, 1), present.split(group), strict=True)
    return torch.cat([_sweep(part, mask, threshold, inclusive, enough) for part, mask in pairs])


def match(scores: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Pair rows with columns of scores (images, rows, columns) greedily, while a score is above `threshold`.

    Returns each row's column and each column's row, or -1. Among equal scores the earlier position wins.
    A pair that is the best of both its row and its column is certain to be taken, so a round takes all such.
    """
    images, rows, columns = scores.shape
    if rows > columns:
        by_column, by_row = match(scores.transpose(1, 2), threshold)
        return by_row, by_column
    by_row = scores.new_full((images, rows), -1, dtype=torch.int64)
    by_column = by_row.new_full((images, columns), -1)
    if not scores.numel():
        return by_row, by_column
    free = scores.clone(memory_format=torch.contiguous_format).nan_to_num_(-torch.inf, torch.inf, -torch.inf)
    numbers = torch.arange(rows, device=scores.device)
    while True:
        best, wanted = free.max(2)
        suitors = free.gather(2, wanted[:, None].expand(-1, rows, -1)).max(1)[1]
        hopeful = best > threshold
        image, row = (hopeful & (suitors == numbers)).nonzero().unbind(1)
        column = wanted[image, row]
        by_row[image, row], by_column[image, column] = column, row
        if len(row) == int(hopeful.sum()):
            return by_row, by_column
        free[image, row] = free[image, :, column] = free.new_full((), -torch.inf)
