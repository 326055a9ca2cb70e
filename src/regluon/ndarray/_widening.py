"""Runs a program's operators in float64, as a yardstick for rounding."""

from __future__ import annotations

from dataclasses import replace

import torch

from .._ops.registry import OPERATORS
from ._array import NDArray
from ._dispatch import proceed
from ._interceptors import Chain, OpCall

_NARROW = (torch.float16, torch.bfloat16, torch.float32)


def in_float64(call: OpCall, rest: Chain) -> OpCall:
    """For an interceptor: the same call with wide floats. A write to a narrow array goes to a copy, and is lost."""

    def widened(array: NDArray | None) -> NDArray | None:
        if array is None or array._data.dtype not in _NARROW:
            return array
        attrs = {"dtype": torch.float64}
        return proceed(OpCall(OPERATORS["Cast"], [array], attrs, attrs, array._ctx, None, call.kind), rest)[0]

    attrs = dict(call.attrs)
    for name, value in (call.op.defaults | call.attrs).items():
        if isinstance(value, torch.dtype) and value in _NARROW:
            attrs[name] = torch.float64
        elif isinstance(value, torch.Tensor) and value.dtype in _NARROW:
            attrs[name] = value.double()
    return replace(call, inputs=list(map(widened, call.inputs)), attrs=attrs)
