"""Slices, padding, gathering and scattering, and selections whose length depends on the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .axes import in_shape, permuted, replaced
from .elementwise import add, mul, sub
from .sizes import Inexact, Open, Size, along, counted, fixed, number, op, positions, product, quotient, ruler
from .table import Node, converts, folds
from .values import Known, Value

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_FAR = 2**31 - 1  # a bound this large means "to the end"


def cut(x: Symbol, axis: int, begin: int | None, end: int | None, step: int = 1) -> Symbol:
    if step == 1:
        return op("slice_axis", x, axis=axis, begin=begin or 0, end=end)
    rest = [None] * axis
    return op("slice", x, begin=[*rest, begin], end=[*rest, end], step=[*rest, step])


def _slices(n: Node, x: Value, *given: Value | None) -> list[tuple[int, Size, Size, int]]:
    starts, ends, axes, steps = (*given, None, None, None, None)[:4]
    begins = n.entries("starts", starts)
    chosen = n.numbers("axes", axes, range(len(begins)))
    strides = n.numbers("steps", steps, [1] * len(begins))

    def bound(entry: Size | Symbol, axis: int) -> Size:
        if not isinstance(entry, Symbol):
            return entry
        size = number(x.shape[axis], "int64")
        return counted(op("broadcast_minimum", entry + (entry < 0) * size, size))

    slices = zip(map(x.axis, chosen), begins, n.entries("ends", ends), strides, strict=True)
    return [(axis, bound(begin, axis), bound(end, axis), step) for axis, begin, end, step in slices]


def _python_slice(begin: int, end: int, step: int, size: int) -> slice:
    """Going backwards from before the start, ONNX still takes the first element."""
    return slice(max(begin, -size) if step < 0 else begin, end, step)


def _sliced_by_sizes(x: Value, axis: int, begin: Size, end: Size, step: int) -> Value:
    if step < 0:
        raise UnsupportedError("it steps backwards between open sizes")
    size = x.shape[axis]
    if isinstance(end, Open):
        places = positions(size, "int64")
        if begin == 0 and isinstance(size, int):  # a table's first rows, in a form whose shape can be inferred
            within = op("slice", ruler(end), begin=(0,), end=(size,))
        else:
            within = _masked(places, op("broadcast_lesser", places, number(end, "int64")))
        result = op("slice_like", x.sym, along(within, axis, x.rank), axes=(axis,))
        x = Value(result, x.dtype, replaced(x.shape, axis, Open.of(result, axis)))
    else:
        x = sliced(x, axis, 0, end)
    if isinstance(begin, Open) or begin < 0:
        places = positions(x.shape[axis], "int64")
        first = number(begin, "int64") if isinstance(begin, Open) else number(size, "int64") + begin
        result = op("take", x.sym, _masked(places, op("broadcast_greater_equal", places, first)), axis=axis)
        x, begin = Value(result, x.dtype, replaced(x.shape, axis, Open.of(result, axis))), 0
    return sliced(x, axis, begin, _FAR, step)


def sliced(x: Value, axis: int, begin: Size, end: Size, step: int = 1) -> Value:
    size = x.shape[axis]
    if end == size and step > 0:
        end = _FAR
    if begin == 0 and step == 1 and isinstance(end, int) and end >= _FAR:
        return x
    if isinstance(begin, Open) or isinstance(end, Open):
        return _sliced_by_sizes(x, axis, begin, end, step)
    if isinstance(size, int):
        chosen = range(size)[_python_slice(begin, end, step, size)]
        stop = chosen.stop if 0 <= chosen.stop < size else None
        return Value(cut(x.sym, axis, chosen.start, stop, step), x.dtype, replaced(x.shape, axis, len(chosen)))
    rest = [None] * axis  # unlike slice_axis, slice stops at the axis' end
    first, last = ([*rest, None if abs(bound) >= _FAR else bound] for bound in (begin, end))
    result = op("slice", x.sym, begin=first, end=last, step=[*rest, step])
    return Value(result, x.dtype, replaced(x.shape, axis, Open.of(result, axis)))


@converts("Slice")
def slice_(n: Node, x: Value, *bounds: Value | None) -> Value:
    for axis, begin, end, step in _slices(n, x, *bounds):
        x = sliced(x, axis, begin, end, step)
    return x


@folds("Slice")
def fold_slice(n: Node, x: Known, *bounds: Value | None) -> ArrayLike:
    key = [slice(None)] * x.rank
    for axis, begin, end, step in _slices(n, x, *bounds):
        if isinstance(begin, Open) or isinstance(end, Open):
            raise Inexact
        key[axis] = _python_slice(begin, end, step, x.known.shape[axis])
    return x.known[tuple(key)]


@converts("Split")
def split(n: Node, x: Value, lengths: Value | None = None) -> list[Symbol] | list[Value]:
    axis, count = x.axis(n.get("axis", 0)), len(n.outputs)
    sizes, whole = n.counts("split", lengths) if lengths or "split" in n.attrs else [], x.shape[axis]
    even = len(set(sizes)) == 1 if sizes else "num_outputs" not in n.attrs or quotient(whole, count) is not None
    if even:
        return list(op("split", x.sym, num_outputs=count, axis=axis))
    starts: list[Size] = [0]
    for size in (sizes or [(whole + (count - 1)) // count] * count)[:-1]:
        starts.append(starts[-1] + size)
    return [sliced(x, axis, begin, end) for begin, end in zip(starts, [*starts[1:], _FAR], strict=True)]


def padded(x: Value, widths: Sequence[tuple[int, int]], mode: str = "constant", value: float = 0) -> Value:
    """`widths` has what comes before and after each axis. A negative one cuts."""
    for axis, (before, after) in enumerate(widths):
        x = sliced(x, axis, max(-before, 0), after if after < 0 else _FAR)
    widths = [(max(before, 0), max(after, 0)) for before, after in widths]
    flat = [width for pair in widths for width in pair]
    if not any(flat):
        return x
    shape = [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)]
    fits = all(isinstance(size, Open) or max(pair) < size for size, pair in zip(x.shape, widths, strict=True))
    spatial = x.rank in (4, 5) and not any(flat[:4]) and x.dtype.kind == "f" and np.isfinite(value)
    if spatial and (mode in ("constant", "edge") or (mode == "reflect" and fits)):
        return Value(op("pad", x.sym, mode=mode, pad_width=flat, constant_value=value), x.dtype, shape)
    for axis, (before, after) in enumerate(widths):
        if before or after:
            x = _padded_axis(x, axis, number(before), shape[axis], mode, value)
    return x


def _padded_axis(x: Value, axis: int, before: Symbol, length: Size, mode: str, value: float) -> Value:
    data, places = x.sym, sub(positions(length), before)
    if mode == "constant":
        line = op("zeros_like", cut(data, axis, 0, 1)) + value
        data, places = op("concat", line, data, line, dim=axis), places + 1
    elif mode == "reflect":
        last = op("_maximum_scalar", number(x.shape[axis]) - 1, scalar=1)
        places = sub(last, op("abs", sub(op("broadcast_mod", op("abs", places), last * 2), last)))
    result = op("take", data, places, axis=axis, mode="wrap" if mode == "wrap" else "clip")
    return Value(result, x.dtype, replaced(x.shape, axis, length))


@converts("Pad")
def pad(n: Node, x: Value, pads: Value | None = None, value: Value | None = None, axes: Value | None = None) -> Value:
    amounts = n.get("paddings") or n.entries("pads", pads)
    chosen = [x.axis(axis) for axis in n.numbers("axes", axes, range(x.rank))]
    mode, widths = n.get("mode", "constant"), [(0, 0)] * x.rank
    filling = n.get("value", 0) if value is None else n.contents(value, "constant_value").item()
    for axis, before, after in zip(chosen, amounts[: len(chosen)], amounts[len(chosen) :], strict=True):
        if isinstance(before, int) and isinstance(after, int):
            widths[axis] = before, after
        else:
            first, last = (w if isinstance(w, Symbol) else number(w, "int64") for w in (before, after))
            size = number(x.shape[axis], "int64")
            length = counted(first + last + size)
            if mode != "constant":  # it repeats only what a negative width leaves
                x = sliced(x, axis, counted(-first), counted(size + op("_minimum_scalar", last, scalar=0)))
                first = op("_maximum_scalar", first, scalar=0)
            x = _padded_axis(x, axis, op("cast", first, dtype="float32"), length, mode, filling)
    return padded(x, widths, mode, filling)


@converts("Gather")
def gather(n: Node, x: Value, indices: Value) -> Value:
    axis = x.axis(n.get("axis", 0))
    shape = replaced(x.shape, axis, *indices.shape)
    if (index := indices.scalar) is not None and indices.rank <= 1:
        result = cut(x.sym, axis, int(index), int(index) + 1 or None)
    else:
        result = op("take", x.sym, indices.sym, axis=axis, mode="wrap")
    return Value(op("squeeze", result, axis=axis) if shape and not indices.rank else result, x.dtype, shape)


@folds("Gather")
def fold_gather(n: Node, x: Known, indices: Known) -> ArrayLike:
    if not indices.constant:
        raise Inexact
    return np.take(x.known, indices.known, n.get("axis", 0))


def _offsets(x: Value, coordinates: Sequence[Symbol]) -> Symbol:
    """Where coordinates along the leading axes lie, when those axes are one. Negative ones count from the end."""
    offsets = None
    for size, coordinate in zip(x.shape, coordinates, strict=False):
        length = number(size, "int64")
        own = add(coordinate, mul(coordinate < 0, length))
        offsets = own if offsets is None else add(mul(offsets, length), own)
    if offsets is None:
        raise ValueError("its indices are empty")
    return offsets


def _element_offsets(n: Node, x: Value, indices: Value) -> Symbol:
    axis = x.axis(n.get("axis", 0))
    grids = [along(positions(size, "int64"), other, x.rank) for other, size in enumerate(indices.shape)]
    grids[axis] = indices.cast("int64")
    return _offsets(x, grids)


def _row_offsets(x: Value, indices: Value, batch: int = 0) -> tuple[Symbol, Value]:
    """For indices whose last axis holds coordinates: their offsets, and x with a row for each offset."""
    depth, rank = fixed(indices.shape[-1], "the length of an index"), indices.rank
    grids = [along(positions(size, "int64"), axis, rank) for axis, size in enumerate(indices.shape[:batch])]
    grids += [cut(indices.cast("int64"), rank - 1, at, at + 1) for at in range(depth)]
    rows = x.sym
    for _ in range(batch + depth - 1):
        rows = op("reshape", rows, shape=(-3, -2))
    return _offsets(x, grids), Value(rows, x.dtype, (product(x.shape[: batch + depth]), *x.shape[batch + depth :]))


@converts("GatherElements")
def gather_elements(n: Node, x: Value, indices: Value) -> Value:
    return Value(op("take", op("reshape", x.sym, shape=(-1,)), _element_offsets(n, x, indices)), x.dtype, indices.shape)


@converts("GatherND")
def gather_nd(n: Node, x: Value, indices: Value) -> Value:
    offsets, rows = _row_offsets(x, indices, n.get("batch_dims", 0))
    result, shape = op("take", rows.sym, offsets), (*indices.shape[:-1], *rows.shape[1:])
    return Value(op("squeeze", result, axis=indices.rank - 1) if shape else result, x.dtype, shape)


def _scattered(n: Node, x: Value, rows: Value, offsets: Symbol, updates: Value) -> Value:
    n.only(reduction="none")
    offsets = op("reshape", offsets, shape=(-1,))
    new = in_shape(updates, (Open.of(offsets, 0), *rows.shape[1:]))
    return Value(op("reshape_like", op("_contrib_index_copy", rows.sym, offsets, new.sym), x.sym), x.dtype, x.shape)


@converts("ScatterElements Scatter")
def scatter_elements(n: Node, x: Value, indices: Value, updates: Value) -> Value:
    return _scattered(n, x, in_shape(x, [product(x.shape)]), _element_offsets(n, x, indices), updates)


@converts("ScatterND")
def scatter_nd(n: Node, x: Value, indices: Value, updates: Value) -> Value:
    offsets, rows = _row_offsets(x, indices)
    return _scattered(n, x, rows, offsets, updates)


@converts("OneHot")
def one_hot(n: Node, indices: Value, depth: Value, values: Value) -> Value:
    count, axis = int(n.numbers("depth", depth)[0]), indices.axis(n.get("axis", -1), 1)
    whole = indices.cast("int64")
    marks = op("one_hot", whole + (whole < 0) * count, depth=count, dtype=values.stored)
    off, on = (op("broadcast_add", op("zeros_like", marks), cut(values.sym, 0, at, at + 1)) for at in (0, 1))
    result = op("where", marks, on, off)
    last = Value(result if indices.rank else op("reshape", result, shape=(-1,)), values.dtype, (*indices.shape, count))
    return permuted(last, [*range(axis), indices.rank, *range(axis, indices.rank)])


@converts("Trilu")
def trilu(n: Node, x: Value, k: Value | None = None) -> Symbol:
    rows, columns = (positions(size, "int64") for size in x.shape[-2:])
    diagonals = sub(columns, op("expand_dims", rows, axis=1))
    test = "broadcast_greater_equal" if n.get("upper", 1) else "broadcast_lesser_equal"
    keep, zeros = op(test, diagonals, number(0, "int64") if k is None else k.sym), op("zeros_like", x.sym)
    return op("where", add(op("cast", keep, dtype=x.stored), zeros), x.sym, zeros)


def _masked(x: Symbol, mask: Symbol) -> Symbol:
    return op("_contrib_boolean_mask", x, mask)


@converts("NonZero")
def non_zero(n: Node, x: Value) -> Symbol:
    if not x.rank:
        raise UnsupportedError("MXNet has no empty arrays")
    places = op("reshape", op("_contrib_index_array", x.sym), shape=(-1, x.rank))
    return op("transpose", _masked(places, op("reshape", x.sym != 0, shape=(-1,))))


@converts("Compress")
def compress(n: Node, x: Value, condition: Value) -> Symbol:
    places = _masked(positions(condition.shape[0], "int64"), condition.sym)
    if "axis" in n.attrs:
        return op("take", x.sym, places, axis=x.axis(n.attrs["axis"]))
    return op("take", op("reshape", x.sym, shape=(-1,)), places)


@converts("Unique")
def unique(n: Node, x: Value) -> Symbol:
    n.only(sorted=1, axis=None)
    ordered = op("sort", op("reshape", x.sym, shape=(-1,)))
    places = positions(product(x.shape), "int64")
    changes = op("cast", op("broadcast_not_equal", ordered, op("take", ordered, places - 1)), dtype="int64")
    return _masked(ordered, changes + (places == 0))


@converts("TopK")
def top_k(n: Node, x: Value, k: Value | None = None) -> list[Value]:
    axis = x.axis(n.get("axis", -1))
    count = n.attrs["k"] if k is None else n.counts("k", k)[0]
    attrs = {"axis": axis, "is_ascend": not n.get("largest", 1), "ret_typ": "both", "dtype": "int64"}
    both = list(op("topk", x.sym, k=0 if isinstance(count, Open) else count, **attrs))
    if isinstance(count, Open):
        both = [op("slice_like", part, along(ruler(count), axis, x.rank), axes=(axis,)) for part in both]
    shape = replaced(x.shape, axis, count)
    return [Value(both[0], x.dtype, shape), Value(both[1], "int64", shape)]


@converts("NonMaxSuppression")
def non_max_suppression(
    n: Node,
    boxes: Value,
    scores: Value,
    most: Value | None = None,
    overlap: Value | None = None,
    least: Value | None = None,
) -> Symbol:
    """box_nms gets rows of (mark, box, image, class, index), best first. It moves the survivors to the front."""
    if most is None:
        raise UnsupportedError("without max_output_boxes_per_class it selects nothing, and MXNet has no empty arrays")
    first, second = cut(boxes.sym, 2, 0, 2), cut(boxes.sym, 2, 2, 4)
    if n.get("center_point_box"):
        first, second = first - second / 2, first + second / 2
    corners = op("concat", op("broadcast_minimum", first, second), op("broadcast_maximum", first, second), dim=2)
    column = op("expand_dims", scores.sym, axis=3)
    corners = add(op("expand_dims", corners, axis=1), op("zeros_like", column))
    rows = op("concat", column, corners, op("cast", op("_contrib_index_array", scores.sym), dtype="float32"), dim=3)
    threshold = 0.0 if overlap is None else n.contents(overlap, "iou_threshold").item()
    floor = -3e38 if least is None else n.contents(least, "score_threshold").item()
    kept = op(
        "_contrib_box_nms", rows, overlap_thresh=max(threshold, 1e-30), valid_thresh=floor, coord_start=1, score_index=0
    )
    places = op("cast", cut(kept, 3, 5, 8), dtype="int64")
    early = op("broadcast_lesser", along(positions(scores.shape[2], "int64"), 2, 4), most.sym)
    chosen = mul(cut(places, 3, 2, 3) >= 0, early)
    return _masked(op("reshape", places, shape=(-1, 3)), op("reshape", chosen, shape=(-1,)))
