import numpy as np

from ops.cases.axes import anything
from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values


def with_specials(rng, dtype, share):
    data = values(rng, some_shape(rng, (1, 2)), dtype)
    return np.where(
        rng.uniform(size=data.shape) < share, rng.choice([np.nan, np.inf, -np.inf], data.shape), data
    ).astype(dtype)


@draws("amp_cast", count=4)
def amp_cast(rng, function):
    # MXNet's oneDNN path refuses float64 here, and anything but float32 and integers in amp_multicast.
    data = anything(rng, some_shape(rng), ("float32", "float16", "int32"))
    return Case(function, [data], {"dtype": one_of(rng, "float16", "float32")})


@draws("amp_multicast", count=2)
def amp_multicast(rng, function):
    arrays = [anything(rng, some_shape(rng), ("float32", "int32")) for _ in range(integer(rng, 1, 3))]
    return Case(function, arrays, {"num_outputs": len(arrays), "cast_narrow": one_of(rng, False, True)}, grad=False)


@draws("all_finite", "multi_all_finite", count=6)
def finite(rng, function):
    dtype, count = one_of(rng, *FLOATS), integer(rng, 1, 3) if "multi" in function else 1
    attrs = {"num_arrays": count} if "multi" in function else {}
    return Case(function, [with_specials(rng, dtype, 0.1) for _ in range(count)], attrs, grad=False)


@draws("contrib.isnan", "contrib.isinf", "contrib.isfinite", count=2)
def classify(rng, function):
    return Case(function, [with_specials(rng, one_of(rng, *FLOATS), 0.7)], grad=False)


@draws("multi_sum_sq")
def multi_sum_sq(rng, function):
    dtype, count = one_of(rng, *FLOATS), integer(rng, 1, 3)
    return Case(
        function, [values(rng, some_shape(rng), dtype) for _ in range(count)], {"num_arrays": count}, grad=False
    )
