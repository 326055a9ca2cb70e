"""Inception v3 (Szegedy et al., 2015). The five kinds of mixed module are lettered as in its weights' names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

from ...._formats.files import Path
from ... import nn
from ..._block import Naming
from ..._types import Contexts
from ...nn._containers import HybridConcurrent
from ._shared import Classifier, chain, relu, side_by_side, with_weights

_ROW, _COLUMN = (1, 7), (7, 1)


def _conv(channels: int, kernel: int | tuple[int, int] = 1, stride: int = 1, padded: bool = True) -> nn.Block:
    sizes = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = tuple(size // 2 for size in sizes) if padded and stride == 1 else 0
    return chain(nn.Conv2D(channels, sizes, stride, padding, use_bias=False), nn.BatchNorm(epsilon=0.001), relu())


def _averaged(channels: int) -> nn.Block:
    return chain(nn.AvgPool2D(3, 1, 1), _conv(channels))


def _a(pooled: int) -> list[nn.Block]:
    return [
        chain(_conv(64)),
        chain(_conv(48), _conv(64, 5)),
        chain(_conv(64), _conv(96, 3), _conv(96, 3)),
        _averaged(pooled),
    ]


def _b() -> list[nn.Block]:
    return [chain(_conv(384, 3, 2)), chain(_conv(64), _conv(96, 3), _conv(96, 3, 2)), chain(nn.MaxPool2D(3, 2))]


def _c(inner: int) -> list[nn.Block]:
    return [
        chain(_conv(192)),
        chain(_conv(inner), _conv(inner, _ROW), _conv(192, _COLUMN)),
        chain(_conv(inner), _conv(inner, _COLUMN), _conv(inner, _ROW), _conv(inner, _COLUMN), _conv(192, _ROW)),
        _averaged(192),
    ]


def _d() -> list[nn.Block]:
    return [
        chain(_conv(192), _conv(320, 3, 2)),
        chain(_conv(192), _conv(192, _ROW), _conv(192, _COLUMN), _conv(192, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _e() -> list[nn.Block]:
    def forked(*trunk: nn.Block) -> nn.Block:
        return chain(chain(*trunk), side_by_side(chain(_conv(384, (1, 3))), chain(_conv(384, (3, 1)))))

    return [chain(_conv(320)), forked(_conv(384)), forked(_conv(448), _conv(384, 3)), _averaged(192)]


def _mixed(name: str, branches: Callable[..., list[nn.Block]], *widths: int) -> nn.Block:
    module = HybridConcurrent(axis=1, prefix=f"{name}_")
    with module.name_scope():
        module.add(*branches(*widths))
    return module


class Inception3(Classifier):
    """Inception v3 without its auxiliary classifier. It takes images of 299 by 299."""

    def __init__(self, classes: int = 1000, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_conv(32, 3, 2), _conv(32, 3, padded=False), _conv(64, 3), nn.MaxPool2D(3, 2))
            add = self.features.add
            add(_conv(80), _conv(192, 3, padded=False), nn.MaxPool2D(3, 2))
            add(*[_mixed(f"A{n}", _a, pooled) for n, pooled in enumerate((32, 64, 64), 1)], _mixed("B", _b))
            add(*[_mixed(f"C{n}", _c, inner) for n, inner in enumerate((128, 160, 160, 192), 1)], _mixed("D", _d))
            add(_mixed("E1", _e), _mixed("E2", _e), nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def inception_v3(pretrained: bool = False, ctx: Contexts = None, root: Path | None = None, **kwargs: Any) -> Inception3:
    """Inception v3, for images of 299 by 299."""
    return with_weights(Inception3(**kwargs), "inceptionv3", pretrained, ctx, root)
