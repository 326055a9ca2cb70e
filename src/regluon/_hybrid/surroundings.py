"""The Python state that a block's code can read: attributes, containers, globals and closure variables.

A graph freezes whatever its recording read from these, so it is good only while they stay as they were.
They are found by following, from the block, just the names that the code met so far loads.
"""

from __future__ import annotations

import enum
import functools
import operator
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from .._core.context import Context
from .._core.errors import Location
from ..ndarray import NDArray
from . import bytecode

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis), enum.Enum)
ATOMS += (np.generic, np.dtype, torch.dtype, Context)  # type: ignore[assignment]
_PACKAGE = __name__.partition(".")[0]
_FOREIGN = {*sys.stdlib_module_names, "numpy", "torch", "scipy"}  # their code reads nothing of the user's
_FRAMEWORK = tuple(f"{_PACKAGE}.gluon._{name}" for name in ("block", "hybrid_block", "parameter", "scope"))
_IMPLICIT = ("forward", "hybrid_forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__len__", "__bool__")
_LARGEST_CONTAINER, _LARGEST_ARRAY = 10_000, 1 << 20  # items and bytes; of anything larger only the size is watched
_MISSING = object()


def same(a: Any, b: Any) -> bool:
    """Whether code could tell two values apart."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, (float, np.floating)):
        return repr(a) == repr(b)
    return isinstance(a, (*ATOMS, types.MethodType)) and bool(a == b)


def _root_module(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def _holds_arrays(value: Any, depth: int = 3) -> bool:
    if isinstance(value, (list, tuple, dict)) and depth:
        return any(_holds_arrays(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, NDArray)


class _Probe:
    """Lets a computed value be watched like an entry of a container."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    def __getitem__(self, key: Any) -> Any:
        return self._read()


class Snapshot:
    """Entries and sizes of containers. Checking them is on every call's path, so it runs in C."""

    def __init__(self) -> None:
        self._holders: list[Any] = []
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._labels: list[str] = []
        self._sized: list[Any] = []
        self._sizes: list[int] = []
        self._size_labels: list[str] = []
        self.lines: dict[str, Location] = {}  # where each label's name is used, preferring a line that stores it

    def entry(self, holder: Any, key: Any, label: str) -> Any:
        self._holders.append(holder)
        self._keys.append(key)
        self._values.append(value := holder[key])
        self._labels.append(label)
        return value

    def probe(self, read: Callable[[], Any], label: str) -> Any:
        return self.entry(_Probe(read), None, label)

    def size(self, holder: Any, label: str) -> None:
        self._sized.append(holder)
        self._sizes.append(len(holder))
        self._size_labels.append(label)

    def holds(self) -> bool:
        if list(map(len, self._sized)) != self._sizes:
            return False
        try:
            now = list(map(operator.getitem, self._holders, self._keys))
        except (LookupError, ValueError):
            return False
        return all(map(operator.is_, now, self._values)) or all(map(same, now, self._values))

    def changes(self) -> Iterator[str]:
        for holder, key, value, label in zip(self._holders, self._keys, self._values, self._labels, strict=True):
            try:
                now = holder[key]
            except (LookupError, ValueError):
                now = _MISSING
            if not same(now, value):
                yield label
        for holder, size, label in zip(self._sized, self._sizes, self._size_labels, strict=True):
            if len(holder) != size:
                yield label

    def restore(self) -> None:
        """Put back what has changed, as far as the containers allow."""
        for holder, size in zip(self._sized, self._sizes, strict=True):
            while len(holder) > size and not isinstance(holder, set):
                holder.popitem() if isinstance(holder, dict) else holder.pop()
            if isinstance(holder, (list, deque)):
                holder.extend([None] * (size - len(holder)))
        for holder, key, value in zip(self._holders, self._keys, self._values, strict=True):
            if hasattr(holder, "__setitem__") and value is not _MISSING:
                holder[key] = value

    def accept_sizes(self, label: str) -> None:
        """Take the present sizes of the containers with this label as the expected ones."""
        for position, holder in enumerate(self._sized):
            if self._size_labels[position] == label:
                self._sizes[position] = len(holder)


