"""Setting up, starting and stopping the profiler, and getting its results."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._core import checks
from .._core.errors import ArgumentTypeError, UnsupportedError, suggestion
from .._formats.files import writing
from .._ops.attributes import parse_bool
from ._session import session
from ._statistics import SORT_KEYS, Statistics

_SWITCHES = {"profile_all": False, "profile_symbolic": True, "profile_imperative": True, "profile_memory": True}
# The table is always kept, the file is written whole, and there is no C API to profile.
_HINTS = ("aggregate_stats", "continuous_dump", "dump_period", "profile_api", "gpu_memory_profile_filename_prefix")


@dataclass
class _Settings:
    filename: Any = "profile.json"
    switches: dict[str, bool] = field(default_factory=_SWITCHES.copy)
    running: bool = False  # even while paused
    write_at_exit: bool = False

    def wants(self, what: str) -> bool:
        return self.switches["profile_all"] or self.switches[f"profile_{what}"]


_settings = _Settings()


def _this_process(function: str, profile_process: str) -> None:
    if checks.choice(function, "profile_process", profile_process, ("worker", "server")) == "server":
        raise UnsupportedError(f"{function}: regluon has no parameter servers to profile. Use 'worker'.")


def _start() -> None:
    session.modes = {mode: _settings.wants(mode) for mode in session.modes}
    session.start(_settings.wants("memory"))


@contextlib.contextmanager
def _between_stretches() -> Iterator[None]:
    """Torch hands its events over only when it stops."""
    active = session.active
    session.stop()
    try:
        yield
    finally:
        if active:
            _start()


def set_kvstore_handle(handle: Any) -> None:
    """MXNet reached its parameter servers through this. regluon has none, so it has no effect."""


def set_config(**kwargs: Any) -> None:
    """Choose the `filename` of the trace, and what is measured. What is left out returns to its default.

    `profile_imperative`, `profile_symbolic` (compiled graphs) and `profile_memory` are on by default, and
    `profile_all` overrides them. With a `filename`, a trace that was never dumped is written when Python exits.
    """
    known = ("filename", "profile_process", *_SWITCHES, *_HINTS)
    for name in kwargs.keys() - set(known):
        raise ArgumentTypeError(f"profiler.set_config has no option {name!r}.{suggestion(name, known)}")
    _this_process("set_config", kwargs.get("profile_process", "worker"))
    filename = kwargs.get("filename", "profile.json")
    if not isinstance(filename, (str, os.PathLike)):
        raise ArgumentTypeError(f"profiler.set_config: filename must be a path, got {type(filename).__name__}.")
    switches = {name: parse_bool(kwargs.get(name, default)) for name, default in _SWITCHES.items()}
    with _between_stretches():
        if filename != _settings.filename and not _settings.running:
            session.events.clear()
        _settings.filename, _settings.switches = filename, switches
        _settings.write_at_exit = "filename" in kwargs and parse_bool(kwargs.get("continuous_dump", True))


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start ("run") or "stop" measuring. What was measured so far is kept."""
    _this_process("set_state", profile_process)
    _settings.running = checks.choice("set_state", "state", state, ("run", "stop")) == "run"
    if _settings.running:
        _start()
    else:
        session.stop()


def pause(profile_process: str = "worker") -> None:
    """Leave out what follows, until `resume`."""
    _this_process("pause", profile_process)
    session.stop()


def resume(profile_process: str = "worker") -> None:
    """Go on after `pause`."""
    _this_process("resume", profile_process)
    if _settings.running:
        _start()


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the trace so far to the configured file. If `finished`, the profiler stops too."""
    _this_process("dump", profile_process)
    if finished:
        set_state("stop")
    with _between_stretches(), writing(_settings.filename) as file:
        file.write(json.dumps({"traceEvents": session.events, "displayTimeUnit": "ms"}).encode())
    _settings.write_at_exit &= not finished


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """The count and the times of each operator, task and so on, as a "table" or as "json". `reset` starts afresh."""
    checks.choice("dumps", "format", format, ("table", "json"))
    checks.choice("dumps", "sort_by", sort_by, SORT_KEYS)
    with _between_stretches():
        statistics = session.statistics
        if reset:
            session.statistics = Statistics()
    return (statistics.as_json if format == "json" else statistics.as_table)(sort_by, bool(ascending))


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    """The older form of `set_config`. `mode` is "symbolic" or "all"."""
    everything = checks.choice("profiler_set_config", "mode", mode, ("symbolic", "all")) == "all"
    set_config(filename=filename, profile_imperative=everything, profile_memory=everything)


def profiler_set_state(state: str = "stop") -> None:
    """The older name of `set_state`."""
    set_state(state)


def dump_profile() -> None:
    """The older name of `dump`."""
    dump()


@atexit.register
def _finish(process: int = os.getpid()) -> None:
    if process == os.getpid():
        session.stop()
        if _settings.write_at_exit and session.events:
            dump()
