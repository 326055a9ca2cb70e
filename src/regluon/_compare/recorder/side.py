"""The little that the recorder does otherwise on MXNet than on regluon. This is MXNet's; regluon's derives from it."""

import contextlib
import ctypes
import os
from typing import Any, Callable, Iterator, List, Optional

import numpy as np

from .arrays import classic, members, mx, of_kind
from .patches import Patches
from .recording import Writer

_C_FILES = {  # functions of MXNet's C library whose first argument is a path, and whether they write
    "MXNDArraySave": True,
    "MXRecordIOWriterCreate": True,
    "MXNDArrayLoad": False,
    "MXRecordIOReaderCreate": False,
    "MXSymbolCreateFromFile": False,
}
_ITERATORS_FILES = (  # the arguments of its C++ iterators that are paths
    *(b"path_imgrec", b"path_imgidx", b"path_imglist", b"mean_img", b"image", b"label"),
    *(b"data_csv", b"label_csv", b"data_libsvm", b"label_libsvm"),
)


class Side:
    """MXNet leads: it chooses the calls that are followed, and its arrays are the ones that both sides use."""

    name, leads = "MXNet", True
    nudges: List[float] = []  # relative changes to the weights, by which a layer's sensitivity to rounding is measured

    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    def version(self) -> str:
        return str(mx.__version__)

    def follows(self, key: str, wanted: bool) -> bool:
        return wanted

    def shared(self, name: str) -> Optional[np.ndarray]:
        return self.writer.array(name)

    def exchange(self, name: str, values: np.ndarray) -> Optional[np.ndarray]:
        """What MXNet had under this name, the first time. None if it had nothing of that shape."""
        earlier = self.shared(name)
        if earlier is None:
            self.writer.put(name, values)
        return values if earlier is None else earlier

    def align(self, name: str, array: Any, values: np.ndarray) -> bool:
        """Have an array, which holds `values`, hold MXNet's. Says whether it does."""
        self.writer.put(name, values)
        return True

    def fill(self, name: str, parameter: Any) -> None:
        """Give MXNet's values to a parameter that waits for its shape."""

    def on_tape(self, array: Any) -> bool:
        return True  # MXNet does not say. A gradient that only one side has is not compared

    def forget_graphs(self, block: Any) -> None:
        for member in members(block):
            if hasattr(member, "_clear_cached_op"):
                member._clear_cached_op()

    def redirect_files(self, place: Callable[[str, bool], str]) -> None:
        """MXNet's C++ opens files unseen by Python."""
        library = mx.base._LIB

        def redirected(function: Any, position: int, writes: bool) -> Callable[..., Any]:
            def call(*args: Any) -> Any:
                path = os.fsdecode(getattr(args[position], "value", args[position]))
                path = path[len("file://") :] if path.startswith("file://") else path
                if "://" in path and not writes:
                    return function(*args)
                moved = ctypes.c_char_p(os.fsencode(place(path, writes)))
                return function(*args[:position], moved, *args[position + 1 :])

            return call

        def make_iterator(make: Any, kind: Any, count: Any, keys: Any, values: Any, handle: Any) -> Any:
            for at, key in enumerate(keys):
                if key in _ITERATORS_FILES and b"://" not in values[at]:
                    values[at] = os.fsencode(place(os.fsdecode(values[at]), False))
            return make(kind, count, keys, values, handle)

        def read_image(read: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
            return read(place(filename, False), *args, **kwargs)

        lasting = Patches()
        lasting.wrap(library, "MXDataIterCreateIter", make_iterator)
        lasting.wrap(mx.nd._internal, "_cvimread", read_image)
        for name, writes in _C_FILES.items():
            setattr(library, name, redirected(getattr(library, name), 0, writes))
        library.MXSymbolSaveToFile = redirected(library.MXSymbolSaveToFile, 1, True)
        library.MXDumpProcessProfile = library.MXDumpProfile = lambda *args: 0

    @contextlib.contextmanager
    def in_float64(self) -> Iterator[None]:
        """Each operator gets wide floats, unless it refuses them."""

        def widening(invoke: Any, handle: Any, inputs: Any, keys: Any, values: Any, out: Any, *rest: Any) -> Any:
            if out is not None:
                return invoke(handle, inputs, keys, values, out, *rest)
            wide = ["float64" if key == "dtype" and is_narrow(value) else value for key, value in zip(keys, values)]
            try:
                result = invoke(handle, [cast(x, "float64") for x in inputs], keys, wide, out, *rest)
                for x in result if isinstance(result, list) else [result]:
                    x.wait_to_read()
                return result
            except mx.base.MXNetError:
                return invoke(handle, [cast(x, "float32") for x in inputs], keys, values, out, *rest)

        plain = mx.nd.register._imperative_invoke

        def cast(x: Any, dtype: str) -> Any:
            if np.dtype(x.dtype).kind != "f" or x.dtype == np.dtype(dtype) or x.stype != "default":
                return x
            with Patches() as inner:
                inner.set(mx.nd.register, "_imperative_invoke", plain)
                return of_kind(mx.nd.cast(classic(x), dtype=dtype), x)

        with Patches() as patches:
            patches.wrap(mx.nd.register, "_imperative_invoke", widening)
            yield


def is_narrow(dtype: Any) -> bool:
    return str(getattr(dtype, "__name__", dtype)) in ("float16", "float32", "None")
