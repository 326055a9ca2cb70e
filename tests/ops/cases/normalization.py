from ops.table import FLOATS, Case, draws, integer, one_of, some_shape, values


def some_axis(rng, shape):
    return integer(rng, -len(shape), len(shape) - 1)


@draws("BatchNorm", count=16)
@draws("contrib.BatchNormWithReLU", "contrib.SyncBatchNorm", count=4)
def batch_norm(rng, function):
    plain, train = function == "BatchNorm", one_of(rng, True, True, False)
    shape = some_shape(rng, (2, 5) if plain else (4, 4), (2, 3))
    dtype, axis = (one_of(rng, *FLOATS), some_axis(rng, shape)) if plain else ("float32", 1)
    attrs = {"eps": one_of(rng, 1e-3, 0.1), "momentum": one_of(rng, 0.9, 0.5), "fix_gamma": one_of(rng, True, False)}
    attrs["use_global_stats"] = one_of(rng, False, False, True)
    attrs |= {"axis": axis} if plain else {"key": f"key{shape[1]}"} if "Sync" in function else {}
    # With the moving statistics, MXNet's oneDNN and Sync kernels left the extra outputs unset.
    attrs["output_mean_var"] = train and not attrs["use_global_stats"] and one_of(rng, True, False)
    gamma, beta, mean, variance = (
        values(rng, (shape[axis],), "float64" if dtype == "float64" else "float32", low) for low in (-2, -2, -2, 0.5)
    )
    if attrs["fix_gamma"]:
        gamma[:] = 1  # as MXNet would overwrite it
    grad = (0, 1, 2) if train or "ReLU" not in function else False  # MXNet's fused backward needs train mode
    return Case(function, [values(rng, shape, dtype), gamma, beta, mean, variance], attrs, grad=grad, train=train)


@draws("LayerNorm", count=6)
def layer_norm(rng, function):
    shape, dtype = some_shape(rng, (1, 4), (2, 4)), one_of(rng, *FLOATS)
    attrs = {"axis": some_axis(rng, shape), "eps": one_of(rng, 1e-2, 0.1), "output_mean_var": one_of(rng, True, False)}
    return Case(function, [values(rng, each, dtype) for each in (shape, *[(shape[attrs["axis"]],)] * 2)], attrs)


@draws("InstanceNorm")
def instance_norm(rng, function):
    shape = some_shape(rng, (3, 5), (1, 3))
    return Case(function, [values(rng, each) for each in (shape, shape[1:2], shape[1:2])], {"eps": 0.01})


@draws("GroupNorm", count=5)
def group_norm(rng, function):
    groups, dtype = integer(rng, 1, 3), one_of(rng, *FLOATS)
    shape = (integer(rng, 1, 2), groups * integer(rng, 1, 2), *some_shape(rng, (1, 3), (2, 3)))
    slack = 4 if dtype == "float16" else 1  # MXNet rounded each term of its sums
    attrs = {"num_groups": groups, "eps": 0.1, "output_mean_var": one_of(rng, True, False)}
    return Case(function, [values(rng, each, dtype) for each in (shape, (groups,), (groups,))], attrs, slack=slack)


@draws("L2Normalization", count=6)
def l2_normalization(rng, function):
    mode = one_of(rng, "instance", "channel", "spatial")
    data = values(rng, some_shape(rng, (1 if mode == "instance" else 3, 4)), one_of(rng, *FLOATS))
    return Case(function, [data], {"mode": mode, "eps": one_of(rng, 0.01, 0.1)})


@draws("LRN", count=4)
def local_response_norm(rng, function):
    attrs = {"nsize": integer(rng, 1, 7), "alpha": one_of(rng, 0.1, 1.0), "beta": one_of(rng, 0.75, 0.5, 1.2)}
    return Case(function, [values(rng, (2, integer(rng, 1, 6), 2, 2))], {**attrs, "knorm": one_of(rng, 1, 2)})


@draws("moments", count=6)
def moments(rng, function):
    shape = some_shape(rng)
    axes = tuple(sorted(rng.permutation(len(shape))[: integer(rng, 1, len(shape))].tolist()))
    data = values(rng, shape, one_of(rng, *FLOATS, "int32"), -4, 4)
    return Case(function, [data], {"axes": axes, "keepdims": one_of(rng, True, False)})
