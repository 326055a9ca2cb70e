"""Gives classes a `__setstate__` that tells MXNet's state from regluon's, and translates the former."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ..._compat.surroundings.hooks import when_imported
from ..._core.errors import FormatError, MXNetError

State = dict[str, Any]
Test = Callable[[State], bool]
# It gets the blank object, and changes the state in place. Where references form a circle, the objects in the state
# may still be blank as well: a parameter refers to its Trainer, and a block's scope to the block.
# A state that it has changed must no longer pass for MXNet's.
Translation = Callable[[Any, State], None]

_PACKAGE = __name__.partition(".")[0]
_TRANSLATIONS: dict[type, tuple[Test, Translation]] = {}
_ACTIONS: list[tuple[str, Callable[[ModuleType], None]]] = []


def has(theirs: str, without: str = "") -> Test:
    """Tell MXNet's state by an attribute that it has, and perhaps by one of regluon's that it lacks."""
    return lambda state: theirs in state and without not in state


def translates(path: str, is_mxnets: Test, fields: Sequence[str] = ()) -> Callable[[Translation], Translation]:
    """Register the translation for the class at `path`, whose module is not imported for this.

    Those for an object's base classes apply as well, after it. `fields` names the items of a state that is a tuple.
    """
    module, _, name = path.rpartition(".")

    def register(translation: Translation) -> Translation:
        def attach(found: ModuleType) -> None:
            kind = getattr(found, name)
            _TRANSLATIONS[kind] = is_mxnets, translation
            intercept(kind, fields)

        _ACTIONS.append((module, attach))
        return translation

    return register


def offer(path: str, find: Callable[[ModuleType], type]) -> None:
    """Serve a private class of MXNet's, which pickles name, by the class that `find` gives."""
    module, _, name = path.rpartition(".")

    def attach(found: ModuleType) -> None:
        vars(found).setdefault(name, find(found))

    _ACTIONS.append((module, attach))


def drop(state: State, names: str) -> None:
    for name in names.split():
        state.pop(name, None)


def unreadable(subject: object, cause: str) -> FormatError:
    return FormatError(
        f"Cannot load the {type(subject).__name__} that MXNet pickled: {cause}. "
        "Load the pickle with MXNet, and save what you need with save_parameters(), export() or nd.save()."
    )


def _translated(target: object, state: State) -> State:
    found = [_TRANSLATIONS[kind] for kind in type(target).__mro__ if kind in _TRANSLATIONS]
    due = [translation for is_mxnets, translation in found if is_mxnets(state)]
    if not due:
        return state
    state = dict(state)
    try:
        for translation in due:
            translation(target, state)
    except MXNetError:
        raise
    except KeyError as error:
        raise unreadable(target, f"it lacks {error}, so it is damaged or from an unknown release") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise unreadable(target, f"it is damaged or from an unknown release ({error})") from error
    return state


def _restore_plainly(target: object, state: Any) -> None:
    """What pickle does for a class without `__setstate__`."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    vars(target).update(attributes or {})
    for name, value in (slots or {}).items():
        setattr(target, name, value)


_intercepting: set[Callable[..., None]] = set()


def intercept(kind: type[Any], fields: Sequence[str] = ()) -> None:
    """Translate before the class restores its state; and after, if that came in a form of the class's own."""
    if getattr(kind, "__setstate__", None) in _intercepting:
        return
    own = vars(kind).get("__setstate__")

    def __setstate__(self: object, state: object) -> None:
        if own is not None:
            restore = functools.partial(own, self)
        else:
            restore = getattr(super(kind, self), "__setstate__", functools.partial(_restore_plainly, self))
        if fields and isinstance(state, tuple):
            state = dict(zip(fields, state, strict=True))
        if isinstance(state, dict):
            restore(_translated(self, state))
        else:
            restore(state)
        if (translated := _translated(self, vars(self))) is not vars(self):
            vars(self).clear()
            vars(self).update(translated)

    _intercepting.add(__setstate__)
    kind.__setstate__ = __setstate__


def install() -> None:
    for module, action in _ACTIONS:
        when_imported(f"{_PACKAGE}.{module}", action)
