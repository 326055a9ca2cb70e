"""Elementwise nonlinearities."""

from __future__ import annotations

from types import ModuleType
from typing import Unpack

from ... import initializer
from ..._core import checks
from .._block import Naming
from .._types import Init, Operand
from ..block import HybridBlock

ACTIVATIONS = ("relu", "sigmoid", "tanh", "softrelu", "softsign")


class Activation(HybridBlock):
    """One of the functions "relu", "sigmoid", "tanh", "softrelu" and "softsign"."""

    def __init__(self, activation: str, **kwargs: Unpack[Naming]) -> None:
        self._act_type = checks.choice(self, "activation", activation, ACTIVATIONS)
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.Activation(x, act_type=self._act_type, name="fwd")


def built_in_activation(layer: HybridBlock, activation: str | None) -> Activation | None:
    """The child that a layer's `activation` argument asks for."""
    if activation is None:
        return None
    with layer.name_scope():
        return Activation(activation, prefix=checks.choice(layer, "activation", activation, ACTIVATIONS) + "_")


class LeakyReLU(HybridBlock):
    """`x` where it is positive, else `alpha * x`."""

    def __init__(self, alpha: float, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self._alpha = checks.number(self, "alpha", alpha, least=0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")


class PReLU(HybridBlock):
    """A leaky rectifier that learns its slope: one for all, or one for each of `in_channels` along axis 1.

    With `in_channels=0` it takes the number of channels from its first input.
    """

    def __init__(
        self, alpha_initializer: Init = initializer.Constant(0.25), in_channels: int = 1, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(**kwargs)
        shape = (checks.count(self, "in_channels", in_channels, least=0),)
        self.alpha = self.params.get("alpha", shape=shape, init=alpha_initializer, allow_deferred_init=True)

    def hybrid_forward(self, F: ModuleType, x: Operand, alpha: Operand) -> Operand:
        return F.LeakyReLU(x, alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""

    def __init__(self, alpha: float = 1.0, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self._alpha = checks.number(self, "alpha", alpha)

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """An ELU scaled so that activations keep mean 0 and variance 1."""

    def __init__(self, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """`x` times the standard normal distribution function at `x`."""

    def __init__(self, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.LeakyReLU(x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self._beta = checks.number(self, "beta", beta)

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return x * F.sigmoid(x * self._beta, name="fwd")
