"""Every use of a private torch entry point, each with a probe and a public fallback."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.nn.functional as functional
from torch import Tensor

from . import context

T = TypeVar("T")


def _works(attempt: Callable[[], bool]) -> Callable[[], bool]:
    """Try an entry point once, on first use. Any failure means that this torch has changed it."""

    @functools.cache
    def probe() -> bool:
        try:
            return bool(attempt())
        except Exception:
            return False

    return probe


# The tape.


def _top_hooks() -> object:
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


_sees_hooks = _works(lambda: _top_hooks() is None or bool(_top_hooks()))


def saved_tensors_are_hooked() -> bool:
    """As they are under activation checkpointing. If torch will not say, they may be."""
    return _top_hooks() is not None if _sees_hooks() else True


def _run_engine(
    heads: Sequence[Tensor], head_grads: Sequence[Tensor], leaves: Sequence[Tensor], retain: bool, create: bool
) -> Sequence[Tensor | None]:
    engine = torch.autograd.Variable._execution_engine
    return engine.run_backward(
        tuple(heads), tuple(head_grads), retain, create, tuple(leaves), True, accumulate_grad=False
    )


@_works
def has_engine() -> bool:
    x = torch.ones(1, requires_grad=True)
    with torch.enable_grad():
        return bool(_run_engine([x * 2], [torch.ones(1)], [x], False, False)[0] == 2)


def gradients(
    heads: Sequence[Tensor], head_grads: Sequence[Tensor], leaves: Sequence[Tensor], retain: bool, create: bool
) -> Sequence[Tensor | None]:
    """torch.autograd.grad, without its argument checks, which cost as much as a small model and import SymPy."""
    if context.gpu_in_use and torch.autograd.is_multithreading_enabled():
        # Torch would use a thread for each GPU, where a user's backward code finds none of this thread's modes.
        with torch.autograd.set_multithreading_enabled(False):
            return gradients(heads, head_grads, leaves, retain, create)
    if has_engine():
        return _run_engine(heads, head_grads, leaves, retain, create)
    return torch.autograd.grad(heads, leaves, head_grads, retain, create, allow_unused=True)


def _asks_each_device() -> bool:
    return torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda") or torch.is_autocast_enabled("mps")


# It is asked for every operator of a hybridized call, and the private form takes a fifth of the time.
is_autocasting: Callable[[], bool] = getattr(torch._C, "_is_any_autocast_enabled", _asks_each_device)


# Sizes under torch.export.


def example_size(size: T) -> T | int:
    """What a symbolic size is in the example. The public `int` would tie the exported program to that."""
    if not isinstance(size, torch.SymInt):
        return size
    hint = getattr(size.node, "hint", None)
    return int(size if hint is None else hint)


# One kernel call for many tensors.


def for_each(
    name: str,
    targets: Sequence[Tensor],
    *operands: Sequence[Tensor] | Sequence[float] | Tensor | float,
    **options: object,
) -> Any:
    """`target.name(*operands)` for each target. An operand is a number, or a list with an entry for each."""
    if kernel := getattr(torch, f"_foreach_{name}", None):
        return kernel(targets, *operands, **options)
    columns = [operand if isinstance(operand, (list, tuple)) else [operand] * len(targets) for operand in operands]
    return [getattr(target, name)(*row, **options) for target, *row in zip(targets, *columns, strict=True)]


def _sgd(weights: Any, grads: Any, velocities: Any, momentum: float, rate: float, decay: float) -> None:
    # Torch keeps a velocity without the rate in it. With its own rate at -1, its dampening can carry MXNet's.
    settings: dict[str, Any] = {"nesterov": False, "maximize": False, "is_first_step": False}
    torch._fused_sgd_(
        weights, grads, velocities, weight_decay=decay, momentum=momentum, lr=-1.0, dampening=1 + rate, **settings
    )


@_works
def has_fused_sgd() -> bool:
    weight, grad, velocity = torch.full((3, 33), 2.0).unbind()
    _sgd([weight], [grad], [velocity], 1e-6, 1e-6, 0.5)
    return bool(((velocity + 1e-6).abs() < 1e-12).all() and (weight < 2).all() and (grad == 2).all())


def momentum_step(
    weights: Sequence[Tensor],
    grads: Sequence[Tensor],
    velocities: Sequence[Tensor],
    momentum: float,
    lr: float,
    scale: float,
    wd: float,
) -> None:
    """velocity = momentum * velocity - lr * (scale * grad + wd * weight); weight += velocity."""
    rate = lr * scale
    # A smaller rate would lose digits beside the 1.
    if momentum and rate > 1e-9 and weights[0].is_cpu and weights[0].dtype is torch.float32 and has_fused_sgd():
        _sgd(weights, grads, velocities, momentum, rate, wd / scale)
        return
    for_each("mul_", velocities, momentum)
    if wd:
        for_each("add_", velocities, weights, alpha=-lr * wd)
    for_each("add_", velocities, grads, alpha=-rate)
    for_each("add_", weights, velocities)


def _adam(
    weights: Any, grads: Any, means: Any, variances: Any, lr: float, betas: Any, eps: float, **options: Any
) -> None:
    # At a step this large torch's own bias correction is 1; MXNet's is already in the learning rate.
    steps = [_late_step(weights[0].device)] * len(weights)
    settings = {"lr": lr, "beta1": betas[0], "beta2": betas[1], "eps": eps, "amsgrad": False, "maximize": False}
    torch._fused_adam_(weights, grads, means, variances, [], steps, **settings, **options)


@functools.cache
def _late_step(device: torch.device) -> Tensor:
    return torch.full((), 1e30, device=device)


@_works
def has_fused_adam() -> bool:
    weight, mean, variance = torch.zeros(3, 1).unbind()
    _adam([weight], [torch.ones(1)], [mean], [variance], 1.0, (0.5, 0.75), 0.0, weight_decay=0.0)
    return bool(weight == -1)


def adam_step(
    weights: Sequence[Tensor],
    grads: Sequence[Tensor],
    means: Sequence[Tensor],
    variances: Sequence[Tensor],
    lr: float,
    betas: tuple[float, float],
    eps: float,
) -> None:
    """Adam without bias correction or decay, in place."""
    if has_fused_adam():
        _adam(weights, grads, means, variances, lr, betas, eps, weight_decay=0.0)
        return
    for weight, grad, mean, variance in zip(weights, grads, means, variances, strict=True):
        mean.lerp_(grad, 1 - betas[0])
        variance.mul_(betas[1]).addcmul_(grad, grad, value=1 - betas[1])
        weight.addcdiv_(mean, variance.sqrt().add_(eps), value=-lr)


# oneDNN's two-dimensional convolution with what follows it fused in. Float32, on the CPU, without gradients.

Geometry = tuple[Sequence[int], Sequence[int], Sequence[int], int]  # padding, stride, dilation, groups
Epilogue = tuple[str, list[float], str]  # oneDNN's name for an activation, its numbers and its algorithm


def pack_convolution_weight(weight: Tensor, geometry: Geometry, input_shape: Sequence[int]) -> Tensor:
    """The weight in the layout that the kernel for this input prefers. Other inputs work, more slowly."""
    packed: Tensor = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, list(input_shape))
    return packed


def fused_convolution(
    data: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, epilogue: Epilogue
) -> Tensor:
    result: Tensor = torch.ops.mkldnn._convolution_pointwise.default(data, weight, bias, *geometry, *epilogue)
    return result


def fused_convolution_add(
    data: Tensor, weight: Tensor, bias: Tensor | None, other: Tensor, geometry: Geometry, reuse: bool
) -> Tensor:
    """convolution + other, which has the result's shape. With `reuse` the result takes other's memory."""
    tail: tuple[object, ...] = (weight, bias, *geometry, "add", None, None, [], None)
    if reuse:
        result: Tensor = torch.ops.mkldnn._convolution_pointwise_.binary(other, data, *tail)
    else:
        result = torch.ops.mkldnn._convolution_pointwise.binary(data, other, *tail)
    return result


@_works
def has_fused_convolution() -> bool:
    data = torch.arange(-16.0, 16).reshape(1, 2, 4, 4).contiguous(memory_format=torch.channels_last)
    weight, geometry = torch.arange(36.0).reshape(2, 2, 3, 3), ([1, 1], [1, 1], [1, 1], 1)
    packed, plain = pack_convolution_weight(weight, geometry, data.shape), functional.conv2d(data, weight, padding=1)
    results = [fused_convolution_add(data, packed, None, data.clone(), geometry, reuse) for reuse in (False, True)]
    return torch.allclose(fused_convolution(data, packed, None, geometry, ("tanh", [], "")), plain.tanh()) and all(
        torch.allclose(result, plain + data) for result in results
    )


# The threads.

_OPENMP = ("GOMP_parallel", "omp_get_thread_num")
_PAUSE_SOFTLY = 1  # omp_pause_soft


@functools.cache
def _openmp() -> ctypes.CDLL | None:
    """A library through which the GNU OpenMP of torch's own kernels is reached."""
    try:
        torch_cpu = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so"))
    except OSError:
        return None
    return torch_cpu if all(hasattr(torch_cpu, name) for name in _OPENMP) else None


@functools.cache
def thread_pool() -> tuple[int | None, int | None] | None:
    """The addresses of GOMP_parallel and omp_get_thread_num."""
    if (openmp := _openmp()) is None:
        return None
    return (
        ctypes.cast(openmp.GOMP_parallel, ctypes.c_void_p).value,
        ctypes.cast(openmp.omp_get_thread_num, ctypes.c_void_p).value,
    )


def end_idle_threads() -> None:
    """End the OpenMP threads that serve the calling thread. Its next operator starts new ones."""
    pause = getattr(_openmp(), "omp_pause_resource_all", None)  # since GCC 9
    # A process on one thread may be a child that imported us after its fork. OpenMP would wait for threads long gone.
    if pause is not None and torch.get_num_threads() > 1:
        pause(_PAUSE_SOFTLY)


# torch.compile.


def compiling() -> contextlib.AbstractContextManager[object]:
    """Settings under which a compiled backward pass can run more than once, as an Executor's does."""
    config = importlib.import_module("torch._functorch.config")
    return config.patch(donated_buffer=False) if hasattr(config, "donated_buffer") else contextlib.nullcontext()


def is_compilers_failure(error: Exception) -> bool:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return "TorchDynamoException" in kinds and "TorchRuntimeError" not in kinds
