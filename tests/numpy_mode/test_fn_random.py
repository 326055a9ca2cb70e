"""The samplers of `mx.np.random`: their distributions, shapes, gradients and errors."""

import numpy
import pytest

import regluon as mx
from helpers import hybridized, replayed

np, random = mx.np, mx.np.random
COUNT = 20000
PARAMETERS = {
    "uniform": (-1, 3), "normal": (1, 2), "lognormal": (0.5, 0.7), "gamma": (0.6, 2), "beta": (0.5, 2.5),
    "chisquare": (3,), "exponential": (2.5,), "rayleigh": (1.5,), "gumbel": (1, 2), "logistic": (-1, 0.5),
    "weibull": (1.7,), "pareto": (3,), "power": (2.5,),
}  # fmt: skip
each_sampler = pytest.mark.parametrize("name", PARAMETERS)


@each_sampler
@pytest.mark.parametrize("as_arrays", [(), (0,), (0, 1)])
def test_draws_are_distributed_like_numpys(name, as_arrays):
    given = [np.full(COUNT, x) if at in as_arrays else x for at, x in enumerate(PARAMETERS[name])]
    ours = getattr(random, name)(*given, size=None if as_arrays else COUNT)
    assert (ours.shape, ours.dtype) == ((COUNT,), numpy.float32)
    theirs = numpy.sort(getattr(numpy.random.RandomState(0), name)(*PARAMETERS[name], size=COUNT))
    below = numpy.searchsorted(theirs, numpy.sort(ours.asnumpy())) / COUNT
    assert abs(below - numpy.arange(COUNT) / COUNT).max() < 0.022  # Kolmogorov and Smirnov, at 1 in 10,000


@each_sampler
def test_shapes_and_bad_parameters(name):
    draw, (*first, last) = getattr(random, name), PARAMETERS[name]
    assert draw(*first, last).shape == ()
    assert draw(*first, last, size=(0, 2)).shape == (0, 2)
    assert draw(*first, np.full((2, 1), last), size=(3, 2, 4)).shape == (3, 2, 4)
    with pytest.raises(ValueError, match="broadcast"):
        draw(*first, np.full((2, 3), last), size=3)
    for bad in (-1, np.array([1, -1])) if name != "uniform" else ():
        with pytest.raises(ValueError, match="must be"):
            draw(*first, bad)


@each_sampler
def test_hybridized_draws_afresh_and_follow_the_seed_and_sizes(name):
    *first, last = PARAMETERS[name]
    block = hybridized(lambda F, x: getattr(F.np.random, name)(*first, x, size=(2, x.shape[0])))
    block(np.full(3, last))
    x = np.full(5, last)
    mx.random.seed(3)
    one, another = replayed(block, x), replayed(block, x)
    mx.random.seed(3)
    assert one.tolist() == block.body(mx.nd, x).tolist() != another.tolist()


@pytest.mark.parametrize(
    "name", ["normal", "lognormal", "exponential", "rayleigh", "gumbel", "logistic", "weibull", "pareto"]
)
def test_gradients_reach_the_parameters(name):
    def total(*parameters):
        mx.random.seed(1)
        return getattr(random, name)(*parameters, size=(50, 2)).astype("float64").sum()

    arrays = [np.full(2, x) for x in PARAMETERS[name]]
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        result = total(*arrays)
    result.backward()
    for at, array in enumerate(arrays):
        after, before = (total(*arrays[:at], array + by, *arrays[at + 1 :]).item() for by in (0.01, -0.01))
        assert array.grad.sum().item() == pytest.approx((after - before) / 0.02, rel=2e-3, abs=1e-2)


def shares(draws, classes):
    return numpy.bincount(draws.asnumpy().astype(int).ravel(), minlength=classes) / draws.size


def test_randint():
    draws = random.randint(2, 6, COUNT)
    assert draws.dtype == numpy.int64
    assert shares(draws, 7) == pytest.approx([0, 0, 0.25, 0.25, 0.25, 0.25, 0], abs=0.015)
    assert random.randint(256, size=2, dtype="uint8").dtype == numpy.uint8
    with pytest.raises(ValueError, match="less than"):
        random.randint(3, 3)


def test_choice():
    p = [0.1, 0, 0.6, 0.3]
    assert shares(random.choice(4, COUNT), 4) == pytest.approx([0.25] * 4, abs=0.015)
    assert shares(random.choice(np.arange(4) + 1, COUNT, p=p), 5) == pytest.approx([0, *p], abs=0.015)
    assert sorted(random.choice(9, (3, 3), replace=False).ravel().tolist()) == list(range(9))
    rows = np.stack([random.choice(4, 3, replace=False, p=np.array(p)) for _ in range(500)])
    assert {frozenset(row) for row in rows.tolist()} == {frozenset((0, 2, 3))}
    assert shares(rows[:, 0], 4) == pytest.approx(p, abs=0.08)
    for arguments in ((2, 3, False), (4, 4, False, p), (3, 1, True, p), (0, 1), (2, 1, True, [-1, 2])):
        with pytest.raises(ValueError, match="choice"):
            random.choice(*arguments)


@pytest.mark.parametrize("wrap", [list, np.array])
def test_multinomial(wrap):
    p = numpy.array([0.1, 0, 0.5, 0.15, 0.25])
    counts = random.multinomial(20, wrap([*p[:-1], 0]), (COUNT,)).asnumpy()
    assert counts.dtype == numpy.int64 and (counts.sum(1) == 20).all()
    assert counts.mean(0) == pytest.approx(20 * p, abs=0.07)
    assert numpy.cov(counts.T) == pytest.approx(20 * (numpy.diag(p) - numpy.outer(p, p)), abs=0.2)
    assert random.multinomial(3, wrap([1.0])).tolist() == [3]
    with pytest.raises(ValueError, match="more than 1"):
        random.multinomial(3, wrap([0.8, 0.8, 0]))


@pytest.mark.parametrize("cov", [[[2, 0.8], [0.8, 1]], [[1, 1], [1, 1]]])
def test_multivariate_normal(cov):
    draws = random.multivariate_normal(np.array([1, -2]), np.array(cov), COUNT).asnumpy()
    assert draws.mean(0) == pytest.approx([1, -2], abs=0.05)
    assert numpy.cov(draws.T) == pytest.approx(numpy.array(cov), abs=0.08)
    assert random.multivariate_normal(np.zeros((3, 2)), np.array(cov), (4,)).shape == (4, 3, 2)
    with pytest.raises(ValueError, match="semidefinite"):
        random.multivariate_normal(np.zeros(2), -np.array(cov))


def test_shuffle_moves_whole_rows_in_place():
    x = np.arange(40).reshape(20, 2)
    before = x.tolist()
    assert random.shuffle(x) is None
    assert x.tolist() != before == sorted(x.tolist())


def test_out_gives_the_shape_and_the_dtype():
    out = np.zeros((2, 3), "float64")
    assert random.normal(5, 0, out=out) is out and out.tolist() == [[5] * 3] * 2
    assert random.rand(2, 3).shape == random.randn(2, 3).shape == (2, 3)
    assert random.uniform(size=2, ctx=mx.cpu(1)).ctx == random.beta(1, 2, ctx=mx.cpu(1)).ctx == mx.cpu(1)
