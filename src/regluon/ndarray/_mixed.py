"""Mixed precision: which inputs of an operator are converted, and to what. `contrib.amp` turns it on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from .._core.modes import state
from .._ops.registry import OPERATORS, Operator
from ._array import NDArray
from ._dispatch import proceed
from ._interceptors import Chain, OpCall
from ._tape import dtype_of

HALVES = (torch.float16, torch.bfloat16)
_CAST, _SCALE = OPERATORS["amp_cast"], OPERATORS["follow_loss_scale"]


@dataclass(frozen=True, eq=False)
class Policy:
    """An operator that it does not name takes what it is given, and the wider dtype if it is given two."""

    dtype: torch.dtype
    narrow: frozenset[Operator]
    wide: frozenset[Operator]
    wide_if: Mapping[Operator, Sequence[tuple[str, Sequence[object]]]]  # an attribute, and its values that need float32
    heads: frozenset[Operator]  # they make a gradient of their own, whatever the loss was multiplied by

    def wants(self, op: Operator, attrs: Mapping[str, object]) -> torch.dtype | None:
        conditions = self.wide_if.get(op, ())
        if op in self.wide or any(attrs.get(name, op.defaults.get(name)) in values for name, values in conditions):
            return torch.float32
        return self.dtype if op in self.narrow else None

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        """The conversions are operators themselves, so the tape, compiled graphs and exported files all have them."""

        def through(op: Operator, x: Any, **attrs: object) -> NDArray:
            return proceed(OpCall(op, [x], attrs, attrs, x._ctx, None, type(x)), rest)[0]

        inputs = list(call.inputs)
        dtypes = [None if x is None else dtype_of(x) for x in inputs]
        for position, dtype in conversions(self, call.op, call.attrs, dtypes).items():
            inputs[position] = through(_CAST, inputs[position], dtype=dtype)
        if call.op in self.heads and state.recording:
            inputs[0] = through(_SCALE, inputs[0])
        return proceed(replace(call, inputs=inputs), rest)


def conversions(
    rules: Policy, op: Operator, attrs: Mapping[str, Any], dtypes: Sequence[torch.dtype | None]
) -> dict[int, torch.dtype]:
    """The new dtype, by position, for inputs of these. Indices and labels only ever get wider, and float64 stays."""
    wanted = rules.wants(op, attrs)
    if op.writes or op is _CAST or (wanted is None and (len(dtypes) < 2 or op.opaque or op.view)):
        return {}
    states, any_input = op.aux_positions(attrs), wanted is torch.float32 or (wanted is not None and op.numpy)
    floats = {
        position: dtype
        for position, dtype in enumerate(dtypes)
        if dtype and dtype.is_floating_point and position not in states
        if any_input or op.input_name(position) not in op.free_dtype
    }
    found = set(floats.values())
    if torch.float64 in found:
        wanted = torch.float64
    elif wanted is None:
        if len(found) < 2:
            return {}
        wanted = torch.float32
    return {at: wanted for at, dtype in floats.items() if dtype is not wanted and (dtype in HALVES or wanted in HALVES)}
