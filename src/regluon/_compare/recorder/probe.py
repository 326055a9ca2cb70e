"""Looks inside a followed call, once the program has stopped and nothing can disturb it any more."""

import contextlib
import functools
from typing import Any, Callable, Dict, List, Optional, Set

import numpy as np

from . import passes
from .arrays import has_fractions, mx
from .calls import Call
from .digests import distance, noise, usual_size
from .draws import Draws
from .graphs import Graph, first_bad_node
from .launch import announce, last_words
from .side import Side
from .sites import reseed
from .trace import Trace

_SUSPECT = 1e-3  # a distance between one side's compiled and plain passes that is worth tracking down


class Prober:
    def __init__(self, side: Side, draws: Draws) -> None:
        self._side, self._draws = side, draws
        self._narrowed: Dict[Any, float] = {}  # the largest gap that has been tracked down, by network and direction

    def examine(self, calls: List[Call]) -> None:
        """Each pass is noted as it ends, and float64 comes last, since some versions of MXNet crash in it."""
        for stage, run in (("layers", self._in_float32), ("float64", self._in_float64)):
            for number, call in enumerate(calls, 1):
                announce(f"{stage} of call {number} of {len(calls)}")
                found = {name: self._side.shared(f"{call.key}/{name}") for name in [*call.inputs(), *call.weights()]}
                run(call, {name: x for name, x in found.items() if x is not None})

    def _in_float32(self, call: Call, values: passes.Values) -> None:
        compiled = self._note(call, "compiled", lambda: passes.as_compiled(self._side, call, values))
        if call.precision > 8:  # regluon keeps floats between 8-bit layers, so those have nothing in common
            plain = self._note(call, "plain", lambda: self._by_layers(call, values, wide=False))
            if compiled is not None and plain is not None:
                self._narrow(call, values, compiled, plain)

    def _in_float64(self, call: Call, values: passes.Values) -> None:
        if call.precision == 8:
            return
        self._note(call, "float64", lambda: self._by_layers(call, values, wide=True))
        for number, nudge in enumerate(self._side.nudges):
            nudged = {name: _nudged(name, x, nudge) for name, x in values.items()}
            self._note(call, f"nudged {number}", functools.partial(self._by_layers, call, nudged, True))

    def _attempt(self, call: Call, run: Callable[[], Trace]) -> Trace:
        reseed(call.key)
        try:
            with self._draws.of_call(call.key):
                return run()
        finally:
            mx.autograd.set_recording(False)  # a failed backward pass leaves MXNet's modes set
            mx.autograd.set_training(False)
            with contextlib.suppress(mx.base.MXNetError):
                mx.nd.waitall()

    def _note(self, call: Call, name: str, run: Callable[[], Trace]) -> Optional[Trace]:
        try:
            trace = self._attempt(call, run)
        except Exception as error:
            self._side.writer.note(f"{call.key}/{name}", "pass", error=last_words(error))
            return None
        self._side.writer.note(f"{call.key}/{name}", "pass", **trace.rows())
        return trace

    def _by_layers(self, call: Call, values: passes.Values, wide: bool) -> Trace:
        try:
            return passes.by_layers(self._side, call, values, wide, taps=True)
        except mx.base.MXNetError:  # MXNet has no gradient for some inputs
            return passes.by_layers(self._side, call, values, wide, taps=False)

    def _narrow(self, call: Call, values: passes.Values, compiled: Trace, plain: Trace) -> None:
        """Where only the whole graph goes wrong, find the shortest part of it that does."""
        direction = "forward" if _gap(compiled, plain, "forward") > _SUSPECT else "backward"
        gap = min(_gap(compiled, plain, direction), 1.0)
        if gap < max(_SUSPECT, 3 * self._narrowed.get((id(call.network), direction), 0)):
            return
        self._narrowed[id(call.network), direction] = gap

        def is_bad(part: Any) -> bool:
            whole = self._attempt(call, lambda: passes.bound_graph(self._side, call, part, values))
            single = self._attempt(call, lambda: passes.plain_graph(call, part, values, Trace(self._side)))
            return _gap(whole, single, direction) > max(_SUSPECT / 2, gap / 30)

        with contextlib.suppress(Exception):  # a block need not have a graph. The report then names only the network
            graph = Graph(passes.symbol_of(call))
            position = first_bad_node(graph, is_bad)
            if position is not None:
                self._side.writer.note(f"{call.key}/narrowed", "narrowed", **{direction: graph.title(position)})


def _gap(first: Trace, second: Trace, direction: str) -> float:
    ours, theirs = first.rows()[direction], second.rows()[direction]
    common: Set[str] = ours.keys() & theirs.keys()
    usual = usual_size(theirs[key]["digest"] for key in common) if direction == "backward" else 0
    return max((distance(ours[key]["digest"], theirs[key]["digest"], usual) for key in common), default=0)


def _nudged(name: str, values: np.ndarray, size: float) -> np.ndarray:
    return values * (1 + size * noise(name, values.shape)) if has_fractions(values) else values
