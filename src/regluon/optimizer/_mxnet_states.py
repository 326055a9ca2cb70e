"""Reads the pickles in which MXNet kept optimizer states, without running anything that they name.

Each name in the pickle resolves to an inert stand-in, which only notes how it was used. A second pass then makes
arrays, numbers and `Record`s of the uses that a states file has reason for, and refuses the rest.
"""

from __future__ import annotations

import collections
import io
import pickle
import pickletools
import struct
from typing import Any

import numpy as np

from .._core.errors import FormatError
from .._formats.files import what_it_is
from ._states_file import Record, Unsaved, damaged, numeric_dtype, parsing, read_arrays

_PARAMS_FILE = struct.pack("<Q", 0x112)
_PYTHON_2 = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class _StandIn:
    path: str
    called = False  # rather than only allocated, as pickle does with a plain instance
    state: Any = None
    args: tuple[Any, ...]
    pairs: list[tuple[object, object]]
    items: list[object]

    def __new__(cls, *args: object) -> _StandIn:
        self = super().__new__(cls)
        self.args, self.pairs, self.items = args, [], []
        return self

    def __init__(self, *args: object) -> None:
        self.called = True

    def __setitem__(self, key: object, value: object) -> None:
        self.pairs.append((key, value))

    def append(self, item: object) -> None:
        self.items.append(item)

    def __setstate__(self, state: object) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        path = f"{_PYTHON_2.get(module, module)}.{name}".replace("numpy._core", "numpy.core")
        return type("StandIn", (_StandIn,), {"path": path})


def _bytes(value: object) -> bytes:
    if not isinstance(value, (str, bytes, bytearray)):
        raise TypeError(f"expected bytes, found {type(value).__name__}")
    return value.encode("latin-1") if isinstance(value, str) else bytes(value)


class _Translator:
    def __init__(self, name: str) -> None:
        self.name, self.seen = name, dict[int, Any]()

    def __call__(self, value: object) -> Any:
        if id(value) not in self.seen:
            self.seen[id(value)] = self._translate(value)
        return self.seen[id(value)]

    def _translate(self, value: object) -> object:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return type(value)(map(self, value))
        if isinstance(value, type) and issubclass(value, _StandIn):
            return Unsaved(value.path.rpartition(".")[2])
        return self._use(value) if isinstance(value, _StandIn) else value

    def _use(self, use: _StandIn) -> object:
        path, args = use.path, use.args
        if path == "copyreg._reconstructor":  # how the oldest protocols allocate an instance
            return self._record(use, args[0].path)
        if path.startswith("mxnet.") and path.lower().endswith("ndarray"):
            record = _bytes(self(use.state["handle"]))
            return read_arrays(_PARAMS_FILE + struct.pack("<QQ", 0, 1) + record + bytes(8), self.name)[0]
        match path:
            case "builtins.bytearray" | "builtins.bytes" | "_codecs.encode":
                return _bytes(self(args[0])) if args else b""
            case "builtins.set" | "builtins.frozenset":
                return set(self(args[0]))
            case "collections.OrderedDict" | "collections.defaultdict":
                return {self(key): self(item) for key, item in use.pairs}
            case "collections.deque":
                return collections.deque(map(self, use.items), args[1] if len(args) > 1 else None)
            case "numpy.dtype":
                return numeric_dtype(args[0]).newbyteorder(use.state[1])
            case "numpy.core.multiarray.scalar":
                return np.frombuffer(_bytes(self(args[1])), self._dtype(args[0]))[0]
            case "numpy.core.multiarray._reconstruct":
                _, shape, dtype, by_columns, raw = use.state
                flat = np.frombuffer(_bytes(self(raw)), self._dtype(dtype))
                return flat.reshape(shape, order="F" if by_columns else "C").copy()
            case "logging.getLogger":
                return Unsaved("Logger")
        if use.called:
            raise FormatError(
                f"{self.name} is a pickle that asks to call {path[:100]}, which no optimizer state needs. "
                "It was refused, and nothing in it was run."
            )
        return self._record(use, path)

    def _dtype(self, use: Any) -> np.dtype[Any]:
        return numeric_dtype(self(use).str)

    def _record(self, use: _StandIn, path: str) -> Record | Unsaved:
        kind = path.rpartition(".")[2]
        if path.startswith(("mxnet.gluon.", "mxnet.symbol.", "mxnet.context.")):
            return Unsaved(kind)
        record = self.seen[id(use)] = Record(kind, {})
        if use.args and not use.called:  # a named tuple, whose fields the file does not name
            record.attrs.update((str(place), self(item)) for place, item in enumerate(use.args))
        record.attrs.update((str(key), self(item)) for key, item in (use.state or {}).items())
        return record


def loads(data: bytes, name: str) -> dict[str, Any]:
    """The contents, in the form that our own files have."""
    if data.startswith(_PARAMS_FILE):
        raise damaged(name, "it is a .params file, which load_parameters or nd.load opens")
    if not data.startswith((b"\x80", b"(", b"}")):
        raise damaged(name, what_it_is(data[:64]) or "it begins neither like regluon's files nor like MXNet's")
    with parsing(name):
        # The unpickler would allocate whatever a damaged length or slot number asks for.
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name.startswith("EXT") or (opcode.name.endswith("PUT") and argument > len(data)):  # type: ignore[operator]
                raise ValueError(f"unexpected {opcode.name}")
        tree = _Unpickler(io.BytesIO(data), encoding="latin-1").load()
        contents = _Translator(name)(tree)
    if isinstance(contents, tuple) and len(contents) == 2:
        return {"states": contents[0], "optimizer": contents[1]}
    return {"states": contents}
