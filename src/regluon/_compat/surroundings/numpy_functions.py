"""NumPy 1.23's functions and methods that have no successor with the same arguments."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import numpy.typing as npt

_SCALAR_TYPES = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}
_KINDS = "buifcSUVO"  # from the least general to the most


def asscalar(a: np.ndarray) -> Any:
    return a.item()


def alen(a: npt.ArrayLike) -> int:
    return len(np.atleast_1d(a))


def asfarray(a: npt.ArrayLike, dtype: npt.DTypeLike = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def in1d(ar1: npt.ArrayLike, ar2: npt.ArrayLike, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique=assume_unique, invert=invert).ravel()


def msort(a: npt.ArrayLike) -> np.ndarray:
    return np.sort(a, axis=0)


def fastCopyAndTranspose(a: npt.ArrayLike) -> np.ndarray:
    return np.asarray(a).T.copy()


def find_common_type(array_types: Iterable[npt.DTypeLike], scalar_types: Iterable[npt.DTypeLike]) -> np.dtype | None:
    """The scalars count only if they are of a more general kind than the arrays."""
    groups = [np.result_type(*group) for group in (list(array_types), list(scalar_types)) if group]
    if len(groups) == 2 and _KINDS.find(groups[1].kind) > _KINDS.find(groups[0].kind):
        return np.result_type(*groups)
    return groups[0] if groups else None


def obj2sctype(rep: Any, default: Any = None) -> Any:
    if isinstance(rep, type) and issubclass(rep, np.generic):
        return rep
    try:
        return (rep.dtype if isinstance(rep, np.ndarray) else np.dtype(rep)).type
    except (TypeError, ValueError):
        return default


def issctype(rep: object) -> bool:
    return isinstance(rep, (type, np.dtype)) and obj2sctype(rep, np.object_) is not np.object_


def issubsctype(arg1: object, arg2: object) -> bool:
    return issubclass(obj2sctype(arg1), obj2sctype(arg2))


def issubclass_(arg1: Any, arg2: Any) -> bool:
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def sctype2char(sctype: object) -> str:
    return np.dtype(obj2sctype(sctype, sctype)).char


def maximum_sctype(t: object) -> object:
    widest = {"i": np.int64, "u": np.uint64, "f": np.longdouble, "c": np.clongdouble}
    kind = obj2sctype(t)
    return t if kind is None else widest.get(np.dtype(kind).kind, kind)


def recfromtxt(fname: Any, dtype: Any = None, **kwargs: Any) -> Any:
    return np.genfromtxt(fname, dtype, **kwargs).view(np.recarray)


def recfromcsv(fname: Any, **kwargs: Any) -> Any:
    return recfromtxt(fname, **{"case_sensitive": "lower", "names": True, "delimiter": ",", **kwargs})


def deprecate(func: Any = None, old_name: Any = None, new_name: Any = None, message: Any = None) -> Any:
    if func is None:
        return functools.partial(deprecate, old_name=old_name, new_name=new_name, message=message)
    advice = f" Use {new_name}." if new_name else ""

    @functools.wraps(func)
    def warning(*args: object, **kwargs: object) -> object:
        warnings.warn(f"{old_name or func.__name__} is deprecated.{advice} {message or ''}", DeprecationWarning, 2)
        return func(*args, **kwargs)

    return warning


class _ByType(dict[Any, Any]):
    """A table that takes any spelling of a dtype."""

    def __init__(self, entry: Callable[[np.dtype], object]) -> None:
        super().__init__({kind: entry(np.dtype(kind)) for kind in np.sctypeDict.values()})

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(obj2sctype(key))


def reading_bytes(strict: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """`np.fromstring`, which without a separator copies the values out of bytes."""

    @functools.wraps(strict)
    def fromstring(
        string: str | bytes, dtype: npt.DTypeLike = float, count: int = -1, sep: str = "", **options: Any
    ) -> np.ndarray:
        if sep:
            return strict(string, dtype, count, sep=sep, **options)
        return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count, **options).copy()

    return fromstring


def _storable(value: Any) -> Any:
    if not isinstance(value, (list, tuple)):
        return value
    try:
        return np.asarray(value)
    except ValueError:
        return np.fromiter(value, object, len(value))


def saving_ragged_lists(strict: Callable[..., None]) -> Callable[..., None]:
    """`np.save` or one of its kin, which stores a list of arrays of unequal lengths as an array of objects."""

    @functools.wraps(strict)
    def save(file: object, *arrays: object, **named: object) -> None:
        strict(file, *map(_storable, arrays), **{name: _storable(value) for name, value in named.items()})

    return save


def _itemset(self: np.ndarray, *args: Any) -> None:
    *index, value = args
    if not index:
        self.reshape(())[()] = value
    elif len(index) == 1 and not isinstance(index[0], tuple):
        self.flat[index[0]] = value
    else:
        self[index[0] if len(index) == 1 else tuple(index)] = value


FUNCTIONS: dict[str, object] = {
    **{each.__name__: each for each in (alen, asfarray, asscalar, deprecate, fastCopyAndTranspose, in1d, msort)},
    **{each.__name__: each for each in (find_common_type, issctype, issubclass_, issubsctype, maximum_sctype)},
    **{each.__name__: each for each in (obj2sctype, recfromcsv, recfromtxt, sctype2char)},
    "cast": _ByType(lambda dtype: functools.partial(np.array, dtype=dtype.type)),
    "nbytes": _ByType(lambda dtype: dtype.itemsize),
    "safe_eval": ast.literal_eval,
    "sctypes": _SCALAR_TYPES,
}
METHODS: dict[str, object] = {
    "itemset": _itemset,
    "newbyteorder": lambda self, new_order="S": self.view(self.dtype.newbyteorder(new_order)),
    "ptp": lambda self, *args, **kwargs: np.ptp(np.asarray(self), *args, **kwargs),
    "tostring": lambda self, order="C": self.tobytes(order),
}
