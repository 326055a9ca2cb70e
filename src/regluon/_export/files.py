"""Writes a hybridized block as MXNet's pair of files."""

from __future__ import annotations

import os
from typing import NamedTuple

from .. import symbol
from .._core.errors import HybridizeError, HybridizeWarning, Location, MXNetError, warn
from .._core.modes import using
from .._formats import params
from .._formats.files import Path, writing
from .._hybrid.example import Blank, Example
from ..ndarray import NDArray, _structure
from ..ndarray._interceptors import traced_by
from ..symbol import Symbol
from ..symbol._expansion import as_written
from .lowering import Lowering
from .needs import Hybridized
from .recorder import Obstacle
from .runs import Trace, attributes_kept, record


class Exportable(NamedTuple):
    """A block in MXNet's own terms."""

    symbol: Symbol
    arrays: dict[str, NDArray]  # the weights, by name
    frozen: dict[Location, str]  # the lines whose sizes it cannot follow
    results: object  # nested as the block returns them: True for each array, and False for each None


def lower(block: Hybridized) -> Exportable:
    example = block._cache.example
    if example is None and (given := block._given_graph()) is not None:
        graph, layout = given
        weights = {name: param._reduce() for name, param in block.collect_params().items()}
        return Exportable(graph, weights, {}, _structure.rebuild(layout, [True] * len(graph)))
    if example is None or not block._active:
        raise HybridizeError("Before export(), call hybridize() and then run the block once, so that it has a graph.")
    try:
        with as_written():
            trace = _trace_in_predict_mode(block, example)
    except Obstacle as obstacle:
        if not obstacle.reason.endswith("an array's values"):
            raise
        try:
            return _from_symbols(block, example)
        except Exception:
            raise obstacle from None
    arguments = [position for position, leaf in enumerate(example.leaves) if isinstance(leaf, Blank)]
    with traced_by(None), using(in_block=False):
        lowering = Lowering(trace, arguments, block.collect_params().values())
    present = [any(part is not None for part in result) for result in trace.results]
    return Exportable(lowering.symbol, lowering.arrays, lowering.frozen, _structure.rebuild(trace.layout, present))


def _from_symbols(block: Hybridized, example: Example) -> Exportable:
    """For code that looks at values only `if F is mx.nd`, and has another way for Symbols."""
    leaves, layout = _structure.flatten(example.arguments({}))
    arrays = [at for at, leaf in enumerate(leaves) if isinstance(leaf, NDArray)]
    for number, at in enumerate(arrays):
        variable = symbol.var(f"data{number}" if len(arrays) > 1 else "data")
        leaves[at] = variable if type(leaves[at]) is NDArray else variable.as_np_ndarray()
    args, kwargs = _structure.rebuild(layout, leaves)
    with attributes_kept(block), traced_by(None), using(recording=False, training=False, in_block=False):
        results, layout = _structure.flatten(block.forward(*args, **kwargs))
    graph = symbol.Group([result for result in results if result is not None])
    used = set(graph.list_inputs())
    weights = {name: param._reduce() for name, param in block.collect_params().items() if name in used}
    return Exportable(graph, weights, {}, _structure.rebuild(layout, [result is not None for result in results]))


def write(block: Hybridized, path: Path, epoch: int, remove_amp_cast: bool) -> tuple[str, str]:
    """MXNet reads only the files of the mode that it is in, so they are written in that of the block's latest call."""
    if (example := block._cache.example) is None:
        return _write(block, path, epoch, remove_amp_cast)
    with using(np_shape=example.np_shape or example.has_numpy_arrays, np_array=example.np_array):
        return _write(block, path, epoch, remove_amp_cast)


def _write(block: Hybridized, path: Path, epoch: int, remove_amp_cast: bool) -> tuple[str, str]:
    lowering = lower(block)
    graph = lowering.symbol
    kinds = dict.fromkeys(graph.list_arguments(), "arg") | dict.fromkeys(graph.list_auxiliary_states(), "aux")
    arrays = {f"{kinds[name]}:{name}": array for name, array in lowering.arrays.items() if name in kinds}
    for location, what in lowering.frozen.items():
        warn(
            f"MXNet's format cannot say how {what} ({location}), so the export takes only that size as it was "
            "in the block's latest call, and refuses another.",
            HybridizeWarning,
            location,
        )
    names = f"{os.fspath(path)}-symbol.json", f"{os.fspath(path)}-{epoch:04d}.params"
    with writing(names[0]) as graph_file, writing(names[1]) as array_file:  # so that neither lands if one fails
        graph_file.write(graph.tojson(remove_amp_cast).encode())
        graph_file.flush()
        params.write(array_file, [array._data for array in arrays.values()], list(arrays))
    return names


def _trace_in_predict_mode(block: Hybridized, example: Example) -> Trace:
    homes = [ctx for param in block.collect_params().values() for ctx in param._arrays]
    ctx = example.context if example.context in homes or not homes else homes[0]  # the block may have moved since
    try:
        return record(block, *example.arguments({example.context: ctx}), ctx)
    except HybridizeError:
        raise
    except MXNetError as error:
        advice = "export() ran the block on arguments like its latest. If it has changed, call it once more first."
        raise HybridizeError(f"{error}\n  {advice}") from None
