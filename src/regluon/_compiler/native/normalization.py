"""Calls the kernel for BatchNorm of channels-last images, and gives it its gradients."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..._core.errors import MXNetError
from ..._core.memory import float_result
from . import library
from .library import address

_LAST = torch.channels_last
_TORCHS_GRADIENT = torch.ops.aten.native_batch_norm_backward.default


def suits(data: Tensor) -> bool:
    return data.ndim == 4 and data.numel() > 0 and not data.is_contiguous() and data.is_contiguous(memory_format=_LAST)


def _sizes(data: Tensor) -> tuple[int, int, int]:
    return data.numel() // data.shape[1], data.shape[1], library.threads_for(16 * data.numel())


def normalize(
    data: Tensor, gamma: Tensor | None, beta: Tensor, mean: Tensor, variance: Tensor, eps: float, of_batch: bool
) -> Tensor:
    """With `of_batch` it puts the batch's statistics into `mean` and `variance`; otherwise it reads them."""
    gamma = None if gamma is None else gamma.contiguous()
    output: Tensor = _Normalization.apply(data, gamma, beta.contiguous(), mean, variance, eps, of_batch)
    return output


class _Normalization(torch.autograd.Function):
    @staticmethod
    def forward(
        tape: Any,
        data: Tensor,
        gamma: Tensor | None,
        beta: Tensor,
        mean: Tensor,
        variance: Tensor,
        eps: float,
        of_batch: bool,
    ) -> Tensor:
        tape.save_for_backward(data, gamma, mean, variance)
        tape.eps, tape.of_batch = eps, of_batch
        output = float_result(data.shape, True)
        arrays = data, gamma, beta, mean, variance, output
        if library.kernels.normalize(*map(address, arrays), eps, of_batch, *_sizes(data)):
            raise MXNetError("there is not enough memory.")
        return output

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> Any:
        (data, gamma, mean, variance), (grad,), wanted = tape.saved_tensors, grads, tape.needs_input_grad[:3]
        # Gradients of gradients are taped, and one that torch knows to be zero has no memory.
        if torch.is_grad_enabled() or not grad.data_ptr():
            saved = mean, variance, mean, (variance + tape.eps).rsqrt()
            flat = grad.flatten(2).contiguous(), data.flatten(2).contiguous()
            first, *others = _TORCHS_GRADIENT(*flat, gamma, *saved, tape.of_batch, tape.eps, wanted)
            found = first.view(data.shape) if wanted[0] else None, *others
        else:
            found = float_result(data.shape, True) if wanted[0] else None, mean.clone(), mean.clone()
            arrays = grad.contiguous(memory_format=_LAST), data, gamma, mean, variance, *found
            if library.kernels.normalize_gradient(*map(address, arrays), tape.eps, tape.of_batch, *_sizes(data)):
                raise MXNetError("there is not enough memory.")
        return *(result if want else None for result, want in zip(found, wanted, strict=True)), None, None, None, None
