"""DenseNet (Huang et al., 2016), in which a layer sees the channels of all earlier layers of its stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts
from ...nn._containers import Identity
from ._shared import Classifier, chain, of_depth, preset, relu, side_by_side, stem, with_weights

# The stem's channels, the growth rate and the layers of each stage.
_SIZES = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
}


def _activated_conv(channels: int, size: int) -> list[nn.Block]:
    return [nn.BatchNorm(), relu(), nn.Conv2D(channels, size, padding=size // 2, use_bias=False)]


def _growing_layer(growth: int, bottleneck: int, dropout: float) -> nn.Block:
    layers = [*_activated_conv(bottleneck, 1), *_activated_conv(growth, 3), *([nn.Dropout(dropout)] if dropout else [])]
    return side_by_side(Identity(), chain(*layers))


class DenseNet(Classifier):
    """Stages of `block_config[i]` layers, each adding `growth_rate` channels by way of `bn_size` times as many.

    Between stages, channels and image are halved. It takes images of 224 by 224.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            self.features = chain(*stem(channels))
            for number, depth in enumerate(block_config, 1):
                if number > 1:
                    channels //= 2
                    self.features.add(chain(*_activated_conv(channels, 1), nn.AvgPool2D()))
                stage = nn.HybridSequential(prefix=f"stage{number}_")
                with stage.name_scope():
                    stage.add(*[_growing_layer(growth_rate, bn_size * growth_rate, dropout) for _ in range(depth)])
                self.features.add(stage)
                channels += depth * growth_rate
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def get_densenet(
    num_layers: int, pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any
) -> DenseNet:
    """DenseNet with 121, 161, 169 or 201 layers."""
    net = DenseNet(*of_depth("DenseNet", _SIZES, num_layers), **kwargs)
    return with_weights(net, f"densenet{num_layers}", pretrained, ctx, root)


densenet121 = preset("densenet121", get_densenet, 121)
densenet161 = preset("densenet161", get_densenet, 161)
densenet169 = preset("densenet169", get_densenet, 169)
densenet201 = preset("densenet201", get_densenet, 201)
