"""How operator_cases.py describes a call. Only NumPy is imported, since MXNet's interpreter loads this too."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Input:
    draw: Callable  # from a random generator to the values
    dtype: str = "float32"
    learned: bool = True  # it gets a gradient in the backward benchmark


class Call:
    """Inputs and attributes. `into` picks the inputs that receive the results, as in an optimizer's step."""

    def __init__(self, *inputs, backward=True, training=False, into=None, **attrs):
        self.inputs, self.attrs, self.training, self.into = inputs, attrs, training, into
        self.backward = backward and into is None and any(spec.learned for spec in inputs)


@functools.lru_cache(maxsize=8)
def values(spec, position):
    return spec.draw(np.random.default_rng(position)).astype(spec.dtype)


def normal(*shape, scale=1.0, **options):
    return Input(lambda rng: rng.standard_normal(shape, "float32") * scale, **options)


def uniform(*shape, low=0.1, high=0.9, **options):
    return Input(lambda rng: low + rng.random(shape, "float32") * (high - low), **options)


def integers(*shape, high, low=0, dtype="float32"):
    return Input(lambda rng: rng.integers(low, high, shape), dtype, learned=False)


def given(array, dtype="float32"):
    return Input(lambda rng: np.asarray(array), dtype, learned=False)


def distinct(count, high):
    return Input(lambda rng: rng.permutation(high)[:count], learned=False)


def distributions(*shape, axis=-1, **options):
    """Peaked, as a classifier's are."""

    def draw(rng):
        weights = np.exp(2 * rng.standard_normal(shape))
        return weights / weights.sum(axis, keepdims=True)

    return Input(draw, **options)


def positive_definite(batch, size):
    def draw(rng):
        factor = rng.standard_normal((batch, size, size))
        return factor @ factor.transpose(0, 2, 1) / size + 0.5 * np.eye(size)

    return Input(draw)


def triangular(batch, size):
    return Input(lambda rng: np.linalg.cholesky(positive_definite(batch, size).draw(rng)))


def _corners(rng, shape, extent):
    centres, halves = rng.uniform(0.2, 0.8, (*shape, 2)), rng.uniform(0.02, 0.2, (*shape, 2))
    return np.concatenate([centres - halves, centres + halves], -1) * extent


def boxes(*shape, extent=1.0):
    return Input(lambda rng: _corners(rng, shape, extent), learned=False)


def regions(count, extent):
    """Rows of an image's index, which is 0, and four corners."""
    return Input(lambda rng: np.pad(_corners(rng, (count,), extent), ((0, 0), (1, 0))), learned=False)


def rotated_regions(count, extent):
    """Rows of an image's index, a centre, a size and an angle."""
    low, high = (0, 0.2, 0.2, 0.04, 0.04, -90), (0, 0.8, 0.8, 0.4, 0.4, 90)
    return Input(lambda rng: rng.uniform(low, high, (count, 6)) * (1, *[extent] * 4, 1), learned=False)


def detections(batch, count, classes):
    """Rows of a class, a score and four corners. Most scores are low."""

    def draw(rng):
        ids, scores = rng.integers(0, classes, (batch, count, 1)), rng.random((batch, count, 1)) ** 8
        return np.concatenate([ids, scores, _corners(rng, (batch, count), 1)], -1)

    return Input(draw)


def annotations(batch, count, classes):
    """Rows of a class and four corners. Each image has some objects, and then rows of -1."""

    def draw(rng):
        rows = np.concatenate([rng.integers(0, classes, (batch, count, 1)), _corners(rng, (batch, count), 1)], -1)
        rows[np.arange(count) >= rng.integers(1, count + 1, (batch, 1))] = -1
        return rows

    return Input(draw, learned=False)
