"""Trains one network with any number of processes, and carries on from the last checkpoint if there is one.

python examples/data_parallel.py
torchrun --nproc-per-node=4 --max-restarts=3 examples/data_parallel.py --checkpoints run
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import regluon as mx
from regluon import autograd, gluon

BATCH = 64  # over all workers


def blobs(count, seed):
    """Points around ten centres."""
    centres, rng = np.random.RandomState(0).normal(size=(10, 32)), np.random.RandomState(seed)
    labels = rng.randint(10, size=count)
    return centres[labels] + rng.normal(size=(count, 32)), labels


def train(epochs, folder):
    store = mx.kv.create("dist_sync")
    ctx = mx.gpu(store.local_rank) if mx.context.num_gpus() else mx.cpu()

    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(64), gluon.contrib.nn.SyncBatchNorm(), gluon.nn.Activation("relu"), gluon.nn.Dense(10))
    net.initialize(mx.init.Xavier(), ctx=ctx)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9}, kvstore=store)
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()

    done = max((int(path.stem) for path in folder.glob("*.states")), default=0)
    if done:
        net.load_parameters(folder / f"{done}.params", ctx)
        trainer.load_states(folder / f"{done}.states")

    (points, labels), (test_points, test_labels) = blobs(32 * BATCH, seed=1), blobs(500, seed=2)
    for epoch in range(done + 1, epochs + 1):
        # Every worker shuffles alike and takes its own rows of each batch, so all take the same number of steps.
        for batch in np.random.RandomState(epoch).permutation(len(points)).reshape(-1, BATCH):
            rows = batch[store.rank :: store.num_workers]
            with autograd.record():
                loss = loss_of(net(mx.nd.array(points[rows], ctx)), mx.nd.array(labels[rows], ctx))
            loss.backward()
            trainer.step(BATCH)
        if store.rank == 0:
            net.save_parameters(folder / f"{epoch}.params")
            trainer.save_states(folder / f"{epoch}.states")  # last, so that it marks a whole checkpoint
            accuracy = (net(mx.nd.array(test_points, ctx)).argmax(axis=1).asnumpy() == test_labels).mean()
            print(f"epoch {epoch}: {store.num_workers} worker(s), accuracy {accuracy:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--checkpoints", type=Path, help="a folder that every worker can read; by default none is kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.checkpoints or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        train(options.epochs, folder)
