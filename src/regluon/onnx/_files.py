"""Writing and reading ONNX files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._core.errors import FormatError
from .._formats.files import Path, reading, writing
from ._library import library

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

LARGEST_FILE = 2**31 - 2**24  # protobuf's limit, less room for the nodes
_PAGE = 1 << 16  # weights start at multiples of this, so that every system can map them


def save(model: ModelProto, path: Path) -> None:
    """Write a model. The weights of one that is too large for a single file go to `path`.data."""
    weights = model.graph.initializer
    with writing(path) as file:
        if sum(len(weight.raw_data) for weight in weights) <= LARGEST_FILE:
            file.write(model.SerializeToString())
            return
        beside = f"{os.fsdecode(path)}.data"
        with writing(beside) as data:
            for weight in weights:
                if len(raw := weight.raw_data) >= 1024:  # runtimes want shapes and bounds in the model itself
                    data.write(bytes(-data.tell() % _PAGE))
                    library().external_data_helper.set_external_data(
                        weight, os.path.basename(beside), data.tell(), len(raw)
                    )
                    data.write(raw)
                    weight.ClearField("raw_data")
            file.write(model.SerializeToString())
            file.flush()  # so that neither file lands if the disk is full


def get_model_metadata(model_file: Path) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """The names and shapes of an ONNX model's inputs and outputs. An open size is 0."""
    model = library().ModelProto()
    with reading(model_file) as file:
        contents = file.read()
    try:
        model.ParseFromString(contents)
    except Exception:  # protobuf's own class
        model.Clear()
    if not model.HasField("graph"):
        raise FormatError(f"{os.fsdecode(model_file)} is not an ONNX model.")
    weights = {weight.name for weight in model.graph.initializer}

    def described(values: Iterable[ValueInfoProto]) -> list[tuple[str, tuple[int, ...]]]:
        return [(value.name, tuple(size.dim_value for size in value.type.tensor_type.shape.dim)) for value in values]

    inputs = [value for value in model.graph.input if value.name not in weights]
    return {"input_tensor_data": described(inputs), "output_tensor_data": described(model.graph.output)}
