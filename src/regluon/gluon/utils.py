"""Helpers for training: splitting a batch over contexts, clipping gradients, and downloading files."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from .. import ndarray
from .._core import checks
from .._core.context import Context, widest_float
from .._core.errors import ArgumentError, ArgumentTypeError, FileError, UsageError, warn
from .._core.modes import state, using
from .._formats.files import Path
from .._frontend.argument_types import ArrayLike
from .._ops.support import axis_of
from ..ndarray import NDArray
from ..ndarray._creation import numpy_array
from ..ndarray._tape import outline
from ._block import HookHandle
from ._download import check_sha1, download, repo_file_url, repo_url

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
]


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Cut a batch into `num_slice` parts. Without `even_split`, the first ones may be longer by one."""
    if not isinstance(data, NDArray):
        raise ArgumentTypeError(f"split_data takes an NDArray, got {type(data).__name__}. Use mx.nd.array().")
    axis = axis_of(batch_axis, data.ndim, "batch_axis")
    each, longer = divmod(data.shape[axis], checks.count("split_data", "num_slice", num_slice))
    if even_split and longer:
        raise ArgumentError(
            f"A batch of shape {data.shape} cannot be evenly split into {num_slice} slices along axis {batch_axis}. "
            f"Make its size a multiple of {num_slice}, or pass even_split=False."
        )
    edges = [part * each + min(part, longer) for part in range(num_slice + 1)]
    return [data[(*[slice(None)] * axis, slice(start, stop))] for start, stop in itertools.pairwise(edges)]


def split_and_load(
    data: ArrayLike, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut a batch into a part for each context, and move the parts there."""
    if not isinstance(ctx_list, Sequence) or not ctx_list:
        raise ArgumentTypeError(
            f"split_and_load: ctx_list must be a list of contexts like [mx.cpu()], got {ctx_list!r}."
        )
    make: Callable[..., NDArray] = numpy_array if state.np_array else ndarray.array
    batch = data if isinstance(data, NDArray) else make(data, ctx=ctx_list[0])
    parts = [batch] if len(ctx_list) == 1 else split_data(batch, len(ctx_list), batch_axis, even_split)
    return [part.as_in_context(ctx) for part, ctx in zip(parts, ctx_list, strict=True)]


def clip_global_norm(arrays: Iterable[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale the arrays in place so that, taken as one vector, they are at most `max_norm` long.

    Returns the length before: as a number, with a warning if it is not finite; or, without `check_isfinite`,
    as an NDArray, so that nothing waits for the device.
    """
    groups: dict[tuple[Context, torch.dtype], list[NDArray]] = {}
    for array in arrays:
        if not isinstance(array, NDArray):
            raise ArgumentTypeError(
                f"clip_global_norm takes NDArrays such as param.grad(), got {type(array).__name__}."
            )
        groups.setdefault((array.context, outline(array).dtype), []).append(array)
    if not groups:
        raise UsageError("clip_global_norm needs at least one array.")
    max_norm = checks.number("clip_global_norm", "max_norm", max_norm, least=0)
    home = next(iter(groups))[0]
    with using(recording=False):
        squares = [ndarray.multi_sum_sq(*group, num_arrays=len(group)).as_in_context(home) for group in groups.values()]
        norm = ndarray.concat(*squares, dim=0).sum().sqrt()
        scale = ndarray.minimum(max_norm / (norm + 1e-8), 1)
        if check_isfinite:
            norm = norm.asscalar()
            if not math.isfinite(norm):
                warn(f"clip_global_norm: nan or inf is detected, so the norm is {norm} and clipping cannot work.")
            elif scale.asscalar() == 1:
                return norm
        for (ctx, dtype), group in groups.items():
            factor = scale.as_in_context(ctx)
            for array in group:
                if dtype is factor._data.dtype:
                    array *= factor
                else:  # a small factor would vanish in half precision
                    wide = array.astype(widest_float(ctx))
                    wide *= factor.astype(wide.dtype)
                    array[:] = wide.astype(dtype)
    return norm


def replace_file(src: Path, dst: Path) -> None:
    """Rename a file in one step, over any file that has the new name."""
    try:
        os.replace(src, dst)
    except OSError as error:
        raise FileError(f"Cannot move {src} to {dst}: {error.strerror}.") from None


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether a parameter's shape has axes, and no size that is still 0; with NumPy's shapes, no size of -1."""
    if state.np_shape:
        return shape is not None and min(shape, default=0) >= 0
    if shape and min(shape) < 0:
        raise UsageError(f"A shape marks an unknown size with 0, got {shape}.")
    return bool(shape) and 0 not in (shape or ())


# Libraries and users' blocks import the names below.

_get_repo_url, _get_repo_file_url = repo_url, repo_file_url


def _indent(s_: str, numSpaces: int) -> str:
    """Indent every line but the first."""
    return s_.replace("\n", "\n" + " " * numSpaces)


def _brief_print_list(lst: Iterable[object], limit: int = 7) -> str:
    """The items in quotes, without those in the middle if there are more than `limit`."""
    quoted = [f"'{item}'" for item in lst]
    if len(quoted) > limit:
        quoted[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(quoted)
