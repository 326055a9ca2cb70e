"""Batch normalization, under its several names."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.moving import Move, offer
from .._distributed import group, statistics
from .registry import OPERATORS, SHARED, AnyTensor, Attrs, Env, Operator, operator
from .support import axis_of, expect_float, scalar_like

Results = Tensor | tuple[Tensor, Tensor, Tensor]
_PARAMETERS = ("gamma", "beta", "moving_mean", "moving_var")


def _shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(_PARAMETERS, (shape[axis_of(getattr(attrs, "axis", 1), len(shape))],))


def _of_statistics(data: torch.dtype | None) -> torch.dtype | None:
    return torch.float32 if data is not None and data.itemsize < 4 else data


_TRAITS: dict[str, Any] = {
    "outputs": lambda attrs: 3 if attrs.output_mean_var else 1,
    "output_names": ("output", "mean", "var"),
    "aux": ("moving_mean", "moving_var"),
    "offers_moves": True,
    "shapes": _shapes,
    "dtypes": lambda attrs, inputs: [SHARED, *[_of_statistics(inputs[0])] * 2],
    "usual_dtypes": lambda attrs, data: dict.fromkeys(_PARAMETERS, _of_statistics(data)),
    "fixed": ("output_mean_var",),
}


def _checked(data: Tensor, axis: int, parameters: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The parameters in the dtype of the statistics, which is at least float32."""
    shape, narrow = (data.shape[axis],), data.itemsize < 4
    for name, parameter in zip(_PARAMETERS, parameters, strict=True):
        if parameter.shape != shape:
            raise ArgumentError(
                f"{name} must have shape {shape}, an entry for each channel on axis {axis} of data, "
                f"got {tuple(parameter.shape)}."
            )
        if parameter.dtype is not data.dtype and not (narrow and parameter.dtype is torch.float32):
            raise ArgumentTypeError(
                f"{name} must be {name_of(data.dtype)}{' or float32' if narrow else ''} to go with data, got "
                f"{name_of(parameter.dtype)}. Convert one with astype(), or a block's parameters with cast()."
            )
    return tuple(parameter.float() for parameter in parameters) if narrow else parameters


def _is_thin(data: Tensor) -> bool:
    return data.ndim > 3 and 1 in data.shape


def _variance(scale: Tensor, eps: float) -> Tensor:
    """Undo scale = 1 / sqrt(variance + eps), which saves a pass over the data. Torch takes 1 / 0 as 0 there."""
    variance = scale.pow(-2)
    return variance.sub_(scalar_like(eps, scale)).relu_() if eps else variance.masked_fill_(scale == 0, 0.0)


@operator("BatchNorm", "CuDNNBatchNorm", **_TRAITS)
def batch_norm(
    data: Tensor,
    gamma: AnyTensor,
    beta: AnyTensor,
    moving_mean: AnyTensor,
    moving_var: AnyTensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    env: Env,
) -> Results:
    """Standardize each channel, by the batch when training and by the moving statistics otherwise, then scale by
    gamma (1 if `fix_gamma`) and add beta. `output_mean_var` adds the mean and 1 / sqrt(variance + eps)."""
    expect_float("data", data)
    shape, axis = data.shape, axis_of(axis, data.ndim)
    gamma, beta, mean, variance = _checked(data, axis, (gamma, beta, moving_mean, moving_var))
    weight = None if fix_gamma else gamma
    if axis != 1:
        data = data.reshape(math.prod(shape[:axis]), *shape[axis:])
    # With an axis of size 1, torch's backward pass on the CPU can mistake one layout of images for the other.
    flattened = data.requires_grad and data.is_cpu and not torch.compiler.is_compiling() and _is_thin(data)
    if flattened:
        data = data.flatten(2)
    if env.training and not use_global_stats and data.numel():
        output, mean, scale = torch.native_batch_norm(data, weight, beta, None, None, True, 0.0, eps)
        if env.recording:
            offer(Move((moving_mean, moving_var), (mean, _variance(scale, eps)), momentum, env.node))
    else:
        if mean.requires_grad or variance.requires_grad:
            mean, variance = mean.detach(), variance.detach()
        output = torch.batch_norm(data, weight, beta, mean, variance, False, 0.0, eps, not cudnn_off)
        scale = (variance + eps).rsqrt() if output_mean_var else variance
    if axis != 1 or flattened:
        output = output.reshape(shape)
    return (output, mean.clone(), scale.clone()) if output_mean_var else output


