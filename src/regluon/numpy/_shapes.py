"""Functions that reshape, reorder and repeat an array."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.sizes import pinned
from .._frontend.numpy_methods import check_order
from .._ops.numpy.support import axes_of, axis_of
from ..ndarray import NDArray
from ..symbol import Symbol
from ._calls import is_number, named, operand, run
from ._operands import refuse_others

__all__ = [
    "shape", "ndim", "size", "reshape", "ravel", "transpose", "swapaxes", "moveaxis", "rollaxis", "expand_dims",
    "squeeze", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to", "broadcast_arrays", "meshgrid", "tile",
    "resize", "flip", "flipud", "fliplr", "rot90", "roll", "diag", "diagflat", "diagonal", "tril",
    "shares_memory", "may_share_memory",
]  # fmt: skip


def shape(a: Any) -> tuple[int, ...]:
    """The shape of an array, or of whatever one could be made from."""
    if isinstance(a, Symbol):
        raise ArgumentTypeError("A symbol has no shape. Call the block with arrays, or use infer_shape.")
    return tuple(a.shape) if isinstance(a, NDArray) else np.shape(pinned(a))


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    """The number of elements, in all or along one axis."""
    if axis is not None:
        return shape(a)[axis_of(axis, ndim(a))]
    return a.size if isinstance(a, NDArray) else int(np.prod(shape(a)))


def reshape(a: Any, newshape: Any, order: str = "C", out: Any = None) -> Any:
    """A copy in another shape, in which one size may be -1."""
    check_order(order)
    return run("_np_reshape", a, newshape=newshape, out=out)


def ravel(x: Any, order: str = "C") -> Any:
    """A copy with one axis."""
    return reshape(x, -1, order)


def transpose(a: Any, axes: Any = None) -> Any:
    """A copy with the axes in the order `axes`; by default, reversed."""
    return run("_np_transpose", a, axes=axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """A copy with two axes exchanged."""
    return run("_npi_swapaxes", a, dim1=axis1, dim2=axis2)


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    """A copy with some axes in new places. The others keep their order."""
    return run("_np_moveaxis", a, source=source, destination=destination)


def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    """A copy with one axis moved to just before the axis `start`."""
    rank = ndim(a)
    axis, start = axis_of(axis, rank), rank if start == rank else axis_of(start, rank)
    return moveaxis(a, axis, start - (axis < start))


def expand_dims(a: Any, axis: Any) -> Any:
    """A copy with an axis of size 1 at each of the given places."""
    if not isinstance(axis, (tuple, list)):
        return run("_npi_expand_dims", a, axis=axis)
    for _ in axis:
        a = run("_npi_expand_dims", a, axis=0)
    return moveaxis(a, tuple(range(len(axis))), axis)


def squeeze(a: Any, axis: Any = None, out: Any = None) -> Any:
    """A copy without the given axes, which must have size 1; by default, without any of size 1."""
    return run("_np_squeeze", a, axis=axis, out=out)


def _at_least(rank: int) -> Any:
    def function(*arys: Any) -> Any:
        return run(f"_np_atleast_{rank}d", *arys, num_args=len(arys)) if arys else []

    doc = f"An array with axes of size 1 added until it has {rank}; for several arrays, a list."
    return named(function, f"atleast_{rank}d", doc)


atleast_1d: Callable[..., Any] = _at_least(1)
atleast_2d: Callable[..., Any] = _at_least(2)
atleast_3d: Callable[..., Any] = _at_least(3)


def broadcast_to(array: Any, shape: Any) -> Any:
    """A copy broadcast to a shape, in which -2 keeps the array's size."""
    return run("_npi_broadcast_to", array, shape=shape)


def broadcast_arrays(*args: Any) -> list[Any]:
    """Copies of the arrays, all broadcast to one shape."""
    columns = itertools.zip_longest(*(shape(array)[::-1] for array in args), fillvalue=1)
    common = [next((each for each in sizes if each != 1), 1) for sizes in columns][::-1]
    return [broadcast_to(array, common) for array in args]


def meshgrid(*xi: Any, **kwargs: Any) -> list[Any]:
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


def tile(A: Any, reps: Any) -> Any:
    """Repeat the whole array `reps` times along each axis."""
    return run("_npi_tile", A, reps=reps)


def resize(a: Any, new_shape: Any) -> Any:
    """A shape filled with a's elements, repeated or cut short."""
    return run("_npi_resize_fallback", a, new_shape=new_shape)


def flip(m: Any, axis: Any = None, out: Any = None) -> Any:
    """Reverse the order of the elements along some axes, or along all."""
    if is_number(m) and axis is None and out is None:
        return m
    if isinstance(m, NDArray) and axis is not None:  # MXNet cannot load a negative one
        axis = axes_of((axis,) if is_number(axis) else axis, m.ndim)
    return run("_npi_flip", m, axis="None" if axis is None else axis, out=out)


def flipud(m: Any) -> Any:
    """Reverse the first axis."""
    return flip(operand(m), 0)


def fliplr(m: Any) -> Any:
    """Reverse the second axis."""
    return flip(operand(m), 1)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    """Turn by k right angles, from the first of two axes towards the second."""
    return run("_npi_rot90", m, k=k, axes=axes)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    """Shift elements along some axes, or in the flattened array. Those that leave at one end come in at the other."""
    return run("_np_roll", a, shift=shift, axis=axis)


def diag(array: Any, k: int = 0) -> Any:
    """The k-th diagonal of a matrix; or given a vector, the matrix that has it there."""
    return run("_np_diag", array, k=k)


def diagflat(array: Any, k: int = 0) -> Any:
    """The matrix that has all of an array's elements on its k-th diagonal."""
    return run("_np_diagflat", array, k=k)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """A copy of a diagonal across two axes, as a new last axis."""
    return run("_np_diagonal", a, offset=offset, axis1=axis1, axis2=axis2)


def tril(m: Any, k: int = 0) -> Any:
    """Zero what lies above the k-th diagonal of the last two axes."""
    return run("_npi_tril", m, k=k)


def shares_memory(a: Any, b: Any, max_work: Any = None) -> Any:
    """Whether two arrays overlap in memory. The answer is exact and quick, whatever `max_work` allows."""
    shared = run("_npi_share_memory", a, b)
    return shared if isinstance(shared, Symbol) else bool(shared.item())


may_share_memory = shares_memory
