import math

import numpy as np
import pytest
import torch

import regluon as mx
from regluon import autograd, nd
from regluon._ops.registry import OPERATORS, Env
from regluon.base import MXNetError

N = 20_000
DISTRIBUTIONS = {  # two sets of the operator's parameters, and the mean and variance that they give
    "uniform": ([(-1, 3), (2, 2.5)], lambda low, high: ((low + high) / 2, (high - low) ** 2 / 12)),
    "normal": ([(1, 2), (-3, 0.5)], lambda loc, scale: (loc, scale**2)),
    "gamma": ([(3, 2), (0.6, 0.5)], lambda alpha, beta: (alpha * beta, alpha * beta**2)),
    "exponential": ([(4,), (0.5,)], lambda lam: (1 / lam, 1 / lam**2)),
    "poisson": ([(3,), (40,)], lambda lam: (lam, lam)),
    "negative_binomial": ([(3, 0.25), (5, 0.75)], lambda k, p: (k * (1 - p) / p, k * (1 - p) / p**2)),
    "generalized_negative_binomial": ([(4, 0.5), (2, 0)], lambda mu, alpha: (mu, mu + alpha * mu**2)),
}
each_distribution = pytest.mark.parametrize("name", DISTRIBUTIONS)


def assert_moments(draws, mean, variance):
    draws = draws.asnumpy().astype("float64")
    assert draws.mean() == pytest.approx(mean, abs=4.5 * math.sqrt(variance / draws.size))
    assert draws.var() == pytest.approx(variance, rel=0.1)


def frequencies(draws, classes):
    return np.bincount(draws.asnumpy().ravel(), minlength=classes) / draws.size


@each_distribution
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_form_has_the_distributions_moments(name, dtype):
    settings, moments = DISTRIBUTIONS[name]
    columns = [nd.array(column) for column in zip(*settings, strict=True)]
    rows = getattr(nd, f"sample_{name}")(*columns, shape=N, dtype=dtype)
    for row, parameters in zip(rows, settings, strict=True):
        created = getattr(nd, f"random_{name}")(*parameters, shape=N, dtype=dtype)
        like = getattr(nd.random, f"{name}_like")(nd.zeros(N, dtype=dtype), *parameters)
        for draws in (row, created, like):
            assert (draws.shape, draws.dtype) == ((N,), np.dtype(dtype))
            assert_moments(draws, *moments(*parameters))


