"""Iterators over record files of images."""

from __future__ import annotations

import dataclasses
import functools
import os
import random

import numpy as np

from .._core import checks
from .._core.errors import FormatError, UsageError
from .._formats import image_lists, records
from ._augment import Augmentation, Classification
from ._decoding import Picture
from ._detection import Detection, LabelError
from ._files import Batch, MXDataIter, Schedule
from ._loading import Loader, RecordSet
from ._normalize import Exposure, Normalization, Normalizer, read_mean, write_mean
from ._options import FLOAT32, Dtype, Names, Options, Parts, parse

_REPACK = "Give the labels in path_imglist, or pack the records again with --pack-label."


@dataclasses.dataclass(kw_only=True)
class _Reading(Options):
    path_imgrec: str
    batch_size: int
    path_imgidx: str = ""
    path_imglist: str = ""
    label_width: int = 1
    round_batch: bool = True
    shuffle: bool = False
    seed: int = 0
    seed_aug: int | None = None
    shuffle_chunk_seed: int = 0
    preprocess_threads: int = 4
    prefetch_buffer: int = 4
    dtype: Dtype = FLOAT32

    def check(self, owner: str) -> None:
        self.within(owner, "batch_size preprocess_threads", 1)
        checks.choice(owner, "dtype", self.dtype.name, ("float32", "float16", "float64", "uint8", "int8"))


@dataclasses.dataclass(kw_only=True)
class _ReadingBoxes(_Reading):
    path_imgrec: str = "./data/imgrec.rec"
    label_width: int = -1
    label_pad_width: int = 0
    label_pad_value: float = -1


class _Examples:
    """Turns records into rows of a batch."""

    normalize: Normalizer

    def __init__(self, owner: str, reading: _Reading, parts: Parts, augmentation: Augmentation) -> None:
        self.reading, self.augmentation = reading, augmentation
        self.records = RecordSet(owner, reading.path_imgrec, reading.path_imgidx, parts)
        entries = image_lists.read(reading.path_imglist) if reading.path_imglist else []
        image_lists.expect_distinct_keys(entries, reading.path_imglist)
        self.listed = {entry.key: entry.labels for entry in entries}
        self.label_shape = self.measure_labels(owner)

    def measure_labels(self, owner: str) -> tuple[int, ...]:
        width = checks.count(owner, "label_width", self.reading.label_width)
        return () if width == 1 else (width,)

    def unpacked(self, number: int) -> tuple[int, np.ndarray, bytes]:
        record = self.records.read(number)
        try:
            header, content = records.unpack(record)
            if self.reading.path_imglist and header.id not in self.listed:
                raise FormatError(f"{self.reading.path_imglist} has no line for its id, {header.id}.")
            label = np.array(self.listed.get(header.id, header.label), np.float32, ndmin=1)
            if 0 < self.reading.label_width != len(label):
                width = self.reading.label_width
                raise FormatError(f"it has {len(label)} labels, but label_width is {width}. {_REPACK}")
        except FormatError as error:
            raise FormatError(f"{self.records.place(number)}: {error}") from None
        return header.id, label, content

    def label_row(self, label: np.ndarray, image: np.ndarray) -> np.ndarray:
        return label if self.label_shape else label[0]

    def _image_name(self, number: int) -> str:
        return f"the image in {self.records.place(number)}"

    def planes(self, numbers: list[int], out: Batch, rng: random.Random) -> np.ndarray:
        """The augmented images, on black where they are smaller than `data_shape`. Labels and ids go to `out`."""
        channels = self.augmentation.data_shape[0]
        planes = np.zeros((len(numbers), *self.augmentation.data_shape), np.uint8)
        for row, number in enumerate(numbers):
            out.ids[row], label, content = self.unpacked(number)
            picture = Picture(content, channels, functools.partial(self._image_name, number))
            try:
                image, label = self.augmentation.shape(picture, label, rng)
            except LabelError as error:
                raise FormatError(f"{self.records.place(number)}: {error}") from None
            out.label[row] = self.label_row(label, image)
            planes[row, :, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)[:channels]
        return self.augmentation.colour(planes, rng)

    def fill(self, rows: list[int], out: Batch, rng: random.Random) -> None:
        self.normalize(self.planes([self.records.mine[row] for row in rows], out, rng), out.data, rng)

    def blank(self, count: int) -> Batch:
        data = np.empty((count, *self.augmentation.data_shape), self.reading.dtype)
        return Batch(data, np.empty((count, *self.label_shape), np.float32), np.empty(count, np.uint64), 0)

    def mean_image(self) -> np.ndarray:
        """The mean of the augmented images of all parts."""
        total, out, rng = np.zeros(self.augmentation.data_shape), self.blank(1), random.Random(0)
        for number in range(len(self.records.offsets)):
            total += self.planes([number], out, rng)[0]
        return total / len(self.records.offsets)


