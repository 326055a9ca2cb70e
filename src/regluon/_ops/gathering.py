"""Reading feature maps at scattered positions, which region pooling and deformable convolution share.

A map becomes a table with a row for each pixel, and an output pixel a weighted sum of some rows (its "taps").
Positions and weights are then worked out once for all channels, and embedding_bag sums the rows without
copying them.
"""

import torch
import torch.nn.functional as functional
from torch import Tensor

from .support import clamped, widened


def as_table(maps: Tensor) -> Tensor:
    """Maps of shape (..., channels, height, width) as a row of channels for each pixel."""
    return widened(maps).movedim(-3, -1).contiguous().flatten(0, -2)


def neighbours(position: Tensor, size: int, flat_on_pixels: bool = True) -> tuple[Tensor, Tensor]:
    """The two pixels around each position, and their weights, along a new first axis. Past an edge, the edge.

    Exactly on a pixel the slope is zero if `flat_on_pixels`, and otherwise that towards the next pixel.
    """
    position = clamped(position.nan_to_num(), 0, size - 1)
    low = position.detach().floor()
    high = position.detach().ceil() if flat_on_pixels else (low + 1).clamp(max=size - 1)
    fraction = position - low
    return torch.stack((low, high)).long(), torch.stack((1 - fraction, fraction))


def corners(
    first_row: Tensor, width: int, down: tuple[Tensor, Tensor], across: tuple[Tensor, Tensor]
) -> tuple[Tensor, Tensor]:
    """From the neighbours along both axes, the table's rows and the weights of four taps, along a new last axis."""
    lines = down[0] * width + first_row
    rows = torch.stack([line + column for line in lines for column in across[0]], -1)
    return rows, torch.stack([upright * level for upright in down[1] for level in across[1]], -1)


def weighted_rows(table: Tensor, rows: Tensor, weights: Tensor, starts: Tensor | None = None) -> Tensor:
    """A sum for each line of `rows`; or, if they are flat, for each run of them that begins at one of `starts`."""
    return functional.embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


def runs(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: the run that each element belongs to, and where each run starts."""
    return torch.repeat_interleave(lengths), lengths.cumsum(0) - lengths
