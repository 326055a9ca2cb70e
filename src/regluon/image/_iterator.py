"""Batches of augmented images, from a record file or a list."""

from __future__ import annotations

import inspect
import logging
import numbers
import os
import random
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .. import recordio
from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, FileError, FormatError, UsageError, suggestion, warn
from .._formats import image_lists, images
from .._formats.files import Path, reading
from ..io import DataBatch, DataIter
from ..ndarray import NDArray, _codecs
from ..ndarray._numpy import in_mode
from ._augmenters import Transform
from ._recipes import CreateAugmenter

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_LABEL_TYPES = ("int32", "int64", "float32", "float64")


def augmenters_for(
    owner: object,
    create: Callable[..., Any],
    data_shape: Sequence[int],
    aug_list: list[Any] | None,
    options: dict[str, object],
) -> list[Any]:
    """The user's own list, or one made from the options."""
    name = type(owner).__name__
    if aug_list is not None:
        if options:
            warn(f"{name} ignores {', '.join(options)}, because aug_list gives all the augmenters.")
        return aug_list
    known = inspect.signature(create).parameters
    if unknown := options.keys() - known.keys():
        option = unknown.pop()
        nearest = suggestion(option, [*known, *inspect.signature(type(owner)).parameters])
        raise ArgumentTypeError(f"{name} has no argument {option!r}.{nearest}")
    return create(data_shape, **options)


