"""How a recorded number is computed, in words."""

from __future__ import annotations

import operator

from .._graph import VARIABLE, Value

_SIGNS = dict(
    zip(
        (getattr(operator, name) for name in "add sub mul truediv floordiv mod pow eq ne lt le gt ge".split()),  # noqa: SIM905
        "+ - * / // % ** == != < <= > >=".split(),  # noqa: SIM905
        strict=True,
    )
)


def formula(number: object, depth: int = 6) -> str:
    """How a number is computed, as in `arg0.shape[2] * 2`."""
    if not isinstance(number, Value):
        return repr(number)
    node = number.node
    if node.op == VARIABLE:
        return str(node.name)
    if node.op in ("size", "rank"):
        array = node.inputs[0]
        name = array.node.name if array.node.op == VARIABLE else f"{array.node.op}(...)"
        return f"{name}.shape[{node.attrs['axis']}]" if node.op == "size" else f"{name}.ndim"
    if not depth:
        return "..."
    function, parts = node.attrs["function"], [formula(part, depth - 1) for part in node.attrs["operands"]]
    if function in _SIGNS:
        return f"({parts[0]} {_SIGNS[function]} {parts[1]})"
    return f"{function.__name__}({', '.join(parts)})"
