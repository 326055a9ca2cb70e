"""Saving and loading arrays, in MXNet's `.params` format. NumPy's files, as MXNet 2.0 wrote them, load too."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any, BinaryIO

from .._core.context import CPU
from .._core.errors import ArgumentError
from .._formats import archives, numpy_files, params
from .._formats.deliveries import reading_part
from .._formats.files import Path, writing
from ._array import NDArray
from ._interceptors import not_compilable
from .sparse._arrays import contents_of, wrap

Arrays = list[NDArray] | dict[str, NDArray]


def save(fname: Path, data: Any) -> None:
    """Write an array, a list of arrays or a dict of them by name. A failed save leaves an older file whole."""
    not_compilable("it saves arrays")
    names = list(data) if isinstance(data, Mapping) else []
    arrays = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, (list, tuple)) else [data]
    if not all(isinstance(array, NDArray) for array in arrays) or not all(isinstance(name, str) for name in names):
        raise ArgumentError("nd.save takes an NDArray, a list of NDArrays, or a dict from strings to NDArrays.")
    with writing(fname) as file:
        params.write(file, list(map(contents_of, arrays)), names)


def read(file: BinaryIO, name: str) -> Arrays:
    """`name` is for error messages."""
    start = archives.start_of(file)
    if start.startswith(numpy_files.MAGIC):
        return [wrap(numpy_files.read_array(file, name), CPU)]
    tensors, names = numpy_files.read_archive(file, name) if archives.is_zip(start) else params.read(file, name)
    arrays = [wrap(tensor, CPU) for tensor in tensors]
    return dict(zip(names, arrays, strict=True)) if names else arrays


def load(fname: Path) -> Arrays:
    """Read what `save` wrote, onto the CPU: a list, or a dict if the arrays have names.

    From a model's archive, this reads its weights.
    """
    not_compilable("it loads arrays from a file")
    with reading_part(fname, "weights") as (file, name):
        return read(file, name)


def load_frombuffer(buf: bytes) -> Arrays:
    """Like `load`, from the file's bytes."""
    not_compilable("it loads arrays from a buffer")
    return read(io.BytesIO(buf), "The buffer")
