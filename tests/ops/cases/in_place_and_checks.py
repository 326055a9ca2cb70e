import dataclasses

import numpy as np

from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values


@draws("contrib.allclose", count=4)
def allclose(rng, function):
    a = values(rng, some_shape(rng), one_of(rng, "float32", "float64"))
    b = a + one_of(rng, 0, 1e-3, 0.5)
    a.flat[0] = b.flat[0] = one_of(rng, 1, 1, np.inf, np.nan)
    attrs = {"rtol": one_of(rng, 0, 1e-5), "atol": one_of(rng, 1e-8, 0.1), "equal_nan": one_of(rng, True, False)}
    return Case(function, [a, b], attrs, grad=False)


class IntoFirst(Case):
    def call(self, F, *arrays):
        """Without out=, MXNet leaves the other elements uninitialised."""
        return Case.call(dataclasses.replace(self, attrs=self.attrs | {"out": arrays[0]}), F, *arrays)


@draws("_internal._scatter_set_nd")
def scatter_set_nd(rng, function):
    shape, dtype = some_shape(rng, (1, 3), (2, 4)), one_of(rng, *FLOATS, "int32")
    indexed = shape[: integer(rng, 1, len(shape))]
    places = rng.permutation(np.prod(indexed))[:2]
    indices = np.array(np.unravel_index(places, indexed), one_of(rng, "int32", "float32"))
    inputs = [values(rng, shape, dtype), values(rng, (2, *shape[len(indexed) :]), dtype, 3, 9), indices]
    return IntoFirst(function, inputs, {"shape": shape}, grad=False, symbolic=False)
