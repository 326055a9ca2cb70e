"""Operators written in Python, and called as `F.Custom(..., op_type=name)`."""

import collections
import contextlib
import contextvars
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from . import ndarray
from ._core.context import CPU, Context, context_of
from ._core.dtypes import NUMPY_TYPE, DTypeLike, NumpyType, as_dtype
from ._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, suggestion
from ._core.modes import state, using
from ._core.sizes import hint
from ._core.stored import STYPES
from ._frontend.argument_types import ArrayLike
from ._frontend.methods import Methods, namespace_of
from ._ops.attributes import type_text
from ._ops.registry import OPERATORS, REQUIRED, AnyTensor, Attrs, Env, lookup
from ._ops.registry import operator as _operator
from .ndarray import NDArray
from .ndarray._dispatch import MAKES_SPARSE, Inputs
from .ndarray._foreign import run_user_code
from .ndarray._interceptors import traced_by
from .ndarray._numpy import in_mode
from .ndarray._tape import gradient_buffer, outline
from .ndarray.sparse import _forms
from .ndarray.sparse._foreign import record
from .ndarray.sparse._forms import Call, form, is_live

__all__ = [
    "CustomOp",
    "CustomOpProp",
    "register",
    "PythonOp",
    "NumpyOp",
    "NDArrayOp",
    "OperatorArguments",
    "get_all_registered_operators",
    "get_operator_arguments",
]


class CustomOp:
    """The computation of a custom operator. One object serves one forward pass and its backward pass.

    In an Executor, and so in a Module, it serves all passes.
    """

    def forward(self, is_train: bool, req: list[str], in_data: list, out_data: list, aux: list) -> None:
        """Fill `out_data` from `in_data`, with `assign`."""
        raise UnsupportedError(f"{type(self).__name__} must define forward().")

    def backward(self, req: list[str], out_grad: list, in_data: list, out_data: list, in_grad: list, aux: list) -> None:
        """Fill `in_grad`, with `assign`. What is left alone is zero."""

    def assign(self, dst: NDArray, req: str, src: ArrayLike) -> None:
        """Store a result as `req` asks: "write" or "inplace", "add", or "null" for not at all."""
        if req == "add":
            dst[:] = dst + src
        elif req != "null":
            dst[:] = src


