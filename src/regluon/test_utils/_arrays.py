"""Arrays and shapes to test with, and NumPy's versions of some operators. Draws come from NumPy's generator."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core.context import ContextLike
from .._core.errors import UsageError
from .._frontend.argument_types import ArrayLike
from ..ndarray import NDArray
from ._compare import NumpyDType, as_numpy
from ._sparse import rand_sparse_ndarray


def default_dtype() -> type:
    return np.float32


def random_arrays(*shapes: Sequence[int]) -> Any:
    """Standard normal NumPy arrays of float32: a list, or for one shape the array itself."""
    arrays: list[np.ndarray] = [np.array(np.random.standard_normal(shape), default_dtype()) for shape in shapes]
    return arrays if len(arrays) != 1 else arrays[0]


def random_uniform_arrays(
    *shapes: Sequence[int], low: float = 0.0, high: float = 1.0, dtype: NumpyDType = np.float32
) -> list[np.ndarray]:
    """A list of NumPy arrays, uniform between `low` and `high`."""
    return [np.array(np.random.uniform(low, high, shape), dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """`k` members of a sequence, without replacement."""
    if not 0 <= k <= len(population):
        raise UsageError(f"random_sample: cannot choose {k} of {len(population)}.")
    return random.sample(list(population), k)


def rand_ndarray(
    shape: Sequence[int],
    stype: str = "default",
    density: float | None = None,
    dtype: NumpyDType | None = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: ContextLike = None,
) -> NDArray:
    """A standard normal NDArray; or a sparse one from `rand_sparse_ndarray`, which takes the other arguments."""
    if stype not in (None, "default"):
        options = density, dtype, distribution, None, None, modifier_func, shuffle_csr_indices, ctx
        return rand_sparse_ndarray(shape, stype, *options)[0]
    return nd.array(random_arrays(shape), ctx, default_dtype() if dtype is None else dtype)


def rand_shape_nd(num_dim: int, dim: int | Sequence[int] = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """A shape with `num_dim` sizes of at most `dim`."""
    return tuple(np.random.randint(int(not allow_zero_size), np.add(dim, 1), num_dim).tolist())


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_nd(2, (dim0, dim1), allow_zero_size)


def rand_shape_3d(dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_nd(3, (dim0, dim1, dim2), allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, ...]:
    """A point with whole coordinates. The upper bounds are exclusive."""
    return tuple(np.random.randint((x_low, y_low), (x_high, y_high), dtype=np.int64).tolist())


def create_vector(size: int, dtype: NumpyDType = np.int64) -> NDArray:
    """The numbers from 0 to `size - 1`."""
    return nd.arange(size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: NumpyDType = np.int64) -> NDArray:
    """A matrix in which each element is the number of its row."""
    return nd.tile(create_vector(rows, dtype).reshape((rows, 1)), (1, columns))


def get_identity_mat(size: int) -> NDArray:
    return nd.eye(size)


def get_identity_mat_batch(size: int) -> NDArray:
    """A batch of two identity matrices."""
    return nd.tile(nd.eye(size), (2, 1, 1))


def new_orthonormal_matrix_2d(n: int) -> np.ndarray:
    return np.linalg.qr(np.random.standard_normal((n, n)))[0]


def _eigenvalues(n: int) -> np.ndarray:
    """Apart from each other and from 0, so that decompositions and their gradients are well conditioned."""
    edges = np.linspace(1, 10, 2 * n + 1)
    return np.random.uniform(edges[:-1:2], edges[1::2]) * np.random.choice((-1, 1), n)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """A symmetric matrix whose eigenvalues are between 1 and 10 in size."""
    basis = new_orthonormal_matrix_2d(n)
    matrix = (basis * _eigenvalues(n)) @ basis.T
    return (matrix + matrix.T) / 2


def new_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """Likewise, but not symmetric."""
    basis = (new_orthonormal_matrix_2d(n) * np.random.uniform(1, 2, n)) @ new_orthonormal_matrix_2d(n)
    return (basis * _eigenvalues(n)) @ np.linalg.inv(basis)


def _batch(make: Callable[[int], np.ndarray], shape: Sequence[int]) -> np.ndarray:
    matrices = np.empty(shape)
    for index in np.ndindex(*shape[:-2]):
        matrices[index] = make(shape[-1])
    return matrices


def new_sym_matrix_with_real_eigvals_nd(shape: Sequence[int]) -> np.ndarray:
    return _batch(new_sym_matrix_with_real_eigvals_2d, shape)


def new_matrix_with_real_eigvals_nd(shape: Sequence[int]) -> np.ndarray:
    return _batch(new_matrix_with_real_eigvals_2d, shape)


def _mapped(function: Callable[..., Any] | None, *inputs: ArrayLike) -> np.ndarray:
    arrays = [as_numpy(x) for x in inputs]
    return arrays[0].copy() if function is None else np.vectorize(function, otypes=[np.float64])(*arrays)


def assign_each(the_input: ArrayLike, function: Callable[[Any], Any] | None) -> np.ndarray:
    """`function` of each element, as float64; or a copy."""
    return _mapped(function, the_input)


def assign_each2(input1: ArrayLike, input2: ArrayLike, function: Callable[[Any, Any], Any] | None) -> np.ndarray:
    """`function` of each pair of elements, as float64; or a copy of the first array."""
    return _mapped(function, input1, input2)


def np_reduce(
    dat: np.ndarray, axis: int | Sequence[int] | None, keepdims: bool, numpy_reduce_func: Callable[..., Any]
) -> Any:
    """Reduce some axes, or all for None, with a function that takes one `axis` at a time."""
    rank = np.ndim(dat)
    axes = sorted({int(one) % rank for one in (range(rank) if axis is None else np.atleast_1d(axis))})
    for one in reversed(axes):
        dat = numpy_reduce_func(dat, axis=one)
    return np.expand_dims(dat, tuple(axes)) if keepdims else dat


def collapse_sum_like(a: np.ndarray, shape: Sequence[int]) -> Any:
    """Undo broadcasting from `shape` by summing, as its gradient does."""
    if a.ndim < len(shape):
        raise UsageError(f"collapse_sum_like: {tuple(shape)} does not broadcast to {a.shape}.")
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    total = a.sum(axis=tuple(axis for axis, size in enumerate(padded) if size != a.shape[axis]), keepdims=True)
    return total.reshape(shape)[()]
