"""Lets the threads that each serve one context compute something together."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from . import launch

_changed = threading.Condition()
_open: dict[Hashable, _Meeting] = {}
_local = threading.local()


@dataclass
class _Meeting:
    parts: list[Any] = field(default_factory=list)
    results: Sequence[Any] | None = None
    failed: bool = False


def meet(key: Hashable, count: int, part: Any, combine: Callable[..., Sequence[Any]]) -> Any:
    """This thread's entry of `combine(*parts)`, once `count` threads have brought theirs. None if they do not come."""
    # The main thread is most likely in a plain loop over the contexts, for which waiting is of no use.
    deadline = time.monotonic() + launch.timeout(5 if threading.current_thread() is threading.main_thread() else 60)
    called_off = getattr(_local, "called_off", None) or threading.Event()
    with _changed:
        meeting = _open.setdefault(key, _Meeting())
        place = len(meeting.parts)
        meeting.parts.append(part)
        try:
            if len(meeting.parts) == count:
                meeting.results = combine(*meeting.parts)
            while meeting.results is None:
                if meeting.failed or called_off.is_set() or threading.active_count() < 2 or time.monotonic() > deadline:
                    return None
                _changed.wait(0.1)
            return meeting.results[place]
        finally:
            meeting.failed = meeting.results is None
            if _open.get(key) is meeting:
                del _open[key]
            _changed.notify_all()


def side_by_side(tasks: Sequence[Callable[[], object]]) -> None:
    """Run each task in a thread of its own. If one fails, the others stop waiting for it."""
    called_off = threading.Event()
    with ThreadPoolExecutor(len(tasks), initializer=setattr, initargs=(_local, "called_off", called_off)) as pool:
        try:
            done, _ = wait([pool.submit(task) for task in tasks], return_when=FIRST_EXCEPTION)
        finally:
            called_off.set()
    for future in done:
        future.result()
