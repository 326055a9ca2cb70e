"""One side's whole run: follow the program, time a few more steps, stop it, and look inside its calls."""

import os
import platform
import runpy
import signal
import sys
import threading
import traceback
from os import _exit  # the program gets another
from typing import Any, Optional

import numpy as np

from . import checkpoint
from .arrays import leaves, mx
from .calls import Call
from .clock import seconds_per_call
from .draws import Draws
from .follower import Follower
from .launch import Job, announce, last_words
from .patches import Patches
from .probe import Prober
from .recording import FORMAT, fingerprint
from .sandbox import Sandbox
from .side import Side
from .sites import reseed

_TIMED_STEPS = 6
_PATIENCE = 60  # seconds for those steps, after which the program is taken to have gone on to other things


class _Overdue(BaseException):
    pass


class Session:
    def __init__(self, job: Job, side: Side) -> None:
        self._job, self._side, self._process = job, side, os.getpid()
        self._draws = Draws(side)
        self._draws.trains = job.train or not job.data
        self._follower = Follower(side, self._draws, job, self._on_step, self._finish)

    def run(self, is_confined: bool) -> None:
        """It ends the process."""
        job, side = self._job, self._side
        about = {"format": FORMAT, "side": side.name, "version": side.version(), "python": platform.python_version()}
        asked = {"steps": job.steps, "calls": job.calls, "train": job.train, "args": list(job.args)}
        asked["script"] = None if job.data else fingerprint(job.target)
        side.writer.note("start", "start", confined=is_confined, checkpoint=bool(job.data), **about, **asked)
        sandbox = Sandbox(job.scratch)
        sandbox.install()
        side.redirect_files(sandbox.place)
        self._draws.install()
        self._follower.install()
        Patches().set(os, "_exit", self._end)
        reseed("start")
        mx.random.seed(0)
        announce("starting")
        try:
            self._run_program()
        except _Overdue:
            self._finish(f"{job.steps} steps")
        except SystemExit as error:
            self._finish("", _failure_by(error.code))
        except BaseException as error:
            traceback.print_exc()
            self._finish("", last_words(error), _line_of(error))
        self._finish("")

    def _run_program(self) -> None:
        if self._job.data:
            checkpoint.run(self._job, self._side)
            return
        path = os.path.abspath(self._job.target)
        sys.argv = [path, *self._job.args]
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        runpy.run_path(path, run_name="__main__")
        for thread in threading.enumerate():
            if thread is not threading.current_thread() and not thread.daemon:
                thread.join(_PATIENCE if "ThreadPool" not in thread.name else 0)

    def _end(self, status: int) -> None:
        """Programs call `os._exit` so as not to wait for MXNet's threads."""
        if os.getpid() != self._process:
            _exit(status)
        self._finish("", _failure_by(status))

    def _on_step(self) -> None:
        if self._follower.step == self._job.steps:
            self._let_go()
            if hasattr(signal, "alarm") and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGALRM, _give_up)
                signal.alarm(_PATIENCE)
        elif self._follower.step >= self._job.steps + _TIMED_STEPS:
            self._finish(f"{self._job.steps} steps")

    def _let_go(self) -> None:
        self._follower.let_go()
        self._draws.uninstall()
        self._forget_graphs()

    def _forget_graphs(self) -> None:
        """MXNet's graphs hold the draws as they were made when the graph was built."""
        for call in self._follower.calls:
            if call.is_block:
                self._side.forget_graphs(call.network)

    def _finish(self, stopped: str, error: Optional[str] = None, where: str = "") -> None:
        if os.getpid() != self._process:  # a forked worker of the program's
            _exit(0)
        try:
            if hasattr(signal, "alarm"):
                signal.alarm(0)
            follower, writer = self._follower, self._side.writer
            follower.keep_out()
            self._let_go()
            steps, remarks = min(follower.step, self._job.steps), sorted(self._draws.remarks)
            facts = {"steps": steps, "stopped": stopped, "idle_trainer": follower.has_idle_trainer}
            writer.note("end", "end", error=error, where=where, remarks=remarks, **facts)
            mx.autograd.set_recording(False)
            mx.autograd.set_training(False)
            self._note_time()
            self._draws.install()
            self._forget_graphs()
            Prober(self._side, self._draws).examine(follower.calls)
        except BaseException:
            traceback.print_exc()
            _exit(2)
        _exit(1 if error else 0)  # the program's own ending, with its saves and its servers, is not wanted

    def _note_time(self) -> None:
        seconds, of = self._follower.clock.seconds_per_step(), "a training step"
        if self._follower.step < self._job.steps + _TIMED_STEPS:
            of += " (roughly, since the program made few)"
        predictions = [call for call in self._follower.calls if not call.recording]
        if seconds is None and predictions:
            call = max(
                predictions, key=lambda call: sum(np.prod(x.shape) for x in leaves([call.inputs(), call.weights()]))
            )
            try:
                seconds, of = seconds_per_call(lambda: _predict(call)), "a prediction"
            except Exception:  # the program has changed the network since
                return
        self._side.writer.note("time", "time", seconds=seconds, of=of)


def _predict(call: Call) -> Any:
    outputs = call.network(*call.arguments[0], **call.arguments[1]) if call.is_block else call.network.forward()
    for x in leaves(outputs):
        x.wait_to_read()


def _failure_by(status: object) -> Optional[str]:
    if not status:
        return None
    return f"The program ended with status {status}." if isinstance(status, int) else f"The program ended: {status}"


def _give_up(*_: Any) -> None:
    raise _Overdue


def _line_of(error: BaseException) -> str:
    """The last one that is the program's own."""
    ours = tuple(os.path.dirname(path) + os.sep for path in (mx.__file__, __file__))
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith((*ours, "<"))]
    frames = [each for each in frames if os.path.basename(each.filename) != "runpy.py"]
    return f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else ""
