"""The `.params` format: a list of arrays, then their names. docs/formats.md has the layout."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import torch
from torch import Tensor

from .._core.context import CPU, Context
from .._core.dtypes import FLAG, FROM_FLAG
from .._core.errors import ArgumentError, FormatError
from .._core.memory import as_bytes, untouched_zeros
from .._core.modes import state
from .._core.stored import STYPES, Stored, check_shape
from .files import read_into, what_it_is

_LIST = 0x112
MAGIC = struct.pack("<Q", _LIST)
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA  # V3 is V2 with NumPy's meaning of empty shapes
_CPU, _MAX_RANK, _MOST_UNLISTED_ROWS = 1, 32, 1 << 26


def _packed(shape: Sequence[int]) -> bytes:
    if len(shape) > _MAX_RANK:
        raise ArgumentError(f"A file holds arrays of up to {_MAX_RANK} axes, and one has {len(shape)}. Reshape it.")
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _write_elements(file: BinaryIO, tensor: Tensor) -> None:
    if tensor.numel():
        file.write(as_bytes(tensor.cpu()).numpy().data)


def _write_sparse(file: BinaryIO, stored: Stored) -> None:
    places = [stored.indices] if stored.indptr is None else [stored.indptr, stored.indices]
    file.write(
        struct.pack("<Ii", _V2, STYPES.index(stored.stype)) + _packed(stored.values.shape) + _packed(stored.shape)
    )
    file.write(struct.pack("<iii", _CPU, 0, FLAG[stored.values.dtype]))
    for part in places:
        file.write(struct.pack("<i", FLAG[part.dtype]) + _packed(part.shape))
    for part in (stored.values, *places):
        _write_elements(file, part.contiguous())


def write(file: BinaryIO, tensors: Sequence[Tensor | Stored], names: Sequence[str]) -> None:
    file.write(struct.pack("<QQQ", _LIST, 0, len(tensors)))
    for tensor in tensors:
        if isinstance(tensor, Stored):
            _write_sparse(file, tensor)
            continue
        version = _V2 if tensor.ndim and not state.np_shape else _V3  # MXNet reads only the kind of its mode
        file.write(struct.pack("<Ii", version, 0) + _packed(tensor.shape))
        file.write(struct.pack("<iii", _CPU, 0, FLAG[tensor.dtype]))
        _write_elements(file, tensor)
    file.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        file.write(struct.pack("<Q", len(name)) + name)


class _Reader:
    """Checks every length against what is left of the file before it allocates."""

    def __init__(self, file: BinaryIO, name: str, kind: str = ".params file") -> None:
        self.file, self.name, self.kind = file, name, kind
        self.left = file.seek(0, os.SEEK_END)
        file.seek(0)
        self.device = _CPU, 0  # where the latest array was when it was saved

    def damaged(self, cause: str) -> FormatError:
        return FormatError(f"{self.name} is not a valid {self.kind}: {cause}.")

    def claim(self, size: int) -> int:
        if size > self.left:
            raise self.damaged(f"it is cut short or damaged ({size:,} more bytes are needed, {self.left:,} are left)")
        self.left -= size
        return size

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.file.read(self.claim(struct.calcsize(layout))))

    def shape(self, version: int) -> tuple[int, ...] | None:
        """None for the record of an array that was never given a shape."""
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

    def array(self) -> Tensor | Stored:
        (version,) = self.numbers("<I")
        code = self.numbers("<i")[0] if version in (_V2, _V3) else 0
        if code not in range(len(STYPES)):
            raise self.damaged(f"an array has the unknown storage type {code}")
        if code:
            return self.sparse(STYPES[code], version)
        shape = self.shape(version)
        return torch.empty(0) if shape is None else self.elements(shape, self.element_type())

    def element_type(self) -> int:
        kind, number, flag = self.numbers("<iii")
        self.device = kind, number
        return int(flag)

    def sparse(self, stype: str, version: int) -> Stored:
        held, shape = self.shape(version) or (), self.shape(version) or ()
        try:
            check_shape(stype, shape)
        except ArgumentError:
            raise self.damaged(f"a {stype} array claims the shape {shape}") from None
        flag = self.element_type()
        layouts = [(self.numbers("<i")[0], self.shape(version) or ()) for _ in range(1 + (stype == "csr"))]
        if self.kind == "array":
            # MXNet noted that shape without waiting for the values. In a record by itself, the length bears this out.
            held = layouts[-1][1] if stype == "csr" else (*layouts[-1][1], *shape[1:])
        values, places = self.elements(held, flag), [self.elements(size, kind) for kind, size in layouts]
        if any(part.ndim != 1 or part.dtype not in (torch.int32, torch.int64) for part in places):
            raise self.damaged(f"the indices of a {stype} array are not a list of integers")
        *indptr, indices = (part.long() for part in places)
        if indptr and not len(indptr[0]) and not len(indices) and shape[0] <= _MOST_UNLISTED_ROWS:
            indptr = [untouched_zeros((shape[0] + 1,), torch.int64)]  # MXNet could leave it out for a matrix of zeros
        stored = Stored(shape, values, indices, *indptr)
        if fault := stored.fault():
            raise self.damaged(f"in a {stype} array, {fault}")
        return stored.tidied()

    def elements(self, shape: tuple[int, ...], flag: int) -> Tensor:
        if flag not in FROM_FLAG:
            raise self.damaged(f"an array has the unknown element type {flag}")
        self.claim(math.prod(shape) * FROM_FLAG[flag].itemsize)
        tensor = torch.empty(shape, dtype=FROM_FLAG[flag])
        if tensor.numel():
            buffer = tensor.view(-1).view(torch.uint8).numpy().data
            if read_into(self.file, buffer, torch.get_num_threads()) != len(buffer):
                raise self.damaged("it became shorter while it was being read")
        return tensor

    def text(self) -> str:
        try:
            return self.file.read(self.claim(self.numbers("<Q")[0])).decode()
        except UnicodeDecodeError:
            raise self.damaged("an array's name is not UTF-8") from None


def read_one(file: BinaryIO, name: str) -> tuple[Tensor | Stored, Context]:
    """An array's record by itself, as in MXNet's pickles, and the context on which it was."""
    reader = _Reader(file, name, "array")
    contents = reader.array()
    if reader.left and isinstance(contents, Tensor) and not contents.numel():
        contents = reader.elements((), reader.element_type())  # outside NumPy mode, one without axes looks unshaped
    if reader.left:
        raise reader.damaged(f"{reader.left:,} bytes follow the array")
    kind, number = reader.device
    return contents, Context(Context.devtype2str[kind], number) if kind in Context.devtype2str else CPU


def read(file: BinaryIO, name: str) -> tuple[list[Tensor | Stored], list[str]]:
    """The arrays and their names, of which there may be none. `name` is for error messages."""
    start = file.read(64)
    reader = _Reader(file, name)
    if not start or not MAGIC.startswith(start[:8]):
        graph = "it looks like JSON; a -symbol.json file opens with mx.sym.load" if start.startswith(b"{") else None
        raise reader.damaged(what_it_is(start) or graph or "it does not begin with the format's magic number")
    _, _, count = reader.numbers("<QQQ")
    tensors = [reader.array() for _ in range(count)]
    (named,) = reader.numbers("<Q")
    if named not in (0, count):
        raise reader.damaged(f"it has {count} arrays and {named} names")
    return tensors, [reader.text() for _ in range(named)]
