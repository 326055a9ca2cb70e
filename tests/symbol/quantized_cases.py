"""Small models for MXNet to fuse and quantize, and direct calls of its 8-bit operators.

To record what it makes of them:

$MXNET_PYTHON tests/symbol/quantized_cases.py tests/symbol/golden/quantized.npz
"""

import sys

import numpy as np


def residual(S):
    first = S.Convolution(S.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=4, name="first")
    x = S.Activation(S.BatchNorm(first, fix_gamma=False, name="norm"), act_type="relu", name="relu")
    second = S.Convolution(x, kernel=(1, 1), num_filter=4, no_bias=True, name="second")
    y = S.Activation(S.elemwise_add(x, second, name="sum"), act_type="relu", name="relu2")
    pooled = S.Pooling(S.concat(y, x, name="joined"), kernel=(2, 2), stride=(2, 2), name="pool")
    hidden = S.FullyConnected(S.Flatten(pooled, name="flat"), num_hidden=8, name="hidden")
    return S.FullyConnected(S.Activation(hidden, act_type="relu", name="relu3"), num_hidden=5, name="out"), (
        16,
        3,
        4,
        4,
    )


def embedding(S):
    rows = S.Embedding(S.abs(S.var("data")) * 9, input_dim=10, output_dim=6, name="table")
    hidden = S.Activation(S.FullyConnected(rows, num_hidden=16, name="hidden"), act_type="relu", name="relu")
    return S.FullyConnected(hidden, num_hidden=4, no_bias=True, name="out"), (16, 5)


def attention(S):
    qkv = S.FullyConnected(S.var("data"), num_hidden=24, flatten=False, name="qkv")
    shares = S.softmax(S.contrib.interleaved_matmul_selfatt_qk(qkv, heads=2, name="scores"), name="shares")
    mixed = S.contrib.interleaved_matmul_selfatt_valatt(qkv, shares, heads=2, name="mixed")
    hidden = S.LeakyReLU(S.FullyConnected(mixed, num_hidden=8, flatten=False, name="hidden"), act_type="gelu")
    return S.FullyConnected(hidden, num_hidden=8, flatten=False, name="out"), (6, 4, 8)


def lstm(S):
    return S.RNN(S.var("data"), mode="lstm", state_size=4, num_layers=1, name="lstm"), (3, 2, 8)


# The model, the function of contrib.quantization, and its options.
CONVERSIONS = {
    "residual": (residual, "quantize_model_mkldnn", {"calib_mode": "naive", "quantize_mode": "full"}),
    "residual_entropy": (residual, "quantize_model_mkldnn", {"calib_mode": "entropy"}),
    "residual_uncalibrated": (residual, "quantize_model_mkldnn", {"calib_mode": "none"}),
    "residual_unfused": (residual, "quantize_model", {"calib_mode": "naive", "quantize_mode": "full"}),
    "embedding": (embedding, "quantize_model", {"calib_mode": "naive", "quantize_mode": "full"}),
    "attention": (attention, "quantize_model_mkldnn", {"calib_mode": "naive"}),
    "attention_by_channel": (
        attention,
        "quantize_model_mkldnn",
        {"calib_mode": "naive", "quantize_granularity": "channel-wise"},
    ),
    "lstm": (lstm, "quantize_model", {"calib_mode": "naive"}),
}
NOT_RUN_BY_MXNET = ("residual_unfused", "lstm")  # it writes these, and its kernels for the CPU refuse them


def checkpoint(mx, model):
    """The graph, its weights and states, and a batch."""
    graph, shape = model(mx.sym)
    rng, (shapes, _, state_shapes) = np.random.RandomState(0), graph.infer_shape(data=shape)
    weights = {}
    for name, own in zip(graph.list_arguments()[1:], shapes[1:]):  # noqa: B905
        scale = np.sqrt(3 / np.prod(own[1:])) if len(own) > 1 else 0.3
        weights[name] = mx.nd.array(rng.uniform(-scale, scale, own) + name.endswith("gamma"))
    names = graph.list_auxiliary_states()
    states = {name: mx.nd.array(rng.uniform(0.5, 1, own)) for name, own in zip(names, state_shapes)}  # noqa: B905
    return graph, weights, states, mx.nd.array(rng.uniform(-1, 1, shape))


def converted(mx, case):
    model, function, options = CONVERSIONS[case]
    *saved, x = checkpoint(mx, model)
    data = mx.io.NDArrayIter(x, batch_size=len(x))
    convert = getattr(mx.contrib.quantization, function)
    return convert(*saved, label_names=None, calib_data=data, quantized_dtype="auto", **options)


