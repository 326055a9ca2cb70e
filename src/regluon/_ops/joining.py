"""Operators that join several arrays into one, and split one into several."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import operator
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


@operator("_rnn_param_concat", count="num_args", fixed=("num_args",))
@operator("Concat", "concat", count="num_args", fixed=("num_args",))
def concat(*data: Tensor, num_args: int, dim: int = 1) -> Tensor:
    """Join arrays along the existing axis `dim`."""
    if num_args != len(data):
        expect_count("num_args", num_args, data)
    try:
        return torch.cat(data, dim)
    except (RuntimeError, IndexError):
        _expect_alike(data, axis_of(dim, data[0].ndim, "dim"))
        raise


@operator("stack", count="num_args", fixed=("num_args",))
def stack(*data: Tensor, axis: int = 0, num_args: int) -> Tensor:
    """Join arrays of one shape along a new axis."""
    expect_count("num_args", num_args, data)
    try:
        return torch.stack(data, axis)
    except (RuntimeError, IndexError):
        axis_of(axis, data[0].ndim + 1)
        _expect_alike(data)
        raise


@operator("add_n", "ElementWiseSum", count="num_args", elementwise=True)
def add_n(*args: Tensor) -> Tensor:
    """The sum of arrays of one shape."""
    if len(args) == 1:
        return args[0].clone()
    _expect_alike(args)
    total = args[0] + args[1]
    for array in args[2:]:
        total += array
    return total


@operator(
    "SliceChannel",
    "split",
    outputs=lambda attrs: attrs.num_outputs,
    output_names=lambda attrs: [f"output{index}" for index in range(attrs.num_outputs)],  # numbered even if alone
    aliasing=True,
    fixed=("num_outputs", "squeeze_axis"),
)
def split(data: Tensor, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> Sequence[Tensor]:
    """Cut an axis into equal parts. If they have size 1, `squeeze_axis` drops that axis."""
    size = data.shape[axis_of(axis, data.ndim)]
    if num_outputs < 1 or size % num_outputs:
        raise ArgumentError(f"axis {axis} has size {size}, which num_outputs={num_outputs} does not divide equally.")
    if not squeeze_axis:
        return data.chunk(num_outputs, axis)
    if size != num_outputs:
        raise ArgumentError(f"squeeze_axis needs num_outputs={size}, the size of axis {axis}, got {num_outputs}.")
    return data.unbind(axis)


@operator(
    "_split_v2",
    outputs=lambda attrs: attrs.sections if attrs.sections > 0 else len(attrs.indices),
    aliasing=True,
    fixed=("sections", "squeeze_axis"),
)
def split_at(
    data: Tensor, *, indices: Shape, axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> Sequence[Tensor]:
    """Cut an axis into `sections` parts that are as equal as can be, or else into parts that start at `indices`."""
    size = data.shape[axis_of(axis, data.ndim)]
    if sections > 0:
        each, longer = divmod(size, sections)
        lengths = [each + 1] * longer + [each] * (sections - longer)
    elif not indices:
        raise ArgumentError(f"sections must be positive unless indices are given, got {sections}.")
    else:
        lengths = [stop - start for start, stop in itertools.pairwise((*indices, size))]
        if indices[0] or min(lengths) < 0:
            raise ArgumentError(
                f"the parts must start in order from 0 to {size}, the size of axis {axis}; got {indices}."
            )
    if not squeeze_axis:
        return data.split_with_sizes(lengths, axis)
    if set(lengths) != {1}:
        raise ArgumentError(f"squeeze_axis needs parts of size 1, but axis {axis} is cut into {tuple(lengths)}.")
    return data.unbind(axis)
