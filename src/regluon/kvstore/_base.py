"""The interface that Trainer asks of a store, and the reading of its arguments."""

from __future__ import annotations

import builtins
import numbers
from collections.abc import Sequence
from typing import Any

from .._core.catalogue import Catalogue, Class
from .._core.errors import ArgumentTypeError, UnsupportedError, UsageError
from .._formats.files import Path
from ..ndarray import NDArray
from ..optimizer import Optimizer

Key = int | str
Keys = Key | Sequence[Key]
Values = NDArray | Sequence[NDArray | Sequence[NDArray]]  # for each key, an array or one for each context
catalogue: Catalogue[KVStoreBase] = Catalogue("kvstore")


class KVStoreBase:
    """The base of stores. A subclass defines `broadcast`, `pushpull`, `is_capable` and the three properties."""

    OPTIMIZER = "optimizer"
    kv_registry = catalogue.entries

    @staticmethod
    def register(klass: Class) -> Class:
        """A class decorator that lets `create` and Trainer find a store by its name."""
        return catalogue.register(klass)

    def _lacks(self, name: str) -> UnsupportedError:
        return UnsupportedError(f"{builtins.type(self).__name__} does not define {name}.")

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """Copy the first worker's `value` to every array in `out`, on every worker."""
        raise self._lacks("broadcast()")

    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        """Sum `value` over contexts and workers, and write the result to `out`, or else back to `value`."""
        raise self._lacks("pushpull()")

    def is_capable(self, capability: str) -> bool:
        """Whether the store can do something. The one capability is OPTIMIZER: it can update weights itself."""
        raise self._lacks("is_capable()")

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """From now on, pushed values are gradients, with which the optimizer updates the stored ones."""
        raise self._lacks("set_optimizer()")

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        """Write the optimizer's states to a file; with `dump_optimizer`, its options and step counts too."""
        raise self._lacks("save_optimizer_states()")

    def load_optimizer_states(self, fname: Path) -> None:
        """Read what `save_optimizer_states` wrote."""
        raise self._lacks("load_optimizer_states()")

    @property
    def type(self) -> str:
        """The name that the store was created by."""
        raise self._lacks("type")

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        raise self._lacks("rank")

    @property
    def num_workers(self) -> int:
        """How many processes share the store."""
        raise self._lacks("num_workers")


def grouped(call: str, key: object, value: Any) -> dict[Key, list[NDArray]]:
    """The arrays of each key. One key takes an array or a list of them; a list of keys takes a list of those."""
    if not isinstance(key, (list, tuple)):
        key, value = [key], [value]
    elif not isinstance(value, (list, tuple)) or len(value) != len(key):
        raise UsageError(f"{call}: {len(key)} keys need a list of as many arrays, or lists of arrays.")
    groups: dict[Key, list[NDArray]] = {}
    for each, given in zip(key, value, strict=True):
        if not isinstance(each, (str, numbers.Integral)):
            raise ArgumentTypeError(f"{call}: a key must be an integer or a string, got {each!r}.")
        arrays = given if isinstance(given, (list, tuple)) else [given]
        if not arrays or not all(isinstance(array, NDArray) for array in arrays):
            raise UsageError(f"{call}: key {each!r} needs an NDArray or a list of them, got {type(given).__name__}.")
        groups.setdefault(each if isinstance(each, str) else int(each), []).extend(arrays)
    return groups


def summed(arrays: Sequence[NDArray], like: NDArray) -> NDArray:
    """A new array with the sum, on the context of `like`."""
    first, *others = (array.as_in_context(like.context) for array in arrays)
    total = first + others[0] if others else first.copy()
    for other in others[1:]:
        total += other
    return total