class CustomOpProp:
    """The description of a custom operator. Its constructor gets the call's attributes, as strings."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: list[list[int]]) -> Sequence[Sequence[Sequence[int]]]:
        """The shapes of the inputs, the outputs and the auxiliary states. By default all follow the first input."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[NumpyType]) -> Sequence[Sequence[DTypeLike]]:
        """Their dtypes likewise."""
        return in_type, [in_type[0]] * len(self.list_outputs()), [in_type[0]] * len(self.list_auxiliary_states())

    def infer_storage_type(self, in_stype: list[str]) -> Sequence[Sequence[str]]:
        """The storage types of the inputs, the outputs and the auxiliary states. By default all are dense."""
        return in_stype, ["default"] * len(self.list_outputs()), ["default"] * len(self.list_auxiliary_states())

    def infer_storage_type_backward(
        self,
        ograd_stype: list[str],
        in_stype: list[str],
        out_stype: list[str],
        igrad_stype: list[str],
        aux_stype: list[str],
    ) -> Sequence[Sequence[str]]:
        """Those of the arrays that `backward` gets, likewise."""
        return tuple(["default"] * len(group) for group in (ograd_stype, in_stype, out_stype, igrad_stype, aux_stype))

    def declare_backward_dependency(self, out_grad: list[int], in_data: list[int], out_data: list[int]) -> list[int]:
        """What `backward` reads. A hint for saving memory: regluon hands over everything."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[NumpyType]) -> CustomOp:
        raise UnsupportedError(f"{type(self).__name__} must define create_operator().")


_Prop = TypeVar("_Prop", bound=Callable[..., CustomOpProp])
_registered: dict[str, Callable[..., CustomOpProp]] = {}


def register(reg_name: str) -> Callable[[_Prop], _Prop]:
    """A class decorator that makes a CustomOpProp available as `op_type=reg_name`."""

    def add(prop: _Prop) -> _Prop:
        _registered[reg_name] = prop
        return prop

    return add


def get_all_registered_operators() -> list[str]:
    """The names and aliases of the built-in operators."""
    return sorted(name for name, op in OPERATORS.items() if not op.internal)


class OperatorArguments(NamedTuple):
    narg: int
    names: list[str]
    types: list[str]


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """The inputs and attributes of a built-in operator, each with a description such as "int, required"."""
    op = lookup(op_name)
    found = dict.fromkeys(op.inputs, "NDArray-or-Symbol[]" if op.variadic else "NDArray-or-Symbol")
    for name, parameter in op.attrs.items():
        found[name] = type_text(parameter.annotation, *(() if parameter.default is REQUIRED else [parameter.default]))
    names = [name for name in found if name not in op.unlisted]
    return OperatorArguments(len(names), names, [found[name] for name in names])


class PythonOp:
    """The older way to write an operator: one object describes and computes it. Subclass NumpyOp or NDArrayOp."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.get_symbol(*args, **kwargs)

    def get_symbol(self, *args: object, **kwargs: object) -> Any:
        """Apply the operator to Symbols, given in order or by name."""
        raise UnsupportedError(f"{type(self).__name__} must derive from NumpyOp or NDArrayOp.")

    def need_top_grad(self) -> bool:
        """False for a loss, whose `backward` does not read `out_grad`."""
        return self.need_top_grad_

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def infer_shape(self, in_shape: list[list[int]]) -> Sequence[Sequence[Sequence[int]]]:
        """The shapes of the inputs and of the outputs."""
        return in_shape, [in_shape[0]]

    def forward(self, in_data: list, out_data: list) -> None:
        """Fill `out_data` in place. By default it is a copy of the first input."""
        out_data[0][:] = in_data[0]

    def backward(self, out_grad: list, in_data: list, out_data: list, in_grad: list) -> None:
        """Fill `in_grad` in place. By default the first input's gradient is 1."""
        in_grad[0][:] = 1.0


class NumpyOp(PythonOp):
    """A PythonOp that works on NumPy arrays."""

    def get_symbol(self, *args: object, **kwargs: object) -> Any:
        return _Adapter(self).apply(args, kwargs)


class NDArrayOp(PythonOp):
    """A PythonOp that works on NDArrays."""

    def get_symbol(self, *args: object, **kwargs: object) -> Any:
        return _Adapter(self).apply(args, kwargs)

    def declare_backward_dependency(self, out_grad: list[int], in_data: list[int], out_data: list[int]) -> list[int]:
        """What `backward` reads. A hint for saving memory: regluon hands over everything."""
        return [*(out_grad if self.need_top_grad() else ()), *in_data, *out_data]


