"""Binary elementwise operators. Each comes in three forms: broadcasting, same-shape and with a scalar."""

from collections.abc import Callable

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import beside
from .attributes import Number
from .registry import operator
from .support import scalar_like, with_gradient
from .vectorised import indicator

Binary = Callable[[Tensor, Tensor], Tensor]
KERNELS: dict[str, Binary] = {}  # by operator name; the compiler calls these directly
SCALAR_FORMS: dict[str, tuple[str, bool]] = {}  # name -> (the broadcasting form, whether the scalar is on the left)


def _divide(lhs: Tensor, rhs: Tensor) -> Tensor:
    if lhs.is_floating_point():
        return lhs.div(rhs)
    if lhs.dtype not in (torch.int32, torch.int64):
        return lhs.div(rhs, rounding_mode="trunc")
    lhs, rhs = beside(lhs, rhs), beside(rhs, lhs)
    negates = rhs == -1  # dividing the least integer by it would abort the process
    return torch.where(negates, -lhs, lhs.div(torch.where(negates, 1, rhs), rounding_mode="trunc"))


def _modulo(lhs: Tensor, rhs: Tensor) -> Tensor:
    lhs, rhs = beside(lhs, rhs), beside(rhs, lhs)
    zero = rhs == 0
    return torch.where(zero, 0, lhs.remainder(torch.where(zero, 1, rhs)))


def _power(lhs: Tensor, rhs: Tensor) -> Tensor:
    lhs = beside(lhs, rhs)
    return lhs.pow(rhs) if lhs.is_floating_point() else lhs.double().pow(rhs.double()).to(lhs.dtype)


def _hypot(lhs: Tensor, rhs: Tensor) -> Tensor:
    return lhs.hypot(rhs) if lhs.is_floating_point() else lhs.double().hypot(rhs.double()).to(lhs.dtype)


def _as_numbers(predicate: Binary) -> Binary:
    return lambda lhs, rhs: indicator(predicate, lhs, rhs)


def _choice(kernel: Binary, left_wins: Binary, right_wins: Binary) -> Binary:
    """At a tie the whole gradient goes to the left operand; torch would split it."""

    def backward(grad: Tensor, output: Tensor, lhs: Tensor, rhs: Tensor) -> list[Tensor | None]:
        sides = (lhs, left_wins), (rhs, right_wins)
        return [indicator(wins, lhs, rhs).mul_(grad) if side.requires_grad else None for side, wins in sides]

    return with_gradient(kernel, backward)


_maximum = _choice(torch.maximum, torch.ge, torch.lt)
_minimum = _choice(torch.minimum, torch.le, torch.gt)


