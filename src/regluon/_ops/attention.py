"""The matrix products of multi-head attention, on projections laid out as (length, batch, heads * parts * size)."""

import math

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .registry import operator
from .support import expect_float, expect_rank, expect_shape, scalar_like


@operator("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: Tensor) -> Tensor:
    """Divide by the square root of the last axis's size. For integers the root and the quotient are truncated."""
    root = scalar_like(math.sqrt(data.shape[-1]), data)
    return data / root if data.is_floating_point() else torch.div(data, root, rounding_mode="trunc")


def by_head(name: str, projections: Tensor, heads: int, parts: int) -> Tensor:
    """A view with the axes (parts, batch * heads, length, size)."""
    expect_float(name, projections)
    expect_rank(name, projections, 3)
    length, batch, width = projections.shape
    if heads < 1 or width % (heads * parts):
        raise ArgumentError(
            f"the last axis of {name}, {width}, must be a multiple of {parts} * heads, with heads={heads}."
        )
    return projections.reshape(length, batch * heads, parts, width // (heads * parts)).permute(2, 1, 0, 3)


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return torch.baddbmm(queries.new_zeros(()), queries, keys.mT, beta=0, alpha=1 / math.sqrt(queries.shape[2]))


def _weighted(values: Tensor, attention: Tensor, heads: int) -> Tensor:
    rows, length, size = values.shape
    expect_rank("attention", attention, 3)
    expect_shape("attention", attention, (rows, attention.shape[1], length))
    return torch.bmm(attention, values).transpose(0, 1).reshape(attention.shape[1], rows // heads, heads * size)


@operator("_contrib_interleaved_matmul_selfatt_qk")
def self_attention_scores(queries_keys_values: Tensor, *, heads: int) -> Tensor:
    """Each query's dot product with each key, over the root of their size: (batch * heads, length, length)."""
    queries, keys, _ = by_head("queries_keys_values", queries_keys_values, heads, 3).unbind()
    return _scores(queries, keys)


@operator("_contrib_interleaved_matmul_selfatt_valatt")
def self_attention_values(queries_keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """The values, weighted by attention: (length, batch, heads * size)."""
    return _weighted(by_head("queries_keys_values", queries_keys_values, heads, 3)[2], attention, heads)


@operator("_contrib_interleaved_matmul_encdec_qk")
def cross_attention_scores(queries: Tensor, keys_values: Tensor, *, heads: int) -> Tensor:
    """Each query's dot product with each key, over the root of their size: (batch * heads, queries, keys)."""
    asked, keys = by_head("queries", queries, heads, 1).squeeze(0), by_head("keys_values", keys_values, heads, 2)[0]
    expect_shape("keys_values", keys_values, (keys_values.shape[0], queries.shape[1], 2 * queries.shape[2]))
    return _scores(asked, keys)


@operator("_contrib_interleaved_matmul_encdec_valatt")
def cross_attention_values(keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """The values, weighted by attention: (queries, batch, heads * size)."""
    return _weighted(by_head("keys_values", keys_values, heads, 2)[1], attention, heads)
