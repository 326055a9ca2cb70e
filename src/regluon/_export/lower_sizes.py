"""Says arithmetic on sizes in MXNet's operators, whose attributes can hold only plain numbers.

A size becomes a ruler: a vector of zeros of that length. Rulers can be joined, repeated and cut,
and the `*_like` operators take their sizes from them.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping

import numpy as np

from .. import symbol as F
from .._core.dtypes import DTypeLike
from .._core.sizes import PlainNumber
from .._graph import Value, values_in
from .._ops.registry import OPERATORS
from ..symbol import Symbol

_KEEP_ALL_SIZES = ("BatchNorm", "LayerNorm", "InstanceNorm", "LeakyReLU", "Dropout", "softmax", "log_softmax")
_KEEP_THE_BATCH = ("Convolution", "Deconvolution", "Pooling", "FullyConnected", "Flatten", "Embedding", "UpSampling")
_ON_ARRAYS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.mod, operator.neg)


class Inexpressible(Exception):
    """MXNet's operators cannot follow this size."""


def sizes_behind(numbers: list[Value]) -> list[tuple[Value, int | None]]:
    """The arrays and axes that some numbers are computed from. None stands for an array's rank."""
    seen, found = set(numbers), []
    pending = list(numbers)
    for number in pending:
        if number.node.inputs:
            found.append((number.node.inputs[0], number.node.attrs.get("axis")))
        fresh = [part for part in values_in(number.node.attrs.get("operands")) if part not in seen]
        seen.update(fresh)
        pending += fresh
    return found


def _source_of(array: Value, axis: int) -> Value:
    """The earliest array known to have the same size on this axis."""
    while (op := OPERATORS.get(array.node.op)) and array.index == 0:
        unary = op.elementwise and len(array.node.inputs) == 1
        if not (unary or op.name in _KEEP_ALL_SIZES or (axis == 0 and op.name in _KEEP_THE_BATCH)):
            break
        array = array.node.inputs[0]
    return array


class SizeLowering:
    def __init__(self, symbols: Mapping[Value, Symbol]) -> None:
        self._symbols = symbols
        self._rulers: dict[Value, Symbol] = {}

    def is_size_of(self, number: Value | PlainNumber, array: Value, axis: int) -> bool:
        if not isinstance(number, Value) or number.node.op != "size" or number.node.attrs["axis"] != axis:
            return False
        return axis < len(array.shape or ()) and _source_of(number.node.inputs[0], axis) is _source_of(array, axis)

    def is_product_of_first_two(self, number: Value | PlainNumber, array: Value) -> bool:
        if not isinstance(number, Value) or number.node.attrs.get("function") is not operator.mul:
            return False
        a, b = number.node.attrs["operands"]
        return any(self.is_size_of(a, array, axis) and self.is_size_of(b, array, 1 - axis) for axis in (0, 1))

    def zeros(self, shape: Value | int | tuple[Value | int, ...], dtype: DTypeLike) -> Symbol:
        """An array of zeros whose shape follows the input."""
        sizes = shape if isinstance(shape, tuple) else (shape,)
        array = sizes[0].node.inputs[0] if isinstance(sizes[0], Value) and sizes[0].node.inputs else None
        if array and len(array.shape) == len(sizes) and all(self.is_size_of(n, array, i) for i, n in enumerate(sizes)):
            result = F.zeros_like(self._symbols[array])
            return result if array.dtype is dtype else F.cast(result, dtype=dtype)
        result = F.zeros([1 if isinstance(size, Value) else size for size in sizes])
        for axis, size in enumerate(sizes):
            if isinstance(size, Value):
                along = [-1 if other == axis else 1 for other in range(len(sizes))]
                result = F.broadcast_add(result, self._ruler(size).reshape(along))
        return F.cast(result, dtype=dtype)

    def _ruler(self, number: Value | PlainNumber) -> Symbol:
        if not isinstance(number, Value):
            if not isinstance(number, (int, np.integer)) or number < 1:
                raise Inexpressible
            return F.zeros(number)
        if number not in self._rulers:
            self._rulers[number] = self._new_ruler(number)
        return self._rulers[number]

    def _new_ruler(self, number: Value) -> Symbol:
        node = number.node
        if node.op == "size":
            steps = F.contrib.arange_like(self._symbols[node.inputs[0]], step=0, axis=node.attrs["axis"])
            return F.cast(steps, dtype="float32")
        function, operands = node.attrs.get("function"), node.attrs.get("operands", ())
        if len(operands) != 2 or not isinstance(number.number, (int, np.integer)):
            raise Inexpressible
        a, b = operands
        if function in (operator.add, operator.mul) and not isinstance(a, Value):
            a, b = b, a
        if function is operator.mul:
            return F.broadcast_add(self._ruler(a).reshape(-1, 1), self._ruler(b).reshape(1, -1)).reshape(-1)
        if function is operator.add and (isinstance(b, Value) or b > 0):
            return F.concat(self._ruler(a), self._ruler(b), dim=0)
        if isinstance(b, Value):
            raise Inexpressible
        if function in (operator.add, operator.sub):
            change = b if function is operator.add else -b
            if change > 0:
                return F.concat(self._ruler(a), self._ruler(change), dim=0)
            return F.slice_axis(self._ruler(a), axis=0, begin=-change, end=None)
        if function is operator.floordiv and b > 0:
            return F.slice(self._ruler(a), begin=(b - 1,), end=(None,), step=(b,))
        raise Inexpressible

    def as_array(self, number: Value | PlainNumber) -> Symbol:
        """A float64 array that holds the number."""
        if not isinstance(number, Value):
            return F.full(1, number, dtype="float64")
        node = number.node
        if node.op == "size":
            shape, axis = F.shape_array(self._symbols[node.inputs[0]]), node.attrs["axis"]
            return F.cast(F.slice_axis(shape, axis=0, begin=axis, end=axis + 1), dtype="float64")
        if node.op != "arithmetic":
            return self.as_array(number.number)
        function, operands = node.attrs["function"], [self.as_array(part) for part in node.attrs["operands"]]
        if function in _ON_ARRAYS:
            return function(*operands)
        if function is operator.floordiv:
            return F.floor(operands[0] / operands[1])
        if function in (np.sqrt, np.log, np.exp, np.floor, np.ceil):
            return getattr(F, function.__name__)(*operands)
        raise Inexpressible
