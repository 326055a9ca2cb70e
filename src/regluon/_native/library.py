"""Builds the kernels for this very processor, once, and keeps them on disk. Without them, PyTorch's kernels serve."""

from __future__ import annotations

import atexit
import ctypes
import functools
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from .._core import torch_private
from .._core.errors import warn

_FILES = (
    *("vectors.h", "threads.c", "arrays.c", "functions.c", "elementwise.c", "reductions.c", "lookups.c", "products.c"),
    *("windows.c", "winograd.c", "convolution.c", "normalization.c", "resize.c", "recurrence.c", "boxes.c"),
    *("pixels.c", "updates.c", "machine.c"),
)
_FLAGS = ("-O2", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fno-strict-aliasing", "-shared", "-fPIC")
_TYPES = {"p": ctypes.c_void_p, "n": ctypes.c_int64, "d": ctypes.c_double}
_SIGNATURES = {
    "use_threads": "pp",
    "execute": "pnppppnn",
    "close_frame": "p",
    "update_weights": "ppndddddn",
    "blend_pixels": "pnppnppnpp",
    "recolour_pixels": "pndddddp",
    "sum_pixels": "pnp",
}
_LONGEST_BUILD, _LONGEST_WAIT = 600, 45  # seconds. The second is all that a program ever waits
# Seconds of a program's work, as estimated from its shapes, after which the build starts and the kernels are used.
_WORTH_BUILDING, _WORTH_WAITING = 0.02, 0.5

kernels: Any = None  # the library, once it is loaded
problem: str | None = None  # why it cannot be had
in_use: bool | None = None  # None until the program has done enough work for that to be decided
_work = _waited = 0.0
_builder: threading.Thread | None = None
_workshop: Path | None = None  # the folder that it works in
_compilers: list[subprocess.Popen[bytes]] = []  # that are running
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("REGLUON_CACHE") or Path(home, "regluon"))


@functools.cache
def source() -> str:
    return "".join((Path(__file__).parent / "kernels" / name).read_text() for name in _FILES)


@functools.cache
def processor() -> str:
    """Its maker, model and features. A home folder may be shared among unlike machines."""
    with open("/proc/cpuinfo") as file:
        lines = file.read(1 << 14).partition("\n\n")[0].splitlines()
    return "\n".join(line for line in lines if line.startswith(("vendor", "model", "flags", "Features", "CPU")))


def _name() -> str:
    key = "\0".join([source(), *_FLAGS, processor(), *platform.libc_ver()])
    return f"kernels-{hashlib.sha256(key.encode()).hexdigest()[:20]}.so"


def open_library(path: Path) -> Any:
    library = ctypes.CDLL(str(path))
    for name, arguments in _SIGNATURES.items():
        getattr(library, name).argtypes = [_TYPES[kind] for kind in arguments]
    library.execute.restype = ctypes.c_void_p
    library.use_threads(*torch_private.thread_pool() or ())
    return library


def _compiler() -> str:
    found = shutil.which(os.environ.get("CC") or "cc") or shutil.which("gcc") or shutil.which("clang")
    if found is None:
        raise OSError("there is no C compiler (cc, gcc, clang or $CC)")
    return found


def compile_into(path: Path, *more_flags: str) -> None:
    compiler = _compiler()
    command = [compiler, *_FLAGS, *more_flags, "-x", "c", "-", "-o", str(path)]
    # Files, since a forked child would hold a pipe open.
    with tempfile.TemporaryFile("w+") as text, tempfile.TemporaryFile("w+", errors="replace") as complaints:
        text.write(source())
        text.seek(0)
        with _lock:  # Popen has a pipe of its own for a moment, so a fork must wait
            _compilers.append(process := subprocess.Popen(command, stdin=text, stdout=complaints, stderr=complaints))
        try:
            process.wait(_LONGEST_BUILD)
        finally:
            process.kill()
            process.wait()
            _compilers.remove(process)
        if process.returncode:
            complaints.seek(0)
            raise OSError(f"{compiler} failed: {complaints.read(300).strip()}")


def _is_whole(path: Path) -> bool:
    """The file ends with a digest of the rest. Loading a damaged library would crash the process."""
    contents = path.read_bytes()
    return hashlib.sha256(contents[:-32]).digest() == contents[-32:]


@functools.cache
def look() -> None:
    """Load the kernels if an earlier run has built them."""
    global kernels, problem
    if sys.platform != "linux" or not torch_private.thread_pool():
        problem = "they need Linux, and a PyTorch whose threads are GNU OpenMP's"
        return
    try:
        path = cache_folder() / _name()
        if path.stat().st_uid in (0, os.getuid()) and _is_whole(path):  # another user's file would run as this one
            kernels = open_library(path)
    except (OSError, AttributeError):
        pass  # not built yet


def _writable_cache() -> Path | None:
    try:
        cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return cache_folder() if os.access(cache_folder(), os.W_OK) else None


def _build(workshop: Path, cache: Path | None) -> None:
    """Without a cache, the kernels serve this process alone."""
    global kernels, problem
    try:
        compile_into(draft := workshop / "kernels.so")
        contents = draft.read_bytes()
        draft.write_bytes(contents + hashlib.sha256(contents).digest())
        kernels = open_library(draft)
        if cache:
            draft.replace(cache / _name())
    except (OSError, subprocess.SubprocessError) as error:
        problem = str(error)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def _follow_parents_build(workshop: Path, seconds: float) -> None:
    """A child that was forked during the build has no builder. It takes its parent's result from the cache."""
    end = time.monotonic() + seconds
    while workshop.exists() and time.monotonic() < end:
        time.sleep(0.05)
    look.cache_clear()
    look()


@atexit.register
def _finish_building() -> None:
    """A program that ends sooner than the build waits a while for it, so that it is done only once."""
    if _builder is not None and _builder.is_alive():
        _builder.join(max(_LONGEST_WAIT - _waited, 0))
        for process in list(_compilers):
            process.kill()
        _builder.join(1)


def start_building() -> None:
    """It takes some seconds, in the background."""
    global _builder, _workshop, problem
    look()
    with _lock:
        if kernels is not None or problem is not None or _builder is not None:
            return
        cache = _writable_cache()
        try:
            _workshop = Path(tempfile.mkdtemp(dir=cache))  # a TemporaryDirectory would go when a forked child exits
        except OSError as error:
            problem = str(error)
            return
        _builder = threading.Thread(target=_build, args=(_workshop, cache), name="regluon kernels", daemon=True)
        _builder.start()


def wait(seconds: float | None = None) -> bool:
    """Build the kernels now if need be, use them from here on, and say whether they are there."""
    global in_use, _waited
    start_building()
    if _builder is not None:
        start = time.monotonic()
        if _builder.is_alive():
            _builder.join(seconds)
        elif kernels is None and problem is None and _workshop is not None:
            _follow_parents_build(_workshop, _LONGEST_BUILD if seconds is None else seconds)
        _waited += time.monotonic() - start
    in_use = kernels is not None
    return in_use


def count_work(seconds: float) -> None:
    """The kernels come into use after a set amount of work, and not when they happen to be ready.

    So two runs of a program round alike. A short one never waits for the compiler.
    """
    global _work
    _work += seconds
    if _work > _WORTH_BUILDING:
        start_building()
    if _work > _WORTH_WAITING and in_use is None and not wait(_LONGEST_WAIT) and problem is None:
        warn("The C compiler has not finished regluon's kernels in time, so this run uses PyTorch's, which are slower.")
