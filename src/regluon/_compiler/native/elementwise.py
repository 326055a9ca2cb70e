"""Calls the kernel that runs a chain of elementwise instructions."""

from __future__ import annotations

import ctypes
import functools
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..._core.memory import float_result
from . import library

_SIZE, _FIRST_NUMBER = struct.calcsize("4i2f"), struct.calcsize("4i")  # of an instruction, in bytes


class Instruction(NamedTuple):
    """Operands count the chain's inputs, and then the results of the earlier instructions."""

    name: str
    operands: Sequence[int]
    numbers: Sequence[float] = ()
    given: int | None = None  # the position, among each call's numbers, of the one that takes the first's place


@functools.cache
def _codes() -> dict[str, int]:
    return {name: code for code, name in enumerate(re.findall(r"\bI\((\w+),", library.source()))}


class Chain:
    """Its last instruction gives the output."""

    def __init__(self, inputs: int, instructions: Sequence[Instruction]) -> None:
        self._addresses, self._inputs, self._length = ctypes.c_void_p * (inputs + 1), inputs, len(instructions)
        last_use = {operand: at for at, instruction in enumerate(instructions) for operand in instruction.operands}
        places, free, self._places, code = list(range(inputs)), [], inputs + 1, []
        for at, (name, operands, numbers, _) in enumerate(instructions):
            free += [places[value] for value in set(operands) if value >= inputs and last_use[value] == at]
            places.append(inputs if at == len(instructions) - 1 else free.pop() if free else self._places)
            self._places = max(self._places, places[-1] + 1)
            k, m = (ctypes.c_float(number).value for number in [*numbers, 0, 0][:2])  # too large is infinite
            code.append(
                struct.pack("4i2f", _codes()[name], places[-1], places[operands[0]], places[operands[-1]], k, m)
            )
        self._code = b"".join(code)
        self._given = [(at, step.given) for at, step in enumerate(instructions) if step.given is not None]

    def __call__(self, arrays: Sequence[Tensor], numbers: Sequence[float], spare: int | None) -> Tensor | None:
        """None unless the arrays have one shape and lie alike. `spare` is the one that the output may overwrite."""
        first = arrays[0]
        if not (first.is_contiguous() or (first.ndim == 4 and first.is_contiguous(memory_format=torch.channels_last))):
            return None
        if any(array.shape != first.shape or array.stride() != first.stride() for array in arrays[1:]):
            return None
        output = float_result(first.shape, not first.is_contiguous()) if spare is None else arrays[spare]
        addresses = self._addresses(*map(Tensor.data_ptr, arrays), output.data_ptr())
        sizes = self._inputs, self._places, first.numel(), torch.get_num_threads()
        library.kernels.run_chain(self._with(numbers) if numbers else self._code, self._length, addresses, *sizes)
        return output

    def _with(self, numbers: Sequence[float]) -> bytes:
        code = bytearray(self._code)
        for at, given in self._given:
            struct.pack_into("f", code, at * _SIZE + _FIRST_NUMBER, ctypes.c_float(numbers[given]).value)
        return bytes(code)
