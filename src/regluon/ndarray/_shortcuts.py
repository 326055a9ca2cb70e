"""The functions of `nd`. Each remembers how it bound and parsed its earlier calls.

For a small array that work costs several times the kernel. A call that looks like an earlier one skips it.
"""

from __future__ import annotations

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

_MOST_PLANS = 256


def function_for(op: Operator, spelling: str) -> Callable[..., Any]:
    if not op.inputs or op.opaque or op.writes:
        return lambda *args, **kwargs: _dispatch.call(op, args, kwargs)
    plans: dict[Any, dict[str, Any]] = {}
    kernel, bare = op.fn, op.elementwise and not op.aliasing and not op.takes_env
    single = op.outputs == 1

    def function(*args: Any, **kwargs: Any) -> Any:
        if state.recorder is not None:
            return _dispatch.call(op, args, kwargs)
        if bare and not kwargs and len(args) == 1 and type(first := args[0]) is NDArray and not state.recording:
            try:
                return NDArray(kernel(first._data), first._ctx)
            except (RuntimeError, TypeError):
                return _dispatch.call(op, args, kwargs)
        key = (*map(type, args), *kwargs.items())
        try:
            attrs = plans[key]
        except KeyError:
            return _first_call(op, args, kwargs, plans, key)
        except TypeError:  # a list among the attributes
            return _dispatch.call(op, args, kwargs)
        ctx = args[0]._ctx
        if single and not state.recording:
            if len(args) == 1:
                tensors: Any = (args[0]._data,)
            elif len(args) == 2 and args[1] is not None and args[0]._data.dtype is args[1]._data.dtype:
                tensors = args[0]._data, args[1]._data
            else:
                return _dispatch.execute(op, args, attrs, attrs, ctx, None)
            try:
                if op.takes_env:
                    result: Tensor = kernel(*tensors, **attrs, env=Env(state.training, False, device_of(ctx)))
                else:
                    result = kernel(*tensors, **attrs)
                return NDArray(as_output(op, result, tensors), ctx)
            except Exception as error:
                raise explained(op, error, tensors) from None
        return _dispatch.execute(op, args, attrs, attrs, ctx, None)

    return function


def _first_call(op: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], plans: dict[Any, Any], key: Any) -> Any:
    given = dict(kwargs)
    result = _dispatch.call(op, args, kwargs)
    given.pop("name", None)
    ordinary = args and key[0] is NDArray and all(kind in (NDArray, type(None)) for kind in key[: len(args)])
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
