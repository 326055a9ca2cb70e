"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes and the elements, all big-endian."""

from __future__ import annotations

import gzip
import io
import math
import os
import struct
import zlib
from typing import BinaryIO

import numpy as np

from .._core.errors import FormatError
from .files import Path, reading, what_it_is

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read(path: Path) -> np.ndarray:
    """The array in an IDX file, which may be compressed with gzip."""
    with reading(path) as file:
        compressed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            return _array(gzip.GzipFile(fileobj=file) if compressed else file, os.fsdecode(path))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FormatError(f"{os.fsdecode(path)} is truncated or damaged ({error}). Download it again.") from None


def _array(file: io.BufferedIOBase | BinaryIO, name: str) -> np.ndarray:
    start = file.read(4)
    if len(start) < 4 or start[:2] != b"\0\0" or start[2] not in _DTYPES or not 1 <= start[3] <= 32:
        cause = what_it_is(start + file.read(60)) or "it does not begin with an IDX header"
        raise FormatError(f"{name} is not an IDX file: {cause}.")
    sizes = file.read(4 * start[3])
    if len(sizes) < 4 * start[3]:
        raise FormatError(f"{name} is truncated within its header. Download it again.")
    shape, dtype = struct.unpack(f">{start[3]}I", sizes), np.dtype(_DTYPES[start[2]])
    length, content = math.prod(shape) * dtype.itemsize, bytearray()
    while len(content) <= length and (piece := file.read(1 << 20)):  # the header alone never sizes a buffer
        content += piece
    if len(content) != length or not length:
        found = f"is truncated after {len(content)}" if len(content) < length else "has more" if content else "is empty"
        raise FormatError(f"{name} should have {length} bytes of data for the shape {shape}, and {found}.")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
