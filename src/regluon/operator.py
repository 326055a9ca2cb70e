"""Operators written in Python, and called as `F.Custom(..., op_type=name)`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from ._core.context import CPU, Context
from ._core.dtypes import NUMPY_TYPE, as_dtype
from ._core.errors import ArgumentError, UnsupportedError, suggestion
from ._core.sizes import hint
from ._ops.registry import OPERATORS, AnyTensor, Attrs, Env
from ._ops.registry import operator as _operator
from .ndarray import NDArray
from .ndarray._foreign import run_user_code

__all__ = ["CustomOp", "CustomOpProp", "register", "get_all_registered_operators"]


class CustomOp:
    """The computation of a custom operator. One object serves one forward pass and its backward pass."""

    def forward(self, is_train: bool, req: list[str], in_data: list, out_data: list, aux: list) -> None:
        """Fill `out_data` from `in_data`, with `assign`."""
        raise UnsupportedError(f"{type(self).__name__} must define forward().")

    def backward(self, req: list[str], out_grad: list, in_data: list, out_data: list, in_grad: list, aux: list) -> None:
        """Fill `in_grad`, with `assign`. What is left alone is zero."""

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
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

    def infer_shape(self, in_shape: list[list[int]]) -> tuple[Any, ...]:
        """The shapes of the inputs, the outputs and the auxiliary states. By default all follow the first input."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[Any]) -> tuple[Any, ...]:
        """Their dtypes likewise."""
        return in_type, [in_type[0]] * len(self.list_outputs()), [in_type[0]] * len(self.list_auxiliary_states())

    def declare_backward_dependency(self, out_grad: list[int], in_data: list[int], out_data: list[int]) -> list[int]:
        """What `backward` reads. A hint for saving memory: regluon hands over everything."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[Any]) -> CustomOp:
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


def _describe(op_type: str, **options: Any) -> CustomOpProp:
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


def _shapes(attrs: Attrs, data: tuple[int, ...]) -> dict[str, Sequence[int]]:
    prop = _describe(**vars(attrs))
    inputs, _, *states = prop.infer_shape([list(hint(data))] + [[] for _ in prop.list_arguments()[1:]])
    names = [*prop.list_arguments(), *prop.list_auxiliary_states()]
    return dict(zip(names, [*inputs, *(states[0] if states else ())], strict=False))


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
    out_shapes, out_dtypes = prop.infer_shape(shapes)[1], prop.infer_type(dtypes)[1]
    if not len(out_shapes) == len(out_dtypes) == len(prop.list_outputs()):
        raise ArgumentError(
            f"Custom operator {op_type!r} lists {len(prop.list_outputs())} outputs, but infers "
            f"{len(out_shapes)} shapes and {len(out_dtypes)} dtypes for them."
        )
    blanks = [
        torch.zeros(tuple(map(int, shape)), dtype=as_dtype(dtype), device=env.device)
        for shape, dtype in zip(out_shapes, out_dtypes, strict=True)
    ]
    if env.device.type == "meta":
        return blanks
    ctx = Context("gpu", env.device.index) if env.device.type == "cuda" else CPU
    op, outputs, inputs = prop.create_operator(ctx, shapes, dtypes), [NDArray(blank, ctx) for blank in blanks], []

    def forward(arrays: list[NDArray]) -> list[NDArray]:
        inputs.extend(arrays)
        op.forward(env.training, ["write"] * len(outputs), inputs[:count], outputs, inputs[count:])
        return outputs

    def backward(heads: list[NDArray]) -> list[NDArray | None]:
        grads = [NDArray(torch.zeros_like(x._data), ctx) for x in inputs[:count]]
        op.backward(["write"] * count, heads, inputs[:count], outputs, grads, inputs[count:])
        return [*grads, *[None] * (len(inputs) - count)]

    return run_user_code(forward, backward, data, ctx, env.training)
