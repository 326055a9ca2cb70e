"""The symbol of NumPy mode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentTypeError
from .._frontend.numpy_methods import NumpyMethods, check_cast_options, functions
from ._symbol import Symbol


class _Symbol(NumpyMethods, Symbol):  # type: ignore[misc]
    """A Symbol whose signs, brackets and methods mean what NumPy's do."""

    def __repr__(self) -> str:
        return "<_" + super().__repr__()[1:]

    @property
    def num_outputs(self) -> int:
        return len(self._values)

    def as_np_ndarray(self) -> _Symbol:
        """Itself."""
        return self

    def as_nd_ndarray(self) -> Any:
        """The same outputs as a classic Symbol."""
        return Symbol(self._values)

    def __iter__(self) -> Iterator[_Symbol]:
        return (_Symbol([value]) for value in self._values)

    def __getitem__(self, key: Any) -> Any:
        """Of a group, some outputs. Of a single output, some elements, chosen by integers and slices."""
        if len(self._values) > 1 or isinstance(key, str):
            return super().__getitem__(key).as_np_ndarray()
        entries = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(entry, (int, slice)) for entry in entries):
            raise ArgumentTypeError(
                "A symbol takes integers and slices in brackets. Call the block with arrays instead."
            )
        if not entries:
            return self
        parts = [entry if isinstance(entry, slice) else slice(entry, entry + 1 or None) for entry in entries]
        begin, end, step = zip(*((part.start, part.stop, part.step) for part in parts), strict=True)
        sliced = self._namespace.slice(self, begin=begin, end=end, step=step)
        dropped = tuple(axis for axis, entry in enumerate(entries) if isinstance(entry, int))
        return functions().squeeze(sliced, dropped) if dropped else sliced

    def astype(  # type: ignore[override]
        self, dtype: DTypeLike, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Symbol:
        check_cast_options(order, casting, subok)
        return super().astype(dtype)

    def sort(self, axis: int = -1, kind: str | None = None, order: str | None = None) -> Any:  # type: ignore[override]
        return functions().sort(self, axis, kind, order)

    def __reduce__(self) -> tuple[object, ...]:
        return Symbol.as_np_ndarray, (self.as_nd_ndarray(),)
