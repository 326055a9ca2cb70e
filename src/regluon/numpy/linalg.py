"""NumPy's linear algebra, on the matrices in an array's last two axes. Also known as `mx.np.linalg`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError
from .._frontend.argument_types import ArrayLike, Integers
from .._ops.numpy.linalg import ALL_ELEMENTS, BY_ORDER, FROBENIUS, NUCLEAR, SPECTRAL, LinAlgError
from .._ops.numpy.support import axes_of
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ._calls import into, is_number, operand, run
from ._creation import copy, eye, zeros_like
from ._handed_over import handed_over
from ._products import dot, matmul
from ._shapes import shape
from ._types import Operand

__all__ = [
    "LinAlgError", "norm", "inv", "pinv", "det", "slogdet", "solve", "tensorinv", "tensorsolve", "cholesky", "svd",
    "eig", "eigvals", "eigh", "eigvalsh", "matrix_power", "multi_dot", "cond", "lstsq", "matrix_rank", "qr",
]  # fmt: skip

_ORDERS: dict[str, float | str] = {"inf": math.inf, "-inf": -math.inf, "f": "fro"}


def norm(x: Operand, ord: float | str | None = None, axis: Integers | None = None, keepdims: bool = False) -> ndarray:
    """A norm of the vectors along one axis, or of the matrices in two. By default, the length of all elements."""
    x, ord = operand(x), _ORDERS.get(ord, ord) if isinstance(ord, str) else ord
    if ord is None and axis is None:
        return run("_npi_norm", x, keepdims=keepdims, flag=ALL_ELEMENTS)
    axes: Any = (axis,) if is_number(axis) else axis
    if isinstance(x, NDArray):
        axes = axes_of(axes, x.ndim)
    if axes is not None and len(axes) not in (1, 2):
        raise ArgumentError(f"norm works on one axis or two, got {len(axes)}. Choose them with axis=.")
    if isinstance(ord, str) and (ord not in ("fro", "nuc") or (axes is not None and len(axes) != 2)):
        raise ArgumentError(f"ord must be a number, or for matrices 'fro' or 'nuc'; got {ord!r}.")
    if ord is None or isinstance(ord, str):
        return run("_npi_norm", x, axis=axes, keepdims=keepdims, flag=NUCLEAR if ord == "nuc" else FROBENIUS)
    if axes is not None and (abs(ord) == math.inf or (abs(ord) == 1 and len(axes) == 2)):
        return _extreme_sum(x, ord, tuple(axes), keepdims)
    flag = SPECTRAL if axes is not None and len(axes) == 2 else BY_ORDER
    return run("_npi_norm", x, ord=ord, axis=axes, keepdims=keepdims, flag=flag)


def _extreme_sum(x: Operand, ord: float, axes: tuple[int, ...], keepdims: bool) -> ndarray:
    """The norms that MXNet's operator lacked, from operators that it can load."""
    sizes = run("_npi_absolute", x if not isinstance(x, NDArray) or np.dtype(x.dtype).kind in "fV" else x / 1)
    if len(axes) == 2:
        sizes = run("_np_sum", sizes, axis=axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return run("_np_max" if ord > 0 else "_np_min", sizes, axis=axes, keepdims=keepdims)


def inv(a: Operand) -> ndarray:
    """The inverse of each matrix."""
    return run("_npi_inv", a)


def pinv(a: Operand, rcond: Operand = 1e-15, hermitian: bool = False) -> ndarray:
    """The pseudo-inverse of each matrix. Singular values up to `rcond` times the largest count as zero."""
    if is_number(rcond):
        return run("_npi_pinv_scalar_rcond", a, rcond=rcond, hermitian=hermitian)
    return run("_npi_pinv", a, rcond, hermitian=hermitian)


def det(a: Operand) -> ndarray:
    """The determinant of each matrix."""
    return run("_npi_det", a)


def slogdet(a: Operand) -> tuple[ndarray, ...]:
    """The sign of each determinant, and the logarithm of its absolute value."""
    return tuple(run("_npi_slogdet", a))


def solve(a: Operand, b: Operand) -> ndarray:
    """x in a @ x = b. b holds vectors if it has one axis, or one fewer than a."""
    return run("_npi_solve", a, b)


def tensorinv(a: Operand, ind: int = 2) -> ndarray:
    """The inverse of `a` for tensordot over `ind` axes."""
    return run("_npi_tensorinv", a, ind=ind)


def tensorsolve(a: Operand, b: Operand, axes: Integers | None = None) -> ndarray:
    """x in tensordot(a, x, x.ndim) = b, after a's `axes` have moved to the end."""
    return run("_npi_tensorsolve", a, b, a_axes=axes)


def cholesky(a: Operand) -> ndarray:
    """The lower triangular L with L @ L.T = a, for each positive definite matrix."""
    return run("_npi_cholesky", a)


def svd(a: Operand) -> tuple[ndarray, ...]:
    """u, s and v with (u * s) @ v = a, as NumPy gives them with full_matrices=False."""
    return tuple(run("_npi_svd", a))


def eig(a: Operand) -> tuple[ndarray, ...]:
    """The eigenvalues, which must be real, and the eigenvectors as columns."""
    return tuple(run("_npi_eig", a))


def eigvals(a: Operand) -> ndarray:
    """The eigenvalues, which must be real."""
    return run("_npi_eigvals", a)


def eigh(a: Operand, UPLO: str = "L") -> tuple[ndarray, ...]:
    """The rising eigenvalues, and the eigenvectors as columns, of the symmetric matrix that one triangle stands for."""
    return tuple(run("_npi_eigh", a, UPLO=UPLO))


def eigvalsh(a: Operand, UPLO: str = "L") -> ndarray:
    """The rising eigenvalues of the symmetric matrix that one triangle stands for."""
    return run("_npi_eigvalsh", a, UPLO=UPLO)


def matrix_power(a: ArrayLike, n: int) -> ndarray:
    """Each matrix to a whole power, which may be negative."""
    sizes = shape(a := operand(a))
    if len(sizes) < 2 or sizes[-1] != sizes[-2]:
        raise LinAlgError(f"matrix_power: the last two axes must hold square matrices, got shape {sizes}.")
    if not isinstance(n, (int, np.integer)):
        raise ArgumentTypeError(f"matrix_power: n must be an integer, got {n!r}.")
    if n == 0:
        return zeros_like(a) + eye(sizes[-1], dtype=a.dtype, ctx=a.context)
    result = base = inv(a) if n < 0 else copy(a)
    for bit in bin(abs(int(n)))[3:]:
        result = matmul(result, result)
        result = matmul(result, base) if bit == "1" else result
    return result


def multi_dot(arrays: Sequence[Operand], *, out: NDArray | None = None) -> ndarray:
    """The product of several matrices. The first and the last may be vectors."""
    if len(arrays) < 2:
        raise ArgumentError("multi_dot needs at least two arrays.")
    return into(out, functools.reduce(dot, arrays[2:], dot(arrays[0], arrays[1])))


cond, lstsq, matrix_rank, qr = (handed_over(getattr(np.linalg, name)) for name in __all__[-4:])
