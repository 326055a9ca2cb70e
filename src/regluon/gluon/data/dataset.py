"""Datasets: anything with a length that gives a sample for an index."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..._core import checks
from ..._core.errors import ArgumentTypeError, OutOfRangeError, UnsupportedError, UsageError
from ..._formats.files import Path
from ...ndarray import NDArray
from .._download import make_folder
from ._types import Samples
from .sampler import FilterSampler, Sampler

__all__ = ["Dataset", "SimpleDataset", "ArrayDataset", "RecordFileDataset"]

_Item = TypeVar("_Item")
_Function = TypeVar("_Function", bound=Callable[..., object])
Transform = Callable[[Any, Any], object] | None  # is given a sample's data and its label


class Dataset:
    """The base of datasets. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise UnsupportedError(f"{type(self).__name__} must define __len__.")

    def filter(self, fn: Callable[[Any], object]) -> Dataset:
        """The samples that `fn` accepts. Unlike a transform, it gets a tuple as one argument."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` consecutive parts, of which the first ones may be longer by one."""
        each, longer = divmod(len(self), checks.count("shard", "num_shards", num_shards))
        if checks.count("shard", "index", index, least=0) >= num_shards:
            raise UsageError(f"shard: index must be below num_shards={num_shards}, got {index}.")
        start, stop = (part * each + min(part, longer) for part in (int(index), int(index) + 1))
        return _Selection(self, range(start, stop))

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or as many as there are. None means all."""
        stop = None if count is None else checks.count("take", "count", count, least=0)
        return _Selection(self, range(len(self))[:stop])

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples that one pass over `sampler` picks, in that order."""
        if not isinstance(sampler, Sampler):
            raise ArgumentTypeError(f"sample takes a gluon.data.Sampler, got {type(sampler).__name__}.")
        return _Selection(self, list(iter(sampler)))

    def transform(self, fn: Callable[..., object], lazy: bool = True) -> Dataset:
        """The samples passed through `fn`, a tuple as several arguments: at each access or, without `lazy`, now."""
        view = _LazyTransformDataset(self, _function("transform", fn))
        return view if lazy else SimpleDataset([view[index] for index in range(len(view))])

    def transform_first(self, fn: Callable[[Any], object], lazy: bool = True) -> Dataset:
        """Like `transform`, for the first field of each sample only. The label stays as it is."""
        return self.transform(_OnFirstField(_function("transform_first", fn)), lazy)


def _function(owner: str, fn: _Function) -> _Function:
    if not callable(fn):
        advice = " Join several with transforms.Compose([...])." if isinstance(fn, (list, tuple)) else ""
        raise ArgumentTypeError(f"{owner} takes a function or a block, got {type(fn).__name__}.{advice}")
    return fn


def _length(owner: object, data: object) -> int:
    if not isinstance(data, Samples):
        raise ArgumentTypeError(
            f"{type(owner).__name__} needs data with a length and an index, such as a list, an array or a Dataset. "
            f"Got {type(data).__name__}."
        )
    return len(data)


def _item(items: Sequence[_Item], idx: Any) -> _Item:
    try:
        return items[idx]
    except IndexError:
        raise OutOfRangeError(f"There is no sample {idx} in a dataset of {len(items)}.") from None


class SimpleDataset(Dataset):
    """A list, an array or any other sequence, as a dataset."""

    def __init__(self, data: Samples) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return _length(self, self._data)


class ArrayDataset(Dataset):
    """Sequences of one length, side by side. A sample is a tuple with an item of each, or the only one's item."""

    def __init__(self, *args: Samples) -> None:
        lengths = [_length(self, column) for column in args]
        if len(set(lengths)) != 1:
            raise UsageError(f"ArrayDataset needs one or more arrays of the same length, got lengths {lengths}.")
        self._length = lengths[0]
        # An item of an NDArray vector has shape (1,), which would give a batch of labels a second axis.
        self._data = [col.asnumpy() if isinstance(col, NDArray) and col.ndim == 1 else col for col in args]

    def __getitem__(self, idx: Any) -> Any:
        fields = [column[idx] for column in self._data]
        return tuple(fields) if len(fields) > 1 else fields[0]

    def __len__(self) -> int:
        return self._length


class RecordFileDataset(Dataset):
    """The records of a `.rec` file as bytes, in the order of the `.idx` file beside it."""

    def __init__(self, filename: Path) -> None:
        from ...recordio import MXIndexedRecordIO

        self.filename = os.fspath(filename)
        self.idx_file = os.path.splitext(self.filename)[0] + ".idx"
        self._record = MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record._own_key(_item(range(len(self)), idx)))

    def __len__(self) -> int:
        return len(self._record.keys)


class _Selection(Dataset):
    def __init__(self, dataset: Dataset, indices: Sequence[Any]) -> None:
        self._dataset, self._indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, slice):
            return _Selection(self._dataset, self._indices[idx])
        return self._dataset[_item(self._indices, idx)]

    def __len__(self) -> int:
        return len(self._indices)


class _LazyTransformDataset(SimpleDataset):
    """Scripts reach the dataset under a transform as `_data`."""

    def __init__(self, data: Samples, fn: Callable[..., object]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _OnFirstField:
    def __init__(self, fn: Callable[[Any], object]) -> None:
        self._fn = fn

    def __call__(self, first: object, *others: object) -> Any:
        return (self._fn(first), *others) if others else self._fn(first)


class _DownloadedDataset(Dataset):
    """A published dataset, held in memory. A subclass's `_get_data` sets `_data` and `_label` from files in `_root`."""

    _data: Any = None
    _label: Any = None

    def __init__(self, root: Path, transform: Transform) -> None:
        self._root = os.path.expanduser(os.fspath(root))
        self._transform = _optional_transform(self, transform)
        make_folder(self._root)
        self._get_data()

    def _get_data(self) -> None:
        raise UnsupportedError(f"{type(self).__name__} must define _get_data.")

    def __getitem__(self, idx: Any) -> Any:
        label = _item(self._label, idx)
        sample = self._data[int(idx) if isinstance(idx, np.integer) else idx], label
        return _transformed(self._transform, *sample)

    def __len__(self) -> int:
        return len(self._label)


def _optional_transform(owner: object, transform: Transform) -> Transform:
    return None if transform is None else _function(f"{type(owner).__name__}: transform", transform)


def _transformed(transform: Transform, data: object, label: object) -> Any:
    if transform is None:
        return data, label
    try:
        return transform(data, label)
    except TypeError as error:
        if "positional argument" not in str(error):
            raise
        raise ArgumentTypeError(
            f"A data set's transform= is given both the data and the label: {str(error).splitlines()[0]}\n"
            "  For a transform of the data alone, use dataset.transform_first(transform)."
        ) from error
