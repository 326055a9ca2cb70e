"""Image files, lists and folders, as people save them."""

import io
import os
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import regluon as mx
from images.cases import HERE
from regluon._formats import image_lists, images
from regluon._formats.image_lists import Entry

FIXTURES = HERE / "fixtures"
PIXELS = np.random.RandomState(0).randint(0, 256, (5, 7, 4)).astype("uint8")
RGB = PIXELS[:, :, :3]


@pytest.mark.parametrize(
    ("ending", "pixels"),
    [
        *((ending, RGB) for ending in (".png", ".BMP", "tif", ".ppm")),
        (".png", PIXELS),
        (".png", PIXELS[:, :, :1]),
        (".png", PIXELS[:, :, :1].astype("uint16") * 255),
    ],
)
def test_lossless_formats_keep_everything(ending, pixels):
    decoded = images.decode(images.encode(pixels, ending, from_rgb=False), images.UNCHANGED, to_rgb=False)
    np.testing.assert_array_equal(decoded, pixels, strict=True)


def test_encoding_puts_red_first_rounds_and_follows_quality():
    content = images.encode(np.array([[[-4, 1.6, 300]]]), ".png", from_rgb=False)
    assert Image.open(io.BytesIO(content)).getpixel((0, 0)) == (255, 2, 0)
    assert len(images.encode(RGB, quality=10)) < len(images.encode(RGB, quality=95))


@pytest.mark.parametrize("kind", ["GIF", "WEBP"])
def test_formats_that_mxnet_could_not_read(kind):
    Image.open(FIXTURES / "palette.png").save(file := io.BytesIO(), kind, lossless=True)
    np.testing.assert_array_equal(mx.image.imdecode(file.getvalue()), mx.image.imread(FIXTURES / "palette.png"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_obeyed_where_mxnet_obeyed_it(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(file := io.BytesIO(), "JPEG", exif=exif)
    np.testing.assert_array_equal(images.decode(file.getvalue()), Image.open(file))
    upright = ImageOps.exif_transpose(Image.open(file))
    np.testing.assert_array_equal(images.decode(file.getvalue(), upright=True), upright)
    from_camera = file.getvalue()[:2] + file.getvalue()[20:]  # without the JFIF segment
    np.testing.assert_array_equal(mx.image.imdecode(from_camera).asnumpy(), upright)
    record = mx.recordio.pack(mx.recordio.IRHeader(0, 0, 0, 0), file.getvalue())
    np.testing.assert_array_equal(mx.recordio.unpack_img(record, 1)[1][..., ::-1], upright)


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    ("kind", "content", "is_sound"),
    [
        (b"tEXt", b"Comment\0edited", False),
        (b"iCCP", b"sRGB\0\7garbage", True),
        (b"tRNS", b"\0", True),
        (b"tRNS", bytes(6), False),
        (b"pHYs", b"\0", True),
        (b"zTXt", b"History\0\0" + zlib.compress(b" " * 2_000_000), True),
    ],
)
def test_a_png_is_read_in_spite_of_its_metadata(place, kind, content, is_sound):
    chunk = len(content).to_bytes(4) + kind + content + (zlib.crc32(kind + content) if is_sound else 1).to_bytes(4)
    png = images.encode(RGB, ".png")
    np.testing.assert_array_equal(images.decode(png[:place] + chunk + png[place:]), RGB)


@pytest.mark.parametrize("segment", [b"\xe0JFIF", b"\xe2ICC_PROFILE\0", b"\xeeAdobe", b"\xedPhotoshop 3.0\x008BIM\4\4"])
def test_a_jpeg_is_read_in_spite_of_a_short_segment(segment):
    jpeg = images.encode(RGB)
    spoilt = jpeg[:2] + b"\xff" + segment[:1] + (len(segment) + 1).to_bytes(2) + segment[1:] + jpeg[2:]
    np.testing.assert_array_equal(images.decode(spoilt), images.decode(jpeg))


def test_a_jpeg_that_is_cut_short_is_read_with_a_warning(tmp_path):
    whole = (FIXTURES / "rgb.jpg").read_bytes()
    expected = mx.image.imdecode(whole + b"trailing bytes").asnumpy()
    (tmp_path / "short.jpg").write_bytes(whole[:-2])
    with pytest.warns(UserWarning, match="short.jpg, a JPEG that is cut short"):
        np.testing.assert_array_equal(mx.image.imread(tmp_path / "short.jpg"), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["rgb.jpg", "progressive.jpg", "palette.png", "rgb.bmp", "rgb.tif"])
def test_any_damage_gives_pixels_or_an_error_that_names_the_file(name):
    whole, refused = (FIXTURES / name).read_bytes(), 0
    for at in range(0, len(whole), 7):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :]):
            try:
                assert images.decode(content, name=name).shape[2] == 3
            except mx.MXNetError as error:
                assert name in str(error)
                refused += 1
    assert refused > 10


