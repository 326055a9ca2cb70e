import contextlib
import gc
import os
import pickle
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regluon as mx
from regluon import MXNetError
from regluon.recordio import IRHeader, MXIndexedRecordIO, MXRecordIO, pack, pack_img, unpack, unpack_img

MAGIC = struct.pack("<I", 0xCED7230A)


def indexed(folder, flag, **options):
    return MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", flag, **options)


def record(key):
    return bytes([key]) * (key + 1)


@pytest.fixture
def folder(tmp_path):
    with indexed(tmp_path, "w") as file:
        for key in range(50):
            file.write_idx(key, record(key))
    return tmp_path


def test_the_bytes_are_mxnets(tmp_path):
    with indexed(tmp_path, "w") as file:
        file.write_idx(5, b"")
        file.write_idx(2, MAGIC * 2 + b"x" + MAGIC)
        assert (file.tell(), file.keys, file.idx) == (40, [5, 2], {5: 0, 2: 8})
    assert (tmp_path / "a.idx").read_text() == "5\t0\n2\t8\n"
    words = [b"\0\0\0\0", b"\0\0\0 ", b"\0\0\0@", b"\5\0\0`x", b"\0\0\0"]
    assert (tmp_path / "a.rec").read_bytes() == MAGIC + MAGIC.join(words)


pieces = st.lists(st.one_of(st.just(MAGIC), st.binary(max_size=5)), max_size=6).map(b"".join)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(pieces, max_size=4))
def test_records_come_back_whatever_they_hold(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "any.rec"
    with MXRecordIO(path, "w") as file:
        for each in written:
            file.write(each)
    with MXRecordIO(path, "r") as file:
        assert list(file) == written
        assert file.read() is None


def test_reading_goes_on_from_a_key(folder):
    file = indexed(folder, "r")
    assert [file.read_idx(7), file.read()] == [record(7), record(8)]
    file.reset()
    assert file.read() == record(0)
    with pytest.raises(KeyError, match="a.idx has no key 99"):
        file.read_idx(99)


def test_text_keys_and_an_index_saved_on_windows(tmp_path):
    with indexed(tmp_path, "w", key_type=str) as file:
        file.write_idx("tête à", b"one")
        with pytest.raises(MXNetError, match="tab"):
            file.write_idx("a\tb", b"two")
    (tmp_path / "a.idx").write_bytes("\ufefftête à\t0\r\n\r\n".encode())
    assert indexed(tmp_path, "r", key_type=str).read_idx("tête à") == b"one"
    with pytest.raises(MXNetError, match="a.idx, line 1.*type int"):
        indexed(tmp_path, "r")


def test_threads_share_a_reader(folder):
    file, keys = indexed(folder, "r"), list(range(50)) * 20
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(file.read_idx, keys)) == list(map(record, keys))


