"""Values that are written out here are MXNet 1.9.1's answers, unless the test says that it differs."""

import os
from statistics import NormalDist

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon import nd
from regluon import test_utils as tu

A = np.array([[1.0, 2], [3, 4]])
GAP = np.array([1, np.nan])


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)


@pytest.mark.parametrize(
    ("check", "right", "wrong", "expected"),
    [
        (tu.assert_almost_equal, A + 1e-6, A + 1e-4, A),
        (tu.assert_almost_equal, nd.array(A + 1e-3), nd.array(A + 2e-3), A),
        (tu.assert_almost_equal, (A + 0.1).astype("float16"), (A + 0.2).astype("float16"), nd.array(A)),
        (tu.assert_almost_equal, [2**60], [2**60 + 1], [2**60]),
        (tu.assert_almost_equal, np.array([True]), np.array([False]), np.array([True])),
        (tu.assert_almost_equal, np.inf, -np.inf, np.inf),
        (tu.assert_almost_equal, 1.0, np.nan, 1.0),
        (tu.assert_almost_equal, np.ones(2), np.ones(3), np.ones((2, 2))),
        (tu.assert_almost_equal, np.ones(2), np.ones(0), np.ones(1)),
        (tu.assert_almost_equal, nd.ones((2, 2)), nd.ones(2), nd.ones((2, 2))),
        (lambda a, b: tu.assert_almost_equal(a, b, use_broadcast=False), A, A[None], A),
        (lambda a, b: tu.assert_almost_equal(a, b, equal_nan=True), GAP, np.ones(2), GAP),
        (lambda a, b: tu.assert_almost_equal(a, b, atol={np.float64: 0.5}), A + 0.4, A + 0.6, A),
        (tu.assert_allclose, GAP + 1e-8, GAP + 1e-6, GAP),
        (tu.assert_almost_equal_ignore_nan, [1.0, 5], [2.0, 5], GAP),
        (lambda a, b: tu.assert_almost_equal_with_err(a, b, etol=0.25), np.minimum(A, 3), np.minimum(A, 2), A),
        (tu.compare_ndarray_tuple, (None, (A,)), (A, (A + 1,)), (A, (A,))),
        (tu.compare_ndarray_tuple, (A, A), (A,), (A, A)),
        (tu.checkShapes, A + 1, A[0], nd.array(A)),
        (tu.assert_exception, lambda: 1 / 0, lambda: 1, (ZeroDivisionError, AssertionError)),
    ],
)
def test_a_check_passes_the_right_answer_and_fails_the_wrong_one(check, right, wrong, expected):
    check(right, expected)
    with pytest.raises(AssertionError):
        check(wrong, expected)


def test_a_failure_lists_the_worst_elements():
    with pytest.raises(AssertionError) as caught:
        tu.assert_almost_equal(A + np.array([[0, 1], [9, 0.5]]), A, names=("got", "want"), mismatches=(2, 2))
    assert "3 of 4 elements" in str(caught.value)
    assert str(caught.value).splitlines()[1:] == ["  at (1, 0): got=12.0, want=3.0", "  at (0, 1): got=3.0, want=2.0"]
    assert tu.locationError(A, A + 1, (0, 1), "pq") == "Location of error: (0, 1), p=2.00000000, q=3.00000000"


def test_questions_are_answered_both_ways():
    x, y = nd.array(A), mx.sym.var("y")
    assert tu.same(x, A) and not tu.same(A, A[0]) and not tu.same(x, x + 1)
    assert tu.almost_equal(x, A + 1e-6) and not tu.almost_equal(x, x + 5e-5) and not tu.almost_equal(GAP, GAP)
    assert tu.same_array(x, x[:]) and not tu.same_array(x, x.copy()) and not tu.same_array(x[0], x[1])
    assert tu.same_symbol_structure(y * 2, y * 3) and not tu.same_symbol_structure(y * 2, y + 2)
    assert not tu.same_symbol_structure(y * 2, y * 2 * 2)  # MXNet compared only the common beginning