def test_too_many_pixels(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(mx.MXNetError, match="MAX_IMAGE_PIXELS"):
        mx.image.imread(FIXTURES / "rgb.jpg")


def test_decoding_into_an_array():
    content, out = images.encode(RGB, ".png"), mx.nd.zeros(RGB.shape, dtype="uint8")
    assert mx.image.imdecode(mx.nd.array(list(content), dtype="uint8"), out=out) is out
    np.testing.assert_array_equal(out, RGB)
    np.testing.assert_array_equal(mx.nd._internal._cvimdecode(content, to_rgb=0), RGB[:, :, ::-1])
    batch = mx.nd.zeros((2, 3, 2, 4))
    mx.nd.imdecode(content, clip_rect=(1, 3, 5, 5), out=batch, index=1, mean=mx.nd.ones((3, 2, 4)))
    np.testing.assert_array_equal(batch, [np.zeros((3, 2, 4)), RGB[3:, 1:5, ::-1].transpose(2, 0, 1) - 1.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.image.imread(FIXTURES / "absent.png"), "absent.png: No such file"),
        (lambda: mx.image.imread(FIXTURES / "rgb.png", -1), r"0 \(grey\) or 1"),
        (lambda: mx.sym._internal._cvimread("cat.jpg"), "inside a graph"),
        (lambda: mx.image.imdecode(b""), "it is empty"),
        (lambda: mx.image.imdecode(b"<!DOCTYPE html>"), "a web page"),
        (lambda: mx.image.imdecode("cat.jpg"), "use mx.image.imread"),
        (lambda: mx.nd.imdecode(images.encode(RGB), (0, 0, 8, 1)), "not inside the image of 7 by 5"),
        (lambda: images.encode(RGB, ".eps"), "Use one of .jpg"),
        (lambda: images.encode(np.zeros((3, 8, 8))), r"shape \(3, 8, 8\)"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()


ENTRIES = [Entry(0, (1,), "cat/a b.JPG", 1), Entry(7, (0.5, 1e-7, -3), "dög/b.png", 2)]
LISTING = (FIXTURES / "regluon-0.1.0.lst").read_text("utf-8")


def test_a_list_is_written_without_losing_digits(tmp_path):
    image_lists.write(tmp_path / "new.lst", ENTRIES)
    assert (tmp_path / "new.lst").read_text("utf-8") == LISTING
    with pytest.raises(mx.MXNetError, match="Rename the file"):
        image_lists.write(tmp_path / "new.lst", [Entry(0, (1,), "a\tb.png")])
    assert image_lists.read(tmp_path / "new.lst") == ENTRIES


@pytest.mark.parametrize(
    "content",
    [
        LISTING.encode(),
        LISTING.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n \r\n",
        LISTING.replace("\n", "\r").encode(),
        LISTING.replace("\n", "\r\r\n").encode("utf-16"),
        LISTING.replace("JPG\n", "JPG\t\t\n").rstrip().encode(),
        LISTING.replace("cat/a b.JPG", '"cat/a b.JPG"').replace("7\t0", "7.0\t 0").encode(),
    ],
)
def test_lists_as_they_are_saved(tmp_path, content):
    (tmp_path / "a.lst").write_bytes(content)
    assert image_lists.read(tmp_path / "a.lst") == ENTRIES


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"id\tlabel\tpath", "index 'id' is not a whole number"),
        (b"1 2 a.png", "no tabs"),
        (b"1\ta.png", "only two fields"),
        (b"1\t0,5\ta.png", "decimals with a point"),
        (b"1\t\ta.png", "label '' is not a number"),
        (b"1\t1_0\ta.png", "label '1_0' is not a number"),
        (b"1\t2\tcaf\xe9.png", "not UTF-8"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "a.lst").write_bytes(b"0\t1\ta.png\r\n\r\n" + line)
    with pytest.raises(mx.MXNetError, match=f"a.lst, line 3: .*{message}"):
        image_lists.read(tmp_path / "a.lst")


def test_a_folder_of_classes(tmp_path):
    litter = [".DS_Store", "dog/Thumbs.db", "dog/._b.png", "__MACOSX/x.png", ".ipynb_checkpoints/x.png"]
    for name in ["dog/b.png", "dog/notes.txt", "cat/B.JPG", "cat/A.jpeg", "cat/more.png/c.png", "README", *litter]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    classes, items, strays = image_lists.scan(tmp_path)
    assert classes == ["cat", "dog"]
    assert [(os.path.basename(path), label) for path, label in items] == [("A.jpeg", 0), ("B.JPG", 0), ("b.png", 1)]
    assert [os.path.basename(path) for path in strays] == ["README", "more.png", "notes.txt"]
