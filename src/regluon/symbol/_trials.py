"""Gives shape inference an operator's results from a cheap trial on the host, where there is one.

Most of torch's kernels for arrays without values are Python, and the first of them imports its compiler.
"""

from __future__ import annotations

import torch

from .._core.context import Context
from .._core.modes import state, using
from .._hybrid.forms import can_wait, foresee
from ..ndarray import NDArray
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, OpCall, Tracer
from ..ndarray._pending import Spec

_HOST = Context("cpu")
_MOST_ELEMENTS = 1 << 21


class Trials(Tracer):
    verbatim = False

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        if can_wait(call.op, call.attrs, state.training):
            inputs = [None if x is None else Spec(x._data.shape, x._data.dtype, _HOST) for x in call.inputs]
            with using(most_elements=_MOST_ELEMENTS):
                found = foresee(call.op, call.attrs, inputs, _HOST, state.training)
            if found is not None:
                return [call.kind(torch.empty(x.shape, dtype=x.dtype, device="meta"), call.ctx) for x in found]
        return proceed(call, rest)
