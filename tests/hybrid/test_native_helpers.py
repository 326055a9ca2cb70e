"""The native kernels that serve outside compiled graphs, against the same calls on torch's."""

from unittest import mock

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon import autograd, gluon, nd
from regluon._native import library, pixels
from regluon.gluon import nn, rnn

pytestmark = pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")


def both_ways(compute, kernel, monkeypatch):
    """With the named kernel, which must be used, and then without any."""
    monkeypatch.setattr(library.kernels, kernel, used := mock.Mock(wraps=getattr(library.kernels, kernel)))
    mx.random.seed(0)
    ours = compute()
    assert used.called
    used.reset_mock()
    monkeypatch.setenv("REGLUON_DISABLE", "native")
    monkeypatch.setattr(pixels, "_is_allowed", lambda: False)
    mx.random.seed(0)
    theirs = compute()
    assert not used.called
    return zip(ours, theirs, strict=True)


LAYERS = {
    "convolution": (lambda: nn.Conv2D(16, 3, 2, 1), (4, 16, 14, 14)),
    "without a bias": (lambda: nn.Conv1D(16, 3, use_bias=False, groups=2), (4, 16, 140)),
    "deconvolution": (lambda: nn.Conv2DTranspose(8, 4, 2, 1), (4, 16, 7, 7)),
    "GRU": (lambda: rnn.GRU(16, 2, bidirectional=True), (9, 5, 8)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_an_imperative_training_step(name, monkeypatch):
    def compute():
        (layer := LAYERS[name][0]()).initialize()
        (x := sample(*LAYERS[name][1])).attach_grad()
        with autograd.record():
            y = layer(x)
        y.backward(sample(*y.shape, seed=1))
        return [y, x.grad, *(param.grad() for param in layer.collect_params().values())]

    for ours, theirs in both_ways(compute, "execute", monkeypatch):
        close(ours, theirs, 1e-4)


def test_a_wrong_imperative_call_gets_the_usual_error():
    (weight := sample(16, 16, 3, 3)).attach_grad()
    with autograd.record(), pytest.raises(mx.MXNetError, match="weight must have shape"):
        nd.Convolution(sample(4, 15, 20, 20), weight, kernel=(3, 3), num_filter=16, no_bias=True)


@pytest.mark.parametrize("rule", [("sgd", {}), ("sgd", {"momentum": 0.9}), ("adam", {})])
@pytest.mark.parametrize("options", [{}, {"wd": 0.1, "clip_gradient": 0.05}])
def test_optimizer_steps(rule, options, monkeypatch):
    def compute():
        params = [gluon.Parameter(f"w{size}", shape=(size,), lr_mult=size % 3) for size in (1, 7, 8192, 40_003)]
        for param in params:
            param.initialize()
        trainer = gluon.Trainer(params, rule[0], {"learning_rate": 0.1, **rule[1], **options})
        for step in range(3):
            for param in params:
                with autograd.record():
                    loss = param.data() * sample(*param.shape, seed=step)
                loss.backward()
            trainer.step(4)
        return [array for param in params for array in (param.data(), param.grad())]

    for ours, theirs in both_ways(compute, "update_weights", monkeypatch):
        close(ours, theirs)


def images(channels):
    rng = np.random.RandomState(0)
    sizes = [(1, 1), (2, 9), *rng.randint(3, 90, (20, 2))]
    return [nd.array(rng.randint(256, size=(*size, channels)), dtype="uint8") for size in sizes]


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("interp", [1, 3])
def test_resizing_gives_the_same_bytes(channels, interp, monkeypatch):
    def compute():
        batches = [x for image in images(channels) for x in (image, nd.stack(image, image[::-1]))]
        return [nd.image.resize(x, size=size, interp=interp) for x in batches for size in [(1, 5), (33, 20), (99, 95)]]

    for ours, theirs in both_ways(compute, "blend_pixels", monkeypatch):
        close(ours, theirs, 0)


def test_changing_colours_gives_the_same_bytes(monkeypatch):
    def compute():
        amounts = {"brightness": 0.9, "contrast": 0.9, "saturation": 1.5, "hue": 0.1}
        changed = [nd.image.random_color_jitter(image, **amounts) for image in images(3) * 4]
        return changed + [nd.image.random_lighting(image, alpha_std=0.7) for image in changed]

    for ours, theirs in both_ways(compute, "recolour_pixels", monkeypatch):
        close(ours, theirs, 0)
