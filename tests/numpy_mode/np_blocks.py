"""Small hybrid blocks in NumPy mode, written once for regluon and for MXNet 1.9.1.

Run by MXNet's interpreter, this file records its answers and its exports in np_blocks.json. Given a folder of
regluon's exports instead, as `test_np_blocks.py` leaves under `--basetemp`, it checks that MXNet computes the same.
"""

import json
import pathlib
import sys

import numpy as onp

GOLDEN = pathlib.Path(__file__).with_suffix(".json")


def floats(*shape, seed=0):
    return onp.random.RandomState(seed + len(shape)).uniform(0.1, 1, shape).round(2).astype("float32")


def ints(*values):
    return onp.array(values, "int32")


X, IMAGE, LENGTHS = floats(2, 3), floats(1, 2, 4, 4), onp.array([1, 3], "float32")
BOXES = onp.array([[[0.1, 0.1, 0.5, 0.5], [0.4, 0.4, 0.9, 0.9]]], "float32")

# A name, the function of (F, *inputs), and the inputs.
FUNCTIONS = {
    "signs": (lambda F, x, y: (2 - x) * y / (x + 1) ** 2 + 3 % y - 1 / y + 2**x, X, floats(3)),
    "mixed": (lambda F, x, n: (x * n, n / 2, n + 1, (x > 0.5) * x, x >= x), X, ints(1, 2, 3)),
    "brackets": (lambda F, x: (x[1], x[1, 2], x[:, ::2], x[0, 1:]), X),
    "no_axes": (lambda F, x: (x.sum() * 2, x.sum().reshape(1, 1), x.sum().astype("float64")), X),
    "joined": (lambda F, x: F.np.concatenate([x, F.np.zeros((1, 3))]).sum(1, keepdims=True), X),
    "unary": (lambda F, x: [getattr(F.npx, f)(x) for f in "relu sigmoid erf erfinv gamma gammaln".split()], X - 0.05),  # noqa: SIM905
    "activations": (
        lambda F, x: (F.npx.activation(x, "softrelu"), F.npx.leaky_relu(x), F.npx.smooth_l1(x, 2)),
        X - 0.5,
    ),
    "softmax": (lambda F, x, n: (F.npx.softmax(x, n, use_length=True), F.npx.log_softmax(x, axis=0)), X, ints(1, 2)),
    "reshape": (
        lambda F, x: (
            [F.npx.reshape(x, s) for s in [(-3, -5, -2), (-2, -2, -6, 2, -1, -4), -1]]
            + [F.npx.reshape(x, (-1, -2), reverse=True), F.npx.batch_flatten(x)]
        ),
        IMAGE,
    ),
    "like": (lambda F, x, y: (F.npx.reshape_like(x, y), F.npx.arange_like(x, axis=1), F.npx.shape_array(x)), X, X.T),
    "choosing": (
        lambda F, x, n: (F.npx.pick(x, n), F.npx.one_hot(n, 3), F.npx.topk(x, k=2), F.npx.embedding(n, x, 2, 3)),
        X,
        ints(1, 0),
    ),
    "gather": (lambda F, x, n: (F.npx.gather_nd(x, n), F.npx.slice(x, (0, 1), (2, 2))), X, ints([1, 0], [1, 1])),
    "masked": (lambda F, x, n: F.npx.sequence_mask(x, n, True, value=-1, axis=1), X, LENGTHS),
    "nonzero": (lambda F, x: F.npx.nonzero(x > 0.5), X),
    "checked": (lambda F, x: F.npx.constraint_check(x > 0, "negative") * x, X),
    "products": (lambda F, x: F.npx.batch_dot(x, x, transpose_b=True), floats(2, 2, 3)),
    "cast": (lambda F, x: (F.npx.cast(x * 9, "int32"), F.npx.dropout(x, 0.5)), X),
    "regions": (lambda F, x, r: F.npx.roi_pooling(x, r, (2, 2), 1), IMAGE, onp.array([[0, 0, 0, 3, 2]], "float32")),
    "priors": (lambda F, x: F.npx.multibox_prior(x, sizes=(0.5,), ratios=(1, 2)), floats(1, 1, 2, 1)),
    "targets": (
        lambda F, a, label, p: list(F.npx.multibox_target(a, label, p)),
        BOXES,
        onp.array([[[0, 0.1, 0.1, 0.6, 0.5]]], "float32"),
        floats(1, 2, 2),
    ),
    "images": (lambda F, x: F.npx.image.normalize(F.npx.image.to_tensor(x), 0.1, 0.5), floats(2, 2, 3) * 255),
    "certain": (lambda F, x: F.npx.random.bernoulli(x * 0 + 1, *[None] * 5) + F.npx.random.uniform_n(x, x, (2,)), X),
}


