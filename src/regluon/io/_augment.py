"""The augmentation of `ImageRecordIter`: resize, warp, pad, crop and mirror each image, then change the colours."""

from __future__ import annotations

import dataclasses
import math
import random
from typing import NamedTuple

import numpy as np

from .._core import checks
from .._core.errors import UsageError
from . import _colours, _pixels
from ._decoding import Picture
from ._options import Options

_CROP_TRIES = 10
_REACH = 5  # rows below a pixel that resizing may read
Box = tuple[int, int, int, int]  # top, left, height, width


class _Warp(NamedTuple):
    """A warped image's size, and the map from its pixels back to the source's."""

    height: int
    width: int
    inverse: tuple[float, ...]

    def starting_at(self, top: int, left: int) -> tuple[float, ...]:
        a, b, c, d, e, f = self.inverse
        return a, b, c + a * left + b * top, d, e, f + d * left + e * top


@dataclasses.dataclass(kw_only=True)
class Augmentation(Options):
    """What both kinds of augmentation take."""

    data_shape: tuple[int, ...]
    resize: int = -1
    inter_method: int = 1
    fill_value: int = 255

    def check(self, owner: str) -> None:
        if len(self.data_shape) != 3 or self.data_shape[0] not in (1, 3, 4) or min(self.data_shape) < 1:
            raise UsageError(f"{owner}: data_shape must be (1, 3 or 4 channels, height, width), got {self.data_shape}.")
        checks.choice(owner, "inter_method", str(self.inter_method), list(map(str, _pixels.METHODS)))
        self.within(owner, "fill_value", 0, 255)

    def need_colour(self, owner: str, names: str) -> None:
        for name in names.split():
            if getattr(self, name) and self.data_shape[0] == 1:
                raise UsageError(f"{owner}: {name} needs colour images, and data_shape has one channel.")

    def shape(self, picture: Picture, label: np.ndarray, rng: random.Random) -> tuple[np.ndarray, np.ndarray]:
        """The image at no more than the size of `data_shape`, and its label."""
        raise NotImplementedError

    def colour(self, planes: np.ndarray, rng: random.Random) -> np.ndarray:
        """Several shaped images, as (count, channels, height, width), with their colours changed."""
        return planes


