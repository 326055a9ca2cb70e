"""Whole programs on a GPU: the random ones, the applications, the field workloads and the demo."""

import functools
import json
import random
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from gpu import simulator
from helpers import close, statistics_as_on_a_gpu
from hybrid import programs
from regluon._core.context import gpu_kind

pytestmark = pytest.mark.gpu
ROOT = Path(__file__).parents[2]
WORKLOADS = runpy.run_path(str(ROOT / "benchmarks" / "field_workloads.py"))["WORKLOADS"]


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_programs_agree_hybridized(first, gpu, quick):
    tally = Counter()
    for seed in range(first, first + (1 if quick else 100)):
        assert not (difference := programs.check(seed, tally)), difference
    assert quick or tally["compiled"] > tally["calls"] / 2


def test_random_programs_agree_with_cuda_graphs(cuda, slow, monkeypatch):
    monkeypatch.setenv("REGLUON_CUDA_GRAPHS", "1")
    monkeypatch.setattr("regluon._compiler.cuda_graphs._REPEATS", 0)
    monkeypatch.setattr("regluon._compiler.cuda_graphs.warn", lambda *_: None)  # some cannot be captured
    for seed in range(200):
        assert not (difference := programs.check(seed)), difference


def test_applications_give_mxnets_results(gpu, slow):
    kind = [gpu_kind()] if simulator.installed else []
    command = [sys.executable, "-W", "error::UserWarning", Path(__file__).with_name("applications.py"), *kind]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    for name, expected in json.loads((ROOT / "tests" / "applications" / "golden.json").read_text()).items():
        close(results[name], expected, 1e-4)
        close(results[f"{name} hybridized"], expected, 1e-4)
    close(results["convolutional gan hybridized"], results["convolutional gan"], 1e-4)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_field_workload_gives_the_cpus_results(name, gpu, slow, monkeypatch):
    def results():
        mx.random.seed(0)
        np.random.seed(0)
        random.seed(0)
        step = WORKLOADS[name](mx)
        return np.array([step() for _ in range(4)])

    with mx.cpu(), statistics_as_on_a_gpu():
        expected = results()
    monkeypatch.setattr(mx, "cpu", mx.gpu)
    monkeypatch.setattr(mx.mod, "Module", functools.partial(mx.mod.Module, context=gpu))
    close(results(), expected, 2e-3 * max(1, abs(expected).max()))


def test_the_demo_learns(gpu, slow, monkeypatch, tmp_path):
    pytest.importorskip("sklearn")
    monkeypatch.setattr(sys, "argv", ["digits.py", "--output", str(tmp_path / "digits")])
    assert runpy.run_path(str(ROOT / "examples" / "digits.py"))["main"]() == 0
