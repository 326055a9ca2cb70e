"""Augmenters for detection. A label has a row `(class, left, top, right, bottom, ...)` for each object, with the
corners as shares of the image's width and height."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import ndarray as nd
from .._core.errors import ArgumentTypeError, UnsupportedError, UsageError, warn
from ..ndarray import NDArray
from ._augmenters import Augmenter, Described
from ._geometry import Box, copyMakeBorder, extent, fixed_crop

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Sample = tuple[NDArray, np.ndarray]
Range = Sequence[float]
_UNDER_HALF = 0.4999999  # the most that rounds down


class DetAugmenter(Described):
    """A function of an image and its label, which returns both."""

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        raise UnsupportedError(f"{type(self).__name__} must define __call__(self, src, label).")


class DetBorrowAug(DetAugmenter):
    """Applies an `Augmenter` that leaves the objects where they are, as shares of the image."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            raise ArgumentTypeError(f"DetBorrowAug takes an mx.image.Augmenter, got {type(augmenter).__name__}.")
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> list[object]:
        return self._with_parts(self.augmenter.dumps())

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of `aug_list` or, with probability `skip_prob`, none."""

    def __init__(self, aug_list: DetAugmenter | Sequence[DetAugmenter], skip_prob: float = 0) -> None:
        super().__init__(skip_prob=skip_prob)
        self.aug_list = list(aug_list) if isinstance(aug_list, Sequence) else [aug_list]
        for augmenter in self.aug_list:
            if not isinstance(augmenter, DetAugmenter):
                raise UsageError(
                    f"DetRandomSelectAug takes DetAugmenters, got {type(augmenter).__name__}. Wrap it in DetBorrowAug."
                )
        self.skip_prob = skip_prob if self.aug_list else 1

    def dumps(self) -> list[object]:
        return self._with_parts([augmenter.dumps() for augmenter in self.aug_list])

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        if random.random() < self.skip_prob:
            return src, label
        random.shuffle(self.aug_list)
        return self.aug_list[0](src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirrors from left to right, with probability `p`. It overwrites the label."""

    p: float

    def __init__(self, p: float) -> None:
        self._remember(p=p)

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        if random.random() >= self.p:
            return src, label
        label[:, (1, 3)] = 1 - label[:, (3, 1)]
        return nd.flip(src, axis=1), label


def _as_range(value: float | Range) -> Range:
    return value if isinstance(value, (tuple, list)) else (value, value)


def _areas(corners: np.ndarray) -> np.ndarray:
    return (corners[:, 2:] - corners[:, :2]).clip(min=0).prod(1)


def _corners(box: Box, size: Sequence[int]) -> np.ndarray:
    x, y, width, height = box
    return np.array((x, y, x + width, y + height)) / (*size, *size)


