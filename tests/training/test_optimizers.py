import copy
import pickle

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon import nd, optimizer
from training import cases
from training.cases import Run


def steps(rule, count, weight=(3, 4), grad=(0.6, -0.8), dtype="float32"):
    weight, updater = nd.array(weight, dtype=dtype), optimizer.get_updater(rule)
    for _ in range(count):
        updater(0, nd.array(grad, dtype=dtype), weight)
    return weight.asnumpy()


def test_every_optimizer_is_recorded():
    ours = {name for name, kind in optimizer.Optimizer.opt_registry.items() if kind.__module__.startswith("regluon")}
    assert ours == {*cases.OPTIONS, "sgld"}


@pytest.mark.parametrize("name, variant, setting", cases.RUNS)
def test_twenty_steps_end_at_mxnets_weights(name, variant, setting):
    run = Run(mx, name, variant, setting).train(0, 20)
    tolerance = 2e-3 if setting == "half" else 1e-5
    np.testing.assert_allclose(run.weights(-1), cases.expected(name, variant, setting), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name, kind", cases.own_optimizers(mx).items())
def test_users_subclasses_end_at_mxnets_weights(name, kind):
    close(Run(mx, name, optimizer=kind).train(0, 20).weights(), np.load(cases.GOLDEN)[name], 2e-5)


def test_aggregation_groups_by_dtype_and_number():
    seen = []

    class Grouped(optimizer.Optimizer):
        def update(self, index, weight, grad, state):
            seen.append((index, [array.dtype for array in weight]))

    rule, arrays = Grouped(multi_precision=True), [nd.ones(1, dtype=dtype) for dtype in "fefff"]
    rule.aggregate_num = 3
    optimizer.Updater(rule)(list(range(5)), arrays, arrays)
    assert seen == [((0, 2, 3), [np.float32] * 3), ((4,), [np.float32]), ((1,), [np.float32])]


def test_a_replaced_update_is_called_with_master_weights():
    class Ascent(optimizer.SGD):
        def update(self, index, weight, grad, state):
            assert weight.dtype == np.float32
            super().update(index, weight, -grad, state)

    close(steps(Ascent(learning_rate=1, momentum=0.5, multi_precision=True), 2, dtype="float16"), [4.5, 2], 1e-2)


def test_sgld_is_half_a_step_plus_noise_that_follows_the_seed():
    def after(count):
        rule = optimizer.SGLD(learning_rate=0.04, wd=0.5, rescale_grad=2, clip_gradient=3)
        return steps(rule, count, np.full(40000, 2), np.full(40000, 10))

    first = after(1)
    close([first.mean(), first.std(), after(2).std()], [1.92, 0.2, 0.2 * np.hypot(1, 0.99)], 5e-3)
    assert not np.array_equal(after(1), first)
    mx.random.seed(0)
    np.testing.assert_array_equal(after(1), first)


def test_sgld_keeps_copies_equal():
    run = Run(mx, "sgld", setting="copies", update_on_kvstore=False).train(0, 3)
    np.testing.assert_array_equal(run.weights(0), run.weights(1))


def test_dcasgd_with_momentum():
    weight = previous = np.array([3.0, 4])
    grad, velocity = np.array([0.6, -0.8]), 0
    for _ in range(3):
        velocity = 0.9 * velocity - 0.1 * (grad + 0.2 * weight + 2 * grad**2 * (weight - previous))
        previous, weight = weight, weight + velocity
    close(steps(optimizer.DCASGD(0.9, 2, learning_rate=0.1, wd=0.2), 3), weight)


def test_adamax_leaves_an_element_without_gradient_alone():
    close(steps(optimizer.Adamax(), 2, grad=(0, 1)), [3, 3.996])


def test_signum_without_momentum_takes_both_decays():
    close(steps(optimizer.Signum(0.5, momentum=0, wd=0.1, wd_lh=0.1), 1), [2.2, 4.1])


@pytest.mark.parametrize("name", ["sgd", "adagrad", "nadam"])
@pytest.mark.parametrize("limit", [0, -1])
def test_a_limit_that_is_not_positive_is_none(name, limit):
    close(steps(optimizer.create(name, clip_gradient=limit), 2), steps(optimizer.create(name), 2))


@pytest.mark.parametrize("setting, options", [("full", {}), ("copies", {"update_on_kvstore": False})])
def test_lbsgd_accumulates_every_gradient_of_a_trainer(setting, options):
    run = Run(mx, "lbsgd", 2, setting, **options)
    run.optimizer.lr_scheduler, run.optimizer.wd, run.optimizer.clip_gradient = None, 0, None
    before, total = run.weights(), 0
    for step in range(3):
        np.testing.assert_array_equal(run.weights(), before)
        run.backward(step)
        total += sum(grad.asnumpy() for grad in run.params[0].list_grad())
        run.trainer.step(1)
    for weight in run.params[0].list_data():
        close(weight, before[:6].reshape(3, 2) - 0.05 * 1.4 * 1.5 * total / 3)


def test_momentum_can_begin_after_some_weights_have_moved():
    updater, weights = optimizer.Updater(optimizer.NAG(learning_rate=1)), [nd.zeros(1), nd.zeros(1)]
    updater(0, nd.ones(1), weights[0])
    updater.optimizer.momentum = 0.5
    updater([0, 1], [nd.ones(1)] * 2, weights)
    close(nd.concat(*weights, dim=0), [-2, -1.5])


def test_a_symbols_multipliers_count():
    weight = mx.sym.var("fc_weight", lr_mult=3, wd_mult=0.5)
    net = mx.sym.FullyConnected(mx.sym.var("data"), weight, num_hidden=1, name="fc")
    rule = optimizer.SGD(learning_rate=1, wd=1, sym=net, param_idx2name={0: "fc_weight", 1: "fc_bias"})
    assert (rule._get_lrs([0, 1]), rule._get_wds([0, 1])) == ([3, 1], [0.5, 0])


def test_each_device_counts_its_own_steps():
    rule = optimizer.Adam()
    for device in (0, 1, 1):
        optimizer.Updater(rule)(7, nd.ones(1, mx.cpu(device)), nd.ones(1, mx.cpu(device)))
    assert (rule._all_index_update_counts, rule.num_update) == ({0: {7: 1}, 1: {7: 2}}, 2)


def test_a_copy_leaves_the_model_behind():
    rule = Run(mx, "adam").train(0, 2).optimizer
    for twin in copy.deepcopy(rule), pickle.loads(pickle.dumps(rule)):
        assert (twin.param_dict, twin.num_update, twin.learning_rate) == ({}, 2, rule.learning_rate)


@pytest.mark.parametrize("name", ["sgd", "lamb", "lars", "dcasgd"])
def test_a_misfit_gradient_is_refused_before_any_weight_moves(name):
    updater, weights = optimizer.Updater(optimizer.create(name)), [nd.ones(2) for _ in range(6)]
    for bad, message in (nd.ones(3), "shape"), (nd.ones(2, dtype="float64"), "one dtype"):
        with pytest.raises(mx.MXNetError, match=message):
            updater(list(range(6)), [nd.ones(2)] * 5 + [bad], weights)
    assert (weights[0].asnumpy().tolist(), updater.optimizer.num_update) == ([1, 1], 0)


@pytest.mark.parametrize(
    "mistake, builtin, message",
    [
        (lambda: optimizer.create("adam", lr=1), TypeError, "no option 'lr'. Did you mean 'learning_rate'"),
        (lambda: optimizer.create("adagrad", epsilon=1), TypeError, "Did you mean 'eps'"),
        (lambda: optimizer.SGD(learning_rate="fast"), ValueError, "learning_rate must be a number"),
        (lambda: optimizer.Adam(beta2=99), ValueError, "beta2 must be between 0 and 1"),
        (lambda: optimizer.SGD(lr_scheduler=0.1), TypeError, "lr_scheduler"),
        (lambda: optimizer.SGD(param_idx2name=["w"]), AssertionError, "param_idx2name"),
        (lambda: optimizer.SGD().set_lr_scale({}), DeprecationWarning, "set_lr_mult"),
        (lambda: optimizer.Updater("sgd"), TypeError, "optimizer.create"),
        (lambda: steps(optimizer.Optimizer(), 1), NotImplementedError, "must define update"),
        (lambda: steps(optimizer.SGD(), 1, dtype="int32"), TypeError, "floats"),
        (lambda: steps(optimizer.contrib.GroupAdaGrad(), 1), AssertionError, "matrices"),
        (lambda: steps(optimizer.contrib.GroupAdaGrad(wd=1), 1, [[1]], [[1]]), AssertionError, "wd=0"),
    ],
)
def test_mistakes_are_explained(mistake, builtin, message):
    with pytest.raises(mx.MXNetError, match=message) as caught:
        mistake()
    assert isinstance(caught.value, builtin)


@pytest.mark.parametrize("rule", [optimizer.SGD(momentum=0.9), optimizer.Adam()])
def test_the_state_of_a_smaller_weight_is_refused(rule):
    weight = nd.ones(40)
    with pytest.raises(mx.MXNetError, match=r"shape \(40,\) has a state of shape \(3,\)"):
        rule.update(0, weight, nd.ones(40), rule.create_state(0, nd.ones(3)))
    close(weight, np.ones(40))


def test_momentum_rescales_the_gradient_and_not_the_decay():
    rule = optimizer.SGD(learning_rate=0.1, momentum=0.5, wd=0.2, rescale_grad=0.25)
    weight, velocity = np.array([3.0, 4.0]), 0
    for _ in range(3):
        velocity = 0.5 * velocity - 0.1 * (0.25 * np.array([0.6, -0.8]) + 0.2 * weight)
        weight = weight + velocity
    close(steps(rule, 3), weight)
