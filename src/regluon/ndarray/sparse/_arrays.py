"""The two kinds of sparse array."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._core import stored as layouts
from ..._core.context import CPU, Context, device_of
from ..._core.dtypes import NUMPY_TYPE, DTypeLike, as_dtype
from ..._core.errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from ..._core.lazy import optional
from ..._core.modes import state
from ..._core.stored import Stored
from ..._frontend.methods import ARITHMETIC, Arithmetic
from ..._ops.registry import OPERATORS, Operator
from .. import _dispatch, _indexing, _tape
from .._array import NDArray, from_numpy_copy
from .._interceptors import not_compilable

WHY_NOT_COMPILED = "it computes with a sparse array"


class _Cell:
    """What an array shares with its aliases. A write replaces the parts, since their sizes change."""

    __slots__ = ("given", "tidy")

    def __init__(self, given: Stored, trusted: bool) -> None:
        self.given = given  # as the user made them, which may be out of order or out of range until they are used
        self.tidy = given if trusted else None


class BaseSparseNDArray(NDArray):
    """What CSRNDArray and RowSparseNDArray share."""

    __slots__ = ("_cell",)

    def __init__(self, handle: Stored | _Cell | None, ctx: Context | None = None, writable: bool = True) -> None:
        if handle is None:  # a blank, which is how the arrays in MXNet's pickles begin
            handle = layouts.nothing(self.stype, (0, 0), torch.float32, device_of(CPU))
        if not isinstance(handle, (Stored, _Cell)):
            raise ArgumentTypeError("Make a sparse array with csr_matrix(), row_sparse_array() or tostype().")
        not_compilable(WHY_NOT_COMPILED)
        self._cell = handle if isinstance(handle, _Cell) else _Cell(handle, trusted=True)
        self._ctx, self._step = ctx or CPU, None
        if not writable:
            self.writable = False

    # Its storage.

    @property
    def _stored(self) -> Stored:
        cell = self._cell
        if cell.tidy is None:
            self._refuse(cell.given.fault())
            cell.tidy = cell.given.tidied()
        return cell.tidy

    def _hold(self, stored: Stored) -> None:
        self._cell.given = self._cell.tidy = stored

    @property
    def _data(self) -> Tensor:  # type: ignore[override]
        """For code that knows only dense arrays, to read. Writing into it does not change the array."""
        not_compilable(WHY_NOT_COMPILED)
        return self._stored.dense()

    def _outline(self) -> Tensor:
        given = self._cell.given
        return given.values.new_zeros(()).expand(given.shape)

    def _values(self) -> NDArray:
        """The stored values themselves, off the tape."""
        return NDArray(self._stored.values, self._ctx)

    def _whole(self) -> NDArray:
        """Its place on the tape, without its values."""
        whole = NDArray(self._outline(), self._ctx)
        whole._become(self)
        return whole

    def _alias(self, kind: type[NDArray] | None = None) -> NDArray:
        alias = self.detach()
        alias._become(self)
        return alias

    def _refuse(self, fault: str | None) -> None:
        if fault:
            raise ArgumentError(f"This {self.stype} array of shape {self.shape} is not valid: {fault}.")

    def check_format(self, full_check: bool = True) -> None:
        """Raise unless the parts' sizes agree and, with `full_check`, the indices are in range and in order."""
        self._refuse(self._cell.given.fault(full_check, order_too=True))

    def _part(self, tensor: Any) -> NDArray:
        not_compilable(WHY_NOT_COMPILED)
        return NDArray(tensor.clone(), self._ctx)

    @property
    def data(self) -> NDArray:
        """A copy of the stored values."""
        return self._part(self._cell.given.values)

    @property
    def indices(self) -> NDArray:
        """A copy of the stored rows' numbers or, for CSR, of each stored value's column."""
        return self._part(self._cell.given.indices)

    # What it is.

    @property
    def shape(self) -> tuple[int, ...]:
        return self._cell.given.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return NUMPY_TYPE[self._cell.given.values.dtype]

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._ctx}>"

    def __reduce__(self) -> tuple[object, ...]:
        shape, *parts = self._cell.given
        return _restore, (shape, self._ctx, *(NDArray(part, self._ctx).asnumpy() for part in parts if part is not None))

    def wait_to_read(self) -> None:
        NDArray(self._cell.given.values, self._ctx).wait_to_read()

    # Copies.

    def astype(self, dtype: DTypeLike, copy: bool = True, name: str | None = None) -> NDArray:
        """A copy with another element type, in the same storage; without `copy`, itself if it has that type."""
        if not copy and as_dtype(dtype) is self._cell.given.values.dtype:
            return self
        result: NDArray = _forms.apply(OPERATORS["Cast"], [self], {"dtype": as_dtype(dtype)}, _forms.on_stored_values)
        return result

    def detach(self) -> NDArray:
        """A view through which no gradient flows."""
        return type(self)(self._cell, self._ctx)

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Ask for this array's gradient, by default with the array's own storage type."""
        buffer = self._namespace.zeros(self.shape, self._ctx, self.dtype, stype or self.stype)
        _tape.make_leaf(self, buffer, grad_req)

    # Brackets.

    def __getitem__(self, key: object) -> NDArray:
        """Rows, in the same storage. A single row keeps its axis. Any other key gives a dense array."""
        rows, *rest = key if isinstance(key, tuple) and key else (key,)
        if not rest and _is_everything(rows):
            return self
        if not all(isinstance(entry, slice) for entry in rest) or (ids := self._row_numbers(rows)) is None:
            return _indexing.get(self, key)
        taken: NDArray = _forms.apply(OPERATORS["take"], [self, NDArray(ids, self._ctx)], {}, _selection.rows)
        if all(map(_is_everything, rest)) and len(rest) < self.ndim:
            return taken
        ends = {name: (None, *(getattr(entry, end) for entry in rest)) for name, end in _SLICE_ENDS}
        return _dispatch.invoke_one(OPERATORS["slice"], [taken], ends)

    def _row_numbers(self, key: object) -> Tensor | None:
        count, device = self.shape[0], device_of(self._ctx)
        if isinstance(key, slice):
            try:
                chosen = range(count)[key]
            except (TypeError, ValueError):
                return None  # the dense path explains it
            return torch.arange(len(chosen), device=device) * chosen.step + chosen.start
        if isinstance(key, (int, np.integer)):
            key = [operator.index(key)]
        if not isinstance(key, (list, range, np.ndarray, NDArray)):
            return None
        numbers = np.asarray(key)
        if numbers.ndim != 1 or numbers.dtype.kind not in "iuf":
            return None
        if (outside := (numbers < -count) | ~(numbers < count)).any():
            raise OutOfRangeError(f"Index {numbers[outside][0]} is out of range for {count} rows.")
        return from_numpy_copy(numbers, torch.int64).to(device) % (count or 1)

    def __setitem__(self, key: object, value: object) -> None:
        """Assigning to a part, rather than to `[:]`, goes through a dense copy."""
        self._check_writable()
        if not _is_everything(key):
            _indexing.put(self, key, value)
        elif isinstance(value, (int, float, np.number, np.bool_)):
            _dispatch.write(
                self, self._namespace.full(self.shape, value, self._ctx, self.dtype) if value else self.zeros_like()
            )
        else:
            _indexing.put(self, slice(None), value)

    # Arithmetic.

    def _arithmetic(self, forms: Arithmetic, other: object, reverse: bool = False) -> Any:
        if isinstance(other, NDArray) and other.shape == self.shape:
            return _dispatch.invoke(forms.same_shape, [other, self] if reverse else [self, other], {})
        return super()._arithmetic(forms, other, reverse)

    def _in_place(self, sign: str, other: Any) -> Any:
        scales = sign in ("mul", "truediv") and isinstance(other, NDArray) and other.shape == (1,)
        if not scales or (state.recording and _tape.live_step(other)):
            return super()._in_place(sign, other)
        self._check_writable()  # this is how gradients are clipped, which must keep their rows
        values = self._values()._arithmetic(ARITHMETIC[sign], other)
        return _dispatch.write(self, wrap(self._stored.holding(values._data), self._ctx))

    # What the dispatcher and the tape call.

    def _invoke(
        self, op: Operator, inputs: _dispatch.Inputs, given: dict[str, Any], ctx: Context | None, name: str | None
    ) -> Any:
        return _forms.invoke(op, inputs, given, ctx)

    def _invoke_into(
        self, op: Operator, inputs: _dispatch.Inputs, given: dict[str, Any], targets: list[NDArray]
    ) -> None:
        _forms.invoke_into(op, inputs, given, targets)

    def _receive(self, grad: Tensor | None, add: bool) -> None:
        """Take what a backward pass has found."""
        held = self._stored
        if grad is None:
            new = layouts.nothing(self.stype, held.shape, held.values.dtype, held.values.device)
        elif grad.is_sparse and grad.sparse_dim() == 1:
            rows, values = grad._indices()[0].to(held.values.device), grad._values().detach().to(held.values)
            new = layouts.converted(layouts.gathered("row_sparse", held.shape, rows, values), self.stype)
        else:
            new = layouts.from_dense(self.stype, grad.detach().to_dense().to(held.values))
        if add and len(held.indices):
            keys, values = torch.cat((held.keys(), new.keys())), torch.cat((held.values, new.values))
            new = layouts.gathered(self.stype, held.shape, keys, values)
        self._hold(new)


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row i holds `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` give."""

    __slots__ = ()
    stype = "csr"

    @property
    def indptr(self) -> NDArray:
        """A copy of the position in `data` at which each row starts, and of the last row's end."""
        return self._part(self._cell.given.indptr)

    def asscipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_matrix`."""
        csr_matrix = optional("scipy.sparse", "asscipy", "regluon[sparse]").csr_matrix
        shape, *parts = self._stored
        values, indices, indptr = (NDArray(part, self._ctx)._readable() for part in parts)  # type: ignore[arg-type]
        return csr_matrix((values.astype("float32") if values.dtype == np.float16 else values, indices, indptr), shape)


class RowSparseNDArray(BaseSparseNDArray):
    """An array of which only some rows are stored: row `indices[i]` is `data[i]`, and the others are zero."""

    __slots__ = ()
    stype = "row_sparse"

    def retain(self, *args: object, **kwargs: object) -> RowSparseNDArray:
        """A copy with only the rows that `indices` name."""
        return self._namespace.sparse.retain(self, *args, **kwargs)


_SLICE_ENDS = ("begin", "start"), ("end", "stop"), ("step", "step")


def _is_everything(key: object) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key.start is key.stop is key.step is None)


def wrap(contents: Tensor | Stored, ctx: Context, trusted: bool = True) -> Any:
    """The array for a tensor or for sparse storage. Parts that are not `trusted` are checked when first used."""
    if isinstance(contents, Tensor):
        return NDArray(contents, ctx)
    return (RowSparseNDArray if contents.indptr is None else CSRNDArray)(_Cell(contents, trusted), ctx)


def contents_of(array: NDArray) -> Tensor | Stored:
    """The opposite of `wrap`."""
    return array._stored if isinstance(array, BaseSparseNDArray) else array._data


def _restore(shape: tuple[int, ...], ctx: Context, *parts: np.ndarray) -> NDArray:
    tensors = (from_numpy_copy(part, as_dtype(part.dtype)).to(device_of(ctx)) for part in parts)
    result: NDArray = wrap(Stored(shape, *tensors), ctx, trusted=False)
    return result


from . import _forms, _selection  # noqa: E402  (they make sparse arrays, so they come last)
