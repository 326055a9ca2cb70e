"""Blocks whose exports must follow the input's size. The input has shape (batch, 3, height, width).

`python export_cases.py PYTHON` also runs each export in the real MXNet, which PYTHON must have.
"""

import subprocess
import sys
import tempfile

import numpy as np

SHAPES = (2, 3, 4, 6), (5, 3, 7, 4)


def assigned(F, x):
    y = x * 2
    y[:, 0] = 7
    y[0, 1:] = x[1, 0]
    y += 1
    return y


def resized(F, x, height, width):
    return F.contrib.BilinearResize2D(x, height=height, width=width)


def running_sum(F, x):
    scale = F.sigmoid(x.sum(axis=0))

    def turn(rows, states):
        total = states[0] * scale + rows[0] / rows[0].shape[1]
        inner, _ = F.contrib.foreach(lambda row, _: (row + total[0], []), rows[0], [])
        return [total, inner], [total, rows[0]]  # neither the second row nor the second state is read

    outputs, states = F.contrib.foreach(turn, [x, x], [F.zeros_like(scale), scale])
    return *outputs, *states


def halving(F, x):
    step, big = (lambda n, y: (y.sum(axis=0), [n + 1, y / 2])), (lambda n, y: y.abs().max() > 0.2)
    output, states = F.contrib.while_loop(big, step, [F.zeros(1), x + 1], max_iterations=6)
    return output[:3], *states  # MXNet does not fill the rows past the last turn


CASES = {
    "foreach": running_sum,
    "while_loop": halving,
    "cond": lambda F, x: F.contrib.cond(F.ones_like(x).sum() > 200, lambda: (x, x * 2), lambda: (-x, x.exp())),
    "doubling": lambda F, x: resized(F, F.relu(x), x.shape[2] * 2, 2 * x.shape[3]),
    "odd resize": lambda F, x: resized(F, x, 2 * x.shape[2] + 1, (x.shape[3] - 1) // 2 + x.shape[2]),
    "one fixed side": lambda F, x: resized(F, x, 5, x.shape[3]),
    "zeros and ones": lambda F, x: F.concat(F.zeros(x.shape), F.ones((x.shape[0], 1, *x.shape[2:])), x),
    "open batch": lambda F, x: F.concat(x.flatten(), F.full((0, 2), 3)),
    "noise": lambda F, x: x + (F.random.uniform(2, 3, shape=(x.shape[0], 3, 1, 1)) + F.random_uniform() >= 2),
    "mean by hand": lambda F, x: x.sum(axis=(2, 3)) / (x.shape[2] * x.shape[3]) + 1 / np.sqrt(x.shape[0]),
    "flatten": lambda F, x: F.Pooling(x, kernel=(2, 2)).reshape(x.shape[0], -1),
    "reshape": lambda F, x: x.reshape(x.shape[0] * 3, x.shape[3], x.shape[2]),
    "join axes": lambda F, x: (x.reshape(-1, x.shape[3]), x.reshape(x.shape[0] * x.shape[1], -1), x[:, :1].squeeze(1)),
    "positions": lambda F, x: x + F.arange(x.shape[3]),
    "broadcast": lambda F, x: x.mean(axis=(2, 3), keepdims=True).broadcast_to(x.shape),
    "rows": lambda F, x: (x[0], x[-1, 1], x[0, 0, 0, 0], x[1:, None, ..., ::-1], x[:, :, -2:, 1::2], x[...]),
    "crop": lambda F, x: resized(F, x, 20, 20)[:, :, : x.shape[2], : x.shape[3]],
    "index arrays": lambda F, x: (x[[1, 0, -1]], x[:, [0, 2], [1, -1]], x[0, :, [1, 2]], x[[0, 1], :, :, [[1], [2]]]),
    "assignment": assigned,
    "literal": lambda F, x: x * F.array([1, 2, 3]).reshape(1, 3, 1, 1),
    "logsumexp": lambda F, x: (F.logsumexp(x * 100, axis=(1, 3)), x.logsumexp(axis=0, keepdims=True), F.logsumexp(x)),
    "copies": lambda F, x: (x, x.detach().copy(), x.astype("float64").T),
}


def data(mx, shape):
    return mx.nd.array(np.random.RandomState(0).uniform(-1, 1, shape))


def listed(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def write_all(folder):
    import regluon as mx

    for name, body in CASES.items():
        block = mx.gluon.nn.HybridLambda(body)
        block.hybridize()
        block(data(mx, SHAPES[0]))
        block.export(f"{folder}/{name}")
        mx.nd.save(f"{folder}/{name}.expected", [y for shape in SHAPES for y in listed(block(data(mx, shape)))])


def check_all(folder):
    import mxnet as mx

    for name in CASES:
        block = mx.gluon.SymbolBlock.imports(f"{folder}/{name}-symbol.json", "data", f"{folder}/{name}-0000.params")
        outputs = [y for shape in SHAPES for y in listed(block(data(mx, shape)))]
        for got, expected in zip(outputs, mx.nd.load(f"{folder}/{name}.expected"), strict=True):
            assert got.shape == expected.shape, name
            np.testing.assert_allclose(got.asnumpy(), expected.asnumpy(), rtol=1e-4, atol=1e-5, err_msg=name)
    print(f"{len(CASES)} exports give the same answers in MXNet, at two sizes")


if __name__ == "__main__":
    if sys.argv[1] == "--check":
        check_all(sys.argv[2])
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_all(folder)
            sys.exit(subprocess.call([sys.argv[1], "-W", "ignore", __file__, "--check", folder]))
