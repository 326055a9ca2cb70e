import copy
import pickle
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import regluon as mx
from helpers import close, sample
from regluon import nd

quick = settings(max_examples=200, deadline=None, derandomize=True, database=None)
SHAPE = (3, 4, 2, 5)


def matrix():
    return nd.arange(12).reshape(3, 4)


def keys():
    def entry(size):
        index = st.integers(-size, size - 1)
        return st.one_of(index, st.slices(size), st.lists(index, min_size=2, max_size=2))

    mixed = st.tuples(*map(entry, SHAPE), st.integers(0, 4)).map(lambda key: (*key[: key[4]], None, *key[key[4] : 4]))
    return st.one_of(arrays.basic_indices(SHAPE, allow_newaxis=True), mixed)


@quick
@given(keys())
def test_brackets_read_as_in_numpy(key):
    values = np.arange(120, dtype="float32").reshape(SHAPE)
    close(nd.array(values)[key], np.atleast_1d(values[key]))


@quick
@given(keys(), st.booleans())
def test_brackets_write_as_in_numpy(key, scalar):
    values = np.arange(120, dtype="float32").reshape(SHAPE)
    x, new = nd.array(values), 7 if scalar else -values[key]
    x[key] = values[key] = new
    close(x, values)


VIEWS = ["x[0]", "x[0:1]", "x[0, 1:]", "x.reshape(2, 6)", "x.reshape(0, -1)", "x.detach()", "x.as_in_context(x.ctx)"]
VIEWS += ["x[1, 2]", "x[None]", "x.flatten(inplace=True)", "x.expand_dims(0, inplace=True)"]
COPIES = [
    "x[:, 0]",
    "x[::2]",
    "nd.reshape(x, (2, 6))",
    "x.T",
    "x.expand_dims(0)",
    "x.flatten()",
    "x.squeeze()",
    "x[[0]]",
]
COPIES += ["x.slice_axis(0, 0, 1)", "x.split(3, axis=0)[0]", "nd.identity(x)", "x.astype('float32')", "x.copy()"]
COPIES += ["x.broadcast_to((3, 4))", "nd.array(x)", "nd.stop_gradient(x)", "x.as_in_context(mx.cpu(1))"]


@pytest.mark.parametrize("code", VIEWS + COPIES)
def test_views_and_copies_are_mxnets(code):
    for _ in range(2):  # the second call takes the shortcut
        x = matrix()
        eval(code)[:] = -1  # noqa: S307
        assert (x.min().asscalar() == -1) == (code in VIEWS)


def test_results_have_at_least_one_axis():
    x = matrix()
    assert x.sum().shape == x[0][1].shape == x[1, 2].shape == nd.dot(x[0], x[0]).shape == (1,)


def test_dtypes_follow_mxnet():
    whole = nd.array([7, -7, 3], dtype="int32")
    assert nd.array(np.array([1, 2], "int64")).dtype is np.float32 and nd.array(whole).dtype is np.int32
    assert (whole / 2).asnumpy().tolist() == [3, -3, 1]
    assert (2.5 * whole).asnumpy().tolist() == [14, -14, 6]
    assert (whole > 0).dtype is np.int32 and (np.float32(2) * whole).dtype is np.int32
    assert (nd.array([200], dtype="uint8") + 100).asscalar() == 44
    assert (nd.array([2**60], dtype="int64") + 1).asscalar() == 2**60 + 1


def test_a_float16_range_may_have_a_fractional_step():
    assert nd.arange(0.5, 1.5, 0.25, dtype="float16").asnumpy().tolist() == [0.5, 0.75, 1, 1.25]


def test_bfloat16_reaches_numpy_and_comes_back():
    x = nd.array([1.5, -2], dtype="bfloat16")
    assert nd.array(x.asnumpy(), dtype=x.dtype).astype("float32").asnumpy().tolist() == [1.5, -2]
    assert "1.5" in repr(x)


def test_a_negative_zero_keeps_its_sign():
    for zero in (0.0, -0.0, 0.0):
        for result in (nd.ones(1) * zero, nd._internal._mul_scalar(nd.ones(1), scalar=zero)):
            assert np.signbit(result.asscalar()) == np.signbit(zero)


def test_overlapping_writes_read_the_old_values():
    x = matrix()
    x[1:] = x[:2]
    close(x[:, 0], [0, 0, 4])


def test_in_place_arithmetic_shows_in_views():
    x = matrix()
    row = x[1]
    x += 1
    x *= x
    close(row, [25, 36, 49, 64])


def test_out_receives_the_result():
    target = nd.zeros((3, 4))
    assert nd.negative(matrix(), out=target) is target
    close(target, -matrix().asnumpy())
    assert len(np.unique(nd.random.uniform(out=target).asnumpy())) == 12


def test_scattering_into_the_input_changes_only_those_places():
    x = matrix()
    assert nd._internal._scatter_set_nd(x, x[0, :2], nd.array([[2, 1], [0, 3]]), shape=(3, 4), out=x) is x
    close(x, [[0, 1, 2, 3], [4, 5, 6, 1], [0, 9, 10, 11]])