def _define(kernel: Binary, formula: str, broadcasting: str, same_shape: str, scalar: str, reverse: str = "") -> None:
    """Register one function's forms. Each of the last four arguments lists a name and its aliases."""

    def broadcast(lhs: Tensor, rhs: Tensor) -> Tensor:
        return kernel(lhs, rhs)

    def elemwise(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.shape != rhs.shape:
            raise ArgumentError(f"lhs and rhs must have the same shape. To broadcast, use {broadcasting.split()[0]}.")
        return kernel(lhs, rhs)

    def with_scalar(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
        data = _numeric(data, scalar) if data.dtype is torch.bool else data
        return kernel(data, scalar_like(scalar, data))

    def from_scalar(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
        data = _numeric(data, scalar) if data.dtype is torch.bool else data
        return kernel(scalar_like(scalar, data), data)

    def _numeric(data: Tensor, scalar: float) -> Tensor:
        return data if kernel in _PREDICATES else data.long()

    forms: list[tuple[Callable[..., Tensor], str, str]] = [
        (broadcast, broadcasting, formula.format("lhs", "rhs") + ", with broadcasting."),
        (elemwise, same_shape, formula.format("lhs", "rhs") + ", for arrays of one shape."),
        (with_scalar, scalar, formula.format("data", "scalar") + "."),
        (from_scalar, reverse, formula.format("scalar", "data") + "."),
    ]
    for function, names, doc in forms:
        if names:
            function.__doc__ = doc
            operator(*names.split(), elementwise=True)(function)
    KERNELS[broadcasting.split()[0]] = kernel
    for names, on_left in ((scalar, False), (reverse, True)):
        if names:
            SCALAR_FORMS[names.split()[0]] = (broadcasting.split()[0], on_left)


_PREDICATES: set[Binary] = set()


def _define_predicate(predicate: Binary, formula: str, name: str, same_shape_alias: str, scalar_alias: str) -> None:
    kernel = _as_numbers(predicate)
    _PREDICATES.add(kernel)
    formula = f"1 where {formula} and 0 elsewhere"
    _define(kernel, formula, f"broadcast_{name}", f"_{name} {same_shape_alias}", f"_{name}_scalar {scalar_alias}")


# fmt: off
_define(Tensor.add, "{} + {}", "broadcast_add broadcast_plus", "elemwise_add _add _plus _Plus _grad_add",
        "_plus_scalar _PlusScalar")
_define(Tensor.sub, "{} - {}", "broadcast_sub broadcast_minus", "elemwise_sub _sub _minus _Minus",
        "_minus_scalar _MinusScalar", "_rminus_scalar _RMinusScalar")
_define(Tensor.mul, "{} * {}", "broadcast_mul", "elemwise_mul _mul _Mul", "_mul_scalar _MulScalar")
_define(_divide, "{} / {}, truncated for integers", "broadcast_div", "elemwise_div _div _Div",
        "_div_scalar _DivScalar", "_rdiv_scalar _RDivScalar")
_define(_modulo, "{} % {}, and 0 where the divisor is 0", "broadcast_mod", "_mod _Mod",
        "_mod_scalar _ModScalar", "_rmod_scalar _RModScalar")
_define(_power, "{} ** {}", "broadcast_power", "_power _Power", "", "_rpower_scalar _RPowerScalar")
_define(_maximum, "The larger of {} and {}", "broadcast_maximum", "_maximum _Maximum", "_maximum_scalar _MaximumScalar")
_define(_minimum, "The smaller of {} and {}", "broadcast_minimum", "_minimum _Minimum",
        "_minimum_scalar _MinimumScalar")
_define(_hypot, "sqrt({}**2 + {}**2)", "broadcast_hypot", "_hypot _Hypot", "_hypot_scalar _HypotScalar")
# fmt: on
_define_predicate(torch.eq, "{} == {}", "equal", "_Equal", "_EqualScalar")
_define_predicate(torch.ne, "{} != {}", "not_equal", "_Not_Equal", "_NotEqualScalar")
_define_predicate(torch.gt, "{} > {}", "greater", "_Greater", "_GreaterScalar")
_define_predicate(torch.ge, "{} >= {}", "greater_equal", "_Greater_Equal", "_GreaterEqualScalar")
_define_predicate(torch.lt, "{} < {}", "lesser", "_Lesser", "_LesserScalar")
_define_predicate(torch.le, "{} <= {}", "lesser_equal", "_Lesser_Equal", "_LesserEqualScalar")
_define_predicate(torch.logical_and, "{} and {} are both nonzero", "logical_and", "_Logical_And", "_LogicalAndScalar")
_define_predicate(torch.logical_or, "{} or {} is nonzero", "logical_or", "_Logical_Or", "_LogicalOrScalar")
_define_predicate(
    torch.logical_xor, "just one of {} and {} is nonzero", "logical_xor", "_Logical_Xor", "_LogicalXorScalar"
)

SCALAR_FORMS["_power_scalar"] = ("broadcast_power", False)


@operator("_power_scalar", "_PowerScalar", elementwise=True)
def power_scalar(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
    """data ** scalar."""
    if data.is_floating_point():
        return data.pow(scalar)  # with a Python number, torch has fast kernels for squares and roots
    data = data.long() if data.dtype is torch.bool else data
    return _power(data, scalar_like(scalar, data))
