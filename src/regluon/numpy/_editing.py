"""Functions that take elements out of an array, put others in, and pad it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from .._core.sizes import pinned
from .._frontend.argument_types import ArrayLike, Integers
from .._frontend.numpy_methods import check_order
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._calls import is_number, operand, run
from ._creation import zeros_like
from ._joining import concatenate
from ._on_host import on_host
from ._operands import exact_beside, refuse_others, unstacked
from ._shapes import ravel, size
from ._types import Operand

__all__ = ["take", "repeat", "unravel_index", "delete", "insert", "pad", "diff", "ediff1d"]

_OWN_PADDINGS = ("constant", "edge", "maximum", "minimum", "reflect", "symmetric", "wrap")


def take(
    a: Operand,
    indices: Operand,
    axis: int | None = None,
    mode: str = "raise",
    out: NDArray | None = None,
) -> ndarray:
    """The slices at `indices` along an axis, or elements of the flattened array. `mode` may be "clip" or "wrap" too."""
    a = ravel(a) if axis is None else operand(a)
    return run("_npi_take", a, exact_beside(a, indices), axis=axis, mode=mode, out=out)


def repeat(a: Operand, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    """Repeat each slice along an axis, or each element of the flattened array: equally often, or each by its count."""
    if is_number(repeats):
        return run("_np_repeat", a, repeats=repeats, axis=axis)
    counts, length = np.asarray(pinned(repeats)).astype(np.int64), pinned(size(a, axis))
    if counts.shape not in ((), (1,), (length,)) or (counts < 0).any():
        raise ArgumentError(f"repeats must be one count or {length} counts, none of them negative.")
    return take(a, np.repeat(np.arange(length), counts), axis)


def unravel_index(indices: Operand, shape: Integers, order: str = "C") -> Any:
    """Turn positions in a flattened array into coordinates, an array for each axis. A symbol gives them stacked."""
    check_order(order)
    if is_number(indices):
        return np.unravel_index(pinned(indices), pinned(shape))
    rows = run("_npi_unravel_index_fallback", exact_beside(None, indices), shape=shape)
    return rows if isinstance(rows, Symbol) else unstacked(rows, 0, len(shape) if np.iterable(shape) else 1)


def _places(arr: Operand, obj: slice | Operand) -> tuple[str, tuple[NDArray | Symbol, ...], dict[str, Any]]:
    """The operator's form, its further inputs and its attributes, for an index, a slice or an array."""
    if isinstance(obj, slice):
        return "slice", (), {"start": obj.start, "stop": obj.stop, "step": 1 if obj.step is None else obj.step}
    return ("scalar", (), {"int_ind": obj}) if is_number(obj) else ("tensor", (exact_beside(arr, obj),), {})


def delete(arr: Operand, obj: slice | Operand, axis: int | None = None) -> ndarray:
    """A copy without the slices that an index, a slice or an array names. Without an axis, it is flattened."""
    _, inputs, attrs = _places(arr, obj)
    return run("_npi_delete", arr, *inputs, axis=axis, **attrs)


def insert(arr: Operand, obj: slice | Operand, values: Operand, axis: int | None = None) -> ndarray:
    """A copy with values before the places that an index, a slice or an array names. It keeps arr's dtype."""
    form, inputs, attrs = _places(arr, obj)
    if is_number(values):
        return run(f"_npi_insert_{form}", arr, *inputs, val=values, axis=axis, **attrs)
    return run(f"_npi_insert_{form}", arr, exact_beside(arr, values), *inputs, axis=axis, **attrs)


def _width_pairs(pad_width: Any) -> list[tuple[int, ...]]:
    if isinstance(pad_width, (NDArray, np.ndarray)):
        pad_width = np.asarray(pad_width).tolist()
    rows = [pad_width] if not np.iterable(pad_width) or all(map(is_number, pad_width)) else pad_width
    pairs = [tuple(row) if np.iterable(row) else (row,) for row in rows]
    if not all(isinstance(width, (int, np.integer)) for pair in pairs for width in pair):
        raise ArgumentTypeError(f"pad_width must hold integers, got {pad_width!r}.")
    return [pair * 2 if len(pair) == 1 else pair for pair in pairs]


def pad(
    x: Operand,
    pad_width: ArrayLike | None = None,
    mode: str | Callable[..., object] = "constant",
    **kwargs: Any,
) -> ndarray:
    """Add elements before and after each axis. Modes and options other than the plain ones are left to NumPy."""
    x, pairs, options = operand(x), _width_pairs(pad_width), dict(kwargs)
    value = options.pop("constant_values", options.pop("constant_value", 0)) if mode == "constant" else 0
    if mode in ("reflect", "symmetric") and options.get("reflect_type") == "even":
        del options["reflect_type"]
    if mode in _OWN_PADDINGS and is_number(value) and not options.keys() & {"stat_length", "reflect_type"}:
        refuse_others(f"pad with mode={mode!r}", options)
        if len(pairs) == 1 and isinstance(x, NDArray):
            pairs *= x.ndim
        return run("_npi_pad", x, pad_width=tuple(pairs), mode=mode, constant_value=value)
    if isinstance(x, Symbol):
        raise UnsupportedError(f"A symbol is padded with one number, or in the modes {', '.join(_OWN_PADDINGS[1:])}.")
    return on_host(np.pad, (x, pairs, mode), kwargs)


def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> ndarray:
    """The differences between neighbours along an axis, taken n times, after values have been added at either end."""

    def widened(part: Operand) -> Operand:
        if part is not a and (is_number(part) or (isinstance(part, NDArray) and not part.ndim)):
            return zeros_like(run("_np_sum", a, axis=axis, keepdims=True)) + part
        return part

    if n and (prepend is not None or append is not None):
        a = concatenate([widened(part) for part in (prepend, a, append) if part is not None], axis)
    return run("_npi_diff", a, n=n, axis=axis)


def ediff1d(ary: Operand, to_end: Operand | None = None, to_begin: Operand | None = None) -> ndarray:
    """The differences between neighbours in the flattened array, with optional values before and after them."""
    inputs = [ary]
    attrs: dict[str, Any] = {}
    for name, values in (("to_begin", to_begin), ("to_end", to_end)):
        if is_number(values):
            attrs[f"{name}_scalar"] = values
        elif values is not None:
            inputs.append(exact_beside(ary, values))
            attrs[f"{name}_arr_given"] = True
    return run("_npi_ediff1d", *inputs, **attrs)
