"""Square brackets on mx.np arrays, against NumPy's."""

import numpy as onp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import regluon as mx
from helpers import hybridized, replayed
from regluon import np

quick = settings(max_examples=300, deadline=None, derandomize=True, database=None)


@st.composite
def indexed(draw):
    """An array of distinct values, and a key that is now and then wrong for it."""
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    key, axis, length = [], 0, draw(st.integers(0, 3))
    while axis < len(shape) and draw(st.integers(0, 5)):
        size, kind = shape[axis], draw(st.sampled_from("iissaamnb."))
        positions = st.integers(-size, max(size - 1, 0))
        if kind == "i":
            key.append(draw(st.integers(-size, size)))
        elif kind == "s":
            key.append(draw(st.slices(size)))
        elif kind == "a":
            own = draw(st.sampled_from([(), (1,), (length,), (2, 1)]))
            key.append(draw(arrays.arrays("int64", own, elements=positions)))
        elif kind == "m":
            key.append(draw(arrays.arrays(bool, shape[axis : axis + draw(st.integers(1, 2))])))
            axis += key[-1].ndim - 1
        elif kind == "." and not any(entry is Ellipsis for entry in key):
            key.append(Ellipsis)
        else:
            key.append(None if kind == "n" else draw(st.booleans()))
            axis -= 1
        axis += 1
    return onp.arange(onp.prod(shape), dtype="float32").reshape(shape), tuple(key)


def ours(key):
    return tuple(np.array(entry) if isinstance(entry, onp.ndarray) else entry for entry in key)


def same(actual, expected):
    assert type(actual) is np.ndarray and actual.shape == expected.shape and actual.dtype == expected.dtype
    onp.testing.assert_array_equal(actual.asnumpy(), expected)


def selects_nothing(key):
    """NumPy checks no index of an array then, and says that it will."""
    wide = [entry for entry in key if isinstance(entry, (onp.ndarray, bool))]
    return any(not (onp.any(x) if onp.asarray(x).dtype == bool else x.size) for x in wide)


@quick
@given(indexed())
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_reading(case):
    values, key = case
    try:
        expected = values[key]
    except IndexError:
        if not selects_nothing(key):
            with pytest.raises(IndexError):
                np.array(values)[ours(key)]
        return
    for form in (key, ours(key)):
        try:
            same(np.array(values)[form], expected)
        except IndexError:
            assert not expected.size  # we check indices that NumPy lets pass because nothing is selected


@quick
@given(indexed(), st.booleans())
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_writing(case, with_number):
    values, key = case
    try:
        part = values[key]
    except IndexError:
        return
    if part.size:
        new, array = -7 if with_number else -part, np.array(values)
        array[ours(key)] = new if with_number else np.array(new)
        values[key] = new
        same(array, values)


@settings(quick, max_examples=80)
@given(indexed())
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_hybridized_with_gradients(case):
    values, key = case
    try:
        if not values[key].size:
            return
    except IndexError:
        return
    block, x = hybridized(lambda F, x, *key: x[key] * 2), np.array(values)
    x.attach_grad()
    with mx.autograd.record():
        block(x + 1, *ours(key))
        result = replayed(block, x + 0, *ours(key))
    result.backward()
    same(result, values[key] + values[key])  # NumPy 1 makes float64 of a scalar times 2
    counts = onp.bincount(values[key].astype(int).ravel(), minlength=values.size)
    same(x.grad, (2 * counts).reshape(values.shape).astype("float32"))


def test_one_graph_serves_masks_that_keep_more_or_less():
    def body(F, x):
        y = x + 0
        y[y < 0] = 0
        return y, x[x > 0].sum() / x[x > 0].shape[0]

    block = hybridized(body)
    block(np.array([1, -1, 3]))
    cleared, mean = replayed(block, np.array([2, 4, -1, 6]))
    assert cleared.tolist() == [2, 4, 0, 6] and mean.shape == () and mean == 4


def test_rows_and_elements_are_views_and_array_indices_copy():
    x = np.zeros((2, 3))
    row, element, chosen = x[0], x[1, 1], x[np.array(1, "int32")]
    x[...] = 5
    assert (row.tolist(), element.item(), chosen.tolist()) == ([5] * 3, 5, [0] * 3)


def test_float_arrays_and_lists_index_as_in_mxnet():
    x = np.array([5, 6, 7])
    assert x[np.array([2, 0])].tolist() == [7, 5] and x[[True, False, True]].tolist() == [5, 7]
    assert x[[]].shape == (0,)


@pytest.mark.parametrize(
    ("key", "says"),
    [(1.5, "with a float"), ([True, False], r"mask of shape \(2,\)"), ((0, 0), "2 indices"), (3, "size 3")],
)
def test_bad_keys(key, says):
    with pytest.raises(IndexError, match=says) as caught:
        np.zeros(3)[key]
    assert isinstance(caught.value, mx.MXNetError)
