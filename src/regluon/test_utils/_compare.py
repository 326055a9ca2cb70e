"""Comparing arrays. Each function takes NDArrays, NumPy arrays, lists and numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._frontend.argument_types import ArrayLike
from ..ndarray import NDArray

NumpyDType = str | type | np.dtype
Tolerance = float | Mapping[Any, float] | None  # a number, or one for each dtype; None takes the default
_EXACT = ("bool", "int8", "uint8", "int32", "uint32", "int64", "uint64")


def as_numpy(values: Any) -> np.ndarray:
    return values.asnumpy() if hasattr(values, "asnumpy") else np.asarray(values)


def _by_dtype(*floats: float, exact: Sequence[str] = _EXACT) -> dict[np.dtype, float]:
    table = dict(zip(("float16", "float32", "float64"), floats, strict=True)) | dict.fromkeys(exact, 0)
    return {np.dtype(name): value for name, value in table.items()}


def default_rtols() -> dict[np.dtype, float]:
    """The relative tolerance of each dtype."""
    return _by_dtype(1e-2, 1e-4, 1e-5)


def default_atols() -> dict[np.dtype, float]:
    """The absolute tolerance of each dtype."""
    return _by_dtype(1e-1, 1e-3, 1e-20)


def default_numeric_eps() -> dict[np.dtype, float]:
    """The step of finite differences in each dtype."""
    return _by_dtype(2.0**-6, 2.0**-9, 2.0**-14, exact=())


def effective_dtype(dat: ArrayLike) -> np.dtype:
    """The dtype whose tolerances apply to an array."""
    return np.dtype(dat.dtype) if hasattr(dat, "dtype") else np.asarray(dat).dtype


def _chosen(dtype: NumpyDType, given: Tolerance, defaults: Mapping[Any, float]) -> float:
    if given is not None and not isinstance(given, Mapping):
        return given
    return {np.dtype(key): value for key, value in {**defaults, **(given or {})}.items()}.get(np.dtype(dtype), 0)


def get_tolerance(dat: ArrayLike, tol: Tolerance, default_tol: Mapping[Any, float]) -> float:
    """`tol` if it is a number, else the entry for the array's dtype in `tol` or in `default_tol`."""
    return _chosen(effective_dtype(dat), tol, default_tol)


def get_tols(x: ArrayLike, y: ArrayLike, rtol: Tolerance, atol: Tolerance) -> tuple[float, float]:
    """The relative and the absolute tolerance for two arrays: those of the less precise."""
    return (
        max(get_tolerance(array, rtol, default_rtols()) for array in (x, y)),
        max(get_tolerance(array, atol, default_atols()) for array in (x, y)),
    )


def get_rtol(rtol: float | None = None, dtype: NumpyDType = np.dtype(np.float64)) -> float:
    return _chosen(dtype, rtol, default_rtols())


def get_atol(atol: float | None = None, dtype: NumpyDType = np.dtype(np.float64)) -> float:
    return _chosen(dtype, atol, default_atols())


def get_etol(etol: float | None = None) -> float:
    return etol or 0


def checkShapes(a: Any, b: Any) -> None:
    """Fail unless two arrays have one shape."""
    if np.shape(a) != np.shape(b):
        raise AssertionError(f"The shapes differ: {np.shape(a)} and {np.shape(b)}.")


def locationError(a: ArrayLike, b: ArrayLike, index: Any, names: Sequence[str], maxError: bool = False) -> str:
    """A line that shows two arrays' elements at an index."""
    shown = ", ".join(f"{name}={as_numpy(x)[index]:.8f}" for name, x in zip(names, (a, b), strict=True))
    what = "maximum error" if maxError else "error"
    return f"Location of {what}: {index}, {shown}"


