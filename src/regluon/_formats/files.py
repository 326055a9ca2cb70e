"""Opening files: clear errors when reading, and all or nothing when writing."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from .._core.errors import ArgumentTypeError, FileError
from . import drafts, sharing

Path = str | os.PathLike[str]
_PIECE = 1 << 21  # bytes that are worth a thread


def as_text(path: Path) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise ArgumentTypeError(f"A file name must be a string or a path, got {type(path).__name__}.")
    return os.path.expanduser(os.fsdecode(path))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        file = open(as_text(path), "rb", opener=sharing.opener)  # noqa: SIM115  (the block's errors are its own)
    except OSError as error:
        raise FileError(f"Cannot read {as_text(path)}: {error.strerror}.") from None
    with file:
        drafts.own_descriptors.add(descriptor := file.fileno())
        try:
            yield file
        finally:
            drafts.own_descriptors.discard(descriptor)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file whose contents reach `path` only if the block finishes."""
    try:
        with drafts.draft_of(as_text(path)) as file:
            yield file
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"Cannot write {as_text(path)}: {error.strerror}. Any earlier file is unchanged.") from None


def what_it_is(start: bytes) -> str | None:
    """What a file is, by its first bytes, if it is something that people mistake for a model."""
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start:
        return "it is empty (0 bytes)"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Run `git lfs pull` to fetch the real file"
    if text.startswith((b"<!doctype", b"<html", b"<?xml")):
        return "it is a web page, probably from a failed download. Download the file again"
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        return "it is a zip or gzip archive. Unpack it first"
    return None


def read_into(file: BinaryIO, buffer: memoryview, threads: int) -> int:
    """`file.readinto`, shared among threads if it is large: most of its time goes on the new memory's page faults."""
    pieces = min(threads, len(buffer) // _PIECE, 8)
    if pieces < 2 or sys.platform == "win32" or not isinstance(file, io.BufferedReader):
        count: int = file.readinto(buffer)  # type: ignore[attr-defined]
        return count
    start, size = file.tell(), min(-(-len(buffer) // pieces), 1 << 30)  # the system reads at most 2 GB at once

    def read(at: int) -> int:
        return os.preadv(file.fileno(), [buffer[at : at + size]], start + at)

    with ThreadPoolExecutor(pieces) as pool:
        count = sum(pool.map(read, range(0, len(buffer), size)))
    file.seek(start + count)
    return count
