# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any

from ._array import NDArray
from .op import *

def add(lhs: Any, rhs: Any) -> NDArray:
    """lhs + rhs, with broadcasting. Either may be a number."""
def arange(start: Any, stop: Any = None, step: Any = 1.0, repeat: int = 1, infer_range: bool | None = None, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start)."""
def concatenate(arrays: Sequence[Any], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join a list of arrays along an axis. Without `always_copy`, a single array is returned as it is."""
def divide(lhs: Any, rhs: Any) -> NDArray:
    """lhs / rhs, truncated for integers, with broadcasting. Either may be a number."""
def empty(shape: Any, ctx: Any = None, dtype: Any = None, stype: str | None = None, **kwargs: Any) -> NDArray:
    """An array of zeros. A size of 0 is filled in by the operator that first uses the array."""
def equal(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs == rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def eye(N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
def full(shape: Any, val: Any, ctx: Any = None, dtype: Any = None, out: Any = None, **kwargs: Any) -> NDArray:
    """An array with `val`, a number or an array that broadcasts, everywhere."""
def greater(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs > rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def greater_equal(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs >= rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def histogram(a: Any, bins: Any = 10, range: Any = None, **kwargs: Any) -> Any:
    """The count in each bin, and the bins' edges. `bins` is an array of edges, or a number of bins across `range`. Without a range the bins span the data, and both results are float32."""
def hypot(lhs: Any = None, rhs: Any = None, *, left: Any = None, right: Any = None) -> NDArray:
    """sqrt(lhs**2 + rhs**2), with broadcasting. Either may be a number."""
def lesser(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs < rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def lesser_equal(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs <= rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def linspace(start: Any, stop: Any, num: int, endpoint: bool = True, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """`num` evenly spaced values from start to stop."""
def logical_and(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs and rhs are both nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def logical_or(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs or rhs is nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def logical_xor(lhs: Any, rhs: Any) -> NDArray:
    """1 where just one of lhs and rhs is nonzero and 0 elsewhere, with broadcasting. Either may be a number."""
def maximum(lhs: Any = None, rhs: Any = None, *, left: Any = None, right: Any = None) -> NDArray:
    """The larger of lhs and rhs, with broadcasting. Either may be a number."""
def minimum(lhs: Any = None, rhs: Any = None, *, left: Any = None, right: Any = None) -> NDArray:
    """The smaller of lhs and rhs, with broadcasting. Either may be a number."""
def modulo(lhs: Any, rhs: Any) -> NDArray:
    """lhs % rhs, and 0 where the divisor is 0, with broadcasting. Either may be a number."""
def moveaxis(tensor: Any, source: Any, destination: Any) -> NDArray:
    """Move an axis, or several, to new positions. The others keep their order."""
def multiply(lhs: Any, rhs: Any) -> NDArray:
    """lhs * rhs, with broadcasting. Either may be a number."""
def not_equal(lhs: Any, rhs: Any) -> NDArray:
    """1 where lhs != rhs and 0 elsewhere, with broadcasting. Either may be a number."""
def onehot_encode(indices: Any, out: Any) -> NDArray:
    """Write one-hot rows into the matrix `out`. one_hot is the newer spelling."""
def ones(shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """An array of ones. A size of 0 is filled in by the operator that first uses the array."""
def pow(base: Any, exp: Any) -> NDArray:
    """base ** exp, with broadcasting. Either may be a number."""
power = pow
def split_v2(ary: Any, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False, **kwargs: Any) -> Any:
    """Cut an axis into a number of parts, or at each of a tuple of positions."""
def subtract(lhs: Any, rhs: Any) -> NDArray:
    """lhs - rhs, with broadcasting. Either may be a number."""
true_divide = divide
zeros = empty
