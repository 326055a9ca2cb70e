"""Which module a class belongs to. Under the alias, many say that it is one of MXNet's."""

from __future__ import annotations


class Alias(str):
    """MXNet's name for a module, as a class's `__module__`. It pickles as regluon's, which needs no alias to load."""

    real: str

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.real,)


def home_of(kind: type) -> str:
    """The module that defines a class."""
    module = kind.__module__
    return module.real if isinstance(module, Alias) else module
