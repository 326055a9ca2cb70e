"""The functions of `nd`. Each remembers how it bound and parsed its earlier calls.

For a small array that work costs several times the kernel. A call that looks like an earlier one skips it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from torch import Tensor

from .._core.context import device_of
from .._core.modes import state
from .._frontend.binding import arrange, bind
from .._ops.failures import explained
from .._ops.registry import Env, Operator, as_output
from . import _dispatch
from ._array import NDArray
from ._interceptors import active
from ._numpy import ndarray

_Plans = dict[tuple[object, ...], dict[str, Any]]  # parsed attributes, by the inputs' classes and the given ones
_MOST_PLANS = 256
_PLAIN = {int, float, bool, str, tuple}


def function_for(op: Operator, spelling: str, kind: type[NDArray] = NDArray) -> Callable[..., Any]:
    """It takes every kind of array, and is quickest on `kind`."""
    if not op.inputs or op.opaque or op.writes:
        return lambda *args, **kwargs: _dispatch.call(op, args, kwargs)
    plans: _Plans = {}
    takes_env, aliasing = op.takes_env, op.aliasing
    bare = op.elementwise and not aliasing and not takes_env
    single = op.outputs == 1
    one, two = (kind,), (kind, kind)

    arity = sys.maxsize if op.variadic or op.unlisted else len(op.inputs)
    positional = op.positional_attrs()

    def remembered(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        if len(args) > arity:  # attributes by position, as in clip(x, 0, 6)
            named = dict(zip(positional, args[arity:], strict=False), **kwargs)
            if len(named) == len(args) - arity + len(kwargs) and _PLAIN.issuperset(map(type, args[arity:])):
                args, kwargs = args[:arity], named
        key = (*map(type, args), *kwargs.items())
        try:
            attrs = plans[key]
        except KeyError:
            return _first_call(op, args, kwargs, plans, key)
        except TypeError:  # a list among the attributes
            return _dispatch.call(op, args, kwargs)
        return _dispatch.execute(op, args, attrs, attrs, args[0]._ctx, None, type(args[0]))

    def function(*args: Any, **kwargs: Any) -> object:
        if not args:
            return _dispatch.call(op, args, kwargs)
        if active.chain:
            tracer = active.tracer
            if tracer is not None and tracer.verbatim:
                return _dispatch.call(op, args, kwargs)
            return remembered(args, kwargs)
        first, count = args[0], len(args)
        if state.recording or type(first) is not kind or not single or count > 2:
            return remembered(args, kwargs)
        # One or two arrays, off the tape: the dispatcher's work, written out, since each call costs a tenth more.
        data = first._data
        if count == 1:
            if bare and not kwargs:
                try:
                    return kind(op.fn(data), first._ctx)
                except (RuntimeError, TypeError):
                    return _dispatch.call(op, args, kwargs)
            tensors: tuple[Tensor, ...] = (data,)
            key: tuple[object, ...] = (kind, *kwargs.items()) if kwargs else one
        elif type(second := args[1]) is kind and second._data.dtype is data.dtype:
            tensors, key = (data, second._data), (kind, kind, *kwargs.items()) if kwargs else two
        else:
            return remembered(args, kwargs)
        try:
            attrs = plans[key]
        except (KeyError, TypeError):
            return remembered(args, kwargs)
        try:
            if takes_env:
                result: Tensor = op.fn(*tensors, **attrs, env=Env(state.training, False, device_of(first._ctx)))
            else:
                result = op.fn(*tensors, **attrs) if attrs else op.fn(*tensors)
            if aliasing or not result.ndim or not result.is_contiguous():
                result = as_output(op, result, tensors)
        except Exception as error:
            raise explained(op, error, tensors) from None
        return kind(result, first._ctx)

    return function


def _first_call(
    op: Operator, args: tuple[object, ...], kwargs: dict[str, Any], plans: _Plans, key: tuple[object, ...]
) -> object:
    given = dict(kwargs)
    result = _dispatch.call(op, args, kwargs)
    given.pop("name", None)
    ordinary = (
        args
        and key[0] in (NDArray, ndarray)
        and all(kind in (NDArray, key[0], type(None)) for kind in key[: len(args)])
    )
    ordinary = ordinary and (op.variadic or len(args) <= len(op.inputs))  # or else `out` came by position
    # A key cannot tell 0.0 from -0.0, and a scalar's sign matters.
    if ordinary and given.keys() <= op.attrs.keys() and given.get("scalar") != 0:
        inputs = bind(op, args, given, NDArray)
        attrs = op.parse(given)
        placed = arrange(op, inputs, attrs)[0]
        if list(map(id, placed[: len(args)])) == list(map(id, args)) and all(x is None for x in placed[len(args) :]):
            if len(plans) >= _MOST_PLANS:
                plans.clear()
            plans[key] = attrs
    return result
