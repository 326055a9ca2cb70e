"""Writes a class's `__init__`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import layout
from .classes import LIST, SEQUENTIAL, Class, Ref
from .code import REQUIRED, Arg, Maker
from .layout import INDENT, Comments

_LISTINGS = (SEQUENTIAL, LIST, "super().__init__")
_INSIDE = 2 * INDENT


@dataclass(frozen=True)
class _Rising:
    """A size that grows by a step with each entry of a comprehension."""

    start: int
    step: int


class _Unlike(Exception):
    pass


def _between(first: object, second: object) -> object:
    """What gives both, for an index of 0 and 1."""
    if first == second:
        return first
    if type(first) is int and type(second) is int and second > first:
        return _Rising(first, second - first)
    if not (isinstance(first, Maker) and isinstance(second, Maker) and first.callee == second.callee):
        raise _Unlike
    if [arg.name for arg in first.args] != [arg.name for arg in second.args]:
        raise _Unlike
    args = (a._replace(value=_between(a.value, b.value)) for a, b in zip(first.args, second.args, strict=True))
    return Maker(first.callee, tuple(args))


def _at(pattern: object, index: int) -> object:
    if isinstance(pattern, Maker):
        return Maker(pattern.callee, tuple(arg._replace(value=_at(arg.value, index)) for arg in pattern.args))
    return pattern.start + index * pattern.step if isinstance(pattern, _Rising) else pattern


def _entries(values: Sequence[object]) -> Iterator[str]:
    """Runs of like entries become comprehensions."""
    at = 0
    while at < len(values):
        try:
            pattern = _between(values[at], values[at + 1]) if at + 1 < len(values) else values[at]
        except _Unlike:
            pattern = values[at]
        count = sum(1 for _ in itertools.takewhile(bool, (_at(pattern, n) == v for n, v in enumerate(values[at:]))))
        is_constant = pattern == values[at]
        if count >= (3 if is_constant else 4):
            yield f"*[{text(pattern)} for {'_' if is_constant else 'i'} in range({count})]"
        else:
            count = 1
            yield text(values[at])
        at += count


def _is_left_out(arg: Arg) -> bool:
    return arg.default is not REQUIRED and arg.value == arg.default


def text(value: object) -> str:
    if isinstance(value, Ref):
        return value.param.name + value.factor
    if isinstance(value, _Rising):
        return f"{f'{value.start} + ' if value.start else ''}{'' if value.step == 1 else f'{value.step} * '}i"
    if not isinstance(value, Maker):
        return layout.literal(value)
    if value.callee not in _LISTINGS:
        given = (arg for arg in value.args if not _is_left_out(arg))
        args = (text(arg.value) if arg.default is REQUIRED else f"{arg.name}={text(arg.value)}" for arg in given)
        return f"{value.callee}({', '.join(args)})"
    entries = list(_entries([arg.value for arg in value.args]))
    if value.callee != LIST:
        return f"{value.callee}({', '.join(entries)})"
    if len(entries) == 1 and entries[0].startswith("*"):
        return f"{LIST}({entries[0][1:]})"
    return f"{LIST}([{', '.join(entries)}])"


def _makers(value: object) -> Iterator[Maker]:
    if isinstance(value, Maker):
        yield value
        for arg in value.args:
            yield from _makers(arg.value)


def _assignment(start: str, value: object, indent: str, comments: Comments) -> list[str]:
    lines = layout.statement(start, text(value), indent)
    for made in _makers(value):
        if made.comment:
            at = next((at for at, line in enumerate(lines) if f"{made.callee}(" in line.partition("#")[0]), 0)
            lines = comments.add(lines, [made.comment], lines[at][: -len(lines[at].lstrip())], at)
    return lines


def constructor(made: Class, last: Sequence[str], comments: Comments) -> list[str]:
    """`last` are lines to end with. A class without attributes has no constructor."""
    if made.entries is None and not made.attributes and not last:
        return []
    params = [
        each.name if each.default is REQUIRED else f"{each.name}={layout.flat(text(each.default))}"
        for each in made.params
    ]
    lines = layout.definition("__init__", ["self", *params], INDENT)
    lines += _assignment("", made.entries or Maker("super().__init__"), _INSIDE, comments)
    for flag, run in itertools.groupby(made.attributes, lambda attribute: attribute.flag):
        attributes, indent = list(run), _INSIDE + INDENT if flag else _INSIDE
        if flag is not None:
            lines += [f"{_INSIDE}self.{attribute.name} = nn.Identity()" for attribute in attributes]
            lines.append(f"{_INSIDE}if {flag.name}:")
        for attribute in attributes:
            lines += _assignment(f"self.{attribute.name} = ", attribute.value, indent, comments)
    return [*lines, *last]
