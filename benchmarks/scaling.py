#!/usr/bin/env python3
"""Whether memory stays flat in long runs, and whether costs grow linearly with depth and with the data set.

    python scaling.py                     # everything, in a few minutes
    python scaling.py --only depth --scale 0.1

Each measurement has a process of its own, and reads its CPU time and memory from Linux. The exit status is 1 if
something grows more than it should.
"""

import argparse
import concurrent.futures
import ctypes
import gc
import multiprocessing
import os
import re
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

import regluon as mx
from regluon.gluon import nn

FLAT = 5  # MB
FACTOR, LINEAR = 10, 20  # ten times the size may cost up to twenty times; a quadratic cost would be a hundred
# PyTorch keeps the oneDNN kernels of the last 1,024 shapes, which would hide what regluon itself keeps.
SMALL_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16", "LRU_CACHE_CAPACITY": "16"}
MODES = {"imperative": False, "hybridized": True}


def _status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def memory():
    """The MB in use. It also starts the search for a peak afresh."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


class Residual(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2D(16, 3, padding=1), nn.BatchNorm()

    def hybrid_forward(self, F, x):
        return x + 0.1 * F.relu(self.norm(self.conv(x)))


def convolutional(depth):
    return nn.Conv2D(16, 3), *(Residual() for _ in range(depth))


def training_step(layers, hybrid):
    net = nn.HybridSequential()
    net.add(*layers, nn.Dense(10))
    net.initialize()
    net.hybridize(hybrid)
    loss, accuracy = mx.gluon.loss.SoftmaxCrossEntropyLoss(), mx.metric.Accuracy()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam")

    def step(x, y=None):
        y = mx.nd.arange(len(x)) % 10 if y is None else y
        with mx.autograd.record():
            scores = net(x)
            losses = loss(scores, y)
        losses.backward()
        trainer.step(len(x))
        accuracy.update(y, scores)

    return net, step


def growth(step, inputs, count):
    """The MB that `count` steps leave behind, after a few that warm up."""
    for _ in range(20):
        step(inputs(0))
    before = memory()
    for n in range(count):
        step(inputs(n))
    return memory() - before


def many_steps(hybrid, count):
    rows = nn.HybridLambda(lambda F, x: x.reshape((0, 0, -1)))
    _, step = training_step([*convolutional(2), rows, mx.gluon.rnn.LSTM(16, layout="NTC"), nn.Dropout(0.1)], hybrid)
    return growth(step, lambda n: mx.nd.random.normal(shape=(8, 3, 12, 12)), count)


def many_shapes(hybrid, count):
    net, step = training_step([*convolutional(1), nn.GlobalAvgPool2D()], hybrid)
    # The first is the largest, so that buffers which are kept for reuse have their full size from the start.
    return growth(lambda x: (step(x), net(x)), lambda n: mx.nd.ones((2, 3, 40 - n % 20, 40 - n // 20 % 30)), count)


def depth(hybrid, blocks):
    x = mx.nd.random.normal(shape=(8, 3, 18, 18))
    _, small = training_step(convolutional(1), hybrid)
    for _ in range(3):  # what is done once in a process would flatter the ratio
        small(x)
    before, times = memory(), [time.process_time()]
    _, step = training_step(convolutional(blocks), hybrid)
    for _ in range(7):
        step(x)
        times.append(time.process_time())
    return {"start, s": times[2] - times[0], "step, s": min(np.diff(times[2:])), "peak, MB": _status("VmHWM") - before}


def data_set(reader, samples):
    _, step = training_step([nn.Dense(32, "relu")], True)
    for _ in range(3):
        step(mx.nd.ones((100, 64)))
    before, start = memory(), time.process_time()
    x, y = np.random.default_rng(0).random((samples, 64), "float32"), np.arange(samples, dtype="float32") % 10
    if reader == "DataLoader":
        batches = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(x, y), 100, shuffle=True)
    else:
        batches = ((*batch.data, *batch.label) for batch in mx.io.NDArrayIter(x, y, 100, shuffle=True))
    for batch in batches:
        step(*batch)
    return {"epoch, s": time.process_time() - start, "peak, MB": _status("VmHWM") - before}


def alone(function, *args, environment=()):
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), concurrent.futures.ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(function, *args).result()


def flat(label, megabytes):
    print(f"{label:52}{megabytes:+8.1f} MB  {'flat' if megabytes < FLAT else 'GROWS'}", flush=True)
    return megabytes < FLAT


def linear(label, function, variant, size):
    usual, large = (alone(function, variant, n) for n in (size, FACTOR * size))
    for name in usual:
        ratio = large[name] / usual[name]
        figures = f"{usual[name]:8.3f} ->{large[name]:8.3f} {ratio:5.1f} times"
        print(f"{f'{label}: {name}':52}{figures}  {'linear' if ratio < LINEAR else 'WORSE THAN LINEAR'}", flush=True)
        yield ratio < LINEAR


def verdicts(part, scale):
    count = max(1, round(scale * {"steps": 2000, "shapes": 300, "depth": 50, "data": 60_000}[part]))
    for mode, hybrid in MODES.items():
        if part == "steps":
            yield flat(f"{count} steps, {mode}", alone(many_steps, hybrid, count))
        elif part == "shapes":
            yield flat(f"{count} shapes, {mode}", alone(many_shapes, hybrid, count, environment=SMALL_KERNEL_CACHES))
            print(f"{'  with the usual size of the caches of oneDNN':52}{alone(many_shapes, hybrid, count):+8.1f} MB")
        elif part == "depth":
            yield from linear(f"{count} -> {FACTOR * count} blocks, {mode}", depth, hybrid, count)
    for reader in ("DataLoader", "NDArrayIter") if part == "data" else ():
        yield from linear(f"{count} -> {FACTOR * count} samples, {reader}", data_set, reader, count)


def main():
    parts = ["steps", "shapes", "depth", "data"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scale", type=float, default=1, help="a factor for all sizes")
    options = parser.parse_args()
    results = [verdict for part in options.only for verdict in verdicts(part, options.scale)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
