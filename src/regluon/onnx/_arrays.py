"""NumPy-like functions on Terms, which the conversions are written in. Sizes may be ints or Terms throughout."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ._library import BOOL, DOUBLE, FLOAT, HALF, INT64
from ._terms import Dim, Scalar, Term, alike, binary, builder, cast, const, derived, is_int, is_static, op, same, where

_FAR = 2**63 - 1


def equal(left: Scalar, right: Scalar) -> Any:
    return left == right if is_static(left, right) else binary("Equal", left, right)


def maximum(left: Scalar, right: Scalar) -> Any:
    return binary("Max", left, right) if isinstance(left, Term) or isinstance(right, Term) else max(left, right)


def minimum(left: Scalar, right: Scalar) -> Any:
    return binary("Min", left, right) if isinstance(left, Term) or isinstance(right, Term) else min(left, right)


def clip(x: Scalar, low: Scalar, high: Scalar) -> Any:
    return minimum(maximum(x, low), high)


def truth(x: Term) -> Term:
    return cast(x, BOOL)


def widened(x: Term) -> Term:
    return cast(x, FLOAT) if x.dtype is HALF else x


def floating(x: Term) -> Term:
    return x if x.dtype.is_floating_point else cast(x, DOUBLE)


def real(number: Scalar) -> Any:
    """A size that is ready for true division."""
    return floating(number) if isinstance(number, Term) else float(number)


def trunc(x: Term) -> Term:
    return where(x < 0, op("Ceil", x), op("Floor", x))


def vector(numbers: Sequence[Any], dtype: torch.dtype = INT64) -> Term:
    parts: list[Term] = []
    for static, group in itertools.groupby(numbers, is_static):
        run = list(group)
        parts += [const(run, dtype)] if static else [unsqueeze(cast(number, dtype), 0) for number in run]
    return concat(parts, 0) if parts else const([], dtype)


def _left_over(source: Sequence[Dim], others: Sequence[Dim]) -> Dim:
    """The size that -1 stands for. Equal sizes cancel, so it is often an int where they are not."""
    remaining, divisors = list(source), []
    for size in others:
        match = next((at for at, own in enumerate(remaining) if same(own, size)), None)
        if match is None:
            divisors.append(size)
        else:
            del remaining[match]
    known, divisor = math.prod(filter(is_static, remaining)), math.prod(divisors)
    if is_static(divisor) and known % (divisor or 1) == 0:
        return math.prod(size for size in remaining if not is_static(size)) * (known // (divisor or 1))
    return math.prod(remaining) // maximum(divisor, 1)


def reshape(x: Term, shape: Sequence[Dim]) -> Term:
    """One size may be -1."""
    sizes = [_left_over(x.shape, [*shape[:at], *shape[at + 1 :]]) if is_int(n, -1) else n for at, n in enumerate(shape)]
    if x.shape is not None and len(sizes) == x.ndim and all(map(same, sizes, x.shape)):
        return x
    if x.array is not None and is_static(*sizes):
        return derived(x, x.array.reshape(sizes))
    kept = [x.shape is not None and at < x.ndim and size is x.shape[at] for at, size in enumerate(sizes)]
    codes = [size if is_static(size) else 0 if keep else None for size, keep in zip(sizes, kept, strict=True)]
    asked = [at for at, size in enumerate(shape) if is_int(size, -1)]
    unknown = [at for at, code in enumerate(codes) if code is None]
    if (not unknown or unknown == asked) and not any(is_int(size, 0) for size in sizes):
        return op("Reshape", x, vector([-1 if code is None else code for code in codes]), shape=sizes)
    return op("Reshape", x, vector(sizes), allowzero=1, shape=sizes)


def flat(x: Term) -> Term:
    return reshape(x, [-1])


def unsqueeze(x: Term, *axes: int) -> Term:
    if x.array is not None:
        return derived(x, np.expand_dims(x.array, axes))
    return op("Unsqueeze", x, vector(axes)) if axes else x


def squeeze(x: Term, *axes: int) -> Term:
    return op("Squeeze", x, vector(axes)) if axes else x


def aligned(x: Term, axis: int, rank: int) -> Term:
    """x with axes of size 1 after its own, so that it broadcasts from `axis` of an array of this rank."""
    return unsqueeze(x, *range(x.ndim, rank - axis))


def transpose(x: Term, order: Sequence[int]) -> Term:
    order = [axis % x.ndim for axis in order]
    if order == sorted(order):
        return x
    return op("Transpose", x, perm=order) if x.array is None else derived(x, x.array.transpose(order))


def moveaxis(x: Term, source: int, target: int) -> Term:
    order = list(range(x.ndim))
    order.insert(target % x.ndim, order.pop(source))
    return transpose(x, order)


def transposed(x: Term, wanted: bool = True) -> Term:
    """The matrices in the last two axes."""
    return moveaxis(x, -1, -2) if wanted else x


def concat(parts: Sequence[Term], axis: int) -> Term:
    if len(parts) == 1:
        return parts[0]
    if all(part.array is not None for part in parts):
        return derived(parts[0], np.concatenate([part.array for part in parts], axis))
    return op("Concat", *parts, axis=axis)


def stack(parts: Sequence[Term], axis: int) -> Term:
    return concat([unsqueeze(part, axis) for part in parts], axis)


def select(x: Term, axis: int, index: Dim) -> Term:
    return op("Gather", x, cast(index, INT64), axis=axis)


def sliced(x: Term, bounds: dict[int, tuple[Any, Any, int | None]]) -> Term:
    """x with a (start, stop, step) on some of its axes, by Python's rules. Steps are ints or None."""
    shape, rows = list(x.shape), []
    for axis, (start, stop, step) in bounds.items():
        size, step = shape[axis], step or 1
        if step == 1 and (start is None or is_int(start, 0)) and (stop is None or same(stop, size)):
            continue
        if is_static(size, start, stop):
            taken = range(size)[start:stop:step]
            shape[axis] = len(taken)
            start, stop = (taken.start, None if taken.stop < 0 else taken.stop) if taken else (0, 0)
        else:
            shape[axis] = None
            if step < 0 and start is not None:  # from before the first element, ONNX would still take that one
                stop = where(start < -size, size, -_FAR if stop is None else stop)
        first, last = (0, _FAR) if step > 0 else (-1, -_FAR)
        rows.append((first if start is None else start, last if stop is None else stop, axis, step))
    if not rows:
        return x
    if x.array is not None and is_static(*itertools.chain(*rows)):
        index = {axis % x.ndim: slice(start, stop, step) for start, stop, axis, step in rows}
        return derived(x, x.array[tuple(index.get(axis, slice(None)) for axis in range(x.ndim))])
    return op("Slice", x, *map(vector, zip(*rows, strict=True)), shape=shape)


