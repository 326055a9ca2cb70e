"""LibSVM's text format: on each line a label, and then `index:value` for each feature that is not zero."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from .._core.errors import FormatError, warn
from .files import Path, reading
from .text import decoding

_BLOCK = 1 << 20  # characters read at a time
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_NUMBER = r"[+-]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?+\d++)?+|nan|inf(?:inity)?+)"
_LABEL, _FEATURE = rf"({_NUMBER})(:{_NUMBER})?+", rf"\d{{1,15}}+:{_NUMBER}"
_LINE = re.compile(rf"{_LABEL}(?:\s++qid:\d++)?+((?:\s++{_FEATURE})*+)", re.ASCII | re.IGNORECASE)


class Examples(NamedTuple):
    """`lengths` says how many of the indices and values belong to each label."""

    labels: np.ndarray
    lengths: np.ndarray
    indices: np.ndarray
    values: np.ndarray


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def read(path: Path, width: int) -> Examples:
    """A file, which may be compressed, whose indices count from 0 and lie below `width`."""
    name = os.fsdecode(path)
    parser = _Parser(name, width)
    with reading(path) as file:
        try:
            parts = [parser.parse(lines) for lines in _blocks(file, name)]
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            raise FormatError(f"{name} is damaged or cut short ({error}).") from None
    if not any(len(part.labels) for part in parts):
        raise FormatError(f"{name} holds no examples.")
    if parser.weighted:
        warn(f"{name}, line {parser.weighted}: the first a:b is read as a label and its weight, which is not used.")
    return joined(parts)


def _blocks(file: IO[bytes], name: str) -> Iterator[list[str]]:
    start = file.read(8)
    file.seek(0)
    stream = next((unpack(file) for magic, unpack in _PACKERS.items() if start.startswith(magic)), file)
    with decoding(stream, name, "a LibSVM file", errors="replace") as text:  # a comment may be in any encoding
        while lines := text.readlines(_BLOCK):
            yield lines


class _Parser:
    def __init__(self, name: str, width: int) -> None:
        self.name, self.width = name, width
        self.line = 0
        self.weighted = 0  # the first line whose label has a weight

    def parse(self, lines: list[str]) -> Examples:
        labels, features, numbers = [], [], []
        for line in lines:
            self.line += 1
            if text := line.partition("#")[0].strip():
                if not (match := _LINE.fullmatch(text)):
                    raise FormatError(f"{self.name}, line {self.line}: {_fault(text)}")
                self.weighted = self.weighted or (self.line if match[2] else 0)
                labels.append(match[1])
                features.append(match[3])
                numbers.append(self.line)
        lengths = np.array([text.count(":") for text in features], np.int64)
        pairs = np.array("".join(features).replace(":", " ").split(), np.float64)
        indices = pairs[::2].astype(np.int64)
        if len(indices) and indices[place := indices.argmax()] >= self.width:
            counting = (
                " Indices count from 0, so a file that counts from 1 needs one more."
                if indices[place] == self.width
                else ""
            )
            raise FormatError(
                f"{self.name}, line {np.repeat(numbers, lengths)[place]}: the index {indices[place]} is out of range "
                f"for the shape ({self.width},).{counting}"
            )
        return Examples(
            np.array(labels, np.float64).astype(np.float32), lengths, indices, pairs[1::2].astype(np.float32)
        )


def _fault(text: str) -> str:
    label, *features = text.split()
    if not re.fullmatch(_LABEL, label, re.ASCII | re.IGNORECASE):
        several = (
            " Several labels go into a file of their own, label_libsvm; and CSVIter reads tables."
            if "," in label
            else ""
        )
        return f"a line begins with one number, its label; got {label[:40]!r}.{several}"
    wrong = (word for word in features if not re.fullmatch(rf"{_FEATURE}|qid:\d+", word, re.ASCII | re.IGNORECASE))
    return f"expected index:value, as in 3:0.5; got {next(wrong, text)[:40]!r}."
