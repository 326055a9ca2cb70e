"""Reductions, and what else works along axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...symbol import Symbol
from .elementwise import div, sub
from .sizes import Inexact, along, number, op, positions, product
from .table import Node, converts, folds
from .values import Known, Value

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_Reduce = Callable[[str, Symbol], Symbol]


def _log_sum_exp(reduce: _Reduce, x: Symbol, axes: Sequence[int]) -> Symbol:
    top = op("BlockGrad", op("max", x, axis=axes, keepdims=True))
    top = op("where", top - top == 0, top, op("zeros_like", top))  # an infinite one would give NaN
    return op("log", reduce("sum", op("exp", sub(x, top)))) + reduce("sum", top)


_REDUCTIONS: dict[str, Callable[[_Reduce, Symbol, Sequence[int]], Symbol]] = {
    "ReduceSum": lambda reduce, x, _: reduce("sum", x),
    "ReduceMean": lambda reduce, x, _: reduce("mean", x),
    "ReduceMax": lambda reduce, x, _: reduce("max", x),
    "ReduceMin": lambda reduce, x, _: reduce("min", x),
    "ReduceProd": lambda reduce, x, _: reduce("prod", x),
    "ReduceL1": lambda reduce, x, _: reduce("sum", op("abs", x)),
    "ReduceL2": lambda reduce, x, _: op("sqrt", reduce("sum", op("square", x))),
    "ReduceSumSquare": lambda reduce, x, _: reduce("sum", op("square", x)),
    "ReduceLogSum": lambda reduce, x, _: op("log", reduce("sum", x)),
    "ReduceLogSumExp": _log_sum_exp,
}


@converts(" ".join(_REDUCTIONS))
def reduction(n: Node, x: Value, axes: Value | None = None) -> Symbol | Value:
    chosen = [x.axis(axis) for axis in n.numbers("axes", axes) or ()]
    idle = not chosen and n.get("noop_with_empty_axes")
    if idle and n.kind == "ReduceLogSumExp":
        return x
    chosen, keep = chosen or list(range(max(x.rank, 1))), n.get("keepdims", 1)

    def reduce(name: str, data: Symbol) -> Symbol:
        return data if idle else op(name, data, axis=chosen, keepdims=bool(keep))

    if x.dtype.kind != "f" and n.kind in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp"):
        result = op("cast", _REDUCTIONS[n.kind](reduce, x.cast("float64"), chosen), dtype=x.stored)
    else:
        result = x.narrowed(_REDUCTIONS[n.kind](reduce, x.cast(x.wide), chosen))
    shape = [1 if axis in chosen else size for axis, size in enumerate(x.shape) if keep or axis not in chosen]
    return Value(result, x.dtype, x.shape if idle else shape)


@folds("ReduceProd")
def fold_product(n: Node, x: Known, axes: Value | None = None) -> ArrayLike:
    if x.constant or x.rank != 1 or n.get("noop_with_empty_axes"):
        raise Inexact
    total = product(x.known.tolist())
    return np.array([total] if n.get("keepdims", 1) else total, object)


@converts("ArgMax ArgMin")
def arg_extreme(n: Node, x: Value) -> Symbol:
    axis, last = x.axis(n.get("axis", 0)), n.get("select_last_index")
    data = op("reverse", x.sym, axis=axis) if last else x.sym
    if x.stored not in ("float32", "float64"):  # the index has the data's dtype
        data = op("cast", data, dtype="float64")
    found = op("cast", op(n.kind.lower(), data, axis=axis, keepdims=bool(n.get("keepdims", 1))), dtype="int64")
    return sub(number(x.shape[axis], "int64") - 1, found) if last else found


@converts("Softmax LogSoftmax Hardmax")
def softmax(n: Node, x: Value) -> Symbol:
    """Before opset 13, all axes from `axis` on count as one."""
    axis = n.get("axis", 1 if n.opset < 13 else -1)
    if x.declared is None and axis == -1 and n.kind != "Hardmax":
        joined = False
    else:
        axis = x.axis(axis)
        joined = n.opset < 13 and (x.declared is None or product(x.shape[axis + 1 :]) != 1)
    data = op("reshape", x.sym, shape=[*[0] * axis, -1]) if joined else x.sym
    if n.kind == "Hardmax":
        wide = op("cast", data, dtype="float64")
        size, rank = (product(x.shape[axis:]), axis + 1) if joined else (x.shape[axis], x.rank)
        places = along(positions(size, "float64"), axis, rank)
        result = op("cast", op("broadcast_equal", op("argmax", wide, axis=axis, keepdims=True), places), dtype=x.stored)
    else:
        result = op("softmax" if n.kind == "Softmax" else "log_softmax", data, axis=axis)
    return op("reshape_like", result, x.sym) if joined else result


@converts("LpNormalization")
def lp_normalization(n: Node, x: Value) -> Symbol:
    norm = op("norm", x.sym, ord=n.get("p", 2), axis=x.axis(n.get("axis", -1)), keepdims=True)
    return div(x.sym, norm + (norm == 0))


@converts("CumSum")
def cumulative_sum(n: Node, x: Value, axis: Value) -> Symbol:
    chosen = x.axis(n.numbers("axis", axis)[0])
    data = op("reverse", x.sym, axis=chosen) if n.get("reverse") else x.sym
    if n.get("exclusive"):
        zeros = op("zeros_like", op("slice_axis", data, axis=chosen, begin=0, end=1))
        data = op("slice_like", op("concat", zeros, data, dim=chosen), data, axes=(chosen,))
    sums = op("cumsum", data, axis=chosen)
    return op("reverse", sums, axis=chosen) if n.get("reverse") else sums
