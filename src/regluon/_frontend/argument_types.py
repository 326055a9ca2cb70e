"""The types of the arguments that many functions of `nd`, `sym` and `mx.np` take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class HasArray(Protocol):
    """An array of ours, of NumPy's or of another library."""

    def __array__(self) -> np.ndarray: ...


Number = float | np.number | np.bool_
ArrayLike = Number | HasArray | Sequence["ArrayLike"]  # what an array can be made from
Integer = int | np.integer
Integers = Integer | Sequence[Integer] | np.ndarray  # a shape or some axes; one may stand alone
