"""Notes what a program makes of a prediction, such as probabilities or boxes, when it reads or prints them."""

import os
import sys
import threading
from typing import Any, Callable

from .arrays import classic, mx
from .digests import digest
from .patches import Patches
from .side import Side
from .sites import Counter, current_site, is_the_programs

_READERS = ("asnumpy", "asscalar", "item", "tolist", "__repr__", "__str__")


class Results:
    def __init__(self, side: Side, most: int, is_wanted: Callable[[], bool], before: Callable[[], None]) -> None:
        """At `most` so many from one line."""
        self._side, self._most, self._is_wanted, self._before = side, most, is_wanted, before
        self._counter, self._process = Counter(), os.getpid()
        self.call = ""  # the prediction that they follow from

    def install(self, patches: Patches) -> None:
        for kind in {mx.nd.NDArray, mx.np.ndarray if hasattr(mx, "np") else mx.nd.NDArray}:
            for name in _READERS:
                patches.wrap(kind, name, self._read)
        patches.wrap(mx.gluon.Parameter, "list_data", self._takes_weights)
        patches.wrap(mx.mod.Module, "get_params", self._takes_weights)

    def _takes_weights(self, take: Any, *args: Any, **kwargs: Any) -> Any:
        """They may still be as this side's initializer drew them."""
        if is_the_programs(sys._getframe(2)):
            self.call = ""
        return take(*args, **kwargs)

    def _read(self, read: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        is_main = os.getpid() == self._process and threading.current_thread() is threading.main_thread()
        if self.call and is_main and self._is_wanted() and is_the_programs(sys._getframe(2)):
            site = current_site()
            key = self._counter.next_key(f"result@{site.name}")
            if self._counter.counts[f"result@{site.name}"] <= self._most and classic(x).stype == "default":
                self._before()
                self._side.writer.note(key, "result", where=site.where, call=self.call, result=digest(x.asnumpy()))
        return read(x, *args, **kwargs)
