"""Lets blocks of one kind share a class although some lack a layer, or the residual sum."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .code import Const, Function, Member, Operand, Unit, Var, leaves, signature, substitute
from .nesting import CALL

_SUM = "$0 + $1"
Skips = dict[int, int]  # the statements that a variant lacks, each with the operand that stands for its result


def _without(function: Function, skips: Skips) -> Function:
    body, passed = [], dict[Var, Operand]()
    for at, step in enumerate(function.body):
        step = replace(step)
        substitute([step], passed)
        if at in skips:
            passed[step.targets[0]] = step.operands[skips[at]]
        else:
            body.append(step)
    return Function(function.params, body)


def _possible_skips(full: Function, unit: Unit) -> Iterator[Skips]:
    present = {member.path for member in unit.members.values()}
    absent = {
        at: 1
        for at, step in enumerate(full.body)
        if step.template == CALL and len(step.targets) == 1 and isinstance(member := step.operands[0], Member)
        if len(member.path) == 1 and member.path not in present
    }
    yield absent
    for at, step in enumerate(full.body):
        if step.template == _SUM and len(step.reads) == 2:
            yield from (absent | {at: side} for side in (0, 1))


def _fill_in(unit: Unit, full: Function, skips: Skips) -> None:
    """Give the unit the full method, with its own members and numbers."""
    own, body = iter(unit.methods[0].body), []
    for at, step in enumerate(full.body):
        step = replace(step)
        if at not in skips:
            step.change(functools.partial(_unless_variable, leaves(next(own).operands)))
        elif isinstance(member := step.operands[0], Member) and step.template == CALL:
            step.operands = [unit.members.setdefault(member.path, Member(member.path, None)), step.operands[1]]
        body.append(step)
    twins = {var: replace(var) for var in (*full.params, *(target for step in body for target in step.targets))}
    substitute(body, twins)
    for step in body:
        step.targets = [twins[target] for target in step.targets]
    lists = {twins[var]: name for var, name in full.lists.items() if var in twins}
    unit.methods = [Function([twins[var] for var in full.params], body, lists)]


def _unless_variable(others: Iterator[Operand], leaf: Operand) -> Operand:
    other = next(others)
    return leaf if isinstance(leaf, Var) else other


def align(units: Sequence[Unit]) -> None:
    kinds = collections.defaultdict(list)
    for unit in units:
        if unit.entries is None and len(unit.methods) == 1 and not any(step.body for step in unit.methods[0].body):
            kinds[unit.kind].append(unit)
    for alike in kinds.values():
        families: list[tuple[Function, dict[Unit, Skips]]] = []
        for unit in sorted(alike, key=lambda unit: -len(unit.methods[0].body)):
            wanted = signature(unit.methods[0], False)
            matches = (
                (members, skips)
                for full, members in families
                for skips in _possible_skips(full, unit)
                if len(full.body) - len(skips) == len(unit.methods[0].body)
                and signature(_without(full, skips), False) == wanted
                and all(other.get(at, side) == side for other in members.values() for at, side in skips.items())
            )
            if match := next(matches, None):
                match[0][unit] = match[1]
            else:
                families.append((unit.methods[0], {unit: {}}))
        for full, members in families:
            _unite(full, members)


def _unite(full: Function, members: dict[Unit, Skips]) -> None:
    sums = {at: side for skips in members.values() for at, side in skips.items() if full.body[at].template == _SUM}
    for unit, skips in members.items():
        if skips:
            _fill_in(unit, full, skips)
    for unit, skips in members.items():
        for at, side in sums.items():
            step = unit.methods[0].body[at]
            step.template = f"{_SUM} if $2 else $3"
            step.operands = [*step.operands, Const(at not in skips, "residual"), step.operands[side]]
