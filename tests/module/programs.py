"""Small Module programs that run on MXNet and on regluon. Each returns its findings by name.

To record MXNet's, run this file with a Python that has MXNet.
"""

import contextlib
import logging
import os
import re
import tempfile
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
PROGRAMS = {}
SGD = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def draw(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype("float32")


def by_name(mx):
    """An initializer that draws the same weights in both libraries."""

    class ByName(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = draw(name, *arr.shape) / 2

    return ByName()


def rows(mx, batch_size=4, count=10, shape=(4,), **options):
    return mx.io.NDArrayIter(draw("x", count, *shape), np.arange(count, dtype="f") % 3, batch_size, **options)


def mlp(mx, head="softmax"):
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="fc1"), name="act")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=3, name="fc2"), name=head)


def convnet(mx):
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=2, no_bias=True, name="conv")
    net = mx.sym.relu(mx.sym.BatchNorm(net, fix_gamma=False, momentum=0.5, name="bn"))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc"), name="softmax")


def ready(mx, symbol=None, data=None, bind=(), **options):
    data = data or rows(mx)
    mod = mx.mod.Module(mlp(mx) if symbol is None else symbol, **options)
    mod.bind(data.provide_data, data.provide_label, **dict(bind))
    mod.init_params(by_name(mx))
    return mod


def weights(mod):
    return {name: x.asnumpy() for table in mod.get_params() for name, x in table.items()}


def fitted(mx, mod, data, **options):
    mod.fit(data, **{"num_epoch": 2, "optimizer_params": SGD, "initializer": by_name(mx), **options})
    return {**weights(mod), "predicted": mod.predict(data).asnumpy(), "score": mod.score(data, "ce")[0][1]}


@contextlib.contextmanager
def logged():
    lines, root = [], logging.getLogger()
    handler, level = logging.Handler(), root.level
    handler.emit = lambda record: lines.append(
        re.sub(r"(cost=|Speed: )[\d.]+|(?<=\.\d{3})\d+", "", record.getMessage())
    )
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    try:
        yield lines
    finally:
        root.removeHandler(handler)
        root.setLevel(level)


@program
def plain(mx):
    return fitted(mx, mx.mod.Module(mlp(mx)), rows(mx))


@program
def adam_with_schedule_on_two_contexts(mx):
    options = {"learning_rate": 0.05, "lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.5)}
    mod = mx.mod.Module(mlp(mx), context=[mx.cpu(0), mx.cpu(1)])
    return fitted(mx, mod, rows(mx), optimizer="adam", optimizer_params=options, kvstore=mx.kv.create("device"))


@program
def optimizer_object(mx):
    optimizer = mx.optimizer.SGD(rescale_grad=0.25, **SGD)
    return fitted(mx, mx.mod.Module(mlp(mx)), rows(mx), optimizer=optimizer)


@program
def batch_norm_on_two_contexts(mx):
    mod = mx.mod.Module(convnet(mx), context=[mx.cpu(0), mx.cpu(1)], work_load_list=[1, 2])
    return fitted(mx, mod, rows(mx, 7, 20, (1, 4, 4)))


@program
def without_a_kvstore(mx):
    return fitted(mx, mx.mod.Module(mlp(mx), context=[mx.cpu(0), mx.cpu(1)]), rows(mx), kvstore=None)


@program
def compressed(mx):
    options = {"context": [mx.cpu(0), mx.cpu(1)], "compression_params": {"type": "2bit", "threshold": 0.3}}
    return fitted(mx, mx.mod.Module(mlp(mx), **options), rows(mx), kvstore="device")


@program
def model_parallel(mx):
    with mx.AttrScope(ctx_group="low"):
        net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="fc1")
    with mx.AttrScope(ctx_group="high"):
        net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc2"), name="softmax")
    mod = mx.mod.Module(net, group2ctxs={"low": mx.cpu(1), "high": mx.cpu(2)})
    return fitted(mx, mod, rows(mx)) | {"places": [str(x[0].context) for x in mod._exec_group.param_arrays]}


@program
def attributes_and_fixed_weights(mx):
    weight = mx.sym.var("fc1_weight", lr_mult=0.1, wd_mult=5)
    bias = mx.sym.var("offset", init=mx.init.Constant(0.3), wd_mult=2)
    net = mx.sym.FullyConnected(mx.sym.var("data"), weight, bias, num_hidden=5)
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc2"), name="softmax")
    mod = mx.mod.Module(net, fixed_param_names=["fc2_bias"])
    return fitted(mx, mod, rows(mx), arg_params={"fc2_bias": mx.nd.ones(3), "other": mx.nd.ones(1)}, allow_missing=True)


