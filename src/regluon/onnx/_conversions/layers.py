"""Dense layers, normalizations, softmax and the activations that have parameters."""

from __future__ import annotations

import math

import numpy as np

from ..._ops.registry import Attrs
from .._arrays import (
    aligned,
    arange,
    flat,
    full,
    maximum,
    moveaxis,
    reduce,
    reshape,
    softmax,
    transposed,
    unsqueeze,
    widened,
)
from .._library import DOUBLE, FLOAT, INT64
from .._table import converts
from .._terms import Term, cast, const, is_static, op, settle, where
from .axes import flatten
from .draws import drawn
from .indexing import picked
from .reduction import mean_and_variance


@converts("FullyConnected")
def fully_connected(a: Attrs, x: Term, weight: Term, bias: Term | None = None) -> Term:
    x = flatten(a, x) if a.flatten else x
    settle(x.shape[-1], weight.shape[1])
    if x.ndim == 2:
        return op("Gemm", x, weight, bias, transB=1)
    return x @ transposed(weight) if bias is None else x @ transposed(weight) + bias


@converts("LeakyReLU")
def leaky_relu(a: Attrs, x: Term, gamma: Term | None = None) -> Term:
    if a.act_type in ("leaky", "elu"):
        return op("LeakyRelu" if a.act_type == "leaky" else "Elu", x, alpha=a.slope)
    if gamma is not None:
        return op("PRelu", x, aligned(gamma, int(gamma.ndim == 1 and x.ndim > 1), x.ndim))
    if a.act_type == "gelu":
        return x * (op("Erf", x / math.sqrt(2)) + 1) * 0.5
    if a.act_type == "selu":
        return op("Selu", x)
    if not a.training:
        return op("LeakyRelu", x, alpha=(a.lower_bound + a.upper_bound) / 2)
    return where(x > 0, x, x * (drawn("Uniform", x.shape, x.dtype) * (a.upper_bound - a.lower_bound) + a.lower_bound))


@converts("Dropout")
def dropout(a: Attrs, x: Term) -> Term:
    if a.p == 0 or not (a.training or a.mode == "always"):
        return x
    shape = [1 if axis in a.axes or axis - x.ndim in a.axes else size for axis, size in enumerate(x.shape)]
    return x * cast(drawn("Uniform", shape) >= a.p, x.dtype) * (1 / (1 - a.p) if a.p < 1 else 0.0)


def _batch_norm(a: Attrs, x: Term, gamma: Term, beta: Term, mean: Term, variance: Term) -> list[Term]:
    """The output, and the mean and the variance that it used."""
    axis = getattr(a, "axis", 1) % x.ndim
    settle(x.shape[axis], beta.shape[0])
    if a.training and not a.use_global_stats:
        mean, variance = map(flat, mean_and_variance(x, [other for other in range(x.ndim) if other != axis]))
    if a.fix_gamma:
        gamma = const(np.ones(beta.shape)) if is_static(*beta.shape) else full(beta.shape, 1, beta.dtype)
    x = x if beta.dtype is x.dtype else widened(x)
    parameters = [cast(parameter, x.dtype) for parameter in (gamma, beta, mean, variance)]
    if x.ndim == 1:
        return [flat(op("BatchNormalization", unsqueeze(x, 0), *parameters, epsilon=a.eps)), mean, variance]
    return [
        moveaxis(op("BatchNormalization", moveaxis(x, axis, 1), *parameters, epsilon=a.eps), 1, axis),
        mean,
        variance,
    ]


converts("BatchNorm_v1 _contrib_SyncBatchNorm")(_batch_norm)


@converts("BatchNorm")
def batch_norm(a: Attrs, *inputs: Term) -> list[Term]:
    output, mean, variance = _batch_norm(a, *inputs)
    return [output, mean, 1 / op("Sqrt", widened(variance) + a.eps)] if a.output_mean_var else [output]


@converts("_contrib_BatchNormWithReLU")
def batch_norm_with_relu(a: Attrs, *inputs: Term) -> list[Term]:
    output, *statistics = batch_norm(a, *inputs)
    return [op("Relu", output), *statistics]


