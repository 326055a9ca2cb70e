"""Finds runs of statements that repeat, as the steps of a cell or the layers of a list do, and writes them as loops."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .code import (
    Code,
    Const,
    Function,
    Member,
    Operand,
    Role,
    Several,
    Step,
    Unit,
    Var,
    leaves,
    outline,
    substitute,
    walk,
)

_FEWEST_TURNS = 3
_MOST_UNPACKED = 6  # more parts than this stay in a list


class _Irregular(Exception):
    """The turns differ in a way that a loop cannot say."""


class _Run(NamedTuple):
    start: int
    period: int
    turns: int


def _token(step: Step) -> Hashable:
    def describe(leaf: Operand) -> Hashable:
        if isinstance(leaf, Member):
            return leaf.path[0]
        return isinstance(leaf, Const)

    return outline(step, describe) if step.role in (Role.PLAIN, Role.SPLIT) else step


def _runs(steps: Sequence[Step]) -> list[_Run]:
    """Every way to cut a stretch that repeats into turns, those that cover most first."""
    numbers: dict[Hashable, int] = {}
    tokens = np.array([numbers.setdefault(_token(step), len(numbers)) for step in steps])
    periods: set[int] = set()
    for number in np.flatnonzero(np.bincount(tokens) >= _FEWEST_TURNS):
        places = np.flatnonzero(tokens == number)
        periods.update(int(gap) for apart in range(1, 5) for gap in np.unique(places[apart:] - places[:-apart]))
    runs = []
    for period in sorted(periods):
        edges = np.flatnonzero(np.diff(tokens[period:] == tokens[:-period], prepend=False, append=False))
        for start, end in zip(map(int, edges[::2]), map(int, edges[1::2] + period), strict=True):
            most = (end - start) // period
            for turns in range(most, max(most - 3, _FEWEST_TURNS - 1), -1):
                starts = range(start, end - turns * period + 1)
                runs += [
                    _Run(at, period, turns) for at in (starts if turns == most else (*starts[::period], starts[-1]))
                ]
    return sorted(runs, key=lambda run: (-run.period * run.turns, run.period))


class _Loop:
    """The last turn becomes the body, so its variables still hold what the statements after the loop read."""

    def __init__(self, unit: Unit, function: Function, turns: Sequence[Sequence[Step]]) -> None:
        self._unit, self._function, self._turns = unit, function, turns
        self._places = {
            target: (turn, at, slot)
            for turn, steps in enumerate(turns)
            for at, step in enumerate(steps)
            for slot, target in enumerate(step.targets)
        }
        self._index: Var | None = None
        self._sequences: dict[Operand, Var] = {}
        self.states: dict[tuple[Operand, Var], Var] = {}  # by the first value, and the variable that has the next
        self.body = [
            replace(
                column[-1], operands=[self._operand(each) for each in zip(*(s.operands for s in column), strict=True)]
            )
            for column in zip(*turns, strict=True)
        ]
        self._refuse_a_poor_one()

    def _refuse_a_poor_one(self) -> None:
        has_layers = any(isinstance(leaf, Member) for step in self._turns[0] for leaf in leaves(step.operands))
        if len(self._sequences) > 3 or not (has_layers or (len(self._turns) > 4 and len(self.body) > 1)):
            raise _Irregular

    def _operand(self, column: Sequence[Operand]) -> Operand:
        first = column[0]
        if isinstance(first, Several | Code):
            parts = [
                each.items if isinstance(each, Several) else each.operands
                for each in column
                if isinstance(each, Several | Code)
            ]
            merged = tuple(map(self._operand, zip(*parts, strict=True)))
            return Several(merged) if isinstance(first, Several) else Code(first.template, merged)
        places = [self._places.get(each) if isinstance(each, Var) else None for each in column]
        if not any(places):
            return first if all(each == first for each in column) else self._varying(column)
        last = places[-1]
        if last is None:
            raise _Irregular
        lag = len(column) - 1 - last[0]
        if lag > 1 or places != [*[None] * lag, *((turn, *last[1:]) for turn in range(len(column) - lag))]:
            raise _Irregular
        current = self._turns[-1][last[1]].targets[last[2]]
        return self.states.setdefault((first, current), replace(current)) if lag else current

    def _varying(self, column: Sequence[Operand]) -> Operand:
        numbers = [each.value for each in column if isinstance(each, Const) and type(each.value) is int]
        if len(numbers) == len(column) and len({b - a for a, b in itertools.pairwise(numbers)}) == 1:
            self._index = self._index or Var("i", True)
            step, start = numbers[1] - numbers[0], numbers[0]
            offset = f" {'+' if start > 0 else '-'} {abs(start)}" if start else ""
            return Code(f"{'' if step == 1 else f'{step} * '}$0{offset}", (self._index,))
        first = column[0]
        if isinstance(first, Member):
            name, members = first.path[0], [each for each in column if isinstance(each, Member)]
            item = Var(name[:-1] if name.endswith("s") else name)
            return self._sequences.setdefault(self._slice_of_list(members), item)
        hints = {each.hint for each in column if isinstance(each, Var | Const)}
        lists = self._function.lists
        plural = next((lists[each] for each in column if isinstance(each, Var) and each in lists), "")
        hint = plural[:-1] if plural.endswith("s") else hints.pop() if len(hints) == 1 else ""
        item = Var(hint, False, isinstance(first, Var) and first.is_float)
        return self._sequences.setdefault(Several(tuple(column)), item)

    def _slice_of_list(self, members: Sequence[Member]) -> Code:
        name, start = members[0].path[0], int(members[0].path[1])
        if [member.path for member in members] != [(name, str(start + at)) for at in range(len(members))]:
            raise _Irregular
        size = sum(member.path[0] == name for member in self._unit.members.values())
        stop = start + len(members)
        return Code(f"self.{name}" + ("" if len(members) == size else f"[{start or ''}:{stop if stop < size else ''}]"))

    def _header(self) -> Step:
        items, sequences = list(self._sequences.values()), list(self._sequences)
        names = ", ".join(f"${at}" for at in range(len(items)))
        template = f"zip({names}, strict=True)" if len(items) > 1 else names
        if not items:
            return Step([self._index or Var()], f"range({len(self._turns)})", [], Role.FOR)
        if self._index is None:
            return Step(items, template, sequences, Role.FOR)
        pattern = f"${len(items)}, ({names})" if len(items) > 1 else "$1, $0"
        return Step([*items, self._index], f"enumerate({template})", sequences, Role.FOR, pattern)

    def written(self, before: Sequence[Step], later: Sequence[Step], packs: dict[Var, list[Var]]) -> list[Step]:
        """The statements that take the run's place. Those that come `later` are changed to read its results."""
        header, prologue = self._header(), []
        header.body = self.body
        read_later = {var for step in walk(later) for var in step.reads}
        for column in zip(*([t for step in steps for t in step.targets] for steps in self._turns), strict=True):
            if not read_later.isdisjoint(column[:-1]):
                names = self._function.lists
                pack = Var(next((names[var] for var in column if var in names), "outputs"), True)
                prologue.append(Step([pack], "[]", []))
                self.body.append(Step([], "$0.append($1)", [pack, column[-1]]))
                packs[pack] = list(column)
        firsts = collections.Counter(first for first, _ in self.states)
        nexts = collections.Counter(current for _, current in self.states)
        still_needed = read_later | {var for step in walk([header]) for var in step.reads}
        assigned = collections.Counter(target for step in walk(before) for target in step.targets)
        for (first, current), state in self.states.items():
            is_spent = isinstance(first, Var) and firsts[first] == 1 and first not in still_needed
            if isinstance(first, Var) and is_spent and assigned[first] == 1 and not _is_in_a_list(first, before, packs):
                if not first.given:
                    first.hint, first.given = state.hint, state.given
                substitute(self.body, {state: first})
                state = first
            else:
                prologue.append(Step([state], "$0", [first]))
            self._carry(state, current, nexts[current] == 1, later, packs)
        return [*prologue, header]

    def _carry(
        self, state: Var, current: Var, is_sole: bool, later: Sequence[Step], packs: dict[Var, list[Var]]
    ) -> None:
        at = next(at for at, step in enumerate(self.body) if current in step.targets)
        if not is_sole or any(state in step.reads for step in self.body[at + 1 :]):
            self.body.append(Step([state], "$0", [current]))
            return
        for step in (self.body[at], *walk(later)):  # a later loop may have taken the variable over
            step.targets = [state if target is current else target for target in step.targets]
        substitute([*self.body, *later], {current: state})
        for items in packs.values():
            items[-1] = state if items[-1] is current else items[-1]


