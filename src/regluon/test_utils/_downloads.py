"""The files that MXNet's examples and tutorials fetch. What is already there is used."""

from __future__ import annotations

import bz2
import os
import shutil
import struct
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import io
from .._core.errors import FormatError
from .._formats.files import Path, reading, writing
from ..gluon import _download
from ..gluon._published_files import DAMAGE
from ..gluon.data.vision import MNIST

_SERVER = "http://data.mxnet.io/"
_MNIST_PARTS = {"train": "train", "test": "t10k"}
_MODELS = {
    "imagenet1k-inception-bn": "imagenet/inception-bn/Inception-BN",
    **{f"imagenet1k-resnet-{n}": f"imagenet/resnet/{n}-layers/resnet-{n}" for n in (18, 34, 50, 101, 152)},
    **{f"imagenet1k-resnext-{n}": f"imagenet/resnext/{n}-layers/resnext-{n}" for n in (50, 101)},
    "imagenet1k-resnext-101-64x4d": "imagenet/resnext/101-layers/resnext-101-64x4d",
    "imagenet11k-resnet-152": "imagenet-11k/resnet-152/resnet-152",
    **{f"imagenet11k-place365ch-resnet-{n}": f"imagenet-11k-place365-ch/resnet-{n}" for n in (50, 152)},
}


def download(
    url: str, fname: Path | None = None, dirname: Path | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    """Fetch a file, by default under its own name into the current folder, and return its path."""
    path = os.path.join(dirname or "", url.rpartition("/")[2] if fname is None else fname)
    return _download.download(url, path, overwrite, retries=retries)


def download_model(
    model_name: str, dst_dir: Path = "./", meta_info: Mapping[str, Mapping[str, str]] | None = None
) -> tuple[str | None, int]:
    """Fetch a checkpoint, and return its prefix and epoch; or (None, 0) if the name is unknown.

    `meta_info` maps names to the URLs of their "symbol" and their "params", in place of MXNet's ImageNet models.
    """
    if meta_info is None:
        meta_info = {
            name: {
                "symbol": f"{_SERVER}models/{stem}-symbol.json",
                "params": f"{_SERVER}models/{stem}-{126 if 'inception' in name else 0:04}.params",
            }
            for name, stem in _MODELS.items()
        }
    if model_name not in meta_info:
        return None, 0
    prefix = os.path.join(dst_dir, model_name)
    for kind, ending in (("symbol", "-symbol.json"), ("params", "-0000.params")):
        download(meta_info[model_name][kind], prefix + ending)
    return prefix, 0


def _damaged(archive: str, error: Exception) -> FormatError:
    return FormatError(f"Cannot unpack {archive} ({error}). Delete it to download it again.")


def _unzip(archive: str, folder: Path) -> None:
    root = os.path.realpath(folder)
    try:
        with reading(archive) as file, zipfile.ZipFile(file) as packed:
            targets = {entry: os.path.realpath(os.path.join(root, entry.filename)) for entry in packed.infolist()}
            for entry, target in targets.items():
                if not (target + os.sep).startswith(os.path.join(root, "")):
                    raise FormatError(f"{archive} holds {entry.filename!r}, which would land outside {folder}.")
            if broken := packed.testzip():  # before any file is there, which would count as done
                raise zipfile.BadZipFile(f"{broken} is damaged")
            for entry, target in targets.items():
                _download.make_folder(target if entry.is_dir() else os.path.dirname(target))
                if not entry.is_dir():
                    with packed.open(entry) as content, writing(target) as copy:
                        shutil.copyfileobj(content, copy)
    except DAMAGE as error:
        raise _damaged(archive, error) from None


def _unzip_unless_there(folder: Path, url: str, names: Sequence[str]) -> None:
    if not all(os.path.exists(os.path.join(folder, name)) for name in names):
        _unzip(download(url, dirname=folder), folder)


def get_zip_data(data_dir: Path, url: str, data_origin_name: str) -> None:
    """Fetch a zip archive and unpack it into `data_dir`, unless `data_origin_name` is there."""
    _unzip_unless_there(data_dir, url, [data_origin_name])


def get_bz2_data(data_dir: Path, data_name: str, url: str, data_origin_name: str) -> None:
    """Fetch a bzip2 file as `data_origin_name`, and replace it by its content as `data_name`, unless that is there."""
    target = os.path.join(data_dir, data_name)
    if os.path.exists(target):
        return
    archive = download(url, data_origin_name, data_dir)
    with reading(archive) as file, bz2.open(file) as content, writing(target) as copy:
        while True:
            try:
                chunk = content.read(1 << 20)
            except (OSError, EOFError) as error:
                raise _damaged(archive, error) from None
            if not chunk:
                break
            copy.write(chunk)
    os.remove(archive)


def get_cifar10() -> None:
    """Put CIFAR-10's record files into `data/cifar`."""
    names = [f"cifar/{part}.{ending}" for part in ("train", "test") for ending in ("rec", "lst")]
    _unzip_unless_there("data", _SERVER + "mxnet/data/cifar10.zip", names)


def get_mnist_pkl() -> None:
    """Put Theano's `mnist.pkl.gz` into `data`."""
    download("http://deeplearning.net/data/mnist/mnist.pkl.gz", dirname="data")


def _mnist_names(part: str, folder: str = "") -> tuple[str, str]:
    stem = os.path.join(folder, _MNIST_PARTS[part])
    return f"{stem}-images-idx3-ubyte", f"{stem}-labels-idx1-ubyte"


def _mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images and labels from where MXNet's helpers left them, or else from Gluon's folder or repository."""
    places = ((os.curdir, ".gz"), ("data", ""))
    found = (at for at, end in places if all(os.path.isfile(name + end) for name in _mnist_names(part, at)))
    dataset = MNIST(next(found, None), train=part == "train")
    return dataset._data.asnumpy()[..., 0], np.asarray(dataset._label)


def get_mnist() -> dict[str, np.ndarray]:
    """MNIST as "train_data", "train_label", "test_data" and "test_label". Images are (1, 28, 28), from 0 to 1."""
    arrays = {}
    for part in _MNIST_PARTS:
        images, labels = _mnist(part)
        arrays[f"{part}_data"] = images[:, None].astype(np.float32) / 255
        arrays[f"{part}_label"] = labels.astype(np.int8)
    return arrays


def get_mnist_ubyte() -> None:
    """Put MNIST's four files, unpacked, into `data`."""
    for part in _MNIST_PARTS:
        names = _mnist_names(part, "data")
        if not all(map(os.path.isfile, names)):
            arrays = _mnist(part)
            _download.make_folder("data")
            for name, array in zip(names, arrays, strict=True):
                with writing(name) as file:
                    file.write(struct.pack(f">2x2B{array.ndim}I", 8, array.ndim, *array.shape))
                    file.write(array.astype(np.uint8).tobytes())


def get_mnist_iterator(
    batch_size: int, input_shape: Sequence[int], num_parts: int = 1, part_index: int = 0
) -> tuple[Any, ...]:
    """An MNISTIter for training and one for testing. Images are flat unless `input_shape` has three axes."""
    get_mnist_ubyte()
    options = {
        "batch_size": batch_size,
        "flat": len(input_shape) != 3,
        "num_parts": num_parts,
        "part_index": part_index,
    }
    files = (_mnist_names(part, "data") for part in _MNIST_PARTS)
    return tuple(io.MNISTIter(image=images, label=labels, **options) for images, labels in files)
