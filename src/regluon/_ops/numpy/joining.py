"""NumPy-mode operators that join several arrays into one, and split one into several."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from .. import joining
from ..attributes import Shape
from ..registry import operator
from .support import axis_of, promoted


@operator("_npi_concatenate", count="num_args")
def concatenate(*data: Tensor, axis: int | None = 0) -> Tensor:
    """Join arrays along an axis; with None, flattened."""
    if axis is None:
        return torch.cat([part.reshape(-1) for part in promoted(*data)])
    axis = axis_of(axis, data[0].ndim)
    if len({(part.ndim, part.shape[:axis], part.shape[axis + 1 :]) for part in data}) > 1:
        raise ArgumentError(f"the arrays must have the same shape, except along axis {axis}.")
    return torch.cat(promoted(*data), axis)


@operator("_npi_stack", count="num_args")
def stack(*data: Tensor, axis: int = 0) -> Tensor:
    """Join arrays of one shape along a new axis."""
    return joining.stack(*promoted(*data), axis=axis_of(axis, data[0].ndim + 1), num_args=len(data))


def _define_stack(name: str, widen: Callable[[Tensor], Tensor], axis: int, doc: str) -> None:
    def function(*data: Tensor) -> Tensor:
        parts = [widen(part) for part in data]
        return concatenate(*parts, axis=min(axis, parts[0].ndim - 1))

    function.__doc__ = doc
    operator(f"_npi_{name}", count="num_args")(function)


_define_stack("vstack", torch.atleast_2d, 0, "Join arrays along the first axis. A vector counts as a row.")
_define_stack("hstack", torch.atleast_1d, 1, "Join arrays along the second axis, or vectors end to end.")
_define_stack("dstack", torch.atleast_3d, 2, "Join arrays along the third axis, which those with fewer gain.")
_define_stack(
    "column_stack",
    lambda part: part.reshape(part.numel(), 1) if part.ndim < 2 else part,
    1,
    "Join arrays along the second axis. A vector counts as a column.",
)

_SPLITS = {
    "outputs": lambda attrs: attrs.sections if attrs.sections > 0 else len(attrs.indices),
    "aliasing": True,
    "fixed": ("sections", "squeeze_axis"),
}


@operator("_npi_dsplit", **_SPLITS)
@operator("_npi_split", **_SPLITS)
def split(
    data: Tensor, *, indices: Shape, axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> Sequence[Tensor]:
    """Cut an axis into `sections` equal parts, or into slices that start at `indices`."""
    axis = axis_of(axis, data.ndim)
    if sections and data.shape[axis] % sections:
        raise ArgumentError(f"axis {axis} has size {data.shape[axis]}, no multiple of {sections}. Use array_split.")
    if sections or squeeze_axis:
        return joining.split_at(data, indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections)
    return data.tensor_split(indices, axis)[1:]


@operator("_npi_hsplit", **_SPLITS)
def hsplit(
    data: Tensor, *, indices: Shape, axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> Sequence[Tensor]:
    """split, which cuts a vector's only axis whatever `axis` says."""
    return split(data, indices=indices, axis=axis * (data.ndim > 1), squeeze_axis=squeeze_axis, sections=sections)
