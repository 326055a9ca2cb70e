"""Parts of sparse arrays, and sparse arrays joined."""

from __future__ import annotations

import torch

from ..._core import stored as layouts
from ..._core.context import device_of
from ..._core.errors import MXNetError
from ..._core.stored import Stored
from ..._ops.registry import OPERATORS
from ..._ops.storage import row_ids
from ..._ops.support import as_indices
from .. import _dispatch
from .._array import NDArray
from ._forms import Call, form


def rows(call: Call) -> Stored:
    """`take` along the first axis, of row numbers that are in range."""
    stored: Stored = call.inputs[0]._stored
    return stored.taken(call.inputs[1]._data)


@form("take")
def _take(call: Call) -> Stored | None:
    (source, indices), attrs = call.inputs, call.attrs
    if call.stypes != ("csr", "default") or attrs.axis not in (0, -2) or indices.ndim != 1 or not len(source):
        return None
    try:
        return source._stored.taken(as_indices(indices._data, len(source), attrs.mode))
    except MXNetError as error:
        raise call.refusal(error) from None


@form("slice")
def _slice(call: Call) -> Stored | None:
    if call.stypes != ("csr",):
        return None
    stored, attrs = call.inputs[0]._stored, call.attrs
    call.on(stored.values.new_zeros(1, 1))  # which checks the attributes
    ends = ([*given, None, None][:2] for given in (attrs.begin, attrs.end, attrs.step))
    down, across = (range(size)[slice(*own)] for size, *own in zip(stored.shape, *ends, strict=True))
    shape = len(down), len(across)
    stored = stored.taken(torch.arange(len(down), device=stored.indices.device) * down.step + down.start)
    if across == range(stored.shape[1]):
        return stored
    offsets = stored.indices - across.start
    columns = offsets.div(across.step, rounding_mode="floor")
    kept = (offsets % across.step == 0) & (columns >= 0) & (columns < len(across))
    return layouts.gathered("csr", shape, (stored.rows() * shape[1] + columns)[kept], stored.values[kept])


@form("Concat")
def _concat(call: Call) -> Stored | None:
    if set(call.stypes) != {"csr"} or call.attrs.dim not in (0, -2):
        return None
    parts = [x._stored for x in call.inputs]
    if len({part.shape[1] for part in parts}) > 1:
        raise call.refusal("the matrices must have equally many columns.")
    indptr = layouts.starts_of(torch.cat([part.indptr.diff() for part in parts]))
    values, indices = torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])
    return Stored((len(indptr) - 1, parts[0].shape[1]), values, indices, indptr)


def only_rows(array: NDArray, ids: NDArray) -> Stored:
    """Row-sparse storage with just these rows of any array, each once, be they zero or not."""
    wanted = row_ids(ids._data.to(device_of(array.context)), array.shape[0]).unique()
    values = (
        array._data[wanted] if array.stype == "default" else layouts.converted(array._stored, "row_sparse").at(wanted)
    )
    return Stored(tuple(array.shape), values, wanted)


@form("_sparse_retain")
def _retain(call: Call) -> Stored | None:
    if call.stypes[0] != "row_sparse":
        return None
    try:
        return only_rows(*call.inputs)
    except MXNetError as error:
        raise call.refusal(error) from None


def gather(table: NDArray, wanted: torch.Tensor) -> NDArray:
    """Rows of a row-sparse array, as a dense one. Its gradient has just these rows."""
    stored = table._stored
    parts = (NDArray(tensor, table._ctx) for tensor in (stored.values, stored.indices, wanted))
    return _dispatch.invoke_one(OPERATORS["stored_rows"], [table._whole(), *parts], {})


@form("Embedding _contrib_SparseEmbedding", records=True)
def _embedding(call: Call) -> NDArray | None:
    (data, weight), attrs = call.inputs, call.attrs
    if call.stypes != ("default", "row_sparse"):
        return None
    if weight.shape != (expected := (attrs.input_dim, attrs.output_dim)):
        raise call.refusal(f"weight must have shape (input_dim, output_dim) = {expected}, got {weight.shape}.")
    return gather(weight, as_indices(data._data, attrs.input_dim, "clip"))
