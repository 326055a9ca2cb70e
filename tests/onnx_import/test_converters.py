"""Drawn nodes of old and new opsets, with fixed and with open sizes, against ONNX Runtime."""

import numpy as np
import pytest

DRAWS = 24
FAMILIES = []
END = 2**63 - 1


def family(draw):
    FAMILIES.append(draw)
    return draw


def floats(rng, *shape):
    return rng.uniform(-1, 1, shape).astype("float32")


def ints(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def window(rng, count):
    kernel = ints(rng, 1, 3, count)
    attrs = {"kernel_shape": kernel, "strides": ints(rng, 1, 3, count)}
    if rng.random() < 0.3:
        return attrs | {"auto_pad": one_of(rng, "SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [int(rng.integers(size)) for size in kernel * 2]
    attrs["pads"] = pads if rng.random() < 0.5 else pads[:count] * 2
    return attrs | ({"dilations": ints(rng, 1, 2, count)} if rng.random() < 0.3 else {})


# Each draw gives the operator, the opset, the data, the other inputs, the attributes and the number of outputs.


@family
def convolution(rng):
    count, groups = one_of(rng, 1, 2, 2, 3), one_of(rng, 1, 2)
    attrs = window(rng, count) | {"group": groups}
    kind = one_of(rng, "Conv", "ConvTranspose")
    if kind == "ConvTranspose":
        attrs["strides"] = np.minimum(attrs["strides"], attrs["kernel_shape"]).tolist()
        attrs["output_padding"] = [int(rng.integers(stride)) * ("pads" in attrs) for stride in attrs["strides"]]
    weights = [floats(rng, 4, 4 // groups, *attrs["kernel_shape"]), one_of(rng, None, floats(rng, 4))]
    return kind, one_of(rng, 11, 17), floats(rng, 2, 4, *ints(rng, 5, 8, count)), weights, attrs, 1


@family
def pooling(rng):
    count, kind = one_of(rng, 1, 2, 2, 3), one_of(rng, "MaxPool", "AveragePool", "LpPool")
    attrs = window(rng, count)
    if "pads" in attrs:
        attrs["ceil_mode"] = one_of(rng, 0, 1)
    else:  # ONNX Runtime pads by a negative amount for wider strides
        attrs["strides"] = np.minimum(attrs["strides"], attrs["kernel_shape"]).tolist()
    if kind == "AveragePool":
        attrs["count_include_pad"] = one_of(rng, 0, 1)
    return kind, 19, floats(rng, 2, 2, *ints(rng, 5, 9, count)), [], attrs, 1


@family
def resizing(rng):
    data, scales = floats(rng, 2, 2, *ints(rng, 3, 7, 2)), [one_of(rng, 0.5, 1, 1.5, 2, 2, 3) for _ in range(2)]
    opset, attrs = one_of(rng, 7, 9, 10, 11, 13, 18), {"mode": one_of(rng, "nearest", "linear")}
    if opset < 10:
        scales = [1.0, 1.0, *(float(max(scale, 1)) for scale in scales)]
        inputs = [np.float32(scales)] if opset == 9 else []
        return "Upsample", opset, data, inputs, attrs | ({} if inputs else {"scales": scales}), 1
    inputs = [np.float32([1, 1, *scales])]
    if opset > 10:
        nothing = np.float32([]) if opset == 11 else None
        inputs = [nothing, *one_of(rng, inputs, [nothing, np.int64([2, 2, *ints(rng, 1, 9, 2)])])]
        rule = one_of(rng, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
        attrs = {"mode": one_of(rng, "nearest", "linear", "cubic"), "coordinate_transformation_mode": rule}
        attrs["nearest_mode"] = one_of(rng, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    return "Resize", opset, data, inputs, attrs, 1


@family
def recurrent(rng):
    kind, way = one_of(rng, "LSTM", "GRU", "RNN"), one_of(rng, "forward", "reverse", "bidirectional")
    rows, count = 3 * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind], 1 + (way == "bidirectional")
    optional = [floats(rng, count, 2 * rows), np.int32(ints(rng, 1, 4, 2)), floats(rng, count, 2, 3)]
    optional += [floats(rng, count, 2, 3)] if kind == "LSTM" else []
    inputs = [floats(rng, count, rows, 5), floats(rng, count, rows, 3), *(one_of(rng, x, None) for x in optional)]
    attrs = {"hidden_size": 3, "direction": way} | ({"linear_before_reset": one_of(rng, 0, 1)} if kind == "GRU" else {})
    return kind, one_of(rng, 7, 14), floats(rng, 4, 2, 5), inputs, attrs, 3 if kind == "LSTM" else 2


@family
def slicing(rng):
    data, axis = floats(rng, 6, 7), one_of(rng, 0, 1)
    begin, end = one_of(rng, 0, 1, -5, -9), one_of(rng, 4, 6, -1, 50, END)
    if rng.random() < 0.3:
        return "Slice", 9, data, [], {"starts": [begin], "ends": [end], "axes": [axis]}, 1
    step = one_of(rng, 1, 2, 3, -1, -2)
    if step < 0:
        begin, end = one_of(rng, -1, 4, 50, END), one_of(rng, 0, -6, -50, -END)
    return "Slice", 13, data, [np.int64([x]) for x in (begin, end, axis - 2, step)], {}, 1


@family
def padding(rng):
    rank, mode = one_of(rng, 2, 3, 4), one_of(rng, "constant", "edge", "reflect")
    first = one_of(rng, 0, rank - 2)
    pads = [x for _ in range(2) for x in [0] * first + ints(rng, -1 if mode == "constant" else 0, 2, rank - first)]
    data = floats(rng, *ints(rng, 3, 5, rank))
    if rng.random() < 0.5:
        return "Pad", 7, data, [], {"pads": pads, "mode": mode, "value": 1.5}, 1
    return "Pad", 13, data, [np.int64(pads), np.float32(1.5)], {"mode": mode}, 1


@family
def along_axes(rng):
    data, opset = floats(rng, 2, 3, 4), one_of(rng, 7, 11, 13, 18)
    axis = int(rng.integers(0 if opset < 11 else -3, 3))
    kind = one_of(rng, "Softmax", "LogSoftmax", "Hardmax", "Flatten", "ArgMax", "LpNormalization", "Reduce", "Reduce")
    if kind != "Reduce":
        return kind, opset, data, [], {"axis": axis}, 1
    kind += one_of(rng, "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
    axes, attrs = one_of(rng, [axis], [0, 2], None), {"keepdims": one_of(rng, 0, 1)}
    if opset >= (13 if kind == "ReduceSum" else 18):
        return kind, opset, abs(data), [axes and np.int64(axes)], attrs, 1
    return kind, opset, abs(data), [], attrs | ({"axes": axes} if axes else {}), 1


@family
def products(rng):
    if rng.random() < 0.4:
        attrs = {"transA": one_of(rng, 0, 1), "transB": one_of(rng, 0, 1), "alpha": one_of(rng, 1.0, 0.5), "beta": 2.0}
        bias = floats(rng, *one_of(rng, (3,), (1,), (3, 1), (3, 3)))
        return "Gemm", one_of(rng, 7, 13), floats(rng, 3, 3), [floats(rng, 3, 3), bias], attrs, 1
    left = one_of(rng, (4,), (3, 4), (2, 3, 4), (5, 1, 3, 4))
    return "MatMul", 13, floats(rng, *left), [floats(rng, *one_of(rng, (4,), (4, 2), (2, 4, 2), (1, 2, 4, 3)))], {}, 1


@family
def layers(rng):
    image, channels = floats(rng, 2, 4, 4, 6), [floats(rng, 4) + 1.5 for _ in range(4)]
    return one_of(
        rng,
        ("BatchNormalization", one_of(rng, 7, 9, 15), image, channels, {"epsilon": 0.01}, 1),
        ("InstanceNormalization", 7, image, channels[:2], {}, 1),
        ("PRelu", 9, image, [floats(rng, *one_of(rng, (4, 1, 1), (6,), (1,)))], {}, 1),
        ("LRN", 7, image, [], {"size": 3, "alpha": 0.5}, 1),
        ("GlobalLpPool", 7, image, [], {"p": 3}, 1),
        ("MaxRoiPool", 7, image, [np.float32([[1, 0, 1, 4, 3]])], {"pooled_shape": [2, 2]}, 1),
        ("Clip", 7, image, [], one_of(rng, {"min": -0.5}, {"max": 0.25}, {"min": 0.0, "max": 0.5}), 1),
        ("TopK", 7, image, [], {"k": 2, "axis": 1}, 2),
        ("Split", 7, image, [], {"axis": 3, "split": [1, 5]}, 2),
        ("DepthToSpace", 11, image, [], {"blocksize": 2, "mode": one_of(rng, "DCR", "CRD")}, 1),
        ("Gather", 13, image, [one_of(rng, np.int64(-1), np.int64([[0, -2]]))], {"axis": one_of(rng, 0, 2)}, 1),
        ("Reshape", 13, image, [np.int64(one_of(rng, [0, -1], [-1, 0, 3], [0, 0, 2, -1]))], {}, 1),
    )


@pytest.mark.parametrize("seed", range(DRAWS))
@pytest.mark.parametrize("draw", FAMILIES)
def test_node(models, draw, seed):
    kind, opset, data, inputs, attrs, count = draw(np.random.default_rng(seed))
    weights = {f"w{at}": x for at, x in enumerate(inputs) if x is not None}
    names = " ".join(f"w{at}" if f"w{at}" in weights else "_" for at in range(len(inputs))).rstrip(" _")
    outputs = " ".join(f"y{at}" for at in range(count))
    shape = [f"n{axis}" if seed % 2 else size for axis, size in enumerate(data.shape)]
    models.write([models.node(kind, f"x {names}", outputs, **attrs)], {"x": shape}, weights, outputs, opset)
    models.agree({"x": data})


@pytest.mark.parametrize(("kind", "function"), [("Add", np.add), ("Div", np.divide), ("Greater", np.greater)])
@pytest.mark.parametrize("opset", [1, 6])
def test_legacy_broadcast(models, kind, function, opset):
    x, w = floats(np.random.default_rng(0), 2, 3, 3, 3), np.float32([0.5, -0.25, 2])
    models.write([models.node(kind, "x w", broadcast=1, axis=1)], {"x": x.shape}, {"w": w}, opset=opset)
    models.agree({"x": x}, [function(x, w[:, None, None])])
    models.write([models.node(kind, "x w", broadcast=1)], {"x": x.shape}, {"w": w}, opset=opset)
    models.agree({"x": x}, [function(x, w)])


def test_operators_of_the_first_opset(models):
    rng = np.random.default_rng(0)
    x, w, b, c = floats(rng, 2, 2, 3), floats(rng, 4, 8), floats(rng, 4), np.float32([1, 4])
    nodes = [
        models.node("SpatialBN", "x c c c c", "normal", epsilon=0.0, is_test=1, consumed_inputs=[0, 0, 0, 1, 1]),
        models.node("PRelu", "normal c", "bent"),
        models.node("Pad", "bent", "padded", paddings=[0, 0, 1, 0, 0, 0]),
        models.node("Reshape", "padded", "flat", shape=[2, 8]),
        models.node("FC", "flat w b", "scores"),
        models.node("Cast", "scores", to="DOUBLE"),
    ]
    models.write(nodes, {"x": x.shape}, {"w": w, "b": b, "c": c}, opset=1)
    normal = (x - c[:, None]) * np.sqrt(c[:, None]) + c[:, None]
    bent = np.pad(np.where(normal < 0, normal * c[:, None], normal), [(0, 0), (0, 0), (1, 0)])
    models.agree({"x": x}, [(bent.reshape(2, 8) @ w.T + b).astype("float64")])


def test_slopes_as_mxnet_exported_them(models):
    """The first node fits only a slope for each channel. The second would also fit one for each column."""
    x, w = -np.ones((1, 2, 2, 4), "float32"), np.float32([2, 3])
    nodes = [
        models.node("PRelu", "x w", "a"),
        models.node("MaxPool", "a", "b", kernel_shape=[1, 2], strides=[1, 2]),
        models.node("PRelu", "b w"),
    ]
    models.write(nodes, {"x": x.shape}, {"w": w}, opset=12)
    models.agree({"x": x}, [x[..., :2] * w[:, None, None] ** 2])


@pytest.mark.parametrize("size", [2, 3, 7])
def test_arithmetic_on_open_sizes_may_be_negative(models, size):
    nodes = [
        models.node("Shape", "x", "n"),
        models.node("Sub", "n four", "less"),
        models.node("Add", "less four", "again"),
        models.node("Slice", "x less again", "y"),
        models.node("Concat", "less four", "pads", axis=0),
        models.node("Pad", "x pads", "z"),
    ]
    models.write(nodes, {"x": ["n"]}, {"four": np.int64([4])}, "y z less")
    models.agree({"x": np.arange(1, size + 1, dtype="float32")})


def test_shapes_that_are_inputs(models):
    nodes = [models.node("Reshape", "x shape", "y"), models.node("Tile", "y counts", "z")]
    models.write(nodes, {"x": [2, 3, 4], "shape": ("int64", [3]), "counts": ("int64", [3])}, outputs="y z")
    x = floats(np.random.default_rng(0), 2, 3, 4)
    for shape in ([4, 0, -1], [1, 12, 2]):
        models.agree({"x": x, "shape": np.int64(shape), "counts": np.int64([2, 1, 3])})


def test_widths_that_are_inputs(models):
    models.write([models.node("Pad", "x pads", mode="wrap")], {"x": [4], "pads": ("int64", [2])}, opset=19)
    for pads, expected in (([-1, 2], [1, 2, 3, 1, 2]), ([2, -1], [1, 2, 0, 1, 2])):
        models.agree({"x": np.arange(4, dtype="float32"), "pads": np.int64(pads)}, [np.float32(expected)])


def test_draws_have_their_distributions(models):
    nodes = [
        models.node("RandomNormal", "", "a", shape=[4000], mean=2.0, scale=3.0),
        models.node("RandomUniformLike", "a", "b", low=1.0, high=2.0, dtype=11),
        models.node("Multinomial", "x", "c", sample_size=4000),
    ]
    models.write(nodes, {"x": [1, 2]}, outputs="a b c")
    a, b, c = models.imported({"x": np.log(np.float32([[1, 3]]))})
    assert (a.dtype, b.dtype, c.dtype, c.shape) == ("float32", "float64", "int32", (1, 4000))
    np.testing.assert_allclose([a.mean(), a.std(), b.min(), b.max(), c.mean()], [2, 3, 1, 2, 0.75], rtol=0.15)
