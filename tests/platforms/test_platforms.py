"""What Windows and macOS do otherwise. On Linux it is simulated, and the workflow runs the same on those systems."""

import io
import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import regluon as mx
from regluon._cli import main
from regluon._compat import environment
from regluon._compat.horovod import launcher
from regluon.gluon.data.dataloader import default_batchify_fn

HERE = Path(__file__).parent
OLD_SCRIPT = """
from collections import Iterable
import multiprocessing, numpy as np
rows = np.ones((1000, 100), np.float)  # more than a pipe holds
import mxnet as mx

multiprocessing.set_start_method("spawn", force=True)
list(mx.gluon.data.DataLoader(rows, 500, num_workers=1))
"""


def run(*arguments, **variables):
    command, env = [sys.executable, *map(str, arguments)], {**os.environ, "OMP_NUM_THREADS": "1", **variables}
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", errors="replace", timeout=600)


@pytest.fixture
def horovodrun():
    before = signal.getsignal(signal.SIGTERM)
    yield lambda *arguments: launcher.main(["-np", "2", sys.executable, *map(str, arguments)])
    signal.signal(signal.SIGTERM, before)


def test_without_linuxs_facilities():
    hidden = {"PYTHONPATH": str(HERE / "bare")} if sys.platform == "linux" else {}
    options = "-q", "--tb=short", "-p", "no:cacheprovider", "-o", "filterwarnings=error::EncodingWarning:regluon"
    done = run("-X", "warn_default_encoding", "-m", "pytest", *options, HERE / "everywhere.py", **hidden)
    assert done.returncode == 0 and "sitecustomize" not in done.stderr, done.stdout + done.stderr


def test_a_spawned_worker_gets_through_an_old_script_and_names_its_missing_guard(tmp_path):
    (tmp_path / "old.py").write_text(OLD_SCRIPT)
    errors = run("-m", "regluon", "run", tmp_path / "old.py").stderr
    assert "bootstrapping phase" in errors and "guard it with if __name__" in errors, errors


def test_pythons_integers_are_batched_in_64_bits_where_numpy_takes_32(monkeypatch):
    monkeypatch.setattr(np, "array", lambda samples, real=np.array: real(samples, np.int32))
    assert [default_batchify_fn([x]).dtype for x in (1, [[1]], np.int32(1))] == [np.int64, np.int64, np.int32]


def test_the_command_prints_any_name_in_a_narrow_code_page(tmp_path, monkeypatch):
    mx.nd.save(tmp_path / "a.params", {"权重": mx.nd.ones(1)})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252", write_through=True))
    assert main(["inspect", str(tmp_path / "a.params")]) == 0 and rb"\u6743\u91cd" in output.getvalue()


def test_the_switch_goes_into_the_first_folder_that_takes_it(tmp_path, monkeypatch):
    (tmp_path / "protected").touch(0o777)  # os.access calls it writable
    monkeypatch.setattr(environment, "_folders", lambda: [str(tmp_path / "protected"), str(tmp_path)])
    monkeypatch.setattr(environment, "STUB_FOLDER", stubs := "C:\\Users\\用户\\site")
    line = Path(environment.switch_on()).read_text("ascii")  # Python reads a .pth file in the system's code page
    assert line == f"import sys; sys.path.insert(0, {stubs!a})\n" and environment.switches()[0].startswith(
        str(tmp_path)
    )


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_pins_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "r.txt").write_bytes("mxnet==1.6.0b1\r\n# déjà\r\n".encode(encoding))
    pins = runpy.run_path(str(HERE.parents[1] / "tools" / "stand_ins.py"))["pins"]
    assert pins(tmp_path / "r.txt") == [("mxnet", "1.6.0b1")]


def test_horovodrun_ends_the_others_when_one_fails(horovodrun, capsys):
    assert horovodrun("-c", "import os, time; time.sleep(600) if os.environ['RANK'] == '0' else exit(3)") == 1
    assert "worker 1 ended with status 3" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="needs Linux and a C++ compiler")
@pytest.mark.skipif(bool(torch.version.cuda or torch.version.hip), reason="needs a CPU build of PyTorch")
def test_two_workers_on_one_gpu_exchange_through_the_host(horovodrun, monkeypatch, capfd):
    monkeypatch.setenv("PYTHONPATH", str(HERE.parent))
    monkeypatch.setenv("REGLUON_TIMEOUT", "300")
    assert horovodrun(HERE / "ranks.py") == 0
    output = capfd.readouterr().out
    assert "shared: cpu own: cuda:0" in output and "shared: cpu own: cuda:1" in output
