"""NumPy-mode operators that make arrays."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from .. import creation
from ..attributes import Number, Shape
from ..registry import Env, operator
from ..support import expect_room, scalar_like

operator("_npi_arange")(creation.arange)


@operator("_npi_zeros")
def zeros(*, shape: Shape = (), dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An array of zeros."""
    expect_room(shape, dtype)
    return torch.zeros(shape, dtype=dtype, device=env.device)


@operator("_npi_ones")
def ones(*, shape: Shape = (), dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An array of ones."""
    return full(shape=shape, dtype=dtype, value=1, env=env)


@operator("_npi_full")
def full(*, shape: Shape = (), dtype: torch.dtype = torch.float32, value: Number, env: Env) -> Tensor:
    """An array with one value everywhere."""
    result = creation.full(shape=shape, dtype=dtype, value=value, env=env)
    return result if shape else result.reshape(())


@operator("_npi_full_like", elementwise=True)
def full_like(a: Tensor, *, fill_value: Number, dtype: torch.dtype | None = None) -> Tensor:
    """An array of a's shape with one value everywhere."""
    result = a.new_empty(a.shape, dtype=dtype)
    return result.fill_(scalar_like(fill_value, result))


@operator("_npi_empty_like_fallback")
def empty_like(
    prototype: Tensor,
    *,
    dtype: torch.dtype | None,
    order: Literal["C"],
    subok: bool,
    shape: Shape | None,
) -> Tensor:
    """Zeros of another array's dtype and shape, unless those are given. There are no subclasses to keep."""
    expect_room(shape or (), dtype or prototype.dtype)
    return prototype.new_zeros(prototype.shape if shape is None else shape, dtype=dtype)


@operator("_npi_linspace")
def linspace(
    *, start: float, stop: float, num: int, endpoint: bool = True, dtype: torch.dtype = torch.float32, env: Env
) -> Tensor:
    """`num` evenly spaced values from start to stop, which is among them if `endpoint`."""
    values = creation.linspace(start=start, stop=stop, num=num, endpoint=endpoint, dtype=torch.float64, env=env)
    if endpoint and num > 1:
        values[-1] = stop
    return values.to(dtype)


@operator("_npi_logspace")
def logspace(
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: torch.dtype = torch.float32,
    env: Env,
) -> Tensor:
    """`base` to evenly spaced powers."""
    powers = linspace(start=start, stop=stop, num=num, endpoint=endpoint, dtype=torch.float64, env=env)
    return torch.pow(base, powers).to(dtype)


@operator("_npi_eye")
def eye(*, N: int, M: int | None = None, k: int = 0, dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An N by M matrix with ones on the k-th diagonal."""
    if M == 0:  # which the classic operator reads as square
        return zeros(shape=(N, 0), dtype=dtype, env=env)
    return creation.eye(N=N, M=M or N, k=k, dtype=dtype, env=env)


@operator("_npi_identity")
def identity(*, shape: Shape, dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """The identity matrix of a square shape."""
    return eye(N=shape[0], M=shape[-1], dtype=dtype, env=env)


@operator("_npi_indices")
def indices(*, dimensions: Shape, dtype: torch.dtype = torch.int32, env: Env) -> Tensor:
    """The coordinates of a grid's points, with a row for each axis."""
    result = zeros(shape=(len(dimensions), *dimensions), dtype=dtype, env=env)
    for axis, size in enumerate(dimensions):
        result[axis].movedim(axis, -1).copy_(torch.arange(size, device=env.device))
    return result


@operator("_npi_diag_indices_from")
def diag_indices_from(data: Tensor) -> Tensor:
    """The coordinates of the main diagonal, with a row for each axis."""
    if data.ndim < 2 or len(set(data.shape)) > 1:
        raise ArgumentError("the array must have two axes or more, all of one size.")
    return torch.arange(len(data), device=data.device).repeat(data.ndim, 1)


def _define_window(name: str, kernel: Callable[..., Any]) -> None:
    def window(*, M: int, dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
        expect_room((max(M, 0),), torch.float64)
        values: Tensor = kernel(max(M, 0), periodic=False, dtype=torch.float64, device=env.device)
        return values.to(dtype)

    window.__doc__ = f"The {name.title()} window of M points."
    operator(f"_npi_{name}")(window)


_define_window("hanning", torch.hann_window)
_define_window("hamming", torch.hamming_window)
_define_window("blackman", torch.blackman_window)
