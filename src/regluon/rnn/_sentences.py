"""Sentences as numbers, and batches of those that are about equally long."""

from __future__ import annotations

import collections
import itertools
import logging
import random
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core import checks
from .._core.errors import ArgumentError, UsageError
from ..io import DataBatch, DataDesc, DataIter
from ..ndarray import NDArray


def encode_sentences(
    sentences: Iterable[Iterable[Hashable]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Hashable = "\n",
    start_label: int = 0,
    unknown_token: Hashable = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """Replace words by numbers. Returns the sentences and the vocabulary.

    Without `vocab`, words are numbered from `start_label` as they come, and `invalid_key` is `invalid_label`.
    With it, a word that it lacks counts as `unknown_token`, which is added under the first free number if need be.
    """
    known = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *known.values()}
    free = (number for number in itertools.count(start_label) if number not in taken)

    def number_of(word: Hashable) -> int:
        if word not in known and vocab is not None:
            if unknown_token is None:
                raise UsageError(f"encode_sentences: {word!r} is not in vocab. Add it, or give an unknown_token.")
            word = unknown_token
        return known[word] if word in known else known.setdefault(word, next(free))

    encoded = [[number_of(word) for word in sentence] for sentence in sentences]
    if vocab is None and unknown_token is not None:
        number_of(unknown_token)
    return encoded, known


class BucketSentenceIter(DataIter):
    """Shuffled batches for a language model in a BucketingModule. The label of each word is the next one.

    A sentence is padded with `invalid_label` to the shortest of the lengths in `buckets` that holds it. By default,
    each length that fills a batch has a bucket. What does not fill a last batch is left out of that epoch.
    `layout` is "NT" or "TN".
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str | type | np.dtype = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(checks.count(self, "batch_size", batch_size))
        self.major_axis = layout.find("N")
        if self.major_axis not in (0, 1):
            raise ArgumentError(f"BucketSentenceIter: layout must be 'NT' or 'TN', got {layout!r}.")
        self.data_name, self.label_name, self.layout = data_name, label_name, layout
        self.dtype, self.invalid_label = dtype, invalid_label
        groups = self._grouped(list(sentences), buckets)
        self.buckets, self.default_bucket_key = list(groups), max(groups)
        self.data = [self._padded(group, width) for width, group in groups.items()]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        size = self.batch_size
        self.idx = [(i, start) for i, rows in enumerate(self.data) for start in range(0, len(rows) - size + 1, size)]
        self.reset()

    def _grouped(self, sentences: list[Sequence[int]], buckets: Sequence[int] | None) -> dict[int, list[Any]]:
        """The sentences of each bucket that has some, shortest first."""
        if buckets is None or not len(buckets):
            counts = collections.Counter(map(len, sentences))
            buckets = [length for length, count in counts.items() if length and count >= self.batch_size]
        widths = sorted({checks.count(self, "each of buckets", width) for width in buckets})
        groups: list[list[Any]] = [[] for _ in range(len(widths) + 1)]
        for sentence, position in zip(sentences, np.searchsorted(widths, list(map(len, sentences))), strict=True):
            groups[position].append(sentence)
        too_long = groups.pop()
        if not any(groups):
            raise ArgumentError(
                f"BucketSentenceIter: none of the {len(sentences)} sentences fits the buckets {widths}. "
                "Give buckets that are long enough, or a smaller batch_size."
            )
        if too_long:
            logging.getLogger(__package__).warning("Left out %d sentences of over %d words.", len(too_long), widths[-1])
        return {width: group for width, group in zip(widths, groups, strict=True) if group}

    def _padded(self, sentences: list[Sequence[int]], width: int) -> np.ndarray:
        rows = np.full((len(sentences), width), self.invalid_label, self.dtype)
        for row, sentence in zip(rows, sentences, strict=True):
            try:
                row[: len(sentence)] = sentence
            except (TypeError, ValueError):
                raise ArgumentError(
                    f"BucketSentenceIter takes sentences of numbers, as from encode_sentences, got {sentence!r:.80}."
                ) from None
        return rows

    def _described(self, width: int) -> tuple[list[DataDesc], list[DataDesc]]:
        shape = (width, self.batch_size) if self.major_axis else (self.batch_size, width)
        data, label = (DataDesc(name, shape, layout=self.layout) for name in (self.data_name, self.label_name))
        return [data], [label]

    def reset(self) -> None:
        """Shuffle the batches with Python's generator, and each bucket with NumPy's."""
        self.curr_idx = 0
        random.shuffle(self.idx)
        self.nddata: list[NDArray] = []
        self.ndlabel: list[NDArray] = []
        for rows in self.data:
            rows[:] = rows[np.random.permutation(len(rows))]
            labels = np.roll(rows, -1, axis=1)
            labels[:, -1] = self.invalid_label
            self.nddata.append(nd.array(rows, dtype=self.dtype))
            self.ndlabel.append(nd.array(labels, dtype=self.dtype))

    def next(self) -> DataBatch:
        if self.curr_idx >= len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        parts = (arrays[bucket][start : start + self.batch_size] for arrays in (self.nddata, self.ndlabel))
        data, label = (part.T if self.major_axis else part for part in parts)
        width = self.buckets[bucket]
        provide_data, provide_label = self._described(width)
        return DataBatch(
            [data], [label], pad=0, bucket_key=width, provide_data=provide_data, provide_label=provide_label
        )
