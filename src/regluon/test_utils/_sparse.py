"""Sparse arrays to test with. Draws come from NumPy's generator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core import checks
from .._core.context import ContextLike
from .._core.errors import UsageError
from .._core.stored import check_shape
from ._compare import NumpyDType


def _values(
    shape: Sequence[int], dtype: NumpyDType, data_init: float | None, modifier_func: Callable[[Any], Any] | None
) -> np.ndarray:
    values = np.random.uniform(size=shape) if data_init is None else np.full(shape, data_init)
    return (np.vectorize(modifier_func)(values) if modifier_func and values.size else values).astype(dtype)


def _places(rows: int, columns: int, count: int, distribution: str) -> np.ndarray:
    """Ascending positions in the flattened matrix."""
    if distribution == "uniform":
        return np.sort(np.random.default_rng(np.random.randint(2**31)).choice(rows * columns, count, replace=False))
    lengths = np.zeros(rows, np.int64)
    lengths[:count] = 1
    spare = count - lengths.sum()
    for row in range(rows):  # each row is twice as long as the one before, while that lasts
        more = min(2 ** min(row + 1, 62) - 1, columns - 1, spare)
        lengths[row], spare = lengths[row] + more, spare - more
    return np.concatenate([np.zeros(0, np.int64), *(row * columns + np.arange(n) for row, n in enumerate(lengths))])


def _shuffle_within_rows(indptr: np.ndarray, *parts: np.ndarray) -> None:
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    order = np.lexsort((np.random.uniform(size=len(rows)), rows))
    for part in parts:
        part[:] = part[order]


def shuffle_csr_column_indices(csr: Any) -> None:
    """Put the stored values of each row of a SciPy CSR matrix in a random order, in place. The matrix stays equal."""
    _shuffle_within_rows(csr.indptr, csr.indices, csr.data)
    csr.has_sorted_indices = False


def rand_sparse_ndarray(
    shape: Sequence[int],
    stype: str,
    density: float | None = None,
    dtype: NumpyDType | None = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | np.ndarray | None = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    ctx: ContextLike = None,
) -> tuple[Any, tuple[Any, ...]]:
    """A sparse array with values in [0, 1), and its parts: (data, indices), or for CSR (indptr, indices, data).

    `density` is the share of rows or elements that are stored, and random by default. With the `distribution`
    "powerlaw", a CSR matrix has a few long rows.
    """
    owner, shape, dtype = "rand_sparse_ndarray", tuple(shape), np.float32 if dtype is None else dtype
    check_shape(checks.choice(owner, "stype", stype, ("csr", "row_sparse")), shape)
    density = np.random.uniform() if density is None else checks.number(owner, "density", density, 0, 1)
    known = ("uniform", "powerlaw") if stype == "csr" else ("uniform",)
    distribution = checks.choice(owner, "distribution", distribution or "uniform", known)
    if stype == "row_sparse":
        chosen = np.flatnonzero(np.random.uniform(size=shape[0]) < density) if rsp_indices is None else rsp_indices
        rows = np.unique(np.asarray(chosen, np.int64))
        if len(rows) and not 0 <= rows[0] <= rows[-1] < shape[0]:
            raise UsageError(f"{owner}: rsp_indices must lie in [0, {shape[0]}), got {rsp_indices}.")
        values = _values((len(rows), *shape[1:]), dtype, data_init, modifier_func)
        return nd.sparse.row_sparse_array((values, rows), shape, ctx), (values, rows)
    places = _places(shape[0], shape[1], round(density * shape[0] * shape[1]), distribution)
    indptr, columns = np.searchsorted(places, np.arange(shape[0] + 1) * shape[1]), places % (shape[1] or 1)
    values = _values(places.shape, dtype, data_init, None)  # MXNet applied modifier_func to rows only
    if shuffle_csr_indices:
        _shuffle_within_rows(indptr, columns, values)
    matrix = nd.sparse.csr_matrix((values, columns, indptr), shape, ctx)
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def create_sparse_array(
    shape: Sequence[int],
    stype: str,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | np.ndarray | None = None,
    dtype: NumpyDType | None = None,
    modifier_func: Callable[[Any], Any] | None = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> Any:
    """The array of `rand_sparse_ndarray`."""
    options = density, dtype, None, data_init, rsp_indices, modifier_func, shuffle_csr_indices
    return rand_sparse_ndarray(shape, stype, *options)[0]


def create_sparse_array_zd(
    shape: Sequence[int],
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | np.ndarray | None = None,
    dtype: NumpyDType | None = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
) -> Any:
    """`create_sparse_array`, with the arguments in another order."""
    return create_sparse_array(shape, stype, data_init, rsp_indices, dtype, modifier_func, density, shuffle_csr_indices)
