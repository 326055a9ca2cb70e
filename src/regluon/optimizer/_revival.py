"""Makes objects of the `Record`s in a states file. The running program decides which classes those can be."""

from __future__ import annotations

import collections
import copy
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.errors import FormatError
from ..lr_scheduler import LRScheduler
from ._base import Optimizer
from ._states_file import Record, Unsaved, attributes, generator_state

_ABSENT: object = object()


def _descendants(base: type) -> Iterator[type]:
    children: list[type] = base.__subclasses__()
    for kind in reversed(children):  # the latest definition first
        yield kind
        yield from _descendants(kind)


def _class_named(name: str) -> type | None:
    registered = Optimizer.opt_registry.get(name.lower())
    known = (*([registered] if registered else []), *_descendants(Optimizer), *_descendants(LRScheduler))
    return next((kind for kind in (*known, types.SimpleNamespace) if kind.__name__ == name), None)


class Revival:
    """Called with a saved value and the live one in its place, it returns the value to put there.

    A record of the live object's class goes into that object, so references to an optimizer or its schedule stay
    good; but not before `commit`, so a failure changes nothing. Any other record must be of an optimizer or a schedule
    that the program has defined. With `in_place` off, live objects are copied instead, and need no commit.
    """

    def __init__(self, name: str, in_place: bool = True) -> None:
        self.name, self.in_place = name, in_place
        self._seen: dict[int, object] = {}
        self._pending: list[tuple[object, dict[str, object]]] = []

    def commit(self) -> None:
        for target, attrs in self._pending:
            _assign(target, attrs)

    def __call__(self, saved: object, live: object = _ABSENT) -> Any:
        if isinstance(saved, Unsaved):
            if live is _ABSENT:
                raise self._lacks(saved.kind)
            return live
        if id(saved) in self._seen:
            return self._seen[id(saved)]
        if isinstance(saved, Record):
            return self._object(saved, live)
        if isinstance(saved, dict):
            mine = live if isinstance(live, dict) else {}
            table = self._seen[id(saved)] = copy.copy(mine)  # of the same class, such as a defaultdict
            table.clear()
            for key, item in saved.items():
                table[key] = self(item, mine.get(key, _ABSENT))
            return table
        if isinstance(saved, (list, tuple, collections.deque)):
            others = dict(enumerate(live)) if isinstance(live, (list, tuple, collections.deque)) else {}
            items = (self(item, others.get(place, _ABSENT)) for place, item in enumerate(saved))
            if isinstance(saved, tuple):
                return self._seen.setdefault(id(saved), tuple(items))
            sequence = self._seen[id(saved)] = copy.copy(saved)
            sequence.clear()
            sequence.extend(items)
            return sequence
        return saved

    def _lacks(self, kind: str) -> FormatError:
        return FormatError(
            f"{self.name} needs a {kind} that this program has not made. Create the optimizer as the program that "
            "saved the file did, with the same class and lr_scheduler, and then load the states."
        )

    def _object(self, record: Record, live: Any) -> object:
        same = type(live).__name__ == record.kind
        if same and isinstance(live, tuple):
            return type(live)(*map(self, record.attrs.values(), live))
        if same and generator_state(live) is not None:
            return self._seen.setdefault(id(record), _generator_at(live, record.attrs["state"]))
        if same:
            target = live if self.in_place else twin(live)
        elif (kind := _class_named(record.kind)) is not None:
            target = kind.__new__(kind)  # type: ignore[call-overload]
            if isinstance(target, Optimizer):
                Optimizer.__init__(target)
        else:
            raise self._lacks(record.kind)
        self._seen[id(record)] = target
        attrs, mine = {}, attributes(live) or {}
        for name, saved in record.attrs.items():
            if name.startswith("__"):
                raise FormatError(f"{self.name} is damaged: it gives a {record.kind} the attribute {name!r}.")
            if name == "param_dict" and isinstance(target, Optimizer):  # early MXNet saved the model along
                continue
            if not isinstance(saved, Unsaved):
                attrs[name] = self(saved, mine.get(name, _ABSENT))
            elif mine.get(name) is not None:
                attrs[name] = mine[name]
            elif name == "lr_scheduler" or not same:  # anything else may be made on first use
                raise self._lacks(saved.kind)
        if same and self.in_place:
            self._pending.append((target, attrs))
        else:
            _assign(target, attrs)
        return target


def twin(live: Any) -> Any:
    """A copy that can be changed, down to the entries of its tables. No code of the object's class runs."""
    kind = type(live)
    result = kind() if kind is types.SimpleNamespace else object.__new__(kind)
    attrs = attributes(live) or {}
    _assign(result, {name: copy.copy(item) if isinstance(item, (dict, list)) else item for name, item in attrs.items()})
    return result


def _assign(target: object, attrs: dict[str, object]) -> None:
    for name, value in attrs.items():
        if isinstance(getattr(type(target), name, None), types.MemberDescriptorType):
            object.__setattr__(target, name, value)
        else:
            vars(target)[name] = value


def _generator_at(live: Any, state: Any) -> Any:
    generator = copy.deepcopy(live)
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate(state)
    return generator
