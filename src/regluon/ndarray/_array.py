"""NDArray: a contiguous torch tensor with a context and a place on the tape."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .._core.context import Context, as_context, device_of, synchronize
from .._core.dtypes import BFLOAT16, NUMPY_TYPE, DTypeLike, as_dtype
from .._core.errors import ArgumentError, ArgumentTypeError, warn
from .._core.late_errors import raise_late_errors
from .._core.memory import host_copy, untouched_zeros
from .._core.modes import state
from .._core.transfers import moved
from .._frontend.argument_types import Integers
from .._frontend.methods import ARITHMETIC, Arithmetic, Methods, shape_argument
from .._ops.registry import OPERATORS
from . import _tape
from ._as_symbol import SymbolQuestions
from ._interceptors import active, not_compilable
from ._pending import Pending, Weight, WhenNeeded

_RESHAPE, _COPY, _CAST, _DETACH = (OPERATORS[name] for name in ("reshape_view", "_copyto", "Cast", "detach"))
_NOTHING: dict[str, Any] = {}


class NDArray(Methods, SymbolQuestions):
    """An n-dimensional array on one device. Make one with `nd.array`, `nd.zeros` and the like."""

    # `_data` never needs a gradient and is never rebound. While `_step` is live, `_tracked`
    # is the same memory as torch's tape knows it.
    # `_hybrid` uses the fields below directly, since a method would cost it a call for every operand.
    __slots__ = ("_ctx", "_step", "_tracked", "__dict__", "__weakref__")
    _data: Tensor = WhenNeeded()  # type: ignore[assignment]
    _tracked: Tensor
    _proxy: Tensor | None = None  # what stands on torch's tape for an array of integers; see `_integers`
    _position = 0  # among its step's outputs
    _pending: Pending | None = None  # inside a hybridized call, until it has `_data`
    _weight: Weight | None = None  # if it is a parameter's
    _TRAILING = ("out", "name")

    def __init__(self, handle: Tensor, ctx: Any = None, writable: bool = True) -> None:
        self._data = handle
        self._ctx: Context = ctx
        self._step: _tape.Step | None = None
        if type(ctx) is not Context or not writable:  # a user's call, as in NDArray(x.handle, writable=False)
            _exchange.adopt(self, handle, ctx, writable)

    # What it is.

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        tracer = active.tracer
        return tuple(self._data.shape) if tracer is None else tracer.shape_of(self)

    @property
    def ndim(self) -> int:
        pending = self._pending
        return self._data.ndim if pending is None else len(pending[2].shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        return NUMPY_TYPE[_tape.dtype_of(self)]

    @property
    def context(self) -> Context:
        return self._ctx

    ctx = context
    stype = "default"
    writable = True

    @property
    def T(self) -> NDArray:
        """A copy with the axes reversed; a vector itself."""
        result: NDArray = self if self.ndim < 2 else self.transpose()
        return result

    def __len__(self) -> int:
        if not self.ndim:
            raise ArgumentTypeError("An array without axes has no len().")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[NDArray]:
        return (self[row] for row in range(len(self)))

    # Its values, for Python.

    def asnumpy(self) -> np.ndarray:
        """A copy as a NumPy array."""
        not_compilable("it reads an array's values")
        data = host_copy(self._data)
        return data.view(torch.uint16).numpy().view(BFLOAT16) if data.dtype is torch.bfloat16 else data.numpy()

    def _readable(self) -> np.ndarray:
        return (self.astype("float32") if _tape.outline(self).dtype is torch.bfloat16 else self).asnumpy()

    def asscalar(self) -> Any:
        """The only element, as a NumPy scalar."""
        if _tape.outline(self).numel() != 1:
            raise ArgumentError(f"Only an array of one element is a scalar, and this has shape {self.shape}.")
        return self._readable().reshape(-1)[0]

    def __array__(self, dtype: np.dtype | type | str | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ArgumentError("An NDArray reaches NumPy only as a copy.")
        return np.asarray(self._readable(), dtype)

    def __array_wrap__(
        self,
        result: np.ndarray,
        context: tuple[np.ufunc, tuple[object, ...], int] | None = None,
        return_scalar: bool = False,
    ) -> np.ndarray | np.generic:
        """NumPy's functions compute on a copy, and give NumPy's own arrays."""
        if context is not None and state.recording and _tape.is_recorded(self):
            warn(f"NumPy computes {context[0].__name__}, so no gradient flows through it. Use a function of mx.nd.")
        return result[()] if return_scalar else result

    @property
    def __numpy_dtype__(self) -> np.dtype:
        return np.dtype(self.dtype)

    def __bool__(self) -> bool:
        if _tape.outline(self).numel() > 1:
            raise ArgumentError(f"An array of shape {self.shape} is neither true nor false. Reduce it, as with max().")
        not_compilable("it branches on an array's values")
        if not self._data.is_cpu:
            raise_late_errors()
        return bool(self._data.any())

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __repr__(self) -> str:
        return f"\n{self._readable()}\n<NDArray {'x'.join(map(str, self.shape))} @{self._ctx}>"

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self.asnumpy(), self._ctx)

    def __copy__(self) -> NDArray:
        return self.detach().copy()

    def __deepcopy__(self, memo: dict[int, object]) -> NDArray:
        return self.detach().copy()

    def wait_to_read(self) -> None:
        """Return once the array's values have been computed."""
        if not self._data.is_cpu:
            synchronize(self._data.device)

    # Its memory, for other libraries.

    @property
    def handle(self) -> Tensor:
        """The torch tensor behind the array, where MXNet gave a C pointer."""
        return _exchange.shared(self)

    def to_dlpack_for_read(self) -> object:
        """A DLPack capsule of the array's memory."""
        return _exchange.to_dlpack_for_read(self)

    def to_dlpack_for_write(self) -> object:
        """A DLPack capsule of the array's memory, which its taker may change."""
        return _exchange.to_dlpack_for_write(self)

    def __dlpack__(self, **options: Any) -> object:
        return _exchange.shared(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    # Copies and views.

    def astype(self, dtype: DTypeLike, copy: bool = True, name: str | None = None) -> NDArray:
        """A copy with another element type; without `copy`, the array itself if it has that type."""
        if not copy and as_dtype(dtype) is _tape.outline(self).dtype:
            return self
        result: NDArray = _dispatch.invoke(_CAST, [self], {"dtype": "float32" if dtype is None else dtype}, name=name)
        return result

    def copy(self) -> NDArray:
        """A copy on the same context."""
        return self.copyto(self._ctx)

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Copy into an array of the same shape, or into a new array on a context."""
        if isinstance(other, Context):
            return _dispatch.invoke_one(_COPY, [self], {}, other)
        if not isinstance(other, NDArray):
            raise ArgumentTypeError(f"copyto takes an NDArray or a Context, got {type(other).__name__}.")
        return _dispatch.write(other, self)

    def as_in_context(self, context: Context) -> NDArray:
        """The array itself if it is on `context`, else a copy there."""
        return self if self._ctx == context else self.copyto(as_context(context))

    as_in_ctx = as_in_context

    def tostype(self, stype: str) -> NDArray:
        """A copy with the storage type "default", "csr" or "row_sparse"."""
        result: NDArray = self._namespace.cast_storage(self, stype=stype)
        return result

    def reshape(
        self, *sizes: Integers, shape: Integers | str | None = None, reverse: bool = False, name: str | None = None
    ) -> NDArray:
        """A view with another shape, in which 0, -1, -2, -3 and -4 stand for sizes taken from this array."""
        shape = shape_argument(sizes, shape)
        if type(self) is NDArray and type(shape) is tuple and not (state.recording or active.chain or reverse):
            try:
                if min(shape) > 0:
                    return NDArray(self._data.view(*shape), self._ctx)
            except (RuntimeError, TypeError, ValueError):
                pass  # the full path explains it
        result: NDArray
        plain = type(self) is NDArray and type(shape) is tuple and reverse is False and name is None
        if plain and {*map(type, shape)} == {int}:  # nothing to parse
            attrs = {"shape": shape, "reverse": False}
            result = _dispatch.execute(_RESHAPE, (self,), attrs, attrs, self._ctx, None)
        else:
            result = _dispatch.invoke(_RESHAPE, [self], {"shape": shape, "reverse": reverse}, name=name)
        return result

    def _as_view(self, copy: NDArray, inplace: bool) -> NDArray:
        return self.reshape(copy.shape) if inplace else copy

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: object) -> NDArray:
        """Insert an axis of size 1: in a copy or, with `inplace`, in a view."""
        return self._as_view(self._namespace.expand_dims(self, axis=axis, **kwargs), inplace)

    def flatten(self, inplace: bool = False, **kwargs: object) -> NDArray:
        """Join all axes but the first: in a copy or, with `inplace`, in a view."""
        return self._as_view(self._namespace.flatten(self, **kwargs), inplace)

    def squeeze(self, axis: Integers | None = None, inplace: bool = False, **kwargs: object) -> NDArray:
        """Drop axes of size 1: in a copy or, with `inplace`, in a view."""
        return self._as_view(self._namespace.squeeze(self, axis=axis, **kwargs), inplace)

    def broadcast_to(self, shape: Sequence[int], **kwargs: object) -> NDArray:
        """A copy repeated along its axes of size 1, and along new leading axes."""
        source = self[(None,) * (len(shape) - self.ndim)] if len(shape) > self.ndim else self
        result: NDArray = self._namespace.broadcast_to(source, shape=shape, **kwargs)
        return result

    def broadcast_like(self, other: NDArray, **kwargs: object) -> NDArray:
        """A copy broadcast to another array's shape."""
        if not kwargs:
            return self.broadcast_to(other.shape)
        result: NDArray = self._namespace.broadcast_like(self, other, **kwargs)
        return result

    def __getitem__(self, key: object) -> NDArray:
        if type(key) is int and type(self) is NDArray and not (state.recording or active.chain):
            try:
                row = self._data[key]
                return NDArray(row if row.ndim or state.np_shape else row.view(1), self._ctx)
            except (IndexError, ValueError):
                pass  # the full path explains it
        return _indexing.get(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        self._check_writable()
        _indexing.put(self, key, value)

    def _check_writable(self) -> None:
        if not self.writable:
            raise ArgumentError("The array was made with writable=False. Write into a copy().")

    def slice_assign(
        self, rhs: object, begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None
    ) -> NDArray:
        """Write `rhs` into the part between `begin` and `end`."""
        self[tuple(map(slice, begin, end, step or [None] * len(begin)))] = rhs
        return self

    def slice_assign_scalar(
        self, value: float, begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None
    ) -> NDArray:
        """Fill the part between `begin` and `end` with a number."""
        return self.slice_assign(value, begin, end, step)

    # Arithmetic.

    def _arithmetic(self, forms: Arithmetic, other: Any, reverse: bool = False) -> Any:
        kind = type(other)
        if type(self) is NDArray and not state.recording and not active.chain:
            data = self._data
            try:
                if kind is NDArray:
                    if data.dtype is other._data.dtype and not reverse:
                        return NDArray(forms.broadcast.fn(data, other._data), self._ctx)
                elif kind is float or kind is int:
                    return NDArray((forms.reverse if reverse else forms.scalar).fn(data, scalar=other), self._ctx)
            except RuntimeError:
                pass  # the full path explains it
        elif type(self) is NDArray and (
            active.tracer is None or not active.tracer.verbatim
        ):  # nothing to check or parse
            if kind is NDArray and not reverse:
                return _dispatch.execute(forms.broadcast, (self, other), _NOTHING, _NOTHING, self._ctx, None)
            if kind is float or kind is int:
                op, attrs = forms.reverse if reverse else forms.scalar, {"scalar": other}
                return _dispatch.execute(op, (self,), attrs, attrs, self._ctx, None)
        if isinstance(other, NDArray):
            return _dispatch.invoke(forms.broadcast, [other, self] if reverse else [self, other], {})
        if isinstance(other, (int, float, np.number, np.bool_)):
            return _dispatch.invoke(forms.reverse if reverse else forms.scalar, [self], {"scalar": other})
        if isinstance(other, np.ndarray) and not other.ndim:
            return self._arithmetic(forms, other[()], reverse)
        if isinstance(other, (np.ndarray, list, tuple)):
            raise ArgumentTypeError(f"Cannot combine an NDArray with a {kind.__name__}. Convert it with mx.nd.array().")
        return NotImplemented

    def _in_place(self, sign: str, other: object) -> Any:
        self._check_writable()
        if state.recording and isinstance(other, NDArray) and _tape.is_recorded(other):
            raise _dispatch.write_refused()
        result = self._arithmetic(ARITHMETIC[sign], other)
        return result if result is NotImplemented else _dispatch.write(self, result)

    def __iadd__(self, other: object) -> Self:
        return self._in_place("add", other)

    def __isub__(self, other: object) -> Self:
        return self._in_place("sub", other)

    def __imul__(self, other: object) -> Self:
        return self._in_place("mul", other)

    def __itruediv__(self, other: object) -> Self:
        return self._in_place("truediv", other)

    def __imod__(self, other: object) -> Self:
        return self._in_place("mod", other)

    # Gradients.

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Ask for this array's gradient, which `backward` will put into `grad`. Its own history is forgotten."""
        if stype not in (None, "default"):
            return _tape.make_leaf(self, self._namespace.zeros(self.shape, self._ctx, self.dtype, stype), grad_req)
        zeros = untouched_zeros(self._data.shape, self._data.dtype, self._data.device)
        return _tape.make_leaf(self, self._dense_kind()(zeros, self._ctx), grad_req)

    @property
    def grad(self) -> NDArray | None:
        """The gradient buffer, or None before `attach_grad`."""
        not_compilable("it reads an array's gradient")
        return self._step.grad if isinstance(self._step, _tape.Leaf) else None

    @property
    def _fresh_grad(self) -> bool:
        """Whether a backward pass has reached the array since the last update. Libraries' trainers use this."""
        return isinstance(self._step, _tape.Leaf) and self._step.fresh

    @_fresh_grad.setter
    def _fresh_grad(self, fresh: bool) -> None:
        if isinstance(self._step, _tape.Leaf):
            self._step.fresh = bool(fresh)

    def detach(self) -> NDArray:
        """A view through which no gradient flows."""
        return _dispatch.invoke_one(_DETACH, [self], {})

    def backward(self, out_grad: NDArray | None = None, retain_graph: bool = False, train_mode: bool = True) -> None:
        """Compute the gradients of this array's sum, or of its product with `out_grad`."""
        _tape.differentiate([self], [out_grad], None, retain_graph, False, train_mode)

    def _compute(self) -> None:
        """Get the `_data` that the array was made without."""
        if (pending := self._pending) is not None:
            pending[0].compute()

    def _adopt(self, other: NDArray) -> None:
        """Take another array's memory, and its place on the tape."""
        self._data = other._data
        self._become(other)

    def _become(self, other: NDArray) -> None:
        """Take another array's place on the tape."""
        self._step = other._step
        if other._step is not None:
            self._tracked = other._tracked
        if other._proxy is not self._proxy or other._position != self._position:
            self._proxy, self._position = other._proxy, other._position

    def _alias(self, kind: type[NDArray] | None = None) -> NDArray:
        """Another object for the same memory and the same place on the tape."""
        data = self._data
        alias = (kind or self._dense_kind())(data, self._ctx)
        alias._become(self)
        return alias

    def _dense_kind(self) -> type[NDArray]:
        return NDArray

    def as_np_ndarray(self) -> Any:
        """An `mx.np` array with the same memory and the same place on the tape."""
        if self.stype != "default":
            raise ArgumentTypeError("A sparse array cannot be an mx.np array. Call tostype('default') first.")
        return self._viewed_as(_numpy.ndarray)

    def _viewed_as(self, kind: type[NDArray]) -> NDArray:
        if active.tracer is None:
            return self._alias(kind)
        view: NDArray = _dispatch.execute(OPERATORS["view"], [self], {}, {}, self._ctx, None, kind)
        return view


def from_numpy_copy(values: np.ndarray, dtype: torch.dtype) -> Tensor:
    """A new tensor with a NumPy array's values."""
    if values.dtype == BFLOAT16:
        return torch.from_numpy(values.view(np.uint16).copy()).view(torch.bfloat16).to(dtype)
    through = np.float32 if dtype is torch.bfloat16 else NUMPY_TYPE[dtype]
    tensor = torch.from_numpy(np.array(values, dtype=through, order="C"))
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def _restore(values: np.ndarray, ctx: Context) -> NDArray:
    return NDArray(moved(from_numpy_copy(values, as_dtype(values.dtype)), device_of(ctx)), ctx)


from . import _numpy  # noqa: E402, I001  (the dispatcher needs it)
from . import _dispatch, _exchange, _indexing  # noqa: E402  (they make NDArrays, so they come last)
