"""Element types, as NumPy, torch and MXNet's files spell them."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .errors import ArgumentTypeError

DTypeLike = str | type | np.dtype | torch.dtype | None  # what `as_dtype` takes
NumpyType = type[np.generic] | np.dtype  # what an array gives as its dtype
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])  # NumPy has none; this stand-in is the one MXNet used

# (torch type, what NDArray.dtype returns, number in MXNet's files)
_TABLE: list[tuple[torch.dtype, NumpyType, int]] = [
    (torch.float32, np.float32, 0),
    (torch.float64, np.float64, 1),
    (torch.float16, np.float16, 2),
    (torch.uint8, np.uint8, 3),
    (torch.int32, np.int32, 4),
    (torch.int8, np.int8, 5),
    (torch.int64, np.int64, 6),
    (torch.bool, np.bool_, 7),
    (torch.bfloat16, BFLOAT16, 12),
]
NUMPY_TYPE = {dtype: numpy_type for dtype, numpy_type, _ in _TABLE}
FLAG = {dtype: flag for dtype, _, flag in _TABLE}
FROM_FLAG = {flag: dtype for dtype, flag in FLAG.items()}


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


_SPELLINGS: dict[object, torch.dtype] = {
    spelling: dtype
    for dtype, numpy_type in NUMPY_TYPE.items()
    for spelling in (dtype, name_of(dtype), numpy_type, np.dtype(numpy_type))
}


def as_dtype(value: Any) -> torch.dtype:
    """The torch type for anything that names an element type; None means float32."""
    if value is None:
        return torch.float32
    try:
        return _SPELLINGS.get(value) or _SPELLINGS[np.dtype(value)]
    except (KeyError, TypeError, ValueError, SyntaxError):
        known = ", ".join(map(name_of, NUMPY_TYPE))
        raise ArgumentTypeError(f"{value!r} is not a supported dtype. Use one of {known}.") from None
