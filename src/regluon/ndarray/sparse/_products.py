"""Matrix products with a CSR factor. All come down to one kernel, a CSR matrix times a dense one."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..._core import stored as layouts
from ..._core.stored import Stored
from ..._ops.registry import OPERATORS
from .. import _dispatch
from .._array import NDArray
from ._arrays import wrap
from ._forms import Call, Outcome, densified, form, is_live, stored_as
from ._selection import gather


def _times(matrix: Stored, table: NDArray) -> NDArray:
    """The product with a dense or row-sparse matrix."""
    indices = matrix.indices
    if table.stype != "default":
        used, indices = indices.unique(return_inverse=True)
        table = gather(table, used)
    values, indices, indptr = (NDArray(part, table._ctx) for part in (matrix.values, indices, matrix.indptr))  # type: ignore[arg-type,assignment]
    return _dispatch.invoke_one(OPERATORS["csr_product"], [values, table, indices, indptr], {})  # type: ignore[list-item]


def _columns(matrix: Stored) -> tuple[Tensor, Stored]:
    """The columns that hold something, and a matrix with those as its rows."""
    ordered, order = matrix.indices.sort(stable=True)
    used, lengths = ordered.unique_consecutive(return_counts=True)
    shape = (len(used), matrix.shape[0])
    return used, Stored(shape, matrix.values[order], matrix.rows()[order], layouts.starts_of(lengths))


def _spread(values: NDArray, rows: Tensor, count: int) -> NDArray:
    return _dispatch.invoke_one(OPERATORS["spread_rows"], [values, NDArray(rows, values._ctx)], {"count": count})


def _csr_first(matrix: Stored, table: NDArray, transposed: bool, stype: str) -> Any:
    if not transposed:
        return _times(matrix, table)
    if table.stype != "default" and not is_live(table):  # only the rows that it stores count
        matrix, table = matrix.taken(table._stored.indices), table._values()
    used, columns = _columns(matrix)
    values = _times(columns, table)
    if stype == "default":
        return _spread(values, used, matrix.shape[1])
    result = wrap(Stored((matrix.shape[1], values.shape[1]), values._data, used), values._ctx)
    if is_live(values):
        result._become(_spread(values, used, matrix.shape[1]))
    return result


def _csr_second(table: NDArray, matrix: Stored, transposed: bool, stype: str) -> Any:
    """By the transposed product, whose rows are the result's columns."""
    if stype != "csr" or transposed or is_live(table):
        return _csr_first(matrix, table.T, not transposed, "default").T
    used, columns = _columns(matrix)
    count = table.shape[0]
    indptr = torch.arange(count + 1, device=used.device) * len(used)
    values = _times(columns, table.T).T._data.view(-1)
    return wrap(Stored((count, matrix.shape[1]), values, used.repeat(count), indptr), table._ctx)


def usual_stype(stypes: tuple[str, ...], transpose_a: bool, transpose_b: bool) -> str:
    if stypes == ("default", "csr") and not transpose_a:
        return "csr"
    return "row_sparse" if stypes[0] == "csr" != stypes[1] and transpose_a and not transpose_b else "default"


@form("dot", records=True)
def _dot(call: Call) -> Outcome:
    (lhs, rhs), attrs, stypes = call.inputs, call.attrs, call.stypes
    flip_a, flip_b = attrs.transpose_a, attrs.transpose_b
    left, right = lhs.shape[0 if flip_a else -1], rhs.shape[-1 if flip_b else 0]
    if left != right:
        raise call.refusal(
            f"the axes that are summed over must be equally long, but lhs's has size {left} and rhs's {right} "
            f"(transpose_a={flip_a}, transpose_b={flip_b})."
        )
    stype = attrs.forward_stype or (usual_stype(stypes, flip_a, flip_b) if lhs.ndim == rhs.ndim else "default")
    if stypes == ("csr", "default") and rhs.ndim == 1 and not is_live(lhs):
        result = _csr_first(lhs._stored, rhs.reshape((len(rhs), 1)), flip_a, "default").reshape(-1)
    elif lhs.ndim != 2 or rhs.ndim != 2 or stypes.count("csr") != 1 or (stypes[1] == "csr" and stypes[0] != "default"):
        if attrs.forward_stype is None:
            return None
        result = call.densely()
    elif is_live(lhs if stypes[0] == "csr" else rhs):  # the matrix's own gradient is dense
        result = call.densely()
    elif stypes[0] == "csr":
        result = _csr_first(lhs._stored, densified(rhs).T if flip_b else rhs, flip_a, stype)
    else:
        result = _csr_second(lhs.T if flip_a else lhs, rhs._stored, flip_b, stype)
    return result if result.stype == stype else stored_as(result, stype)


@form("FullyConnected", records=True)
def _fully_connected(call: Call) -> Outcome:
    (data, weight, bias), count = call.inputs, call.attrs.num_hidden
    if data.stype == "default":  # MXNet let a row-sparse weight pass, for the sake of sampled output layers
        return call.densely() if "csr" not in call.stypes else None
    if data.stype != "csr" or is_live(data):
        return None
    if weight.shape != (count, data.shape[1]) or (bias is not None and bias.shape != (count,)):
        raise call.refusal(f"weight must have shape {(count, data.shape[1])}, and bias {(count,)}.")
    product = _times(data._stored, densified(weight).T)
    return product if bias is None else product + densified(bias)
