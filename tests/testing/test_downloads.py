import bz2
import functools
import gzip
import http.server
import struct
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon import test_utils as tu


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder and its URL. Every default address leads there too, and the current folder is empty."""
    folder = tmp_path / "served"
    for place in (folder, tmp_path / "work"):
        place.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.chdir(tmp_path / "work")
        monkeypatch.setattr(tu._downloads, "_SERVER", url)
        for name, value in {"MXNET_GLUON_REPO": url, "MXNET_HOME": tmp_path / "home", "no_proxy": "*"}.items():
            monkeypatch.setenv(name, str(value))
        yield folder, url
        server.shutdown()


def test_a_file_is_fetched_once_unless_overwritten(served):
    folder, url = served
    (folder / "a.txt").write_text("first")
    assert (tu.download(url + "a.txt"), Path(tu.download(url + "a.txt", "b", "sub"))) == ("a.txt", Path("sub/b"))
    (folder / "a.txt").write_text("second")
    assert Path(tu.download(url + "a.txt")).read_text() == "first"
    assert Path(tu.download(url + "a.txt", overwrite=True)).read_text() == "second"


def test_a_model_lands_as_epoch_0(served):
    (place := served[0] / "models/imagenet/inception-bn").mkdir(parents=True)
    (place / "Inception-BN-symbol.json").write_text("graph")
    (place / "Inception-BN-0126.params").write_text("weights")
    prefix, epoch = tu.download_model("imagenet1k-inception-bn", "models")
    assert [Path(prefix + end).read_text() for end in ("-symbol.json", f"-{epoch:04}.params")] == ["graph", "weights"]
    assert tu.download_model("unknown") == (None, 0)


def test_archives_are_unpacked_whole_and_inside_their_folder(served):
    folder, url = served
    for name, members in {"good.zip": ["set/", "set/a"], "bad.zip": ["fine", "../outside"]}.items():
        with zipfile.ZipFile(folder / name, "w") as archive:
            for member in members:
                archive.writestr(member, "text")
    (folder / "good.bz2").write_bytes(packed := bz2.compress(b"text"))
    (folder / "bad.bz2").write_bytes(packed[:-5])
    tu.get_zip_data("d", url + "good.zip", "set")
    tu.get_bz2_data("d", "plain", url + "good.bz2", "plain.bz2")
    assert Path("d/set/a").read_text() == Path("d/plain").read_text() == "text"
    with pytest.raises(mx.MXNetError, match="outside d"):
        tu.get_zip_data("d", url + "bad.zip", "fine")
    with pytest.raises(mx.MXNetError, match="Cannot unpack"):
        tu.get_bz2_data("d", "cut", url + "bad.bz2", "bad.bz2")
    assert {path.name for path in Path().rglob("*")} == {"d", "set", "a", "plain", "good.zip", "bad.zip", "bad.bz2"}


@pytest.mark.parametrize("place", [".", "../home/datasets/mnist"])
def test_mnist_is_read_from_where_mxnet_left_it(served, place):
    with pytest.raises(mx.MXNetError, match=r"Put train-images-idx3-ubyte\.gz into"):
        tu.get_mnist()
    Path(place).mkdir(parents=True, exist_ok=True)
    for part in ("train", "t10k"):
        images, labels = struct.pack(">4I", 2051, 2, 28, 28) + bytes([51]) * 1568, struct.pack(">2I2B", 2049, 2, 1, 2)
        Path(place, f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        Path(place, f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    mnist = tu.get_mnist()
    close(mnist["train_data"], np.full((2, 1, 28, 28), 0.2))
    assert (mnist["test_data"].dtype, mnist["test_label"].dtype, mnist["test_label"].tolist()) == ("f4", "i1", [1, 2])
    for shape in [(784,), (1, 28, 28)]:
        train, test = tu.get_mnist_iterator(2, shape)
        assert next(train).data[0].shape == (2, *shape) and sorted(next(test).label[0].asnumpy()) == [1, 2]
    assert Path("data/t10k-images-idx3-ubyte").read_bytes() == images
