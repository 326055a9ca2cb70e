"""Small summaries of arrays, from which the distance between two arrays can still be told."""

import math
import zlib
from typing import Any, Dict, Iterable, Sequence

import numpy as np

Digest = Dict[str, Any]
_SUMS = 32
# No program is likely to have this seed, and so data that goes with the weights.
_NOISE = np.random.RandomState(0x5EED_D16E).uniform(-1, 1, _SUMS * 4093)
_WEIGHTS = _NOISE * math.sqrt(3)  # of variance 1, so that the sums keep the array's norm


def noise(name: str, shape: Sequence[int]) -> np.ndarray:
    """Values in [-1, 1] that depend only on the name, under any version of NumPy."""
    return np.resize(np.roll(_NOISE, zlib.crc32(name.encode()) % _NOISE.size), tuple(shape))


def digest(array: np.ndarray) -> Digest:
    """Randomly weighted sums. Unlike a sample, they miss no element."""
    values = array.ravel()
    sums, squares, gaps = np.zeros(_SUMS), 0.0, 0
    for start in range(0, values.size, _WEIGHTS.size):
        part = values[start : start + _WEIGHTS.size].astype("float64")
        finite = np.abs(part) < 1e38  # what float32 cannot hold counts as infinite in float64 too
        if not finite.all():
            gaps += int(np.flatnonzero(~finite).sum()) + int((~finite).sum()) * (start + 1)
            part[~finite] = 0
        squares += float(np.square(part).sum())
        if values.size > _SUMS:
            part *= np.roll(_WEIGHTS, start // _WEIGHTS.size)[: part.size]
        sums += np.concatenate([part, np.zeros(-part.size % _SUMS)]).reshape(-1, _SUMS).sum(axis=0)
    kept = [float(f"{value:.10g}") for value in sums[: values.size]]
    return {"shape": list(array.shape), "norm": math.sqrt(squares), "sums": kept, "gaps": gaps}


def distance(first: Digest, second: Digest, usual: float = 0.0) -> float:
    """The norm of the difference, over the larger norm; infinite for other shapes, or NaN in other places.

    An array far below the `usual` size of its kind is only rounding, like the gradient of a bias before BatchNorm.
    """
    if (first["shape"] or [1]) != (second["shape"] or [1]) or first["gaps"] != second["gaps"]:
        return math.inf
    scale, expected = max(first["norm"], second["norm"]), usual * _root_of_size(first)
    if scale < 1e-3 * expected:
        scale = expected
    return float(np.linalg.norm(np.subtract(first["sums"], second["sums"])) / scale) if scale else 0.0


def usual_size(digests: Iterable[Digest]) -> float:
    """The root mean square of a typical one among these arrays."""
    sizes = sorted(each["norm"] / _root_of_size(each) for each in digests if each["norm"])
    return float(sizes[len(sizes) * 2 // 3]) if sizes else 0.0


def _root_of_size(summary: Digest) -> float:
    return math.sqrt(max(float(np.prod(summary["shape"])), 1))
