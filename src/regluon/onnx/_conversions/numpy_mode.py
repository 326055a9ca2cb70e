"""The operators of `mx.np` that networks commonly use. Most are a classic conversion after NumPy's promotion."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

import torch

from ..._core.errors import UnsupportedError
from ..._ops import numpy as _  # noqa: F401  (it defines the operators)
from ..._ops.numpy.arithmetic import FORMS
from ..._ops.registry import OPERATORS, Attrs
from .._arrays import (
    concat,
    expand,
    flat,
    full,
    maximum,
    minimum,
    moveaxis,
    reduce,
    reshape,
    select,
    squeeze,
    truth,
    unsqueeze,
    widened,
)
from .._library import BOOL, DOUBLE, INT64
from .._table import CONVERSIONS, converts
from .._terms import Dim, Scalar, Term, cast, is_int, op, pinned, where
from . import axes, brackets, creation, elementwise, reduction  # noqa: F401  (their conversions are borrowed)


def _as_results(a: Attrs, *inputs: Scalar) -> list[Term]:
    return [cast(x, a.results[0].dtype) for x in inputs]


def _borrow(name: str, classic: str, promotes: bool = False, **renamed: str) -> None:
    """Convert like a classic operator, whose attributes are this one's or are `renamed` from them."""
    function, live, axiswise = CONVERSIONS[OPERATORS[classic].name]

    def conversion(a: Attrs, *inputs: Term) -> Term:
        given = vars(a) | {theirs: getattr(a, ours) for theirs, ours in renamed.items()}
        return function(OPERATORS[classic].complete(given), *(_as_results(a, *inputs) if promotes else inputs))

    converts(name, " ".join(renamed.get(each, each) for each in live), axiswise)(conversion)


_UNARY = """sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh degrees radians reciprocal ceil floor trunc fix rint negative sign abs square logical_not clip"""
for _name in _UNARY.split():
    _borrow(f"_npi_{_name}", _name, promotes=True)
for _name in ("expand_dims", "swapaxes", "tile", "argmax", "argmin", "sort", "argsort"):
    _borrow(f"_npi_{_name}", _name)
for _name in ("transpose", "squeeze", "repeat", "diag"):
    _borrow(f"_np_{_name}", _name)
_borrow("_np_copy view", "_copy")
_borrow("_np_constant", "constant")
_borrow("_np_getitem", "getitem")
_borrow("_npi_arange", "_arange")
_borrow("_npi_linspace", "_linspace")
_borrow("_npi_split", "_split_v2")
_borrow("_npi_stack", "stack", promotes=True)

converts("_npi_zeros", live="shape")(lambda a: full(a.shape, 0, a.dtype))
converts("_npi_ones", live="shape")(lambda a: full(a.shape, 1, a.dtype))
converts("_npi_full", live="shape value")(lambda a: full(a.shape, a.value, a.dtype))
converts("_npi_full_like", live="fill_value")(lambda a, x: full(x.shape, a.fill_value, a.results[0].dtype))
converts("_npi_tril", live="k")(lambda a, x: op("Trilu", x if x.ndim > 1 else expand(x, x.shape * 2), a.k, upper=0))
converts("_npi_flip")(lambda a, x: axes.flipped(x, range(x.ndim) if a.axis == "None" else a.axis))
converts("_npi_where")(lambda a, condition, x, y: where(condition, *_as_results(a, x, y)))
converts("_npi_where_lscalar")(lambda a, condition, x: where(condition, *_as_results(a, a.scalar, x)))
converts("_npi_where_rscalar")(lambda a, condition, x: where(condition, *_as_results(a, x, a.scalar)))
converts("_npi_where_scalar2")(lambda a, condition: where(condition, *_as_results(a, a.x, a.y)))
converts("_npi_matmul")(lambda a, x, y: _product(*_as_results(a, x, y)))


def _logical(kind: str) -> Callable[[Term, Term], Term]:
    def function(x: Term, y: Term) -> Term:
        if x.dtype is not BOOL:
            raise UnsupportedError("ONNX has it only for booleans.")
        return op(kind, x, y)

    return function


def _binary(ufunc: str, function: Callable[[Term, Term], Term], compares: bool) -> None:
    def on_arrays(a: Attrs, x: Term, y: Term) -> Term:
        dtype = torch.promote_types(x.dtype, y.dtype) if compares else a.results[0].dtype
        return function(*(cast(each, torch.int32 if dtype is torch.int16 else dtype) for each in (x, y)))

    def with_number(a: Attrs, x: Term, on_left: bool) -> Term:
        whole = a.is_int and x.dtype is not DOUBLE
        dtype = (
            a.results[0].dtype if not compares else x.dtype if x.dtype.is_floating_point else INT64 if whole else DOUBLE
        )
        operands = cast(x, dtype), cast(a.scalar, dtype)
        return function(*operands[:: -1 if on_left else 1])

    arrays, number, reverse = FORMS[ufunc]
    converts(arrays)(on_arrays)
    converts(number, live="scalar")(functools.partial(with_number, on_left=False))
    if reverse == f"_npi_r{ufunc}_scalar":
        converts(reverse, live="scalar")(functools.partial(with_number, on_left=True))


