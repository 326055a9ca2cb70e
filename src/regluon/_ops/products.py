"""Matrix products."""

import math
from typing import Literal

from torch import Tensor

from .._core.errors import ArgumentError, UnsupportedError
from .registry import operator
from .support import expect_rank, expect_room

Storage = Literal["csr", "default", "row_sparse"]


def _unequal(left: int, right: int, transpose_a: bool, transpose_b: bool) -> ArgumentError:
    return ArgumentError(
        f"the axes that are summed over must be equally long, but lhs's has size {left} and rhs's {right} "
        f"(transpose_a={transpose_a}, transpose_b={transpose_b})."
    )


@operator("dot")
def dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: Storage | None = None,
) -> Tensor:
    """Sum products over lhs's last axis and rhs's first. A transposed input offers the axis at its other end.
    `forward_stype` chooses the result's storage."""
    if transpose_a:
        lhs = lhs.movedim(0, -1)
    if transpose_b:
        rhs = rhs.movedim(-1, 0)
    left, right = lhs.shape, rhs.shape
    if left[-1] != right[0]:
        raise _unequal(left[-1], right[0], transpose_a, transpose_b)
    if len(left) <= 2 and len(right) <= 2:
        return lhs.mm(rhs) if len(left) == len(right) == 2 else lhs.matmul(rhs)
    product = lhs.reshape(math.prod(left[:-1]), left[-1]).mm(rhs.reshape(right[0], math.prod(right[1:])))
    return product.reshape(left[:-1] + right[1:])


@operator("batch_dot")
def batch_dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: Storage | None = None,
) -> Tensor:
    """The products of the matrices in the last two axes. The leading axes must match."""
    if forward_stype and forward_stype != "default":
        raise UnsupportedError(f"its result is always dense, got forward_stype={forward_stype!r}. Use tostype().")
    try:
        left, right = lhs.mT if transpose_a else lhs, rhs.mT if transpose_b else rhs
        if lhs.ndim == 3:
            return left.bmm(right)
        if lhs.ndim > 3 and lhs.shape[:-2] == rhs.shape[:-2]:
            return left.matmul(right)
    except RuntimeError:
        if lhs.ndim >= 3 and lhs.shape[:-2] == rhs.shape[:-2]:
            if left.shape[-1] == right.shape[-2]:
                raise
            raise _unequal(left.shape[-1], right.shape[-2], transpose_a, transpose_b) from None
    raise ArgumentError("lhs and rhs must have three axes or more, and agree in all but the last two.")


@operator("khatri_rao", count="num_args", aliasing=True)
def khatri_rao(*args: Tensor) -> Tensor:
    """The Kronecker product of matrices, column by column."""
    for matrix in args:
        expect_rank("each input", matrix, 2)
        if matrix.shape[1] != args[0].shape[1]:
            raise ArgumentError("the matrices must have equally many columns.")
    product = args[0]
    expect_room((math.prod(matrix.shape[0] for matrix in args), product.shape[1]), product.dtype)
    for matrix in args[1:]:
        product = (product.unsqueeze(1) * matrix).flatten(0, 1)
    return product
