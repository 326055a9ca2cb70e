"""Adds all that a tree of regluon's own layers does to the stream in one step, without running its Python again.

That code is ours, so we know what it reads: its arguments, the modes, and what `Network._shortcuts` checks.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from .. import ndarray
from .._core import writes
from .._core.modes import state
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _structure
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Network, OpCall, Stage, active, installed
from ..ndarray._numpy import DENSE
from ..ndarray._pending import Spec, Weight
from .stream import Entry, Stream, is_exposed, is_plain_torch, spec_of, states_of

_FUNCTIONS, _OWN_FUNCTIONS = vars(ndarray), dict(vars(ndarray))
_MOST_SHORTCUTS = 1024  # for one block: each place in the stream and each set of sizes has its own


class _Result(NamedTuple):
    kind: type[NDArray]
    position: int
    spec: Spec


class _Shortcut(NamedTuple):
    """What one call added to the stream."""

    entries: list[Entry]
    positions: int  # how many results they have
    inputs: list[int | OpCall]  # each is one of the arguments, or a dropout's mask to draw
    weights: list[NDArray]
    updates_states: bool
    states: list[NDArray]  # the weights that it updates
    sized_from: int | None
    made: list[_Result]
    results: list[int | None]  # positions among the arguments followed by `made`
    layout: _structure.Layout
    functions: dict[str, object]  # of `mx.nd`, for these operators. A user may put others in their place


class Shortcuts:
    """Takes and makes the shortcuts of one call."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._spoilt = 0  # counts what no shortcut could repeat
        self._sized_at: list[int] = []  # for each time that Python has asked for a shape, the entries so far

    def spoil(self) -> None:
        self._spoilt += 1

    def drew(self, drawing: OpCall, mask: NDArray) -> None:
        vars(mask)["_drawn_by"] = drawing

    def read_sizes(self, at: int | None = None) -> None:
        stream = self._stream
        self._sized_at.append(len(stream.entries) if at is None else at)
        if stream.sized_from is None:
            stream.sized_from = self._sized_at[-1]

    def forward(self, block: Network, notes: dict[Hashable, _Shortcut | None], args: tuple[Any, ...]) -> object:
        stream = self._stream
        leaves, layout = ([args[0]], None) if len(args) == 1 and type(args[0]) in DENSE else _structure.flatten(args)
        with stream.lock:
            key = self._key(leaves, layout)
            shortcut = notes.get(key)
            if shortcut is not None and _still_holds(shortcut):
                return self._take(shortcut, leaves)
            entries, first, inputs = stream.entries, len(stream.entries), len(stream.inputs)
        if key is None or key in notes:
            return block.forward(*args)
        spoilt, sizes, count = self._spoilt, len(self._sized_at), stream.count
        result = block.forward(*args)
        if block._shortcuts() is not notes:  # the call has changed the block, as a cell does that keeps a mask
            return result
        with stream.lock:
            if stream.entries is not entries and spoilt == self._spoilt:  # another thread has computed the stream
                return result
            if len(notes) >= _MOST_SHORTCUTS:
                notes.clear()
            if spoilt != self._spoilt or _shares_a_list(args, result):
                notes[key] = None
            else:
                sized_from = self._sized_at[sizes] if len(self._sized_at) > sizes else None
                notes[key] = self._make(leaves, result, entries[first:], count, stream.inputs[inputs:], sized_from)
        return result

    def _key(self, leaves: list[Any], layout: _structure.Layout) -> tuple[object, ...] | None:
        """All that the layers' code and the operands' numbers depend on. None if the arguments allow no shortcut."""
        stream = self._stream
        modes = state.recording, state.training, state.np_shape, state.np_array, installed(Stage.CONVERSION)
        key: list[object] = [len(stream.entries), stream.count, len(stream.inputs), layout, *modes]
        new: dict[int, int] = {}
        for position, leaf in enumerate(leaves):
            if leaf is None:
                key.append(None)
            elif type(leaf) not in DENSE or leaf._weight is not None:
                return None
            elif (found := stream.known(leaf)) is not None:
                key += type(leaf), found
            elif leaf._pending is not None or leaf._proxy is not None or writes.is_exposed(leaf._data):
                return None
            else:
                key += type(leaf), spec_of(leaf), new.setdefault(id(leaf), position)
        return tuple(key) if leaves and leaves[0] is not None and is_plain_torch(state.recording) else None

    def _make(
        self,
        leaves: list[Any],
        result: object,
        entries: list[Entry],
        count: int,
        inputs: list[NDArray],
        sized_from: int | None,
    ) -> _Shortcut | None:
        """None if the call has read or returned an array that is neither an argument, a weight nor its own."""
        places = {id(leaf): position for position, leaf in enumerate(leaves) if leaf is not None}
        sources = [places[id(array)] if id(array) in places else vars(array).get("_drawn_by") for array in inputs]
        returned, layout = _structure.flatten(result)
        made: list[_Result] = []
        for leaf in returned:
            if leaf is not None and id(leaf) not in places:
                position = self._stream.position_of(leaf) if type(leaf) in DENSE else None
                if position is None or position < count:
                    return None
                places[id(leaf)] = len(leaves) + len(made)
                made.append(_Result(type(leaf), position, spec_of(leaf)))
        if None in sources:
            return None
        ops = {OPERATORS["Dropout"], *(entry[0].op for entry in entries)}
        weights = dict.fromkeys(operand for entry in entries for operand in entry if isinstance(operand, Weight))
        return _Shortcut(
            entries,
            self._stream.count - count,
            [source for source in sources if source is not None],
            [array for weight in weights if (array := weight.array()) is not None],
            any(entry[0].updates_states for entry in entries),
            [array for entry in entries if entry[0].updates_states for array in states_of(entry)],
            sized_from,
            made,
            [None if leaf is None else places[id(leaf)] for leaf in returned],
            layout,
            {name: _OWN_FUNCTIONS[name] for op in ops for name in (op.name, *op.aliases) if name in _OWN_FUNCTIONS},
        )

    def _take(self, shortcut: _Shortcut, leaves: list[Any]) -> object:
        stream, chain = self._stream, active.chain
        stream.rest = chain[chain.index(active.tracer) + 1 :] if len(chain) > 1 else ()
        for source in shortcut.inputs:
            if isinstance(source, int):
                stream.admit(leaves[source])
            else:
                (mask,) = proceed(source, stream.rest)
                self.drew(source, mask)
                stream.admit(mask)
        if shortcut.sized_from is not None:
            self.read_sizes(shortcut.sized_from)
        if shortcut.entries:
            stream.extend(shortcut.entries, shortcut.positions)
        stream.weights += shortcut.weights
        if shortcut.updates_states:
            stream.will_update(shortcut.states)
        arrays = leaves + [stream.pending(*result) for result in shortcut.made]
        results = [None if position is None else arrays[position] for position in shortcut.results]
        return results[0] if shortcut.layout is None else _structure.rebuild(shortcut.layout, results)


def _still_holds(shortcut: _Shortcut) -> bool:
    if writes.anything_exposed and any(map(is_exposed, shortcut.weights)):
        return False
    return shortcut.functions.items() <= _FUNCTIONS.items()


def _shares_a_list(args: tuple[object, ...], result: object) -> bool:
    """A shortcut returns new lists, so it cannot stand for a call that hands one of its own arguments back."""
    return not set(map(id, _structure.mutable_parts(args))).isdisjoint(map(id, _structure.mutable_parts(result)))
