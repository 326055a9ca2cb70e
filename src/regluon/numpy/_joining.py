"""Functions that join several arrays into one, and split one into several."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError
from .._frontend.argument_types import ArrayLike
from .._ops.numpy.support import axis_of
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ._calls import is_number, operand, run
from ._operands import as_list, members
from ._types import Operand

__all__ = [
    "concatenate", "append", "stack", "vstack", "row_stack", "hstack", "dstack", "column_stack",
    "split", "array_split", "vsplit", "hsplit", "dsplit",
]  # fmt: skip


def concatenate(seq: Iterable[Operand], axis: int | None = 0, out: NDArray | None = None) -> ndarray:
    """Join arrays along an axis; with None, flattened."""
    return run("_npi_concatenate", *members("concatenate", seq), axis=axis, out=out)


def append(arr: Operand, values: Operand, axis: int | None = None) -> ndarray:
    """A copy with values added at the end of an axis; by default, both are flattened."""
    return concatenate((arr, values), axis)


def stack(arrays: Iterable[Operand], axis: int = 0, out: NDArray | None = None) -> ndarray:
    """Join arrays of one shape along a new axis."""
    return run("_npi_stack", *members("stack", arrays), axis=axis, out=out)


def vstack(arrays: Iterable[Operand], out: NDArray | None = None) -> ndarray:
    """Join arrays along the first axis. A vector counts as a row."""
    return run("_npi_vstack", *members("vstack", arrays), out=out)


def row_stack(arrays: Iterable[Operand]) -> ndarray:
    """Another name for vstack."""
    return vstack(arrays)


def hstack(arrays: Iterable[Operand]) -> ndarray:
    """Join arrays along the second axis, or vectors end to end."""
    return run("_npi_hstack", *members("hstack", arrays))


def dstack(arrays: Iterable[Operand]) -> ndarray:
    """Join arrays along the third axis, which those with fewer gain."""
    return run("_npi_dstack", *members("dstack", arrays))


def column_stack(tup: Iterable[Operand]) -> ndarray:
    """Join arrays along the second axis. A vector counts as a column."""
    return run("_npi_column_stack", *members("column_stack", tup))


def _split(operator: str, ary: Operand, cuts: ArrayLike, axis: int, equally: bool = True) -> list[ndarray]:
    ary = operand(ary)
    if isinstance(cuts, (NDArray, np.ndarray)):
        cuts = np.asarray(cuts).tolist()
    if not is_number(cuts):
        if not np.iterable(cuts):
            raise ArgumentTypeError(f"indices_or_sections must be an integer or a sequence, got {type(cuts).__name__}.")
        return as_list(run(operator, ary, indices=(0, *cuts), axis=axis, sections=0))
    if cuts < 1:
        raise ArgumentError(f"An array cannot be split into {cuts} parts.")
    if not equally:  # the classic operator allows that
        operator, axis = "_split_v2", axis_of(axis, ary.ndim) if isinstance(ary, NDArray) else axis
    return as_list(run(operator, ary, indices=(), axis=axis, sections=cuts))


def split(ary: Operand, indices_or_sections: ArrayLike, axis: int = 0) -> list[ndarray]:
    """Cut an axis into a number of equal parts, or before each of some indices."""
    return _split("_npi_split", ary, indices_or_sections, axis)


def array_split(ary: Operand, indices_or_sections: ArrayLike, axis: int = 0) -> list[ndarray]:
    """split, in which the first parts may be one longer than the rest."""
    return _split("_npi_split", ary, indices_or_sections, axis, equally=False)


def vsplit(ary: Operand, indices_or_sections: ArrayLike) -> list[ndarray]:
    """split along the first axis of an array that has two or more."""
    if isinstance(ary := operand(ary), NDArray) and ary.ndim < 2:
        raise ArgumentError(f"vsplit needs two axes or more, got shape {ary.shape}. Use split.")
    return split(ary, indices_or_sections)


def hsplit(ary: Operand, indices_or_sections: ArrayLike) -> list[ndarray]:
    """split along the second axis, or along a vector's only one."""
    return _split("_npi_hsplit", ary, indices_or_sections, 1)


def dsplit(ary: Operand, indices_or_sections: ArrayLike) -> list[ndarray]:
    """split along the third axis."""
    return _split("_npi_dsplit", ary, indices_or_sections, 2)
