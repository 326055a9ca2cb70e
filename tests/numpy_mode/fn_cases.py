"""Random calls of each function of `mx.np`, valid or not, that NumPy understands too.

A case turns a `Draw` into `(args, kwargs)`. The NumPy arrays among them are the inputs. This file must run under MXNet.
"""

import functools
import zlib

import numpy


class Draw:
    """A seeded source of shapes, arrays and axes. A `tame` one draws no scalar or empty array and no bad argument."""

    def __init__(self, name, seed, dtype="float64", tame=False):
        self.random = numpy.random.RandomState(zlib.crc32(f"{name} {seed}".encode()))
        self.dtype, self.tame = dtype, tame

    def one(self, *choices):
        return choices[self.random.randint(len(choices))]

    def int(self, low, high):
        return int(self.random.randint(low, high + 1))

    def flag(self):
        return self.one(False, True)

    def wrong(self):
        return not self.tame and self.random.rand() < 0.1

    def size(self):
        return self.int(2, 3) if self.tame else self.one(0, 1, 1, 2, 2, 3, 3, 4)

    def shape(self, low=0, high=3):
        rank = self.int(0, 1) if self.wrong() else self.int(max(low, self.tame), high)
        return tuple(self.size() for _ in range(rank))

    def array(self, shape=None, low=-3, high=3):
        shape = self.shape() if shape is None else shape
        values = numpy.asarray(self.random.uniform(low, high, shape))
        return numpy.asarray(values > 0 if self.dtype == "bool" else values, self.dtype)

    def integers(self, shape, low, high, dtype="int64"):
        return numpy.asarray(self.random.randint(low, max(high, low + 1), shape), dtype)

    def special(self):
        values = self.array()
        for value in (numpy.nan, numpy.inf, -numpy.inf, 0) * (values.dtype.kind == "f"):
            values[self.random.rand(*values.shape) < 0.15] = value
        return values

    def like(self, array):
        """An array that broadcasts against another."""
        if self.wrong():
            return self.array()
        return self.array(tuple(self.one(size, size, 1) for size in array.shape[self.int(0, array.ndim) :]))

    def same(self, array):
        return self.array(None if self.wrong() else array.shape)

    def axis(self, rank):
        return self.one(rank + 1, -rank - 2) if self.wrong() or not rank else self.int(-rank, rank - 1)

    def axis_or_none(self, rank):
        return None if self.random.rand() < 0.3 or not rank else self.axis(rank)

    def some_axes(self, rank, count=None):
        chosen = self.random.permutation(rank)[: self.int(self.tame, rank) if count is None else count]
        return tuple(int(axis) - rank * self.flag() for axis in chosen) + (self.axis(rank),) * self.wrong()

    def axes(self, rank):
        return self.some_axes(rank) if self.flag() else self.axis_or_none(rank)

    def matrices(self, square=True):
        side = self.int(2, 3) if self.tame else self.int(1, 3)
        rows, columns = side, side + (self.wrong() if square else self.int(0, 1))
        batch = tuple(self.size() for _ in range(self.int(0, 1)))
        return (self.array((*batch, rows, columns)) + 10 * numpy.eye(rows, columns)).astype(self.dtype)

    def positive_definite(self):
        factor = self.matrices()
        return (factor @ factor.swapaxes(-1, -2) * (-1 if self.wrong() else 1)).astype(self.dtype)


CASES = {}  # by the function's name, which may be followed by a word for the variant


def call(*args, **kwargs):
    return args, kwargs


def case(names, draw=None):
    def register(draw):
        CASES.update(dict.fromkeys(names.split(), draw))

    return register(draw) if draw else register


def on_array(names, rest=lambda d, a: {}, low=0, high=3):
    """Cases of one array and some keywords."""
    case(names, lambda d: call(a := d.array(d.shape(low, high)), **rest(d, a)))


def by_position(names, rest, low=0, high=3):
    case(names, lambda d: call(a := d.array(d.shape(low, high)), *rest(d, a)))