def test_tolerances_follow_the_less_precise_dtype():
    assert tu.get_tols(A, A.astype("float16"), None, None) == (0.01, 0.1)
    assert tu.get_tols(nd.ones(1), 1.0, None, 0.5) == (0.0001, 0.5)
    assert (tu.get_atol(), tu.get_rtol(), tu.get_etol(), tu.get_rtol(3)) == (1e-20, 1e-05, 0, 3)
    assert list(tu.default_numeric_eps().values()) == [0.015625, 0.001953125, 6.103515625e-05]


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (tu.rand_shape_2d, (6, 1)),
        (tu.rand_shape_3d, (6, 1, 4)),
        (lambda: tu.rand_shape_nd(3, allow_zero_size=True), (5, 0, 3)),
        (lambda: tu.rand_coord_2d(0, 10, 20, 30), (5, 20)),
        (lambda: tu.random_arrays((2,)), (1.7641, 0.4002)),
        (lambda: tu.random_arrays((), ()), (1.7641, 0.4002)),
        (lambda: tu.random_uniform_arrays((2,), low=-1, high=3), [(1.1953, 1.8608)]),
        (lambda: tu.rand_ndarray((2, 3), dtype="int32"), [[1, 0, 0], [2, 1, 0]]),
        (lambda: sorted(tu.random_sample(range(3), 3)), [0, 1, 2]),
        (lambda: tu.create_2d_tensor(3, 2), [[0, 0], [1, 1], [2, 2]]),
        (lambda: tu.get_identity_mat_batch(2), [np.eye(2)] * 2),
        (lambda: tu.assign_each2(A, A, lambda a, b: a * b), A * A),
        (lambda: tu.assign_each(A, None), A),
        (lambda: tu.np_reduce(np.ones((2, 3, 4)), (0, -1), True, np.sum), [[[8], [8], [8]]]),
        (lambda: tu.np_reduce(A, None, False, np.max), 4),
        (lambda: tu.collapse_sum_like(np.ones((2, 3, 4)), (3, 1)), [[8], [8], [8]]),
        (lambda: tu.collapse_sum_like(np.ones((0, 3)), (1, 3)), [[0, 0, 0]]),
    ],
)
def test_arrays_to_test_with(draw, expected):
    close(draw(), expected, 1e-4)


def test_matrices_have_real_and_distinct_eigenvalues():
    general, symmetric = (
        tu.new_matrix_with_real_eigvals_nd((3, 5, 5)),
        tu.new_sym_matrix_with_real_eigvals_nd((3, 5, 5)),
    )
    assert tu.same(symmetric, symmetric.swapaxes(1, 2)) and not tu.almost_equal(general, general.swapaxes(1, 2))
    for values in map(np.linalg.eigvals, (general, symmetric)):
        assert not values.imag.any() and np.diff(np.sort(values)).min() > 0.5


def test_chi_square_gives_mxnets_numbers():
    halves = [(0, 0.5), (0.5, 1)], [0.5, 0.5]
    p_values = tu.verify_generator(lambda n: np.random.uniform(size=n), *halves, 100)
    close(p_values, [0.84148058, 0.16151332, 1, 0.31731051, 0.31731051])
    np.random.seed(0)
    p, observed, expected = tu.chi_square_check(lambda n: np.random.randint(0, 2, n), [0, 1], [0.5, 0.5], 100)
    assert (round(p, 6), observed.tolist(), expected.tolist()) == (0.230139, [44, 56], [50, 50])


def test_generator_checks_notice_a_wrong_distribution():
    def normal(mean, sigma):
        return lambda n: nd.random.normal(mean, sigma, n)

    buckets = tu.gen_buckets_probs_with_ppf(lambda p: NormalDist().inv_cdf(np.clip(p, 1e-12, 1 - 1e-12)), 5)
    tu.verify_generator(normal(0, 1), *buckets, 10000)
    for wrong in (normal(0, 1.1), normal(0.1, 1), normal(100, 1)):
        with pytest.raises(AssertionError, match="do not follow"):
            tu.verify_generator(wrong, *buckets, 10000)
    assert tu.mean_check(normal(1, 2), 1, 2, 10000) and not tu.mean_check(normal(1.2, 2), 1, 2, 10000)
    assert tu.var_check(normal(1, 2), 2, 10000) and not tu.var_check(normal(1, 2.2), 2, 10000)


def test_the_environment_is_restored(monkeypatch):
    monkeypatch.setenv("REGLUON_A", "old")
    with pytest.raises(KeyError), tu.environment({"REGLUON_A": None, "REGLUON_B": "new"}):
        assert os.environ["REGLUON_B"] == "new"
        os.environ["REGLUON_A"]
    assert (os.environ["REGLUON_A"], os.environ.get("REGLUON_B")) == ("old", None)
    read = tu.environment("REGLUON_A", "inside")(lambda: os.environ["REGLUON_A"])
    assert (read(), read()) == ("inside", "inside")


def test_retry_gives_just_so_many_tries():
    def passes_third(calls):
        calls.append(1)
        assert len(calls) == 3

    tu.retry(3)(passes_third)([])
    with pytest.raises(AssertionError):
        tu.retry(2)(passes_third)([])


def test_stderr_is_discarded_for_a_while(capfd):
    with tu.discard_stderr():
        os.write(2, b"lost")
    os.write(2, b"kept")
    assert capfd.readouterr().err == "kept"


def test_the_default_context_is_the_current_one():
    with mx.cpu():
        tu.set_default_context(mx.cpu(3))
        assert tu.default_context() == tu.rand_ndarray((1,)).context == nd.ones(1).context == mx.cpu(3)
    assert len(tu.list_gpus()) == mx.context.num_gpus()
