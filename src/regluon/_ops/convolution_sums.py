"""A convolution whose weight and bias get accurate gradients on the CPU.

oneDNN adds up every position of the batch in one running float. On a large flat picture that loses three digits.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core import torch_private
from .windows import Sizes

_LONGEST_SUM = 1 << 13  # positions, which keeps the error near 5e-5 at worst


class Form(NamedTuple):
    """The last arguments of torch.convolution."""

    stride: Sizes
    pad: Sizes
    dilate: Sizes
    transposed: bool
    adj: Sizes
    groups: int


def convolve(data: Tensor, weight: Tensor, bias: Tensor | None, form: Form) -> Tensor:
    learns = weight.requires_grad or (bias is not None and bias.requires_grad)
    if learns and torch.is_grad_enabled() and _has_long_sums(data, form):
        return _SummedInParts.apply(data, weight, bias, form)
    return torch.convolution(data, weight, bias, *form)


def _has_long_sums(data: Tensor, form: Form) -> bool:
    if torch.compiler.is_exporting() or type(data) is not Tensor or torch_private.is_autocasting():
        return False
    positions = data.shape[0] * math.prod(data.shape[2:])
    positions = positions * math.prod(form.stride) if form.transposed else positions // math.prod(form.stride)
    return positions > _LONGEST_SUM and data.is_cpu and data.dtype is torch.float32


class _SummedInParts(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(data: Tensor, weight: Tensor, bias: Tensor | None, form: Form) -> Tensor:
        return torch.convolution(data, weight, bias, *form)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor | None, Form], output: Tensor) -> None:
        data, weight, _, ctx.form = inputs
        ctx.save_for_backward(data, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (data, weight), form = ctx.saved_tensors, ctx.form
        of_data = of_weight = of_bias = None
        if ctx.needs_input_grad[0]:
            of_data = torch.ops.aten.convolution_backward(grad, data, weight, None, *form, (True, False, False))[0]
        sums = torch.ops.regluon if torch.compiler.is_compiling() else _Sums
        if ctx.needs_input_grad[1]:
            # A transposed convolution's weight has the gradient of the plain one that runs the other way.
            windows, picture = (data, grad) if form.transposed else (grad, data)
            of_weight = sums.weight_gradient(windows, picture, weight, form.stride, form.pad, form.dilate, form.groups)
        if ctx.needs_input_grad[2]:
            of_bias = sums.bias_gradient(grad)
        return of_data, of_weight, of_bias, None


class _Sums:
    @staticmethod
    def weight_gradient(
        windows: Tensor, picture: Tensor, weight: Tensor, stride: Sizes, pad: Sizes, dilate: Sizes, groups: int
    ) -> Tensor:
        form = Form(stride, pad, dilate, False, (0,) * len(pad), groups)
        return sum(_weight_gradients(windows, picture, weight, form), weight.new_zeros(weight.shape)).contiguous()

    @staticmethod
    def bias_gradient(grad: Tensor) -> Tensor:
        return grad.flatten(2).sum(2).sum(0)


def _register(library: torch.library.Library) -> None:
    """torch.compile gets the sums as operators, or it would unroll their loops and keep one running float."""
    arguments = "Tensor windows, Tensor picture, Tensor weight, int[] stride, int[] pad, int[] dilate, int groups"
    library.define(f"weight_gradient({arguments}) -> Tensor")
    library.impl("weight_gradient", _Sums.weight_gradient, "CPU")
    library.impl("weight_gradient", lambda windows, picture, weight, *form: weight.new_empty(weight.shape), "Meta")
    library.define("bias_gradient(Tensor grad) -> Tensor")
    library.impl("bias_gradient", _Sums.bias_gradient, "CPU")
    library.impl("bias_gradient", _Sums.bias_gradient, "Meta")


if not hasattr(torch.ops.regluon, "weight_gradient"):  # a second import of regluon finds them
    _register(_LIBRARY := torch.library.Library("regluon", "FRAGMENT"))


def _weight_gradients(windows: Tensor, picture: Tensor, weight: Tensor, form: Form) -> Iterator[Tensor]:
    """One for each few samples or, if a sample is large, for each band of its rows."""

    def gradient(some: Tensor, source: Tensor, form: Form) -> Tensor:
        return torch.ops.aten.convolution_backward(some, source, weight, None, *form, (False, True, False))[1]

    if samples := _LONGEST_SUM // math.prod(windows.shape[2:]):
        for some, source in zip(windows.split(samples), picture.split(samples), strict=True):
            yield gradient(some, source, form)
        return
    rows = max(1, _LONGEST_SUM // math.prod(windows.shape[3:]))
    step, span = form.stride[0], form.dilate[0] * (weight.shape[2] - 1) + 1
    margins, unpadded = (0, 0) * (picture.ndim - 3) + (form.pad[0],) * 2, form._replace(pad=(0, *form.pad[1:]))
    for sample, source in zip(windows.split(1), picture.split(1), strict=True):
        padded = torch.nn.functional.pad(source, margins)
        for place, band in enumerate(sample.split(rows, 2)):
            yield gradient(band, padded.narrow(2, place * rows * step, (band.shape[2] - 1) * step + span), unpadded)
