"""Dense and embedding layers, dropout, and layers that only rearrange their input."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Unpack

from ..._core import checks
from ..._core.dtypes import DTypeLike
from .._block import Naming
from .._types import Init, Operand, Sizes
from ..block import HybridBlock
from ._activations import built_in_activation


class Dense(HybridBlock):
    """`activation(x @ weight.T + bias)`, with a weight of shape (units, in_units).

    With `flatten`, all axes after the first are the features; without, only the last.
    `in_units=0` takes their number from the first input.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_units: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        self._units = checks.count(self, "units", units)
        self._in_units = checks.count(self, "in_units", in_units, least=0)
        self._flatten = flatten
        get = functools.partial(self.params.get, dtype=dtype, allow_deferred_init=True)
        self.weight = get("weight", shape=(self._units, self._in_units), init=weight_initializer)
        self.bias = get("bias", shape=(self._units,), init=bias_initializer) if use_bias else None
        self.act = built_in_activation(self, activation)

    def __repr__(self) -> str:
        units, in_units = self.weight.shape or (0, 0)
        return f"{type(self).__name__}({in_units or None} -> {units}, {self.act or 'linear'})"

    def hybrid_forward(self, F: ModuleType, x: Operand, weight: Operand, bias: Operand | None = None) -> Operand:
        y = F.FullyConnected(
            x, weight, bias, num_hidden=self._units, no_bias=bias is None, flatten=self._flatten, name="fwd"
        )
        return y if self.act is None else self.act(y)


class Embedding(HybridBlock):
    """Replaces each index below `input_dim` by a learned vector of `output_dim` numbers.

    With `sparse_grad` the gradient is row-sparse, and most optimizers touch only the rows that were looked up.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        sparse_grad: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        shape = checks.count(self, "input_dim", input_dim), checks.count(self, "output_dim", output_dim)
        self._kwargs = {"input_dim": shape[0], "output_dim": shape[1], "dtype": dtype, "sparse_grad": sparse_grad}
        self.weight = self.params.get(
            "weight",
            shape=shape,
            init=weight_initializer,
            dtype=dtype,
            allow_deferred_init=True,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def __repr__(self) -> str:
        return type(self).__name__ + "({input_dim} -> {output_dim}, {dtype})".format_map(self._kwargs)

    def hybrid_forward(self, F: ModuleType, x: Operand, weight: Operand) -> Operand:
        return F.Embedding(x, weight, **self._kwargs, name="fwd")


class Dropout(HybridBlock):
    """While training, zeroes a share `rate` of the input and scales up the rest. One mask is shared along `axes`."""

    def __init__(self, rate: float, axes: Sizes = (), **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = checks.number(self, "rate", max(checks.number(self, "rate", rate), 0), 0, 1), axes

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        if not self._rate:
            return F.identity(x)
        return F.Dropout(x, p=self._rate, axes=self._axes, cudnn_off=False, name="fwd")


class Flatten(HybridBlock):
    """Merges all axes after the first."""

    def __init__(self, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)

    def __repr__(self) -> str:
        return type(self).__name__

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.Flatten(x)


class ReflectionPad2D(HybridBlock):
    """Extends (N, C, H, W) images by mirroring their borders.

    `padding` is one width for all four sides, or eight: before and after each axis, the first four being 0.
    """

    def __init__(self, padding: Sizes = 0, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        widths = checks.counts(self, "padding", padding, 8, least=0)
        self._padding = widths if hasattr(padding, "__len__") else (0, 0, 0, 0, *widths[4:])

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return F.pad(x, mode="reflect", pad_width=self._padding)
