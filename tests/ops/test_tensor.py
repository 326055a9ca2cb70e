"""The shape, indexing, reduction and matrix operators, where MXNet's recorded answers cannot speak."""

import dataclasses

import numpy as np
import pytest
import torch
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from ops import table
from regluon import nd
from regluon._core.errors import ArgumentError, ArgumentTypeError, OutOfRangeError, UnsupportedError


def array(values, dtype="float32"):
    return nd.array(np.array(values, dtype), dtype=dtype)


def ramp(*shape, dtype="float32"):
    return array(np.arange(np.prod(shape)).reshape(shape), dtype)


def gradient(function, x):
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward()
    return x.grad.asnumpy()


def noise(*shape):
    return np.random.RandomState(0).uniform(-1, 1, shape)


@pytest.mark.parametrize("attrs", [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}, {"axis": 0, "exclude": True}])
def test_logsumexp_and_square_sum_reduce_like_sum(attrs):
    x = array(noise(2, 3, 4), "float64")
    assert_allclose(x.logsumexp(**attrs).asnumpy(), x.exp().sum(**attrs).log().asnumpy())
    assert_allclose(gradient(lambda x: x.logsumexp(**attrs), x), gradient(lambda x: x.exp().sum(**attrs).log(), x))
    assert_allclose(nd._internal._square_sum(x, **attrs).asnumpy(), x.square().sum(**attrs).asnumpy())


def test_logsumexp_is_stable_for_large_values_and_infinities():
    x = array([[1e30, 1e30], [-1000, -1000], [-inf, -inf], [-inf, 3], [inf, 3]])
    assert_allclose(x.logsumexp(axis=1).asnumpy(), [1e30, np.log(2) - 1000, -inf, 3, inf], rtol=1e-6)
    assert_array_equal(gradient(lambda x: x.logsumexp(axis=1), x), [[0.5, 0.5], [0.5, 0.5], [0, 0], [0, 1], [1, 0]])


def test_logsumexp_of_one_value_has_no_curvature():
    def slope(x):
        return mx.autograd.grad(x.logsumexp(axis=1), [x], create_graph=True)[0]

    assert_array_equal(gradient(slope, array([[2], [-3]])), [[0], [0]])


@pytest.mark.parametrize("hybridize", [False, True])
def test_the_bounds_of_clip_pass_the_gradient(hybridize):
    block = mx.gluon.nn.HybridLambda(lambda F, x: F.clip(x, 0, 6))
    block.hybridize(hybridize, strict=True)
    gradient(block, ramp(5))
    assert_array_equal(gradient(block, array([-1, 0, 3, 6, 7])), [0, 1, 1, 1, 0])


def test_logsumexp_of_many_halves_does_not_overflow():
    result = nd.zeros(100_000, dtype="float16").logsumexp()
    assert result.dtype == np.float16
    assert result.asscalar() == pytest.approx(np.log(100_000), rel=1e-3)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (nd.logsumexp, [0.25, -0.25]),
        (nd.norm, [2**-1.5, -(2**-1.5)]),
        (lambda x: nd.max(x * x * array([1, 0], "float64")), [2, 0]),
    ],
)
def test_own_gradient_rules_can_be_differentiated_again(function, expected):
    x = array([1, 1], "float64")
    x.attach_grad()
    with mx.autograd.record():
        first = mx.autograd.grad(function(x), [x], create_graph=True)[0][0]
    first.backward()
    assert_allclose(x.grad.asnumpy(), expected)


def test_mean_of_narrow_integers_does_not_overflow():
    assert nd.mean(array([200] * 300, "uint8")).asnumpy().tolist() == [200]


def test_prod_and_norm_have_finite_gradients_at_zero():
    assert_array_equal(gradient(nd.prod, array([0, 2, 3])), [6, 0, 0])
    assert_array_equal(gradient(nd.norm, array([0, 0])), [0, 0])


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_norm_neither_overflows_nor_underflows(scale):
    x = array([3 * scale, 4 * scale])
    assert_allclose(nd.norm(x).asnumpy(), [5 * scale], rtol=1e-6)
    assert_allclose(gradient(nd.norm, x), [0.6, 0.8], rtol=1e-6)


