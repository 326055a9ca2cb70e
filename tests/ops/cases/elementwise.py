from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values, with_ties

DOMAINS = {
    (-2, 2): "exp expm1 sin cos arctan sinh cosh tanh arcsinh degrees radians erf sigmoid softsign",
    (0.2, 4): "reciprocal sqrt rsqrt log log2 log10 log1p gammaln cbrt rcbrt gamma",
    (-0.9, 0.9): "tan arcsin arccos arctanh erfinv",
    (1.2, 4): "arccosh",
}
DOMAIN = {name: domain for domain, names in DOMAINS.items() for name in names.split()}


@draws(*DOMAIN, count=2)
def smooth(rng, function):
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS), *DOMAIN[function])])


@draws("abs", "sign", "negative", "square", "relu", "identity", "stop_gradient", "zeros_like", "ones_like")
def kinked(rng, function):
    return Case(function, [with_ties(rng, some_shape(rng), one_of(rng, *NUMBERS), -3, 3)])


@draws("ceil", "floor", "trunc", "fix", "round", "rint", "logical_not")
def rounding(rng, function):
    make = one_of(rng, with_ties, values)
    return Case(function, [make(rng, some_shape(rng), one_of(rng, *NUMBERS), -3, 3)])


@draws("clip")
def clip(rng, function):
    data = with_ties(rng, some_shape(rng), one_of(rng, *FLOATS, "int32"), -3, 3)
    return Case(function, [data], {"a_min": integer(rng, -2, 0), "a_max": integer(rng, 0, 2)})


@draws("hard_sigmoid", "smooth_l1")
def piecewise(rng, function):
    attrs = {"scalar": one_of(rng, 0.5, 1, 2)} if function == "smooth_l1" else {"alpha": 0.5, "beta": 0.25}
    return Case(function, [with_ties(rng, some_shape(rng), one_of(rng, *FLOATS), -3, 3)], attrs)


@draws("cast", count=6)
def cast(rng, function):
    dtype = one_of(rng, *NUMBERS)
    data = values(rng, some_shape(rng), one_of(rng, *NUMBERS), 0, 100)
    return Case(function, [data], {"dtype": dtype}, grad=dtype in FLOATS)


ARITHMETIC = ("add", "sub", "mul", "div", "mod", "power", "maximum", "minimum", "hypot")
PREDICATES = (
    *("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"),
    *("logical_and", "logical_or", "logical_xor"),
)


def operand(rng, function, shape, dtype):
    positive = any(word in function for word in ("div", "mod", "power", "hypot"))
    return with_ties(rng, shape, dtype, *((1, 3) if positive else (-3, 3)))


@draws(*(f"broadcast_{name}" for name in ARITHMETIC + PREDICATES))
def broadcasting(rng, function):
    shape, dtype = some_shape(rng), one_of(rng, *NUMBERS)
    shapes = [tuple(one_of(rng, size, size, 1) for size in shape[integer(rng, 0, len(shape) - 1) :]) for _ in "lr"]
    return Case(function, [operand(rng, function, part, dtype) for part in shapes])


@draws(*(f"_internal._{name}" for name in ARITHMETIC + PREDICATES), count=1)
def same_shape(rng, function):
    shape, dtype = some_shape(rng), one_of(rng, *NUMBERS)
    return Case(function, [operand(rng, function, shape, dtype) for _ in "lr"])


SCALAR = ("plus", "minus", "rminus", "rdiv", "rmod", "rpower", *ARITHMETIC[2:], *PREDICATES)


@draws(*(f"_internal._{name}_scalar" for name in SCALAR), count=2)
def with_scalar(rng, function):
    data = operand(rng, function, some_shape(rng), one_of(rng, *NUMBERS))
    return Case(function, [data], {"scalar": one_of(rng, 1, 2, 2.5, 3.0)})