def _is_in_a_list(var: Var, before: Sequence[Step], packs: dict[Var, list[Var]]) -> bool:
    is_part = any(step.role is Role.SPLIT and var in step.targets for step in before)
    return is_part or any(var in items for items in packs.values())


def _rolled(unit: Unit, function: Function, steps: list[Step], packs: dict[Var, list[Var]]) -> list[Step]:
    for step in steps:
        if step.role is Role.IF:
            step.body = _rolled(unit, function, step.body, packs)
    while found := _best_loop(unit, function, steps):
        (start, period, count), loop = found
        end = start + period * count
        steps = [*steps[:start], *loop.written(steps[:start], steps[end:], packs), *steps[end:]]
    return steps


def _best_loop(unit: Unit, function: Function, steps: list[Step]) -> tuple[_Run, _Loop] | None:
    """Of the longest, the one that carries least from turn to turn, which is cut where a turn really ends."""
    loops = [step for step in steps if step.role is Role.FOR]
    for (period, count), runs in itertools.groupby(_runs(steps), lambda run: run[1:]):
        found = []
        for run in runs:
            turns = [steps[at : at + period] for at in range(run.start, run.start + period * count, period)]
            early = {target for turn in turns[:-1] for step in turn for target in step.targets}
            if any(not early.isdisjoint(step.targets) for step in walk(loops)):
                continue  # another loop goes on in one of these variables, so it must keep its name
            with contextlib.suppress(_Irregular):
                found.append((run, _Loop(unit, function, turns)))
        if found:
            return min(found, key=lambda pair: len(pair[1].states))
    return None


