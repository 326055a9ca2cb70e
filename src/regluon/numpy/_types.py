"""The types in the signatures of `mx.np`.

Results are annotated for arrays, as `F` is. Where an input is a symbol, each `ndarray` among them is a symbol too.
"""

from __future__ import annotations

from typing import Any, Protocol, overload

from .._frontend.argument_types import ArrayLike, Number
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol

Operand = ArrayLike | Symbol


class Unary(Protocol):
    @overload
    def __call__(self, x: Number, out: None = None, **kwargs: object) -> Any: ...
    @overload
    def __call__(self, x: Operand, out: NDArray | None = None, **kwargs: object) -> ndarray: ...


class Binary(Protocol):
    @overload
    def __call__(self, x1: Number, x2: Number, out: None = None, **kwargs: object) -> Any: ...
    @overload
    def __call__(self, x1: Operand, x2: Operand, out: NDArray | None = None, **kwargs: object) -> ndarray: ...
