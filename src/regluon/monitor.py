"""Monitor: statistics of a graph's inner values and weights during training. Also known as `mx.mon`."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable

from . import autograd
from ._core import checks
from ._core.errors import ArgumentError
from .executor import Executor
from .ndarray import NDArray

__all__ = ["Monitor"]


def _root_mean_square(array: NDArray) -> NDArray:
    return array.astype("float32", copy=False).norm() / math.sqrt(max(array.size, 1))


def _text(stat: object) -> str:
    if isinstance(stat, (list, tuple)):
        return "".join(map(_text, stat))
    if isinstance(stat, NDArray):
        stat = stat.asscalar() if stat.shape == (1,) else stat.asnumpy()
    return f"{stat!s}\t"


class Monitor:
    """Every `interval` batches, applies `stat_func` to the arrays whose names match `pattern`.

    It sees each operator's outputs, with `monitor_all` its inputs too, and the executor's arguments and states.
    The default statistic is the root mean square.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[NDArray], object] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval, self.stat_func = checks.count(self, "interval", interval), stat_func or _root_mean_square
        try:
            self.re_prog = re.compile(pattern)
        except re.error as error:
            raise ArgumentError(f"Monitor: {pattern!r} is not a regular expression: {error}.") from None
        self.sort, self.monitor_all = sort, monitor_all
        self.activated, self.step = False, 0
        self.queue: list[tuple[int, str, object]] = []
        self.exes: list[Executor] = []

    def stat_helper(self, name: str | bytes, array: NDArray) -> None:
        """What the executors call."""
        name = name.decode() if isinstance(name, bytes) else name
        if self.activated and self.re_prog.match(name):
            with autograd.pause():
                stat = self.stat_func(array)
            self.queue.append((self.step, name, stat))

    def install(self, exe: Executor) -> None:
        """Watch an executor. `Module.install_monitor` and `fit(monitor=...)` call this."""
        self.exes.append(exe)
        self._switch(self.activated)

    def _switch(self, active: bool) -> None:
        """A watched executor runs operator by operator, so it is watched only in the batches that count."""
        self.activated = active
        for executor in self.exes:
            executor.set_monitor_callback(self.stat_helper if active else None, self.monitor_all)

    def tic(self) -> None:
        """Call before a batch."""
        if not self.step % self.interval:
            self.queue = []
            self._switch(True)
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """Call after a batch. If it was a watched one, returns the step, name and statistic of each array."""
        if self.activated:
            for executor in self.exes:
                for name, array in (executor.arg_dict | executor.aux_dict).items():
                    self.stat_helper(name, array)
        seen, self.queue = self.queue, []
        self._switch(False)
        rows = [(step, name, _text(stat)) for step, name, stat in seen]
        return sorted(rows, key=lambda row: row[1]) if self.sort else rows

    def toc_print(self) -> None:
        """Like `toc`, to the log."""
        for row in self.toc():
            logging.info("Batch: %7d %-30s %s", *row)
