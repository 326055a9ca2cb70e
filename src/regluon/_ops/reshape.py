"""Reshape, with MXNet's special codes."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import operator


def target_of(source: Sequence[int], codes: Sequence[int], reverse: bool = False) -> Sequence[int]:
    """The shape that `codes` ask for.

    0 keeps an axis, -1 takes what is left over, -2 keeps all the remaining axes, -3 joins the next two,
    and -4 splits the next into the two sizes that follow it. With `reverse`, both are read from the right.
    """
    if not codes:
        raise ArgumentError("shape is required, and must have at least one axis.")
    target = list(codes)
    if any(code <= 0 for code in codes):
        try:
            target = _decode(source[::-1], codes[::-1])[::-1] if reverse else _decode(source, codes)
        except (IndexError, StopIteration, ZeroDivisionError):
            raise ArgumentError(f"the codes in shape={tuple(codes)} do not fit shape {tuple(source)}.") from None
    if math.prod(target) != math.prod(source):
        fits_other_batch = len(codes) > 1 and min(codes) > 0 and math.prod(source) % math.prod(codes[1:]) == 0
        advice = f" If {codes[0]} is the batch size, write -1 in its place." if fits_other_batch else ""
        raise ArgumentError(
            f"cannot fit the {math.prod(source)} elements of shape {tuple(source)} into shape={tuple(codes)}.{advice}"
        )
    return target


def _decode(source: Sequence[int], codes: Sequence[int]) -> list[int]:
    target: list[int] = []
    axis, pending = 0, iter(codes)
    for code in pending:
        if code == -2:
            target += source[axis:]
            axis = len(source)
        elif code == -3:
            target.append(source[axis] * source[axis + 1])
            axis += 1
        elif code == -4:
            first, second, size = next(pending), next(pending), source[axis]
            first, second = (size // second if first == -1 else first), (size // first if second == -1 else second)
            if first * second != size or first < 0 or second < 0:
                raise ArgumentError(f"code -4 cannot split an axis of size {size} into {first} and {second}.")
            target += (first, second)
        elif code < -4:
            raise ArgumentError(f"shape may hold sizes and the codes 0 to -4, got {code}.")
        else:
            target.append(code or source[axis])
        axis += code != -2
    if target.count(-1) > 1:
        raise ArgumentError(f"shape may hold -1 only once, got {tuple(codes)}.")
    if -1 in target:
        target[target.index(-1)] = math.prod(source) // (-math.prod(target) or 1)
    return target


@functools.lru_cache(maxsize=1024)
def _remembered_target(source: tuple[int, ...], codes: tuple[int, ...], reverse: bool) -> tuple[int, ...]:
    return tuple(target_of(source, codes, reverse))


def _reshaped(data: Tensor, codes: tuple[int, ...], reverse: bool) -> Tensor:
    """Reading the codes takes longer than the reshape itself. Sizes that a tracer of torch's follows have no hash."""
    find = target_of if torch.compiler.is_compiling() else _remembered_target
    return data.reshape(*find(data.shape, codes, reverse))


@operator("Reshape", "reshape", aliasing=True, fixed=("reverse",))
def reshape(
    data: Tensor, *, shape: Shape = (), reverse: bool = False, target_shape: Shape = (), keep_highest: bool = False
) -> Tensor:
    """The same elements in another shape, in which 0, -1, -2, -3 and -4 stand for sizes taken from data."""
    if target_shape and not shape:  # the oldest spelling, in which 0 is the size that is left over
        shape = tuple(size or -1 for size in target_shape)
        shape = (0, *shape[1:]) if keep_highest else shape
    return _reshaped(data, shape, reverse)


@operator("reshape_view", view=True, internal=True, fixed=("reverse",))
def reshape_view(data: Tensor, *, shape: Shape, reverse: bool = False) -> Tensor:
    """NDArray.reshape, whose result shares its input's memory."""
    return _reshaped(data, shape, reverse)
