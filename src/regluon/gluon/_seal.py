"""Tells whether a block is made of regluon's own layers alone, and whether anything in it has changed since last asked.

A hybridized call may skip the Python of such a block. Nothing is guessed: that code reads only the attributes of its
blocks and parameters, their classes and `mx.nd`, and all of those are compared. Any other block just runs.
"""

from __future__ import annotations

import inspect
import itertools
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .. import ndarray
from .._core.context import Context
from .._core.errors import PACKAGE_FOLDER
from .._hybrid import Cache
from ..symbol import Symbol
from ._block import Block
from ._scope import NameScope
from .parameter import Constant, Parameter, ParameterDict

_GLUON = __name__.rpartition(".")[0]
_LAYERS = tuple(
    f"{_GLUON}.{name}"
    for name in ("nn.", "rnn.", "loss", "model_zoo.", "contrib.nn", "contrib.cnn", "contrib.rnn.", "_symbol_block")
)
_UNCHANGING = (type(None), bool, int, float, str, np.generic, np.dtype, torch.dtype, Context, Symbol, NameScope, Cache)
_MOST_ITEMS = 64  # a longer list is the user's data, and is not worth comparing
_LONGEST_WAIT = 1024  # calls


class _Open(Exception):
    """The block has code or state that is not regluon's."""


class _Anything:
    def __eq__(self, other: object) -> bool:
        return True


class _Contents:
    """A block's tree as it is now. It holds the descendants and not the block, which can thus be freed at once."""

    def __init__(self, block: Block) -> None:
        self._members: list[Block | Parameter] = []
        self._live: list[Any] = [vars(ndarray)]  # dicts, lists and the classes' namespaces
        self._ordered: list[dict[Any, Any]] = []  # dicts whose values are compared by identity, and in order
        self._classes: set[type] = set()
        self._add_block(block)
        self._live += [vars(kind) for kind in self._classes]
        self._copies = [held.copy() for held in self._live]
        if not all(map(_is_ours, (vars(ndarray), *map(vars, self._classes)))):
            raise _Open
        self._kind, self._own = type(block), {**vars(block), "_cache": _Anything()}
        self._kinds, self._attributes = [*map(type, self._members)], [vars(member).copy() for member in self._members]
        self._values = [value for held in self._ordered for value in held.values()]  # keeps their ids from being reused
        self._ids = [*map(id, self._values)]

    def _add_block(self, block: Block) -> None:
        if not is_built_in(type(block)):
            raise _Open
        self._classes.update(type(block).__mro__[:-1])
        self._ordered.append(block._children)
        for name, value in vars(block).items():
            if name == "_children":
                self._live.append(value)
                for child in value.values():
                    self._add(child)
            elif name in ("_reg_params", "_params"):
                self._live.append(params := value._params if isinstance(value, ParameterDict) else value)
                for param in params.values():
                    self._add(param)
            else:
                self._add(value)  # a hook is a function, and so opens the block

    def _add(self, value: Any) -> None:
        kind = type(value)
        if isinstance(value, (Block, Parameter)):
            if not any(value is member for member in self._members[-_MOST_ITEMS:]):  # repeats only cost time
                self._add_member(value)
        elif kind in (tuple, list, dict) and len(value) <= _MOST_ITEMS:
            if kind is not tuple:
                self._live.append(value)
            for item in value.values() if kind is dict else value:
                self._add(item)
        elif not isinstance(value, (*_UNCHANGING, type)):
            raise _Open

    def _add_member(self, member: Block | Parameter) -> None:
        self._members.append(member)
        if isinstance(member, Block):
            self._add_block(member)
        elif type(member) in (Parameter, Constant) and vars(member).keys().isdisjoint(vars(Parameter)):
            self._classes.update(type(member).__mro__[:-1])
            self._ordered.append(member._arrays)
        else:
            raise _Open

    def is_unchanged(self, block: Block) -> bool:
        try:
            return (
                [*map(id, itertools.chain.from_iterable(map(dict.values, self._ordered)))] == self._ids
                and type(block) is self._kind
                and self._own == vars(block)
                and self._attributes == [*map(vars, self._members)]
                and self._kinds == [*map(type, self._members)]
                and self._copies == self._live
            )
        except Exception:  # a new value, such as an array, does not compare as settings do
            return False


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith(_LAYERS)


def is_single_layer(kind: type) -> bool:
    """Without children such a block runs an operator or two, which takes less time than to compare it."""
    return kind.__module__.startswith(_LAYERS[0])


def _is_ours(namespace: Mapping[str, Any]) -> bool:
    """Whether nobody has put code of their own into a class or a module of regluon's."""
    for value in namespace.values():
        code = value.fget if isinstance(value, property) else value
        if callable(code) and not isinstance(code, type):
            code = inspect.unwrap(code) if isinstance(code, (types.FunctionType, staticmethod)) else code
            if not isinstance(code, types.FunctionType) or not code.__code__.co_filename.startswith(PACKAGE_FOLDER):
                return False
    return True


class Seal:
    """A block that is open, or that keeps changing, is looked at ever more rarely."""

    def __init__(self) -> None:
        self._sealed: tuple[_Contents, dict[Any, Any]] | None = None
        self._wait = self._patience = 0

    def notes(self, block: Block) -> dict[Any, Any] | None:
        """A place for notes that hold while the block stays as it is; None if its code must run."""
        sealed = self._sealed
        if sealed is not None:
            if sealed[0].is_unchanged(block):
                self._patience -= self._patience > 0
                return sealed[1]
            self._sealed = None
        elif self._wait > 0:
            self._wait -= 1
            return None
        else:
            try:
                self._sealed = sealed = _Contents(block), {}
                return sealed[1]
            except (_Open, RuntimeError):  # the second, if another thread is changing it
                pass
        self._wait, self._patience = self._patience, min(2 * self._patience + 2, _LONGEST_WAIT)
        return None
