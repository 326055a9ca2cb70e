"""The file of optimizer states: a tree of plain values in JSON, and its arrays. docs/formats.md has the layout.

Reading builds no object of a class that the file names. Those come back as `Record`s, for `_revival` to judge.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import io
import json
import math
import struct
import sys
import types
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.context import CPU
from .._core.errors import FormatError, MXNetError, warn
from .._formats import params
from ..lr_scheduler import LRScheduler
from ..ndarray import NDArray
from ..ndarray.sparse._arrays import contents_of, wrap
from ._base import Optimizer

MAGIC, VERSION = b"\x89regluon-states\n", 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sIIQ")  # magic, version, CRC-32 of all that follows, length of the JSON
_SEQUENCES: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_NAMESPACES = ("types.SimpleNamespace", "argparse.Namespace")


@dataclasses.dataclass(eq=False)
class Record:
    """An object's attributes, or a named tuple's fields."""

    kind: str  # the class's name
    attrs: dict[str, object]


@dataclasses.dataclass(frozen=True)
class Unsaved:
    """Stands for what belongs to the program rather than to its state, such as a function or a block."""

    kind: str


def belongs_to_program(value: object) -> bool:
    if isinstance(value, (Optimizer, LRScheduler)):
        return False
    if isinstance(value, (type, types.ModuleType, enum.Enum, io.IOBase, np.dtype)):
        return True
    kind = type(value)
    if f"{kind.__module__}.{kind.__name__}" in _NAMESPACES:
        return False
    homes = [base.__module__.partition(".")[0] for base in kind.__mro__]
    standard = homes[0] in sys.stdlib_module_names and homes[0] != "__main__"
    return bool({"regluon", "mxnet", "torch"} & set(homes)) or (standard and not isinstance(value, Iterator))


def attributes(value: object) -> dict[str, object] | None:
    """What an object holds, or None if it keeps that out of sight."""
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value, strict=False))
    slots = [name for base in type(value).__mro__ for name, slot in vars(base).items() if _is_slot(slot)]
    if not slots and not hasattr(value, "__dict__"):
        return None
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(value, "__dict__", {})


def _is_slot(member: object) -> bool:
    return isinstance(member, types.MemberDescriptorType) and not member.__name__.startswith("__")


class _Encoder:
    """Turns a value into JSON's own types. Whatever JSON lacks becomes `{"type": ..., ...}`."""

    def __init__(self) -> None:
        self.arrays: list[NDArray] = []
        self.seen: dict[int, tuple[int, object]] = {}  # holding each value keeps its id from being used again

    def __call__(self, value: Any) -> object:
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"type": "scalar", "dtype": value.dtype.name, "value": self(value.item())}
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": repr(value)}
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, bytes):
            return {"type": "bytes", "value": value.hex()}
        if type(value) in (tuple, frozenset):
            return {"type": type(value).__name__, "items": list(map(self, value))}
        if id(value) in self.seen:
            return {"type": "same", "as": self.seen[id(value)][0]}
        number = len(self.seen)
        self.seen[id(value)] = number, value
        return {"id": number, **self._contents(value)}

    def _contents(self, value: object) -> dict[str, object]:
        if isinstance(value, NDArray):
            self.arrays.append(value)
            return {"type": "array", "index": len(self.arrays) - 1}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {"type": "numpy", "dtype": value.dtype.str, "shape": value.shape, "value": value.tobytes().hex()}
        if isinstance(value, dict):
            return {"type": "dict", "items": [[self(key), self(item)] for key, item in value.items()]}
        if isinstance(value, collections.deque):
            return {"type": "deque", "items": list(map(self, value)), "limit": value.maxlen}
        if isinstance(value, (list, set)):
            return {"type": "list" if isinstance(value, list) else "set", "items": list(map(self, value))}
        if isinstance(value, Record):
            return self._record(value.kind, value.attrs)
        kind = value.kind if isinstance(value, Unsaved) else type(value).__name__
        if (generator := generator_state(value)) is not None:
            return self._record(kind, {"state": generator})
        if not belongs_to_program(value):
            attrs = attributes(value)
            if isinstance(value, Optimizer) and attrs:  # the parameters are the trainer's
                attrs = {name: item for name, item in attrs.items() if name != "param_dict"}
            if attrs is not None:
                return self._record(kind, attrs)
            if not callable(value):
                warn(f"The optimizer holds a {kind}, which cannot be saved. After loading, it keeps the one it has.")
        return {"type": "unsaved", "class": kind}

    def _record(self, kind: str, attrs: dict[str, object]) -> dict[str, object]:
        encoded = {name: self(item) for name, item in attrs.items() if not name.startswith("__")}
        return {"type": "object", "class": kind, "attrs": encoded}


