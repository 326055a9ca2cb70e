from ops.cases.axes import anything
from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values


@draws("cumsum", count=8)
def cumsum(rng, function):
    data = anything(rng, some_shape(rng), ("float32", "float64", "int32", "int64", "int8", "uint8", "bool"))
    attrs = {"axis": one_of(rng, None, integer(rng, 0, data.ndim - 1))}  # MXNet fails on a negative axis
    if rng.uniform() < 0.3:
        return Case(function, [data], {**attrs, "dtype": one_of(rng, "float64", "int32")}, grad=False)
    return Case(function, [data], attrs)


@draws("cast_storage", count=1)
def cast_storage(rng, function):
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS))], {"stype": "default"})


@draws("_internal._scatter_plus_scalar", "_internal._scatter_minus_scalar", count=1)
def scatter_scalar(rng, function):
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS))], {"scalar": integer(rng, -9, 9) / 4})


@draws("_internal._scatter_elemwise_div", count=1)
def scatter_div(rng, function):
    shape = some_shape(rng)
    return Case(function, [values(rng, shape, "float32"), abs(values(rng, shape, "float32")) + 1])


@draws("contrib.SparseEmbedding", count=1)
def sparse_embedding(rng, function):
    rows, width = integer(rng, 2, 5), integer(rng, 1, 4)
    inputs = [rng.randint(0, rows, some_shape(rng)).astype("float32"), values(rng, (rows, width), "float32")]
    # MXNet computed its gradient only into a sparse array.
    return Case(function, inputs, {"input_dim": rows, "output_dim": width}, grad=False)
