import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import close
from regluon import autograd, nd

scipy = pytest.importorskip("scipy.sparse")
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
sizes, stypes = st.integers(1, 6), st.sampled_from(["csr", "row_sparse"])
dtypes = st.sampled_from(["float16", "float32", "float64", "int32", "int64"])
ends = st.none() | st.integers(-7, 7)
slices = st.builds(slice, ends, ends, st.sampled_from([None, 1, 2, -1, -3]))


@st.composite
def matrices(draw, shape=None, dtype="float32"):
    """Small whole numbers, so that every dtype is exact. Some matrices are empty, and some full."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    shape = shape or (draw(sizes), draw(sizes))
    kept = random.uniform(size=shape) < draw(st.sampled_from([0.3, 0.1, 0, 1]))
    return (random.integers(-4, 5, shape) * kept).astype(dtype)


def stored(values, stype):
    return nd.array(values, dtype=values.dtype).tostype(stype)


def same(array, expected, stype):
    expected = expected.toarray() if scipy.issparse(expected) else np.asarray(expected)
    assert (array.stype, array.shape) == (stype, expected.shape)
    if stype != "default":
        array.check_format()
    np.testing.assert_array_equal(array.asnumpy(), expected)


@quick
@given(
    matrices(dtype="float64"), st.sampled_from(["csr_matrix", "csc_matrix", "coo_matrix", "csr_array", "lil_matrix"])
)
def test_parts_are_scipys(values, kind):
    theirs = scipy.csr_matrix(values)
    for ours in (
        nd.array(getattr(scipy, kind)(values)),
        stored(values, "csr"),
        stored(values, "row_sparse").tostype("csr"),
    ):
        assert ours.dtype == np.float64
        for part in ("data", "indices", "indptr"):
            assert getattr(ours, part).asnumpy().tolist() == getattr(theirs, part).tolist()
        same(ours, ours.asscipy(), "csr")
    same(nd.sparse.row_sparse_array(theirs), values, "row_sparse")


@quick
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 2), st.integers(0, 3)), min_size=1))
def test_repeated_and_unordered_places_add_up(entries):
    data, rows, columns = map(np.array, zip(*sorted(entries, key=lambda entry: entry[1]), strict=True))
    theirs = scipy.coo_matrix((data, (rows, columns)), (3, 4))
    same(nd.sparse.csr_matrix((data, (rows, columns)), (3, 4)), theirs, "csr")
    same(nd.sparse.csr_matrix((data, columns, np.searchsorted(rows, range(4))), (3, 4)) * 1, theirs, "csr")
    same(nd.sparse.row_sparse_array((data, columns), (4,)) * 1, theirs.toarray().sum(0), "row_sparse")


@quick
@given(st.data(), stypes, dtypes)
def test_copies_and_files(data, stype, dtype):
    values = data.draw(matrices(dtype=dtype))
    array = stored(values, stype)
    copies = [
        array.copy(),
        copy.deepcopy(array),
        pickle.loads(pickle.dumps(array)),
        nd.array(array),
        array.tostype(stype),
    ]
    array *= 0
    for other in copies:
        assert other.dtype == values.dtype
        same(other, values, stype)


@quick
@given(matrices(), stypes, slices, slices, st.lists(st.integers(-1, 0)))
def test_brackets(values, stype, down, across, rows):
    array = stored(values, stype)
    same(array[down], values[down], stype)
    same(array[rows], values[rows], stype)
    same(array[-1], values[-1:], stype)
    same(stored(values, "csr")[down, across], scipy.csr_matrix(values)[down, across], "csr")
    same(nd.concat(*[stored(x, "csr") for x in (values, values[::2])], dim=0), np.vstack([values, values[::2]]), "csr")


@quick
@given(st.data(), stypes, dtypes, st.sampled_from([operator.add, operator.sub, operator.mul]))
def test_arithmetic(data, stype, dtype, sign):
    a = data.draw(matrices(dtype=dtype))
    b = data.draw(matrices(a.shape, dtype))
    same(sign(stored(a, stype), stored(b, stype)), sign(a, b), stype)
    same(sign(stored(a, stype), stored(b, "default")), sign(a, b), stype if sign is operator.mul else "default")
    same(-stored(a, stype) * 3, -a * 3, stype)


@quick
@given(matrices(), stypes, st.sampled_from([None, 0, 1, -1, (0, 1)]), st.booleans())
def test_reductions(values, stype, axis, keepdims):
    array, options = stored(values, stype), {"axis": axis, "keepdims": keepdims}
    close(array.sum(**options), np.atleast_1d(values.sum(**options)))
    close(array.mean(**options), np.atleast_1d(values.mean(**options)))
    close(array.norm(**options), np.atleast_1d(np.square(values).sum(**options) ** 0.5))
    close(array.norm(ord=1, **options), np.atleast_1d(abs(values).sum(**options)))
    if axis != (0, 1):
        close(nd.contrib.getnnz(stored(values, "csr"), axis), np.atleast_1d(scipy.csr_matrix(values).getnnz(axis)))


PAIRS = st.sampled_from([("csr", "default"), ("csr", "row_sparse"), ("default", "csr")])
RESULTS = st.sampled_from([None, "default", "csr", "row_sparse"])


def factors(data, flips, dtype="float32"):
    m, k, n = (data.draw(sizes) for _ in range(3))
    return [
        data.draw(matrices(shape[::-1] if flip else shape, dtype))
        for shape, flip in zip([(m, k), (k, n)], flips, strict=True)
    ]


@settings(quick, max_examples=200)
@given(st.data(), PAIRS, st.tuples(st.booleans(), st.booleans()), RESULTS, dtypes)
def test_products(data, pair, flips, stype, dtype):
    values = factors(data, flips, dtype)
    a, b = (scipy.csr_matrix((x.T if flip else x).astype("float64")) for x, flip in zip(values, flips, strict=True))
    product = nd.dot(*map(stored, values, pair), *flips, forward_stype=stype)
    assert product.dtype == values[0].dtype
    same(product, a @ b, stype or product.stype)


@settings(quick, max_examples=200)
@given(st.data(), PAIRS, st.tuples(st.booleans(), st.booleans()), RESULTS, st.sampled_from([[0], [1], [0, 1]]))
def test_gradients_are_those_of_dense_arrays(data, pair, flips, stype, learning):
    values, buffer = factors(data, flips), data.draw(RESULTS)

    def gradients(inputs, stype, buffer):
        for position in learning:
            inputs[position].attach_grad("add", buffer)
        for _ in range(2):
            with autograd.record():
                loss = nd.dot(inputs[0], inputs[1], *flips, forward_stype=stype).square().sum() + (inputs[1] * 2).sum()
            loss.backward()
        return [inputs[position].grad for position in learning]

    expected = gradients(list(map(nd.array, values)), None, None)
    found = gradients(list(map(stored, values, pair)), stype, buffer)
    for position, grad, right in zip(learning, found, expected, strict=True):
        same(grad, right, buffer or pair[position])
