"""The random augmentations. Their ranges are those that MXNet 1.9.1 gave on the same pictures."""

import colorsys
import gc
import os
import threading

import numpy as np
import pytest

from regluon import MXNetError, io, recordio
from regluon._formats import images
from regluon.io import _colours, _decoding

ROWS, COLUMNS = np.mgrid[:60, :101]
RULER = np.stack([COLUMNS, ROWS, ROWS * 0], 2).astype(np.uint8)  # each pixel says where it came from
SWATCH = np.uint8([[[160, 110, 80]] * 4] * 2 + [[[20, 20, 20]] * 4] * 2)
NOISE = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)
BOX = [2, 5, 1, 0.1, 0.2, 0.5, 0.6]


@pytest.fixture
def make(tmp_path):
    def iterator(pixels, shape, count=1, label=None, ending=".png", kind=io.ImageRecordIter, **options):
        content = pixels if isinstance(pixels, bytes) else images.encode(pixels, ending)
        with recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
            for key in range(count):
                file.write(recordio.pack((0, key if label is None else label, key, 0), content))
        return kind(path_imgrec=tmp_path / "a.rec", data_shape=shape, **{"batch_size": count, **options})

    return iterator


def first(iterator):
    return iterator.next().data[0].asnumpy()


@pytest.mark.parametrize(
    ("options", "measure", "expected"),
    [
        ({"rand_crop": True}, "left", (0, 80)),
        ({"rand_mirror": True}, "width", (-20, 20)),
        ({"max_shear_ratio": 0.3}, "lean", (-6, 6)),
        ({"max_rotate_angle": 20}, "lean", (-7, 7)),
        ({"max_aspect_ratio": 0.3}, "width", (17, 23)),
        ({"min_random_scale": 0.5, "max_random_scale": 2}, "width", (10, 40)),
        ({"min_crop_size": 30, "max_crop_size": 50}, "width", (29, 48)),
        (
            {"random_resized_crop": True, "min_random_area": 0.1, "max_random_area": 0.1, "max_aspect_ratio": 0.5},
            "width",
            (16, 34),
        ),
    ],
)
def test_geometry_covers_its_range(make, options, measure, expected):
    x = first(make(RULER, (3, 21, 21), batch_size=200, **options))[:, 0]
    found = {"left": x[:, 0, 0], "width": x[:, 0, -1] - x[:, 0, 0], "lean": x[:, -1, 0] - x[:, 0, 0]}[measure]
    np.testing.assert_allclose((found.min(), found.max()), expected, atol=1.5)


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({"brightness": 0.3}, (112, 77, 56), (208, 143, 104)),
        ({"contrast": 0.3}, (131, 96, 75), (189, 124, 85)),
        ({"saturation": 0.3}, (144, 109, 72), (176, 111, 88)),
        ({"random_h": 10}, (160, 85, 80), (160, 133, 80)),
        ({"random_s": 40}, (142, 104, 62), (178, 114, 98)),
        ({"random_l": 40}, (108, 74, 54), (191, 150, 127)),
        ({"max_random_contrast": 0.5, "mean_r": 100}, (30, 55, 40), (90, 165, 120)),
        ({"max_random_illumination": 10, "std_r": 2}, (75, 100, 70), (85, 120, 90)),
    ],
)
def test_colour_covers_its_range(make, options, least, most):
    colours = first(make(SWATCH, (3, 4, 4), batch_size=1000, **options))[:, :, 0, 0]
    np.testing.assert_allclose([colours.min(0), colours.max(0)], [least, most], atol=3)


def test_lighting_moves_the_channels_together(make):
    colours = first(make(SWATCH, (3, 4, 4), batch_size=400, pca_noise=0.1))[:, :, 0, 0]
    np.testing.assert_allclose(np.cov(colours.T), np.full((3, 3), 10.3), atol=2)


