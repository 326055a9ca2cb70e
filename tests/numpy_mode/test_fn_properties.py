"""Every function of `mx.np` against NumPy on random calls, with its gradient, hybridized, and as a symbol."""

import itertools
import warnings

import numpy
import pytest

import regluon as mx
from helpers import Lambda, replayed
from numpy_mode.fn_cases import CASES, Draw, called, function, inputs_of

np = mx.np
each_function = pytest.mark.parametrize("name", CASES)


def _unique(*args, **kwargs):
    found = numpy.unique(*args, **kwargs)
    return (found[0], *(each.ravel() for each in found[1:])) if isinstance(found, tuple) else found


def _order_statistic(function):
    def oracle(a, q, interpolation, **kwargs):
        return function(a * 1.0, q, method=interpolation, **kwargs)

    return oracle


# Where MXNet's arguments or conventions were not NumPy's.
ORACLES = {
    "argsort": lambda a, axis: numpy.argsort(a, axis, "stable"),
    "unique": _unique,
    "percentile": _order_statistic(numpy.percentile),
    "quantile": _order_statistic(numpy.quantile),
    "reciprocal": lambda x: 1 / x,
    "linalg.svd": lambda a: numpy.linalg.svd(a, full_matrices=False),
}
SIGNED_FREELY = ("linalg.svd", "linalg.eigh", "linalg.eig")
# NumPy has no answer, or not the same one in every release, for empty arrays here.
NOT_EMPTY = ("percentile", "quantile", "average", "linalg.norm", "take")
NEEDS_ARRAYS = ("nonzero", "broadcast_arrays", "meshgrid", "rollaxis", "repeat/each", "linalg.matrix_power")


def attempt(function, drawn, inputs):
    try:
        return called(function, drawn, inputs)
    except Exception as error:
        return error


def numpy_answer(name, drawn):
    with warnings.catch_warnings(action="ignore"):
        return attempt(ORACLES.get(name) or function(numpy, name), drawn, inputs_of(drawn))


def valid_draws(name, count, **options):
    draws = (CASES[name](Draw(name, seed, **options)) for seed in range(100))
    return list(itertools.islice((each for each in draws if isinstance(numpy_answer(name, each), list)), count))


def assert_same(name, results, expected, context, tolerance=2e-5):
    assert isinstance(results, list), (results, context)
    assert len(results) == len(expected), context
    for ours, theirs in zip(results, expected, strict=True):
        ours, theirs = numpy.asarray(ours), numpy.asarray(theirs)
        assert ours.shape == theirs.shape, context
        if name.startswith(SIGNED_FREELY):
            ours, theirs = abs(ours), abs(theirs)
        if theirs.dtype.kind == "f" and ours.dtype.kind == "f":
            theirs = theirs.astype(ours.dtype)
        numpy.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=str(context))


def is_comparable(name, inputs):
    if name.startswith(NOT_EMPTY) and not all(x.size for x in inputs):
        return False
    return not (name.startswith(("nonzero", "sort", "insert", "delete", "take", "tril")) and not inputs[0].ndim)


@each_function
def test_values_shapes_and_errors_are_numpys(name):
    answered = 0
    for seed in range(25):
        drawn = CASES[name](Draw(name, seed, "int64" if seed % 5 == 4 else "float64"))
        inputs = inputs_of(drawn)
        if not is_comparable(name, inputs):
            continue
        expected, ours = numpy_answer(name, drawn), attempt(function(np, name), drawn, map(np.array, inputs))
        if isinstance(expected, Exception):
            assert isinstance(ours, mx.MXNetError), (ours, expected, drawn)
            kinds = [kind for kind in (IndexError, ValueError, TypeError) if isinstance(expected, kind)]
            assert not kinds or isinstance(ours, tuple(kinds)), (ours, expected, drawn)
        else:
            assert_same(name, ours, expected, drawn)
            assert all(type(result) is np.ndarray for result in ours)
            answered += 1
    assert answered >= 4


def weighted_total(results):
    floats = [result for result in results if result.dtype.kind == "f"]
    return sum((x * np.array(numpy.cos(numpy.arange(x.size) + 1.0).reshape(x.shape))).sum() for x in floats)


# unique and histogram pass no gradient.
@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(("unique", "histogram"))])
def test_gradients_match_differences(name):
    for drawn in valid_draws(name, 3, tame=True):
        inputs, ours = inputs_of(drawn), function(np, name)
        arrays = [np.array(x) for x in inputs]
        steps = [numpy.sin(numpy.arange(x.size) + 2.0).reshape(x.shape) if x.dtype == "f8" else None for x in inputs]
        if name == "linalg.cholesky":  # its gradient is that among symmetric matrices
            steps = [steps[0] + steps[0].swapaxes(-1, -2)]
        moving = [(array, step) for array, step in zip(arrays, steps, strict=True) if step is not None]
        for array, _ in moving:
            array.attach_grad()
        with mx.autograd.record():
            total = weighted_total(called(ours, drawn, arrays))
        if not moving or not isinstance(total, np.ndarray) or not abs(total) < 1e30:
            continue
        total.backward()
        nearby = [
            [np.array(x if step is None else x + by * step) for x, step in zip(inputs, steps, strict=True)]
            for by in (1e-6, -1e-6)
        ]
        after, before = (weighted_total(called(ours, drawn, each)).item() for each in nearby)
        slope = sum((array.grad.asnumpy() * step).sum() for array, step in moving)
        assert slope == pytest.approx((after - before) / 2e-6, rel=1e-4, abs=1e-4), drawn


@each_function
def test_hybridized_replays_give_the_same(name):
    for drawn in valid_draws(name, 2, dtype="float32"):
        ours, inputs = function(np, name), inputs_of(drawn)
        block = Lambda(lambda F, _, *arrays, drawn=drawn: called(function(F.np, name), drawn, arrays))
        block.hybridize()
        block(np.zeros(1), *map(np.array, inputs))
        others = [
            np.array(x * numpy.float32(0.95) if x.dtype.kind == "f" else x[::-1] if x.ndim else x) for x in inputs
        ]
        results, expected = replayed(block, np.zeros(1), *others), called(ours, drawn, others)
        assert_same("", list(results), expected, drawn, 1e-6)
        assert [(type(x), x.dtype) for x in results] == [(type(x), x.dtype) for x in expected]


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(NEEDS_ARRAYS)])
def test_symbols_give_the_same_after_saving(name):
    for drawn in valid_draws(name, 2, dtype="float32", tame=True):
        arrays = {f"x{at}": np.array(x) for at, x in enumerate(inputs_of(drawn))}
        expected = called(function(np, name), drawn, arrays.values())
        if name in ("unravel_index", "diag_indices_from"):
            expected = [np.stack(expected)]
        outputs = called(function(mx.sym.np, name), drawn, [mx.sym.var(key).as_np_ndarray() for key in arrays])
        graph = mx.sym.load_json(mx.sym.Group([x.as_nd_ndarray() for x in outputs]).tojson())
        with mx.np_shape():
            assert_same("", list(graph.bind(mx.cpu(), arrays).forward()), expected, drawn, 1e-6)
            if not name.startswith(("unique", "bincount", "delete", "insert")):
                shapes = graph.infer_shape(**{key: x.shape for key, x in arrays.items()})[1]
                assert shapes == [x.shape for x in expected], drawn
