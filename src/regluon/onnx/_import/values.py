"""What the converters work on: ONNX's tensors as Symbols, with their types, their shapes and any known contents."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..._core.errors import UnsupportedError
from ..._core.modes import using
from ..._graph import VARIABLE, upstream
from ...context import cpu
from ...ndarray import NDArray, array
from ...symbol import Symbol, var
from ...symbol._run import run_node
from .sizes import Open, Shape, Size, filled, fixed, number, op

_DTYPES = ("float16", "float32", "float64", "int8", "uint8", "int32", "int64")


def stored(dtype: np.dtype) -> str:
    """The dtype in the graph. Few of MXNet's operators take booleans, so those are 0.0 and 1.0 there."""
    if dtype.kind == "b":
        return "float32"
    if dtype.name not in _DTYPES:
        raise UnsupportedError(f"MXNet has no arrays of {'strings' if dtype.kind == 'O' else dtype.name}")
    return dtype.name


class Weights:
    """The variables that stand for the file's arrays."""

    def __init__(self, names: set[str], inputs: set[str]) -> None:
        self.arrays: dict[str, NDArray] = {}
        self._taken, self._inputs = names, inputs

    def _spare_name(self, name: str) -> str:
        count = 0
        while f"{name}_{count}" in self._taken:
            count += 1
        self._taken.add(f"{name}_{count}")
        return f"{name}_{count}"

    def variable(self, name: str, contents: np.ndarray, learned: bool) -> Symbol:
        """Under its own name, unless that is taken: BatchNorm's states cannot be shared, or be arguments too."""
        if not name or name in self.arrays or name in self._inputs:
            name = self._spare_name(name or "constant")
        dtype = stored(contents.dtype)
        self.arrays[name] = array(np.atleast_1d(contents).astype(dtype, copy=False), cpu(), dtype)
        rate = None if learned else 0
        return var(name, shape=self.arrays[name].shape, dtype=dtype, lr_mult=rate, wd_mult=rate)

    def contents(self, constant: Value) -> np.ndarray:
        """Compute a tensor that needs nothing but the weights."""
        (head,) = constant.sym._values
        found: dict[object, NDArray] = {}
        with using(recording=False, training=False, context=cpu()):
            for node in upstream([head]):
                if node.op == VARIABLE:
                    results = [self.arrays[str(node.name)]]
                else:
                    results = run_node(node, [value and found[value] for value in node.inputs], cpu())
                found.update(zip(node.outputs, results, strict=False))
        shape = [fixed(size, "a constant's shape") for size in constant.shape]
        return np.asarray(found[head].asnumpy(), constant.dtype).reshape(shape)


class Value:
    """One of the model's tensors. Where ONNX has no axes, its symbol has one of size 1."""

    constant = False  # it does not depend on the inputs
    learned = False  # it depends on a weight that training would change
    known: np.ndarray | None = None  # its contents, as objects if open sizes are among them
    parts: Sequence[Value] = ()  # what a vector was joined from, since some of that may be known

    def __init__(self, symbol: Symbol, dtype: np.dtype | type | str, shape: Sequence[Size] | None) -> None:
        self._symbol, self.dtype = symbol, np.dtype(dtype)
        self.declared = None if shape is None else tuple(shape)

    @property
    def sym(self) -> Symbol:
        return self._symbol

    @property
    def shape(self) -> Shape:
        if self.declared is None:
            raise UnsupportedError("the file does not say how many axes its input has")
        return self.declared

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def stored(self) -> str:
        return stored(self.dtype)

    @property
    def scalar(self) -> float | None:
        """Its one number, if an operator's attribute can stand for it."""
        if self.known is None or self.known.size != 1 or self.known.dtype == object or self.learned:
            return None
        found = self.known.item()
        return found if self.dtype.kind == "f" else int(found) if abs(found) < 2**24 else None

    def cast(self, dtype: str) -> Symbol:
        return self.sym if dtype == self.stored else op("cast", self.sym, dtype=dtype)

    @property
    def wide(self) -> str:
        """The dtype to sum in."""
        return "float32" if self.stored == "float16" else self.stored

    def narrowed(self, result: Symbol) -> Symbol:
        """A result in the wide dtype, back in its own."""
        return result if self.wide == self.stored else op("cast", result, dtype=self.stored)

    def axis(self, axis: int, extra: int = 0) -> int:
        """An axis counted from the start, among its own and `extra` more."""
        if self.declared is None and axis >= 0:
            return axis
        rank = self.rank + extra
        if not -rank <= axis < rank:
            raise ValueError(f"axis {axis} is outside an array of {rank} axes")
        return axis % rank


class Known(Value):
    """A tensor whose contents are known, but for open sizes. It joins the graph only if an operator needs it there."""

    known: np.ndarray

    def __init__(
        self, contents: object, dtype: np.dtype | type | str, weights: Weights, name: str = "", learned: bool = False
    ) -> None:
        contents = np.asarray(contents)
        self.constant = contents.dtype != object or not any(isinstance(x, Open) for x in contents.flat)
        self.known = contents.astype(dtype, copy=False) if self.constant else contents
        self.dtype, self.declared = np.dtype(dtype), contents.shape
        self.weights, self.name, self.learned = weights, name, learned

    @functools.cached_property
    def sym(self) -> Symbol:
        if self.known.size == 0:
            raise UnsupportedError("MXNet has no empty arrays")
        if not self.constant:
            numbers = op("concat", *(number(size, self.stored) for size in self.known.flat), dim=0)
            return numbers if self.rank <= 1 else op("reshape", numbers, shape=self.shape)
        first = self.known.flat[0]
        exact = self.dtype.kind == "f" or abs(int(first)) < 2**24
        if not self.learned and exact and np.isfinite(first) and (self.known == first).all():
            return filled(self.shape, float(first), self.stored)
        if self.learned:
            return self.weights.variable(self.name, self.known, learned=True)
        contents = self.known
        if self.dtype.kind != "f":  # Module hands every variable to its optimizer, which takes only floats
            largest = max(-int(contents.min()), int(contents.max()))
            contents = contents.astype("float32" if largest < 2**24 else "float64" if largest < 2**53 else self.stored)
        constant = op("BlockGrad", self.weights.variable(self.name, contents, learned=False))
        return constant if contents.dtype == self.stored else op("cast", constant, dtype=self.stored)
