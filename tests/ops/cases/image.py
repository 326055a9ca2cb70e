from ops.table import Case, draws, integer, one_of, values


@draws("image.to_tensor")
def to_tensor(rng, function):
    shape = (*one_of(rng, (), (2,)), integer(rng, 1, 3), integer(rng, 1, 3), one_of(rng, 1, 3, 4))
    # Floats are left out: MXNet failed on their gradient.
    return Case(function, [values(rng, shape, one_of(rng, "uint8", "int32"), 0, 255)])


@draws("image.normalize", count=8)
def normalize(rng, function):
    channels = one_of(rng, 1, 3, 3)
    shape = (*one_of(rng, (), (2,)), channels, integer(rng, 1, 3), integer(rng, 1, 3))
    attrs = {"mean": one_of(rng, 0.5, (0.25, 0.5, 1.0)[:channels]), "std": one_of(rng, 2.0, (0.5, 2.0, 4.0)[:channels])}
    return Case(function, [values(rng, shape, one_of(rng, "float32", "float32", "float64", "float16", "int32"))], attrs)
