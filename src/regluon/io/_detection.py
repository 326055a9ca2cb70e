"""The augmentation of `ImageDetRecordIter`, which moves the boxes with the pixels.

A label is a header, which begins with its own length and an object's, and then the objects. Each begins with a class
and its left, top, right and bottom edges, as shares of the image.
"""

from __future__ import annotations

import dataclasses
import math
import random

import numpy as np

from .._core import checks
from .._core.errors import FormatError, UsageError
from . import _colours, _pixels
from ._augment import Augmentation
from ._decoding import Picture

_MEASURES = ("overlaps", "sample_coverages", "object_coverages")
_RANGES = tuple(f"crop_{name}" for name in ("scales", "aspect_ratios", *_MEASURES))
Box = tuple[float, float, float, float]


class LabelError(FormatError):
    """A label does not describe boxes. The caller knows which record it is."""


def _split(label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    header, each = label[:2].tolist() if len(label) >= 2 else (0, 0)
    if not (2 <= header <= len(label) and each >= 5 and header % 1 == each % 1 == (len(label) - header) % each == 0):
        raise LabelError(
            f"its label {label[:8].tolist()} of {len(label)} values does not describe boxes. "
            "It must be the header's length, an object's length (5 or more), the rest of the header, and the objects."
        )
    return label[: int(header)], label[int(header) :].reshape(-1, int(each)).copy()


def _measures(objects: np.ndarray, box: Box) -> np.ndarray:
    """For each object, its intersection with a box over their union, over the box's area, and over its own."""
    corners = objects[:, 1:5]
    shared = (np.minimum(corners[:, 2:], box[2:]) - np.maximum(corners[:, :2], box[:2])).clip(0).prod(1)
    own, area = (corners[:, 2:] - corners[:, :2]).prod(1), (box[2] - box[0]) * (box[3] - box[1])
    return shared / np.maximum([own + area - shared, np.full_like(own, area), own], 1e-12)


def _seen_through(objects: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = box
    objects[:, 1:5] = ((objects[:, 1:5] - [left, top] * 2) / ([right - left, bottom - top] * 2)).clip(0, 1)
    return objects


@dataclasses.dataclass(kw_only=True)
class Detection(Augmentation):
    aug_seq: str = "det_aug_default"
    fill_value: int = 127
    resize_mode: str = "force"
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    min_crop_scales: tuple[float, ...] = (0,)
    max_crop_scales: tuple[float, ...] = (1,)
    min_crop_aspect_ratios: tuple[float, ...] = (1,)
    max_crop_aspect_ratios: tuple[float, ...] = (1,)
    min_crop_overlaps: tuple[float, ...] = (0,)
    max_crop_overlaps: tuple[float, ...] = (1,)
    min_crop_sample_coverages: tuple[float, ...] = (0,)
    max_crop_sample_coverages: tuple[float, ...] = (1,)
    min_crop_object_coverages: tuple[float, ...] = (0,)
    max_crop_object_coverages: tuple[float, ...] = (1,)
    max_crop_trials: tuple[int, ...] = (25,)
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    rand_mirror_prob: float = 0
    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0

    def check(self, owner: str) -> None:
        super().check(owner)
        checks.choice(owner, "aug_seq", self.aug_seq, ["det_aug_default"])
        checks.choice(owner, "resize_mode", self.resize_mode, ("force", "fit", "shrink"))
        checks.choice(owner, "crop_emit_mode", self.crop_emit_mode, ("center", "overlap"))
        self.within(owner, " ".join(name for name in vars(self) if name.endswith(("_prob", "_scales"))), 0, 1)
        self.within(owner, "max_pad_scale", 1)
        self.within(owner, "num_crop_sampler min_crop_aspect_ratios", 0)
        self.need_colour(owner, "random_hue_prob random_saturation_prob random_illumination_prob")
        for name in ("max_crop_trials", *(f"{end}_{name}" for name in _RANGES for end in ("min", "max"))):
            values = getattr(self, name)
            if not self.num_crop_sampler:
                continue
            if len(values) not in (1, self.num_crop_sampler):
                raise UsageError(f"{owner}: {name} has {len(values)} values for {self.num_crop_sampler} samplers.")
            setattr(self, name, values * (self.num_crop_sampler // len(values)))
        self.ordered(owner, *_RANGES)

    def shape(self, picture: Picture, label: np.ndarray, rng: random.Random) -> tuple[np.ndarray, np.ndarray]:
        header, objects = _split(label)
        size = _pixels.with_shorter_side(picture.size, self.resize)
        image = _pixels.resize(picture.pixels(), *size, self.inter_method, rng)
        image = self._recoloured(image, rng)
        if rng.random() < self.rand_mirror_prob:
            image, objects[:, [1, 3]] = image[:, ::-1], 1 - objects[:, [3, 1]]
        if rng.random() < self.rand_pad_prob:
            scale = rng.uniform(1, self.max_pad_scale)
            left, top = rng.uniform(1 - scale, 0), rng.uniform(1 - scale, 0)
            image, objects = self._cut(image, objects, (left, top, left + scale, top + scale))
        if rng.random() < self.rand_crop_prob and (crop := self._draw_crop(objects, image.shape, rng)):
            image, objects = self._cut(image, *crop)
        return self._fitted(image, rng), np.concatenate([header, objects.ravel()])

    def _recoloured(self, image: np.ndarray, rng: random.Random) -> np.ndarray:
        hue, lightness, saturation, contrast = (
            rng.uniform(-1, 1) * getattr(self, f"max_random_{name}")
            if rng.random() < getattr(self, f"random_{name}_prob")
            else 0
            for name in ("hue", "illumination", "saturation", "contrast")
        )
        shifts = [int(hue), int(lightness), int(saturation)]
        if not (any(shifts) or contrast):
            return image
        planes = image.transpose(2, 0, 1)[None, :3].astype(np.float32, order="C")
        if any(shifts):
            _colours.shift_hls(planes, [shifts])
        if contrast:
            planes *= 1 + contrast
            _colours.to_bytes(planes)
        image = image.copy()
        for channel, plane in enumerate(planes[0]):
            image[..., channel] = plane
        return image

    def _cut(self, image: np.ndarray, objects: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The box is moved to whole pixels first, so that the objects stay exactly on theirs."""
        rows, columns = image.shape[:2]
        left, top = int(box[0] * columns), int(box[1] * rows)
        width, height = max(int((box[2] - box[0]) * columns), 1), max(int((box[3] - box[1]) * rows), 1)
        exact = (left / columns, top / rows, (left + width) / columns, (top + height) / rows)
        return _pixels.window(image, top, left, height, width, self.fill_value), _seen_through(objects, exact)

    def _range(self, name: str, sampler: int) -> tuple[float, float]:
        return getattr(self, f"min_crop_{name}")[sampler], getattr(self, f"max_crop_{name}")[sampler]

    def _draw_crop(
        self, objects: np.ndarray, shape: tuple[int, ...], rng: random.Random
    ) -> tuple[np.ndarray, Box] | None:
        """The objects that stay and the box, from the first sampler in a random order to find one."""
        for sampler in rng.sample(range(self.num_crop_sampler), self.num_crop_sampler):
            least, most = np.array([self._range(name, sampler) for name in _MEASURES]).T[:, :, None]
            for _ in range(self.max_crop_trials[sampler]):
                box = self._draw_box(sampler, shape[1] / shape[0], rng)
                if not len(objects):
                    return objects, box
                measures = _measures(objects, box)
                if not ((measures >= least) & (measures <= most + 1e-6)).all(0).any():
                    continue
                if self.crop_emit_mode == "overlap":
                    stays = measures[2] > self.emit_overlap_thresh
                else:
                    centres = (objects[:, 1:3] + objects[:, 3:5]) / 2
                    stays = ((centres >= box[:2]) & (centres < box[2:])).all(1)
                if stays.any():
                    return objects[stays], box
        return None

    def _draw_box(self, sampler: int, image_ratio: float, rng: random.Random) -> Box:
        scale = max(rng.uniform(*self._range("scales", sampler)), 1e-6)
        low, high = (
            min(max(ratio / image_ratio, scale**2), scale**-2) for ratio in self._range("aspect_ratios", sampler)
        )
        stretch = math.sqrt(rng.uniform(low, high))
        width, height = min(scale * stretch, 1), min(scale / stretch, 1)
        left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
        return left, top, left + width, top + height

    def _fitted(self, image: np.ndarray, rng: random.Random) -> np.ndarray:
        (_, height, width), (rows, columns, _) = self.data_shape, image.shape
        if self.resize_mode == "shrink" and rows <= height and columns <= width:
            return image
        if self.resize_mode != "force":
            height, width = min(height, width * rows // columns), min(width, height * columns // rows)
        return _pixels.resize(image, max(height, 1), max(width, 1), self.inter_method, rng)
