from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values, with_ties


def classes(rng, shape, count, dtype, low=0):
    return values(rng, shape, "int32", low, count - 1).astype(dtype)


@draws("SoftmaxOutput", count=24)
def softmax_output(rng, function):
    # out_grad is left out: MXNet multiplied by the output in place of the head gradient.
    form, dtype = one_of(rng, "rows", "rows", "multi_output", "preserve_shape"), one_of(rng, *FLOATS)
    shape = some_shape(rng, (2, 2) if form == "rows" else (3, 4), (2, 3))
    attrs = {"normalization": one_of(rng, "null", "batch", "valid"), "grad_scale": one_of(rng, 1.0, 2.5)}
    attrs |= {"use_ignore": one_of(rng, True, False), "ignore_label": one_of(rng, -1, 1)}
    attrs |= {"smooth_alpha": one_of(rng, 0.0, 0.2)} | ({} if form == "rows" else {form: True})
    if rng.rand() < 0.15:
        label = values(rng, shape, dtype, 0, 1)
    elif form == "multi_output":
        label = classes(rng, (shape[0], *shape[2:]), shape[1], dtype)
        label = label.reshape(one_of(rng, label.shape, (shape[0], -1), (shape[0], 1, *shape[2:])))
    else:
        label = classes(
            rng, shape[:-1], shape[-1], dtype, -1 if attrs["use_ignore"] and attrs["ignore_label"] < 0 else 0
        )
    return Case(function, [values(rng, shape, dtype), label], attrs, train=True)


@draws("LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput")
def regression(rng, function):
    shape, dtype = some_shape(rng, (1, 3)), one_of(rng, *FLOATS)
    label = with_ties(rng, one_of(rng, shape, (*shape, 1)), dtype)
    return Case(function, [with_ties(rng, shape, dtype), label], {"grad_scale": one_of(rng, 1.0, 0.5)}, train=True)


@draws("SVMOutput", count=5)
def svm_output(rng, function):
    shape, dtype = some_shape(rng, (2, 3)), one_of(rng, *FLOATS)
    attrs = {"margin": one_of(rng, 1.0, 0.5), "regularization_coefficient": one_of(rng, 1.0, 2.0)}
    inputs = [with_ties(rng, shape, dtype), classes(rng, shape[:-1], shape[-1], dtype)]
    return Case(function, inputs, {**attrs, "use_linear": one_of(rng, True, False)}, grad=(0,), train=True)


@draws("MakeLoss", count=6)
@draws("make_loss", count=2)
def make_loss(rng, function):
    attrs = {"grad_scale": 2.0, "valid_thresh": 0.5, "normalization": one_of(rng, "null", "batch", "valid")}
    data = with_ties(rng, some_shape(rng), one_of(rng, *FLOATS))
    return Case(function, [data], attrs if function == "MakeLoss" else {}, train=True)


@draws("softmax_cross_entropy", count=4)
def cross_entropy(rng, function):
    rows, count, dtype = integer(rng, 1, 4), integer(rng, 2, 4), one_of(rng, "float32", "float64")
    reach = one_of(rng, 2, 30)  # far enough for a probability to fall below the floor
    inputs = [values(rng, (rows, count), dtype, -reach, reach), classes(rng, (rows,), count, dtype)]
    return Case(function, inputs, grad=(0,))
