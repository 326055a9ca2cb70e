"""Binary elementwise operators with NumPy's promotion. Each takes two arrays, or an array and a number."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..._core.errors import ArgumentTypeError
from ..._core.transfers import beside
from ..arithmetic import KERNELS
from ..attributes import Number
from ..registry import operator
from ..support import scalar_like
from .support import floating, promoted

Binary = Callable[[Tensor, Tensor], Tensor]
FORMS: dict[str, tuple[str, str, str]] = {}  # by ufunc: the operators for two arrays, array and number, and the reverse


def _with_number(data: Tensor, scalar: float, is_int: bool, exact: bool) -> tuple[Tensor, Tensor]:
    """A number takes the array's dtype, unless it is of a higher kind. If `exact`, it is never wrapped to fit."""
    if not data.is_floating_point():
        if not is_int or scalar % 1:
            data = data.double() if exact else data.float()
        elif data.dtype is torch.bool:
            data = data.long()
        elif exact and not (limits := torch.iinfo(data.dtype)).min <= scalar <= limits.max:
            data = data.double()
    return data, scalar_like(scalar, data)


def define_binary(
    name: str, kernel: Binary, formula: str, mirror: str | None = None, exact: bool = False, floats: bool = False
) -> None:
    """Register `_npi_name`, `_npi_name_scalar` and `_npi_rname_scalar`. The kernel gets tensors of one dtype.

    `mirror` is the ufunc that does the same with its operands swapped, which makes the third needless.
    With `floats`, integers become float32 first, so that a number need not fit their dtype.
    """

    def arrays(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.dtype is not rhs.dtype:
            lhs, rhs = promoted(lhs, rhs)
        return kernel(floating(lhs), floating(rhs)) if floats else kernel(lhs, rhs)

    def with_scalar(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
        return kernel(*_with_number(floating(data) if floats else data, scalar, is_int, exact))

    def from_scalar(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
        return kernel(*reversed(_with_number(floating(data) if floats else data, scalar, is_int, exact)))

    FORMS[name] = f"_npi_{name}", f"_npi_{name}_scalar", f"_npi_{mirror or 'r' + name}_scalar"
    forms: list[tuple[Callable[..., Tensor], tuple[str, str]]] = [
        (arrays, ("lhs", "rhs")),
        (with_scalar, ("data", "scalar")),
        (from_scalar, ("scalar", "data")),
    ]
    for key, (function, operands) in zip(FORMS[name][: 2 if mirror else 3], forms, strict=False):
        function.__doc__ = formula.format(*operands) + "."
        operator(key, elementwise=True)(function)


def _subtract(lhs: Tensor, rhs: Tensor) -> Tensor:
    if lhs.dtype is torch.bool:
        raise ArgumentTypeError("booleans cannot be subtracted. Use ^, or astype('int32').")
    return lhs.sub(rhs)


def _counted(kernel: Binary) -> Binary:
    return lambda lhs, rhs: kernel(lhs.char(), rhs.char()) if lhs.dtype is torch.bool else kernel(lhs, rhs)


def _floor_divide(lhs: Tensor, rhs: Tensor) -> Tensor:
    if lhs.is_floating_point():
        return lhs.div(rhs, rounding_mode="floor")
    lhs, rhs = beside(lhs, rhs), beside(rhs, lhs)
    zero = rhs == 0
    return torch.where(zero, 0, lhs.div(torch.where(zero, 1, rhs), rounding_mode="floor"))


def _on_bits(kernel: Binary) -> Binary:
    def checked(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.is_floating_point():
            raise ArgumentTypeError("only integers and booleans have bits. Compare first, or use astype('int32').")
        return kernel(lhs, rhs)

    return checked


define_binary("add", Tensor.add, "{} + {}", "add")
define_binary("subtract", _subtract, "{} - {}")
define_binary("multiply", Tensor.mul, "{} * {}", "multiply")
define_binary("true_divide", Tensor.div, "{} / {}", floats=True)
define_binary("floor_divide", _counted(_floor_divide), "{} // {}")
define_binary("mod", _counted(KERNELS["broadcast_mod"]), "{} % {}, and 0 where the divisor is 0")
define_binary("power", _counted(lambda base, exponent: beside(base, exponent).pow(exponent)), "{} ** {}")
define_binary("equal", torch.eq, "{} == {}", "equal", exact=True)
define_binary("not_equal", torch.ne, "{} != {}", "not_equal", exact=True)
define_binary("greater", torch.gt, "{} > {}", "less", exact=True)
define_binary("greater_equal", torch.ge, "{} >= {}", "less_equal", exact=True)
define_binary("less", torch.lt, "{} < {}", "greater", exact=True)
define_binary("less_equal", torch.le, "{} <= {}", "greater_equal", exact=True)
define_binary("bitwise_and", _on_bits(torch.bitwise_and), "{} & {}", "bitwise_and")
define_binary("bitwise_or", _on_bits(torch.bitwise_or), "{} | {}", "bitwise_or")
define_binary("bitwise_xor", _on_bits(torch.bitwise_xor), "{} ^ {}", "bitwise_xor")
