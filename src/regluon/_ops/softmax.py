"""Softmax and its relatives."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, OutOfRangeError
from .registry import AnyTensor, Attrs, operator
from .support import axis_of, expect_float, expect_rank, expect_shape, in_range, with_gradient

Kernel = Callable[[Tensor, int], Tensor]


def _normalize(kernel: Kernel, data: Tensor, axis: int, temperature: float | None, dtype: torch.dtype | None) -> Tensor:
    expect_float("data", data)
    axis = axis_of(axis, data.ndim)
    if dtype is None:
        if temperature is None or temperature == 1:
            return kernel(data, axis)
        dtype = data.dtype
    elif not dtype.is_floating_point:
        raise ArgumentError(f"dtype must be floating point, got {name_of(dtype)}.")
    data = data.to(torch.float64 if torch.float64 in (dtype, data.dtype) else torch.float32)
    if temperature == 0:
        raise ArgumentError("temperature must not be 0.")
    return kernel(data if temperature is None else data / temperature, axis).to(dtype)


def _row_shape(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    axis = axis_of(axis, len(shape))
    return (*shape[:axis], *shape[axis + 1 :]) or (1,)


def _masked_softmax(data: Tensor, axis: int, length: Tensor) -> Tensor:
    expect_shape("length", length, _row_shape(data.shape, axis))
    length = length.detach().long().unsqueeze(axis) if data.ndim > 1 else length.detach().long()
    positions = torch.arange(data.shape[axis], device=data.device).reshape(-1, *(1,) * (data.ndim - axis - 1))
    # An empty row is filled with zeros rather than -inf, which would make it and its gradient NaN.
    filled = length > 0
    filler = torch.where(filled, -torch.inf, 0.0).to(data.dtype)
    return torch.where(positions < length, data, filler).softmax(axis) * filled.to(data.dtype)


def _length_shape(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return {"length": _row_shape(shape, attrs.axis)}


@operator("softmax", uses=lambda attrs: ("length",) if attrs.use_length else (), shapes=_length_shape)
def softmax(
    data: Tensor,
    length: AnyTensor | None = None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """exp(data / temperature), scaled to sum to 1 along an axis. With `use_length` each row
    has only `length` entries, and zeros after them."""
    if length is None:
        return _normalize(torch.softmax, data, axis, temperature, dtype)
    return _normalize(lambda rows, along: _masked_softmax(rows, along, length), data, axis, temperature, dtype)


def _refuse_length(use_length: bool | None) -> None:
    if use_length:
        raise ArgumentError("use_length=True is only for softmax, which has a length input.")


def _drop_vanishing(grads: tuple[Tensor | None, ...], _: object) -> tuple[Tensor | None, ...]:
    return tuple(None if grad is None else grad.hardshrink(1e-24) for grad in grads)


def _log_softmax(data: Tensor, axis: int) -> Tensor:
    """A confidently classified example has a gradient near float32's smallest numbers. Every layer below would then
    multiply subnormals, which takes a CPU twenty times as long; so what can change no weight becomes zero."""
    output = data.log_softmax(axis)
    if output.grad_fn is not None and data.dtype is torch.float32 and data.is_cpu:
        output.grad_fn.register_hook(_drop_vanishing)
    return output


@operator("log_softmax")
def log_softmax(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """The logarithm of softmax, without its overflow."""
    _refuse_length(use_length)
    return _normalize(_log_softmax, data, axis, temperature, dtype)


@operator("softmin")
def softmin(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """softmax(-data)."""
    _refuse_length(use_length)
    return _normalize(torch.softmax, -data, axis, temperature, dtype)


@operator("SoftmaxActivation")
def softmax_activation(data: Tensor, *, mode: Literal["instance", "channel"] = "instance") -> Tensor:
    """Softmax over the last axis, or over the channels at each position."""
    expect_float("data", data)
    if mode == "instance":
        return data.softmax(-1)
    if data.ndim < 2:
        raise ArgumentError("data must have a channel axis for mode='channel'.")
    return data.softmax(1)


def _cross_entropy(data: Tensor, classes: Tensor) -> Tensor:
    return data.log_softmax(1).gather(1, classes).clamp_(min=math.log(1e-8)).sum().neg_().reshape(1)


def _cross_entropy_backward(grad: Tensor, output: Tensor, data: Tensor, classes: Tensor) -> tuple[Tensor, None]:
    return data.softmax(1).scatter_add(1, classes, data.new_full(classes.shape, -1.0)) * grad, None


_capped_cross_entropy = with_gradient(_cross_entropy, _cross_entropy_backward)


@operator("softmax_cross_entropy", shapes=lambda attrs, shape: {"label": shape[:1]}, checks_values=True)
def softmax_cross_entropy(data: Tensor, label: AnyTensor) -> Tensor:
    """The cross entropy between the softmax of each row and its class, summed over the rows.
    A probability counts as at least 1e-8 in the value, but not in the gradient."""
    expect_float("data", data)
    expect_rank("data", data, 2)
    expect_shape("label", label, data.shape[:1])
    classes, count = label.detach().long(), data.shape[1]
    classes = in_range(
        classes, 0, count, lambda got: OutOfRangeError(f"label must lie in [0, {count - 1}], got {got}.")
    )
    return _capped_cross_entropy(data, classes.unsqueeze(1))