@dataclasses.dataclass(kw_only=True)
class Classification(Augmentation):
    aug_seq: str = "aug_default"
    rand_crop: bool = False
    random_resized_crop: bool = False
    max_rotate_angle: int = 0
    rotate: int = -1
    rotate_list: tuple[int, ...] = ()
    max_aspect_ratio: float = 0
    min_aspect_ratio: float | None = None
    max_shear_ratio: float = 0
    max_crop_size: int = -1
    min_crop_size: int = -1
    max_random_scale: float = 1
    min_random_scale: float = 1
    max_random_area: float = 1
    min_random_area: float = 1
    max_img_size: float = 1e10
    min_img_size: float = 0
    pad: int = 0
    mirror: bool = False
    rand_mirror: bool = False
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    pca_noise: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0

    def check(self, owner: str) -> None:
        super().check(owner)
        checks.choice(owner, "aug_seq", self.aug_seq, ["aug_default"])
        self.within(owner, "max_rotate_angle max_aspect_ratio max_shear_ratio pad min_img_size min_random_area", 0)
        self.within(owner, "brightness contrast saturation pca_noise random_h random_s random_l", 0)
        self.within(owner, "min_random_scale", 1e-6)
        self.ordered(owner, "aspect_ratio", "crop_size", "random_scale", "random_area", "img_size")
        self.need_colour(owner, "saturation pca_noise random_h random_s random_l")
        scales, squares = (self.min_random_scale, self.max_random_scale) != (1, 1), self.max_crop_size != -1
        if squares:
            self.within(owner, "min_crop_size", 1)
        if self.random_resized_crop and (scales or squares or self.rand_crop):
            raise UsageError(
                f"{owner}: random_resized_crop chooses the crop and the scale itself. "
                "Leave out rand_crop, min/max_random_scale and min/max_crop_size."
            )
        if self.min_aspect_ratio is None:
            self._ratios = (1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio)
        else:
            self._ratios = (self.min_aspect_ratio, self.max_aspect_ratio)
        stretches = self._ratios != (1, 1)
        self._crops_by_area = self.random_resized_crop and (stretches or self.min_random_area != 1)
        self._warps = (
            scales
            or (stretches and not self.random_resized_crop)
            or max(self.max_rotate_angle, self.rotate, len(self.rotate_list), self.max_shear_ratio) > 0
            or (self.min_img_size, self.max_img_size) != (0, 1e10)
        )

    def shape(self, picture: Picture, label: np.ndarray, rng: random.Random) -> tuple[np.ndarray, np.ndarray]:
        _, height, width = self.data_shape
        size = _pixels.with_shorter_side(picture.size, self.resize)
        warp = self._draw_warp(*size, rng) if self._warps else None
        rows, columns = (warp or size)[0] + 2 * self.pad, (warp or size)[1] + 2 * self.pad
        if box := self._draw_box(rows, columns, rng):
            image = _pixels.resize(self._cut(picture, size, warp, box, rng), height, width, self.inter_method, rng)
        elif rows >= height and columns >= width:
            image = self._cut(picture, size, warp, self._place(rows, columns, height, width, rng), rng)
        else:
            image = self._enlarged(self._cut(picture, size, warp, (0, 0, rows, columns), rng), rng)
            top, left, _, _ = self._place(image.shape[0], image.shape[1], height, width, rng)
            image = image[top : top + height, left : left + width]
        return image[:, ::-1] if self.mirror or (self.rand_mirror and rng.random() < 0.5) else image, label

    def _ratio(self, rng: random.Random) -> float:
        return max(rng.uniform(*self._ratios), 1e-3)

    def _draw_warp(self, rows: int, columns: int, rng: random.Random) -> _Warp:
        """Rotate about the centre, scale each axis, and shear."""
        degrees = self.rotate if self.rotate > 0 else rng.randint(-self.max_rotate_angle, self.max_rotate_angle)
        angle = math.radians(rng.choice(self.rotate_list) if self.rotate_list else degrees)
        shear = rng.uniform(-self.max_shear_ratio, self.max_shear_ratio)
        scale = rng.uniform(self.min_random_scale, self.max_random_scale)
        ratio = 1 if self.random_resized_crop else self._ratio(rng)
        across = 2 * scale / (1 + ratio)
        down, cos, sin = across * ratio, math.cos(angle), math.sin(angle)
        a, b = cos / across, -shear * cos / across - sin / down
        d, e = sin / across, -shear * sin / across + cos / down
        height, width = (max(min(scale * size, self.max_img_size), self.min_img_size, 1) for size in (rows, columns))
        c, f = (columns - a * width - b * height) / 2, (rows - d * width - e * height) / 2
        return _Warp(int(height), int(width), (a, b, c, d, e, f))

    def _draw_box(self, rows: int, columns: int, rng: random.Random) -> Box | None:
        """A rectangle that is to be resized to `data_shape`, if the arguments ask for one and it fits."""
        if self.max_crop_size != -1:
            side = min(rng.randint(self.min_crop_size, self.max_crop_size), rows, columns)
            return self._place(rows, columns, side, side, rng)
        for _ in range(_CROP_TRIES * self._crops_by_area):
            area, ratio = rows * columns * rng.uniform(self.min_random_area, self.max_random_area), self._ratio(rng)
            height, width = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if rng.random() < 0.5:
                height, width = width, height
            if 0 < height <= rows and 0 < width <= columns:
                return rng.randint(0, rows - height), rng.randint(0, columns - width), height, width
        return None

    def _place(self, rows: int, columns: int, height: int, width: int, rng: random.Random) -> Box:
        if self.rand_crop:
            return int(rng.random() * (rows - height + 1)), int(rng.random() * (columns - width + 1)), height, width
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _cut(
        self, picture: Picture, size: tuple[int, int], warp: _Warp | None, box: Box, rng: random.Random
    ) -> np.ndarray:
        """A rectangle of the resized, warped and padded image. Nothing below it is decoded, nor outside it warped."""
        top, left, height, width = box[0] - self.pad, box[1] - self.pad, box[2], box[3]
        if warp is None:
            return _pixels.window(
                self._down_to(top + height, picture, size, rng), top, left, height, width, self.fill_value
            )
        first_row, first_column = min(max(top, 0), warp.height - 1), min(max(left, 0), warp.width - 1)
        rows, columns = min(height, warp.height - first_row), min(width, warp.width - first_column)
        inverse = warp.starting_at(first_row, first_column)
        source = _pixels.source_of(inverse, rows, columns)
        image = self._down_to(source[0] + source[2], picture, size, rng)[..., : self.data_shape[0]]
        image = _pixels.warp(image, inverse, rows, columns, self.fill_value, self.inter_method, rng)
        return _pixels.window(image, top - first_row, left - first_column, height, width, self.fill_value)

    def _down_to(self, bottom: int, picture: Picture, size: tuple[int, int], rng: random.Random) -> np.ndarray:
        if size == picture.size:
            return picture.pixels(bottom)
        image = picture.pixels(math.ceil(bottom * picture.size[0] / size[0]) + _REACH)
        return _pixels.resize(image, *size, self.inter_method, rng)

    def _enlarged(self, image: np.ndarray, rng: random.Random) -> np.ndarray:
        _, height, width = self.data_shape
        if image.shape[0] < height:
            image = _pixels.resize(image, height, height * image.shape[1] // image.shape[0], self.inter_method, rng)
        if image.shape[1] < width:
            image = _pixels.resize(image, width * image.shape[0] // image.shape[1], width, self.inter_method, rng)
        return image

    def colour(self, planes: np.ndarray, rng: random.Random) -> np.ndarray:
        changes = (_colours.brightness, _colours.contrast, _colours.saturation)
        spreads = (self.brightness, self.contrast, self.saturation)
        jitters = [(change, spread) for change, spread in zip(changes, spreads, strict=True) if spread]
        limits = (self.random_h, self.random_l, self.random_s)
        if not (jitters or any(limits) or self.pca_noise):
            return planes
        planes = planes.astype(np.float32)
        colours = planes[:, :3]
        if jitters:
            for image in colours:
                for change, spread in rng.sample(jitters, len(jitters)):
                    change(image, 1 + rng.uniform(-spread, spread))
                    _colours.to_bytes(image)
        if any(limits):  # MXNet's shifts are nearly uniform, with the extremes a little rarer
            shifts = [[int((rng.uniform(-4, 4) + rng.uniform(-1, 1)) * most / 5) for most in limits] for _ in colours]
            _colours.shift_hls(colours, shifts)
        if self.pca_noise:
            _colours.add_lighting(colours, [[rng.gauss(0, self.pca_noise) for _ in range(3)] for _ in colours])
        return planes
