"""How a function of `mx.np` reaches its operator, whether it was given arrays or symbols."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._core.context import ContextLike, as_context
from .._core.errors import ArgumentTypeError
from .._core.modes import state
from .._core.sizes import pinned
from .._frontend.argument_types import Number
from .._ops.numpy.arithmetic import FORMS
from .._ops.registry import OPERATORS, Operator, as_output
from ..ndarray import NDArray, _creation, _dispatch
from ..ndarray._interceptors import active
from ..ndarray._numpy import ndarray
from ..symbol import Symbol, _build
from ..util import check_ufunc_options
from ._types import Binary, Operand, Unary

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Function = TypeVar("Function", bound=Callable[..., object])
NUMBERS = (int, float, np.number, np.bool_)
_INTEGERS = (int, np.integer, np.bool_)


def is_number(value: object) -> TypeIs[Number]:
    """True also of a size in a block that is being exported."""
    return isinstance(value, NUMBERS)


def is_symbolic(*values: object) -> bool:
    """Whether a call with these arguments builds a symbol."""
    return any(isinstance(value, Symbol) for value in values) or (
        state.composing and not any(isinstance(value, NDArray) for value in values)
    )


def operand(value: Operand, ctx: ContextLike = None) -> ndarray | Symbol:
    """An array or a symbol of NumPy mode, from either kind of those or from whatever `np.array` takes."""
    return value.as_np_ndarray() if isinstance(value, (NDArray, Symbol)) else _creation.numpy_array(value, None, ctx)


def run(
    name: str,
    /,
    *inputs: Operand | None,
    out: NDArray | None = None,
    ctx: ContextLike = None,
    **attrs: object,
) -> Any:
    """Call an operator, classic or not. The result is of NumPy mode; several come as a list.

    An attribute that is None takes its default, unless the operator gives None a meaning.
    """
    op = OPERATORS[name]
    if not active.chain and out is None and ctx is None and inputs and op.numpy:
        for x in inputs:
            if type(x) is not ndarray:
                break
        else:
            if op.variadic or len(inputs) == op.required_inputs == len(op.inputs):
                parsed = op.parse(attrs) if op.attrs or attrs else attrs
                return _directly(op, inputs, parsed)  # type: ignore[arg-type]  # the loop has checked them
    if is_symbolic(*inputs):
        return _compose(op, inputs, attrs, out)
    home = next((x._ctx for x in inputs if isinstance(x, NDArray)), ctx)
    arrays = [x if x is None or isinstance(x, NDArray) else _creation.numpy_array(x, None, home) for x in inputs]
    if ctx is None and isinstance(out, NDArray) and not arrays:
        ctx = out._ctx
    return into(out, _dispatch.invoke(op, arrays, attrs, None if ctx is None else as_context(ctx), None, ndarray))


def _directly(op: Operator, inputs: tuple[ndarray, ...], attrs: dict[str, Any]) -> Any:
    """For a small array the dispatcher's bookkeeping costs more than the kernel, and off the tape little is needed."""
    if not state.recording and op.outputs == 1 and not (op.takes_env or op.writes):
        tensors = [x._data for x in inputs]
        try:
            return ndarray(as_output(op, op.fn(*tensors, **attrs), tensors), inputs[0]._ctx)
        except Exception as error:
            raise _dispatch.explained(op, error, tensors) from None
    return _dispatch.execute(op, inputs, attrs, attrs, inputs[0]._ctx, None, ndarray)


def _compose(op: Operator, inputs: tuple[Operand | None, ...], attrs: dict[str, Any], out: NDArray | None) -> Any:
    given = {key: value for key, value in attrs.items() if value is not None or key in op.attrs}
    with_values = [type(x).__name__ for x in inputs if x is not None and not isinstance(x, Symbol)]
    if with_values:
        raise ArgumentTypeError(f"{op.name}: cannot combine a symbol with a {with_values[0]}. Make it a variable.")
    result = _build.compose(op, inputs, {**given, "out": out}, re.sub(r"^_np[ix]?_", "", op.name)).as_np_ndarray()
    return list(result) if len(result) > 1 else result


def into(out: NDArray | None, result: NDArray | Symbol) -> Any:
    """`result`; or `out`, if there is one, with the result written into it."""
    if out is None:
        return result
    if isinstance(result, Symbol) or not isinstance(out, NDArray):
        raise ArgumentTypeError(f"out must be an mx.np array, beside array inputs. Got {type(out).__name__}.")
    return _dispatch.write(out, result)


def named(function: Function, name: str, doc: str | None) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def unary(name: str, operator: str | None = None) -> Unary:
    """The ufunc of one argument for `_npi_name`, or for another operator. A number is handed to NumPy."""
    key = operator or f"_npi_{name}"
    op = OPERATORS[key]
    bare = op.elementwise and not op.aliasing and not op.takes_env

    def ufunc(x: Operand, out: NDArray | None = None, **kwargs: object) -> Any:
        if kwargs:
            check_ufunc_options(name, kwargs)
        if bare and type(x) is ndarray and out is None and not (state.recording or active.chain):
            try:
                return ndarray(op.fn(x._data), x._ctx)
            except (RuntimeError, TypeError):
                pass  # the full path explains it
        if type(x) is not ndarray and is_number(x) and out is None:
            return getattr(np, name)(x)
        return run(key, x, out=out)

    return named(ufunc, name, op.fn.__doc__)


def binary(name: str, defined_as: str | None = None) -> Binary:
    """The ufunc for operators made by `define_binary`. Two numbers are handed to NumPy."""
    arrays, with_number, from_number = FORMS[defined_as or name]

    def ufunc(x1: Operand, x2: Operand, out: NDArray | None = None, **kwargs: object) -> Any:
        if kwargs:
            check_ufunc_options(name, kwargs)
        if type(x2) is not ndarray and is_number(x2):
            if type(x1) is not ndarray and is_number(x1) and out is None:
                return getattr(np, name)(pinned(x1), pinned(x2))
            key, data, number = with_number, x1, x2
        elif type(x1) is not ndarray and is_number(x1):
            key, data, number = from_number, x2, x1
        else:
            return run(arrays, x1, x2, out=out)
        # A truth value must not turn a mask into integers.
        if isinstance(number, (bool, np.bool_)) and not isinstance(data, Symbol):
            truth = _creation.numpy_array(number, bool, getattr(data, "_ctx", None))
            return run(arrays, *((data, truth) if number is x2 else (truth, data)), out=out)
        return run(key, data, out=out, scalar=number, is_int=isinstance(number, _INTEGERS))

    text = str(OPERATORS[arrays].fn.__doc__).replace("lhs", "x1").replace("rhs", "x2")
    return named(ufunc, name, f"{text} Both broadcast, and either may be a number.")
