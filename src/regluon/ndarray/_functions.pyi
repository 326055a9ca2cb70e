# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any
from .._core.context import ContextLike
from .._core.dtypes import DTypeLike
from .._frontend.argument_types import Integer, Integers, Number

from ._array import NDArray
from .op import *

def add(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """lhs + rhs, with broadcasting. Either may be a number."""
def arange(start: Number, stop: Number | None = None, step: Number = 1.0, repeat: int = 1, infer_range: bool | None = None, ctx: ContextLike = None, dtype: DTypeLike = None, **kwargs: Any) -> NDArray:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start)."""
def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join a list of arrays along an axis. Without `always_copy`, a single array is returned as it is."""
def divide(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """lhs / rhs, truncated for integers, with broadcasting. Either may be a number."""
def empty(shape: Integers | None, ctx: ContextLike | DTypeLike | None = None, dtype: DTypeLike = None, stype: str | None = None, **kwargs: Any) -> NDArray:
    """An array of zeros. A size of 0 is filled in by the operator that first uses the array."""
def equal(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs == rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def eye(N: int, M: int = 0, k: int = 0, ctx: ContextLike | DTypeLike | None = None, dtype: DTypeLike = None, **kwargs: Any) -> NDArray:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
def full(shape: Integers, val: NDArray | Number, ctx: ContextLike | DTypeLike | None = None, dtype: DTypeLike = None, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """An array with `val`, a number or an array that broadcasts, everywhere."""
def greater(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs > rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def greater_equal(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs >= rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def histogram(a: NDArray, bins: NDArray | Integer = 10, range: Sequence[Number] | None = None, **kwargs: Any) -> Any:
    """The count in each bin, and the bins' edges. `bins` is an array of edges, or a number of bins across `range`. Without a range the bins span the data, and both results are float32."""
def hypot(lhs: NDArray | Number | None = None, rhs: NDArray | Number | None = None, *, left: NDArray | Number | None = None, right: NDArray | Number | None = None) -> NDArray:
    """sqrt(lhs**2 + rhs**2), with broadcasting. Either may be a number."""
def lesser(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs < rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def lesser_equal(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs <= rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def linspace(start: Number, stop: Number, num: int, endpoint: bool = True, ctx: ContextLike = None, dtype: DTypeLike = None, **kwargs: Any) -> NDArray:
    """`num` evenly spaced values from start to stop."""
def logical_and(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs and rhs are both nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def logical_or(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs or rhs is nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def logical_xor(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where just one of lhs and rhs is nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def maximum(lhs: NDArray | Number | None = None, rhs: NDArray | Number | None = None, *, left: NDArray | Number | None = None, right: NDArray | Number | None = None) -> NDArray:
    """The larger of lhs and rhs, with broadcasting. Either may be a number."""
def minimum(lhs: NDArray | Number | None = None, rhs: NDArray | Number | None = None, *, left: NDArray | Number | None = None, right: NDArray | Number | None = None) -> NDArray:
    """The smaller of lhs and rhs, with broadcasting. Either may be a number."""
def modulo(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """lhs % rhs, and 0 where the divisor is 0, with broadcasting. Either may be a number."""
def moveaxis(tensor: NDArray, source: Integers, destination: Integers) -> NDArray:
    """Move an axis, or several, to new positions. The others keep their order."""
def multiply(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """lhs * rhs, with broadcasting. Either may be a number."""
def not_equal(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """1 where lhs != rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Write one-hot rows into the matrix `out`. one_hot is the newer spelling."""
def ones(shape: Integers, ctx: ContextLike | DTypeLike | None = None, dtype: DTypeLike = None, **kwargs: Any) -> NDArray:
    """An array of ones. A size of 0 is filled in by the operator that first uses the array."""
def pow(base: NDArray | Number, exp: NDArray | Number) -> NDArray:
    """base ** exp, with broadcasting. Either may be a number."""
power = pow
def split_v2(ary: NDArray, indices_or_sections: Integer | Sequence[int], axis: int = 0, squeeze_axis: bool = False, **kwargs: Any) -> Any:
    """Cut an axis into a number of parts, or at each of a tuple of positions."""
def subtract(lhs: NDArray | Number, rhs: NDArray | Number) -> NDArray:
    """lhs - rhs, with broadcasting. Either may be a number."""
true_divide = divide
zeros = empty
