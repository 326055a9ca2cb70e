"""Linear algebra on the matrices in an array's last two axes. The leading axes are a batch."""

import math
from typing import Any

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .rearrange import diagonal_matrices
from .registry import operator
from .support import axis_of, expect_room, expect_shape, with_gradient


def _expect_matrices(A: Tensor, square: bool = True) -> None:
    if A.ndim < 2 or (square and A.shape[-1] != A.shape[-2]):
        raise ArgumentError(
            f"A must hold {'square ' if square else ''}matrices in its last two axes, got {tuple(A.shape)}."
        )


def _expect_factorable(A: Tensor, square: bool = True) -> None:
    _expect_matrices(A, square)
    if A.dtype not in (torch.float32, torch.float64):
        raise ArgumentTypeError(f"A must be float32 or float64, got {name_of(A.dtype)}. Use astype('float32').")


def _expect_success(info: Tensor, problem: str) -> None:
    if not info.is_meta and info.any():
        which = f"the matrix at {tuple(info.nonzero()[0].tolist())} in A" if info.ndim else "A"
        raise ArgumentError(f"{which} is {problem}.")


def _expect_product(left: Tensor, right: Tensor) -> None:
    if left.ndim != right.ndim or left.shape[:-2] != right.shape[:-2]:
        raise ArgumentError("A and B must have the same batch axes; they do not broadcast.")
    if left.shape[-1] != right.shape[-2]:
        raise ArgumentError(
            f"matrices of shapes {tuple(left.shape[-2:])} and {tuple(right.shape[-2:])}, "
            "after any transposition, do not multiply."
        )


def _scaled(result: Tensor, alpha: float) -> Tensor:
    return result if alpha == 1 else (result * alpha).to(result.dtype)


@operator("_linalg_gemm2", "linalg_gemm2")
def gemm2(
    A: Tensor, B: Tensor, *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2
) -> Tensor:
    """alpha * A @ B, with either transposed first. `axis` is that of the matrices' rows."""
    _expect_matrices(A, square=False)
    if A.ndim != B.ndim:
        raise ArgumentError("A and B must have the same batch axes; they do not broadcast.")
    if axis != -2:
        if axis_of(axis, A.ndim) == A.ndim - 1:
            raise ArgumentError(f"axis={axis} cannot be that of the rows, since the last axis is that of the columns.")
        A, B = A.movedim(axis, -2), B.movedim(axis, -2)
    left, right = A.mT if transpose_a else A, B.mT if transpose_b else B
    _expect_product(left, right)
    product = _scaled(left.matmul(right), alpha)
    return product if axis == -2 else product.movedim(-2, axis)


@operator("_linalg_gemm", "linalg_gemm")
def gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Tensor:
    """alpha * A @ B + beta * C, with A or B transposed first. `axis` is that of the matrices' rows."""
    product = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    expect_shape("C", C, tuple(product.shape))
    return product + _scaled(C, beta) if beta else product  # as in BLAS, beta=0 keeps out even a NaN


@operator("_linalg_syrk", "linalg_syrk")
def syrk(A: Tensor, *, transpose: bool = False, alpha: float = 1.0) -> Tensor:
    """alpha * A @ A.T, or with `transpose` alpha * A.T @ A."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@operator("_linalg_trmm", "linalg_trmm")
def trmm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Tensor:
    """alpha * A @ B, or alpha * B @ A if `rightside`. Only one triangle of A is read, and it may be transposed."""
    _expect_matrices(A)
    triangle = A.tril() if lower else A.triu()
    triangle = triangle.mT if transpose else triangle
    left, right = (B, triangle) if rightside else (triangle, B)
    _expect_product(left, right)
    return _scaled(left.matmul(right), alpha)


@operator("_linalg_trsm", "linalg_trsm")
def trsm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Tensor:
    """X in A @ X = alpha * B, or in X @ A = alpha * B if `rightside`. A is triangular, and may be transposed."""
    _expect_factorable(A)
    _expect_product(*((B, A) if rightside else (A, B)))
    solution = torch.linalg.solve_triangular(A.mT if transpose else A, B, upper=lower == transpose, left=not rightside)
    return _scaled(solution, alpha)


@operator("_linalg_potrf", "linalg_potrf", checks_values=True)
def potrf(A: Tensor) -> Tensor:
    """The Cholesky factor: the lower triangular L with L @ L.T = A. Only A's lower triangle is read."""
    _expect_factorable(A)
    factor: Tensor
    factor, info = torch.linalg.cholesky_ex(A)
    _expect_success(info, "not positive definite. If that is due to rounding, add a little to the diagonal")
    return factor


@operator("_linalg_potri", "linalg_potri", checks_values=True)
def potri(A: Tensor) -> Tensor:
    """The inverse of A @ A.T, where A is a Cholesky factor. Only its lower triangle is read."""
    _expect_factorable(A)
    _expect_success((A.diagonal(0, -2, -1) == 0).any(-1), "singular: its diagonal holds a zero")
    return torch.cholesky_inverse(A.tril())


