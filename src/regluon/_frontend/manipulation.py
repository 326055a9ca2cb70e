"""Friendlier spellings of the operators that split, join, count and inspect arrays."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .._core.context import widest_float
from .._core.errors import ArgumentError, UsageError
from .._ops.attributes import parse_bool, parse_shape
from .._ops.axes import distinct_axes
from .argument_types import Integer, Integers, Number
from .methods import Methods
from .namespaces import builds_symbols, convenience


@convenience("split_v2")
def split_v2(
    F: ModuleType,
    ary: Methods,
    indices_or_sections: Integer | Sequence[int],
    axis: int = 0,
    squeeze_axis: bool = False,
    **kwargs: Any,
) -> Any:
    """Cut an axis into a number of parts, or at each of a tuple of positions."""
    if isinstance(indices_or_sections, (tuple, list)):
        cuts = {"indices": (0, *indices_or_sections), "sections": 0}
    elif isinstance(indices_or_sections, numbers.Integral):
        cuts = {"indices": (), "sections": indices_or_sections}
    else:
        kind = type(indices_or_sections).__name__
        raise ArgumentError(f"split_v2: indices_or_sections must be an integer or a tuple of integers, got a {kind}.")
    return F._internal._split_v2(ary, axis=axis, squeeze_axis=squeeze_axis, **cuts, **kwargs)


@convenience("concatenate")
def concatenate(F: ModuleType, arrays: Sequence[Methods], axis: int = 0, always_copy: bool = True) -> Methods:
    """Join a list of arrays along an axis. Without `always_copy`, a single array is returned as it is."""
    if not isinstance(arrays, (list, tuple)) or not arrays:
        raise UsageError("concatenate takes a list of one array or more. For separate arguments, use concat.")
    return arrays[0] if len(arrays) == 1 and not always_copy else F.concat(*arrays, dim=axis)


@convenience("moveaxis")
def moveaxis(F: ModuleType, tensor: Methods, source: Integers, destination: Integers) -> Methods:
    """Move an axis, or several, to new positions. The others keep their order."""
    rank = tensor.ndim
    try:
        origins = distinct_axes(parse_shape(source), rank, "source")
        targets = distinct_axes(parse_shape(destination), rank, "destination")
    except ArgumentError as error:
        problem = f"source and destination {error}" if str(error).startswith("must") else error
        raise ArgumentError(f"moveaxis: {problem}") from None
    if len(origins) != len(targets):
        raise ArgumentError(f"moveaxis: source and destination must be equally long, got {source} and {destination}.")
    moved, others = dict(zip(targets, origins, strict=True)), (axis for axis in range(rank) if axis not in origins)
    return F.transpose(tensor, axes=[moved[place] if place in moved else next(others) for place in range(rank)])


@convenience("histogram")
def histogram(
    F: ModuleType, a: Methods, bins: Methods | Integer = 10, range: Sequence[Number] | None = None, **kwargs: Any
) -> Any:
    """The count in each bin, and the bins' edges. `bins` is an array of edges, or a number of bins across `range`.

    Without a range the bins span the data, and both results are float32.
    """
    if isinstance(bins, Methods):
        return F._internal._histogram(a, bins, **kwargs)
    if not isinstance(bins, numbers.Integral):
        raise ArgumentError(f"histogram: bins must be an integer or an array of edges, got a {type(bins).__name__}.")
    if range is not None:
        return F._internal._histogram(a, bin_cnt=bins, range=range, **kwargs)
    if builds_symbols(F):
        raise ArgumentError("histogram: a symbol has no values to take the range from. Give range=(low, high).")
    a = a.astype("float32" if np.dtype(a.dtype) == np.float32 else widest_float(a.context), copy=False)
    extent = (float(a.min().asscalar()), float(a.max().asscalar())) if a.size else (0, 1)
    return tuple(x.astype("float32") for x in F._internal._histogram(a, bin_cnt=bins, range=extent, **kwargs))


@convenience("onehot_encode")
def onehot_encode(F: ModuleType, indices: Methods, out: Methods) -> Methods:
    """Write one-hot rows into the matrix `out`. one_hot is the newer spelling."""
    return F._internal._onehot_encode(indices, out, out=out)


def _verdict(
    F: ModuleType,
    check: Callable[..., Methods],
    arrays: Sequence[Methods | None],
    init_output: bool,
    out: Methods | None,
    kwargs: dict[str, Any],
) -> Methods:
    if out is None or parse_bool(init_output):
        return check(*arrays, out=out, **kwargs)
    return F.broadcast_mul(out, check(*arrays, **kwargs), out=out)


@convenience("all_finite")
def all_finite(
    F: ModuleType, data: Methods | None = None, init_output: bool = True, out: Methods | None = None, **kwargs: Any
) -> Methods:
    """1 if data holds no infinity or NaN, and 0 otherwise. With init_output=False, a 0 already in `out` stays."""
    return _verdict(F, F.op.all_finite, (data,), init_output, out, kwargs)


@convenience("multi_all_finite")
def multi_all_finite(
    F: ModuleType, *data: Methods, init_output: bool = True, out: Methods | None = None, **kwargs: Any
) -> Methods:
    """1 if no array holds an infinity or NaN, and 0 otherwise. With init_output=False, a 0 already in `out` stays."""
    return _verdict(F, F.op.multi_all_finite, data, init_output, out, kwargs)


@convenience("contrib.isnan")
def isnan(F: ModuleType, data: Methods) -> Methods:
    """1 where data is NaN and 0 elsewhere."""
    return F.broadcast_not_equal(data, data)


@convenience("contrib.isfinite")
def isfinite(F: ModuleType, data: Methods) -> Methods:
    """1 where data is neither infinite nor NaN, and 0 elsewhere."""
    return F.logical_not(F.elemwise_sub(data, data))


@convenience("contrib.isinf")
def isinf(F: ModuleType, data: Methods) -> Methods:
    """1 where data is infinite, of either sign, and 0 elsewhere."""
    return F.broadcast_equal(isfinite(F, data), isnan(F, data))
