import gzip
import runpy
import struct
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from regluon import MXNetError
from regluon._formats import tables

cases = runpy.run_path(str(Path(__file__).with_name("iterator_cases.py")))
FIXTURES = cases["FIXTURES"]


@pytest.mark.parametrize("name", cases["CASES"])
def test_batches_are_mxnets(name):
    with np.load(cases["GOLDEN"]) as golden:
        for key, found in cases["observe"](mx, name).items():
            tolerance = cases["CASES"][name][1] if key.endswith("data") else 1e-6
            found = found.astype(np.int64) if key.endswith("pad") else found  # Python's integers, in NumPy's default
            assert (found.shape, found.dtype) == (golden[key].shape, golden[key].dtype), key
            np.testing.assert_allclose(found.astype(float), golden[key], rtol=0, atol=tolerance, err_msg=key)


def test_records_are_written_byte_for_byte_as_mxnet_wrote_them_and_read_back(tmp_path):
    cases["write_raw"](mx, str(tmp_path / "ours"))
    for ending in ("rec", "idx"):
        assert (tmp_path / f"ours.{ending}").read_bytes() == (FIXTURES / f"mxnet-1.9.1.{ending}").read_bytes()
    theirs = mx.recordio.MXIndexedRecordIO(FIXTURES / "mxnet-1.9.1.idx", FIXTURES / "mxnet-1.9.1.rec", "r")
    assert [mx.recordio.unpack(theirs.read_idx(key))[1] for key in (9, 8, 7, 6)] == cases["RAW"]


TABLE = [[1.5, -2.25, 1300], [4, 0.5, 6.75]]
CLEAN = "1.5,-2.25,1300\n4,0.5,6.75\n"


def rows(folder, text, width=3, **options):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    batches = mx.io.CSVIter(data_csv=folder / "t.csv", data_shape=(width,), batch_size=1, **options)
    return [batch.data[0].asnumpy()[0].tolist() for batch in batches]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        "\n" + CLEAN.replace("\n", "\n \n").replace(",", " ,\t"),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", "  ")),
        CLEAN.replace(",", ";").replace(".", ","),
        '"1,5","-2,25",1300\n4,"0,5","6,75"',
        CLEAN.replace("-", "\u2212").replace("1300", "+1.3E3"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert rows(tmp_path, text) == TABLE


def test_a_title_and_a_header_are_skipped_aloud(tmp_path):
    with pytest.warns(UserWarning, match=r"t.csv: skipped line 1 \('Survey 2024,,'\), line 3"):
        assert rows(tmp_path, "Survey 2024,,\n\nx1,x2,größe\n" + CLEAN) == TABLE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.5", ""), "line 2: column 2 is empty"),
        (CLEAN.replace("-2.25", "2.25-"), "line 1: '2.25-' in column 2 is not a number"),
        (CLEAN.replace("1300", '"1,300"'), "line 1: the number '1,300'"),
        ("1;2;3\n1.300;2;3\n", "line 2: '.' in '1.300' could mark decimals or thousands"),
        ('1,2,3\n"1,300",2,3\n', "line 2: ',' in '1,300' could mark decimals or thousands"),
        (CLEAN.replace(".", ","), "line 1: found 5 values where the shape needs 3"),
        (CLEAN + "1,2\n", "line 3: found 2 values"),
        (CLEAN + ",,\n" + CLEAN, "line 3: all its cells are empty"),
        (CLEAN + "a,b,c\n", "line 3: 'a' in column 1 is not a number"),
        ("NA,NA,NA\n" + CLEAN, "line 1: 'NA' in column 1"),
        ("#DIV/0!,1,2\n" + CLEAN, "line 1: '#DIV/0!' in column 1"),
        ("###,1,2\n" + CLEAN, "line 1: '###' in column 1"),
        (",0,1\n" + CLEAN, "line 1: column 1 is empty"),
        (CLEAN + "1,2,1e39\n", "line 3: '1e39' in column 3 does not fit the dtype float32"),
        (CLEAN + "1,2,1_0\n", "line 3: '1_0'"),
        ("a,b,c\n", "line 1: found 'a,b,c', and no row of numbers"),
        (gzip.compress(CLEAN.encode(), mtime=0), "archive"),
    ],
)
def test_a_doubtful_csv_is_explained(tmp_path, text, message):
    with pytest.raises(MXNetError, match=f"t.csv.*{message}"):
        rows(tmp_path, text)


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK", 40)
    assert rows(tmp_path, CLEAN * 20) == TABLE * 20
    with pytest.raises(MXNetError, match="line 61: 'x'"):
        rows(tmp_path, (CLEAN + "\n") * 20 + "1,2,x\n")


