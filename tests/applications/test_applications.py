"""Whole programs that `import mxnet` give MXNet's results, imperatively and hybridized, with no fallback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import close

HERE = Path(__file__).parent
GOLDEN = json.loads((HERE / "golden.json").read_text())


@pytest.fixture(scope="module")
def results():
    command = [sys.executable, "-W", "error::UserWarning", "-m", "regluon", "run", str(HERE / "run_all.py")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("mode", ["", " hybridized"])
@pytest.mark.parametrize("program", ["gan", "vae", "seq2seq", "finetune", "service"])
def test_matches_mxnet(program, mode, results):
    close(results[program + mode], GOLDEN[program], 1e-4)


def test_a_penalty_through_convolutions_is_the_same_hybridized(results):
    close(results["convolutional gan hybridized"], results["convolutional gan"], 1e-4)
