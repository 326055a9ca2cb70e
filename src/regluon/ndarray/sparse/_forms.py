"""Chooses between an operator's sparse form and a conversion to dense, and keeps both on the tape.

A form applies the dense operator to stored values, off the tape. Where a gradient is wanted, the dense operator is
recorded on the converted inputs as well, so gradients are exactly those of dense arrays. The forms for which that
would defeat the purpose, products and row look-ups, record themselves.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ..._core import stored as layouts
from ..._core.context import Context, device_of
from ..._core.errors import ArgumentError, ArgumentTypeError, MXNetError, warn
from ..._core.modes import state, using
from ..._core.stored import Stored
from ..._frontend.binding import arrange
from ..._ops.failures import check_dtypes, explained
from ..._ops.registry import OPERATORS, Attrs, Operator
from .. import _dispatch, _unsized
from .._array import NDArray
from .._interceptors import active, not_compilable, traced_by
from .._tape import live_step, outline
from . import _arrays


class StorageFallbackWarning(UserWarning):
    """A sparse array was converted to a dense one, for an operator that has no sparse form."""


class Call(NamedTuple):
    op: Operator
    inputs: list[Any]
    given: dict[str, Any]
    ctx: Context

    @property
    def attrs(self) -> Attrs:
        return self.op.complete(self.given)

    @property
    def stypes(self) -> tuple[str, ...]:
        return tuple(x.stype for x in self.inputs if x is not None)

    def on(self, *tensors: Tensor) -> Tensor:
        """The dense operator's result for other inputs."""
        return _dispatch.invoke_one(self.op, [NDArray(tensor, self.ctx) for tensor in tensors], self.given)._data

    def densely(self) -> Any:
        """The dense operator's result, on the tape. It is also how a form has a wrong shape explained."""
        inputs: list[Any] = [x if x is None else densified(x) for x in self.inputs]
        result = _dispatch.invoke(self.op, inputs, self.given, self.ctx)
        for position, (x, copy) in enumerate(zip(self.inputs, inputs, strict=True)):
            if copy is not x and self.op.input_name(position) in (*self.op.writes, *self.op.aux):
                x._hold(layouts.from_dense(x.stype, copy._data))
        return result

    def refusal(self, cause: str | Exception) -> Exception:
        error = ArgumentError(cause) if isinstance(cause, str) else cause
        return explained(self.op, error, [x if x is None else outline(x) for x in self.inputs])


Outcome = NDArray | list[NDArray] | Stored | Tensor | None  # None if a form does not apply to these inputs
Form = Callable[[Call], Outcome]
FORMS: dict[str, Form] = {}
IN_PLACE: dict[str, Callable[[Call], bool]] = {}  # for when `out` is the first input; they say whether they applied
_RECORD_THEMSELVES: set[Form] = set()
_warned: set[str] = set()


def form(names: str, records: bool = False) -> Callable[[Form], Form]:
    def register(function: Form) -> Form:
        FORMS.update({OPERATORS[name].name: function for name in names.split()})
        if records:
            _RECORD_THEMSELVES.add(function)
        return function

    return register


def warn_once(subject: str, message: str) -> None:
    if subject not in _warned and os.environ.get("MXNET_STORAGE_FALLBACK_LOG_VERBOSE") != "0":
        _warned.add(subject)
        warn(message, StorageFallbackWarning)


def is_live(array: NDArray | None) -> bool:
    return state.recording and array is not None and live_step(array) is not None


def densified(array: NDArray) -> NDArray:
    """A dense array with the same values and the same place on the tape, to be read only."""
    if array.stype == "default":
        return array
    dense = NDArray(array._data, array._ctx)
    return _dispatch.invoke_one(OPERATORS["densified"], [dense, array._whole()], {}) if is_live(array) else dense


def _prepared(op: Operator, inputs: Sequence[NDArray | None], given: dict[str, Any], ctx: Context | None) -> Call:
    not_compilable(_arrays.WHY_NOT_COMPILED)
    attrs = op.parse(given)
    inputs, missing = arrange(op, inputs, attrs)
    if missing:
        raise _dispatch._missing_input(op, missing[0], inputs, attrs)
    _unsized.settle(op, inputs, attrs, lambda ready: invoke(op, ready, given, ctx))
    home = next(x._ctx for x in inputs if x is not None)
    if ctx is not None and ctx != home and op.name != "_copyto":
        inputs = [x if x is None else x.as_in_context(ctx) for x in inputs]
    call = Call(op, inputs, attrs, ctx or home)
    if len(inputs) > 1:
        try:
            check_dtypes(
                op, [x if x is None else x._data if x.stype == "default" else x._stored.values for x in inputs]
            )
        except MXNetError as error:
            raise call.refusal(error) from None
    return call


def invoke(op: Operator, inputs: Sequence[NDArray | None], given: dict[str, Any], ctx: Context | None) -> Any:
    return _run(_prepared(op, inputs, given, ctx), FORMS.get(op.name))


