"""Writes a `.rec` file and its index as streams, so that whatever ends the job, the records so far can be read."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil

from .._core.errors import FileError
from . import drafts, sharing
from .records import framed


class _Growing:
    """A file that grows under its own name. An earlier one is set aside until this one is finished.

    So that one's readers, and a forgotten writer of it, are not disturbed and do not disturb.
    It buffers nothing and has no finalizer, so a forked child cannot spoil it by exiting.
    """

    def __init__(self, name: str) -> None:
        self.name, self.size, self.earlier = name, 0, ""
        self._final, self._is_new = os.path.realpath(name), not os.path.exists(name)
        try:
            if os.path.isfile(self._final) and os.path.getsize(self._final):
                self._set_aside()
            self.file = open(name, "wb", buffering=0, opener=sharing.opener)  # noqa: SIM115
        except OSError as error:
            if self.earlier:
                self._put_back()
            raise FileError(f"Cannot write {name}: {error.strerror}. Any earlier file is unchanged.") from None
        drafts.own_descriptors.add(self.file.fileno())
        if self.earlier:
            with contextlib.suppress(OSError):  # some file systems have no modes
                shutil.copymode(self.earlier, self._final)

    def _set_aside(self) -> None:
        """Whoever holds the file, or a link to it, must get the new records. Then it is a copy that goes aside.

        Not while a reader has it, though, whose records may be about to be written.
        """
        earlier = f"{self._final}.{secrets.token_hex(3)}.earlier"
        is_read = drafts.is_in_own_use(self._final)
        self._is_held = drafts.is_held(self._final) and not is_read
        if not self._is_held:
            try:
                os.replace(self._final, earlier)
            except PermissionError:  # how Windows says that it is held
                if is_read:
                    raise
                self._is_held = True
        if self._is_held:
            shutil.copy(self._final, earlier)
        self.earlier = earlier

    def _put_back(self) -> None:
        if self._is_held:
            shutil.copyfile(self.earlier, self._final)
            os.unlink(self.earlier)
        else:
            sharing.replace(self.earlier, self._final)

    def close(self) -> None:
        if not self.file.closed:
            drafts.own_descriptors.discard(self.file.fileno())
            self.file.close()

    def append(self, content: bytes) -> None:
        rest = memoryview(content)
        while rest:
            rest = rest[self.file.write(rest) :]
        self.size += len(content)

    def cut(self, size: int) -> None:
        self.size = size
        with contextlib.suppress(OSError):  # a pipe cannot take anything back
            self.file.truncate(size)
            self.file.seek(size)

    def sync(self) -> None:
        if os.path.isfile(self._final):
            os.fsync(self.file.fileno())

    def abandon(self) -> None:
        """Put back what was there, unless a later writer has taken the name."""
        with contextlib.closing(self), contextlib.suppress(FileNotFoundError):
            if not os.path.samestat(os.fstat(self.file.fileno()), os.stat(self.name)):
                return
            self.cut(0)
            self.close()
            if self.earlier:
                self._put_back()
            elif self._is_new:
                os.unlink(self._final)


class Writer:
    def __init__(self, name: str, index_name: str | None) -> None:
        self._files, self._has_failed = [_Growing(name)], False
        try:
            self._files += [] if index_name is None else [_Growing(index_name)]
        except FileError:
            self.abandon()
            raise

    @property
    def closed(self) -> bool:
        return self._files[0].file.closed

    @property
    def size(self) -> int:
        return self._files[0].size

    def write(self, record: bytes, key: str | None = None) -> None:
        """The record goes first, so that the index never names one that is not there."""
        contents = [framed(record)] if key is None else [framed(record), f"{key}\t{self.size}\n".encode()]
        sizes = [file.size for file in self._files]
        try:
            for file, content in zip(self._files, contents, strict=False):
                file.append(content)
        except BaseException as error:
            for file, size in zip(self._files, sizes, strict=True):
                file.cut(size)
            if isinstance(error, OSError):
                raise self._failure(error) from None
            raise

    def _failure(self, error: OSError) -> FileError:
        self._has_failed, records = True, self._files[0]
        kept = f" The earlier file is kept, as {records.earlier} unless it has been put back."
        return FileError(f"Cannot write {records.name}: {error.strerror}.{kept if records.earlier else ''}")

    def finish(self) -> None:
        """The earlier files go only when these are whole on the disk."""
        try:
            for file in self._files:
                file.sync()
        except OSError as error:
            raise self._failure(error) from None
        finally:
            for file in self._files:
                file.close()
        for file in self._files:
            if file.earlier and not self._has_failed:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(file.earlier)

    def abandon(self) -> None:
        for file in self._files:
            file.abandon()