@operator("_linalg_inverse", "linalg_inverse", checks_values=True)
def inverse(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    _expect_factorable(A)
    result: Tensor
    result, info = torch.linalg.inv_ex(A)
    _expect_success(info, "singular, so it has no inverse")
    return result


def _log_det_gradient(grad: Tensor, A: Tensor) -> Tensor:
    """A singular matrix gets none, as in MXNet."""
    inverted, info = torch.linalg.inv_ex(A)
    return torch.where((info == 0)[..., None, None], grad[..., None, None] * inverted.mT, 0)


_det = with_gradient(torch.linalg.det, lambda grad, out, A: _log_det_gradient(grad * out, A))
_as_log_det = with_gradient(lambda A, value: value.clone(), lambda grad, out, A, value: _log_det_gradient(grad, A))


@operator("_linalg_det", "linalg_det")
def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    _expect_factorable(A)
    return _det(A)


@operator("_linalg_slogdet", "linalg_slogdet", outputs=2)
def slogdet(A: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of each determinant, and the logarithm of its absolute value."""
    _expect_factorable(A)
    sign, logarithm = torch.linalg.slogdet(A.detach())
    return sign, _as_log_det(A, value=logarithm)


@operator("_linalg_gelqf", "linalg_gelqf", outputs=2)
def gelqf(A: Tensor) -> tuple[Tensor, Tensor]:
    """Q and L with L @ Q = A, where Q has orthonormal rows and L is lower triangular."""
    _expect_factorable(A, square=False)
    if A.shape[-2] > A.shape[-1]:
        raise ArgumentError(f"A must not have more rows than columns, got {tuple(A.shape[-2:])}. Factor its transpose.")
    orthonormal, triangle = torch.linalg.qr(A.mT)
    return orthonormal.mT, triangle.mT


class _Eigensystem(torch.autograd.Function):
    """Torch's own gradient is NaN at a repeated eigenvalue, even where the loss does not tell its vectors apart."""

    @staticmethod
    def forward(tape: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        values, columns = torch.linalg.eigh(A)
        vectors = columns.mT
        if vectors.numel():
            vectors = vectors * vectors.gather(-1, vectors.abs().argmax(-1, True)).sign()
        tape.save_for_backward(vectors, values)
        return vectors, values

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> Tensor:
        vectors, values = tape.saved_tensors
        turn, gaps = grads[0] @ vectors.mT, values.unsqueeze(-1) - values.unsqueeze(-2)
        inner = (turn - turn.mT) / (2 * gaps.masked_fill(gaps == 0, torch.inf)) + grads[1].diag_embed()
        result: Tensor = vectors.mT @ inner @ vectors
        return result


@operator("_linalg_syevd", outputs=2, checks_values=True)
def syevd(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvectors of a symmetric matrix, as rows whose largest element is positive, and its rising eigenvalues."""
    _expect_factorable(A)
    result: tuple[Tensor, Tensor] = _Eigensystem.apply(A)
    return result


@operator("_linalg_sumlogdiag", "linalg_sumlogdiag")
def sumlogdiag(A: Tensor) -> Tensor:
    """The sum of the logarithms of each matrix's diagonal."""
    _expect_matrices(A)
    return A.diagonal(0, -2, -1).log().sum(-1).to(A.dtype)


def _expect_offset(A: Tensor, offset: int) -> None:
    _expect_matrices(A)
    if abs(offset) >= A.shape[-1]:
        raise ArgumentError(f"offset={offset} lies outside matrices of side {A.shape[-1]}.")


@operator("_linalg_extractdiag", "linalg_extractdiag", aliasing=True)
def extractdiag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Each matrix's diagonal, or the one that lies `offset` above it."""
    _expect_offset(A, offset)
    return A.diagonal(offset, -2, -1)


@operator("_linalg_makediag", "linalg_makediag")
def makediag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Matrices with A's last axis on the diagonal, or `offset` above it."""
    return diagonal_matrices(A, offset)


def _triangle(side: int, offset: int, lower: bool, device: torch.device) -> Tensor:
    """Where a triangle lies in a flattened matrix. An offset chooses the triangle, whatever `lower` says."""
    below = offset < 0 if offset else lower
    rows, columns = torch.tril_indices(side, side, -abs(offset), device=device)
    return columns.add(rows, alpha=side) if below else rows.add(columns, alpha=side)


@operator("_linalg_extracttrian", "linalg_extracttrian")
def extracttrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """Each matrix's lower triangle by rows, or upper by columns. With an offset, the one beyond that diagonal."""
    _expect_offset(A, offset)
    places = _triangle(A.shape[-1], offset, lower, A.device)
    return A.flatten(-2).gather(-1, places.expand(*A.shape[:-2], -1))


@operator("_linalg_maketrian", "linalg_maketrian")
def maketrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """Triangular matrices filled from A's last axis: the inverse of extracttrian."""
    *batch, count = A.shape
    rows = math.isqrt(2 * count)
    if rows * (rows + 1) != 2 * count:
        raise ArgumentError(f"the last axis must fill a triangle, so its size must be 1, 3, 6, 10...; got {count}.")
    side = rows + abs(offset)
    expect_room((*batch, side, side), A.dtype)
    places = _triangle(side, offset, lower, A.device).expand(A.shape)
    return A.new_zeros(*batch, side * side).scatter_(-1, places, A).unflatten(-1, (side, side))