def apply(op: Operator, inputs: Sequence[NDArray | None], given: dict[str, Any], chosen: Form) -> Any:
    """Run an operator by a form that is not its usual one."""
    return _run(_prepared(op, inputs, given, None), chosen)


def _run(call: Call, chosen: Form | None) -> Any:
    if active.tracer is not None and active.tracer.defers:  # a form reads its intermediate results at once
        with traced_by(None):
            return _run(call, chosen)
    if chosen is None:
        result = None
    elif chosen in _RECORD_THEMSELVES or not any(map(is_live, call.inputs)):
        result = _attempt(chosen, call)
    else:
        with using(recording=False):
            result = _attempt(chosen, call)
        if result is not None and result.stype == "default":
            return call.densely()
        if result is not None:
            result._become(call.densely())
    if result is None:
        result = call.densely()
        shown = call.op.name.replace("_contrib_", "contrib.")
        warn_once(
            call.op.name,
            f"{shown} has no sparse form for these arguments ({', '.join(call.stypes)}), so it works on dense copies, "
            "which may be large. If that is meant, convert with tostype('default') first.",
        )
    return result


def _attempt(chosen: Form, call: Call) -> Any:
    try:
        result = chosen(call)
    except MXNetError:
        raise
    except (RuntimeError, MemoryError) as error:
        raise call.refusal(error) from None
    return _arrays.wrap(result, call.ctx) if isinstance(result, (Tensor, Stored)) else result


def invoke_into(op: Operator, inputs: Sequence[NDArray | None], given: dict[str, Any], targets: list[NDArray]) -> None:
    """`out` keeps its storage type, whichever the result has."""
    not_compilable(_arrays.WHY_NOT_COMPILED)
    in_place = op.name in IN_PLACE and len(targets) == 1 and targets[0] is inputs[0]
    if in_place and IN_PLACE[op.name](_prepared(op, inputs, given, None)):
        return
    ctx = None
    if not op.inputs:
        ctx = targets[0]._ctx
        if "dtype" in op.attrs and given.get("dtype") is None:
            given["dtype"] = targets[0].dtype
        if op.unsized and _unsized.is_open(given.get("shape")):
            given["shape"] = targets[0].shape
    result = _dispatch.invoke(op, inputs, given, ctx)
    results = result if isinstance(result, list) else [result]
    if len(results) != len(targets):
        raise ArgumentError(f"{op.name} has {len(results)} outputs, but out holds {len(targets)}.")
    for source, target in zip(results, targets, strict=True):
        if source.dtype != target.dtype and op.name != "_copyto":
            raise explained(
                op, ArgumentTypeError("out must have the result's dtype."), [*map(outline, (source, target))]
            )
    for source, target in zip(results, targets, strict=True):
        _dispatch.write(target, source)


def on_stored_values(call: Call) -> Stored:
    """For an elementwise operator that leaves zeros as they are."""
    stored: Stored = call.inputs[0]._stored
    return stored.holding(call.on(stored.values))


# Copies and conversions.


def restored(array: NDArray, stype: str) -> Tensor | Stored:
    """An array's contents in some storage, with memory of their own."""
    if array.stype == "default":
        return array._data.clone() if stype == "default" else layouts.from_dense(stype, array._data)
    stored: Stored = array._stored
    if stype == "default":
        return stored.values.clone() if stored.has_every_row else stored.dense()
    return stored.holding(stored.values.clone()) if stype == stored.stype else layouts.converted(stored, stype)


def refill(target: _arrays.BaseSparseNDArray, source: NDArray) -> None:
    """Give a sparse array another's values, off the tape. It keeps its storage type."""
    target._hold(restored(source, target.stype))  # type: ignore[arg-type]


def stored_as(array: NDArray, stype: str) -> NDArray:
    """`cast_storage`, for any array."""
    result: NDArray = apply(OPERATORS["cast_storage"], [array], {"stype": stype}, _cast_storage)
    return result


@form("cast_storage")
def _cast_storage(call: Call) -> Tensor | Stored:
    return restored(call.inputs[0], call.attrs.stype)


@form("_copyto")
def _copy(call: Call) -> Stored:
    stored: Stored = call.inputs[0]._stored
    return stored.to(device_of(call.ctx))


@form("assign", records=True)
def _assign(call: Call) -> NDArray:
    target, source = call.inputs
    if target.stype == "default":
        result: NDArray = call.densely()
        return result
    if source.shape != target.shape:  # the dense operator broadcasts it, or refuses
        blank = NDArray(outline(target).contiguous(), call.ctx)
        source = _dispatch.invoke(call.op, [blank, densified(source)], call.given)
    copy = source.astype(target.dtype, copy=False).as_in_context(call.ctx).tostype(target.stype)
    target._hold(copy._stored)
    return copy