on_array("""abs absolute fabs sign negative positive square cbrt exp expm1 sin cos tan arctan sinh cosh tanh arcsinh
    degrees rad2deg radians deg2rad ceil floor trunc fix rint logical_not copy ravel zeros_like ones_like nonzero
    atleast_1d atleast_2d atleast_3d flipud fliplr""")
case("sqrt log log2 log10 log1p arccosh reciprocal", lambda d: call(d.array(low=1.1, high=5)))
case("arcsin arccos arctanh", lambda d: call(d.array(low=-0.9, high=0.9)))
case("isnan isinf isposinf isneginf isfinite nan_to_num/default", lambda d: call(d.special()))
case("nan_to_num", lambda d: call(d.special(), nan=1.5, posinf=9.0, neginf=-9.0))
case("invert bitwise_not", lambda d: call(d.integers(d.shape(), -9, 9, "int32")))
on_array("around round", lambda d, a: {"decimals": d.int(-1, 2)})
by_position("maximum minimum hypot arctan2 copysign", lambda d, a: (d.like(a),))
by_position("maximum/number minimum/number hypot/number arctan2/number copysign/number", lambda d, a: (d.one(-2, 0.5),))
case("maximum/left minimum/left arctan2/left copysign/left", lambda d: call(d.one(-2, 0.5), d.array()))
by_position("ldexp", lambda d, a: (d.int(-2, 3),))
case("lcm", lambda d: call(a := d.integers(d.shape(), -9, 9), d.one(6, d.integers(a.shape, -9, 9))))
by_position("clip", lambda d, a: d.one((-1, 2), (None, 0.5), (-0.5, None), (1, -1)))
by_position("clip/arrays", lambda d, a: (d.one(None, d.like(a)), d.like(a)))
case("where", lambda d: call(numpy.asarray((a := d.array()) > 0), d.like(a), d.like(a)))
case("where/left", lambda d: call(numpy.asarray((a := d.array()) > 0), 0.5, d.like(a)))
case("where/right", lambda d: call(numpy.asarray((a := d.array()) > 0), d.like(a), 2))
case("where/numbers", lambda d: call(numpy.asarray(d.array() > 0), 0.5, 2))

on_array("sum prod mean max amax min amin all any ptp", lambda d, a: {"axis": d.axes(a.ndim), "keepdims": d.flag()})
on_array("sum/initial", lambda d, a: {"axis": d.axes(a.ndim), "initial": 2, "dtype": "float64"})
on_array("std var", lambda d, a: {"axis": d.axes(a.ndim), "keepdims": d.flag(), "ddof": d.int(0, 1)})
on_array("argmax argmin cumsum", lambda d, a: {"axis": d.axis_or_none(a.ndim)})
on_array("sort argsort", lambda d, a: {"axis": d.axis_or_none(a.ndim)})

on_array("average", lambda d, a: {"axis": d.axes(a.ndim)})
on_array(
    "average/alike", lambda d, a: {"weights": d.array(a.shape, 1, 3), "axis": d.axes(a.ndim), "returned": d.flag()}
)
on_array("average/along", lambda d, a: {"weights": d.array(a.shape[:1], 1, 3), "axis": -a.ndim or None}, low=1)
_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
for _name, _whole in (("percentile", 100), ("quantile", 1)):
    on_array(
        _name,
        lambda d, a, whole=_whole: {
            "q": whole * (2 if d.wrong() else d.one(0, 0.3, 1, numpy.array([0.2, 0.9], "float32"))),
            "axis": d.axis_or_none(a.ndim) if d.flag() else d.some_axes(a.ndim) or None,
            "interpolation": d.one(*_METHODS),
            "keepdims": d.flag(),
        },
    )


@case("unique")
def _unique(d):
    a = d.array(low=0, high=2.4).round()
    flags = {name: d.flag() for name in ("return_index", "return_inverse", "return_counts")}
    return call(numpy.asarray(a, d.dtype), axis=d.axis_or_none(a.ndim), **flags)


