"""The last step for an image: from bytes to the numbers that a network takes."""

from __future__ import annotations

import dataclasses
import random

import numpy as np

from .. import ndarray as nd
from .._core.errors import FormatError, warn
from ._options import Options

_CACHED = 1 << 17  # values that stay in the cache from one pass to the next


@dataclasses.dataclass(kw_only=True)
class Normalization(Options):
    mean_img: str = ""
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    scale: float = 1


@dataclasses.dataclass(kw_only=True)
class Exposure(Options):
    max_random_contrast: float = 0
    max_random_illumination: float = 0


def read_mean(path: str, shape: tuple[int, ...]) -> np.ndarray:
    stored = nd.load(path)
    arrays = list(stored.values() if isinstance(stored, dict) else stored)
    if [array.shape for array in arrays] != [shape]:
        raise FormatError(
            f"{path} must hold one mean image of shape {shape}, and holds {[array.shape for array in arrays][:3]}. "
            "Remove it to have it computed again."
        )
    return np.asarray(arrays[0], np.float32)


def write_mean(path: str, mean: np.ndarray) -> None:
    nd.save(path, {"mean_img": nd.array(mean)})


class Normalizer:
    """Computes ((pixel - mean) * contrast + illumination) * scale / std. Signed bytes only have the mean taken off."""

    def __init__(self, owner: str, options: Normalization, exposure: Exposure, channels: int, dtype: np.dtype) -> None:
        means, stds = ([getattr(options, f"{kind}_{end}") for end in "rgba"[:channels]] for kind in ("mean", "std"))
        self.mean = np.array(means, np.float32)[:, None, None]
        # A deviation of 0 is how scripts for detection say "none".
        self.factor = np.array([options.scale / (std or 1) for std in stds], np.float32)[:, None, None]
        self.exposure = exposure
        if dtype.kind != "f":
            given = {**vars(options), **vars(exposure)}.items() - {**vars(Normalization()), **vars(Exposure())}.items()
            if idle := sorted(name for name, _ in given if dtype.kind == "u" or not name.startswith("mean")):
                warn(f"{owner} gives {dtype.name} pixels, so it ignores {', '.join(idle)}, as MXNet did.")

    def __call__(self, planes: np.ndarray, out: np.ndarray, rng: random.Random) -> None:
        if out.dtype.kind != "f":
            out[...] = planes if out.dtype.kind == "u" else (planes - np.floor(self.mean + 0.5)).clip(-128, 127)
            return
        step = max(_CACHED // planes[0].size, 1)
        for start in range(0, len(planes), step):
            self._as_floats(planes[start : start + step], out[start : start + step], rng)

    def _as_floats(self, planes: np.ndarray, out: np.ndarray, rng: random.Random) -> None:
        values = out if out.itemsize >= 4 else np.empty(out.shape, np.float32)
        values[...] = planes
        if self.mean.any():
            values -= self.mean
        contrast, illumination = self.exposure.max_random_contrast, self.exposure.max_random_illumination
        if contrast or illumination:
            for image in values:
                image *= 1 + rng.uniform(-contrast, contrast)
                image += rng.uniform(-illumination, illumination)
        if (self.factor != 1).any():
            values *= self.factor
        if values is not out:
            out[...] = values
