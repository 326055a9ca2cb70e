"""Layers on 8-bit integers. Each takes the ranges of its integer inputs, and most give the range of their result.

These kernels compute the very integers, and serve direct calls. A graph is run in floats: see `symbol/_expansion.py`.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from . import batch_norm, convolution, dense, pooling, recurrent
from .activation import activation
from .quantization import (
    BYTES,
    STEPS,
    WIDE_STEPS,
    Quantized,
    as_floats,
    as_integers,
    expect_integers,
    range_of,
    reach,
    rounded,
)
from .registry import OPERATORS, AnyTensor, Attrs, Env, operator
from .support import expect_shape

RANGED_OUTPUTS = ("output", "min_output", "max_output")
# The float operator that each of these stands for.
FLOAT_OPERATORS = {
    "_contrib_quantized_act": "Activation",
    "_contrib_quantized_batch_norm": "BatchNorm",
    "_contrib_quantized_concat": "Concat",
    "_contrib_quantized_conv": "Convolution",
    "_contrib_quantized_elemwise_add": "elemwise_add",
    "_contrib_quantized_elemwise_mul": "elemwise_mul",
    "_contrib_quantized_embedding": "Embedding",
    "_contrib_quantized_flatten": "Flatten",
    "_contrib_quantized_fully_connected": "FullyConnected",
    "_contrib_quantized_pooling": "Pooling",
    "_contrib_quantized_rnn": "RNN",
}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_range(name: str) -> bool:
    """Whether an input of this name is one end of another's range, or its scale or shift."""
    return name.startswith(("min_", "max_")) or name.endswith(("_min", "_max", "_scale", "_shift"))


