"""NumPy-mode elementwise operators, other than those behind the signs."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..._core.errors import ArgumentTypeError
from ..._core.transfers import beside
from .. import arithmetic, unary
from ..attributes import Number
from ..registry import OPERATORS, operator
from ..support import scalar_like
from .arithmetic import Binary, define_binary
from .support import floating, promoted

_FLOATING = """sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh
    arcsinh arccosh arctanh degrees radians reciprocal"""


def _define(names: str, kernel: unary.Unary, doc: str | None, other: unary.Unary | None = None) -> None:
    """Register a function of one array. `other` stands in for the kernel on integers and booleans."""

    def function(x: Tensor) -> Tensor:
        return kernel(x) if other is None or x.is_floating_point() else other(x)

    function.__doc__ = doc
    operator(*(f"_npi_{name}" for name in names.split()), elementwise=True)(function)


def _from_classic(names: str, other: Callable[[unary.Unary, Tensor], Tensor]) -> None:
    classic = names.split()[-1]
    kernel = unary.KERNELS[classic]
    _define(names, kernel, OPERATORS[classic].fn.__doc__, lambda x: other(kernel, x))


def _signed(kernel: unary.Unary, x: Tensor) -> Tensor:
    if x.dtype is torch.bool:
        raise ArgumentTypeError("booleans have no sign. Use ~, or astype('int32').")
    return kernel(x)


def _invert(x: Tensor) -> Tensor:
    if x.is_floating_point():
        raise ArgumentTypeError("only integers and booleans have bits. Use logical_not, or astype('int32').")
    return x.bitwise_not()


for _name in _FLOATING.split():
    _from_classic(_name, lambda kernel, x: kernel(x.float()))
for _name in ("ceil", "floor", "trunc", "fix", "rint"):
    _from_classic(_name, lambda kernel, x: x.clone())
for _name in ("negative", "sign"):
    _from_classic(_name, _signed)
_from_classic("absolute abs", lambda kernel, x: x.clone() if x.dtype is torch.bool else kernel(x))
_from_classic("square", lambda kernel, x: kernel(x.char() if x.dtype is torch.bool else x))
_define("bitwise_not", _invert, "~x.")
_define("logical_not", torch.logical_not, "Where x is zero.")
_define("isnan", torch.isnan, "Where x is NaN.")
_define("isinf", torch.isinf, "Where x is infinite.")
_define("isposinf", torch.isposinf, "Where x is positive infinity.")
_define("isneginf", torch.isneginf, "Where x is negative infinity.")
_define("isfinite", torch.isfinite, "Where x is neither infinite nor NaN.")


def _on_one_device(kernel: Binary) -> Binary:
    """A number comes as a tensor on the CPU, which not every kernel takes beside one elsewhere."""

    def moved(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.is_cpu == rhs.is_cpu:
            return kernel(lhs, rhs)
        return kernel(beside(lhs, rhs), beside(rhs, lhs))

    return moved


def _lcm(lhs: Tensor, rhs: Tensor) -> Tensor:
    if lhs.is_floating_point() or lhs.dtype is torch.bool:
        raise ArgumentTypeError("only integers have a least common multiple. Use astype('int32').")
    least = torch.iinfo(lhs.dtype).min  # it has no absolute value, and torch's kernel would end the process on it
    if least:
        lhs, rhs = lhs.clamp_min(least + 1), rhs.clamp_min(least + 1)
    return lhs.lcm(rhs)


define_binary("maximum", arithmetic.KERNELS["broadcast_maximum"], "The larger of {} and {}", "maximum")
define_binary("minimum", arithmetic.KERNELS["broadcast_minimum"], "The smaller of {} and {}", "minimum")
define_binary("hypot", _on_one_device(torch.hypot), "sqrt({}**2 + {}**2)", "hypot", floats=True)
define_binary(
    "arctan2", _on_one_device(torch.atan2), "The angle of the point at height {} and abscissa {}", floats=True
)
define_binary("copysign", _on_one_device(torch.copysign), "{} with the sign of {}", floats=True)
define_binary("ldexp", lambda lhs, rhs: lhs * rhs.exp2(), "{} * 2 ** {}", floats=True)
define_binary("lcm", _on_one_device(_lcm), "The least common multiple of {} and {}", "lcm")


def _has_fraction(number: float) -> bool:
    return math.isnan(number) or (math.isfinite(number) and number % 1 != 0)


@operator("_npi_clip", elementwise=True)
def clip(data: Tensor, *, a_min: Number, a_max: Number) -> Tensor:
    """Limit values to [a_min, a_max]. Integers become float32 if a bound has a fraction."""
    if _has_fraction(a_min) or _has_fraction(a_max):
        data = floating(data)
    return unary.clip(data.long() if data.dtype is torch.bool else data, a_min=a_min, a_max=a_max)


@operator("_npi_around", elementwise=True)
def around(x: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to some decimals, halves to the even neighbour."""
    if x.is_floating_point():
        return x.round(decimals=decimals) if decimals else x.round()
    return x.clone() if decimals >= 0 else x.double().round(decimals=decimals).to(x.dtype)


@operator("_npi_nan_to_num", elementwise=True)
def nan_to_num(
    data: Tensor, *, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities. It is the function, not the operator, that writes in place without `copy`."""
    return data.nan_to_num(nan, posinf, neginf)


@operator("_npi_where", elementwise=True)
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """x where the condition is nonzero and y elsewhere. All three broadcast."""
    if x.dtype is not y.dtype:
        x, y = promoted(x, y)
    return torch.where(condition.bool(), x, y)


def _beside(data: Tensor, scalar: float) -> tuple[Tensor, Tensor]:
    if not data.is_floating_point():
        if math.isinf(scalar) or _has_fraction(scalar):
            data = data.float()
        elif scalar_like(scalar, data).item() != scalar:
            data = data.long()  # it would not fit
    return data, scalar_like(scalar, data)


@operator("_npi_where_lscalar", elementwise=True)
def where_left(condition: Tensor, x: Tensor, *, scalar: Number = 0.0) -> Tensor:
    """The number where the condition is nonzero, and x elsewhere."""
    x, number = _beside(x, scalar)
    return torch.where(condition.bool(), number, x)


@operator("_npi_where_rscalar", elementwise=True)
def where_right(condition: Tensor, y: Tensor, *, scalar: Number = 0.0) -> Tensor:
    """y where the condition is nonzero, and the number elsewhere."""
    return torch.where(condition.bool(), *_beside(y, scalar))


@operator("_npi_where_scalar2", elementwise=True)
def where_numbers(condition: Tensor, *, x: float = 0.0, y: float = 0.0) -> Tensor:
    """One of two numbers, as float32."""
    return torch.where(condition.bool(), x, y).float()
