"""Graphs built with `mx.rnn`, and what is observed of them. The same code runs on MXNet and on regluon.

To record MXNet's answers, run this file with a Python that has it.
"""

import gzip
import json
import random
import warnings
import zlib
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).with_name("golden.json.gz")
STEPS, BATCH, WIDTH = 3, 2, 4
IMAGE = (BATCH, 2, 4, 3)


def stack(rnn, *cells):
    stacked = rnn.SequentialRNNCell()
    for cell in cells:
        stacked.add(cell)
    return stacked


def shared(rnn):
    first = rnn.GRUCell(WIDTH, prefix="a_")
    return stack(rnn, first, rnn.GRUCell(WIDTH, prefix="b_", params=first.params))


def both_ways(rnn, cell, width=2):
    return rnn.BidirectionalCell(cell(width, prefix="l_"), cell(width, prefix="r_"))


CELLS = {
    "elman": lambda rnn: rnn.RNNCell(3),
    "relu": lambda rnn: rnn.RNNCell(3, "relu", prefix=""),
    "lstm": lambda rnn: rnn.LSTMCell(3, forget_bias=2.0),
    "gru": lambda rnn: rnn.GRUCell(3),
    "shared": shared,
    "stack": lambda rnn: stack(rnn, rnn.LSTMCell(3), rnn.DropoutCell(0.5), rnn.GRUCell(2), rnn.DropoutCell(0)),
    "dropout": lambda rnn: rnn.DropoutCell(0.5),
    "bidirectional": lambda rnn: both_ways(rnn, rnn.LSTMCell),
    "bidirectional_fused": lambda rnn: both_ways(rnn, rnn.FusedRNNCell),
    "bidirectional_mixed": lambda rnn: rnn.BidirectionalCell(rnn.GRUCell(2), rnn.FusedRNNCell(3), output_prefix="o_"),
    "zoneout": lambda rnn: rnn.ZoneoutCell(rnn.LSTMCell(3), 0.25, 0.5),
    "zoneout_states": lambda rnn: stack(rnn, rnn.ZoneoutCell(rnn.GRUCell(3), zoneout_states=0.5)),
    "residual": lambda rnn: rnn.ResidualCell(rnn.GRUCell(WIDTH)),
    "residual_bidirectional": lambda rnn: rnn.ResidualCell(both_ways(rnn, rnn.GRUCell)),
    "residual_fused": lambda rnn: stack(rnn, rnn.ResidualCell(rnn.FusedRNNCell(WIDTH)), rnn.RNNCell(2)),
    "fused_lstm": lambda rnn: rnn.FusedRNNCell(2, 2, bidirectional=True, get_next_state=True, forget_bias=2.0),
    "fused_gru": lambda rnn: rnn.FusedRNNCell(3, 2, "gru", get_next_state=True, prefix=""),
    "fused_tanh": lambda rnn: rnn.FusedRNNCell(3, mode="rnn_tanh"),
    "fused_relu": lambda rnn: rnn.FusedRNNCell(2, 3, "rnn_relu", True),
    "unfused_lstm": lambda rnn: rnn.FusedRNNCell(2, 2, bidirectional=True, dropout=0.5).unfuse(),
    "unfused_relu": lambda rnn: rnn.FusedRNNCell(2, 2, "rnn_relu").unfuse(),
    "conv_elman": lambda rnn: rnn.ConvRNNCell(IMAGE, 2, activation="tanh", i2h_weight_initializer="ones"),
    "conv_lstm": lambda rnn: rnn.ConvLSTMCell(IMAGE, 1, i2h_stride=(2, 1), h2h_kernel=(1, 3), h2h_dilate=(1, 2)),
    "conv_gru": lambda rnn: rnn.ConvGRUCell(IMAGE, 1, i2h_kernel=(2, 1), i2h_pad=(0, 0), i2h_dilate=(2, 1)),
}
# The layout, whether the inputs are one symbol, and merge_outputs.
FORMS = [("NTC", True, None), ("TNC", False, True), ("NTC", True, True), ("TNC", True, False), ("NTC", False, None)]
RANDOM_IN_TRAINING = {"stack", "dropout", "zoneout", "zoneout_states", "unfused_lstm"}


def flat(nested):
    return [leaf for item in nested for leaf in flat(item)] if isinstance(nested, list) else [nested]


def names(nested):
    return [names(item) for item in nested] if isinstance(nested, list) else nested.list_outputs()[0]


def values(mx, name, shape):
    return mx.nd.array(np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.7, 0.7, shape))


def unrolled(mx, cell, form, step_shape):
    layout, merged, merge_outputs = form
    if merged:
        inputs, shape = mx.sym.var("x"), list(step_shape)
        shape.insert(layout.index("T"), STEPS)
        shapes = {"x": tuple(shape)}
    else:
        shapes = {f"x{step}": step_shape for step in range(STEPS)}
        inputs = [mx.sym.var(name) for name in shapes]
    results = list(cell.unroll(STEPS, inputs, layout=layout, merge_outputs=merge_outputs))
    return mx.sym.Group(flat(results)), names(results), shapes


