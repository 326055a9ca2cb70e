"""The table of rules, and what a rule is given."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._core.errors import ArgumentError
from ..registry import Operator
from .sizes import OpenRank, Pattern, Shape, Size, alike, broadcast

Patterns = Sequence[Pattern | None]  # None where even the number of axes is open


class Site:
    """One use of an operator. `data` is its first input and `out` its first output."""

    def __init__(self, op: Operator, attrs: Mapping[str, Any], inputs: Patterns, outputs: Patterns) -> None:
        self.op, self.attrs = op, op.complete(attrs)
        self.inputs, self.outputs = list(map(Shape, inputs)), list(map(Shape, outputs))
        self.data, self.out = self.inputs[0], self.outputs[0]

    def input(self, name: str) -> Shape:
        """An input that the call lacks is simply open."""
        position = self.op.inputs.index(name)
        return self.inputs[position] if position < len(self.inputs) else Shape()

    def source(self, gained: int = 0) -> list[Size]:
        """The first input's sizes, for an operator whose outputs have `gained` more axes."""
        ranked = next((shape.pattern for shape in self.outputs if shape.rank is not None), None)
        if self.data.rank is None and ranked is not None:
            may_be_scalar = gained < 0 and not self.op.scalar and ranked in ((None,), (1,))
            if not may_be_scalar and len(ranked) - gained >= (0 if self.op.numpy else 1):
                self.data.ranked(len(ranked) - gained)
        return self.data.sizes

    def gives(self, sizes: Sequence[Size]) -> None:
        """Every output has these sizes. Outside NumPy mode, a result keeps at least one axis."""
        if not sizes and not self.op.scalar and self.data.rank != 0:
            sizes = [Size(1)]
        for _ in range(min(len(self.outputs), 2)):  # the second round tells the first outputs what the last knew
            for output in self.outputs:
                output.match(sizes)


Rule = Callable[[Site], None]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    """Register a function for the operators with these names."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def broadcast_together(result: Sequence[Size], sources: Sequence[Sequence[Size]]) -> None:
    for axis in range(-len(result), 0):
        broadcast(result[axis], [sizes[axis] for sizes in sources if len(sizes) >= -axis])


def _broadcasting(site: Site) -> None:
    unranked = [shape for shape in site.inputs if shape.rank is None]
    rank = max(shape.rank or 0 for shape in site.inputs)
    if len(unranked) == 1 and len(site.out.sizes) > rank:
        rank = len(unranked.pop().ranked(len(site.out.sizes)))
    if unranked:
        # An array of unknown rank may have any size along any axis.
        sources = [[Size() for _ in site.out.sizes] if shape.rank is None else shape.sizes for shape in site.inputs]
        broadcast_together(site.out.sizes, [*sources, [Size() for _ in site.out.sizes]])
    else:
        broadcast_together(site.out.ranked(rank), [shape.sizes for shape in site.inputs])


def _elementwise(site: Site) -> None:
    alike(*site.inputs, *site.outputs)


def is_broadcast(op: Operator) -> bool:
    return op.elementwise and (op.name.startswith("broadcast_") or (op.numpy and len(op.inputs) > 1))


def has_rule(op: Operator) -> bool:
    return op.elementwise or op.name in RULES


def relate(op: Operator, attrs: Mapping[str, Any], inputs: Patterns, outputs: Patterns) -> tuple[Patterns, Patterns]:
    """The inputs' and outputs' shapes, with what the operator's rule adds. ArgumentError if no sizes could suit it."""
    site = Site(op, attrs, inputs, outputs)
    function = RULES.get(op.name) or (_broadcasting if is_broadcast(op) else _elementwise)
    try:
        with contextlib.suppress(OpenRank):
            function(site)
    except ArgumentError:
        raise
    except (IndexError, ValueError, ZeroDivisionError):
        raise ArgumentError(f"the shapes do not suit the attributes {dict(attrs)}.") from None
    return [shape.pattern for shape in site.inputs], [shape.pattern for shape in site.outputs]
