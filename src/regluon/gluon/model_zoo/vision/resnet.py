"""Residual networks (He et al., 2015), and version 2, which normalizes before each convolution (2016)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Unpack

from ...._core.errors import UsageError
from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts, Operand
from ._shared import Classifier, chain, of_depth, preset, relu, stem, with_weights

Unit = Callable[..., nn.HybridBlock]


def _conv(channels: int, size: int, stride: int = 1, in_channels: int = 0) -> nn.Conv2D:
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=False, in_channels=in_channels)


class BasicBlockV1(nn.HybridBlock):
    """Two 3x3 convolutions, added to the input. With `downsample`, a 1x1 convolution fits the input to them."""

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(**kwargs)
        self.body = chain(_conv(channels, 3, stride, in_channels), nn.BatchNorm(), relu())
        self.body.add(_conv(channels, 3, 1, channels), nn.BatchNorm())
        self.downsample = chain(_conv(channels, 1, stride, in_channels), nn.BatchNorm()) if downsample else None

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        change = self.body(x)
        return F.Activation((x if self.downsample is None else self.downsample(x)) + change, act_type="relu")


class BottleneckV1(nn.HybridBlock):
    """Like BasicBlockV1, with one 3x3 convolution on a quarter of the channels between two 1x1 convolutions."""

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(**kwargs)
        narrow = channels // 4
        # The published weights have a bias on both 1x1 convolutions.
        self.body = chain(nn.Conv2D(narrow, 1, stride), nn.BatchNorm(), relu())
        self.body.add(_conv(narrow, 3, 1, narrow), nn.BatchNorm(), relu(), nn.Conv2D(channels, 1), nn.BatchNorm())
        self.downsample = chain(_conv(channels, 1, stride, in_channels), nn.BatchNorm()) if downsample else None

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.Activation(self.body(x) + (x if self.downsample is None else self.downsample(x)), act_type="relu")


class _PreActivated(nn.HybridBlock):
    bn1: nn.BatchNorm
    downsample: nn.Conv2D | None

    def _change(self, F: ModuleType, x: Operand) -> Operand:
        raise NotImplementedError

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        activated = F.Activation(self.bn1(x), act_type="relu")
        return self._change(F, activated) + (x if self.downsample is None else self.downsample(activated))


class BasicBlockV2(_PreActivated):
    """BasicBlockV1 with BatchNorm and relu before each convolution, and nothing after the sum."""

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(**kwargs)
        self.bn1, self.conv1 = nn.BatchNorm(), _conv(channels, 3, stride, in_channels)
        self.bn2, self.conv2 = nn.BatchNorm(), _conv(channels, 3, 1, channels)
        self.downsample = _conv(channels, 1, stride, in_channels) if downsample else None

    def _change(self, F: ModuleType, x: Operand) -> Operand:
        return self.conv2(F.Activation(self.bn2(self.conv1(x)), act_type="relu"))


class BottleneckV2(_PreActivated):
    """BottleneckV1 with BatchNorm and relu before each convolution, and the stride on the 3x3 one."""

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(**kwargs)
        narrow = channels // 4
        self.bn1, self.conv1 = nn.BatchNorm(), _conv(narrow, 1)
        self.bn2, self.conv2 = nn.BatchNorm(), _conv(narrow, 3, stride, narrow)
        self.bn3, self.conv3 = nn.BatchNorm(), _conv(channels, 1)
        self.downsample = _conv(channels, 1, stride, in_channels) if downsample else None

    def _change(self, F: ModuleType, x: Operand) -> Operand:
        x = self.conv2(F.Activation(self.bn2(self.conv1(x)), act_type="relu"))
        return self.conv3(F.Activation(self.bn3(x), act_type="relu"))


def _trunk(block: Unit, layers: Sequence[int], channels: Sequence[int], thumbnail: bool) -> list[nn.Block]:
    if len(channels) != len(layers) + 1:
        raise UsageError(f"ResNet: channels must list the stem's and {len(layers)} stages' widths, got {channels}.")
    trunk: list[nn.Block] = [_conv(channels[0], 3)] if thumbnail else stem(channels[0])
    for number, depth in enumerate(layers, 1):
        before, width = channels[number - 1], channels[number]
        stage = nn.HybridSequential(prefix=f"stage{number}_")
        with stage.name_scope():
            stage.add(block(width, min(number, 2), width != before, in_channels=before, prefix=""))
            stage.add(*[block(width, 1, False, in_channels=width, prefix="") for _ in range(depth - 1)])
        trunk.append(stage)
    return trunk


class ResNetV1(Classifier):
    """Stages of `layers[i]` blocks with `channels[i + 1]` channels. `thumbnail` suits small images such as CIFAR's."""

    def __init__(
        self,
        block: Unit,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(*_trunk(block, layers, channels, thumbnail), nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])


class ResNetV2(Classifier):
    """Like ResNetV1, for the blocks of version 2. It standardizes its input itself."""

    def __init__(
        self,
        block: Unit,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(nn.BatchNorm(scale=False, center=False), *_trunk(block, layers, channels, thumbnail))
            self.features.add(nn.BatchNorm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes, in_units=channels[-1])


_STAGES = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}
_VERSIONS: dict[int, tuple[Callable[..., Classifier], Unit, Unit]] = {
    1: (ResNetV1, BasicBlockV1, BottleneckV1),
    2: (ResNetV2, BasicBlockV2, BottleneckV2),
}


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Contexts = None,
    root: Path | None = None,
    **kwargs: Any,
) -> Classifier:
    """ResNet of version 1 or 2, with 18, 34, 50, 101 or 152 layers."""
    if version not in _VERSIONS:
        raise UsageError(f"ResNet has versions 1 and 2, got {version!r}.")
    network, basic, bottleneck = _VERSIONS[version]
    stages = of_depth("ResNet", _STAGES, num_layers)
    block, first = (basic, 64) if num_layers < 50 else (bottleneck, 256)
    net = network(block, stages, [64, *(first << stage for stage in range(4))], **kwargs)
    return with_weights(net, f"resnet{num_layers}_v{version}", pretrained, ctx, root)


resnet18_v1 = preset("resnet18_v1", get_resnet, 1, 18)
resnet34_v1 = preset("resnet34_v1", get_resnet, 1, 34)
resnet50_v1 = preset("resnet50_v1", get_resnet, 1, 50)
resnet101_v1 = preset("resnet101_v1", get_resnet, 1, 101)
resnet152_v1 = preset("resnet152_v1", get_resnet, 1, 152)
resnet18_v2 = preset("resnet18_v2", get_resnet, 2, 18)
resnet34_v2 = preset("resnet34_v2", get_resnet, 2, 34)
resnet50_v2 = preset("resnet50_v2", get_resnet, 2, 50)
resnet101_v2 = preset("resnet101_v2", get_resnet, 2, 101)
resnet152_v2 = preset("resnet152_v2", get_resnet, 2, 152)
