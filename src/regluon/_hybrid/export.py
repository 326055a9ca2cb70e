"""Writes a hybridized block as MXNet's pair of files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from .. import symbol
from .._core.context import gpu_kind
from .._core.errors import HybridizeError, HybridizeWarning, Location, MXNetError, warn
from .._core.modes import using
from .._formats import params
from .._formats.files import Path, writing
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from .call import Call, Example
from .control import Undo
from .keeping import KeepingTrace
from .lowering import Lowering
from .recorder import Remark
from .trace import Trace
from .tracing import Recording


class Exportable(NamedTuple):
    """A block in MXNet's own terms."""

    symbol: Symbol
    arrays: dict[str, NDArray]  # the weights, by name
    frozen: dict[Location, str]  # the lines whose sizes it cannot follow
    results: Any  # nested as the block returns them: True for each array, and False for each None


def lower(block: Any) -> Exportable:
    try:
        trace, arguments = _trace_in_predict_mode(block)
    except ReadsValuesError as refusal:
        try:
            return _from_symbols(block)
        except Exception:
            raise refusal from None
    with using(in_block=False, recorder=None):
        lowering = Lowering(trace, arguments, block.collect_params().values())
    present = [any(part is not None for part in result[:3]) for result in trace.results]
    return Exportable(lowering.symbol, lowering.arrays, lowering.frozen, _structure.rebuild(trace.layout, present))


def _from_symbols(block: Any) -> Exportable:
    """For code that looks at values only `if F is mx.nd`, and has another way for Symbols."""
    leaves, layout = _structure.flatten(block._cache.example.arguments({}))
    arrays = [at for at, leaf in enumerate(leaves) if isinstance(leaf, NDArray)]
    for number, at in enumerate(arrays):
        variable = symbol.var(f"data{number}" if len(arrays) > 1 else "data")
        leaves[at] = variable if type(leaves[at]) is NDArray else variable.as_np_ndarray()
    args, kwargs = _structure.rebuild(layout, leaves)
    with _attributes_kept(block), using(recording=False, training=False, recorder=None, in_block=False):
        results, layout = _structure.flatten(block.forward(*args, **kwargs))
    graph = symbol.Group([result for result in results if result is not None])
    used = set(graph.list_inputs())
    weights = {name: param._reduce() for name, param in block.collect_params().items() if name in used}
    return Exportable(graph, weights, {}, _structure.rebuild(layout, [result is not None for result in results]))


@contextlib.contextmanager
def _attributes_kept(block: Any) -> Iterator[None]:
    attributes = [(member, dict(vars(member))) for member in block._tree()]
    try:
        yield
    finally:
        for member, before in attributes:
            vars(member).clear()
            vars(member).update(before)


def write(block: Any, path: Path, epoch: int, remove_amp_cast: bool) -> tuple[str, str]:
    """MXNet reads only the files of the mode that it is in, so they are written in that of the block's latest call."""
    if (example := block._cache.example) is None:
        return _write(block, path, epoch, remove_amp_cast)
    np_shape, np_array = example.key[0][3:5]
    numpy_inputs = any(isinstance(kind, tuple) and kind[-1] is ndarray for kind in example.key[2])
    with using(np_shape=np_shape or numpy_inputs, np_array=np_array):
        return _write(block, path, epoch, remove_amp_cast)


def _write(block: Any, path: Path, epoch: int, remove_amp_cast: bool) -> tuple[str, str]:
    lowering = lower(block)
    graph = lowering.symbol
    kinds = dict.fromkeys(graph.list_arguments(), "arg") | dict.fromkeys(graph.list_auxiliary_states(), "aux")
    arrays = {f"{kinds[name]}:{name}": array for name, array in lowering.arrays.items() if name in kinds}
    for location, what in lowering.frozen.items():
        warn(
            f"MXNet's format cannot say how {what} ({location}), so the export is right only for that size as it was "
            "in the block's latest call. regluon will refuse another; MXNet will not notice.",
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
    shared = any(example.key[2][position][3] != position for position in arrays)  # the file needs each input
    for entry in block._cache.entries:
        if (
            not entry.key[0][1]
            and entry.key[1:] == example.key[1:]
            and entry.weights.holds()
            and entry.snapshot.holds()
        ):
            if entry.obstacle:
                raise _refusal(entry.obstacle)
            if entry.trace and entry.details == example.details and not shared:
                return _results_only(entry.trace), arrays
    return _results_only(_trace_on_zeros(block, example)), arrays


def _results_only(trace: Trace) -> Trace:
    return trace.without_stores() if isinstance(trace, KeepingTrace) else trace


def _trace_on_zeros(block: Any, example: Example) -> Trace:
    """Record a call in predict mode, and take back all that it does."""
    homes = [ctx for param in block.collect_params().values() for ctx in param._arrays]
    called_on = example.key[0][2]
    ctx = called_on if called_on in homes or not homes else homes[0]  # the block may have moved since
    undo = Undo()

    def refuse(obstacle: Remark) -> None:
        raise _refusal(obstacle)

    try:
        modes = using(recording=False, training=False, recorder=None, in_block=True, context=ctx)
        with _attributes_kept(block), modes, torch.random.fork_rng(_gpus_of(ctx), device_type=gpu_kind()):
            for _ in range(2):  # the first run in a mode may fill a cache
                recording = Recording(block, Call(*example.arguments({called_on: ctx})), (), refuse, undo)
                if not recording.may_settle:
                    break
    except HybridizeError:
        raise
    except MXNetError as error:
        advice = (
            "export() ran the block on zeros like its latest arguments. If it has changed, call it once more first."
        )
        raise HybridizeError(f"{error}\n  {advice}") from None
    finally:
        undo()
    if recording.trace is None:
        raise _refusal(recording.obstacle)
    return recording.trace


class ReadsValuesError(HybridizeError):
    """A block needs its arrays' values, at least when they are NDArrays."""


def _refusal(obstacle: Any) -> HybridizeError:
    kind = ReadsValuesError if obstacle.text.endswith("an array's values") else HybridizeError
    return kind(f"The block cannot be exported, because {obstacle.text} ({obstacle.location}).")


def _gpus_of(ctx: Any) -> list[int]:
    return [ctx.device_id] if ctx is not None and ctx.device_type == "gpu" else []
