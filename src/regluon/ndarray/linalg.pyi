# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from typing import Any

from ._array import NDArray

def det(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The determinant of each matrix."""
def extractdiag(A: NDArray | None = None, offset: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each matrix's diagonal, or the one that lies `offset` above it."""
def extracttrian(A: NDArray | None = None, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each matrix's lower triangle by rows, or upper by columns. With an offset, the one beyond that diagonal."""
def gelqf(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Q and L with L @ Q = A, where Q has orthonormal rows and L is lower triangular."""
def gemm(A: NDArray | None = None, B: NDArray | None = None, C: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, beta: float = 1.0, axis: int = -2, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B + beta * C, with A or B transposed first. `axis` is that of the matrices' rows."""
def gemm2(A: NDArray | None = None, B: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B, with either transposed first. `axis` is that of the matrices' rows."""
def inverse(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of each matrix."""
def makediag(A: NDArray | None = None, offset: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Matrices with A's last axis on the diagonal, or `offset` above it."""
def maketrian(A: NDArray | None = None, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Triangular matrices filled from A's last axis: the inverse of extracttrian."""
def potrf(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Cholesky factor: the lower triangular L with L @ L.T = A. Only A's lower triangle is read."""
def potri(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of A @ A.T, where A is a Cholesky factor. Only its lower triangle is read."""
def slogdet(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The sign of each determinant, and the logarithm of its absolute value."""
def sumlogdiag(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of the logarithms of each matrix's diagonal."""
def syevd(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The eigenvectors of a symmetric matrix, as rows whose largest element is positive, and its rising eigenvalues."""
def syrk(A: NDArray | None = None, transpose: bool = False, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ A.T, or with `transpose` alpha * A.T @ A."""
def trmm(A: NDArray | None = None, B: NDArray | None = None, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B, or alpha * B @ A if `rightside`. Only one triangle of A is read, and it may be transposed."""
def trsm(A: NDArray | None = None, B: NDArray | None = None, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """X in A @ X = alpha * B, or in X @ A = alpha * B if `rightside`. A is triangular, and may be transposed."""
