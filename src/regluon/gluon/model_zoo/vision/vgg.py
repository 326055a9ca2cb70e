"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from .... import initializer
from ...._core.errors import UsageError
from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts
from ._shared import Classifier, chain, of_depth, preset, relu, with_weights

_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(Classifier):
    """Stages of `layers[i]` 3x3 convolutions with `filters[i]` channels, each followed by pooling."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        if len(layers) != len(filters):
            raise UsageError(f"VGG: filters must have a width for each of the {len(layers)} stages, got {filters}.")
        by_outputs = initializer.Xavier("gaussian", "out", 2)
        with self.name_scope():
            self.features = chain()
            for depth, width in zip(layers, filters, strict=True):
                for _ in range(depth):
                    conv = nn.Conv2D(width, 3, padding=1, weight_initializer=by_outputs)
                    self.features.add(conv, *([nn.BatchNorm()] if batch_norm else []), relu())
                self.features.add(nn.MaxPool2D())
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5))
            self.output = nn.Dense(classes, weight_initializer="normal")


def get_vgg(
    num_layers: int, pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any
) -> VGG:
    """VGG with 11, 13, 16 or 19 layers."""
    net = VGG(of_depth("VGG", _STAGES, num_layers), (64, 128, 256, 512, 512), **kwargs)
    return with_weights(net, f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}", pretrained, ctx, root)


vgg11 = preset("vgg11", get_vgg, 11)
vgg13 = preset("vgg13", get_vgg, 13)
vgg16 = preset("vgg16", get_vgg, 16)
vgg19 = preset("vgg19", get_vgg, 19)
vgg11_bn = preset("vgg11_bn", get_vgg, 11, batch_norm=True)
vgg13_bn = preset("vgg13_bn", get_vgg, 13, batch_norm=True)
vgg16_bn = preset("vgg16_bn", get_vgg, 16, batch_norm=True)
vgg19_bn = preset("vgg19_bn", get_vgg, 19, batch_norm=True)
