"""The types of the arguments of Symbol and Executor."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._core.context import ContextLike
from .._frontend.argument_types import Integers
from ..ndarray import NDArray

ShapeLike = Integers | str | None  # a shape, or its text as in a file; None gives none
BoundArrays = Sequence[NDArray | None] | Mapping[str, NDArray | None]  # in the symbol's order, or by name
GradReq = str | Sequence[str] | Mapping[str, str]  # one for all arguments, or one for each
Groups = Mapping[str, ContextLike] | None  # where the nodes of each ctx_group run
MonitorCallback = Callable[[bytes, NDArray], object]  # is given a value's name and its array
