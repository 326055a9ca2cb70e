"""Horovod scripts, which check their own results on any number of workers. test_horovod.py starts them."""

import os
import sys
import tempfile
import warnings

import horovod.mxnet as hvd
import mxnet as mx
import numpy as np
import pytest
from horovod.mxnet.compression import Compression
from mxnet import gluon

DATA = np.random.RandomState(0).randn(12, 3).astype("float32")
LABELS = DATA[:, :1] * 2 - DATA[:, 1:2]


def same(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=tolerance, atol=tolerance)


def check_places():
    assert (hvd.rank(), hvd.size()) == (int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
    assert (hvd.local_rank(), hvd.local_size(), hvd.cross_rank(), hvd.cross_size()) == (hvd.rank(), hvd.size(), 0, 1)
    assert hvd.is_initialized() and hvd.is_homogeneous() and hvd.gloo_enabled() and not hvd.mpi_enabled()


def check_reductions():
    values = np.arange(hvd.size()) + 2
    for dtype in ("float32", "float16", "float64", "int32", "int64", "uint8"):
        own = mx.nd.full((3, 2), values[hvd.rank()], dtype=dtype)
        for op, reduce in ((hvd.Sum, np.sum), (hvd.Min, np.min), (hvd.Max, np.max), (hvd.Product, np.prod)):
            same(hvd.allreduce(own, op=op), reduce(values))
        mean = hvd.allreduce(own)
        assert mean.dtype == own.dtype and mean.shape == own.shape
        same(mean, values.mean().astype(dtype))
        same(own, values[hvd.rank()])
    own = mx.nd.full(2, values[hvd.rank()])
    assert hvd.allreduce_(own, average=False, prescale_factor=0.5, postscale_factor=4) is own
    same(own, 2 * values.sum())
    group = [mx.nd.ones(2), mx.nd.ones((1, 3), dtype="int32"), mx.np.array(1), mx.nd.ones((2, 2)).tostype("row_sparse")]
    for given, total in zip(group, hvd.grouped_allreduce(group, average=False), strict=True):
        assert type(total) is type(given) and total.shape == given.shape
        same(total, hvd.size())
    rows = np.arange(5.0)
    same(hvd.reducescatter(mx.nd.array(rows)), np.array_split(rows, hvd.size())[hvd.rank()])


def check_movements():
    rank, ranks = hvd.rank(), np.arange(hvd.size())
    same(hvd.allgather(mx.nd.full((rank + 1, 2), rank))[:, 0], np.repeat(ranks, ranks + 1))
    same(hvd.broadcast(mx.nd.full(2, rank), ranks[-1]), ranks[-1])
    same(hvd.broadcast_(mx.nd.full(2, rank + 5), 0), 5)
    same(hvd.alltoall(mx.nd.array(ranks + 10 * rank)), 10 * ranks + rank)
    received, counts = hvd.alltoall(mx.nd.full(int(sum(ranks + 1)), rank), mx.nd.array(ranks + 1, dtype="int32"))
    same(received, np.repeat(ranks, rank + 1))
    same(counts, [rank + 1] * len(ranks))
    assert hvd.broadcast_object({"rank": rank}, ranks[-1]) == {"rank": ranks[-1]}
    assert hvd.allgather_object("x" * rank) == ["x" * each for each in ranks]


def check_mistakes():
    with pytest.raises(ValueError, match="root_rank"):
        hvd.broadcast(mx.nd.ones(1), hvd.size())
    with pytest.raises(TypeError, match="takes NDArrays"):
        hvd.allreduce(np.ones(1))
    if hvd.size() > 1:
        with pytest.raises(mx.MXNetError, match="same call"):
            hvd.allreduce(mx.nd.ones(hvd.rank() + 1))
        with pytest.raises(mx.MXNetError, match="same call"):
            hvd.allreduce(mx.nd.ones(1), name=str(hvd.rank()))


def check_process_sets():
    if hvd.size() > 1:
        others = hvd.add_process_set(range(1, hvd.size()))
        assert (others.rank(), others.size()) == (hvd.rank() - 1, hvd.size() - 1)
        if others.included():
            same(hvd.allreduce(mx.nd.full(1, hvd.rank()), process_set=others), np.mean(others.ranks))
            same(hvd.broadcast(mx.nd.full(1, hvd.rank()), 1, process_set=others), 1)
        assert hvd.remove_process_set(others) and not hvd.remove_process_set(hvd.global_process_set)


def network(seed, sized=False):
    mx.random.seed(seed)
    np.random.seed(seed)
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(4, "tanh", in_units=3 if sized else 0), gluon.nn.Dense(1, in_units=4 if sized else 0))
    net.initialize(mx.init.Uniform(0.5))
    net.hybridize()
    return net


