"""Convolutions that learn where to look: a plain convolution of the input predicts how far each tap moves."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any

from ..._core import checks
from ..._core.errors import UsageError
from .._types import Init, Operand, Sizes
from ..block import HybridBlock
from ..nn._activations import built_in_activation
from ..nn._convolution import description
from ..parameter import Parameter, ParameterDict

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]


class _Deformable(HybridBlock):
    _op_name: str
    _maps_per_tap: int
    _creation_order: tuple[str, str]
    deformable_conv_weight: Parameter
    deformable_conv_bias: Parameter | None

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = (1, 1),
        strides: Sizes = (1, 1),
        padding: Sizes = (0, 0),
        dilation: Sizes = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        offset_weight_initializer: Init = "zeros",
        offset_bias_initializer: Init = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: None = None,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        checks.choice(self, "op_name", op_name or self._op_name, [self._op_name])
        if adj is not None:
            raise UsageError(f"{type(self).__name__} has no transposed form, so adj must be None.")
        self._channels = checks.count(self, "channels", channels)
        self._in_channels = checks.count(self, "in_channels", in_channels, least=0)
        window: dict[str, Any] = {
            "kernel": checks.counts(self, "kernel_size", kernel_size, 2),
            "stride": checks.counts(self, "strides", strides, 2),
            "dilate": checks.counts(self, "dilation", dilation, 2),
            "pad": checks.counts(self, "padding", padding, 2, least=0),
            "num_group": checks.count(self, "groups", groups),
            "layout": checks.choice(self, "layout", layout, ["NCHW"]),
        }
        self._taps = math.prod(window["kernel"]) * checks.count(self, "num_deformable_group", num_deformable_group)
        self._kwargs_offset = {**window, "num_filter": self._maps_per_tap * self._taps, "no_bias": not offset_use_bias}
        self._kwargs_deformable_conv = {
            **window,
            "num_filter": self._channels,
            "num_deformable_group": num_deformable_group,
            "no_bias": not use_bias,
        }
        layers = {
            "offset": (self._kwargs_offset, offset_weight_initializer, offset_bias_initializer),
            "deformable_conv": (self._kwargs_deformable_conv, weight_initializer, bias_initializer),
        }
        for name in self._creation_order:
            self._add_layer(name, *layers[name])
        self.act = built_in_activation(self, activation)

    def _add_layer(self, name: str, attrs: dict[str, Any], weight_init: Init, bias_init: Init) -> None:
        maps, groups = attrs["num_filter"], attrs["num_group"]
        if maps % groups or self._in_channels % groups:
            raise UsageError(
                f"{type(self).__name__}: groups={groups} must divide in_channels={self._in_channels} "
                f"and the {maps} channels of {name}."
            )
        shape = maps, self._in_channels // groups, *attrs["kernel"]
        weight = self.params.get(f"{name}_weight", shape=shape, init=weight_init, allow_deferred_init=True)
        bias = None if attrs["no_bias"] else self.params.get(f"{name}_bias", shape=(maps,), init=bias_init)
        setattr(self, f"{name}_weight", weight)
        setattr(self, f"{name}_bias", bias)

    def _moves(self, F: ModuleType, predicted: Operand) -> list[Operand]:
        return [predicted]

    def hybrid_forward(
        self,
        F: ModuleType,
        x: Operand,
        offset_weight: Operand,
        deformable_conv_weight: Operand,
        offset_bias: Operand | None = None,
        deformable_conv_bias: Operand | None = None,
    ) -> Operand:
        moves = self._moves(F, F.Convolution(x, offset_weight, offset_bias, **self._kwargs_offset))
        convolve = getattr(F.contrib, self._op_name)
        y = convolve(
            x, *moves, deformable_conv_weight, deformable_conv_bias, **self._kwargs_deformable_conv, name="fwd"
        )
        return y if self.act is None else self.act(y)


class DeformableConvolution(_Deformable):
    """A convolution over (N, C, H, W) images whose taps move, in `num_deformable_group` groups of channels.

    The offsets start at zero, so it starts as a plain Conv2D.
    """

    _op_name, _maps_per_tap, _creation_order = "DeformableConvolution", 2, ("offset", "deformable_conv")

    def _alias(self) -> str:
        return "deformable_conv"

    def __repr__(self) -> str:
        return description(self, self._kwargs_deformable_conv, self.deformable_conv_weight, self.act)


class ModulatedDeformableConvolution(_Deformable):
    """A DeformableConvolution that also predicts a factor between 0 and 2 for each tap."""

    _op_name, _maps_per_tap, _creation_order = "ModulatedDeformableConvolution", 3, ("deformable_conv", "offset")

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _moves(self, F: ModuleType, predicted: Operand) -> list[Operand]:
        offsets = F.slice_axis(predicted, axis=1, begin=0, end=2 * self._taps)
        return [offsets, 2 * F.sigmoid(F.slice_axis(predicted, axis=1, begin=2 * self._taps, end=None))]
