import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from regluon import nd
from regluon.base import MXNetError


def test_densities_are_defined_at_the_edge_of_their_support():
    zero, one = nd.zeros(1), nd.ones(1)
    assert nd.random_pdf_poisson(nd.array([[0, 1]]), zero).asnumpy().tolist() == [[1, 0]]
    assert nd.random_pdf_gamma(zero, one, 3 * one).asscalar() == pytest.approx(3)
    assert nd.random_pdf_negative_binomial(zero, 2 * one, one).asscalar() == pytest.approx(1)
    assert nd.random_pdf_dirichlet(nd.array([0, 1]), nd.array([1, 2])).asscalar() == pytest.approx(2)


@pytest.mark.parametrize("alpha", [0, 1e-7])
def test_counts_without_dispersion_are_poisson(alpha):
    counts, mean = nd.array([[0, 1, 5]]), nd.array([2])
    plain = nd.random_pdf_generalized_negative_binomial(counts, mean, nd.array([alpha]))
    assert_allclose(plain.asnumpy(), nd.random_pdf_poisson(counts, mean).asnumpy(), rtol=1e-5)


def test_half_precision_densities_are_rounded_once():
    density = nd.random_pdf_poisson(*[nd.array([1000], dtype="float16")] * 2)
    assert density.dtype == np.float16 and density.asscalar() == pytest.approx(0.012615, rel=3e-3)


def hawkes(lags, marks, length, end):
    parameters = nd.array([[1.5, 2]]), nd.array([0.2, 0.3]), nd.array([1, 40]), nd.array([[0.3, 0.1]])
    results = nd.contrib.hawkesll(*parameters, nd.array([lags]), nd.array([marks]), nd.array([length]), nd.array([end]))
    return np.concatenate([x.asnumpy().ravel() for x in results])


def test_hawkes_ignores_whatever_pads_a_sequence():
    padded = hawkes([1, 2, 1, math.nan, 1e9], [1, 0, 1, -1, 9], 3, 6)
    assert_allclose(padded, hawkes([1, 2, 1], [1, 0, 1], 3, 6), rtol=1e-6, equal_nan=False)


def test_hawkes_stays_exact_over_long_sequences():
    count, fading = 3000, math.exp(-1)
    memories = 0.3 * fading ** np.arange(1, count + 1) + np.cumsum([0, *fading ** np.arange(1, count)])
    final = (memories[-1] + 1, 0)
    expected = np.log(1.5 + 0.2 * memories).sum() - 3.5 * count - 0.2 * (0.3 + count - final[0]) - 0.3 * 0.1
    assert_allclose(hawkes([1] * count, [0] * count, count, count), [expected, *final], rtol=1e-5, atol=1e-30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.random_pdf_poisson(nd.ones((4, 3)), nd.ones(3)), r"sample must have shape \(3, ...\)"),
        (lambda: nd.random_pdf_dirichlet(nd.ones((2, 4)), nd.ones((2, 3))), r"shape \(2, ..., 3\)"),
        (lambda: nd.random_pdf_normal(nd.ones(2), nd.ones(2), nd.ones(1)), r"sigma must have shape \(2,\)"),
        (lambda: hawkes([1, 1], [0, 2], 2, 3), r"marks must lie in \[0, 1\], got 2"),
        (lambda: hawkes([1, 1], [0], 2, 3), r"marks must have shape \(1, 2\)"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(MXNetError, match=message):
        call()
