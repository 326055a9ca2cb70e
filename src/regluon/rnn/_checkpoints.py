"""Checkpoints that hold an array for each gate, and so serve fused and unfused cells alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import model
from .._core import checks
from .._formats.files import Path
from ..ndarray import NDArray
from ..symbol import Symbol
from ._cell import BaseRNNCell, Weights, checked_cell
from ._composite import packed, unpacked

Cells = BaseRNNCell | Sequence[BaseRNNCell]


def _listed(owner: str, cells: Cells) -> list[BaseRNNCell]:
    return [checked_cell(owner, "cells", cell) for cell in (cells if isinstance(cells, (list, tuple)) else [cells])]


def save_rnn_checkpoint(
    cells: Cells,
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Weights,
) -> None:
    """`model.save_checkpoint`, with the weights of one cell or of a list of cells unpacked."""
    model.save_checkpoint(
        prefix, epoch, symbol, unpacked(_listed("save_rnn_checkpoint", cells), arg_params), aux_params
    )


def load_rnn_checkpoint(cells: Cells, prefix: Path, epoch: int) -> tuple[Symbol, Weights, Weights]:
    """`model.load_checkpoint`, with the weights packed for these cells."""
    members = _listed("load_rnn_checkpoint", cells)
    symbol, arg_params, aux_params = model.load_checkpoint(prefix, epoch)
    return symbol, packed(members, arg_params), aux_params


def do_rnn_checkpoint(cells: Cells, prefix: Path, period: int = 1) -> Callable[..., None]:
    """An `epoch_end_callback` that saves such a checkpoint after every `period` epochs."""
    members = _listed("do_rnn_checkpoint", cells)
    every = max(int(checks.number("do_rnn_checkpoint", "period", period)), 1)

    def save(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        finished = iter_no + 1
        if not finished % every:
            save_rnn_checkpoint(members, prefix, finished, sym, arg, aux)

    return save
