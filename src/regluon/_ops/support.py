"""Helpers that operator families share."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, OutOfRangeError
from .._core.late_errors import Complaint, refuse
from .._core.modes import state

_MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 1 << 42


def with_gradient(forward: Callable[..., Tensor], backward: Callable[..., Any]) -> Callable[..., Tensor]:
    """Give a function of tensors MXNet's gradient where torch's differs.

    `forward(*inputs, **options)` returns one tensor. `backward(grad, output, *inputs, **options)`
    returns a gradient for each input, or None. A gradient may keep the broadcast shape.
    Off the tape this is plain `forward`, because a torch Function costs several small operators.
    """

    class Rule(torch.autograd.Function):
        @staticmethod
        def forward(tape: Any, options: dict[str, Any], *inputs: Tensor) -> Tensor:
            output = forward(*inputs, **options)
            tape.options = options
            tape.save_for_backward(output, *inputs)
            return output

        @staticmethod
        def backward(tape: Any, *grads: Tensor) -> Any:
            result = backward(grads[0], *tape.saved_tensors, **tape.options)
            return (None, *result) if isinstance(result, (tuple, list)) else (None, result)

    def apply(*inputs: Tensor, **options: Any) -> Tensor:
        for tensor in inputs:
            if tensor.requires_grad:
                output: Tensor = Rule.apply(options, *inputs)
                return output
        return forward(*inputs, **options)

    return apply


_clamp = with_gradient(
    lambda data, low, high: data.clamp(low, high),
    lambda grad, output, data, low, high: grad.where((data >= low) & (data <= high), 0),
)


def clamped(data: Tensor, low: float = -math.inf, high: float = math.inf) -> Tensor:
    """`clamp` whose bounds pass the gradient, as MXNet's do. Whether torch's do depends on its release."""
    return _clamp(data, low=low, high=high)


def _scalar(value: float, dtype: torch.dtype) -> Tensor:
    exact = torch.int64 if isinstance(value, int) and abs(value) < 1 << 63 else torch.float64
    return torch.tensor(value, dtype=exact).to(dtype)


_remembered_scalar = functools.lru_cache(maxsize=512, typed=True)(_scalar)


def scalar_like(value: float, data: Tensor) -> Tensor:
    """A number in `data`'s dtype, as MXNet casts it. Torch also takes this faster than a Python number."""
    if value == 0 and math.copysign(1, value) < 0:  # a cache cannot tell the two zeros apart
        return _scalar(value, data.dtype)
    try:
        return _remembered_scalar(value, data.dtype)
    except TypeError:  # a size under torch.export has no hash
        return torch.scalar_tensor(value, dtype=data.dtype)


def widened(data: Tensor) -> Tensor:
    """16-bit floats as float32, which can hold their squares, their sums, and a position inside a large map."""
    return data.float() if data.itemsize < 4 else data


def axis_of(axis: int, rank: int, name: str = "axis") -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ArgumentError(f"{name}={axis} is out of range for {rank} axes; it must lie in [{-rank}, {rank - 1}].")
    return axis % rank


def expect_rank(name: str, tensor: Tensor, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        raise ArgumentError(f"{name} must have {' or '.join(map(str, ranks))} axes, got shape {tuple(tensor.shape)}.")


def expect_shape(name: str, tensor: Tensor, shape: Sequence[int]) -> None:
    if tensor.shape != tuple(shape):
        raise ArgumentError(f"{name} must have shape {tuple(shape)}, got {tuple(tensor.shape)}.")


def expect_float(name: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        raise ArgumentTypeError(f"{name} must be floating point, got {name_of(tensor.dtype)}. Use astype('float32').")


def expect_room(shape: Sequence[int], dtype: torch.dtype) -> None:
    """Refuse a shape that is negative, or too large for this machine, before the allocator sees it."""
    if torch.compiler.is_exporting():  # comparing symbolic sizes would become a condition of the program
        return
    if min(shape, default=0) < 0:
        raise ArgumentError(f"shape must not be negative, got {tuple(shape)}.")
    if state.most_elements is not None and math.prod(shape) > state.most_elements:
        raise MXNetError("the array is too large for a trial.")
    if (needed := math.prod(shape) * dtype.itemsize) > max(_MEMORY * 2, 1 << 38 if torch.version.cuda else 0):
        raise MXNetError(
            f"an array of shape {tuple(shape)} needs {needed / 2**30:,.0f} GiB, "
            f"and this machine has {_MEMORY / 2**30:,.0f} GiB. Check the shape."
        )


def has_values(tensor: Tensor) -> bool:
    """Whether a check may read a tensor. It may not in shape inference, nor under torch.export."""
    return not tensor.is_meta and not torch.compiler.is_exporting()


def as_indices(indices: Tensor, size: int, mode: Literal["clip", "wrap", "raise"]) -> Tensor:
    """Indices of any dtype, truncated to int64 and brought into an axis of `size` elements."""
    whole = indices.detach().long()
    if mode == "clip":
        return whole.clamp(0, size - 1)
    if mode == "raise":
        whole = in_range(whole, -size, size, lambda index: index_refused(index, size))
    return whole.remainder(size)


def index_refused(index: float, size: int) -> MXNetError:
    return OutOfRangeError(f"index {index} is out of range for an axis of size {size}.")


def in_range(whole: Tensor, start: int, stop: int, complaint: Complaint) -> Tensor:
    """Integers that must lie in [start, stop). On a GPU the error comes later, and until then they are clipped."""
    if not has_values(whole):
        return whole
    if whole.is_cpu:
        refuse((whole < start) | (whole >= stop), whole, complaint)
        return whole
    if whole.numel() and stop <= start:
        raise complaint(int(whole.max()))
    clipped = whole.clamp(start, stop - 1)
    refuse(clipped != whole, whole, complaint)
    return clipped
