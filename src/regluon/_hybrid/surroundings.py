"""The Python state that a block's code can read: attributes, containers, globals and closure variables.

A graph freezes whatever its recording read from these, so it is good only while they stay as they were.
They are found by following, from the block, just the names that the code met so far loads.
"""

from __future__ import annotations

import functools
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._core.errors import Location
from ..ndarray import NDArray
from . import bytecode
from .snapshot import ATOMS, CellHolder, GeneratorHolder, PlainHolder, SlotsHolder, Snapshot

_LEAVES = (*ATOMS, NDArray)
_PACKAGE = __name__.partition(".")[0]
_FOREIGN = {*sys.stdlib_module_names, "numpy", "torch", "scipy"}  # their code reads nothing of the user's
_FRAMEWORK = tuple(f"{_PACKAGE}.gluon._{name}" for name in ("block", "hybrid_block", "parameter", "scope"))
_IMPLICIT = ("forward", "hybrid_forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__len__", "__bool__")
_LARGEST_CONTAINER, _LARGEST_ARRAY = 10_000, 1 << 20  # items and bytes; of anything larger only the size is watched


def _root_module(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def _holds_arrays(value: Any, depth: int = 3) -> bool:
    if isinstance(value, (list, tuple, dict)) and depth:
        return any(_holds_arrays(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, NDArray)


class Surroundings:
    """A snapshot of all that some objects' code can read, taken before that code runs."""

    def __init__(self, block: Any, arguments: Iterable[Any]) -> None:
        self.snapshot = Snapshot()
        self.generators = Snapshot()  # of random numbers; they matter only if the recording moves them
        self.lines = self.snapshot.lines
        self.iterator: str | None = None  # the name of one that the code may advance
        self._seen: dict[int, Any] = {}
        self._variables: set[tuple[int, str]] = set()
        self._wanted: dict[str, bool] = dict.fromkeys(_IMPLICIT, True)  # attribute name -> is it really read?
        self._waiting: dict[str, list[Mapping[str, Any]]] = {}  # namespaces that have a name not yet wanted
        self._everything = False  # some code computes attribute names
        self._iterators: list[str] = []
        self._root = block
        self._queue = deque([(block, "the block"), *((argument, "an argument") for argument in arguments)])
        for generator in (random, np.random):
            self.generators.entry(GeneratorHolder(generator), None, "random")
        self._walk()
        if {"getattr", "vars", "__dict__"} & self.lines.keys():
            self._everything = True
            for name in list(self._waiting):
                for attributes in self._waiting.pop(name):
                    self._offer(attributes, name)
            self._walk()
        if self._iterators and ("next" in self.lines or "__next__" in self.lines):
            self.iterator = self._iterators[0]

    def _walk(self) -> None:
        while self._queue:
            self._visit(*self._queue.popleft())

    def knows(self, thing: Any) -> bool:
        return id(thing) in self._seen

    def restore(self) -> bool:
        """Take back what code has changed since the snapshot, and say whether there was anything."""
        changed = [snapshot for snapshot in (self.snapshot, self.generators) if not snapshot.holds()]
        for snapshot in changed:
            snapshot.restore()
        return bool(changed)

    def reads(self, attribute: str) -> bool:
        return self._wanted.get(attribute, False)

    def _visit(self, thing: Any, label: str) -> None:
        if id(thing) in self._seen or isinstance(thing, _LEAVES):
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, types.FunctionType):
            self._function(thing)
        elif isinstance(thing, (types.MethodType, staticmethod, classmethod)):
            self._queue += [(thing.__func__, label), (getattr(thing, "__self__", None), label)]
        elif isinstance(thing, (property, functools.cached_property, functools.partial)):
            self._queue += [(getattr(thing, name, None), label) for name in ("fget", "func", "args", "keywords")]
        elif isinstance(thing, types.ModuleType):
            if thing.__name__.partition(".")[0] not in (*_FOREIGN, _PACKAGE):
                self._namespace(vars(thing))
        elif isinstance(thing, type):
            self._class(thing)
        elif isinstance(thing, np.ndarray):
            self.numpy_array(thing, label, _LARGEST_ARRAY)
        elif isinstance(thing, (random.Random, np.random.RandomState, np.random.Generator)):
            self.generators.entry(GeneratorHolder(thing), None, label)
        elif isinstance(thing, Iterator) and not hasattr(thing, "read"):
            self._iterators.append(label)
        else:
            self._contents(thing, label)
            self._object(thing)

    def numpy_array(self, array: np.ndarray, label: str, limit: float = float("inf")) -> None:
        self.snapshot.probe(lambda: (array.shape, array.nbytes <= limit and array.tobytes()), label)

    def _contents(self, thing: Any, label: str) -> None:
        if not isinstance(thing, (tuple, list, dict, deque, set, frozenset)):
            return
        if not isinstance(thing, (tuple, frozenset)):
            self.snapshot.size(thing, label)
        if len(thing) > _LARGEST_CONTAINER:
            return
        if isinstance(thing, (tuple, frozenset)):
            self._queue += [(item, label) for item in thing]
        elif isinstance(thing, set):
            self.snapshot.probe(lambda: tuple(thing), label)
        else:
            # A defaultdict would grow when a deleted key is looked up, so that check must not use its brackets.
            holder = PlainHolder(thing) if isinstance(thing, dict) and hasattr(thing, "__missing__") else thing
            for key in list(thing) if isinstance(thing, dict) else range(len(thing)):
                self._queue.append((self.snapshot.entry(holder, key, label), label))

    def _object(self, thing: Any) -> None:
        kind = type(thing)
        attributes = getattr(thing, "__dict__", None)
        if hasattr(kind, "register_child"):
            self._block(thing)
        elif kind.__module__.startswith(_FRAMEWORK) or hasattr(kind, "_finish_deferred_init"):
            return  # the recorder watches the parameters that are used
        self._queue.append((kind, kind.__name__))
        if isinstance(attributes, dict):
            self.snapshot.size(attributes, "the set of its attributes")
            self._namespace(attributes)
        if hasattr(kind, "__slots__") and (slots := _slots_of(kind)):
            self._namespace(SlotsHolder(thing, slots))

    def _block(self, block: Any) -> None:
        self._queue += [(block._children, "the children"), (block._reg_params, "the parameters")]
        for hooks in (block._forward_hooks, block._forward_pre_hooks):
            self._seen[id(hooks)] = hooks
            if block is not self._root:  # its own hooks run outside its graph
                self.snapshot.size(hooks, "the hooks")

    def _class(self, kind: type) -> None:
        if _root_module(kind) not in _FOREIGN and not kind.__module__.startswith(_FRAMEWORK):
            self._namespace(vars(kind))
            self._queue += [(base, base.__name__) for base in kind.__bases__]
            if "__init__" in vars(kind) and not hasattr(kind, "register_child"):
                self._queue.append((vars(kind)["__init__"], kind.__name__))  # the code may make an instance

    def _namespace(self, attributes: Mapping[str, Any]) -> None:
        for name in list(attributes):
            self._offer(attributes, name)

    def _offer(self, attributes: Mapping[str, Any], name: str) -> None:
        read = self._wanted.get(name)
        computed = self._everything and read is None and _is_setting(name, attributes[name])
        if read or computed or (read is False and _holds_arrays(attributes[name])):
            self._queue.append((self.snapshot.entry(attributes, name, name), name))
        else:
            self._waiting.setdefault(name, []).append(attributes)

    def _want(self, name: str, is_read: bool) -> None:
        if self._wanted.get(name) not in (True, is_read):
            self._wanted[name] = is_read
            for attributes in self._waiting.pop(name, ()):
                self._offer(attributes, name)

    def _function(self, function: types.FunctionType) -> None:
        code, root = function.__code__, str(function.__globals__.get("__name__")).partition(".")[0]
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if root in _FOREIGN:  # a decorator's wrapper, perhaps
            self._queue.append((getattr(function, "__wrapped__", None), function.__name__))
            return
        if root == _PACKAGE and not function.__module__.startswith(f"{_PACKAGE}.gluon"):
            return
        self._queue += [(function.__defaults__, function.__name__), (function.__kwdefaults__, function.__name__)]
        self._queue += [(sys.modules.get(name), name) for name in bytecode.imports(code)]
        for use in bytecode.uses(code):
            if root != _PACKAGE and (use.name not in self.lines or not use.is_read):
                self.lines[use.name] = Location(code.co_filename, use.line)
            if use.is_attribute:
                self._want(use.name, use.is_read)
            elif use.name in cells:
                self._variable(CellHolder(cells[use.name]), cells[use.name], use)
            elif use.name in function.__globals__ and root != _PACKAGE:
                self._variable(function.__globals__, function.__globals__, use)

    def _variable(self, holder: Any, place: Any, use: bytecode.Use) -> None:
        if (id(place), use.name) not in self._variables and (use.is_read or _holds_arrays(holder[use.name])):
            self._variables.add((id(place), use.name))
            self._queue.append((self.snapshot.entry(holder, use.name, use.name), use.name))


def _slots_of(kind: type) -> list[str]:
    bases = [base for base in kind.__mro__ if _root_module(base) not in _FOREIGN]
    return [name for base in bases for name, held in vars(base).items() if isinstance(held, types.MemberDescriptorType)]


def _is_setting(name: str, value: Any) -> bool:
    """Whether an attribute is worth watching for code that computes attribute names."""
    return not name.startswith("__") and isinstance(value, (*ATOMS, NDArray, np.ndarray, tuple, list, dict))
