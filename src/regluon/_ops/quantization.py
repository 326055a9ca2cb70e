"""Conversions between floats and integers that come with a range, and the choice of that range."""

import math
from typing import Literal

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .registry import AnyTensor, operator
from .support import expect_float, expect_rank, expect_shape

Quantized = tuple[Tensor, Tensor, Tensor]  # the integers, and the least and greatest value that they can stand for
OutType = Literal["auto", "int8", "uint8"]
BYTES = (torch.int8, torch.uint8)
# The integer that stands for the end of a range. Some of MXNet's operators, such as quantize_v2 and dequantize,
# add half a step to it, and others do not.
STEPS = {torch.int8: 127.0, torch.uint8: 255.0, torch.int32: 2.0**31 - 1}
WIDE_STEPS = {**STEPS, torch.int8: 127.5, torch.uint8: 255.5}
_RANGE = {"min_range": (1,), "max_range": (1,)}
_SMOOTHING = 1e-4  # the count that an empty bin is given, so that it has a logarithm


def expect_integers(name: str, data: Tensor, *dtypes: torch.dtype) -> None:
    if data.dtype not in dtypes:
        raise ArgumentTypeError(
            f"{name} must be {' or '.join(map(name_of, dtypes))}, got {name_of(data.dtype)}. "
            "Convert floats with contrib.quantize_v2, and int32 with contrib.requantize."
        )


def reach(low: Tensor, high: Tensor) -> Tensor:
    """The larger magnitude of a range's ends. The integer 0 always stands for 0."""
    for end in (low, high):
        expect_shape("each end of a range", end, (1,))
    return torch.maximum(low.abs(), high.abs()).float()


def chosen_type(out_type: str, min_calib_range: float | None) -> torch.dtype:
    is_unsigned = min_calib_range is not None and min_calib_range >= 0
    return torch.uint8 if out_type == "uint8" or (out_type == "auto" and is_unsigned) else torch.int8


def range_of(data: Tensor, low: float | None, high: float | None) -> tuple[Tensor, Tensor]:
    """The calibrated range or, without one, that of the data."""
    if low is not None and high is not None:
        return data.new_full((1,), low, dtype=torch.float32), data.new_full((1,), high, dtype=torch.float32)
    if not data.numel():
        return range_of(data, 0, 0)
    return data.detach().min().float().reshape(1), data.detach().max().float().reshape(1)


def rounded(data: Tensor, dtype: torch.dtype) -> Tensor:
    """The nearest integers that the dtype can hold."""
    limits = torch.iinfo(dtype)
    exact = data.detach() if dtype in BYTES else data.detach().double()
    return exact.nan_to_num(0).round().clamp(limits.min, limits.max).to(dtype)


def as_integers(data: Tensor, low: Tensor, high: Tensor, dtype: torch.dtype, steps: float) -> Quantized:
    top = reach(low, high)
    integers = rounded(data * torch.where(top > 0, steps / top, 0), dtype)
    return (integers, low.float().clone(), high.float().clone()) if dtype is torch.uint8 else (integers, -top, top)


def as_floats(data: Tensor, low: Tensor, high: Tensor, steps: dict[torch.dtype, float]) -> Tensor:
    expect_integers("data", data, *steps)
    return data.float() * (reach(low, high) / steps[data.dtype])


