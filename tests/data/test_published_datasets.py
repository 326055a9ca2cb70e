import gzip
import hashlib
import io
import struct
import tarfile

import numpy as np
import pytest

import regluon as mx
from regluon.gluon.contrib.data import IntervalSampler, text
from regluon.gluon.data import vision

DIGITS = np.random.default_rng(0).integers(0, 256, (3, 28, 28), "uint8")
PHOTOS = np.random.default_rng(1).integers(0, 256, (2, 32, 32, 3), "uint8")
IMAGES, LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def idx(values):
    return struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape) + values.tobytes()


MNIST_FILES = {IMAGES: idx(DIGITS), LABELS: idx(np.uint8([7, 0, 9]))}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def assert_samples(dataset, images, labels):
    assert [(type(label), label) for _, label in dataset] == [(np.int32, label) for label in labels]
    np.testing.assert_array_equal([image.asnumpy() for image, _ in dataset], images, strict=True)


@pytest.mark.parametrize(("kind", "folder"), [(vision.MNIST, "mnist"), (vision.FashionMNIST, "fashion-mnist")])
@pytest.mark.parametrize("packed", [True, False])
def test_mnist_files_in_mxnet_home_are_used(repo, tmp_path, kind, folder, packed):
    files = {f"{name}.gz": gzip.compress(content) for name, content in MNIST_FILES.items()} if packed else MNIST_FILES
    put(tmp_path / "datasets" / folder, files)
    assert_samples(kind(train=False), DIGITS[..., None], [7, 0, 9])
    assert kind(train=False, transform=lambda x, y: (x.shape, y.tolist()))[1:] == ((2, 28, 28, 1), [0, 9])
    assert repo.requests == []


def test_mnist_fetches_what_is_missing_or_damaged(repo, tmp_path, monkeypatch):
    for attribute, name in [("_test_data", IMAGES), ("_test_label", LABELS)]:
        content = repo.files[f"/gluon/dataset/mnist/{name}.gz"] = gzip.compress(MNIST_FILES[name])
        monkeypatch.setattr(vision.MNIST, attribute, (f"{name}.gz", hashlib.sha1(content).hexdigest()))
    put(tmp_path, {f"{IMAGES}.gz": gzip.compress(MNIST_FILES[IMAGES])[:-9]})
    for _ in range(2):
        assert_samples(vision.MNIST(tmp_path, train=False), DIGITS[..., None], [7, 0, 9])
    assert repo.requests == list(repo.files)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, f"(?s)404.*Put {IMAGES}.gz into"),
        ({f"{IMAGES}.gz": b"<html>"}, "(?s)web page.*404.*Put"),
        ({IMAGES: MNIST_FILES[LABELS]}, "not an MNIST file of images"),
        ({IMAGES: MNIST_FILES[IMAGES][:-1]}, "truncated after 2351"),
        ({**MNIST_FILES, LABELS: idx(np.uint8([1]))}, "3 images .* 1 labels"),
    ],
)
def test_mnist_that_cannot_be_had(repo, tmp_path, files, message):
    put(tmp_path, files)
    with pytest.raises(mx.MXNetError, match=message) as caught:
        vision.MNIST(tmp_path, train=False)
    assert str(tmp_path) in str(caught.value)


def cifar(*labels):
    return b"".join(
        bytes(front) + photo.transpose(2, 0, 1).tobytes() for front, photo in zip(labels, PHOTOS, strict=True)
    )


