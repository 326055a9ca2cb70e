#!/usr/bin/env python3
"""A training step with row-sparse gradients, on a table of ten thousand rows and on one of a million.

    python sparse.py                        # regluon alone
    MXNET_PYTHON=... python sparse.py       # and MXNet 1.9.1 beside it

The exit status is 1 if the large table takes more than twice as long as the small one, or longer than on MXNet.
On a busy machine, --cpu-time is steadier than the clock.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

SMALL, LARGE = 10_000, 1_000_000
BATCH, FIELDS, WIDTH = 256, 8, 64
OPTIMIZERS = {"sgd": {"momentum": 0.9}, "adam": {}, "adagrad": {}}


def embedding_step(mx, rows, optimizer, hybrid):
    """Looks up some features of each example, and classifies it by their vectors."""
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(nn.Embedding(rows, WIDTH, sparse_grad=True), nn.Dense(1))
    net.initialize()
    net.hybridize(hybrid)
    loss = mx.gluon.loss.SigmoidBinaryCrossEntropyLoss()
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, OPTIMIZERS[optimizer])

    def step(ids, labels):
        with mx.autograd.record():
            errors = loss(net(ids), labels)
        errors.backward()
        trainer.step(BATCH)

    return step, mx.nd.array


def linear_step(mx, rows, optimizer):
    """Logistic regression on a CSR matrix with `rows` columns, through Module."""
    x, w = mx.sym.var("data", stype="csr"), mx.sym.var("weight", stype="row_sparse", shape=(rows, 1))
    module = mx.mod.Module(mx.sym.LogisticRegressionOutput(mx.sym.dot(x, w), name="softmax"))
    module.bind([("data", (BATCH, rows))], [("softmax_label", (BATCH, 1))])
    module.init_params()
    module.init_optimizer(mx.kv.create(), optimizer, OPTIMIZERS[optimizer])

    def step(data, labels):
        batch = mx.io.DataBatch([data], [labels])
        module.prepare(batch, lambda batch: {"weight": batch.data[0].indices})
        module.forward_backward(batch)
        module.update()

    def matrix(ids):
        parts = np.ones(ids.size, "float32"), np.sort(ids).ravel(), np.arange(BATCH + 1) * FIELDS
        return mx.nd.sparse.csr_matrix(parts, shape=(BATCH, rows))

    return step, matrix


def median_ms(mx, step, encode, rows, steps, clock):
    """Each step has other rows, so that the large table is not served from the cache."""
    random, times = np.random.RandomState(0), []
    for _ in range(steps + 10):
        ids = random.randint(rows // FIELDS, size=(BATCH, FIELDS)) * FIELDS + np.arange(FIELDS)
        batch = encode(ids), mx.nd.array(ids[:, :1] % 3 == 0)
        mx.nd.waitall()
        start = clock()
        step(*batch)
        mx.nd.waitall()
        times.append(clock() - start)
    return statistics.median(times[10:]) * 1e3


def measure(mx, args):
    cases = {
        f"Embedding, {name}, {'hybridized' if hybrid else 'imperative'}": (embedding_step, name, hybrid)
        for name in OPTIMIZERS
        for hybrid in (False, True)
    }
    cases["CSR linear model, adam, Module"] = linear_step, "adam"
    clock = time.process_time if args.cpu_time else time.perf_counter
    sizes = [int(rows * args.scale) for rows in (SMALL, LARGE)]
    return {
        name: [median_ms(mx, *make(mx, rows, *options), rows, args.steps, clock) for rows in sizes]
        for name, (make, *options) in cases.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of rows")
    parser.add_argument("--cpu-time", action="store_true", help="count the time of all threads")
    parser.add_argument("--on-mxnet", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.on_mxnet:
        import mxnet

        print(json.dumps(measure(mxnet, args)))
        return 0
    import regluon

    ours, theirs = measure(regluon, args), {}
    if python := os.environ.get("MXNET_PYTHON"):
        command = [python, __file__, "--on-mxnet", *sys.argv[1:]]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    print("| Step | Small, ms | Large, ms | Large / small | MXNet small | MXNet large | MXNet / regluon, large |")
    print("|---|---|---|---|---|---|---|")
    failed = False
    for name, (small, large) in ours.items():
        other = theirs.get(name, [np.nan, np.nan])
        figures = small, large, large / small, *other, other[1] / large
        print(f"| {name} | {' | '.join(f'{figure:.2f}'.replace('nan', '') for figure in figures)} |")
        failed |= large > 2 * small or large > other[1]
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
