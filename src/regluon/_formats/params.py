"""The `.params` format: a list of dense arrays, then their names. docs/formats.md has the layout."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import torch
from torch import Tensor

from .._core.dtypes import FLAG, FROM_FLAG
from .._core.errors import FormatError, UnsupportedError
from .._core.memory import untouched_zeros
from .._core.modes import state
from .files import what_it_is

_LIST = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA  # V3 is V2 with NumPy's meaning of empty shapes
_CPU, _MAX_RANK = 1, 32


def write(file: BinaryIO, tensors: Sequence[Tensor], names: Sequence[str]) -> None:
    file.write(struct.pack("<QQQ", _LIST, 0, len(tensors)))
    for tensor in tensors:
        version = _V2 if tensor.ndim and not state.np_shape else _V3  # MXNet reads only the kind of its mode
        file.write(struct.pack(f"<Iii{tensor.ndim}q", version, 0, tensor.ndim, *tensor.shape))
        file.write(struct.pack("<iii", _CPU, 0, FLAG[tensor.dtype]))
        if tensor.numel():
            file.write(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
    file.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        file.write(struct.pack("<Q", len(name)) + name)


class _Reader:
    """Checks every length against what is left of the file before it allocates."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file, self.name = file, name
        self.left = file.seek(0, os.SEEK_END)
        file.seek(0)

    def damaged(self, cause: str) -> FormatError:
        return FormatError(f"{self.name} is not a valid .params file: {cause}.")

    def claim(self, size: int) -> int:
        if size > self.left:
            raise self.damaged(f"it is cut short or damaged ({size:,} more bytes are needed, {self.left:,} are left)")
        self.left -= size
        return size

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.file.read(self.claim(struct.calcsize(layout))))

    def shape(self) -> tuple[int, ...] | None:
        """None for the record of an array that was never given a shape."""
        (version,) = self.numbers("<I")
        if version in (_V2, _V3) and self.numbers("<i")[0] != 0:
            raise UnsupportedError(f"{self.name} holds sparse arrays, which are not supported.")
        tagged = version in (_V1, _V2, _V3)
        rank = self.numbers("<i")[0] if tagged else version  # the oldest records begin with the rank
        if rank == (-1 if version == _V3 else 0):
            return None
        if not 0 <= rank <= _MAX_RANK:
            raise self.damaged(f"an array claims {rank} axes")
        shape = self.numbers(f"<{rank}{'q' if tagged else 'I'}")
        if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) >= 1 << 60:
            raise self.damaged(f"an array claims the shape {shape}")
        return shape

    def tensor(self) -> Tensor:
        shape = self.shape()
        if shape is None:
            return torch.empty(0)
        _, _, flag = self.numbers("<iii")
        if flag not in FROM_FLAG:
            raise self.damaged(f"an array has the unknown element type {flag}")
        self.claim(math.prod(shape) * FROM_FLAG[flag].itemsize)
        tensor = untouched_zeros(shape, FROM_FLAG[flag])
        if tensor.numel():
            self.file.readinto(tensor.view(-1).view(torch.uint8).numpy().data)  # type: ignore[attr-defined]
        return tensor

    def text(self) -> str:
        try:
            return self.file.read(self.claim(self.numbers("<Q")[0])).decode()
        except UnicodeDecodeError:
            raise self.damaged("an array's name is not UTF-8") from None


def read(file: BinaryIO, name: str) -> tuple[list[Tensor], list[str]]:
    """The arrays and their names, of which there may be none. `name` is for error messages."""
    start = file.read(64)
    reader = _Reader(file, name)
    if not start or not struct.pack("<Q", _LIST).startswith(start[:8]):
        graph = "it looks like JSON; a -symbol.json file opens with mx.sym.load" if start.startswith(b"{") else None
        raise reader.damaged(what_it_is(start) or graph or "it does not begin with the format's magic number")
    _, _, count = reader.numbers("<QQQ")
    tensors = [reader.tensor() for _ in range(count)]
    (named,) = reader.numbers("<Q")
    if named not in (0, count):
        raise reader.damaged(f"it has {count} arrays and {named} names")
    return tensors, [reader.text() for _ in range(named)]