@operator("_contrib_BatchNormWithReLU", **_TRAITS)
@functools.wraps(batch_norm, assigned=())
def batch_norm_with_relu(*inputs: Tensor, **attrs: Any) -> Results:
    """BatchNorm, then relu."""
    results = batch_norm(*inputs, **attrs)
    return results.relu() if isinstance(results, Tensor) else (results[0].relu(), *results[1:])


@operator("BatchNorm_v1", unlisted=("moving_mean", "moving_var"), **_TRAITS)
def batch_norm_v1(
    data: Tensor,
    gamma: AnyTensor,
    beta: AnyTensor,
    moving_mean: AnyTensor,
    moving_var: AnyTensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    env: Env,
) -> Results:
    """BatchNorm over axis 1. Here `output_mean_var` adds the mean and the variance itself."""
    flags: dict[str, Any] = {"fix_gamma": fix_gamma, "use_global_stats": use_global_stats, "env": env}
    results = batch_norm(
        data, gamma, beta, moving_mean, moving_var, eps=eps, momentum=momentum, output_mean_var=output_mean_var, **flags
    )
    return results if isinstance(results, Tensor) else (results[0], results[1], _variance(results[2], eps))


@operator("_contrib_SyncBatchNorm", **_TRAITS)
def sync_batch_norm(
    data: Tensor,
    gamma: AnyTensor,
    beta: AnyTensor,
    moving_mean: AnyTensor,
    moving_var: AnyTensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: str,
    env: Env,
) -> Results:
    """BatchNorm_v1 by the statistics of the whole batch: over all workers, or over `ndev` threads with one `key`."""
    flags: dict[str, Any] = {"fix_gamma": fix_gamma, "use_global_stats": use_global_stats, "env": env}
    if not _shares(ndev, env.training, use_global_stats) or data.is_meta:
        flags |= {"eps": eps, "momentum": momentum, "output_mean_var": output_mean_var}
        return batch_norm_v1(data, gamma, beta, moving_mean, moving_var, **flags)
    expect_float("data", data)
    gamma, beta, _, _ = _checked(data, axis_of(1, data.ndim), (gamma, beta, moving_mean, moving_var))
    precise, per_channel = data.to(beta.dtype), (-1,) + (1,) * (data.ndim - 2)
    mean, variance = statistics.of_whole_batch(precise, key, ndev)
    scale = (variance + eps).rsqrt() if fix_gamma else (variance + eps).rsqrt() * gamma
    output = torch.addcmul(beta.view(per_channel), precise - mean.view(per_channel), scale.view(per_channel))
    mean, variance = mean.detach(), variance.detach()
    if env.recording:
        offer(Move((moving_mean, moving_var), (mean, variance), momentum, env.node))
    return (output.to(data.dtype), mean.clone(), variance.clone()) if output_mean_var else output.to(data.dtype)


def _shares(ndev: int, training: bool, use_global_stats: bool) -> bool:
    return training and not use_global_stats and (ndev > 1 or group.joined is not None)


operator("shared_batch_norm", opaque=True, internal=True, **_TRAITS)(sync_batch_norm)


def as_recorded(op: Operator, attrs: dict[str, Any], training: bool) -> Operator:
    """The operator that a graph gets. An exchange with others cannot be taken back and repeated, so it is opaque."""
    if op.name == "_contrib_SyncBatchNorm" and _shares(
        attrs.get("ndev", 1), training, attrs.get("use_global_stats", False)
    ):
        return OPERATORS["shared_batch_norm"]
    return op
