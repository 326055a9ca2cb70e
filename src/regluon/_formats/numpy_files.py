"""NumPy's `.npy` and `.npz` files, in which MXNet 2.0 keeps its weights. Nothing is unpickled."""

from __future__ import annotations

import math
import os
import tokenize
import warnings
import zipfile
from typing import IO, BinaryIO

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor

from .._core.dtypes import as_dtype
from .._core.errors import ArgumentError, ArgumentTypeError, FormatError
from .._core.stored import Stored, check_shape
from .archives import Budget, refusing_damage, zip_members

MAGIC = b"\x93NUMPY"
_KIND = "NumPy file"
_SPARSE_PARTS = ("data", "indices", "shape", "format")  # and for CSR, "indptr"


def read_array(file: BinaryIO, name: str) -> Tensor:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    with refusing_damage(name, _KIND):
        return _array(file, size, name)


def read_archive(file: BinaryIO, name: str) -> tuple[list[Tensor | Stored], list[str]]:
    """The arrays and their names. A sparse array is a folder of its parts."""
    budget = Budget(file, name)
    with refusing_damage(name, _KIND), zipfile.ZipFile(file) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in zip_members(archive, budget, name)}

        def read(key: str) -> Tensor:
            with archive.open(members[key]) as content:
                array = _array(content, members[key].file_size, f"{key!r} in {name}")
                content.read(1)  # zipfile compares the checksum at the end
                return array

        arrays: dict[str, Tensor | Stored] = {}
        for key in members:
            folder, _, part = key.rpartition("/")
            if not all(f"{folder}/{each}" in members for each in _SPARSE_PARTS):
                arrays[key] = read(key)
            elif part == "data":  # "format" is left unread, because MXNet damaged its header
                places = [read(each) for each in (f"{folder}/indices", f"{folder}/indptr") if each in members]
                arrays[folder] = _sparse(read(f"{folder}/shape"), read(key), places, f"{folder!r} in {name}")
    return list(arrays.values()), list(arrays)


def _array(file: IO[bytes], size: int, name: str) -> Tensor:
    """NumPy allocates what a header claims, so that is first compared with the file's size."""
    with warnings.catch_warnings(action="ignore"):  # of headers from Python 2
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        except (SyntaxError, TypeError, tokenize.TokenError, MemoryError):
            raise FormatError(f"{name} is not a valid {_KIND}: its header is damaged.") from None
        try:
            as_dtype(dtype.newbyteorder("="))
        except ArgumentTypeError:
            raise FormatError(f"{name} has elements of type {dtype}, which an NDArray cannot hold.") from None
        if dtype.names or min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != size - file.tell():
            raise FormatError(f"{name} is not a valid {_KIND}: its length does not suit {dtype} of shape {shape}.")
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    return torch.from_numpy(np.asarray(array, dtype.newbyteorder("="), order="C"))


def _sparse(shape: Tensor, values: Tensor, places: list[Tensor], name: str) -> Stored:
    if any(part.ndim != 1 or part.dtype not in (torch.int32, torch.int64) for part in (shape, *places)):
        raise FormatError(f"{name} is not a valid sparse array: its shape and indices must be lists of integers.")
    stored = Stored(tuple(shape.tolist()), values, *(part.long() for part in places))
    try:
        check_shape(stored.stype, stored.shape)
        fault = stored.fault()
    except ArgumentError:
        fault = f"it claims the shape {stored.shape}"
    if fault:
        raise FormatError(f"{name} is not a valid sparse array: {fault}.")
    return stored.tidied()