@program
def gradients(mx):
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    mod = mx.mod.Module(mx.sym.Group([net, net * net]), label_names=None, context=[mx.cpu(0), mx.cpu(1)])
    mod.bind([("data", (5, 4))], inputs_need_grad=True, grad_req={"fc_weight": "add"})
    mod.init_params(by_name(mx))
    for salt in "abc":
        mod.forward(mx.io.DataBatch([mx.nd.array(draw(salt, 5, 4))]))
        mod.backward([mx.nd.array(draw(salt + k, 5, 3)) for k in "01"])
    found = {
        f"grad{i}{k}": x.asnumpy() for i, each in enumerate(mod._exec_group.grad_arrays) for k, x in enumerate(each)
    }
    parts = [str((x.shape, x.context)) for x in mod.get_outputs(merge_multi_context=False)[1]]
    return found | {"input": mod.get_input_grads()[0].asnumpy(), "parts": parts}


@program
def changing_shapes(mx):
    mod, found = ready(mx), {}
    mod.init_optimizer(optimizer_params=SGD)
    for step, size in enumerate([4, 2, 7, 7, 4]):
        mod.forward_backward(next(rows(mx, size)))
        mod.update()
        found[f"output{step}"] = mod.get_outputs()[0].asnumpy()
    mod.reshape([("data", (6, 4))], [("softmax_label", (6,))])
    return found | weights(mod) | {"shapes": str([mod.data_shapes, mod.label_shapes, mod.output_shapes])}


@program
def time_major(mx):
    net = mx.sym.Embedding(mx.sym.var("data"), input_dim=3, output_dim=3, name="embed")
    with mx.AttrScope(__layout__="TNC"):
        net = mx.sym.SoftmaxOutput(net, preserve_shape=True, name="softmax")
    mod = mx.mod.Module(net, context=[mx.cpu(0), mx.cpu(1)])
    mod.bind(*([mx.io.DataDesc(name, (3, 5), layout="TN")] for name in ("data", "softmax_label")))
    mod.init_params(by_name(mx))
    mod.init_optimizer(optimizer_params=SGD)
    metric = mx.metric.Accuracy(axis=2)
    for salt in "abc":
        data, label = ([mx.nd.array(np.floor(abs(draw(salt + k, 3, 5)) * 3))] for k in "xy")
        mod.forward_backward(mx.io.DataBatch(data, label))
        mod.update()
        mod.update_metric(metric, label)
    return weights(mod) | {"output": mod.get_outputs()[0].asnumpy(), "metric": metric.get()[1]}


@program
def states(mx):
    total = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc") + mx.sym.var("carry")
    mod = mx.mod.Module(total, label_names=None, state_names=["carry"], context=[mx.cpu(0), mx.cpu(1)])
    mod.bind([("data", (4, 4))], for_training=False)
    mod.init_params(by_name(mx))
    mod.set_states(value=1)
    for batch in rows(mx):
        mod.forward(batch)
        mod.set_states(states=mod.get_outputs(merge_multi_context=False))
    return {"carry": np.concatenate([x.asnumpy() for x in mod.get_states(False)[0]]), "names": sorted(weights(mod))}


def unrolled(mx):
    def sym_gen(length):
        words = mx.sym.Embedding(mx.sym.var("data"), input_dim=3, output_dim=4)
        weight, state, outputs = mx.sym.var("step_weight"), 0, []
        for word in mx.sym.split(words, num_outputs=length, squeeze_axis=True):
            state = mx.sym.tanh(mx.sym.FullyConnected(word + state, weight, num_hidden=4, no_bias=True))
            outputs.append(state)
        scores = mx.sym.FullyConnected(mx.sym.stack(*outputs, axis=1).reshape((-1, 4)), num_hidden=3, name="out")
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(scores, label, name="softmax"), ["data"], ["softmax_label"]

    return sym_gen


def sentences(mx):
    class Sentences(mx.io.DataIter):
        default_bucket_key = 4

        def __iter__(self):
            return iter(batches)

    batches, data = [], Sentences()
    for step, length in enumerate([2, 4, 3, 2, 2, 4]):
        arrays = [[mx.nd.array(np.floor(abs(draw(f"{k}{step}", 4, length)) * 3))] for k in "xy"]
        descs = [[mx.io.DataDesc(name, (4, length))] for name in ("data", "softmax_label")]
        batches.append(mx.io.DataBatch(*arrays, 0, None, length, *descs))
    data.provide_data, data.provide_label = batches[1].provide_data, batches[1].provide_label
    return data


@program
def bucketed_lstm(mx):
    cell = mx.rnn.LSTMCell(3, prefix="lstm_")

    def sym_gen(length):
        cell.reset()
        words = mx.sym.Embedding(mx.sym.var("data"), input_dim=3, output_dim=4, name="embed")
        scores = cell.unroll(length, words, merge_outputs=True)[0].reshape((-1, 3))
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(scores, label, name="softmax"), ["data"], ["softmax_label"]

    mod = mx.mod.BucketingModule(sym_gen, 4)
    found = fitted(mx, mod, sentences(mx))
    for size in (1, 5, 2):
        descs = [[(name, (size, 3))] for name in ("data", "softmax_label")]
        mod.forward(mx.io.DataBatch([mx.nd.ones((size, 3))], [mx.nd.ones((size, 3))], 0, None, 3, *descs), False)
        found[f"output{size}"] = mod.get_outputs()[0].asnumpy()
    return found


