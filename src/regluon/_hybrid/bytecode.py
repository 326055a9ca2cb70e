"""Which attributes, globals and closure variables a function's result can depend on, read off its bytecode."""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import Literal, NamedTuple

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")
_NAMED_STORES = ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")
_BY_NAME = {"getattr", "hasattr", "attrgetter", "methodcaller"}  # their strings may name attributes
_COLLECTING = ("append", "add", "extend")


class Use(NamedTuple):
    name: str
    line: int
    is_attribute: bool
    # "tally" is bookkeeping such as `self.calls += 1` or `log.append(...)`, whose value goes nowhere else.
    role: Literal["read", "store", "tally"]


@functools.lru_cache(maxsize=4096)
def uses(code: CodeType) -> tuple[Use, ...]:
    """Every use of a name in the code and in the functions nested in it."""
    found = list(_own_uses(code))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += uses(constant)
    return tuple(found)


@functools.lru_cache(maxsize=4096)
def imports(code: CodeType) -> tuple[str, ...]:
    """The modules that the code imports as it runs."""
    return tuple(step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")


@functools.lru_cache(maxsize=4096)
def catches(code: CodeType) -> bool:
    """Whether the code, or a function nested in it, has an `except` clause."""
    names = [step.opname for step in dis.get_instructions(code)]
    bare = ("PUSH_EXC_INFO", "POP_TOP") in itertools.pairwise(names)
    nested = (catches(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return bare or "CHECK_EXC_MATCH" in names or any(nested)


def _own_uses(code: CodeType) -> Iterator[Use]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    roles: dict[int, Literal["store", "tally"]] = {}
    for index, step in enumerate(steps):
        if step.opname in _NAMED_STORES:
            loads = _feeding_only_itself(steps, index)
            roles.update(dict.fromkeys([*loads, index], "tally" if loads else "store"))
        elif step.opname == "STORE_SUBSCR":
            augmented = steps[index - 1].opname == "SWAP"
            roles.update(dict.fromkeys(_feeding_only_itself(steps, index), "tally" if augmented else "store"))
        elif step.opname in _ATTRIBUTE_LOADS and step.argval in _COLLECTING:
            roles[index - 1] = "tally"
    for index, step in enumerate(steps):
        line = (step.positions and step.positions.lineno) or code.co_firstlineno
        if step.opname in _ATTRIBUTE_LOADS + _VARIABLE_LOADS + _NAMED_STORES:
            yield Use(step.argval, line, step.opname in (*_ATTRIBUTE_LOADS, "STORE_ATTR"), roles.get(index, "read"))
        elif step.opname == "LOAD_CONST" and type(step.argval) is str and not _BY_NAME.isdisjoint(code.co_names):
            yield Use(step.argval, line, True, "read")


def _feeding_only_itself(steps: list[dis.Instruction], at: int) -> list[int]:
    """The loads of a store's own target, in a simple statement that stores nothing else."""
    store = steps[at]
    statement = []
    for index in range(at - 1, -1, -1):
        opname = steps[index].opname
        if opname.startswith(("STORE", "POP", "CALL", "RESUME")) or "JUMP" in opname or opname == "FOR_ITER":
            break
        statement.append(index)
    if store.positions is None or store.positions.col_offset is None or _assigns_again(steps, at, statement):
        return []
    loads = [index for index in statement if steps[index].opname in _ATTRIBUTE_LOADS + _VARIABLE_LOADS]
    if store.opname != "STORE_SUBSCR":
        return [index for index in loads if steps[index].argval == store.argval]
    start = store.positions.lineno, store.positions.col_offset
    # Of `self.counts[key]`, the last load that begins where it begins: the container.
    return [i for i in loads if (place := steps[i].positions) and (place.lineno, place.col_offset) == start][:1]


def _assigns_again(steps: list[dis.Instruction], at: int, statement: list[int]) -> bool:
    """Whether a value of the statement outlives the store, as in `self.k = k = self.k + 1`."""
    return sum(dis.stack_effect(steps[index].opcode, steps[index].arg) for index in (*statement, at)) > 0
