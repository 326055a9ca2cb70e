"""Wraps attributes of modules and classes, and puts them back."""

import functools
from typing import Any, Callable, List, Tuple

_INHERITED = object()


class Patches:
    def __init__(self) -> None:
        self._undo: List[Tuple[Any, str, Any]] = []

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Calls go to `around(original, *args, **kwargs)`. A name that this version lacks is skipped."""
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original, updated=())
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        self.set(owner, name, wrapper)

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._undo.append((owner, name, vars(owner).get(name, _INHERITED)))
        setattr(owner, name, value)

    def undo(self) -> None:
        while self._undo:
            owner, name, value = self._undo.pop()
            if value is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, value)

    def __enter__(self) -> "Patches":
        return self

    def __exit__(self, *failure: Any) -> None:
        self.undo()
