"""Blocks that are written with mx.np."""

import numpy
import pytest

import regluon as mx
from helpers import Lambda
from regluon import np, npx

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnx")

UNARY = """sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh degrees radians reciprocal ceil floor trunc fix rint negative sign abs square logical_not copy"""
BINARY = """add subtract multiply true_divide mod power maximum minimum hypot
    equal not_equal greater greater_equal less less_equal"""


def functions(names):
    return [getattr(np, name) for name in names.split()]


def write_through_a_view(x, n):
    y = x * 2
    row = y[0]
    row[1] = n[0]
    y[y > 1] = 0
    return [y, row, y[1, 1], x[x > 0], x[:, n > 1]]


BODIES = {
    "unary": lambda x, n: [f(y) for f in functions(UNARY) for y in (x, n)],
    "binary": lambda x, n: [
        f(*pair) for f in functions(BINARY) for pair in ((x, n), (n, n), (x, 2), (1.5, n), (n, 2), (x.shape[0], x))
    ],
    "logic": lambda x, n: [
        (x > 0) & (n > 1),
        (x > 0) | (n > 1),
        (x > 0) ^ (n > 1),
        np.where(x > 0, x, n),
        np.where(x > 0, 2, x),
        np.where(x > 0, n, 0.5),
        np.where(x > 0, 1, 2),
        np.clip(n, 1.5, 2),
        np.all(x > -0.9, axis=0),
        np.any(x > 0.9),
    ],
    "reductions": lambda x, n: [
        *(
            f(y, axis=axis)
            for f in functions("sum prod max min mean var std")
            for y in (x, n)
            for axis in (None, -1, ())
        ),
        *(f(x, axis=axis) for f in functions("argmax argmin sort argsort cumsum") for axis in (None, 0)),
        np.var(x, axis=0, ddof=1, keepdims=True),
        (x > 0).sum(),
        x.sum() * x.max(),
    ],
    "shapes": lambda x, n: [
        x.T,
        x.reshape(-1, x.shape[0]),
        np.expand_dims(x, 1).squeeze(1),
        np.swapaxes(x, 0, 1),
        np.tile(x, (2, 1, 2)),
        np.repeat(x, 2, axis=1),
        np.diag(n),
        np.tril(x, 1),
        np.flip(x, 1),
        np.flip(x),
        np.stack([x[0], n], 1),
        np.concatenate([x, n[None]]),
        np.concatenate([x, n], axis=None),
        *np.split(x, [1], axis=1),
        np.broadcast_to(n, (2, *x.shape)),
        npx.reshape(x, (-2, -6, -1, 2)),
        npx.reshape(x[None], (-3, -5)),
        npx.reshape(x, (-4, 1), reverse=False),
    ],
    "creation": lambda x, n: [
        np.zeros(x.shape),
        np.ones(()),
        np.full(x.shape, 3.0),
        np.ones_like(n),
        np.arange(x.shape[1]),
        np.linspace(0, 1, 4),
        np.array([1, 2]) * x[0, 0],
    ],
    "products": lambda x, n: [
        x @ x.T,
        np.matmul(x.T, x[:, 0]),
        np.dot(x, n),
        np.dot(n, n),
        np.dot(x.T, np.stack([x, x])),
        np.dot(x, x[0, 0]),
        np.einsum("ij,kj->ik", x, x),
        npx.softmax(npx.relu(x)),
    ],
    "brackets": write_through_a_view,
}


def inputs(rows, columns):
    rng = numpy.random.RandomState(rows)
    return np.array(rng.uniform(-1, 1, (rows, columns))), np.array(rng.randint(1, 4, columns), dtype="int32")


@pytest.mark.filterwarnings("ignore:ONNX Runtime has no float64")
@pytest.mark.parametrize("name", BODIES)
def test_it_matches_at_another_size(name, tmp_path):
    block = Lambda(lambda F, x, n: BODIES[name](x, n))
    session = onnxruntime.InferenceSession(mx.onnx.export_block(block, tmp_path / "model.onnx", *inputs(3, 4)))
    x, n = inputs(5, 6)
    outputs = session.run(None, {"data0": x.asnumpy(), "data1": n.asnumpy()})
    for position, (actual, expected) in enumerate(zip(outputs, block(x, n), strict=True)):
        assert (position, actual.shape, actual.dtype) == (position, expected.shape, expected.dtype)
        numpy.testing.assert_allclose(actual, expected.asnumpy(), rtol=1e-4, atol=1e-5, err_msg=f"output {position}")
