"""Runs a block once under a recorder, and judges whether the graph can stand in for its later calls."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Collection
from typing import Any

from .._core.errors import Location, user_location
from .._core.modes import state
from .._core.sizes import Symbolic
from .._graph import Value
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import ndarray
from ..ndarray._tape import live_step
from ..ndarray._unsized import Unsized
from .call import Call
from .control import Undo
from .keeping import Assignments, CannotRebuild, KeepingTrace, Stores
from .recorder import Recorder, Remark
from .snapshot import ATOMS, Snapshot
from .surroundings import Surroundings
from .trace import Result, Trace


class Recording:
    """One imperative call: its `result`, and either a `trace` or the `obstacle` to having one."""

    def __init__(
        self,
        block: Any,
        call: Call,
        changing: Collection[int],
        report: Callable[[Remark], None],
        undo: Undo | None = None,
    ) -> None:
        """`changing` holds the positions of the number arguments that the graph takes as inputs.

        `report` hears of an obstacle as soon as the recorder meets one. `undo` collects the old values
        of the arrays that are written.
        """
        self._block, self._call = block, call
        self._assignments = Assignments(block)
        self._stores: Stores | None = None
        self._surroundings = Surroundings(block, call.leaves, self._assignments.unwatched)
        self._recorder = Recorder(block, self._surroundings, report)
        self._recorder.control.log = undo
        self.snapshot, self.remarks = self._surroundings.snapshot, self._recorder.remarks
        self.weights = Snapshot()  # the arrays of the parameters that were used
        self.obstacle: Remark | None = None
        self.may_settle = False  # the obstacle may be a first call's doing, such as filling a cache
        self.trace: Trace | None = None
        self.result: Any = None
        self._positions: list[int] = []
        self._results: list[Result] = []
        on_tape = [live_step(leaf) is not None for leaf in call.leaves if isinstance(leaf, NDArray)]
        self._run(changing)
        self.obstacle = self._recorder.obstacle or self.obstacle or self._lasting_effect()
        self.changed_state = self.may_settle or not self.snapshot.holds()
        if self.may_settle:
            self._assignments.remember()
        if self.obstacle is None:
            self._watch_parameters()
            self._surroundings.watch_stores()
            recorder = self._recorder
            parts = recorder.graph, recorder.captured, self._positions, self._results, self._layout
            self.trace = KeepingTrace(self._stores, *parts) if self._stores else Trace(*parts)
            self.trace.recoverable |= self._surroundings.catches
            if recorder.writes and self.trace.taped:
                self.trace.require_tape(on_tape)

    def _run(self, changing: Collection[int]) -> None:
        """The block gets stand-ins, so that an argument is told from the same array reached some other way."""
        call, recorder = self._call, self._recorder
        stand_ins: dict[int, Any] = {}
        given = list(call.leaves)
        for position, leaf in enumerate(call.leaves):
            if position in changing or (isinstance(leaf, NDArray) and id(leaf) not in stand_ins):
                given[position] = stand_ins[id(leaf)] = recorder.add_input(leaf, f"arg{position}")
                self._positions.append(position)
                for name, attribute in _own_attributes(leaf).items():
                    setattr(given[position], name, attribute)
            elif isinstance(leaf, NDArray):
                given[position] = stand_ins[id(leaf)]
        args, kwargs = arguments = _structure.rebuild(call.layout, given)
        containers = list(_structure.mutable_parts(arguments))
        before = [_contents(container) for container in containers]
        originals = {id(stand_in): leaf for stand_in, leaf in zip(given, call.leaves, strict=True)}
        state.recorder, paused, state.paused = recorder, state.paused, False
        try:
            with self._assignments.observing(self._surroundings, recorder):
                result = self._block.forward(*args, **kwargs)
        finally:
            state.recorder, state.paused = None, paused
            for stand_in, leaf in zip(given, call.leaves, strict=True):
                if isinstance(leaf, NDArray):
                    leaf._become(stand_in)
        theirs = list(_structure.mutable_parts((call.args, call.kwargs)))
        for container, contents, original in zip(containers, before, theirs, strict=True):
            if _contents(container) != contents:
                self.obstacle = self._remark("it changes a list or dict that it was given")
                _refill(original, _structure.rebuild(*_swapped(container, originals)))
        self._take_with_stores(result, originals)
        recorder.check_open(recorder.graph.outputs)

    def _take_with_stores(self, result: Any, originals: dict[int, Any]) -> None:
        """The arrays in what the call has assigned become further results, and the block gets the caller's copies."""
        kept: list[Any] = []
        places = [(block, name) for block, name in self._assignments.overwritten if name in vars(block)]
        if places and not self._recorder.obstacle:
            try:
                self._stores = Stores(places, self._recorder.knows, kept)
            except CannotRebuild:
                names = ", ".join(name for _, name in places)
                self.obstacle = self._remark(
                    f"it keeps an object that a graph cannot rebuild, in {names}", places[0][1]
                )
        self._take((result, kept) if self._stores else result, originals)
        if self._stores:
            self.result, kept = self.result
            self._stores(kept)

    def _take(self, result: Any, originals: dict[int, Any]) -> None:
        """Note how the result is put together, and make the caller's copy, which holds none of the recording."""
        recorder, graph = self._recorder, self._recorder.graph
        leaves, self._layout = _structure.flatten(result)
        mine: dict[int, Any] = dict(originals)
        for leaf in leaves:
            value: Value | None = None
            if isinstance(leaf, Unsized):
                self.obstacle = self._remark("it returns an array whose shape is still open")
            elif isinstance(leaf, NDArray):
                value = recorder.value_of(leaf)
                if recorder.is_traced(leaf) and id(leaf) not in mine:
                    captured = value in graph.captured
                    mine[id(leaf)] = recorder.captured[graph.captured.index(value)] if captured else leaf._alias()
            elif type(leaf) is Symbolic:
                value, mine[id(leaf)] = leaf.value if leaf.owner is recorder.token else None, leaf.hint
            elif not isinstance(leaf, (*ATOMS, type)) and not recorder.knows(leaf):
                self.obstacle = self._remark(f"it returns a {type(leaf).__name__}, which a graph cannot rebuild")
            if value is None or value in graph.captured:
                self._results.append(Result(constant=mine.get(id(leaf), leaf)))
            elif value in graph.inputs:
                self._results.append(Result(argument=self._positions[graph.inputs.index(value)]))
            else:
                graph.outputs += [] if value in graph.outputs else [value]
                self._results.append(Result(output=graph.outputs.index(value), numpy=type(leaf) is ndarray))
        self.result = _structure.rebuild(self._layout, [mine.get(id(leaf), leaf) for leaf in leaves])

    def _lasting_effect(self) -> Remark | None:
        """Whatever the call did, or took, that a graph would not."""
        surroundings = self._surroundings
        if (state.recording, state.training) != self._call.key[0][:2]:
            return self._remark("it leaves autograd in another mode")
        self._recorder.note_draws()
        if name := self._recorder.drew_from:
            return self._remark("it draws random numbers from Python or NumPy", name)
        if surroundings.unwatchable:
            return self._remark(*surroundings.unwatchable[0])
        if name := next(
            (name for x in self._call.leaves for name in _own_attributes(x) if surroundings.reads(name)), ""
        ):
            return self._remark(f"it reads the attribute {name} that was put on an array", name)
        if remark := self._unrecorded_array() or self._survivor():
            return remark
        if name := next(surroundings.snapshot.changes(), ""):
            self.may_settle = True
            return self._remark(f"it reads and changes {name} on every call", name)
        if self._recorder.saw_open_parameter:
            self.may_settle = True
            return self._remark("it reads the shape of a parameter that never gets one", "shape")
        return None

    def _survivor(self) -> Remark | None:
        recorder = self._recorder
        if any(reference() is not None for reference in recorder.made):
            gc.collect()  # a reference cycle is no sign that the block has kept anything
        kept = [thing for reference in recorder.made if (thing := reference()) is not None]
        if not kept:
            return None
        values = [thing.value if type(thing) is Symbolic else thing._traced[1] for thing in kept]
        for thing in kept:  # or they would keep the graph alive
            setattr(thing, *(("value", None) if type(thing) is Symbolic else ("_traced", None)))
        self.may_settle = True
        name = next(
            (name for block in self._block._tree() for name, held in vars(block).items() if _has(held, kept)), ""
        )
        for block in self._block._tree():
            vars(block).update({name: held.hint for name, held in vars(block).items() if type(held) is Symbolic})
        origin = values[0].node.origin
        text = f"it keeps {'a size' if values[0].shape is None else 'an array'} beyond the call"
        return self._remark(text + (name and f", in {name}"), name, origin and origin.location)

    def _unrecorded_array(self) -> Remark | None:
        """A captured array that nothing else holds was made during the call, out of the recorder's sight."""
        recorder = self._recorder
        references = list(map(weakref.ref, recorder.captured))
        recorder.captured.clear()
        arrays = [reference() for reference in references]
        for array, value in zip(arrays, recorder.graph.captured, strict=True):
            if array is None:
                location = value.node.origin and value.node.origin.location
                return self._remark("it uses an array made where the recorder cannot see, as in a thread", "", location)
            recorder.captured.append(array)
        return None

    def _watch_parameters(self) -> None:
        for parameter in self._recorder.parameters:
            for context in parameter._arrays:
                self.weights.entry(parameter._arrays, context, parameter.name)

    def _remark(self, text: str, name: str = "", otherwise: Location | None = None) -> Remark:
        return Remark(text, self._surroundings.lines.get(name) or otherwise or definition_of(self._block))


def definition_of(block: Any) -> Location:
    """Where a block's forward pass is written or, for one of regluon's, where it is called."""
    for name in ("forward", "hybrid_forward"):
        function = getattr(type(block), name, definition_of)
        if not function.__module__.startswith(__name__.partition(".")[0] + ".") and hasattr(function, "__code__"):
            return Location(function.__code__.co_filename, function.__code__.co_firstlineno)
    return user_location()


def _own_attributes(argument: Any) -> dict[str, Any]:
    return {k: v for k, v in vars(argument).items() if k != "_traced"} if isinstance(argument, NDArray) else {}


def _contents(container: Any) -> list[Any]:
    return (
        [(key, id(item)) for key, item in container.items()]
        if isinstance(container, dict)
        else list(map(id, container))
    )


def _swapped(container: Any, originals: dict[int, Any]) -> tuple[Any, list[Any]]:
    leaves, layout = _structure.flatten(container)
    return layout, [originals.get(id(leaf), leaf) for leaf in leaves]


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)


def _has(held: Any, things: list[Any]) -> bool:
    return not set(map(id, things)).isdisjoint(map(id, _structure.flatten(held)[0]))
