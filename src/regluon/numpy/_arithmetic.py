"""The ufuncs behind the signs."""

from ._calls import binary

__all__ = [
    "add", "subtract", "multiply", "divide", "true_divide", "floor_divide", "mod", "remainder", "power",
    "equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "bitwise_and", "bitwise_or", "bitwise_xor",
]  # fmt: skip

add = binary("add")
subtract = binary("subtract")
multiply = binary("multiply")
divide = binary("divide", "true_divide")
true_divide = binary("true_divide")
floor_divide = binary("floor_divide")
mod = binary("mod")
remainder = binary("remainder", "mod")
power = binary("power")
equal = binary("equal")
not_equal = binary("not_equal")
greater = binary("greater")
greater_equal = binary("greater_equal")
less = binary("less")
less_equal = binary("less_equal")
bitwise_and = binary("bitwise_and")
bitwise_or = binary("bitwise_or")
bitwise_xor = binary("bitwise_xor")
