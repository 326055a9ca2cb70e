import numpy as np

from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values, with_ties

PRECISE = ("float32", "float32", "float64")


def feature_maps(rng, channels, dtype, draw=values):
    return draw(rng, (integer(rng, 1, 2), channels, *some_shape(rng, (2, 2), (3, 7))), dtype)


def boxes(rng, data, scale, least=-1.0):
    """Some reach outside the map, and some are tiny or inverted."""
    count, draw = integer(rng, 1, 4), one_of(rng, values, with_ties)
    corner, extent = draw(rng, (count, 2), "float64", -3, 6), draw(rng, (count, 2), "float64", least, 8)
    images = rng.randint(0, len(data), (count, 1))  # for any other image, all but ROIPooling gave garbage
    return np.hstack([images, corner / scale, (corner + extent) / scale]).astype(data.dtype)


@draws("ROIPooling", count=10)
def roi_pooling(rng, function):
    dtype = one_of(rng, *FLOATS)
    data = feature_maps(rng, integer(rng, 1, 3), dtype, one_of(rng, values, with_ties))
    # In float16 MXNet's rounding moved the edges of bins by whole pixels.
    size = (one_of(rng, 1, 2, 4), 2) if dtype == "float16" else some_shape(rng, (2, 2), (1, 7))
    scale = one_of(rng, 1.0, 0.5, 0.0625, 0.25 if dtype == "float16" else 0.3)
    rois = boxes(rng, data, scale)
    rois[-1, 0] = one_of(rng, 0, 0, -1, len(data))
    return Case(function, [data, rois], {"pooled_size": size, "spatial_scale": scale})


@draws("contrib.ROIAlign", count=12)
def roi_align(rng, function):
    size, scale = some_shape(rng, (2, 2), (1, 3)), one_of(rng, 1.0, 0.5, 0.0625)
    sensitive, aligned = one_of(rng, False, False, True), one_of(rng, False, True)
    data = feature_maps(rng, integer(rng, 1, 2) * (size[0] * size[1] if sensitive else 1), one_of(rng, *PRECISE))
    rois = boxes(rng, data, scale, least=0.5 if aligned else -1)  # MXNet crashed on aligned regions without area
    attrs = {"pooled_size": size, "spatial_scale": scale, "sample_ratio": one_of(rng, -1, -1, 0, 1, 2, 3)}
    return Case(function, [data, rois], {**attrs, "position_sensitive": sensitive, "aligned": aligned})


@draws("contrib.RROIAlign", count=8)
def rotated_roi_align(rng, function):
    data, scale = feature_maps(rng, integer(rng, 1, 3), one_of(rng, *PRECISE)), one_of(rng, 1.0, 0.5, 0.3)
    count = integer(rng, 1, 4)
    columns = [rng.randint(0, len(data), (count, 1)), rng.uniform(0, 7, (count, 4)) / scale]
    rois = np.hstack([*columns, rng.uniform(-200, 200, (count, 1))]).astype(data.dtype)
    attrs = {"pooled_size": some_shape(rng, (2, 2), (1, 3)), "sampling_ratio": one_of(rng, -1, -1, 0, 1, 2)}
    return Case(function, [data, rois], {**attrs, "spatial_scale": scale}, grad=False)  # MXNet had no gradient


@draws("contrib.PSROIPooling", "contrib.DeformablePSROIPooling", count=10)
def position_sensitive(rng, function):
    size, group, classes, scale = (
        integer(rng, 1, 4),
        integer(rng, 1, 3),
        integer(rng, 1, 2),
        one_of(rng, 1.0, 0.5, 0.25),
    )
    depth = classes * integer(rng, 1, 2)
    data = feature_maps(rng, depth * group**2, one_of(rng, *PRECISE))
    inputs = [data, boxes(rng, data, scale)]
    attrs = {"spatial_scale": scale, "output_dim": depth, "pooled_size": size, "group_size": group}
    if "Deformable" not in function:
        return Case(function, inputs, {**attrs, "group_size": 0 if size == group else group})
    parts, moved = integer(rng, 0, 3), one_of(rng, True, True, False)
    trans = values(rng, (len(inputs[1]), 2 * classes, parts or size, parts or size), data.dtype)
    attrs |= {"part_size": parts, "sample_per_part": integer(rng, 1, 3), "trans_std": 0.1, "no_trans": not moved}
    return Case(function, inputs + [trans * one_of(rng, 1, 1, 0)] * moved, attrs)


