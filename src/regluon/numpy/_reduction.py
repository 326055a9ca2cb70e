"""Functions that reduce axes."""

from __future__ import annotations

from typing import Any

from ._calls import run

__all__ = ["sum"]


def sum(
    a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, initial: Any = None, out: Any = None
) -> Any:
    """The sum over some axes, or over all."""
    return run("_np_sum", a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, out=out)