class _Comparison:
    """Where `a` is further from `b` than `atol + rtol * |b|`."""

    def __init__(
        self, a: ArrayLike, b: ArrayLike, rtol: Tolerance, atol: Tolerance, equal_nan: bool, broadcast: bool
    ) -> None:
        a, b = as_numpy(a), as_numpy(b)
        self.rtol, self.atol = get_tols(a, b, rtol, atol)
        # Broadcasting an array to an empty one would leave nothing to disagree.
        if not broadcast or (a.size == 0) != (b.size == 0):
            checkShapes(a, b)
        try:
            self.a, self.b = a, b = np.broadcast_arrays(a, b)
        except ValueError:
            raise _ShapeMismatch(f"The shapes differ, and do not broadcast: {a.shape} and {b.shape}.") from None
        if self.rtol or self.atol or (equal_nan and "f" in (a.dtype.kind, b.dtype.kind)):
            a, b = (x.astype(np.float64) if x.dtype == np.float16 else x for x in (a, b))
            self.wrong = ~np.isclose(a, b, rtol=self.rtol, atol=self.atol, equal_nan=equal_nan)
        else:  # large integers do not survive as floats
            self.wrong = np.asarray(a != b)

    def require(self, names: Sequence[str], listed: int, share: float = 0) -> None:
        count = int(np.count_nonzero(self.wrong))
        if count <= share * self.wrong.size:
            return
        places = np.flatnonzero(self.wrong)
        a, b = (x.flat[places].astype(np.complex128) for x in (self.a, self.b))
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(abs(a - b) / (self.atol + self.rtol * abs(b) + 1e-300), nan=np.inf)
        lines = [
            f"Items are not equal: {names[0]} and {names[1]} differ in {count} of {self.wrong.size} elements "
            f"(rtol={self.rtol:g}, atol={self.atol:g}). The worst:"
        ]
        for place in places[np.argsort(-excess, kind="stable")[: max(listed, 1)]]:
            index = tuple(map(int, np.unravel_index(place, self.wrong.shape)))
            lines.append(f"  at {index}: {names[0]}={self.a[index]!s}, {names[1]}={self.b[index]!s}")
        raise AssertionError("\n".join(lines))


class _ShapeMismatch(AssertionError, ValueError):
    """A failed check, which MXNet left to NumPy's ValueError."""


def same(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether two arrays have the same shape and exactly the same values."""
    return bool(np.array_equal(as_numpy(a), as_numpy(b)))


def almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether `|a - b| <= atol + rtol * |b|` everywhere. The default tolerances are float64's, whatever the dtype."""
    rtol, atol = get_rtol() if rtol is None else rtol, get_atol() if atol is None else atol
    return not _Comparison(a, b, rtol, atol, equal_nan, use_broadcast).wrong.any()


def assert_almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Fail unless `|a - b| <= atol + rtol * |b|` everywhere. The default tolerances follow the dtypes.

    Two NDArrays must have one shape. The error lists the `mismatches[0]` worst elements.
    """
    broadcast = use_broadcast and not (isinstance(a, NDArray) and isinstance(b, NDArray))
    _Comparison(a, b, rtol, atol, equal_nan, broadcast).require(names, mismatches[0])


def assert_allclose(
    a: ArrayLike, b: ArrayLike, rtol: Tolerance = 1e-07, atol: Tolerance = 0, equal_nan: bool = True
) -> None:
    """`assert_almost_equal` with NumPy's defaults."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_almost_equal_with_err(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """`assert_almost_equal` that lets a share `etol` of the elements differ."""
    _Comparison(a, b, rtol, atol, equal_nan, broadcast=True).require(names, mismatches[0], get_etol(etol))


def assert_almost_equal_ignore_nan(
    a: ArrayLike, b: ArrayLike, rtol: Tolerance = None, atol: Tolerance = None, names: Sequence[str] = ("a", "b")
) -> None:
    """`assert_almost_equal` for the places where neither array has NaN."""
    comparison = _Comparison(a, b, rtol, atol, equal_nan=False, broadcast=True)
    comparison.wrong = comparison.wrong & ~(np.isnan(comparison.a) | np.isnan(comparison.b))
    comparison.require(names, 10)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Tolerance = None, atol: Tolerance = None) -> None:
    """`assert_almost_equal` for nested tuples of arrays, such as optimizers' states. None agrees with anything."""
    if t1 is None or t2 is None:
        return
    if not isinstance(t1, (tuple, list)):
        assert_almost_equal(t1, t2, rtol, atol)
        return
    if not isinstance(t2, (tuple, list)) or len(t1) != len(t2):
        raise AssertionError(f"The structures differ: a tuple of {len(t1)} stands against {t2!r:.200}.")
    for first, second in zip(t1, t2, strict=True):
        compare_ndarray_tuple(first, second, rtol, atol)


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether two NDArrays are the same memory in the same shape, so that writing to one changes the other."""
    first, second = array1._data, array2._data
    return (first.data_ptr(), first.shape, first.stride()) == (second.data_ptr(), second.shape, second.stride())


def assert_exception(
    f: Callable[..., Any],
    exception_type: type[BaseException] | tuple[type[BaseException], ...],
    *args: object,
    **kwargs: object,
) -> None:
    """Fail unless `f(*args, **kwargs)` raises `exception_type`."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{getattr(f, '__name__', f)} did not raise {exception_type}.")