def _with_lists(operand: Operand, packs: dict[Var, list[Var]], whole: set[Var]) -> Operand:
    """With a list's name in place of all its items. Those that are used so are added to `whole`."""
    if isinstance(operand, Code):
        return Code(operand.template, tuple(_with_lists(each, packs, whole) for each in operand.operands))
    if not isinstance(operand, Several):
        return operand
    items = [_with_lists(item, packs, whole) for item in operand.items]
    for pack, members in packs.items():
        for run, text in ((members, "$0"), (members[::-1], "$0[::-1]")):
            at = items.index(run[0]) if run[0] in items else len(items)
            if items[at : at + len(run)] == run:
                whole.add(pack)
                if len(run) == len(items):
                    return Code(text, (pack,))
                items[at : at + len(run)] = [Code(f"*{text}", (pack,))]
    return Several(tuple(items))


def _splits(function: Function) -> Iterator[Step]:
    return (step for step in walk(function.body) if step.role is Role.SPLIT and len(step.targets) >= _FEWEST_TURNS)


def roll(unit: Unit, function: Function) -> None:
    packs: dict[Var, list[Var]] = {}
    function.body = _rolled(unit, function, function.body, packs)
    splits = {}
    for step in _splits(function):
        hint = next((function.lists[var] for var in step.targets if var in function.lists), "")
        splits[pack := Var(hint or ("rows" if "unbind" in step.template else "parts"), bool(hint))] = step
        packs[pack] = list(step.targets)
    whole: set[Var] = set()
    for step in walk(function.body):
        step.operands = [_with_lists(operand, packs, whole) for operand in step.operands]
    read = {var for step in walk(function.body) for var in step.reads}
    assigned = {target for step in walk(function.body) for target in step.targets}
    for pack, items in packs.items():
        split = splits.get(pack)
        if split is not None and pack not in whole and len(items) <= _MOST_UNPACKED:
            continue
        singles = [item for item in items if item in read and (split or item not in assigned)]
        substitute(function.body, {item: Code(f"$0[{items.index(item)}]", (pack,)) for item in singles})
        if split is not None:
            split.targets, split.role = [pack], Role.PLAIN
        if "unbind" in (split.template if split else "") and (singles or _is_picked_from(packs, read, assigned)):
            _insert_after(function.body, split, Step([], f"require(len($0) == {len(items)})", [pack]))


def _is_picked_from(packs: dict[Var, list[Var]], read: set[Var], assigned: set[Var]) -> bool:
    """Whether one of a loop's results is taken by its position, which would be another for a longer sequence."""
    return any(item in read and item not in assigned for items in packs.values() for item in items)


def _insert_after(steps: list[Step], step: Step | None, new: Step) -> None:
    if step in steps:
        steps.insert(steps.index(step) + 1, new)
    for each in steps:
        _insert_after(each.body, step, new)
