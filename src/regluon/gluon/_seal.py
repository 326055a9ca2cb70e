"""Tells whether a block is made of regluon's own layers alone, and whether anything in it has changed since last asked.

A hybridized call may skip the Python of such a block. Nothing is guessed: that code reads only the attributes of its
blocks, their parameters' arrays and their classes, and all of those are compared. Any other block just runs.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import types
from collections import OrderedDict
from typing import Any

import numpy as np
import torch

from .. import ndarray
from .._core.context import Context
from .._core.errors import PACKAGE_FOLDER
from .._core.homes import home_of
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
_CALLED = ("__call__", "_call", "forward", "data", "_array")  # what a call runs of Block's and Parameter's own
_SIGNS = [(ndarray.NDArray, f"__{sign}__") for sign in ("add", "sub", "mul", "rmul", "truediv", "neg")]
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
        self._blocks: list[Block] = []
        self._params: dict[Parameter, None] = {}
        self._live: list[Any] = []  # dicts, lists and the layers' namespaces
        self._ordered: list[dict[Any, Any]] = []  # dicts whose values are compared by identity, and in order
        self._add_block(block)
        self._kinds = [type(block), *map(type, self._blocks), *map(type, self._params)]
        classes = {base for kind in self._kinds for base in kind.__mro__[:-1]}
        namespaces = {kind: _untouched_namespace(kind) for kind in classes}
        _untouched_namespace(ndarray)  # from now on, each shortcut looks at the functions that it stands for
        for kind in ndarray.NDArray.__mro__[:-1]:
            _untouched_namespace(kind)
        layers = [kind for kind in classes if may_have_a_shortcut(kind)]
        self._copies = [held.copy() for held in self._live] + [namespaces[kind] for kind in layers]
        self._live += map(vars, layers)
        self._bases = [(kind, name) for kind in classes for name in _CALLED if name in vars(kind)] + _SIGNS
        self._methods = [*itertools.starmap(getattr, self._bases)]
        self._attributes = [{**vars(block), "_cache": _Anything()}, *(vars(member).copy() for member in self._blocks)]
        self._sizes = [*map(len, map(vars, self._params))]  # a method that is put on a parameter is one more
        self._values = [value for held in self._ordered for value in held.values()]  # keeps their ids from being reused
        self._ids, self._lengths = [*map(id, self._values)], [*map(len, self._ordered)]

    def _add_block(self, block: Block) -> None:
        if not may_have_a_shortcut(type(block)):
            raise _Open
        for name, value in vars(block).items():
            if name == "_children":
                self._ordered.append(value)
                for child in value.values():
                    self._add(child)
            elif name in ("_reg_params", "_params"):
                self._live.append(params := value._params if isinstance(value, ParameterDict) else value)
                for param in params.values():
                    self._add(param)
            elif not _is_unread(block, name):
                self._add(value)  # a hook is a function, and so opens the block

    def _add(self, value: Any) -> None:
        kind = type(value)
        if isinstance(value, Block):
            if not any(value is member for member in self._blocks[-_MOST_ITEMS:]):  # a repeat would only cost time
                self._blocks.append(value)
                self._add_block(value)
        elif kind in (Parameter, Constant) and vars(value).keys().isdisjoint(vars(Parameter)):
            if value not in self._params:
                self._params[value] = None
                self._ordered.append(value._arrays)
        elif kind in (tuple, list, dict, OrderedDict) and len(value) <= _MOST_ITEMS:
            if kind is not tuple:
                self._live.append(value)
            for item in value.values() if isinstance(value, dict) else value:
                self._add(item)
        elif not isinstance(value, (*_UNCHANGING, type)):
            raise _Open

    def is_unchanged(self, block: Block) -> bool:
        try:
            return (
                [*map(id, itertools.chain.from_iterable(map(dict.values, self._ordered)))] == self._ids
                and self._lengths == [*map(len, self._ordered)]
                and self._attributes == [vars(block), *map(vars, self._blocks)]
                and self._kinds == [type(block), *map(type, self._blocks), *map(type, self._params)]
                and self._sizes == [*map(len, map(vars, self._params))]
                and self._methods == [*itertools.starmap(getattr, self._bases)]
                and self._copies == self._live
            )
        except Exception:  # a new value, such as an array, does not compare as settings do
            return False


def _is_unread(block: Block, name: str) -> bool:
    """A SymbolBlock reads no public attribute that its class lacks. GluonCV puts functions on its `_int8` models."""
    return home_of(type(block)) == _LAYERS[-1] and not name.startswith("_") and not hasattr(type(block), name)


def may_have_a_shortcut(kind: type) -> bool:
    return home_of(kind).startswith(_LAYERS)


def is_single_layer(kind: type) -> bool:
    """Without children such a block runs an operator or two, which takes less time than to compare it."""
    return home_of(kind).startswith(_LAYERS[0])


_namespaces: dict[object, tuple[dict[str, object], bool]] = {}  # as each was when last judged, and whether it was ours


def _untouched_namespace(owner: type | types.ModuleType) -> dict[str, object]:
    """A copy of what a class or a module of regluon's holds, unless somebody has put code of their own into it."""
    judged = _namespaces.get(owner)
    if judged is None or judged[0] != vars(owner):
        copy = dict(vars(owner))
        judged = _namespaces[owner] = copy, all(map(_is_ours, copy.values()))
    if not judged[1]:
        raise _Open
    return judged[0]


def _is_ours(value: object) -> bool:
    if isinstance(value, property):
        return _is_ours(value.fget)
    if isinstance(value, functools.partial):
        return _is_ours(value.func)
    if isinstance(value, (types.FunctionType, staticmethod, classmethod)):
        code = getattr(inspect.unwrap(value), "__code__", None)  # type: ignore[arg-type]
        return code is not None and code.co_filename.startswith(PACKAGE_FOLDER)
    return isinstance(value, type) or not callable(value)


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
                if self._patience:
                    self._patience -= 1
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
