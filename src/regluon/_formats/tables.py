"""CSV files of numbers, as programs and spreadsheets save them. What is in doubt is an error, never a guess."""

from __future__ import annotations

import csv
import decimal
import math
import os
import re
from typing import Any

import numpy as np

from .._core.errors import FormatError, warn
from .files import Path, reading
from .text import decoding

_BLOCK = 1 << 18  # characters read at a time
_MOST_HEADINGS = 20
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,300 and 1.300 may both be thirteen hundred
_WORD = re.compile(r"[#_]|[^\W\d]")
# What programs and spreadsheets write in a number's place. A line that has one is data, however it begins.
_STAND_IN = re.compile(r"#?n/?a|null|none|true|false|nan|inf|infinity|#[\w/]+[!?]|err:\d+", re.IGNORECASE)
_NOT_PLAIN = re.compile(r"[^-+.,0-9eE \t\n]")
_PLAINLY = "Save the file with commas between the values, decimal points and no thousands separators."


def read(path: Path, width: int, dtype: type | np.dtype | str = np.float32) -> np.ndarray:
    """The rows of a file that has `width` numbers on each line. A title or a header is skipped, with a warning."""
    name = os.fsdecode(path)
    table = _Table(name, width, np.dtype(dtype))
    # Only a heading can rightly hold other characters than ASCII's, so its encoding does not matter.
    with reading(path) as file, decoding(file, name, "a CSV file", errors="replace") as text:
        while lines := text.readlines(_BLOCK):
            table.add(lines)
    return table.finish()


def _is_heading(line: str) -> bool:
    cells = [cell for part in re.split(r"[,;\t|]", line) if (cell := part.strip(" \n\"'"))]
    is_comment = line.startswith("#") and not re.match(r"#+[,;\t|]\s*[-+.\d]", line)  # ### is a narrow column
    return not any(map(_STAND_IN.fullmatch, cells)) and (is_comment or all(map(_WORD.match, cells)))


