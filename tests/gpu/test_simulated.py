"""A sample of this folder's tests on each simulated GPU. A process keeps its GPU for good, so each gets its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

HERE = Path(__file__).parent


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="needs Linux and a C++ compiler")
@pytest.mark.skipif(bool(torch.version.cuda or torch.version.hip), reason="needs a CPU build of PyTorch")
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_sample_passes_on_the_simulated_gpu(kind):
    options = ["-q", "-p", "no:cacheprovider", "--tb=short", "-m", "gpu", f"--simulate={kind}", "--quick"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options, HERE], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout[-4000:] + done.stderr[-2000:]