def train(net, trainer, part=slice(None)):
    x, y = mx.nd.array(DATA[part]), mx.nd.array(LABELS[part])
    for _ in range(3):
        with mx.autograd.record():
            loss = gluon.loss.L2Loss()(net(x), y)
        loss.backward()
        trainer.step(len(x))
    return net(mx.nd.array(DATA))


def check_trainers():
    """Against one process with the whole batch. The root's weights count, whichever workers know their shapes."""
    root, own, options = hvd.size() - 1, slice(hvd.rank(), None, hvd.size()), {"learning_rate": 0.1, "momentum": 0.9}

    def wrapped(params):
        return gluon.Trainer(params, hvd.DistributedOptimizer(mx.optimizer.SGD(**options)), kvstore=None)

    def twice(params):
        return hvd.DistributedTrainer(params, hvd.DistributedOptimizer(mx.optimizer.SGD(**options)))

    for sized, make, tolerance in (
        (False, lambda params: hvd.DistributedTrainer(params, "sgd", options), 1e-5),
        (True, lambda params: hvd.DistributedTrainer(params, "sgd", options, gradient_predivide_factor=4), 1e-5),
        (hvd.rank() == root, lambda params: hvd.DistributedTrainer(params, "sgd", options, Compression.fp16), 2e-3),
        (True, wrapped, 1e-5),
        (True, twice, 1e-5),
    ):
        alone = network(root, hvd.broadcast_object(sized, root))
        expected = train(alone, gluon.Trainer(alone.collect_params(), "sgd", options)).asnumpy()
        net = network(hvd.rank(), sized)
        hvd.broadcast_parameters(net.collect_params(), root_rank=root)
        same(train(net, make(net.collect_params()), own), expected, tolerance)


def check_a_parameter_that_one_worker_uses():
    weight = gluon.Parameter("weight", shape=(1,), init="zeros")
    weight.initialize()
    trainer = hvd.DistributedTrainer([weight], "sgd", {"learning_rate": 1})
    weight.grad()[:] = 100
    if hvd.rank() == 0:
        with mx.autograd.record():
            (weight.data() * 1).backward()
    trainer.step(1, ignore_stale_grad=True)
    same(weight.data(), -1 / hvd.size())


def fitted(part, wrap, folder):
    data = mx.io.NDArrayIter(DATA[part], LABELS[part], len(DATA[part]), label_name="out_label")
    graph = mx.sym.LinearRegressionOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="fc"), name="out"
    )
    model = mx.mod.Module(graph, label_names=["out_label"])
    model.bind(data.provide_data, data.provide_label)
    model.init_params(mx.init.Constant(hvd.rank() if wrap else 0))
    if wrap:
        arguments, states = model.get_params()
        hvd.broadcast_parameters(arguments)
        hvd.broadcast_parameters(states)
        model.set_params(arguments, states)
    optimizer = mx.optimizer.SGD(learning_rate=0.1, momentum=0.9, rescale_grad=1 / data.batch_size)
    optimizer = hvd.DistributedOptimizer(optimizer) if wrap else optimizer
    for _ in range(2):
        model.fit(data, eval_metric="mse", kvstore=None, optimizer=optimizer, num_epoch=2)
        model.save_optimizer_states(os.path.join(folder, "states"))
        model.load_optimizer_states(os.path.join(folder, "states"))
    return model.get_params()[0]["fc_weight"]


def check_a_module():
    with tempfile.TemporaryDirectory() as folder:
        expected = fitted(slice(None), False, folder).asnumpy()
        same(fitted(slice(hvd.rank(), None, hvd.size()), True, folder), expected)


def check_resuming():
    net, own = network(0, sized=True), slice(hvd.rank(), None, hvd.size())
    alone = network(0, sized=True)
    plain = gluon.Trainer(alone.collect_params(), "adam")
    train(alone, plain)
    expected = train(alone, plain).asnumpy()
    first, second = (gluon.Trainer(net.collect_params(), hvd.DistributedOptimizer(mx.optimizer.Adam())) for _ in "12")
    train(net, first, own)
    with tempfile.TemporaryDirectory() as folder:
        first.save_states(os.path.join(folder, "states"))
        second.load_states(os.path.join(folder, "states"))
    same(train(net, second, own), expected)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with pytest.raises(ValueError, match="hvd.init"):
        hvd.rank()
    if sys.argv[1:] == ["store"]:
        assert mx.kv.create("horovod").num_workers == hvd.size()
    else:
        hvd.init()
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
    hvd.shutdown()
    print("done")
