from ops.table import FLOATS, Case, draws, one_of, some_shape, values, with_ties


@draws("contrib.round_ste", "contrib.sign_ste")
def straight_through(rng, function):
    return Case(function, [with_ties(rng, some_shape(rng), one_of(rng, *FLOATS, "int32"))])


@draws("contrib.gradientmultiplier")
def multiplier(rng, function):
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS))], {"scalar": one_of(rng, -1, 0.25, 0)})


@draws("contrib.quadratic", count=4)
def quadratic(rng, function):
    attrs = {name: one_of(rng, 0, 2, -1.5, 0.25) for name in "abc"}
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS, "int32"), -5, 5)], attrs)


@draws("_internal._identity_with_attr_like_rhs", count=1)
def identity_like(rng, function):
    shape = some_shape(rng)
    return Case(function, [values(rng, shape), values(rng, shape)])
