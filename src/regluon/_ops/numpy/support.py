"""What NumPy-mode operators share: promotion, and NumPy's way of naming axes."""

import functools

import numpy as np
import torch
from torch import Tensor

from ..._core.errors import ArgumentError, OutOfRangeError


class AxisError(OutOfRangeError, ArgumentError, np.exceptions.AxisError):
    """An axis does not exist. As in NumPy, that is both an IndexError and a ValueError."""


def promoted(*tensors: Tensor) -> list[Tensor]:
    """The tensors in their common dtype. An integer and a float give that float, as they did in MXNet."""
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    dtype = torch.int32 if dtype is torch.int16 else dtype  # from uint8 and int8; MXNet has no int16
    return [tensor if tensor.dtype is dtype else tensor.to(dtype) for tensor in tensors]


def floating(tensor: Tensor) -> Tensor:
    """The tensor itself, or as float32 if it holds integers or booleans."""
    return tensor if tensor.is_floating_point() else tensor.float()


def axis_of(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise AxisError(f"axis {axis} is out of bounds for an array with {rank} axes.")
    return axis % rank


def axes_of(axis: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front; None means all. Beware that torch reads () as all, and NumPy as none."""
    if axis is None:
        return tuple(range(rank))
    axes = tuple(axis_of(each, rank) for each in axis)
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"axis={axis} names an axis twice.")
    return axes


def lines_of(tensor: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """What a function along one axis works on. None flattens, and a scalar counts as a vector of one."""
    if axis is None or not tensor.ndim:
        return tensor.reshape(-1), axis_of(axis or 0, 1)
    return tensor, axis_of(axis, tensor.ndim)


def on_cpu(tensor: Tensor) -> np.ndarray:
    """The values, for NumPy to work out positions from. In shape inference they are zeros."""
    tensor = torch.zeros(tensor.shape, dtype=tensor.dtype) if tensor.is_meta else tensor.detach().cpu()
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy()