@each_distribution
def test_conveniences_take_numbers_or_arrays(name):
    (parameters, _), moments = DISTRIBUTIONS[name]
    expected, sampler = moments(*parameters), getattr(mx.random, name)
    parameters = (1 / parameters[0],) if name == "exponential" else parameters  # its convenience takes the mean
    arrays = [nd.full((2, 5), value, dtype="float64") for value in parameters]
    assert_moments(sampler(*parameters, N), *expected)
    assert_moments(sampler(*arrays, N // 10), *expected)
    assert (sampler(*arrays).shape, sampler(*arrays).dtype) == ((2, 5), np.float32)
    assert sampler(*arrays, shape=(3, 1)).shape == (2, 5, 3, 1)
    assert (sampler().shape, sampler().dtype) == ((1,), np.float32)
    assert sampler(ctx=mx.cpu(1)).context == mx.cpu(1)
    for given, options in ((parameters, {}), (arrays, {"shape": N // 10})):
        out = nd.zeros((2, 5, N // 10), dtype="float64")
        assert sampler(*given, out=out, **options) is out
        assert_moments(out, *expected)


@each_distribution
def test_draws_follow_the_seed_whatever_the_layout(name):
    settings, _ = DISTRIBUTIONS[name]
    columns = [torch.tensor(column, dtype=torch.float32).repeat(20, 1) for column in zip(*settings, strict=True)]
    results = []
    for seed, parameters in ((1, columns), (1, [x.t().contiguous().t() for x in columns]), (2, columns)):
        mx.random.seed(seed)
        results.append(OPERATORS[f"_sample_{name}"].fn(*parameters))
    assert torch.equal(results[0], results[1]) and not torch.equal(results[0], results[2])


@each_distribution
def test_shapes_can_be_inferred_without_data(name):
    parameters = [torch.empty(2, device="meta") for _ in DISTRIBUTIONS[name][0][0]]
    assert OPERATORS[f"_sample_{name}"].fn(*parameters, shape=(3,)).shape == (2, 3)
    assert OPERATORS[f"_random_{name}"].fn(shape=(4, 5), env=Env(False, False, torch.device("meta"))).shape == (4, 5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "bfloat16"])
def test_uniform_never_rounds_up_to_high(dtype):
    low, high = (2.0**20, 2.0**20 + 1) if dtype == "float32" else (64.0, 66.0)
    ends = nd.full(1, low), nd.full(1, high)
    for draws in (nd.random.uniform(low, high, 999, dtype), nd.random.uniform(*ends, 999, dtype)):
        draws = draws.astype("float64").asnumpy()
        assert draws.min() == low < draws.max() < high


def test_degenerate_parameters_give_constants():
    assert (nd.random.uniform(2, 2, 9).asnumpy() == 2).all()
    for draws in (
        nd.random.poisson(0, 9),
        nd.random.negative_binomial(0, 0.5, 9),
        nd.random.negative_binomial(3, 1, 9),
    ):
        assert not draws.asnumpy().any()


def test_only_the_bare_operator_takes_its_shape_from_its_consumer():
    assert len(np.unique((nd.zeros((4, 5)) + nd.random_uniform()).asnumpy())) == 20
    assert len(np.unique((nd.zeros((4, 5)) + nd.random.uniform()).asnumpy())) == 1
    assert nd.normal().shape == (1,)


def test_the_dtype_may_be_spelt_as_in_saved_graphs():
    assert nd.uniform(shape="(2, 3)", dtype="None").dtype == np.float32
    assert nd.random_randint(low="0", high="3", shape="[2]", dtype="None").dtype == np.int32


def test_randn_takes_sizes_one_by_one():
    assert nd.random.randn(2, 3).shape == (2, 3) and nd.random.randn().shape == (1,)
    assert_moments(nd.random.randn(N, loc=3, scale=2), 3, 4)


def test_randint_covers_a_half_open_range():
    draws = nd.random.randint(-2, 3, N)
    assert draws.dtype == np.int32
    np.testing.assert_allclose(frequencies(draws + 2, 5), 0.2, atol=0.015)
    assert nd.random.randint(2**60, 2**60 + 1, dtype="int64").asscalar() == 2**60


def test_samplers_pass_no_gradient():
    x = nd.array([1, 2])
    x.attach_grad()
    with autograd.record():
        y = x + nd.random.normal(x, x) + nd.random.gamma(x, x) + nd.random.uniform_like(x)
    y.backward()
    assert x.grad.asnumpy().tolist() == [1, 1]


def test_multinomial_draws_in_proportion_even_if_rows_do_not_sum_to_one():
    draws = nd.random.multinomial(nd.array([[0, 0.25, 0.75, 0], [2, 0, 0, 2], [0.1, 0.1, 0, 0]]), N)
    assert draws.dtype == np.int32
    for row, expected in zip(draws, ([0, 0.25, 0.75, 0], [0.5, 0, 0, 0.5], [0.5, 0.5, 0, 0]), strict=True):
        np.testing.assert_allclose(frequencies(row, 4), expected, rtol=0.05)
    assert nd.random.multinomial(nd.zeros(3)).asscalar() < 3


@pytest.mark.parametrize(
    ("data", "shape", "expected"),
    [((4,), None, (1,)), ((4,), (2, 3), (2, 3)), ((2, 4), None, (2,)), ((2, 4), 1, (2, 1)), ((2, 3, 4), 5, (2, 3, 5))],
)
def test_multinomial_shapes(data, shape, expected):
    draws, logs = nd.random.multinomial(nd.ones(data) / 4, shape, get_prob=True, dtype="uint8")
    assert (draws.shape, logs.shape, draws.dtype, logs.dtype) == (expected, expected, np.uint8, np.float32)


def test_multinomial_log_probabilities_have_a_gradient():
    chances = np.array([0.2, 0.3, 0.5], "float32")
    x = nd.array(chances)
    x.attach_grad()
    with autograd.record():
        draws, logs = nd.random.multinomial(x, 30, get_prob=True)
    logs.backward()
    np.testing.assert_allclose(logs.asnumpy(), np.log(chances)[draws.asnumpy()], rtol=1e-6)
    np.testing.assert_allclose(x.grad.asnumpy(), frequencies(draws, 3) * 30 / chances, rtol=1e-5)


def test_shuffle_permutes_whole_rows_evenly():
    x = nd.array([[0, 10], [1, 11], [2, 12]], dtype="int32")
    results = np.array([nd.random.shuffle(x).asnumpy() for _ in range(600)])
    assert (results[..., 1] == results[..., 0] + 10).all()
    orders, counts = np.unique(results[..., 0], axis=0, return_counts=True)
    assert len(orders) == 6 and counts.min() > 65
    x = nd.arange(50)
    nd.random.shuffle(x, out=x)
    assert sorted(x.asnumpy()) == list(range(50)) != x.asnumpy().tolist()


def test_shuffle_refuses_to_be_differentiated():
    x = nd.ones(3)
    x.attach_grad()
    with autograd.record():
        y = nd.shuffle(x)
    with pytest.raises(MXNetError, match="shuffle has no gradient"):
        y.backward()


def test_unique_zipfian_rows_are_distinct_and_count_their_draws():
    classes, tries = nd._internal._sample_unique_zipfian(range_max=30, shape=(5, 30))
    assert (classes.dtype, tries.dtype, tries.shape) == (np.int64, np.int64, (5,))
    assert (np.sort(classes.asnumpy()) == np.arange(30)).all() and (tries.asnumpy() > 30).all()
    classes, tries = nd._internal._sample_unique_zipfian(range_max=5, shape=(N, 2))
    chances = np.diff(np.log([1, 1.5, 2.5, 3.5, 4.5, 5])) / np.log(5)
    np.testing.assert_allclose(frequencies(classes[:, 0], 5), chances, atol=0.015)
    assert tries.asnumpy().mean() == pytest.approx(1 + (chances / (1 - chances)).sum(), abs=0.02)


def test_rand_zipfian_expects_what_it_draws():
    sampled, of_true, of_sampled = nd.contrib.rand_zipfian(nd.array([0, 3]), N, 5)
    chances = np.diff(np.log(np.arange(1, 7))) / np.log(6)
    assert (sampled.dtype, of_true.dtype, of_sampled.dtype) == (np.int64, np.float64, np.float64)
    np.testing.assert_allclose(frequencies(sampled, 5), chances, atol=0.015)
    np.testing.assert_allclose(of_true.asnumpy(), N * chances[[0, 3]])
    np.testing.assert_allclose(of_sampled.asnumpy(), N * chances[sampled.asnumpy()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.random.uniform(2, 1), "low <= high"),
        (lambda: nd.random.normal(0, -1), "scale must be finite and positive"),
        (lambda: nd.random.gamma(0, 1), "alpha must be"),
        (lambda: nd.random.poisson(float("nan")), "lam must be"),
        (lambda: nd.random.exponential(0), "scale must be a positive number"),
        (lambda: nd.random.negative_binomial(2, 0), r"p must lie in \(0, 1\]"),
        (lambda: nd.random.uniform(dtype="int32"), "random.randint"),
        (lambda: nd.random.uniform(shape=(2**30, 2**30)), "GiB"),
        (lambda: nd.random.uniform_like(nd.ones(2, dtype="int32")), "floating point"),
        (lambda: nd.random.normal(nd.ones(2), 1), "both be numbers or both be arrays"),
        (lambda: nd.random.normal(nd.ones(2), nd.ones(1)), r"sigma must have shape \(2,\)"),
        (lambda: nd.random.randint(5, 5), "low must be less than high"),
        (lambda: nd.random.randint(0, 2**40), "dtype='int64'"),
        (lambda: nd.random.randint(0, 2, dtype="float32"), "int32 or int64"),
        (lambda: nd.random.multinomial(nd.ones(300), dtype="uint8"), "cannot number 300 classes"),
        (lambda: nd._internal._sample_unique_zipfian(range_max=3, shape=(1, 5)), "5 distinct classes"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(MXNetError, match=message):
        call()


def test_symbols_have_the_same_samplers():
    x = mx.sym.var("x")
    assert len(mx.sym.random.multinomial(x).list_outputs()) == 2  # MXNet's default differs from that of nd
    assert (x + mx.sym.random.uniform()).infer_shape(x=(2, 3))[1] == [(2, 3)]
    assert mx.sym.random.exponential(x, shape=4).infer_shape(x=(2,))[1] == [(2, 4)]
    assert mx.sym.Group(mx.sym.contrib.rand_zipfian(x, 7, 5)).infer_shape(x=(2,))[1] == [(7,), (2,), (7,)]
