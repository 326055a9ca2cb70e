"""Graphs with sparse inputs, and what their Executors hold. To record MXNet's answers:

$MXNET_PYTHON tests/sparse/graphs.py
"""

import itertools
import json
import os
import pathlib

import numpy as np

GOLDEN = pathlib.Path(__file__).with_name("graphs.json")
STYPES = {"d": "default", "r": "row_sparse", "c": "csr"}
VALUES = [np.float32([[0, 0.5, 0], [0, 0, 0], [0.2, 0, 0.7]]), np.float32([[0, 0, 0], [0.3, 0, 0], [0.9, 0.4, 0]])]

_UNARY = "abs arcsin arctanh cbrt ceil degrees expm1 log1p negative relu round sign sin sqrt square tan tanh trunc"
ONE = {
    name: lambda S, x, name=name: getattr(S, name)(x)
    for name in f"{_UNARY} exp sigmoid cos identity BlockGrad make_loss zeros_like ones_like transpose norm".split()
} | {
    "itself": lambda S, x: x,
    "times": lambda S, x: x * 2,
    "over": lambda S, x: x / 2,
    "plus": lambda S, x: x + 1,
    "plus 0": lambda S, x: x + 0,
    "minus": lambda S, x: x - 1,
    "greater": lambda S, x: x > 0.3,
    "lesser": lambda S, x: x < 0.3,
    "clip": lambda S, x: S.clip(x, -1, 0.3),
    "clip above 0": lambda S, x: S.clip(x, 0.1, 0.3),
    "quadratic": lambda S, x: S.contrib.quadratic(x, a=1, b=2),
    "quadratic with c": lambda S, x: S.contrib.quadratic(x, a=1, c=2),
    "cast": lambda S, x: S.cast(x, "float64"),
    "sum": lambda S, x: S.sum(x, axis=1),
    "mean": lambda S, x: S.mean(x, axis=0),
    "square sum": lambda S, x: S._internal._square_sum(x, axis=1),
    "square sum, kept": lambda S, x: S._internal._square_sum(x, axis=1, keepdims=True),
    "slice": lambda S, x: S.slice(x, begin=(1,), end=(3,)),
    "take": lambda S, x: S.take(x, S.arange(2)),
    "retain": lambda S, x: S.sparse.retain(x, S.arange(2)) + 1,
    "embedding": lambda S, x: S.Embedding(S.arange(2), x, 3, 3, sparse_grad=True),
    "twice": lambda S, x: S.square(x) + S.abs(x),
    "chain": lambda S, x: S.sqrt(S.abs(-x) * 2),
    "sparse and dense": lambda S, x: S.Group([x * 2, x + 1]),
    "loss": lambda S, x: S.make_loss(S.square(x) * 2),
    "summed": lambda S, x: S.sum(x * 2),
    **{f"to {stype}": lambda S, x, stype=stype: S.cast_storage(x, stype) * 2 for stype in STYPES.values()},
}
TWO = {
    name: lambda S, x, y, name=name: getattr(S, name)(x, y)
    for name in ["elemwise_add", "elemwise_sub", "elemwise_mul", "add_n", "broadcast_add", "broadcast_mul", "dot"]
} | {
    "divide": lambda S, x, y: S.broadcast_div(x, y + 1),
    "concat": lambda S, x, y: S.concat(x, y, dim=0),
    "concat across": lambda S, x, y: S.concat(x, y, dim=1),
    "dot, first transposed": lambda S, x, y: S.dot(x, y, transpose_a=True),
    "dot, second transposed": lambda S, x, y: S.dot(x, y, transpose_b=True),
    **{f"dot to {to}": lambda S, x, y, to=to: S.dot(x, y, forward_stype=to) for to in STYPES.values()},
    "fully connected": lambda S, x, y: S.FullyConnected(x, y, num_hidden=3, no_bias=True),
    "regression": lambda S, x, y: S.LinearRegressionOutput(x, y),
    "weight scaled first": lambda S, x, y: S.dot(x, y * 2),
}
CASES = {
    f"{name}: {''.join(kinds)}": (graph, kinds)
    for count, graphs in ((1, ONE), (2, TWO))
    for name, graph in graphs.items()
    for kinds in itertools.product(STYPES, repeat=count)
}


def observe(mx, graph, kinds):
    """The storage types at once after binding, and the values after a pass each way."""
    variables = [mx.sym.var(name, stype=STYPES[kind]) for name, kind in zip("xy", kinds, strict=False)]
    bound = graph(mx.sym, *variables).simple_bind(mx.cpu(), **{variable.name: (3, 3) for variable in variables})
    arrays = [*bound.outputs, *bound.grad_arrays]
    stypes = " ".join(array.stype for array in arrays)
    for array, values in zip(bound.arg_arrays, VALUES, strict=False):
        mx.nd.array(values).tostype(array.stype).copyto(array)
    bound.forward(is_train=True)
    bound.backward([mx.nd.ones(output.shape, dtype=output.dtype) for output in bound.outputs])
    return [stypes, [round(float(output.asnumpy().sum()), 4) for output in arrays[: len(bound.outputs)]]]


def _recorded(mx, case):
    """In a process of its own, as MXNet crashes on some."""
    reading, writing = os.pipe()
    if not os.fork():
        try:
            os.write(writing, json.dumps(observe(mx, *case)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.wait()
    with open(reading) as pipe:
        return json.loads(pipe.read() or "null")


if __name__ == "__main__":
    import mxnet

    answers = {name: _recorded(mxnet, case) for name, case in CASES.items()}
    lines = (f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items() if answer)
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
