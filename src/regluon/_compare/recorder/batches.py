"""Gives regluon the batches that MXNet's loaders and iterators gave, with their shuffling and augmentation."""

import collections
import threading
from typing import Any, Callable, Deque, Iterator, List, Optional, Tuple

import numpy as np

from .arrays import leaves, like, mapped, mx
from .draws import Draws
from .patches import Patches
from .side import Side
from .sites import Counter, current_site

_LOOK_AHEAD = 4  # batches that a program may fetch before it uses the first


class Batches:
    def __init__(self, side: Side, draws: Draws, unhurried: Callable[[], Any]) -> None:
        self._side, self._draws, self._unhurried, self._counter = side, draws, unhurried, Counter()
        self._waiting: Deque[Tuple[str, List[np.ndarray]]] = collections.deque(maxlen=_LOOK_AHEAD)
        self._enabled = False

    def install(self, patches: Patches) -> None:
        patches.set(self, "_enabled", True)
        patches.wrap(mx.gluon.data.DataLoader, "__iter__", self._load)
        patches.wrap(mx.io.DataIter, "__next__", self._next)
        patches.set(mx.io.DataIter, "__init_subclass__", classmethod(lambda kind: self._wrap(patches, [kind])))
        self._wrap(patches, mx.io.DataIter.__subclasses__())

    def _wrap(self, patches: Patches, kinds: List[Any]) -> None:
        for kind in kinds:
            for name in ("next", "__next__"):
                if name in vars(kind):
                    patches.wrap(kind, name, self._next)
            self._wrap(patches, kind.__subclasses__())

    def keep_latest(self) -> None:
        """A batch is stored only once a followed call may have used it."""
        while self._waiting:
            key, arrays = self._waiting.popleft()
            for position, values in enumerate(arrays):
                self._side.exchange(f"{key}/{position}", values)

    def _is_followed(self) -> bool:
        return self._enabled and not self._draws.is_quiet and threading.current_thread() is threading.main_thread()

    def _load(self, iterate: Any, loader: Any) -> Iterator[Any]:
        with self._draws.quietly():
            batches = iter(iterate(loader))
        while True:
            is_followed = self._is_followed()
            with self._draws.quietly():
                batch = next(batches, StopIteration)
            if batch is StopIteration:
                return
            yield self._shared(batch) if is_followed else batch

    def _next(self, advance: Any, iterator: Any) -> Any:
        is_followed = self._is_followed()
        with self._draws.quietly():
            batch = advance(iterator)
        if is_followed and hasattr(batch, "data") and hasattr(batch, "label"):
            batch.data, batch.label = self._shared([batch.data, batch.label])
        return batch

    def _shared(self, batch: Any) -> Any:
        if any(x.stype != "default" for x in leaves(batch)):
            return batch
        with self._unhurried():
            key = self._counter.next_key(f"batch@{current_site().name}")
            if self._side.leads:
                self._waiting.append((key, [x.asnumpy() for x in leaves(batch)]))
                return batch
            positions = iter(range(len(leaves(batch))))

            def replaced(x: Any) -> Any:
                values: Optional[np.ndarray] = self._side.shared(f"{key}/{next(positions)}")
                return x if values is None else like(values, x)

            return mapped(batch, replaced)
