"""Carries the alias beyond this process: to its children, or to every program of a Python environment."""

from __future__ import annotations

import functools
import importlib.machinery
import inspect
import os
import re
import runpy
import site
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from typing import Any

from .._core.errors import FileError
from .._formats.files import writing
from .surroundings.hooks import when_imported

STUB_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
_SWITCH = "regluon-alias.pth"


def installed(name: str) -> importlib.machinery.ModuleSpec | None:
    """The real package of that name, if there is one. Stubs and stand-ins are single modules."""
    spec = importlib.machinery.PathFinder.find_spec(name, [entry for entry in sys.path if entry != STUB_FOLDER])
    return spec if spec and spec.origin and spec.submodule_search_locations else None


def real_mxnet() -> str | None:
    """Where the real MXNet is installed, if it is."""
    spec = installed("mxnet")
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def stand_ins() -> list[str]:
    """The installed distributions from `make wheels`, each of which keeps the alias on."""
    files = [name for folder in _folders() if os.path.isdir(folder) for name in sorted(os.listdir(folder))]
    return [found[1] for name in files if (found := re.fullmatch(r"regluon-as-(.+)\.pth", name))]


def reach_children() -> None:
    if STUB_FOLDER not in sys.path:
        sys.path.insert(1, STUB_FOLDER)  # multiprocessing hands this list to the processes that it spawns
    os.environ["PYTHONPATH"] = _with_stubs(os.environ)
    _follow_subprocesses()
    _follow_spawns()


def _with_stubs(variables: Mapping[str, str]) -> str:
    given = os.fsdecode(variables.get("PYTHONPATH") or "")
    entries = given.split(os.pathsep) if given else []  # an empty entry is the working folder
    return os.pathsep.join(dict.fromkeys([STUB_FOLDER, *entries]))


@functools.cache
def _follow_subprocesses() -> None:
    """Keep the stubs on the path of a child that is given a PYTHONPATH or an environment of its own."""
    start = subprocess.Popen.__init__
    position = list(inspect.signature(start).parameters).index("env") - 2

    @functools.wraps(start)
    def start_with_stubs(self: Any, args: Any, *more: Any, **options: Any) -> None:
        variables = os.environ if options.get("env") is None else options["env"]
        is_python = "PYTHONPATH" in variables or "python" in str(args).lower()
        if is_python and len(more) <= position and all(isinstance(name, str) for name in variables):
            options["env"] = {**variables, "PYTHONPATH": _with_stubs(variables)}
        start(self, args, *more, **options)

    subprocess.Popen.__init__ = start_with_stubs  # type: ignore[method-assign]


class _Surroundings:
    """Unpickling it restores the former names of Python and NumPy."""

    def __reduce__(self) -> tuple[object, ...]:
        return runpy.run_path, (os.path.join(STUB_FOLDER, "_regluon_start.py"),)


@functools.cache
def _follow_spawns() -> None:
    """A spawned process runs the script again, which may use those names before it imports mxnet."""

    def extend(spawn: Any) -> None:
        own = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: {**own(name), "regluon": _Surroundings()}

    when_imported("multiprocessing.spawn", extend)


def _folders() -> list[str]:
    """Where Python looks for .pth files: the environment's own packages, then the user's."""
    return [sysconfig.get_path("purelib"), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]


def switches() -> list[str]:
    """The files that keep the alias on in this environment."""
    return [path for folder in _folders() if os.path.exists(path := os.path.join(folder, _SWITCH))]


def switch_on() -> str:
    """Returns the file that it writes. That imports nothing, so programs that never import mxnet pay nothing."""
    failures = []
    for folder in _folders():  # on Windows, os.access calls every folder writable
        try:
            with writing(path := os.path.join(folder, _SWITCH)) as file:
                file.write(f"import sys; sys.path.insert(0, {STUB_FOLDER!a})\n".encode())
            return path
        except FileError as error:
            failures.append(error)
    raise failures[0]


def switch_off() -> None:
    for path in switches():
        try:
            os.remove(path)
        except OSError as error:
            raise FileError(f"Cannot remove {path}: {error.strerror}.") from None