@operator("_contrib_quantize", outputs=3, shapes=lambda attrs, shape: _RANGE)
def quantize(
    data: Tensor, min_range: AnyTensor, max_range: AnyTensor, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> Quantized:
    """Floats as 8-bit integers, with the range that those stand for. Values outside the range saturate."""
    expect_float("data", data)
    dtype = chosen_type(out_type, None)
    return as_integers(data, min_range, max_range, dtype, STEPS[dtype])


@operator("_contrib_quantize_v2", outputs=3, aliasing=True)
def quantize_v2(
    data: Tensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """Like quantize, for the calibrated range or else the data's own. "auto" is uint8 if the calibrated range has
    no negative values. Data that has 8 bits already is only given its range."""
    if data.dtype in BYTES:
        if min_calib_range is None or max_calib_range is None:
            max_calib_range = WIDE_STEPS[data.dtype]
            min_calib_range = -max_calib_range if data.dtype is torch.int8 else 0
        return data, *range_of(data, min_calib_range, max_calib_range)
    expect_float("data", data)
    dtype = chosen_type(out_type, min_calib_range)
    return as_integers(data, *range_of(data, min_calib_range, max_calib_range), dtype, WIDE_STEPS[dtype])


@operator("_contrib_quantize_asym", outputs=3, output_names=("output", "scale", "shift"))
def quantize_asym(
    data: Tensor, *, min_calib_range: float | None = None, max_calib_range: float | None = None
) -> Quantized:
    """Floats as uint8, `data * scale + shift`, so that 0 and 255 stand for the ends of the range."""
    expect_float("data", data)
    low, high = range_of(data, min_calib_range, max_calib_range)
    scale = torch.where(high > low, 255 / (high - low), 1)
    shift = -low * scale
    return rounded(data * scale + shift, torch.uint8), scale, shift


@operator("_contrib_dequantize", shapes=lambda attrs, shape: _RANGE)
def dequantize(
    data: AnyTensor, min_range: AnyTensor, max_range: AnyTensor, *, out_type: Literal["float32"] = "float32"
) -> Tensor:
    """The floats that integers with this range stand for."""
    return as_floats(data, min_range, max_range, WIDE_STEPS)


@operator("dequantize_weight", internal=True, shapes=lambda attrs, shape: _RANGE)
def dequantize_weight(data: AnyTensor, min_range: AnyTensor, max_range: AnyTensor) -> Tensor:
    """Stored weights come from quantize, whose steps are not those of dequantize."""
    if data.is_floating_point():  # as a block's parameter holds them, if it was not told their dtype
        data = rounded(data, torch.int8)
    return as_floats(data, min_range, max_range, STEPS)


@operator("_contrib_requantize", outputs=3, shapes=lambda attrs, shape: _RANGE)
def requantize(
    data: AnyTensor,
    min_range: AnyTensor,
    max_range: AnyTensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """int32 as 8-bit integers, for the calibrated range or else the data's own."""
    expect_integers("data", data, torch.int32)
    floats, dtype = as_floats(data, min_range, max_range, STEPS), chosen_type(out_type, min_calib_range)
    top = reach(*range_of(floats, min_calib_range, max_calib_range))
    return as_integers(floats, torch.zeros_like(top), top, dtype, STEPS[dtype])


@operator("_contrib_calibrate_entropy", outputs=2, output_names=("threshold", "divergence"))
def calibrate_entropy(hist: Tensor, hist_edges: Tensor, *, num_quantized_bins: int = 255) -> tuple[Tensor, Tensor]:
    """From a histogram that is centred on zero, the threshold at which clipping and merging into so many bins
    loses the least, and that loss as a Kullback-Leibler divergence."""
    expect_rank("hist", hist, 1)
    size, bins = len(hist), num_quantized_bins
    expect_shape("hist_edges", hist_edges, (size + 1,))
    if size % 2 == 0 or bins % 2 == 0 or not 0 < bins <= size:
        raise ArgumentError(f"hist must have an odd number of bins, and num_quantized_bins={bins} be odd and no more.")
    counts = hist.double()

    def running(values: Tensor) -> Tensor:
        return torch.cat([values.new_zeros(1), values.cumsum(0)])

    # Each row is a candidate: a window around the middle, cut into groups of which the last takes what is left over.
    starts = torch.arange((size - bins) // 2 + 1, device=hist.device)
    stops = size - starts
    cuts = starts[:, None] + ((stops - starts) // bins)[:, None] * torch.arange(bins, device=hist.device)
    cuts = torch.cat([cuts, stops[:, None]], 1)
    totals, entropies = running(counts), running(torch.xlogy(counts, counts))
    kept, filled = totals[cuts].diff(), running((counts > 0).double())[cuts].diff()
    mass, entropy = kept.clone(), entropies[stops] - entropies[starts]
    for group, edge, clipped in (
        (0, counts[starts], totals[starts]),
        (-1, counts[stops - 1], totals[-1] - totals[stops]),
    ):
        mass[:, group] += clipped
        filled[:, group] += (edge == 0) & (clipped > 0)
        entropy = entropy + torch.xlogy(edge + clipped, edge + clipped) - torch.xlogy(edge, edge)
    kept[:, 0] -= counts[starts]  # MXNet counts the window's first bin as clipped
    merged = (kept / filled.clamp(min=1)).clamp(min=_SMOOTHING)
    divergence = (entropy - (mass * merged.log()).sum(1)) / totals[-1] + (kept.sum(1) / totals[-1]).log()
    # A window that clips nearly everything looks lossless, since both forms are then one spike at its edge.
    divergence = divergence.masked_fill(2 * (totals[stops] - totals[starts]) < totals[-1], math.inf)
    least, best = divergence.nan_to_num(math.inf, math.inf, math.inf).min(0, keepdim=True)
    return hist_edges[size - best].float(), least.clamp(min=0).float()
