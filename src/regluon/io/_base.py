"""What every iterator gives and promises."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.dtypes import DTypeLike
from .._core.errors import UsageError


class _NamedShape(NamedTuple):
    name: str
    shape: Any


class DataDesc(_NamedShape):
    """The name and shape of an input, as a pair, with its dtype and its layout (such as "NCHW") as attributes."""

    dtype: Any
    layout: str | None

    def __new__(
        cls, name: str, shape: Sequence[int], dtype: DTypeLike = np.float32, layout: str | None = "NCHW"
    ) -> Self:
        self = super().__new__(cls, name, shape)
        self.dtype, self.layout = dtype, layout
        return self

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "dtype": self.dtype, "layout": self.layout, **changes})

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Where "N" stands in a layout: 0 without a layout, and -1 if the layout has no batch axis."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Sequence[Any]], types: Iterable[tuple[str, DTypeLike]] | None) -> list[DataDesc]:
        """Descriptions made from (name, shape) pairs and, if given, (name, dtype) pairs."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, np.float32)) for name, shape, *_ in shapes]


class DataBatch:
    """A list of data arrays and a list of label arrays. The last `pad` examples only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if not isinstance(arrays, (list, tuple, type(None))):
                raise UsageError(
                    f"DataBatch: {name} must be a list of arrays, got {type(arrays).__name__}. Use [{name}]."
                )
        self.data, self.label, self.pad, self.index, self.bucket_key = data, label, pad, index, bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data, label = ([array.shape for array in arrays] if arrays else None for arrays in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base of iterators over batches. A subclass overrides `next`, or else `iter_next` and the getters.

    An iterator stays at the end of an epoch until `reset`. `provide_data` and `provide_label` describe its batches.
    """

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self.next()

    def next(self) -> Any:
        """The next batch. Raises StopIteration at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Begin a new epoch."""

    def iter_next(self) -> bool | None:
        """Move to the next batch, and say whether there is one."""

    def getdata(self) -> Any:
        """The current batch's data."""

    def getlabel(self) -> Any:
        """The current batch's labels."""

    def getindex(self) -> Any:
        """The ids of the current batch's examples, if the iterator has any."""

    def getpad(self) -> int | None:
        """How many examples of the current batch only fill it up."""