class _Adapter(CustomOpProp, CustomOp):
    """A PythonOp as a custom operator."""

    _numbers = itertools.count()

    def __init__(self, op: PythonOp) -> None:
        super().__init__(op.need_top_grad())
        self._op = op

    def apply(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        namespace = next((namespace_of(x) for x in (*args, *kwargs.values()) if isinstance(x, Methods)), None)
        if namespace is None:
            raise ArgumentTypeError(f"{type(self._op).__name__} needs a Symbol as input, as in data=mx.sym.var('x').")
        op_type = f"{type(self._op).__name__}#{next(self._numbers)}"
        register(op_type)(lambda **_: self)
        return namespace.Custom(*args, op_type=op_type, **kwargs)

    def list_arguments(self) -> list[str]:
        return self._op.list_arguments()

    def list_outputs(self) -> list[str]:
        return self._op.list_outputs()

    def infer_shape(self, in_shape: list[list[int]]) -> Sequence[Sequence[Sequence[int]]]:
        return self._op.infer_shape(in_shape)

    def create_operator(self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[NumpyType]) -> CustomOp:
        return self

    def _fill(self, method: Callable[..., None], *groups: list) -> None:
        """Call a method whose last argument is the arrays that it fills."""
        if not isinstance(self._op, NumpyOp):
            method(*groups)
            return
        copies = [[x.asnumpy() for x in group] for group in groups]
        method(*copies)
        for target, values in zip(groups[-1], copies[-1], strict=True):
            target[:] = values

    def forward(self, is_train: bool, req: list[str], in_data: list, out_data: list, aux: list) -> None:
        self._fill(self._op.forward, in_data, out_data)

    def backward(self, req: list[str], out_grad: list, in_data: list, out_data: list, in_grad: list, aux: list) -> None:
        self._fill(self._op.backward, out_grad, in_data, out_data, in_grad)


# The CustomOps of the Executor that is running, and how many of each kind its pass has used so far.
_kept: contextvars.ContextVar[tuple[dict[tuple[str, int], CustomOp], collections.Counter[str]] | None]
_kept = contextvars.ContextVar("kept", default=None)


@contextlib.contextmanager
def _keeping(operators: dict[tuple[str, int], CustomOp] | None) -> Iterator[None]:
    """Around a pass of an Executor. Its passes run the users' operators in one order, which tells them apart."""
    token = _kept.set(None if operators is None else (operators, collections.Counter()))
    try:
        yield
    finally:
        _kept.reset(token)


def _instance(kind: str, create: Callable[[], CustomOp]) -> CustomOp:
    if (kept := _kept.get()) is None:
        return create()
    operators, used = kept
    used[kind] += 1
    if (kind, used[kind]) not in operators:
        operators[kind, used[kind]] = create()
    return operators[kind, used[kind]]


def _describe(op_type: str, **options: object) -> CustomOpProp:
    if op_type not in _registered:
        raise ArgumentError(
            f"Custom: no operator is registered as {op_type!r}.{suggestion(op_type, _registered)} "
            "Import the module that defines it with @mx.operator.register."
        )
    return _registered[op_type](**{name: str(value) for name, value in options.items()})


def _members(attrs: Attrs) -> tuple[Sequence[str], Sequence[str]]:
    prop = _describe(**vars(attrs))
    return prop.list_arguments(), prop.list_auxiliary_states()


def _output_names(attrs: Attrs) -> Sequence[str]:
    return _describe(**vars(attrs)).list_outputs()


def _shapes(attrs: Attrs, *known: tuple[int, ...]) -> dict[str, Sequence[int]]:
    prop = _describe(**vars(attrs))
    count = len(prop.list_arguments())
    inputs, _, *states = prop.infer_shape([list(hint(shape)) for shape in (*known, *[()] * count)[:count]])
    names = [*prop.list_arguments(), *prop.list_auxiliary_states()]
    return dict(zip(names, [*inputs, *(states[0] if states else ())], strict=False))


def _outputs(
    prop: CustomOpProp, op_type: str, shapes: list[list[int]], dtypes: list[NumpyType]
) -> list[tuple[tuple[int, ...], DTypeLike]]:
    """The shape and the dtype of each."""
    out_shapes, out_dtypes = prop.infer_shape(shapes)[1], prop.infer_type(dtypes)[1]
    if not len(out_shapes) == len(out_dtypes) == len(prop.list_outputs()):
        raise ArgumentError(
            f"Custom operator {op_type!r} lists {len(prop.list_outputs())} outputs, but infers "
            f"{len(out_shapes)} shapes and {len(out_dtypes)} dtypes for them."
        )
    return [(tuple(map(int, shape)), dtype) for shape, dtype in zip(out_shapes, out_dtypes, strict=True)]


@_operator(
    "Custom",
    opaque=True,
    members=_members,
    shapes=_shapes,
    outputs=lambda attrs: len(_output_names(attrs)),
    output_names=_output_names,
)
def _custom(*data: AnyTensor, op_type: str, env: Env, **options: Any) -> Sequence[Tensor]:
    """Call the operator that `mx.operator.register` knows as `op_type`. Other attributes reach it as strings."""
    prop = _describe(op_type, **options)
    count = len(prop.list_arguments())
    shapes, dtypes = [list(x.shape) for x in data[:count]], [NUMPY_TYPE[x.dtype] for x in data[:count]]
    blanks = [
        torch.zeros(shape, dtype=as_dtype(dtype), device=env.device)
        for shape, dtype in _outputs(prop, op_type, shapes, dtypes)
    ]
    if env.device.type == "meta":
        return blanks
    ctx = context_of(env.device) or CPU
    op = _instance(repr((op_type, options, shapes, dtypes)), lambda: prop.create_operator(ctx, shapes, dtypes))
    outputs, inputs = [in_mode(NDArray(blank, ctx)) for blank in blanks], []

    def forward(arrays: list[NDArray]) -> list[NDArray]:
        inputs.extend(arrays)
        with _keeping(None):
            op.forward(env.training, ["write"] * len(outputs), inputs[:count], outputs, inputs[count:])
        return outputs

    def backward(heads: list[NDArray]) -> list[NDArray | None]:
        grads = [in_mode(NDArray(torch.zeros_like(x._data), ctx)) for x in inputs[:count]]
        op.backward(["write"] * count, heads, inputs[:count], outputs, grads, inputs[count:])
        return [*grads, *[None] * (len(inputs) - count)]

    return run_user_code(forward, backward, data, ctx, env.training)


# Storage types. An array is converted wherever it does not come in the storage that the operator has asked for.


def _knows_of_storage(kind: object) -> bool:
    methods = "infer_storage_type", "infer_storage_type_backward"
    return any(getattr(kind, name, None) is not getattr(CustomOpProp, name) for name in methods)


def _inferred(
    prop: CustomOpProp, method: str, given: Sequence[list[str]], usual: Sequence[list[str]]
) -> list[list[str]]:
    """A method's lists of storage types. It may leave out what it does not use, which then is as in `usual`."""
    answer = getattr(prop, method)(*map(list, given))
    fits = isinstance(answer, (list, tuple)) and all(isinstance(group, (list, tuple)) for group in answer)
    if not fits or any(stype not in (*STYPES, "undefined") for group in answer for stype in group):
        raise ArgumentError(
            f"{type(prop).__name__}.{method} must return {len(usual)} lists with items from {STYPES}, got {answer!r}."
        )
    groups = itertools.chain(answer, itertools.repeat(()))
    filled = ([*group, *rest[len(group) :]][: len(rest)] for rest, group in zip(usual, groups, strict=False))
    return [["default" if stype == "undefined" else stype for stype in group] for group in filled]


def _forward_stypes(prop: CustomOpProp, stypes: Sequence[str]) -> list[list[str]]:
    """Those of the inputs, the outputs and the auxiliary states."""
    sizes = len(prop.list_arguments()), len(prop.list_outputs()), len(prop.list_auxiliary_states())
    dense = [["default"] * size for size in sizes]
    if type(prop).infer_storage_type is CustomOpProp.infer_storage_type:
        return dense
    return _inferred(prop, "infer_storage_type", [list(stypes[: sizes[0]])], dense)


def _backward_stypes(prop: CustomOpProp, *given: list[str]) -> list[list[str]]:
    """Those of the outputs' gradients, the inputs, the outputs, the inputs' gradients and the auxiliary states."""
    return _inferred(prop, "infer_storage_type_backward", given, given)


def _output_stypes(attrs: Mapping[str, Any], stypes: Sequence[str]) -> list[str]:
    """For a node of a graph."""
    return _forward_stypes(_describe(**attrs), stypes)[1]


def _gradient_stypes(attrs: Mapping[str, Any], heads: list[str], stypes: list[str], outputs: list[str]) -> list[str]:
    """For a node of a graph: one for each input and auxiliary state."""
    prop = _describe(**attrs)
    count = len(prop.list_arguments())
    grads = _backward_stypes(prop, heads, stypes[:count], outputs, ["undefined"] * count, stypes[count:])[3]
    return grads + ["default"] * (len(stypes) - count)


def _stypes_of(arrays: Sequence[NDArray]) -> list[str]:
    return [x.stype for x in arrays]


def _stored_as(arrays: Sequence[NDArray], stypes: Sequence[str]) -> list[NDArray]:
    return [x if x.stype == stype else x.tostype(stype) for x, stype in zip(arrays, stypes, strict=True)]


def _wanted_stypes(arrays: Sequence[NDArray]) -> list[str]:
    """In which storage each array keeps its gradient, if it does."""
    return ["undefined" if buffer is None else buffer.stype for buffer in map(gradient_buffer, arrays)]


@form("Custom", records=True)
def _custom_on_sparse(call: Call) -> NDArray | list[NDArray] | None:
    prop = _describe(**call.given)
    if not _knows_of_storage(type(prop)):
        return None
    options = dict(call.given)
    op_type, count, ctx = options.pop("op_type"), len(prop.list_arguments()), call.ctx
    shapes, dtypes = [list(hint(x.shape)) for x in call.inputs[:count]], [x.dtype for x in call.inputs[:count]]
    in_stypes, out_stypes, _ = _forward_stypes(prop, call.stypes)
    wanted = _wanted_stypes(call.inputs[:count])
    with traced_by(None), using(recording=False, context=ctx):
        op = _instance(repr((op_type, options, shapes, dtypes)), lambda: prop.create_operator(ctx, shapes, dtypes))
        arrays = [x.detach() for x in call.inputs]
        inputs, states = _stored_as(arrays[:count], in_stypes), arrays[count:]
        forms = zip(_outputs(prop, op_type, shapes, dtypes), out_stypes, strict=True)
        outputs = [ndarray.zeros(shape, ctx, dtype, stype) for (shape, dtype), stype in forms]
        with _keeping(None):
            op.forward(state.training, ["write"] * len(outputs), inputs, outputs, states)
        results = [output.copy() for output in outputs]  # the operator may keep its own, and write into them

    def backward(heads: list[NDArray]) -> list[NDArray]:
        given = *map(_stypes_of, (heads, inputs, outputs)), wanted, _stypes_of(states)
        *read, grad_stypes, _ = _backward_stypes(prop, *given)
        grads = [ndarray.zeros(x.shape, ctx, x.dtype, stype) for x, stype in zip(inputs, grad_stypes, strict=True)]
        out_grad, in_data, out_data = map(_stored_as, (heads, inputs, outputs), read)
        op.backward(["write"] * count, out_grad, in_data, out_data, grads, states)
        return grads

    if any(map(is_live, call.inputs[:count])):
        record(call.inputs[:count], results, backward, ctx)
    return results[0] if len(results) == 1 else results


def _custom_on_dense(inputs: Inputs, given: dict[str, Any], ctx: Context | None) -> Any:
    """The result, if the operator has asked for any sparse array."""
    if not _knows_of_storage(_registered.get(given.get("op_type", ""), CustomOpProp)):
        return None
    arrays = [x for x in inputs if x is not None]
    if not arrays or outline(arrays[0]).is_meta:
        return None
    prop = _describe(**given)
    groups = in_stypes, out_stypes, aux_stypes = _forward_stypes(prop, _stypes_of(arrays))
    if state.recording:
        heads, wanted = ["default"] * len(out_stypes), _wanted_stypes(arrays[: len(in_stypes)])
        groups += _backward_stypes(prop, heads, in_stypes, out_stypes, wanted, aux_stypes)
    if all(stype == "default" for group in groups for stype in group):
        return None
    return _forms.invoke(OPERATORS["Custom"], inputs, given, ctx)


MAKES_SPARSE["Custom"] = _custom_on_dense
