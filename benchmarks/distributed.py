#!/usr/bin/env python3
"""Time a data-parallel training step beside PyTorch's DistributedDataParallel, on the CPU over loopback.

    python benchmarks/distributed.py [--workers 2] [--rounds 7]

The same processes run both engines in turn, on the same networks, batches and optimizer. A row shows the median step
times and the median of the rounds' ratios. It exits with 1 if regluon takes more than 15% longer on any.
"""

import argparse
import inspect
import os
import socket
import statistics
import subprocess
import sys
import time

LIMIT = 1.15
# One that is bound by the exchange of its gradients, and one that is bound by its kernels.
NETWORKS = {
    "dense": ((64, 1024), [("dense", 1024, 1024)] * 6 + [("dense", 1024, 10)]),
    "convolutional": (
        (16, 3, 32, 32),
        [("conv", 3, 64), ("conv", 64, 128), ("conv", 128, 256), ("conv", 256, 512), ("dense", 2048, 10)],
    ),
}


def regluon_step(store, shape, layers):
    import regluon as mx
    from regluon.gluon import nn

    net = nn.HybridSequential()
    for at, (kind, _, outputs) in enumerate(layers, 1):
        if kind == "conv":
            net.add(nn.Conv2D(outputs, 3, 2, 1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
        else:
            net.add(nn.Dense(outputs, "relu" if at < len(layers) else None))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    loss_of, x, y = (
        mx.gluon.loss.SoftmaxCrossEntropyLoss(),
        mx.nd.random.normal(shape=shape),
        mx.nd.arange(shape[0]) % 10,
    )
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4, "momentum": 0.9}, kvstore=store)

    def step():
        with mx.autograd.record():
            loss = loss_of(net(x), y)
        loss.backward()
        trainer.step(shape[0] * store.num_workers)

    return step


def torch_step(shape, layers):
    import torch
    from torch import nn

    parts = []
    for at, (kind, inputs, outputs) in enumerate(layers, 1):
        if kind == "conv":
            parts += [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        else:
            parts += [nn.Flatten(), nn.Linear(inputs, outputs), *[nn.ReLU()] * (at < len(layers))]
    # Like regluon, it then leaves the running statistics to each worker.
    wrapper = nn.parallel.DistributedDataParallel
    newer = "forward_sync_buffers" in inspect.signature(wrapper).parameters
    net = wrapper(nn.Sequential(*parts), **{"forward_sync_buffers" if newer else "broadcast_buffers": False})
    optimizer, x, y = torch.optim.SGD(net.parameters(), 1e-4, 0.9), torch.randn(shape), torch.arange(shape[0]) % 10

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()

    return step


def work(rounds, steps):
    import regluon as mx

    store, worst = mx.kv.create("dist_sync"), 0.0

    def milliseconds(step):
        store._barrier()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        return (time.perf_counter() - start) / steps * 1e3

    for name, network in NETWORKS.items():
        engines = regluon_step(store, *network), torch_step(*network)
        for step in engines * 4:  # both settle on their buckets
            step()
        times = [[milliseconds(step) for step in engines] for _ in range(rounds)]
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        ratio = statistics.median(first / second for first, second in times)
        if store.rank == 0:
            print(f"{name:14} regluon {ours:7.1f} ms   DistributedDataParallel {theirs:7.1f} ms   ratio {ratio:.2f}")
            worst = max(worst, ratio)
    return int(worst > LIMIT)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=10, help="in each round")
    options = parser.parse_args()
    if options.workers < 2:
        parser.error("--workers must be at least 2")
    if "RANK" in os.environ:
        return work(options.rounds, options.steps)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    threads = max((os.cpu_count() or 1) // options.workers, 1)
    env = {"OMP_NUM_THREADS": str(threads), **os.environ, **place, "WORLD_SIZE": str(options.workers)}
    workers = [
        subprocess.Popen([sys.executable, *sys.argv], env={**env, "RANK": str(rank)}) for rank in range(options.workers)
    ]
    return int(any([worker.wait() for worker in workers]))  # noqa: C419  (it waits for all)


if __name__ == "__main__":
    raise SystemExit(main())
