from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values


@draws("zeros", "ones", "full")
def filled(rng, function):
    value = {"val": one_of(rng, 3, 2.5)} if function == "full" else {}
    return Case(function, [], {"shape": some_shape(rng), "dtype": one_of(rng, *NUMBERS), **value})


@draws("arange", count=6)
def arange(rng, function):
    dtype = one_of(rng, *NUMBERS)
    step = one_of(rng, 1, 2, 0.25 if dtype in ("float32", "float64") else 3)  # MXNet truncates it for float16 too
    ends = one_of(rng, (integer(rng, 1, 9), None, step), (2, integer(rng, 3, 9), step), (9, 2, -step))
    ends = (2, 9, step) if dtype == "uint8" else ends
    attrs = dict(zip(("start", "stop", "step"), ends, strict=True))
    return Case(function, [], {**attrs, "repeat": integer(rng, 1, 3), "dtype": dtype})


@draws("contrib.arange_like")
def arange_like(rng, function):
    shape = some_shape(rng)
    axis = one_of(rng, {}, {"axis": integer(rng, -len(shape), len(shape) - 1)})
    return Case(function, [values(rng, shape)], {"start": integer(rng, -2, 2), "step": 0.5, **axis})


@draws("linspace")
def linspace(rng, function):
    attrs = {"start": integer(rng, -3, 3), "stop": 7.5, "num": integer(rng, 2, 9), "endpoint": one_of(rng, True, False)}
    return Case(function, [], {**attrs, "dtype": one_of(rng, *FLOATS)})


@draws("eye")
def eye(rng, function):
    attrs = {"N": integer(rng, 1, 5), "M": integer(rng, 0, 5), "k": integer(rng, -2, 2)}
    return Case(function, [], {**attrs, "dtype": one_of(rng, *NUMBERS)})


@draws("shape_array", "size_array", count=1)
def measures(rng, function):
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *NUMBERS))], grad=False)


CODES = [(-1,), (0, -1), (-2,), (0, -2), (-3, -2), (0, -3, 0), (-4, 2, -1, -2), (0, 0, -4, -1, 1, 0), (2, -1, 0)]


@draws("reshape", count=10)
def reshape(rng, function):
    shape = (2 * integer(rng, 1, 2), *some_shape(rng, (3, 3)))
    codes = one_of(rng, *CODES)
    reverse = min(codes[1:], default=0) >= -1 and -4 not in codes and one_of(rng, False, True)
    return Case(function, [values(rng, shape, one_of(rng, *NUMBERS))], {"shape": codes, "reverse": reverse})