@pytest.mark.parametrize("shifts", [(0, 0, 0), (25, -30, 40), (-70, 60, -90)])
def test_hls_agrees_with_the_standard_library(shifts):
    colours = np.concatenate([NOISE[0], [[255, 0, 0], [9, 9, 200], [200, 9, 9], [0, 0, 0], [90, 90, 90]]])
    planes = colours.T[None, :, None].astype(np.float32)
    _colours.shift_hls(planes, [shifts])
    moved = np.array([colorsys.rgb_to_hls(*each) for each in colours / 255]) + np.divide(shifts, (180, 255, 255))
    expected = [colorsys.hls_to_rgb(*each) for each in moved.clip(0, 1)]
    np.testing.assert_allclose(planes[0, :, 0].T, np.multiply(expected, 255), atol=0.51)


@pytest.mark.parametrize(
    "options",
    [
        {"rand_crop": True, "pad": 30},
        {"rand_crop": True, "resize": 25, "inter_method": 10},
        {"random_resized_crop": True, "min_random_area": 0.05},
        {"rand_crop": True, "max_rotate_angle": 180, "min_random_scale": 0.3, "pad": 20, "inter_method": 10},
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_decoding_only_the_top_changes_nothing(make, monkeypatch, options, channels):
    def batch():
        pictures = [images.encode(NOISE), images.encode(255 - NOISE)]
        return [first(make(each, (channels, 12, 12), batch_size=25, **options)) for each in pictures]

    assert _decoding.decodes_in_place()
    quick = batch()
    monkeypatch.setattr(_decoding, "decodes_in_place", lambda: False)
    np.testing.assert_array_equal(quick, batch())


def test_alpha_is_the_fourth_channel(make):
    pixels = np.dstack([SWATCH, np.full((4, 4), 77, np.uint8)])
    assert first(make(pixels, (4, 4, 4), mean_a=7))[0, :, 0, 0].tolist() == [160, 110, 80, 70]


def test_the_seed_decides_and_the_threads_do_not(make):
    def epochs(**options):
        iterator = make(RULER, (3, 8, 8), 140, shuffle=True, rand_crop=True, **options)
        return [(iterator.reset(), first(iterator), iterator.getindex())[1:] for _ in range(2)]

    (pixels, order), (next_pixels, next_order) = epochs(preprocess_threads=1)
    assert sorted(order) == sorted(next_order) == list(range(140))
    assert (order != next_order).any() and (pixels != next_pixels).any()
    np.testing.assert_equal(epochs(preprocess_threads=3)[0], (pixels, order))
    assert (epochs(seed=1)[0][1] != order).any()
    other_pixels, same_order = epochs(seed_aug=1)[0]
    assert (same_order == order).all() and (other_pixels != pixels).any()


def test_a_batch_or_a_view_that_is_kept_is_never_overwritten(make):
    iterator = make(RULER, (3, 8, 8), 30, batch_size=1, rand_crop=True, prefetch_buffer=1)
    view = iterator.next().data[0][0]
    before = view.asnumpy()
    assert sum(1 for _ in iterator) == 29
    np.testing.assert_array_equal(view.asnumpy(), before)


def test_no_thread_outlives_its_iterator(make):
    before = set(threading.enumerate())
    iterator = make(RULER, (3, 8, 8), 9, batch_size=1)
    started = set(threading.enumerate()) - before
    del iterator
    gc.collect()
    for thread in started:
        thread.join(30)
    assert started and not any(thread.is_alive() for thread in started)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_goes_on_with_the_epoch(make):
    iterator = make(SWATCH, (3, 4, 4), 9, batch_size=1)
    iterator.next()
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int([batch.index[0] for batch in iterator] != list(range(1, 9)))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_the_mean_image_is_computed_once_and_then_read(make, tmp_path):
    assert not first(make(SWATCH, (3, 4, 4), 3, mean_img=tmp_path / "mean.bin", scale=0.5)).any()
    assert (first(make(SWATCH + 8, (3, 4, 4), mean_img=tmp_path / "mean.bin", scale=0.5)) == 4).all()
    with pytest.raises(MXNetError, match=r"mean.bin must hold one mean image of shape \(3, 2, 2\)"):
        make(SWATCH, (3, 2, 2), mean_img=tmp_path / "mean.bin")


def test_a_bad_image_is_named_and_the_epoch_can_go_on(tmp_path):
    good = images.encode(NOISE)
    with recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
        for key, content in enumerate([good, good[:200] + b"\xff\xd9", good]):
            file.write(recordio.pack((0, key, key, 0), content))
    iterator = io.ImageRecordIter(path_imgrec=tmp_path / "a.rec", data_shape=(3, 8, 8), batch_size=1)
    iterator.next()
    with pytest.raises(MXNetError, match=r"Cannot decode the image in .*a.rec, record at byte \d+"):
        iterator.next()
    assert iterator.next().index == [2]


def test_bytes_are_not_normalized_quietly(make):
    with pytest.warns(UserWarning, match="ignores mean_r, scale"):
        assert first(make(SWATCH, (3, 4, 4), dtype="uint8", mean_r=9, scale=2))[0, 0, 0, 0] == 160


@pytest.mark.parametrize(
    "options",
    [
        {"rand_mirror_prob": 0.5},
        {"rand_pad_prob": 1, "max_pad_scale": 2, "fill_value": 0},
        {"rand_crop_prob": 1, "num_crop_sampler": 2, "min_crop_scales": (0.4, 0.7), "max_crop_aspect_ratios": 2},
        {"rand_crop_prob": 1, "min_crop_scales": 0.4, "min_crop_overlaps": 0.3, "crop_emit_mode": "overlap"},
    ],
)
def test_boxes_stay_on_their_objects(make, options):
    picture = np.zeros((60, 100, 3), np.uint8)
    picture[12:36, 10:50] = 255
    batch = make(picture, (3, 50, 50), label=BOX, kind=io.ImageDetRecordIter, batch_size=30, **options).next()
    corners = batch.label[0].asnumpy()[:, 7:]
    for image, box in zip(batch.data[0].asnumpy(), corners, strict=True):
        rows, columns = np.nonzero(image[0] > 127)
        np.testing.assert_allclose(box * 50, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1)
    assert len(np.unique(corners, axis=0)) > 1


def test_a_crop_keeps_the_share_of_the_object_that_is_asked_for(make):
    options = {"rand_crop_prob": 1, "min_crop_scales": 0.5, "min_crop_object_coverages": 0.99}
    x = first(make(RULER, (3, 50, 50), label=BOX, kind=io.ImageDetRecordIter, batch_size=30, **options))[:, 0, 0]
    assert x[:, 0].max() <= 11 and 48 <= x[:, -1].min() < 70


@pytest.mark.parametrize(
    ("name", "most", "expected"),
    [
        ("hue", 10, (85, 133)),
        ("saturation", 40, (104, 114)),
        ("illumination", 40, (74, 150)),
        ("contrast", 0.3, (77, 143)),
    ],
)
def test_colour_for_detection(make, name, most, expected):
    options = {f"max_random_{name}": most, f"random_{name}_prob": 1}
    green = first(make(SWATCH, (3, 4, 4), label=BOX, kind=io.ImageDetRecordIter, batch_size=150, **options))[:, 1, 0, 0]
    np.testing.assert_allclose((green.min(), green.max()), expected, atol=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (4, 4, 3), "label": [1, 2]}, "a.rec, record at byte 0: it has 2 labels, but label_width is 1"),
        ({"shape": (224, 224, 3)}, "data_shape must be"),
        ({"shape": (1, 4, 4), "random_h": 3}, "random_h needs colour"),
        ({"pad": "wide"}, "pad must be an integer"),
        ({"inter_method": 7}, "inter_method must be one of"),
        ({"min_random_scale": 2}, "min_random_scale .* is more than max_random_scale"),
        ({"random_resized_crop": True, "rand_crop": True}, "Leave out rand_crop"),
        ({"num_parts": 2, "part_index": 2}, "part_index must be between 0 and 1"),
        ({"num_parts": 2, "part_index": 1}, "too few for 2 parts"),
        ({"count": 0, "batch_size": 1}, "a.rec is empty"),
        ({"kind": io.ImageDetRecordIter, "label": [2, 5, 1]}, "record at byte 0: .* does not describe boxes"),
        ({"kind": io.ImageDetRecordIter, "label": BOX, "label_pad_width": 3}, "a label has 7 values"),
    ],
)
def test_mistakes_are_refused_at_the_call(make, options, message):
    with pytest.raises(MXNetError, match=message):
        make(SWATCH, **{"shape": (3, 4, 4), **options})
