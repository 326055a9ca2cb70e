"""Describing batches, dividing them among contexts and joining the results."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.context import Context
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError
from .._frontend.argument_types import ArrayLike
from .._graph import VARIABLE, upstream
from ..io import DataDesc
from ..ndarray import NDArray
from ..symbol import Symbol
from ._types import (
    Groups,
    InputShapes,
    Source,
)


def described(argument: str, shapes: InputShapes | None, symbol: Symbol) -> list[DataDesc]:
    """DataDescs from DataDescs or (name, shape) pairs. A pair takes the dtype that its variable declares."""
    descs = []
    for item in shapes.items() if isinstance(shapes, dict) else shapes or ():
        if not (
            isinstance(item, (tuple, list))
            and len(item) >= 2
            and isinstance(item[0], str)
            and hasattr(item[1], "__iter__")
        ):
            raise ArgumentTypeError(f"{argument} must be a list like [('data', (32, 3, 224, 224))], got {shapes!r}.")
        if isinstance(item, DataDesc):
            descs.append(resized(item, item.shape))
        else:
            rest: Sequence[Any] = item[2:] or [_declared_dtype(symbol, item[0])]  # the dtype, and perhaps a layout
            descs.append(DataDesc(item[0], tuple(item[1]), *rest))
    return descs


def _declared_dtype(symbol: Symbol, name: str) -> DTypeLike:
    for node in upstream(symbol.handle):
        if node.op == VARIABLE and node.name == name:
            return Symbol(node.outputs).infer_type_partial()[0][0] or np.float32
    return np.float32


def resized(desc: DataDesc, shape: Sequence[int]) -> DataDesc:
    return DataDesc(desc.name, tuple(shape), desc.dtype, desc.layout)


def batch_axis(desc: DataDesc) -> int:
    """The axis that the layout calls N, or -1 for an input that every context gets whole."""
    return int(DataDesc.get_batch_axis(desc.layout))


def output_axes(symbol: Symbol) -> list[int]:
    return [DataDesc.get_batch_axis(output.attr("__layout__")) for output in symbol]


def shares(size: int, loads: Sequence[float]) -> list[slice]:
    """The rows of a batch that each context takes. The last takes what rounding leaves."""
    if size < len(loads):
        raise ArgumentError(f"A batch of {size} cannot be divided among {len(loads)} contexts. Use fewer contexts.")
    edges = [0]
    for later, load in zip(range(len(loads) - 1, 0, -1), loads, strict=False):
        edges.append(min(edges[-1] + max(round(load * size / sum(loads)), 1), size - later))
    return [slice(*pair) for pair in itertools.pairwise([*edges, size])]


def groups_by_context(group2ctxs: Groups, count: int) -> list[dict[str, Context]]:
    """For each copy of the graph, where its `ctx_group`s run: from a list of dicts, or from a dict of lists."""
    if isinstance(group2ctxs, (list, tuple)) and len(group2ctxs) == count:
        return [dict(groups or {}) for groups in group2ctxs]
    if isinstance(group2ctxs, dict | None):
        lists = {name: [x] if isinstance(x, Context) else list(x) for name, x in (group2ctxs or {}).items()}
        if all(len(contexts) in (1, count) for contexts in lists.values()):
            return [{name: contexts[i % len(contexts)] for name, contexts in lists.items()} for i in range(count)]
    raise UsageError(
        f"group2ctxs must be a list of {count} dicts, or a dict with 1 or {count} contexts for each group."
    )


def part(array: NDArray, axis: int, rows: slice) -> NDArray:
    if axis < 0 or rows.stop - rows.start == array.shape[axis]:
        return array
    return array[rows] if axis == 0 else ndarray.slice_axis(array, axis=axis, begin=rows.start, end=rows.stop)


def joined(parts: Sequence[NDArray], axis: int) -> NDArray:
    """The contexts' results as one array, on the first context."""
    if len(parts) == 1 or axis < 0:
        return parts[0]
    whole: NDArray = ndarray.concat(*(x.as_in_context(parts[0].context) for x in parts), dim=axis)
    return whole


def as_arrays(values: ArrayLike | None) -> list[NDArray]:
    """A batch's data or labels as a list of NDArrays."""
    items = [] if values is None else values if isinstance(values, (list, tuple)) else [values]
    return [x if isinstance(x, NDArray) else ndarray.array(x, dtype=getattr(x, "dtype", None)) for x in items]


def labels_of(batch: Any) -> tuple[Any, bool]:
    """The labels of a batch, or of a list with a batch for each context, and which of the two it is."""
    return ([each.label for each in batch], True) if isinstance(batch, list) else (batch.label, False)


def batches(source: Source, limit: int | None, reset: bool) -> Iterator[Any]:
    if isinstance(source, (NDArray, np.ndarray)) or not (isinstance(source, Iterable) or hasattr(source, "next")):
        raise ArgumentTypeError(f"Expected a data iterator such as mx.io.NDArrayIter, got {type(source).__name__}.")
    if reset and hasattr(source, "reset"):
        source.reset()
    return itertools.islice(source if isinstance(source, Iterable) else iter(source.next, None), limit)