def _layer(name: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Register a layer. `**attrs` in its signature stands for the attributes of its float operator."""

    def register(fn: _Function) -> _Function:
        signature = inspect.signature(fn)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = OPERATORS[FLOAT_OPERATORS[name]].attrs.values() if "attrs" in signature.parameters else ()
        inputs = [p for p in own if p.kind is not p.KEYWORD_ONLY]
        fn.__signature__ = signature.replace(parameters=[*inputs, *shared, *own[len(inputs) :]])  # type: ignore[attr-defined]

        def shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, Sequence[int]]:
            rule, op = OPERATORS[FLOAT_OPERATORS[name]].shapes, OPERATORS[name]
            ranges = dict.fromkeys(filter(is_range, op.input_names(vars(attrs), 0)), (1,))
            return {**(rule(attrs, shape) if rule and shared else {}), **ranges}

        return operator(name, **{"outputs": 3, "output_names": RANGED_OUTPUTS, "shapes": shapes, **traits})(fn)

    return register


def _step(name: str, data: Tensor, low: Tensor, high: Tensor, *, steps: dict[torch.dtype, float] = STEPS) -> Tensor:
    """What the integer 1 stands for."""
    expect_integers(name, data, *BYTES)
    return reach(low, high).double() / steps[data.dtype]


def _in_int32(counts: Tensor, step: Tensor) -> Quantized:
    top = (step * STEPS[torch.int32]).float()
    return rounded(counts, torch.int32), -top, top


def _product(layer: Callable[..., Tensor], inputs: Sequence[Any], attrs: dict[str, Any]) -> Quantized:
    """float64 holds every sum of such products exactly."""
    data, weight, bias, *ranges = inputs
    step = _step("data", data, *ranges[:2]) * _step("weight", weight, *ranges[2:4])
    if bias is not None:
        wide = _step("data", data, *ranges[:2], steps=WIDE_STEPS) * _step(
            "weight", weight, *ranges[2:4], steps=WIDE_STEPS
        )
        bias = torch.where(wide > 0, bias * _step("bias", bias, *ranges[4:], steps=WIDE_STEPS) / wide, 0).trunc()
    return _in_int32(layer(data.double(), weight.double(), bias, **attrs), step)


def _product_inputs(attrs: Attrs) -> list[str]:
    ranges = ["min_data", "max_data", "min_weight", "max_weight"]
    return ranges if attrs.no_bias else [*ranges, "bias", "min_bias", "max_bias"]


@_layer("_contrib_quantized_conv", uses=_product_inputs)
def quantized_conv(
    data: AnyTensor,
    weight: AnyTensor,
    bias: AnyTensor | None = None,
    min_data: AnyTensor | None = None,
    max_data: AnyTensor | None = None,
    min_weight: AnyTensor | None = None,
    max_weight: AnyTensor | None = None,
    min_bias: AnyTensor | None = None,
    max_bias: AnyTensor | None = None,
    **attrs: Any,
) -> Quantized:
    """Convolution, with a result in int32."""
    inputs = data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias
    return _product(convolution.convolution, inputs, attrs)


@_layer("_contrib_quantized_fully_connected", uses=_product_inputs)
def quantized_fully_connected(
    data: AnyTensor,
    weight: AnyTensor,
    bias: AnyTensor | None = None,
    min_data: AnyTensor | None = None,
    max_data: AnyTensor | None = None,
    min_weight: AnyTensor | None = None,
    max_weight: AnyTensor | None = None,
    min_bias: AnyTensor | None = None,
    max_bias: AnyTensor | None = None,
    **attrs: Any,
) -> Quantized:
    """FullyConnected, with a result in int32."""
    inputs = data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias
    return _product(dense.fully_connected, inputs, attrs)


@_layer("_contrib_quantized_act", aliasing=True)
def quantized_act(data: AnyTensor, min_data: AnyTensor, max_data: AnyTensor, **attrs: Any) -> Quantized:
    """relu, which keeps the range."""
    expect_integers("data", data, *BYTES)
    if attrs["act_type"] != "relu":
        raise ArgumentError(f"act_type must be 'relu', got {attrs['act_type']!r}. Dequantize the data first.")
    return activation(data.float(), **attrs).to(data.dtype), min_data, max_data


@_layer("_contrib_quantized_pooling", aliasing=True)
def quantized_pooling(data: AnyTensor, min_data: AnyTensor, max_data: AnyTensor, **attrs: Any) -> Quantized:
    """Pooling by "max" or "avg", which keeps the range."""
    expect_integers("data", data, *BYTES)
    if attrs.get("pool_type", "max") not in ("max", "avg"):
        raise ArgumentError(f"pool_type must be 'max' or 'avg', got {attrs['pool_type']!r}. Dequantize the data first.")
    return rounded(pooling.pooling(data.float(), **attrs), data.dtype), min_data, max_data


@_layer("_contrib_quantized_flatten", aliasing=True)
def quantized_flatten(data: AnyTensor, min_data: AnyTensor, max_data: AnyTensor) -> Quantized:
    """Join all axes but the first, and keep the range."""
    return OPERATORS["Flatten"].fn(data), min_data, max_data


@_layer("_contrib_quantized_embedding", aliasing=True)
def quantized_embedding(
    data: AnyTensor, weight: AnyTensor, min_weight: AnyTensor, max_weight: AnyTensor, **attrs: Any
) -> Quantized:
    """Rows of an int8 weight, with its range."""
    expect_integers("weight", weight, torch.int8)
    return dense.embedding(data, weight, **attrs), min_weight, max_weight


@_layer("_contrib_quantized_batch_norm", aux=("moving_mean", "moving_var"))
def quantized_batch_norm(
    data: AnyTensor,
    gamma: AnyTensor,
    beta: AnyTensor,
    moving_mean: AnyTensor,
    moving_var: AnyTensor,
    min_data: AnyTensor,
    max_data: AnyTensor,
    **attrs: Any,
) -> Quantized:
    """BatchNorm by the moving statistics, with a result in int8 for the calibrated range or else its own."""
    floats, env = as_floats(data, min_data, max_data, STEPS), Env(False, False, data.device)
    result: Any = batch_norm.batch_norm(
        floats, gamma, beta, moving_mean, moving_var, **{**attrs, "output_mean_var": False}, env=env
    )
    low, high = range_of(result, attrs.get("min_calib_range"), attrs.get("max_calib_range"))
    return as_integers(result, low, high, torch.int8, STEPS[torch.int8])[0], low, high


def common_type(dtypes: Sequence[torch.dtype | None]) -> torch.dtype:
    return torch.uint8 if all(dtype is torch.uint8 for dtype in dtypes) else torch.int8


def _calibrated(
    result: Tensor, low: float, high: float, dtype: torch.dtype, steps: dict[torch.dtype, float]
) -> Quantized:
    ends = range_of(result, low, high)
    return as_integers(result, *ends, dtype, steps[dtype])[0], *ends


@_layer("_contrib_quantized_elemwise_add")
def quantized_elemwise_add(
    lhs: AnyTensor,
    rhs: AnyTensor,
    lhs_min: AnyTensor,
    lhs_max: AnyTensor,
    rhs_min: AnyTensor,
    rhs_max: AnyTensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """The sum: in 8 bits for a calibrated range, and otherwise in int32."""
    expect_shape("rhs", rhs, lhs.shape)
    total = lhs * _step("lhs", lhs, lhs_min, lhs_max, steps=WIDE_STEPS)
    total = total + rhs * _step("rhs", rhs, rhs_min, rhs_max, steps=WIDE_STEPS)
    if min_calib_range is not None and max_calib_range is not None:
        return _calibrated(total, min_calib_range, max_calib_range, common_type([lhs.dtype, rhs.dtype]), WIDE_STEPS)
    top = reach(lhs_min, lhs_max) + reach(rhs_min, rhs_max)
    return as_integers(total, -top, top, torch.int32, STEPS[torch.int32])


@_layer("_contrib_quantized_elemwise_mul", outputs=lambda attrs: 1 if attrs.enable_float_output else 3)
def quantized_elemwise_mul(
    lhs: AnyTensor,
    rhs: AnyTensor,
    lhs_min: AnyTensor,
    lhs_max: AnyTensor,
    rhs_min: AnyTensor,
    rhs_max: AnyTensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> Quantized | Tensor:
    """The product: in float32 if that is enabled, in int8 for a calibrated range, and otherwise in int32."""
    expect_shape("rhs", rhs, lhs.shape)
    counts, step = lhs.double() * rhs, _step("lhs", lhs, lhs_min, lhs_max) * _step("rhs", rhs, rhs_min, rhs_max)
    if enable_float_output:
        return (counts * step).float()
    if min_calib_range is not None and max_calib_range is not None:
        return _calibrated(counts * step, min_calib_range, max_calib_range, torch.int8, STEPS)
    return _in_int32(counts, step)


def _parts(attrs: Attrs) -> tuple[list[str], list[str]]:
    parts = [f"arg{position}" for position in range(min(max(attrs.num_args, 1), 1 << 12))]
    return [*parts, *(f"{part}_{end}" for part in parts for end in ("min", "max"))], []


@_layer("_contrib_quantized_concat", members=_parts)
def quantized_concat(*data: AnyTensor, num_args: int, dim: int = 1) -> Quantized:
    """Join `num_args` arrays in a range that holds them all. The two ends of each one's range follow the arrays."""
    count = len(data) // 3
    parts, lows, highs = data[:count], data[count::2], data[count + 1 :: 2]
    floats = [part * _step("data", part, low, high) for part, low, high in zip(parts, lows, highs, strict=True)]
    low, high = torch.stack(lows).amin(0).clamp(max=0), torch.stack(highs).amax(0).clamp(min=0)
    dtype, joined = (
        common_type([part.dtype for part in parts]),
        OPERATORS["Concat"].fn(*floats, num_args=count, dim=dim),
    )
    return as_integers(joined, low, high, dtype, STEPS[dtype])[0], low, high


@_layer(
    "_contrib_quantized_rnn",
    outputs=OPERATORS["RNN"].outputs,
    output_names=OPERATORS["RNN"].output_names,
    unlisted=("quantized",),
)
def quantized_rnn(
    data: AnyTensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor,
    data_scale: Tensor,
    data_shift: Tensor,
    *,
    quantized: bool = True,
    **attrs: Any,
) -> Tensor | tuple[Tensor, ...]:
    """An LSTM on what quantize_asym gives. Its weights, states and results are floats."""
    expect_integers("data", data, torch.uint8)
    if attrs["mode"] != "lstm":
        raise ArgumentError(f"mode must be 'lstm', got {attrs['mode']!r}. Use RNN on floats.")
    floats = (data - data_shift) / data_scale
    return recurrent.rnn(floats, parameters, state, state_cell, **attrs, env=Env(False, False, data.device))
