"""Operators that MXNet had for sparse arrays, with the meaning that they had for dense ones."""

from typing import Literal

from torch import Tensor

from .._core.errors import UnsupportedError
from . import arithmetic, dense  # noqa: F401  (they define the operators that are borrowed below)
from .registry import OPERATORS, operator


@operator("cast_storage", elementwise=True, aliasing=True)
def cast_storage(data: Tensor, *, stype: Literal["csr", "default", "row_sparse"]) -> Tensor:
    """A copy with the storage type `stype`, which must be "default"."""
    if stype != "default":
        raise UnsupportedError(f"sparse arrays (stype={stype!r}) are not supported. Use stype='default'.")
    return data


def _same_as(name: str, original: str) -> None:
    op = OPERATORS[original]
    operator(name, elementwise=op.elementwise, aliasing=op.aliasing, shapes=op.shapes)(op.fn)


_same_as("_scatter_elemwise_div", "elemwise_div")
_same_as("_scatter_plus_scalar", "_plus_scalar")
_same_as("_scatter_minus_scalar", "_minus_scalar")
_same_as("_contrib_SparseEmbedding", "Embedding")
