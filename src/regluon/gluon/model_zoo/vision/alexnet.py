"""AlexNet, in its form for a single device (Krizhevsky, 2014)."""

from __future__ import annotations

from typing import Any, Unpack

from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts
from ._shared import Classifier, chain, with_weights

# Channels, kernel, stride and padding of the convolutions between one pooling and the next.
_STAGES = [(64, 11, 4, 2)], [(192, 5, 1, 2)], [(384, 3, 1, 1), (256, 3, 1, 1), (256, 3, 1, 1)]


class AlexNet(Classifier):
    """Five convolutions and three dense layers."""

    def __init__(self, classes: int = 1000, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain()
            for stage in _STAGES:
                self.features.add(*[nn.Conv2D(*conv, activation="relu") for conv in stage], nn.MaxPool2D(3, 2))
            self.features.add(nn.Flatten())
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def alexnet(pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any) -> AlexNet:
    """AlexNet, for images of 224 by 224."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained, ctx, root)
