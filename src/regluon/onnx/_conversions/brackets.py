"""x[key], x[key] = value, and the operators that replace a slice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._ops.brackets import ARRAY, spelled_out
from ..._ops.registry import Attrs
from .._arrays import arange, expand, flat, reshape, select, sliced, squeeze, stack, transpose, unsqueeze
from .._library import INT64
from .._table import converts
from .._terms import Dim, Scalar, Term, cast, op, pinned
from .axes import region


def indexed(x: Term, arrays: Sequence[Term], key: tuple[Any, ...]) -> Term:
    key = spelled_out(key, x.ndim)
    x = unsqueeze(x, *(axis for axis, entry in enumerate(key) if entry is None))
    x = sliced(x, {axis: (*entry[:2], pinned(entry[2])) for axis, entry in enumerate(key) if type(entry) is tuple})
    axes = [axis for axis, entry in enumerate(key) if entry is not None and type(entry) is not tuple]
    if not arrays:
        for axis in reversed(axes):
            x = select(x, axis, key[axis])
        return x
    pending = iter(arrays)
    indices = [cast(next(pending) if key[axis] == ARRAY else key[axis], INT64) for axis in axes]
    if len(axes) == 1:
        return select(x, axes[0], indices[0])
    shape = sum(indices[1:], indices[0]).shape
    front = transpose(x, axes + [axis for axis in range(x.ndim) if axis not in axes])
    found = op("GatherND", front, stack([expand(index, shape) for index in indices], -1))
    if axes[-1] - axes[0] >= len(axes):  # as in NumPy, indices that are apart put their axes first
        return found
    end = len(shape) + axes[0]
    return transpose(found, [*range(len(shape), end), *range(len(shape)), *range(end, found.ndim)])


def _fitted(source: Term, shape: Sequence[Dim]) -> Term:
    return expand(squeeze(source, *range(source.ndim - len(shape))), shape)


def stored(target: Term, source: Scalar, arrays: Sequence[Term], key: tuple[Any, ...]) -> Term:
    """A copy of target, with source at the places that target[key] would read."""
    source = cast(source, target.dtype)
    if all(entry == (None, None, None) for entry in spelled_out(key, target.ndim)):
        return _fitted(source, target.shape)
    places = indexed(reshape(arange(math.prod(target.shape)), target.shape), arrays, key)
    return reshape(op("ScatterElements", flat(target), flat(places), flat(_fitted(source, places.shape))), target.shape)


converts("getitem", live="key")(lambda a, x, *arrays: indexed(x, arrays, a.key))
converts("setitem", live="key")(lambda a, x, source, *arrays: stored(x, source, arrays, a.key))
converts("setitem_scalar", live="key scalar")(lambda a, x, *arrays: stored(x, a.scalar, arrays, a.key))
converts("assign")(lambda a, x, source: _fitted(source, x.shape))


@converts("_slice_assign _slice_assign_scalar", live="begin end scalar")
def slice_assign(a: Attrs, x: Term, source: Term | None = None) -> Term:
    return stored(x, a.scalar if source is None else source, [], tuple(region(a).values()))
