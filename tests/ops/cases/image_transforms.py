from ops.table import NUMBERS, Case, draws, integer, one_of, some_shape, values

COPIED = "MXNet passed the head gradient through unchanged"


def image(rng, shape, dtype):
    return values(rng, shape, dtype, 0, 127 if dtype == "int8" else 255)


@draws("image.crop", count=5)
def crop(rng, function):
    x, y, width, height = integer(rng, 0, 2), integer(rng, 0, 2), integer(rng, 1, 3), integer(rng, 1, 3)
    shape = (*one_of(rng, (), (2,)), y + height + integer(rng, 0, 1), x + width + integer(rng, 0, 1), one_of(rng, 1, 3))
    return Case(
        function, [image(rng, shape, one_of(rng, *NUMBERS))], {"x": x, "y": y, "width": width, "height": height}
    )


@draws("image.resize", count=60)
def resize(rng, function):
    # MXNet refused float16 and gave garbage for int8 and int64. It had no gradient.
    dtype, (width, height) = one_of(rng, "uint8", "uint8", "float32", "float64"), some_shape(rng, (2, 2), (1, 9))
    multiple = (height * integer(rng, 1, 3), width * integer(rng, 1, 3))
    old = one_of(rng, some_shape(rng, (2, 2), (1, 12)), some_shape(rng, (2, 2), (6, 14)), multiple)
    data = image(rng, (*one_of(rng, (), (), (2,)), *old, one_of(rng, 1, 2, 3, 3, 4)), dtype)
    attrs = {"size": one_of(rng, (width, height), (width, height), width), "keep_ratio": one_of(rng, False, True)}
    return Case(function, [data], {**attrs, "interp": integer(rng, 0, 4)}, grad=False)


@draws("image.flip_left_right", "image.flip_top_bottom")
def flip(rng, function):
    shape = (2 * integer(rng, 1, 3), 2 * integer(rng, 1, 3), one_of(rng, 1, 3))  # MXNet left an odd middle unwritten
    return Case(function, [image(rng, shape, one_of(rng, *NUMBERS))], numeric=COPIED)


@draws("image.adjust_lighting", count=5)
def adjust_lighting(rng, function):
    dtype = one_of(rng, "uint8", "uint8", "int32", "float16", "float32", "float64")  # int8 wrapped around
    data = image(rng, (*some_shape(rng, (2, 2)), 3), dtype)  # for one channel MXNet left the result unwritten
    return Case(function, [data], {"alpha": tuple(rng.uniform(-1, 1, 3).round(3).tolist())})


@draws("image.random_brightness", "image.random_contrast", "image.random_saturation", "image.random_hue", count=6)
def with_a_fixed_factor(rng, function):
    factor, hue = round(float(rng.uniform(0, 2)), 5), function.endswith("hue")
    # MXNet's hue left one channel unwritten, and often took 1 off an integer that should not change.
    dtype = one_of(rng, "float32", "float64", "float16", *(() if hue else ("uint8", "uint8", "int32")))
    data = image(rng, (*some_shape(rng, (2, 2)), 3 if hue else one_of(rng, 1, 3, 3)), dtype)
    return Case(function, [data], {"min_factor": factor, "max_factor": factor}, grad=False)


@draws("_internal._cvimresize", count=5)
def imresize(rng, function):
    data = image(rng, (*some_shape(rng, (2, 2), (1, 9)), one_of(rng, 1, 3, 4)), one_of(rng, "uint8", "float32"))
    attrs = {"w": integer(rng, 1, 9), "h": integer(rng, 1, 9), "interp": integer(rng, 0, 4)}
    return Case(function, [data], attrs, grad=False)


@draws("_internal._cvcopyMakeBorder", count=14)
def copy_make_border(rng, function):
    data = image(rng, (*some_shape(rng, (2, 2), (1, 4)), one_of(rng, 1, 3)), one_of(rng, "uint8", "float32"))
    attrs = {side: integer(rng, 0, 5) for side in ("top", "bot", "left", "right")}
    colour = one_of(rng, {}, {"value": 7.5}, {"values": (300, 2.5, -1)}, {"values": (1, 2, 3)})
    return Case(function, [data], {**attrs, **colour, "type": one_of(rng, 0, 0, 1, 2, 3, 4)}, grad=False)
