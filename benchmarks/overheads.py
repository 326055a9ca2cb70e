#!/usr/bin/env python3
"""What regluon adds to PyTorch: on small imperative operators, and at import."""

import statistics
import subprocess
import sys
import timeit

import torch

import regluon as mx

OPERATORS = {  # as written for regluon, and for torch
    "add": ("a + b", "a + b"),
    "multiply by a number": ("a * 0.5", "a * 0.5"),
    "relu": ("nd.relu(a)", "torch.relu(a)"),
    "exp": ("a.exp()", "a.exp()"),
    "reshape": ("a.reshape((4, 16))", "a.reshape((4, 16))"),
    "row": ("a[1]", "a[1]"),
    "dot": ("nd.dot(a, b)", "torch.matmul(a, b)"),
    "sum over an axis": ("nd.sum(a, axis=1)", "torch.sum(a, dim=1)"),
    "softmax": ("nd.softmax(a)", "torch.softmax(a, -1)"),
    "concat": ("nd.concat(a, b, dim=0)", "torch.cat((a, b), 0)"),
}
IMPORT = "import time, torch; start = time.perf_counter(); import regluon; print(time.perf_counter() - start)"


def main():
    ours = {"nd": mx.nd, "a": mx.nd.ones((8, 8)), "b": mx.nd.ones((8, 8))}
    theirs = {"torch": torch, "a": torch.ones(8, 8), "b": torch.ones(8, 8)}
    ratios = []
    for name, statements in OPERATORS.items():
        timers = [timeit.Timer(code, globals=names) for code, names in zip(statements, (ours, theirs), strict=True)]
        rounds = [[timer.timeit(2000) / 2000 for timer in timers] for _ in range(15)]
        ratios.append(statistics.median(a / b for a, b in rounds))
        print(f"{name:22}{min(a for a, _ in rounds) * 1e6:6.2f} us  {ratios[-1]:5.2f} times PyTorch's")
    print(f"{'geometric mean':33}{statistics.geometric_mean(ratios):5.2f} times PyTorch's")
    seconds = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
    print(f"import regluon adds {statistics.median(seconds):.2f} s to import torch")


if __name__ == "__main__":
    main()
