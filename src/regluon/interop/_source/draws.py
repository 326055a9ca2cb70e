"""Puts one fixed number in the place of each random draw, so that a model which draws can be compared too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...ndarray import NDArray
from ...ndarray._dispatch import proceed
from ...ndarray._interceptors import Chain, OpCall, Tracer

_DRAW = 0.625  # of the standard normal or uniform distribution; exact in every dtype
_NORMAL = ("_random_normal", "_random_normal_like", "_npi_normal")
_UNIFORM = ("_random_uniform", "_random_uniform_like", "_npi_uniform")
FIXED = (*_NORMAL, *_UNIFORM, "_sample_normal")


def _fixed_result(call: OpCall, drawn: NDArray) -> NDArray:
    attrs = call.op.complete(call.attrs)
    if call.op.name in _NORMAL:
        tensor = torch.full_like(drawn._data, attrs.loc + attrs.scale * _DRAW)
    elif call.op.name in _UNIFORM:
        tensor = torch.full_like(drawn._data, attrs.low + (attrs.high - attrs.low) * _DRAW)
    else:
        mean, std = (array._data.detach() for array in call.inputs if array is not None)
        tensor = mean + std * _DRAW
    return drawn._dense_kind()(tensor, drawn.context)


class FixedOperators(Tracer):
    """For the original. It also switches off dropout."""

    keeps_literals = True

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        if call.op.name in ("Dropout", "RNN"):
            call = replace(call, attrs=call.attrs | {"p": 0.0})
        outputs = proceed(call, rest)
        return [_fixed_result(call, outputs[0])] if call.op.name in FIXED else outputs


class FixedDraws(TorchFunctionMode):
    """For the written source. It also switches off the dropout that has no layer."""

    def __torch_function__(
        self,
        func: Callable[..., Tensor],
        types: Sequence[type],
        args: Sequence[Tensor] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Tensor:
        if func is F.dropout:
            return args[0]
        if func is torch.normal:
            return args[0] + args[1] * _DRAW
        result = func(*args, **kwargs or {})
        return result.fill_(_DRAW) if func in (torch.randn, torch.rand, torch.randn_like, torch.rand_like) else result
