from ops.table import FLOATS, TOLERANCES, Case, draws, integer, one_of, some_shape, values, with_ties


@draws("Activation", count=12)
def activation(rng, function):
    kind = one_of(rng, "relu", "sigmoid", "tanh", "softrelu", "softsign")
    return Case(function, [with_ties(rng, some_shape(rng), one_of(rng, *FLOATS), -4, 4)], {"act_type": kind})


@draws("LeakyReLU", count=20)
def leaky_relu(rng, function):
    # rrelu is left out: MXNet returned its mask as a second output.
    kind = one_of(rng, "leaky", "elu", "gelu", "selu", "prelu", "prelu")
    shape, dtype = some_shape(rng, (2, 4)), one_of(rng, *FLOATS)
    attrs = {"act_type": kind, **one_of(rng, {}, {"slope": 1.5})}
    if kind == "selu":
        return Case(function, [values(rng, shape, dtype)], attrs, numeric="its gradient is wrong below zero")
    gamma = [values(rng, one_of(rng, (1,), shape[1:2], shape[1:2], shape[:2]), dtype, 0.1, 1)] * (kind == "prelu")
    return Case(function, [with_ties(rng, shape, dtype), *gamma], attrs)


@draws("Dropout")
def dropout(rng, function):
    """The calls that draw nothing."""
    train = one_of(rng, True, False)
    attrs = {"p": 0.0 if train else 0.3, "axes": one_of(rng, (), (0,))}
    return Case(function, [values(rng, some_shape(rng), one_of(rng, *FLOATS))], attrs, train=train)


@draws("softmax", count=12)
@draws("log_softmax", "softmin", count=5)
def softmax(rng, function):
    shape = some_shape(rng)
    axis = integer(rng, -len(shape), len(shape) - 1)
    inputs, attrs = [values(rng, shape, one_of(rng, *FLOATS))], {"axis": axis}
    attrs |= one_of(rng, {}, {"temperature": one_of(rng, 0.5, 3.0)})
    if function == "softmax" and rng.rand() < 0.5:
        rows = tuple(size for at, size in enumerate(shape) if at != axis % len(shape)) or (1,)
        inputs.append(values(rng, rows, one_of(rng, "int32", "int64"), 0, shape[axis]))
        attrs |= {"use_length": True, "axis": axis if axis == -1 else axis % len(shape)}  # MXNet took no other negative
    elif rng.rand() < 0.4:
        attrs["dtype"] = one_of(rng, *FLOATS)
    narrowed = attrs.get("dtype") == "float16"  # MXNet then took the gradient from the rounded output
    return Case(function, inputs, attrs, slack=2e-2 / TOLERANCES[inputs[0].dtype.name] if narrowed else 1)


@draws("SoftmaxActivation", count=5)
def softmax_activation(rng, function):
    mode = one_of(rng, "instance", "channel")
    shape = some_shape(rng, (2 if mode == "instance" else 3, 4))
    wrong = "its gradient is wrong above two axes" if mode == "instance" and len(shape) > 2 else ""
    return Case(function, [values(rng, shape)], {"mode": mode}, numeric=wrong)


@draws("contrib.div_sqrt_dim")
def div_sqrt_dim(rng, function):
    return Case(function, [values(rng, some_shape(rng, (1, 3), (1, 6)), one_of(rng, *FLOATS, "int32"), -9, 9)])


@draws(*(f"contrib.interleaved_matmul_{kind}_{step}" for kind in ("selfatt", "encdec") for step in ("qk", "valatt")))
def attention(rng, function):
    keys, queries, batch, heads, size = some_shape(rng, (5, 5), (1, 3))
    own = "selfatt" in function
    shapes = [(keys, batch, heads * size * (3 if own else 2))]
    if function.endswith("valatt"):
        shapes.append((batch * heads, keys if own else queries, keys))
    elif not own:
        shapes.insert(0, (queries, batch, heads * size))
    return Case(function, [values(rng, shape) for shape in shapes], {"heads": heads})
