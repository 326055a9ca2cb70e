from ops.cases.axes import anything, some_axes, some_axis
from ops.table import NUMBERS, Case, draws, integer, one_of, some_shape, values


def resized(shape, axis, size):
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


@draws("concat", "_internal._rnn_param_concat", count=4)
def concat(rng, function):
    shape, dtype = some_shape(rng, (1, 3)), one_of(rng, *NUMBERS)
    dim = some_axis(rng, len(shape))
    parts = [values(rng, resized(shape, dim, integer(rng, 1, 3)), dtype) for _ in range(integer(rng, 1, 3))]
    return Case(function, parts, {"dim": dim})


@draws("stack", "add_n", count=4)
def stack(rng, function):
    shape, dtype = some_shape(rng, (1, 3)), one_of(rng, *NUMBERS)
    attrs = {"axis": some_axis(rng, len(shape) + 1)} if function == "stack" else {}
    return Case(function, [values(rng, shape, dtype) for _ in range(integer(rng, 1, 4))], attrs)


@draws("split", "split_v2", count=8)
def split(rng, function):
    shape, parts, squeeze = some_shape(rng, (1, 3)), integer(rng, 1, 3), one_of(rng, False, False, True)
    squeeze &= len(shape) > 1  # MXNet's parts of a vector have no axes at all
    axis, size = some_axis(rng, len(shape)), parts * (1 if squeeze else integer(rng, 1, 3))
    cuts = tuple(sorted((rng.permutation(size - 1)[: parts - 1] + 1).tolist()))
    how = {"num_outputs": parts} if function == "split" else {"indices_or_sections": one_of(rng, parts, cuts)}
    return Case(function, [anything(rng, resized(shape, axis, size))], {**how, "axis": axis, "squeeze_axis": squeeze})


def some_region(rng, shape):
    """Never empty, since MXNet's oneDNN path fails on an empty slice."""
    stepped, slices = one_of(rng, True, False), []
    for size in shape[: integer(rng, 1, len(shape))]:
        step = one_of(rng, None, 1, 2, -1, -2) if stepped else None
        while True:
            part = slice(one_of(rng, None, some_axis(rng, size)), one_of(rng, None, integer(rng, -size, size)), step)
            if range(size)[part]:
                break
        slices.append(part)
    attrs = {"begin": tuple(part.start for part in slices), "end": tuple(part.stop for part in slices)}
    return tuple(slices), attrs | ({"step": tuple(part.step for part in slices)} if stepped else {})


@draws("slice", count=10)
def slice_(rng, function):
    data = anything(rng, some_shape(rng, (1, 3), (1, 5)))
    return Case(function, [data], some_region(rng, data.shape)[1])


@draws("_internal._slice_assign", "_internal._slice_assign_scalar", count=5)
def slice_assign(rng, function):
    data = anything(rng, some_shape(rng, (1, 3), (1, 5)))
    region, attrs = some_region(rng, data.shape)
    if function.endswith("scalar"):
        return Case(function, [data], {**attrs, "scalar": one_of(rng, 11, 12.5)}, grad=False)
    return Case(function, [data, values(rng, data[region].shape, data.dtype, 10, 20)], attrs, grad=False)


@draws("slice_axis", count=5)
def slice_axis(rng, function):
    shape = some_shape(rng, (1, 3), (1, 5))
    axis = some_axis(rng, len(shape))
    size = shape[axis]
    begin = integer(rng, 0, size - 1)
    end = integer(rng, begin + 1, size)
    attrs = {"axis": axis, "begin": one_of(rng, begin, begin - size), "end": one_of(rng, end, end - size or None)}
    return Case(function, [anything(rng, shape)], attrs)


@draws("slice_like", count=4)
def slice_like(rng, function):
    data = anything(rng, some_shape(rng, (1, 3)))
    like = values(rng, [integer(rng, 1, size) for size in data.shape], data.dtype)
    return Case(function, [data, like], one_of(rng, {}, {"axes": some_axes(rng, data.ndim)}))


@draws("Crop", count=6)
def crop(rng, function):
    data = values(rng, (*some_shape(rng, (2, 2), (1, 2)), *some_shape(rng, (2, 2), (3, 5))))
    size = some_shape(rng, (2, 2), (1, 3))
    offset = tuple(integer(rng, 0, whole - part) for whole, part in zip(data.shape[2:], size, strict=True))
    attrs = one_of(rng, {"offset": offset}, {"center_crop": True})
    if one_of(rng, True, False):
        return Case(function, [data], {**attrs, "h_w": size})
    return Case(function, [data, values(rng, (1, 2, *size))], attrs)