class _Table:
    """The rows so far, and what they show of how the file is written."""

    def __init__(self, name: str, width: int, dtype: np.dtype) -> None:
        self.name, self.width, self.dtype = name, width, dtype
        self.whole = dtype.kind in "iu"
        limits: Any = np.iinfo(dtype) if self.whole else np.finfo(dtype)
        self.least: float = limits.min if self.whole else float(limits.min)
        self.most: float = limits.max if self.whole else float(limits.max)
        self.values = bytearray()
        self.line = 0
        self.separator: str | None = None
        self.headings: list[tuple[int, str]] = []
        self.empty_row = 0  # a line of separators alone, which is harmless only at the end
        self.mark = ""  # the decimal mark, once a value has had one
        self.mark_is_certain = False
        self.doubtful = (0, "")

    def _error(self, cause: str, line: int = 0) -> FormatError:
        return FormatError(f"{self.name}, line {line or self.line}: {cause}")

    def add(self, lines: list[str]) -> None:
        first = 0
        while self.separator is None and first < len(lines):
            self._add_line(lines[first])
            first += 1
        if not self._add_plain(lines[first:]):
            for line in lines[first:]:
                self._add_line(line)

    def _add_plain(self, lines: list[str]) -> bool:
        """Let NumPy parse lines in which nothing is unusual. Otherwise add nothing, and say so."""
        text = "".join(lines)
        if self.separator == ";" or self.mark == "," or self.empty_row or not text.strip() or _NOT_PLAIN.search(text):
            return False
        try:
            rows = np.loadtxt(lines, delimiter=None if self.separator == " " else self.separator, ndmin=2)
        except ValueError:
            return False
        if rows.shape[1] != self.width or rows.min() < self.least or rows.max() > self.most:
            return False
        if self.whole and ((rows != rows.round()).any() or abs(rows).max() >= 2**53):
            return False
        if "." in text:
            self.mark, self.mark_is_certain = ".", True
        self.values += rows.astype(self.dtype).tobytes()
        self.line += len(lines)
        return True

    def _add_line(self, line: str) -> None:
        self.line += 1
        line = line.replace("\ufeff", "").replace("\x1a", "")  # joined files have marks in the middle
        if not line.strip():
            return
        if not re.sub(r"[\s,;|\"]", "", line):
            if self.separator is not None:
                self.empty_row = self.empty_row or self.line
            return
        if self.separator is None:
            if len(self.headings) < _MOST_HEADINGS and _is_heading(line):
                self.headings.append((self.line, line.strip()[:40]))
                return
            self.separator = self._separator_of(line)
        if self.empty_row:
            raise self._error("all its cells are empty. Fill the row in, or remove it.", self.empty_row)
        cells = self._cells(line)
        row = [self._number(cell, column) for column, cell in enumerate(cells, 1)]
        if len(row) != self.width:
            raise self._error(f"found {len(row)} values where the shape needs {self.width}, in {line.strip()[:60]!r}.")
        self.values += np.array(row, self.dtype).tobytes()

    def _separator_of(self, line: str) -> str:
        bare = re.sub(r'"[^"]*"', "0", line).strip()
        if self.width > 1:
            for separator in ";|\t":
                if separator in bare and not re.search(r",\s*\t|\t\s*,", bare):  # tabs may only pad the commas
                    return separator
            if "," not in bare and " " in bare:
                return " "
        return ";" if bare.endswith(";") else ","

    def _cells(self, line: str) -> list[str]:
        try:
            text = line.strip() if self.separator == " " else line
            cells = next(csv.reader([text], delimiter=self.separator or ",", skipinitialspace=True))
        except csv.Error as error:
            raise self._error(f"it cannot be split into values ({error}). {_PLAINLY}") from None
        while len(cells) > self.width and not cells[-1].strip():
            cells.pop()
        return cells

    def _number(self, cell: str, column: int) -> float | int:
        shown = cell.strip()
        text = shown.replace("\u2212", "-")
        if not text:
            raise self._error(f"column {column} is empty. Fill it in, with nan if the value is missing.")
        if not _NUMBER.fullmatch(text):
            advice = _PLAINLY if self.values or re.search(r"\d", text) else "If the line is a header, remove it."
            raise self._error(f"{shown[:40]!r} in column {column} is not a number. {advice}")
        if mark := "," if "," in text else "." if "." in text else "":
            self._note_mark(mark, text)
            text = text.replace(",", ".")
        value = float(text)
        if not self.whole and (self.least <= value <= self.most or not re.search(r"\d", text)):
            return value
        if self.whole and math.isfinite(value) and value.is_integer():
            exact = int(decimal.Decimal(text)) if value else 0
            if self.least <= exact <= self.most:
                return exact
        raise self._error(f"{shown[:40]!r} in column {column} does not fit the dtype {self.dtype.name}.")

    def _note_mark(self, mark: str, text: str) -> None:
        if self.mark not in ("", mark):
            raise self._error(f"the number {text!r} has {mark!r} where earlier ones have {self.mark!r}. {_PLAINLY}")
        if not self.mark:
            self.mark, self.doubtful = mark, (self.line, text)
        # Semicolons are the separator of countries that group thousands with points.
        if (mark == "." and self.separator != ";") or not _GROUPED.fullmatch(text):
            self.mark_is_certain = True

    def finish(self) -> np.ndarray:
        if not self.values:
            number, text = self.headings[-1] if self.headings else (1, "")
            raise self._error(f"found {repr(text) if text else 'nothing'}, and no row of numbers after it.", number)
        if self.mark and not self.mark_is_certain:
            number, text = self.doubtful
            raise self._error(f"{self.mark!r} in {text!r} could mark decimals or thousands. {_PLAINLY}", number)
        if self.headings:
            skipped = ", ".join(f"line {number} ({text!r})" for number, text in self.headings)
            warn(f"{self.name}: skipped {skipped} as a header.")
        return np.frombuffer(self.values, self.dtype).reshape(-1, self.width)
