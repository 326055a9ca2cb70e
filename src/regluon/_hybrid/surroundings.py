"""The Python state that a block's code can read: attributes, containers, globals and closure variables.

A graph freezes whatever its recording read from these, so it is good only while they stay as they were.
They are found by following, from the block, just the names that the code met so far loads.
"""

from __future__ import annotations

import functools
import random
import re
import sys
import threading
import types
import weakref
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._core.errors import Location
from ..ndarray import NDArray
from . import bytecode
from .snapshot import ATOMS, CellHolder, GeneratorHolder, PlainHolder, SlotsHolder, Snapshot

_LEAVES = (*ATOMS, NDArray)
_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = (
    "numpy torch scipy pandas pydantic pydantic_core typing_extensions matplotlib sklearn cv2 PIL tqdm networkx"
)
_FOREIGN = {*sys.stdlib_module_names, *_LIBRARIES.split()}  # their code reads nothing of the user's
_FRAMEWORK = tuple(f"{_PACKAGE}.gluon._{name}" for name in ("block", "hybrid_block", "parameter", "scope"))
_OURS_WITH_STATE = (f"{_PACKAGE}.gluon", f"{_PACKAGE}.optimizer")
_SIGNS = "add sub mul truediv pow neg eq lt le gt ge"
_PROTOCOLS = f"call getitem getattr iter next len bool contains float int index array enter exit {_SIGNS}".split()
_IMPLICIT = ("forward", "hybrid_forward", *(f"__{side}{name}__" for name in _PROTOCOLS for side in ("", "r")))
_NEW_GENERATORS = ("default_rng", "RandomState", "Random", "SystemRandom", "urandom")
_NAMED = (types.ModuleType, types.FunctionType, type)
_DICTS = ("vars", "__dict__")
_MOST_FUNCTIONS = 200
_LARGEST_CONTAINER = 10_000  # items; of anything larger only the size is watched
_LARGEST_ARRAY = 16 << 20  # bytes; comparing more on every call would cost more than compiling gains


