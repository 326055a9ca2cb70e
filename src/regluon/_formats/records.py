"""RecordIO: the framing of `.rec` files, their `.idx` files, and the header before a packed image."""

from __future__ import annotations

import array
import io
import numbers
import os
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError, FileError, FormatError
from . import drafts, files, sharing
from .text import decoding

MAGIC = b"\x0a\x23\xd7\xce"
_FRAME = struct.Struct("<4sI")
_HEADER = struct.Struct("<IfQQ")
_LENGTH_BITS = 29
_GUESS = 4096  # bytes that are read before a record's length is known. Each read lets another thread take the GIL
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)


class MissingFileError(FileError, FileNotFoundError):
    """A record file or its index does not exist."""


class IRHeader(NamedTuple):
    """What precedes an image in a record. `flag` is the number of labels if they are an array, and otherwise 0."""

    flag: int
    label: Any
    id: int
    id2: int


def as_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    try:
        return memoryview(value).tobytes()
    except TypeError:
        advice = " Encode the text first." if isinstance(value, str) else ""
        raise ArgumentTypeError(f"A record must be bytes, got {type(value).__name__}.{advice}") from None


def pack(header: Any, s: bytes) -> bytes:
    """A record made of an `IRHeader` and a payload. The header's `flag` is worked out from its label."""
    payload = as_bytes(s)
    try:
        _, label, first_id, second_id = header
        if isinstance(label, numbers.Real):
            return _HEADER.pack(0, label, first_id, second_id) + payload
        if label is None or isinstance(label, (str, bytes)):
            raise TypeError
        labels = np.asarray(label, "<f4")
        return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + payload
    except (TypeError, ValueError, OverflowError, struct.error):
        raise ArgumentError(
            f"pack takes an IRHeader with one or more numbers as its label and two ids of at least 0, got {header!r}."
        ) from None


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header and the payload of a record that `pack` made."""
    if s is None:
        raise ArgumentTypeError("unpack got None, which is what read() returns at the end of the file.")
    record = as_bytes(s)
    if len(record) < _HEADER.size:
        raise FormatError(f"A record of {len(record)} bytes is too short for a header, so `pack` did not make it.")
    count, label, first_id, second_id = _HEADER.unpack_from(record)
    start = _HEADER.size + 4 * count
    if start > len(record):
        raise FormatError(f"A record of {len(record)} bytes claims {count} labels, so `pack` did not make it.")
    if count:
        label = np.frombuffer(record, "<f4", count, _HEADER.size).astype(np.float32)
    return IRHeader(count, label, first_id, second_id), record[start:]


def framed(record: bytes) -> bytes:
    """A record as it is stored. It is cut wherever the magic number stands at a multiple of four bytes."""
    if len(record) >> _LENGTH_BITS:
        raise ArgumentError(f"A record must be smaller than 512 MiB, and this one has {len(record)} bytes.")
    view, parts, start = memoryview(record), [], 0
    found = record.find(MAGIC)
    while found >= 0:
        if found % 4 == 0:
            parts.append(view[start:found])
            start = found + 4
        found = record.find(MAGIC, found + 4)
    parts.append(view[start:])
    kinds = [_FIRST, *[_MIDDLE] * (len(parts) - 2), _LAST] if len(parts) > 1 else [_WHOLE]
    pieces: list[bytes | memoryview] = []
    for kind, part in zip(kinds, parts, strict=True):
        pieces += _FRAME.pack(MAGIC, kind << _LENGTH_BITS | len(part)), part
    return b"".join([*pieces, bytes(-len(record) % 4)])


def _opened(name: str) -> Any:
    try:
        return open(name, "rb", buffering=0, opener=sharing.opener)
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot read {name}: {error.strerror}.") from None


def name_of(path: files.Path) -> str:
    name = files.as_text(path)
    if name.startswith(("s3://", "hdfs://", "http://", "https://")):
        raise FileError(f"Cannot open {name}: only local files are supported. Copy it to this machine first.")
    return name.removeprefix("file://")


class Reader:
    """An open `.rec` file. It has no position of its own, so threads and forked processes can share it."""

    def __init__(self, path: files.Path) -> None:
        self.name = name_of(path)
        self._file = _opened(self.name)
        self._lock = threading.Lock()
        drafts.own_descriptors.add(self._file.fileno())
        self.size = os.fstat(self._file.fileno()).st_size
        start = self._bytes(0, 64)
        if not MAGIC.startswith(start[:4]):
            self.close()
            cause = files.what_it_is(start) or "it does not begin with RecordIO's magic number"
            raise FormatError(f"{self.name} is not a RecordIO file: {cause}.")

    def reaches(self, offset: int) -> bool:
        """Whether the file goes on at an offset. A writer may have added to it since it was opened."""
        if offset >= self.size:
            self.size = os.fstat(self._file.fileno()).st_size
        return offset < self.size

    def close(self) -> None:
        if hasattr(self, "_file") and not self._file.closed:
            drafts.own_descriptors.discard(self._file.fileno())
            self._file.close()

    __del__ = close

    def _bytes(self, offset: int, length: int) -> bytes:
        try:
            if hasattr(os, "pread"):
                return os.pread(self._file.fileno(), length, offset)
            with self._lock:  # Windows, which has no fork either
                self._file.seek(offset)
                return bytes(self._file.read(length))
        except OSError as error:
            raise FileError(f"Cannot read {self.name}: {error.strerror}.") from None

    def _cut_short(self, offset: int) -> FormatError:
        size = os.fstat(self._file.fileno()).st_size
        return FormatError(
            f"{self.name} is truncated: the record at byte {offset} runs past the end of the file ({size} bytes). "
            "Copy or pack the file again."
        )

    def _parts(self, offset: int) -> tuple[list[tuple[int, int]], int]:
        """Where the parts of a record lie and how long they are, and where the next record begins."""
        parts: list[tuple[int, int]] = []
        position = offset
        while True:
            frame = self._bytes(position, _FRAME.size) if self.reaches(position) else b""
            if len(frame) < _FRAME.size:
                raise self._cut_short(offset)
            magic, word = _FRAME.unpack(frame)
            kind, length = divmod(word, 1 << _LENGTH_BITS)
            if magic != MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise FormatError(
                    f"{self.name} has no record at byte {position}: the file is damaged, or the index is another's."
                )
            position += _FRAME.size
            if not self.reaches(position + length - 1):
                raise self._cut_short(offset)
            parts.append((position, length))
            position += length + -length % 4
            if kind in (_WHOLE, _LAST):
                return parts, position

    def read(self, offset: int) -> tuple[bytes, int]:
        """The record that begins at `offset`, and the offset of the next."""
        start = self._bytes(offset, _GUESS) if 0 <= offset < self.size else b""
        if len(start) >= _FRAME.size:
            magic, length = _FRAME.unpack_from(start)
            if magic == MAGIC and (end := _FRAME.size + length) <= len(start):  # a small record, in one part
                return start[_FRAME.size : end], offset + end + -length % 4
        parts, following = self._parts(offset)
        pieces = [self._bytes(*part) for part in parts]
        if len(pieces[-1]) < parts[-1][1]:
            raise self._cut_short(offset)
        return MAGIC.join(pieces), following

    def offsets(self) -> np.ndarray:
        """Where each record begins."""
        found, offset = array.array("q"), 0
        while offset < self.size:
            found.append(offset)
            offset = self._parts(offset)[1]
        return np.array(found, np.int64)


def read_index(path: files.Path, key_type: Callable[[str], Any] = int) -> list[tuple[Any, int]]:
    """The keys and offsets of an `.idx` file, in its order."""
    name, entries = name_of(path), []
    with _opened(name) as raw, decoding(io.BufferedReader(raw), name, "a RecordIO index", errors="replace") as file:
        # The limit keeps a binary file, which may have no line ends, out of memory.
        for number, line in enumerate(iter(lambda: file.readline(1 << 16), ""), 1):
            if line.isspace():
                continue
            try:
                key, offset = line.rstrip().split("\t") if "\t" in line else line.split()
                entries.append((key_type(key), int(offset)))
                if entries[-1][1] < 0:
                    raise ValueError
            except ValueError:
                raise FormatError(
                    f"{name}, line {number}, is not a RecordIO index: expected a key of type "
                    f"{getattr(key_type, '__name__', key_type)}, a tab and an offset, got {line.strip()[:40]!r}."
                ) from None
    return entries
