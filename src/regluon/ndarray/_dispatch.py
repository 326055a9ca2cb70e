"""Runs operators on NDArrays. Everything that computes comes through here, so interceptors see it all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._compiler import alone
from .._core.context import Context, as_context, current_context, device_of
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError
from .._core.modes import state, using
from .._core.moving import Move
from .._core.sizes import hint
from .._frontend.binding import arrange, bind
from .._ops.failures import check_dtypes, explained
from .._ops.registry import OPERATORS, Env, Operator, as_output
from . import _integers, _unsized
from ._array import NDArray
from ._interceptors import Chain, OpCall, Stage, active, installed
from ._numpy import ndarray
from ._tape import MovingStep, Step, inference_mode_refused, is_recorded, live_step, outline, source_of

_ASSIGN, _CAST, _DETACH = OPERATORS["assign"], OPERATORS["Cast"], OPERATORS["detach"]
_ANNOTATIONS = ("attr", "lr_mult", "wd_mult", "__layout__")  # they describe a symbol's node, and mean nothing here
Inputs = Sequence[NDArray | None]
# For an operator that may give sparse arrays for dense ones: its result if it does, and else None.
MAKES_SPARSE: dict[str, Callable[[Inputs, dict[str, Any], Context | None], NDArray | list[NDArray] | None]] = {}


def call(op: Operator, args: tuple[object, ...], kwargs: dict[str, Any]) -> Any:
    """What a function such as `nd.relu` does."""
    out = kwargs.pop("out", None)
    inputs = bind(op, args, kwargs, NDArray)
    out, name, ctx = kwargs.pop("out", out), kwargs.pop("name", None), kwargs.pop("ctx", None)
    for key in _ANNOTATIONS:
        kwargs.pop(key, None)
    ctx = None if ctx is None else as_context(ctx)
    if out is None:
        return invoke(op, inputs, kwargs, ctx, name)
    targets = list(out) if isinstance(out, (list, tuple)) else [out]
    if not targets or not all(isinstance(target, NDArray) for target in targets):
        raise ArgumentTypeError(f"{op.name}: out must be an NDArray or a list of them, got {type(out).__name__}.")
    if (sparse := _first_sparse([*targets, *inputs])) is not None:
        sparse._invoke_into(op, inputs, kwargs, targets)
        return out
    if op.in_place and len(targets) == 1 and targets[0] is inputs[0]:
        invoke(OPERATORS[op.in_place], inputs, kwargs)
        return out
    if not op.inputs:
        ctx = ctx or targets[0]._ctx
        if "dtype" in op.attrs and kwargs.get("dtype") is None:
            kwargs["dtype"] = targets[0].dtype
        if op.unsized and _unsized.is_open(kwargs.get("shape")):
            kwargs["shape"] = targets[0].shape
    _write_results(op, invoke(op, inputs, kwargs, ctx, name), targets)
    return out


def _first_sparse(arrays: Inputs) -> Any:
    """Sparse arrays have kernels of their own, and choose among them."""
    for array in arrays:
        if array is not None and array.stype != "default":
            return array
    return None


def _write_results(op: Operator, result: NDArray | list[NDArray], targets: list[NDArray]) -> None:
    results = result if isinstance(result, list) else [result]
    if len(results) != len(targets):
        raise ArgumentError(f"{op.name} has {len(results)} outputs, but out holds {len(targets)}.")
    for source, target in zip(results, targets, strict=True):
        made, wanted = outline(source), outline(target)
        if made.dtype is not wanted.dtype and op.name != "_copyto" and installed(Stage.CONVERSION) is None:
            raise explained(op, ArgumentTypeError("out must have the result's dtype."), [made, wanted])
    for source, target in zip(results, targets, strict=True):
        write(target, source)


def invoke(
    op: Operator,
    inputs: Inputs,
    given: dict[str, Any],
    ctx: Context | None = None,
    name: str | None = None,
    kind: type[NDArray] = NDArray,
) -> Any:
    """Run an operator with attributes as the user gave them. Returns an array, or a list of several.

    They are of the class `kind`, or of NumPy mode if an input is.
    """
    tracer = active.tracer
    attrs = op.parse(given) if tracer is None else tracer.parse(op, given)
    if op.uses or op.variadic or len(inputs) != op.required_inputs or not all(type(x) is NDArray for x in inputs):
        if (sparse := _first_sparse(inputs)) is not None:
            return sparse._invoke(op, inputs, given, ctx, name)
        inputs, missing = arrange(op, inputs, attrs)
        if missing:
            raise _missing_input(op, missing[0], inputs, attrs)
        if waiting := _unsized.settle(op, inputs, attrs, lambda ready: invoke(op, ready, given, ctx, name, kind)):
            return waiting if len(waiting) > 1 else waiting[0]
        if op.name in MAKES_SPARSE and (made := MAKES_SPARSE[op.name](inputs, given, ctx)) is not None:
            return made
        if ndarray in map(type, inputs):
            kind = ndarray
    if ctx is None:
        ctx = inputs[0]._ctx if inputs and inputs[0] is not None else current_context()
    elif inputs and inputs[0] is not None and ctx != inputs[0]._ctx and op.name != "_copyto":
        inputs = [None if x is None else x.as_in_context(ctx) for x in inputs]
    if op.unsized and _unsized.is_open(given.get("shape")):
        if state.np_shape and given.get("shape") == ():
            return invoke(OPERATORS["_np_getitem"], [invoke(op, (), {**given, "shape": 1}, ctx, name)], {"key": (0,)})
        return _unsized.created(given, attrs, ctx, lambda sized: _create(op, sized, ctx, name))
    if not inputs and attrs.get("infer_range") and attrs.get("stop") is None:
        return _unsized.open_range(attrs, ctx, lambda sized: _create(op, sized, ctx, name))
    return execute(op, inputs, attrs, given, ctx, name, kind)


def run_for_effect(op: Operator, inputs: Sequence[NDArray], given: dict[str, Any]) -> None:
    """`invoke`, for an operator without outputs on dense arrays, off the tape and with no interceptor."""
    tensors, attrs = [x._data for x in inputs], op.parse(given)
    try:
        op.fn(*tensors, **attrs)
    except Exception as error:
        raise explained(op, error, tensors) from None


def invoke_one(op: Operator, inputs: Inputs, given: dict[str, Any], ctx: Context | None = None) -> NDArray:
    result: NDArray = invoke(op, inputs, given, ctx)
    return result


def _create(op: Operator, given: dict[str, Any], ctx: Context, name: str | None) -> NDArray:
    return execute(op, (), op.parse({key: hint(value) for key, value in given.items()}), given, ctx, name)


def execute(
    op: Operator,
    inputs: Inputs,
    attrs: dict[str, Any],
    given: dict[str, Any],
    ctx: Context,
    name: str | None,
    kind: type[NDArray] = NDArray,
) -> Any:
    """Run an operator whose inputs are dense and in place, and whose attributes are parsed."""
    chain = active.chain
    if chain:
        outputs = chain[0].apply(OpCall(op, inputs, attrs, given, ctx, name, kind), chain[1:])
    else:
        outputs = _compute(op, inputs, attrs, ctx, kind)
    return outputs[0] if len(outputs) == 1 else outputs


def proceed(call: OpCall, rest: Chain) -> list[NDArray]:
    """Hand a call to the next interceptor or, after the last, to its kernel."""
    return rest[0].apply(call, rest[1:]) if rest else _compute(call.op, call.inputs, call.attrs, call.ctx, call.kind)


def _compute(op: Operator, inputs: Inputs, attrs: dict[str, Any], ctx: Context, kind: type[NDArray]) -> list[NDArray]:
    recording = state.recording
    tensors: list[Any] = [None if x is None else x._data for x in inputs]
    parents, has_proxies = [], False
    if recording and op is not _DETACH:
        for position, x in enumerate(inputs):
            if x is not None and (step := live_step(x)):
                if op.writes and op is not _ASSIGN:
                    raise write_refused()
                parents.append(step)
                tensors[position] = x._tracked
                has_proxies |= x._proxy is not None
        if parents and not torch.is_grad_enabled():  # only autograd's own modes say what is recorded
            if torch.is_inference_mode_enabled():
                raise inference_mode_refused()
            with torch.enable_grad():
                return _compute(op, inputs, attrs, ctx, kind)
    moves: list[Move] | None = None
    try:
        if len(tensors) > 1:
            check_dtypes(op, tensors)
        if parents and op.name in alone.OPERATORS and (native := _natively(op, tensors, attrs)) is not None:
            result: Tensor | Sequence[Tensor] = native
        elif op.aux and recording and op.moves_later(ctx):
            with using(moves=(moves := [])):
                result = op.fn(*tensors, **attrs, env=Env(state.training, recording, device_of(ctx)))
        elif op.takes_env:
            result = op.fn(*tensors, **attrs, env=Env(state.training, recording, device_of(ctx)))
        else:
            result = op.fn(*tensors, **attrs)
        raw = [as_output(op, t, tensors) for t in ((result,) if isinstance(result, Tensor) else result)]
    except Exception as error:
        raise explained(op, error, tensors) from None
    if moves and state.torchs_moves is not None:
        state.torchs_moves += moves
    if parents:
        step = MovingStep(parents, moves) if moves else Step(parents)
        outputs = [kind(tensor.detach(), ctx) for tensor in raw]
        for output, tensor in zip(outputs, raw, strict=True):
            output._step, output._tracked = step, tensor
        for position in range(1, len(outputs)):
            outputs[position]._position = position
        step.call = op, attrs, [None if x is None else source_of(x) for x in inputs]
        if op is _CAST and inputs[0] is not None:
            _integers.follow_cast(inputs[0], outputs[0])
        elif has_proxies and outputs:
            modes = {"env": Env(state.training, recording, device_of(ctx))} if op.takes_env else {}
            _integers.follow(op, lambda floats: op.fn(*floats, **attrs, **modes), inputs, outputs)
    else:
        outputs = [kind(tensor, ctx) for tensor in raw]
    return outputs


def _natively(op: Operator, tensors: list[Tensor | None], attrs: dict[str, Any]) -> Sequence[Tensor] | None:
    """Not for a hybridized call, which chooses its kernels when it is compiled, nor for a torch module."""
    is_imperative = active.tracer is None and not state.in_graph and state.torchs_moves is None
    return alone.run(op, tensors, attrs) if is_imperative else None


def _missing_input(op: Operator, name: str, inputs: Inputs, attrs: dict[str, Any]) -> MXNetError:
    message = f"{op.name}: the input {name} is missing."
    first = inputs[0] if inputs else None
    if op.shapes and first is not None and (shape := op.shapes(op.complete(attrs), hint(first.shape)).get(name)):
        message += f" For {op.inputs[0]} of shape {hint(first.shape)} it must have shape {tuple(shape)}."
    return ArgumentTypeError(f"{message}\n  {op.advice[name]}" if name in op.advice else message)


def write(target: NDArray, source: NDArray, broadcast: bool = False) -> NDArray:
    """Overwrite a whole array. While recording, a fresh target takes the source's place on the tape."""
    if state.recording and is_recorded(target):
        raise write_refused()
    result = invoke(_ASSIGN, [target, source], {"broadcast": True} if broadcast else {})
    if result._step is not None:
        target._become(result)
    return target


def write_refused() -> MXNetError:
    return MXNetError(
        "Inplace operations (+=, x[i] = y, out=) are not supported on recorded arrays inside autograd.record().\n"
        "  Make a new array instead, as in x = x + y or with concat, stack or where; "
        "or, if no gradient is wanted, write inside `with autograd.pause():`."
    )
