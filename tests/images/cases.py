"""Calls that run on both MXNet and regluon. Run this file with a Python that has MXNet to record its answers.

Each case is seeded, and ends with a draw from Python's and NumPy's generators, which shows that it drew as often.
"""

import json
import random
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def png(pixels):
    """MXNet has no encoder."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def pixels(height, width):
    return np.random.randint(0, 256, (height, width, 3)).astype("uint8")


def photo(mx, least=4, most=16, dtype="uint8"):
    return mx.nd.array(pixels(*np.random.randint(least, most, 2)), dtype=dtype)


def boxes(count):
    corners = np.sort(np.random.uniform(0, 1, (count, 2, 2)), 1).reshape(count, 4)
    return np.column_stack([np.arange(count), corners, np.arange(count) + 7]).astype("float32")


def data_set(mx, folder, labels):
    """An image for each label: as files with a list, and as records with an index."""
    records = mx.recordio.MXIndexedRecordIO(str(folder / "all.idx"), str(folder / "all.rec"), "w")
    lines = []
    for number, label in enumerate(labels):
        content = png(pixels(*np.random.randint(5, 12, 2)))
        (folder / f"{number}.png").write_bytes(content)
        records.write_idx(10 + number, mx.recordio.pack(mx.recordio.IRHeader(0, label, number, 0), content))
        lines.append("\t".join(map(str, (10 + number, *np.atleast_1d(label), f"{number}.png"))))
    records.close()
    (folder / "all.lst").write_text("\n".join(lines) + "\n")
    return {
        "list": {"path_imglist": str(folder / "all.lst"), "path_root": str(folder)},
        "pairs": {"imglist": [[label, f"{at}.png"] for at, label in enumerate(labels)], "path_root": str(folder)},
        "records": {"path_imgrec": str(folder / "all.rec")},
        "indexed": {"path_imgrec": str(folder / "all.rec"), "path_imgidx": str(folder / "all.idx")},
    }


def epochs(iterator, count):
    yield str((iterator.provide_data, iterator.provide_label, iterator.num_image))
    for epoch in range(count):
        for batch in iterator:
            yield from (batch.data[0], batch.label[0], batch.pad)
        iterator.hard_reset() if epoch == 2 else iterator.reset()


@case
def decoding(mx, folder):
    for path in sorted((HERE / "fixtures").iterdir()):
        if path.suffix != ".lst" and path.stem != "cmyk":
            yield mx.image.imread(str(path))
    for name in ("rgb.jpg", "grey.png", "16-bit.png"):
        content = (HERE / "fixtures" / name).read_bytes()
        yield mx.image.imdecode(content, flag=0)
        yield mx.image.imdecode(np.frombuffer(content, "uint8"), 1, False)


@case
def decoding_to_grey(mx, folder):
    for name in ("rgb.png", "rgba.png", "palette.png", "rgb.bmp"):
        yield mx.image.imread(str(HERE / "fixtures" / name), 0)


@case
def decoding_cmyk(mx, folder):
    for flag in (0, 1):
        yield mx.image.imread(str(HERE / "fixtures" / "cmyk.jpg"), flag)


@case
def crops(mx, folder):
    for interp in (0, 1, 2, 3, 4, 9, 10):
        size = tuple(np.random.randint(3, 9, 2).tolist())
        yield mx.image.resize_short(photo(mx), size[0], interp)
        yield mx.image.fixed_crop(photo(mx), 1, 0, 3, 4, size, interp)
        yield from mx.image.random_crop(photo(mx), size, interp)
        yield from mx.image.center_crop(photo(mx), size, interp)
        yield from mx.image.random_size_crop(photo(mx), size, 0.3, (0.5, 2), interp)
    yield from mx.image.random_size_crop(photo(mx), (3, 3), (0.9, 1), (20, 30))
    yield mx.image.fixed_crop(photo(mx, 5, 6), 3, 2, 9, 9)


@case
def rotations(mx, folder):
    for zoom in ((False, False), (True, False), (False, True)):
        batch = mx.nd.array(np.random.uniform(0, 1, (4, 1, *np.random.randint(3, 8, 2))))
        yield mx.image.imrotate(batch, mx.nd.array([-20, 90, 135, 260]), *zoom)
        yield mx.image.imrotate(batch[0], 33, *zoom)
        yield mx.image.random_rotate(batch, (-180, 180), *zoom)
        yield mx.image.random_rotate(batch[1], (-180, 180), *zoom)


@case
def augmenters(mx, folder):
    jitter = {"brightness": 0.3, "contrast": 0.4, "saturation": 0.5, "hue": 0.6, "pca_noise": 0.1, "rand_gray": 0.3}
    for options in (
        {},
        {"resize": 7, "rand_crop": True, "rand_mirror": True, "mean": np.array([1, 2, 3]), "inter_method": 10},
        {"rand_crop": True, "rand_resize": True, "mean": True, "std": True, **jitter},
    ):
        steps = mx.image.SequentialAug(mx.image.CreateAugmenter((3, 4, 5), **options))
        yield json.dumps(steps.dumps())
        for _ in range(4):
            yield steps(photo(mx))


@case
def detection_augmenters(mx, folder):
    jitter = {"brightness": 0.3, "hue": 0.6, "pca_noise": 0.1, "rand_gray": 0.3, "mean": True, "std": True}
    for options in (
        {"rand_crop": 1, "min_object_covered": [0.1, 0.5, 0.9], "min_eject_coverage": 0.6},
        {"rand_crop": 1, "aspect_ratio_range": (0.3, 3), "area_range": (0.2, 0.5), "max_attempts": 5},
        {"rand_pad": 1, "aspect_ratio_range": (0.5, 2), "pad_val": (1, 2, 3)},
        {"resize": 20, "rand_crop": 0.5, "rand_pad": 0.5, "rand_mirror": True, **jitter},
    ):
        steps = mx.image.CreateDetAugmenter((3, 2, 3), **options)
        yield json.dumps([step.dumps() for step in steps])
        for _ in range(8):
            sample = photo(mx, 8, 60), boxes(np.random.randint(1, 5))
            for step in steps:
                sample = step(*sample)
            yield from sample


@case
def iterators(mx, folder):
    for name, source in data_set(mx, folder, [number + 0.5 for number in range(7)]).items():
        for last in ("pad", "discard", "roll_over"):
            options = {"shuffle": name != "records", "last_batch_handle": last, "rand_crop": True}
            yield from epochs(mx.image.ImageIter(3, (3, 1, 2), **source, **options), 4)
        yield from epochs(mx.image.ImageIter(9, (3, 1, 1), **source), 2)
    for source in data_set(mx, folder, [[number, -number] for number in range(7)]).values():
        parts = {"num_parts": 2, "part_index": 1} if len(source) > 1 else {}
        yield from epochs(mx.image.ImageIter(2, (3, 1, 1), 2, **source, **parts, label_name="y"), 1)


@case
def detection_iterators(mx, folder):
    labels = [[3, 6, 9, *boxes(1 + number % 3).ravel().tolist()] for number in range(5)]
    for name, source in data_set(mx, folder, labels).items():
        options = {"shuffle": name != "records", "rand_crop": 0.7, "rand_pad": 0.5, "rand_mirror": True}
        iterator = mx.image.ImageDetIter(2, (3, 2, 2), **source, **options)
        yield from epochs(iterator, 1)
        iterator.reshape(label_shape=(4, 6))
        yield from epochs(iterator, 1)


@case
def transforms(mx, folder):
    T = mx.gluon.data.vision.transforms
    for steps in (
        [T.Resize(6, keep_ratio=True), T.CenterCrop((5, 4)), T.ToTensor(), T.Normalize((0.1, 0.2, 0.3), 0.5)],
        [T.RandomResizedCrop((4, 3), (0.3, 1), interpolation=10), T.RandomApply(T.Resize((2, 3), interpolation=0))],
        [T.CropResize(1, 0, 3, 4), T.CropResize(0, 1, 2, 3, 4, 2), T.CenterCrop(5), T.Cast("float64")],
        [T.Resize((5, 4)), T.ToTensor(), T.Rotate(20, zoom_in=True), T.RandomRotation((-9, 9), False, True, 0.6)],
    ):
        pipeline = T.Compose(steps)
        for _ in range(4):
            yield pipeline(photo(mx))


def observe(mx, name, seed=0):
    """A case's results, as text or as (dtype, shape, values)."""
    random.seed(seed)
    np.random.seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        results = [x.asnumpy() if hasattr(x, "asnumpy") else x for x in CASES[name](mx, Path(folder))]
    return [
        x if isinstance(x, str) else [x.dtype.name, list(x.shape), x.astype(float).round(5).ravel().tolist()]
        for x in (x if isinstance(x, str) else np.asarray(x) for x in results)
    ] + [f"then {random.random()} and {np.random.random()}"]


def recorded():
    return json.loads(zlib.decompress((HERE / "golden.json.z").read_bytes()))


if __name__ == "__main__":
    sys.path.pop(0)
    import mxnet

    answers = {name: observe(mxnet, name) for name in CASES}
    (HERE / "golden.json.z").write_bytes(zlib.compress(json.dumps(answers).encode(), 9))
