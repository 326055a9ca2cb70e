"""Layers whose weight is one matrix."""

import math

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError, MistakeWarning, warn
from .registry import SHARED, AnyTensor, Attrs, operator
from .sparse import takes_sparse_gradient
from .support import as_indices, expect_float, expect_shape, has_values


def bias_unless_disabled(attrs: Attrs) -> tuple[str, ...]:
    return () if attrs.no_bias else ("bias",)


BIAS_ADVICE = {"bias": "Pass bias=, or no_bias=True."}


def _dense_shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    features = math.prod(shape[1:]) if attrs.flatten else shape[-1]
    return {"weight": (attrs.num_hidden, features), "bias": (attrs.num_hidden,)}


@operator("FullyConnected", uses=bias_unless_disabled, shapes=_dense_shapes, advice=BIAS_ADVICE)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Tensor:
    """data times the transposed weight, plus bias. With `flatten` all axes but the first form the features;
    without it the last axis does."""
    if flatten and data.ndim != 2:
        data = data.flatten(1) if data.ndim > 2 else data.reshape(-1, 1)
    features = data.shape[-1]
    if weight.shape != (num_hidden, features):
        fits_others = weight.ndim == 2 and len(weight) == num_hidden
        advice = f" This weight is for data with {weight.shape[1]} features." if fits_others else ""
        raise ArgumentError(
            f"weight must have shape {(num_hidden, features)} for num_hidden={num_hidden} and data with "
            f"{features} features{' after flattening' if flatten else ''}, got {tuple(weight.shape)}.{advice}"
        )
    if bias is not None and bias.shape != (num_hidden,):
        expect_shape("bias", bias, (num_hidden,))
    expect_float("data", data)
    return functional.linear(data, weight, bias)


def _mention_indices_beyond(data: Tensor, input_dim: int) -> None:
    if data.dtype is not torch.bool and data.detach().max().item() >= input_dim:
        warn(
            f"Embedding: an index lies beyond input_dim={input_dim}, and gets the last row. "
            "input_dim must be larger than every index.",
            MistakeWarning,
        )


@operator(
    "Embedding",
    shapes=lambda attrs, shape: {"weight": (attrs.input_dim, attrs.output_dim)},
    dtypes=[SHARED],
    usual_dtypes=lambda attrs, ids: {"weight": attrs.dtype},
)
def embedding(
    data: AnyTensor,
    weight: Tensor,
    *,
    input_dim: int,
    output_dim: int,
    dtype: torch.dtype = torch.float32,
    sparse_grad: bool = False,
) -> Tensor:
    """The row of weight for each index, clipped into range. `dtype` is that of a weight not yet created.
    With `sparse_grad`, the gradient of weight is computed for those rows alone."""
    if weight.shape != (input_dim, output_dim):
        raise ArgumentError(
            f"weight must have shape (input_dim, output_dim) = {(input_dim, output_dim)}, got {tuple(weight.shape)}."
        )
    if data.is_cpu and data.numel() and has_values(data) and not torch.compiler.is_compiling():
        _mention_indices_beyond(data, input_dim)
    sparse = sparse_grad and takes_sparse_gradient(weight)
    return torch.embedding(weight, as_indices(data, input_dim, "clip"), -1, False, sparse)
