"""Describe the installation, and try it out."""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import os
import platform
import shutil
import sys
import tempfile

import numpy as np
import torch

from .. import autograd, gluon, ndarray
from .._compat import environment
from .._core import torch_private
from .._core.errors import PACKAGE_FOLDER, MXNetError
from .._core.version import VERSION
from .._native import library
from ..context import Context, cpu, gpu, num_gpus

SUMMARY = "describe this installation and try it out, as for a bug report"
_EXTRAS = {
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "safetensors": "safetensors",
    "scipy": "sparse",
    "graphviz": "viz",
}
_FAST_PATHS = {
    "direct backward pass": torch_private.has_engine,
    "fused Adam": torch_private.has_fused_adam,
    "fused convolution": torch_private.has_fused_convolution,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if a small network fails to train, compile or reload, and otherwise 0."
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    trials = {str(context): _outcome(context) for context in (cpu(), *map(gpu, range(num_gpus())))}
    threads = f"{torch.get_num_threads()} in use, {os.cpu_count()} processors"
    report = {
        "Versions": {
            "regluon": f"{VERSION} in {PACKAGE_FOLDER.rstrip(os.sep)}",
            "Python": f"{platform.python_version()} at {sys.executable}",
            **{name: _version(name) or "missing" for name in ("torch", "numpy", "pillow")},
        },
        "Machine": {
            "system": platform.platform(),
            "threads": f"{threads}, {torch.backends.cpu.get_cpu_capability()}",
            "GPUs": _gpus(),
        },
        "Extras": {
            **{name: _version(name) or f"missing: pip install 'regluon[{extra}]'" for name, extra in _EXTRAS.items()},
            "dot": shutil.which("dot") or "missing: install Graphviz to draw plot_network's pictures",
        },
        "Fast paths": {
            **{name: "yes" if probe() else "no: a slower way is used" for name, probe in _FAST_PATHS.items()},
            "native kernels": "yes" if library.wait() else f"no: {library.problem}",
        },
        "Old programs": {"import mxnet": _mxnet()},
        "Self-test": trials,
    }
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        for title, rows in report.items():
            print(title, *(f"  {name:<22}{text}" for name, text in rows.items()), sep="\n")
    return int(any(outcome != "ok" for outcome in trials.values()))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _gpus() -> str:
    if count := num_gpus():
        return ", ".join(map(torch.cuda.get_device_name, range(count)))
    if torch.version.cuda or torch.version.hip:
        return "none: check the driver and CUDA_VISIBLE_DEVICES"
    return "none: this PyTorch is a CPU build"


def _mxnet() -> str:
    if switches := environment.switches():
        return f"gives regluon, through {switches[0]}"
    now = f"gives the real MXNet in {real}" if (real := environment.real_mxnet()) else "fails"
    return f"{now}. For regluon, use `regluon run SCRIPT` or `regluon alias on`"


def _outcome(context: Context) -> str:
    try:
        _try_out(context)
    except Exception as error:  # whatever it is, it belongs in the report
        return f"FAILED: {type(error).__name__}: {error}"
    return "ok"


def _try_out(context: Context) -> None:
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv2D(4, 3), gluon.nn.BatchNorm(), gluon.nn.Activation("relu"), gluon.nn.Dense(1))
    net.initialize(ctx=context)
    net.hybridize(strict=True)
    data = ndarray.array(np.random.RandomState(0).uniform(-1, 1, (8, 3, 6, 6)), context)
    trainer, losses = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.005}), []
    for _ in range(5):
        with autograd.record():
            loss = ((net(data) - 1) ** 2).mean()
        loss.backward()
        trainer.step(1)
        losses.append(float(loss))
    if not losses[-1] < 0.99 * losses[0]:  # rounding alone can lower it a little
        raise MXNetError(f"training does not lower the loss: {losses}")
    recorded, compiled = net(data).asnumpy(), net(data).asnumpy()
    with tempfile.TemporaryDirectory() as folder:
        graph, weights = net.export(os.path.join(folder, "net"))
        reloaded = gluon.SymbolBlock.imports(graph, "data", weights, context)(data).asnumpy()
    for name, answer in (("compiled", compiled), ("reloaded", reloaded)):
        if not np.allclose(answer, recorded, atol=1e-2):
            raise MXNetError(f"the {name} network gives another answer")
