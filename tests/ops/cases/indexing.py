import math

import numpy as np

from ops.cases.axes import anything, some_axes, some_axis
from ops.cases.joining import resized
from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values

INDEX_TYPES = ("float32", "float32", "float64", "int32", "int64")


def some_indices(rng, shape, low, high):
    """Floats among them have fractions, which truncation removes."""
    whole = rng.randint(low, high + 1, shape)
    return (whole + np.sign(whole) * rng.uniform(0, 0.9, shape)).astype(one_of(rng, *INDEX_TYPES))


@draws("where", count=6)
def where(rng, function):
    shape, dtype = some_shape(rng, (1, 3)), one_of(rng, *NUMBERS)
    condition = rng.randint(-1, 2, one_of(rng, shape, shape[:1])).astype(one_of(rng, *NUMBERS))
    return Case(function, [condition, values(rng, shape, dtype), values(rng, shape, dtype)], grad=(1, 2))


@draws("take", count=10)
def take(rng, function):
    data, mode = anything(rng, some_shape(rng, (1, 3))), one_of(rng, "clip", "wrap", "raise")
    axis = some_axis(rng, data.ndim)
    indices = some_indices(rng, some_shape(rng, (1, 2)), -3, data.shape[axis] + 2)
    indices = indices.clip(0, data.shape[axis] - 1) if mode == "raise" else indices
    return Case(function, [data, indices], {"axis": axis, "mode": mode}, grad=(0,))


@draws("pick", count=10)
def pick(rng, function):
    data = anything(rng, some_shape(rng, (1, 3)))
    axis = some_axis(rng, data.ndim)
    index = some_indices(rng, resized(data.shape, axis, 1), -3, data.shape[axis] + 2)
    index = index.squeeze(axis) if data.ndim > 1 and one_of(rng, True, True, False) else index
    attrs = {"axis": axis, "keepdims": one_of(rng, False, True), "mode": one_of(rng, "clip", "wrap")}
    return Case(function, [data, index], attrs, grad=(0,))


@draws("one_hot", count=5)
def one_hot(rng, function):
    depth = integer(rng, 1, 4)
    attrs = one_of(rng, {}, {"on_value": 7.5, "off_value": 2.25, "dtype": one_of(rng, *NUMBERS)})
    return Case(function, [some_indices(rng, some_shape(rng, (1, 2)), -1, depth)], {"depth": depth, **attrs})


@draws("gather_nd", "scatter_nd", count=5)
def nd_indices(rng, function):
    shape, places = some_shape(rng, (1, 3)), some_shape(rng, (1, 2), (1, 3))
    leading = shape[: integer(rng, 1, len(shape))]
    # Given a negative index, MXNet's scatter_nd and its gradient of gather_nd write outside the array.
    wraps = function == "gather_nd" and one_of(rng, False, False, True)
    indices = np.stack([rng.randint(-size * wraps, size, places) for size in leading]).astype(one_of(rng, *INDEX_TYPES))
    if function == "gather_nd":
        return Case(function, [anything(rng, shape), indices], grad=() if wraps else (0,))
    return Case(function, [anything(rng, places + shape[len(leading) :]), indices], {"shape": shape}, grad=(0,))


@draws("batch_take")
def batch_take(rng, function):
    data = anything(rng, some_shape(rng, (2, 2)))
    indices = rng.randint(-1, data.shape[1] + 1, one_of(rng, len(data), (len(data), 1))).astype("int32")
    return Case(function, [data, indices], grad=False)


@draws("fill_element_0index", "_internal._onehot_encode")
def per_row(rng, function):
    matrix = values(rng, some_shape(rng, (2, 2)))
    columns = rng.randint(0, matrix.shape[1] + 1, len(matrix)).astype("float32")
    inputs = [columns, matrix] if "onehot" in function else [matrix, values(rng, len(matrix)), columns]
    return Case(function, inputs, grad=False)


@draws("contrib.boolean_mask")
def boolean_mask(rng, function):
    data = anything(rng, some_shape(rng, (1, 3), (2, 4)))
    mask = rng.permutation([1, *rng.randint(0, 2, len(data) - 1)]).astype(one_of(rng, *INDEX_TYPES))
    return Case(function, [data, mask], grad=(0,))


@draws("contrib.index_copy")
def index_copy(rng, function):
    old = anything(rng, some_shape(rng, (1, 3)), FLOATS)
    rows = rng.permutation(len(old))[: integer(rng, 1, len(old))].astype(one_of(rng, *INDEX_TYPES))
    return Case(function, [old, rows, values(rng, (len(rows), *old.shape[1:]), old.dtype)], grad=(0, 2))


@draws("contrib.index_array", count=4)
def index_array(rng, function):
    data = anything(rng, some_shape(rng, (1, 3)))
    return Case(function, [data], one_of(rng, {}, {"axes": some_axes(rng, data.ndim)}), grad=False)


@draws("ravel_multi_index", "unravel_index", count=4)
def ravel(rng, function):
    shape = some_shape(rng)
    flat = rng.randint(0, math.prod(shape), integer(rng, 1, 5))
    data = flat if function == "unravel_index" else np.stack(np.unravel_index(flat, shape))
    attrs = {"shape": (one_of(rng, shape[0], -1), *shape[1:])}
    return Case(function, [data.astype(one_of(rng, *INDEX_TYPES))], attrs, grad=False)
