"""The distributions that `make wheels` writes, installed by pip without an index."""

import os
import runpy
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import regluon

TOOL = Path(__file__).parents[2] / "tools" / "stand_ins.py"
PROGRAM = """
import sys
print("torch" in sys.modules)
from collections import Iterable
import horovod.mxnet as hvd, importlib.metadata, mxnet
hvd.init()
print(mxnet.__name__, importlib.metadata.version("mxnet"), hvd.size())
"""


def run(*command):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_exact_pins_are_read_from_requirements(tmp_path):
    lines = [
        "mxnet_cu101 == 1.6.0b20191122  # a nightly",
        "mxnet==1.9.*",
        "mxnet-model-server==1.0",
        "Horovod[a]==0.15",
    ]
    (tmp_path / "r.txt").write_text("\n".join(lines))
    pins = runpy.run_path(str(TOOL))["pins"](tmp_path / "r.txt")
    assert pins == [("mxnet-cu101", "1.6.0b20191122"), ("horovod", "0.15")]


def test_pins_turn_the_alias_on_until_they_are_uninstalled(tmp_path):
    assert run(sys.executable, TOOL, tmp_path / "dist").startswith("Wrote")
    venv.create(tmp_path / "env", symlinks=True)
    packages, scripts = (
        Path(sysconfig.get_path(of, "venv", {"base": tmp_path / "env"})) for of in ("purelib", "scripts")
    )
    (packages / "borrowed.pth").write_text("\n".join([str(Path(regluon.__file__).parents[1]), *filter(None, sys.path)]))
    python = scripts / "python"
    pip = [python, "-m", "pip", "--isolated"]
    pins = ["mxnet>=1.5,<1.8", "mxnet-cu102mkl==1.6.0", "horovod[mxnet]==0.21.3"]
    installed = run(*pip, "install", "--no-index", "--no-deps", "--find-links", tmp_path / "dist", *pins)
    assert "mxnet-cu102mkl-1.6.0+regluon" in installed
    run(*pip, "uninstall", "-y", "mxnet-cu102mkl")
    assert run(python, "-c", PROGRAM) == "False\nregluon 1.7.0.post2+regluon 1\n"
    run(*pip, "uninstall", "-y", "mxnet", "horovod")
    assert "No module named 'mxnet'" in run(python, "-c", "import mxnet")
