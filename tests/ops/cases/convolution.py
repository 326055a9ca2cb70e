import math

from ops.table import Case, draws, integer, one_of, some_shape, values, with_ties

WIDE = ("float32", "float32", "float64")  # MXNet had no float16 matrix product on the CPU
FLOATS = (*WIDE, "float16")


def per_axis(rng, axes, low, high):
    return tuple(integer(rng, low, high) for _ in range(axes))


def window(rng, axes):
    """Window attributes, some left to their defaults, and sizes that the window fits into."""
    kernel = per_axis(rng, axes, 1, 3)
    drawn = {"stride": per_axis(rng, axes, 1, 3), "pad": per_axis(rng, axes, 0, 2), "dilate": per_axis(rng, axes, 1, 2)}
    attrs = {name: value for name, value in drawn.items() if rng.rand() < 0.6}
    spans = [gap * (width - 1) + 1 for width, gap in zip(kernel, attrs.get("dilate", (1,) * axes), strict=True)]
    return {"kernel": kernel, **attrs}, tuple(span + integer(rng, 0, 4 - axes) for span in spans)


@draws("FullyConnected", count=6)
def dense(rng, function):
    shape, hidden, dtype = some_shape(rng), integer(rng, 1, 4), one_of(rng, *WIDE)
    attrs = {"num_hidden": hidden, "flatten": one_of(rng, True, False), "no_bias": one_of(rng, True, False)}
    shapes = [shape, (hidden, math.prod(shape[1:]) if attrs["flatten"] else shape[-1]), (hidden,)]
    return Case(function, [values(rng, each, dtype) for each in shapes[: 3 - attrs["no_bias"]]], attrs)


@draws("Embedding", count=4)
def embedding(rng, function):
    rows, columns = integer(rng, 1, 5), integer(rng, 1, 3)
    indices = values(rng, some_shape(rng, (1, 3)), one_of(rng, "float32", "int32", "int64", "float16"), -2, rows + 1)
    weight = values(rng, (rows, columns), one_of(rng, *FLOATS, "int32"))
    return Case(function, [indices, weight], {"input_dim": rows, "output_dim": columns}, grad=(1,))


@draws("Convolution", count=12)
@draws("Convolution_v1", count=3)
def convolution(rng, function):
    early = function.endswith("v1")
    axes, groups, dtype = 2 if early else integer(rng, 1, 3), integer(rng, 1, 2), one_of(rng, *WIDE)
    attrs, sizes = window(rng, axes)
    filters, inner = groups * integer(rng, 1, 2), integer(rng, 1, 2)
    attrs |= {"num_filter": filters, "num_group": groups, "no_bias": one_of(rng, True, False)}
    attrs |= one_of(rng, {}, {"layout": ("NCW", "NCHW", "NCDHW")[axes - 1], "cudnn_tune": "off", "workspace": 64})
    shapes = [(integer(rng, 1, 2), groups * inner, *sizes), (filters, inner, *attrs["kernel"]), (filters,)]
    wrong = "its gradient is wrong with dilation" if early and "dilate" in attrs else ""
    return Case(function, [values(rng, each, dtype) for each in shapes[: 3 - attrs["no_bias"]]], attrs, numeric=wrong)