class Surroundings:
    """A snapshot of all that some objects' code can read, taken before that code runs."""

    def __init__(self, block: Any, arguments: Iterable[Any], unwatched: Iterable[tuple[int, str]] = ()) -> None:
        """`unwatched` has the namespaces' ids and the names of attributes that are left out until `watch` is called."""
        self._unwatched = set(unwatched)
        self.snapshot = Snapshot()
        self.generators = Snapshot()  # of random numbers; they matter only if the recording moves them
        self.lines = self.snapshot.lines
        self.unwatchable: list[tuple[str, str]] = []  # (what the code does, the name by which it does)
        self.reads_dicts = False  # some code, other than a constructor, uses `vars` or `__dict__`
        self.catches = False  # some of the user's code has an `except` clause
        self._seen: dict[int, Any] = {}
        self._variables: set[tuple[int, str]] = set()
        self._roles: dict[str, set[str]] = {name: {"read"} for name in _IMPLICIT}  # by attribute name
        self._waiting: dict[str, list[Mapping[str, Any]]] = {}  # namespaces that have a name not yet wanted
        self._stored: list[tuple[Any, Any, str]] = []  # variables that the code assigns and does not read
        self._tallied: set[str] = set()
        self._texts: set[str] = set()  # the strings met, which `getattr` may be given
        self._name_parts: set[str] = set()  # the strings in code that calls `getattr`
        self._stems: tuple[str, ...] | None = None  # set once some code is known to compute attribute names
        self._followed: Counter[str] = Counter()  # functions, by the installed package that has them
        self._root = block
        self._queue = deque([(block, "the block"), *((argument, "an argument") for argument in arguments)])
        for generator in (random, np.random):
            self.generators.entry(GeneratorHolder(generator), None, "random")
        self._finish()

    def watch(self, attributes: Mapping[str, Any], name: str) -> None:
        """Take in an attribute that was left out, before the running code uses it."""
        self._unwatched.discard((id(attributes), name))
        self._offer(attributes, name)
        self._finish()

    def _finish(self) -> None:
        self._walk()
        if {"getattr", *_DICTS} & self.lines.keys():
            self._follow_computed_names()
        for name in self.lines.keys() & set(_NEW_GENERATORS):
            self.unwatchable.append(("it draws from a random number generator that it makes", name))

    def knows(self, thing: Any) -> bool:
        return id(thing) in self._seen

    def reads(self, attribute: str) -> bool:
        return "read" in self._roles.get(attribute, ())

    def restore(self) -> bool:
        """Take back what code has changed since the snapshot, and say whether there was anything."""
        changed = [snapshot for snapshot in (self.snapshot, self.generators) if not snapshot.holds()]
        for snapshot in changed:
            snapshot.restore()
        return bool(changed)

    def watch_stores(self) -> None:
        """After the code has run: a graph assigns nothing, so it serves only while what was assigned is in place."""
        for name in [name for name, roles in self._roles.items() if roles == {"store"}]:
            for attributes in self._waiting.pop(name, ()):
                if name in attributes:
                    self._contents(self.snapshot.entry(attributes, name, name), name, follow=False)
        for holder, place, name in self._stored:
            if name not in self._tallied and (id(place), name) not in self._variables:
                self._contents(self.snapshot.entry(holder, name, name), name, follow=False)

    def _walk(self) -> None:
        while self._queue:
            self._visit(*self._queue.popleft())

    def _follow_computed_names(self) -> None:
        """Watch all data, and the code whose name is one of the strings met or begins like one beside a getattr."""
        stems = {stem for text in self._name_parts for stem in re.findall(r"^\w{2,}", text)}
        self._stems = tuple(stems)
        for name in list(self._waiting):
            for attributes in self._waiting.pop(name):
                self._offer(attributes, name)
        self._walk()

    # Objects.

    def _visit(self, thing: Any, label: str) -> None:
        if type(thing) in weakref.ProxyTypes:
            thing = getattr(getattr(thing, "__repr__", None), "__self__", None)
        if type(thing) is str and len(thing) < 100:
            self._texts.add(thing)
        if id(thing) in self._seen or isinstance(thing, _LEAVES):
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, types.FunctionType):
            self._function(thing)
        elif isinstance(thing, (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod)):
            self._queue += [(getattr(thing, name, None), label) for name in ("__func__", "__self__")]
        elif isinstance(thing, (property, functools.cached_property, functools.partial)):
            self._queue += [(getattr(thing, name, None), label) for name in ("fget", "func", "args", "keywords")]
        elif isinstance(thing, weakref.ref):
            self._queue.append((thing(), label))
        elif isinstance(thing, types.ModuleType):
            if thing.__name__.partition(".")[0] not in (*_FOREIGN, _PACKAGE, "mxnet"):
                self._namespace(vars(thing), growing=True)
        elif isinstance(thing, type):
            self._class(thing)
        elif isinstance(thing, np.ndarray):
            self._numpy_array(lambda: thing, label)
        elif _root_module(type(thing)) == "pandas" and hasattr(type(thing), "iloc"):
            self._numpy_array(functools.partial(_fingerprint, thing), label)
        elif isinstance(thing, (random.Random, np.random.RandomState, np.random.Generator)):
            self.generators.entry(GeneratorHolder(thing), None, label)
        elif isinstance(thing, Iterator) and _root_module(type(thing)) in _FOREIGN:
            if not hasattr(type(thing), "read"):
                self.unwatchable.append((f"it uses the iterator {label}", label))
        else:
            self._contents(thing, label)
            self._object(thing, label)

    def _numpy_array(self, read: Callable[[], np.ndarray], label: str) -> None:
        if read().nbytes <= _LARGEST_ARRAY:
            self.snapshot.probe(lambda: ((array := read()).shape, array.tobytes()), label)
        else:
            self.unwatchable.append((f"{label} is too large a NumPy array to watch. Make it an NDArray", label))

    def _contents(self, thing: Any, label: str, follow: bool = True) -> None:
        if not isinstance(thing, (tuple, list, dict, deque, set, frozenset)):
            return
        if not isinstance(thing, (tuple, frozenset)):
            self.snapshot.size(thing, label)
        if len(thing) > _LARGEST_CONTAINER:
            return
        if isinstance(thing, (set, OrderedDict)):
            self.snapshot.probe(lambda: tuple(thing), label)
        items: Iterable[Any] = thing
        if isinstance(thing, dict):
            # A defaultdict would grow when a deleted key is looked up, so that check must not use its brackets.
            holder = thing if type(thing) is dict else PlainHolder(thing)
            items = [self.snapshot.entry(holder, key, label) for key in list(thing)]
        elif isinstance(thing, (list, deque)):
            items = [self.snapshot.entry(thing, index, label) for index in range(len(thing))]
        self._queue += [(item, label) for item in items if follow]

    def _object(self, thing: Any, label: str) -> None:
        kind = type(thing)
        attributes = vars(thing) if kind.__dictoffset__ or isinstance(thing, threading.local) else None
        if hasattr(kind, "register_child"):
            self._block(thing)
        elif hasattr(kind, "_finish_deferred_init"):  # a parameter, whose arrays the recorder watches
            for name in [name for name in vars(thing) if not name.startswith("_") or name == "_grad_req"]:
                self._offer(vars(thing), name)
            return
        elif kind.__module__.startswith(_FRAMEWORK):
            return
        self._queue.append((kind, kind.__name__))
        if isinstance(attributes, dict):
            if isinstance(thing, Collection) and any(map(_is_library_container, kind.__mro__)):
                self._contents(attributes, label)  # such as a UserDict, whose code is not read
            self._namespace(attributes, growing=True)
        if hasattr(kind, "__slots__") and (slots := _slots_of(kind)):
            self._namespace(SlotsHolder(thing, slots), growing=False)

    def _block(self, block: Any) -> None:
        self._queue += [(block._children, "the children"), (block._reg_params, "the parameters")]
        for hooks in (block._forward_hooks, block._forward_pre_hooks, block._op_hooks):
            self._seen[id(hooks)] = hooks
            if block is not self._root:  # its own hooks run outside its graph
                self.snapshot.size(hooks, "the hooks")

    def _class(self, kind: type) -> None:
        if _root_module(kind) not in _FOREIGN and not kind.__module__.startswith(_FRAMEWORK):
            self._namespace(vars(kind), growing=_root_module(kind) != _PACKAGE)
            self._queue += [(base, base.__name__) for base in kind.__bases__]
            if "__init__" in vars(kind) and not hasattr(kind, "register_child") and _root_module(kind) != _PACKAGE:
                self._queue.append((vars(kind)["__init__"], kind.__name__))  # the code may make an instance

    # Names.

    def _namespace(self, attributes: Mapping[str, Any], growing: bool) -> None:
        if growing:  # a new attribute may hide an inherited one, or a default of getattr
            self.snapshot.size(attributes, "the set of its attributes")
        for name in list(attributes):
            self._offer(attributes, name)

    def _offer(self, attributes: Mapping[str, Any], name: str) -> None:
        if (id(attributes), name) in self._unwatched:
            return
        roles = self._roles.get(name)
        if ("read" in roles or _holds_arrays(attributes[name])) if roles else self._may_be_computed(attributes, name):
            self._queue.append((self.snapshot.entry(attributes, name, name), name))
        else:
            self._waiting.setdefault(name, []).append(attributes)

    def _may_be_computed(self, attributes: Mapping[str, Any], name: str) -> bool:
        if self._stems is None or not isinstance(name, str) or name.startswith("__"):
            return False
        is_data = isinstance(attributes[name], (*_LEAVES, np.ndarray, tuple, list, dict))
        return (is_data and "__spec__" not in attributes) or name in self._texts or name.startswith(self._stems)

    def _want(self, name: str, role: str) -> None:
        roles = self._roles.setdefault(name, set())
        if role not in roles:
            roles.add(role)
            for attributes in self._waiting.pop(name, ()):
                self._offer(attributes, name)
            if name == "grad_req":
                self._want("_grad_req", role)

    def _function(self, function: types.FunctionType) -> None:
        code, module = function.__code__, str(function.__globals__.get("__name__"))
        root, cells = module.partition(".")[0], dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if root in _FOREIGN or self._has_seen_enough(root, function):  # a decorator's wrapper, perhaps
            self._queue.append((getattr(function, "__wrapped__", None), function.__name__))
            return
        users = root != _PACKAGE
        if not users and not module.startswith(_OURS_WITH_STATE):
            return
        self._queue += [(function.__defaults__, function.__name__), (function.__kwdefaults__, function.__name__)]
        if users:
            self._queue += [(sys.modules.get(name), name) for name in bytecode.imports(code)]
            self._namespace(vars(function), growing=False)
            if "getattr" in code.co_names:
                self._name_parts.update(constant for constant in code.co_consts if isinstance(constant, str))
            self.reads_dicts |= function.__name__ != "__init__" and any(u.name in _DICTS for u in bytecode.uses(code))
            self.catches |= bytecode.catches(code)
        for use in bytecode.uses(code):
            if users and (use.name not in self.lines or use.role != "read"):
                self.lines[use.name] = Location(code.co_filename, use.line)
            if use.is_attribute:
                self._want(use.name, use.role)
            elif use.name in cells:
                self._variable(CellHolder(cells[use.name]), cells[use.name], use)
            elif use.name in function.__globals__ and users:
                self._variable(function.__globals__, function.__globals__, use)

    def _has_seen_enough(self, package: str, function: types.FunctionType) -> bool:
        """Of an installed package that knows nothing of MXNet: a small one may hold settings, a large one is slow."""
        if package == _PACKAGE or "-packages" not in function.__code__.co_filename or _uses_us(package):
            return False
        self._followed[package] += 1
        return self._followed[package] > _MOST_FUNCTIONS

    def _variable(self, holder: Any, place: Any, use: bytecode.Use) -> None:
        if (id(place), use.name) in self._variables:
            return
        if use.role == "read" or _holds_arrays(holder[use.name]):
            self._variables.add((id(place), use.name))
            self._queue.append((self.snapshot.entry(holder, use.name, use.name), use.name))
        elif use.role == "store":
            self._stored.append((holder, place, use.name))
        else:
            self._tallied.add(use.name)


@functools.cache
def _uses_us(package: str) -> bool:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    values = (value for module in modules for value in list(getattr(module, "__dict__", {}).values()))
    names = (
        getattr(v, "__name__" if type(v) is types.ModuleType else "__module__", "") for v in values if type(v) in _NAMED
    )
    return any(str(name).partition(".")[0] in (_PACKAGE, "mxnet") for name in names)


def _fingerprint(table: Any) -> np.ndarray:
    """The contents of a pandas table or series, which it keeps where no attribute shows them."""
    values = table.to_numpy()
    return np.array(repr(values.tolist())) if values.dtype == object else values


def _root_module(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def _is_library_container(kind: type) -> bool:
    return _root_module(kind) in _FOREIGN and isinstance(vars(kind).get("__getitem__"), types.FunctionType)


def _holds_arrays(value: Any, depth: int = 3) -> bool:
    if isinstance(value, (list, tuple, dict)) and depth:
        return any(_holds_arrays(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, NDArray)


def _slots_of(kind: type) -> list[str]:
    bases = [base for base in kind.__mro__ if _root_module(base) not in _FOREIGN]
    return [name for base in bases for name, held in vars(base).items() if isinstance(held, types.MemberDescriptorType)]
