"""What the families have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TypeVar

from ...._core.errors import UsageError
from ...._formats.files import Path
from ... import nn
from ..._types import Contexts, Operand
from ...nn._containers import HybridConcurrent
from ..model_store import get_model_file

Net = TypeVar("Net", bound=nn.HybridBlock)
Spec = TypeVar("Spec")


class Classifier(nn.HybridBlock):
    """A network in two parts: `features`, and the `output` that turns them into a score for each class."""

    features: nn.HybridSequential
    output: nn.HybridBlock

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return self.output(self.features(x))


def chain(*blocks: nn.Block) -> nn.HybridSequential:
    """Blocks in a row, which adds nothing to their names."""
    row = nn.HybridSequential(prefix="")
    row.add(*blocks)
    return row


def side_by_side(*blocks: nn.Block) -> HybridConcurrent:
    """Blocks on one input, whose channels are joined. It adds nothing to their names."""
    branches = HybridConcurrent(axis=1, prefix="")
    branches.add(*blocks)
    return branches


def relu() -> nn.Activation:
    return nn.Activation("relu")


def stem(channels: int) -> list[nn.Block]:
    """The first layers of ResNet and DenseNet, which shrink an image to a quarter."""
    return [nn.Conv2D(channels, 7, 2, 3, use_bias=False), nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1)]


def of_depth(family: str, specs: Mapping[int, Spec], num_layers: int) -> Spec:
    if num_layers not in specs:
        raise UsageError(f"{family} comes with {', '.join(map(str, specs))} layers, got num_layers={num_layers!r}.")
    return specs[num_layers]


def with_weights(net: Net, name: str, pretrained: bool, ctx: Contexts, root: Path | None) -> Net:
    if pretrained:
        net.load_parameters(get_model_file(name, root), ctx=ctx)
    return net


def preset(name: str, getter: Callable[..., Net], *fixed: object, **options: object) -> Callable[..., Net]:
    """A family's function with its first arguments given, under a name of its own."""

    def function(*args: object, **kwargs: object) -> Net:
        return getter(*fixed, *args, **{**kwargs, **options})

    arguments = ", ".join([*map(repr, fixed), *(f"{key}={value!r}" for key, value in options.items())])
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = getter.__module__, f"`{getter.__name__}({arguments}, ...)`."
    return function
