"""The mean and variance of a batch whose parts lie with several workers, or with several threads."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._core.errors import UnsupportedError, UsageError
from . import group, threads


class _Total(torch.autograd.Function):
    """Gives the sum of all parts to the owner of each. Its gradient is the same sum, of the gradients."""

    @staticmethod
    def forward(ctx: Any, *parts: Tensor) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        total = torch.stack([part.to(parts[0].device) for part in parts]).sum(0)
        if group.joined is not None:
            total = group.joined.sum(total)
        return tuple(total.to(part.device, copy=True) for part in parts)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if any(grad is None for grad in grads):
            raise UsageError(
                "SyncBatchNorm makes each context's gradients depend on the losses of all. "
                "Differentiate them in one call: autograd.backward(losses)."
            )
        return _Total.apply(*grads)


def of_whole_batch(data: Tensor, key: str, contexts: int) -> tuple[Tensor, Tensor]:
    """For each channel on axis 1. Parts may differ in size, and may be empty."""
    if contexts > 1 and group.joined is not None:
        raise UnsupportedError(
            f"SyncBatchNorm cannot share statistics among workers and among {contexts} contexts of each at once. "
            "Start one worker for each device, and leave ndev at 1."
        )
    axes, count = [0, *range(2, data.ndim)], data.numel() // max(data.shape[1], 1)
    variance, mean = torch.var_mean(data, axes, correction=0) if count else [data.sum(axes)] * 2
    # Sums of squares cancel badly in float32. Apple's GPUs have no float64.
    variance, mean = (x.to(data.device if data.is_cuda else "cpu").double() for x in (variance, mean))
    part = torch.stack([mean, variance + mean * mean, torch.ones_like(mean)]) * count
    total = threads.meet(key, contexts, part, _Total.apply) if contexts > 1 else _Total.apply(part)[0]
    if total is None:
        raise UnsupportedError(
            f"SyncBatchNorm needs the {contexts} contexts to run at the same time, and the others did not come. "
            "A loop runs them one after another.\n"
            "  Give each a thread (GluonCV's DataParallelModel with sync=True does) or a process (kvstore='dist_sync'),"
            " or pass num_devices=1 to normalize each part by itself."
        )
    mean, square = total[:2] / total[2].detach().clamp(min=1)
    return mean.to(data.dtype).to(data.device), (square - mean * mean).clamp(min=0).to(data.dtype).to(data.device)