def predicted(mx, graph, weights, states, x):
    module = mx.mod.Module(graph, label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.set_params(weights, states)
    module.forward(mx.io.DataBatch([x]))
    return module.get_outputs()[0].asnumpy()


def calls():
    """Each is a function of `contrib`, its inputs and its attributes."""
    rng = np.random.RandomState(0)
    floats = rng.uniform(-3, 4, (2, 2, 4, 4)).astype("float32")
    signed, other = (rng.randint(-127, 128, floats.shape).astype("int8") for _ in range(2))
    unsigned = rng.randint(0, 256, floats.shape).astype("uint8")
    wide = rng.randint(-(2**30), 2**30, floats.shape).astype("int32")
    weight, bias = rng.randint(-60, 60, (3, 32)).astype("int8"), rng.randint(-127, 128, 3).astype("int8")
    both, plus, even = (list(np.array([[low], [high]], "float32")) for low, high in ((-1, 2), (0, 2.5), (-3, 3)))
    calibrated, positive = ({"min_calib_range": low, "max_calib_range": 3.0} for low in (-2.0, 0.0))
    statistics = list(rng.uniform(0.5, 1, (4, 2)).astype("float32"))
    counts, edges = np.histogram(rng.laplace(size=20000), 101, (-12, 12))
    return [
        ("quantize", [floats, *both], {"out_type": "int8"}),
        ("quantize", [floats, *plus], {}),
        ("quantize_v2", [floats], {}),
        ("quantize_v2", [floats], {"out_type": "uint8"}),
        ("quantize_v2", [floats], {"out_type": "auto", **calibrated}),
        ("quantize_v2", [floats], {"out_type": "auto", **positive}),
        ("quantize_v2", [signed], {}),
        ("quantize_asym", [floats[0]], {}),
        ("quantize_asym", [floats[0]], calibrated),
        ("dequantize", [signed, *both], {}),
        ("dequantize", [unsigned, *plus], {}),
        ("requantize", [wide, *even], {}),
        ("requantize", [wide, *even], {"out_type": "auto", **positive}),
        ("quantized_act", [signed, *both], {"act_type": "relu"}),
        ("quantized_flatten", [unsigned, *plus], {}),
        ("quantized_pooling", [signed, *both], {"kernel": (2, 2), "stride": (2, 2)}),
        ("quantized_pooling", [unsigned, *plus], {"kernel": (3, 3), "pool_type": "avg"}),
        ("quantized_fully_connected", [signed, weight, bias, *both, *even, *both], {"num_hidden": 3}),
        ("quantized_fully_connected", [unsigned, weight, bias, *plus, *even, *both], {"num_hidden": 3}),
        ("quantized_elemwise_add", [signed, other, *both, *even], {}),
        ("quantized_elemwise_add", [unsigned, unsigned, *plus, *plus], positive),
        ("quantized_elemwise_mul", [signed, other, *both, *even], {}),
        ("quantized_elemwise_mul", [signed, other // 3, *both, *even], calibrated),
        ("quantized_concat", [signed, unsigned, *both, *plus], {"num_args": 2}),
        ("quantized_embedding", [np.array([2, 0], "float32"), weight, *even], {"input_dim": 3, "output_dim": 32}),
        ("quantized_batch_norm", [signed, *statistics, *both], {"fix_gamma": False, **calibrated}),
        ("calibrate_entropy", [counts.astype("float32"), edges.astype("float32")], {"num_quantized_bins": 15}),
    ]


def as_symbol(mx, function, inputs, attrs):
    """The call as a graph, and its arrays by name."""
    arrays = {f"input{at}": mx.nd.array(x, dtype=x.dtype) for at, x in enumerate(inputs)}
    return getattr(mx.sym.contrib, function)(*map(mx.sym.var, arrays), name="node", **attrs), arrays


def record(path):
    import mxnet as mx

    found = {}
    for case, (model, _, _) in CONVERSIONS.items():
        graph, weights, states = converted(mx, case)
        found[f"{case}/graph"] = graph.tojson()
        found[f"{case}/outputs"] = graph.get_internals().list_outputs()
        found.update({f"{case}/arg:{name}": x.asnumpy() for name, x in weights.items()})
        if case not in NOT_RUN_BY_MXNET:
            found[f"{case}/answer"] = predicted(mx, graph, weights, states, checkpoint(mx, model)[3])
    found["fused/graph"] = residual(mx.sym)[0].get_backend_symbol("MKLDNN").tojson()
    for number, call in enumerate(calls()):
        graph, arrays = as_symbol(mx, *call)
        states = {name: arrays.pop(name) for name in graph.list_auxiliary_states()}
        outputs = graph.bind(mx.cpu(), arrays, aux_states=states).forward()
        found.update({f"call{number}/{name}": x.asnumpy() for name, x in zip(graph.list_outputs(), outputs)})  # noqa: B905
    np.savez_compressed(path, **found)


if __name__ == "__main__":
    record(sys.argv[1])
