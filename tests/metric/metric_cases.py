"""The metrics that are compared with MXNet's. To record its answers, run this file with a Python that has MXNet."""

import json
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).with_name("golden.json")


def _chances(rng, *shape):
    scores = np.exp(rng.standard_normal(shape))
    return scores / scores.sum(axis=1, keepdims=True)


DRAWS = {
    "classes": lambda rng, n: (rng.randint(0, 5, n), _chances(rng, n, 5)),
    "column of classes": lambda rng, n: (rng.randint(0, 5, (n, 1)), _chances(rng, n, 5)),
    "decided": lambda rng, n: (rng.randint(0, 3, n), rng.randint(0, 3, n)),
    "pixels": lambda rng, n: (rng.randint(0, 3, (n, 2, 4)), _chances(rng, n, 3, 2, 4)),
    "steps": lambda rng, n: (rng.randint(0, 3, (n, 4)), rng.rand(n, 4, 3)),
    "binary": lambda rng, n: (rng.randint(0, 2, n), _chances(rng, n, 2)),
    "signs": lambda rng, n: (2 * rng.randint(0, 2, n) - 1, _chances(rng, n, 2)),
    "numbers": lambda rng, n: (rng.randn(n, 3), rng.randn(n, 3)),
    "vector and column": lambda rng, n: (rng.randn(n), rng.randn(n, 1)),
}
CASES = [
    *[("acc", {}, draw) for draw in ("classes", "column of classes", "decided", "pixels")],
    ("acc", {"axis": -1, "name": "tokens"}, "steps"),
    ("top_k_acc", {"top_k": 3}, "classes"),
    ("topkaccuracy", {"top_k": 2}, "column of classes"),
    *[(name, {"average": how}, "binary") for name in ("f1", "mcc") for how in ("macro", "micro")],
    ("f1", {}, "signs"),
    *[("pcc", {}, draw) for draw in ("classes", "decided", "binary")],
    ("perplexity", {"ignore_label": None}, "classes"),
    ("perplexity", {"ignore_label": 2}, "classes"),
    ("ce", {}, "column of classes"),
    ("nll_loss", {"eps": 0.01}, "classes"),
    *[(name, {}, draw) for name in ("mae", "mse", "rmse") for draw in ("numbers", "vector and column")],
    *[(name, {}, "numbers") for name in ("pearsonr", "loss", "torch", "caffe")],
    (["acc", "ce", ["pcc"]], {}, "classes"),
]


def observe(mx, name, options, draw):
    """The local and global answers after each of four updates, with a local reset half way."""
    metric, rng, seen = mx.metric.create(name, **options), np.random.RandomState(0), []
    for step, sizes in enumerate([[9], [12, 7], [15], [8, 8]]):
        labels, preds = zip(*[map(mx.nd.array, DRAWS[draw](rng, n)) for n in sizes], strict=True)
        metric.update(*((labels[0], preds[0]) if step == 0 else (list(labels), list(preds))))
        seen += metric.get_name_value() + metric.get_global_name_value()
        if step == 1:
            metric.reset_local()
    return seen


if __name__ == "__main__":
    import mxnet

    rows = (json.dumps([[name, float(value)] for name, value in observe(mxnet, *case)]) for case in CASES)
    GOLDEN.write_text("[\n" + ",\n".join(rows) + "\n]\n")
