"""The types of the arguments that many blocks take."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._core.context import ContextLike
from .._frontend.argument_types import Integers
from ..initializer import InitDesc, Initializer
from ..ndarray import NDArray
from ..symbol import Symbol

Operand = NDArray | Symbol  # what `hybrid_forward` computes on
Init = Initializer | str | Callable[[InitDesc, NDArray], object] | None  # an initializer, its name, or the default
Contexts = ContextLike | Sequence[ContextLike]  # None is the current context
Sizes = Integers  # one for each axis, or a single number