def test_integers_are_exact_or_refused(tmp_path):
    assert rows(tmp_path, f"1.0\n{2**53 + 1}\n", 1, dtype="int64") == [[1], [2**53 + 1]]
    for bad in ("1.5", str(2**31), "nan"):
        with pytest.raises(MXNetError, match="line 2.*does not fit the dtype int32"):
            rows(tmp_path, f"1\n{bad}\n", 1, dtype="int32")


def test_labels_must_match_the_rows(tmp_path):
    (tmp_path / "labels.csv").write_text("1\n")
    with pytest.raises(MXNetError, match="t.csv has 2 rows, but .*labels.csv has 1"):
        rows(tmp_path, CLEAN, label_csv=tmp_path / "labels.csv")


def test_a_folder_is_read_in_the_order_of_its_names(tmp_path):
    for name, text in {"b.csv": "2", "a.csv": "1", "_SUCCESS": ""}.items():
        (tmp_path / name).write_text(text)
    batch = mx.io.CSVIter(data_csv=tmp_path, data_shape="(1,)", batch_size=5).next()
    assert (batch.data[0].asnumpy().ravel().tolist(), batch.pad) == ([1, 2, 1, 2, 1], 3)


@pytest.mark.parametrize(("round_batch", "batches", "start"), [(True, 2, 1), (True, 1, 0), (False, 2, 0)])
def test_only_a_finished_round_moves_the_next_epochs_start(round_batch, batches, start):
    iterator = mx.io.CSVIter(**cases["table"](round_batch=round_batch)[2])
    for _ in range(batches):
        iterator.next()
    iterator.reset()
    assert iterator.iter_next() and iterator.getindex()[0] == iterator.getdata()[0, 0, 0].asscalar() == start


def test_an_unknown_argument_warns():
    with pytest.warns(UserWarning, match="no argument 'round_bach'.*'round_batch'"):
        mx.io.CSVIter(**cases["table"](round_bach=False, ctx="cpu")[2])


def test_mnist_is_shuffled_once_with_its_labels(tmp_path):
    (tmp_path / "images.gz").write_bytes(gzip.compress((FIXTURES / "images-idx3-ubyte").read_bytes()))
    iterator = mx.io.MNISTIter(**cases["digits"](image=tmp_path / "images", shuffle=True, batch_size=5)[2])
    first = iterator.next()
    labels = first.label[0].asnumpy()
    assert sorted(labels) == [0, 1, 2, 3, 4] != labels.tolist()
    np.testing.assert_array_equal(first.data[0].asnumpy()[:, 0, 0, 0] * 256, 226 + 6 * labels)
    iterator.reset()
    np.testing.assert_array_equal(iterator.next().label[0].asnumpy(), labels)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (struct.pack(">4I", 2051, 2**31, 2**31, 9), "truncated"),
        (b"\0\0\x08\x03\0", "truncated"),
        (gzip.compress(struct.pack(">4I", 2051, 1, 1, 1) + b"x", mtime=0)[:-9], "truncated"),
        (b"<html>", "web page"),
        (struct.pack(">2I", 2049, 1) + b"x", "swapped"),
        (struct.pack(">4I", 2051, 1, 1, 1) + b"x", "1 images, but"),
    ],
)
def test_a_bad_idx_file_is_explained(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(MXNetError, match=f"bad.*{cause}"):
        mx.io.MNISTIter(**cases["digits"](image=tmp_path / "bad")[2])
