"""Functions that reshape and join arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._calls import run
from ._creation import check_order

__all__ = ["concatenate", "reshape"]


def reshape(a: Any, newshape: Any, order: str = "C", out: Any = None) -> Any:
    """A copy in another shape, in which one size may be -1."""
    check_order(order)
    return run("_np_reshape", a, newshape=newshape, out=out)


def concatenate(seq: Sequence[Any], axis: int | None = 0, out: Any = None) -> Any:
    """Join arrays along an axis; with None, flattened."""
    return run("_npi_concatenate", *seq, axis=axis, out=out)
