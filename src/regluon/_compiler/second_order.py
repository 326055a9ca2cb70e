"""A GPU's fused kernels have a gradient, but that has none in turn."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import torch_private

Code = Callable[..., Sequence[Tensor]]


def gradients_of(
    outputs: Sequence[Tensor], grads: Sequence[Tensor | None], inputs: Sequence[Tensor], create: bool
) -> list[Tensor | None]:
    """One for each input, or None. The tape is kept."""
    found: list[Tensor | None] = [None] * len(inputs)
    pairs = [(x, grad) for x, grad in zip(outputs, grads, strict=True) if grad is not None and x.requires_grad]
    if pairs:
        wanted = [position for position, x in enumerate(inputs) if x.requires_grad]
        heads, seeds = zip(*pairs, strict=True)
        made = torch_private.gradients(heads, seeds, [inputs[position] for position in wanted], True, create)
        for position, grad in zip(wanted, made, strict=True):
            found[position] = grad
    return found


def differentiable_gradients(
    plain: Code, inputs: Sequence[Tensor], grads: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """Run `plain` again, and record its backward pass."""
    apart = [x.view_as(x) for x in inputs]  # one may have been made from another
    return gradients_of(plain(*apart), grads, apart, create=True)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, fused: Code, plain: Code, *inputs: Tensor) -> tuple[Tensor, ...]:
        leaves = [x.detach().requires_grad_(needs) for x, needs in zip(inputs, tape.needs_input_grad[2:], strict=True)]
        with torch.enable_grad():
            outputs = fused(*leaves)
        tape.plain, tape.count = plain, len(inputs)
        tape.save_for_backward(*itertools.chain(inputs, leaves, outputs))  # so the inner tape is freed with this one
        tape.set_materialize_grads(False)
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(tape: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, count = tape.saved_tensors, tape.count
        if torch.is_grad_enabled():
            return None, None, *differentiable_gradients(tape.plain, saved[:count], grads)
        return None, None, *gradients_of(saved[2 * count :], grads, saved[count : 2 * count], create=False)


def fused_or_plain(fused: Code, plain: Code, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """What `fused` gives. `plain` computes the same, and serves a backward pass that is itself recorded."""
    if not any(x.requires_grad for x in inputs):
        return fused(*inputs)
    outputs: Sequence[Tensor] = _Fused.apply(fused, plain, *inputs)
    return outputs
