"""Arrays that store only some of their elements, and the operators that have sparse forms."""

import typing as _typing

from ..._frontend.sparse import functions_of as _functions_of
from .._array import NDArray as NDArray
from . import _creation, _elementwise, _products, _reductions, _selection, _updates  # they register the sparse forms
from ._arrays import BaseSparseNDArray, CSRNDArray, RowSparseNDArray
from ._creation import array, csr_matrix, empty, row_sparse_array, zeros
from ._forms import StorageFallbackWarning


def _offer(nd: _typing.Any) -> None:
    """Add the operators, once `nd` has them."""
    nd.cast_storage = nd.op.cast_storage = _creation.honouring(nd.cast_storage, "stype")
    nd.dot = nd.op.dot = _creation.honouring(nd.dot, "forward_stype")
    arithmetic = {name: getattr(nd, name) for name in ("add", "subtract", "multiply", "divide")}
    globals().update(_functions_of(nd), **arithmetic)


if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...
