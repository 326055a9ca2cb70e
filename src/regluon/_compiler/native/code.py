"""Writes steps as instructions for machine.c, and runs them."""

from __future__ import annotations

import array
import functools
import re
import struct
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..._core.errors import MXNetError
from . import library
from .fusion import Map, finish_in_layers, fuse_elementwise, needed_steps
from .shapes import Formula, Formulas, Sizes, evaluate, needed_for
from .terms import Slot, Step

KEEPS_FRAME, USES_UP_EARLIER = 1, 2  # mirrored in machine.c


@functools.cache
def _numbers_of(letter: str) -> dict[str, int]:
    """Of the kernels, which the source lists as K(name), or of the elementwise operations, listed as O(name, ...)."""
    return {name: code for code, name in enumerate(re.findall(rf"\b{letter}\((\w+)[,)]", library.source()))}


class Tables(NamedTuple):
    """What a code needs to know of one call's sizes."""

    shapes: bytes
    numbers: bytes
    results: list[tuple[int, ...]]


class _Places:
    """Hands out numbers, and takes back those that are no longer in use."""

    def __init__(self, taken: Mapping[Slot, int]) -> None:
        self.of = dict(taken)
        self.count = max(taken.values(), default=-1) + 1
        self._free: list[int] = []

    def take(self, slot: Slot) -> int:
        if not self._free:
            self._free.append(self.count)
            self.count += 1
        self.of[slot] = self._free.pop()
        return self.of[slot]

    def give_back(self, slot: Slot) -> int:
        self._free.append(self.of.pop(slot))
        return self._free[-1]


def _operations_of(step: Map) -> tuple[list[int], list[Any]]:
    """Its settings and its numbers."""
    arrays = [slot for slot in (*step.inputs, *step.outputs) if slot is not None]
    places = _Places({slot: place for place, slot in enumerate(arrays)})
    last_reader = {slot: operation for operation in step.operations for slot in operation.inputs}
    settings: list[int] = []
    numbers: list[Any] = [0.0]
    for operation in step.operations:
        operands = [slot for slot in operation.inputs if slot is not None]
        first, second, third = [places.of[slot] for slot in (operands * 3)[:3]]
        for slot in dict.fromkeys(operands):
            if last_reader[slot] is operation and slot not in arrays:
                places.give_back(slot)
        result = operation.outputs[0]
        to = places.of[result] if result in arrays else places.take(result)
        settings += [_numbers_of("O")[operation.kernel], to, first, second, third, len(numbers), len(numbers) + 1]
        numbers += operation.numbers
    return [places.count, len(step.operations), *settings], numbers


class Code:
    """It reads `given` and fills `results`, in the caller's memory and in that order. `saved` stay in its frame."""

    def __init__(
        self,
        steps: list[Step],
        given: Sequence[Slot],
        results: Sequence[Slot],
        formulas: Formulas,
        saved: Collection[Slot] = (),
        earlier: Code | None = None,
    ) -> None:
        """`earlier` is the code whose frame it starts from."""
        kept = {*results, *saved}
        steps = needed_steps([*(Step("input", [], [slot]) for slot in given), *steps], kept)
        steps = fuse_elementwise(finish_in_layers(steps, kept, formulas), kept, formulas)
        self.kernels = Counter(step.kernel for step in steps if step.kernel != "input")
        self._homes = {slot: position for position, slot in enumerate([*given, *results])}
        self._addresses = struct.Struct(f"{len(self._homes)}P")
        self._shapes: dict[Formula, int] = {}  # where each begins in the table
        self._numbers: list[Any] = []
        self._number_places: dict[Hashable, range] = {}
        self._shape_room = self._number_room = 0
        self.places: _Places = _Places({} if earlier is None else earlier.places.of)
        self._code = array.array("i", [*self._written(_inputs_late(steps), saved), 0]).tobytes()
        self._slots: int = max(self.places.count, 0 if earlier is None else earlier._slots)
        self._results = [slot.shape.first for slot in results]
        self.expect([])

    def expect(self, conditions: Sequence[Formula]) -> None:
        """Say what must hold of a call's sizes."""
        self._conditions = list(conditions)
        self._formulas = needed_for([*conditions, *self._shapes, *self._numbers, *self._results])

    def _written(self, steps: list[Step], saved: Collection[Slot]) -> list[int]:
        last_use = {slot: step for step in steps for slot in (*step.outputs, *step.inputs)}
        code: list[int] = []
        for step in steps:
            settings, numbers = _operations_of(step) if isinstance(step, Map) else (step.settings, step.numbers)
            inputs = [-1 if slot is None else self.places.of[slot] for slot in step.inputs]
            outputs: list[int] = []
            for slot in step.outputs:
                outputs += [self.places.take(slot), self._shape_place(slot.shape), self._homes.get(slot, -1)]
            places = [place for number in numbers for place in self._places_of(number)]
            touched = dict.fromkeys((*step.inputs, *step.outputs))
            emptied = [self.places.give_back(x) for x in touched if x and last_use[x] is step and x not in saved]
            counts = _numbers_of("K")[step.kernel], len(inputs), len(step.outputs), len(places), len(emptied)
            body = [*counts, *inputs, *outputs, *places, *emptied, *settings]
            code += [1 + len(body), *body]
        return code

    def _shape_place(self, shape: Formula) -> int:
        if shape.first not in self._shapes:
            self._shapes[shape.first] = self._shape_room
            self._shape_room += 1 + shape.rank
        return self._shapes[shape.first]

    def _places_of(self, number: Any) -> range:
        key, example = (number, number.seen[0]) if type(number) is Formula else (repr(number), number)
        if key not in self._number_places:
            count = len(example) if type(example) is tuple else 1
            self._number_places[key] = range(self._number_room, self._number_room + count)
            self._number_room += count
            self._numbers.append(number)
        return self._number_places[key]

    def tables(self, sizes: Sizes) -> Tables | None:
        """None if the sizes break what it has taken for granted."""
        try:
            values = evaluate(self._formulas, sizes)
        except ZeroDivisionError:  # a formula may rest on one of the conditions
            return None
        if not all(values[condition] for condition in self._conditions):
            return None
        shapes, numbers = array.array("q"), array.array("d")
        for shape in self._shapes:
            shapes.extend((shape.rank, *values[shape]))
        for number in self._numbers:
            value = values[number] if type(number) is Formula else number
            numbers.extend(value if type(value) is tuple else (value,))
        return Tables(shapes.tobytes(), numbers.tobytes(), [values[shape] for shape in self._results])

    def run(self, tables: Tables, tensors: Sequence[torch.Tensor], earlier: int | None = None, flags: int = 0) -> int:
        """Returns the frame, if it is to be kept. The tensors are contiguous, and have the tables' shapes."""
        homes = self._addresses.pack(*map(torch.Tensor.data_ptr, tensors))
        frame: int | None = library.kernels.execute(
            self._code, self._slots, tables.shapes, tables.numbers, homes, earlier, flags, torch.get_num_threads()
        )
        if not frame:
            raise MXNetError("there is not enough memory.")
        return frame


def _inputs_late(steps: list[Step]) -> list[Step]:
    """Each input just before its first reader, which keeps the frame small."""
    waiting: dict[Slot | None, Step] = {step.outputs[0]: step for step in steps if step.kernel == "input"}
    ordered: list[Step] = []
    for step in steps:
        if step.kernel != "input":
            ordered += [waiting.pop(slot) for slot in dict.fromkeys(step.inputs) if slot in waiting]
            ordered.append(step)
    return ordered + list(waiting.values())