@draws("contrib.DeformableConvolution", "contrib.ModulatedDeformableConvolution", count=10)
def deformable_convolution(rng, function):
    dtype, groups, moved_groups = one_of(rng, *PRECISE), integer(rng, 1, 2), integer(rng, 1, 3)
    kernel, stride, dilate, pad = (some_shape(rng, (2, 2), sizes) for sizes in ((1, 3), (1, 2), (1, 2), (0, 1)))
    size, batch, filters = some_shape(rng, (2, 2), (5, 6)), integer(rng, 1, 2), groups * moved_groups
    outputs = [(size[i] + 2 * pad[i] - dilate[i] * (kernel[i] - 1) - 1) // stride[i] + 1 for i in range(2)]
    taps, modulated, no_bias = moved_groups * kernel[0] * kernel[1], "Modulated" in function, one_of(rng, False, True)
    offset = one_of(rng, values, values if modulated else with_ties)(rng, (batch, 2 * taps, *outputs), dtype)
    inputs = [values(rng, (batch, groups * moved_groups, *size), dtype), offset]
    inputs += [values(rng, (batch, taps, *outputs), dtype, 0, 1)] * modulated
    inputs += [values(rng, (filters, moved_groups, *kernel), dtype)] + [values(rng, (filters,), dtype)] * (not no_bias)
    attrs = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad, "num_filter": filters}
    attrs |= {"num_group": groups, "num_deformable_group": moved_groups, "no_bias": no_bias}
    return Case(function, inputs, attrs, grad=not modulated)  # MXNet had that gradient only on GPUs


@draws("BilinearSampler", count=6)
def bilinear_sampler(rng, function):
    dtype = one_of(rng, *PRECISE)
    data = values(rng, some_shape(rng, (4, 4), (1, 5)), dtype)
    grid = one_of(rng, values, with_ties)(rng, (len(data), 2, *some_shape(rng, (2, 2))), dtype, -1.6, 1.6)
    return Case(function, [data, grid])


@draws("GridGenerator", count=6)
def grid_generator(rng, function):
    batch, size = integer(rng, 1, 3), some_shape(rng, (2, 2), (2, 5))  # MXNet gave NaN for 1, and took only float32
    if one_of(rng, False, True):
        return Case(function, [values(rng, (batch, 2, *size))], {"transform_type": "warp"})
    return Case(function, [values(rng, (batch, 6))], {"transform_type": "affine", "target_shape": size})


@draws("SpatialTransformer", count=6)
def spatial_transformer(rng, function):
    data = feature_maps(rng, integer(rng, 1, 3), one_of(rng, *PRECISE))
    attrs = {"target_shape": some_shape(rng, (2, 2), (2, 5)), "transform_type": "affine", "sampler_type": "bilinear"}
    return Case(function, [data, values(rng, (len(data), 6), data.dtype, -1, 1)], attrs)


@draws("Correlation", count=10)
def correlation(rng, function):
    kernel, reach, pad = one_of(rng, 1, 1, 3), integer(rng, 0, 3), integer(rng, 0, 3)
    size = [max(1, kernel + 2 * (reach - pad)) + integer(rng, 0, 3) for _ in range(2)]
    shape, dtype = (integer(rng, 1, 2), integer(rng, 1, 3), *size), one_of(rng, *FLOATS)
    attrs = {"kernel_size": kernel, "max_displacement": reach, "pad_size": pad, "is_multiply": one_of(rng, True, False)}
    attrs |= {"stride1": integer(rng, 1, 3), "stride2": integer(rng, 1, 2)}
    return Case(function, [with_ties(rng, shape, dtype), with_ties(rng, shape, dtype)], attrs)
