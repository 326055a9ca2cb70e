"""Progress bars."""

from __future__ import annotations

import functools
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm


@functools.cache
def _bar_class() -> type[tqdm]:
    from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # no thread that outlives the bar

    # tqdm's own lock is one of multiprocessing's, and making that would settle the program's start method.
    Bar.set_lock(threading.RLock())
    return Bar


def progress(**options: object) -> tqdm:
    return _bar_class()(**options)
