"""Runs a user's own forward and backward code, written on NDArrays, as one node of torch's tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.context import Context
from .._core.errors import ArgumentError
from .._core.modes import using
from .._core.writes import own_copy
from ._array import NDArray
from ._interceptors import traced_by
from ._numpy import in_mode

Code = Callable[[list[NDArray]], Sequence[NDArray | None]]


def _call(code: Code, tensors: Sequence[Tensor], ctx: Context, **modes: bool) -> list[Any]:
    # Torch switches its tape off inside a Function, but the user's code may record for itself.
    with traced_by(None), using(recording=False, context=ctx, **modes), torch.enable_grad():
        results = code([in_mode(NDArray(tensor.detach().contiguous(), ctx)) for tensor in tensors])
    # Copies, because the user's code may keep a buffer and fill it again on its next call.
    return [None if result is None else own_copy(result._data) for result in results]


class _UserCode(torch.autograd.Function):
    @staticmethod
    def forward(
        tape: Any, forward: Code, backward: Code, ctx: Context, training: bool, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        tape.code, tape.ctx, tape.shapes = backward, ctx, [tensor.shape for tensor in inputs]
        return tuple(_call(forward, inputs, ctx, training=training))

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        results = _call(tape.code, [own_copy(grad) for grad in grads], tape.ctx)
        for position, (result, shape) in enumerate(zip(results, tape.shapes, strict=True)):
            if result is not None and result.shape != shape:
                raise ArgumentError(
                    f"backward returned a gradient of shape {tuple(result.shape)} "
                    f"for input {position}, which has shape {tuple(shape)}."
                )
        return None, None, None, None, *results


def run_user_code(
    forward: Code, backward: Code, inputs: Sequence[Tensor], ctx: Context, training: bool
) -> Sequence[Tensor]:
    if any(tensor.requires_grad for tensor in inputs):
        outputs: Sequence[Tensor] = _UserCode.apply(forward, backward, ctx, training, *inputs)
        return outputs
    return _call(forward, inputs, ctx, training=training)
