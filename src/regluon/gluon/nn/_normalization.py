"""Layers that standardize their input, then scale it by `gamma` and shift it by `beta`.

Without `scale` or `center`, that parameter is not learned. `in_channels=0` is taken from the first input.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any, Unpack

from ..._core import checks
from ..._core.dtypes import DTypeLike, as_dtype, name_of
from .._block import Naming
from .._types import Init, Operand
from ..block import HybridBlock
from ..parameter import Parameter, ParameterDict


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]
    gamma: Parameter

    def _vector(self, name: str, size: int, init: Init, learned: bool, **options: Any) -> Parameter:
        shape, grad_req = (checks.count(self, "in_channels", size, least=0),), "write" if learned else "null"
        return self.params.get(name, shape=shape, init=init, grad_req=grad_req, allow_deferred_init=True, **options)

    def _shown(self) -> dict[str, object]:
        return {**self._kwargs, "in_channels": (self.gamma.shape or (0,))[0]}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._shown().items())})"


class _BatchNorm(_Normalization):
    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        running_mean_initializer: Init = "zeros",
        running_variance_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "axis": axis,
            "eps": checks.number(self, "epsilon", epsilon, least=0),
            "momentum": checks.usual(self, "momentum", momentum, 0, 1),
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        if in_channels:
            self.in_channels = in_channels
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale, differentiable=scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center, differentiable=center)
        statistic: dict[str, bool] = {"learned": False, "differentiable": False}
        self.running_mean = self._vector("running_mean", in_channels, running_mean_initializer, **statistic)
        self.running_var = self._vector("running_var", in_channels, running_variance_initializer, **statistic)

    def _shown(self) -> dict[str, object]:
        shown = super()._shown()
        return {**shown, "in_channels": shown["in_channels"] or None}

    def cast(self, dtype: DTypeLike) -> None:
        """Half precision is too coarse for running statistics, so it leaves the parameters in float32."""
        super().cast("float32" if name_of(as_dtype(dtype)) in ("float16", "bfloat16") else dtype)


class BatchNorm(_BatchNorm):
    """Standardizes each channel (along `axis`) over the batch, and keeps running statistics for prediction.

    They move as `running = momentum * running + (1 - momentum) * batch`.
    With `use_global_stats` they stay as they are, and serve in training too.
    """

    def hybrid_forward(
        self, F: ModuleType, x: Operand, gamma: Operand, beta: Operand, running_mean: Operand, running_var: Operand
    ) -> Operand:
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, **self._kwargs, name="fwd")


class BatchNormReLU(_BatchNorm):
    """BatchNorm, then relu."""

    def hybrid_forward(
        self, F: ModuleType, x: Operand, gamma: Operand, beta: Operand, running_mean: Operand, running_var: Operand
    ) -> Operand:
        return F.contrib.BatchNormWithReLU(x, gamma, beta, running_mean, running_var, **self._kwargs, name="fwd")


class InstanceNorm(_Normalization):
    """Standardizes each channel (along `axis`) of each sample by itself."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._epsilon = axis, checks.number(self, "epsilon", epsilon, least=0)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def _swapped(self, F: ModuleType, x: Operand) -> Operand:
        return x if self._axis == 1 else F.swapaxes(x, 1, self._axis)

    def hybrid_forward(self, F: ModuleType, x: Operand, gamma: Operand, beta: Operand) -> Operand:
        return self._swapped(F, F.InstanceNorm(self._swapped(F, x), gamma, beta, eps=self._epsilon, name="fwd"))


class LayerNorm(_Normalization):
    """Standardizes along `axis`, separately at every position on the other axes."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._axis, self._epsilon = axis, checks.number(self, "epsilon", epsilon, least=0)
        self._center, self._scale = center, scale
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: ModuleType, data: Operand, gamma: Operand, beta: Operand) -> Operand:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class GroupNorm(_Normalization):
    """Standardizes each of `num_groups` groups of channels of each sample. gamma and beta have an entry per group."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._num_groups = checks.count(self, "num_groups", num_groups)
        self._epsilon = checks.number(self, "epsilon", epsilon, least=0)
        self._center, self._scale = center, scale
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", num_groups, gamma_initializer, scale)
        self.beta = self._vector("beta", num_groups, beta_initializer, center)

    def _shown(self) -> dict[str, object]:
        return self._kwargs

    def hybrid_forward(self, F: ModuleType, data: Operand, gamma: Operand, beta: Operand) -> Operand:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)
