"""Normalizations that keep no statistics between calls."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .registry import Attrs, operator
from .support import axis_of, expect_float

Results = Tensor | tuple[Tensor, Tensor, Tensor]


def _check_affine(data: Tensor, gamma: Tensor, beta: Tensor, size: int, each: str) -> None:
    expect_float("data", data)
    if gamma.shape != (size,) or beta.shape != (size,):
        name, given = ("gamma", gamma) if gamma.shape != (size,) else ("beta", beta)
        raise ArgumentError(f"{name} must have shape ({size},), an entry for each {each}, got {tuple(given.shape)}.")


def _with_statistics(attrs: Attrs) -> int:
    return 3 if attrs.output_mean_var else 1


@operator(
    "LayerNorm",
    outputs=_with_statistics,
    output_names=("output", "mean", "std"),
    shapes=lambda attrs, shape: dict.fromkeys(("gamma", "beta"), (shape[axis_of(attrs.axis, len(shape))],)),
    fixed=("output_mean_var",),
)
def layer_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> Results:
    """Standardize along one axis, then scale by gamma and add beta.
    `output_mean_var` adds the mean and sqrt(variance + eps), which pass no gradient."""
    axis = axis_of(axis, data.ndim)
    size, moved = data.shape[axis], axis != data.ndim - 1
    _check_affine(data, gamma, beta, size, "position on the normalized axis")
    output, mean, scale = torch.native_layer_norm(data.movedim(axis, -1) if moved else data, (size,), gamma, beta, eps)
    if moved:
        output = output.movedim(-1, axis)
    if not output_mean_var:
        return output
    mean, std = (x.movedim(-1, axis).to(data.dtype, copy=True) for x in (mean, scale.reciprocal()))
    return output, mean, std