case("bincount", lambda d: call(d.integers(d.shape(1, 1) or (2,), -d.wrong(), 5), minlength=d.int(0, 7)))
case("bincount/weights", lambda d: call(d.integers((n := d.size() + 1,), 0, 5), d.array((n + d.wrong(),))))
by_position("histogram", lambda d, a: (d.int(1, 4), (-2.1, 2.4)))
by_position("histogram/edges", lambda d, a: (numpy.array([-2, 0, 1, 3], "float32"),))
by_position("histogram/spanning", lambda d, a: (d.int(1, 4),))

by_position("reshape", lambda d, a: (d.shape() if d.wrong() else d.one(-1, a.shape[::-1], (1, -1)),))
on_array("transpose", lambda d, a: {"axes": d.one(None, d.some_axes(a.ndim, a.ndim))})
by_position("swapaxes", lambda d, a: (d.axis(a.ndim), d.axis(a.ndim)))
by_position("rollaxis", lambda d, a: (d.axis(a.ndim), d.int(-a.ndim, a.ndim)))
by_position("moveaxis", lambda d, a: (d.some_axes(a.ndim, n := d.int(d.tame, a.ndim)), d.some_axes(a.ndim, n)))
by_position("expand_dims", lambda d, a: (d.axis(a.ndim + 1),))
by_position("expand_dims/several", lambda d, a: (d.some_axes(a.ndim + 2, 2)[:2],))
case("squeeze", lambda d: call(d.array((1, *d.shape(), 1)), d.one(None, 0, (0, -1), -1, 0 if d.tame else 1)))
case("atleast_2d/several broadcast_arrays", lambda d: call(a := d.array(), d.like(a)))
case("broadcast_to", lambda d: call(d.like(a := d.array()), a.shape))
case("meshgrid", lambda d: call(*map(d.array, d.shape(1)), indexing=d.one("xy", "ij"), sparse=d.flag()))
by_position("tile", lambda d, a: (d.one(d.size(), d.shape(), -1 if d.wrong() else 1),))
by_position("repeat", lambda d, a: (d.size() - d.wrong(), d.axis_or_none(a.ndim)))
by_position("repeat/each", lambda d, a: ([d.size() for _ in range(a.size + 2 * d.wrong())],), high=2)
by_position("resize", lambda d, a: (d.shape(),))
on_array("flip", lambda d, a: {"axis": d.axes(a.ndim)})
by_position("rot90", lambda d, a: (d.int(-5, 5), d.some_axes(a.ndim, 2)), low=2)
by_position("roll", lambda d, a: (d.int(-5, 5), d.axes(a.ndim) or None), low=1)
by_position("roll/several", lambda d, a: ((1, -2), (d.axis(a.ndim), d.axis(a.ndim))), low=1)
on_array("diag", lambda d, a: {"k": d.int(-1, 1) if d.tame else d.int(-4, 4)}, low=1, high=2)
on_array("diagflat", lambda d, a: {"k": d.int(-2, 2)}, high=2)
on_array("tril", lambda d, a: {"k": d.int(-2, 2)}, low=1)
by_position("diagonal trace", lambda d, a: (d.int(-1, 1), *(*d.some_axes(a.ndim, 2), 0, 1)[:2]), low=2)
case("diag_indices_from", lambda d: call(d.array((n := d.size(), n + d.wrong(), *(n,) * d.flag()))))

case("concatenate", lambda d: call([a := d.array(), d.same(a)], d.axis_or_none(a.ndim)))
case("append", lambda d: call(a := d.array(), d.same(a), d.axis_or_none(a.ndim)))
case("stack", lambda d: call([a := d.array(), d.same(a)], d.axis(a.ndim + 1)))
case("vstack hstack dstack column_stack", lambda d: call([a := d.array(), d.same(a)][: d.int(1, 2)]))


def _cuts(d):
    return d.one(1, 2, 3, [1], [1, 2]) if d.tame else d.one(0, 1, 2, 3, [], [1, 2], [-1], [3, 1, 9])


by_position("split array_split", lambda d, a: (_cuts(d), d.axis(a.ndim)), low=1)
by_position("vsplit hsplit dsplit", lambda d, a: (_cuts(d),), low=2)


