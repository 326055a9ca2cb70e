import pickle
import random

import numpy as np
import pytest

import regluon as mx
from helpers import close, replayed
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


def photo(seed, height=9, width=12):
    return mx.nd.array(np.random.RandomState(seed).randint(0, 256, (height, width, 3)), dtype="uint8")


def seeded(block, x, seed=0):
    random.seed(seed)
    np.random.seed(seed)
    mx.random.seed(seed)
    return block(x)


HYBRID = [
    (transforms.Resize, 5, True),
    (transforms.CropResize, 1, 2, 4, 3, (2, 5)),
    (transforms.RandomFlipLeftRight,),
    (transforms.RandomFlipTopBottom,),
    (transforms.RandomBrightness, 0.5),
    (transforms.RandomContrast, 0.5),
    (transforms.RandomSaturation, 0.5),
    (transforms.RandomHue, 0.5),
    (transforms.RandomColorJitter, 0.1, 0.2, 0.3, 0.4),
    (transforms.RandomLighting, 0.5),
]


@pytest.mark.parametrize("recipe", HYBRID, ids=lambda recipe: recipe[0].__name__)
def test_hybridized_transforms_draw_anew_and_follow_the_size(recipe):
    plain, compiled = (recipe[0](*recipe[1:]) for _ in range(2))
    compiled.hybridize()
    compiled(photo(0))
    x = photo(1, 14, 7)
    results = [seeded(lambda x: replayed(compiled, x), x, seed).asnumpy() for seed in range(6)]
    close(results, [seeded(plain, x, seed).asnumpy() for seed in range(6)])
    assert (np.ptp(results, axis=0).max() > 0) == recipe[0].__name__.startswith("Random")


def test_every_transform_is_quiet_and_picklable_in_a_pipeline():
    steps = [transforms.RandomResizedCrop(9), transforms.RandomApply([transforms.CenterCrop(8), abs])]
    steps += [kind(*arguments) for kind, *arguments in HYBRID[1:]]
    steps += [transforms.ToTensor(), transforms.Rotate(5), transforms.RandomRotation((0, 9))]
    pipeline = transforms.Compose(steps)
    assert list(pipeline) == steps
    expected = [seeded(pipeline, photo(seed), seed) for seed in range(3)]
    pipeline.hybridize()
    for _ in range(2):
        for seed in range(3):
            close(seeded(pipeline, photo(seed), seed), expected[seed])
        pipeline = pickle.loads(pickle.dumps(pipeline))


def test_brightness_spans_its_range():
    block = transforms.RandomBrightness(1.5)
    factors = [block(mx.nd.ones((1, 1, 3)))[0, 0, 0].asscalar() for _ in range(200)]
    assert 0 <= min(factors) < 0.1 and 2.4 < max(factors) <= 2.5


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
        (lambda: transforms.Resize((1, 2, 3)), "Resize: size must be"),
        (lambda: transforms.RandomResizedCrop(4, ratio=2), r"ratio must be \(lowest, highest\)"),
        (lambda: transforms.RandomRotation((5, 5)), "angle_limits must be"),
        (lambda: transforms.RandomHue(-1), "hue must be at least 0"),
        (lambda: transforms.CenterCrop(2)(np.ones((4, 4))), r"\(height, width, channels\)"),
        (lambda: transforms.Cast("float33"), "not a supported dtype"),
        (lambda: transforms.ToTensor()(mx.nd.ones((2, 2))), "3 or 4 axes"),
        (lambda: transforms.Normalize(MEAN)(mx.nd.ones((8, 8, 3))), "each of the 8 channels"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