class _BoxExamples(_Examples):
    reading: _ReadingBoxes

    def measure_labels(self, owner: str) -> tuple[int, ...]:
        longest = max(len(self.unpacked(number)[1]) for number in range(len(self.records.offsets)))
        if 0 < self.reading.label_pad_width < longest:
            raise UsageError(
                f"{owner}: label_pad_width is {self.reading.label_pad_width}, but a label has {longest} values."
            )
        return (4 + max(longest, self.reading.label_pad_width),)

    def label_row(self, label: np.ndarray, image: np.ndarray) -> np.ndarray:
        row = np.full(self.label_shape, self.reading.label_pad_value, np.float32)
        row[:4] = self.augmentation.data_shape[0], *image.shape[:2], len(label)
        row[4 : 4 + len(label)] = label
        return row


def _loader(owner: str, examples: _Examples, normalization: Normalization, exposure: Exposure) -> Loader:
    reading, shape = examples.reading, examples.augmentation.data_shape
    examples.normalize = Normalizer(owner, normalization, exposure, shape[0], reading.dtype)
    examples.planes([examples.records.mine[0]], examples.blank(1), random.Random(0))  # the wrong file fails here
    if (path := os.path.expanduser(normalization.mean_img)) and reading.dtype != np.uint8:
        if not os.path.exists(path):
            write_mean(path, examples.mean_image())
        examples.normalize.mean = read_mean(path, shape)
    shuffler = np.random.default_rng([reading.seed % 2**64, reading.shuffle_chunk_seed % 2**64])
    count = len(examples.records.mine)
    schedule = Schedule(count, reading.batch_size, reading.round_batch, shuffler if reading.shuffle else None)
    seed = (reading.seed if reading.seed_aug is None else reading.seed_aug) % 2**64 << 48 | examples.records.mine.start
    ahead = max(reading.prefetch_buffer, 1)
    return Loader(examples.fill, examples.blank(0), schedule, seed, reading.preprocess_threads, ahead)


class ImageRecordIter(MXDataIter):
    """Batches of augmented RGB images from the record file `path_imgrec`, each of `data_shape` (channels first).

    It takes MXNet's keyword arguments, which docs/io.md lists. The batches depend on `seed` and not on the number of
    `preprocess_threads`.
    """

    _dtype: str | None = None

    def __init__(self, **options: object) -> None:
        owner = type(self).__name__
        reading, parts, augmentation, normalization, exposure, names = parse(
            owner, options, _Reading, Parts, Classification, Normalization, Exposure, Names
        )
        if self._dtype:
            if options.get("dtype") is not None and reading.dtype != self._dtype:
                raise UsageError(f"{owner} gives {self._dtype}. For {reading.dtype.name}, use ImageRecordIter.")
            reading.dtype = np.dtype(self._dtype)
        examples = _Examples(owner, reading, parts, augmentation)
        super().__init__(_loader(owner, examples, normalization, exposure), **vars(names))


class ImageRecordUInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` that gives the pixels as bytes, without normalizing them."""

    _dtype = "uint8"


class ImageRecordInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` that gives the pixels less the rounded mean, as signed bytes."""

    _dtype = "int8"


class ImageRecordIter_v1(ImageRecordIter):
    """An older name for `ImageRecordIter`."""


class ImageRecordUInt8Iter_v1(ImageRecordUInt8Iter):
    """An older name for `ImageRecordUInt8Iter`."""


class ImageDetRecordIter(MXDataIter):
    """Batches of images with boxes from the record file `path_imgrec`. docs/io.md lists the arguments.

    A row of the labels holds the image's channels, height and width, the label's length, the label, and then
    `label_pad_value` up to the length of the longest label or `label_pad_width`.
    """

    def __init__(self, **options: object) -> None:
        owner = type(self).__name__
        reading, parts, augmentation, normalization, names = parse(
            owner, options, _ReadingBoxes, Parts, Detection, Normalization, Names
        )
        examples = _BoxExamples(owner, reading, parts, augmentation)
        super().__init__(_loader(owner, examples, normalization, Exposure()), **vars(names))