def test_norm_of_integers_and_into_another_dtype():
    assert nd.norm(array([2, 1, 2, 4], "int32")).asnumpy().tolist() == [5]
    wide = nd.norm(array([60000, 60000], "float16"), ord=1, out_dtype="float32")
    assert (wide.dtype, wide.asscalar()) == (np.float32, 120000)


def test_sorting_is_stable_and_puts_nan_last():
    keys = np.arange(50) % 2
    assert_array_equal(nd.argsort(array(keys), is_ascend=False).asnumpy(), np.argsort(-keys, kind="stable"))
    assert_array_equal(nd.sort(array([1, nan, 0, 2])).asnumpy(), [0, 1, 2, nan])


def test_negative_indices_count_from_the_end_in_both_directions():
    last = array([[-1]])
    assert_array_equal(gradient(lambda x: nd.gather_nd(x, last), ramp(3)), [0, 0, 1])
    assert_array_equal(nd.scatter_nd(array([5]), last, shape=(3,)).asnumpy(), [0, 0, 5])


X = np.arange(6, dtype="float32").reshape(2, 3)
BEYOND_MXNET = {
    "negative axes in transpose": (lambda x: nd.transpose(x, axes=(-1, 0)), X.T),
    "negative axis in flip": (lambda x: nd.flip(x, axis=-1), X[:, ::-1]),
    "negative axis in broadcast_axis": (lambda x: nd.broadcast_axis(x[:, :1], axis=-1, size=2), X[:, [0, 0]]),
    "broadcast_to a higher rank": (lambda x: x.broadcast_to((2, 0, 3)), [X, X]),
    "broadcast_like a higher rank": (lambda x: x[0].broadcast_like(x), X[[0, 0]]),
    "an empty slice": (lambda x: nd.slice(x, begin=(1,), end=(1,)), X[1:1]),
    "a slice that begins far back": (lambda x: nd.slice(x, begin=(0, -9), end=(1, 9)), X[:1]),
    "an empty backward slice": (lambda x: nd.slice(x, begin=(0,), end=(1,), step=(-1,)), X[:0]),
    "a bool condition": (lambda x: nd.where(array([1, 0], "bool"), x, -x), [X[0], -X[1]]),
    "uneven sections": (lambda x: nd.split_v2(x, 2, axis=1)[0], X[:, :2]),
    "boolean_mask of columns": (lambda x: nd.contrib.boolean_mask(x, array([1, 0, 1]), axis=1), X[:, ::2]),
    "boolean_mask of nothing": (lambda x: nd.contrib.boolean_mask(x, array([0, 0])), X[:0]),
    "batch_take from three axes": (lambda x: nd.batch_take(x.reshape(2, 1, 3), array([[2], [0]])), [[2], [3]]),
    "unravel_index of a matrix": (lambda x: nd.unravel_index(x, shape=(3, 2)), [X // 2, X % 2]),
    "ravel_multi_index of matrices": (lambda x: nd.ravel_multi_index(nd.stack(x, x), shape=(6, 6)), X * 7),
    "dot of integers": (lambda x: nd.dot(x.astype("int32"), x.astype("int32"), transpose_b=True), X @ X.T),
    "_scatter_set_nd without out": (
        lambda x: nd._internal._scatter_set_nd(x, array([9]), array([[1], [2]]), shape=(2, 3)),
        [[0, 1, 2], [3, 4, 9]],
    ),
}


@pytest.mark.parametrize("name", BEYOND_MXNET)
def test_calls_that_mxnet_refused_or_got_wrong(name):
    function, expected = BEYOND_MXNET[name]
    x = array(X)
    result = function(x)
    assert result.shape == np.shape(expected)
    assert_array_equal(result.asnumpy(), expected)
    assert_array_equal(x.asnumpy(), X)


NO_GRADIENT_IN_MXNET = {
    "sort": nd.sort,
    "topk of everything": lambda x: nd.topk(x, axis=None, k=2, ret_typ="value"),
    "batch_take": lambda x: nd.batch_take(x, array([1, 3], "int32")),
    "khatri_rao": lambda x: nd.khatri_rao(x, x),
    "_slice_assign": lambda x: nd._internal._slice_assign(x, x[1:], begin=(0, None), end=(1, None), step=(1, -1)),
    "fill_element_0index": lambda x: nd.fill_element_0index(x, x[:, 0], array([1, 2])),
    "fft": nd.contrib.fft,
    "ifft": nd.contrib.ifft,
    "count_sketch": lambda x: nd.contrib.count_sketch(x, array([[0, 1, 0, 2]]), -ramp(1, 4, dtype=x.dtype), out_dim=3),
}


@pytest.mark.parametrize("name", NO_GRADIENT_IN_MXNET)
def test_gradient_agrees_with_finite_differences(name):
    def loss(x):
        y = NO_GRADIENT_IN_MXNET[name](x)
        return (y * (ramp(*y.shape, dtype="float64") + 1)).sum()

    x, direction = noise(2, 4), noise(4, 2).T
    ahead, behind = (loss(array(x + step * direction, "float64")).asscalar() for step in (1e-6, -1e-6))
    assert (gradient(loss, array(x, "float64")) * direction).sum() == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("shape", [(3, 4), (2, 1, 2, 5)])
def test_fft_interleaves_and_ifft_does_not_normalise(shape):
    x = noise(*shape)
    spectrum, expected = nd.contrib.fft(array(x)), np.fft.fft(x)
    assert_allclose(spectrum.asnumpy(), expected.view("float64"), atol=1e-5)
    assert_allclose(nd.contrib.ifft(spectrum).asnumpy(), x * shape[-1], atol=1e-5)
    pairs = noise(*shape[:-1], 6)
    assert_allclose(nd.contrib.ifft(array(pairs)).asnumpy(), np.fft.ifft(pairs.view("complex128")).real * 3, atol=1e-5)


def test_count_sketch_adds_signed_elements_into_buckets():
    x, h, s = noise(3, 5), [2, 0, 2, 3, 0], [1, -1, -1, 1, 1]
    result = nd.contrib.count_sketch(array(x), array([h]), array([s]), out_dim=4)
    assert_allclose(result.asnumpy(), (x * s) @ np.eye(4)[h], atol=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "attrs", "expected"),
    [
        ([1, 100], [1, 101], {"rtol": 0.01}, 1),
        ([1, 101], [1, 100], {"rtol": 0.0099}, 0),
        ([0], [0.5], {"atol": 0.5}, 1),
        ([inf, nan], [inf, nan], {}, 1),
        ([nan], [nan], {"equal_nan": False}, 0),
        ([1], [inf], {}, 0),
    ],
)
def test_allclose(a, b, attrs, expected):
    result = nd.contrib.allclose(array(a), array(b), **attrs)
    assert (result.dtype, result.asnumpy().item()) == (np.uint8, expected)


def test_all_finite_can_add_to_an_earlier_verdict():
    verdict, good, bad = nd.ones(1), ramp(2), array([1, nan], "float16")
    nd.multi_all_finite(good, good, num_arrays=2, init_output=False, out=verdict)
    assert verdict.asscalar() == 1
    nd.multi_all_finite(good, bad, num_arrays=2, init_output=False, out=verdict)
    nd.all_finite(good, init_output=False, out=verdict)
    assert verdict.asscalar() == 0
    nd.all_finite(good, out=verdict)
    assert verdict.asscalar() == 1


@pytest.mark.parametrize(
    ("given", "narrow", "expected"),
    [
        (("float16", "float32"), False, ("float32", "float32")),
        (("float16", "float32"), True, ("float16", "float16")),
        (("float64", "float32"), False, ("float64", "float32")),
        (("float64", "float16"), False, ("float64", "float64")),
        (("int32", "float16"), False, ("int32", "float16")),
    ],
)
def test_amp_multicast_chooses_a_common_type(given, narrow, expected):
    results = nd.amp_multicast(*(ramp(2, dtype=dtype) for dtype in given), num_outputs=2, cast_narrow=narrow)
    assert tuple(np.dtype(x.dtype).name for x in results) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_histogram_agrees_with_numpy(dtype):
    pixels = np.random.RandomState(0).uniform(0, 256, 1000).astype(dtype)
    counts, edges = nd.histogram(array(pixels, dtype), bins=16, range=(0, 256))
    assert_array_equal(counts.asnumpy(), np.histogram(pixels, 16, (0, 256))[0])
    assert edges.asnumpy()[-1] == (255 if dtype == "uint8" else 256)  # MXNet's last edge wraps round to 0


def test_histogram_leaves_out_nan_and_infinities():
    x = array([nan, -inf, inf, 0, 1, 2])
    assert nd.histogram(x, 2, (0, 2))[0].asnumpy().tolist() == [1, 2]
    assert nd.histogram(x, array([0, 1, 2]))[0].asnumpy().tolist() == [1, 2]


def test_gradients_of_degenerate_matrices_are_finite():
    singular = array([[1, 1], [1, 1]])
    assert not gradient(nd.linalg.det, singular).any()
    assert not gradient(lambda x: nd.linalg.slogdet(x)[1], singular).any()
    assert_array_equal(gradient(lambda x: nd.linalg.syevd(x)[1], nd.eye(2)), np.eye(2))
    assert not gradient(lambda x: nd.linalg.syevd(x)[0], nd.eye(2)).any()


def test_concatenate_and_onehot_encode():
    x, out = ramp(1, 2), nd.ones((2, 3))
    assert nd.concatenate([x, x]).asnumpy().tolist() == [[0, 1], [0, 1]]
    assert nd.concatenate([x], always_copy=False) is x
    assert nd.concatenate([x]) is not x
    assert nd.onehot_encode(array([2, 0]), out) is out
    assert out.asnumpy().tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_split_symbol_numbers_even_a_single_output():
    assert mx.sym.split(mx.sym.var("x"), num_outputs=1, name="part").list_outputs() == ["part_output0"]


def test_histogram_of_a_symbol_needs_a_range():
    assert len(mx.sym.histogram(mx.sym.var("x"), 3, (0, 1)).list_outputs()) == 2
    with pytest.raises(ArgumentError, match="Give range"):
        mx.sym.histogram(mx.sym.var("x"), 3)


def test_unsized_inputs_take_their_shape_from_a_sibling():
    x = ramp(2, 3)
    assert nd.concat(nd.zeros((0, 1)), x, dim=-1).shape == (2, 4)
    assert nd.stack(x, nd.ones((0, 0))).shape == (2, 2, 3)
    assert_array_equal(nd.add_n(nd.ones((0, 3)), x).asnumpy(), X + 1)
    assert_array_equal(nd.where(x > 2, x, nd.zeros((0, 0))).asnumpy(), X * (X > 2))


FAMILIES = ("axes", "joining", "indexing", "reduction", "precision")


@pytest.mark.parametrize("family", FAMILIES)
def test_bfloat16_gives_float32s_answers_roughly(family):
    """MXNet has few bfloat16 kernels to compare with, so the float16 cases are run in it."""
    compared = 0
    for function, number in table.case_ids(family):
        case = dataclasses.replace(table.draw_case(family, function, number), grad=False)
        if not case.arrays or case.arrays[0].dtype != np.float16 or function == "amp_cast":
            continue
        narrow = [array(x).astype("bfloat16") if x.dtype == np.float16 else array(x, x.dtype) for x in case.arrays]
        wide = [x.astype("float32") if x._data.dtype is torch.bfloat16 else x for x in narrow]
        got, want = (case.call(nd, *inputs) for inputs in (narrow, wide))
        for a, b in zip(got, want, strict=True) if isinstance(got, list) else [(got, want)]:
            assert_allclose(a.astype("float32").asnumpy(), b.asnumpy(), rtol=0.05, atol=0.1, err_msg=str(case))
            compared += 1
    assert compared


IMAGE = (1, 2, 3, 4)
MISTAKES = [
    (lambda: nd.transpose(ramp(2, 3), axes=(0, 0)), ArgumentError, "each of the 2 axes once"),
    (lambda: nd.swapaxes(ramp(2, 3), 0, 2), ArgumentError, "dim2=2 is out of range"),
    (lambda: nd.squeeze(ramp(1, 3), axis=1), ArgumentError, "only axes of size 1"),
    (lambda: nd.reshape_like(ramp(6), ramp(4)), ArgumentError, "cannot fit the 6 elements"),
    (lambda: nd.reshape_like(ramp(6), ramp(6), lhs_begin=1), ArgumentError, "lhs_begin=1"),
    (lambda: nd.broadcast_to(ramp(2, 3), shape=(4, 3)), ArgumentError, "only axes of size 1 can grow"),
    (lambda: nd.broadcast_to(ramp(1, 1), shape=(10**9, 10**9)), mx.MXNetError, "GiB"),
    (lambda: nd.broadcast_like(ramp(1), ramp(2), lhs_axes=0), ArgumentError, "equally many axes"),
    (lambda: nd.tile(ramp(2), reps=(0,)), ArgumentError, "reps must be positive"),
    (lambda: nd.repeat(ramp(2), repeats=10**15), mx.MXNetError, "GiB"),
    (lambda: nd.pad(ramp(2, 3), "edge", (0, 0, 1, 1)), ArgumentError, "4 or 5 axes"),
    (lambda: nd.pad(ramp(*IMAGE), "edge", (1, 1, 1, 1)), ArgumentError, "must hold 8 numbers"),
    (lambda: nd.pad(ramp(*IMAGE), "edge", (0, 0, 1, 1, 0, 0, 0, 0)), ArgumentError, "first two axes"),
    (lambda: nd.pad(ramp(*IMAGE), "reflect", (0, 0, 0, 0, 3, 0, 0, 0)), ArgumentError, "by 2 at most"),
    (lambda: nd.depth_to_space(ramp(*IMAGE), 2), ArgumentError, "2 channels must be a multiple"),
    (lambda: nd.space_to_depth(ramp(*IMAGE), 2), ArgumentError, "multiples of block_size=2"),
    (lambda: nd.diag(ramp(2, 2), axis1=1), ArgumentError, "names an axis twice"),
    (lambda: nd.concat(ramp(2, 3), ramp(3, 3)), ArgumentError, r"except along dim=1.*input 1 has \(3, 3\)"),
    (lambda: nd.concat(ramp(2), ramp(2)), ArgumentError, "dim=1 is out of range"),
    (lambda: nd.concat(ramp(2), ramp(2), num_args=3), ArgumentError, "num_args=3, but 2"),
    (lambda: nd.stack(ramp(2), ramp(3)), ArgumentError, "same shape"),
    (lambda: nd.add_n(ramp(2), ramp(1)), ArgumentError, "same shape"),
    (lambda: nd.split(ramp(2, 3), 2), ArgumentError, "does not divide"),
    (lambda: nd.split(ramp(2, 4), 2, squeeze_axis=True), ArgumentError, "needs num_outputs=4"),
    (lambda: nd.split_v2(ramp(4), (3, 1)), ArgumentError, "in order"),
    (lambda: nd.split_v2(ramp(4), 0), ArgumentError, "sections must be positive"),
    (lambda: nd.split_v2(ramp(4), 1.5), ArgumentError, "indices_or_sections"),
    (lambda: nd.slice(ramp(4), (0,), (1,), (0,)), ArgumentError, "step must not hold 0"),
    (lambda: nd.slice(ramp(4), (0, 0), (1,)), ArgumentError, "equally long"),
    (lambda: nd.slice_axis(ramp(4), 0, 1, 9), ArgumentError, "which has size 4"),
    (lambda: nd.slice_like(ramp(2), ramp(3)), ArgumentError, "larger than data"),
    (lambda: nd.Crop(ramp(*IMAGE), h_w=(2, 2), offset=(2, 0)), ArgumentError, "does not fit"),
    (lambda: nd.where(ramp(2, 1), ramp(2, 3), ramp(2, 3)), ArgumentError, "condition must have x's shape"),
    (lambda: nd.take(ramp(3), array([-1]), mode="raise"), OutOfRangeError, "index -1"),
    (lambda: nd.take(ramp(3)[:0], array([0])), OutOfRangeError, "size 0"),
    (lambda: nd.pick(ramp(2, 3), ramp(1)), ArgumentError, r"index must have shape \(2,\)"),
    (lambda: nd.gather_nd(ramp(2, 3), array([[0], [3]])), OutOfRangeError, "index 3"),
    (lambda: nd.gather_nd(ramp(2, 3), ramp(2)), ArgumentError, "two axes or more"),
    (lambda: nd.scatter_nd(ramp(1), ramp(1, 2), shape=(3,)), ArgumentError, r"data must have shape \(2,\)"),
    (lambda: nd.contrib.index_copy(ramp(3), array([3]), ramp(1)), OutOfRangeError, "index 3"),
    (lambda: nd.contrib.boolean_mask(ramp(3), ramp(2)), ArgumentError, r"index must have shape \(3,\)"),
    (lambda: nd.unravel_index(ramp(3), shape=(2, 0)), ArgumentError, "positive sizes"),
    (lambda: nd.sum(ramp(2, 3), axis=2), ArgumentError, "axis=2 is out of range"),
    (lambda: nd.sum(ramp(2, 3), axis=(1, -1)), ArgumentError, "twice"),
    (lambda: nd.max(ramp(3)[:0]), ArgumentError, "size 0"),
    (lambda: nd.argmax(ramp(3)[:0]), ArgumentError, "size 0"),
    (lambda: nd.norm(ramp(3), ord=3), ArgumentError, "ord must be 1 or 2"),
    (lambda: nd.logsumexp(ramp(3, dtype="int32")), ArgumentTypeError, "floating point"),
    (lambda: nd.topk(ramp(3), k=4), ArgumentError, "k=4 is more than the 3"),
    (lambda: nd.argsort(ramp(300), dtype="uint8"), ArgumentError, "cannot hold every index"),
    (lambda: nd.histogram(ramp(3), 2, (1, 0)), ArgumentError, "low <= high"),
    (lambda: nd.histogram(ramp(3), array([1, 0])), ArgumentError, "ascending"),
    (lambda: nd.moveaxis(ramp(2, 3), (0, 1), 0), ArgumentError, "equally long"),
    (lambda: nd.moveaxis(ramp(2, 3), 2, 0), ArgumentError, "source=2 is out of range"),
    (lambda: nd.op.all_finite(ramp(3), init_output=False), ArgumentError, "out="),
    (lambda: nd.dot(ramp(2, 3), ramp(2, 3)), ArgumentError, "size 3 and rhs's 2"),
    (lambda: nd.batch_dot(ramp(1, 2, 2), ramp(1, 2, 2), forward_stype="csr"), UnsupportedError, "always dense"),
    (lambda: nd.batch_dot(ramp(1, 2, 3), ramp(1, 2, 3)), ArgumentError, "size 3 and rhs's 2"),
    (lambda: nd.batch_dot(ramp(1, 2, 2), ramp(2, 2, 2)), ArgumentError, "all but the last two"),
    (lambda: nd.batch_dot(ramp(2, 2), ramp(2, 2)), ArgumentError, "three axes"),
    (lambda: nd.contrib.ifft(ramp(2, 3)), ArgumentError, "pairs"),
    (lambda: nd.linalg.gemm2(ramp(1, 2, 2), ramp(2, 2, 2)), ArgumentError, "do not broadcast"),
    (lambda: nd.linalg.trmm(ramp(2, 2), ramp(3, 2)), ArgumentError, "do not multiply"),
    (lambda: nd.linalg.potrf(nd.stack(nd.eye(2), -nd.eye(2))), ArgumentError, r"\(1,\) in A is not positive"),
    (lambda: nd.linalg.inverse(nd.ones((2, 2))), ArgumentError, "singular"),
    (lambda: nd.linalg.potri(ramp(2, 2)), ArgumentError, "singular"),
    (lambda: nd.linalg.det(ramp(2, 3)), ArgumentError, "square"),
    (lambda: nd.linalg.det(ramp(2, 2, dtype="float16")), ArgumentTypeError, "float32 or float64"),
    (lambda: nd.linalg.gelqf(ramp(3, 2)), ArgumentError, "more rows than columns"),
    (lambda: nd.linalg.extractdiag(ramp(2, 2), offset=2), ArgumentError, "offset=2"),
    (lambda: nd.linalg.maketrian(ramp(4)), ArgumentError, "fill a triangle"),
]


@pytest.mark.parametrize(("call", "kind", "cause"), MISTAKES, ids=[cause for _, _, cause in MISTAKES])
def test_a_mistake_is_named(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()
