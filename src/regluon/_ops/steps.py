"""Optimizer steps over all of a model's weights at once, in place. A small model's step is mostly per-call cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from .._core import torch_private
from .._core.errors import ArgumentError
from .._core.torch_private import for_each
from .._core.writes import will_write, written
from .._native.updates import stepped
from . import step_rules, update_rules
from .joint_steps import step_jointly
from .registry import AnyTensor, operator
from .support import scalar_like


def _groups(arrays: Sequence[Tensor], lrs: Sequence[float], wds: Sequence[float]) -> Iterator[Any]:
    """(lr, wd, weights, grads, *states) for each set of weights that one kernel call can serve."""
    count, members = len(lrs), dict[Any, list[int]]()
    for index in range(count):
        shape = arrays[index].shape
        for state in arrays[2 * count + index :: count]:
            if state.shape != shape:  # torch's fused kernels do not look, and would write past its end
                raise ArgumentError(f"a weight of shape {tuple(shape)} has a state of shape {tuple(state.shape)}.")
        members.setdefault((lrs[index], wds[index], arrays[index].dtype, arrays[index].device), []).append(index)
    for (lr, wd, *_), indices in members.items():
        yield lr, wd, *([arrays[start + index].data for index in indices] for start in range(0, len(arrays), count))


def _clip(grads: Sequence[Tensor], limit: float) -> None:
    for_each("clamp_min_", grads, -limit)
    for_each("clamp_max_", grads, limit)


@operator("sgd_step", writes=("arrays",), outputs=0, internal=True)
def sgd_step(
    *arrays: AnyTensor, lrs: Any, wds: Any, momentum: float, rescale_grad: float, clip_gradient: float
) -> tuple[()]:
    """`arrays` are the weights, then their gradients, then their velocities if there is momentum."""
    will_write(*arrays)
    if not stepped(arrays, lrs, wds, rescale_grad, clip_gradient, (momentum, 0, 0)):
        for lr, wd, weights, grads, *state in _groups(arrays, lrs, wds):
            scale = rescale_grad
            if clip_gradient >= 0:
                grads, scale = for_each("mul", grads, scale), 1.0
                _clip(grads, clip_gradient)
            if state:
                torch_private.momentum_step(weights, grads, state[0], momentum, lr, scale, wd)
            else:
                if wd:
                    for_each("mul_", weights, 1 - lr * wd)
                for_each("add_", weights, grads, alpha=-lr * scale)
    written(*arrays)
    return ()


@operator("adam_step", writes=("arrays",), outputs=0, internal=True)
def adam_step(
    *arrays: AnyTensor, lrs: Any, wds: Any, betas: Any, epsilon: float, rescale_grad: float, clip_gradient: float
) -> tuple[()]:
    """`arrays` are the weights, then their gradients, means and variances. `lrs` hold the bias correction."""
    will_write(*arrays)
    if not stepped(arrays, lrs, wds, rescale_grad, clip_gradient, (betas[0], betas[1], epsilon)):
        for lr, wd, weights, grads, means, variances in _groups(arrays, lrs, wds):
            if grads[0].is_cpu and grads[0].itemsize >= 4:  # there it is a loop anyway, and a Python number is slow
                scale = scalar_like(float(rescale_grad), grads[0])
                grads = [grad.mul(scale) for grad in grads]
            else:
                grads = for_each("mul", grads, rescale_grad)
            if wd:
                for_each("add_", grads, weights, alpha=wd)
            if clip_gradient >= 0:
                _clip(grads, clip_gradient)
            torch_private.adam_step(weights, grads, means, variances, lr, betas, epsilon)
    written(*arrays)
    return ()


@operator("rule_step", writes=("arrays",), outputs=0, internal=True)
def rule_step(*arrays: AnyTensor, rule: str, settings: Any) -> tuple[()]:
    """`arrays` are the weights, then their gradients, then each kind of state. Each weight has its own `settings`."""
    count, apply = len(settings), getattr(step_rules, rule, None) or getattr(update_rules, rule)
    will_write(*arrays)
    if arrays[0].is_cpu:
        for index, own in enumerate(settings):
            weight, *others = [array.data for array in arrays[index::count]]
            result = apply(weight, *others, *own)
            if result is not weight:
                weight.copy_(result)
    else:
        step_jointly(rule, apply, [array.data for array in arrays], settings)
    written(*arrays)
    return ()
