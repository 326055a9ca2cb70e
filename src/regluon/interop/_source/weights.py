"""Where each of the original's weights goes in the new model, and which are frozen or tied."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from ...gluon import Parameter
from .code import Layer, Source, Unit


class Slot(NamedTuple):
    """One of the new model's tensors."""

    name: str  # in its state_dict
    source: Source
    is_parameter: bool
    holders: tuple[str, ...]  # the text for each module around it, outermost first, and for the tensor itself


def _contents(unit: Unit) -> Iterator[tuple[str, str, Layer | Unit | None]]:
    if unit.entries is not None:
        yield from ((str(at), f"[{at}]", member.content) for at, member in enumerate(unit.entries))
        return
    for member in unit.members.values():
        name, *position = member.path
        yield ".".join(member.path), f".{name}" + "".join(f"[{each}]" for each in position), member.content


def slots(unit: Unit, prefix: str = "", holders: tuple[str, ...] = ("self",)) -> Iterator[Slot]:
    for name, access, content in _contents(unit):
        inner = (*holders, holders[-1] + access)
        if isinstance(content, Unit):
            yield from slots(content, f"{prefix}{name}.", inner)
        elif content is not None and not content.is_module:
            yield Slot(prefix + name, content.tensors[""], content.maker.callee == "nn.Parameter", inner)
        elif content is not None:
            for own, source in content.tensors.items():
                is_parameter = bool(source.arrays) and not own.startswith("running_")
                yield Slot(f"{prefix}{name}.{own}", source, is_parameter, (*inner, f"{inner[-1]}.{own}"))


def learns(parameter: Parameter) -> bool:
    return parameter.grad_req != "null" and parameter.lr_mult != 0


def is_frozen(slot: Slot, parameters: Mapping[int, Parameter]) -> bool:
    return not any(learns(parameters[id(array)]) for array in slot.source.arrays)


def freezing(all_slots: list[Slot], parameters: Mapping[int, Parameter]) -> list[str]:
    """Statements that freeze what was frozen, each for as large a module as will do."""
    weights = [slot for slot in all_slots if slot.is_parameter]
    mixed = {holder for slot in weights if not is_frozen(slot, parameters) for holder in slot.holders}
    frozen = (
        next(each for each in slot.holders if each not in mixed) for slot in weights if slot.holders[-1] not in mixed
    )
    return [f"{holder}.requires_grad_(False)" for holder in dict.fromkeys(frozen)]


def ties(all_slots: list[Slot]) -> dict[Slot, Slot]:
    """For each use of a shared weight but the first, that first."""
    firsts: dict[Hashable, Slot] = {}
    shared = [slot for slot in all_slots if slot.source.arrays]
    return {slot: first for slot in shared if (first := firsts.setdefault(slot.source.key, slot)) is not slot}
