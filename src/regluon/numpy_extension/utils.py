"""Saving and loading `mx.np` arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import ndarray as _nd
from .._core.modes import using
from .._formats.files import Path
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import ndarray

__all__ = ["load", "save"]


def save(file: Path, arr: NDArray | Sequence[NDArray] | Mapping[str, NDArray]) -> None:
    """Write an array, a list of arrays or a dict of them by name, as MXNet did in NumPy mode."""
    with using(np_shape=True):
        _nd.save(file, arr)


def load(file: Path) -> list[ndarray] | dict[str, ndarray]:
    """Read what `save` or `nd.save` wrote, onto the CPU: a list, or a dict if the arrays have names."""
    return _structure.map_arrays(lambda array: array.as_np_ndarray(), _nd.load(file))
