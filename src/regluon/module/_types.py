"""The types of the arguments that all modules take. Programs bring batches and iterators of their own classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from .._core.context import Context
from ..executor import Executor
from ..gluon._types import Contexts as Contexts
from ..gluon._types import Init as Init
from ..io import DataDesc
from ..kvstore import KVStoreBase
from ..ndarray import NDArray
from ..optimizer import Optimizer


class Batch(Protocol):
    """A DataBatch, or anything with a list of arrays as its `data`. Its other attributes are optional."""

    @property
    def data(self) -> Any: ...


class OldIterator(Protocol):
    """An iterator in the manner of Python 2."""

    def next(self) -> Batch: ...


class TrainingData(Protocol):
    """A DataIter, or anything that describes its batches as one does."""

    @property
    def provide_data(self) -> InputShapes: ...
    @property
    def provide_label(self) -> InputShapes | None: ...
    def reset(self) -> object: ...


class Logger(Protocol):
    """A `logging.Logger`, or the `logging` module itself."""

    def info(self, message: str, /, *args: object) -> object: ...
    def warning(self, message: str, /, *args: object) -> object: ...


class Watcher(Protocol):
    """What a module needs of a `Monitor`."""

    exes: list[Executor]

    def install(self, exe: Executor) -> None: ...
    def tic(self) -> None: ...
    def toc_print(self) -> None: ...


Batches = Batch | Sequence[Batch]  # a batch, or one for each context
Source = Iterable[Batches] | OldIterator | TrainingData
InputShapes = Sequence[DataDesc | tuple[str, Sequence[int]]] | Mapping[str, Sequence[int]]
OutputShapes = Sequence[tuple[str, tuple[int, ...]]]
Values = Mapping[str, NDArray | np.ndarray]  # for weights, by name
Names = str | Iterable[str] | None
Groups = Mapping[str, Context | Sequence[Context]] | Sequence[Mapping[str, Context] | None] | None  # `group2ctxs`
GradReq = str | Sequence[str] | Mapping[str, str]
Store = str | KVStoreBase | None
OptimizerLike = str | Optimizer
Options = Mapping[str, object] | Iterable[tuple[str, object]] | None
Hooks = Callable[..., object] | Sequence[Callable[..., object]] | None  # a callback, or several
RowIds = Callable[..., Mapping[str, NDArray]] | None  # from a batch, the rows of each sparse weight that it needs
