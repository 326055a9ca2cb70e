"""A region is compiled once for all sizes. So its shapes and numbers are formulas, over what each call supplies."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

MOST_AXES = 6  # mirrored in arrays.c


class Sizes:
    """One call's shapes and numbers, by their values' `place`. Calls that agree in those share what follows."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], numbers: Sequence[float]) -> None:
        self.shapes, self.numbers = shapes, numbers
        self.memo: dict[object, Any] = {}


class Formula:
    """`rule(*arguments)`, of which some are formulas. Without arguments, the rule is given the Sizes."""

    __slots__ = ("rule", "arguments", "serial", "seen", "_like")

    def __init__(self, rule: Callable[..., Any], arguments: tuple[Any, ...], serial: int, seen: list[Any]) -> None:
        self.rule, self.arguments, self.serial, self.seen = rule, arguments, serial, seen
        self._like: Formula | None = None  # an earlier one that has the same value

    @property
    def rank(self) -> int:
        return len(self.seen[0])

    @property
    def first(self) -> Formula:
        """The earliest of those that have its value."""
        found = self
        while found._like is not None:
            found = found._like
        if found is not self:
            self._like = found
        return found


class Formulas:
    """Two shapes that are equal in all `examples` may be taken to be equal. That is then one of the `conditions`."""

    def __init__(self, examples: Sequence[Sizes]) -> None:
        self.conditions: list[Formula] = []
        self.is_settled = False  # from then on it takes nothing more for granted
        self._examples = examples
        self._known: dict[Hashable, Formula] = {}

    def shape_at(self, place: int) -> Formula:
        return self._given(("shape", place), lambda sizes: sizes.shapes[place])

    def number_at(self, place: int) -> Formula:
        return self._given(("number", place), lambda sizes: sizes.numbers[place])

    def _given(self, key: tuple[str, int], rule: Callable[[Sizes], object]) -> Formula:
        if key not in self._known:
            self._known[key] = Formula(rule, (), len(self._known), list(map(rule, self._examples)))
        return self._known[key]

    def derive(self, rule: Callable[..., Any], *arguments: object) -> Any:
        """A formula; or the value itself, if no argument is one. A rule must depend on nothing but its arguments."""
        if not any(type(argument) is Formula for argument in arguments):
            return rule(*arguments)
        arguments = tuple(x.first if type(x) is Formula else x for x in arguments)
        key = getattr(rule, "__code__", rule), *(x if type(x) is Formula else repr(x) for x in arguments)
        if key not in self._known:
            seen = [
                rule(*(x.seen[example] if type(x) is Formula else x for x in arguments))
                for example in range(len(self._examples))
            ]
            self._known[key] = Formula(rule, arguments, len(self._known), seen)
        return self._known[key]

    def equate(self, a: Formula, b: Formula) -> None:
        """For two that are always equal."""
        earlier, later = sorted((a.first, b.first), key=lambda formula: formula.serial)
        if later is not earlier:
            later._like = earlier

    def same(self, a: Formula, b: Formula) -> bool:
        if a.first is not b.first and a.seen == b.seen and not self.is_settled:
            self.conditions.append(self.derive(operator.eq, a, b))
            self.equate(a, b)
        return a.first is b.first


def needed_for(wanted: Iterable[object]) -> list[Formula]:
    """The formulas among `wanted` and those behind them, each after its arguments."""
    found: set[Formula] = set()
    waiting = list(wanted)
    while waiting:
        if type(formula := waiting.pop()) is Formula and formula not in found:
            found.add(formula)
            waiting += formula.arguments
    return sorted(found, key=lambda formula: formula.serial)


def evaluate(formulas: Sequence[Formula], sizes: Sizes) -> dict[Formula, Any]:
    values: dict[Formula, Any] = {}
    for formula in formulas:
        if formula.arguments:
            values[formula] = formula.rule(*[values[x] if type(x) is Formula else x for x in formula.arguments])
        else:
            values[formula] = formula.rule(sizes)
    return values
