"""The table of operator cases. It needs only NumPy, so the real MXNet's interpreter can import it too.

A file under cases/ gives each operator a function that draws one call at random. The first few draws
are the test cases, with MXNet's answers kept under golden/; `make fuzz-reference` compares many more.
"""

import dataclasses
import functools
import importlib
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
FAMILIES = sorted(path.stem for path in (HERE / "cases").glob("*.py"))
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-5}
FLOATS = ("float32", "float32", "float64", "float16")
NUMBERS = (*FLOATS, "int32", "int64", "uint8", "int8")


@dataclasses.dataclass
class Case:
    function: str  # below mx.nd, such as "contrib.box_iou"
    inputs: list  # NumPy arrays; None skips an optional input
    attrs: dict = dataclasses.field(default_factory=dict)
    grad: object = True  # True: every floating-point input; or a tuple of positions; or False
    train: bool = False
    slack: float = 1.0  # multiplies the tolerance
    numeric: str = ""  # why MXNet's gradient is no yardstick here; finite differences then take its place
    symbolic: bool = True  # False where the function exists only in mx.nd, or writes to its inputs
    oracle: object = None  # for an operator that MXNet lacks: a NumPy function of the same inputs and attributes

    def __post_init__(self):
        if self.oracle:
            self.numeric = "MXNet has no such operator"

    def __str__(self):
        shown = ["None" if x is None else f"{x.dtype}{list(x.shape)}" for x in self.inputs]
        shown += [f"{name}={value!r}" for name, value in self.attrs.items()]
        return f"{self.function}({', '.join(shown)}){' in train mode' * self.train}"

    @property
    def arrays(self):
        return [x for x in self.inputs if x is not None]

    @property
    def differentiated(self):
        """Positions among `arrays`."""
        given = [position for position, x in enumerate(self.inputs) if x is not None]
        wanted = given if self.grad is True else self.grad or ()
        return [given.index(position) for position in wanted if self.inputs[position].dtype.kind == "f"]

    @property
    def checksum(self):
        """Shows when a recording no longer belongs to its case."""
        return zlib.crc32(str(self).encode())

    def call(self, F, *arrays):
        remaining = iter(arrays)
        inputs = [None if x is None else next(remaining) for x in self.inputs]
        return functools.reduce(getattr, self.function.split("."), F)(*inputs, **self.attrs)


_DRAWS = {}


def draws(*functions, count=3):
    """Register `draw(rng, function) -> Case` for some functions. `count` of its draws become test cases."""

    def register(draw):
        family = _DRAWS.setdefault(draw.__module__.rpartition(".")[2], {})
        for function in functions:
            family[function] = (draw, count)
        return draw

    return register


def functions_of(family):
    importlib.import_module(f"ops.cases.{family}")
    return _DRAWS[family]


def draw_case(family, function, number):
    rng = np.random.RandomState(zlib.crc32(f"{function}/{number}".encode()))
    return functions_of(family)[function][0](rng, function)


def case_ids(family):
    return [(function, number) for function, (_, count) in functions_of(family).items() for number in range(count)]


# What the draws are made of.


def one_of(rng, *options):
    return options[rng.randint(len(options))]


def integer(rng, low, high):
    """From low to high, both included."""
    return int(rng.randint(low, high + 1))


def some_shape(rng, ranks=(1, 4), sizes=(1, 4)):
    return tuple(integer(rng, *sizes) for _ in range(integer(rng, *ranks)))


def values(rng, shape, dtype="float32", low=-2.0, high=2.0):
    if np.dtype(dtype).kind == "f":
        return rng.uniform(low, high, shape).astype(dtype)
    low = max(low, 0) if np.dtype(dtype).kind in "ub" else low
    return rng.randint(int(np.ceil(low)), int(np.floor(high)) + 1, shape).astype(dtype)


def with_ties(rng, shape, dtype="float32", low=-2.0, high=2.0):
    """Multiples of a half, which land on kinks and on each other."""
    return (np.round(values(rng, shape, dtype, low, high).astype("float64") * 2) / 2 + 0.0).astype(dtype)


# Running a case, on regluon or on MXNet.


def head_gradient(output):
    return np.random.RandomState(output.size).uniform(0.5, 1.5, output.shape).astype(output.dtype)


def run(mx, case, function=None):
    """Every observable result, by name. `function` stands in for the plain call."""
    function = function or functools.partial(case.call, mx.nd)
    arrays = [mx.nd.array(x, dtype=x.dtype) for x in case.arrays]
    for position in case.differentiated:
        arrays[position].attach_grad()
    with (mx.autograd.record if case.differentiated else mx.autograd.pause)(train_mode=case.train):
        outputs = function(*arrays)
    outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    results = {f"output {index}": output.asnumpy() for index, output in enumerate(outputs)}
    if case.differentiated:
        heads = [mx.nd.array(head_gradient(x), dtype=x.dtype) for x in results.values()]
        mx.autograd.backward(outputs, heads, train_mode=case.train)
        results |= {f"gradient {position}": arrays[position].grad.asnumpy() for position in case.differentiated}
    for position, (array, before) in enumerate(zip(arrays, case.arrays, strict=True)):
        if not np.array_equal(after := array.asnumpy(), before, equal_nan=True):
            results[f"input {position} afterwards"] = after
    return results


def by_oracle(case):
    """What stands in for MXNet's answer. It is computed in float64."""
    exact = case.oracle(*(x.astype("float64") for x in case.arrays), **case.attrs)
    return {"output 0": np.atleast_1d(exact).astype(case.arrays[0].dtype)}


def comparable(case, results):
    return {name: x for name, x in results.items() if not (case.numeric and name.startswith("gradient"))}


def difference(case, actual, expected):
    """The first difference between two sets of results, in words; or None."""
    if actual.keys() != expected.keys():
        return f"got {sorted(actual)}, expected {sorted(expected)}"
    for name, want in expected.items():
        got = actual[name]
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{name}: got {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
        close = got == want
        if want.dtype.kind == "f" and want.size:
            tolerance = case.slack * max(TOLERANCES.get(x.dtype.name, 0) for x in (want, *case.arrays))
            got, want = got.astype("float64"), want.astype("float64")
            scale = max(1.0, np.where(np.abs(want) < 1e30, np.abs(want), 0).mean())  # not swayed by fill values
            close = np.isclose(got, want, rtol=tolerance, atol=tolerance * scale / 4, equal_nan=True)
        if not close.all():
            at = tuple(np.argwhere(~close)[0].tolist())
            return f"{name}: got {got[at]} at {at}, expected {want[at]} ({(~close).sum()} of {close.size} differ)"
    return None
