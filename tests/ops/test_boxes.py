"""Detection operators: sizes beyond the recorded cases, shapes, errors, and what MXNet could not run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from ops import table
from ops.cases.boxes import corners
from regluon import autograd, nd
from regluon._ops import box_selection

contrib = nd.contrib
ONE_ANCHOR = {"scales": (1,), "ratios": (1,)}


def plain_iou(box, boxes):
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(1) - shared)


def plain_nms(rows, threshold):
    rows, kept = rows[np.argsort(-rows[:, 1], kind="stable")], []
    rows = rows[rows[:, 1] > 0]
    while len(rows):
        kept.append(rows[0])
        rows = rows[1:][(plain_iou(rows[0, 2:], rows[1:, 2:]) <= threshold) | (rows[1:, 0] != rows[0, 0])]
    return np.reshape(kept, (-1, 6))


@pytest.mark.parametrize(("images", "count"), [(1, 4000), (11, 300)])
def test_suppression_in_blocks_equals_one_box_at_a_time(images, count):
    rng = np.random.RandomState(0)
    scores = rng.rand(images, count, 1) - np.linspace(0, 1, images)[:, None, None]  # the last of several has none
    data = np.concatenate([rng.randint(0, 9, (images, count, 1)), scores, corners(rng, (images, count))], 2)
    outputs = contrib.box_nms(nd.array(data, dtype="float64"), id_index=0).asnumpy()
    for rows, output in zip(data, outputs, strict=True):
        kept = plain_nms(rows, 0.5)
        assert_array_equal(output[: len(kept)], kept)
        assert (output[len(kept) :] == -1).all()


def test_a_suppressed_box_suppresses_nothing():
    left = np.arange(301.0)  # each box overlaps only its neighbours enough
    data = np.stack([left, 400 - left, left, 0 * left, left + 4, 0 * left + 1], 1)
    assert_array_equal(contrib.box_nms(nd.array(data)).asnumpy()[:152, 0], [*left[::2], -1])


def test_suppression_compares_a_bounded_number_of_pairs_at_once(monkeypatch):
    sizes, overlaps = [], box_selection.overlaps
    monkeypatch.setattr(box_selection, "overlaps", lambda *x: (sizes.append((y := overlaps(*x)).numel()), y)[1])
    left = np.arange(3000.0)
    data = np.stack([left, left + 1, left, 0 * left, left + 1, 0 * left + 1], 1)
    assert_array_equal(contrib.box_nms(nd.array(data)).asnumpy(), data[::-1])
    assert max(sizes) <= box_selection.TILE


@pytest.mark.parametrize(("rows", "columns"), [(70, 5000), (5000, 3)])
def test_overlaps_in_tiles(rows, columns):
    rng = np.random.RandomState(0)
    lhs, rhs = corners(rng, (rows,)), corners(rng, (columns,))
    expected = [plain_iou(box, rhs) for box in lhs]
    assert_allclose(contrib.box_iou(nd.array(lhs), nd.array(rhs)).asnumpy(), expected, atol=1e-6)


def test_targets_do_not_depend_on_the_rest_of_the_batch():
    rng = np.random.RandomState(0)
    anchors, scores = nd.array(corners(rng, (1, 20000))), nd.array(rng.randn(3, 4, 20000))
    label = np.concatenate([rng.randint(0, 3, (3, 12, 1)), corners(rng, (3, 12))], 2)
    label[1, 2:] = -1
    attrs = {"negative_mining_ratio": 3, "overlap_threshold": 0.8}
    together = contrib.MultiBoxTarget(anchors, nd.array(label), scores, **attrs)
    for image in range(3):
        alone = contrib.MultiBoxTarget(anchors, nd.array(label[image : image + 1]), scores[image : image + 1], **attrs)
        for whole, part in zip(together, alone, strict=True):
            assert_allclose(whole.asnumpy()[image], part.asnumpy()[0], atol=1e-5)
        classes = alone[2].asnumpy()
        assert (classes == 0).sum() == 3 * (classes > 0).sum() > 0


def test_stopping_early_gives_the_same_proposals():
    rng = np.random.RandomState(0)
    inputs = [nd.array(x) for x in (rng.rand(2, 24, 12, 12), rng.randn(2, 48, 12, 12) / 4, [[192, 192, 1]] * 2)]
    few, many = (contrib.MultiProposal(*inputs, rpn_post_nms_top_n=n).reshape(2, n, 5).asnumpy() for n in (90, 2000))
    assert_array_equal(few, many[:, :90])


def test_float16_boxes_in_pixels_do_not_overflow():
    data = nd.array([[0, 0.9, 0, 0, 400, 400], [0, 0.8, 0, 0, 400, 300]], dtype="float16")
    assert contrib.box_iou(data[:1, 2:], data[1:, 2:]).asscalar() == 0.75
    assert (contrib.box_nms(data)[1].asnumpy() == -1).all()


def test_nms_differentiates_a_change_of_format():
    data = nd.array([[0, 1, 2, 2, 4, 4]])
    data.attach_grad()
    with autograd.record():
        width = contrib.box_nms(data, out_format="center")[0, 4]
    width.backward()
    assert_array_equal(data.grad.asnumpy(), [[0, 0, -1, 0, 1, 0]])


def test_nan_scores_are_never_chosen():
    nan, box = np.nan, [0, 0, 1, 1]
    assert_array_equal(contrib.box_nms(nd.array([[0, nan, *box], [0, 1, *box]])).asnumpy()[:, 1], [1, -1])
    by_row, _ = contrib.bipartite_matching(nd.array([[nan, 1], [nan, nan]]), threshold=0)
    assert_array_equal(by_row.asnumpy(), [1, -1])
    rows = contrib.MultiBoxDetection(nd.array([[[0], [nan], [0.5]]]), nd.zeros((1, 4)), nd.array([[box]]))
    assert_array_equal(rows.asnumpy(), [[[1, 0.5, *box]]])


def mined(label=((0, 0, 0, 1, 1),), **attrs):
    """The second anchor overlaps the object too much to be background; of the rest, the last is hardest."""
    anchors = nd.array([[[0, 0, 1, 1], [0, 0, 1, 0.5], [2, 2, 3, 3], [4, 4, 5, 5]]])
    return contrib.MultiBoxTarget(anchors, nd.array([label]), nd.array([[[0] * 4, range(4)]]), **attrs)[2].asnumpy()[0]


def test_mining_takes_every_eligible_anchor_when_there_are_too_few():
    assert_array_equal(mined(negative_mining_ratio=3), [1, -1, 0, 0])


def test_minimum_negative_samples():
    assert_array_equal(mined(negative_mining_ratio=1), [1, -1, -1, 0])
    assert_array_equal(mined(negative_mining_ratio=1, minimum_negative_samples=2), [1, -1, 0, 0])


def test_a_padding_label_may_hold_any_box():
    assert_array_equal(mined([[0, 0, 0, 1, 1], [-1, 2, 2, 3, 3]]), [1, 0, 0, 0])


def test_background_id_warns_that_it_has_no_effect():
    inputs = nd.array([[[0.6], [0.4]]]), nd.zeros((1, 4)), nd.array([[[0, 0, 1, 1]]])
    with pytest.warns(UserWarning, match="background_id=1 has no effect"):
        assert_allclose(contrib.MultiBoxDetection(*inputs, background_id=1).asnumpy(), [[[0, 0.4, 0, 0, 1, 1]]])


FUNCTIONS = list(table.functions_of("boxes"))


def as_list(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


@pytest.mark.parametrize("dtype", ["float16", "float64", "bfloat16"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_other_float_types_agree_with_float32(function, dtype):
    case = table.draw_case("boxes", function, 1)
    inputs = [nd.array(x).astype(dtype) for x in case.arrays]
    expected = case.call(nd, *(x.astype("float32") for x in inputs))
    for got, want in zip(as_list(case.call(nd, *inputs)), as_list(expected), strict=True):
        assert got.dtype == inputs[0].dtype
        assert_allclose(got.astype("float32").asnumpy(), want.asnumpy(), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_shapes_are_inferred_without_values(function):
    case = table.draw_case("boxes", function, 0)
    shapes = {f"x{position}": x.shape for position, x in enumerate(case.arrays)}
    inferred = case.call(mx.sym, *map(mx.sym.var, shapes)).infer_shape(**shapes)[1]
    assert inferred == [x.shape for x in as_list(case.call(nd, *map(nd.array, case.arrays)))]


def test_proposal_sizes_its_other_inputs_and_names_its_outputs():
    symbol = mx.sym.contrib.MultiProposal(name="rpn", output_score=True)
    assert symbol.list_outputs() == ["rpn_output", "rpn_score"]
    assert symbol.infer_shape(rpn_cls_prob=(2, 24, 3, 3))[:2] == (
        [(2, 24, 3, 3), (2, 48, 3, 3), (2, 3)],
        [(600, 5), (600, 1)],
    )


def test_nothing_to_choose_from():
    assert (contrib.box_nms(nd.zeros((2, 3, 6)), out_format="center").asnumpy() == -1).all()
    rows = contrib.MultiBoxDetection(nd.zeros((2, 3, 5)), nd.zeros((2, 20)), nd.zeros((1, 5, 4)))
    assert_array_equal(rows.asnumpy(), np.full((2, 5, 6), -1))
    assert_array_equal(mined([[0, 8, 8, 9, 9]], negative_mining_ratio=3), [-1] * 4)


ENCODE = [(1, 2), (1, 2), (1, 2, 4), (1, 1, 4), (4,), (4,)]
TARGET = [(1, 3, 4), (2, 1, 5), (2, 2, 3)]
PROPOSAL = [(1, 2, 2, 2), (1, 4, 2, 2), (1, 3)]


@pytest.mark.parametrize(
    ("function", "shapes", "attrs", "message"),
    [
        ("box_nms", [(6,)], {}, r"data must have shape \(\.\.\., boxes, columns\)"),
        ("box_nms", [(2, 5)], {}, "different columns among the 5"),
        ("box_nms", [(2, 6)], {"id_index": 1}, "different columns"),
        ("box_iou", [(2, 4), (2, 5)], {}, r"rhs must have shape \(\.\.\., boxes, 4\)"),
        ("box_encode", ENCODE, {}, "matches names box 1 for a positive sample, but refs has 1"),
        ("box_encode", [*ENCODE[:3], (2, 1, 4), (4,), (4,)], {}, r"refs must have shape \(1, boxes, 4\)"),
        ("box_decode", [(2, 3, 4), (2, 3, 4)], {}, r"anchors must have shape \(1, 3, 4\)"),
        ("MultiBoxPrior", [(1, 2, 2)], {}, "height, width"),
        ("MultiBoxPrior", [(1, 1, 2, 2)], {"ratios": (1, 0)}, "ratios must be positive"),
        ("MultiBoxPrior", [(1, 1, 2, 2)], {"steps": (0.1, -1)}, "both y and x"),
        ("MultiBoxPrior", [(1, 1, 2, 2)], {"offsets": (2, 0)}, "between 0 and 1"),
        ("MultiBoxTarget", [(1, 3, 4), (2, 1, 4), (2, 2, 3)], {}, "5 or more"),
        ("MultiBoxTarget", [*TARGET[:2], (2, 3, 2)], {}, r"cls_pred must have shape \(2, classes, 3\)"),
        ("MultiBoxTarget", TARGET, {"variances": (1, 1)}, "variances must hold 4"),
        ("MultiBoxTarget", TARGET, {"negative_mining_ratio": 3, "negative_mining_thresh": 0}, "must be positive"),
        ("MultiBoxDetection", [(1, 2, 3), (1, 3, 4), (1, 3, 4)], {}, r"loc_pred must have shape \(1, 12\)"),
        ("Proposal", PROPOSAL, {}, "4 scales x 3 ratios"),
        ("Proposal", [(2, 2, 2, 2), (2, 4, 2, 2), (2, 3)], ONE_ANCHOR, "MultiProposal takes a batch"),
        ("Proposal", PROPOSAL, {**ONE_ANCHOR, "feature_stride": 0}, "feature_stride must be positive"),
    ],
)
def test_errors_name_the_cause(function, shapes, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(contrib, function)(*map(nd.ones, shapes), **attrs)


def test_an_image_larger_than_its_feature_map_is_refused():
    with pytest.raises(mx.MXNetError, match="more than a feature map of 2 x 2 covers"):
        contrib.MultiProposal(*map(nd.ones, PROPOSAL[:2]), nd.array([[48, 32, 1]]), **ONE_ANCHOR)


def test_dtypes_that_cannot_serve_are_refused():
    with pytest.raises(mx.MXNetError, match="floating point"):
        contrib.box_nms(nd.ones((2, 6), dtype="int32"))
    with pytest.raises(mx.MXNetError, match="cannot hold every index"):
        contrib.bipartite_matching(nd.ones((3000, 1), dtype="float16"), threshold=0)
