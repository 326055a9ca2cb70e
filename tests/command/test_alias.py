"""The alias beyond the process that asks for it."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import regluon
from regluon._compat import environment

WHO = "import mxnet; print(mxnet.__name__, mxnet.__version__)"
PARENT = f"""
import multiprocessing, subprocess, sys
import mxnet as mx

def total():
    print(mx.nd.ones(3).sum().asscalar(), flush=True)

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=total)
    child.start()
    child.join()
    for python in (sys.executable, sys.argv[1]):
        subprocess.run([python, "-c", {WHO!r}], check=True)
"""


def run(*command):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True, check=False)


def environment_with_mxnet(folder, *paths):
    """The interpreter of a new environment, in which a small package stands for the real MXNet."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "mxnet").mkdir()
    (packages / "mxnet" / "__init__.py").write_text("__version__ = 'real'")
    (packages / "borrowed.pth").write_text("\n".join(map(str, paths)))
    return Path(sysconfig.get_path("scripts", "venv", {"base": folder})) / "python"


@pytest.fixture
def both(tmp_path):
    return environment_with_mxnet(tmp_path / "both", Path(regluon.__file__).parents[1], *filter(None, sys.path))


def test_children_get_the_alias_unless_they_lack_regluon(both, tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    done = run(both, "-m", "regluon", "run", tmp_path / "parent.py", environment_with_mxnet(tmp_path / "other"))
    assert done.stdout.splitlines() == ["3.0", "regluon 1.9.1", "mxnet real"], done.stderr
    assert done.stderr.count("The real MXNet is installed too") == 1


def test_the_switch_for_a_whole_environment(both):
    assert "hidden until `regluon alias off`" in run(both, "-m", "regluon", "alias", "on").stdout
    light = "import sys; assert 'torch' not in sys.modules; from mxnet.gluon.nn.basic_layers import Dense"
    assert run(both, "-c", f"{light}; {WHO}").stdout == "regluon 1.9.1\n"
    assert "is off" in run(both, "-m", "regluon", "alias", "off").stdout
    assert run(both, "-c", WHO).stdout == "mxnet real\n"


def test_status_tells_by_its_exit_code(tmp_path, monkeypatch, capsys):
    from regluon._cli import main

    monkeypatch.setattr(environment, "_folders", lambda: [str(tmp_path)])
    assert [main(["alias", action]) for action in ("status", "on", "status", "off", "status")] == [1, 0, 0, 0, 1]
    assert capsys.readouterr().out.count("The alias is on") == 2 and not list(tmp_path.iterdir())
