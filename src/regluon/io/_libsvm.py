"""Batches of CSR matrices from files in LibSVM's format."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np
import torch

from .._core import checks
from .._core.context import CPU
from .._core.errors import FormatError, UsageError
from .._core.stored import Stored, check_shape, starts_of
from .._formats import libsvm
from ..ndarray.sparse._arrays import wrap
from ._files import Batch, MXDataIter, Schedule
from ._options import Names, Options, Parts, files_in, parse


@dataclasses.dataclass(kw_only=True)
class _LibSvm(Options):
    data_libsvm: str
    data_shape: tuple[int, ...]
    batch_size: int
    label_libsvm: str = "NULL"
    label_shape: tuple[int, ...] = (1,)
    round_batch: bool = True

    @property
    def has_label_file(self) -> bool:
        return self.label_libsvm not in ("NULL", "")

    def check(self, owner: str) -> None:
        self.within(owner, "data_shape label_shape batch_size", 1)
        for name in ("data_shape", "label_shape"):
            checks.counts(owner, name, getattr(self, name), 1)
        if self.has_label_file != (self.label_shape != (1,)):
            raise UsageError(
                f"{owner}: label_libsvm and a label_shape other than (1,) go together. "
                "A single label stands at the start of each line of data_libsvm."
            )


def _read(path: str, width: int) -> tuple[Stored, torch.Tensor]:
    labels, lengths, indices, values = map(
        torch.from_numpy, libsvm.joined([libsvm.read(name, width) for name in files_in(path)])
    )
    check_shape("csr", (len(labels), width))
    return Stored((len(labels), width), values, indices, starts_of(lengths)).tidied(), labels


class _Rows:
    """Batches of some of the rows of two arrays."""

    data_dtype = label_dtype = np.dtype("float32")

    def __init__(self, data: Stored, label: Stored | torch.Tensor, rows: range, options: _LibSvm) -> None:
        self.arrays, self.first = (data, label), rows.start
        self.schedule = Schedule(len(rows), options.batch_size, options.round_batch)
        self.data_shape, self.label_shape = ((options.batch_size, *array.shape[1:]) for array in self.arrays)

    def epoch(self) -> Iterator[Batch]:
        return self._batches(*self.schedule.epoch())

    def _batches(self, plan: np.ndarray, pad: int) -> Iterator[Batch]:
        for number, ids in enumerate(plan, 1):
            last = self.schedule.finished = number == len(plan)
            rows = torch.from_numpy(ids + self.first)
            data, label = (wrap(x.taken(rows) if isinstance(x, Stored) else x[rows], CPU) for x in self.arrays)
            yield Batch(data, label, ids, pad * last)


class LibSVMIter(MXDataIter):
    """CSR batches from `data_libsvm`, each line of which is a label and then `index:value` for up to `data_shape`.

    With `label_libsvm` and `label_shape`, the labels are CSR too, from the `index:value` pairs of that file. The other
    arguments are `batch_size`, `round_batch`, `num_parts`, `part_index`, `data_name` and `label_name`.
    """

    def __init__(self, **options: object) -> None:
        svm, parts, names = parse("LibSVMIter", options, _LibSvm, Parts, Names)
        data, first_numbers = _read(svm.data_libsvm, svm.data_shape[0])
        label = _read(svm.label_libsvm, svm.label_shape[0])[0] if svm.has_label_file else first_numbers
        count = data.shape[0]
        if label.shape[0] != count:
            raise FormatError(f"{svm.data_libsvm} has {count} examples, but {svm.label_libsvm} has {label.shape[0]}.")
        checks.number("LibSVMIter", "num_parts", parts.num_parts, 1, count)
        rows = range(*(count * (parts.part_index + end) // parts.num_parts for end in (0, 1)))
        super().__init__(_Rows(data, label, rows, svm), **vars(names))
