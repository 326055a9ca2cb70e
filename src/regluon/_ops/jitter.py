"""The numbers and formulas of colour jitter, for the image operators, mx.image's augmenters and the record iterators.

Those three differ in how they draw, how they round and what they take for grey, as they did in MXNet.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey

# The principal components of ImageNet's colours (Krizhevsky et al., 2012), each as a column.
EIGENVALUES = (55.46, 4.794, 1.148)
EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.814), (-0.5836, -0.6948, 0.4203))
# Their products as the operators use them: a row for each component, rounded to float32.
ROUNDED_COMPONENTS = (
    (-31.47355, -32.211166, -32.366455),
    (3.4478447, -0.021573, -3.330871),
    (0.4602332, -0.934472, 0.4825044),
)


class _Pixels(Protocol):
    """An NDArray or an array of NumPy's."""

    def __mul__(self, factor: float, /) -> Self: ...
    def __add__(self, shift: Self, /) -> Self: ...
    def __imul__(self, factor: float, /) -> Self: ...
    def __iadd__(self, shift: Self, /) -> Self: ...


_Image = TypeVar("_Image", bound=_Pixels)


def grey_of(channels: Sequence[Any] | np.ndarray, shares: Sequence[float] | np.ndarray = LUMA) -> Any:
    """The grey of three planes or numbers. Any other count is taken to begin with its grey."""
    if len(channels) != 3:
        return channels[0]
    return channels[0] * shares[0] + channels[1] * shares[1] + channels[2] * shares[2]


def stretch(image: _Image, grey: _Image, factor: float) -> None:
    """Scale the distance from `grey`, in place. The mean grey gives contrast, and each pixel's own gives saturation."""
    shift = grey * (1 - factor)
    image *= factor
    image += shift
