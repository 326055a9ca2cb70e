"""Functions that reshape, reorder and repeat an array."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.sizes import pinned
from .._frontend.argument_types import Integers
from .._frontend.numpy_methods import check_order
from .._ops.numpy.support import axes_of, axis_of
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._calls import is_number, named, operand, run
from ._operands import refuse_others
from ._types import Operand

__all__ = [
    "shape", "ndim", "size", "reshape", "ravel", "transpose", "swapaxes", "moveaxis", "rollaxis", "expand_dims",
    "squeeze", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to", "broadcast_arrays", "meshgrid", "tile",
    "resize", "flip", "flipud", "fliplr", "rot90", "roll", "diag", "diagflat", "diagonal", "tril",
    "shares_memory", "may_share_memory",
]  # fmt: skip


def shape(a: object) -> tuple[int, ...]:
    """The shape of an array, or of whatever one could be made from."""
    if isinstance(a, Symbol):
        raise ArgumentTypeError("A symbol has no shape. Call the block with arrays, or use infer_shape.")
    return tuple(a.shape) if isinstance(a, NDArray) else np.shape(pinned(a))


def ndim(a: object) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: object, axis: int | None = None) -> int:
    """The number of elements, in all or along one axis."""
    if axis is not None:
        return shape(a)[axis_of(axis, ndim(a))]
    return a.size if isinstance(a, NDArray) else int(np.prod(shape(a)))


def reshape(a: Operand, newshape: Integers, order: str = "C", out: NDArray | None = None) -> ndarray:
    """A copy in another shape, in which one size may be -1."""
    check_order(order)
    return run("_np_reshape", a, newshape=newshape, out=out)


def ravel(x: Operand, order: str = "C") -> ndarray:
    """A copy with one axis."""
    return reshape(x, -1, order)


def transpose(a: Operand, axes: Integers | None = None) -> ndarray:
    """A copy with the axes in the order `axes`; by default, reversed."""
    return run("_np_transpose", a, axes=axes)


def swapaxes(a: Operand, axis1: int, axis2: int) -> ndarray:
    """A copy with two axes exchanged."""
    return run("_npi_swapaxes", a, dim1=axis1, dim2=axis2)


def moveaxis(a: Operand, source: Integers, destination: Integers) -> ndarray:
    """A copy with some axes in new places. The others keep their order."""
    return run("_np_moveaxis", a, source=source, destination=destination)


def rollaxis(a: Operand, axis: int, start: int = 0) -> ndarray:
    """A copy with one axis moved to just before the axis `start`."""
    rank = ndim(a)
    axis, start = axis_of(axis, rank), rank if start == rank else axis_of(start, rank)
    return moveaxis(a, axis, start - 1 if axis < start else start)


def expand_dims(a: Operand, axis: Integers) -> ndarray:
    """A copy with an axis of size 1 at each of the given places."""
    if not isinstance(axis, (tuple, list)):
        return run("_npi_expand_dims", a, axis=axis)
    for _ in axis:
        a = run("_npi_expand_dims", a, axis=0)
    return moveaxis(a, tuple(range(len(axis))), axis)


def squeeze(a: Operand, axis: Integers | None = None, out: NDArray | None = None) -> ndarray:
    """A copy without the given axes, which must have size 1; by default, without any of size 1."""
    return run("_np_squeeze", a, axis=axis, out=out)


def _at_least(rank: int) -> Callable[..., Any]:
    def function(*arys: Operand) -> Any:
        return run(f"_np_atleast_{rank}d", *arys, num_args=len(arys)) if arys else []

    doc = f"An array with axes of size 1 added until it has {rank}; for several arrays, a list."
    return named(function, f"atleast_{rank}d", doc)


atleast_1d = _at_least(1)
atleast_2d = _at_least(2)
atleast_3d = _at_least(3)


def broadcast_to(array: Operand, shape: Integers) -> ndarray:
    """A copy broadcast to a shape, in which -2 keeps the array's size."""
    return run("_npi_broadcast_to", array, shape=shape)


