"""Sends a program's writes to a scratch folder. It reads back what it wrote, and the user's files stay as they are."""

import builtins
import errno
import functools
import os
import pathlib
import shutil
import sys
import threading
import types
from typing import Any, Callable, Dict, Iterator, List, Set, Tuple

import numpy as np

from .patches import Patches

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_READERS = ("stat", "lstat", "access", "readlink", "listxattr", "getxattr")
_CHANGERS = ("chmod", "chown", "utime", "truncate", "setxattr")
_REMOVERS = ("unlink", "rmdir", "rename", "replace")
# Libraries that open files in C: the function, the position and name of its path, and whether it writes.
_SAVERS = {
    "cv2": [("imwrite", 0, "filename", True), ("VideoWriter", 0, "filename", True), ("imread", 0, "filename", False)],
    "sqlite3": [("connect", 0, "database", True)],
    "torch": [("save", 1, "f", True)],
}


class Sandbox:
    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.realpath(scratch)
        self._root = os.path.join(self._scratch, "files")
        self._removed: Set[str] = set()
        self._inside = threading.local()  # set while this class itself uses the file system
        self._patches = Patches()

    def install(self) -> None:
        hooks: Dict[str, Callable[..., Any]] = dict.fromkeys(_READERS, functools.partial(self._at_path, False))
        hooks.update(dict.fromkeys(_CHANGERS, functools.partial(self._at_path, True)))
        hooks.update(open=self._os_open, mkdir=self._mkdir, chdir=self._chdir, listdir=self._listdir)
        hooks.update(scandir=self._scandir, remove=self._remove, unlink=self._remove, rmdir=self._remove)
        hooks.update(rename=self._rename, replace=self._rename, link=self._link, symlink=self._link)
        pairs = [(getattr(os, name), hook) for name, hook in hooks.items() if hasattr(os, name)]
        self._replace_everywhere([*pairs, (builtins.open, self._open), (shutil.rmtree, self._rmtree)])
        # `savetxt` and `loadtxt` take their `open` from a table.
        vars(np.lib)["_datasource"]._file_openers._file_openers[None] = builtins.open
        self._patches.wrap(builtins, "__import__", self._import)
        self._wrap_savers()

    def _replace_everywhere(self, hooks: List[Tuple[Any, Callable[..., Any]]]) -> None:
        """Modules such as tarfile keep their own reference to `open`, and so did pathlib's accessor."""
        wrappers = {}
        for original, hook in hooks:
            wrapper = functools.partial(self._hook, hook, original)  # unlike a function, it is never bound as a method
            wrappers[id(original)] = functools.update_wrapper(wrapper, original)
            for known in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                known.update([wrapper] if original in known else [])
        owners: List[Any] = [each for name, each in sys.modules.items() if name not in ("posix", "nt", "_io")]
        owners = [each for each in owners if type(each) is types.ModuleType]
        for owner in filter(None, [*owners, getattr(pathlib, "_NormalAccessor", None)]):
            for name in [name for name, value in vars(owner).items() if id(value) in wrappers]:
                setattr(owner, name, wrappers[id(vars(owner)[name])])
        if sys.version_info < (3, 7):  # noqa: UP036  (its accessor holds them in closures)
            for name in ("open", "stat", "lstat", "listdir", "scandir", "chmod", "utime", "mkdir", *_REMOVERS):
                setattr(vars(pathlib)["_NormalAccessor"], name, getattr(os, name))

    def _hook(self, hook: Callable[..., Any], original: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(self._inside, "busy", False):
            return original(*args, **kwargs)
        self._inside.busy = True
        try:
            return hook(original, *args, **kwargs)
        finally:
            self._inside.busy = False

    # Where a path leads.

    def place(self, path: str, writes: bool) -> str:
        """The path to use in place of this one."""
        return str(self._hook(lambda _: self._place(path, writes), lambda: path))

    def _real(self, path: Any, folder: Any = None, follow: bool = True) -> str:
        """The absolute path that the program means."""
        path = os.fsdecode(path)
        if folder is not None:
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), path)
        if _is_device(os.path.abspath(path)):
            return os.path.abspath(path)
        head, tail = os.path.split(path.rstrip(os.sep) or path)
        if follow or tail in ("", os.curdir, os.pardir):
            real = os.path.realpath(path)
        else:
            real = os.path.join(os.path.realpath(head), tail)
        return real[len(self._root) :] if real.startswith(self._root + os.sep) else real

    def _is_free(self, real: str) -> bool:
        return (real + os.sep).startswith(self._scratch + os.sep) or _is_device(real)

    def _is_removed(self, real: str) -> bool:
        return any((real + os.sep).startswith(path + os.sep) for path in self._removed)

    def _seen(self, real: str) -> str:
        """The user's file, until the program changes it."""
        shadow = self._root + real
        if self._is_removed(real):
            return shadow
        if os.path.lexists(shadow) and not (os.path.isdir(shadow) and os.path.isdir(real)):
            return shadow
        return real

    def _place(self, path: Any, writes: bool, keeps: bool = False, folder: Any = None, follow: bool = True) -> Any:
        if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
            return path
        real = self._real(path, folder, follow)
        if self._is_free(real):
            return path
        seen, shadow = self._seen(real), self._root + real
        if not writes:
            return path if seen == real and folder is None and not os.getcwd().startswith(self._root) else seen
        if os.path.isdir(self._seen(os.path.dirname(real))):
            os.makedirs(shadow if os.path.isdir(seen) else os.path.dirname(shadow), exist_ok=True)
        if keeps and seen == real and os.path.isfile(real):
            shutil.copy2(real, shadow)
        return shadow

    # The functions of `os`.

    def _open(self, original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("opener") is None:
            return original(self._place(file, bool(set(mode) & set("wax+")), "w" not in mode), mode, *args, **kwargs)
        self._inside.busy = False  # the opener's own os.open is redirected
        return original(file, mode, *args, **kwargs)

    def _os_open(self, original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        keeps = bool(flags & os.O_EXCL) or not flags & os.O_TRUNC
        return original(self._place(path, bool(flags & _WRITING), keeps, kwargs.get("dir_fd")), flags, *args, **kwargs)

    def _at_path(self, writes: bool, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        follow = original.__name__ not in ("lstat", "readlink") and kwargs.get("follow_symlinks", True)
        return original(self._place(path, writes, True, kwargs.get("dir_fd"), follow), *args, **kwargs)

    def _mkdir(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if os.path.lexists(self._place(path, False, folder=kwargs.get("dir_fd"))):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        return original(self._place(path, True, folder=kwargs.get("dir_fd")), *args, **kwargs)

    def _chdir(self, original: Any, path: Any) -> Any:
        return original(self._place(path, False))

    def _scandir(self, original: Any, path: Any = os.curdir) -> Any:
        if not isinstance(path, (str, os.PathLike)) or not self._is_changed(self._real(path)):
            return original(self._place(path, False))
        return _Entries([_Entry(os.fspath(path), name) for name in self._listdir(os.listdir, path)])

    def _is_changed(self, real: str) -> bool:
        return os.path.isdir(self._root + real) or any(os.path.dirname(path) == real for path in self._removed)

    def _listdir(self, original: Any, path: Any = os.curdir) -> Any:
        names = original(self._place(path, False))
        if not isinstance(path, (str, os.PathLike)) or not self._is_changed(self._real(path)):
            return names
        real = self._real(path)
        names += original(self._root + real) if os.path.isdir(self._root + real) else []
        return [name for name in dict.fromkeys(names) if os.path.lexists(self._seen(os.path.join(real, name)))]

    def _remove(self, original: Any, path: Any, *, dir_fd: Any = None) -> None:
        real = self._real(path, dir_fd, follow=False)
        if self._is_free(real):
            original(path, dir_fd=dir_fd)
            return
        os.lstat(self._seen(real))  # raises if there is none
        if original.__name__ == "rmdir" and self._listdir(os.listdir, real):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        if os.path.lexists(self._root + real):
            original(self._root + real)
        self._removed.add(real)

    def _rmtree(self, original: Any, path: Any, ignore_errors: bool = False, *args: Any, **kwargs: Any) -> None:
        real = self._real(path, kwargs.get("dir_fd"), follow=False)
        if self._is_free(real):
            original(path, ignore_errors, *args, **kwargs)
        elif os.path.isdir(self._seen(real)):
            original(self._root + real, ignore_errors=True)
            self._removed.add(real)
        elif not ignore_errors:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def _rename(self, original: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> None:
        source, target = self._real(src, src_dir_fd, follow=False), self._real(dst, dst_dir_fd, follow=False)
        self._copy_in(source)
        original(self._place(source, True, follow=False), self._place(target, True, follow=False))
        self._removed.update(path for path in (source, target) if not self._is_free(path))

    def _copy_in(self, real: str) -> None:
        self._place(real, True, True, follow=False)
        if not self._is_free(real) and os.path.isdir(self._seen(real)) and not os.path.islink(real):
            for name in self._listdir(os.listdir, real):
                self._copy_in(os.path.join(real, name))

    def _link(self, original: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        """A link leads to a copy of a file, since a write through it would reach the user's."""
        beside = os.path.dirname(self._real(dst, follow=False)) if original.__name__ == "symlink" else os.curdir
        source = self._real(os.path.join(beside, os.fsdecode(src)))
        is_folder = os.path.isdir(self._seen(source))
        original(self._place(source, not is_folder, True), self._place(dst, True, follow=False), *args, **kwargs)

    # Libraries.

    def _import(self, original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        is_new = name.partition(".")[0] in _SAVERS and name.partition(".")[0] not in sys.modules
        module = original(name, *args, **kwargs)
        if is_new:
            self._wrap_savers()
        return module

    def _wrap_savers(self) -> None:
        def save(position: int, keyword: str, writes: bool, original: Any, *args: Any, **kwargs: Any) -> Any:
            def moved(path: Any) -> Any:
                return self._hook(lambda _: self._place(path, writes and path != ":memory:", True), lambda: path)

            kwargs.update({keyword: moved(kwargs[keyword])} if keyword in kwargs else {})
            return original(*(moved(arg) if at == position else arg for at, arg in enumerate(args)), **kwargs)

        for library in _SAVERS.keys() & sys.modules.keys():
            for name, position, keyword, writes in _SAVERS[library]:
                self._patches.wrap(sys.modules[library], name, functools.partial(save, position, keyword, writes))


def _is_device(path: str) -> bool:
    return path.startswith(("/dev/", "/proc/")) and not path.startswith("/dev/shm/")  # people keep files there


class _Entry:
    """What `os.scandir` gives, for a folder that the program has changed."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class _Entries:
    def __init__(self, entries: List[_Entry]) -> None:
        self._rest = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._rest)

    def __enter__(self) -> "_Entries":
        return self

    def __exit__(self, *failure: Any) -> None:
        self.close()

    def close(self) -> None:
        pass
