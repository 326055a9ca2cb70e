"""The gradients of a convolution's weight and bias, over many positions."""

import numpy as np
import pytest
import torch

from helpers import close, sample
from regluon import autograd, nd
from regluon._ops import convolution_sums
from regluon._ops.convolution_sums import Form, convolve
from regluon.gluon import nn


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("shape", [(3, 3, 102, 103), (1, 16, 256, 256), (64, 16, 32, 32)])
def test_a_flat_picture_keeps_the_tolerance_on_every_call(shape, hybrid, native, monkeypatch):
    monkeypatch.setenv("REGLUON_DISABLE", "" if native else "native")
    layer = nn.Conv2D(shape[1], 3)
    layer.initialize()
    layer.hybridize(hybrid, **({"strict": True} if hybrid else {}))
    for value in (0.7, 0.3, 0.9):
        with autograd.record():
            output = layer(nd.full(shape, value))
        output.backward(nd.full(output.shape, 0.37))
        total = 0.37 * output.size / shape[1]
        np.testing.assert_allclose(layer.bias.grad().asnumpy(), total, rtol=1e-4)
        np.testing.assert_allclose(layer.weight.grad().asnumpy(), total * value, rtol=1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_the_parts_add_up_to_the_whole_twice_over(seed, monkeypatch):
    rng = np.random.RandomState(seed)
    monkeypatch.setattr(convolution_sums, "_LONGEST_SUM", int(rng.choice([1, 4, 20, 90])))
    monkeypatch.setattr(convolution_sums, "_has_long_sums", lambda data, form: True)
    axes, groups, transposed = 1 + seed % 3, int(rng.randint(1, 3)), bool(seed % 2)
    kernel, stride, dilate, pad = (tuple(rng.randint(low, low + 3, axes).tolist()) for low in (1, 1, 1, 0))
    adj = tuple(int(rng.randint(step)) if transposed else 0 for step in stride)
    form = Form(stride, pad, dilate, transposed, adj, groups)
    shapes = (3, 4, *rng.randint(7, 10, axes).tolist()), (4, 4 // groups, *kernel), (4,)
    inputs = [torch.tensor(sample(*shape, seed=seed).asnumpy(), dtype=torch.float64) for shape in shapes]
    inputs = [x.requires_grad_() for x in inputs]

    def gradients(output):
        first = torch.autograd.grad(output.sin().sum(), inputs, create_graph=True)
        return *first, *torch.autograd.grad(sum(x.square().sum() for x in first), inputs)

    for got, wanted in zip(
        gradients(convolve(*inputs, form)), gradients(torch.convolution(*inputs, *form)), strict=True
    ):
        close(got.detach().numpy(), wanted.detach().numpy())


def test_torchs_transforms_pass_through():
    data, weight = torch.ones(2, 1, 1, 100, 100), torch.ones(1, 1, 1, 1)
    form = Form((1, 1), (0, 0), (1, 1), False, (0, 0), 1)
    gradient = torch.func.grad(lambda w, x: convolve(x, w, None, form).sum())
    assert torch.func.vmap(gradient, (None, 0))(weight, data).flatten().tolist() == [10_000, 10_000]
