"""SGD's and Adam's steps in one pass over all weights. Torch needs a pass for each of scaling, decay and clipping."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core import switches
from . import library

_WEIGHT = struct.Struct("4Pq2d")  # as in updates.c


def stepped(
    arrays: Sequence[Tensor],
    rates: Sequence[float],
    decays: Sequence[float],
    scale: float,
    limit: float,
    moments: tuple[float, float, float],
) -> bool:
    """`arrays` are the weights, the gradients and each kind of state. False, with nothing done, if they do not suit."""
    if not (library.in_use and switches.is_on("native")):
        return False
    if not all(x.dtype is torch.float32 and x.is_cpu and x.is_contiguous() for x in arrays):
        return False
    count, shapes = len(rates), [x.shape for x in arrays]
    if not count or shapes != shapes[:count] * (len(arrays) // count):
        return False
    addresses = [*map(Tensor.data_ptr, arrays), *[0] * (4 * count - len(arrays))]
    if len(set(addresses[:count])) < count:  # two threads might update one weight
        return False
    columns = [addresses[start : start + count] for start in range(0, 4 * count, count)]
    weights = b"".join(map(_WEIGHT.pack, *columns, map(torch.Size.numel, shapes), rates, decays))
    room = (ctypes.c_int64 * count)()
    library.kernels.update_weights(weights, room, count, scale, limit, *moments, torch.get_num_threads())
    return True
