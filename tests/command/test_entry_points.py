"""The alias, the command and the examples, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAM = """
import pickle, sys
import mxnet as mx
import mxnet.ndarray.contrib
from mxnet.gluon.block import HybridBlock
from mxnet.gluon.nn.basic_layers import Dense
from mxnet.gluon.model_zoo.vision import resnet18_v1
from mxnet.ndarray.ndarray import NDArray
from mxnet.symbol.numpy._symbol import _Symbol
import regluon

assert mx is regluon and mx.__version__ == "1.9.1" and regluon.ndarray.__spec__.name == "regluon.ndarray"
assert Dense is regluon.gluon.nn.Dense and HybridBlock is regluon.gluon.HybridBlock
assert NDArray is mx.nd.ndarray.NDArray is pickle.loads(b"cmxnet.ndarray.ndarray\\nNDArray\\n.")
assert type(mx.sym.numpy.ones(2)) is _Symbol
assert not {"sympy", "scipy", "onnx", "torch._dynamo"} & sys.modules.keys()
try:
    import mxnet.gluon.metric
except ImportError:
    print(__name__, sys.argv[1:])
    sys.exit(3)
"""


def run(*arguments, cwd=None):
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}  # threads wait on each other badly when the machine is busy
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=one_thread, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("target", [["program.py"], ["-m", "program"]], ids=["script", "module"])
def test_run_gives_a_program_regluon_as_mxnet(target, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = run("-m", "regluon", "run", *target, "-m", "--help", "x", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, "__main__ ['-m', '--help', 'x']\n"), done.stderr


def test_run_names_a_missing_script():
    done = run("-m", "regluon", "run", "absent.py")
    assert done.returncode == 2 and "no file 'absent.py'" in done.stderr and "Traceback" not in done.stderr


def test_the_alias_does_not_displace_an_imported_mxnet():
    done = run("-c", "import sys, regluon; sys.modules['mxnet'] = sys; regluon.install_as_mxnet()")
    assert "already imported" in done.stderr


@pytest.mark.parametrize(
    "example, printed",
    [
        ("noise", "hybridized=True  draws for batches of 1 and 4: [2, 8]"),
        ("input_shape", "1 compiled graph"),
        ("mixture", "F.Custom    shares [0.3 0.7]"),
        ("leaky_relu", "PReLU, which owns them"),
        ("decoder", "(3, 5, 7, 11) -> (3, 3, 14, 22)"),
    ],
)
def test_example(example, printed):
    done = run("-W", "error::UserWarning", EXAMPLES / f"{example}.py")
    assert done.returncode == 0 and printed in done.stdout, done.stderr


def test_demo_reaches_its_accuracy_and_reloads(tmp_path):
    done = run("-W", "error::UserWarning", EXAMPLES / "digits.py", "--output", tmp_path / "digits")
    assert done.returncode == 0 and "hybridized:" in done.stdout, done.stdout + done.stderr
