"""Kernels over the parts of sparse arrays, which `ndarray.sparse` puts together.

On the tape a sparse array is a tensor of its full shape, called `whole` here, whose values are never read.
So its gradient is that of the dense array, at the places that hold nothing too.
"""

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.stored import looked_up
from .registry import AnyTensor, operator
from .support import with_gradient


def takes_sparse_gradient(table: Tensor) -> bool:
    """Only a leaf can: most of torch's gradient rules refuse sparse tensors."""
    return table.requires_grad and table.is_leaf


_densified = with_gradient(lambda whole, dense: dense.view_as(dense), lambda grad, *_: (grad, None))


@operator("densified", view=True, internal=True)
def densified(dense: Tensor, whole: Tensor) -> Tensor:
    """A sparse array's values, from which the gradient goes on to `whole`."""
    return _densified(whole, dense)


def _rows_gradient(grad: Tensor, _: Tensor, whole: Tensor, values: Tensor, stored: Tensor, wanted: Tensor) -> tuple:
    slopes = grad.reshape(wanted.numel(), *whole.shape[1:])
    spread = torch.sparse_coo_tensor(wanted.reshape(1, -1), slopes, whole.shape, check_invariants=False)
    return spread if takes_sparse_gradient(whole) else spread.to_dense(), None, None, None


_rows = with_gradient(lambda whole, values, stored, wanted: looked_up(values, stored, wanted), _rows_gradient)


@operator("stored_rows", internal=True)
def stored_rows(whole: Tensor, values: Tensor, stored: AnyTensor, wanted: AnyTensor) -> Tensor:
    """The `wanted` rows of a row-sparse array, which has `values` in the rows `stored`."""
    return _rows(whole, values, stored, wanted)


@operator("csr_product", internal=True)
def csr_product(values: Tensor, table: Tensor, indices: AnyTensor, indptr: AnyTensor) -> Tensor:
    """A CSR matrix times a dense one. The gradient of `table` has only the rows that `indices` name."""
    if table.is_floating_point() and table.numel():
        sparse = takes_sparse_gradient(table)
        return functional.embedding_bag(
            indices, table, indptr[:-1], mode="sum", per_sample_weights=values, sparse=sparse
        )
    rows, products = torch.repeat_interleave(indptr.diff()), table.index_select(0, indices) * values[:, None]
    return table.new_zeros((len(indptr) - 1, table.shape[1])).index_add(0, rows, products)


@operator("spread_rows", internal=True)
def spread_rows(values: Tensor, rows: AnyTensor, *, count: int) -> Tensor:
    """`count` rows of zeros, with `values` in those named."""
    return values.new_zeros((count, *values.shape[1:])).index_copy(0, rows, values)