def _along(d, a):
    axis = d.axis_or_none(a.ndim)
    return axis, a.size if axis is None or not -a.ndim <= axis < a.ndim else a.shape[axis]


def _place(d, size):
    low, high = -size * (not d.tame), size + 2 * d.wrong()
    return d.one(d.int(low, max(high - 1, low)), slice(d.one(None, 1), None, d.one(1, 2, -1)), d.integers(2, low, high))


@case("take")
def _take(d):
    axis, size = _along(d, a := d.array())
    mode = d.one("raise", "wrap", "clip")
    spare = 2 * (mode != "raise" or d.wrong())
    indices = d.integers(d.shape(0, 2), -(size + spare) * (not d.tame), size + spare)
    return call(a, indices if indices.ndim or d.flag() else int(indices), axis=axis, mode=mode)


case("take/scalar", lambda d: call(d.array((3,)), numpy.array(d.int(0, 2)), axis=0))


@case("delete")
def _delete(d):
    axis, size = _along(d, a := d.array())
    return call(a, _place(d, size), axis)


@case("insert")
def _insert(d):
    axis, size = _along(d, a := d.array())
    return call(a, _place(d, size), d.one(2, d.array((1,)), d.array((1,) if d.tame else None)), axis)


@case("pad")
def _pad(d):
    a = d.array(d.shape(1) or (2,))
    widths = tuple((d.int(0, 2), d.int(0, 1 if d.tame else 5) - d.wrong()) for _ in a.shape)
    mode = d.one("constant", "edge", "reflect", "symmetric", "maximum", "minimum", "constant" if d.tame else "wrap")
    options = {"constant_values": 2} if mode == "constant" and not d.tame else {}
    return call(a, widths if d.tame else d.one(widths, widths[0], 1), mode, **options)


by_position("diff", lambda d, a: (d.int(1, 1) if d.tame else d.int(-d.wrong(), 3), d.axis(a.ndim)), low=1)
on_array("diff/ends", lambda d, a: {"prepend": d.one(1, d.same(a)), "append": d.one(2, d.array(()))}, low=1)
by_position("ediff1d", lambda d, a: (d.one(None, 1, d.array()), d.one(None, 2, d.array())))
case("unravel_index", lambda d: call(d.integers(d.shape(1) or (1,), -d.wrong(), 12 + 9 * d.wrong()), (3, 4)))


@case("dot matmul inner")
def _product(d):
    size = d.size()
    a, b = ((*d.one((), (size,), (1, size), (size, size)), size + d.wrong()) for _ in "ab")
    return call(d.array(() if d.wrong() else a), d.array(b))


case("dot/oblong matmul/oblong", lambda d: call(d.array((*d.shape(0, 1), n := d.size())), d.array((n, d.size()))))
case("outer", lambda d: call(d.array(), d.array()))
case("vdot", lambda d: call(a := d.array(), d.same(a)))
by_position("tensordot", lambda d, a: (d.array((*a.shape[a.ndim - (n := d.int(0, a.ndim)) :], d.size())), n))
by_position("tensordot/lists", lambda d, a: (d.same(a), (d.some_axes(a.ndim)[: a.ndim],) * 2))
case("polyval", lambda d: call(d.array((d.size(),)), d.array()))


@case("einsum")
def _einsum(d):
    text = d.one("ij,jk", "ij->ji", "ii", "ii->i", "bij,bjk->bik", "i,i,i", "...i,...i->...", "ij,k->kj", "ba")
    sizes = {letter: d.size() for letter in "abijk."}
    terms = text.split("->")[0].replace("...", ".").split(",")
    return call(text + "z" * d.wrong(), *(d.array(tuple(sizes[letter] for letter in term)) for term in terms))


