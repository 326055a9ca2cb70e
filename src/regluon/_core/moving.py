"""Changes to BatchNorm's moving statistics. On the CPU they wait for the backward pass, as in MXNet.

So a layer that no backward pass reaches, such as one of a frozen backbone, keeps its statistics.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from .context import Context
from .modes import state
from .torch_private import for_each
from .writes import unseen, will_write, written


class Move(NamedTuple):
    """One batch's statistics, and the averages that are to move towards them."""

    averages: tuple[Tensor, Tensor]
    of_batch: tuple[Tensor, Tensor]
    momentum: float
    node: int  # the serial number of the graph's node that made it, if one did


def waits_for_backward(ctx: Context) -> bool:
    return ctx.device_type != "gpu"


def offer(move: Move) -> None:
    """Hand a move to whoever runs the kernel, if that one is collecting them, and otherwise make it."""
    if state.moves is None or not move.averages[0].is_cpu:
        make([move])
    else:
        state.moves.append(move)


def make(moves: Sequence[Move]) -> None:
    averages = [average for move in moves for average in move.averages]
    will_write(*averages)
    for move in moves:
        if move.averages[0].is_cuda and move.averages[0].dtype is move.of_batch[0].dtype:  # one launch for both
            values = [value.detach() for value in move.of_batch]
            for_each("lerp_", list(map(unseen, move.averages)), values, 1 - move.momentum)
            continue
        for average, value in zip(move.averages, move.of_batch, strict=True):
            unseen(average).lerp_(value if value.dtype is average.dtype else value.to(average.dtype), 1 - move.momentum)
    written(*averages)
