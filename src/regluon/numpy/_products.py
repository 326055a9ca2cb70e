"""Sums of products."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._frontend.argument_types import Integers
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..util import check_ufunc_options
from ._arithmetic import multiply
from ._calls import is_number, run
from ._operands import refuse_others
from ._shapes import ravel
from ._types import Operand

__all__ = ["dot", "matmul", "tensordot", "inner", "outer", "vdot", "einsum", "trace", "polyval"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def dot(a: Operand, b: Operand, out: NDArray | None = None) -> ndarray:
    """The sum of products over a's last axis and b's second last, or its only one. A scalar just multiplies."""
    return multiply(a, b, out) if is_number(a) or is_number(b) else run("_np_dot", a, b, out=out)


def matmul(a: Operand, b: Operand, out: NDArray | None = None, **kwargs: object) -> ndarray:
    """The products of the matrices in the last two axes. The other axes broadcast."""
    if kwargs:
        check_ufunc_options("matmul", kwargs)
    return run("_npi_matmul", a, b, out=out)


def tensordot(a: Operand, b: Operand, axes: int | Sequence[Integers] | np.ndarray = 2) -> ndarray:
    """The sum of products over a number of a's last axes and b's first, or over a pair of lists of axes."""
    if is_number(axes):
        return run("_npi_tensordot_int_axes", a, b, axes=axes)
    if not isinstance(axes, (tuple, list, np.ndarray)) or len(axes) != 2:
        raise ArgumentError(f"axes must be a number, or a pair (a's axes, b's axes); got {axes!r}.")
    return run("_npi_tensordot", a, b, a_axes_summed=axes[0], b_axes_summed=axes[1])


def inner(a: Operand, b: Operand) -> ndarray:
    """The sum of products over the last axis of each. A scalar just multiplies."""
    if any(is_number(x) or (isinstance(x, NDArray) and not x.ndim) for x in (a, b)):
        return multiply(a, b)
    return tensordot(a, b, (-1, -1))


def outer(a: Operand, b: Operand) -> ndarray:
    """The matrix of the products of each element of a with each of b."""
    return tensordot(ravel(a), ravel(b), 0)


def vdot(a: Operand, b: Operand) -> ndarray:
    """The sum of products of the flattened arrays."""
    return tensordot(ravel(a), ravel(b), 1)


def _subscripts(labels: Any) -> str:
    if not all(label is Ellipsis or (is_number(label) and 0 <= label < len(_LETTERS)) for label in labels):
        raise ArgumentError(f"einsum labels axes with ... and integers below {len(_LETTERS)}, got {labels!r}.")
    return "".join("..." if label is Ellipsis else _LETTERS[label] for label in labels)


def einsum(*operands: Any, **kwargs: Any) -> Any:
    """A sum of products in Einstein's notation, given as text or as a list of labels after each array.

    It takes `out`, and `optimize` as a hint.
    """
    out, optimize = kwargs.pop("out", None), kwargs.pop("optimize", False)
    refuse_others("einsum", kwargs)
    if len(operands) < 2:
        raise ArgumentError("einsum needs subscripts and at least one array.")
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        subscripts, arrays = ",".join(map(_subscripts, operands[1::2])), operands[:-1:2]
        if len(operands) % 2:
            subscripts += f"->{_subscripts(operands[-1])}"
    return run("_npi_einsum", *arrays, subscripts=subscripts, optimize=int(bool(optimize)), out=out)


def trace(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, out: NDArray | None = None) -> ndarray:
    """The sum along a diagonal across two axes."""
    return run("_np_trace", a, offset=offset, axis1=axis1, axis2=axis2, out=out)


def polyval(p: Operand, x: Operand) -> ndarray:
    """The polynomial with the coefficients p, highest first, at x."""
    return run("_npi_polyval", p, x)
