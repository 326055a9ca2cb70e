# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any, Literal, Self
from .._frontend.argument_types import Integer

class Fluent:
    def abs(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The absolute value."""
    def arccos(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of cos."""
    def arccosh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of cosh."""
    def arcsin(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of sin."""
    def arcsinh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of sinh."""
    def arctan(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of tan."""
    def arctanh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The inverse of tanh."""
    def argmax(self, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Where the first largest value lies along an axis, or in the flattened array. The result has data's dtype."""
    def argmax_channel(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """argmax along axis 1."""
    def argmin(self, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Where the first smallest value lies along an axis, or in the flattened array. The result has data's dtype."""
    def argsort(self, axis: int | None = -1, is_ascend: bool = True, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The indices that sort an axis, or with axis=None the flattened array. Ties keep their order."""
    def broadcast_axes(self, axis: int | Sequence[int] = (), size: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Repeat each of the given axes, which must have size 1, `size` times."""
    def broadcast_like(self, *args: Any, **kwargs: Any) -> Any:
        """Broadcast lhs to rhs's shape, or only its `lhs_axes` to the sizes of rhs's `rhs_axes`."""
    def broadcast_to(self, *args: Any, **kwargs: Any) -> Any:
        """Repeat axes of size 1 to fill `shape`, in which 0 keeps data's size."""
    def cbrt(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The real cube root."""
    def ceil(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round up."""
    def clip(self, a_min: float = ..., a_max: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Limit values to [a_min, a_max]. The bounds themselves pass the gradient."""
    def cos(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The cosine of an angle in radians."""
    def cosh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The hyperbolic cosine."""
    def degrees(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Radians to degrees."""
    def depth_to_space(self, block_size: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Spread the channels of NCHW data over squares of pixels. The place in the square varies slowest in C."""
    def diag(self, k: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The k-th diagonal across two axes, as a new last axis. Given a vector, the matrix that has it there."""
    def exp(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """e ** data."""
    def expand_dims(self, *args: Any, **kwargs: Any) -> Any:
        """Insert an axis of size 1, so that it is the result's `axis`."""
    def expm1(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """exp(data) - 1, accurate near zero."""
    def fix(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round towards zero."""
    def flatten(self, *args: Any, **kwargs: Any) -> Any:
        """A matrix that keeps the first axis and joins all the others."""
    def flip(self, axis: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Reverse the order of the elements along the given axes."""
    def floor(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round down."""
    def log(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The natural logarithm."""
    def log10(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The logarithm to base 10."""
    def log1p(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """log(1 + data), accurate near zero."""
    def log2(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The logarithm to base 2."""
    def log_softmax(self, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The logarithm of softmax, without its overflow."""
    def logsumexp(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """log(sum(exp(data))), without overflow, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def max(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The largest value over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def mean(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The mean over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def min(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The smallest value over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def nanprod(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The product, with NaN counted as 1, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def nansum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The sum, with NaN counted as 0, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def norm(self, ord: int = 2, axis: int | Sequence[int] | None = None, out_dtype: Any = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The sum of absolute values (ord=1) or the Euclidean length (ord=2), over `axis` or over the whole array."""
    def one_hot(self, depth: int = ..., on_value: float = 1.0, off_value: float = 0.0, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """A new last axis of size `depth`, with on_value at each index. An index outside it sets nothing."""
    def ones_like(self, out: Any = None, name: str | None = None, *, dtype: Any = None, **kwargs: Any) -> Self:
        """Ones with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
    def pad(self, mode: Literal["constant", "edge", "reflect"] | str = ..., pad_width: int | Sequence[int] = ..., constant_value: float = 0.0, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Pad the spatial axes of 4-D or 5-D data. pad_width holds (before, after) for every axis, one after another."""
    def pick(self, index: Self | None = None, axis: int | None = -1, keepdims: bool = False, mode: Literal["clip", "wrap"] | str = "clip", out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """One element from each line along `axis`. index has data's shape without that axis, or with 1 for it."""
    def prod(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The product over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def radians(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Degrees to radians."""
    def rcbrt(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """1 / cbrt(data)."""
    def reciprocal(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """1 / data."""
    def relu(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """max(data, 0)."""
    def repeat(self, repeats: int = ..., axis: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Repeat each element `repeats` times along an axis; without one, along the flattened array."""
    def reshape_like(self, rhs: Self | None = None, lhs_begin: int | None = None, lhs_end: int | None = None, rhs_begin: int | None = None, rhs_end: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """lhs in rhs's shape. With the attributes, a run of rhs's axes takes the place of a run of lhs's."""
    def rint(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round to the nearest integer, halves down."""
    def round(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round to the nearest integer, halves away from zero."""
    def rsqrt(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """1 / sqrt(data)."""
    def shape_array(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """data's shape, as an int64 array."""
    def sigmoid(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """1 / (1 + exp(-data))."""
    def sign(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """-1, 0 or 1, by sign."""
    def sin(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The sine of an angle in radians."""
    def sinh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The hyperbolic sine."""
    def size_array(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The number of data's elements, as an int64 array of one."""
    def slice(self, begin: int | Sequence[int | None] = ..., end: int | Sequence[int | None] = ..., step: int | Sequence[int | None] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], by Python's rules."""
    def slice_axis(self, axis: int = ..., begin: int = ..., end: int | None = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The elements from begin up to end along one axis. Negative bounds count from its far end."""
    def slice_like(self, shape_like: Self | None = None, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The leading corner of data that is as large as shape_like, along `axes` or along all of them."""
    def softmax(self, length: Self | None = None, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """exp(data / temperature), scaled to sum to 1 along an axis. With `use_length` each row has only `length` entries, and zeros after them."""
    def softmin(self, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """softmax(-data)."""
    def sort(self, axis: int | None = -1, is_ascend: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The values in order along an axis; with axis=None, those of the flattened array. NaN counts as largest."""
    def space_to_depth(self, block_size: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Gather squares of pixels of NCHW data into channels: the inverse of depth_to_space."""
    def split(self, num_outputs: int = ..., axis: int = 1, squeeze_axis: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        """Cut an axis into equal parts. If they have size 1, `squeeze_axis` drops that axis."""
    def split_v2(self, indices_or_sections: Integer | Sequence[int], axis: int = 0, squeeze_axis: bool = False, **kwargs: Any) -> Any:
        """Cut an axis into a number of parts, or at each of a tuple of positions."""
    def sqrt(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The square root."""
    def square(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """data ** 2."""
    def squeeze(self, *args: Any, **kwargs: Any) -> Any:
        """Drop the given axes, which must have size 1; by default, every axis of size 1."""
    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The sum over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
    def swapaxes(self, dim1: int = 0, dim2: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Exchange two axes."""
    def take(self, indices: Self | None = None, axis: int = 0, mode: Literal["clip", "raise", "wrap"] | str = "clip", out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The slices of `a` at `indices` along an axis. `mode` says what becomes of an index outside it."""
    def tan(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The tangent of an angle in radians."""
    def tanh(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """The hyperbolic tangent."""
    def tile(self, reps: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Repeat the whole array `reps` times along each axis. The shorter of reps and the shape gains leading ones."""
    def topk(self, axis: int | None = -1, k: int = 1, ret_typ: Literal["both", "indices", "mask", "value"] | str = "indices", is_ascend: bool = False, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        """The k largest elements along an axis, or the smallest if `is_ascend`; all of them if k is below 1. `ret_typ` asks for their indices, their values, both (values first), or a mask in data's shape."""
    def trunc(self, out: Any = None, name: str | None = None, **kwargs: Any) -> Self:
        """Round towards zero."""
    def zeros_like(self, out: Any = None, name: str | None = None, *, dtype: Any = None, **kwargs: Any) -> Self:
        """Zeros with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
