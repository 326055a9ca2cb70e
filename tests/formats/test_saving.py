"""A save reaches whoever holds its target, and a failed or killed one loses nothing."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile

import pytest

import regluon as mx
from helpers import close
from regluon import gluon, nd
from regluon._formats import drafts, files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's pipes, locks and /proc")


def values(content):
    return nd.load_frombuffer(content)[0].asnumpy().tolist()


def test_an_open_temporary_file_gets_each_save_whole(tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path, buffering=0) as file:
        nd.save(file.name, nd.zeros(100))
        longer = file.read()
        nd.save(file.name, nd.ones(2))
        file.seek(0)
        assert values(longer) == [0] * 100 and values(shorter := file.read()) == [1, 1]
        assert len(longer) - len(shorter) == 98 * 4 and len(os.listdir(tmp_path)) == 1


def test_a_file_without_a_name_gets_a_save(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        nd.save(f"/proc/self/fd/{file.fileno()}", nd.ones(2))
        assert values(file.read()) == [1, 1] and not os.listdir(tmp_path)


def test_a_pipe_gets_a_save_and_stays_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        nd.save(path, nd.ones(2))
        assert values(reader.read()) == [1, 1] and path.is_fifo()


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_sees_a_save_and_the_mode_stays(tmp_path, link):
    nd.save(path := tmp_path / "weights", nd.zeros(2))
    path.chmod(0o640)
    link(path, tmp_path / "link")
    nd.save(tmp_path / "link", nd.ones(2))
    assert values(path.read_bytes()) == [1, 1] and stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_file_that_is_mounted_by_itself_gets_a_save(tmp_path, monkeypatch):
    def replace(source, target, real=os.replace):
        if target == str(path):
            raise OSError(errno.EBUSY, "Device or resource busy")
        real(source, target)

    nd.save(path := tmp_path / "weights", nd.zeros(2))
    monkeypatch.setattr(os, "replace", replace)
    nd.save(path, nd.ones(2))
    assert values(path.read_bytes()) == [1, 1] and list(tmp_path.iterdir()) == [path]


def test_a_load_that_is_under_way_keeps_the_old_contents(tmp_path):
    nd.save(path := tmp_path / "weights", nd.zeros(2))
    with files.reading(path) as file:
        nd.save(path, nd.ones(2))
        assert values(file.read()) == [0, 0]
    assert values(path.read_bytes()) == [1, 1]


def test_a_failure_in_place_leaves_the_whole_save_and_says_where(tmp_path, monkeypatch):
    def full_disk(source, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "weights").touch()
    monkeypatch.setattr(shutil, "copyfileobj", full_disk)
    with pytest.raises(mx.MXNetError, match="No space left.*whole save is in") as failure:
        nd.save(path, nd.ones(2))
    (spare,) = tmp_path.glob("weights.*.saved")
    assert str(spare) in str(failure.value) and values(spare.read_bytes()) == [1, 1]


def test_a_killed_save_s_draft_is_cleared_and_a_running_one_s_is_not(tmp_path):
    killed = """if True:
        import os, signal
        from regluon._formats.files import writing
        with writing("killed") as file:
            file.write(bytes(100_000))
            os.kill(os.getpid(), signal.SIGKILL)
    """
    with files.writing(tmp_path / "running") as file:
        file.write(bytes(100_000))
        subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=False)
        assert len(os.listdir(tmp_path)) == 2
        drafts._clear_litter.cache_clear()  # as in a new program
        nd.save(tmp_path / "later", nd.ones(2))
    assert sorted(os.listdir(tmp_path)) == ["later", "running"]


def test_one_element_of_a_column_is_saved_and_crosses_from_a_worker(tmp_path):
    column = nd.array([[7, 8, 9]])[:, 0]
    nd.save(tmp_path / "column", column)
    close(nd.load(tmp_path / "column")[0], [7])
    (batch,) = gluon.data.DataLoader([0], 1, num_workers=1, batchify_fn=lambda _: nd.array([[7, 8, 9]])[:, 0])
    close(batch, [7])


def test_an_array_with_more_axes_than_can_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(mx.MXNetError, match="up to 32 axes"):
        nd.save(tmp_path / "array", nd.ones((1,) * 33))
    assert not os.listdir(tmp_path)


def test_a_graph_is_saved_only_as_deep_as_it_can_be_loaded(tmp_path):
    def chain(depth, x):
        return mx.sym.contrib.cond(x.sum() > 0, lambda: x * 2, lambda: chain(depth - 1, x)) if depth else x + 1

    chain(64, mx.sym.var("data")).save(path := tmp_path / "graph.json")
    with pytest.raises(mx.MXNetError, match="up to 64 deep"):
        chain(65, mx.sym.var("data")).save(path)
    assert mx.sym.load(path).list_arguments() == ["data"]
