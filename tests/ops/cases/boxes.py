import numpy as np

from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values, with_ties

FORMATS = ("corner", "center")


def some(rng, **options):
    """For about half of the attributes, one of their options."""
    return {name: one_of(rng, *choices) for name, choices in options.items() if rng.rand() < 0.5}


def corners(rng, shape, dtype="float32", grid=False):
    """On a grid, overlaps are exact in every dtype, and land on thresholds and on each other."""
    if grid:
        start, size = rng.randint(-1, 4, (*shape, 2)) / 8, rng.randint(1, 5, (*shape, 2)) / 8
    else:
        start, size = rng.uniform(-0.1, 0.5, (*shape, 2)), rng.uniform(0.15, 0.6, (*shape, 2))
    return np.concatenate([start, start + size], -1).astype(dtype)


@draws("contrib.box_nms", count=20)
def box_nms(rng, function):
    dtype, shape = one_of(rng, *FLOATS), (*some_shape(rng, (0, 2), (1, 2)), integer(rng, 1, 12))
    attrs = some(
        rng,
        overlap_thresh=(0.0, 0.125, 0.25),
        valid_thresh=(-1.0, 0.5),
        topk=(0, 1, 3, 5, 20),
        background_id=(0, 1),
        force_suppress=(True, False),
        in_format=FORMATS,
        out_format=FORMATS,
    )
    converts = attrs.get("in_format", "corner") != attrs.get("out_format", "corner")
    numeric = "MXNet's gradient takes no account of a change of format" * converts
    grid = dtype == "float16" or one_of(rng, True, False)
    scores = (values if converts else with_ties)(rng, (*shape, 1), dtype, -0.5, 2)
    ids, boxes = rng.randint(-1, 3, (*shape, 1)), corners(rng, shape, dtype, grid)
    if one_of(rng, True, False):
        columns, layout = [ids, scores, boxes], {"id_index": one_of(rng, -1, 0, 0)}
    else:
        columns, layout = [boxes, scores, scores, ids], {"coord_start": 0, "score_index": 4, "id_index": 6}
    data = np.concatenate(columns, -1).astype(dtype)
    if converts:  # finite differences would move the ids and the boxes on the grid across their thresholds
        layout, grad = (layout, False) if grid else ({**layout, "id_index": -1}, True)
        return Case(function, [data], attrs | layout, grad=grad, numeric=numeric * grad)
    return Case(function, [data], attrs | layout)


@draws("contrib.box_non_maximum_suppression", count=2)
def several_blocks(rng, function):
    shape = (2, integer(rng, 280, 450))
    data = np.concatenate([rng.randint(0, 3, (*shape, 1)), with_ties(rng, (*shape, 1)) + 1, corners(rng, shape)], -1)
    return Case(function, [data.astype("float32")], some(rng, id_index=(0,), topk=(20, 210)), grad=False)


@draws("contrib.box_iou", count=6)
def box_iou(rng, function):
    dtype, grid = one_of(rng, *FLOATS), one_of(rng, True, False)
    inputs = [corners(rng, some_shape(rng, (1, 2)), dtype, grid) for _ in range(2)]
    inputs[0].flat[2] = inputs[0].flat[0] - one_of(rng, 0, 1)  # flat, or inside out
    return Case(function, inputs, some(rng, format=FORMATS))


@draws("contrib.bipartite_matching", count=10)
def bipartite_matching(rng, function):
    shape = (*some_shape(rng, (0, 2), (1, 2)), *some_shape(rng, (2, 2), (1, 7)))
    data = one_of(rng, values, with_ties)(rng, shape, one_of(rng, *FLOATS))
    attrs = some(rng, is_ascend=(True, False), topk=(0, 1, 2))
    return Case(function, [data], {"threshold": one_of(rng, -1.0, 0.0, 0.5), **attrs})


@draws("contrib.box_encode", count=4)
def box_encode(rng, function):
    dtype, shape, count = one_of(rng, *FLOATS), some_shape(rng, (2, 2)), integer(rng, 1, 3)
    samples, matches = with_ties(rng, shape, dtype, -0.5, 1.5), rng.randint(0, count, shape)
    boxes = corners(rng, shape, dtype), corners(rng, (shape[0], count), dtype)
    scaling = values(rng, (4,), dtype), values(rng, (4,), dtype, 0.2, 1)
    return Case(function, [samples, np.where(samples > 0, matches, -1).astype(dtype), *boxes, *scaling])


