"""Record files: many byte strings in one `.rec` file, read in order or by key."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from ._core import checks
from ._core.errors import ArgumentError, FileError, FormatError, MXNetError, UsageError
from ._formats import images, records
from ._formats.files import Path
from ._formats.record_writer import Writer
from ._formats.records import IRHeader, pack, unpack

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]


class _UnknownKeyError(MXNetError, KeyError):
    """An index has no such key."""


def _finish(pid: int, writer: Writer) -> None:
    if os.getpid() == pid and not writer.closed:
        writer.finish()


class MXRecordIO:
    """A record file, open for reading (`flag="r"`) or writing (`"w"`).

    A record is in the file as soon as it is written; a `with` block that raises puts any earlier file back as it
    was. Threads may share either kind. A reader also survives `fork` and pickling, and then starts again
    from the first record.
    """

    def __init__(self, uri: Path, flag: str) -> None:
        self.uri = records.name_of(uri)
        self.flag = checks.choice(self, "flag", flag, ("r", "w"))
        self.is_open = False
        self._path = os.path.abspath(self.uri)  # the program may change its folder before the file is reopened
        self.open()

    def open(self) -> None:
        """Open the file at its beginning."""
        self.close()
        self.writable = self.flag == "w"
        self.pid, self._lock, self._position = os.getpid(), threading.RLock(), 0
        if self.writable:
            self._writer = Writer(self._path, self._new_index())
            self._finish = weakref.finalize(self, _finish, self.pid, self._writer)
        else:
            self._reader = records.Reader(self._path)
        self.is_open = True

    def _new_index(self) -> str | None:
        return None

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            if self.writable:
                self._finish()
            else:
                self._reader.close()

    def reset(self) -> None:
        """Go back to the first record. A file that is open for writing starts again empty."""
        self.close()
        self.open()

    def _access(self, writes: bool) -> threading.RLock:
        """Check that the file can be used that way, and give the lock to hold meanwhile."""
        if not self.is_open or (self.writable and self._writer.closed):
            raise UsageError(f"{self.uri} is closed. Call open() first.")
        if writes != self.writable:
            raise UsageError(f"{self.uri} was opened with {self.flag!r}, and this needs {'w' if writes else 'r'!r}.")
        if self.pid != os.getpid():
            if self.writable:
                raise UsageError(f"Only the process that opened {self.uri} can write to it.")
            self._lock, self._position, self.pid = threading.RLock(), 0, os.getpid()
        return self._lock

    def write(self, buf: bytes) -> None:
        """Append a record."""
        with self._access(writes=True):
            self._writer.write(records.as_bytes(buf))

    def read(self) -> bytes | None:
        """The next record, or None at the end of the file."""
        with self._access(writes=False):
            if not self._reader.reaches(self._position):
                return None
            record, self._position = self._reader.read(self._position)
            return record

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and self.is_open and self.writable and self.pid == os.getpid():
            self._writer.abandon()
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.is_open and self.writable:
            raise UsageError(f"{self.uri} is open for writing, and a copy would overwrite it. Close it first.")
        return {
            key: value for key, value in vars(self).items() if key not in ("_lock", "_reader", "_writer", "_finish")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            MXRecordIO.open(self)  # an index travels with the state


class MXIndexedRecordIO(MXRecordIO):
    """A record file with an `.idx` file, which gives each key's place. `keys` lists the keys in the index's order."""

    _shadowed: Mapping[tuple[Any, int], int] = {}  # offsets by key and position, where a later record has the same key

    def __init__(self, idx_path: Path, uri: Path, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path, self.key_type = records.name_of(idx_path), key_type
        self._index_path = os.path.abspath(self.idx_path)
        self.idx: dict[Any, int] = {}
        self.keys: list[Any] = []
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        if not self.writable:
            entries = records.read_index(self._index_path, self.key_type)
            self.idx, self.keys = dict(entries), [key for key, _ in entries]
            self._shadowed = {(key, at): offset for at, (key, offset) in enumerate(entries) if self.idx[key] != offset}

    def _own_key(self, position: int) -> Any:
        """What `read_idx` takes for the record at a position of `keys`, even if its key comes again."""
        key = self.keys[position]
        return (key, position) if (key, position) in self._shadowed else key

    def _new_index(self) -> str | None:
        if not os.path.isdir(os.path.dirname(self._index_path)):
            raise FileError(f"Cannot write {self.idx_path}: its folder does not exist.")
        self.idx, self.keys, self._shadowed = {}, [], {}
        return self._index_path

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next to be read."""
        with self._access(writes=False):
            offset = self.idx.get(idx, self._shadowed.get(idx))
            if offset is None:
                raise _UnknownKeyError(f"{self.idx_path} has no key {idx!r}. `keys` lists its {len(self.idx)} keys.")
            if not self._reader.reaches(offset):
                raise FormatError(
                    f"{self.uri} is truncated, or {self.idx_path} is another file's index: key {idx!r} is at byte "
                    f"{offset}, and the file has {self._reader.size}."
                )
            self._position = offset

    def tell(self) -> int:
        """The offset of the next record."""
        with self._access(writes=self.writable):
            return self._writer.size if self.writable else self._position

    def read_idx(self, idx: Any) -> Any:
        """The record with this key."""
        with self._access(writes=False):
            self.seek(idx)
            return self.read()

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Append a record, and enter it in the index."""
        try:
            key = self.key_type(idx)
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"write_idx: {idx!r} does not fit the file's key_type ({error}).") from None
        if any(character in str(key) for character in "\t\r\n"):
            raise ArgumentError(f"write_idx: a key cannot contain a tab or a line end, got {key!r}.")
        with self._access(writes=True):
            offset = self.tell()
            self._writer.write(records.as_bytes(buf), str(key))
            self.idx[key] = offset
            self.keys.append(key)


def pack_img(header: Any, img: np.ndarray, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """A record made of an `IRHeader` and an encoded image. Colours are in OpenCV's order, blue first.

    `quality` runs up to 100 for ".jpg"; for ".png" it is the compression, up to 9.
    """
    return pack(header, images.encode(img, img_fmt, quality, from_rgb=False))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """The header and the decoded image of a record. Colours are in OpenCV's order, and a grey image has two axes.

    `iscolor` is 1 for three channels, 0 for grey and -1 for the channels that are stored.
    """
    header, payload = unpack(s)
    name = f"the image of the record with id {header.id}"
    pixels = images.decode(payload, iscolor, to_rgb=False, name=name, upright=iscolor != images.UNCHANGED)
    return header, pixels[:, :, 0] if pixels.shape[2] == 1 else pixels