_CLASSIC_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "true_divide": "div",
    "less": "lesser",
    "less_equal": "lesser_equal",
}
for _name in ("add", "subtract", "multiply", "true_divide", "mod", "power", "maximum", "minimum", "hypot"):
    _binary(_name, elementwise.BINARY[_CLASSIC_NAMES.get(_name, _name)], compares=False)
for _name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"):
    _binary(_name, elementwise.BINARY[_CLASSIC_NAMES.get(_name, _name)], compares=True)
for _name in ("and", "or", "xor"):
    _binary(f"bitwise_{_name}", _logical(_name.capitalize()), compares=False)


def _axes(a: Attrs, x: Term) -> Sequence[int]:
    return range(x.ndim) if a.axis is None or not x.ndim else a.axis


def _reduction(kind: str, combine: Callable[[Term, Term], Term]) -> None:
    @converts(f"_np_{kind.lower()}")
    def conversion(a: Attrs, x: Term) -> Term:
        total = reduce(kind, cast(x, a.results[0].dtype), _axes(a, x), a.keepdims)
        return total if a.initial is None else combine(total, cast(a.initial, total.dtype))


for _kind, _combine in (("Sum", operator.add), ("Prod", operator.mul), ("Max", maximum), ("Min", minimum)):
    _reduction(_kind, _combine)
converts("_np_any")(lambda a, x: reduce("Sum", cast(truth(x), INT64), _axes(a, x), a.keepdims) > 0)
converts("_np_all")(lambda a, x: reduce("Sum", cast(~truth(x), INT64), _axes(a, x), a.keepdims) < 1)


def _precise(a: Attrs, x: Term) -> Term:
    return widened(x) if x.dtype.is_floating_point and a.dtype is not DOUBLE else cast(x, DOUBLE)


def _variance(a: Attrs, x: Term) -> Term:
    x, reduced = _precise(a, x), _axes(a, x)
    deviations, count = x - reduce("Mean", x, reduced, True), math.prod(x.shape[axis] for axis in reduced)
    return reduce("Sum", deviations * deviations, reduced, a.keepdims) / cast(maximum(count - a.ddof, 0), x.dtype)


converts("_npi_mean")(lambda a, x: reduce("Mean", _precise(a, x), _axes(a, x), a.keepdims))
converts("_npi_var")(_variance)
converts("_npi_std")(lambda a, x: op("Sqrt", _variance(a, x)))


def _product(x: Term, y: Term) -> Term:
    """A vector becomes a matrix, for the reason that `dot` gives."""
    return squeeze(x @ unsqueeze(y, 1), -1) if y.ndim == 1 else x @ y


@converts("_np_dot")
def dot(a: Attrs, *inputs: Term) -> Term:
    x, y = _as_results(a, *inputs)
    if not x.ndim or not y.ndim:
        return x * y
    return reduction.dot(Attrs(transpose_a=False, transpose_b=False), x, moveaxis(y, -2, 0) if y.ndim > 2 else y)


@converts("_npi_einsum")
def einsum(a: Attrs, *inputs: Term) -> Term:
    operands = [x if x.dtype.is_floating_point else cast(x, INT64) for x in _as_results(a, *inputs)]
    rank = len(a.results[0].shape)
    return op("Einsum", *operands, equation=a.subscripts.replace(" ", ""), shape=[None] * rank)


@converts("_npi_concatenate")
def concatenate(a: Attrs, *inputs: Term) -> Term:
    parts = _as_results(a, *inputs)
    return concat([*map(flat, parts)], 0) if a.axis is None else concat(parts, a.axis)


def _coded(size: Dim) -> Dim:
    return pinned(size) if isinstance(size, Term) and size.seen < 0 else size


converts("_np_reshape", live="newshape")(lambda a, x: reshape(x, [*map(_coded, a.newshape)]))


@converts("_npx_reshape", live="newshape")
def reshape_by_codes(a: Attrs, x: Term) -> Term:
    order = -1 if a.reverse else 1
    source, pending, target = list(x.shape[::order]), map(_coded, a.newshape[::order]), []
    for code in pending:
        taken = len(source) if is_int(code, -4) else 2 if is_int(code, -5) else 1
        sizes, source = source[:taken], source[taken:]
        if is_int(code, -6):
            pair = next(pending), next(pending)
            target += [sizes[0] // other if is_int(size, -1) else size for size, other in (pair, pair[::-1])]
        elif is_int(code, -2) or is_int(code, -4):
            target += sizes
        elif not is_int(code, -3):
            target.append(math.prod(sizes) if is_int(code, -5) else code)
    return reshape(x, target[::order])


@converts("_npi_broadcast_to", live="shape")
def broadcast_to(a: Attrs, x: Term) -> Term:
    return expand(x, [x.shape[at - len(a.shape)] if is_int(size, -2) else size for at, size in enumerate(a.shape)])


@converts("_np_mask_positions")
def mask_positions(a: Attrs, mask: Term, x: Term) -> list[Term]:
    positions = op("NonZero", mask, shape=[mask.ndim, None])
    return [select(positions, 0, axis) for axis in range(a.count)]
