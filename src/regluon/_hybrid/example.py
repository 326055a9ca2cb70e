"""A block's latest call, kept so that an export can run the block like that again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.context import Context, device_of
from .._core.modes import state
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import ndarray
from ..ndarray._tape import outline
from ..ndarray._unsized import Unsized


class Blank(NamedTuple):
    """An array without its values. A sparse one counts as dense."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    ctx: Context
    kind: type[NDArray]


class Example:
    __slots__ = ("leaves", "layout", "context", "np_shape", "np_array", "_values")

    def __init__(self, leaves: list[object], layout: _structure.Layout) -> None:
        self.leaves = [_blank(leaf) if isinstance(leaf, NDArray) else leaf for leaf in leaves]
        self.layout = layout  # of (args, kwargs)
        self.context, self.np_shape, self.np_array = state.context, state.np_shape, state.np_array
        self._values: dict[int, Tensor] = {}

    @property
    def arrays(self) -> list[Blank]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Blank)]

    @property
    def has_numpy_arrays(self) -> bool:
        return any(array.kind is ndarray for array in self.arrays)

    def keep_values(self, leaves: list[object]) -> None:
        """For a block that might fail on zeros, or loop another way. Other blocks keep no batch alive."""
        arrays = ((at, leaf) for at, leaf in enumerate(leaves) if isinstance(leaf, NDArray))
        self._values = {at: array._data for at, array in arrays if array.stype == "default"}

    def arguments(self, moved: Mapping[Context | None, Context | None]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """With an array of its own for each array, on the context that `moved` gives for the old one."""
        leaves = list(self.leaves)
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, Blank):
                ctx = moved.get(leaf.ctx) or leaf.ctx
                data = torch.zeros(leaf.shape, dtype=leaf.dtype, device=device_of(ctx))
                if position in self._values:
                    data.copy_(self._values[position])
                leaves[position] = leaf.kind(data, ctx)
        args, kwargs = _structure.rebuild(self.layout, leaves)
        return args, kwargs


def example_of(leaves: list[object], layout: _structure.Layout) -> Example | None:
    """None if an array's shape is still open."""
    return None if any(isinstance(x, Unsized) for x in leaves) else Example(leaves, layout)


def _blank(array: NDArray) -> Blank:
    tensor = outline(array)
    return Blank(tensor.shape, tensor.dtype, array._ctx, array._dense_kind())
