"""Convolutions and their transposes, over one to three axes.

A size, stride or padding is one number for all axes, or a tuple. `in_channels=0` is taken from the first input.
"""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any, Unpack

from ..._core import checks
from ..._core.errors import UsageError
from .._block import Naming
from .._types import Init, Operand, Sizes
from ..block import HybridBlock
from ..parameter import Parameter
from ._activations import Activation, built_in_activation


def description(layer: HybridBlock, given: dict[str, Any], weight: Parameter, act: Activation | None) -> str:
    """How a convolution prints: its sizes, and the settings that are not the default."""
    shape = weight.shape or (0, 0)
    parts = {
        f"{shape[1] or None} -> {shape[0]}, kernel_size={given['kernel']}, stride={given['stride']}": True,
        f"padding={given['pad']}": any(given["pad"]),
        f"dilation={given['dilate']}": max(given["dilate"]) > 1,
        f"groups={given['num_group']}": given["num_group"] > 1,
        "bias=False": given["no_bias"],
        repr(act): act is not None,
    }
    return f"{type(layer).__name__}({', '.join(part for part, shown in parts.items() if shown)})"


def _or(sizes: Sizes, default: int) -> Sizes:
    """An empty tuple stands for the default, as it does for the operator."""
    return default if isinstance(sizes, (tuple, list)) and not sizes else sizes


class _Conv(HybridBlock):
    """The common part. With `output_padding`, the convolution is transposed."""

    _layouts: tuple[str, ...] = ("NCW", "NCHW", "NHWC", "NCDHW", "NDHWC")

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes,
        padding: Sizes,
        dilation: Sizes,
        groups: int,
        layout: str,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        output_padding: Sizes | None = None,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        rank = len(checks.choice(self, "layout", layout, self._layouts)) - 2
        self._channels = checks.count(self, "channels", channels)
        self._in_channels = checks.count(self, "in_channels", in_channels, least=0)
        self._op_name = "Convolution" if output_padding is None else "Deconvolution"
        self._kwargs: dict[str, Any] = {
            "kernel": checks.counts(self, "kernel_size", kernel_size, rank),
            "stride": checks.counts(self, "strides", _or(strides, 1), rank),
            "dilate": checks.counts(self, "dilation", _or(dilation, 1), rank),
            "pad": checks.counts(self, "padding", _or(padding, 0), rank, least=0),
            "num_filter": self._channels,
            "num_group": checks.count(self, "groups", groups),
            "no_bias": not use_bias,
            "layout": layout,
        }
        if output_padding is not None:
            self.outpad = self._kwargs["adj"] = checks.counts(self, "output_padding", output_padding, rank, least=0)
        get = functools.partial(self.params.get, allow_deferred_init=True)
        self.weight = get("weight", shape=self._weight_shape(), init=weight_initializer)
        self.bias = get("bias", shape=(self._channels,), init=bias_initializer) if use_bias else None
        self.act = built_in_activation(self, activation)

    def _weight_shape(self) -> tuple[int, ...]:
        kernel, groups = self._kwargs["kernel"], self._kwargs["num_group"]
        for name, size in (("channels", self._channels), ("in_channels", self._in_channels)):
            if size % groups:
                raise UsageError(f"{type(self).__name__}: {name}={size} must be a multiple of groups={groups}.")
        whole, grouped = self._channels, self._in_channels
        if self._op_name == "Deconvolution":
            whole, grouped = grouped, whole
        if self._kwargs["layout"].endswith("C"):
            return (whole, *kernel, grouped // groups)
        return (whole, grouped // groups, *kernel)

    def _alias(self) -> str:
        return "conv"

    def __repr__(self) -> str:
        return description(self, self._kwargs, self.weight, self.act)

    def hybrid_forward(self, F: ModuleType, x: Operand, weight: Operand, bias: Operand | None = None) -> Operand:
        y = getattr(F, self._op_name)(x, weight, bias, **self._kwargs, name="fwd")
        return y if self.act is None else self.act(y)


class Conv1D(_Conv):
    """A convolution over sequences, (N, C, W)."""

    _layouts = ("NCW",)

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(*geometry, activation, use_bias, weight_initializer, bias_initializer, **kwargs)


class Conv2D(_Conv):
    """A convolution over images, (N, C, H, W) or (N, H, W, C)."""

    _layouts = ("NCHW", "NHWC")

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1),
        padding: Sizes = (0, 0),
        dilation: Sizes = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(*geometry, activation, use_bias, weight_initializer, bias_initializer, **kwargs)


class Conv3D(_Conv):
    """A convolution over volumes, (N, C, D, H, W) or (N, D, H, W, C)."""

    _layouts = ("NCDHW", "NDHWC")

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1, 1),
        padding: Sizes = (0, 0, 0),
        dilation: Sizes = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(*geometry, activation, use_bias, weight_initializer, bias_initializer, **kwargs)


class Conv1DTranspose(_Conv):
    """The transpose of Conv1D, which upsamples by `strides`. `output_padding` extends the result at the far end."""

    _layouts = ("NCW",)

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(
            *geometry, activation, use_bias, weight_initializer, bias_initializer, output_padding, **kwargs
        )


class Conv2DTranspose(_Conv):
    """The transpose of Conv2D, which upsamples by `strides`. `output_padding` extends the result at the far end."""

    _layouts = ("NCHW", "NHWC")

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1),
        padding: Sizes = (0, 0),
        output_padding: Sizes = (0, 0),
        dilation: Sizes = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(
            *geometry, activation, use_bias, weight_initializer, bias_initializer, output_padding, **kwargs
        )


class Conv3DTranspose(_Conv):
    """The transpose of Conv3D, which upsamples by `strides`. `output_padding` extends the result at the far end."""

    _layouts = ("NCDHW", "NDHWC")

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = (1, 1, 1),
        padding: Sizes = (0, 0, 0),
        output_padding: Sizes = (0, 0, 0),
        dilation: Sizes = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        geometry = channels, kernel_size, strides, padding, dilation, groups, layout, in_channels
        super().__init__(
            *geometry, activation, use_bias, weight_initializer, bias_initializer, output_padding, **kwargs
        )
