"""NumPy-mode linear algebra, on the matrices in an array's last two axes."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from .. import linalg, reduction
from ..attributes import Shape
from ..registry import operator
from ..support import has_values, widened
from .support import axes_of, floating, promoted

Triangle = Literal["L", "U"]
# How MXNet's `flag` chooses a norm. Without these, `ord` does.
ALL_ELEMENTS, BY_ORDER, SPECTRAL, FROBENIUS, NUCLEAR = -2, -1, 0, 1, 2


class LinAlgError(ArgumentError, np.linalg.LinAlgError):
    """A matrix lacks the shape or the property that a function needs."""


def _matrices(A: Tensor, square: bool = True) -> Tensor:
    if A.ndim < 2 or (square and A.shape[-1] != A.shape[-2]):
        raise LinAlgError(
            f"the last two axes must hold {'square ' if square else ''}matrices, got shape {tuple(A.shape)}."
        )
    return widened(floating(A))


def _factored(kernel: Callable[..., Any], *matrices: Tensor, **options: Any) -> Any:
    try:
        return kernel(*matrices, **options)
    except ArgumentError as error:
        raise LinAlgError(str(error)) from None
    except torch.linalg.LinAlgError:
        raise LinAlgError("the matrix is singular, or holds infinities or NaN.") from None


def _from_classic(name: str, kernel: Callable[[Tensor], Any], **traits: Any) -> Callable[[Tensor], Any]:
    def function(A: Tensor) -> Any:
        return _factored(kernel, _matrices(A))

    function.__doc__ = kernel.__doc__
    return operator(f"_npi_{name}", **traits)(function)


inv = _from_classic("inv", linalg.inverse, checks_values=True)
_from_classic("cholesky", linalg.potrf, checks_values=True)
_from_classic("det", linalg.det)
_from_classic("slogdet", linalg.slogdet, outputs=2)


@operator("_npi_norm", fixed=("axis", "keepdims", "flag"), checks_values=lambda attrs: len(attrs.axis or (0, 1)) == 2)
def norm(
    data: Tensor, *, ord: float = 2.0, axis: Shape | None = None, keepdims: bool = False, flag: int = BY_ORDER
) -> Tensor:
    """A norm of the vectors along one axis, or of the matrices in two."""
    data, axes = floating(data), axes_of(axis, data.ndim)
    if flag in (ALL_ELEMENTS, FROBENIUS) or (len(axes) == 1 and ord == 2 and flag != NUCLEAR):
        return reduction.norm(data, axis=axes, keepdims=keepdims) if axes else data.abs()
    result: Tensor
    if len(axes) == 1 and flag != NUCLEAR:
        result = torch.linalg.vector_norm(data, ord, axes, keepdims)
    elif len(axes) == 2 and (flag == NUCLEAR or abs(ord) in (1, 2, math.inf)):
        result = torch.linalg.matrix_norm(widened(data), "nuc" if flag == NUCLEAR else ord, axes, keepdims)
    else:
        raise ArgumentError(f"there is no norm of order {'nuc' if flag == NUCLEAR else ord} over {len(axes)} axes.")
    return result.to(data.dtype)


@operator("_npi_svd", outputs=3, checks_values=True)
def svd(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """u, s and v with (u * s) @ v = A, as small as they can be. The largest element in a row of v is positive."""
    u, s, v = _factored(torch.linalg.svd, _matrices(A, square=False), full_matrices=False)
    if not v.numel():
        return u, s, v
    signs = v.detach().gather(-1, v.abs().argmax(-1, True)).sign()
    return u * signs.mT, s, v * signs


@operator("_npi_pinv", checks_values=True)
def pinv(A: Tensor, rcond: Tensor, *, hermitian: bool = False) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    A = _matrices(A, square=hermitian)
    rcond = rcond.detach().to(A)
    if A.requires_grad and A.numel() and has_values(A) and _cuts_more_than_zeros(A.detach(), rcond):
        return _truncated_inverse(A, rcond, hermitian)
    result: Tensor = _factored(torch.linalg.pinv, A, rtol=rcond, hermitian=hermitian)
    return result


def _cuts_more_than_zeros(A: Tensor, rcond: Tensor) -> bool:
    """Torch's gradient of the pseudo-inverse holds only if it does not."""
    values = _factored(torch.linalg.svdvals, A)
    shares = values / values[..., :1]
    return bool(((shares <= rcond[..., None]) & (shares > torch.finfo(A.dtype).eps * max(A.shape[-2:]))).any())


