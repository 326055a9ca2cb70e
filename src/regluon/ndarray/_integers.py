"""Gradients of integer and boolean arrays, which MXNet had and torch's tape has not.

Such an array gets a `_proxy`: a float tensor that takes its place on the tape. Only the proxy's gradient counts, and
it is cut to the array's dtype on its way. So a cast to integers and back passes gradients on, as it did in MXNet.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .._ops.registry import Operator

if TYPE_CHECKING:
    from ._array import NDArray

Kernel = Callable[[Sequence[Tensor | None]], Tensor | Sequence[Tensor]]


def _wide(like: Tensor) -> torch.dtype:
    return torch.float32 if like.is_mps else torch.float64


class _InPlaceOf(torch.autograd.Function):
    """The present values of an integer array as floats, whose gradient goes to its proxy."""

    @staticmethod
    def forward(tape: Any, proxy: Tensor, values: Tensor) -> Tensor:
        tape.dtypes = values.dtype, proxy.dtype
        return values.to(_wide(values))

    @staticmethod
    def backward(tape: Any, grad: Tensor) -> tuple[Tensor, None]:
        own, proxys = tape.dtypes
        return grad.to_dense().to(own).to(proxys), None


def new_proxy(values: Tensor) -> Tensor:
    """For an array that asks for its gradient. It takes no memory."""
    return values.new_zeros((), dtype=_wide(values)).expand(values.shape).requires_grad_()


def as_floats(array: NDArray) -> Tensor:
    """What stands on the tape for an array that has a proxy."""
    floats: Tensor = _InPlaceOf.apply(array._proxy, array._data)
    return floats


def follow_cast(source: NDArray, result: NDArray) -> None:
    if source._proxy is None:
        if source._tracked.requires_grad and not result._data.is_floating_point():
            result._proxy = source._tracked
    elif result._data.is_floating_point():
        result._tracked = as_floats(source).to(result._data.dtype, copy=True)
        result._data = result._tracked.detach()
    else:
        result._proxy = as_floats(source)


def follow(op: Operator, kernel: Kernel, inputs: Sequence[NDArray | None], results: Sequence[NDArray]) -> None:
    """Give an operator's integer results their proxies, by running its kernel once more on floats."""
    dtype = results[0]._data.dtype
    if dtype.is_floating_point or op.opaque or op.random or (op.writes and op.name != "assign"):
        return
    floats: list[Tensor | None] = []
    for position, x in enumerate(inputs):
        is_index = not op.numpy and op.input_name(position) in op.free_dtype and op.name not in ("assign", "_copyto")
        if x is None or is_index or x._data.dtype is not dtype:
            floats.append(None if x is None else x._data)
        else:
            floats.append(x._data.to(_wide(x._data)) if x._proxy is None else as_floats(x))
    if not any(x is not None and x.requires_grad for x in floats):
        return
    try:
        found = kernel(floats)
    except (RuntimeError, TypeError):  # it is for integers alone, as bitwise operators are, and has no gradient
        return
    for result, proxy in zip(results, [found] if isinstance(found, Tensor) else found, strict=True):
        if proxy.requires_grad:
            result._proxy = proxy.reshape(result._data.shape)