def generator_state(value: Any) -> object:
    """Where a generator of random numbers stands, or None for anything else."""
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return value.getstate() if type(value).__module__ == "random" and type(value).__name__ == "Random" else None


def numeric_dtype(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds NumPy values of type {name}")
    return dtype


class _Decoder:
    def __init__(self, arrays: list[NDArray]) -> None:
        self.arrays, self.seen = arrays, dict[Any, Any]()

    def __call__(self, node: Any) -> Any:
        if not isinstance(node, (dict, list)):
            return node
        value = self._value(node)
        if "id" in node:
            self.seen[node["id"]] = value  # type: ignore[call-overload]
        return value

    def _value(self, node: Any) -> Any:
        match node["type"]:
            case "same":
                return self.seen[node["as"]]
            case "array":
                return self.arrays[node["index"]]
            case "float":
                return float(node["value"])
            case "bytes":
                return bytes.fromhex(node["value"])
            case "scalar":
                return numeric_dtype(node["dtype"]).type(self(node["value"]))
            case "numpy":
                flat = np.frombuffer(bytearray.fromhex(node["value"]), numeric_dtype(node["dtype"]))
                return flat.reshape(node["shape"])
            case "deque":
                return collections.deque(map(self, node["items"]), node["limit"])
            case "unsaved":
                return Unsaved(str(node["class"]))
            # These three are known before their contents, which may lead back to them.
            case "list":
                items = self.seen[node["id"]] = list[Any]()
                items.extend(map(self, node["items"]))
                return items
            case "dict":
                table = self.seen[node["id"]] = dict[Any, Any]()
                table.update((self(key), self(item)) for key, item in node["items"])
                return table
            case "object":
                record = self.seen[node["id"]] = Record(str(node["class"]), {})
                record.attrs.update((name, self(item)) for name, item in node["attrs"].items())
                return record
        return _SEQUENCES[node["type"]](map(self, node["items"]))


def dumps(contents: dict[str, object]) -> bytes:
    encode, arrays = _Encoder(), io.BytesIO()
    tree = json.dumps({key: encode(value) for key, value in contents.items()}, separators=(",", ":")).encode()
    params.write(arrays, list(map(contents_of, encode.arrays)), [])
    checksum = zlib.crc32(arrays.getbuffer(), zlib.crc32(tree))
    return b"".join((_HEADER.pack(MAGIC, VERSION, checksum, len(tree)), tree, arrays.getbuffer()))


def read_arrays(data: bytes, name: str) -> list[NDArray]:
    return [wrap(contents, CPU) for contents in params.read(io.BytesIO(data), name)[0]]


def damaged(name: str, cause: object) -> FormatError:
    return FormatError(f"{name} is not a valid file of optimizer states: {cause}.")


@contextlib.contextmanager
def parsing(name: str) -> Iterator[None]:
    """Whatever trips a parser up is the file's fault."""
    try:
        yield
    except MXNetError:
        raise
    except Exception as error:
        raise damaged(name, f"it is cut short or damaged ({type(error).__name__}: {str(error)[:200]})") from None


def loads(data: bytes, name: str) -> dict[str, Any]:
    """The contents of a file that begins with MAGIC. `name` is for error messages."""
    with parsing(name):
        _, version, checksum, length = _HEADER.unpack_from(data)
        if version > VERSION:
            raise FormatError(f"{name} has version {version} of the states format. Upgrade regluon to read it.")
        if zlib.crc32(memoryview(data)[_HEADER.size :]) != checksum:
            raise damaged(name, "it is cut short or damaged (its checksum is wrong)")
        end = _HEADER.size + length
        decode = _Decoder(read_arrays(data[end:], name))
        return {key: decode(node) for key, node in json.loads(data[_HEADER.size : end]).items()}
