"""When BatchNorm's moving statistics move. The numbers are MXNet 1.9.1's, on the CPU."""

import pytest

import regluon as mx
from helpers import Lambda, close, replays, sample
from regluon import autograd, nd
from regluon.gluon import nn

# The computation, whether the layer is frozen, the backward passes, and the mean after two steps on ones.
CASES = {
    "trained": (lambda norm, x, w: norm(x) * w, False, 1, 0.75),
    "no backward pass": (lambda norm, x, w: norm(x) * w, False, 0, 0),
    "two backward passes": (lambda norm, x, w: norm(x) * w, False, 2, 0.9375),
    "frozen": (lambda norm, x, w: norm(x) * w, True, 1, 0),
    "frozen, twice": (lambda norm, x, w: norm(norm(x)) * w, True, 1, 0),
    "frozen, after a trained layer": (lambda norm, x, w: norm(x * w), True, 1, 0.75),
    "behind BlockGrad": (lambda norm, x, w: nd.BlockGrad(norm(x)) * w, False, 1, 0.75),
    "detached": (lambda norm, x, w: norm(x).detach() * w, False, 1, 0),
    "the later use counts first": (lambda norm, x, w: norm(x) * norm(x * 3), False, 1, 1.5625),
    "twice in a row": (lambda norm, x, w: norm(norm(x)), False, 1, 0.625),
    "for another output": (lambda norm, x, w: (norm(x), x * w)[::-1], False, 1, 0),
}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("kind", [nn.BatchNorm, mx.gluon.contrib.nn.SyncBatchNorm])
@pytest.mark.parametrize("case", CASES)
def test_they_move_where_the_backward_pass_goes(case, kind, hybrid):
    body, frozen, passes, expected = CASES[case]
    norm, w = kind(momentum=0.5, in_channels=2), nd.ones(1)
    (block := Lambda(lambda F, x, w: body(norm, x, w), norm=norm)).initialize()
    block.collect_params().setattr("grad_req", "null" if frozen else "write")
    block.hybridize(hybrid)
    w.attach_grad()
    for step in range(4):
        if step == 2:  # now that it is compiled
            norm.running_mean.set_data(nd.zeros(2))
        with autograd.record():
            y = block(nd.ones((4, 2, 3, 3)), w)
        for _ in range(passes):
            (y[0] if isinstance(y, tuple) else y).backward(retain_graph=True)
    close(norm.running_mean.data(), [expected] * 2)
    assert replays(block) == (3 if hybrid else 0)


@pytest.mark.parametrize("differentiate", [lambda y, w: autograd.grad(y, w), lambda y, w: y.backward(train_mode=False)])
def test_passes_that_leave_them_alone(differentiate):
    norm, w = nn.BatchNorm(in_channels=2), nd.ones(1)
    norm.initialize()
    w.attach_grad()
    with autograd.record():
        y = norm(nd.ones((4, 2))) * w
    differentiate(y, w)
    close(norm.running_mean.data(), [0, 0])


@pytest.mark.parametrize(("fixed", "moves"), [(["norm_gamma", "norm_beta"], False), ([], True)])
def test_a_modules_fixed_layers_keep_theirs(fixed, moves):
    hidden = mx.sym.FullyConnected(mx.sym.BatchNorm(mx.sym.var("data"), name="norm"), num_hidden=2)
    module = mx.mod.Module(mx.sym.SoftmaxOutput(hidden, name="softmax"), fixed_param_names=fixed)
    module.fit(mx.io.NDArrayIter(sample(8, 3) + 5, nd.zeros(8), batch_size=2), num_epoch=1)
    assert module.get_params()[1]["norm_moving_mean"].asnumpy().any() == moves


def test_on_a_gpu_the_forward_pass_moves_them(gpu_statistics):
    norm = nn.BatchNorm(momentum=0.5, in_channels=2)
    norm.initialize()
    with autograd.record():
        y = norm(nd.ones((4, 2)))
    close(norm.running_mean.data(), [0.5, 0.5])
    y.backward()
    close(norm.running_mean.data(), [0.5, 0.5])
