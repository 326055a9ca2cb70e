"""Resizing images as OpenCV did for MXNet: without antialiasing, and in fixed point for uint8."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from .._core.transfers import moved
from .._native import pixels as native
from .gathering import weighted_rows

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
_OVERLAP = -1  # what AREA does when both axes shrink
_BITS = 11  # of a fixed-point weight
_BAND = 130_000  # values of the result that one thread makes at a time


def _cubic(distance: Tensor) -> Tensor:
    near = (1.25 * distance - 2.25) * distance * distance + 1
    return near.where(distance <= 1, ((-0.75 * distance + 3.75) * distance - 6) * distance + 3)


def _overlaps(old: int, new: int) -> tuple[Tensor, Tensor]:
    """The pixels under each new one, and the share of it that they cover. Slivers do not count."""
    scale = 1 / (new / old)
    start = torch.arange(new, dtype=torch.float64)[:, None] * scale
    pixels = start.floor() + torch.arange(-(-old // new) + bool(old % new))
    overlap = (pixels + 1).minimum(start + scale) - pixels.maximum(start)
    return pixels, (overlap.where((overlap > 1e-3) & (pixels < old), 0) / scale).float()


def _interpolation(old: int, new: int, method: int) -> tuple[Tensor, Tensor]:
    scale, number = 1 / (new / old), torch.arange(new, dtype=torch.float64)[:, None]
    if method == NEAREST:
        return (number * scale).floor(), torch.ones(new, 1)
    if method == AREA:  # when enlarging, only the new pixels that straddle two old ones are blended
        low = (number * scale).floor()
        fraction = (number + 1 - (low + 1) * (new / old)).float().clamp(min=0).frac()
    else:
        centre = ((number + 0.5) * scale - 0.5).float()
        low, fraction = centre.floor(), centre - centre.floor()
    radius = {CUBIC: 2, LANCZOS: 4}.get(method, 1)
    steps = torch.arange(1 - radius, radius + 1)
    if method == CUBIC:
        return low + steps, _cubic((steps - fraction).abs())
    if method == LANCZOS:
        distance = (steps - fraction).double()
        weights = distance.sinc() * (distance / 4).sinc()
        return low + steps, (weights / weights.sum(1, keepdim=True)).float()
    return low + steps, torch.cat((1 - fraction, fraction), 1)


class _Taps(NamedTuple):
    """Positions along an axis of interleaved channels, and their weights, both as (taps, new size * channels)."""

    positions: Tensor
    weights: Tensor


@functools.lru_cache(maxsize=1024)  # random crops of photographs have some hundreds of widths and of heights
def _taps(old: int, new: int, method: int, channels: int, dtype: torch.dtype, device: torch.device) -> _Taps:
    """With an integer dtype, the weights are in fixed point."""
    pixels, weights = _overlaps(old, new) if method == _OVERLAP else _interpolation(old, new, method)
    positions = pixels.T.long().clamp(0, old - 1)[:, :, None] * channels + torch.arange(channels)
    weights = weights if dtype.is_floating_point else (weights * (1 << _BITS)).round()
    weights = weights.T.repeat_interleave(channels, 1)
    return _Taps(moved(positions.flatten(1).contiguous(), device), moved(weights.contiguous().to(dtype), device))


def _pick_columns(lines: Tensor, positions: Tensor) -> Tensor:
    if lines.dtype is torch.float32:  # each is the faster one for its dtypes, by two or three times
        return lines.index_select(1, positions)
    return lines.gather(1, positions.expand(len(lines), -1))


def _blend_columns(lines: Tensor, taps: _Taps) -> Tensor:
    # Separate products and sums, in this order, round as OpenCV's did.
    terms = (_pick_columns(lines, at).to(weights.dtype).mul_(weights) for at, weights in zip(*taps, strict=True))
    return functools.reduce(Tensor.add_, terms)


def _row_terms(lines: Tensor, taps: _Taps) -> list[Tensor]:
    return [lines.index_select(0, at).mul_(weights[:, None]) for at, weights in zip(*taps, strict=True)]


def _blend_rows(lines: Tensor, taps: _Taps) -> Tensor:
    return weighted_rows(lines, taps.positions.T, taps.weights.T.to(lines.dtype))


def _row_taps(shape: torch.Size, height: int, method: int, dtype: torch.dtype, device: torch.device) -> _Taps:
    """Taps into the rows of all the images, laid one below another."""
    batch, rows = shape[:2]
    positions, weights = taps = _taps(rows, height, method, 1, dtype, device)
    if batch == 1:
        return taps
    first = torch.arange(batch, device=device)[:, None] * rows
    return _Taps((positions[:, None] + first).flatten(1), weights.repeat(1, batch))


def _resample_bytes(lines: Tensor, down: _Taps, across: _Taps, method: int) -> Tensor:
    """Each method rounds in its own way."""
    if down.positions.numel() < len(lines):  # most rows of a large photograph are never read
        lines = lines.index_select(0, down.positions.flatten())
        down = down._replace(positions=torch.arange(len(lines), device=lines.device).reshape(down.positions.shape))
    if method in (CUBIC, LANCZOS):  # with so many taps it pays to transpose; float32 holds these sums exactly
        lines = _blend_rows(lines.T.contiguous().float(), across).T.contiguous()
    else:
        lines = _blend_columns(lines, across)
    if method == _OVERLAP:
        return functools.reduce(Tensor.add_, _row_terms(lines, down))
    if method == LANCZOS:
        return _blend_rows(lines.double(), down).mul_(0.25**_BITS).add_(0.5).floor_()
    if method == CUBIC:  # halves go to even, but up among the values left over from OpenCV's groups of eight
        lines = _blend_rows(lines, down).mul_(0.25**_BITS)
        lines[:, lines.shape[1] // 8 * 8 :].add_(0.5).floor_()
        return lines
    above, below = _row_terms(lines.bitwise_right_shift_(4), down)
    return above.bitwise_right_shift_(16).add_(below.bitwise_right_shift_(16)).add_(2).bitwise_right_shift_(2)


def _resample_in_bands(lines: Tensor, down: _Taps, across: _Taps, method: int) -> Tensor:
    """Some rows at a time, so that the wide intermediate values stay in the cache and their memory is reused."""
    height, width = down.positions.shape[1], across.positions.shape[1]
    bands = round(height * width / (_BAND * torch.get_num_threads())) if lines.is_cpu else 1
    if bands <= 1:
        return _resample_bytes(lines, down, across, method)
    parts = []
    for positions, weights in zip(down.positions.chunk(bands, 1), down.weights.chunk(bands, 1), strict=True):
        first, last = int(positions[0, 0]), int(positions[-1, -1])
        band = _resample_bytes(lines[first : last + 1], _Taps(positions - first, weights), across, method)
        parts.append(_as_dtype(band, torch.uint8))
    return torch.cat(parts)


def _block_means(images: Tensor, down: int, across: int, dtype: torch.dtype) -> Tensor:
    halves_up = images.dtype is torch.uint8 and (down, across) == (2, 2) and images.shape[3] in (1, 3, 4)
    lines = functools.reduce(
        torch.add, images.to(torch.int16 if halves_up else dtype).unflatten(1, (-1, down)).unbind(2)
    )
    if halves_up:  # in this case alone
        channels, lines = images.shape[3], lines.flatten(0, 1).flatten(1)
        pairs = (lines[:, :-channels] + lines[:, channels:]).add_(2).bitwise_right_shift_(2)
        first = _taps(images.shape[2], images.shape[2] // 2, NEAREST, channels, dtype, images.device).positions[0]
        return _pick_columns(pairs, first)
    return functools.reduce(torch.add, lines.unflatten(2, (-1, across)).unbind(3)) * (1 / (down * across))


def _as_dtype(values: Tensor, dtype: torch.dtype) -> Tensor:
    if values.is_floating_point() and not dtype.is_floating_point:
        low, high = (0, 1) if dtype is torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        values = values.round_().clamp_(low, high)
        values = values.int() if dtype.itemsize == 1 else values  # much faster than straight to bytes
    return values.to(dtype)


def resample(images: Tensor, height: int, width: int, method: int) -> Tensor:
    """Resize NHWC images by one of the five methods. The result may be the input itself."""
    batch, rows, columns, channels = images.shape
    shape, dtype = (batch, height, width, channels), images.dtype
    if images.shape == shape:
        return images
    if images.is_meta or not batch:
        return images.new_empty(shape)
    working = torch.float64 if dtype in (torch.float64, torch.int32, torch.int64) else torch.float32
    halved = (rows, columns) == (2 * height, 2 * width)
    if (method == LINEAR and halved) or (method == AREA and rows % height == 0 and columns % width == 0):
        return _as_dtype(_block_means(images, rows // height, columns // width, working), dtype).reshape(shape)
    if method == AREA and rows >= height and columns >= width:
        method = _OVERLAP
    elif dtype is torch.uint8:
        working = torch.int32
    down = _row_taps(images.shape, height, method, working, images.device)
    across = _taps(columns, width, method, channels, working, images.device)
    if method in (LINEAR, AREA) and native.can_take(images):
        return native.blended(images, down, across, shape)
    lines = images.reshape(batch * rows, -1)
    if method == NEAREST:
        lines = _pick_columns(lines.index_select(0, down.positions[0]), across.positions[0])
    elif dtype is torch.uint8:
        lines = _resample_in_bands(lines, down, across, method)
    else:
        lines = _blend_columns(_blend_rows(lines.to(working), down), across)
    return _as_dtype(lines, dtype).reshape(shape)
