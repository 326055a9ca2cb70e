"""Arrays and Symbols. MXNet made a blank one with `NDArray(None)`, and gave it its saved form as `handle`."""

from __future__ import annotations

import io

from ... import symbol
from ..._core.context import CPU, Context, device_of, num_gpus
from ..._core.stored import Stored
from ..._formats import params
from ...ndarray import NDArray
from ...ndarray.sparse import BaseSparseNDArray
from ...ndarray.sparse._arrays import wrap
from .translation import State, has, translates, unreadable


def available(context: Context) -> Context:
    """The context itself, or the CPU in place of a GPU that this machine lacks."""
    return CPU if context.device_type == "gpu" and context.device_id >= num_gpus() else context


@translates("ndarray.NDArray", has("handle"))
def _array(array: NDArray, state: State) -> None:
    record = state.pop("handle")
    if record is None:
        return
    contents, saved_on = params.read_one(io.BytesIO(record), f"The pickled {type(array).__name__}")
    stype = contents.stype if isinstance(contents, Stored) else "default"
    if stype != array.stype:
        raise unreadable(array, f"its bytes are those of a {stype} array")
    # As in MXNet, only a GPU is kept. Arrays of cpu(1), cpu_pinned and cpu_shared come back on cpu(0).
    context = available(saved_on) if saved_on.device_type == "gpu" else CPU
    state.update(vars(made := wrap(contents.to(device_of(context)), context)))
    array._ctx = context
    if isinstance(array, BaseSparseNDArray):
        array._cell = made._cell


@translates("symbol.Symbol", has("handle"))
def _symbol(_: symbol.Symbol, state: State) -> None:
    if (text := state.pop("handle")) is not None:
        state.update(vars(symbol.load_json(text)))
