"""Exported samplers follow their distributions."""

import numpy as np
import pytest

from helpers import Lambda, close
from onnx_export.runtimes import EACH_RUNTIME
from regluon import nd
from regluon.onnx._blocks import model_for

pytest.importorskip("onnx")
stats = pytest.importorskip("scipy.stats")
COUNT = 20000
LIMIT = 3.3 / COUNT**0.5  # a right sampler's distribution function is further off once in a billion runs

SAMPLERS = {
    "gamma": ([[0.2, 1, 4, 300], [2, 1, 0.5, 1]], lambda alpha, beta: stats.gamma(alpha, scale=beta)),
    "exponential": ([[0.5, 3]], lambda rate: stats.expon(scale=1 / rate)),
    "poisson": ([[0, 0.3, 4, 9.9, 10, 37.5, 5000]], lambda rate: stats.poisson(rate)),
    "negative_binomial": ([[1, 6, 40], [0.5, 0.2, 0.7]], lambda k, p: stats.nbinom(k, p)),
    "generalized_negative_binomial": (
        [[3, 20, 3], [0.5, 2, 0]],
        lambda mu, alpha: stats.nbinom(1 / alpha, 1 / (1 + mu * alpha)) if alpha else stats.poisson(mu),
    ),
    "uniform": ([[-1, 2], [0, 5]], lambda low, high: stats.uniform(low, high - low)),
}


def exported(body, *arrays):
    return model_for(Lambda(body), [nd.array(x) for x in arrays], True, None, None).SerializeToString()


def distance(draws, distribution):
    values, counts = np.unique(draws, return_counts=True)
    return np.abs(counts.cumsum() / len(draws) - distribution.cdf(values)).max()


@EACH_RUNTIME
@pytest.mark.parametrize("name", SAMPLERS)
def test_draws_for_each_element(name, runtime):
    parameters, distribution = np.float32(SAMPLERS[name][0]), SAMPLERS[name][1]
    content = exported(lambda F, *x: getattr(F, f"sample_{name}")(*x, shape=COUNT), *parameters[:, :1])
    (draws,) = runtime(content)(*parameters)
    assert draws.dtype == np.float32
    assert max(distance(row, distribution(*own)) for row, own in zip(draws, parameters.T, strict=True)) < LIMIT


@EACH_RUNTIME
def test_draws_with_numbers_for_parameters_are_independent(runtime):
    def body(F, x):
        return F.random.gamma(2, 3, x.shape), F.random.gamma(2, 3, x.shape), F.random.randint(-2, 5, x.shape)

    model = runtime(exported(body, np.ones(3)))
    (first, second, whole), (again, *_) = (model(np.ones(COUNT, "float32")) for _ in range(2))
    assert distance(first, stats.gamma(2, scale=3)) < LIMIT and distance(whole, stats.randint(-2, 5)) < LIMIT
    assert np.abs(np.corrcoef([first, second, whole, again]) - np.eye(4)).max() < 0.05


@EACH_RUNTIME
def test_multinomial(runtime):
    chances = np.float32([[0, 0.2, 0.8, 0], [0.5, 0, 0.25, 0.25]])
    model = runtime(exported(lambda F, x: F.random.multinomial(x, COUNT, get_prob=True), chances[:1, :3]))
    indices, logarithms = model(chances)
    close([np.bincount(row, minlength=4) / COUNT for row in indices], chances, LIMIT)
    close(np.exp(logarithms), np.take_along_axis(chances, indices, 1))
