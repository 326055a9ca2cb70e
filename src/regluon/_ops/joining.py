"""Operators that join several arrays into one, and split one into several."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .registry import Attrs, operator
from .support import axis_of


def expect_count(name: str, count: int, arrays: Sequence[Tensor]) -> None:
    if count != len(arrays):
        raise ArgumentError(f"{name}={count}, but {len(arrays)} arrays were given.")


def _expect_alike(arrays: Sequence[Tensor], except_along: int | None = None) -> None:
    first = arrays[0].shape
    for position, array in enumerate(arrays):
        shape = array.shape
        if shape != first and (
            len(shape) != len(first) or any(shape[n] != first[n] for n in range(len(first)) if n != except_along)
        ):
            leeway = "" if except_along is None else f" except along dim={except_along}"
            raise ArgumentError(
                f"the inputs must have the same shape{leeway}, "
                f"but input 0 has {tuple(first)} and input {position} has {tuple(shape)}."
            )


def _concat_shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, Any]:
    sizes = list(shape)
    sizes[attrs.dim] = 0
    return {"data": tuple(sizes)}


@operator("_rnn_param_concat", count="num_args", shapes=_concat_shapes, fixed=("num_args",))
@operator("Concat", "concat", count="num_args", shapes=_concat_shapes, fixed=("num_args",))
def concat(*data: Tensor, num_args: int, dim: int = 1) -> Tensor:
    """Join arrays along the existing axis `dim`."""
    if num_args != len(data):
        expect_count("num_args", num_args, data)
    try:
        return torch.cat(data, dim)
    except (RuntimeError, IndexError):
        _expect_alike(data, axis_of(dim, data[0].ndim, "dim"))
        raise


@operator("stack", count="num_args", shapes=lambda attrs, shape: {"data": shape}, fixed=("num_args",))
def stack(*data: Tensor, axis: int = 0, num_args: int) -> Tensor:
    """Join arrays of one shape along a new axis."""
    expect_count("num_args", num_args, data)
    try:
        return torch.stack(data, axis)
    except (RuntimeError, IndexError):
        axis_of(axis, data[0].ndim + 1)
        _expect_alike(data)
        raise


@operator("add_n", "ElementWiseSum", count="num_args", shapes=lambda attrs, shape: {"args": shape}, elementwise=True)
def add_n(*args: Tensor) -> Tensor:
    """The sum of arrays of one shape."""
    if len(args) == 1:
        return args[0].clone()
    _expect_alike(args)
    total = args[0] + args[1]
    for array in args[2:]:
        total += array
    return total


def _equal_parts(data: Tensor, name: str, count: int, axis: int, squeeze_axis: bool) -> Sequence[Tensor]:
    size = data.shape[axis_of(axis, data.ndim)]
    if count < 1 or size % count:
        raise ArgumentError(f"axis {axis} has size {size}, which {name}={count} does not divide into equal parts.")
    if not squeeze_axis:
        return data.chunk(count, axis)
    if size != count:
        raise ArgumentError(f"squeeze_axis needs parts of size 1, but axis {axis} has size {size} and {name}={count}.")
    return data.unbind(axis)


@operator(
    "SliceChannel",
    "split",
    outputs=lambda attrs: attrs.num_outputs,
    aliasing=True,
    fixed=("num_outputs", "squeeze_axis"),
)
def split(data: Tensor, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> Sequence[Tensor]:
    """Cut an axis into equal parts. If they have size 1, `squeeze_axis` drops that axis."""
    return _equal_parts(data, "num_outputs", num_outputs, axis, squeeze_axis)
