"""Schedules, the registry, and the initializer of fused RNNs."""

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon import lr_scheduler, registry
from training import cases


def test_schedules_give_mxnets_rates():
    np.testing.assert_allclose(cases.rates(mx), np.load(cases.GOLDEN)["rates"], rtol=1e-12)


@pytest.mark.parametrize("kind", [lr_scheduler.PolyScheduler, lr_scheduler.CosineScheduler])
def test_a_curve_is_at_its_end_after_max_update_whatever_came_before(kind):
    assert kind(7, base_lr=1, final_lr=0.2)(20) == 0.2
    assert kind(3, base_lr=1, final_lr=0.2, warmup_steps=3)(3) == 0.2


def test_the_optimizers_rate_replaces_the_schedules():
    def schedule():
        return lr_scheduler.FactorScheduler(2, base_lr=1)

    assert mx.optimizer.SGD(lr_scheduler=schedule()).learning_rate == 1
    assert mx.optimizer.Adam(lr_scheduler=schedule()).learning_rate == 0.001


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: lr_scheduler.FactorScheduler(0), "step must be at least 1"),
        (lambda: lr_scheduler.FactorScheduler(1, 2), "factor must be at most 1"),
        (lambda: lr_scheduler.MultiFactorScheduler([3, 3]), "increasing"),
        (lambda: lr_scheduler.MultiFactorScheduler(3), "list"),
        (lambda: lr_scheduler.PolyScheduler(2.5), "max_update"),
        (lambda: lr_scheduler.LRScheduler(0.01, 3, 1), "exceeds base_lr"),
        (lambda: lr_scheduler.LRScheduler(warmup_mode="const"), "Did you mean 'constant'"),
        (lambda: lr_scheduler.LRScheduler(1, 3).get_warmup_lr(3), "after the warm-up"),
    ],
)
def test_a_wrong_schedule_is_refused(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_registry():
    class Shape:
        def __init__(self, size=1):
            self.size = size

    register, create = registry.get_register_func(Shape, "shape"), registry.get_create_func(Shape, "shape")

    @register
    @registry.get_alias_func(Shape, "shape")("Box", "tile")
    class Square(Shape):
        pass

    assert register(Shape, "plain") is Shape
    registry.get_registry(Shape).clear()
    assert registry.get_registry(Shape) == {"box": Square, "tile": Square, "square": Square, "plain": Shape}
    described = {"shape": "box", "size": 3}, '["tile", {"size": 3}]', '{"shape": "box", "size": 3}', Square(3)
    for made in create("SQUARE", 3), create(shape="box", size=3), *map(create, described):
        assert (type(made), made.size) == (Square, 3)
    for mistake in lambda: register(int), lambda: create("sqare"), lambda: create(3), lambda: create(Square(), 2):
        with pytest.raises(AssertionError, match="shape"):
            mistake()
    with pytest.warns(UserWarning, match="is now"):
        register(Shape, "box")


def test_the_registry_of_initializers_is_the_one_in_use():
    assert registry.get_registry(mx.init.Initializer)["xavier"] is mx.init.Xavier


@pytest.mark.parametrize("mode, bidirectional", cases.FUSED)
def test_fused_rnn_fills_the_parts_that_mxnet_did(mode, bidirectional):
    close(cases.fused_rnn(mx, mode, bidirectional), np.load(cases.GOLDEN)[f"{mode}-{bidirectional}"])


def test_fused_rnn_with_an_initializer_of_its_own():
    init, vector = mx.init.create(mx.init.FusedRNN(mx.init.Constant(2), 1, 1, "lstm").dumps()), mx.nd.zeros(16)
    init(mx.init.InitDesc("rnn_weight"), vector)
    close(vector, [2] * 8 + [0, 1, 0, 0] * 2)
    with pytest.raises(mx.MXNetError, match="fits no input size"):
        init(mx.init.InitDesc("rnn_weight"), mx.nd.zeros(17))
    with pytest.raises(mx.MXNetError, match="Pass init"):
        mx.init.FusedRNN(None, 1, 1, "lstm")(mx.init.InitDesc("rnn_weight"), vector)
