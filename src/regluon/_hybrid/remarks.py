"""Finds the lines of a block that meant something else in MXNet's hybridize() than they do imperatively."""

from __future__ import annotations

import weakref
from typing import NamedTuple

from .._core.errors import Location, user_location
from .._frontend.binding import ONE_DRAW
from ..ndarray import NDArray
from ..ndarray._interceptors import OpCall
from ..ndarray._tape import outline

_ONE_DRAW = (
    "This draws one number for the whole array, as it does imperatively; MXNet's hybridize() drew one for each "
    "element. Say which with shape=x.shape or shape=1."
)
_ONE_PART = (
    "A split into one part returns that part, so [0] takes its first row, as it does imperatively; in MXNet's "
    "hybridize() it took the whole part."
)


class Remark(NamedTuple):
    """Something to tell the user about a line of a block."""

    text: str
    location: Location


class SymbolHabits:
    def __init__(self, remarks: list[Remark]) -> None:
        self._remarks = remarks
        # By id, since arrays compare element by element. The references are weak, or the arrays would count as wanted.
        self._draws: dict[int, tuple[weakref.ref[NDArray], Location]] = {}
        self._parts: dict[int, weakref.ref[NDArray]] = {}

    def look(self, call: OpCall, outputs: list[NDArray]) -> None:
        op, first = call.op, call.inputs[0] if call.inputs else None
        drawn = [found[1] for x in call.inputs if (found := self._draws.get(id(x))) and found[0]() is x]
        if call.given.get("shape") is ONE_DRAW:
            self._draws[id(outputs[0])] = weakref.ref(outputs[0]), user_location()
        elif drawn and op.elementwise and outline(outputs[0]).shape == (1,):
            self._draws[id(outputs[0])] = weakref.ref(outputs[0]), drawn[0]
        elif drawn and op.elementwise:
            self._remarks.append(Remark(_ONE_DRAW, drawn[0]))
        elif op.name in ("SliceChannel", "_split_v2") and len(outputs) == 1:
            self._parts[id(outputs[0])] = weakref.ref(outputs[0])
        elif op.name == "getitem" and call.attrs["key"] == (0,):
            part = self._parts.get(id(first))
            if part is not None and part() is first:
                self._remarks.append(Remark(_ONE_PART, user_location()))