def _truncated_inverse(A: Tensor, rcond: Tensor, hermitian: bool) -> Tensor:
    left, values, right = _factored(torch.linalg.svd, A.tril() + A.tril(-1).mT if hermitian else A, full_matrices=False)
    kept = values > rcond[..., None] * values[..., :1]
    result: Tensor = right.mT * (kept / values.where(kept, 1))[..., None, :] @ left.mT
    return result


@operator("_npi_pinv_scalar_rcond", checks_values=True)
def pinv_with_number(A: Tensor, *, rcond: float = 1e-15, hermitian: bool = False) -> Tensor:
    """pinv, with one threshold for all matrices."""
    return pinv(A, torch.tensor(rcond, dtype=torch.float64), hermitian=hermitian)


@operator("_npi_solve", checks_values=True)
def solve(A: Tensor, B: Tensor) -> Tensor:
    """X in A @ X = B. B holds vectors if it has one axis, or one fewer than A."""
    A, B = promoted(_matrices(A), B)
    vectors = B.ndim in (1, A.ndim - 1)
    columns = B.unsqueeze(-1) if vectors else B
    if columns.ndim < 2 or columns.shape[-2] != A.shape[-1]:
        raise ArgumentError(f"B must have {A.shape[-1]} rows, as A has.")
    batch = torch.broadcast_tensors(A[..., :0, :0], columns[..., :0, :0])[0].shape[:-2]
    solution: Tensor = _factored(torch.linalg.solve, A.expand(*batch, -1, -1), columns.expand(*batch, -1, -1))
    return solution.squeeze(-1) if vectors else solution


@operator("_npi_tensorinv", fixed=("ind",), checks_values=True)
def tensorinv(a: Tensor, *, ind: int = 2) -> Tensor:
    """The inverse of `a` for tensordot over `ind` axes."""
    if ind < 1:
        raise ArgumentError(f"ind must be positive, got {ind}.")
    front, back = a.shape[:ind], a.shape[ind:]
    result: Tensor = inv(a.reshape(math.prod(front), math.prod(back)))
    return result.reshape(back + front)


@operator("_npi_tensorsolve", checks_values=True)
def tensorsolve(a: Tensor, b: Tensor, *, a_axes: Shape | None = None) -> Tensor:
    """x in tensordot(a, x, x.ndim) = b, after `a_axes` have moved to the end."""
    if a_axes:
        a = a.movedim(axes_of(a_axes, a.ndim), tuple(range(-len(a_axes), 0)))
    shape = a.shape[b.ndim :]
    if a.numel() != b.numel() ** 2 or math.prod(shape) != b.numel():
        raise LinAlgError("a must have b's shape, followed by axes that hold as many elements.")
    return solve(a.reshape(b.numel(), b.numel()), b.reshape(-1)).reshape(shape)


def _real(values: Tensor) -> Tensor:
    if not values.is_meta and values.imag.any():
        raise LinAlgError("the eigenvalues are complex, which arrays cannot hold. Use NumPy, on asnumpy().")
    return values.real


def _finite(A: Tensor) -> Tensor:
    if not A.is_meta and not A.isfinite().all():  # LAPACK can crash on these
        raise LinAlgError("the matrix holds infinities or NaN.")
    return _matrices(A)


@operator("_npi_eig", outputs=2, checks_values=True)
def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, which must be real, and the eigenvectors as columns."""
    values, vectors = _factored(torch.linalg.eig, _finite(A))
    return _real(values), vectors.real


@operator("_npi_eigvals", checks_values=True)
def eigvals(A: Tensor) -> Tensor:
    """The eigenvalues, which must be real."""
    return _real(_factored(torch.linalg.eigvals, _finite(A)))


def _symmetric(A: Tensor, triangle: Triangle) -> Tensor:
    """The matrix that a triangle stands for, so that the gradient reaches only what was read."""
    A = _matrices(A) if triangle == "L" else _matrices(A).mT
    return A.tril() + A.tril(-1).mT


@operator("_npi_eigh", outputs=2, checks_values=True)
def eigh(A: Tensor, *, UPLO: Triangle = "L") -> tuple[Tensor, Tensor]:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    vectors, values = _factored(linalg.syevd, _symmetric(A, UPLO))
    return values, vectors.mT


@operator("_npi_eigvalsh", checks_values=True)
def eigvalsh(A: Tensor, *, UPLO: Triangle = "L") -> Tensor:
    """The rising eigenvalues of a symmetric matrix."""
    result: Tensor = _factored(torch.linalg.eigvalsh, _symmetric(A, UPLO))
    return result
