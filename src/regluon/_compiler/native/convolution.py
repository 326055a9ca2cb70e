"""Calls the convolution and pooling kernels, and gives convolution its gradients."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._core.errors import ArgumentError, MXNetError
from ..._core.memory import float_result
from ..._ops.support import expect_room
from ..._ops.windows import Sizes, window_counts
from . import library
from .library import address, threads_for

DIRECT, WINOGRAD, DEPTHWISE, MAX_POOLING = range(4)
Activation = tuple[float, float, float]  # clip between the first two, then scale what is negative by the third
UNCHANGED: Activation = (-math.inf, math.inf, 1.0)
_LAST = torch.channels_last
_TILE = 6  # pixels that are computed together; fewer take as long
_FEWEST_FOR_WINOGRAD = 16  # channels; with fewer, its transforms cost more than it saves


class _Description(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_int64 * 10), ("activation", ctypes.c_float * 3)]


class Window:
    """A convolution or a pooling over two axes, for inputs of any size."""

    def __init__(
        self, kind: int, channels: int, filters: int, window: Sequence[Sizes], activation: Activation = UNCHANGED
    ) -> None:
        """`window` is (kernel, stride, pad, dilate). WINOGRAD is only allowed: it is used where it is quicker."""
        kernel, stride, pad, dilate = window
        self.window = kernel, stride, pad, dilate
        suits = (kernel, stride, dilate) == ((3, 3), (1, 1), (1, 1)) and min(channels, filters) >= _FEWEST_FOR_WINOGRAD
        self.kind = DIRECT if kind == WINOGRAD and not suits else kind
        self.channels, self.filters = channels, filters
        self._work = math.prod(kernel) * filters * (8 if kind >= DEPTHWISE else channels)
        self._description = _Description((channels, filters, *kernel, *stride, *pad, *dilate), activation)
        self._pointer = ctypes.addressof(self._description)
        self._latest: tuple[Any, tuple[int, ...]] = None, ()

    def output_shape(self, data: Tensor) -> tuple[int, ...]:
        seen, shape = self._latest
        if data.shape != seen:
            batch, channels, *sizes = data.shape
            if channels != self.channels:
                raise ArgumentError(f"data must have {self.channels} channels, got {channels}.")
            if not all(sizes):
                raise ArgumentError("data has no pixels.")
            expect_room(shape := (batch, self.filters, *window_counts(sizes, *self.window)), torch.float32)
            self._latest = data.shape, shape
        return shape

    def pack(self, weight: Tensor, backwards: bool = False) -> Tensor:
        taps, lanes = math.prod(self.window[0]), library.kernels.lanes()
        if weight.numel() != taps * self.filters * (1 if self.kind == DEPTHWISE else self.channels):
            raise ArgumentError(f"weight of shape {tuple(weight.shape)} does not suit the layer.")
        if self.kind == DEPTHWISE:
            return weight.flatten(1).t().clone(memory_format=torch.contiguous_format)
        weight, packed = weight.contiguous(), weight.new_empty(-(-self.filters // lanes) * lanes * self.channels * taps)
        sizes = self.filters, self.channels, taps
        library.kernels.pack(address(weight), address(packed), *sizes, backwards, threads_for(16 * packed.numel()))
        return packed

    def __call__(
        self, data: Tensor, packed: Tensor | None, bias: Tensor | None, residual: Tensor | None, reuse: bool = False
    ) -> Tensor:
        """`residual` is channels-last, in the output's shape. With `reuse` the output may take its memory."""
        batch, _, rows, columns = shape = self.output_shape(data)
        _, _, height, width = data.shape
        if bias is not None and (bias := bias.contiguous()).numel() != self.filters:
            raise ArgumentError(f"bias must have shape ({self.filters},), got {tuple(bias.shape)}.")
        data = data.contiguous(memory_format=_LAST)
        output = residual if reuse and residual is not None and self.kind != WINOGRAD else float_result(shape, True)
        if batch and library.kernels.convolve(
            self._pointer,
            self.kind,
            data.data_ptr(),
            address(packed),
            address(bias),
            address(residual),
            output.data_ptr(),
            batch,
            height,
            width,
            rows,
            columns,
            threads_for(max(batch * rows * columns, _TILE) * self._work),
        ):
            raise MXNetError("there is not enough memory.")
        return output

    def weight_gradient(self, data: Tensor, grad: Tensor) -> Tensor | None:
        """None where PyTorch's kernel is the better one."""
        data, result = data.contiguous(memory_format=_LAST), data.new_empty((self.filters, self.channels, 3, 3))
        sizes = len(data), *data.shape[2:], *grad.shape[2:]
        threads = threads_for(grad.numel() * 9 * self.channels)
        failed = library.kernels.weight_gradient(self._pointer, *map(address, (data, grad, result)), *sizes, threads)
        return None if failed else result


class Learner:
    """A convolution on the tape."""

    def __init__(self, channels: int, filters: int, window: Sequence[Sizes], winograd: bool) -> None:
        """`winograd` is for the forward pass. The gradients are linear, so its rounding can flip nothing there."""
        kernel, stride, pad, dilate = window
        self.forwards = Window(WINOGRAD if winograd else DIRECT, channels, filters, window)
        self.for_weight = Window(WINOGRAD, channels, filters, window)
        margins = tuple(gap * (size - 1) - margin for size, margin, gap in zip(kernel, pad, dilate, strict=True))
        reversible = stride == (1, 1) and min(margins) >= 0 and channels >= _FEWEST_FOR_WINOGRAD
        self.backwards = Window(WINOGRAD, filters, channels, (kernel, stride, margins, dilate)) if reversible else None

    def __call__(self, data: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        output: Tensor = _Convolution.apply(data, weight, bias, self)
        return output

    def gradients(self, grad: Tensor, data: Tensor, weight: Tensor, wanted: Sequence[bool]) -> list[Tensor | None]:
        found: list[Tensor | None] = [None] * 3
        # Gradients of gradients are taped, and one that torch knows to be zero has no memory.
        if grad.numel() and grad.data_ptr() and not torch.is_grad_enabled():
            grad = grad.contiguous(memory_format=_LAST)
            if wanted[0] and self.backwards:
                found[0] = self.backwards(grad, self.backwards.pack(weight, backwards=True), None, None)
            if wanted[1] and self.for_weight.kind == WINOGRAD:
                found[1] = self.for_weight.weight_gradient(data, grad)
            if wanted[2]:
                found[2] = grad.sum((0, 2, 3))
        if any(left := [want and own is None for want, own in zip(wanted, found, strict=True)]):
            if weight.numel() > data.numel():  # torch re-lays the weight, and its gradient, to suit the data
                data, grad = data.contiguous(), grad.contiguous()
            geometry = *self.forwards.window[1:], False, (0, 0), 1
            others = torch.ops.aten.convolution_backward.default(grad, data, weight, [len(weight)], *geometry, left)
            found = [other if need else own for need, own, other in zip(left, found, others, strict=True)]
        return found


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, data: Tensor, weight: Tensor, bias: Tensor | None, learner: Learner) -> Tensor:
        tape.learner = learner
        tape.save_for_backward(data, weight)
        return learner.forwards(data, learner.forwards.pack(weight), bias, None)

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> Any:
        return *tape.learner.gradients(grads[0], *tape.saved_tensors, tape.needs_input_grad[:3]), None