def _seen_from(window: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The label of a new image that shows what lies between the corners `window`."""
    moved = label.copy()
    moved[:, 1:5] = (label[:, 1:5] - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)
    return moved


def _between(least: int, most: int) -> int:
    return random.randint(least, most) if least < most else most


class _Reframing(DetAugmenter):
    """Draws the shape of a new frame around or within the image."""

    aspect_ratio_range: Range
    area_range: Range
    max_attempts: int

    def _usable(self, least_area: float) -> bool:
        (narrow, wide), (small, large) = self.aspect_ratio_range, self.area_range
        if 0 < narrow <= wide and small <= large and large > least_area:
            return True
        warn(
            f"{type(self).__name__} will do nothing: aspect_ratio_range {self.aspect_ratio_range} must be a positive "
            f"range, and area_range {self.area_range} a range that reaches above {least_area}."
        )
        return False

    def _draw_ratio(self, size: Sequence[int]) -> tuple[float, int, int]:
        """A width / height, and the heights that then give the least and the most area."""
        ratio = random.uniform(*self.aspect_ratio_range)
        least, most = (round(math.sqrt(share * size[1] * size[0] / ratio)) for share in self.area_range)
        return ratio, least, most


class DetRandomCropAug(_Reframing):
    """Crops to a share `area_range` of the image, if one of `max_attempts` tries shows more than `min_object_covered`
    of every object that it touches. Objects that keep no more than `min_eject_coverage` are dropped."""

    min_object_covered: float
    min_eject_coverage: float

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: float | Range = (0.75, 1.33),
        area_range: float | Range = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        self._remember(
            min_object_covered=min_object_covered,
            aspect_ratio_range=_as_range(aspect_ratio_range),
            area_range=_as_range(area_range),
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )
        self.enabled = self._usable(0)

    def _draw(self, size: Sequence[int]) -> Box | None:
        ratio, least, most = self._draw_ratio(size)
        height = _between(least, min(most, int((size[0] + _UNDER_HALF) / ratio), size[1]))
        smallest, largest = (share * size[1] * size[0] for share in self.area_range)
        if height * round(height * ratio) < smallest:  # rounding may have left the range
            height += 1
        if height * round(height * ratio) > largest:
            height -= 1
        width = round(height * ratio)
        if not (smallest <= width * height <= largest and width <= size[0] and height <= size[1]):
            return None
        y = random.randint(0, size[1] - height)
        return random.randint(0, size[0] - width), y, width, height

    def _label_within(self, box: Box, size: Sequence[int], label: np.ndarray) -> np.ndarray | None:
        """None if the crop will not do."""
        window, corners = _corners(box, size), label[:, 1:5]
        areas = _areas(corners)
        shown = _areas(corners.clip(np.tile(window[:2], 2), np.tile(window[2:], 2)).astype(corners.dtype))
        shares = np.divide(shown, areas, out=np.zeros(len(areas)), where=areas > 0)
        touched = shares[(shares > 0) & (areas * size[0] * size[1] > 2)]  # specks have no say
        kept = (shares > self.min_eject_coverage) & (shares > 0)
        if box[2] * box[3] < 2 or not touched.size or touched.min() <= self.min_object_covered or not kept.any():
            return None
        moved = _seen_from(window, label[kept])
        moved[:, 1:5] = moved[:, 1:5].clip(0, 1)
        return moved

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        size = extent(src)
        if not self.enabled:
            return src, label
        for _ in range(self.max_attempts):
            if (box := self._draw(size)) and (moved := self._label_within(box, size, label)) is not None:
                return fixed_crop(src, *box), moved
        return src, label


class DetRandomPadAug(_Reframing):
    """Puts the image anywhere on a canvas of the colour `pad_val`, which is `area_range` times as large."""

    pad_val: ArrayLike

    def __init__(
        self,
        aspect_ratio_range: float | Range = (0.75, 1.33),
        area_range: float | Range = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: ArrayLike = (128, 128, 128),
    ) -> None:
        self._remember(
            aspect_ratio_range=_as_range(aspect_ratio_range),
            area_range=_as_range(area_range),
            max_attempts=max_attempts,
            pad_val=pad_val,
        )
        self.enabled = self._usable(1)

    def _draw(self, size: Sequence[int]) -> Box | None:
        """The canvas, which begins above and to the left of the image."""
        ratio, least, most = self._draw_ratio(size)
        if round(least * ratio) < size[0]:
            least = int((size[0] + _UNDER_HALF) / ratio)
        height = _between(max(least, size[1]), most)
        width = round(height * ratio)
        if min(width - size[0], height - size[1]) < 2:
            return None
        y = random.randint(0, height - size[1])
        return -random.randint(0, width - size[0]), -y, width, height

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        size = extent(src)
        if not self.enabled:
            return src, label
        for _ in range(self.max_attempts):
            if box := self._draw(size):
                x, y, width, height = box
                colour = {"values" if np.ndim(self.pad_val) else "value": self.pad_val}
                canvas = copyMakeBorder(src, -y, y + height - size[1], -x, x + width - size[0], **colour)
                return canvas, _seen_from(_corners(box, size), label)
        return src, label
