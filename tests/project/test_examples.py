"""Runs the Python blocks of each page in order, in one namespace and in a temporary folder.

A function named after a page supplies what its reader is taken to have at hand. A block that cannot run has
`<!-- not run: why -->` on the line before it. A tuple or a dict in the comment of a `print` must be printed.
"""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import regluon as mx
from regluon._cli import main
from regluon._ops.precision import LossScale
from regluon.contrib import amp
from regluon.gluon import nn

ROOT = Path(__file__).parents[2]
COMMON = {"mx": mx, "np": np, "nn": nn, "gluon": mx.gluon, "autograd": mx.autograd}
GIVEN = {}


def given(supply):
    GIVEN[supply.__name__] = supply
    return supply


def blocks(page):
    """Each block, after as many empty lines as keep its line numbers."""
    text = page.read_text()
    for found in re.finditer(r"(?ms)(^<!-- not run: [^\n]+ -->\n)?^```python\n(.*?)^```", text):
        if not found[1]:
            yield "\n" * text.count("\n", 0, found.start(2)) + found[2]


def small_network():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 3), nn.GlobalAvgPool2D(), nn.Dense(3))
    return net


def checkpoint(prefix):
    net = small_network()
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((1, 3, 8, 8)))
    net.export(prefix)
    return net


def photos(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.randint(0, 256, (240, 260, 3), "uint8")).save(name)


def batch():
    return mx.nd.random.uniform(shape=(4, 3, 8, 8)), mx.nd.array([0, 1, 2, 0])


@given
def command():
    pytest.importorskip("graphviz")
    net = checkpoint("net")
    return {"net": net, "train_one_batch": lambda: net(batch()[0])}


@given
def data():
    (folder := Path("datasets", "fashion-mnist")).mkdir(parents=True)
    (folder / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 3, 28, 28) + bytes(3 * 28 * 28))
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 3) + bytes(3))


@given
def images():
    photos("cat.jpg", "photos/cat.jpg")
    Path("train.lst").write_text("0\t0\tcat.jpg\n")


@given
def interop():
    checkpoint("model")
    return {"images": torch.ones(4, 3, 224, 224), "backbone": torch.nn.Linear(4, 4)}


@given
def io():
    photos("photos/cat/1.jpg", "photos/dog/1.jpg")
    assert main(["im2rec", "train", "photos/", "--resize", "256"]) == 0


@given
def module():
    return {"x": np.random.rand(100, 64).astype("float32"), "y": np.arange(100) % 10}


@given
def onnx():
    pytest.importorskip("onnxruntime")
    checkpoint("net")


@given
def onnx_import():
    pytest.importorskip("onnx")
    mx.onnx.export_block(checkpoint("net"), "net.onnx", mx.nd.ones((1, 3, 8, 8)))


@given
def rnn():
    return {"words": [["a", "rose", "is", "a", "rose"]] * 32}


@given
def scaling():
    (x, y), loss = batch(), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    networks = {"net": small_network(), "model": checkpoint("model")}
    return {**networks, "x": x, "y": y, "loss": loss, "split_and_load": mx.gluon.utils.split_and_load}


@given
def serving():
    checkpoint("model")


@given
def sparse():
    Path("train.svm").write_text("0 0:1 7:2\n1 3:1\n" * 256)
    return {"features": 8}


@given
def training():
    return {"net": checkpoint("net"), "batches": [batch()], "loss_fn": mx.gluon.loss.SoftmaxCrossEntropyLoss()}


@pytest.fixture(autouse=True)
def _leaving_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    monkeypatch.setenv("MXNET_GLUON_REPO", tmp_path.as_uri())
    monkeypatch.setattr(amp.amp, "_amp_initialized", False)
    monkeypatch.setattr(LossScale, "factor", 1.0)
    optimizers = dict(mx.optimizer.Optimizer.opt_registry)
    yield
    for name in mx.optimizer.Optimizer.opt_registry.keys() - optimizers:
        del mx.optimizer.Optimizer.opt_registry[name]
    mx.npx.reset_np()
    mx.profiler.dumps(reset=True)
    mx.profiler.set_config()


@pytest.mark.parametrize(
    "page",
    [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if any(blocks(page))],
    ids=lambda page: page.stem,
)
def test_a_pages_examples_run(page, capsys):
    namespace = {"__name__": page.stem, **COMMON, **(GIVEN.get(page.stem.replace("-", "_"), dict)() or {})}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), namespace)  # noqa: S102
        printed = capsys.readouterr().out
        for promised in re.findall(r"^print\(.*\)  # (\(.*\)|\{.*?(?=\.\.\.|\}))", block, re.MULTILINE):
            assert promised in printed


def test_the_readmes_checkpoint_goes_to_onnx():
    pytest.importorskip("onnxruntime")
    checkpoint("model")
    (line,) = re.findall(r"^regluon (convert [^#]*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert main(line.split()) == 0 and Path("model.onnx").exists()
