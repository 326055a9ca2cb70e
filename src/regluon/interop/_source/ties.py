"""Keeps shared weights shared, in as few statements as will do."""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable, Sequence

from . import layout
from .code import Layer, Member, Unit
from .weights import Slot, contents, slots

_STATISTICS = (".running_mean", ".running_var")
_INSIDE = 2 * layout.INDENT


class Ties:
    """`statements` end the model's constructor. `repeats` names the tensors that they replace by earlier ones.

    Whole modules are shared where they can be, because `to()` would give each holder of a buffer its own copy.
    """

    def __init__(self, root: Unit, maker_of: Callable[[Member], object]) -> None:
        self.statements: list[str] = []
        self.repeats: set[str] = set()
        self._maker_of = maker_of
        self._modules: dict[Hashable, list[tuple[object, str]]] = collections.defaultdict(list)
        self._tensors: dict[Hashable, Slot] = {}
        self._visit(root, "", ("self",))

    @property
    def left_out(self) -> set[str]:
        """The tensors that the file need not hold. safetensors' load_model would fail on a shared BatchNorm."""
        return set() if any(name.endswith(_STATISTICS) for name in self.repeats) else self.repeats

    def _visit(self, unit: Unit, prefix: str, holders: tuple[str, ...]) -> None:
        for name, access, member in contents(unit):
            inner = (*holders, holders[-1] + access)
            own = list(slots(member.content, prefix + name, inner))
            if not any(slot.source.arrays for slot in own) or self._tie_module(member, inner[-1], own):
                continue
            if isinstance(member.content, Unit):
                self._visit(member.content, f"{prefix}{name}.", inner)
            else:
                self._tie_tensors(own)

    def _tie_module(self, member: Member, place: str, own: Sequence[Slot]) -> bool:
        if isinstance(member.content, Layer) and not member.content.is_module:
            return False
        made, earlier = self._maker_of(member), self._modules[tuple(slot.source.key for slot in own)]
        first = next((where for other, where in earlier if other == made), None)
        if first is None:
            earlier.append((made, place))
            return False
        self._assign(place, first)
        self.repeats.update(slot.name for slot in own)
        return True

    def _tie_tensors(self, own: Sequence[Slot]) -> None:
        firsts = {slot: self._tensors.setdefault(slot.source.key, slot) for slot in own if slot.source.arrays}
        tied = {slot: first for slot, first in firsts.items() if first is not slot}
        self.repeats.update(slot.name for slot in tied)
        statistics = [slot for slot in tied if _is_statistic(slot) and _is_statistic(tied[slot])]
        is_one_norm = len(statistics) == 2 and len({tied[slot].holders[-2] for slot in statistics}) == 1
        for slot, first in tied.items():
            if not (is_one_norm and slot in statistics):
                self._assign(slot.holders[-1], first.holders[-1])
        if is_one_norm:
            self.statements.append(f"{_INSIDE}# With one table of buffers, the statistics stay shared after to().")
            self._assign(f"{statistics[0].holders[-2]}._buffers", f"{tied[statistics[0]].holders[-2]}._buffers")

    def _assign(self, target: str, source: str) -> None:
        self.statements += layout.statement(f"{target} = ", source, _INSIDE)


def _is_statistic(slot: Slot) -> bool:
    return slot.name.endswith(_STATISTICS)