def test_a_pickled_reader_finds_its_file_from_another_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    file = MXIndexedRecordIO("a.idx", "a.rec", "r")
    file.read()
    monkeypatch.chdir(folder.parent)
    copy = pickle.loads(pickle.dumps(file))
    assert [copy.read(), copy.read_idx(9), file.read()] == [record(0), record(9), record(1)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_disturbs_neither_reader_nor_writer(folder):
    reader, writer = indexed(folder, "r"), MXRecordIO(folder / "b.rec", "w")
    reader.read()
    writer.write(b"before")
    if (child := os.fork()) == 0:
        status = 1
        try:
            with pytest.raises(MXNetError, match="Only the process"):
                writer.write(b"child")
            writer.close()
            status = int(list(reader) != list(map(record, range(50))))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    writer.write(b"after")
    writer.close()
    assert (reader.read(), list(MXRecordIO(folder / "b.rec", "r"))) == (record(1), [b"before", b"after"])


def test_a_failed_write_leaves_the_old_files(folder):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(TypeError, match="must be bytes"), indexed(folder, "w") as file:
        file.write_idx(0, b"new")
        file.write_idx(1, "text")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("fails", [False, True])
def test_records_reach_whoever_holds_the_file(tmp_path, fails):
    with open(tmp_path / "a.rec", "w+b", buffering=0) as holder:
        holder.write(b"earlier")
        with contextlib.suppress(KeyError), MXRecordIO(holder.name, "w") as writer:
            writer.write(b"new!")
            if fails:
                raise KeyError
        holder.seek(0)
        assert holder.read().endswith(b"earlier" if fails else b"new!")
    assert os.listdir(tmp_path) == ["a.rec"]


def test_a_file_with_a_link_can_be_rewritten_from_itself(tmp_path):
    with MXRecordIO(path := tmp_path / "a.rec", "w") as writer:
        writer.write(b"old")
    os.link(path, tmp_path / "backup.rec")
    reader = MXRecordIO(path, "r")
    with MXRecordIO(path, "w") as writer:
        writer.write(reader.read().upper())
    assert [list(MXRecordIO(tmp_path / name, "r")) for name in ("a.rec", "backup.rec")] == [[b"OLD"], [b"old"]]


def test_a_reader_sees_each_record_as_soon_as_it_is_written(tmp_path):
    writer, seen = indexed(tmp_path, "w"), []
    reader = MXRecordIO(tmp_path / "a.rec", "r")
    for key in range(3):
        assert reader.read() is None
        writer.write_idx(key, record(key))
        seen += reader.read(), indexed(tmp_path, "r").read_idx(key)
    assert seen == [record(key // 2) for key in range(6)]


def test_a_killed_job_leaves_its_records_and_the_earlier_files(folder):
    before = (folder / "a.rec").read_bytes()
    job = """if True:
        import os, regluon as mx
        writer = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
        writer.write_idx(7, b"new")
        os._exit(9)
    """
    assert subprocess.run([sys.executable, "-c", job], cwd=folder, check=False).returncode == 9
    assert indexed(folder, "r").keys == [7] and indexed(folder, "r").read_idx(7) == b"new"
    assert [path.read_bytes() for path in folder.glob("a.rec.*.earlier")] == [before]


@pytest.mark.parametrize("raises", [False, True])
def test_a_forgotten_writer_leaves_a_later_file_alone(tmp_path, raises):
    forgotten = indexed(tmp_path, "w")
    forgotten.write_idx(0, b"first attempt")
    with indexed(tmp_path, "w") as file:
        file.write_idx(1, b"second attempt")
    forgotten.__exit__(KeyError if raises else None)
    assert indexed(tmp_path, "r").keys == [1] and list(indexed(tmp_path, "r")) == [b"second attempt"]
    assert sorted(os.listdir(tmp_path)) == ["a.idx", "a.rec"]


def test_a_full_disk_leaves_whole_records_and_the_earlier_files(folder, monkeypatch):
    def append(self, content):
        self.file.write(content[:5])
        raise OSError(28, "No space left on device")

    writer = indexed(folder, "w")
    writer.write_idx(0, b"whole")
    monkeypatch.setattr("regluon._formats.record_writer._Growing.append", append)
    with pytest.raises(MXNetError, match=r"No space left.*a\.rec\.\w+\.earlier"):
        writer.write_idx(1, b"cut short")
    writer.close()
    assert list(indexed(folder, "r")) == [b"whole"] and len(list(folder.glob("*.earlier"))) == 2


def test_a_repeated_key_drops_no_record(tmp_path):
    names = {"path_imgrec": str(tmp_path / "a.rec"), "path_imgidx": str(tmp_path / "a.idx")}
    with indexed(tmp_path, "w") as file:
        for label in range(4):
            file.write_idx(label % 2, pack_img(IRHeader(0, label, 0, 0), np.zeros((8, 8, 3), "uint8")))
    assert unpack(indexed(tmp_path, "r").read_idx(0))[0].label == 2
    dataset = mx.gluon.data.RecordFileDataset(tmp_path / "a.rec")
    assert [unpack(dataset[at])[0].label for at in (0, 1, -2, -1)] == [0, 1, 2, 3]
    for kind in (mx.io.ImageRecordIter, mx.image.ImageIter):
        (batch,) = kind(batch_size=4, data_shape=(3, 8, 8), shuffle=True, **names)
        assert sorted(batch.label[0].asnumpy()) == [0, 1, 2, 3]


def test_a_writer_that_nobody_closes_is_kept(tmp_path):
    indexed(tmp_path, "w").write_idx(3, b"kept")
    gc.collect()
    assert indexed(tmp_path, "r").read_idx(3) == b"kept"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"<!DOCTYPE html>", "web page"),
        (b"0\t1.0\tcat.jpg\n", "magic number"),
        (MAGIC[:2], "truncated"),
        (MAGIC + struct.pack("<I", (1 << 29) - 1) + b"abcd", "truncated"),
        (MAGIC + struct.pack("<I", 1 << 29), "truncated"),
        (MAGIC + struct.pack("<I", 3 << 29), "no record at byte 0"),
        (MAGIC + bytes(12), "no record at byte 8"),
    ],
)
def test_a_bad_file_is_explained_without_a_large_allocation(tmp_path, content, cause):
    (tmp_path / "bad.rec").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(MXNetError, match=f"bad.rec.*{cause}"):
            list(MXRecordIO(tmp_path / "bad.rec", "r"))
        assert tracemalloc.get_traced_memory()[1] < 1 << 22
    finally:
        tracemalloc.stop()


def test_a_key_beyond_the_end_is_not_the_end_of_the_file(folder):
    os.truncate(folder / "a.rec", indexed(folder, "r").idx[40])
    with pytest.raises(MXNetError, match="a.rec is truncated"):
        indexed(folder, "r").read_idx(40)


def test_misuse(folder):
    reader, writer = indexed(folder, "r"), MXRecordIO(folder / "b.rec", "w")
    for call, cause in [
        (lambda: reader.write(b""), "opened with 'r'"),
        (writer.read, "opened with 'w'"),
        (lambda: pickle.dumps(writer), "Close it first"),
        (lambda: MXRecordIO(folder / "a.rec", "a"), "flag must be"),
        (lambda: MXRecordIO(folder / "none.rec", "r"), "Cannot read .*none.rec"),
        (lambda: (reader.close(), reader.read()), "is closed"),
        (lambda: unpack(b"short"), "too short"),
        (lambda: unpack(b"\xff" * 30), "claims"),
        (lambda: pack((0, 1, -1, 0), b""), "ids of at least 0"),
    ]:
        with pytest.raises(MXNetError, match=cause):
            call()


def test_headers():
    ids = struct.pack("<QQ", 3, 4)
    assert pack(IRHeader(7, 1.5, 3, 4), b"ab") == struct.pack("<If", 0, 1.5) + ids + b"ab"
    assert pack((7, [1, 2], 3, 4), b"ab") == struct.pack("<If", 2, 0) + ids + struct.pack("<2f", 1, 2) + b"ab"
    header, payload = unpack(pack((0, np.ones((2, 2)), 3, 4), b"ab"))
    assert (header.flag, header.label.tolist(), header.id2, payload) == (4, [1] * 4, 4, b"ab")


def test_images_are_blue_first_and_grey_has_two_axes():
    blue = np.zeros((4, 5, 3), np.uint8)
    blue[..., 0] = 255
    packed = pack_img((0, 1, 2, 0), blue, img_fmt=".png")
    np.testing.assert_array_equal(unpack_img(packed)[1], blue)
    np.testing.assert_array_equal(unpack_img(packed, 0)[1], np.full((4, 5), 29))
