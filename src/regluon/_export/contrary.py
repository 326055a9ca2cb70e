"""Records the other side of a decision that a block takes by a size, by giving its Python the opposite answer."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Collection, Sequence

from .._core.context import Context
from .._core.sizes import PlainNumber, Symbolic
from .control import Undo
from .needs import Network, Recordable
from .recorder import Recorder
from .runs import Trace, record

_MOST_GUARDS = 10_000  # a loop that was told not to stop may never be told again


class _ContraryRecorder(Recorder):
    def __init__(self, block: Network, undo: Undo, reversed_guards: Collection[int]) -> None:
        super().__init__(block, undo)
        self._reversed, self._count = reversed_guards, 0

    def guard(self, number: Symbolic, equals: PlainNumber) -> None:
        if self._current is self.graph and number.value not in self._guarded:
            if self._count in self._reversed:
                number.hint = number.value.number = equals = not equals
            self._count += 1
        if self._count > _MOST_GUARDS:
            self.interrupt("it does not end")
        super().guard(number, equals)


def record_contrary(
    block: Recordable, args: Sequence[object], ctx: Context, reversed_guards: Collection[int]
) -> Trace | None:
    """What the block does where these guards, counted from 0, come out otherwise. None if that cannot run on `args`.

    The graph has guards of its own, so it too is right wherever they hold.
    """
    recorder = functools.partial(_ContraryRecorder, reversed_guards=reversed_guards)
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be about inputs that nobody gave
            return record(block, args, {}, ctx, kind=recorder)
    except (Exception, SystemExit):  # the other side is often the block's own refusal
        return None
