"""Convolution, pooling and resizing: errors, and what MXNet could not run or got wrong."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from regluon import autograd, nd
from regluon._ops import planar_pooling, vectorised
from regluon._ops.registry import OPERATORS, Env


def sample(*shape, dtype="float32"):
    return nd.array(np.random.RandomState(sum(shape)).uniform(-1, 1, shape), dtype=dtype)


def with_grad(function, x, train_mode=True):
    x.attach_grad()
    with autograd.record(train_mode):
        y = function(x)
    y.backward(sample(*y.shape, dtype=y.dtype))
    return y.asnumpy(), x.grad.asnumpy()


def last(array):
    return nd.array(np.moveaxis(array.asnumpy(), 1, -1))


@pytest.mark.parametrize("layout", ["NHWC", "NDHWC"])
@pytest.mark.parametrize("name, filters", [("Convolution", (6, 2)), ("Deconvolution", (4, 3))])
def test_channels_last_layouts_agree_with_the_default(name, filters, layout):
    kernel = (2, 3, 1)[: len(layout) - 2]
    x, weight, bias = sample(2, 4, *(4,) * len(kernel)), sample(*filters, *kernel), sample(6)
    attrs = {"kernel": kernel, "num_filter": 6, "num_group": 2, "no_bias": False}
    actual = getattr(nd, name)(last(x), last(weight), bias, layout=layout, **attrs)
    assert_allclose(actual.asnumpy(), last(getattr(nd, name)(x, weight, bias, **attrs)).asnumpy(), atol=1e-5)
    op = OPERATORS[name]
    assert op.shapes(op.complete({"layout": layout, **attrs}), last(x).shape)["weight"] == last(weight).shape


@pytest.mark.parametrize("axes", [2, 3])
def test_dilated_deconvolution_is_the_transpose_of_convolution(axes):
    attrs = {"kernel": (2,) * axes, "stride": (3,) * axes, "dilate": (2,) * axes, "no_bias": True}
    weight = sample(2, 3, *attrs["kernel"], dtype="float64")
    x = sample(1, 3, *(6,) * axes, dtype="float64")
    y, expected = with_grad(lambda x: nd.Convolution(x, weight, num_filter=2, **attrs), x)
    actual = nd.Deconvolution(sample(*y.shape, dtype="float64"), weight, num_filter=3, **attrs)
    assert_allclose(actual.asnumpy(), expected, atol=1e-12)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_im2col_makes_convolution_a_product_and_col2im_is_its_transpose(axes):
    window = {"kernel": (2, 3, 2), "stride": (2, 1, 1), "pad": (1, 0, 1), "dilate": (1, 1, 2)}
    window = {name: value[:axes] for name, value in window.items()}
    x, weight = sample(2, 3, *(5, 4, 3)[:axes]), sample(4, 3, *window["kernel"])
    expected = nd.Convolution(x, weight, num_filter=4, no_bias=True, **window).asnumpy().reshape(2, 4, -1)
    assert_allclose(weight.asnumpy().reshape(4, -1) @ nd.im2col(x, **window).asnumpy(), expected, atol=1e-5)
    columns, gradient = with_grad(lambda x: nd.im2col(x, **window), x)
    assert_allclose(nd.col2im(sample(*columns.shape), output_size=x.shape[2:], **window).asnumpy(), gradient, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_run_on_the_cpu(dtype):
    x, weight = sample(1, 2, 3, 4, 4), sample(2, 2, 2, 2, 2)

    def network(x, weight):
        y = nd.Convolution(x, weight, kernel=(2, 2, 2), num_filter=2, no_bias=True)
        y = nd.Pooling(nd.Deconvolution(y, weight, kernel=(2, 2, 2), num_filter=2), kernel=(2, 2, 2), pool_type="avg")
        return nd.FullyConnected(y, nd.ones((1, 36), dtype=y.dtype) / 36, num_hidden=1, no_bias=True)

    actual = network(x.astype(dtype), weight.astype(dtype)).astype("float32")
    assert_allclose(actual.asnumpy(), network(x, weight).asnumpy(), atol=0.03)


def test_max_pooling_has_its_gradient_in_predict_mode():
    x = nd.array([[[1, 3, 3, 2]]])
    x.attach_grad()
    with autograd.record(train_mode=False):
        y = nd.Pooling(x, kernel=2, stride=2)
    y.backward(train_mode=False)
    assert_array_equal(x.grad.asnumpy(), [[[0, 1, 1, 0]]])


@pytest.mark.parametrize("count_pad", [True, False])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_average_of_a_window_without_data_is_zero(axes, count_pad):
    ones = (1,) * (axes - 1)
    attrs = {"kernel": (*ones, 1), "stride": (*ones, 2), "pooling_convention": "full", "count_include_pad": count_pad}
    y = nd.Pooling(nd.ones((1, 1, *ones, 4), dtype="float64"), pool_type="avg", **attrs)
    assert_array_equal(y.asnumpy().ravel(), [1, 1, 0])


@pytest.mark.parametrize("pad", [(), (0, 0, 0)])
def test_same_pooling_starts_a_window_at_every_stride(pad):
    x = nd.array([[[-1, -2, -3, -4, -5]]])
    y, gradient = with_grad(lambda x: nd.Pooling(x, kernel=3, stride=2, pad=pad, pooling_convention="same"), x)
    assert_array_equal(y, [[[-1, -3, -5]]])
    assert_array_equal(gradient != 0, [[[1, 0, 1, 0, 1]]])


@pytest.mark.parametrize("power", [2, 3])
def test_lp_pooling_of_zeros_passes_no_gradient(power):
    y, gradient = with_grad(lambda x: nd.Pooling(x, kernel=2, pool_type="lp", p_value=power), nd.zeros((1, 1, 3)))
    assert not y.any() and not gradient.any()


WINDOWS = [
    ((3, 3), (2, 2), (1, 1)),
    ((2, 2), (2, 2), (0, 0)),
    ((2, 4), (1, 1), (1, 2)),
    ((5, 1), (1, 3), (2, 0)),
    ((3, 4), (3, 1), (2, 3)),
    ((2, 3, 3), (2, 2, 1), (0, 1, 1)),
]


@pytest.mark.parametrize("kernel, stride, pad", WINDOWS)
def test_large_maps_are_pooled_like_small_ones(kernel, stride, pad, monkeypatch):
    values = np.round(sample(2, 3, *(10, 9, 8)[: len(kernel)]).asnumpy() * 3)  # with ties
    for kind, convention, count_pad in itertools.product(("max", "avg", "sum"), ("valid", "full"), (True, False)):
        attrs = {"pool_type": kind, "pooling_convention": convention, "count_include_pad": count_pad}

        def results(threshold, attrs=attrs):
            monkeypatch.setattr(vectorised, "_WORTHWHILE", threshold)
            pool = lambda x: nd.Pooling(x, kernel=kernel, stride=stride, pad=pad, **attrs)  # noqa: E731
            return (pool(nd.array(values)).asnumpy(), *with_grad(pool, nd.array(values)))

        for actual, expected in zip(results(0), results(1 << 30), strict=True):
            assert_allclose(actual, expected, atol=1e-5, err_msg=str(attrs))


def test_large_maps_keep_nan_and_have_second_derivatives():
    x = sample(1, 8, 64, 64)
    assert planar_pooling.suits(x._data)
    x.attach_grad()
    with autograd.record():
        y = nd.Pooling(x, kernel=(2, 2), stride=(2, 2))
        (slope,) = autograd.grad(y * y, [x], create_graph=True)
    slope.backward()
    assert_array_equal(x.grad.asnumpy(), 2 * (slope.asnumpy() != 0))
    assert np.count_nonzero(x.grad.asnumpy()) == y.size
    x[0, 0, 0, 1] = np.nan
    for mode in (autograd.record, autograd.pause):
        with mode():
            assert np.isnan(nd.Pooling(x, kernel=(2, 2), stride=(2, 2)).asnumpy()).sum() == 1


def test_the_gradient_of_pooled_large_maps_can_be_taken_twice():
    x = sample(1, 8, 64, 64)
    x.attach_grad("add")
    with autograd.record():
        y = nd.Pooling(x, kernel=(2, 2), stride=(2, 2))
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.asnumpy().sum() == 2 * y.size


CHANNELS_LAST = [
    ("Convolution", [(4, 4, 3, 3), (4,)], {"kernel": (3, 3), "num_filter": 4}),
    ("Deconvolution", [(4, 4, 3, 3)], {"kernel": (3, 3), "num_filter": 4}),
    ("Pooling", [], {"kernel": (3, 3), "pad": (1, 1)}),
    ("Pooling", [], {"kernel": (3, 3), "pad": (2, 2), "pool_type": "avg"}),
    ("BatchNorm", [(4,)] * 4, {}),
    ("InstanceNorm", [(4,)] * 2, {}),
    ("LRN", [], {"nsize": 3}),
    ("LeakyReLU", [(4,)], {"act_type": "prelu"}),
    ("LeakyReLU", [], {"act_type": "rrelu"}),
    ("Activation", [], {"act_type": "softsign"}),
    ("Dropout", [], {}),
    ("UpSampling", [], {"scale": 2, "sample_type": "nearest", "num_args": 1}),
    ("_contrib_BilinearResize2D", [], {"height": 7, "width": 9}),
]


@pytest.mark.parametrize("name, shapes, attrs", CHANNELS_LAST)
def test_channels_last_memory_is_kept_and_changes_no_answer(name, shapes, attrs):
    op, x = OPERATORS[name], sample(2, 4, 6, 6)._data
    attrs = {**attrs, "env": Env(True, False, x.device)} if op.takes_env else attrs
    outputs = []
    for data in (x, x.contiguous(memory_format=torch.channels_last)):
        mx.random.seed(1)
        outputs.append(op.fn(data, *(sample(*shape)._data for shape in shapes), **attrs))
    assert outputs[1].is_contiguous(memory_format=torch.channels_last)
    assert_allclose(outputs[1], outputs[0], atol=1e-5)


def test_resizing_takes_its_early_attribute_names_and_scales_in_float32():
    assert nd.contrib.BilinearResize2D(sample(1, 1, 2, 2), out_height=3, out_width=5).shape == (1, 1, 3, 5)
    assert nd.contrib.BilinearResize2D(sample(1, 1, 90, 10), scale_height=0.7, scale_width=0.7).shape[2:] == (63, 7)


def test_resizing_like_an_array_has_the_gradient_of_resizing_to_its_size():
    like = with_grad(lambda x: nd.contrib.BilinearResize2D(x, sample(1, 1, 3, 4), mode="like"), sample(2, 2, 2, 2))
    sized = with_grad(lambda x: nd.contrib.BilinearResize2D(x, height=3, width=4), sample(2, 2, 2, 2))
    assert_array_equal(like[1], sized[1])


def test_nearest_upsampling_is_exact_at_awkward_scales():
    x = sample(1, 1, 3, 3)
    expected = x.asnumpy().repeat(41, 2).repeat(41, 3)
    assert_array_equal(nd.UpSampling(x, scale=41, sample_type="nearest").asnumpy(), expected)


def test_bilinear_upsampling_needs_no_num_filter():
    y = nd.UpSampling(nd.ones((1, 2, 2, 2)), nd.ones((2, 1, 4, 4)), scale=2, sample_type="bilinear")
    assert_array_equal(y.asnumpy()[0, 1], np.outer([1, 2, 2, 1], [1, 2, 2, 1]))


MAPS, FILTERS = (1, 4, 5, 5), (2, 4, 3, 3)
CONV = {"kernel": (3, 3), "num_filter": 2, "no_bias": True}
DECONV = {"kernel": (3, 3), "num_filter": 2, "stride": (2, 2)}
MISTAKES = [
    ("FullyConnected", [MAPS, (2, 5), (2,)], {"num_hidden": 2}, r"weight must have shape \(2, 100\).*flattening"),
    ("FullyConnected", [(1, 5), (2, 5), (1,)], {"num_hidden": 2}, r"bias must have shape \(2,\)"),
    ("FullyConnected", [(1, 5), (2, 5)], {"num_hidden": 2}, "no_bias=True"),
    ("Embedding", [(2,), (3, 2)], {"input_dim": 4, "output_dim": 2}, r"weight must have shape.*\(4, 2\)"),
    ("Convolution", [MAPS, (2, 3, 3, 3)], CONV, r"weight must have shape \(2, 4, 3, 3\) for data with 4 channels"),
    ("Convolution", [MAPS[1:], FILTERS], CONV, r"data must have 4 axes \(NCHW\)"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "stride": 2}, "one entry for each axis"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "stride": (0, 1)}, "stride must be at least 1"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "dilate": (3, 3)}, "larger than the input"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "num_group": 3}, "multiple of num_group=3"),
    ("Convolution", [(1, 3, 5, 5), FILTERS], {**CONV, "num_group": 2}, "must divide the 3 channels"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "layout": "NCW"}, "Use 'NCHW'"),
    ("Convolution", [MAPS, FILTERS], {**CONV, "pad": (10**6, 10**6)}, "GiB"),
    ("Deconvolution", [MAPS, (4, 2, 3, 3)], {**DECONV, "adj": (2, 0)}, "smaller than stride"),
    ("Deconvolution", [MAPS, (4, 2, 3, 3)], {**DECONV, "target_shape": (12, 11)}, r"unpadded output, \(11, 11\)"),
    ("Deconvolution", [MAPS, (4, 2, 3, 3)], {**DECONV, "pad": (6, 0)}, "leaves nothing"),
    ("Pooling", [MAPS], {}, "kernel is required"),
    ("Pooling", [MAPS], {"kernel": (7, 7)}, "larger than the input"),
    ("Pooling", [MAPS], {"kernel": (2, 2), "pool_type": "lp"}, "p_value"),
    ("Pooling", [MAPS], {"kernel": (2, 2), "pooling_convention": "same"}, "one axis"),
    ("Pooling", [MAPS], {"kernel": (2, 2), "pad": (10**6, 10**6)}, "GiB"),
    ("Pooling", [(2, 3)], {"global_pool": True}, "3 or 4 or 5 axes"),
    ("Pooling_v1", [MAPS], {"kernel": (2,)}, "2 axes"),
    ("col2im", [(1, 4, 9)], {"kernel": (2, 2), "output_size": (5, 5)}, r"channels \* 4, 16"),
    ("UpSampling", [MAPS], {"scale": 2, "sample_type": "bilinear"}, r"weight is missing.*\(4, 1, 4, 4\)"),
    ("UpSampling", [MAPS, (1, 4, 3, 3)], {"scale": 2, "sample_type": "nearest"}, "no whole scale"),
    ("UpSampling", [MAPS, (1, 1, 5, 5)], {"scale": 2, "sample_type": "nearest", "multi_input_mode": "sum"}, "same"),
    ("BilinearResize2D", [MAPS], {"scale_height": 2}, "both scale_height and scale_width"),
    ("BilinearResize2D", [MAPS], {"height": 0}, "must be positive"),
    ("BilinearResize2D", [MAPS], {"height": 10**7, "width": 10**7}, "GiB"),
    ("BilinearResize2D", [MAPS], {"mode": "like"}, "like is missing"),
    ("AdaptiveAvgPooling2D", [MAPS], {"output_size": (1, 2, 3)}, "one or two positive sizes"),
]


@pytest.mark.parametrize("name, shapes, attrs, message", MISTAKES)
def test_a_mistake_is_explained(name, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(nd.contrib if name.endswith("2D") else nd, name)(*map(nd.ones, shapes), **attrs)