class Surroundings:
    """A snapshot of all that some objects' code can read, taken before that code runs."""

    NEW_ATTRIBUTE = "the set of attributes"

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
            self.generators.entry(_Generator(generator), None, "random")
        while self._queue:
            self._visit(*self._queue.popleft())
        if self._iterators and ("next" in self.lines or "__next__" in self.lines):
            self.iterator = self._iterators[0]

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
        if isinstance(thing, (*ATOMS, NDArray)) or id(thing) in self._seen:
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
            self.generators.entry(_Generator(thing), None, label)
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
            holder = _Plain(thing) if hasattr(thing, "__missing__") else thing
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
            self.snapshot.size(attributes, self.NEW_ATTRIBUTE)
            self._namespace(attributes)
        slots = [name for base in kind.__mro__ for name, member in vars(base).items() if _is_slot(base, member)]
        if slots:
            self._namespace(_Slots(thing, slots))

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
        for use in bytecode.uses(code):
            if root != _PACKAGE and (use.name not in self.lines or not use.is_read):
                self.lines[use.name] = Location(code.co_filename, use.line)
            if use.is_attribute:
                self._want(use.name, use.is_read)
            elif use.name in cells:
                self._variable(_Cell(cells[use.name]), cells[use.name], use)
            elif use.name in function.__globals__ and root != _PACKAGE:
                self._variable(function.__globals__, function.__globals__, use)
        if root != _PACKAGE and not self._everything and {"getattr", "vars", "__dict__"} & self.lines.keys():
            self._everything = True
            for name, namespaces in list(self._waiting.items()):
                del self._waiting[name]
                for attributes in namespaces:
                    self._offer(attributes, name)

    def _variable(self, holder: Any, place: Any, use: bytecode.Use) -> None:
        if (id(place), use.name) not in self._variables and (use.is_read or _holds_arrays(holder[use.name])):
            self._variables.add((id(place), use.name))
            self._queue.append((self.snapshot.entry(holder, use.name, use.name), use.name))


class _Cell:
    def __init__(self, cell: types.CellType) -> None:
        self._cell = cell

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return _MISSING

    def __setitem__(self, name: str, value: Any) -> None:
        self._cell.cell_contents = value


class _Plain:
    def __init__(self, mapping: dict[Any, Any]) -> None:
        self._mapping = mapping

    def __getitem__(self, key: Any) -> Any:
        return self._mapping.get(key, _MISSING)


class _Slots(Mapping[str, Any]):
    def __init__(self, thing: Any, names: list[str]) -> None:
        self._thing, self._names = thing, names

    def __getitem__(self, name: str) -> Any:
        return getattr(self._thing, name, _MISSING)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _is_slot(base: type, member: Any) -> bool:
    return isinstance(member, types.MemberDescriptorType) and _root_module(base) not in _FOREIGN


def _is_setting(name: str, value: Any) -> bool:
    """Whether an attribute is worth watching for code that computes attribute names."""
    return not name.startswith("__") and isinstance(value, (*ATOMS, NDArray, np.ndarray, tuple, list, dict))


class _Generator:
    """The state of a random number generator, of Python's or NumPy's, as an entry that `same` can compare."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator.bit_generator if isinstance(generator, np.random.Generator) else generator

    def __getitem__(self, key: None) -> Any:
        source = self._generator
        if hasattr(source, "getstate"):
            return source.getstate()
        return _Frozen(source.get_state(legacy=False) if hasattr(source, "get_state") else source.state)

    def __setitem__(self, key: None, value: Any) -> None:
        source = self._generator
        if hasattr(source, "setstate"):
            source.setstate(value)
        elif hasattr(source, "set_state"):
            source.set_state(value.state)
        else:
            source.state = value.state


class _Frozen(bytes):
    state: Any

    def __new__(cls, state: Any) -> _Frozen:
        frozen = super().__new__(cls, pickle.dumps(state))
        frozen.state = state
        return frozen
