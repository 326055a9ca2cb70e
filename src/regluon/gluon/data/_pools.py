"""Workers, as processes or as threads. Both give batches back in the order in which they were asked for."""

from __future__ import annotations

import collections
import contextlib
import copy
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from concurrent import futures
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..._core.errors import MXNetError
from ..._core.modes import numpy_mode, state
from ._batchify import load_batch
from ._seeds import Seeds
from ._transport import receive
from ._types import Batchify, Indexable
from ._worker import Failure, Job, WorkerError, serve

_START_SECONDS = 300  # a spawned worker imports torch, which must not count against a short timeout
_CAUSES = {
    "SIGKILL": " That is usually the system running out of memory: lower num_workers, prefetch or batch_size.",
    "SIGSEGV": " A library that the dataset calls has crashed.",
}


class WorkerTimeoutError(MXNetError, multiprocessing.TimeoutError, TimeoutError):
    """A batch did not come in time."""

    @classmethod
    def after(cls, seconds: float) -> WorkerTimeoutError:
        return cls(
            f"A DataLoader worker timed out: it gave no batch within {seconds:g} s. "
            "If loading is that slow, raise timeout=. To see where it hangs, use num_workers=0."
        )


class WorkerTraceback(Exception):
    """Shows where in a worker an error was raised, as that error's cause."""


# A worker learns of its parent's end when the connection closes, so no other process may hold that open.
_parent_ends: weakref.WeakSet[Connection] = weakref.WeakSet()


def _close_parent_ends() -> None:
    for connection in list(_parent_ends):
        connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_parent_ends)


def _start_method() -> str:
    chosen = multiprocessing.get_start_method(allow_none=True)
    # Any library's lock makes Python's default look chosen, and from 3.14 on that is not what MXNet's programs expect.
    if chosen in (None, multiprocessing.get_all_start_methods()[0]):
        return "fork" if sys.platform == "linux" else "spawn"
    return chosen


class Processes:
    """Worker processes that take batches in turn. They end with `close()`, with this object, or with their parent."""

    def __init__(self, count: int, dataset: Indexable, batchify_fn: Batchify) -> None:
        self._processes: list[BaseProcess] = []
        self._connections: list[Connection] = []
        self._starting = set(range(count))
        self._parent = os.getpid()
        self.close = weakref.finalize(self, _end_processes, self._parent, self._processes, self._connections)
        context: Any = multiprocessing.get_context(_start_method())
        jobs = [Job(dataset, batchify_fn) for _ in range(count)]
        try:
            for number, job in enumerate(jobs):
                ours, theirs = context.Pipe()
                _parent_ends.add(ours)
                self._connections.append(ours)
                with theirs:
                    process = context.Process(
                        target=serve, args=(theirs, job), name=f"DataLoader-{number}", daemon=True
                    )
                    process.start()
                self._processes.append(process)
            for number, job in enumerate(jobs):
                if job.pickled is not None:
                    self._read(number, _START_SECONDS)
                    self._send(number, job.pickled)
                    job.pickled = None
        except BaseException:
            self.close()
            raise

    def is_usable(self) -> bool:
        return self.close.alive and self._parent == os.getpid() and all(p.is_alive() for p in self._processes)

    def begin_epoch(self) -> None:
        self._seeds, self._asked, self._given = Seeds.draw(), 0, 0

    def ask(self, indices: Iterable[object]) -> None:
        task = pickle.dumps((self._seeds, self._asked, indices, numpy_mode()))
        self._send(self._asked % len(self._connections), task)
        self._asked += 1

    def _send(self, worker: int, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `take` reports a worker that has died
            self._connections[worker].send_bytes(message)

    def take(self, timeout: float) -> object:
        worker = self._given % len(self._connections)
        if worker in self._starting:
            self._read(worker, max(timeout, _START_SECONDS))
            self._starting.remove(worker)
        self._given += 1
        return self._read(worker, timeout)

    def _read(self, worker: int, timeout: float) -> object:
        connection, deadline = self._connections[worker], time.monotonic() + timeout
        while not wait([connection], min(0.25, max(0, deadline - time.monotonic()))):
            for number, process in enumerate(self._processes):
                if not process.is_alive():
                    raise self._death(number)
            if time.monotonic() >= deadline:
                raise WorkerTimeoutError.after(timeout)
        try:
            unpack = receive(connection)
        except (EOFError, OSError):
            self._processes[worker].join(5)
            if self._processes[worker].is_alive():
                raise
            raise self._death(worker) from None
        answer = unpack()
        if type(answer) is Failure:
            raise answer.error from WorkerTraceback(f"in DataLoader worker {worker}\n{answer.traceback.rstrip()}")
        return answer

    def _death(self, worker: int) -> WorkerError:
        process = self._processes[worker]
        code = process.exitcode
        if code is not None and code < 0:
            name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
            cause = f"was killed by {name}.{_CAUSES.get(name, '')}"
        else:
            cause = f"exited with code {code}."
        advice = "With num_workers=0 the samples are read in this process, which shows more."
        if worker in self._starting and _start_method() != "fork":
            advice = "A worker that is not forked runs the script again: guard it with if __name__ == '__main__'."
        return WorkerError(f"DataLoader worker {worker} (pid {process.pid}) {cause}\n  {advice}")


def _end_processes(parent: int, processes: list[BaseProcess], connections: list[Connection]) -> None:
    if os.getpid() == parent:  # a fork inherits the object, and not the workers
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        for connection in connections:
            connection.close()
        processes.clear()


class Threads:
    """Worker threads. They are daemons, unlike an executor's, so that one that hangs cannot keep Python running."""

    def __init__(self, count: int, dataset: Indexable, batchify_fn: Batchify) -> None:
        self._tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._pending: collections.deque[futures.Future[object]] = collections.deque()
        self._threads = [
            threading.Thread(
                target=_work, args=(self._tasks, dataset, batchify_fn), name=f"DataLoader-{n}", daemon=True
            )
            for n in range(count)
        ]
        for thread in self._threads:
            thread.start()
        self.close = weakref.finalize(self, _end_threads, self._threads, self._tasks, self._pending)

    def is_usable(self) -> bool:
        return self.close.alive and all(thread.is_alive() for thread in self._threads)

    def begin_epoch(self) -> None:
        """Threads draw from this process's generators."""

    def ask(self, indices: Iterable[object]) -> None:
        self._pending.append(futures.Future())
        self._tasks.put((self._pending[-1], copy.copy(indices), numpy_mode()))  # a sampler may reuse its list

    def take(self, timeout: float) -> object:
        if not futures.wait([self._pending[0]], min(timeout, threading.TIMEOUT_MAX)).done:
            raise WorkerTimeoutError.after(timeout)
        return self._pending.popleft().result()


def _work(tasks: queue.SimpleQueue[Any], dataset: Indexable, batchify_fn: Batchify) -> None:
    for future, indices, mode in iter(tasks.get, None):
        vars(state).update(mode)
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(load_batch(dataset, batchify_fn, indices))
            except BaseException as error:
                future.set_exception(error)


def _end_threads(
    threads: list[threading.Thread], tasks: queue.SimpleQueue[Any], pending: Iterable[futures.Future[object]]
) -> None:
    for future in pending:
        future.cancel()
    for _ in threads:
        tasks.put(None)
    deadline = time.monotonic() + 2  # a thread cannot be stopped; one that takes longer ends after its batch
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
