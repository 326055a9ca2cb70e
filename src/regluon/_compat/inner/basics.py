"""Of `mxnet.base`."""

from __future__ import annotations

from collections.abc import Sequence

__all__ = ["_Null", "_NullType", "_as_list", "with_metaclass"]

_Null, _NullType = None, type(None)  # it stood for an attribute that is not given, as None does here


def _as_list(obj: object) -> Sequence[object]:
    return obj if isinstance(obj, (list, tuple)) else [obj]


def with_metaclass(meta: type, *bases: type) -> type:
    """A base class that gives its subclasses a metaclass."""
    return meta("WithMetaclass", bases, {})
