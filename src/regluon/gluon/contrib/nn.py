"""Layers with parallel branches, sub-pixel upsampling, and variants of BatchNorm and Embedding."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Unpack

from ... import ndarray
from ..._core import checks
from ..._core.dtypes import DTypeLike
from ...context import num_gpus
from ...ndarray import NDArray
from .._block import Naming
from .._types import Init, Operand
from ..block import HybridBlock
from ..nn import BatchNorm, Embedding, Sequential
from ..nn._containers import Chain, HybridConcurrent, Identity
from ..parameter import ParameterDict

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class Concurrent(Sequential):
    """Calls each of its blocks on the same input, and joins the results along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def _empty(self) -> Chain:
        return type(self)(self.axis, prefix=self._prefix)

    def forward(self, x: object) -> NDArray:
        return ndarray.concat(*[block(x) for block in self._children.values()], dim=self.axis)


class SparseEmbedding(Embedding):
    """An Embedding with `sparse_grad`, whose weight has the stype "row_sparse"."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad=True, **kwargs)
        self.weight._stype = "row_sparse"


class SyncBatchNorm(BatchNorm):
    """BatchNorm by the statistics of a batch that is split over workers, or over the contexts of one process.

    Contexts take part if `num_devices`, by default the number of GPUs, is above 1. Each then needs its own thread.
    """

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        running_mean_initializer: Init = "zeros",
        running_variance_initializer: Init = "ones",
        **kwargs: Unpack[Naming],
    ) -> None:
        initializers = beta_initializer, gamma_initializer, running_mean_initializer, running_variance_initializer
        super().__init__(1, momentum, epsilon, center, scale, use_global_stats, *initializers, in_channels, **kwargs)
        devices = max(num_gpus(), 1) if num_devices is None else checks.count(self, "num_devices", num_devices)
        del self._kwargs["axis"]
        self._kwargs.update(ndev=devices, key=self.prefix)

    def hybrid_forward(
        self, F: ModuleType, x: Operand, gamma: Operand, beta: Operand, running_mean: Operand, running_var: Operand
    ) -> Operand:
        kwargs = dict(self._kwargs)
        if kwargs["ndev"] > 1 and (self.gamma._arrays or self.gamma._deferred_init):
            kwargs["ndev"] = len(self.gamma.list_ctx())  # a worker may use just one of its machine's GPUs
        return F.contrib.SyncBatchNorm(x, gamma, beta, running_mean, running_var, **kwargs, name="fwd")


class _PixelShuffle(HybridBlock):
    _rank: int

    def __init__(self, factor: int | tuple[int, ...], **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self._factors = checks.counts(self, "factor", factor, self._rank)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        rank, factors = self._rank, self._factors
        x = F.reshape(x, (0, -4, -1, math.prod(factors), *[0] * rank))
        if rank == 3:  # MXNet transposes at most six axes, and must be able to run an export
            return self._axis_by_axis(F, x)
        if rank == 2:
            x = F.reshape(x, (0, 0, -4, *factors, 0, 0))
        size_then_factor = [axis for n in range(2, 2 + rank) for axis in (n + rank, n)]
        return F.reshape(F.transpose(x, (0, 1, *size_then_factor)), (0, 0, *[-3] * rank))

    def _axis_by_axis(self, F: ModuleType, x: Operand) -> Operand:
        """The axis of offsets moves right, and leaves one factor with each size that it passes."""
        for axis, factor in enumerate(self._factors, 2):
            x, before, after = F.swapaxes(x, axis, axis + 1), [0] * axis, [0] * (4 - axis)
            if after:
                x = F.reshape(x, (*before, 0, -4, factor, -1, *after))
            x = F.reshape(x, (*before, -3, *after, *after[:1]))
        return x


class PixelShuffle1D(_PixelShuffle):
    """Spreads channels along the width: (N, C * f, W) becomes (N, C, W * f)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Spreads channels over the image: (N, C * f1 * f2, H, W) becomes (N, C, H * f1, W * f2)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """Spreads channels over the volume: (N, C * f1 * f2 * f3, D, H, W) becomes (N, C, D * f1, H * f2, W * f3)."""

    _rank = 3
