"""Operators that make arrays out of attributes, or out of another array's shape."""

import math

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import moved, tensor_on
from .attributes import Number, Shape
from .registry import SHARED, Env, operator
from .support import axis_of, expect_room, scalar_like


def _filled(shape: Shape, value: float, dtype: torch.dtype, env: Env) -> Tensor:
    shape = shape or (1,)
    expect_room(shape, dtype)
    result = torch.empty(shape, dtype=dtype, device=env.device)
    return result.fill_(scalar_like(value, result))


@operator("_zeros", "_zeros_without_dtype", unsized=True)
def zeros(*, shape: Shape = (), dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An array of zeros."""
    return _filled(shape, 0, dtype, env)


@operator("_ones", unsized=True)
def ones(*, shape: Shape = (), dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An array of ones."""
    return _filled(shape, 1, dtype, env)


@operator("_full", unsized=True)
def full(*, shape: Shape = (), dtype: torch.dtype = torch.float32, value: Number, env: Env) -> Tensor:
    """An array with one value everywhere."""
    return _filled(shape, value, dtype, env)


@operator("zeros_like", elementwise=True, unlisted=("dtype",), lenient=True, dtypes=[SHARED])
def zeros_like(data: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    """Zeros with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
    return torch.zeros_like(data)


@operator("ones_like", elementwise=True, unlisted=("dtype",), lenient=True, dtypes=[SHARED])
def ones_like(data: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    """Ones with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
    return torch.ones_like(data)


def _steps(count: int, start: float, step: float, repeat: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    if repeat < 1:
        raise ArgumentError(f"repeat must be at least 1, got {repeat}.")
    expect_room((count,), dtype)
    is_apples = device.type == "mps" and dtype is not torch.float64  # it has no float64 to compute in
    if is_apples and dtype.is_floating_point and (start % 1 or step % 1):
        return moved(_steps(count, start, step, repeat, dtype, torch.device("cpu")), device)
    positions = torch.arange(count, device=device)
    if repeat > 1:
        positions = positions.div_(repeat, rounding_mode="floor")
    if not dtype.is_floating_point or (is_apples and abs(start) + abs(step) * count < 2**53):
        return positions.mul_(int(step)).add_(int(start)).to(dtype)
    return positions.double().mul_(step).add_(start).to(dtype)


@operator("_arange")
def arange(
    *,
    start: Number,
    stop: Number | None = None,
    step: Number = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: torch.dtype = torch.float32,
    env: Env,
) -> Tensor:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start);
    or, with `infer_range`, as many from start as the result's consumer needs."""
    if stop is None:
        start, stop = 0, start
    if step == 0 or not all(isinstance(x, torch.SymInt) or math.isfinite(x) for x in (start, stop, step)):
        raise ArgumentError(f"start, stop and step must be finite and step nonzero, got {start}, {stop} and {step}.")
    return _steps(max(0, math.ceil((stop - start) / step)) * repeat, start, step, repeat, dtype, env.device)


@operator("_contrib_arange_like", ctx_before="axis")
def arange_like(
    data: Tensor, *, start: Number = 0.0, step: Number = 1.0, repeat: int = 1, axis: int | None = None
) -> Tensor:
    """Evenly spaced values in data's shape, or as many as data has along `axis`."""
    shape = data.shape if axis is None else (data.shape[axis_of(axis, data.ndim)],)
    return _steps(math.prod(shape), start, step, repeat, data.dtype, data.device).reshape(shape)


@operator("_linspace")
def linspace(
    *, start: float, stop: float, num: int, endpoint: bool = True, dtype: torch.dtype = torch.float32, env: Env
) -> Tensor:
    """`num` evenly spaced values from start to stop, which is among them if `endpoint`."""
    if num < 0:
        raise ArgumentError(f"num must not be negative, got {num}.")
    gaps = num - 1 if endpoint else num
    step = (stop - start) / gaps if gaps > 0 else 0.0
    return _steps(num, start, step, 1, torch.float64, env.device).to(dtype)


@operator("_eye")
def eye(*, N: int, M: int = 0, k: int = 0, dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
    result = _filled((N, M or N), 0, dtype, env)
    result.diagonal(k).fill_(1)
    return result


@operator("shape_array", dtypes=[torch.int64])
def shape_array(data: Tensor) -> Tensor:
    """data's shape, as an int64 array."""
    return tensor_on(data.device, data.shape, torch.int64)


@operator("size_array", dtypes=[torch.int64])
def size_array(data: Tensor) -> Tensor:
    """The number of data's elements, as an int64 array of one."""
    return tensor_on(data.device, [data.numel()])
