"""Parameter: a weight, its copies on each context and their gradients."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeGuard

import numpy as np

from .. import initializer, ndarray, symbol
from .._core import checks
from .._core.context import Context, as_context, current_context, device_of
from .._core.dtypes import NUMPY_TYPE, DTypeLike, as_dtype, name_of
from .._core.errors import ArgumentError, ArgumentTypeError, DeferredInitializationError, MXNetError, UsageError, warn
from .._core.modes import state, using
from .._core.sizes import hint
from .._core.stored import STYPES, every_row
from .._frontend.argument_types import ArrayLike
from .._ops.attributes import parse_shape
from ..ndarray import NDArray, _tape, array
from ..ndarray._interceptors import not_compilable, traced_by
from ..ndarray._numpy import in_mode
from ..ndarray._pending import mark_as_weight
from ..ndarray._unsized import Unsized
from ..ndarray.sparse._arrays import wrap
from ..ndarray.sparse._selection import only_rows
from ..ndarray.sparse._updates import declare_row_sparse
from ._types import Contexts, Init, Sizes

_initializing = threading.RLock()  # several threads may make a block's first call together


# What to call, once, with the copies of a parameter that has yet to get its values.
WHEN_PLACED: weakref.WeakKeyDictionary[Parameter, Callable[[list[NDArray]], None]] = weakref.WeakKeyDictionary()


def context_list(ctx: Contexts) -> list[Context]:
    """The contexts that a `ctx` argument names, all of which exist."""
    contexts = list(dict.fromkeys(map(as_context, ctx if isinstance(ctx, (list, tuple)) else [ctx])))
    if not contexts:
        raise ArgumentError("ctx must name at least one context, such as mx.cpu().")
    for context in contexts:
        device_of(context)
    return contexts


@contextmanager
def _off_the_record() -> Iterator[None]:
    with traced_by(None), using(recording=False, training=False):
        yield


def _holds_a_gradient(step: _tape.Step | None) -> TypeGuard[_tape.Leaf]:
    return isinstance(step, _tape.Leaf) and (step.grad.stype != "default" or bool(step.grad._data.any()))


class Parameter:
    """An array that a block learns or keeps. A size of 0 in `shape` is taken from the first input.

    Whatever its `stype`, it holds all of its elements, as MXNet's store did; `stype` says how it is saved.
    """

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: Sizes | None = None,
        dtype: DTypeLike = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Init = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        checks.choice(f"Parameter {name!r}", "stype", stype, STYPES)
        checks.choice(f"Parameter {name!r}", "grad_stype", grad_stype, STYPES)
        as_dtype(dtype)
        self.name, self.lr_mult, self.wd_mult, self.init = name, lr_mult, wd_mult, init
        self._shape = None if shape is None else parse_shape(shape)
        self._dtype, self._differentiable, self._allow_deferred_init = dtype, differentiable, allow_deferred_init
        self._stype, self._grad_stype = stype, grad_stype
        self._arrays: dict[Context, NDArray] = {}
        self._deferred_init: tuple[Any, ...] = ()  # (init, contexts, default_init) while the shape is unknown
        self._var: symbol.Symbol | None = None
        self._grad_req = "null"
        self._is_frozen = False  # it has stopped learning, unlike state, which never did
        self.grad_req = grad_req

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __getstate__(self) -> dict[str, object]:
        leaves = {context: data._step for context, data in self._arrays.items()}
        grads = {context: leaf.grad for context, leaf in leaves.items() if _holds_a_gradient(leaf)}
        return {**vars(self), "_var": None, "_saved_grads": grads}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update({"_is_frozen": False, **saved})
        grads = vars(self).pop("_saved_grads", {})
        for data in self._arrays.values():
            mark_as_weight(data)
        self._attach_grads()
        with _off_the_record():
            for context, grad in grads.items():
                if isinstance(leaf := self._arrays[context]._step, _tape.Leaf):
                    grad.copyto(leaf.grad)

    # Its description.

    @property
    def shape(self) -> tuple[int, ...] | None:
        if state.np_shape and self._shape and not self._arrays:
            return tuple(size or -1 for size in self._shape)
        return self._shape

    @shape.setter
    def shape(self, shape: Sizes) -> None:
        self._shape = self._merged(parse_shape(hint(shape)))

    def _merged(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        own = self._shape
        if own is None:
            return shape
        if len(own) != len(shape) or any(n > 0 and m > 0 and n != m for n, m in zip(own, shape, strict=True)):
            raise UsageError(f"Parameter {self.name!r} has shape {own}, which does not fit {shape}.")
        return tuple(map(max, own, shape))

    @property
    def _shape_is_known(self) -> bool:
        return min(self._shape) > 0 if self._shape else self._shape == () and state.np_shape

    @property
    def dtype(self) -> Any:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    @property
    def grad_req(self) -> str:
        """What `backward` does with the gradient: "write" it, "add" it to the last, or "null" for none."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, req: str) -> None:
        if req not in _tape.GRAD_REQS:
            raise UsageError(f"Parameter {self.name!r}: grad_req must be 'write', 'add' or 'null', got {req!r}.")
        req = req if self._differentiable else "null"
        if req != self._grad_req:
            if self._arrays:
                not_compilable("it changes a parameter's grad_req")
            self._grad_req, self._is_frozen = req, req == "null"
            self._attach_grads()

    @property
    def _learns(self) -> bool:
        return self._grad_req != "null" and as_dtype(self._dtype).is_floating_point

    def _attach_grads(self) -> None:
        with _off_the_record():
            for data in self._arrays.values():
                data._step = None
                if self._learns:
                    self._attach_grad(data)

    def _attach_grad(self, data: NDArray) -> None:
        data.attach_grad(self._grad_req, self._grad_stype if type(data) is NDArray else None)  # mx.np is all dense
        if self._stype == "row_sparse":
            declare_row_sparse(data)

    # Giving it values.

    def initialize(
        self, init: Init = None, ctx: Contexts = None, default_init: Init = None, force_reinit: bool = False
    ) -> None:
        """Fill it by `init`, else by its own initializer, else by `default_init`; at first use if need be."""
        if self._arrays and not force_reinit:
            warn(f"Parameter {self.name!r} is already initialized, and stays as it is. Pass force_reinit=True.")
            return
        default_init = initializer.Uniform() if default_init is None else default_init
        chosen = next(choice for choice in (init, self.init, default_init) if choice is not None)
        if chosen is not default_init and self.name.endswith("bias"):
            _mention_unused_rule(default_init, chosen)
        _check_initializer(chosen)
        plan = initializer.create(chosen) if isinstance(chosen, str) else chosen, context_list(ctx), default_init
        if not (self._shape_is_known or self._allow_deferred_init):
            raise ArgumentError(
                f"Parameter {self.name!r} cannot be initialized, because its shape {self._shape} is incomplete. "
                "Give every size, or pass allow_deferred_init=True."
            )
        if self._shape_is_known:
            self._fill(*plan)
        else:
            self._deferred_init = plan

    def _fill(
        self, init: Callable[[initializer.InitDesc, NDArray], object], contexts: list[Context], default_init: Init
    ) -> None:
        with _off_the_record():
            values = in_mode(ndarray.zeros(self._shape or (), contexts[0], self._dtype))
            if isinstance(init, initializer.Initializer):
                driver = default_init if isinstance(default_init, initializer.Initializer) else init
                driver(initializer.InitDesc(self.name, {"__init__": init}), values)
                # Ours keep no reference to it. A copy would leave a hole in the heap for each weight.
                vars(values)["_unclaimed"] = {type(init).__module__, type(driver).__module__} == {initializer.__name__}
            else:  # such as Mixed and Load, which choose by name
                init(initializer.InitDesc(self.name), values)
        self._place(values, contexts)

    def _finish_deferred_init(self) -> None:
        with _initializing:
            if self._deferred_init:
                if not self._shape_is_known:
                    raise self._not_ready()
                self._fill(*self._deferred_init)

    def _place(self, values: NDArray, contexts: Sequence[Context]) -> None:
        """Start afresh with copies of `values`; or with that very array, if nothing else has it."""
        spare = vars(values).pop("_unclaimed", False)
        with _off_the_record():
            values = values if values.stype == "default" else values.tostype("default")
            values = in_mode(values).astype(self._dtype, copy=False)
            arrays = {ctx: values.as_in_context(ctx) if spare else values.copyto(ctx) for ctx in contexts}
            if WHEN_PLACED and (waiting := WHEN_PLACED.pop(self, None)):
                waiting(list(arrays.values()))
            for data in arrays.values():
                mark_as_weight(data)
                if self._learns:
                    self._attach_grad(data)
        self._shape = tuple(values._data.shape)
        self._arrays.clear()
        self._arrays.update(arrays)
        self._deferred_init = ()

    def set_data(self, data: ArrayLike) -> None:
        """Overwrite its values on every context."""
        values = data if isinstance(data, NDArray) else array(data, dtype=self._dtype)
        shape = self._merged(tuple(_tape.outline(values).shape))
        if self._arrays:
            with using(recording=False):
                for own in self._arrays.values():
                    values.copyto(own)
        elif self._deferred_init:
            not_compilable("it gives a parameter its first values")
            self._shape = shape
            self._place(values, self._deferred_init[1])
        else:
            raise UsageError(f"Parameter {self.name!r} must be initialized before set_data(). Call initialize().")

    def _check_load(self, data: NDArray, ctx: Contexts, cast_dtype: bool, dtype_source: str) -> None:
        """Raise now whatever `_load_init` would, so that a failed load changes nothing."""
        if dtype_source not in ("current", "saved"):
            raise UsageError(f"dtype_source must be 'current' or 'saved', got {dtype_source!r}.")
        try:
            self._merged(data.shape)
        except UsageError:
            raise UsageError(
                f"{self.name!r} has shape {self._shape}, and the saved array {data.shape}. To fine-tune with a new "
                "head, load the file into the model as it was saved, and then replace that layer."
            ) from None
        own, saved = as_dtype(self._dtype), as_dtype(data.dtype)
        if own is not saved and not cast_dtype:
            raise UsageError(
                f"{self.name!r} is {name_of(own)}, and the saved array {name_of(saved)}. Pass cast_dtype=True."
            )
        if ctx is not None and (self._arrays or self._deferred_init) and set(context_list(ctx)) != set(self.list_ctx()):
            raise UsageError(f"{self.name!r} is on {self.list_ctx()}, not on {ctx}. Leave ctx out, or use reset_ctx().")

    def _load_init(self, data: NDArray, ctx: Contexts, cast_dtype: bool = False, dtype_source: str = "current") -> None:
        self._check_load(data, ctx, cast_dtype, dtype_source)
        if cast_dtype and dtype_source == "saved":
            self.cast(data.dtype)
        if self._arrays or self._deferred_init:
            self.set_data(data)
        else:
            self._place(data, context_list(ctx))

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move it to other contexts."""
        not_compilable("it moves a parameter")
        contexts = context_list(ctx)
        if self._arrays:
            self._place(self._reduce(), contexts)
        elif self._deferred_init:
            self._deferred_init = (self._deferred_init[0], contexts, self._deferred_init[2])
        else:
            raise ArgumentError(f"Parameter {self.name!r} must be initialized before reset_ctx(). Call initialize().")

    def cast(self, dtype: DTypeLike) -> None:
        """Change its element type, and that of its gradients."""
        changed = as_dtype(dtype) is not as_dtype(self._dtype)
        self._dtype = dtype
        if changed:
            not_compilable("it casts a parameter")
            self._var = None
            with _off_the_record():
                for context, old in self._arrays.items():
                    new = self._arrays[context] = old.astype(dtype)
                    mark_as_weight(new)
                    if self._learns:
                        self._attach_grad(new)
                        if old.grad is not None:
                            old.grad.copyto(self._leaf(new).grad)

    # Reading it.

    def _not_ready(self) -> MXNetError:
        if self._deferred_init:
            return DeferredInitializationError(
                f"Parameter {self.name!r} is waiting for its shape, of which {self._shape} is known. Run a batch "
                "through the block first, or give the sizes (in_units, in_channels or shape)."
            )
        return MXNetError(f"Parameter {self.name!r} has not been initialized. Call the block's initialize() first.")

    def data(self, ctx: Context | None = None) -> NDArray:
        """Its array on a context: by default the only one, or else the current one."""
        return self._array(ctx)

    def _array(self, ctx: Context | None) -> NDArray:
        """What it really holds. A subclass's `data` may return something computed from that."""
        arrays = self._arrays
        if not arrays:
            return self._first_use(ctx)
        if len(arrays) == 1:  # the usual case, without the hashing of contexts
            ((home, only),) = arrays.items()
            if ctx is None or ctx is home or ctx == home:
                return only
        found = arrays.get(ctx or current_context())
        if found is None and ctx is not None and ctx.device_type != "gpu":  # pinned and shared memory are the CPU's
            found = arrays.get(Context("cpu", ctx.device_id))
        if found is None:
            raise MXNetError(
                f"Parameter {self.name!r} is on {self.list_ctx()}, and is needed on {ctx or current_context()}. "
                "Move the input with as_in_context(), or the parameters with reset_ctx()."
            )
        return found

    def _first_use(self, ctx: Context | None) -> NDArray:
        if self._shape_is_known and self._deferred_init:
            self._finish_deferred_init()
        if self._arrays:
            return self._array(ctx)
        if not (state.inferring or (state.in_block and self._deferred_init)):
            raise self._not_ready()

        def make(shape: tuple[int, ...]) -> NDArray:
            if shape:
                self.shape = shape
            if not self._shape_is_known:
                raise self._not_ready()
            self._finish_deferred_init()
            return self._array(ctx) if self._arrays else ndarray.zeros(self._shape or (), ctx, self._dtype)

        pattern = tuple(max(size, 0) for size in self._shape or ())
        return Unsized(pattern, ctx or current_context(), NUMPY_TYPE[as_dtype(self._dtype)], make, never_empty=True)

    def list_ctx(self) -> list[Context]:
        if self._arrays or self._deferred_init:
            return list(self._arrays or self._deferred_init[1])
        raise self._not_ready()

    def list_data(self) -> list[NDArray]:
        """Its array on each context."""
        return [self._array(context) for context in self.list_ctx()]

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        """A row-sparse copy of some rows, on the context of `row_id`. Gradients flow through it to the parameter."""
        return self._rows(row_id, getattr(row_id, "context", None))

    def list_row_sparse_data(self, row_id: NDArray) -> list[NDArray]:
        """`row_sparse_data` on each context."""
        return [self._rows(row_id, context) for context in self._arrays or [None]]

    def _rows(self, row_id: NDArray, ctx: Context | None) -> NDArray:
        if self._stype != "row_sparse":
            raise MXNetError(f"Parameter {self.name!r} has the stype {self._stype!r}, not 'row_sparse'. Use data().")
        if not isinstance(row_id, NDArray):
            raise ArgumentTypeError(f"row_id must be an NDArray, got {type(row_id).__name__}. Use mx.nd.array().")
        whole = self._array(ctx)
        rows: NDArray = wrap(only_rows(whole, row_id), whole.context)
        rows._become(whole)
        return rows

    def _leaf(self, data: NDArray) -> _tape.Leaf:
        not_compilable("it uses a parameter's gradient")
        if data._step is None and self._grad_req != "null" and not self._learns:  # integers, which nothing updates
            return _tape.Leaf(data._data, in_mode(ndarray.zeros(data.shape, data.context, data.dtype)), "null")
        if not isinstance(data._step, _tape.Leaf):
            raise MXNetError(f"Parameter {self.name!r} has no gradient, because its grad_req is 'null'.")
        return data._step

    def grad(self, ctx: Context | None = None) -> NDArray:
        """Its gradient on a context."""
        return self._leaf(self._array(ctx)).grad

    def list_grad(self) -> list[NDArray]:
        """Its gradient on each context."""
        return [self._leaf(data).grad for data in self.list_data()]

    def zero_grad(self) -> None:
        """Set its gradients to zero, as grad_req="add" needs between steps."""
        if self._arrays and self._learns:
            for grad in self.list_grad():
                grad[:] = 0

    def _take_over(self, array: NDArray) -> None:
        """Make an array the only copy, whatever its shape, dtype and context."""
        mark_as_weight(array)
        self._dtype, self._shape, self._var = array.dtype, tuple(array._data.shape), None
        self._arrays.clear()
        self._arrays[array.context] = array
        self._attach_grads()

    def _reduce(self) -> NDArray:
        """The mean of its copies, on the CPU. They differ where each context keeps its own statistics."""
        with _off_the_record():
            copies = [data.as_in_context(Context("cpu")) for data in self.list_data()]
            alike = not copies[0]._data.is_floating_point() or all(copies[0]._data.equal(x._data) for x in copies[1:])
            mean: NDArray = copies[0] if alike else ndarray.add_n(*copies) / len(copies)
            if self._stype == "row_sparse":
                return wrap(every_row(mean._data), mean.context)
            return mean if self._stype == "default" else mean.tostype(self._stype)

    def var(self) -> Any:
        """The variable that stands for it in a Symbol; inside a block that is running on arrays, its array."""
        if state.in_block:
            return self.data()
        if self._var is None:
            init = self.init if isinstance(self.init, (str, initializer.Initializer)) else None
            options: dict[str, Any] = {"lr_mult": self.lr_mult, "wd_mult": self.wd_mult, "stype": self._stype}
            self._var = symbol.var(self.name, shape=self._shape, dtype=self._dtype, init=init, **options)
        return self._var


