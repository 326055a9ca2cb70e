"""Whole training runs end at MXNet's weights."""

import pytest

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
