"""SqueezeNet (Iandola et al., 2016)."""

from __future__ import annotations

from typing import Any, Unpack

from ...._core import checks
from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts
from ._shared import Classifier, chain, preset, relu, side_by_side, with_weights

# The first convolution's channels and kernel; then, after each pooling, the squeezed widths of the fire modules.
_VERSIONS = {
    "1.0": ((96, 7), [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1.1": ((64, 3), [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


def _fire(squeezed: int) -> nn.Block:
    def conv(channels: int, size: int) -> nn.Block:
        return chain(nn.Conv2D(channels, size, padding=size // 2), relu())

    return chain(conv(squeezed, 1), side_by_side(conv(4 * squeezed, 1), conv(4 * squeezed, 3)))


class SqueezeNet(Classifier):
    """Version "1.0", or "1.1", which pools earlier and so computes less. Both take images of 224 by 224."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        first, stages = _VERSIONS[checks.choice(self, "version", version, _VERSIONS)]
        with self.name_scope():
            self.features = chain(nn.Conv2D(*first, strides=2), relu())
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


def get_squeezenet(
    version: str, pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any
) -> SqueezeNet:
    """SqueezeNet of version "1.0" or "1.1"."""
    return with_weights(SqueezeNet(version, **kwargs), f"squeezenet{version}", pretrained, ctx, root)


squeezenet1_0 = preset("squeezenet1_0", get_squeezenet, "1.0")
squeezenet1_1 = preset("squeezenet1_1", get_squeezenet, "1.1")
