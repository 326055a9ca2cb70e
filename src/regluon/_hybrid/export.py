"""Writes a hybridized block as MXNet's pair of files."""

from __future__ import annotations

import os
from typing import Any

import torch

from .._core.errors import HybridizeError, HybridizeWarning, warn
from .._core.modes import using
from .._core.writes import overwrite
from .._formats import params
from .._formats.files import Path, writing
from .call import Call
from .lowering import Lowering
from .trace import Trace
from .tracing import Recording


def write(block: Any, path: Path, epoch: int, remove_amp_cast: bool) -> tuple[str, str]:
    trace, arguments = _trace_in_predict_mode(block)
    with using(in_block=False, recorder=None):
        lowering = Lowering(trace, arguments, block.collect_params().values())
    graph = lowering.symbol
    kinds = dict.fromkeys(graph.list_arguments(), "arg") | dict.fromkeys(graph.list_auxiliary_states(), "aux")
    arrays = {f"{kinds[name]}:{name}": array for name, array in lowering.arrays.items() if name in kinds}
    for location, what in lowering.frozen.items():
        warn(
            f"MXNet's format cannot say how {what} follows the input ({location}), so the export is right only for "
            "the sizes of the block's latest call. regluon will refuse other sizes; MXNet will not notice them.",
            HybridizeWarning,
            location,
        )
    names = f"{os.fspath(path)}-symbol.json", f"{os.fspath(path)}-{epoch:04d}.params"
    with writing(names[0]) as graph_file, writing(names[1]) as array_file:  # so that neither lands if one fails
        graph_file.write(graph.tojson(remove_amp_cast).encode())
        graph_file.flush()
        params.write(array_file, [array._data for array in arrays.values()], list(arrays))
    return names


def _trace_in_predict_mode(block: Any) -> tuple[Trace, list[int]]:
    """The graph for the latest call's arguments, and the positions of the arrays among those."""
    example = block._cache.example
    if example is None or not block._active:
        raise HybridizeError("Before export(), call hybridize() and then run the block once, so that it has a graph.")
    arrays = [position for position, kind in enumerate(example.key[2]) if isinstance(kind, tuple)]
    for entry in block._cache.entries:
        training = entry.key[0][1]
        latest = entry.key[1:] == example.key[1:] and entry.details == example.details
        if entry.trace and latest and not training and entry.weights.holds() and entry.snapshot.holds():
            return entry.trace, arrays
    for entry in block._cache.entries:
        if entry.obstacle and not entry.key[0][1]:  # running it again would repeat its effects for nothing
            raise _refusal(entry.obstacle)
    weights = [(x._data, x._data.clone()) for param in block.collect_params().values() for x in param._arrays.values()]
    modes = {"recording": False, "training": False, "recorder": None, "in_block": True, "context": example.key[0][2]}
    with using(**modes), torch.random.fork_rng(_gpus_of(example.key[0][2])):
        for _ in range(2):  # the first run in a mode may fill a cache
            recording = Recording(block, Call(*example.arguments()), changing=(), report=lambda obstacle: None)
            if not recording.may_settle:
                break
    for data, before in weights:
        if not data.equal(before):  # the block has written to it
            overwrite(data, before)
    if recording.trace is None:
        raise _refusal(recording.obstacle)
    return recording.trace, arrays


def _refusal(obstacle: Any) -> HybridizeError:
    return HybridizeError(f"The block cannot be exported, because {obstacle.text} ({obstacle.location}).")


def _gpus_of(ctx: Any) -> list[int]:
    return [ctx.device_id] if ctx is not None and ctx.device_type == "gpu" else []
