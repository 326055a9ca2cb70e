from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values


def some_axis(rng, rank):
    return integer(rng, -rank, rank - 1)


def some_axes(rng, rank, negative=True):
    """At least one, all different, in any order."""
    chosen = rng.permutation(rank)[: integer(rng, 1, rank)].tolist()
    return tuple(axis - rank * one_of(rng, 0, negative) for axis in chosen)


def anything(rng, shape, dtypes=NUMBERS):
    return values(rng, shape, one_of(rng, *dtypes), -9, 9)


@draws("flatten")
def flatten(rng, function):
    return Case(function, [anything(rng, some_shape(rng))])


@draws("transpose", count=4)
def transpose(rng, function):
    shape = some_shape(rng, (1, 5), (1, 3))
    return Case(
        function, [anything(rng, shape)], one_of(rng, {}, *[{"axes": tuple(rng.permutation(len(shape)).tolist())}] * 2)
    )


@draws("swapaxes")
def swapaxes(rng, function):
    shape = some_shape(rng, (2, 4))
    return Case(function, [anything(rng, shape)], {name: some_axis(rng, len(shape)) for name in ("dim1", "dim2")})


@draws("moveaxis")
def moveaxis(rng, function):
    shape = some_shape(rng, (2, 4))
    source = some_axes(rng, len(shape))
    destination = tuple(rng.permutation(len(shape))[: len(source)].tolist())
    attrs = one_of(rng, (source, destination), (source[0], destination[0]))
    return Case(function, [anything(rng, shape)], {"source": attrs[0], "destination": attrs[1]}, symbolic=False)


@draws("expand_dims")
def expand_dims(rng, function):
    shape = some_shape(rng)
    return Case(function, [anything(rng, shape)], {"axis": some_axis(rng, len(shape) + 1)})


@draws("squeeze", count=6)
def squeeze(rng, function):
    shape = some_shape(rng, sizes=(1, 2))
    axes = some_axes(rng, len(shape))
    shape = [1 if {axis, axis - len(shape)} & set(axes) else size for axis, size in enumerate(shape)]
    return Case(function, [anything(rng, shape)], one_of(rng, {}, {"axis": axes}, {"axis": axes[0]}))


@draws("reshape_like", count=5)
def reshape_like(rng, function):
    a, b, c = some_shape(rng, (3, 3), (2, 3))
    lhs, rhs, attrs = one_of(
        rng,
        ((a * b, c), (a, c * b), {}),
        ((a * b, c), (b, a, 5), {"lhs_begin": 0, "lhs_end": 1, "rhs_begin": 0, "rhs_end": 2}),
        ((c, a, b), (4, a * b), {"lhs_begin": -2, "rhs_begin": -1}),
        ((a, b, c), (a * b, 2), {"lhs_end": -1, "rhs_end": -1}),
    )
    dtype = one_of(rng, *NUMBERS)
    return Case(function, [values(rng, lhs, dtype), values(rng, rhs, dtype)], attrs)


@draws("broadcast_to", "broadcast_axis", "broadcast_like", count=5)
def broadcast(rng, function):
    target = some_shape(rng)
    axes = some_axes(rng, len(target), negative=False)  # MXNet's broadcast_axis takes no negative axis
    data = anything(rng, [1 if axis in axes else size for axis, size in enumerate(target)])
    if function == "broadcast_to":
        return Case(function, [data], {"shape": tuple(one_of(rng, size, size, 0) for size in target)})
    if function == "broadcast_axis":
        return Case(function, [data], {"axis": axes, "size": tuple(target[axis] for axis in axes)})
    if one_of(rng, True, False):
        return Case(function, [data, values(rng, target, data.dtype)])
    other = values(rng, some_shape(rng), data.dtype)
    return Case(
        function, [data, other], {"lhs_axes": axes, "rhs_axes": tuple(some_axis(rng, other.ndim) for _ in axes)}
    )


@draws("tile", count=5)
def tile(rng, function):
    return Case(function, [anything(rng, some_shape(rng, (1, 3), (1, 3)))], {"reps": some_shape(rng, (1, 3), (1, 3))})


@draws("repeat", count=5)
def repeat(rng, function):
    shape = some_shape(rng, (1, 3))
    attrs = {"repeats": integer(rng, 1, 3), "axis": one_of(rng, None, *[some_axis(rng, len(shape))] * 2)}
    return Case(function, [anything(rng, shape)], attrs)


@draws("reverse")
def reverse(rng, function):
    shape = some_shape(rng)
    return Case(function, [anything(rng, shape)], {"axis": some_axes(rng, len(shape), negative=False)})


@draws("pad", count=10)
def pad(rng, function):
    shape = (*some_shape(rng, (2, 2), (1, 2)), *some_shape(rng, (2, 3), (2, 3)))
    mode = one_of(rng, "constant", "edge", "reflect")
    widths = [integer(rng, 0, size - 1 if mode == "reflect" else 2) for size in shape[2:] for _ in "ab"]
    attrs = {"mode": mode, "pad_width": (0, 0, 0, 0, *widths), "constant_value": one_of(rng, 0, 1.5)}
    return Case(function, [anything(rng, shape, FLOATS)], attrs)


@draws("depth_to_space", "space_to_depth")
def blocks(rng, function):
    block, (n, c, h, w) = one_of(rng, 1, 2, 2, 3), some_shape(rng, (4, 4), (1, 2))
    shape = (n, c * block * block, h, w) if function == "depth_to_space" else (n, c, h * block, w * block)
    return Case(function, [anything(rng, shape)], {"block_size": block})


@draws("diag", count=6)
def diag(rng, function):
    shape = some_shape(rng, sizes=(2, 4))
    first, second = rng.permutation(max(len(shape), 2))[:2].tolist()
    axes = {"axis1": first, "axis2": second - len(shape)} if len(shape) > 1 else {}
    return Case(function, [anything(rng, shape)], {"k": integer(rng, -1, 1), **axes})
