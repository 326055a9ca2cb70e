"""Rewrites of the canonical form that save trips through memory."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from .shapes import Formulas
from .terms import RESIDUAL, SCALE, SHIFT, Slot, Step

_LONGEST = 48  # operations in a map; the kernel keeps their operands on its stack


def needed_steps(steps: list[Step], wanted: Collection[Slot]) -> list[Step]:
    needed: set[Slot | None] = set(wanted)
    kept = []
    for step in reversed(steps):
        if not needed.isdisjoint(step.outputs):
            needed.update(step.inputs)
            kept.append(step)
    return kept[::-1]


# What a layer can do to its result while that is still in registers. Each stage names the operations that it matches,
# and takes one into the layer unless it declines.


def _take_scale(layer: Step, step: Step, formulas: Formulas) -> bool:
    result = layer.outputs[0]
    channels = 1 if layer.kernel == "convolve" else result.shape.rank - 1
    if step.inputs[0] is not result or tuple(step.settings) != (channels,):
        return False
    layer.inputs[SCALE], layer.inputs[SHIFT] = step.inputs[1:]
    return True


def _take_sum(layer: Step, step: Step, formulas: Formulas) -> bool:
    other = step.inputs[1] if step.inputs[0] is layer.outputs[0] else step.inputs[0]
    if other is None or not formulas.same(other.shape, layer.outputs[0].shape):
        return False
    layer.inputs[RESIDUAL] = other
    return True


def _take_activation(layer: Step, step: Step, formulas: Formulas) -> bool:
    if step.kernel == "clip":
        layer.numbers[:2] = step.numbers
    else:
        layer.numbers[2] = step.numbers[0]
    return True


_STAGES: list[tuple[Collection[str], Callable[[Step, Step, Formulas], bool]]] = [
    (["mul_add"], _take_scale),
    (["add"], _take_sum),
    (["clip", "leaky"], _take_activation),
]


def finish_in_layers(steps: list[Step], kept: Collection[Slot], formulas: Formulas) -> list[Step]:
    """`kept` are the slots that something reads besides the steps."""
    readers: dict[Slot | None, list[Step]] = {}
    for step in steps:
        for slot in step.inputs:
            readers.setdefault(slot, []).append(step)
    changed: dict[Step, Step | None] = {}
    for last in [step for step in reversed(steps) if step.kernel in ("product", "convolve")]:
        layer = replace(last, inputs=list(last.inputs), numbers=list(last.numbers))
        for names, take in _STAGES:
            reader, *others = readers.get(layer.outputs[0], [last])
            is_alone = not others and layer.outputs[0] not in kept and reader not in changed
            if is_alone and reader.is_elementwise and reader.kernel in names and take(layer, reader, formulas):
                changed[last], changed[reader] = None, layer
                layer.outputs, last = reader.outputs, reader
    return [new for step in steps if (new := changed.get(step, step)) is not None]


@dataclass(eq=False, slots=True)
class Map(Step):
    """Elementwise operations of one shape, as one step."""

    operations: list[Step] = field(default_factory=list)


def fuse_elementwise(steps: list[Step], kept: Collection[Slot], formulas: Formulas) -> list[Step]:
    """Elementwise steps wait, in groups that feed one another, until some other step needs one of their results."""
    ordered: list[Step] = []
    waiting: dict[Slot | None, Map] = {}

    def release(group: Map) -> None:
        for operation in group.operations:
            del waiting[operation.outputs[0]]
        ordered.append(group)

    for step in steps:
        joined: list[Step] = []
        for group in dict.fromkeys(waiting[slot] for slot in step.inputs if slot in waiting):
            fits = step.is_elementwise and len(joined) + len(group.operations) < _LONGEST
            if fits and formulas.same(group.operations[0].outputs[0].shape, step.outputs[0].shape):
                joined += group.operations
            else:
                release(group)
        if step.is_elementwise:
            group = Map("map", [], [], operations=[*joined, step])
            waiting.update((operation.outputs[0], group) for operation in group.operations)
        else:
            ordered.append(step)
    ordered += dict.fromkeys(waiting.values())
    _wire(ordered, kept)
    return ordered


def _wire(steps: list[Step], kept: Collection[Slot]) -> None:
    """Give each map its inputs, and as outputs the results that are read outside it."""
    read: set[Slot | None] = set(kept)
    for step in reversed(steps):
        if isinstance(step, Map):
            made = [operation.outputs[0] for operation in step.operations]
            operands = dict.fromkeys(slot for operation in step.operations for slot in operation.inputs)
            step.inputs = [slot for slot in operands if slot not in made]
            step.outputs = [slot for slot in made if slot in read]
        read.update(step.inputs)
