"""Calls the matrix product kernel, and gives it its gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._core.errors import MXNetError
from . import library

_LEAST_WORK = 1 << 20  # multiplications that make up for the longer way to the kernel
_LONGEST_AXIS = 1 << 19  # beyond it even the sum of the kernel's slices loses too much. A gradient sums over any axis
_FEW_ROWS, _LEAST_DEPTH, _LEAST_WEIGHTS = 8, 128, 1 << 16


@functools.cache
def beats_torch_on_few_rows() -> bool:
    """PyTorch multiplies with Intel's MKL, which takes a slow way through a thin product on AMD's processors."""
    return "AuthenticAMD" in library.processor()


@functools.cache
def beats_torch() -> bool:
    """On other makers' processors than Intel's, MKL uses half of the widest vectors."""
    return "avx512f" in library.processor() and "GenuineIntel" not in library.processor()


def has_few_rows(rows: int, depth: int, units: int) -> bool:
    return 0 < rows <= _FEW_ROWS and _LEAST_DEPTH <= depth <= _LONGEST_AXIS and depth * units >= _LEAST_WEIGHTS


def dense_on_few_rows(data: Tensor, weight: Tensor, bias: Tensor | None, leading: Sequence[int]) -> Tensor:
    """Off the tape, for sizes that the caller has checked. `leading` are the axes of `data` that count its rows."""
    (units, depth), rows = weight.shape, math.prod(leading)
    data, weight, bias = data.contiguous(), weight.contiguous(), None if bias is None else bias.contiguous()
    output = data.new_empty((*leading, units))
    threads = library.threads_for(8 * units * depth)  # a weight takes longer to fetch than to multiply
    addresses = data.data_ptr(), weight.data_ptr(), library.address(bias), output.data_ptr()
    library.kernels.dense_on_few_rows(*addresses, rows, units, depth, threads)
    return output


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
