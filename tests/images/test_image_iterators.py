"""ImageIter and ImageDetIter on untidy data, and as base classes."""

import numpy as np
import pytest

import regluon as mx
from images.cases import data_set, png

SHAPE = (3, 4, 4)
BOX = [2, 5, 1, 0.25, 0.25, 0.75, 0.75]


@pytest.fixture
def listed(tmp_path):
    """Makes an iterator's arguments from a list's text. Every pixel of `sub/N.png` is N."""
    (tmp_path / "sub").mkdir()
    for number in range(3):
        (tmp_path / "sub" / f"{number}.png").write_bytes(png(np.full((4, 4, 3), number, "uint8")))
    (tmp_path / "sub" / "bad.png").write_bytes(b"<html>")

    def arguments(text="0\t5\tsub/0.png\n1\t6\tsub/1.png\n2\t7\tsub/2.png\n"):
        (tmp_path / "a.lst").write_text(text)
        return {"path_imglist": tmp_path / "a.lst", "path_root": tmp_path}

    return arguments


def contents(iterator):
    return [(b.data[0][:, 0, 0, 0].asnumpy().tolist(), b.label[0].asnumpy().tolist(), b.pad) for b in iterator]


def detector(listed, *labels, **options):
    lines = ["\t".join(map(str, (at, *label, "sub/1.png"))) for at, label in enumerate(labels)]
    return mx.image.ImageDetIter(len(labels), SHAPE, **listed("\n".join(lines)), **options)


def test_joined_lists_and_backslashes(listed):
    iterator = mx.image.ImageIter(3, SHAPE, **listed("0\t5\tsub\\0.png\n0\t6\tsub/1.png\n0\t5\tsub\\0.png"))
    assert contents(iterator) == [([0, 1, 0], [5, 6, 5], 0)]


def test_a_batch_much_larger_than_the_data_is_filled(listed):
    iterator = mx.image.ImageIter(8, SHAPE, **listed())
    assert contents(iterator) == [([0, 1, 2, 0, 1, 2, 0, 1], [5, 6, 7, 5, 6, 7, 5, 6], 5)]
    assert contents(iterator) == []


def test_rolled_over_images_wait_for_the_next_epoch(listed):
    iterator = mx.image.ImageIter(2, SHAPE, **listed(), last_batch_handle="roll_over")
    assert (contents(iterator), contents(iterator)) == ([([0, 1], [5, 6], 0)], [])
    iterator.reset()
    assert contents(iterator) == [([2, 0], [7, 5], 1), ([1, 2], [6, 7], 0)]


def test_a_subclass_may_replace_each_step(listed):
    class Grey(mx.image.ImageIter):
        def check_data_shape(self, data_shape):
            pass

        def imdecode(self, s):
            return mx.image.imdecode(s, flag=0)

        def check_valid_image(self, data):
            if data.max() == 1:
                raise RuntimeError("unwanted")

        def postprocess_data(self, datum):
            return super().postprocess_data(datum) * 10

    assert contents(Grey(2, (1, 4, 4), **listed())) == [([0, 20], [5, 7], 0)]


def test_a_list_relabels_indexed_records(tmp_path):
    sources = data_set(mx, tmp_path, [1, 2])
    listing = tmp_path / "new.lst"
    listing.write_text("11\t8\tx\n10\t9\ty\n")
    assert contents(mx.image.ImageIter(2, SHAPE, **sources["indexed"], path_imglist=listing))[0][1] == [9, 8]
    with pytest.warns(UserWarning, match="also give path_imgidx"):
        assert contents(mx.image.ImageIter(2, SHAPE, **sources["records"], path_imglist=listing))[0][1] == [1, 2]
    for text, message in (("10\t8\tx", "no label for record 11"), ("10\t8\tx\n10\t9\ty", "also on line 1")):
        listing.write_text(text)
        with pytest.raises(mx.MXNetError, match=message):
            mx.image.ImageIter(2, SHAPE, **sources["indexed"], path_imglist=listing)
    with pytest.raises(AssertionError, match="need path_imgidx"):
        mx.image.ImageIter(2, SHAPE, **sources["records"], shuffle=True)


def test_options_beside_aug_list_are_not_dropped_quietly(listed):
    with pytest.warns(UserWarning, match="ignores rand_mirror"):
        mx.image.ImageIter(1, SHAPE, **listed(), aug_list=[], rand_mirror=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n0\t5\tsub/9.png", {}, r"No such file.*a.lst, line 2\); path_root is"),
        ("0\t5\tsub/bad.png", {}, r"decode sub/bad.png \(.*a.lst, line 1\): it is a web page"),
        ("0\t5\t6\tsub/0.png", {}, "line 1. has 2 labels, but label_width is 1"),
        ("0\t5\tsub/0.png", {"label_width": 2}, "has 1 labels, but label_width is 2"),
        ("0\t5\tsub/0.png", {"aug_list": [mx.image.ResizeAug(5)]}, r"\(3, 5, 5\) after the augmenters"),
        ("0\t5\tsub/0.png", {"shufle": True}, "Did you mean 'shuffle'"),
        ("0\t5\tsub/0.png", {"num_parts": 2, "part_index": 2}, "below num_parts"),
        ("", {}, "lists no images"),
        ("", {"path_imglist": None}, "needs images"),
        ("", {"path_imglist": None, "imglist": [["a.png", 1]]}, r"Item 1 of imglist must be \[label, path\]"),
    ],
)
def test_errors(listed, text, options, message):
    with pytest.raises(mx.MXNetError, match=message):
        next(mx.image.ImageIter(1, SHAPE, **{**listed(text), **options}))


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ([1], "has only 1 numbers"),
        ([*BOX, 3], "has 6 numbers for objects of 5 each"),
        ([0, 0, *BOX[2:]], "begins with 0 and 0"),
        ([2, 5, 1, 0.5, 0.5, 0.1, 0.1], "has no box"),
        ([2, 6, *BOX[2:], 1], "has 6 numbers per object"),
    ],
)
def test_a_bad_detection_label_is_named(listed, label, message):
    with pytest.raises(RuntimeError, match=rf"a.lst, line 2\) {message}"):
        detector(listed, BOX, label)


def test_label_shapes_are_synchronized_and_images_reshaped(listed):
    small, large = detector(listed, BOX), detector(listed, BOX + BOX[2:])
    assert large.sync_label_shape(small) is small
    small.reshape((3, 2, 5))
    batch = next(small)
    assert batch.data[0].shape == small.provide_data[0][1] == (1, 3, 2, 5)
    assert batch.label[0].asnumpy().tolist() == [[BOX[2:], [-1] * 5]]
    with pytest.raises(ValueError, match="at least 2 objects"):
        small.reshape(label_shape=(1, 5))


def test_boxes_are_drawn_on_the_restored_image(listed):
    iterator = detector(listed, BOX, mean=True, std=True)
    iterator.reshape((3, 8, 8))
    expected = np.ones((8, 8, 3), "uint8")
    expected[2:7, 2:7], expected[3:6, 3:6] = (9, 8, 7), 1
    np.testing.assert_array_equal(list(iterator.draw_next((9, 8, 7), 1, True, True)), [expected])
