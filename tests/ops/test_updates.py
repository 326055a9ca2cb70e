import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ops import table
from regluon import autograd, nd
from regluon._core.writes import Watch
from regluon._ops.registry import OPERATORS
from regluon.base import MXNetError


def arrays(count, dtype="float32", shape=(2, 3)):
    return [nd.random.uniform(0.5, 2, shape, dtype) for _ in range(count)]


def assert_same(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        assert_allclose(got.asnumpy(), want.asnumpy(), rtol=1e-6)


@pytest.mark.parametrize("function", table.functions_of("updates"))
def test_every_write_is_declared_and_reported(function):
    case = table.draw_case("updates", function, 0)
    name = function.rpartition(".")[2]
    op, inputs = OPERATORS.get(name) or OPERATORS[f"_{name}"], [nd.array(x, dtype=x.dtype) for x in case.arrays]
    watches = [Watch([x._data]) for x in inputs]
    table.Case.call(case, nd, *inputs)
    for position, (array, before, watch) in enumerate(zip(inputs, case.arrays, watches, strict=True)):
        changed = not np.array_equal(array.asnumpy(), before)
        assert changed <= watch.stale <= (op.input_name(position) in op.writes)


def test_a_state_may_change_between_forward_and_backward():
    weight, grad, mom, x = arrays(4)
    x.attach_grad()
    with autograd.record():
        y = x * mom
    nd.sgd_mom_update(weight, grad, mom, lr=0.1, momentum=0.9, out=weight)
    y.backward()
    assert_same([x.grad], [mom])


@pytest.mark.parametrize("shape", [(2, 1), (2,)])
def test_group_adagrad_takes_dense_arrays(shape):
    weight, history = nd.array([[1, 2], [3, 4]]), nd.array([1, 2]).reshape(shape)
    attrs = {"lr": 0.1, "rescale_grad": 2, "clip_gradient": 7, "epsilon": 0.1}
    nd.contrib.group_adagrad_update(weight, nd.array([[1, 2], [3, -4]]), history, **attrs, out=weight)
    assert_allclose(weight.asnumpy(), [[0.94, 1.8799], [2.9102, 4.1048]], atol=1e-4)  # MXNet's, on sparse arrays
    assert history.asnumpy().ravel().tolist() == [11, 44.5]


@pytest.mark.parametrize("scale", [0, math.nan, math.inf])
def test_adamw_skips_a_step_whose_scale_is_unusable(scale):
    inputs = arrays(4)
    before = [x.copy() for x in inputs]
    assert_same([nd.contrib.adamw_update(*inputs, scale, lr=0.1, eta=1, wd=0.1), *inputs], [before[0], *before])


def test_adamw_leaves_the_gradient_alone():
    weight, grad, mean, var = arrays(4)
    before = grad.copy()
    nd.contrib.adamw_update(weight, grad, mean, var, 2, lr=0.1, eta=1, clip_gradient=1, out=weight)
    assert_same([grad], [before])


def groups(dtype):
    """Two weights with their gradients and states, twice over."""
    mixed = dtype == "float16"
    first = [arrays(2, dtype) + arrays(2 + mixed, "float32" if mixed else dtype) for _ in range(2)]
    return "mp_" * mixed, first, [[x.copy() for x in group] for group in first]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_adamw_on_lists_is_adamw_on_each(dtype):
    mp, together, apart = groups(dtype)
    lrs, wds, etas = (0.1, 0.3), (0.2, 0), (1, 0.5)
    lists = list(zip(*together, strict=True))
    getattr(nd.contrib, f"multi_{mp}adamw_update")(*lists, 0.5, lrs, wds, etas, out=lists[0], beta1=0.5)
    for group, expected, lr, wd, eta in zip(together, apart, lrs, wds, etas, strict=True):
        getattr(nd.contrib, f"{mp}adamw_update")(*expected, 0.5, lr, eta, 0.5, wd=wd, out=expected[0])
        assert_same(group, expected)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_lamb_on_lists_is_its_two_phases_on_each(dtype):
    mp, together, apart = groups(dtype)
    steps, lrs, wds = (1, 4), (0.1, 0.3), (0.2, 0)
    results = getattr(nd.contrib, f"multi_{mp}lamb_update")(*zip(*together, strict=True), steps, lrs, wds)
    for result, group, t, lr, wd in zip(results, apart, steps, lrs, wds, strict=True):
        direction, master = getattr(nd, f"{mp}lamb_update_phase1")(*group, t=t, wd=wd), group[4:]
        norms = (master or group)[0].norm(), direction.norm()
        assert_same([result], [getattr(nd, f"{mp}lamb_update_phase2")(group[0], direction, *norms, *master, lr=lr)])


def test_ftrl_without_beta_keeps_an_untouched_weight_at_zero():
    assert not nd.ftrl_update(*(nd.zeros(3) for _ in range(4)), lr=0.1, beta=0).asnumpy().any()


def test_a_refused_call_changes_no_state():
    inputs = [*arrays(5), nd.ones(7)]
    before = [x.copy() for x in inputs]
    with pytest.raises(MXNetError, match=r"mom must have shape \(2, 3\), got \(7,\)"):
        nd.multi_sgd_mom_update(*inputs, lrs=(1, 1), wds=(0, 0), num_weights=2)
    assert_same(inputs, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.sgd_update(nd.ones((2, 3)), nd.ones(3), lr=1), r"grad must have shape \(2, 3\)"),
        (lambda: nd.sgd_update(*[nd.ones(2, dtype="int32")] * 2, lr=1), "floating point"),
        (lambda: nd.mp_sgd_update(*arrays(3, "float16"), lr=1), "weight32 must be float32"),
        (lambda: nd.multi_sgd_update(*arrays(4), lrs=(1,), wds=(0,)), "for each of 1 weights, got 4 arrays"),
        (lambda: nd.multi_sgd_update(*arrays(4), lrs=(1,), wds=(0, 0), num_weights=2), "lrs must have a value"),
        (lambda: nd.preloaded_multi_sgd_update(*arrays(4)), "vectors lrs and wds"),
        (lambda: nd.ftml_update(*arrays(5), lr=1, t=0), "starts at 1"),
        (lambda: nd.contrib.adamw_update(*arrays(5), lr=1, eta=1), "rescale_grad must hold one number"),
        (lambda: nd.contrib.multi_lamb_update(*[arrays(2)] * 3, arrays(1), (1, 1), (1, 1), (0, 0)), "1 in var"),
        (lambda: nd.contrib.group_adagrad_update(*arrays(3), lr=1), r"history must have shape \(2, 1\)"),
        (lambda: nd.reset_arrays(*arrays(2), num_arrays=1), "2 arrays were given"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(MXNetError, match=message):
        call()
