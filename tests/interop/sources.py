"""Writes blocks as PyTorch source, and loads it as its new owner would."""

import importlib.util
import itertools
import shutil
import subprocess
import sys
from unittest import mock

import pytest
import torch

import regluon as mx

pytest.importorskip("safetensors")
_numbers = itertools.count()


def imported(path):
    spec = importlib.util.spec_from_file_location(f"ported{next(_numbers)}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with mock.patch.object(sys, "dont_write_bytecode", True):
        spec.loader.exec_module(module)
    return module


def ported(folder, block, *examples, **options):
    """The loaded model, and its source."""
    path = folder / f"ported{next(_numbers)}.py"
    mx.interop.export_source(block, path, *examples, **options)
    return imported(path).load(), path.read_text()


def tensors(*arrays):
    return [torch.from_numpy(array.asnumpy()) for array in arrays]


def style_faults(folder):
    """What Ruff, with its usual settings, would change or report."""
    ruff = shutil.which("ruff", path=str(sys.executable).rpartition("python")[0])
    if ruff is None:
        pytest.skip("Ruff is not installed.")
    commands = [["format", "--diff"], ["check", "--select", "E,F,I"]]
    runs = [
        subprocess.run([ruff, *words, "--isolated", "-nq", folder], capture_output=True, text=True)
        for words in commands
    ]
    return "".join(run.stdout + run.stderr for run in runs)
