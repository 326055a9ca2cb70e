"""Leaves the length of a `foreach` or an `unroll` open, if a longer example gives the very same source."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch

from ..._export.runs import record
from ...gluon import Block
from ...ndarray import NDArray, _structure
from .calls import CallRecorder
from .module_text import module_text
from .open_states import ways_to_grow
from .program import Program


def program_of(block: Block, args: Sequence[object], name: str | None) -> Program:
    fixed = Program(block, args, name)
    if not fixed.has_loops or (longer := _longer(block, args)) is None:
        return fixed
    try:
        ours, theirs = (Program(block, each, name, opens_loops=True) for each in (args, longer))
    except Exception:  # the block's own code may refuse the longer example in any way
        return fixed
    return ours if _text(ours) == _text(theirs) else fixed


def _text(program: Program) -> str:
    return module_text(program.classes, (), program.ties.statements, False, "")


def _lengths(block: Block, args: Sequence[object]) -> list[int]:
    """Of each loop. It is empty if the block does not take these inputs."""
    context = next(leaf.context for leaf in _structure.flatten(args)[0] if isinstance(leaf, NDArray))
    try:
        recorder = record(block, args, {}, context, kind=CallRecorder).recorder
    except Exception:
        return []
    return [guard.attrs["equals"] for guard in recorder.lengths] if isinstance(recorder, CallRecorder) else []


def _longer(block: Block, args: Sequence[object]) -> Sequence[object] | None:
    """Inputs for which every loop makes more turns."""
    leaves, layout = _structure.flatten(args)
    shapes = {at: leaf.shape for at, leaf in enumerate(leaves) if isinstance(leaf, NDArray)}
    first = _lengths(block, args)
    unchanged = len(first)
    # A loop's length is usually that of an input, but may have passed through a stride.
    for size in dict.fromkeys(itertools.chain(first, *shapes.values())):
        for axes in ways_to_grow(shapes, size):
            trial = list(leaves)
            for at, axis in axes:
                tensor = trial[at]._data.detach()
                trial[at] = trial[at]._dense_kind()(torch.cat([tensor, tensor], axis), trial[at].context)
            found = _lengths(block, _structure.rebuild(layout, trial))
            left = sum(a >= b for a, b in zip(first, found, strict=False))
            if len(found) == len(first) and left < unchanged:
                leaves, unchanged = trial, left
            if not unchanged:
                return tuple(_structure.rebuild(layout, leaves))
    return None