def test_contexts_are_kept_and_scoped():
    with mx.cpu(2):
        x = nd.ones(2)
        seen = []
        (thread := threading.Thread(target=lambda: seen.append(mx.current_context()))).start()
        thread.join()
    assert x.context == (x + nd.ones(2)).context == mx.cpu(2)
    assert seen == [mx.cpu()] == [nd.ones(1).context]


def test_pickles_and_copies_are_independent():
    x = nd.array([1, 2], mx.cpu(1), "int32")
    for twin in (pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)):
        twin += 1
        assert (twin.context, twin.dtype, twin.asnumpy().tolist()) == (mx.cpu(1), np.int32, [2, 3])


def test_python_and_numpy_can_take_the_values():
    assert (float(nd.array([1.5])), int(nd.array([1.5])), np.asarray(matrix()).sum()) == (1.5, 1, 66)


def test_prints_as_mxnet_did():
    assert repr(nd.ones((1, 2))) == "\n[[1. 1.]]\n<NDArray 1x2 @cpu(0)>"


def test_an_open_size_is_taken_from_the_consumer():
    x = sample(5, 3)
    assert (x + nd.zeros((0, 3))).shape == nd.concat(nd.ones((0, 3)), x, dim=0).shape == (5, 3)
    assert nd.concat(x, nd.ones((0, 2)), dim=1).shape == (5, 5)
    assert len(np.unique((0 * x + (nd.random_normal() * 2 + 1)).asnumpy())) == 15
    assert nd.zeros((0, 3)).asnumpy().shape == (0, 3)


MISTAKES = [
    ("x + nd.ones(3)", ValueError, r"broadcast_add.*\n.*\(3, 4\).*\(3,\)"),
    ("x + x.astype('float64')", TypeError, "float32 and float64.*astype"),
    ("x + np.ones(4)", TypeError, "mx.nd.array"),
    ("x[3]", IndexError, "index 3 .* axis 0, which has size 3"),
    ("x[nd.array([5])]", IndexError, "index 5"),
    ("x[0, 0, 0]", IndexError, "3 indices"),
    ("x[1.0]", ValueError, "float"),
    ("x.reshape(5, 5)", ValueError, "12 elements"),
    ("x.reshape(-1, -1)", ValueError, "only once"),
    ("x.asscalar()", ValueError, "one element"),
    ("bool(x)", ValueError, "neither true nor false"),
    ("x.astype('complex64')", TypeError, "not a supported dtype"),
    ("x.__setitem__(0, nd.ones(3))", ValueError, r"\(3,\).*\(4,\)"),
    ("nd.array([[1], [2, 3]])", TypeError, "equal length"),
    ("nd.array('twelve')", TypeError, "numbers"),
    ("nd.concat([x, x])", AssertionError, r"Unpack the list with \*"),
    ("nd.relu(x.asnumpy())", AssertionError, "mx.nd.array"),
    ("nd.sum(x, axes=1)", TypeError, "Did you mean 'axis'"),
    ("nd.sum(x, slope=1)", TypeError, "no attribute 'slope'"),
    ("nd.sum(x, axis=1.5)", ValueError, "axis must be an integer"),
    ("nd.Activation(x, act_type='rleu')", ValueError, "Did you mean 'relu'"),
    ("nd.FullyConnected(x, x, x[0], num_hidden=3, no_bias=True)", TypeError, "3 inputs.*takes 2"),
    ("nd.relu(x, out=nd.zeros(2))", ValueError, r"\(3, 4\).*\(2,\)"),
    ("nd.zeros((10**6, 10**7))", mx.MXNetError, "GiB"),
    ("nd.zeros(2, stype='csr')", ValueError, "two axes"),
    ("nd.contrib.intgemm_maxabsolute", AttributeError, "intgemm operators"),
    ("nd.ones(2, ctx=mx.gpu(99))", mx.MXNetError, r"gpu\(99\) is not available"),
]


@pytest.mark.parametrize("code, builtin, message", MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_gets_a_short_error(code, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        eval(code, {"x": matrix(), "nd": nd, "np": np, "mx": mx})  # noqa: S307
    assert isinstance(caught.value, mx.MXNetError) and len(str(caught.value).splitlines()) <= 3


def test_a_remembered_call_still_checks_its_arrays():
    x = matrix()
    nd.dot(x, x.T)
    for other, message in [(x, "dot"), (x.T.astype("float64"), "float64")]:
        with pytest.raises(mx.MXNetError, match=message):
            nd.dot(x, other)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_least_integer_over_minus_one_wraps_around(dtype):
    least = int(np.iinfo(dtype).min)
    x, y = (nd.array(np.array(values, dtype), dtype=dtype) for values in ([least, 7, -7], [-1, -1, 2]))
    assert (x / y).asnumpy().tolist() == [least, -7, -3] and (x / y).dtype == np.dtype(dtype)
    assert (x / -1).asnumpy().tolist() == [least, -7, 7]
