#!/usr/bin/env python3
"""What small calls of mx.np cost, beside the same calls of mx.nd."""

import statistics
import timeit

import regluon as mx

CALLS = {  # as written for mx.np, and for mx.nd
    "add": ("a + b", "a + b"),
    "multiply by a number": ("a * 0.5", "a * 0.5"),
    "compare": ("a > b", "a > b"),
    "relu": ("npx.relu(a)", "nd.relu(a)"),
    "exp": ("np.exp(a)", "nd.exp(a)"),
    "reshape": ("a.reshape((4, 16))", "nd.reshape(a, shape=(4, 16))"),
    "row": ("a[1]", "a[1]"),
    "column": ("a[:, 1]", "a[:, 1]"),
    "dot": ("np.dot(a, b)", "nd.dot(a, b)"),
    "sum over an axis": ("a.sum(axis=1)", "a.sum(axis=1)"),
    "softmax": ("npx.softmax(a)", "nd.softmax(a)"),
    "concatenate": ("np.concatenate((a, b))", "nd.concat(a, b, dim=0)"),
    "dense layer": ("dense(a)", "dense(a)"),
}


def names():
    dense = mx.gluon.nn.Dense(8, in_units=8)
    dense.initialize()
    a, b = ((mx.np if mx.is_np_array() else mx.nd).zeros((8, 8)) for _ in range(2))
    return {"np": mx.np, "npx": mx.npx, "nd": mx.nd, "a": a, "b": b, "dense": dense}


def main():
    sides, ratios = (mx.use_np(names)(), names()), []
    for name, statements in CALLS.items():
        timers = [timeit.Timer(code, globals=side) for code, side in zip(statements, sides, strict=True)]
        rounds = [[timer.timeit(500) / 500 for timer in timers] for _ in range(15)]
        ratios.append(statistics.median(a / b for a, b in rounds))
        print(f"{name:22}{min(a for a, _ in rounds) * 1e6:6.2f} us  {ratios[-1]:5.2f} times mx.nd's")
    print(f"{'geometric mean':33}{statistics.geometric_mean(ratios):5.2f} times mx.nd's")


if __name__ == "__main__":
    main()
