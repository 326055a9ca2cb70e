"""Reads a model's file, its tensors and its attributes."""

from __future__ import annotations

import os
import pathlib
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.errors import FormatError, UnsupportedError
from ..._core.lazy import optional
from ..._formats.files import Path, reading, what_it_is

if TYPE_CHECKING:
    from onnx import AttributeProto, TensorProto, ValueInfoProto


def library() -> ModuleType:
    return optional("onnx", "ONNX import", "regluon[onnx]")


def dtype_of(element_type: int) -> np.dtype:
    try:
        dtype: np.dtype = np.dtype(library().helper.tensor_dtype_to_np_dtype(element_type))
    except KeyError:
        raise UnsupportedError(f"the installed onnx package knows no element type {element_type}") from None
    return dtype


class ModelFile:
    def __init__(self, path: Path) -> None:
        with reading(path) as file:
            contents = file.read()
            self.name = os.fsdecode(file.name)
        self.model = library().ModelProto()
        try:
            self.model.ParseFromString(contents)
        except Exception:  # protobuf's own class
            self.model.Clear()
        if not self.model.graph.output:
            reason = what_it_is(contents[:256])
            raise FormatError(f"{self.name} is not an ONNX model{f': {reason}' if reason else ', or is damaged'}.")
        versions = [entry.version for entry in self.model.opset_import if entry.domain in ("", "ai.onnx")]
        self.opset: int = max(versions, default=1)

    def inputs(self) -> list[ValueInfoProto]:
        """Old files list their weights among the inputs."""
        weights = {weight.name for weight in self.model.graph.initializer}
        return [value for value in self.model.graph.input if value.name not in weights]

    def array(self, tensor: TensorProto) -> np.ndarray:
        onnx = library()
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raw = self._external(tensor)
            tensor = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=raw)
        try:
            return np.asarray(onnx.numpy_helper.to_array(tensor))
        except (ValueError, TypeError, KeyError) as error:
            raise FormatError(f"{self.name} is damaged: the tensor {tensor.name!r} cannot be read ({error}).") from None

    def _external(self, tensor: TensorProto) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, model = str(entries.get("location", "")), pathlib.Path(self.name)
        where = f"{self.name} keeps {tensor.name!r} in {location!r}"
        # A cache of downloads links both files into another folder, so the model's real folder counts too.
        path = pathlib.Path(os.path.realpath(model.parent / location.replace("\0", "")))
        if not any(path.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
            raise FormatError(f"{where}, outside its own folder. Weights are read only from beside the model.")
        if not path.is_file():
            raise FormatError(f"{where}, which is missing. Put that file beside the model.")
        start, length = str(entries.get("offset", "0")), str(entries.get("length", ""))
        size = path.stat().st_size
        if not (start.isdecimal() and (length or "0").isdecimal()) or int(start) + int(length or 0) > size:
            raise FormatError(f"{where}, which has only {size} bytes. It is cut short, or belongs to another model.")
        with reading(path) as file:
            file.seek(int(start))
            if length:
                return file.read(int(length))
            needed = int(np.prod(tensor.dims, dtype=object)) * dtype_of(tensor.data_type).itemsize
            return file.read(min(max(needed, 0), size))

    def attribute(self, attribute: AttributeProto) -> Any:
        value = library().helper.get_attribute_value(attribute)
        if isinstance(value, library().TensorProto):
            return self.array(value)
        if isinstance(value, list):
            return [x.decode(errors="replace") if isinstance(x, bytes) else x for x in value]
        return value.decode(errors="replace") if isinstance(value, bytes) else value