def narrow(x: Term, axis: int, start: Dim, length: Dim) -> Term:
    """A part that is known to lie within the axis."""
    part = sliced(x, {axis: (start, start + length, 1)})
    if part is not x and part.array is None:
        builder().set_shape(part, replaced(part.shape, axis, length))
    return part


def replaced(shape: Sequence[Dim], axis: int, *sizes: Dim | None) -> list[Any]:
    axis %= len(shape)
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def expand(x: Term, shape: Sequence[Dim]) -> Term:
    if x.ndim == len(shape) and all(map(same, x.shape, shape)):
        return x
    return op("Expand", x, vector(shape), shape=shape)


def full(shape: Sequence[Dim], value: Scalar, dtype: torch.dtype) -> Term:
    return expand(cast(value, dtype), shape)


def arange(count: Dim, dtype: torch.dtype = INT64) -> Term:
    if not isinstance(count, Term) and count <= 1024:
        return const(np.arange(count, dtype=np.int64), dtype)
    return cast(op("Range", 0, count, 1, shape=[count]), dtype)


def pad_end(x: Term, axis: int, size: Dim, value: Scalar) -> Term:
    """x, filled up to a size."""
    filler = full(replaced(x.shape, axis, size - x.shape[axis]), value, x.dtype)
    return op("Concat", x, filler, axis=axis, shape=replaced(x.shape, axis, size))


def reduce(kind: str, x: Term, axes: Sequence[int], keepdims: bool = False) -> Term:
    """`kind` is Sum, Max or the like. Without axes, nothing is reduced."""
    if not axes:
        x, axes, keepdims = unsqueeze(x, 0), [0], False
    axes = [axis % x.ndim for axis in axes]  # ONNX Runtime ignores a negative axis of an empty array
    if kind == "Sum":
        return op("ReduceSum", x, vector(axes), keepdims=int(keepdims))
    return op(f"Reduce{kind}", x, axes=axes, keepdims=int(keepdims))


def count(mask: Term, axis: int) -> Term:
    return reduce("Sum", cast(mask, INT64), [axis])


def softmax(x: Term, axis: int) -> Term:
    return op("Softmax", x, axis=axis)


def fill_where(mask: Term, value: Scalar, x: Term) -> Term:
    """x, with a value where a mask over its leading axes is true."""
    return where(aligned(mask, 0, x.ndim), cast(value, x.dtype), x)


def hypot(left: Scalar, right: Scalar) -> Term:
    left, right = (cast(x, DOUBLE) for x in alike(left, right))
    return op("Sqrt", left * left + right * right)
