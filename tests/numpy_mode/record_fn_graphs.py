"""Records the graph that MXNet 1.9.1 builds for calls in `fn_cases.py`, and what it computes for them on arrays.

Run it with a Python that has MXNet: python tests/numpy_mode/record_fn_graphs.py

A call is left out, and printed, if MXNet fails or NumPy gives other values: those are differences that the docs list.
"""

import json
import warnings
import zlib
from pathlib import Path

import numpy

GOLDEN = Path(__file__).with_name("fn_graphs.json.z")
OWN_CONVENTION = ("linalg.svd", "linalg.eig", "percentile", "quantile")

# Samplers, on x = [1, 2] and y = [3, 4]. Only the graph, the shape and the dtype can be compared.
SAMPLERS = {
    "uniform": lambda random, x, y: random.uniform(x, 9.0, (3, 2)),
    "uniform/numbers": lambda random, x, y: random.uniform(),
    "normal": lambda random, x, y: random.normal(x, y),
    "normal/right": lambda random, x, y: random.normal(0, y, dtype="float64"),
    "lognormal": lambda random, x, y: random.lognormal(size=3),
    "randint": lambda random, x, y: random.randint(5, size=(2,)),
    "choice": lambda random, x, y: random.choice(x, 2, False, y / 7),
    "choice/number": lambda random, x, y: random.choice(2, (3, 1), p=y / 7),
    "gamma": lambda random, x, y: random.gamma(x, 2.0),
    "beta": lambda random, x, y: random.beta(1.0, 2.0, (2,)),
    "chisquare": lambda random, x, y: random.chisquare(2.0, 4),
    "exponential": lambda random, x, y: random.exponential(x),
    "gumbel": lambda random, x, y: random.gumbel(1.0, y),
    "logistic": lambda random, x, y: random.logistic(x, size=(4, 2)),
    "multivariate_normal": lambda random, x, y: random.multivariate_normal(
        x, y.reshape(2, 1) * y + 1e-3 * (y.reshape(2, 1) == y).astype("float32"), (3,)
    ),
    "pareto": lambda random, x, y: random.pareto(2.0, 3),
    "power": lambda random, x, y: random.power(x),
    "rayleigh": lambda random, x, y: random.rayleigh(x, (1, 2)),
    "weibull": lambda random, x, y: random.weibull(y),
}


def plain(array):
    values = array.asnumpy() if hasattr(array, "asnumpy") else numpy.asarray(array)
    return [values.dtype.name, values.shape, values.ravel().tolist()]


def observed(mx, compute, inputs):
    """`compute(np, inputs)` on arrays and, if it can be, on symbols."""
    record = {"inputs": list(map(plain, inputs))}
    record["outputs"] = list(map(plain, compute(mx.np, [mx.np.array(x, x.dtype) for x in inputs])))
    try:
        outputs = compute(mx.sym.np, [mx.sym.var(f"x{at}").as_np_ndarray() for at in range(len(inputs))])
        record["graph"] = json.loads(mx.sym.Group([x.as_nd_ndarray() for x in outputs]).tojson())
    except Exception:
        record["graph"] = None
    return record


def agrees(name, record, drawn):
    expected = called(function(numpy, name), drawn, inputs_of(drawn))
    return len(expected) == len(record["outputs"]) and all(
        numpy.shape(x) == shape and numpy.allclose(numpy.ravel(x), values, 1e-4, 1e-4, equal_nan=True)
        for x, (_, shape, values) in zip(expected, record["outputs"], strict=True)
    )


def records(mx):
    for name, case in CASES.items():
        for seed in range(3):
            drawn = case(Draw(name, seed, "float32", tame=True))
            try:
                record = observed(mx, lambda np, xs, n=name, d=drawn: called(function(np, n), d, xs), inputs_of(drawn))
                if name.startswith(OWN_CONVENTION) or agrees(name, record, drawn):
                    yield f"{name}:{seed}", record
                else:
                    print(name, seed, "differs from NumPy")
            except Exception as error:
                print(name, seed, type(error).__name__)
    parameters = [numpy.array([1, 2], "float32"), numpy.array([3, 4], "float32")]
    for name, draw in SAMPLERS.items():
        yield f"random.{name}:0", observed(mx, lambda np, xs, draw=draw: [draw(np.random, *xs)], parameters)


if __name__ == "__main__":
    import mxnet
    from fn_cases import CASES, Draw, called, function, inputs_of

    warnings.simplefilter("ignore")
    mxnet.npx.set_np()
    GOLDEN.write_bytes(zlib.compress(json.dumps(dict(records(mxnet))).encode(), 9))
