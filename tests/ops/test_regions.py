"""Region pooling, deformable convolution and warping: errors, and what MXNet could not run or got wrong."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from ops import table
from regluon import nd
from regluon._ops import deformable, regions
from regluon._ops.registry import OPERATORS

POOLS = {
    "ROIPooling": {"pooled_size": (2, 2)},
    "contrib.ROIAlign": {"pooled_size": (2, 2)},
    "contrib.RROIAlign": {"pooled_size": (2, 2)},
    "contrib.PSROIPooling": {"pooled_size": 2, "output_dim": 1},
    "contrib.DeformablePSROIPooling": {"pooled_size": 2, "output_dim": 1, "group_size": 2, "no_trans": True},
}
FUNCTIONS = list(table.functions_of("regions"))


def sample(*shape, dtype="float32"):
    return np.random.RandomState(sum(shape)).uniform(-1, 1, shape).astype(dtype)


def pool(function, rois, data=None, **attrs):
    data, rois = sample(2, 4, 6, 6) if data is None else data, np.array(rois).reshape(-1, 5)
    rois = np.pad(rois, ((0, 0), (0, "RROI" in function))).astype(data.dtype)
    case = table.Case(function, [data, rois], {**POOLS[function], "spatial_scale": 1, **attrs}, grad=(0,))
    return table.run(mx, case)


def direct(case, convert):
    """The operator's own function on tensors, as a compiled graph calls it."""
    op = OPERATORS[case.function.replace("contrib.", "_contrib_")]
    return op.fn(*(convert(torch.from_numpy(x)) for x in case.arrays), **op.parse(case.attrs))


@pytest.mark.parametrize("function", POOLS)
@pytest.mark.parametrize("padding", [(-1, 0, 0, 4, 4), (0, np.nan, 0, 4, 4), (0, 0, 0, np.inf, 4)])
def test_padding_and_broken_regions_pool_to_zeros(function, padding):
    alone, padded = pool(function, [1, 1, 1, 4, 5]), pool(function, [padding, (1, 1, 1, 4, 5), padding])
    assert alone["output 0"].all()
    assert_array_equal(padded["output 0"][::2], 0)
    assert_allclose(padded["output 0"][1:2], alone["output 0"], rtol=1e-6)
    assert_array_equal(padded["gradient 0"][0], 0)
    assert not any(result.any() for result in pool(function, padding).values())


@pytest.mark.parametrize("function", POOLS)
def test_no_regions_give_an_empty_result(function):
    op = OPERATORS[function.replace("contrib.", "_contrib_")]
    rois = torch.zeros(0, 6 if "RROI" in function else 5)
    output = op.fn(torch.ones(1, 4, 3, 3), rois, spatial_scale=1, **POOLS[function])
    assert output.shape == (0, POOLS[function].get("output_dim", 4), 2, 2)


@pytest.mark.parametrize("function", list(POOLS)[1:])
def test_a_region_in_a_missing_image_is_refused(function):
    with pytest.raises(IndexError, match="names image 2, but data holds only 2"):
        pool(function, [2, 0, 0, 3, 3])


def test_aligned_regions_may_be_points_or_inverted():
    data = sample(2, 4, 6, 6)
    point = pool("contrib.ROIAlign", [1, 2.5, 3.5, 2.5, 3.5], aligned=True)["output 0"]
    assert_allclose(point[0], np.broadcast_to(data[1, :, 3, 2, None, None], (4, 2, 2)))
    upright, inverted = pool("contrib.ROIAlign", [(0, 1, 1, 4, 5), (0, 4, 5, 1, 1)], aligned=True, sample_ratio=2)[
        "output 0"
    ]
    assert_allclose(inverted, upright[:, ::-1, ::-1], atol=1e-6)


def test_roi_align_skips_the_samples_of_a_huge_region_that_miss_the_map():
    ones = np.ones((1, 1, 6, 6))
    output = pool("contrib.ROIAlign", [0, -1e9, 0, 1e9, 4], ones, pooled_size=(1, 1))["output 0"]
    assert_allclose(output, 7 / 2e9)  # those at -0.5, 0.5, ..., 5.5


@pytest.mark.parametrize("function", FUNCTIONS[:7])
def test_chunks_do_not_change_the_result(function, monkeypatch):
    cases = [table.draw_case("regions", function, number) for number in range(4)]
    expected = [table.run(mx, case) for case in cases]
    monkeypatch.setattr(regions, "_TAPS_AT_ONCE", 5)
    monkeypatch.setattr(deformable, "_SAMPLES_AT_ONCE", 5)
    for case, whole in zip(cases, expected, strict=True):
        assert table.difference(case, table.run(mx, case), whole) is None


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_as_exact_as_its_inputs(function, dtype):
    case = table.draw_case("regions", function, 1)
    actual, expected = direct(case, lambda x: x.to(dtype)), direct(case, lambda x: x.to(dtype).float())
    assert actual.dtype is dtype
    assert_allclose(actual.float(), expected, rtol=0.01, atol=0.03)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_shapes_need_no_values(function):
    case = table.draw_case("regions", function, 0)
    assert direct(case, lambda x: x.to("meta")).shape == direct(case, lambda x: x).shape


@pytest.mark.parametrize(
    "function, wanted", [("contrib.RROIAlign", [0]), ("contrib.ModulatedDeformableConvolution", [0, 1, 2, 3])]
)
@pytest.mark.parametrize("number", range(3))
def test_gradients_that_mxnet_lacked(function, wanted, number):
    case = table.draw_case("regions", function, number)
    op, inputs = OPERATORS[function.replace("contrib.", "_contrib_")], [torch.tensor(x).double() for x in case.arrays]
    for position in wanted:
        inputs[position].requires_grad_()
    assert torch.autograd.gradcheck(lambda *given: op.fn(*given, **case.attrs), inputs, fast_mode=True)