@draws("contrib.box_decode", count=6)
def box_decode(rng, function):
    dtype, shape = one_of(rng, *FLOATS), some_shape(rng, (2, 2))
    attrs = some(rng, std0=(0.1,), std1=(0.3,), std2=(0.2,), std3=(0.7,), clip=(0.0, 0.2), format=FORMATS)
    return Case(function, [values(rng, (*shape, 4), dtype), corners(rng, (1, shape[1]), dtype) + 0.1], attrs)


# MXNet ran the operators below in float32 only.


@draws("contrib.MultiBoxPrior", count=6)
def multibox_prior(rng, function):
    attrs = some(
        rng,
        sizes=((0.4,), (0.7, 0.2, 0.3)),
        ratios=((2.0,), (1.0, 2.0, 0.5), (3.0, 0.3)),
        clip=(True, False),
        steps=((0.2, 0.3), (0.0, 0.3)),
        offsets=((0.0, 1.0), (0.25, 0.6)),
    )
    return Case(function, [values(rng, (1, 2, *some_shape(rng, (2, 2))))], attrs)


@draws("contrib.MultiBoxTarget", count=10)
def multibox_target(rng, function):
    images, count, objects, grid = integer(rng, 1, 3), integer(rng, 1, 8), integer(rng, 1, 4), one_of(rng, True, False)
    attrs = some(rng, overlap_threshold=(0.0, 0.25), ignore_label=(-2.0,), variances=((0.1, 0.2, 0.3, 0.4),))
    anchors = corners(rng, (1, count), grid=grid)
    if one_of(rng, True, False):
        attrs |= {"negative_mining_ratio": one_of(rng, 0.5, 1.0, 2.0), **some(rng, negative_mining_thresh=(0.125,))}
        # MXNet fails if it wants more negatives than are eligible, so these lie far from every object.
        anchors = np.concatenate([anchors, corners(rng, (1, 2 * count)) + 2], 1)
    ids, extra = rng.randint(0, 3, (images, objects, 1)), values(rng, (images, objects, integer(rng, 0, 1)))
    label = np.concatenate([ids, corners(rng, (images, objects), grid=grid), extra], 2).astype("float32")
    label[rng.rand(images, objects) < 0.2] = -1
    return Case(function, [anchors, label, values(rng, (images, 3, anchors.shape[1]))], attrs)


@draws("contrib.MultiBoxDetection", count=12)
def multibox_detection(rng, function):
    images, count, grid = integer(rng, 1, 3), integer(rng, 1, 10), one_of(rng, True, False)
    chances = one_of(rng, values, with_ties)(rng, (images, integer(rng, 2, 4), count), "float32", 0, 2) / 2
    attrs = some(
        rng,
        clip=(True, False),
        threshold=(0.0, 0.5, 0.75),
        nms_threshold=(0.0, 0.125, 0.25, 0.25, 1.0, 1.5),
        force_suppress=(True, False),
        variances=((0.1, 0.2, 0.3, 0.4),),
        nms_topk=(0, 1, 3),
    )
    return Case(
        function, [chances, values(rng, (images, 4 * count)) * (not grid), corners(rng, (1, count), grid=grid)], attrs
    )


@draws("contrib.Proposal", "contrib.MultiProposal", count=8)
def proposal(rng, function):
    images, stride = integer(rng, 1, 3) if "Multi" in function else 1, one_of(rng, 3, 8, 15, 16)
    attrs = {"scales": one_of(rng, (2.0,), (1.0, 2.5)), "ratios": one_of(rng, (1.4,), (0.5, 2.0), (0.3, 1.0))}
    attrs |= {"feature_stride": stride, "rpn_post_nms_top_n": integer(rng, 1, 12), "rpn_min_size": 0}
    attrs |= some(rng, rpn_pre_nms_top_n=(-1, 3, 9), threshold=(0.1, 0.4), output_score=(True,), iou_loss=(True,))
    count, size = len(attrs["scales"]) * len(attrs["ratios"]), np.array(some_shape(rng, (2, 2)))
    covered = size + rng.uniform(0, 0.9, (images, 2))
    if count * size.prod() <= 16:  # rejected boxes all score -1, and MXNet's sort shuffles ties among more than 16
        attrs["rpn_min_size"] = one_of(rng, 0, stride)
        covered -= rng.randint(0, 2, (images, 2)) * (size > 1)
    im_info = np.concatenate([covered * stride, rng.uniform(0.5, 1.5, (images, 1))], 1).astype("float32")
    inputs = [values(rng, (images, 2 * count, *size), low=0, high=1), values(rng, (images, 4 * count, *size)) / 4]
    return Case(function, [*inputs, im_info], attrs)
