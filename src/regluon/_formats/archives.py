"""Tar, zip and gzip archives, read without trusting them.

A member's name is only ever text: its bytes go into one unnamed temporary file. Sizes are counted as the bytes come.
"""

from __future__ import annotations

import contextlib
import gzip
import io
import os
import posixpath
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, BinaryIO, cast

from .._core.errors import ArgumentError, FileError, FormatError, MXNetError

MOST_MEMBERS, DEEPEST = 20_000, 4
_VARIABLE = "REGLUON_MAX_UNPACKED_MB"
_ALWAYS_ALLOWED, _MOST_GROWTH = 256 << 20, 100  # weights barely shrink, unless most of them are zeros
_PIECE = 1 << 20
_ZIP, _GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
# What the standard library's readers raise on damage.
DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError, IndexError),
)


def is_zip(start: bytes) -> bool:
    return start.startswith(_ZIP)


def _is_tar(start: bytes) -> bool:
    return start[257:263] in (b"ustar\0", b"ustar ")


def is_archive(start: bytes) -> bool:
    """By a file's first 512 bytes."""
    return is_zip(start) or start.startswith(_GZIP) or _is_tar(start)


def start_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    return start


class Budget:
    """What one file may still unpack to, with all the archives inside it."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name, self._members = name, 0
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if not (chosen := os.environ.get(_VARIABLE, "")):
            self._limit = max(_ALWAYS_ALLOWED, _MOST_GROWTH * size)
        elif chosen.isdecimal():
            self._limit = int(chosen) << 20
        else:
            raise ArgumentError(f"{_VARIABLE} must be a whole number of megabytes, got {chosen!r}.")
        self._left = self._limit

    def expect(self, size: int) -> None:
        if size > self._left:
            raise FormatError(
                f"{self._name} unpacks to more than {self._limit >> 20:,} MB, the limit for an archive of its size. "
                f"If you trust it, set {_VARIABLE} to a higher one."
            )

    def spend(self, size: int) -> None:
        self.expect(size)
        self._left -= size

    def count_member(self) -> None:
        self._members += 1
        if self._members > MOST_MEMBERS:
            raise FormatError(
                f"{self._name} has more than {MOST_MEMBERS:,} members. Unpack the model's files yourself."
            )


@contextlib.contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except MXNetError:
        raise
    except DAMAGE as error:
        cause = str(error)[:200] or type(error).__name__
        raise FormatError(f"{name} is not a valid {kind}: it is cut short, damaged or locked ({cause}).") from None


def is_clutter(path: str) -> bool:
    """What macOS and Jupyter leave beside files, under nearly the same names."""
    return any(part.startswith("._") or part in ("__MACOSX", ".ipynb_checkpoints") for part in path.split("/"))


def zip_members(archive: zipfile.ZipFile, budget: Budget, name: str) -> list[zipfile.ZipInfo]:
    """The files. zipfile never gives more bytes than a member claims, so the claims can be refused at once."""
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    for member in members:
        budget.count_member()
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack in unbounded steps
            raise FormatError(f"{name} uses a kind of compression other than deflate. Unpack it yourself.")
    budget.expect(sum(member.file_size for member in members))
    return [member for member in members if not is_clutter(member.filename)]


class _Window(io.RawIOBase):
    """A part of a file, as a file."""

    def __init__(self, whole: IO[bytes], start: int, size: int) -> None:
        self._whole, self._start, self._size, self._at = whole, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = offset + (0, self._at, self._size)[whence]
        if target < 0:
            raise OSError("a position before the start")
        self._at = target
        return target

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._at, 0)
        self._whole.seek(self._start + min(self._at, self._size))
        content = self._whole.read(left if size < 0 else min(size, left))
        self._at += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        view, count = memoryview(buffer).cast("B"), 0
        while piece := self.read(min(_PIECE, len(view) - count)):
            view[count : count + len(piece)] = piece
            count += len(piece)
        return count


class _Counted:
    """A tar file's stream. Its headers count too, because tarfile holds a long name in memory."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, budget: Budget) -> None:
        self._stream, self._budget = stream, budget
        self.until_a_member = _PIECE

    def read(self, size: int) -> bytes:
        content = self._stream.read(size)
        self._budget.spend(len(content))
        self.until_a_member -= len(content)
        if self.until_a_member < 0:
            raise tarfile.ReadError("a member's header is too long")
        return content


