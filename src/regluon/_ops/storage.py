"""Operators that exist for the sake of sparse arrays, with their meaning for dense ones."""

from typing import Literal

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from . import arithmetic, dense, step_rules  # noqa: F401  (they define the operators that are borrowed below)
from .registry import OPERATORS, SHARED, AnyTensor, operator
from .support import axis_of, expect_rank, in_range
from .update_rules import traits, update


@operator("cast_storage", elementwise=True, aliasing=True)
def cast_storage(data: Tensor, *, stype: Literal["csr", "default", "row_sparse"]) -> Tensor:
    """A copy with the storage type `stype`."""
    return data


@operator("_sparse_retain", checks_values=True)
def retain(data: Tensor, indices: AnyTensor) -> Tensor:
    """data with only the rows that `indices` name. The others are zero."""
    kept = torch.zeros(len(data), dtype=torch.bool, device=data.device).index_fill(0, row_ids(indices, len(data)), True)
    return data.masked_fill(~kept.view(-1, *[1] * (data.ndim - 1)), 0)


def row_ids(indices: Tensor, count: int) -> Tensor:
    """Numbers of rows, of any dtype and shape, as a list of int64."""
    rows = indices.detach().reshape(-1).long()
    return in_range(rows, 0, count, lambda row: ArgumentError(f"row {row} is out of range for {count} rows."))


@operator("_contrib_getnnz", fixed=("axis",), dtypes=[torch.int64])
def getnnz(data: Tensor, *, axis: int | None = None) -> Tensor:
    """How many values a matrix stores, in all or along `axis`. For a dense one, how many are not zero."""
    expect_rank("data", data, 2)
    return data.ne(0).sum(None if axis is None else axis_of(axis, 2))


@operator("_sparse_adagrad_update", **traits("history", grad=None))
def adagrad_update(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """A step of AdaGrad."""
    settings = lr, wd, epsilon, rescale_grad, clip_gradient
    return update(step_rules.adagrad, weight.clone(), grad, {"history": history}, *settings)


def _same_as(name: str, original: str) -> None:
    op = OPERATORS[original]
    operator(name, elementwise=op.elementwise, aliasing=op.aliasing)(op.fn)


_same_as("_scatter_elemwise_div", "elemwise_div")
_same_as("_scatter_plus_scalar", "_plus_scalar")
_same_as("_scatter_minus_scalar", "_minus_scalar")


@operator(
    "_contrib_SparseEmbedding",
    shapes=OPERATORS["Embedding"].shapes,
    dtypes=[SHARED],
    usual_dtypes=OPERATORS["Embedding"].usual_dtypes,
)
def sparse_embedding(
    data: AnyTensor,
    weight: Tensor,
    *,
    input_dim: int,
    output_dim: int,
    dtype: torch.dtype = torch.float32,
    sparse_grad: bool = False,
) -> Tensor:
    """Embedding, with a row-sparse gradient whatever `sparse_grad` says."""
    return dense.embedding(data, weight, input_dim=input_dim, output_dim=output_dim, sparse_grad=True)
