"""Lists of images: `.lst` files, whose lines are `index <tab> label ... <tab> path`, and folders of class folders."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .._core.errors import ArgumentError, FileError, FormatError
from .files import Path, reading, writing
from .text import decoding

ENDINGS = (".jpg", ".jpeg", ".png")
_LITTER = ("thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?(nan|inf)", re.IGNORECASE | re.ASCII)
_FORM = "A line is an index, one or more labels and a path, with tabs between them."


class Entry(NamedTuple):
    """A line of a list."""

    key: int
    labels: tuple[float, ...]
    path: str
    line: int = 0


def read(path: Path) -> list[Entry]:
    """The entries of a `.lst` file, in order."""
    name = os.fsdecode(path)
    with reading(path) as file, decoding(file, name, "a list of images", newline="") as stream:
        text = stream.read().replace("\ufeff", "").rstrip("\x1a")  # lists that were joined have a mark in the middle
    entries = []
    for number, line in enumerate(re.split(r"\r+\n|\r|\n", text), 1):
        if line.strip():
            try:
                entries.append(Entry(*_fields(line), number))
            except ValueError as error:
                raise FormatError(f"{name}, line {number}: {error} {_FORM}") from None
    return entries


def expect_distinct_keys(entries: Iterable[Entry], name: Path) -> None:
    """Records are found by index, so a repeated one would hide an image."""
    lines: dict[int, int] = {}
    for entry in entries:
        if entry.key in lines:
            raise FormatError(
                f"{os.fsdecode(name)}, line {entry.line}: the index {entry.key} is also on line {lines[entry.key]}. "
                "Give each line an index of its own."
            )
        lines[entry.key] = entry.line


def _unquoted(field: str) -> str:
    field = field.strip()
    return field[1:-1].replace('""', '"') if len(field) > 1 and field[0] == field[-1] == '"' else field


def _fields(line: str) -> tuple[int, tuple[float, ...], str]:
    fields = [_unquoted(field) for field in line.strip().split("\t")]
    if len(fields) < 3:
        found = "no tabs" if len(fields) == 1 else "only two fields"
        raise ValueError(f"found {found} in {line.strip()[:80]!r}.")
    index, *labels, path = fields
    if not re.fullmatch(r"[+-]?\d+(\.0*)?", index, re.ASCII):
        raise ValueError(f"the index {index[:40]!r} is not a whole number. If the line is a header, remove it.")
    for label in labels:
        if not _NUMBER.fullmatch(label):
            advice = " Write decimals with a point." if re.fullmatch(r"[+-]?[\d.]*,\d+", label) else ""
            raise ValueError(f"the label {label[:40]!r} is not a number.{advice}")
    return int(index.partition(".")[0]), tuple(map(float, labels)), path


def _spelt(label: float) -> str:
    usual = f"{label:f}"
    return usual if not math.isfinite(label) or float(usual) == label else repr(float(label))


def write(path: Path, entries: Iterable[Entry]) -> None:
    """Write a `.lst` file."""
    with writing(path) as file:
        for entry in entries:
            if entry.path != _unquoted(entry.path) or not re.fullmatch(r"[^\t\r\n\ud800-\udfff]+", entry.path):
                raise ArgumentError(f"A list of images cannot hold the file name {entry.path!r}. Rename the file.")
            file.write("\t".join((str(entry.key), *map(_spelt, entry.labels), entry.path)).encode() + b"\n")


def locate(path: str, root: Path | None) -> str:
    """Where a listed image is. A list written on Windows has backslashes."""
    folder = os.path.expanduser(os.fsdecode(root or ""))
    whole = os.path.join(folder, path)
    return os.path.join(folder, path.replace("\\", "/")) if "\\" in path and not os.path.exists(whole) else whole


class Folder(NamedTuple):
    """What a folder of class folders holds. Paths begin with the folder's own."""

    classes: list[str]
    items: list[tuple[str, int]]  # each image and its class
    strays: list[str]  # what is neither an image, a class nor desktop litter


class _NoSuchFolderError(FileError, FileNotFoundError):
    """A folder of images does not exist."""


def is_litter(name: str) -> bool:
    """Whether a desktop or a notebook made this file or folder."""
    return name.startswith(".") or name.lower() in _LITTER


def children(folder: Path) -> Sequence[os.DirEntry[str]]:
    """A folder's contents without litter, sorted by name."""
    try:
        with os.scandir(folder) as found:
            return sorted((child for child in found if not is_litter(child.name)), key=lambda child: child.name)
    except OSError as error:
        kind = _NoSuchFolderError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot list the folder {os.fsdecode(folder)}: {error.strerror}.") from None


def scan(root: Path, endings: Collection[str] = ENDINGS) -> Folder:
    """The images in each folder of `root`, whatever the case of their endings. Classes are numbered by name."""
    wanted, found = tuple(ending.lower() for ending in endings), Folder([], [], [])
    for folder in children(os.path.expanduser(root)):
        if not folder.is_dir():
            found.strays.append(folder.path)
            continue
        for file in children(folder.path):
            if file.name.lower().endswith(wanted) and not file.is_dir():
                found.items.append((file.path, len(found.classes)))
            else:
                found.strays.append(file.path)
        found.classes.append(folder.name)
    return found
