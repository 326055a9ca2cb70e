"""The operators behind mixed precision, loss scaling and gradient clipping."""

import math
from typing import Any

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.torch_private import for_each
from .joining import expect_count
from .registry import AnyTensor, Attrs, Dtypes, operator
from .unary import cast


def _cast_dtypes(attrs: Attrs, inputs: Dtypes) -> Dtypes:
    return [attrs.dtype if inputs[0] is None or inputs[0].is_floating_point else inputs[0]]


@operator("amp_cast", elementwise=True, aliasing=True, dtypes=_cast_dtypes)
def amp_cast(data: AnyTensor, *, dtype: torch.dtype) -> Tensor:
    """Convert floating-point data to dtype. Integers pass unchanged."""
    return cast(data, dtype=dtype) if data.is_floating_point() else data


def _multicast_dtypes(attrs: Attrs, inputs: Dtypes) -> Dtypes:
    if not all(inputs):
        return [None] * len(inputs)
    blanks = [torch.empty(0, dtype=dtype) for dtype in inputs]  # it takes any shapes, so it can be asked
    return [output.dtype for output in amp_multicast(*blanks, **vars(attrs))]


@operator(
    "amp_multicast",
    outputs=lambda attrs: attrs.num_outputs,
    count="num_outputs",
    aliasing=True,
    fixed=("num_outputs",),
    dtypes=_multicast_dtypes,
)
def amp_multicast(*data: AnyTensor, num_outputs: int, cast_narrow: bool = False) -> list[Tensor]:
    """Widen the 16-bit inputs to the widest float type among all, or with cast_narrow narrow the float32 ones."""
    expect_count("num_outputs", num_outputs, data)
    floats = [array.dtype for array in data if array.is_floating_point()]
    common = (min if cast_narrow else max)(floats, key=lambda dtype: dtype.itemsize, default=torch.float32)
    changing = (torch.float32,) if cast_narrow else (torch.float16, torch.bfloat16)
    return [array.to(common) if array.dtype in changing else array for array in data]


class LossScale(torch.autograd.Function):
    """Passes data on, and multiplies its gradient by what the loss has been multiplied by when that arrives."""

    factor = 1.0

    @staticmethod
    def forward(ctx: Any, data: Tensor) -> Tensor:
        return data.clone()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return grads[0] * LossScale.factor


@operator("follow_loss_scale", internal=True)
def follow_loss_scale(data: Tensor) -> Tensor:
    """Goes before a head such as SoftmaxOutput, which ignores the gradient that it is given."""
    result: Tensor = LossScale.apply(data)
    return result


@operator("multi_all_finite", count="num_arrays", fixed=("num_arrays",), dtypes=[torch.float32])
def multi_all_finite(*data: AnyTensor, num_arrays: int = 1, init_output: bool = True) -> Tensor:
    """A float32 1 if no input holds an infinity or NaN, and 0 otherwise."""
    expect_count("num_arrays", num_arrays, data)
    if not init_output:
        raise ArgumentError("init_output=False adds to an earlier verdict, so it needs that as out=, through mx.nd.")
    floats = [array.detach() for array in data if array.is_floating_point() and array.numel()]
    if not floats:
        return data[0].new_ones(1, dtype=torch.float32)
    # The extremes show any infinity or NaN, in one pass and with no temporary.
    extremes = for_each("norm", floats, math.inf) if data[0].is_cuda else [x for y in floats for x in y.aminmax()]
    return torch.stack(extremes).isfinite().all().float()


@operator("all_finite", dtypes=[torch.float32])
def all_finite(data: Tensor, *, init_output: bool = True) -> Tensor:
    """A float32 1 if data holds no infinity or NaN, and 0 otherwise."""
    return multi_all_finite(data, init_output=init_output)


@operator("multi_sum_sq", count="num_arrays", fixed=("num_arrays",), dtypes=[torch.float32])
def multi_sum_sq(*data: Tensor, num_arrays: int) -> Tensor:
    """Each input's sum of squares, in one float32 vector."""
    expect_count("num_arrays", num_arrays, data)
    if data[0].is_cuda and data[0].itemsize <= 4 and not any(array.requires_grad for array in data):
        return torch.stack(for_each("norm", data, 2, dtype=torch.float32)).square_()
    return torch.stack([(flat := array.reshape(-1).float()).dot(flat) for array in data])
