import pickle

import numpy as np
import pytest

import regluon as mx
from regluon.gluon.data.vision import transforms

MEAN, STD = (0.1, 0.2, 0.3), (0.5, 1, 2)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_pickled_pipeline_prepares_images(batch):
    steps = [transforms.ToTensor(), transforms.Normalize(MEAN, STD), abs, transforms.Cast("float64")]
    pipeline = pickle.loads(pickle.dumps(transforms.Compose(steps)))
    pipeline.hybridize()
    for seed in range(2):
        pixels = np.random.RandomState(seed).randint(0, 256, (*batch, 4 + seed, 5, 3))
        result = pipeline(mx.nd.array(pixels, dtype="uint8"))
        assert result.dtype == np.float64
        np.testing.assert_allclose(result, np.moveaxis(abs((pixels / 255 - MEAN) / STD), -1, -3), atol=1e-6)


def test_to_tensor_is_differentiable_and_leaves_its_input_alone():
    x = mx.nd.ones((1, 1, 1))
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.image.normalize(mx.nd.image.to_tensor(x))  # MXNet failed on both: the gradient, and these defaults
    y.backward()
    assert (x.asscalar(), x.grad.asscalar()) == (1, pytest.approx(1 / 255))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: transforms.Compose([transforms.ToTensor]), r"Call it: ToTensor\(\)"),
        (lambda: transforms.Compose(transforms.ToTensor()), "a list of transforms"),
        (lambda: transforms.Cast("float33"), "not a supported dtype"),
        (lambda: transforms.ToTensor()(mx.nd.ones((2, 2))), "3 or 4 axes"),
        (lambda: transforms.Normalize(MEAN)(mx.nd.ones((8, 8, 3))), "each of the 8 channels"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
