"""What must hold on every system. test_platforms.py runs this in another process, on Linux under bare/."""

import multiprocessing
import os
import stat
import sys
import tempfile
import time
import zipfile

import numpy as np
import pytest

import regluon as mx
from helpers import close, replayed, sample
from regluon import autograd, gluon, nd
from regluon._cli import main
from regluon._formats import drafts, files
from regluon.gluon import nn
from regluon.recordio import MXIndexedRecordIO, MXRecordIO


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "données 数据").mkdir()
    return path


def values(path):
    return nd.load(path)[0].asnumpy().tolist()


def write_records(path, *records):
    with MXRecordIO(path, "w") as writer:
        for record in records:
            writer.write(record)


def test_a_network_trains_and_is_found_again_in_a_folder_and_an_archive(folder, capsys):
    net = nn.HybridSequential(prefix="网络_")
    with net.name_scope():
        net.add(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("tanh"), nn.AvgPool2D(), nn.Dense(1))
    net.initialize()
    trainer, x, losses = gluon.Trainer(net.collect_params(), "adam"), sample(4, 3, 8, 8), []
    net.hybridize()
    for _ in range(4):
        with autograd.record():
            loss = (net(x) ** 2).mean()
        loss.backward()
        trainer.step(1)
        losses.append(float(loss))
    assert losses[-1] < losses[0]
    net(x)
    expected = replayed(net, x := sample(2, 3, 8, 8, seed=1))
    with zipfile.ZipFile(folder.parent / "models.zip", "w") as archive:
        for name in net.export(folder / "net"):
            archive.write(name, f"old/{os.path.basename(name)}")
    for place in (folder.parent / "models.zip" / "old", f"{folder.parent}/models.zip/old/net"):
        close(gluon.SymbolBlock.imports(place, "data")(x), expected, 1e-4)
    for place in (str(folder), f"{folder}/", f"{folder}/net"):
        assert main(["inspect", place]) == 0 and "net-0000.params" in capsys.readouterr().out


def test_a_large_file_is_read_whole(folder):
    nd.save(folder / "large", large := nd.arange(1 << 21))
    assert np.array_equal(nd.load(folder / "large")[0].asnumpy(), large.asnumpy())


def test_a_save_reaches_a_file_that_the_program_has_open(folder):
    nd.save(path := folder / "weights", nd.zeros(100))
    with open(path, "rb") as file:
        nd.save(path, nd.ones(2))
        assert file.read() == path.read_bytes()
    assert values(path) == [1, 1] and os.listdir(folder) == ["weights"]


@pytest.mark.skipif(sys.platform == "linux" and not hasattr(os, "fork"), reason="bare/ cannot delete on closing")
def test_an_open_temporary_file_gets_each_save(folder):
    with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as file:
        for size in (3, 2):
            nd.save(file.name, nd.ones(size))
            file.seek(0)
            assert nd.load_frombuffer(file.read())[0].size == len(values(file.name)) == size
    assert not os.listdir(folder)


def test_a_load_that_is_under_way_keeps_the_old_contents(folder):
    nd.save(path := folder / "weights", nd.zeros(2))
    before = path.read_bytes()
    with files.reading(path) as file:
        nd.save(path, nd.ones(2))
        assert file.read() == before
    assert values(path) == [1, 1] and os.listdir(folder) == ["weights"]


def test_a_save_outwaits_a_virus_scanner(folder, monkeypatch):
    def replace(source, target, real=os.replace):
        if ".regluon-draft" in source and next(refusals, False):
            raise PermissionError(13, "The file is being used by another process")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    for size in (1, 2):
        refusals = iter([True] * 3)
        nd.save(folder / "weights", nd.ones(size))
        assert values(folder / "weights") == [1] * size and os.listdir(folder) == ["weights"]


def test_a_save_over_a_read_only_file_leaves_no_draft(folder):
    nd.save(path := folder / "weights", nd.zeros(1))
    path.chmod(stat.S_IREAD)
    try:
        nd.save(path, nd.ones(1))
        assert values(path) == [1]
    except mx.MXNetError:  # as on Windows
        assert values(path) == [0]
    assert os.listdir(folder) == ["weights"]


def test_a_draft_in_use_is_not_litter_and_an_old_one_is(folder):
    (old := folder / ".regluon-draft-old.tmp").touch()
    with drafts.scratch(str(folder)) as draft:
        with open(draft, "wb") as file:
            file.write(b"a download")
        old.touch()
        os.utime(old, (time.time() - 4000,) * 2)
        drafts._clear_litter.cache_clear()  # as in another program
        nd.save(folder / "weights", nd.ones(1))
        assert os.path.exists(draft) and not old.exists()


def test_records_are_rewritten_under_a_reader_that_keeps_the_old_ones(folder):
    write_records(path := folder / "a.rec", b"one\r\n\x1a", b"two")
    reader = MXRecordIO(path, "r")
    write_records(path, *(record.upper() for record in MXRecordIO(path, "r")))
    assert (list(reader), list(MXRecordIO(path, "r"))) == ([b"one\r\n\x1a", b"two"], [b"ONE\r\n\x1a", b"TWO"])
    reader.close()
    assert os.listdir(folder) == ["a.rec"]


def test_records_reach_a_file_that_the_program_has_open(folder):
    write_records(path := folder / "a.rec", b"old")
    with open(path, "rb") as file:
        write_records(path, b"new")
        assert b"new" in file.read()
    assert os.listdir(folder) == ["a.rec"]


def test_a_failed_rewrite_is_undone_though_it_is_being_read(folder):
    write_records(path := folder / "a.rec", b"old")
    with pytest.raises(KeyError), MXRecordIO(path, "w") as writer:
        writer.write(b"new")
        reader = MXRecordIO(path, "r")
        raise KeyError
    reader.reset()
    assert list(reader) == [b"old"] and os.listdir(folder) == ["a.rec"]


@mx.util.use_np
def test_workers_read_records_and_share_a_counter(folder):
    def widen(record):
        with count.get_lock():
            count.value += 1
        return nd.full(1 << 16, record[0]).as_np_ndarray(), record[0]

    with MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as writer:
        for key in range(4):
            writer.write_idx(key, bytes([key]))
    count = multiprocessing.get_context("spawn").Value("i", 0)
    loader = gluon.data.DataLoader(gluon.data.RecordFileDataset(folder / "a.rec").transform(widen), 2, num_workers=1)
    for number, (data, label) in enumerate(loader):
        assert data.mean(1).asnumpy().tolist() == label.asnumpy().tolist() == [2 * number, 2 * number + 1]
        assert label.dtype == np.int64 and type(data) is mx.np.ndarray
    assert count.value == 4


def test_an_iterator_decodes_images(folder):
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    write_records(folder / "a.rec", mx.recordio.pack_img((0, 7, 0, 0), pixels, 1, ".png"))
    (batch,) = mx.io.ImageRecordIter(path_imgrec=str(folder / "a.rec"), data_shape=(3, 4, 4), batch_size=1)
    close(batch.data[0][0], pixels.transpose(2, 0, 1)[::-1].astype("float32"))
