"""What MXNet's recorded answers cannot show: its failures, and errors."""

import pickle
import random

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample

PIXELS = np.random.RandomState(0).randint(0, 256, (6, 8, 3)).astype("uint8")
BOXES = np.array([[1, 0.1, 0.2, 0.5, 0.6]], "float32")


def photo(dtype="uint8"):
    return mx.nd.array(PIXELS, dtype=dtype)


@pytest.mark.parametrize(
    "augmenter",
    [
        mx.image.BrightnessJitterAug(0.5),
        mx.image.ContrastJitterAug(0.5),
        mx.image.SaturationJitterAug(0.5),
        mx.image.HueJitterAug(0.5),
        mx.image.RandomGrayAug(1),
        mx.image.LightingAug(1, np.ones(3), np.eye(3)),
        mx.image.ColorNormalizeAug([1, 2, 3], 2),
    ],
)
def test_colours_of_bytes_are_changed_as_floats(augmenter):
    results, original = [], photo()
    for image in (original, photo("float32"), photo("float64")):
        random.seed(0)
        np.random.seed(0)
        results.append(pickle.loads(pickle.dumps(augmenter))(image))
    assert [result.dtype for result in results] == [np.float32, np.float32, np.float64]
    close(results[0], results[1])
    close(results[0], results[2], 1e-4)
    close(original, PIXELS)


def test_color_normalize_overwrites_floats_and_takes_numpy():
    image, mean = photo("float32"), np.array([1, 2, 3])
    assert mx.image.color_normalize(image, mean, 2) is image
    close(image, (PIXELS - mean) / 2)
    close(mx.image.color_normalize(PIXELS, mx.nd.array(mean)), PIXELS - mean)


def test_one_padding_value_is_grey():
    canvas, _ = mx.image.DetRandomPadAug(area_range=(4, 5), pad_val=9)(mx.nd.full((6, 8, 3), 9), BOXES)
    assert canvas.size > 3 * PIXELS.size
    assert (canvas.asnumpy() == 9).all()


def test_an_empty_range_warns_and_changes_nothing():
    with pytest.warns(UserWarning, match="DetRandomCropAug will do nothing"):
        crop = mx.image.DetRandomCropAug(area_range=(0.9, 0.5))
    assert crop(image := photo(), BOXES)[0] is image


def test_a_crop_never_shrinks_to_nothing():
    assert mx.image.center_crop(mx.nd.ones((1, 50, 3)), (2, 9))[0].shape == (9, 2, 3)


def test_rotation_is_anticlockwise_and_differentiable():
    x = sample(2, 5, 5)
    x.attach_grad()
    with mx.autograd.record():
        y = mx.image.imrotate(x, 90)
    y.backward(y)
    close(y, np.rot90(x.asnumpy(), axes=(1, 2)))
    close(x.grad, x)
    close(mx.image.imrotate(mx.nd.ones((1, 1, 1)), 30), [[[1]]])  # MXNet divided by zero


def test_a_users_augmenter_can_be_dumped():
    class Mine(mx.image.Augmenter):
        pass

    dumped = Mine(a=np.float32(2), b=mx.nd.ones(1), c=[np.int64(3)], d=np.float16).dumps()
    assert dumped == '["mine", {"a": 2.0, "b": [1.0], "c": [3], "d": "float16"}]'


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.image.resize_short(photo(), 4, 5), "interp must be"),
        (lambda: mx.image.resize_short(photo(), (4, 4)), "use imresize"),
        (lambda: mx.image.resize_short("cat.jpg", 4), "Read it with mx.image.imread"),
        (lambda: mx.image.imresize(photo(), 0, 4), "positive"),
        (lambda: mx.image.center_crop(photo(), 4), r"\(width, height\), got 4"),
        (lambda: mx.image.center_crop(photo()[None], (4, 4)), r"\(height, width, channels\)"),
        (lambda: mx.image.fixed_crop(photo(), 9, 0, 2, 2), "selects nothing"),
        (lambda: mx.image.random_size_crop(photo(), (2, 2), 0.5, (0, 1)), "positive numbers"),
        (lambda: mx.image.random_size_crop(photo(), (2, 2), 0.5, (1, 2), scale=1), "no argument 'scale'"),
        (lambda: mx.image.copyMakeBorder(photo(), -1, 0, 0, 0), "must not be negative"),
        (lambda: mx.image.copyMakeBorder(photo(), 1, 0, 0, 0, 5), "type must be"),
        (lambda: mx.image.imrotate(photo(), 5), "after ToTensor"),
        (lambda: mx.image.imrotate(photo("float32"), 5, True, True), "not both"),
        (lambda: mx.image.imrotate(mx.nd.ones((2, 1, 3, 3)), [1, 2, 3]), "batch of 2 images"),
        (lambda: mx.image.HueJitterAug(1)(mx.nd.ones((3, 4, 4))), r"\(height, width, 3\)"),
        (lambda: mx.image.CreateAugmenter((3, 4, 4), rand_resize=True), "needs rand_crop"),
        (lambda: mx.image.CreateAugmenter((3, 4, 4), mean=[1, 2]), "mean must be"),
        (lambda: mx.image.CreateMultiRandCropAugmenter([0.1, 0.2], max_attempts=[1, 2, 3]), "equally long"),
        (lambda: mx.image.DetRandomSelectAug([mx.image.CastAug()]), "DetBorrowAug"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
