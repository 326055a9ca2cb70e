"""Iterators over files that are read whole: CSV and MNIST."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterator

import numpy as np

from .._core import checks
from .._core.errors import FormatError
from .._formats import idx, tables
from ._files import Batch, MXDataIter, Schedule
from ._options import FLOAT32, Dtype, Names, Options, Parts, files_in, parse


class _Rows:
    """Batches of the rows of two arrays."""

    def __init__(self, data: np.ndarray, label: np.ndarray, ids: np.ndarray, batch_size: int, rounds: bool) -> None:
        self.arrays = data, label, ids
        self.schedule = Schedule(len(data), batch_size, rounds)
        self.data_shape, self.label_shape = (batch_size, *data.shape[1:]), (batch_size, *label.shape[1:])
        self.data_dtype, self.label_dtype = data.dtype, label.dtype

    def epoch(self) -> Iterator[Batch]:
        return self._batches(*self.schedule.epoch())

    def _batches(self, plan: np.ndarray, pad: int) -> Iterator[Batch]:
        data, label, ids = self.arrays
        for number, rows in enumerate(plan, 1):
            last = self.schedule.finished = number == len(plan)
            yield Batch(data[rows], label[rows], ids[rows], pad * last)


@dataclasses.dataclass(kw_only=True)
class _Csv(Options):
    data_csv: str
    data_shape: tuple[int, ...]
    batch_size: int
    label_csv: str = "NULL"
    label_shape: tuple[int, ...] = (1,)
    round_batch: bool = True
    dtype: Dtype = FLOAT32

    def check(self, owner: str) -> None:
        self.within(owner, "data_shape label_shape batch_size", 1)
        checks.choice(owner, "dtype", self.dtype.name, "float16 float32 float64 int8 uint8 int32 int64".split())  # noqa: SIM905


def _table(path: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    parts = [tables.read(name, math.prod(shape), dtype) for name in files_in(path, ".csv")]
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(-1, *shape)


class CSVIter(MXDataIter):
    """Batches from `data_csv`, each line of which holds one example of `data_shape`.

    Labels come from `label_csv` and `label_shape`, and are zeros without it. The other arguments are `batch_size`,
    `round_batch`, `dtype`, `data_name` and `label_name`.
    """

    def __init__(self, **options: object) -> None:
        csv, names = parse("CSVIter", options, _Csv, Names)
        data = _table(csv.data_csv, csv.data_shape, csv.dtype)
        if csv.label_csv in ("NULL", ""):
            label = np.zeros(len(data), csv.dtype)
        else:
            label = _table(csv.label_csv, () if csv.label_shape == (1,) else csv.label_shape, csv.dtype)
        if len(label) != len(data):
            raise FormatError(f"{csv.data_csv} has {len(data)} rows, but {csv.label_csv} has {len(label)}.")
        super().__init__(_Rows(data, label, np.arange(len(data)), csv.batch_size, csv.round_batch), **vars(names))


@dataclasses.dataclass(kw_only=True)
class _Mnist(Options):
    image: str = "./train-images-idx3-ubyte"
    label: str = "./train-labels-idx1-ubyte"
    batch_size: int = 128
    shuffle: bool = True
    flat: bool = False
    seed: int = 0
    dtype: Dtype = FLOAT32

    def check(self, owner: str) -> None:
        self.within(owner, "batch_size", 1)
        checks.choice(owner, "dtype", self.dtype.name, ("float16", "float32", "float64"))


def _idx_array(path: str, rank: int, what: str) -> np.ndarray:
    array = idx.read(path + ".gz" if not os.path.exists(path) and os.path.exists(path + ".gz") else path)
    if array.ndim != rank:
        raise FormatError(f"{path} does not hold {what}: its shape is {array.shape}. Are image and label swapped?")
    return array


class MNISTIter(MXDataIter):
    """Batches from the IDX files `image` and `label`, with the pixels divided by 256.

    `shuffle` orders the examples once, by `seed`, and an incomplete last batch is dropped. `flat` makes each image a
    vector. The other arguments are `batch_size`, `num_parts`, `part_index`, `dtype`, `data_name` and `label_name`.
    """

    def __init__(self, **options: object) -> None:
        mnist, parts, names = parse("MNISTIter", options, _Mnist, Parts, Names)
        images, labels = _idx_array(mnist.image, 3, "images"), _idx_array(mnist.label, 1, "labels")
        if len(images) != len(labels):
            raise FormatError(f"{mnist.image} has {len(images)} images, but {mnist.label} has {len(labels)} labels.")
        ids = np.arange(*(len(images) * (parts.part_index + end) // parts.num_parts for end in (0, 1)))
        checks.number("MNISTIter", "batch_size", mnist.batch_size, 1, len(ids))
        if mnist.shuffle:
            np.random.default_rng(mnist.seed % 2**64).shuffle(ids)
        ids = ids[: len(ids) - len(ids) % mnist.batch_size]
        data = np.multiply(images[ids], 1 / 256, dtype=mnist.dtype)
        data = data.reshape(len(ids), -1) if mnist.flat else data[:, None]
        super().__init__(_Rows(data, labels[ids].astype(mnist.dtype), ids, mnist.batch_size, False), **vars(names))
