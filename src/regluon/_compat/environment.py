"""Carries the alias beyond this process: to its children, or to every program of a Python environment."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys
import sysconfig

from .._core.errors import FileError
from .._formats.files import writing

STUB_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
_SWITCH = "regluon-alias.pth"


def real_mxnet() -> str | None:
    """Where the real MXNet is installed, if it is."""
    spec = importlib.machinery.PathFinder.find_spec("mxnet", [entry for entry in sys.path if entry != STUB_FOLDER])
    return os.path.dirname(spec.origin) if spec and spec.origin and spec.submodule_search_locations else None


def reach_children() -> None:
    if STUB_FOLDER not in sys.path:
        sys.path.insert(1, STUB_FOLDER)  # multiprocessing hands this list to the processes that it spawns
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([STUB_FOLDER, *inherited]))


def _folders() -> list[str]:
    """Where Python looks for .pth files: the environment's own packages, then the user's."""
    return [sysconfig.get_path("purelib"), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]


def switches() -> list[str]:
    """The files that keep the alias on in this environment."""
    return [path for folder in _folders() if os.path.exists(path := os.path.join(folder, _SWITCH))]


def switch_on() -> str:
    """Returns the file that it writes. That imports nothing, so programs that never import mxnet pay nothing."""
    folder = next((folder for folder in _folders() if os.access(folder, os.W_OK)), _folders()[0])
    with writing(path := os.path.join(folder, _SWITCH)) as file:
        file.write(f"import sys; sys.path.insert(0, {STUB_FOLDER!a})\n".encode())
    return path


def switch_off() -> None:
    for path in switches():
        try:
            os.remove(path)
        except OSError as error:
            raise FileError(f"Cannot remove {path}: {error.strerror}.") from None
