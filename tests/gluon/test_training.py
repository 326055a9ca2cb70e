"""Whole training runs end at MXNet's weights, and leave nothing behind."""

import gc

import pytest
import torch

import regluon as mx
from gluon import observe
from gluon.training_cases import MODELS, STEPS, train
from helpers import replays


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps_end_at_mxnets_weights(name, hybrid):
    net, arrays = train(mx, name, hybrid)
    observe.assert_same_arrays(arrays, observe.load("training")[name][1], 2e-5)
    assert replays(net) == (STEPS - 1 if hybrid else 0)


@pytest.mark.parametrize("hybrid", [False, True])
def test_steps_on_new_shapes_keep_no_arrays(hybrid):
    net, _, optimizer, settings = MODELS["convolutional"](mx)
    net.initialize()
    net.hybridize(hybrid)
    trainer, mean = mx.gluon.Trainer(net.collect_params(), optimizer, settings), mx.metric.Loss()

    def tensors_after(sizes):
        for size in sizes:
            with mx.autograd.record():
                scores = net(mx.nd.ones((2, 3, size, 8)))
            scores.backward()
            trainer.step(2)
            mean.update(None, scores)
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    warm = tensors_after(range(8, 12))
    assert 0 < tensors_after(range(12, 52)) <= warm
