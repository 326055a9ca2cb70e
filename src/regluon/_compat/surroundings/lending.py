"""Ways to give a module or a class a name that it has lost."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # as in hooks.py
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import ModuleType

_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_FIELDS_BEFORE_FLAGS = 19  # in a PyTypeObject, after the header of every object; each is as wide as a pointer


def add_missing(owner: object, names: Mapping[str, object]) -> None:
    """Give a module or a class those of `names` that it lacks."""
    for name, value in names.items():
        if name not in vars(owner):
            set_attribute(owner, name, value)


def set_attribute(owner: object, name: str, value: object) -> None:
    """`setattr`, also on a class that is written in C. CPython has no other way to give one a method."""
    if not (isinstance(owner, type) and owner.__flags__ & _IMMUTABLE):
        setattr(owner, name, value)
        return
    if sys.implementation.name != "cpython":
        return
    import ctypes

    offset = object.__basicsize__ + _FIELDS_BEFORE_FLAGS * ctypes.sizeof(ctypes.c_void_p)
    flags = ctypes.c_ulong.from_address(id(owner) + offset)
    if flags.value != owner.__flags__:  # a build that lays its types out otherwise
        return
    flags.value &= ~_IMMUTABLE
    try:
        setattr(owner, name, value)
    finally:
        flags.value |= _IMMUTABLE


def look_further(module: ModuleType, find: Callable[[str], object]) -> None:
    """Ask `find` for what a module lacks. If that raises AttributeError too, the module's own error stands."""
    own = vars(module).get("__getattr__")

    def lookup(name: str) -> object:
        if own is None:
            problem = AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        else:
            try:
                return own(name)
            except AttributeError as error:
                problem = error
        try:
            return find(name)
        except AttributeError:
            raise problem from None

    vars(module)["__getattr__"] = lookup
