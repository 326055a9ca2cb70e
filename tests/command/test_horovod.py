"""`horovod.mxnet` under the alias, alone and with workers on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from regluon._compat.environment import STUB_FOLDER
from regluon._compat.horovod import launcher

PROGRAMS = Path(__file__).with_name("horovod_programs.py")


def test_alone_and_with_two_workers():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    common = {**os.environ, "PYTHONPATH": STUB_FOLDER, "OMP_NUM_THREADS": "1", "REGLUON_TIMEOUT": "60"}
    starts = [("store", {}), *(("init", {**meeting, "RANK": rank, "LOCAL_RANK": rank}) for rank in "01")]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    workers = [subprocess.Popen([sys.executable, PROGRAMS, how], env=common | own, **options) for how, own in starts]
    for output in [worker.communicate()[0] for worker in workers]:
        assert output.endswith("done\n"), output


def test_horovodrun_names_the_way_to_other_machines(capsys):
    with pytest.raises(SystemExit):
        launcher.main(["-np", "2", "-H", "one.invalid:1,two.invalid:1", "python", "train.py"])
    assert "Start torchrun on each" in capsys.readouterr().err