class ImageIter(DataIter):
    """Batches of shape (batch_size, *data_shape), with `label_width` labels for each image.

    Images come from the record file `path_imgrec`, or from the files below `path_root` that are named in the `.lst`
    file `path_imglist` or in `imglist`, a list of `[label, path]`. `aug_list` are the augmenters; without it, other
    keyword arguments go to `CreateAugmenter`. A subclass may replace any step, from `next_sample` to
    `postprocess_data`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: list[Transform] | None = None,
        imglist: Sequence[Sequence[object]] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: object,
    ) -> None:
        super().__init__(checks.count(self, "batch_size", batch_size))
        self.check_data_shape(data_shape)
        self.data_shape, self.label_width = tuple(data_shape), checks.count(self, "label_width", label_width)
        self.provide_data: list[tuple[str, tuple[int, ...]]] = [(data_name, (self.batch_size, *self.data_shape))]
        label_shape = (self.batch_size,) if self.label_width == 1 else (self.batch_size, self.label_width)
        self.provide_label: list[tuple[str, tuple[int, ...]]] = [(label_name, label_shape)]
        self.last_batch_handle = checks.choice_or(
            self, "last_batch_handle", last_batch_handle, ("pad", "discard", "roll_over"), "pad"
        )
        self.auglist = augmenters_for(self, CreateAugmenter, data_shape, aug_list, kwargs)
        self.path_root, self.shuffle = path_root, shuffle
        self._open(path_imgrec, path_imgidx, path_imglist, imglist, checks.choice(self, "dtype", dtype, _LABEL_TYPES))
        self._take_part(part_index, checks.count(self, "num_parts", num_parts))
        self.cur, self._allow_read = 0, True
        self._waiting: tuple[NDArray, NDArray, int] | None = None  # a batch that rolls over, and how full it is
        self.reset()

    def _open(
        self,
        records: Path | None,
        index: Path | None,
        listing: Path | None,
        given: Sequence[Sequence[object]] | None,
        dtype: str,
    ) -> None:
        self.imgrec: Any = None
        self.imgidx: Any = None  # the keys of the records
        self.imglist: Any = None  # the label and the path for each key
        self.seq: Any = None  # the keys, in this epoch's order
        self._lines: dict[Hashable, int] = {}
        self._records, self._listing = (os.fsdecode(path) if path else None for path in (records, listing))
        if listing:
            self._read_list(listing, dtype)
        elif given is not None:
            self.imglist = {str(number): _pair(item, number, dtype) for number, item in enumerate(given, 1)}
            self.seq = list(self.imglist)
        elif not records:
            raise UsageError(f"{type(self).__name__} needs images: give path_imgrec, path_imglist or imglist.")
        if records and index:
            self.imgrec = recordio.MXIndexedRecordIO(index, records, "r")
            self.imgidx = list(self.imgrec.keys)
            self.seq = list(map(self.imgrec._own_key, range(len(self.imgidx))))
            if self.imglist is not None and self.seq != self.imgidx:
                raise FormatError(f"{os.fspath(index)} repeats keys, so a list cannot label its records. Leave it out.")
            if self.imglist is not None and (unlisted := set(self.seq) - self.imglist.keys()):
                where = f"record {min(unlisted)} of {self._records}"
                raise FormatError(f"{self._listing or 'imglist'} has no label for {where}.")
        elif records:
            if self.imglist is not None:
                warn(f"The labels come from {self._records}. To take them from the list, also give path_imgidx.")
            self.imgrec, self.seq = recordio.MXRecordIO(records, "r"), None

    def _read_list(self, listing: Path, dtype: str) -> None:
        self.imglist, self.seq = {}, []
        first: dict[int, image_lists.Entry] = {}
        for entry in image_lists.read(listing):
            key: Any = entry.key
            if (earlier := first.setdefault(key, entry))[1:3] != entry[1:3]:
                if self._records:
                    image_lists.expect_distinct_keys((earlier, entry), listing)
                key = (key, entry.line)  # two lists were joined, and the index means nothing here
            self.imglist[key] = (_codecs.wrap(np.array(entry.labels).astype(dtype)), entry.path)
            self._lines[key] = entry.line
            self.seq.append(key)
        if not self.seq:
            raise FormatError(f"{self._listing} lists no images.")

    def _take_part(self, part_index: int, num_parts: int) -> None:
        if checks.count(self, "part_index", part_index, 0) >= num_parts:
            raise UsageError(f"part_index must be below num_parts, which is {num_parts}, got {part_index}.")
        if self.seq is None and (self.shuffle or num_parts > 1):
            raise UsageError(f"shuffle and num_parts need path_imgidx, the .idx file that goes with {self._records}.")
        if self.seq is not None:
            share = len(self.seq) // num_parts  # workers that wait for one another need equal parts
            self.seq = self.seq[int(part_index) * share :][:share]
        self.num_image = None if self.seq is None else len(self.seq)

    def reset(self) -> None:
        """Begin an epoch."""
        if self.shuffle and self.seq is not None:
            random.shuffle(self.seq)
        self._rewind()

    def hard_reset(self) -> None:
        """Begin an epoch, and forget the images that would roll over."""
        self._waiting = None
        ImageIter.reset(self)

    def _rewind(self) -> None:
        if self.imgrec is not None and self.seq is None:
            self.imgrec.reset()
        self.cur, self._allow_read = 0, True

    def _source(self) -> str:
        """Where the latest sample came from."""
        key = self.seq[self.cur - 1] if self.seq and 0 < self.cur <= len(self.seq) else self.cur - 1
        if self.imgrec is not None or key not in self.imglist:
            return f"record {key} of {self._records}"
        place = f"{self._listing}, line {self._lines[key]}" if key in self._lines else f"item {key} of imglist"
        return f"{self.imglist[key][1]} ({place})"

    def next_sample(self) -> tuple[Any, bytes]:
        """The next label, and the bytes of its image."""
        if self.seq is not None and self.cur >= len(self.seq):
            raise StopIteration
        key = None if self.seq is None else self.seq[self.cur]
        self.cur += 1
        if self.imgrec is None:
            label, path = self.imglist[key]
            return label, self.read_image(path)
        record = self.imgrec.read() if key is None else self.imgrec.read_idx(key)
        if record is None:
            raise StopIteration
        header, content = recordio.unpack(record)
        return header.label if key is None or self.imglist is None else self.imglist[key][0], content

    def read_image(self, fname: str) -> bytes:
        """The bytes of a file below `path_root`."""
        try:
            with reading(image_lists.locate(os.fspath(fname), self.path_root)) as file:
                return file.read()
        except FileError as error:
            raise FileError(f"{error} It is listed as {self._source()}; path_root is {self.path_root!r}.") from None

    def imdecode(self, s: bytes | bytearray | memoryview | np.ndarray | NDArray) -> NDArray:
        """The pixels in an image's bytes."""
        return in_mode(_codecs.wrap(images.decode(_codecs.as_bytes(s), name=self._source())))

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Refuse a shape that `imdecode` cannot fill."""
        if np.shape(data_shape) != (3,) or data_shape[0] != 3:
            raise ArgumentError(f"{type(self).__name__}: data_shape must be (3, height, width), got {data_shape!r}.")

    def check_valid_image(self, data: Any) -> None:
        """Raise RuntimeError to have an image skipped."""
        if not data[0].shape:
            raise FormatError("The image has no axes.")

    def augmentation_transform(self, data: NDArray) -> NDArray:
        """Apply the augmenters."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """Put the channels first."""
        return nd.transpose(datum, axes=(2, 0, 1))

    def _accepts(self, data: Any) -> bool:
        try:
            self.check_valid_image(data)
        except RuntimeError as error:
            logging.getLogger(__package__).debug("Skipping %s: %s", self._source(), error)
            return False
        return True

    def _prepare(self, label: NDArray | ArrayLike, image: NDArray) -> tuple[NDArray | ArrayLike, NDArray] | None:
        """A row of labels and the augmented image, or None to skip them."""
        if not self._accepts(image):
            return None
        if (count := label.size if hasattr(label, "size") else np.size(label)) != self.label_width:
            raise FormatError(f"{self._source()} has {count} labels, but label_width is {self.label_width}.")
        return label, self.augmentation_transform(image)

    def _batchify(self, batch_data: NDArray, batch_label: NDArray, start: int = 0) -> int:
        """Fill the rows from `start` on, and return how far the samples reached."""
        row = start
        while row < self.batch_size:
            try:
                label, content = self.next_sample()
            except StopIteration:
                break
            if (sample := self._prepare(label, self.imdecode(content))) is None:
                continue
            image = self.postprocess_data(sample[1])
            if image.shape != batch_data.shape[1:] and image.shape != (1, *batch_data.shape[2:]):
                raise ArgumentError(
                    f"{self._source()} has shape {image.shape} after the augmenters, but data_shape is "
                    f"{batch_data.shape[1:]}. End aug_list with a crop or with ForceResizeAug."
                )
            batch_data[row], batch_label[row] = image, sample[0]
            row += 1
        return row

    def _blank(self) -> tuple[NDArray, NDArray, int]:
        return nd.zeros((self.batch_size, *self.data_shape)), nd.zeros(self.provide_label[0][1]), 0

    def next(self) -> DataBatch:
        """The next batch. `pad` counts its rows from the start of the data, which fill up the end of an epoch."""
        if not self._allow_read:
            raise StopIteration
        carried, self._waiting = self._waiting, None
        data, labels, start = carried or self._blank()
        filled = self._batchify(data, labels, start)
        if not carried and filled < self.batch_size and not (filled and self.last_batch_handle == "pad"):
            if filled and self.last_batch_handle == "roll_over":
                self._waiting, self._allow_read = (data, labels, filled), False
            raise StopIteration
        pad = self.batch_size - (start or filled)
        while filled < self.batch_size:
            self._rewind()
            before, filled = filled, self._batchify(data, labels, filled)
            self._allow_read = False
            if filled == before:  # a subclass's own source, which cannot be rewound
                break
        return DataBatch([in_mode(data)], [in_mode(labels)], pad=pad)


def _pair(item: Any, number: int, dtype: str) -> tuple[NDArray, Any]:
    """An item of `imglist`, which is `[label, path]`, `[labels, path]` or `[label, label, ..., path]`."""
    try:
        *labels, path = item
        if isinstance(item, str) or not labels or isinstance(path, numbers.Number):
            raise TypeError
        return _codecs.wrap(np.atleast_1d(np.array(labels if labels[1:] else labels[0], dtype))), path
    except (TypeError, ValueError):
        raise ArgumentError(f"Item {number} of imglist must be [label, path], got {repr(item)[:80]}.") from None
