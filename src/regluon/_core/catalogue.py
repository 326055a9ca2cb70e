"""Classes that users can ask for by name, such as initializers and optimizers."""

from __future__ import annotations

import json
from typing import Any, Generic, TypeVar

from .errors import ArgumentTypeError, UsageError, suggestion, warn

T = TypeVar("T")
Class = TypeVar("Class", bound=type)


class Catalogue(Generic[T]):
    """The classes of one kind, by their names in lower case."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.entries: dict[str, type[T]] = {}

    def register(self, klass: Class, *aliases: str) -> Class:
        """List a class under its own name and the aliases. It replaces an earlier one of that name."""
        if not isinstance(klass, type):
            raise ArgumentTypeError(f"Only a class can be registered as {self.kind}, got {klass!r}.")
        for name in (klass.__name__, *aliases):
            self.add(name, klass)
        return klass

    def add(self, name: str, klass: type) -> None:
        """List a class under this one name."""
        name = name.lower()
        old = self.entries.get(name, klass)
        if _path(old) != _path(klass):  # running a definition again, as notebooks do, is no conflict
            warn(f"The {self.kind} {name!r} was {_path(old)}, and is now {_path(klass)}.")
        self.entries[name] = klass

    def create(self, wanted: Any, /, *args: object, **kwargs: object) -> T:
        """An instance from a name and arguments, or from JSON: `[name, {...}]` or `{kind: name, ...}`.

        Anything that is already an instance comes back as it is.
        """
        if isinstance(wanted, dict) or (isinstance(wanted, str) and wanted.lstrip().startswith(("[", "{"))):
            wanted, described = self._read(wanted)
            kwargs = {**described, **kwargs}
        if isinstance(wanted, str):
            if wanted.lower() not in self.entries:
                advice = suggestion(wanted, self.entries) or f" Known are: {', '.join(sorted(self.entries))}."
                raise UsageError(f"There is no {self.kind} named {wanted!r}.{advice}")
            return self.entries[wanted.lower()](*args, **kwargs)
        if isinstance(wanted, type):
            raise ArgumentTypeError(f"Got the class {wanted.__name__} as {self.kind}. Call it: {wanted.__name__}().")
        if wanted is None or isinstance(wanted, (int, float, list, tuple)):
            raise ArgumentTypeError(f"The {self.kind} must be a name or an instance, got {wanted!r}.")
        if args or kwargs:
            raise UsageError(f"This {self.kind} is already made, so it takes no arguments. Pass its name instead.")
        return wanted

    def _read(self, description: object) -> tuple[str, dict[str, object]]:
        try:
            parsed = json.loads(description) if isinstance(description, str) else description
        except ValueError:
            parsed = None
        if isinstance(parsed, dict):
            parsed = [parsed.get(self.kind), {key: value for key, value in parsed.items() if key != self.kind}]
        match parsed:
            case [str(name), dict(arguments)]:
                return name, arguments
        raise UsageError(f'{description!r} describes no {self.kind}. Expected JSON like ["name", {{"argument": 1}}].')


def _path(klass: type) -> str:
    return f"{klass.__module__}.{klass.__qualname__}"