def broadcast_arrays(*args: Operand) -> list[ndarray]:
    """Copies of the arrays, all broadcast to one shape."""
    columns = itertools.zip_longest(*(shape(array)[::-1] for array in args), fillvalue=1)
    common = [next((each for each in sizes if each != 1), 1) for sizes in columns][::-1]
    return [broadcast_to(array, common) for array in args]


def meshgrid(*xi: Operand, **kwargs: Any) -> list[ndarray]:
    """The coordinates of a grid, from those along each axis. It takes NumPy's `indexing`, `sparse` and `copy`."""
    indexing, sparse = kwargs.pop("indexing", "xy"), kwargs.pop("sparse", False)
    kwargs.pop("copy", None)  # allows views, but does not promise them
    refuse_others("meshgrid", kwargs)
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"indexing must be 'xy' or 'ij', got {indexing!r}.")
    places = list(range(len(xi)))
    if indexing == "xy":
        places[:2] = places[:2][::-1]
    lines = [reshape(x, [-1 if axis == at else 1 for axis in range(len(xi))]) for x, at in zip(xi, places, strict=True)]
    return lines if sparse else broadcast_arrays(*lines)


def tile(A: Operand, reps: Integers) -> ndarray:
    """Repeat the whole array `reps` times along each axis."""
    return run("_npi_tile", A, reps=reps)


def resize(a: Operand, new_shape: Integers) -> ndarray:
    """A shape filled with a's elements, repeated or cut short."""
    return run("_npi_resize_fallback", a, new_shape=new_shape)


def flip(m: Operand, axis: Integers | None = None, out: NDArray | None = None) -> Any:
    """Reverse the order of the elements along some axes, or along all."""
    if is_number(m) and axis is None and out is None:
        return m
    if isinstance(m, NDArray) and axis is not None:  # MXNet cannot load a negative one
        axes: Any = (axis,) if is_number(axis) else axis
        axis = axes_of(axes, m.ndim)
    return run("_npi_flip", m, axis="None" if axis is None else axis, out=out)


def flipud(m: Operand) -> ndarray:
    """Reverse the first axis."""
    return flip(operand(m), 0)


def fliplr(m: Operand) -> ndarray:
    """Reverse the second axis."""
    return flip(operand(m), 1)


def rot90(m: Operand, k: int = 1, axes: Integers = (0, 1)) -> ndarray:
    """Turn by k right angles, from the first of two axes towards the second."""
    return run("_npi_rot90", m, k=k, axes=axes)


def roll(a: Operand, shift: Integers, axis: Integers | None = None) -> ndarray:
    """Shift elements along some axes, or in the flattened array. Those that leave at one end come in at the other."""
    return run("_np_roll", a, shift=shift, axis=axis)


def diag(array: Operand, k: int = 0) -> ndarray:
    """The k-th diagonal of a matrix; or given a vector, the matrix that has it there."""
    return run("_np_diag", array, k=k)


def diagflat(array: Operand, k: int = 0) -> ndarray:
    """The matrix that has all of an array's elements on its k-th diagonal."""
    return run("_np_diagflat", array, k=k)


def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A copy of a diagonal across two axes, as a new last axis."""
    return run("_np_diagonal", a, offset=offset, axis1=axis1, axis2=axis2)


def tril(m: Operand, k: int = 0) -> ndarray:
    """Zero what lies above the k-th diagonal of the last two axes."""
    return run("_npi_tril", m, k=k)


def shares_memory(a: Operand, b: Operand, max_work: int | None = None) -> bool | Symbol:
    """Whether two arrays overlap in memory. The answer is exact and quick, whatever `max_work` allows."""
    shared = run("_npi_share_memory", a, b)
    return shared if isinstance(shared, Symbol) else bool(shared.item())


may_share_memory = shares_memory