def inside(gluon, layer):
    """A block that gives a recurrent layer its first states."""
    outer = gluon.nn.HybridLambda(lambda F, x: layer(x, [F.np.zeros((2, 1, 2))] * 2)[0])
    outer.register_child(layer)
    return outer


# A name, the function of gluon that makes the block, and the inputs.
LAYERS = {
    "dense": (lambda g: g.nn.Dense(2, "tanh"), X),
    "convolution": (lambda g: g.nn.Conv2D(1, 3), IMAGE),
    "deconvolution": (lambda g: g.nn.Conv2DTranspose(1, 2), IMAGE),
    "pooling": (lambda g: g.nn.MaxPool2D(), IMAGE),
    "batch_norm": (lambda g: g.nn.BatchNorm(), X),
    "layer_norm": (lambda g: g.nn.LayerNorm(), X),
    "embedding": (lambda g: g.nn.Embedding(3, 2), ints(2, 0)),
    "lstm": (lambda g: inside(g, g.rnn.LSTM(2, bidirectional=True)), floats(2, 1, 3)),
    "l2": (lambda g: g.loss.L2Loss(), X, ints([1, 0, 1], [0, 0, 2]), ints([1], [2])),
    "l1": (lambda g: g.loss.L1Loss(), floats(3), floats(3, seed=1)),
    "cross_entropy": (lambda g: g.loss.SoftmaxCELoss(), X, ints(2, 0)),
    "binary": (lambda g: g.loss.SigmoidBCELoss(), X, floats(2, 3, seed=1)),
}
CASES = FUNCTIONS | LAYERS


def build(mx, name):
    """The block, with weights that follow from their shapes, and its inputs."""
    make, *inputs = CASES[name]
    block = make(mx.gluon) if name in LAYERS else mx.gluon.nn.HybridLambda(make)
    arrays = [mx.np.array(onp.ascontiguousarray(x)) for x in inputs]
    block.initialize()
    block(*arrays)
    for param in block.collect_params().values():
        param.set_data(mx.np.array(floats(*param.shape)))
    return block, arrays


def described(outputs):
    arrays = [x.asnumpy() for x in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]
    return [{"shape": list(x.shape), "dtype": x.dtype.name, "values": x.ravel().tolist()} for x in arrays]


def check(outputs, expected):
    for got, wanted in zip(described(outputs), expected, strict=True):
        assert (got["shape"], got["dtype"]) == (wanted["shape"], wanted["dtype"])
        onp.testing.assert_allclose(got["values"], wanted["values"], rtol=1e-4, atol=1e-5)


def imported(mx, prefix, count):
    names = [f"data{n}" for n in range(count)] if count > 1 else ["data"]
    weights = pathlib.Path(f"{prefix}-0000.params")
    has_arrays = weights.stat().st_size > 32
    return mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", names, str(weights) if has_arrays else None)


def record(mx, folder):
    golden = {}
    for name in CASES:
        block, arrays = build(mx, name)
        outputs = described(block(*arrays))
        block.hybridize()
        block(*arrays)
        block.export(f"{folder}/{name}")
        graph = json.loads(pathlib.Path(f"{folder}/{name}-symbol.json").read_text())
        weights = pathlib.Path(f"{folder}/{name}-0000.params").read_bytes().hex()
        golden[name] = {"outputs": outputs, "graph": graph, "weights": weights}
    GOLDEN.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(case)}' for name, case in golden.items()) + "\n}\n")


def check_exports(mx, folder):
    for file in sorted(pathlib.Path(folder).glob("*[0-9]/*-check.json")):
        case = json.loads(file.read_text())
        arrays = [mx.np.array(x["values"], x["dtype"]).reshape(*x["shape"]) for x in case["inputs"]]
        check(imported(mx, str(file).removesuffix("-check.json"), len(arrays))(*arrays), case["outputs"])
        print("agrees:", file.name)


if __name__ == "__main__":
    import tempfile

    import mxnet

    mxnet.npx.set_np()
    with tempfile.TemporaryDirectory() as scratch:
        check_exports(mxnet, sys.argv[1]) if sys.argv[1:] else record(mxnet, scratch)
