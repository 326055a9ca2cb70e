"""Layers that take the maximum or the mean of each window, or of each whole channel.

A size, stride or padding is one number for all axes, or a tuple. `strides` defaults to `pool_size`.
With `ceil_mode`, a last window that sticks out of the input counts too.
"""

from __future__ import annotations

from types import ModuleType
from typing import Unpack

from ..._core import checks
from .._block import Naming
from .._types import Operand, Sizes
from ..block import HybridBlock

_SEQUENCES, _IMAGES, _VOLUMES = ("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")


class _Options(Naming, total=False):
    count_include_pad: bool | None


class _Pooling(HybridBlock):
    _layouts: tuple[str, ...] = _SEQUENCES + _IMAGES + _VOLUMES

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes | None,
        padding: Sizes,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str,
        count_include_pad: bool | None = None,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        rank = len(checks.choice(self, "layout", layout, self._layouts)) - 2
        self._kwargs: dict[str, object] = {
            "kernel": checks.counts(self, "pool_size", pool_size, rank),
            "stride": checks.counts(self, "strides", pool_size if strides is None else strides, rank),
            "pad": checks.counts(self, "padding", padding, rank, least=0),
            "global_pool": global_pool,
            "pool_type": pool_type,
            "layout": layout,
            "pooling_convention": "full" if ceil_mode else "valid",
        }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"

    def __repr__(self) -> str:
        window = "size={kernel}, stride={stride}, padding={pad}".format_map(self._kwargs)
        kind = ", ".join(f"{key}={self._kwargs[key]}" for key in ("global_pool", "pool_type", "layout"))
        return f"{type(self).__name__}({window}, ceil_mode={self._kwargs['pooling_convention'] == 'full'}, {kind})"

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.Pooling(x, **self._kwargs, name="fwd")


class MaxPool1D(_Pooling):
    """The maximum of each window of a sequence."""

    _layouts = _SEQUENCES

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        **kwargs: Unpack[_Options],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool2D(_Pooling):
    """The maximum of each window of an image."""

    _layouts = _IMAGES

    def __init__(
        self,
        pool_size: Sizes = (2, 2),
        strides: Sizes | None = None,
        padding: Sizes = (0, 0),
        layout: str = "NCHW",
        ceil_mode: bool = False,
        **kwargs: Unpack[_Options],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool3D(_Pooling):
    """The maximum of each window of a volume."""

    _layouts = _VOLUMES

    def __init__(
        self,
        pool_size: Sizes = (2, 2, 2),
        strides: Sizes | None = None,
        padding: Sizes = (0, 0, 0),
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Unpack[_Options],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class AvgPool1D(_Pooling):
    """The mean of each window of a sequence. Without `count_include_pad`, padding is left out of it."""

    _layouts = _SEQUENCES

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs)


class AvgPool2D(_Pooling):
    """The mean of each window of an image. Without `count_include_pad`, padding is left out of it."""

    _layouts = _IMAGES

    def __init__(
        self,
        pool_size: Sizes = (2, 2),
        strides: Sizes | None = None,
        padding: Sizes = (0, 0),
        ceil_mode: bool = False,
        layout: str = "NCHW",
        count_include_pad: bool = True,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs)


class AvgPool3D(_Pooling):
    """The mean of each window of a volume. Without `count_include_pad`, padding is left out of it."""

    _layouts = _VOLUMES

    def __init__(
        self,
        pool_size: Sizes = (2, 2, 2),
        strides: Sizes | None = None,
        padding: Sizes = (0, 0, 0),
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        count_include_pad: bool = True,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs)


class GlobalMaxPool1D(_Pooling):
    """The maximum of each channel of a sequence. The pooled axis stays, with size 1."""

    _layouts = _SEQUENCES

    def __init__(self, layout: str = "NCW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool2D(_Pooling):
    """The maximum of each channel of an image. The pooled axes stay, with size 1."""

    _layouts = _IMAGES

    def __init__(self, layout: str = "NCHW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool3D(_Pooling):
    """The maximum of each channel of a volume. The pooled axes stay, with size 1."""

    _layouts = _VOLUMES

    def __init__(self, layout: str = "NCDHW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "max", layout, **kwargs)


class GlobalAvgPool1D(_Pooling):
    """The mean of each channel of a sequence. The pooled axis stays, with size 1."""

    _layouts = _SEQUENCES

    def __init__(self, layout: str = "NCW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool2D(_Pooling):
    """The mean of each channel of an image. The pooled axes stay, with size 1."""

    _layouts = _IMAGES

    def __init__(self, layout: str = "NCHW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool3D(_Pooling):
    """The mean of each channel of a volume. The pooled axes stay, with size 1."""

    _layouts = _VOLUMES

    def __init__(self, layout: str = "NCDHW", **kwargs: Unpack[_Options]) -> None:
        super().__init__(1, 1, 0, True, True, "avg", layout, **kwargs)
