"""Times a program's steps, without what the recorder itself takes."""

import contextlib
import statistics
import time
from typing import Any, Callable, Iterator, List, Optional

from .arrays import mx


class Clock:
    def __init__(self) -> None:
        self._paused, self._depth = 0.0, 0
        self.marks: List[float] = []

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        mx.nd.waitall()  # what MXNet has put off is the program's work
        start, self._depth = time.perf_counter(), self._depth + 1
        try:
            yield
        finally:
            self._depth -= 1
            self._paused += 0 if self._depth else time.perf_counter() - start

    def mark(self) -> None:
        mx.nd.waitall()
        self.marks.append(time.perf_counter() - self._paused)

    def seconds_per_step(self) -> Optional[float]:
        """Of the last few, since the first ones compile."""
        spans = [end - start for start, end in zip(self.marks, self.marks[1:])]
        return statistics.median_low(spans[-3:]) if spans else None


def seconds_per_call(call: Callable[[], Any]) -> Optional[float]:
    clock = Clock()
    while len(clock.marks) < 4 or (len(clock.marks) < 20 and clock.marks[-1] - clock.marks[0] < 1):
        call()
        clock.mark()
    return clock.seconds_per_step()
