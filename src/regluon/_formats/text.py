"""The one place where a file's bytes become text."""

from __future__ import annotations

import contextlib
import io
import json
from collections.abc import Iterator
from typing import IO, TextIO

from .._core.errors import FormatError
from .files import what_it_is


@contextlib.contextmanager
def decoding(
    file: IO[bytes],
    name: str,
    kind: str | None,
    errors: str = "strict",
    newline: str | None = None,
    encoding: str | None = None,
) -> Iterator[TextIO]:
    """A file's text: UTF-8, or what its byte-order mark says. With a `kind`, a file that is plainly none is refused."""
    start = file.read(256)
    file.seek(0)
    encoding = encoding or json.detect_encoding(start[:3])  # from more bytes it would guess
    if kind and start and (cause := what_it_is(start)):
        raise FormatError(f"{name} is not {kind}: {cause}.")
    if kind and b"\0" in start and encoding == "utf-8":
        raise FormatError(f"{name} is not {kind}: it is not UTF-8 text. Save it as UTF-8.")
    with io.TextIOWrapper(file, encoding, errors, newline) as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            line = _line_at(file, file.tell() - len(error.object) + error.start)
            cause = f"the text is not {error.encoding.upper()}"
            raise FormatError(f"{name}, line {line}: {cause}. Save the file as UTF-8.") from None


def _line_at(file: IO[bytes], offset: int) -> int:
    file.seek(0)
    return next((number for number, _ in enumerate(file, 1) if file.tell() > offset), 1)
