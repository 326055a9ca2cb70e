"""Says NumPy-mode operators in a way that MXNet accepts. It promoted less, and had no // and no & on booleans."""

from __future__ import annotations

from typing import Any

import torch

from .. import symbol as F
from .._graph import Node, Value
from .._ops.numpy.arithmetic import FORMS
from .._ops.numpy.support import promoted
from .._ops.registry import OPERATORS
from ..symbol import Symbol, _build
from .lower_sizes import SizeLowering

# For each binary operator: its ufunc, and whether it takes two arrays (0), or a number on the right (1) or left (2).
BINARY = {key: (name, form) for form in (2, 1, 0) for name, keys in FORMS.items() if (key := keys[form])}
_COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")


def _emit(op: str, *inputs: Symbol, **attrs: object) -> Symbol:
    return _build.call(OPERATORS[op], inputs, attrs, op.removeprefix("_npi_"))


def _as(dtype: torch.dtype, data: Symbol, value: Value) -> Symbol:
    return data if value.dtype is dtype else F.cast(data, dtype=dtype)


def without_axes(data: Symbol) -> Symbol:
    """A vector of one element, as an array without axes."""
    return _emit("_np_reshape", data, newshape=())


def binary(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    (name, form), result = BINARY[node.op], node.outputs[0].dtype
    common = promoted(*(torch.empty(0, dtype=value.dtype) for value in node.inputs))[0].dtype
    scalar = attrs.get("scalar", 0)
    if name not in _COMPARISONS:
        common = result
    elif form and not common.is_floating_point and (isinstance(scalar, Value) or not 0 <= scalar < 128 or scalar % 1):
        common = torch.float64  # a comparison with a number that the array's dtype may not hold
    if name.startswith("bitwise") and common is torch.bool:
        common = torch.int32
    if name == "floor_divide":
        name, common = "true_divide", common if common.is_floating_point else torch.float64
    operands = [_as(common, data, value) for data, value in zip(inputs, node.inputs, strict=True)]
    if isinstance(scalar, Value):
        number = without_axes(F.cast(sizes.as_array(scalar), dtype=common))
        operands, form, attrs = [number, *operands] if form == 2 else [*operands, number], 0, {}
    computed = _emit(FORMS[name][form], *operands, **attrs, name=node.name)
    computed = computed if name == BINARY[node.op][0] else F.floor(computed)
    return computed if result is common or name in _COMPARISONS else F.cast(computed, dtype=result)


def mask_positions(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> list[Symbol]:
    positions = _emit("_npx_nonzero", inputs[0])
    columns = (F.slice_axis(positions, axis=1, begin=axis, end=axis + 1) for axis in range(len(node.outputs)))
    return [_emit("_np_reshape", column, newshape=-1) for column in columns]
