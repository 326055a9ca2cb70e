"""MobileNet (Howard et al., 2017) and MobileNetV2 (Sandler et al., 2018), built on depthwise convolutions."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, Unpack

from ...._core import checks
from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts, Operand
from ._shared import Classifier, chain, preset, relu, with_weights

# Each stage's channels, number of blocks, and the stride of its first block.
_STAGES_V1 = (64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)
_STAGES_V2 = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)


class RELU6(nn.HybridBlock):
    """Clips to [0, 6]."""

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.clip(x, 0, 6, name="relu6")


def _unit(
    act: Callable[[], nn.Block] | None, channels: int, size: int = 1, stride: int = 1, groups: int = 1
) -> list[nn.Block]:
    conv = nn.Conv2D(channels, size, stride, size // 2, groups=groups, use_bias=False)
    return [conv, nn.BatchNorm(), *([act()] if act else [])]


def _blocks(stages: tuple[tuple[int, int, int], ...], multiplier: float) -> list[tuple[int, int, int]]:
    """The input channels, output channels and stride of each block."""
    plan = [(int(width * multiplier), 1 if n else stride) for width, depth, stride in stages for n in range(depth)]
    inputs = [int(32 * multiplier), *(width for width, _ in plan)]
    return [(before, width, stride) for before, (width, stride) in zip(inputs, plan, strict=False)]


class LinearBottleneck(nn.HybridBlock):
    """Widens `t` times, filters each channel, and narrows without an activation. Adds the input if it fits."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = stride == 1 and in_channels == channels
        wide = in_channels * t
        with self.name_scope():
            self.out = nn.HybridSequential()
            self.out.add(*_unit(RELU6, wide), *_unit(RELU6, wide, 3, stride, groups=wide), *_unit(None, channels))

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNet(Classifier):
    """Pairs of depthwise and 1x1 convolutions. `multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        multiplier = checks.number(self, "multiplier", multiplier, least=1 / 32)
        with self.name_scope():
            self.features = chain(*_unit(relu, int(32 * multiplier), 3, 2))
            for before, width, stride in _blocks(_STAGES_V1, multiplier):
                self.features.add(*_unit(relu, before, 3, stride, groups=before), *_unit(relu, width))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class MobileNetV2(Classifier):
    """A row of linear bottlenecks. `multiplier` scales the number of channels; the last layer's only upwards."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        multiplier = checks.number(self, "multiplier", multiplier, least=1 / 16)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="features_")
            self.output = head = nn.HybridSequential(prefix="output_")
        with self.features.name_scope():
            self.features.add(*_unit(RELU6, int(32 * multiplier), 3, 2))
            for number, (before, width, stride) in enumerate(_blocks(_STAGES_V2, multiplier)):
                self.features.add(LinearBottleneck(before, width, 6 if number else 1, stride))
            self.features.add(*_unit(RELU6, int(1280 * max(multiplier, 1))), nn.GlobalAvgPool2D())
        with head.name_scope():
            head.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


def get_mobilenet(
    multiplier: float, pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any
) -> MobileNet:
    """MobileNet of any width. Weights were published for 0.25, 0.5, 0.75 and 1.0."""
    return with_weights(MobileNet(multiplier, **kwargs), f"mobilenet{float(multiplier)}", pretrained, ctx, root)


def get_mobilenet_v2(
    multiplier: float, pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any
) -> MobileNetV2:
    """MobileNetV2 of any width. Weights were published for 0.25, 0.5, 0.75 and 1.0."""
    return with_weights(MobileNetV2(multiplier, **kwargs), f"mobilenetv2_{float(multiplier)}", pretrained, ctx, root)


mobilenet1_0 = preset("mobilenet1_0", get_mobilenet, 1.0)
mobilenet0_75 = preset("mobilenet0_75", get_mobilenet, 0.75)
mobilenet0_5 = preset("mobilenet0_5", get_mobilenet, 0.5)
mobilenet0_25 = preset("mobilenet0_25", get_mobilenet, 0.25)
mobilenet_v2_1_0 = preset("mobilenet_v2_1_0", get_mobilenet_v2, 1.0)
mobilenet_v2_0_75 = preset("mobilenet_v2_0_75", get_mobilenet_v2, 0.75)
mobilenet_v2_0_5 = preset("mobilenet_v2_0_5", get_mobilenet_v2, 0.5)
mobilenet_v2_0_25 = preset("mobilenet_v2_0_25", get_mobilenet_v2, 0.25)
