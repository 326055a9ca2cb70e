"""Where each of the original's weights goes in the new model, and which are frozen."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from ...gluon import Parameter
from .code import Layer, Member, Source, Unit
from .layout import INDENT


class Slot(NamedTuple):
    """One of the new model's tensors."""

    name: str  # in its state_dict
    source: Source
    is_parameter: bool
    holders: tuple[str, ...]  # the text for each module around it, outermost first, and for the tensor itself


def contents(unit: Unit) -> Iterator[tuple[str, str, Member]]:
    """Each member, with its name in a state_dict and the text that reaches it."""
    if unit.entries is not None:
        yield from ((str(at), f"[{at}]", member) for at, member in enumerate(unit.entries))
        return
    for member in unit.members.values():
        name, *position = member.path
        yield ".".join(member.path), f".{name}" + "".join(f"[{each}]" for each in position), member


def slots(content: Layer | Unit | None, name: str = "", holders: tuple[str, ...] = ("self",)) -> Iterator[Slot]:
    if isinstance(content, Unit):
        for own, access, member in contents(content):
            yield from slots(member.content, f"{name}.{own}" if name else own, (*holders, holders[-1] + access))
    elif content is not None and not content.is_module:
        yield Slot(name, content.tensors[""], content.maker.callee == "nn.Parameter", holders)
    elif content is not None:
        for own, source in content.tensors.items():
            is_parameter = bool(source.arrays) and not own.startswith("running_")
            yield Slot(f"{name}.{own}", source, is_parameter, (*holders, f"{holders[-1]}.{own}"))


def learns(parameter: Parameter) -> bool:
    return parameter.grad_req != "null" and parameter.lr_mult != 0


def is_frozen(slot: Slot, parameters: Mapping[int, Parameter]) -> bool:
    return not any(learns(parameters[id(array)]) for array in slot.source.arrays)


def freezing(all_slots: list[Slot], parameters: Mapping[int, Parameter], repeats: Container[str]) -> list[str]:
    """Statements that freeze what was frozen, each for as large a module as will do."""
    weights = [slot for slot in all_slots if slot.is_parameter]
    mixed = {holder for slot in weights if not is_frozen(slot, parameters) for holder in slot.holders}
    frozen = [slot for slot in weights if slot.holders[-1] not in mixed and slot.name not in repeats]
    holders = (next(each for each in slot.holders if each not in mixed) for slot in frozen)
    return [f"{2 * INDENT}{holder}.requires_grad_(False)" for holder in dict.fromkeys(holders)]
