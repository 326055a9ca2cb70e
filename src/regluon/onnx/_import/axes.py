"""Shapes, the arrangement of axes, and arrays that are made from nothing."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .elementwise import add, mul
from .files import dtype_of
from .sizes import (
    Inexact,
    Open,
    Shape,
    Size,
    counted,
    filled,
    fixed,
    number,
    op,
    positions,
    product,
    quotient,
    reshaped,
)
from .table import Node, converts, folds
from .values import Known, Value, stored

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def in_shape(x: Value, shape: Sequence[Size]) -> Value:
    return Value(reshaped(x.sym, x.shape, shape), x.dtype, shape)


def permuted(x: Value, order: Sequence[int]) -> Value:
    if list(order) == list(range(x.rank)):
        return x
    return Value(op("transpose", x.sym, axes=list(order)), x.dtype, [x.shape[axis] for axis in order])


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@converts("Constant")
def constant(n: Node) -> Value:
    ((name, contents),) = n.attrs.items()
    if name == "sparse_value":
        raise UnsupportedError("sparse constants are not read")
    dtype = (
        contents.dtype if name == "value" else "float32" if "float" in name else "int64" if "int" in name else object
    )
    return Known(contents, dtype, n.weights, n.outputs[0])


@converts("Shape")
def shape(n: Node, x: Value) -> Value:
    return n.constant(np.array(x.shape[n.get("start", 0) : n.get("end")], object), "int64")


@converts("Size")
def size(n: Node, x: Value) -> Value:
    return n.constant(np.array(product(x.shape), object), "int64")


def _or_kept(entry: Size | Symbol, old: Shape) -> Size | Symbol:
    """A 0 keeps the old size."""
    if isinstance(entry, Symbol):
        return entry + (entry == 0) * number(old[0], "int64") if old else entry
    return old[0] if entry == 0 else entry


def _target(n: Node, x: Value, shape: Value | None) -> list[Size]:
    """The new sizes, with -1 left only for one that no arithmetic gives."""
    entries = n.entries("shape", shape)
    if not n.get("allowzero"):
        entries = [_or_kept(entry, x.shape[axis : axis + 1]) for axis, entry in enumerate(entries)]
    sizes = [-1 if isinstance(entry, Symbol) else entry for entry in entries]
    if sizes.count(-1) > 1:
        if not any(isinstance(entry, Symbol) for entry in entries):
            raise ValueError("only one size can be -1")
        numbers = op("concat", *(e if isinstance(e, Symbol) else number(e, "int64") for e in entries), dim=0)
        numbers = numbers + mul(numbers < 0, op("size_array", x.sym) / op("abs", op("prod", numbers)) + 1)
        found = n.counts("shape", Value(numbers, "int64", [len(sizes)]))
        return [found[axis] if size == -1 else size for axis, size in enumerate(sizes)]
    if -1 in sizes:
        missing = quotient(product(x.shape), product([size for size in sizes if size != -1]))
        sizes[sizes.index(-1)] = -1 if missing is None else missing
    counts = product(x.shape), product([size for size in sizes if size != -1])
    if counts[0] != counts[1] and not any(isinstance(count, Open) for count in counts):
        raise ValueError(f"an array of the shape {x.shape} cannot have the shape {tuple(sizes)}")
    return sizes


@converts("Reshape")
def reshape(n: Node, x: Value, shape: Value | None = None) -> Symbol | Value:
    if x.declared is None:
        return op("reshape", x.sym, shape=n.numbers("shape", shape))
    sizes = _target(n, x, shape)
    if 0 in sizes:
        return n.constant(np.zeros([fixed(size, "an empty array's size") for size in sizes]), x.dtype)
    # A -1 of the file's stays if it can, so that a model whose batch is fixed only by its declaration takes others.
    written = n.sizes("shape", shape) if shape is None or shape.known is not None else sizes
    loose = [-1 if old == -1 and isinstance(new, int) else new for old, new in zip(written, sizes, strict=True)]
    result = reshaped(x.sym, x.shape, sizes if any(isinstance(size, Open) for size in sizes) else loose)
    return Value(result, x.dtype, [Open.of(result, axis) if size == -1 else size for axis, size in enumerate(sizes)])


@folds("Reshape")
def fold_reshape(n: Node, x: Known, shape: Value | None = None) -> ArrayLike:
    return x.known.reshape(_plain(_target(n, x, shape)))


def _plain(sizes: Sequence[Size]) -> list[int]:
    if any(isinstance(size, Open) for size in sizes):
        raise Inexact
    return [size for size in sizes if not isinstance(size, Open)]


@converts("Flatten")
def flatten(n: Node, x: Value) -> Symbol | Value:
    axis = n.get("axis", 1)
    if x.declared is None and axis == 1:
        return op("flatten", x.sym)
    rows, columns = product(x.shape[:axis]), product(x.shape[axis:])
    if axis == 1:
        return Value(op("flatten", x.sym), x.dtype, (rows, columns))
    return in_shape(x, (rows, columns))


@converts("Squeeze")
def squeeze(n: Node, x: Value, axes: Value | None = None) -> Value:
    chosen = n.numbers("axes", axes)
    # Without axes, an open one is taken not to be 1. The number of axes could not be known otherwise.
    gone = [x.axis(axis) for axis in chosen] if chosen else [axis for axis, size in enumerate(x.shape) if size == 1]
    left = [size for axis, size in enumerate(x.shape) if axis not in gone]
    if not gone:
        return x
    return Value(op("squeeze", x.sym, axis=gone) if left else op("reshape", x.sym, shape=(1,)), x.dtype, left)


@folds("Squeeze")
def fold_squeeze(n: Node, x: Known, axes: Value | None = None) -> ArrayLike:
    return x.known.squeeze(tuple(n.numbers("axes", axes) or ()) or None)


@converts("Unsqueeze")
def unsqueeze(n: Node, x: Value, axes: Value | None = None) -> Value:
    chosen = n.numbers("axes", axes)
    result, sizes = x.sym, list(x.shape)
    for axis in sorted(x.axis(axis, len(chosen)) for axis in chosen):
        result = op("expand_dims", result, axis=axis) if sizes else result
        sizes.insert(axis, 1)
    return Value(result, x.dtype, sizes)


@folds("Unsqueeze")
def fold_unsqueeze(n: Node, x: Known, axes: Value | None = None) -> ArrayLike:
    return np.expand_dims(x.known, tuple(n.numbers("axes", axes)))


@converts("Transpose")
def transpose(n: Node, x: Value) -> Symbol:
    return op("transpose", x.sym, axes=n.get("perm", ()))


@folds("Transpose")
def fold_transpose(n: Node, x: Known) -> ArrayLike:
    return x.known.transpose(n.get("perm"))


@converts("Concat")
def concat(n: Node, *parts: Value) -> Symbol | Value:
    parts = tuple(part for part in parts if 0 not in (part.declared or ())) or parts
    if any(part.declared is None for part in parts):
        return op("concat", *(part.sym for part in parts), dim=n.get("axis", 1))
    axis = parts[0].axis(n.get("axis", 1))
    result = op("concat", *(part.sym for part in parts), dim=axis)
    columns = list(zip(*(part.shape for part in parts), strict=True))
    sizes = tuple(next((size for size in column if isinstance(size, int)), column[0]) for column in columns)
    total = Open.of(result, axis) if any(isinstance(size, Open) for size in columns[axis]) else sum(columns[axis])
    joined = Value(result, parts[0].dtype, replaced(sizes, axis, total))
    joined.parts = parts if joined.rank == 1 else ()
    return joined


@folds("Concat")
def fold_concat(n: Node, *parts: Known) -> ArrayLike:
    return np.concatenate([part.known for part in parts], n.get("axis", 1))


def expanded(x: Value, sizes: Sequence[Size]) -> Value:
    rank = max(x.rank, len(sizes))
    own, wanted = (1,) * (rank - x.rank) + x.shape, (1,) * (rank - len(sizes)) + tuple(sizes)
    # An open size may turn out to be 1, and broadcast.
    growth = [
        1 if new == old or (isinstance(old, int) and old != 1) else new for old, new in zip(own, wanted, strict=True)
    ]
    if rank == x.rank and all(size == 1 for size in growth):
        return x
    result = add(x.sym, filled(growth, 0, x.stored))
    return Value(
        result,
        x.dtype,
        [
            old if new == 1 else new if old == 1 or isinstance(new, int) else Open.of(result, axis)
            for axis, (old, new) in enumerate(zip(own, growth, strict=True))
        ],
    )


@converts("Expand")
def expand(n: Node, x: Value, shape: Value) -> Value:
    return expanded(x, n.counts("shape", shape))


@converts("Tile")
def tile(n: Node, x: Value, repeats: Value) -> Symbol | Value:
    counts = n.counts("repeats", repeats)
    result = op("tile", x.sym, reps=[1 if isinstance(count, Open) else count for count in counts])
    sizes = tuple(size * (1 if isinstance(count, Open) else count) for size, count in zip(x.shape, counts, strict=True))
    for axis, count in enumerate(counts):
        if isinstance(count, Open):
            spread = Value(op("expand_dims", result, axis=axis), x.dtype, replaced(sizes, axis, 1, sizes[axis]))
            copies = expanded(spread, [count, *[1] * (x.rank - axis)])
            result = op("reshape", copies.sym, shape=[*[0] * axis, -3, -2])
            sizes = replaced(sizes, axis, sizes[axis] * count)
    return Value(result, x.dtype, sizes)


def _shuffled(data: Symbol, rows: int, columns: int) -> Symbol:
    """The channels, laid out as a table by rows and read by columns."""
    table = op("reshape", data, shape=(0, -4, rows, columns, -2))
    return op("reshape", op("swapaxes", table, dim1=1, dim2=2), shape=(0, -3, -2))


@converts("DepthToSpace")
def depth_to_space(n: Node, x: Value) -> Symbol:
    block, data = n.attrs["blocksize"], x.sym
    if n.get("mode", "DCR") == "CRD":
        data = _shuffled(data, -1, block**2)
    return op("depth_to_space", data, block_size=block)


@converts("SpaceToDepth")
def space_to_depth(n: Node, x: Value) -> Symbol:
    block = n.attrs["blocksize"]
    data = op("space_to_depth", x.sym, block_size=block)
    if n.get("mode", "DCR") == "CRD":
        data = _shuffled(data, block**2, -1)
    return data


@converts("ConstantOfShape")
def constant_of_shape(n: Node, shape: Value) -> Value:
    value, sizes = n.get("value", np.zeros(1, "float32")), n.counts("shape", shape)
    if 0 in sizes:
        return n.constant(np.zeros([size if isinstance(size, int) else 1 for size in sizes]), value.dtype)
    single = n.constant(value.reshape(()), value.dtype)
    if single.scalar is None or not math.isfinite(single.scalar):
        return expanded(single, sizes)
    return Value(filled(sizes, single.scalar, single.stored), value.dtype, sizes)


@converts("Range")
def range_(n: Node, start: Value, limit: Value, delta: Value) -> Value:
    count = None
    if all(x.constant or x.known is not None for x in (start, limit, delta)):
        first, end, step = (n.contents(x, "bounds").item() for x in (start, limit, delta))
        if start.constant and limit.constant and delta.constant:
            count = max(math.ceil((end - first) / step), 0)
        elif start.constant and delta.constant and step > 0 and float(step).is_integer():
            with contextlib.suppress(Inexact):
                count = (end - first + (step - 1)) // int(step)
    if count is None:
        steps = (limit.cast("float64") - start.cast("float64")) / delta.cast("float64")
        count = counted(op("cast", op("ceil", steps), dtype="int64"))
    if count == 0:
        return n.constant([], start.dtype)
    return Value(add(mul(positions(count, start.stored), delta.sym), start.sym), start.dtype, [count])


@converts("RandomNormal RandomUniform RandomNormalLike RandomUniformLike")
def random(n: Node, like: Value | None = None) -> Symbol:
    dtype = stored(dtype_of(n.get("dtype", 1))) if like is None or "dtype" in n.attrs else like.stored
    if "Normal" in n.kind:
        name, attrs = "_random_normal", {"loc": n.get("mean", 0.0), "scale": n.get("scale", 1.0)}
    else:
        name, attrs = "_random_uniform", {"low": n.get("low", 0.0), "high": n.get("high", 1.0)}
    if like is None:
        return op(name, shape=n.attrs["shape"] or [1], dtype=dtype, **attrs)
    return op(f"{name}_like", like.cast(dtype), **attrs)


@converts("Multinomial")
def multinomial(n: Node, logits: Value) -> Symbol:
    count, dtype = n.get("sample_size", 1), stored(dtype_of(n.get("dtype", 6)))
    draws = op("_sample_multinomial", op("softmax", logits.sym, axis=-1), shape=(count,), dtype="int32")
    return op("cast", op("reshape", draws, shape=(-1, count)), dtype=dtype)