@program
def bucketing(mx):
    mod = mx.mod.BucketingModule(unrolled(mx), 4, context=[mx.cpu(0), mx.cpu(1)])
    found = fitted(mx, mod, sentences(mx))
    mod.save_checkpoint("buckets", 2)
    return found | {"files": sorted(os.listdir()), "keys": mx.nd.load("buckets.buckets")[0].asnumpy()}


def chain(mx, last):
    first = mx.mod.Module(mlp(mx).get_internals()["act_output"], label_names=None)
    second = mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc2"), label_names=None)
    mod = mx.mod.SequentialModule().add(first).add(second, auto_wiring=True)
    return mod.add(last, take_labels=True, auto_wiring=True)


@program
def sequential(mx):
    return fitted(mx, chain(mx, mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.var("data"), name="softmax"))), rows(mx))


@program
def python_loss(mx):
    loss = mx.mod.PythonLossModule(grad_func=lambda x, y: x.asnumpy() - np.eye(3)[y.asnumpy().astype(int)])
    mod = chain(mx, loss)
    mod.fit(rows(mx), num_epoch=2, optimizer_params=SGD, initializer=by_name(mx))
    return weights(mod) | {"score": mod.score(rows(mx), "acc")[0][1], "shapes": str(mod.output_shapes)}


@program
def feed_forward(mx):
    seen = []
    options = {"num_epoch": 3, "epoch_size": 2, "initializer": by_name(mx), "numpy_batch_size": 4, **SGD}
    model = mx.model.FeedForward.create(
        mlp(mx), rows(mx), batch_end_callback=lambda param: seen.append(param[:2]), **options
    )
    model.save("old")
    loaded = mx.model.FeedForward.load("old", 3, numpy_batch_size=4)
    found = dict(zip(("output", "data", "label"), loaded.predict(rows(mx), return_data=True), strict=True))
    return found | {"seen": seen, "array": loaded.predict(draw("z", 7, 4)), "score": loaded.score(rows(mx), "ce")}


@program
def callbacks_and_logs(mx):
    mod, calls = mx.mod.Module(mlp(mx)), mx.callback
    after_batch = [calls.log_train_metric(2), calls.Speedometer(2, 2), calls.Speedometer(2, 3, False)]
    with logged() as lines:
        mod.fit(
            rows(mx, 2),
            rows(mx),
            ["acc", "ce"],
            [calls.do_checkpoint("a"), calls.module_checkpoint(mod, "b", 2, True)],
            [*after_batch, calls.ProgressBar(5, 7)],
            eval_end_callback=[calls.LogValidationMetricsCallback(), lambda param: logging.info("%s", param[:2])],
            eval_batch_end_callback=lambda param: logging.info("%s %s", param[:2], param.locals["eval_batch"].pad),
            validation_metric="ce",
            initializer=by_name(mx),
            begin_epoch=1,
            num_epoch=3,
        )
    return {"lines": lines, "files": sorted(os.listdir())}


@program
def monitored(mx):
    mod, monitor, seen = ready(mx), mx.mon.Monitor(2, pattern="fc._(output|weight)$", sort=True), []
    mod.install_monitor(monitor)
    for batch in rows(mx):
        monitor.tic()
        mod.forward(batch)
        seen += monitor.toc()
    return {"names": [f"{step} {name}" for step, name, _ in seen], "values": [float(text) for _, _, text in seen]}


def resumed(mx, prefix):
    mod = mx.mod.Module.load(str(prefix), 1, load_optimizer_states=True, context=[mx.cpu(0), mx.cpu(1)])
    return fitted(mx, mod, rows(mx), begin_epoch=1)


def write_checkpoint(mx, prefix):
    mod = mx.mod.Module(mlp(mx), context=[mx.cpu(0), mx.cpu(1)])
    fitted(mx, mod, rows(mx), num_epoch=1)
    mod.save_checkpoint(str(prefix), 1, save_optimizer_states=True)


@program
def resumed_from_mxnet(mx):
    return resumed(mx, HERE / "fixtures" / "mxnet-1.9.1")


if __name__ == "__main__":
    os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
    import mxnet

    write_checkpoint(mxnet, HERE / "fixtures" / "mxnet-1.9.1")
    answers = {}
    for title, run in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), mxnet.name.NameManager():
            answers |= {f"{title}/{key}": value for key, value in run(mxnet).items()}
    np.savez_compressed(HERE / "golden" / "programs.npz", **answers)
