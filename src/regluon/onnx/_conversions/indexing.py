"""Operators that read or write the elements that an array selects."""

from __future__ import annotations

import math
from typing import Any

from ..._ops.registry import Attrs
from .._arrays import (
    aligned,
    arange,
    clip,
    equal,
    expand,
    fill_where,
    flat,
    full,
    minimum,
    moveaxis,
    replaced,
    reshape,
    select,
    squeeze,
    stack,
    truth,
    unsqueeze,
)
from .._library import INT64
from .._table import converts
from .._terms import Dim, Term, cast, op, pinned, where
from .axes import flipped


def _indices(indices: Term, size: Dim, mode: str = "clip") -> Term:
    whole = cast(indices, INT64)
    return whole if mode == "raise" else whole % size if mode == "wrap" else clip(whole, 0, size - 1)


@converts("take")
def take(a: Attrs, x: Term, indices: Term) -> Term:
    return select(x, a.axis, _indices(indices, x.shape[a.axis], a.mode))


@converts("Embedding _contrib_SparseEmbedding")
def embedding(a: Attrs, indices: Term, weight: Term) -> Term:
    return select(weight, 0, _indices(indices, a.input_dim))


def picked(x: Term, index: Term, axis: int, mode: str = "clip") -> Term:
    """One element from each line along an axis, which stays with size 1."""
    chosen = _indices(index, x.shape[axis], mode)
    return op("GatherElements", x, unsqueeze(chosen, axis) if chosen.ndim < x.ndim else chosen, axis=axis)


@converts("pick")
def pick(a: Attrs, x: Term, index: Term) -> Term:
    found = picked(x, index, a.axis, a.mode)
    return found if a.keepdims else squeeze(found, a.axis)


@converts("batch_take")
def batch_take(a: Attrs, x: Term, indices: Term) -> Term:
    return reshape(picked(reshape(x, [-1, x.shape[-1]]), flat(indices), 1), indices.shape)


def _marks(indices: Term, depth: Dim) -> Term:
    """ONNX's OneHot would count a negative index from the end."""
    return equal(unsqueeze(cast(indices, INT64), -1), arange(depth))


@converts("one_hot", live="depth")
def one_hot(a: Attrs, indices: Term) -> Term:
    return where(_marks(indices, a.depth), cast(a.on_value, a.dtype), cast(a.off_value, a.dtype))


converts("_onehot_encode")(lambda a, indices, like: _marks(indices, like.shape[1]))
converts("fill_element_0index")(lambda a, x, values, at: where(_marks(at, x.shape[1]), unsqueeze(values, 1), x))


def _coordinates(indices: Term) -> Term:
    """With the coordinates last. Their number sets the rank of the result."""
    return moveaxis(reshape(cast(indices, INT64), replaced(indices.shape, 0, pinned(indices.shape[0]))), 0, -1)


converts("gather_nd")(lambda a, x, indices: op("GatherND", x, _coordinates(indices)))
converts("_scatter_set_nd", live="shape")(lambda a, x, values, at: op("ScatterND", x, _coordinates(at), values))
converts("_contrib_index_copy")(lambda a, x, at, rows: op("ScatterND", x, unsqueeze(cast(at, INT64), 1), rows))


@converts("scatter_nd", live="shape")
def scatter_nd(a: Attrs, values: Term, indices: Term) -> Term:
    return op("ScatterND", full(a.shape, 0, values.dtype), _coordinates(indices), values)


@converts("_contrib_boolean_mask")
def boolean_mask(a: Attrs, x: Term, mask: Term) -> Term:
    return op("Compress", x, truth(mask), axis=a.axis, shape=replaced(x.shape, a.axis, None))


@converts("_contrib_index_array")
def index_array(a: Attrs, x: Term) -> Term:
    axes = range(x.ndim) if a.axes is None else [axis % x.ndim for axis in a.axes]
    return stack([expand(aligned(arange(x.shape[axis]), axis, x.ndim), x.shape) for axis in axes], -1)


@converts("_ravel_multi_index", live="shape")
def ravel(a: Attrs, x: Term) -> Any:
    return sum(select(cast(x, INT64), 0, axis) * math.prod(a.shape[axis + 1 :]) for axis in range(len(a.shape)))


@converts("_unravel_index", live="shape")
def unravel(a: Attrs, x: Term) -> Term:
    rest, rows = cast(x, INT64), []
    for size in a.shape[:0:-1]:
        quotient = rest / size
        rows.append(rest - quotient * size)
        rest = quotient
    return stack([rest, *rows[::-1]], 0)


def _times(a: Attrs, x: Term, lengths: Term) -> tuple[Term, Term]:
    """Each position's time and its sequence's length, to broadcast over the first two axes."""
    return unsqueeze(arange(x.shape[a.axis]), 1 - a.axis), unsqueeze(cast(lengths, INT64), a.axis)


def _at_times(x: Term, times: Term, axis: int) -> Term:
    shape = replaced(x.shape, axis, times.shape[axis])
    return op("GatherElements", x, expand(aligned(times, 0, x.ndim), shape), axis=axis)


@converts("SequenceMask")
def sequence_mask(a: Attrs, x: Term, lengths: Term | None = None) -> Term:
    if lengths is None:
        return x
    steps, ends = _times(a, x, lengths)
    return fill_where(steps >= ends, a.value, x)


@converts("SequenceLast")
def sequence_last(a: Attrs, x: Term, lengths: Term | None = None) -> Term:
    if lengths is None:
        return select(x, a.axis, -1)
    ends = _times(a, x, lengths)[1]
    return squeeze(fill_where(ends < 1, 0, _at_times(x, clip(ends - 1, 0, x.shape[a.axis] - 1), a.axis)), a.axis)


@converts("SequenceReverse")
def sequence_reverse(a: Attrs, x: Term, lengths: Term | None = None) -> Term:
    if lengths is None:
        return flipped(x, [a.axis])
    steps, ends = _times(a, x, lengths)
    ends = minimum(ends, x.shape[a.axis])
    return _at_times(x, where(steps < ends, ends - 1 - steps, steps), a.axis)
