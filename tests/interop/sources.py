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
from helpers import close, sample
from regluon.gluon import nn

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


class Lambda(nn.HybridBlock):
    """Its function gets the children after the arrays."""

    def __init__(self, body, **children):
        super().__init__()
        self.body = body
        for name, child in children.items():
            setattr(self, name, child)

    def hybrid_forward(self, F, x):
        return self.body(F, x, *self._children.values())


def ready(block):
    block.initialize(mx.init.Xavier(magnitude=2))
    return block


def chain(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return ready(net)


def same(model, block, *arrays):
    """On other data than the example's."""
    got, want = model(*tensors(*arrays)), block(*arrays)
    for ours, theirs in zip(*((x if isinstance(x, (list, tuple)) else [x]) for x in (got, want)), strict=True):
        close(ours.detach().numpy(), theirs, 1e-4)


def from_symbol(graph, **shapes):
    block = mx.gluon.SymbolBlock(graph, [mx.sym.var(name) for name in shapes])
    block.initialize(mx.init.Uniform(0.3))
    block(*(sample(*shape) for shape in shapes.values()))
    return block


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
