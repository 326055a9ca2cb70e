"""One call of a block: its arguments taken apart, and described for the cache."""

from __future__ import annotations

import types
from typing import Any

import numpy as np
import torch

from .._core.context import device_of
from .._core.dtypes import as_dtype
from .._core.modes import state
from .._core.sizes import hint
from ..ndarray import NDArray, _mixed, _structure
from ..ndarray._numpy import DENSE
from .snapshot import ATOMS


class _Identity:
    """Compares an object by identity, and keeps its id from being reused."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing


def _describe(argument: Any) -> Any:
    """Something hashable that is equal just for arguments that a block cannot tell apart."""
    if isinstance(argument, (float, complex, np.inexact, slice)):
        return repr(argument)
    if isinstance(argument, (*ATOMS, types.MethodType)):
        return argument
    if isinstance(argument, np.ndarray):
        return argument.shape, argument.dtype, argument.tobytes()
    return _Identity(argument)


def is_number(argument: Any) -> bool:
    return type(argument) in (int, float) or isinstance(argument, (np.integer, np.floating))


class Call:
    """`key` holds what a graph is always specific to. `details` hold the rest: sizes, and the other arguments."""

    __slots__ = ("args", "kwargs", "leaves", "layout", "key", "details", "unsized")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs, self.unsized = args, kwargs, False
        if len(args) == 1 and not kwargs and type(args[0]) in DENSE:
            self.leaves, self.layout = [args[0]], _ONE_ARRAY
        else:
            leaves, self.layout = _structure.flatten((args, kwargs))
            self.leaves = list(map(hint, leaves))
        kinds: list[Any] = []
        details = []
        first_use: dict[int, int] = {}
        for position, leaf in enumerate(self.leaves):
            if type(leaf) in DENSE:
                shape = leaf._data.shape
                kinds.append(
                    (leaf._data.dtype, leaf._ctx, len(shape), first_use.setdefault(id(leaf), position), type(leaf))
                )
                details.append(shape)
            else:
                self.unsized |= isinstance(leaf, NDArray)
                kinds.append(type(leaf))
                details.append(_describe(leaf))
        self.key = (
            (state.recording, state.training, state.context, state.np_shape, state.np_array, _mixed.policy),
            self.layout,
            tuple(kinds),
        )
        self.details = tuple(details)


class Example:
    """A call without its arrays' values, so that the block can be run like that again."""

    def __init__(self, call: Call, was_sparse: bool = False) -> None:
        self.key, self.details, self.was_sparse = call.key, call.details, was_sparse
        self._others = [None if isinstance(leaf, NDArray) else leaf for leaf in call.leaves]

    @staticmethod
    def of_sparse(call: Call) -> Example | None:
        """The call with dense arrays for its sparse ones, whose graph is the one to export."""

        def dense(leaf: Any) -> Any:
            if not isinstance(leaf, NDArray) or type(leaf) in DENSE or leaf.stype == "default":
                return leaf
            return NDArray(torch.empty(leaf.shape, dtype=as_dtype(leaf.dtype), device="meta"), leaf._ctx)

        stand_in = Call(*_structure.rebuild(call.layout, list(map(dense, call.leaves))))
        return None if stand_in.unsized else Example(stand_in, was_sparse=True)

    def arguments(self, moved: dict[Any, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """With an array of zeros of its own for each array, on the context that `moved` gives for its own."""
        leaves: list[Any] = list(self._others)
        for position, kind in enumerate(self.key[2]):
            if isinstance(kind, tuple):
                dtype, ctx = kind[0], moved.get(kind[1]) or kind[1]
                leaves[position] = kind[-1](
                    torch.zeros(self.details[position], dtype=dtype, device=device_of(ctx)), ctx
                )
        args, kwargs = _structure.rebuild(self.key[1], leaves)
        return args, kwargs


_ONE_ARRAY = _structure.flatten(((0,), {}))[1]
