"""Image operators: the random ones, errors, and what MXNet could not run or got wrong."""

import colorsys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import regluon as mx
from regluon import autograd, nd
from regluon._ops.registry import OPERATORS

NO_JITTER = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}
RANGE = {"min_factor": 0.2, "max_factor": 0.7}
RANDOM = {
    **{f"random_{name}": RANGE for name in NO_JITTER},
    "random_color_jitter": dict.fromkeys(NO_JITTER, 0.3),
    "random_lighting": {},
    "random_flip_left_right": {},
    "random_flip_top_bottom": {},
}


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(7)


def picture(*shape, dtype="float32"):
    return nd.array(np.random.RandomState(sum(shape)).randint(0, 128, shape), dtype=dtype)


def outcomes(name, image, count=400, **attrs):
    return np.stack([getattr(nd.image, name)(image, **attrs).asnumpy() for _ in range(count)])


def assert_uniform(drawn, low, high):
    """Kolmogorov and Smirnov's test, at a level of 0.001."""
    shares = (np.sort(drawn) - low) / (high - low)
    assert shares[0] > -1e-4 and shares[-1] < 1 + 1e-4
    assert np.abs(shares - np.linspace(0, 1, len(shares))).max() < 1.95 / np.sqrt(len(shares))


# For each change, an image from whose first pixel the drawn factor can be read.
PROBES = {
    "brightness": ([[[1, 1, 1]]], lambda pixel: pixel[0]),
    "contrast": ([[[1, 1, 1], [-1, -1, -1]]], lambda pixel: pixel[0]),
    "saturation": ([[[1, 0, 0]]], lambda pixel: pixel[0]),
    "hue": ([[[1, 0, 0]]], lambda pixel: colorsys.rgb_to_hsv(*pixel)[0]),
}


@pytest.mark.parametrize("name", PROBES)
def test_factors_are_uniform(name):
    image, read = PROBES[name]
    assert_uniform([read(x[0, 0]) for x in outcomes(f"random_{name}", nd.array(image), **RANGE)], 0.2, 0.7)
    jittered = outcomes("random_color_jitter", nd.array(image), **{**NO_JITTER, name: 0.3})
    assert_uniform([(read(x[0, 0]) + 0.5) % 1 - 0.5 for x in jittered], -0.3, 0.3)
    assert name == "hue" or np.mean([read(x[0, 0]) for x in jittered]) == pytest.approx(1, abs=0.03)


def test_jitter_applies_every_change():
    spread = outcomes("random_color_jitter", nd.array([[[1, 0, 0]]]), **{**NO_JITTER, "brightness": 0.5, "hue": 0.1})
    hue, _, value = np.transpose([colorsys.rgb_to_hsv(*x[0, 0]) for x in spread])
    assert_uniform((hue + 0.5) % 1, 0.4, 0.6)
    assert_uniform(value, 0.5, 1.5)


def test_lighting_draws_three_independent_normals():
    black = nd.zeros((1, 1, 3))
    components = np.stack([nd.image.adjust_lighting(black, alpha).asnumpy()[0, 0] for alpha in np.eye(3)])
    alphas = outcomes("random_lighting", black, alpha_std=0.2)[:, 0, 0] @ np.linalg.inv(components) / 0.2
    assert_allclose(alphas.mean(0), 0, atol=0.2)
    assert_allclose(np.cov(alphas.T), np.eye(3), atol=0.25)


@pytest.mark.parametrize("name, axis", [("flip_left_right", 1), ("flip_top_bottom", 0)])
def test_flips_keep_an_odd_middle_and_happen_half_of_the_time(name, axis):
    image = picture(3, 5, 3, dtype="uint8")
    plain, mirrored = image.asnumpy(), np.flip(image.asnumpy(), axis)
    assert_array_equal(getattr(nd.image, name)(image).asnumpy(), mirrored)
    results = outcomes(f"random_{name}", image)
    flipped = (results == mirrored).all((1, 2, 3))
    assert (results[~flipped] == plain).all()
    assert 0.42 < flipped.mean() < 0.58


@pytest.mark.parametrize("name", RANDOM)
@pytest.mark.parametrize("channels, dtype", [(3, "uint8"), (1, "float32"), (3, "float16")])
def test_random_changes_follow_the_seed_and_leave_the_input_alone(name, channels, dtype):
    image, runs = picture(4, 5, channels, dtype=dtype), []
    for _ in range(2):
        mx.random.seed(3)
        runs.append(outcomes(name, image, 6, **RANDOM[name]))
        getattr(nd.image, name)(image, **RANDOM[name])[:] = 0
    assert runs[0].dtype == dtype
    assert_array_equal(*runs)
    assert_array_equal(image.asnumpy(), picture(4, 5, channels).asnumpy())


