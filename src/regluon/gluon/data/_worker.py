"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import copy
import gc
import importlib
import io
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import torch

from ..._core.errors import ArgumentTypeError, MXNetError
from ..._core.modes import state, using
from ..._core.version import MXNET_VERSION
from ...ndarray._interceptors import traced_by
from ._batchify import load_batch
from ._transport import Parcel, stack_on_arrival
from ._types import Batchify, Indexable

_PACKAGE = __name__.partition(".")[0]


class WorkerError(MXNetError):
    """A DataLoader's worker died, or raised something that cannot be sent to its parent."""


class Failure(NamedTuple):
    """Sent in place of a batch."""

    error: Any
    traceback: str


class Job:
    """What a worker needs. A forked one inherits it; for any other it is pickled, lambdas and closures included.

    The pickle follows once the worker has reported. Python would wait for ever to hand it to one that died as it began.
    """

    def __init__(self, dataset: Indexable, batchify_fn: Batchify) -> None:
        self._parts = dataset, batchify_fn
        self.pickled: bytes | None = None

    def open(self, fetch: Callable[[], bytes]) -> tuple[Indexable, Batchify, type[pickle.Pickler]]:
        """The dataset, the batchify function, and the pickler for what they give."""
        return *self._parts, pickle.Pickler

    def __reduce__(self) -> tuple[object, ...]:
        try:  # here, because multiprocessing's locks and shared values can be pickled only while a process is started
            self.pickled = _pickled(self._parts)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise ArgumentTypeError(
                f"DataLoader cannot send the dataset and batchify_fn to workers that are not forked: {error}.\n"
                "  Open such things on first use, or pass thread_pool=True."
            ) from error
        return _PickledJob, (sys.modules[_PACKAGE].__version__ == MXNET_VERSION,)  # as the alias sets it


def _cloud_pickler() -> Any:
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    # It copies a class whose module has not been imported, and `mx.np.ndarray` may be in use before its module is.
    importlib.import_module(f"{_PACKAGE}.numpy")
    return cloudpickle.Pickler


def _pickled(value: object) -> bytes:
    """By cloudpickle, and by multiprocessing's own rules, without which a shared `Value` would become a copy."""
    stream = io.BytesIO()
    base: Any = _cloud_pickler()
    rules = ForkingPickler(stream).dispatch_table
    sharing = {kind: rule for kind, rule in rules.items() if rule.__module__.startswith("multiprocessing.")}

    class Pickler(base):
        dispatch_table = {**sharing, **base.dispatch_table}

    Pickler(stream).dump(value)
    return stream.getvalue()


class _PickledJob(NamedTuple):
    as_mxnet: bool

    def open(self, fetch: Callable[[], bytes]) -> tuple[Indexable, Batchify, type[pickle.Pickler]]:
        pickled = fetch()
        if self.as_mxnet:
            sys.modules[_PACKAGE].install_as_mxnet()
        return *pickle.loads(pickled), _cloud_pickler()  # noqa: S301  (from the parent)


def serve(connection: Connection, job: Job) -> None:
    """Report for duty, then answer each task with a batch or a Failure, until the parent is gone."""
    torch.set_num_threads(1)  # the workers share the cores
    gc.freeze()  # collecting what was inherited would copy its pages, and run the parent's finalizers
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, tasks), daemon=True).start()

    def fetch() -> bytes:
        Parcel(None).send(connection)
        return bytes(tasks.get())

    with (
        traced_by(None),
        using(recording=False, training=False, paused=False, context=None, in_block=False),
        contextlib.suppress(ConnectionError),
    ):
        try:
            dataset, batchify_fn, pickler = job.open(fetch)
        except Exception as error:
            _failure(error, pickle.Pickler).send(connection)
            threading.Event().wait()  # until the parent has read it
        Parcel(None).send(connection)
        while True:
            _answer(tasks.get(), dataset, batchify_fn, pickler).send(connection)


def _answer(task: bytes, dataset: Indexable, batchify_fn: Batchify, pickler: type[pickle.Pickler]) -> Parcel:
    try:
        seeds, number, indices, mode = pickle.loads(task)  # noqa: S301  (from the parent)
        vars(state).update(mode)
        seeds.apply(number)
        batch = load_batch(dataset, batchify_fn, indices, stack_on_arrival)
        try:
            return Parcel(batch, pickler)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise ArgumentTypeError(
                f"A DataLoader worker cannot send its batch: {error}. Return arrays and plain Python values, "
                "or pass thread_pool=True."
            ) from error
    except Exception as error:
        return _failure(error, pickler)
    finally:
        for stream in (sys.stdout, sys.stderr):  # a worker is ended without notice
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()


def _failure(error: Exception, pickler: type[pickle.Pickler]) -> Parcel:
    trace = "".join(traceback.format_exception(error))
    for form in (error, _WithoutInit(error)):
        with contextlib.suppress(Exception):  # many exceptions cannot be pickled, or come back as something else
            if str(copy.copy(form)) == str(error):
                return Parcel(Failure(form, trace), pickler)
    return Parcel(Failure(WorkerError(f"A DataLoader worker raised {type(error).__name__}: {error}"), trace))


class _WithoutInit(NamedTuple):
    """Pickles as an exception whose constructor does not take its own `args`."""

    error: Exception

    def __reduce__(self) -> tuple[object, ...]:
        return _bare_exception, (type(self.error), self.error.args), vars(self.error)


def _bare_exception(kind: type[Exception], args: tuple[object, ...]) -> Exception:
    return kind.__new__(kind, *args)


def _listen(connection: Connection, tasks: queue.SimpleQueue[bytes]) -> None:
    """Take tasks as they come, so that the parent never waits to send one, and end the process with the parent."""
    parent = os.getppid()
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent:
            if connection.poll(1):
                tasks.put(connection.recv_bytes())
    os._exit(0)
