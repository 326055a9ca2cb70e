"""What random calls do not reach in `mx.np`: dtypes, changing sizes, `out`, and the functions left to NumPy."""

import io

import numpy
import pytest

import regluon as mx
from helpers import close, compilations, hybridized, replayed

np = mx.np

FOLLOWING_SIZES = {
    "creation": lambda np, x, n: np.ones((n, 1)) * np.full((n, 2), n) + np.arange(n).sum() + np.eye(n, 2),
    "spaces": lambda np, x, n: np.linspace(0, n, n + 1).sum() + np.hanning(n) + np.identity(n)[0],
    "tile": lambda np, x, n: np.tile(x, (n, 1)) + np.repeat(x, n, 0) + np.resize(x, (n * n, 2)),
    "pad": lambda np, x, n: np.pad(x, ((n, 1), (0, n - 1)), "edge"),
    "split": lambda np, x, n: np.split(x, [n // 2])[1].sum() + np.split(x, 2, 1)[0],
    "edit": lambda np, x, n: np.insert(np.delete(x, n - 1, 0), n - 2, n, 0) + np.take(x, n - 1, 0),
    "numbers": lambda np, x, n: np.clip(np.roll(x, n - 1, 0), 1, n) + np.where(x > 2, n, x) + np.maximum(x, n / 2),
    "grid": lambda np, x, n: np.meshgrid(x[:, 0], np.arange(n + 1))[1] + np.size(x) + np.shape(x)[0],
    "data": lambda np, x, n: np.unique(x // 3).sum() + np.nonzero(x > 2)[0] + np.bincount(x[:, 0].astype("int32")).size,
}


@pytest.mark.parametrize("name", FOLLOWING_SIZES)
def test_one_graph_serves_other_sizes(name):
    block = hybridized(lambda F, x: FOLLOWING_SIZES[name](F.np, x, x.shape[0]))
    block(np.arange(6).reshape(3, 2))
    x = numpy.arange(10, dtype="float32").reshape(5, 2)
    close(replayed(block, np.array(x)), block.body(mx.nd, np.array(x)))
    compiled = compilations(block)
    close(replayed(block, x := np.arange(14).reshape(7, 2)), block.body(mx.nd, x))
    assert compilations(block) == compiled


@pytest.mark.parametrize(
    ("compute", "dtype", "values"),
    [
        (lambda i: np.sqrt(i), "float32", [1, 2]),
        (lambda i: np.std(i), "float32", 1.5),
        (lambda i: np.average(i), "float32", 2.5),
        (lambda i: np.linalg.norm(i, 1), "float32", 5),
        (lambda i: np.linalg.norm(i, np.inf), "float32", 4),
        (lambda i: np.maximum(i, 2.5), "float32", [2.5, 4]),
        (lambda i: np.clip(i, 1.5, None), "float32", [1.5, 4]),
        (lambda i: np.where(i > 1, i, 0.5), "float32", [0.5, 4]),
        (lambda i: np.where(i > 1, i, 0), "int32", [0, 4]),
        (lambda i: np.clip(i, None, 3), "int32", [1, 3]),
        (lambda i: i.astype("uint8") / 256, "float32", [1 / 256, 1 / 64]),
        (lambda i: np.copysign(i.astype("uint8"), -1), "float32", [-1, -4]),
        (lambda i: np.where(i > 1, i.astype("uint8"), -1), "int64", [-1, 4]),
        (lambda i: np.floor(i), "int32", [1, 4]),
        (lambda i: np.dot(i, i), "int32", 17),
        (lambda i: np.prod(i), "int32", 4),
        (lambda i: np.sum(i > 0), "int64", 2),
        (lambda i: np.mean(i > 1), "float32", 0.5),
        (lambda i: np.dot(i > 0, i > 0), "bool", True),
        (lambda i: np.full(2, True), "bool", [True, True]),
        (lambda i: np.mean(np.full(4000, 100, "float16")), "float16", 100),
        (lambda i: np.var(np.tile(i * 100, 50).astype("float16")), "float16", 22496),
        (lambda i: np.rint(i * 0.5 + 1), "float32", [1, 3]),
        (lambda i: np.take(i, [-1]), "int32", [4]),
        (lambda i: np.broadcast_to(i, (1, -2)), "int32", [[1, 4]]),
        (lambda i: np.einsum(i, [0], i, [1], [1]), "int32", [5, 20]),
        (lambda i: np.delete(i, i > 1), "int32", [1]),
        (lambda i: np.percentile(np.array([1, np.nan, 3]), 0), "float32", np.nan),
    ],
)
def test_dtypes_and_corners(compute, dtype, values):
    result = compute(np.array([1, 4], "int32"))
    assert result.dtype == dtype
    numpy.testing.assert_array_equal(result.asnumpy(), values)


def test_an_unequal_split_is_refused_after_hybridizing_too():
    block = hybridized(lambda F, x: F.np.split(x, 2)[0])
    block(np.ones(4))
    assert replayed(block, np.ones(6)).shape == (3,)
    with pytest.raises(ValueError, match="array_split"):
        block(np.ones(5))


def test_results_are_copies():
    x = np.ones((1, 2))
    for result in (np.sum(x, ()), np.squeeze(x), np.tile(x, 1), np.pad(x, 0, "edge"), np.einsum("ij", x),
                   np.diff(x, 0), np.split(x, 1)[0], np.atleast_1d(x), np.roll(x, 0), np.rot90(x, 0), np.flip(x, ()),
                   np.mean(x, ()), np.prod(x, ()), np.max(x, ()), np.linalg.matrix_power(x[:, :1], 1)):  # fmt: skip
        assert not np.shares_memory(result, x)
    y = np.ones((2, 2))
    assert np.shares_memory(y, y[1]) and not np.may_share_memory(y[0], y[1])


def test_out_and_writing_in_place():
    x, out = np.array([[1, np.nan]]), np.zeros(2)
    assert np.nan_to_num(x, copy=False, nan=3) is x and x.tolist() == [[1, 3]]
    assert np.max(x, 0, out=out) is out and out.tolist() == [1, 3]
    assert np.clip(x[0], np.array([2, 0]), 2.5, out=out) is out and out.tolist() == [2, 2.5]


def test_the_gradient_of_a_zero_length_or_spread_is_zero():
    x = np.zeros(3)
    x.attach_grad()
    with mx.autograd.record():
        total = np.std(x) + np.linalg.norm(x)
    total.backward()
    assert x.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("compute", "kind", "words"),
    [
        (lambda x: np.sum(x, 2), numpy.exceptions.AxisError, "axis 2"),
        (lambda x: np.linalg.inv(x), numpy.linalg.LinAlgError, "singular"),
        (lambda x: np.linalg.solve(x, x), numpy.linalg.LinAlgError, "singular"),
        (lambda x: np.linalg.eig(x * np.nan), numpy.linalg.LinAlgError, "NaN"),
        (lambda x: np.linalg.eigvals(np.array([[0, 1], [-1, 0]])), numpy.linalg.LinAlgError, "complex"),
        (lambda x: np.stack([]), ValueError, "at least one"),
        (lambda x: np.where(x, x), ValueError, "both"),
        (lambda x: np.pad(x, 1.5), TypeError, "integers"),
        (lambda x: np.pad(x, 1, "edge", constant_values=1), TypeError, "constant_values"),
        (lambda x: np.pad(x, 1, "mirror"), ValueError, "mirror"),
        (lambda x: np.bincount(x[0]), TypeError, "integers"),
        (lambda x: np.ravel(x, "F"), NotImplementedError, "C order"),
        (lambda x: np.linspace(x, 1), NotImplementedError, "two numbers"),
        (lambda x: np.ones((1 << 30, 1 << 30)), mx.MXNetError, "GiB"),
        (lambda x: np.searchsorted(x, 1, side="middle"), ValueError, "side"),
    ],
)
def test_errors(compute, kind, words):
    with pytest.raises(kind, match=words) as caught:
        compute(np.ones((2, 2)))
    assert isinstance(caught.value, mx.MXNetError)


def test_functions_left_to_numpy_take_and_give_arrays():
    x = np.array([3, 1, np.nan, 2], ctx=mx.cpu(1))
    found = np.argwhere(x > 1)
    assert (type(found), found.ctx, found.tolist()) == (np.ndarray, mx.cpu(1), [[0], [3]])
    assert np.nanpercentile(x, 40, interpolation="lower") == 1
    assert np.in1d(x.reshape(2, 2), [1, 2]).tolist() == [False, True, False, True]
    assert np.trapz(x[:2]) == 2 and np.corrcoef(x[:2], x[:2], ddof=1).shape == (2, 2)
    assert np.histogram2d(x[:2], x[:2], 1, normed=True)[0].tolist() == [[0.25]]
    assert np.histogramdd(x[:2], 1, normed=True)[0].tolist() == [0.5]
    assert np.histogram(x[:2], 2, weights=x[:2])[0].tolist() == [1, 3]
    assert np.pad(x[:2], 1, "mean").tolist() == [2, 3, 1, 2]
    q, r = np.linalg.qr(matrix := np.array([[1, 2], [3, 4]]))
    close(q @ r, matrix)
    assert np.genfromtxt(io.StringIO("1,2\n3,4"), delimiter=",", dtype=np.float32).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("when", ["end", "begin"])
def test_financial_functions_describe_one_loan(when):
    flows = [0, *[-100] * 12] if when == "end" else [-100] * 12
    loan = np.pv(0.02, 12, -100, when=when)
    assert loan == pytest.approx(-np.npv(0.02, np.array(flows)))
    assert np.rate(12, -100, loan, 0, when) == pytest.approx(0.02)
    assert np.ppmt(0.02, np.arange(12) + 1, 12, loan, when=when).sum().item() == pytest.approx(-loan, rel=1e-5)
    assert np.mirr([-100, 0, 121], 0.3, 0.3) == pytest.approx(0.1)


@pytest.mark.parametrize("hermitian", [False, True])
def test_the_gradient_of_a_pseudo_inverse_that_cuts_a_value_off(hermitian):
    def total(matrix):
        return (mx.np.linalg.pinv(matrix, rcond=0.3, hermitian=hermitian) * mx.np.arange(4).reshape(2, 2)).sum()

    matrix = mx.np.array([[4, 1], [1, 1]], dtype="float64")
    matrix.attach_grad()
    with mx.autograd.record():
        result = total(matrix)
    result.backward()
    steps = mx.np.eye(4, dtype="float64").reshape(4, 2, 2) * 1e-6
    slopes = [(total(matrix + step) - total(matrix - step)).item() / 2e-6 for step in steps]
    assert matrix.grad.asnumpy().ravel() == pytest.approx(slopes, abs=1e-6)
