"""Of `mxnet.executor_manager`: copying a batch into executors."""

from __future__ import annotations

from collections.abc import Sequence

from ...io import DataBatch
from ...ndarray import NDArray

__all__ = ["_load_data", "_load_general", "_load_label"]


def _load_general(
    data: Sequence[NDArray],
    targets: Sequence[NDArray | Sequence[tuple[slice, NDArray]]],
    major_axis: Sequence[int] | None = None,
) -> None:
    """A target is an array, or pairs of a slice of the batch and the array for that slice."""
    for position, (source, target) in enumerate(zip(data, targets, strict=False)):
        axis = major_axis[position] if major_axis else 0
        for part, array in [(None, target)] if isinstance(target, NDArray) else target:
            values = source if part is None or axis < 0 else source.slice_axis(axis, part.start, part.stop)
            values.copyto(array)


def _load_data(
    batch: DataBatch,
    targets: Sequence[NDArray | Sequence[tuple[slice, NDArray]]],
    major_axis: Sequence[int] | None = None,
) -> None:
    _load_general(batch.data, targets, major_axis)


def _load_label(
    batch: DataBatch,
    targets: Sequence[NDArray | Sequence[tuple[slice, NDArray]]],
    major_axis: Sequence[int] | None = None,
) -> None:
    _load_general(batch.label, targets, major_axis)
