"""Takes nested lists, tuples and dicts apart, and puts them together again."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from ._array import NDArray

# None for a leaf. For a container: its class, its keys if it is a dict, and the items' layouts. It is hashable.
Layout = tuple[type[Any], tuple[Hashable, ...] | None, tuple["Layout", ...]] | tuple[()] | None
NOTHING: Layout = ()  # stands for None, and takes no leaf
_SEQUENCES, _MAPPINGS = (list, tuple), (dict, OrderedDict)


def flatten(value: object) -> tuple[list[Any], Layout]:
    leaves: list[Any] = []
    return leaves, _flatten(value, leaves)


def _flatten(value: Any, leaves: list[object]) -> Layout:
    kind = type(value)
    if kind in _SEQUENCES or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        return kind, None, tuple([_flatten(item, leaves) for item in value])
    if kind in _MAPPINGS:
        return kind, tuple(value), tuple([_flatten(item, leaves) for item in value.values()])
    leaves.append(value)
    return None


def rebuild(layout: Layout, leaves: Iterable[object]) -> Any:
    return _rebuild(layout, iter(leaves))


def _rebuild(layout: Layout, leaves: Iterator[object]) -> object:
    if layout is None:
        return next(leaves)
    if not layout:  # NOTHING
        return None
    kind, keys, parts = layout
    items = [_rebuild(part, leaves) for part in parts]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind(items) if kind in _SEQUENCES else kind._make(items)


def map_arrays(function: Callable[[NDArray], object], value: object) -> Any:
    leaves, layout = flatten(value)
    return rebuild(layout, [function(leaf) if isinstance(leaf, NDArray) else leaf for leaf in leaves])


def mutable_parts(value: Any) -> Iterator[object]:
    """Every list and dict in a structure, in the order in which `flatten` meets them."""
    kind = type(value)
    if kind is list or kind in _MAPPINGS:
        yield value
    if kind in _MAPPINGS or kind in _SEQUENCES or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        for item in value.values() if kind in _MAPPINGS else value:
            yield from mutable_parts(item)
