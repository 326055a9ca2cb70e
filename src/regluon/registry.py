"""Lets the subclasses of any base class be asked for by name, as initializers and metrics are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._core.catalogue import Catalogue, Class
from ._core.errors import UsageError

__all__ = ["get_registry", "get_register_func", "get_alias_func", "get_create_func"]

_REGISTRY: dict[type, dict[str, type]] = {}


def _catalogue_of(base_class: type, nickname: str) -> Catalogue[Any]:
    """Catalogues of one base class share their entries, whatever they call them."""
    catalogue: Catalogue[Any] = Catalogue(nickname)
    catalogue.entries = _REGISTRY.setdefault(base_class, {})
    return catalogue


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the table of classes registered for `base_class`, by their names in lower case."""
    return dict(_REGISTRY.get(base_class, {}))


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A decorator `register(klass, name=None)` for subclasses. `nickname` is what messages call them."""
    catalogue = _catalogue_of(base_class, nickname)

    def register(klass: Class, name: str | None = None) -> Class:
        """List a class under `name`, or else under its own."""
        if not (isinstance(klass, type) and issubclass(klass, base_class)):
            raise UsageError(f"Only a subclass of {base_class.__name__} can be a {nickname}, got {klass!r}.")
        catalogue.add(klass.__name__ if name is None else name, klass)
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Callable[[Any], Any]]:
    """A function `alias(*names)`, which makes a decorator that lists a class under those names."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[Class], Class]:
        def decorate(klass: Class) -> Class:
            for name in aliases:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A function `create(name, *args, **kwargs)`. The name may also be passed by the keyword `nickname`."""
    catalogue = _catalogue_of(base_class, nickname)

    def create(*args: Any, **kwargs: Any) -> Any:
        """An instance from a name and arguments, from JSON or a dict that holds both, or from an instance."""
        wanted = args[0] if args else kwargs.pop(nickname, None)
        if not isinstance(wanted, (str, dict, base_class)):
            raise UsageError(f"The {nickname} must be a name or an instance of {base_class.__name__}, got {wanted!r}.")
        return catalogue.create(wanted, *args[1:], **kwargs)

    return create