@pytest.mark.parametrize("name", RANDOM)
def test_shape_inference_draws_nothing(name):
    before = torch.get_rng_state()
    assert OPERATORS[f"_image_{name}"].fn(torch.empty(4, 5, 3, device="meta"), **RANDOM[name]).shape == (4, 5, 3)
    assert torch.equal(torch.get_rng_state(), before)


def test_what_has_nothing_to_change_returns_the_image():
    grey, colour = picture(4, 4, 1, dtype="uint8"), picture(9, 9, 3, dtype="uint8")
    assert_array_equal(nd.image.random_hue(grey, 0.3, 0.3).asnumpy(), grey.asnumpy())
    assert_array_equal(nd.image.adjust_lighting(grey, (1, 1, 1)).asnumpy(), grey.asnumpy())
    assert_array_equal(nd.image.random_color_jitter(colour, **NO_JITTER).asnumpy(), colour.asnumpy())


def test_hue_keeps_the_extremes_of_integer_pixels():
    image = picture(9, 9, 3, dtype="uint8")
    before, after = np.sort(image.asnumpy()), np.sort(nd.image.random_hue(image, 0.3, 0.3).asnumpy())
    assert_array_equal(after[..., ::2], before[..., ::2])


def test_int8_saturates():
    assert_array_equal(
        nd.image.random_brightness(nd.array([[[1, 9, -9]]], dtype="int8"), 40, 40).asnumpy(), [[[40, 127, -128]]]
    )


@pytest.mark.parametrize(
    "name, attrs",
    [(f"random_{name}", {"min_factor": 0.3, "max_factor": 0.3}) for name in NO_JITTER]
    + [("resize", {"size": size, "interp": interp}) for interp in range(5) for size in ((3, 2), (5, 3), (7, 5))],
)
def test_gradients_are_the_true_ones(name, attrs):
    image = nd.array(np.random.RandomState(0).uniform(0, 1, (4, 6, 3)), dtype="float64")
    direction = nd.array(np.random.RandomState(1).uniform(-1e-7, 1e-7, image.shape), dtype="float64")

    def total(x):
        return getattr(nd.image, name)(x, **attrs).square().sum()

    image.attach_grad()
    with autograd.record():
        loss = total(image)
    loss.backward()
    change = (total(image + direction) - total(image - direction)).asscalar() / 2
    assert (image.grad * direction).sum().asscalar() == pytest.approx(change, rel=1e-4)


@pytest.mark.parametrize("interp", range(5))
@pytest.mark.parametrize("dtype", ["float16", "int8", "int32", "int64"])
def test_resize_takes_the_dtypes_that_opencv_did_not(dtype, interp):
    actual = nd.image.resize(picture(6, 7, 3, dtype=dtype), (5, 4), interp=interp)
    expected = nd.image.resize(picture(6, 7, 3), (5, 4), interp=interp).asnumpy()
    assert actual.dtype == np.dtype(dtype)
    assert_allclose(actual.asnumpy(), expected.clip(max=127) if dtype == "int8" else expected, atol=0.501)


@pytest.mark.parametrize(
    "name, shape, attrs, message",
    [
        ("flip_left_right", (3, 4, 4), {}, "before to_tensor"),
        ("random_hue", (1, 4, 4, 3), RANGE, r"\(height, width, channels\), got \(1, 4, 4, 3\)"),
        ("random_contrast", (4, 4, 3), {**RANGE, "min_factor": -1}, "min_factor must be finite and not negative"),
        ("adjust_lighting", (4, 4, 3), {"alpha": (1, 2)}, "three numbers"),
        ("crop", (4, 5, 3), {"x": 3, "y": 0, "width": 3, "height": 1}, "5 wide and 4 high"),
        ("crop", (4, 5, 3), {"x": 0, "y": -1, "width": 3, "height": 1}, "none outside"),
        ("crop", (4, 5, 3), {"x": 0, "y": 0, "width": 0, "height": 1}, "at least one pixel"),
        ("resize", (4, 4), {"size": 2}, "batch, height, width, channels"),
        ("resize", (4, 4, 3), {}, "size must be"),
        ("resize", (4, 4, 3), {"size": 2, "interp": 9}, "interp must be"),
        ("resize", (4, 4, 3), {"size": 10**7}, "GiB"),
    ],
)
def test_mistakes_are_explained(name, shape, attrs, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(nd.image, name)(nd.zeros(shape), **attrs)


@pytest.mark.parametrize("interp", range(1, 5))
@pytest.mark.parametrize("size", [(7, 9), (50, 61), (31, 22)])
def test_resizing_in_bands_changes_no_value(monkeypatch, size, interp):
    images = mx.nd.array(np.random.RandomState(0).randint(0, 256, (2, 37, 29, 3)), dtype="uint8")
    whole = mx.nd.image.resize(images, size=size, interp=interp)
    monkeypatch.setattr("regluon._ops.image_resampling._BAND", 9)
    np.testing.assert_array_equal(mx.nd.image.resize(images, size=size, interp=interp), whole, strict=True)
