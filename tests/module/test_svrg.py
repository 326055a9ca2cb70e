"""Variance-reduced gradients."""

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon.contrib.svrg_optimization.svrg_module import SVRGModule

LINE = mx.sym.LinearRegressionOutput(
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="f"), name="softmax"
)


def steps_by_hand(batches, epochs, update_freq):
    weight, seen = 1.0, []
    for epoch in range(epochs):
        if epoch % update_freq == 0:
            snapshot = weight
        for batch in batches:
            weight -= 0.1 * (np.mean(batch**2) * (weight - snapshot) + np.mean(batches**2) * snapshot)
            seen.append(weight)
    return seen


@pytest.mark.parametrize("update_freq", [1, 2])
@pytest.mark.parametrize("contexts", [1, 2])
def test_each_step_follows_the_rule(update_freq, contexts):
    batches, seen = np.array([[1, 0.5], [2, 1], [3, -1]]), []
    module = SVRGModule(LINE, context=[mx.cpu(n) for n in range(contexts)], update_freq=update_freq)
    module.fit(
        mx.io.NDArrayIter(batches.reshape(-1, 1), np.zeros(6), 2),
        eval_metric="mse",
        num_epoch=3,
        initializer=mx.init.One(),
        optimizer_params={"learning_rate": 0.1},
        batch_end_callback=lambda _: seen.append(module.get_params()[0]["f_weight"].asscalar()),
    )
    close(seen, steps_by_hand(batches, 3, update_freq))


@pytest.mark.parametrize("update_freq, kind", [(None, TypeError), (0, ValueError)])
def test_it_needs_a_period(update_freq, kind):
    with pytest.raises(kind, match="update_freq"):
        SVRGModule(LINE, update_freq=update_freq)
