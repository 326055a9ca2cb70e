"""Calls the matrix product kernel, and gives it its gradients."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

from ..._core.errors import MXNetError
from . import library

_LEAST_WORK = 1 << 20  # multiplications that make up for the longer way to the kernel
_LONGEST_AXIS = 1 << 19  # beyond it even the sum of the kernel's slices loses too much. A gradient sums over any axis


@functools.cache
def beats_torch() -> bool:
    """PyTorch multiplies with Intel's MKL, which uses half of the vector width on other makers' processors."""
    return "avx512f" in library.processor() and "GenuineIntel" not in library.processor()


def is_worthwhile(rows: int, depth: int, columns: int, batch: int = 1) -> bool:
    sizes = rows, depth, columns
    return min(sizes) >= 16 and max(sizes) <= _LONGEST_AXIS and batch * rows * depth * columns >= _LEAST_WORK


def _with_steps(matrices: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    steps = matrices.stride()
    if 1 not in steps[-2:] or not matrices.data_ptr():  # a gradient that torch knows to be zero has no memory
        matrices = matrices.clone(memory_format=torch.contiguous_format)
        steps = matrices.stride()
    return matrices, steps if len(steps) == 3 else (0, *steps)


def _product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    (left, left_steps), (right, right_steps) = _with_steps(left), _with_steps(right)
    *batch, rows, depth = left.shape
    output = left.new_empty((*batch, rows, right.shape[-1]))
    bias = None if bias is None else bias.contiguous()
    if library.kernels.multiply_matrices(
        *(left.data_ptr(), *left_steps, right.data_ptr(), *right_steps, library.address(bias), output.data_ptr()),
        *(batch[0] if batch else 1, rows, right.shape[-1], depth, library.threads_for(output.numel() * depth)),
    ):
        raise MXNetError("there is not enough memory.")
    return output


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
        tape.save_for_backward(left, right)
        return _product(left, right, bias)

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> Any:
        (left, right), (grad,), wanted = tape.saved_tensors, grads, tape.needs_input_grad
        return (
            _gradient(left, grad, right.mT) if wanted[0] else None,
            _gradient(right, left.mT, grad) if wanted[1] else None,
            grad.sum(0) if wanted[2] else None,
        )


def _gradient(operand: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The product, laid out as the operand is."""
    return product(left, right) if operand.stride(-1) == 1 else product(right.mT, left.mT).mT


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias, for two matrices or two batches of them, whose sizes the caller has checked."""
    if torch.is_grad_enabled() and (
        left.requires_grad or right.requires_grad or (bias is not None and bias.requires_grad)
    ):
        output: Tensor = _Product.apply(left, right, bias)
        return output
    return _product(left, right, bias)