@draws("Deconvolution", count=12)
def deconvolution(rng, function):
    axes, groups = integer(rng, 1, 3), integer(rng, 1, 2)
    dtype = one_of(rng, *WIDE) if axes < 3 else "float32"  # only oneDNN had three axes
    kernel, stride = per_axis(rng, axes, 1, 3), per_axis(rng, axes, 1, 3)
    # MXNet refused dilation over three axes, and its float64 kernel got it wrong.
    dilate = per_axis(rng, axes, 1, 2 if axes < 3 and dtype == "float32" else 1)
    sizes = per_axis(rng, axes, 2, 5 - axes)
    whole = [s * (n - 1) + d * (k - 1) + 1 for n, k, s, d in zip(sizes, kernel, stride, dilate, strict=True)]
    pad = tuple(integer(rng, 0, min(2, (size - 1) // 2)) for size in whole)
    adj = tuple(integer(rng, 0, step - 1) for step in stride)
    target = tuple(
        size - 2 * margin + min(extra, margin, 1) for size, margin, extra in zip(whole, pad, adj, strict=True)
    )
    channels, inner = groups * integer(rng, 1, 2), integer(rng, 1, 2)
    attrs = {"kernel": kernel, "stride": stride, "dilate": dilate, "num_filter": groups * inner, "num_group": groups}
    attrs |= one_of(rng, {}, {"pad": pad}, {"pad": pad, "adj": adj}, {"pad": pad, "target_shape": target})
    attrs["no_bias"] = one_of(rng, True, False)
    shapes = [(integer(rng, 1, 2), channels, *sizes), (channels, inner, *kernel), (groups * inner,)]
    return Case(function, [values(rng, each, dtype) for each in shapes[: 3 - attrs["no_bias"]]], attrs)


@draws("im2col", "col2im", count=4)
def patches(rng, function):
    axes, batch, channels = 2, integer(rng, 1, 2), integer(rng, 1, 2)  # MXNet ran only two axes
    attrs, sizes = window(rng, axes)
    if function == "im2col":
        return Case(function, [values(rng, (batch, channels, *sizes), one_of(rng, *FLOATS))], attrs)
    stride, pad, dilate = (
        attrs.get(name, (least,) * axes) for name, least in (("stride", 1), ("pad", 0), ("dilate", 1))
    )
    along = zip(sizes, attrs["kernel"], stride, pad, dilate, strict=True)
    windows = math.prod((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in along)
    data = values(rng, (batch, channels * math.prod(attrs["kernel"]), windows), one_of(rng, *FLOATS))
    return Case(function, [data], {"output_size": sizes, **attrs})


@draws("Pooling", count=40)
def pooling(rng, function):
    axes, kind = integer(rng, 1, 3), one_of(rng, "max", "max", "avg", "avg", "sum", "lp")
    kernel = per_axis(rng, axes, 1, 3)
    pad = tuple(integer(rng, 0, width - 1) for width in kernel)
    sizes = [max(1, k - 2 * p) + integer(rng, 0, 5 - axes) for k, p in zip(kernel, pad, strict=True)]
    attrs = {"kernel": kernel, "pool_type": kind, "stride": per_axis(rng, axes, 1, 3), "pad": pad}
    attrs |= one_of(rng, {}, {}, {"pooling_convention": "full"}, {"pooling_convention": "full"}, {"global_pool": True})
    full = attrs.get("pooling_convention") == "full"
    wrong = axes == 3 and kind == "avg" and full
    if full and kind == "avg":  # keeps data in every window; some of MXNet's kernels gave NaN otherwise
        attrs["stride"] = tuple(min(s, k - p) for k, p, s in zip(kernel, pad, attrs["stride"], strict=True))
    if kind == "avg":
        attrs["count_include_pad"] = one_of(rng, None, True, False)
    if kind == "lp":
        attrs["p_value"] = integer(rng, 1, 3)
    shape = (integer(rng, 1, 2), 2, *sizes)
    if rng.rand() < 0.3:
        shape, attrs["layout"] = (shape[0], *sizes, 2), ("NWC", "NHWC", "NDHWC")[axes - 1]
    # A window without data gives the dtype's lowest value, and in float64 that would overflow the comparison.
    dtype = one_of(rng, *(("float32", "float16") if full and kind == "max" else FLOATS))
    data = (with_ties if kind == "max" else values)(rng, shape, dtype)
    # In predict mode, the gradient of MXNet's float32 max pooling was garbage.
    return Case(function, [data], attrs, train=True, numeric="its gradient is wrong for overhanging windows" * wrong)


@draws("Pooling_v1", count=10)
def early_pooling(rng, function):
    kernel = per_axis(rng, 2, 1, 3)
    attrs = {"kernel": kernel, "pool_type": one_of(rng, "max", "max", "avg", "sum"), "stride": per_axis(rng, 2, 1, 3)}
    attrs |= one_of(rng, {}, {"pad": per_axis(rng, 2, 0, 1)})
    attrs |= one_of(rng, {}, {"pooling_convention": "full"}, {"pooling_convention": "full"}, {"global_pool": True})
    shape = (integer(rng, 1, 2), 2, *(width + integer(rng, 0, 3) for width in kernel))
    return Case(function, [with_ties(rng, shape, one_of(rng, *FLOATS))], attrs)


@draws("contrib.AdaptiveAvgPooling2D", count=4)
def adaptive_pooling(rng, function):
    attrs = one_of(rng, {}, {"output_size": integer(rng, 1, 4)}, *[{"output_size": per_axis(rng, 2, 1, 6)}] * 2)
    return Case(function, [values(rng, (2, 2, *per_axis(rng, 2, 1, 6)), one_of(rng, *FLOATS))], attrs)


@draws("contrib.BilinearResize2D", count=16)
def bilinear_resize(rng, function):
    inputs = [values(rng, (integer(rng, 1, 2), 2, *per_axis(rng, 2, 2, 5)), one_of(rng, *FLOATS))]
    size = {"height": integer(rng, 1, 7), "width": integer(rng, 1, 7)}
    scales = {"scale_height": one_of(rng, 0.5, 0.7, 1, 2), "scale_width": one_of(rng, 0.6, 1.5, 2)}
    parity = {"mode": one_of(rng, "to_even_down", "to_even_up", "to_odd_down", "to_odd_up")}
    attrs = one_of(rng, size, size, scales, {**scales, "mode": "odd_scale"}, {"mode": "like"}, parity)
    if attrs.get("mode") == "like":
        inputs.append(values(rng, (1, 1, *size.values()), inputs[0].dtype))
    grad = len(inputs) == 1  # MXNet's backward for mode="like" often crashed
    return Case(function, inputs, {**attrs, "align_corners": one_of(rng, True, False)}, grad=grad)


@draws("UpSampling", count=8)
def upsampling(rng, function):
    scale, channels, (rows, columns) = integer(rng, 1, 3), integer(rng, 1, 2), per_axis(rng, 2, 1, 2)
    if rng.rand() < 0.4:
        width, dtype = 2 * scale - scale % 2, one_of(rng, *WIDE)
        inputs = [values(rng, (2, channels, rows, columns), dtype), values(rng, (channels, 1, width, width), dtype)]
        return Case(function, inputs, {"scale": scale, "sample_type": "bilinear", "num_filter": channels})
    factors, dtype = one_of(rng, (1,), (2, 1), (2, 2, 1)), one_of(rng, *FLOATS)
    inputs = [values(rng, (1, channels, rows * factor, columns * factor), dtype) for factor in factors]
    attrs = {"scale": scale, "sample_type": "nearest", "multi_input_mode": one_of(rng, "concat", "sum")}
    return Case(function, inputs, attrs)
