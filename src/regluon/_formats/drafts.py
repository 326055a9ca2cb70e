"""A save is written whole to a draft, and only then reaches its target, so that a failure on the way loses nothing."""

from __future__ import annotations

import contextlib
import errno
import functools
import glob
import os
import platform
import secrets
import shutil
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from .._core.errors import FileError
from . import sharing

_PREFIX = ".regluon-draft-"
_OURS = f"{_PREFIX}{zlib.crc32(platform.node().encode()):08x}-"  # this machine's
_AN_HOUR = 3600
own_descriptors: set[int] = set()  # of regluon's loads and record files, which must keep the file that they opened


@contextlib.contextmanager
def draft_of(target: str) -> Iterator[BinaryIO]:
    folder = os.path.dirname(os.path.realpath(target))
    beside = not os.path.exists(target) or (os.path.isfile(target) and os.access(folder, os.W_OK))
    folder = folder if beside else tempfile.gettempdir()
    _clear_litter(folder)
    draft = os.path.join(folder, f"{_OURS}{secrets.token_hex(6)}.tmp")
    mode = 0o600 if os.path.exists(target) else 0o666  # an earlier file may be private
    with contextlib.ExitStack() as finish:
        with open(draft, "xb", opener=functools.partial(os.open, mode=mode)) as file:
            finish.callback(_remove, draft)
            with contextlib.suppress(OSError):  # some file systems have no locks
                finish.enter_context(_locked(draft))
            yield file
            file.flush()
            os.fsync(file.fileno())
        if beside and not is_held(target) and _replace(draft, target):
            return
        _copy_into(draft, target)


@contextlib.contextmanager
def scratch(folder: str) -> Iterator[str]:
    """The name of an empty file that is deleted afterwards or, if the job is killed, like its drafts."""
    _clear_litter(os.path.realpath(folder))
    name = os.path.join(folder, f"{_OURS}{secrets.token_hex(6)}.tmp")
    with contextlib.ExitStack() as finish:
        open(name, "xb").close()
        finish.callback(_remove, name)
        with contextlib.suppress(OSError):
            finish.enter_context(_locked(name))
        yield name


def is_held(target: str) -> bool:
    """Whether somebody would miss the save if another file took the name.

    An empty file was made to be filled. Another process that holds a full one is taken to be loading it.
    """
    try:
        status = os.stat(target)
    except FileNotFoundError:
        return False
    if status.st_nlink != 1 or not status.st_size:
        return True
    descriptors = set(map(int, os.listdir("/dev/fd"))) if os.path.isdir("/dev/fd") else set()
    return _is_among(descriptors - own_descriptors, status)


def is_in_own_use(target: str) -> bool:
    return _is_among(set(own_descriptors), os.stat(target))


def _is_among(descriptors: set[int], status: os.stat_result) -> bool:
    for descriptor in descriptors:
        with contextlib.suppress(OSError):  # closed since it was listed
            if os.path.samestat(os.fstat(descriptor), status):
                return True
    return False


def _replace(draft: str, target: str) -> bool:
    """False for a file that is mounted by itself, as in a container, or that a program has open on Windows."""
    final = os.path.realpath(target)
    if exists := os.path.isfile(final):
        shutil.copymode(final, draft)
    try:
        sharing.replace(draft, final)
    except PermissionError:
        if not exists:
            raise
        os.chmod(draft, 0o600)  # Windows deletes no file that is read-only
        return False
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        return False
    return True


def _copy_into(draft: str, target: str) -> None:
    with open(sharing.opener(target, os.O_WRONLY), "wb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            with open(draft, "rb") as source:
                shutil.copyfileobj(source, file)
            return
        # The old contents are about to go, so until the new ones are in, they keep a name that is never cleared away.
        spare = os.path.join(os.path.dirname(draft), f"{os.path.basename(target)[:60]}.{secrets.token_hex(3)}.saved")
        sharing.rename(draft, spare)
        try:
            with open(spare, "rb") as source:
                shutil.copyfileobj(source, file)
            file.truncate()
            os.fsync(file.fileno())
        except OSError as error:
            with contextlib.suppress(OSError):
                file.close()
            raise FileError(f"Cannot write {target}: {error.strerror}. The whole save is in {spare}.") from None
    _remove(spare)


def _remove(name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name)


@contextlib.contextmanager
def _locked(name: str) -> Iterator[None]:
    """Marks a draft as in use. The system lifts the lock when a process is killed."""
    if sys.platform == "win32":  # a lock would keep the draft from being renamed
        yield
        return
    import fcntl

    with open(name, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@functools.lru_cache(maxsize=1024)  # once, since the folder may hold very many files
def _clear_litter(folder: str) -> None:
    """Delete the drafts of killed jobs. A new one is not locked yet, and another machine's lock may not show here."""
    for name in glob.glob(f"{_PREFIX}*.tmp", root_dir=folder):
        draft = os.path.join(folder, name)
        with contextlib.suppress(OSError):
            status = os.stat(draft)
            would_be_locked = name.startswith(_OURS) and status.st_size and sys.platform != "win32"
            if would_be_locked or time.time() - status.st_mtime > _AN_HOUR:
                with _locked(draft):
                    os.unlink(draft)
