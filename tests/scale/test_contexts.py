"""Several contexts in one process."""

import functools
import threading
import time

import numpy as np
import pytest

import regluon as mx
from helpers import close, replays, sample
from regluon import autograd, gluon
from regluon._distributed import threads
from regluon.gluon import nn
from scale.programs import SGD, weights

CONTEXTS = [mx.cpu(0), mx.cpu(1)]


def network(contexts, norm):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Conv1D(3, 2, in_channels=2), norm(), nn.Activation("tanh"), norm(), nn.Dense(2, in_units=9))
    net.initialize(mx.init.Xavier(), ctx=contexts)
    return net


def losses_in_threads(net, parts):
    losses = [None] * len(parts)

    def run(at):
        with autograd.record():
            losses[at] = ((net(parts[at]) - 1) ** 2).sum()

    threads.side_by_side([functools.partial(run, at) for at in range(len(parts))])
    return losses


def trained(net, contexts, **options):
    trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, **options)
    for step in range(4):
        parts = gluon.utils.split_and_load(sample(7, 2, 4, seed=step) + 3, contexts, even_split=False)
        autograd.backward(losses_in_threads(net, parts))
        trainer.step(7)
    return list(weights(net).values())


SHARED = functools.partial(gluon.contrib.nn.SyncBatchNorm, num_devices=2)


@pytest.mark.parametrize("kvstore", ["local", "device", "nccl", "dist_sync"])
@pytest.mark.parametrize("on_store", [True, False])
def test_two_contexts_reach_the_weights_of_one(kvstore, on_store):
    both = trained(network(CONTEXTS, nn.LayerNorm), CONTEXTS, kvstore=kvstore, update_on_kvstore=on_store)
    for actual, expected in zip(both, trained(network(None, nn.LayerNorm), CONTEXTS[:1]), strict=True):
        close(actual, expected, 1e-4)


@pytest.mark.parametrize("hybrid", [False, True])
def test_sync_batch_norm_sees_the_whole_batch(hybrid):
    net = network(CONTEXTS, SHARED)
    net.hybridize(hybrid)
    for actual, expected in zip(
        trained(net, CONTEXTS), trained(network(None, nn.BatchNorm), CONTEXTS[:1]), strict=True
    ):
        close(actual, expected, 1e-4)
    assert not hybrid or replays(net) >= 4


def test_sync_batch_norm_on_one_context_has_the_whole_batch():
    close(trained(network(None, SHARED), CONTEXTS[:1])[0], trained(network(None, nn.BatchNorm), CONTEXTS[:1])[0])


def test_sync_batch_norm_refuses_a_loop_over_contexts_and_recovers(monkeypatch):
    net, parts = network(CONTEXTS, SHARED), gluon.utils.split_and_load(sample(4, 2, 4), CONTEXTS)
    with monkeypatch.context() as patch:
        patch.setenv("REGLUON_TIMEOUT", "0.2")
        bystander = threading.Timer(60, int)  # so that another context might still come
        bystander.start()
        with autograd.record(), pytest.raises(NotImplementedError, match="Give each a thread"):
            net(parts[0])
        bystander.cancel()
    assert net(parts[0]).shape == (2, 2)  # predicting needs no company
    with pytest.raises(mx.MXNetError, match=r"autograd.backward\(losses\)"):
        losses_in_threads(net, parts)[0].backward()


def test_a_failing_thread_releases_the_others():
    net, began = network(CONTEXTS, SHARED), time.monotonic()
    with pytest.raises(ValueError, match="Convolution"):
        losses_in_threads(net, [sample(2, 2, 4), sample(2, 5, 4).as_in_context(CONTEXTS[1])])
    assert time.monotonic() - began < 50  # a lone thread would wait for 60 s


def test_a_module_runs_sync_batch_norm_side_by_side():
    def fitted(contexts):
        mx.random.seed(0)
        x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="a")
        x = mx.sym.contrib.SyncBatchNorm(x, key="b", name="b", ndev=len(contexts), fix_gamma=False)
        x = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x.tanh(), num_hidden=2, name="c"), name="softmax")
        module, data = mx.mod.Module(x, context=contexts), sample(28, 3)
        module.fit(
            mx.io.NDArrayIter(data, data[:, 0] > 0, 7), optimizer_params=SGD, initializer=mx.init.Xavier(), num_epoch=1
        )
        return {name: x for table in module.get_params() for name, x in table.items()}

    both = fitted(CONTEXTS)
    for name, expected in fitted(CONTEXTS[:1]).items():
        close(both[name], expected, 1e-4)


def test_a_graph_that_exchanges_statistics_is_never_rolled_back():
    """A guard after the exchange fails on one context alone. Repeating the call would leave that one waiting."""

    class Branching(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            y = self.norm(x)
            return y * 2 if y.shape[0] > 2 else y

    net = Branching()
    net.norm = SHARED(in_channels=1)
    net.initialize(ctx=CONTEXTS)
    net.hybridize()
    for rows in (2, 2, 3):
        parts = [sample(2, 1), sample(rows, 1, seed=1).as_in_context(CONTEXTS[1])]
        whole = np.concatenate(parts)
        close(losses_in_threads(net, parts)[0], [(((whole - whole.mean()) / whole.std() - 1)[:2] ** 2).sum()], 1e-3)
