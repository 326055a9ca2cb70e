"""Carries a batch from a worker process to its parent.

Large arrays are written once, into a file in memory that has no name (Linux's memfd), and the parent maps that file.
It is not in /dev/shm, so the size of that does not matter, and it is gone with its last user, however that ends.
Small arrays, and all arrays where there are no such files, go through the connection.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch

from ..._core.context import CPU
from ..._core.memory import as_bytes
from ...ndarray import NDArray
from ...ndarray._numpy import DENSE, in_mode
from ._batchify import stack

_LARGE = 1 << 15  # bytes; below this, a system call costs more than a copy
_WORTH_MAPPING = 1 << 20  # a process may have only some 65,000 mappings, and people keep whole epochs
_ALIGNMENT = 64


class _Rows(NamedTuple):
    arrays: Sequence[NDArray]


def stack_on_arrival(arrays: Sequence[NDArray]) -> NDArray | _Rows:
    """Stands for the stack of the arrays. They are sent one behind the other, which saves a copy."""
    large = arrays[0]._data.nbytes >= _LARGE
    return _Rows(arrays) if large and all(map(_is_plain, arrays)) else stack(arrays)


def _is_plain(array: Any) -> TypeGuard[NDArray]:
    return type(array) in DENSE and array._data.is_cpu


def _bytes_of(array: NDArray) -> memoryview:
    return as_bytes(array._data).numpy().data


def _arrived(memory: Any, dtype: torch.dtype, shape: tuple[int, ...], kind: type[NDArray]) -> NDArray:
    tensor = torch.frombuffer(memory, dtype=dtype).view(shape) if len(memory) else torch.empty(shape, dtype=dtype)
    return kind(tensor, CPU)


class Parcel:
    """A pickled value. Its large buffers are not copied into the pickle, and each may be in several pieces."""

    def __init__(self, value: object, pickler: Any = pickle.Pickler) -> None:
        self._buffers: list[list[memoryview]] = []
        self._pieces: dict[int, list[memoryview]] = {}  # by the id of the buffer that stands for them
        stream = io.BytesIO()
        packer = _packer(pickler)(stream, protocol=5, buffer_callback=self._keep_inline)
        packer.pieces = self._pieces
        packer.dump(value)
        self._stream = stream.getvalue()

    def _keep_inline(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE:
            return True
        self._buffers.append(self._pieces.pop(id(buffer), [buffer.raw()]))
        return False

    def send(self, connection: Connection) -> None:
        sizes = [sum(piece.nbytes for piece in pieces) for pieces in self._buffers]
        file = self._write(_offsets(sizes)) if sizes else None
        connection.send((self._stream, sizes, file is not None))
        if sys.platform == "linux" and file is not None:
            with file:
                reduction.send_handle(connection, file.fileno(), os.getppid())
        else:
            for pieces in self._buffers:
                for piece in pieces:
                    connection.send_bytes(piece)

    def _write(self, offsets: list[int]) -> io.BufferedWriter | None:
        if sys.platform != "linux":
            return None
        try:
            file = open(os.memfd_create("regluon-batch"), "wb")  # noqa: SIM115  (`send` closes it)
        except (AttributeError, OSError):
            return None
        try:
            for offset, pieces in zip(offsets, self._buffers, strict=False):
                file.seek(offset)
                file.writelines(pieces)
            file.truncate(offsets[-1])
        except OSError:  # such as a limit on the size of files
            file.raw.close()
            return None
        return file


@functools.cache
def _packer(base: Any) -> Any:
    class Packer(base):
        pieces: dict[int, list[memoryview]]

        def reducer_override(self, value: object) -> object:
            if _is_plain(value):
                return _arrived, (pickle.PickleBuffer(_bytes_of(value)), value._data.dtype, value.shape, type(value))
            if type(value) is _Rows:
                first = value.arrays[0]
                buffer = pickle.PickleBuffer(_bytes_of(first))
                self.pieces[id(buffer)] = [_bytes_of(array) for array in value.arrays]
                return _arrived, (buffer, first._data.dtype, (len(value.arrays), *first.shape), type(in_mode(first)))
            return super().reducer_override(value) if hasattr(base, "reducer_override") else NotImplemented

    return Packer


def _offsets(sizes: list[int]) -> list[int]:
    """Where each buffer begins in the file, and the file's size."""
    return [0, *itertools.accumulate(size + -size % _ALIGNMENT for size in sizes)]


def receive(connection: Connection) -> Callable[[], object]:
    """Take what `Parcel.send` sent, and return the function that unpickles it. Only the taking is about the worker."""
    stream, sizes, in_file = connection.recv()
    if sys.platform == "linux" and in_file:
        offsets = _offsets(sizes)
        with open(reduction.recv_handle(connection), "rb") as file:
            memory = _contents(file, offsets[-1])
        buffers = [memory[offset : offset + size] for offset, size in zip(offsets, sizes, strict=False)]
    else:
        buffers = [np.empty(size, np.uint8) for size in sizes]
        for buffer in buffers:
            filled = 0
            while filled < len(buffer):
                filled += connection.recv_bytes_into(buffer, filled)
    return functools.partial(pickle.loads, stream, buffers=buffers)


def _contents(file: io.BufferedReader, size: int) -> np.ndarray:
    if size >= _WORTH_MAPPING:
        with contextlib.suppress(RuntimeError):  # Python's mmap would hold a descriptor open for each batch
            return torch.from_file(f"/proc/self/fd/{file.fileno()}", False, size, dtype=torch.uint8).numpy()
    memory = torch.empty(size, dtype=torch.uint8).numpy()
    file.seek(0)
    file.readinto(memory.data)
    return memory