def tarred(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.mark.parametrize("form", ["files", "unpacked", "archive"])
def test_cifar10_in_its_folder(repo, tmp_path, monkeypatch, form):
    files = {f"data_batch_{part}.bin": cifar([part], [9]) for part in range(1, 6)}
    unpacked = {f"cifar-10-batches-bin/{name}": content for name, content in files.items()}
    forms = {"files": files, "unpacked": unpacked, "archive": {"cifar-10-binary.tar.gz": tarred(unpacked)}}
    put(tmp_path / "datasets/cifar10", forms[form])
    monkeypatch.setattr(
        vision.CIFAR10, "_train_data", [(name, hashlib.sha1(x).hexdigest()) for name, x in files.items()]
    )
    assert_samples(vision.CIFAR10(), np.tile(PHOTOS, (5, 1, 1, 1)), [1, 9, 2, 9, 3, 9, 4, 9, 5, 9])
    assert repo.requests == []


def test_another_file_serves_only_while_the_published_one_cannot_be_had(repo, tmp_path, monkeypatch):
    content, other = cifar([1], [2]), cifar([1], [0])
    archive = tarred({"test_batch.bin": content})
    monkeypatch.setattr(vision.CIFAR10, "_archive_file", ("a.tar.gz", hashlib.sha1(archive).hexdigest()))
    monkeypatch.setattr(vision.CIFAR10, "_test_data", [("test_batch.bin", hashlib.sha1(content).hexdigest())])
    put(tmp_path, {"test_batch.bin": other})
    with pytest.warns(UserWarning, match="not the published"):
        assert_samples(vision.CIFAR10(tmp_path, train=False), PHOTOS, [1, 0])
    repo.files["/gluon/dataset/cifar10/a.tar.gz"] = archive
    assert_samples(vision.CIFAR10(tmp_path, train=False), PHOTOS, [1, 2])
    assert [kept.read_bytes() for kept in tmp_path.glob("*.replaced")] == [other]


def test_cifar100_is_fetched_once_and_only_into_its_folder(repo, tmp_path, monkeypatch):
    content = cifar([3, 70], [19, 99])
    archive = tarred({"x/test.bin": "..", "../stray": b"", "../train.bin": content, "x/test.bin/test.bin": content})
    repo.files["/gluon/dataset/cifar100/cifar-100-binary.tar.gz"] = archive
    monkeypatch.setattr(
        vision.CIFAR100, "_archive_file", ("cifar-100-binary.tar.gz", hashlib.sha1(archive).hexdigest())
    )
    for part in ("train", "test"):
        monkeypatch.setattr(vision.CIFAR100, f"_{part}_data", [(f"{part}.bin", hashlib.sha1(content).hexdigest())])
    assert_samples(vision.CIFAR100(tmp_path / "c"), PHOTOS, [3, 19])
    assert_samples(vision.CIFAR100(tmp_path / "c", fine_label=True, train=False), PHOTOS, [70, 99])
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["c", "test.bin", "train.bin"]
    assert len(repo.requests) == 1


@pytest.mark.parametrize(
    ("content", "cause"), [(cifar([1], [2])[:-1], "whole number"), (cifar([1], [10]), "range")], ids=["cut", "label"]
)
def test_damaged_cifar_is_never_read(repo, tmp_path, content, cause):
    put(tmp_path, {"test_batch.bin": content})
    with pytest.raises(mx.MXNetError, match=f"(?s){cause}.*Put test_batch.bin, or cifar-10-binary.tar.gz"):
        vision.CIFAR10(tmp_path, train=False)


@pytest.mark.filterwarnings("ignore:Using .* not the published")
@pytest.mark.parametrize("form", [lambda plain: plain, lambda plain: "\ufeff" + plain.replace("\n", "\r\n")])
def test_wikitext_is_mxnets(repo, tmp_path, form):
    files = {"wiki.train.tokens": " \n = b a = \n\n c a <unk> b a\nz y\n", "wiki.valid.tokens": "a é z"}
    put(tmp_path / "datasets/wikitext-2", {name: form(content).encode() for name, content in files.items()})
    train = text.WikiText2(seq_len=3)
    assert train.vocabulary.idx_to_token == ["<unk>", "<eos>", "a", "=", "b", "c", "y", "z"]
    assert train.frequencies == {"a": 3, "=": 2, "b": 2, "c": 1, "<unk>": 1, "z": 1, "y": 1}
    assert [x.asnumpy().tolist() for x, _ in train] == [[3, 4, 2], [3, 1, 5], [2, 0, 4], [2, 1, 7]]
    assert (train[3][1].asnumpy().tolist(), train[3][1].dtype) == ([1, 7, 6], np.int32)
    ((x, y),) = text.WikiText2(segment="validation", vocab=train.vocabulary, seq_len=3)
    assert train.vocabulary.to_tokens([*x.asnumpy(), y.asnumpy()[-1]]) == ["a", "<unk>", "z", "<eos>"]


def test_wikitext_that_cannot_be_had(repo, tmp_path):
    with pytest.raises(mx.MXNetError, match="Did you mean 'validation'"):
        text.WikiText103(segment="valid")
    put(tmp_path, {"wiki.test.tokens": b"a\n\xe9\n"})
    with pytest.raises(mx.MXNetError, match="(?s)line 2.*UTF-8.*wikitext-103/wikitext-103-v1.zip"):
        text.WikiText103(tmp_path, "test")


@pytest.mark.parametrize(("rollover", "indices"), [(True, [0, 3, 6, 1, 4, 2, 5]), (False, [0, 3, 6])])
def test_interval_sampler(rollover, indices):
    sampler = IntervalSampler(7, 3, rollover)
    assert (list(sampler), len(sampler)) == (indices, len(indices))
    with pytest.raises(AssertionError, match="at most"):
        IntervalSampler(3, 4, rollover)
