"""Lets a graph repeat assignments such as `self.weights = weights`, which keep an array beyond the call.

That is sound if the call does not read the attribute's old value. Bytecode cannot tell, so the attributes that one
recording was seen to assign are observed during the next.
"""

from __future__ import annotations

import contextlib
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.modes import state
from .._core.sizes import Symbolic
from ..ndarray import NDArray
from .snapshot import ATOMS
from .surroundings import Surroundings
from .trace import Trace

Place = tuple[Any, str]  # a block, and the name of an attribute
Builder = Callable[[Iterator[Any]], Any]  # makes a value anew around the next arrays

_ASSIGNED: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()
_CONSTANTS = (*ATOMS, type, types.FunctionType, types.ModuleType, np.ndarray)
_DEEPEST = 12


class _Observed:
    """Stands in a class for one attribute of its instances, which still hold the values."""

    def __init__(self, name: str, report: Callable[[Any, str, bool], None]) -> None:
        self._name, self._report = name, report

    def __get__(self, block: Any, kind: type | None = None) -> Any:
        if block is None or self._name not in vars(block):
            raise AttributeError(self._name)
        self._report(block, self._name, False)
        return vars(block)[self._name]

    def __set__(self, block: Any, value: Any) -> None:
        self._report(block, self._name, True)
        vars(block)[self._name] = value

    def __delete__(self, block: Any) -> None:
        self.__get__(block)
        del vars(block)[self._name]


class Assignments:
    """Finds the attributes, of a block and its descendants, that one call assigns before it reads them."""

    def __init__(self, block: Any) -> None:
        self._before = {id(member): (member, dict(vars(member))) for member in block._tree()}
        self._untouched = {
            (id(vars(member)), name): (member, name)
            for member, _ in self._before.values()
            for name in _ASSIGNED.get(member, ())
            if name in vars(member) and not hasattr(type(member), name)
        }
        self.overwritten: list[Place] = []

    @property
    def unwatched(self) -> set[tuple[int, str]]:
        """What the snapshot leaves out until it is read: the id of a block's attributes, and a name."""
        return set(self._untouched)

    @contextlib.contextmanager
    def observing(self, surroundings: Surroundings, recorder: Any) -> Iterator[None]:
        def report(block: Any, name: str, is_store: bool) -> None:
            if self._untouched.pop((id(vars(block)), name), None):
                if is_store and state.recorder is recorder and recorder._current is recorder.graph:
                    self.overwritten.append((block, name))
                else:  # a read, or a store that not every replay would make
                    surroundings.watch(vars(block), name)

        for block, name in list(self._untouched.values()) if surroundings.reads_dicts else ():
            report(block, name, False)
        placed = {(type(block), name) for block, name in self._untouched.values()}
        for kind, name in placed:
            setattr(kind, name, _Observed(name, report))
        try:
            yield
        finally:
            for kind, name in placed:
                with contextlib.suppress(AttributeError):  # another thread's recording has shared it
                    delattr(kind, name)

    def remember(self) -> None:
        """Have later recordings observe what this call has assigned."""
        for member, before in self._before.values():
            names = {name for name, value in vars(member).items() if before.get(name, before) is not value}
            if names := names - member._children.keys() - member._reg_params.keys():
                _ASSIGNED.setdefault(member, set()).update(names)


class CannotRebuild(Exception):
    pass


def take_apart(value: Any, leaves: list[Any], is_old: Callable[[Any], bool], depth: int = _DEEPEST) -> Builder:
    """Collect a value's arrays and sizes, through the containers and plain objects that the call has made."""
    kind = type(value)
    if kind is Symbolic or isinstance(value, NDArray):
        leaves.append(value)
        return next
    if isinstance(value, _CONSTANTS) or is_old(value):
        return lambda _: value
    is_plain = kind.__new__ is object.__new__ and hasattr(value, "__dict__") and not getattr(kind, "__slots__", ())
    is_sequence = kind in (list, tuple) or (issubclass(kind, tuple) and hasattr(kind, "_make"))
    if not depth or not (is_plain or is_sequence or kind in (dict, OrderedDict)):
        raise CannotRebuild
    items = dict(enumerate(value)) if is_sequence else vars(value) if is_plain else value
    parts = {key: take_apart(item, leaves, is_old, depth - 1) for key, item in items.items()}

    def build(arrays: Iterator[Any]) -> Any:
        built = {key: part(arrays) for key, part in parts.items()}
        if is_plain:
            vars(thing := object.__new__(kind)).update(built)
            return thing
        return getattr(kind, "_make", kind)(built.values()) if is_sequence else kind(built)

    return build


class Stores:
    """Assignments to repeat."""

    def __init__(self, places: list[Place], is_old: Callable[[Any], bool], leaves: list[Any]) -> None:
        self._steps = [(block.__dict__, name, take_apart(vars(block)[name], leaves, is_old)) for block, name in places]

    def __call__(self, leaves: Sequence[Any]) -> None:
        arrays = iter(leaves)
        for attributes, name, build in self._steps:
            attributes[name] = build(arrays)


class KeepingTrace(Trace):
    """Its results are a pair: what the block returns, and the arrays for `stores`."""

    def __init__(self, stores: Stores, *parts: Any) -> None:
        super().__init__(*parts)
        self.stores = stores

    def replay(self, leaves: Sequence[Any], proven: bool) -> Any:
        result, kept = super().replay(leaves, proven)
        self.stores(kept)
        return result

    def without_stores(self) -> Trace:
        returned, (_, _, kept) = self.layout[2]
        return Trace(self.graph, self.captured, self.positions, self.results[: len(self.results) - len(kept)], returned)