class Unpacked:
    """The regular files in an archive and in the archives that it holds. Links and devices are left out."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name, self._budget = name, Budget(file, name)
        self._places: dict[str, tuple[int, int]] = {}
        self._store = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts until `close`)
        try:
            self._unpack(file, "", 1)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._store.close()

    @property
    def paths(self) -> list[str]:
        """An inner archive is a folder."""
        return sorted(self._places)

    def open(self, path: str) -> BinaryIO:
        return cast(BinaryIO, _Window(self._store, *self._places[path]))

    def _unpack(self, file: BinaryIO, folder: str, depth: int) -> None:
        name, start = f"{self._name}/{folder}".rstrip("/"), start_of(file)
        if depth > DEEPEST:
            raise FormatError(f"{self._name} holds archives more than {DEEPEST} deep. Unpack it yourself.")
        with refusing_damage(name, "archive"):
            if is_zip(start):
                with zipfile.ZipFile(file) as archive:
                    for member in zip_members(archive, self._budget, name):
                        self._budget.spend(member.file_size)
                        with archive.open(member) as content:
                            self._add(content, folder, member.filename, depth)
            elif not start.startswith(_GZIP):
                self._untar(file, folder, depth)
            else:
                with gzip.GzipFile(fileobj=file) as stream:
                    self._gunzip(stream, folder, posixpath.basename(name).removesuffix(".gz"), depth)

    def _gunzip(self, stream: Any, folder: str, name: str, depth: int) -> None:
        if _is_tar(start_of(stream)):
            self._untar(stream, folder, depth)
            while piece := stream.read(_PIECE):  # the checksum is at the very end
                self._budget.spend(len(piece))
        else:
            self._add(stream, posixpath.dirname(folder), name, depth, counted=False)

    def _untar(self, stream: IO[bytes], folder: str, depth: int) -> None:
        counted: Any = _Counted(stream, self._budget)
        with tarfile.open(fileobj=counted, mode="r|") as archive:
            for member in archive:
                self._budget.count_member()
                self._budget.expect(member.size)
                counted.until_a_member = member.size + _PIECE
                if member.isreg() and not is_clutter(member.name) and (content := archive.extractfile(member)):
                    self._add(content, folder, member.name, depth, counted=not member.issparse())
                    counted.until_a_member = _PIECE

    def _add(self, content: IO[bytes], folder: str, member: str, depth: int, counted: bool = True) -> None:
        parts = [part for part in member.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        # A name from an archive must not be able to steer the terminal.
        path = "".join(c if c.isprintable() else "?" for c in posixpath.join(folder, *parts))
        start, size = self._store.seek(0, os.SEEK_END), 0
        while piece := content.read(_PIECE):
            if not counted:
                self._budget.spend(len(piece))
            try:
                self._store.seek(start + size)
                size += self._store.write(piece)
                self._store.flush()
            except OSError as error:
                cause = f"Cannot unpack {self._name} into {tempfile.gettempdir()}: {error.strerror}."
                raise FileError(f"{cause} TMPDIR chooses another folder.") from None
        self._places[path] = start, size
        if is_archive(start_of(inner := self.open(path))) and not holds_arrays(inner):
            del self._places[path]
            self._unpack(inner, path, depth + 1)


def holds_arrays(file: IO[bytes]) -> bool:
    """Whether a file is NumPy's zip of arrays, which is a file of weights rather than a folder."""
    try:
        if not is_zip(start_of(file)):
            return False
        with zipfile.ZipFile(file) as archive:
            return all(name.endswith((".npy", "/")) or is_clutter(name) for name in archive.namelist())
    except DAMAGE:
        return False
    finally:
        file.seek(0)
