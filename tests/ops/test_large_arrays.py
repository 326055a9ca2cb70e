"""Large arrays on the CPU take routes of their own, which the table's small cases would never reach."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import regluon as mx
from helpers import close, sample
from ops import table
from ops.test_table import check, golden
from regluon import autograd, nd
from regluon._ops import patches, planar_pooling, vectorised


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(vectorised, "_WORTHWHILE", 1)
    monkeypatch.setattr(patches, "_PER_PASS", 1)
    monkeypatch.setattr(vectorised, "_PIECE", 7)


@pytest.mark.parametrize("family", table.FAMILIES)
def test_the_routes_agree_with_mxnet(family, all_large):
    for case_id in table.case_ids(family):
        case = table.draw_case(family, *case_id)
        check(case, table.comparable(case, table.run(mx, case)), golden((family, *case_id), case))


def derivatives(function, values):
    """The result off and on the tape, and its first and second derivatives."""
    x = nd.array(values, dtype=values.dtype)
    plain = function(x)
    x.attach_grad()
    with autograd.record():
        y = function(x)
        (slope,) = autograd.grad(y * y, [x], create_graph=True)
    slope.backward()
    return [array.asnumpy() for array in (plain, y, slope, x.grad)]


LENGTHS = [3, 0, 8, 1]
WINDOW = {"kernel": (2, 3), "stride": (2, 1), "pad": (1, 2), "dilate": (1, 2)}
CALLS = {
    "elu": lambda x: nd.LeakyReLU(x, act_type="elu", slope=0.3),
    "elu, steep": lambda x: nd.LeakyReLU(x, act_type="elu", slope=1.7),
    "maximum": lambda x: nd.broadcast_maximum(x, x[:1]),
    "minimum, small on the left": lambda x: nd.broadcast_minimum(x[:1, :1], x),
    "comparison": lambda x: x * nd.broadcast_lesser_equal(x[:, :1], x),
    "transpose": lambda x: x.transpose((0, 2, 3, 1)),
    "transpose, one channel": lambda x: x[:, :1].transpose((0, 2, 3, 1)),
    "LRN": lambda x: nd.LRN(x, nsize=5, alpha=0.5),
    "LRN, wider than the channels": lambda x: nd.LRN(x, nsize=21, alpha=0.5, knorm=1),
    "max pooling, in groups": lambda x: nd.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1)),
    "max pooling, by sample": lambda x: nd.Pooling(x[:3, :3], kernel=(2, 2), stride=(2, 2), pooling_convention="full"),
    "im2col": lambda x: nd.im2col(x, **WINDOW),
    "col2im": lambda x: nd.col2im(nd.im2col(x, **WINDOW), output_size=(5, 6), **WINDOW),
    "mask with 0": lambda x: nd.SequenceMask(x, nd.array(LENGTHS), use_sequence_length=True, axis=1),
    "mask with a value": lambda x: nd.SequenceMask(x, nd.array(LENGTHS), use_sequence_length=True, axis=1, value=-3),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_routes_agree_with_the_plain_ones_to_the_second_derivative(name, dtype, request):
    values = (np.round(sample(4, 8, 5, 6).asnumpy() * 4) / 2).astype(dtype)  # with ties and zeros
    expected = derivatives(CALLS[name], values)
    request.getfixturevalue("all_large")
    for actual, wanted in zip(derivatives(CALLS[name], values), expected, strict=True):
        close(actual, wanted)


@pytest.mark.parametrize("value", [0, -1])
def test_a_mask_hides_nan_and_infinity_only_in_the_padding(value, all_large):
    data = nd.array([[[np.nan, np.inf]] * 2] * 2)
    masked = nd.SequenceMask(data, nd.array([2, 1]), use_sequence_length=True, value=value)
    assert_array_equal(masked.asnumpy(), [[[np.nan, np.inf]] * 2, [[np.nan, np.inf], [value, value]]])


def test_elu_keeps_nan_and_its_limits(all_large):
    result = nd.LeakyReLU(nd.array([np.nan, np.inf, -np.inf, 0, 100]), act_type="elu", slope=0.5)
    assert_array_equal(result.asnumpy(), [np.nan, np.inf, -0.5, 0, 100])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_round_is_exact_beside_halves_and_among_large_numbers(dtype):
    half, odd = np.array(0.5, dtype), np.array(1 / np.finfo(dtype).eps + 1, dtype)
    values = np.array([np.nextafter(half, 0 * half, dtype=dtype), 0.5, 1.5, 2.5, odd, odd - 1.5, np.inf, np.nan], dtype)
    expected = np.array([0, 1, 2, 3, odd, odd - 1, np.inf, np.nan], dtype)
    for sign in (1, -1):
        assert_array_equal(
            nd.round(nd.array(np.tile(sign * values, 9), dtype=dtype)).asnumpy(), np.tile(sign * expected, 9)
        )


@pytest.mark.parametrize("kernel, stride, pad", [(2, 2, 0), (3, 2, 1), (3, 1, 1), (2, 3, 1), (1, 2, 0), (5, 3, 0)])
@pytest.mark.parametrize("convention", ["valid", "full"])
def test_long_rows_are_pooled_like_short_ones(kernel, stride, pad, convention, request):
    values = sample(2, 3, 7, planar_pooling._LONG_ROW + 1).asnumpy()
    values[0, 0, 2, 4], values[0, 1], values[1, 1, 0, 0] = np.nan, -np.inf, np.inf
    window = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (pad,) * 2, "pooling_convention": convention}
    expected = nd.Pooling(nd.array(values), **window).asnumpy()
    request.getfixturevalue("all_large")
    assert_array_equal(nd.Pooling(nd.array(values), **window).asnumpy(), expected)
