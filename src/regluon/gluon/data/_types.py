"""What a DataLoader asks of a dataset, which need not be a Dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

Batchify = Callable[[list[Any]], object]  # makes a batch of samples


@runtime_checkable
class Indexable(Protocol):
    """Gives a sample for an index. That is enough where a sampler supplies the indices."""

    def __getitem__(self, index: Any, /) -> Any: ...


@runtime_checkable
class Samples(Indexable, Protocol):
    """A Dataset, a list, an array, or anything else with an index and a length."""

    def __len__(self) -> int: ...
