"""The usual lists of augmenters, from keyword arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .._core.errors import UsageError
from .._ops.jitter import EIGENVALUES, EIGENVECTORS
from . import _augmenters as plain
from . import _boxes, _color

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._color import Channels

# ImageNet's colours: their mean and deviation.
MEAN, STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)


def statistic(name: str, value: Channels | None, usual: Channels) -> Channels | None:
    """A mean or a deviation as an array, or None. True stands for the usual one."""
    if value is None or isinstance(value, bool):
        return usual if value else None
    array = value if isinstance(value, nd.NDArray) else np.atleast_1d(value)
    if array.shape[0] not in (1, 3) or np.dtype(array.dtype).kind not in "iuf":
        raise UsageError(f"{name} must be True, one number, or one for each of the 3 channels, got {value!r}.")
    return array


def _finishing(
    jitter: tuple[float, float, float],
    hue: float,
    pca_noise: float,
    rand_gray: float,
    mean: Channels | None,
    std: Channels | None,
) -> list[plain.Augmenter]:
    steps: list[plain.Augmenter] = [plain.CastAug()]
    if any(jitter):
        steps.append(_color.ColorJitterAug(*jitter))
    if hue:
        steps.append(_color.HueJitterAug(hue))
    if pca_noise > 0:
        steps.append(_color.LightingAug(pca_noise, np.array(EIGENVALUES), np.array(EIGENVECTORS)))
    if rand_gray > 0:
        steps.append(_color.RandomGrayAug(rand_gray))
    if mean is not None or std is not None:
        steps.append(_color.ColorNormalizeAug(mean, std))
    return steps


def _size(data_shape: Sequence[int]) -> tuple[int, int]:
    if np.shape(data_shape) != (3,):
        raise UsageError(f"data_shape must be (channels, height, width), got {data_shape!r}.")
    return data_shape[2], data_shape[1]


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Channels | None = None,
    std: Channels | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[plain.Augmenter]:
    """Augmenters that resize the shorter side, crop to `data_shape`, mirror, cast to float32, jitter and normalize.

    `mean=True` and `std=True` are ImageNet's.
    """
    size = _size(data_shape)
    if rand_resize and not rand_crop:
        raise UsageError("rand_resize draws the size of a random crop, so it needs rand_crop=True.")
    steps: list[plain.Augmenter] = [plain.ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize:
        steps.append(plain.RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((plain.RandomCropAug if rand_crop else plain.CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(plain.HorizontalFlipAug(0.5))
    mean, std = statistic("mean", mean, nd.array(MEAN)), statistic("std", std, nd.array(STD))
    return steps + _finishing((brightness, contrast, saturation), hue, pca_noise, rand_gray, mean, std)


def CreateMultiRandCropAugmenter(
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Sequence[float] | list[Sequence[float]] = (0.75, 1.33),
    area_range: Sequence[float] | list[Sequence[float]] = (0.05, 1.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: int | list[int] = 50,
    skip_prob: float = 0,
) -> _boxes.DetRandomSelectAug:
    """A random choice among `DetRandomCropAug`s. An argument that is a list has a value for each of them."""
    given = (min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts)
    columns: list[list[Any]] = [value if isinstance(value, list) else [value] for value in given]
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise UsageError(f"The lists of crop settings must be equally long, got lengths {list(map(len, columns))}.")
    crops = [_boxes.DetRandomCropAug(*(column[at % len(column)] for column in columns)) for at in range(count)]
    return _boxes.DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Channels | None = None,
    std: Channels | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: Any = 50,
    pad_val: ArrayLike = (127, 127, 127),
) -> list[_boxes.DetAugmenter]:
    """`CreateAugmenter` for detection. `rand_crop` and `rand_pad` are probabilities; the image is then stretched
    to `data_shape`."""
    steps: list[_boxes.DetAugmenter] = []
    if resize > 0:
        steps.append(_boxes.DetBorrowAug(plain.ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        limits = (min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts)
        steps.append(CreateMultiRandCropAugmenter(*limits, skip_prob=1 - rand_crop))
    if rand_mirror:
        steps.append(_boxes.DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = _boxes.DetRandomPadAug(aspect_ratio_range, (1.0, area_range[1]), max_attempts, pad_val)
        steps.append(_boxes.DetRandomSelectAug([pad], 1 - rand_pad))
    mean, std = statistic("mean", mean, np.array(MEAN)), statistic("std", std, np.array(STD))
    colours = _finishing((brightness, contrast, saturation), hue, pca_noise, rand_gray, mean, std)
    return steps + list(map(_boxes.DetBorrowAug, [plain.ForceResizeAug(_size(data_shape), inter_method), *colours]))
