"""Pickles that MXNet and earlier releases wrote still load, and those of this release load without the alias."""

import copy
import lzma
import pathlib
import pickle
import subprocess
import sys

import regluon as mx
from helpers import close, sample
from pickles import archive

HERE = pathlib.Path(__file__).parent


def test_mxnets_pickles_load_under_the_alias_and_their_copies_without_it(tmp_path):
    command = [sys.executable, "-m", "regluon", "run", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    finished = subprocess.run([*command, f"--basetemp={tmp_path}", HERE / "aliased.py"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "mxnet" not in sys.modules
    assert archive.failures(pickle.loads((tmp_path / "again.pickle").read_bytes())) == {}


def test_pickles_of_the_first_release_load():
    with lzma.open(HERE / "fixtures" / "regluon-0.1.0.xz") as file:
        entries = pickle.load(file)
    # That release left gradients out of its pickles, and named a record file by its whole path.
    for name in ("parameter with a gradient", "parameter with a sparse gradient", "record data set"):
        del entries[name]
    assert len(entries) > 150
    assert archive.failures(entries) == {}


def test_a_copy_keeps_gradients_and_multipliers():
    net = mx.gluon.nn.Dense(2, in_units=3)
    net.initialize()
    net.bias.lr_mult, net.weight.grad_req = 0, "add"
    with mx.autograd.record():
        net(sample(4, 3)).backward()
    twin, trainer = copy.deepcopy((net, mx.gluon.Trainer(net.collect_params(), "sgd")))
    close(twin.weight.grad(), net.weight.grad())
    with mx.autograd.record():
        twin(sample(4, 3)).backward()
    trainer.step(1)
    close(twin.weight.grad(), 2 * net.weight.grad())
    close(twin.bias.data(), [0, 0])
