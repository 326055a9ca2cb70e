from ops.table import Case, draws, integer, one_of, some_shape, values

ANY, POSITIVE = (-2, 2), (0.4, 3)
RANGES = {  # of the sample, or None for counts, and of each parameter
    "uniform": (ANY, (-2, -0.5), POSITIVE),
    "normal": (ANY, ANY, POSITIVE),
    "gamma": (POSITIVE, POSITIVE, POSITIVE),
    "exponential": (POSITIVE, POSITIVE),
    "poisson": (None, POSITIVE),
    "negative_binomial": (None, POSITIVE, (0.1, 0.9)),
    "generalized_negative_binomial": (None, POSITIVE, POSITIVE),
}


@draws(*(f"random_pdf_{name}" for name in RANGES), count=4)
def density(rng, function):
    support, *ranges = RANGES[function.removeprefix("random_pdf_")]
    batch, dtype = some_shape(rng, (1, 2)), one_of(rng, "float32", "float64")
    shape = batch + some_shape(rng, (0, 2), (1, 3))
    sample = values(rng, shape, dtype, *support) if support else rng.randint(0, 6, shape).astype(dtype)
    parameters = [values(rng, batch, dtype, *ends) for ends in ranges]
    return Case(function, [sample, *parameters], {"is_log": one_of(rng, False, True)})


@draws("random_pdf_dirichlet", count=6)
def dirichlet(rng, function):
    batch, size, dtype = some_shape(rng, (0, 2)), integer(rng, 2, 4), one_of(rng, "float32", "float64")
    points = values(rng, (*batch, *some_shape(rng, (0, 1)), size), dtype, *POSITIVE)
    inputs = [points / points.sum(-1, keepdims=True), values(rng, (*batch, size), dtype, *POSITIVE)]
    return Case(function, inputs, {"is_log": one_of(rng, False, True)})


@draws("contrib.hawkesll", count=6)
def hawkes(rng, function):
    batch, kinds, events = integer(rng, 1, 3), integer(rng, 1, 3), integer(rng, 1, 12)
    dtype = one_of(rng, "float32", "float64")
    shapes = (batch, kinds), (kinds,), (kinds,), (batch, kinds), (batch, events)
    *parameters, lags = (values(rng, shape, dtype, 0.1, 1.5) for shape in shapes)
    marks, lengths = values(rng, lags.shape, "int32", 0, kinds - 1), rng.randint(0, events + 1, batch).astype(dtype)
    return Case(function, [*parameters, lags, marks, lengths, lags.sum(1) + 0.5], grad=(0, 1, 2, 3))
