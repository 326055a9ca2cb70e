"""`add`, `maximum`, `equal` and their kin, either of whose operands may be a number."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._core.errors import ArgumentTypeError
from .argument_types import Number
from .methods import ARITHMETIC, Methods
from .namespaces import convenience


def _binary(sign: str, on_numbers: Callable[[Any, Any], Any], *paths: str) -> None:
    forms = ARITHMETIC[sign]

    def function(F: ModuleType, lhs: Methods | Number, rhs: Methods | Number) -> Any:
        if isinstance(lhs, Methods):
            return lhs._arithmetic(forms, rhs)
        return rhs._arithmetic(forms, lhs, True) if isinstance(rhs, Methods) else on_numbers(lhs, rhs)

    def power(F: ModuleType, base: Methods | Number, exp: Methods | Number) -> Any:
        return function(F, base, exp)

    def sided(
        F: ModuleType,
        lhs: Methods | Number | None = None,
        rhs: Methods | Number | None = None,
        *,
        left: Methods | Number | None = None,
        right: Methods | Number | None = None,
    ) -> Any:
        first, second = left if lhs is None else lhs, right if rhs is None else rhs  # `sym` spelt them left and right
        doubled = (lhs is not None and left is not None) or (rhs is not None and right is not None)
        if first is None or second is None or doubled:
            raise ArgumentTypeError(f"{sign} takes two operands.")
        return function(F, first, second)

    offered: Callable[..., Any] = function
    text = str(forms.broadcast.fn.__doc__)
    if sign == "pow":
        offered, text = power, text.replace("lhs", "base").replace("rhs", "exp")
    elif sign in ("maximum", "minimum", "hypot"):
        offered = sided
    offered.__doc__ = f"{text} Either may be a number."
    convenience(*paths)(offered)


_binary("add", operator.add, "add")
_binary("sub", operator.sub, "subtract")
_binary("mul", operator.mul, "multiply")
_binary("truediv", operator.truediv, "divide", "true_divide")
_binary("mod", operator.mod, "modulo")
_binary("pow", operator.pow, "power", "pow")
_binary("maximum", max, "maximum")
_binary("minimum", min, "minimum")
_binary("hypot", math.hypot, "hypot")
_binary("eq", lambda a, b: int(a == b), "equal")
_binary("ne", lambda a, b: int(a != b), "not_equal")
_binary("gt", lambda a, b: int(a > b), "greater")
_binary("ge", lambda a, b: int(a >= b), "greater_equal")
_binary("lt", lambda a, b: int(a < b), "lesser")
_binary("le", lambda a, b: int(a <= b), "lesser_equal")
_binary("logical_and", lambda a, b: int(bool(a and b)), "logical_and")
_binary("logical_or", lambda a, b: int(bool(a or b)), "logical_or")
_binary("logical_xor", lambda a, b: int(bool(a) != bool(b)), "logical_xor")
