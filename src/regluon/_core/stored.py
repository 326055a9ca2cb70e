"""How a sparse array lies in memory and in files: its stored values, and where they belong.

A key says where: for row-sparse storage it is the row, and for CSR it is `row * columns + column`. In terms of keys
the two kinds are the same thing, so most of what follows serves both.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as functional
from torch import Tensor

from .errors import ArgumentError, MXNetError, suggestion
from .memory import untouched_zeros
from .transfers import moved

STYPES = ("default", "row_sparse", "csr")  # in the order of MXNet's codes for them


class Stored(NamedTuple):
    """`indices` and `indptr` are int64 and never change, so arrays share them. All but `fault` and `tidied` assume
    that the indices are in range and ascend."""

    shape: tuple[int, ...]
    values: Tensor
    indices: Tensor
    indptr: Tensor | None = None  # where each row of a CSR matrix starts

    @property
    def stype(self) -> str:
        return "row_sparse" if self.indptr is None else "csr"

    @property
    def has_every_row(self) -> bool:
        return self.indptr is None and len(self.indices) == self.shape[0]

    def rows(self) -> Tensor:
        """The row of each stored value."""
        return self.indices if self.indptr is None else torch.repeat_interleave(self.indptr.diff())

    def keys(self) -> Tensor:
        return self.indices if self.indptr is None else self.rows() * self.shape[1] + self.indices

    def holding(self, values: Tensor) -> Stored:
        """Other values in the same places."""
        return Stored(self.shape, values, self.indices, self.indptr)

    def at(self, keys: Tensor) -> Tensor:
        """The values for any keys, with zeros where nothing is stored."""
        return looked_up(self.values, self.keys(), keys)

    def dense(self) -> Tensor:
        """The whole array. If every row is stored, that is `values` itself."""
        if self.has_every_row:
            return self.values
        purpose = f"to make a {self.stype} array of shape {self.shape} dense. Take some rows at a time."
        whole = _zeros(self.shape, self.values.dtype, self.values.device, purpose)
        by_key(self.stype, whole).index_copy_(0, self.keys(), self.values)
        return whole

    def to(self, device: torch.device) -> Stored:
        """A copy on a device."""
        indptr = None if self.indptr is None else moved(self.indptr, device)
        values = moved(self.values, device)
        return Stored(
            self.shape, values.clone() if values is self.values else values, moved(self.indices, device), indptr
        )

    def taken(self, rows: Tensor) -> Stored:
        """The array that these rows make up, in this order."""
        shape = (len(rows), *self.shape[1:])
        if self.indptr is None:
            kept = torch.isin(rows, self.indices).nonzero().view(-1)
            return Stored(shape, self.at(rows[kept]), kept)
        starts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - starts
        indptr = starts_of(lengths)
        places = torch.repeat_interleave(starts - indptr[:-1], lengths)
        places += torch.arange(len(places), device=places.device)
        return Stored(shape, self.values[places], self.indices[places], indptr)

    def fault(self, indices_too: bool = True, order_too: bool = False) -> str | None:
        """What is wrong with parts that came from outside, if anything."""
        values, indices, indptr = self.values, self.indices, self.indptr
        expected = (len(indices), *self.shape[1:]) if indptr is None else (len(indices),)
        if values.shape != expected:
            return f"for {len(indices)} indices, data must have shape {expected}, got {tuple(values.shape)}"
        if indptr is not None and len(indptr) != self.shape[0] + 1:
            return f"for {self.shape[0]} rows, indptr must have {self.shape[0] + 1} elements, got {len(indptr)}"
        if not indices_too:
            return None
        if indptr is not None and (indptr[0] != 0 or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any()):
            return f"indptr must rise from 0 to the number of indices, which is {len(indices)}"
        size, what = (self.shape[0], "rows") if indptr is None else (self.shape[1], "columns")
        if (outside := (indices < 0) | (indices >= size)).any():
            return f"index {int(indices[outside][0])} is out of range for {size} {what}"
        if order_too and not _ascends(self.keys()):
            return f"the indices must ascend without repeats{'' if indptr is None else ' in each row'}"
        return None

    def tidied(self) -> Stored:
        """With the indices in order, and the values of repeated ones added up."""
        keys = self.keys()
        return self if _ascends(keys) else gathered(self.stype, self.shape, keys, self.values)


def _zeros(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, purpose: str) -> Tensor:
    try:
        return untouched_zeros(shape, dtype, device)
    except (MemoryError, ValueError, RuntimeError):
        raise MXNetError(f"There is not enough memory {purpose}") from None


def _ascends(keys: Tensor) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def check_stype(stype: object) -> str:
    if not isinstance(stype, str) or stype not in STYPES:
        raise ArgumentError(
            f"stype must be 'default', 'row_sparse' or 'csr', got {stype!r}.{suggestion(stype, STYPES)}"
        )
    return stype


def check_shape(stype: str, shape: Sequence[int]) -> None:
    if len(shape) != 2 if stype == "csr" else not shape:
        raise ArgumentError(f"A {stype} array has {'two axes' if stype == 'csr' else 'an axis or more'}, got {shape}.")
    if min(shape) < 0 or math.prod(size or 1 for size in shape) >= 1 << 63:
        raise ArgumentError(f"A sparse array's sizes must not be negative, nor their product reach 2**63; got {shape}.")


def starts_of(lengths: Tensor) -> Tensor:
    """An `indptr` for rows of these lengths."""
    return torch.cat((lengths.new_zeros(1), lengths.cumsum(0)))


def by_key(stype: str, dense: Tensor) -> Tensor:
    """A dense array as the list that keys index."""
    return dense.reshape(-1) if stype == "csr" else dense


def looked_up(values: Tensor, keys: Tensor, wanted: Tensor) -> Tensor:
    """The values for the `wanted` keys, or zeros. `keys` ascend."""
    if not len(keys):
        return values.new_zeros((*wanted.shape, *values.shape[1:]))
    places = torch.searchsorted(keys, wanted.contiguous()).clamp_(max=len(keys) - 1)
    absent = keys[places] != wanted
    return values[places].masked_fill_(absent.view(*absent.shape, *[1] * (values.ndim - 1)), 0)


def from_keys(stype: str, shape: tuple[int, ...], keys: Tensor, values: Tensor) -> Stored:
    """`keys` must ascend."""
    if stype != "csr":
        return Stored(shape, values, keys)
    firsts = torch.arange(shape[0] + 1, device=keys.device) * shape[1]
    return Stored(shape, values, keys % (shape[1] or 1), torch.searchsorted(keys, firsts))


def gathered(stype: str, shape: tuple[int, ...], keys: Tensor, values: Tensor) -> Stored:
    """From keys in any order. The values of repeated ones are added up."""
    if values.ndim == 2 and values.is_floating_point() and values.numel():  # an embedding's gradient, twice as fast
        keys, order = keys.sort(stable=True)
        keys, counts = keys.unique_consecutive(return_counts=True)
        return from_keys(
            stype, shape, keys, functional.embedding_bag(order, values, counts.cumsum(0) - counts, mode="sum")
        )
    keys, places = torch.unique(keys, return_inverse=True)
    return from_keys(stype, shape, keys, values.new_zeros((len(keys), *values.shape[1:])).index_add_(0, places, values))


def from_dense(stype: str, dense: Tensor) -> Stored:
    """The elements, or the rows, that are not zero."""
    check_shape(stype, tuple(dense.shape))
    listed = by_key(stype, dense)
    keys = (listed if listed.ndim == 1 else listed.ne(0).flatten(1).any(1)).nonzero().view(-1)
    return from_keys(stype, tuple(dense.shape), keys, listed.index_select(0, keys))


def nothing(stype: str, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Stored:
    """Zeros."""
    check_shape(stype, shape)
    indices = torch.zeros(0, dtype=torch.int64, device=device)
    if stype == "csr":
        indptr = _zeros((shape[0] + 1,), torch.int64, device, f"for a csr array with {shape[0]:,} rows.")
        return Stored(shape, indices.to(dtype), indices, indptr)
    return Stored(shape, torch.zeros((0, *shape[1:]), dtype=dtype, device=device), indices)


def every_row(dense: Tensor) -> Stored:
    """Row-sparse storage that is this very tensor."""
    return Stored(tuple(dense.shape), dense, torch.arange(len(dense), device=dense.device))


def converted(stored: Stored, stype: str) -> Stored:
    """The same array in either kind of storage, without a dense stage. It may share the values."""
    if stored.stype == stype:
        return stored
    check_shape(stype, stored.shape)
    if stype == "csr":
        places, columns = stored.values.nonzero().unbind(1)
        keys = stored.indices[places] * stored.shape[1] + columns
        return from_keys(stype, stored.shape, keys, stored.values[places, columns])
    rows, places = torch.unique_consecutive(stored.rows(), return_inverse=True)
    values = stored.values.new_zeros((len(rows), stored.shape[1]))
    return Stored(stored.shape, values.index_put_((places, stored.indices), stored.values), rows)
