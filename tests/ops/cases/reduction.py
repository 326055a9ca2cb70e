import math

import numpy as np

from ops.cases.axes import some_axes, some_axis
from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values, with_ties


def reducing(rng, rank):
    axes = some_axes(rng, rank)
    attrs = one_of(rng, {}, {"axis": ()}, {"axis": axes[0]}, {"axis": axes}, {"axis": axes})
    return attrs | {"keepdims": one_of(rng, False, True), "exclude": one_of(rng, False, False, True)}


@draws("sum", "mean", count=10)
def additive(rng, function):
    dtype = one_of(rng, *NUMBERS)
    # MXNet's mean of 8-bit integers overflows in the sum and in the count, so those stay small.
    data = values(rng, some_shape(rng, sizes=(1, 2 if "int8" in dtype else 4)), dtype, -5, 7)
    return Case(function, [data], reducing(rng, data.ndim))


@draws("logsumexp")
def log_of_exponentials(rng, function):
    data = values(rng, some_shape(rng), one_of(rng, *FLOATS), -20, 20)
    attrs = {"axis": some_axis(rng, data.ndim), "keepdims": one_of(rng, False, True)}
    return Case(function, [data], attrs, oracle=np.logaddexp.reduce)


@draws("max", "min", count=10)
def extreme(rng, function):
    data = with_ties(rng, some_shape(rng), one_of(rng, *NUMBERS))
    return Case(function, [data], reducing(rng, data.ndim))


@draws("prod", "nanprod", "nansum", count=6)
def with_nans(rng, function):
    shape, dtype = some_shape(rng, (1, 3), (1, 3)), one_of(rng, *FLOATS, "int32", "int64")
    data = values(rng, shape, dtype, 0.6, 2 if "int" in dtype else 1.4)  # MXNet's product has a NaN gradient at 0
    data *= rng.choice([-1, 1], shape).astype(dtype)
    if "nan" in function and dtype in FLOATS:
        data[rng.uniform(size=shape) < 0.3] = np.nan
    return Case(function, [data], reducing(rng, data.ndim))


@draws("norm", count=10)
def norm(rng, function):
    order = one_of(rng, 1, 2)  # MXNet's Euclidean norm of integers is wrong: it rescales in integer arithmetic
    data = values(rng, some_shape(rng), one_of(rng, *FLOATS, "int32" if order == 1 else "float32"))
    axes = some_axes(rng, data.ndim)
    attrs = {
        "ord": order,
        "axis": one_of(rng, None, axes[0], axes[:2]),
        "keepdims": one_of(rng, False, True),
    }
    return Case(function, [data], attrs)


@draws("argmax", "argmin", count=6)
def position(rng, function):
    data = with_ties(rng, some_shape(rng, (1, 3)), one_of(rng, *NUMBERS))
    attrs = {"axis": one_of(rng, None, *[some_axis(rng, data.ndim)] * 3), "keepdims": one_of(rng, False, True)}
    return Case(function, [data], attrs)


@draws("argmax_channel", count=2)
def channel(rng, function):
    return Case(function, [with_ties(rng, some_shape(rng, (2, 3)), one_of(rng, *NUMBERS))], grad=False)


@draws("sort", "argsort", count=6)
@draws("topk", count=20)
def ordering(rng, function):
    shape, dtype = some_shape(rng, (1, 3)), one_of(rng, "float32", "float32", "float64", "int32", "int64")
    axis = one_of(rng, None, *[some_axis(rng, len(shape))] * 4)
    if axis is not None and one_of(rng, True, False, False):
        shape, axis = (2, 20), -1
    size = math.prod(shape) if axis is None else shape[axis]
    # In a long line MXNet leaves ties in no particular order.
    data = with_ties(rng, shape, dtype) if size < 16 else rng.permutation(math.prod(shape)).reshape(shape).astype(dtype)
    attrs = {"axis": axis, "is_ascend": one_of(rng, True, False)}
    if function != "sort":
        attrs["dtype"] = one_of(rng, "float32", "float32", "float64", "float16", "int32", "int64", "uint8")
    if function == "topk":
        attrs |= {"k": integer(rng, 0, min(size, 4)), "ret_typ": one_of(rng, "indices", "value", "both", "mask")}
    # MXNet has no gradient for sort along the last axis by default, nor for any flattened array.
    return Case(function, [data], attrs, grad=function != "sort" and axis is not None)


@draws("histogram", count=8)
def histogram(rng, function):
    data = with_ties(rng, some_shape(rng, (1, 2), (3, 6)), one_of(rng, "float32", "float64", "int32", "int64"), -4, 8)
    form = one_of(rng, "edges", "range", "range", "neither")
    if form == "edges":
        edges = np.sort(rng.permutation(10)[: integer(rng, 2, 5)]) - 3
        return Case(function, [data, edges.astype(data.dtype)], grad=False)
    attrs = {"bins": integer(rng, 1, 9), "range": (integer(rng, -3, 1), integer(rng, 2, 7))}
    return Case(function, [data], attrs if form == "range" else {"bins": 4}, grad=False, symbolic=form == "range")
