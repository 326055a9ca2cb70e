import io
import os

import numpy as np
import pytest
from PIL import Image

import regluon as mx
from regluon.gluon.data import DataLoader, vision

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 4, 3), "uint8")


def png():
    Image.fromarray(PIXELS).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def folder(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(png())
    return root


def test_classes_are_the_sorted_folders_without_litter(tmp_path):
    litter = ".DS_Store", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "b/Thumbs.db", "b/._2.JPG"
    (folder(tmp_path, "b/2.JPG", "b/1.jpeg", "B/1.png", *litter) / "a").mkdir()
    dataset = vision.ImageFolderDataset(tmp_path)
    assert dataset.synsets == ["B", "a", "b"]
    assert dataset.items == [(str(tmp_path / name), y) for name, y in [("B/1.png", 0), ("b/1.jpeg", 2), ("b/2.JPG", 2)]]
    ((images, labels),) = DataLoader(dataset, 3, num_workers=1)
    np.testing.assert_array_equal(images.asnumpy(), [PIXELS] * 3, strict=True)
    assert labels.asnumpy().tolist() == [0, 2, 2]
    assert vision.ImageFolderDataset(tmp_path, 0, lambda x, y: (x.shape, y))[2] == ((2, 4, 1), 2)


def test_strays_get_one_warning(tmp_path):
    with pytest.warns(UserWarning, match="Ignoring .*2.txt.*d.png and 1 more") as caught:
        dataset = vision.ImageFolderDataset(folder(tmp_path, "x.png", "a/1.png", "a/2.txt", "a/3.txt", "a/d.png/1.png"))
    assert (len(caught), len(dataset)) == (1, 1)


def test_folders_without_good_images(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        vision.ImageFolderDataset(tmp_path / "nowhere")
    with pytest.warns(UserWarning, match="no images"):
        vision.ImageFolderDataset(tmp_path)
    os.truncate(folder(tmp_path, "a/broken.png") / "a/broken.png", 50)
    with pytest.raises(mx.MXNetError, match="broken.png"):
        list(DataLoader(vision.ImageFolderDataset(tmp_path), 1, num_workers=1))


def test_image_records(tmp_path):
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for key, label, content in [(5, 3, png()), (2, [1, 2], png()), (7, 0, b"no image")]:
            file.write_idx(key, mx.recordio.pack((0, label, key, 0), content))
    dataset = vision.ImageRecordDataset(tmp_path / "a.rec")
    np.testing.assert_array_equal(dataset[0][0].asnumpy(), PIXELS, strict=True)
    assert (type(dataset[0][1]), dataset[0][1], dataset[1][1].tolist()) == (float, 3, [1, 2])
    assert vision.ImageRecordDataset(tmp_path / "a.rec", 0, lambda x, y: (x.shape, y))[0] == ((2, 4, 1), 3)
    with pytest.raises(mx.MXNetError, match="record 2 of .*a.rec"):
        dataset[2]
