"""A graph with every kind of control flow. `python control_flow.py`, with the real MXNet, stores it and its answers."""

from pathlib import Path

import numpy as np

STEM = Path(__file__).parent / "fixtures" / "mxnet-1.9.1-loops"
SHAPES = {"steps": (4, 2, 3), "start": (2, 5), "cell_weight": (5, 3), "cell_bias": (5,), "count": (1,), "limit": (1,)}


def graph(sym):
    steps, start, count, limit = map(sym.var, ("steps", "start", "count", "limit"))
    decay = sym.sigmoid(start)

    def turn(row, state):
        state = sym.tanh(sym.FullyConnected(row, num_hidden=5, name="cell") + state * decay)
        return state * 2, state

    outputs, last = sym.contrib.foreach(turn, steps, start)
    _, (turns, power) = sym.contrib.while_loop(
        lambda n, x: n < limit, lambda n, x: (None, [n + 1, x * last]), [count, decay], max_iterations=5
    )
    signed = sym.contrib.cond(limit > 1.6, lambda: outputs * outputs, lambda: -outputs)
    return sym.Group([signed, turns, power])


def inputs(mx, seed):
    """Each seed takes another path."""
    random = np.random.RandomState(seed)
    arrays = {name: mx.nd.array(random.uniform(-1, 1, shape)) for name, shape in SHAPES.items()}
    return {**arrays, "count": mx.nd.zeros(1), "limit": mx.nd.array([1 + 2 * seed])}


if __name__ == "__main__":
    import mxnet

    graph(mxnet.sym).save(f"{STEM}-symbol.json")
    stored = mxnet.sym.load(f"{STEM}-symbol.json")
    mxnet.nd.save(f"{STEM}.expected", [output for seed in (0, 1) for output in stored.eval(**inputs(mxnet, seed))])
