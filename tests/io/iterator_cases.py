"""Readings of the files in fixtures/ that have one right answer. MXNet records them:

$MXNET_PYTHON tests/io/iterator_cases.py
"""

from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures"
GOLDEN = FIXTURES / "mxnet-1.9.1.npz"
PHOTOS, BOXES = (str(FIXTURES / f"regluon-0.1.0-{name}") for name in ("photos", "boxes"))
RAW = [b"", b"abc", b"\n#\xd7\xce" * 2 + b"x\n#\xd7\xce", b"abcd\n#\xd7\xceefg"]
MEANS = {"mean_r": 120.6, "mean_g": 110.2, "mean_b": -3}


def images(tolerance=0, kind="ImageRecordIter", stem=PHOTOS, **options):
    return kind, tolerance, {"path_imgrec": stem + ".rec", "data_shape": (3, 8, 10), "batch_size": 2, **options}


def boxes(**options):
    return images(1, "ImageDetRecordIter", BOXES, **options)


def table(**options):
    return "CSVIter", 0, {"data_csv": str(FIXTURES / "table.csv"), "data_shape": (2, 1), "batch_size": 3, **options}


def digits(**options):
    names = {"image": str(FIXTURES / "images-idx3-ubyte"), "label": str(FIXTURES / "labels-idx1-ubyte")}
    return "MNISTIter", 0, {**names, "shuffle": False, "batch_size": 2, **options}


CASES = {
    "centre": images(),
    "grey": images(1, data_shape=(1, 8, 10)),
    "normalized": images(1e-4, mirror=True, std_r=2, std_b=5, scale=0.5, **MEANS),
    "part": images(path_imgidx=PHOTOS + ".idx", num_parts=2, part_index=1),
    "listed_labels": images(path_imglist=PHOTOS + ".lst", label_width=2),
    "padded": images(pad=3, fill_value=9, data_shape=(3, 22, 20)),
    "enlarged": images(2, data_shape=(3, 25, 31)),
    **{f"resized_{method}": images(1, resize=11, inter_method=method) for method in (0, 1, 2, 3, 4, 9)},
    "square": images(1, min_crop_size=13, max_crop_size=13),
    "rotated": images(1, rotate=30),
    "listed_angle": images(1, rotate_list="90,90"),
    "scaled": images(1, min_random_scale=1.5, max_random_scale=1.5, min_aspect_ratio=2, max_aspect_ratio=2),
    "bounded": images(1, min_random_scale=2, max_random_scale=2, max_img_size=12, pad=1, data_shape=(3, 14, 14)),
    "bytes": images(kind="ImageRecordUInt8Iter", mirror=True),
    "signed_bytes": images(kind="ImageRecordInt8Iter", **MEANS),
    "older": images(kind="ImageRecordIter_v1"),
    "boxes": boxes(),
    "boxes_mirrored": boxes(rand_mirror_prob=1, label_pad_width=15, label_pad_value=-2),
    "boxes_fitted": boxes(resize_mode="fit", **MEANS),
    "boxes_shrunk": boxes(resize_mode="shrink", data_shape=(3, 22, 26)),
    "table": table(),
    "table_with_labels": table(label_csv=str(FIXTURES / "table.csv"), label_shape=(2,), dtype="int32"),
    "digits": digits(),
    "flat_part": digits(flat=True, num_parts=2, part_index=1),
}


def observe(mx, name):
    """Two epochs, since the second begins where the first left off."""
    kind, _, options = CASES[name]
    iterator, found = getattr(mx.io, kind)(**options), []
    for _ in range(2):
        found += [(batch.data[0].asnumpy(), batch.label[0].asnumpy(), batch.pad) for batch in iterator]
        iterator.reset()
    return dict(
        zip((f"{name}.data", f"{name}.label", f"{name}.pad"), map(np.array, zip(*found, strict=True)), strict=True)
    )


def write_raw(mx, stem):
    file = mx.recordio.MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w")
    for key, record in enumerate(RAW):
        file.write_idx(9 - key, mx.recordio.pack((0, [key, 0.5] if key % 2 else key, key, 7), record))
    file.close()


if __name__ == "__main__":
    import mxnet

    write_raw(mxnet, str(FIXTURES / "mxnet-1.9.1"))
    np.savez_compressed(GOLDEN, **{key: value for name in CASES for key, value in observe(mxnet, name).items()})