case("zeros ones", lambda d: call(d.one(d.shape(), d.size() - 5 * d.wrong()), dtype=d.dtype))
case("full", lambda d: call(d.shape(), 2.5, dtype=d.dtype))
case("full/array", lambda d: call((a := d.array()).shape, d.like(a)))
on_array("empty_like", lambda d, a: {"shape": (0, d.size())})
by_position("full_like", lambda d, a: (2,))
case("arange", lambda d: call(*d.one((d.size(),), (1, 5), (5, 1, -2), (0.5, 3, 0.5), (1, 4, 2))))
case("linspace logspace", lambda d: call(-1, 2, d.size() - 5 * d.wrong(), d.flag()))
case("eye", lambda d: call(d.size(), d.one(None, d.size()), d.int(-2, 2), dtype=d.dtype))
case("identity hanning hamming blackman", lambda d: call(d.size() * 2 - d.wrong()))
case("indices", lambda d: call(d.shape()))

case("linalg.inv linalg.det linalg.slogdet linalg.eigh linalg.eigvalsh", lambda d: call(d.matrices()))
case("linalg.eigh/upper linalg.eigvalsh/upper", lambda d: call(d.matrices(), "U"))
case("linalg.cholesky linalg.eig linalg.eigvals", lambda d: call(d.positive_definite()))
case("linalg.svd linalg.pinv", lambda d: call(d.matrices(square=False)))
case(
    "linalg.pinv/array",
    lambda d: call(d.matrices(square=False), numpy.array(d.one(1e-6, 1e-6 if d.tame else 0.9), "float32")),
)
case("linalg.solve", lambda d: call(a := d.matrices(), d.array((*a.shape[:-2], a.shape[-1] + d.wrong(), d.size()))))
case("linalg.solve/vector", lambda d: call(d.array((2, 2), 1, 2) + 5 * numpy.eye(2, dtype=d.dtype), d.array((2,))))
case("linalg.matrix_power", lambda d: call(d.matrices(), d.int(-2, 5)))
case("linalg.multi_dot", lambda d: call([d.array(d.one((2,), (3, 2))), d.array((2, 4)), d.array(d.one((4,), (4, 1)))]))


def _invertible(d, shape):
    return (d.array((6, 6)) + 20 * numpy.eye(6)).astype(d.dtype).reshape(shape)


case("linalg.tensorinv", lambda d: call(_invertible(d, (2, 3, 6)), 1 if d.wrong() else 2))
case("linalg.tensorsolve", lambda d: call(_invertible(d, (6, 2, 3)), d.array((6,)), d.one(None, (2, 1))))
_INF = numpy.inf
on_array("linalg.norm", lambda d, a: {"keepdims": d.flag()})
by_position("linalg.norm/vector", lambda d, a: (d.one(None, 0, 1, 2, 3, _INF, -_INF), d.axis(a.ndim), d.flag()), low=1)
by_position(
    "linalg.norm/matrix",
    lambda d, a: (
        d.one(None, "fro", "nuc", 1, -1, 2, -2, _INF, -_INF, 3 if d.wrong() else 1),
        d.some_axes(a.ndim, 2),
        d.flag(),
    ),
    low=2,
)
by_position("linalg.norm/whole", lambda d, a: (d.one(1, 2, _INF),), low=1, high=2)


def function(module, name):
    return functools.reduce(getattr, name.split("/")[0].split("."), module)


def inputs_of(drawn):
    """The arrays among a call's arguments."""
    args, kwargs = drawn
    leaves = [leaf for arg in (*args, *kwargs.values()) for leaf in (arg if isinstance(arg, list) else [arg])]
    return [leaf for leaf in leaves if isinstance(leaf, numpy.ndarray)]


def _replaced(arg, remaining):
    if isinstance(arg, list):
        return [_replaced(each, remaining) for each in arg]
    return next(remaining) if isinstance(arg, numpy.ndarray) else arg


def called(function, drawn, inputs):
    """The results, as a list, of a call with other things in the place of its arrays."""
    remaining = iter(inputs)
    args = _replaced(list(drawn[0]), remaining)
    result = function(*args, **{key: _replaced(arg, remaining) for key, arg in drawn[1].items()})
    return list(result) if isinstance(result, (tuple, list)) else [result]