@converts("LayerNorm")
def layer_norm(a: Attrs, x: Term, gamma: Term, beta: Term) -> list[Term]:
    settle(x.shape[a.axis], gamma.shape[0])
    rows = moveaxis(x, a.axis, -1)
    output = moveaxis(op("LayerNormalization", rows, gamma, beta, axis=-1, epsilon=a.eps, shape=rows.shape), -1, a.axis)
    mean, variance = mean_and_variance(x, [a.axis]) if a.output_mean_var else (x, x)
    return [output, mean, op("Sqrt", variance + a.eps)] if a.output_mean_var else [output]


def _each_channel_normalized(x: Term, gamma: Term, beta: Term, eps: float) -> Term:
    if x.dtype is not DOUBLE:  # for which ONNX Runtime lacks the operator
        return op("InstanceNormalization", x, gamma, beta, epsilon=eps)
    mean, variance = mean_and_variance(x, list(range(2, x.ndim)))
    along_channels = [-1] + [1] * (x.ndim - 2)
    return (x - mean) / op("Sqrt", variance + eps) * reshape(gamma, along_channels) + reshape(beta, along_channels)


@converts("InstanceNorm")
def instance_norm(a: Attrs, x: Term, gamma: Term, beta: Term) -> Term:
    settle(x.shape[1], gamma.shape[0])
    return _each_channel_normalized(x, gamma, beta, a.eps)


@converts("GroupNorm")
def group_norm(a: Attrs, x: Term, gamma: Term, beta: Term) -> list[Term]:
    groups = reshape(x, [x.shape[0], a.num_groups, -1])
    output = reshape(_each_channel_normalized(groups, gamma, beta, a.eps), x.shape)
    mean, variance = (reshape(each, groups.shape[:2]) for each in mean_and_variance(groups, [2]))
    return [output, mean, op("Sqrt", variance + a.eps)]


@converts("L2Normalization")
def l2_normalization(a: Attrs, x: Term) -> Term:
    axes, x = [1] if a.mode == "channel" else range(1 if a.mode == "instance" else 2, x.ndim), widened(x)
    return x / op("Sqrt", reduce("Sum", x * x, axes, True) + a.eps)


@converts("LRN")
def local_response_norm(a: Attrs, x: Term) -> Term:
    size = (a.nsize - 1) // 2 * 2 + 1
    return op("LRN", x, alpha=a.alpha * size / a.nsize, beta=a.beta, bias=a.knorm, size=size)


@converts("_image_normalize")
def normalize(a: Attrs, x: Term) -> Term:
    x = x if x.dtype is DOUBLE else cast(x, FLOAT)
    mean, std = (const(np.reshape(v[:1] if len(set(v)) == 1 else v, (-1, 1, 1)), x.dtype) for v in (a.mean, a.std))
    return (x - mean) / std


def _tempered(a: Attrs, x: Term) -> Term:
    if a.dtype is not None or a.temperature is not None:
        x = cast(x, DOUBLE) if a.dtype is DOUBLE else widened(x)
    return x if a.temperature is None else x / a.temperature


@converts("softmax", live="temperature")
def masked_softmax(a: Attrs, x: Term, lengths: Term | None = None) -> Term:
    x, axis = _tempered(a, x), a.axis % x.ndim
    if lengths is None:
        return softmax(x, axis)
    lengths = cast(unsqueeze(lengths, axis) if x.ndim > 1 else lengths, INT64)
    inside = aligned(arange(x.shape[axis]), axis, x.ndim) < lengths
    return where(inside, softmax(where(inside, x, -math.inf), axis), 0)


converts("log_softmax", live="temperature")(lambda a, x: op("LogSoftmax", _tempered(a, x), axis=a.axis))
converts("softmin", live="temperature")(lambda a, x: softmax(-_tempered(a, x), a.axis))
converts("WarpCTC")(lambda a, x, label: softmax(x, 1))
converts("SoftmaxActivation")(lambda a, x: softmax(x, -1 if a.mode == "instance" else 1))


@converts("SoftmaxOutput")
def softmax_head(a: Attrs, x: Term, label: Term) -> Term:
    if a.multi_output and x.ndim > 1:
        return softmax(x, 1)
    return softmax(x, -1) if a.preserve_shape else reshape(softmax(flatten(a, x), 1), x.shape)


@converts("softmax_cross_entropy")
def cross_entropy(a: Attrs, x: Term, label: Term) -> Term:
    return -reduce("Sum", maximum(picked(op("LogSoftmax", x, axis=1), label, 1, "raise"), math.log(1e-8)), [0, 1])
