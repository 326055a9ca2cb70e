"""Of `mxnet.gluon.model_zoo.vision`: the parts and sizes from which programs build variants of the networks."""

from __future__ import annotations

from ...gluon import nn
from ...gluon.model_zoo.vision._shared import chain, relu
from ...gluon.model_zoo.vision.densenet import _SIZES, _activated_conv, _growing_layer
from ...gluon.model_zoo.vision.mobilenet import RELU6
from ...gluon.model_zoo.vision.resnet import _STAGES, _VERSIONS, _conv
from ...gluon.model_zoo.vision.vgg import _STAGES as _VGG_STAGES

__all__ = ["_add_conv", "_add_conv_dw", "_conv3x3", "_make_dense_block", "_make_dense_layer", "_make_transition"]
__all__ += ["densenet_spec", "resnet_block_versions", "resnet_net_versions", "resnet_spec", "vgg_spec"]

densenet_spec = {depth: (stem, growth, list(stages)) for depth, (stem, growth, stages) in _SIZES.items()}
vgg_spec = {depth: (list(stages), [64, 128, 256, 512, 512]) for depth, stages in _VGG_STAGES.items()}
resnet_net_versions = [network for network, _, _ in _VERSIONS.values()]
resnet_block_versions = [{"basic_block": basic, "bottle_neck": narrow} for _, basic, narrow in _VERSIONS.values()]
resnet_spec = {
    depth: ("basic_block", list(stages), [64, 64, 128, 256, 512])
    if depth < 50
    else ("bottle_neck", list(stages), [64, 256, 512, 1024, 2048])
    for depth, stages in _STAGES.items()
}


def _conv3x3(channels: int, stride: int, in_channels: int) -> nn.Block:
    return _conv(channels, 3, stride, in_channels)


def _make_dense_layer(growth_rate: int, bn_size: int, dropout: float) -> nn.Block:
    return _growing_layer(growth_rate, bn_size * growth_rate, dropout)


def _make_dense_block(num_layers: int, bn_size: int, growth_rate: int, dropout: float, stage_index: int) -> nn.Block:
    stage = nn.HybridSequential(prefix=f"stage{stage_index}_")
    with stage.name_scope():
        stage.add(*[_make_dense_layer(growth_rate, bn_size, dropout) for _ in range(num_layers)])
    return stage


def _make_transition(num_output_features: int) -> nn.Block:
    return chain(*_activated_conv(num_output_features, 1), nn.AvgPool2D())


def _add_conv(
    out: nn.HybridSequential,
    channels: int = 1,
    kernel: int = 1,
    stride: int = 1,
    pad: int = 0,
    num_group: int = 1,
    active: bool = True,
    relu6: bool = False,
) -> None:
    out.add(nn.Conv2D(channels, kernel, stride, pad, groups=num_group, use_bias=False), nn.BatchNorm())
    if active:
        out.add(RELU6() if relu6 else relu())


def _add_conv_dw(out: nn.HybridSequential, dw_channels: int, channels: int, stride: int, relu6: bool = False) -> None:
    _add_conv(out, dw_channels, 3, stride, 1, dw_channels, relu6=relu6)
    _add_conv(out, channels, relu6=relu6)