def test_zero_offsets_give_a_plain_convolution():
    attrs = {"kernel": (3, 2), "pad": (1, 1), "stride": (1, 2), "num_filter": 2, "num_group": 2}
    data, weight, bias = nd.array(sample(2, 6, 5, 4)), nd.array(sample(2, 3, 3, 2)), nd.array(sample(2))
    expected = nd.Convolution(data, weight, bias, **attrs).asnumpy()
    offset, mask, attrs = nd.zeros((2, 36, 5, 3)), nd.ones((2, 18, 5, 3)), {**attrs, "num_deformable_group": 3}
    plain = nd.contrib.DeformableConvolution(data, offset, weight, bias, **attrs)
    modulated = nd.contrib.ModulatedDeformableConvolution(data, offset, mask, weight, bias, **attrs)
    assert_allclose([plain.asnumpy(), modulated.asnumpy()], [expected, expected], atol=1e-5)


def test_parameter_shapes_are_inferred():
    data, offset = mx.sym.var("data"), mx.sym.var("offset")
    net = mx.sym.contrib.DeformableConvolution(data, offset, kernel=(3, 2), num_filter=4, num_group=2)
    arguments, outputs, _ = net.infer_shape(data=(1, 6, 5, 5), offset=(1, 12, 3, 4))
    assert (arguments[2:], outputs) == ([(4, 3, 3, 2), (4,)], [(1, 4, 3, 4)])


def test_a_lone_row_of_a_grid_lies_in_the_middle():
    affine = nd.GridGenerator(nd.array([[1, 0, 0, 0, 1, 0]]), transform_type="affine", target_shape=(1, 3))
    warp = nd.GridGenerator(nd.zeros((1, 2, 1, 3)), transform_type="warp")
    assert_array_equal([affine.asnumpy(), warp.asnumpy()], [[[[[-1, 0, 1]], [[0, 0, 0]]]]] * 2)


CONVOLUTION = {"kernel": (1, 1), "num_filter": 2, "no_bias": True}
MAPS, ROIS, OFFSET, WEIGHT = (1, 4, 3, 3), (1, 5), (1, 2, 3, 3), (2, 4, 1, 1)
SCORES = {"spatial_scale": 1, "output_dim": 1, "pooled_size": 2, "group_size": 2}


@pytest.mark.parametrize(
    "function, shapes, attrs, message",
    [
        ("ROIPooling", [MAPS, (1, 4)], {"pooled_size": (2, 2), "spatial_scale": 1}, r"\(image, x1, y1, x2, y2\)"),
        ("ROIPooling", [MAPS, ROIS], {"pooled_size": 2, "spatial_scale": 1}, "positive height and width"),
        ("ROIPooling", [MAPS, ROIS], {"pooled_size": (2, 2), "spatial_scale": 16}, "feature map's stride"),
        ("ROIPooling", [MAPS, ROIS], {"pooled_size": (10**7, 10**7), "spatial_scale": 1}, "GiB"),
        ("contrib.RROIAlign", [MAPS, ROIS], {"pooled_size": (2, 2), "spatial_scale": 1}, "degrees"),
        (
            "contrib.ROIAlign",
            [MAPS, ROIS],
            {"pooled_size": (3, 1), "spatial_scale": 1, "position_sensitive": True},
            "multiple of 3 channels",
        ),
        ("contrib.PSROIPooling", [MAPS, ROIS], {**SCORES, "output_dim": 2}, "8 channels, got 4"),
        ("contrib.DeformablePSROIPooling", [MAPS, ROIS], SCORES, "no_trans=True"),
        ("contrib.DeformablePSROIPooling", [MAPS, ROIS, OFFSET], SCORES, r"trans must have shape \(1, 2 \* classes"),
        ("contrib.DeformableConvolution", [MAPS, MAPS, WEIGHT], CONVOLUTION, r"offset must have shape \(1, 2, 3, 3\)"),
        ("contrib.DeformableConvolution", [MAPS, OFFSET, MAPS], CONVOLUTION, "weight must have shape"),
        ("contrib.DeformableConvolution", [MAPS, OFFSET, WEIGHT], {**CONVOLUTION, "kernel": 1}, "two axes"),
        (
            "contrib.DeformableConvolution",
            [MAPS, OFFSET, WEIGHT],
            {**CONVOLUTION, "num_deformable_group": 3},
            "num_deformable_group=3 must divide",
        ),
        ("contrib.ModulatedDeformableConvolution", [MAPS, OFFSET, OFFSET, WEIGHT], CONVOLUTION, "mask must have shape"),
        ("BilinearSampler", [MAPS, (1, 3, 3, 2)], {}, r"\(1, 2, height, width\)"),
        ("GridGenerator", [(1, 6)], {"transform_type": "affine"}, "target_shape"),
        ("GridGenerator", [(1, 6)], {"transform_type": "warp"}, "a flow must have shape"),
        ("Correlation", [MAPS, (1, 4, 4, 4)], {}, "data2 must have shape"),
        ("Correlation", [MAPS, MAPS], {"kernel_size": 2}, "must be odd"),
        ("Correlation", [MAPS, MAPS], {"max_displacement": 2}, "more padding"),
    ],
)
def test_mistakes_are_explained(function, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        table.Case(function, shapes, attrs).call(nd, *map(nd.zeros, shapes))
