import bz2
import gzip
import lzma

import numpy as np
import pytest

import regluon as mx
from helpers import close

TEXT = "1 0:.5 2:1\n0\n-1 1:3\n2 0:1\n3 1:1\n"
ROWS = np.array([[0.5, 0, 1], [0, 0, 0], [0, 3, 0], [1, 0, 0], [0, 1, 0]])
LABELS = np.array([1, 0, -1, 2, 3])


def opened(folder, content, **options):
    (folder / "data.svm").write_bytes(content.encode() if isinstance(content, str) else content)
    return mx.io.LibSVMIter(**{"data_libsvm": folder / "data.svm", "data_shape": (3,), "batch_size": 5, **options})


def test_an_epoch_goes_on_after_the_rows_that_filled_the_last_batch(tmp_path):
    batches, seen = opened(tmp_path, TEXT, batch_size=3), []
    assert [desc.shape for desc in batches.provide_data + batches.provide_label] == [(3, 3), (3,)]
    for _ in range(2):
        for batch in batches:
            assert (batch.data[0].stype, batch.label[0].stype) == ("csr", "default")
            close(batch.data[0], ROWS[batch.index])
            close(batch.label[0], LABELS[batch.index])
            seen.append((batch.index.tolist(), batch.pad))
        batches.reset()
    assert seen == [([0, 1, 2], 0), ([3, 4, 0], 1), ([1, 2, 3], 0), ([4, 0, 1], 2)]  # MXNet's


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", " \r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode("utf-16"),
        "# made by hand\n+1\tqid:7  2:1e0 0:5E-1 # first\n\n0 \n  -1.0 1:1 1:2\n2 0:1.\n3 1:+1",
        *(packer.compress(TEXT.encode()) for packer in (gzip, bz2, lzma)),
    ],
    ids=["Windows", "UTF-16", "untidy", "gzip", "bzip2", "xz"],
)
def test_files_are_read_as_people_save_them(tmp_path, content):
    batch = opened(tmp_path, content).next()
    batch.data[0].check_format()
    close(batch.data[0], ROWS)
    close(batch.label[0], LABELS)


def test_labels_from_a_file_and_parts(tmp_path):
    options = {"label_libsvm": tmp_path / "data.svm", "label_shape": (4,), "num_parts": 2, "part_index": 1}
    (batch,) = opened(tmp_path, TEXT, batch_size=3, **options)
    assert batch.label[0].stype == "csr"
    close(batch.label[0][:, :3], ROWS[2:])


def test_a_line_without_a_label_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="line 2: the first a:b is read as a label and its weight"):
        close(opened(tmp_path, "1 0:1\n2:0.5 1:1", batch_size=2).next().label[0], [1, 2])


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("1 1:1\n# c\n1 3:1", {}, "line 3: the index 3 is out of range.*counts from 1"),
        ("1 0:1\n1 1:0,5", {}, "line 2: expected index:value.*'1:0,5'"),
        ("1 -1:2", {}, "line 1: expected index:value"),
        ("1,2 0:1", {}, "Several labels"),
        ("# nothing\n", {}, "no examples"),
        (gzip.compress(TEXT.encode() * 99)[:-9], {}, "cut short"),
        (b"\x93NUMPY\x01\x00", {}, "not a LibSVM file"),
        (TEXT, {"data_shape": (3, 1)}, "data_shape"),
        (TEXT, {"label_shape": (3,)}, "go together"),
        (TEXT, {"data_libsvm": "absent.svm"}, "absent.svm"),
    ],
)
def test_a_fault_is_named(tmp_path, content, options, words):
    with pytest.raises(mx.MXNetError, match=words):
        opened(tmp_path, content, **options)


@pytest.mark.parametrize("handle", ["pad", "discard", "roll_over"])
def test_ndarrayiter_keeps_csr(handle):
    scipy = pytest.importorskip("scipy.sparse")
    sources = {"ours": mx.nd.sparse.csr_matrix(ROWS), "scipys": scipy.csr_matrix(ROWS)}
    batches = mx.io.NDArrayIter(sources, np.arange(5), 2, shuffle=True, last_batch_handle=handle)
    for _ in range(2):
        for batch in batches:
            for data in batch.data:
                assert data.stype == "csr"
                close(data, ROWS[batch.label[0].asnumpy().astype(int)])
        batches.reset()
