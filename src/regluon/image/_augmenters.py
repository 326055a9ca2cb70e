"""What every augmenter shares, and those that combine others or change the geometry."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core.dtypes import DTypeLike, as_dtype
from .._core.errors import UnsupportedError
from ..ndarray import NDArray
from . import _geometry
from ._geometry import Size

Transform = Callable[[NDArray], NDArray]  # an Augmenter, or any function that does what one does


def _plain(value: object) -> object:
    if isinstance(value, NDArray):
        value = value.asnumpy()
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


class Described:
    """Something that can tell the settings that it was made with."""

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = {name: _plain(value) for name, value in kwargs.items()}

    def _remember(self, **settings: object) -> None:
        """Take settings for `dumps`, and as attributes."""
        Described.__init__(self, **settings)
        vars(self).update(settings)

    def _with_parts(self, parts: object) -> list[object]:
        return [type(self).__name__.lower(), parts]

    def dumps(self) -> str | list[object]:
        """The class and its settings as JSON; for one that holds others, a list of its name and theirs."""
        return json.dumps(self._with_parts(self._kwargs), default=_for_json)


def _for_json(value: object) -> object:
    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    return repr(value) if (plain := _plain(value)) is value else plain


class Augmenter(Described):
    """A function of one image. A subclass passes its settings to the constructor, and defines `__call__`."""

    def __call__(self, src: NDArray) -> NDArray:
        raise UnsupportedError(f"{type(self).__name__} must define __call__(self, src).")


class SequentialAug(Augmenter):
    """Applies the augmenters `ts` in order."""

    def __init__(self, ts: list[Any]) -> None:
        super().__init__()
        self.ts = ts

    def dumps(self) -> str | list[object]:
        return self._with_parts([augmenter.dumps() for augmenter in self.ts])

    def __call__(self, src: NDArray) -> NDArray:
        for augmenter in self.ts:
            src = augmenter(src)
        return src


class RandomOrderAug(SequentialAug):
    """Applies the augmenters `ts` in a new order each time."""

    def __call__(self, src: NDArray) -> NDArray:
        random.shuffle(self.ts)
        return super().__call__(src)


class _Sized(Augmenter):
    size: Any
    interp: int

    def __init__(self, size: Any, interp: int = 2) -> None:
        self._remember(size=size, interp=interp)


class ResizeAug(_Sized):
    """Resizes in proportion, so that the shorter side is `size`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Resizes to `size`, whatever the proportions."""

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.resized(src, self.size, self.interp)


class RandomCropAug(_Sized):
    """Applies `random_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_Sized):
    """Applies `center_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(_Sized):
    """Applies `random_size_crop`."""

    area: float | Sequence[float]
    ratio: Sequence[float]

    def __init__(
        self,
        size: Size,
        area: float | Sequence[float],
        ratio: Sequence[float],
        interp: int = 2,
        **kwargs: float | Sequence[float],
    ) -> None:
        area = _geometry.least_area("RandomSizedCropAug", area, kwargs)
        self._remember(size=size, area=area, ratio=ratio, interp=interp)

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class HorizontalFlipAug(Augmenter):
    """Mirrors from left to right, with probability `p`."""

    p: float

    def __init__(self, p: float) -> None:
        self._remember(p=p)

    def __call__(self, src: NDArray) -> NDArray:
        return nd.flip(src, axis=1) if random.random() < self.p else src


class CastAug(Augmenter):
    """Changes the element type."""

    def __init__(self, typ: DTypeLike = "float32") -> None:
        as_dtype(typ)
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)