def structure(mx, name):
    """Every node of each form. One cell builds them all, as it does for the buckets of a BucketingModule."""
    with mx.name.NameManager():
        cell, seen = CELLS[name](mx.rnn), []
        for form in FORMS:
            graph, outputs, _ = unrolled(mx, cell, form, ())
            nodes = json.loads(graph.tojson())["nodes"]
            notes = graph.attr_dict()
            seen.append(
                {
                    "outputs": outputs,
                    "arguments": graph.list_arguments(),
                    "nodes": [[node["name"], node["op"], [edge[:2] for edge in node["inputs"]]] for node in nodes],
                    "init": {key: own["__init__"] for key, own in notes.items() if "__init__" in own},
                    "layouts": {key: own["__layout__"] for key, own in notes.items() if "__layout__" in own},
                }
            )
    return {"forms": seen, "params": sorted(cell.params._params), "state_info": cell.state_info}


def numbers(mx, name, form):
    cell = CELLS[name](mx.rnn)
    graph, _, shapes = unrolled(mx, cell, form, IMAGE if name.startswith("conv") else (BATCH, WIDTH))
    sizes = dict(zip(graph.list_arguments(), graph.infer_shape(**shapes)[0], strict=True))
    args = {key: values(mx, key, shape) for key, shape in sizes.items()}
    grads = {key: mx.nd.zeros(shape) for key, shape in sizes.items()}
    executor, training = graph.bind(mx.cpu(), args, grads), name not in RANDOM_IN_TRAINING
    seen = {f"output {i}": output.copy() for i, output in enumerate(executor.forward(is_train=training))}
    if training:
        # The last output is often a state too, and MXNet drops all but the last gradient of a repeated output.
        outputs = graph.list_outputs()
        heads = [values(mx, key, output.shape) for key, output in seen.items()]
        executor.backward([head * float(outputs[i] not in outputs[i + 1 :]) for i, head in enumerate(heads)])
        seen.update({f"gradient {key}": grad for key, grad in grads.items()})
    if name != "shared" and form == FORMS[0]:
        seen.update({f"unpacked {key}": array for key, array in cell.unpack_weights(args).items()})
    return {key: array.asnumpy().astype(float).round(6).tolist() for key, array in seen.items()}


SENTENCES = [[(3 * i + j) % 17 + 1 for j in range(i * i % 7 + i % 3 + 1)] for i in range(24)]
BUCKETINGS = {
    "automatic": {},
    "time_major": {"buckets": [5, 2], "layout": "TN", "dtype": "int32", "invalid_label": 0},
    "empty_buckets": {"buckets": [3, 20, 7, 30], "data_name": "words", "label_name": "next"},
}


def batches(mx, name):
    random.seed(1)
    np.random.seed(1)
    batcher = mx.rnn.BucketSentenceIter(SENTENCES, 3, **json.loads(json.dumps(BUCKETINGS[name])))

    def described(source):
        return [[d.name, d.shape, np.dtype(d.dtype).name, d.layout] for d in source.provide_data + source.provide_label]

    seen = [batcher.buckets, batcher.default_bucket_key, described(batcher)]
    for _ in range(2):
        for batch in batcher:
            arrays = [[np.dtype(x.dtype).name, x.asnumpy().tolist()] for x in batch.data + batch.label]
            seen.append([batch.bucket_key, batch.pad, described(batch), arrays])
        batcher.reset()
    return json.loads(json.dumps(seen, default=int))


def language_model(mx, name):
    """The weights after an epoch of a BucketingModule."""
    random.seed(1)
    np.random.seed(1)
    cell = CELLS[name](mx.rnn)
    batcher = mx.rnn.BucketSentenceIter(SENTENCES, 3, [3, 7], invalid_label=0)

    def sym_gen(length):
        x = mx.sym.Embedding(mx.sym.var("data"), input_dim=18, output_dim=WIDTH, name="embed")
        x, _ = cell.unroll(length, x, merge_outputs=True)
        x = mx.sym.FullyConnected(x.reshape((-3, 0)), num_hidden=18, name="predict")
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(x, label, name="softmax"), ["data"], ["softmax_label"]

    module = mx.mod.BucketingModule(sym_gen, batcher.default_bucket_key)
    module.bind(batcher.provide_data, batcher.provide_label)
    module.init_params(mx.init.Constant(0.5))
    start = module.get_params()[0]
    # The start shows what the variables' own initializers put into forget gates.
    module.set_params({key: 0.2 * x + values(mx, key, x.shape) for key, x in start.items()}, {})
    module.fit(batcher, num_epoch=1, optimizer_params={"learning_rate": 0.2, "momentum": 0.5})
    return {key: x.asnumpy().astype(float).round(6).tolist() for key, x in module.get_params()[0].items()}


LANGUAGE_MODELS = ["lstm", "residual_bidirectional", "fused_lstm"]

if __name__ == "__main__":
    import mxnet

    warnings.simplefilter("ignore")
    answers = {
        "structure": {name: structure(mxnet, name) for name in CELLS},
        "numbers": {name: [numbers(mxnet, name, form) for form in FORMS[:2]] for name in CELLS},
        "trained": {name: language_model(mxnet, name) for name in LANGUAGE_MODELS},
        "batches": {name: batches(mxnet, name) for name in BUCKETINGS},
    }
    GOLDEN.write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))
