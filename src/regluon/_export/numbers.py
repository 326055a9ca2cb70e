"""The nodes of an exported graph that work on Python numbers: sizes, arithmetic on them, and guards."""

from typing import Any

from torch import Tensor

from .._ops.registry import operator

NUMBER_OPS = ("size", "rank", "arithmetic", "guard")


class GuardFailure(Exception):
    """The input differs from the recorded one in a number that the block's Python acted on."""


@operator("size", internal=True)
def size(data: Tensor, *, axis: int) -> int:
    return data.shape[axis]


@operator("rank", internal=True)
def rank(data: Tensor) -> int:
    return data.ndim


@operator("arithmetic", internal=True)
def arithmetic(*, function: Any, operands: Any) -> Any:
    return function(*operands)


@operator("guard", outputs=0, internal=True)
def guard(*, number: Any, equals: Any) -> tuple[()]:
    if number != equals or (isinstance(equals, float) and repr(number) != repr(equals)):  # 0.0 is not -0.0
        raise GuardFailure(number)
    return ()
