"""Datasets of labelled images. An image is an NDArray of bytes, of shape (height, width, channels)."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import torch

from ...._core.context import CPU
from ...._core.errors import FormatError, warn
from ...._formats import image_lists, images, records
from ...._formats.files import Path, reading
from ...._formats.idx import read as read_idx
from ....ndarray import NDArray
from ....ndarray._numpy import in_mode
from ..._published_files import Published, Source, damaged, folder_of, obtain
from ..dataset import (
    Dataset,
    RecordFileDataset,
    Transform,
    _DownloadedDataset,
    _item,
    _optional_transform,
    _transformed,
)

__all__ = ["MNIST", "FashionMNIST", "CIFAR10", "CIFAR100", "ImageRecordDataset", "ImageFolderDataset"]


def _wrap(pixels: np.ndarray) -> NDArray:
    dtype = np.dtype(np.int32) if pixels.dtype == np.uint16 else pixels.dtype
    return in_mode(NDArray(torch.from_numpy(np.require(pixels, dtype, ["C", "W"])), CPU))


class MNIST(_DownloadedDataset):
    """Handwritten digits of shape (28, 28, 1), with int32 labels. `transform` gets an image and its label.

    The files are in `root`, by default `$MXNET_HOME/datasets/mnist`. Those that are missing are downloaded.
    """

    _namespace = "mnist"
    _train_data = ("train-images-idx3-ubyte.gz", "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d")
    _train_label = ("train-labels-idx1-ubyte.gz", "2a80914081dc54586dbdf242f9805a6b8d2a15fc")
    _test_data = ("t10k-images-idx3-ubyte.gz", "c3a25af1f52dad7f726cce8cacb138654b760d48")
    _test_label = ("t10k-labels-idx1-ubyte.gz", "763e7fa3757d93b0cdec073cef058b2004252c17")

    def __init__(self, root: Path | None = None, train: bool = True, transform: Transform = None) -> None:
        self._train = train
        super().__init__(folder_of(root, "datasets", self._namespace), transform)

    def _get_data(self) -> None:
        files = (self._train_data, self._train_label) if self._train else (self._test_data, self._test_label)
        pixels, labels = self._array(Published(*files[0]), axes=3), self._array(Published(*files[1]), axes=1)
        if len(pixels) != len(labels):
            raise FormatError(
                f"In {self._root}, {files[0][0]} has {len(pixels)} images and {files[1][0]} has {len(labels)} labels. "
                "Delete both to download them again."
            )
        self._data, self._label = _wrap(pixels[..., None]), labels.astype(np.int32)

    def _array(self, file: Published, axes: int) -> np.ndarray:
        unpacked = file.name.removesuffix(".gz")
        source = Source(f"gluon/dataset/{self._namespace}")
        also = unpacked, unpacked.replace("-idx", ".idx")
        return obtain(self._root, file, source, lambda path: _read_mnist(path, axes), also)


class FashionMNIST(MNIST):
    """Pictures of ten kinds of clothing, in the form of `MNIST`. They are kept in `datasets/fashion-mnist`."""

    _namespace = "fashion-mnist"
    _train_data = ("train-images-idx3-ubyte.gz", "0cf37b0d40ed5169c6b3aba31069a9770ac9043d")
    _train_label = ("train-labels-idx1-ubyte.gz", "236021d52f1e40852b06a4c3008d8de8aef1e40b")
    _test_data = ("t10k-images-idx3-ubyte.gz", "626ed6a7c06dd17c0eec72fa3be1740f146a2863")
    _test_label = ("t10k-labels-idx1-ubyte.gz", "17f9ab60e7257a1620f4ad76bbbaf857c3920701")


def _read_mnist(path: str, axes: int) -> np.ndarray:
    array = read_idx(path)
    if array.ndim != axes or array.dtype != np.uint8:
        kind = "labels" if axes == 1 else "images"
        raise FormatError(f"{path} is not an MNIST file of {kind}: it holds {array.dtype} of the shape {array.shape}.")
    return array


class CIFAR10(_DownloadedDataset):
    """Photographs of shape (32, 32, 3), with int32 labels. `transform` gets an image and its label.

    The files, or their archive, are in `root`, by default `$MXNET_HOME/datasets/cifar10`. If not, they are downloaded.
    """

    _namespace = "cifar10"
    _archive_file = ("cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891")
    _train_data = [
        ("data_batch_1.bin", "aadd24acce27caa71bf4b10992e9e7b2d74c2540"),
        ("data_batch_2.bin", "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795"),
        ("data_batch_3.bin", "1dd00a74ab1d17a6e7d73e185b69dbf31242f295"),
        ("data_batch_4.bin", "aab85764eb3584312d3c7f65fd2fd016e36a258e"),
        ("data_batch_5.bin", "26e2849e66a845b7f1e4614ae70f4889ae604628"),
    ]
    _test_data = [("test_batch.bin", "67eb016db431130d61cd03c7ad570b013799c88c")]
    _archive_folder = "cifar-10-batches-bin"
    _classes: tuple[int, ...] = (10,)  # for each of the bytes that come before an image
    _fine_label = False

    def __init__(self, root: Path | None = None, train: bool = True, transform: Transform = None) -> None:
        self._train = train
        super().__init__(folder_of(root, "datasets", self._namespace), transform)

    def _get_data(self) -> None:
        members = [Published(*file) for file in (*self._train_data, *self._test_data)]
        source = Source(f"gluon/dataset/{self._namespace}", Published(*self._archive_file), members)
        parts = [
            obtain(self._root, Published(name, sha1), source, self._read_batch, [f"{self._archive_folder}/{name}"])
            for name, sha1 in (self._train_data if self._train else self._test_data)
        ]
        pixels = np.empty((sum(len(labels) for _, labels in parts), 32, 32, 3), np.uint8)
        self._data = _wrap(np.concatenate([part for part, _ in parts], out=pixels))
        self._label = np.concatenate([labels for _, labels in parts])

    def _read_batch(self, filename: str) -> tuple[np.ndarray, np.ndarray]:
        with reading(filename) as file:
            content = file.read()
        front, kind = len(self._classes), f"a file of the binary version of {self._namespace.upper()}"
        width = front + 3 * 32 * 32
        if not content or len(content) % width:
            raise damaged(filename, kind, content, f"its {len(content)} bytes are not a whole number of images")
        rows = np.frombuffer(content, np.uint8).reshape(-1, width)
        if (rows[:, :front] >= self._classes).any():
            raise damaged(filename, kind, content, "it has labels that are out of range")
        labels = rows[:, 1 if self._fine_label else 0].astype(np.int32)
        return rows[:, front:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels


class CIFAR100(CIFAR10):
    """Like `CIFAR10`, in 20 classes or, with `fine_label`, in 100. The files are kept in `datasets/cifar100`."""

    _namespace = "cifar100"
    _archive_file = ("cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b")
    _train_data = [("train.bin", "e207cd2e05b73b1393c74c7f5e7bea451d63e08e")]
    _test_data = [("test.bin", "8fb6623e830365ff53cf14adec797474f5478006")]
    _archive_folder = "cifar-100-binary"
    _classes = (20, 100)

    def __init__(
        self, root: Path | None = None, fine_label: bool = False, train: bool = True, transform: Transform = None
    ) -> None:
        self._fine_label = fine_label
        super().__init__(root, train, transform)


class ImageRecordDataset(RecordFileDataset):
    """The images of a record file, with their labels. `flag` is 1 for RGB and 0 for grey."""

    def __init__(self, filename: Path, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, _optional_transform(self, transform)

    def __getitem__(self, idx: Any) -> Any:
        header, encoded = records.unpack(super().__getitem__(idx))
        image = _wrap(images.decode(encoded, self._flag, name=f"record {idx} of {self.filename}"))
        return _transformed(self._transform, image, header.label)


class ImageFolderDataset(Dataset):
    """The JPEG and PNG files in the folders under `root`, each folder a class. `flag` is 1 for RGB and 0 for grey.

    `synsets` lists the folders in the order of their labels, and `items` each image's path and label.
    """

    def __init__(self, root: Path, flag: int = 1, transform: Transform = None) -> None:
        self._root = os.path.expanduser(os.fspath(root))
        self._flag, self._transform = flag, _optional_transform(self, transform)
        self._exts = list(image_lists.ENDINGS)
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets, self.items, strays = image_lists.scan(root, self._exts)
        rule = f"ImageFolderDataset reads files that end in {', '.join(self._exts)}, in one folder for each class."
        if strays:
            warn(f"Ignoring {', '.join(strays[:3])}{f' and {len(strays) - 3} more' if strays[3:] else ''}. {rule}")
        elif not self.items:
            warn(f"There are no images in {root}. {rule}")

    def __getitem__(self, idx: Any) -> Any:
        path, label = _item(self.items, idx)
        image = _wrap(images.read(path, self._flag))
        return _transformed(self._transform, image, label)

    def __len__(self) -> int:
        return len(self.items)
