#!/usr/bin/env python3
"""What it costs that a hybridized block's Python runs on every call, on arrays so small that little else counts."""

import statistics
import time

import regluon as mx
from regluon.gluon import nn

STEPS, CALLS = 60, 1000


def hybridized(body):
    block = nn.HybridLambda(body)
    block.hybridize(strict=True)
    return block


def python_of(step):
    """Seconds that `step` takes in a block's code. The compiled program runs later, and so is not in them."""
    times = []

    def body(F, x):
        start = time.perf_counter()
        for _ in range(STEPS):
            x = step(F, x)
        times.append((time.perf_counter() - start) / STEPS)
        return x

    block, x = hybridized(body), mx.nd.ones((1, 4))
    for _ in range(CALLS):
        block(x)
    return times


def whole_call():
    block, x, times = hybridized(lambda F, x: F.relu(x)), mx.nd.ones((1, 4)), []
    for _ in range(5 * CALLS):
        start = time.perf_counter()
        block(x)
        times.append(time.perf_counter() - start)
    return times


def main():
    dense, tree = nn.Dense(4), nn.HybridSequential()
    tree.add(*(nn.Dense(4) for _ in range(10)))
    dense.initialize()
    tree.initialize()
    for name, times in {
        "an operator": python_of(lambda F, x: F.relu(x)),
        "a Dense layer": python_of(lambda F, x: dense(x)),
        "ten Dense layers in a HybridSequential": python_of(lambda F, x: tree(x)),
        "a whole call of one operator": whole_call(),
    }.items():
        print(f"{name:40}{min(times) * 1e6:6.1f} us at best, {statistics.median(times) * 1e6:6.1f} in the median")


if __name__ == "__main__":
    main()