class Constant(Parameter):
    """A parameter with a given value, which training leaves alone."""

    def __init__(self, name: str, value: ArrayLike) -> None:
        self.value = value if isinstance(value, NDArray) else in_mode(array(value))
        super().__init__(name, shape=self.value.shape, dtype=self.value.dtype, differentiable=False)

    def _fill(
        self, init: Callable[[initializer.InitDesc, NDArray], object], contexts: list[Context], default_init: Init
    ) -> None:
        self._place(self.value, contexts)


def _mention_unused_rule(general: object, own: object) -> None:
    rule = getattr(type(general), "_init_bias", None)
    if rule is not None and rule.__module__ != initializer.__name__ and isinstance(own, str) and own == "zeros":
        warn(
            f"{type(general).__name__}._init_bias is not used, because a layer's bias_initializer, by default "
            "'zeros', comes first. Give the layers bias_initializer=None."
        )


def _check_initializer(init: object) -> None:
    """Now, because a deferred parameter would find out only in the first forward pass."""
    if isinstance(init, type):
        raise ArgumentTypeError(f"initialize got the class {init.__name__}. Call it: {init.__name__}().")
    if not isinstance(init, str) and not callable(init):
        advice = " Give contexts by name, as ctx=." if isinstance(init, Context | list) else ""
        raise ArgumentTypeError(f"initialize takes an initializer such as mx.init.Xavier(), got {init!r}.{advice}")
