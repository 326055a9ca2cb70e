"""Batches of images with a box around each object."""

from __future__ import annotations

import logging
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .._core.errors import ArgumentError, FormatError, UsageError
from .._core.lazy import optional
from .._formats.files import Path
from ..ndarray import NDArray
from ._augmenters import ForceResizeAug
from ._iterator import ImageIter, augmenters_for
from ._recipes import MEAN, STD, CreateDetAugmenter, statistic

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._color import Channels

_FORM = "A label is: header length, numbers per object, more header, then class, left, top, right, bottom, ... of each."


def _real(objects: np.ndarray) -> np.ndarray:
    """Which boxes have an area."""
    return (objects[:, 3] > objects[:, 1]) & (objects[:, 4] > objects[:, 2])


class ImageDetIter(ImageIter):
    """An `ImageIter` whose labels have shape (batch_size, most objects, numbers per object), filled up with -1.

    A stored label is `header length, numbers per object, [more header], objects...`, and an object begins with
    `class, left, top, right, bottom`. Without `aug_list`, other keyword arguments go to `CreateDetAugmenter`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: list[Callable[[NDArray, np.ndarray], tuple[NDArray, np.ndarray]]] | None = None,
        imglist: Sequence[Sequence[object]] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: object,
    ) -> None:
        super().__init__(
            *(batch_size, data_shape, 1, path_imgrec, path_imglist, path_root, path_imgidx, shuffle),
            *(part_index, num_parts, [], imglist, data_name, label_name),
            last_batch_handle=last_batch_handle,
        )
        self.auglist = augmenters_for(self, CreateDetAugmenter, data_shape, aug_list, kwargs)
        borrowed = [getattr(step, "augmenter", None) for step in self.auglist if aug_list is None]
        self._stretch = next((step for step in borrowed if isinstance(step, ForceResizeAug)), None)
        self.label_shape = self._estimate_label_shape()
        self.provide_label = [(label_name, (self.batch_size, *self.label_shape))]

    def _parse_label(self, label: NDArray | ArrayLike) -> np.ndarray:
        """A stored label as a row for each object. Boxes without area are dropped."""
        numbers = np.ravel(label.asnumpy() if isinstance(label, NDArray) else label)
        if numbers.size < 7:
            raise self._bad_label(f"has only {numbers.size} numbers")
        header, width = numbers[:2]
        if not (2 <= header < numbers.size and width >= 5) or header % 1 or width % 1:
            raise self._bad_label(f"begins with {header:g} and {width:g}")
        if (numbers.size - header) % width:
            raise self._bad_label(f"has {numbers.size - header:g} numbers for objects of {width:g} each")
        objects = numbers[int(header) :].reshape(-1, int(width))
        if not (real := _real(objects)).any():
            raise self._bad_label("has no box with right > left and bottom > top")
        return objects[real]

    def _bad_label(self, problem: str) -> FormatError:
        return FormatError(f"The label of {self._source()} {problem}. {_FORM}")

    def _estimate_label_shape(self) -> tuple[int, int]:
        most = width = 0
        self.reset()
        for label, _ in self._samples():
            count, numbers = self._parse_label(label).shape
            if width not in (0, numbers):
                raise self._bad_label(f"has {numbers} numbers per object, where those before it have {width}")
            most, width = max(most, count), numbers
        if not most:
            raise FormatError(f"ImageDetIter found no images in {self._records or self._listing or 'imglist'}.")
        self.reset()
        return most, width

    def _samples(self) -> Iterator[tuple[Any, bytes]]:
        while True:
            try:
                yield self.next_sample()
            except StopIteration:
                return

    def augmentation_transform(self, data: NDArray, label: np.ndarray) -> tuple[NDArray, np.ndarray]:  # type: ignore[override]
        """Apply the augmenters."""
        for augmenter in self.auglist:
            data, label = augmenter(data, label)
        return data, label

    def _augmented(self, label: NDArray | ArrayLike, image: NDArray) -> tuple[np.ndarray, NDArray] | None:
        if not self._accepts([image]):
            return None
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        objects = np.asarray(objects)
        if objects.ndim != 2 or objects.shape[1] != self.label_shape[1]:
            raise ArgumentError(
                f"The augmenters gave {self._source()} a label of shape {objects.shape}, "
                f"not (objects, {self.label_shape[1]})."
            )
        return (objects, image) if (_real(objects) & (objects[:, 0] >= 0)).any() else None

    def _prepare(self, label: NDArray | ArrayLike, image: NDArray) -> tuple[np.ndarray, NDArray] | None:
        if (sample := self._augmented(label, image)) is None:
            return None
        (objects, image), rows = sample, np.full(self.label_shape, -1, np.float32)
        if len(objects) > len(rows):
            raise ArgumentError(
                f"{self._source()} has {len(objects)} objects after the augmenters, and a label has room for "
                f"{len(rows)}. Make more with reshape(label_shape=...)."
            )
        rows[: len(objects)] = objects
        return rows, image

    def _blank(self) -> tuple[NDArray, NDArray, int]:
        return super()._blank()[0], nd.full(self.provide_label[0][1], -1), 0

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Refuse a shape that the labels do not fit."""
        most, width = self.label_shape
        if np.shape(label_shape) != (2,) or label_shape[0] < most or label_shape[1] != width:
            raise ArgumentError(f"label_shape must be (at least {most} objects, {width}), got {label_shape!r}.")

    def reshape(self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None) -> None:
        """Change the shape of an image, of a label, or of both."""
        before = self.data_shape, self.label_shape
        if data_shape is not None:
            self.check_data_shape(data_shape)
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = (label_shape[0], label_shape[1])
            self.provide_label = [(self.provide_label[0][0], (self.batch_size, *label_shape))]
        if data_shape is not None:
            self.data_shape = tuple(data_shape)
            self.provide_data = [(self.provide_data[0][0], (self.batch_size, *data_shape))]
            if self._stretch is not None:
                self._stretch._remember(size=(data_shape[2], data_shape[1]), interp=self._stretch.interp)
        if self._waiting and (self.data_shape, self.label_shape) != before:
            self._waiting = None  # those rows have the old shapes

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give this iterator and `it` the larger of their label shapes, and return `it`."""
        if not isinstance(it, ImageDetIter) or it.label_shape[1] != self.label_shape[1]:
            raise UsageError(f"sync_label_shape takes an ImageDetIter with {self.label_shape[1]} numbers per object.")
        shape = max(self.label_shape, it.label_shape)
        self.reshape(label_shape=shape)
        it.reshape(label_shape=shape)
        if verbose:
            logging.getLogger(__package__).info("Both iterators now have labels of shape %s.", shape)
        return it

    def draw_next(
        self,
        color: Sequence[float] | None = None,
        thickness: int = 2,
        mean: Channels | None = None,
        std: Channels | None = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: Mapping[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """Each remaining image, augmented and with its boxes drawn, as uint8 with blue first, as OpenCV shows it.

        `mean` and `std` undo the normalization. `color` is by default random for each box. `id2labels` names the
        classes. `waitKey` shows each image for that many milliseconds, which needs the package opencv-python.
        """
        mean, std = statistic("mean", mean, MEAN), statistic("std", std, STD)
        window = None if waitKey is None else optional("cv2", "waitKey", "opencv-python")
        for label, content in self._samples():
            if sample := self._augmented(label, self.imdecode(content)):
                pixels = sample[1].asnumpy() * np.asarray(1.0 if std is None else std)
                pixels = np.rint(pixels + np.asarray(0.0 if mean is None else mean))
                pixels = (pixels.clip(0, 255) if clip else pixels % 256).astype(np.uint8)
                drawn = _with_boxes(pixels[:, :, ::-1], sample[0], color, thickness, id2labels or {})
                if window is not None:
                    window.imshow(window_name, drawn)
                    window.waitKey(waitKey)
                yield drawn


def _with_boxes(
    pixels: np.ndarray, objects: np.ndarray, color: Sequence[float] | None, thickness: int, names: Mapping[int, str]
) -> np.ndarray:
    from PIL import Image, ImageDraw

    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    for kind, *corners in objects[_real(objects) & (objects[:, 0] >= 0), :5]:
        box = [int(corner * side) for corner, side in zip(corners, image.size * 2, strict=True)]
        ink = tuple(random.randbytes(3) if color is None else map(int, color))
        pen.rectangle(box, fill=ink if thickness < 0 else None, outline=ink, width=abs(thickness))
        if int(kind) in names:
            pen.text((box[0] + abs(thickness) + 1, box[1] + abs(thickness)), str(names[int(kind)]), fill=ink)
    return np.array(image)
