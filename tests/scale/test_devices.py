"""The operator table, away from the default device: on a GPU where there is one, and in two ways that need none."""

import functools
import runpy
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import regluon as mx
from helpers import close, hybridized, replayed
from hybrid import programs as random_programs
from ops import table
from regluon._core.context import SHAPES_ONLY, gpu_kind
from scale import programs

families = pytest.mark.parametrize("family", table.FAMILIES)


def cases_of(family):
    return [table.draw_case(family, *case_id) for case_id in table.case_ids(family)]


def differentiated(case, ctx):
    arrays = [mx.nd.array(x, mx.cpu(), x.dtype).as_in_context(ctx) for x in case.arrays]
    for position in case.differentiated:
        arrays[position].attach_grad()
    with ctx, (mx.autograd.record if case.differentiated else mx.autograd.pause)(train_mode=case.train):
        outputs = case.call(mx.nd, *arrays)
    outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    if case.differentiated:
        mx.autograd.backward(outputs, train_mode=case.train)
    return outputs


class OneDevice(TorchDispatchMode):
    """Notes the kernels that are given tensors of two devices. A GPU's refuse that, and many of meta's do not."""

    def __init__(self):
        super().__init__()
        self.mixed = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and (x.ndim or x.is_meta)]
        if len({x.device for x in tensors}) > 1 and kernel is not torch.ops.aten.copy_.default:
            self.mixed.append(str(kernel))
        return kernel(*args, **(kwargs or {}))


@families
def test_operators_stay_on_the_meta_device(family):
    """An operator that reads values stops early there, and is left to the next test."""
    problems, finished = [], 0
    for case in cases_of(family):
        with OneDevice() as watch:
            try:
                strays = [x for x in differentiated(case, SHAPES_ONLY) if not x._data.is_meta]
                finished += 1
            except (mx.MXNetError, NotImplementedError) as error:
                strays = [error] if "device" in str(error).splitlines()[0] else []
        problems += [f"{case}: {watch.mixed or strays}"] if watch.mixed or strays else []
    assert not problems and finished


@families
def test_operators_make_no_tensor_on_the_default_device(family):
    """With the data on the CPU and meta as the default, such a tensor has no values."""
    for case in cases_of(family):
        expected = table.run(mx, case)
        with torch.device("meta"):
            actual = table.run(mx, case)
        assert table.difference(case, actual, expected) is None, case


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # its convolutions have three digits
    with mx.gpu() as ctx:
        yield ctx


@pytest.mark.gpu
@families
def test_operators_agree_on_a_gpu(family, gpu):
    for case in cases_of(family):
        if gpu_kind() == "mps" and "float64" in str(case):
            continue
        with mx.cpu():
            expected = table.run(mx, case)
        assert table.difference(case, table.run(mx, case), expected) is None, case
        if case.symbolic:
            table.run(mx, case, block := hybridized(case.call))
            assert table.difference(case, table.run(mx, case, functools.partial(replayed, block)), expected) is None


@pytest.mark.gpu
@pytest.mark.parametrize("kvstore", ["local", "device", "nccl"])
def test_trains_on_every_gpu_as_on_the_cpu(kvstore, gpu):
    def trained(contexts):
        store = mx.kv.create(kvstore)
        with mx.cpu():
            programs.backward(net := programs.network(store), programs.share(store, 0, 3))
        net.collect_params().reset_ctx(contexts)
        trainer = mx.gluon.Trainer(net.collect_params(), "adam", kvstore=store)
        for step in range(4):
            for part in mx.gluon.utils.split_and_load(programs.share(store, step, 3), contexts, even_split=False):
                programs.backward(net, part)
            trainer.step(8)
        return np.concatenate([x.ravel() for x in programs.weights(net).values()])

    close(trained([mx.gpu(at) for at in range(mx.context.num_gpus())]), trained([mx.cpu()]), 1e-4)


@pytest.mark.gpu
def test_random_programs_agree_hybridized_on_a_gpu(gpu):
    tally = Counter()
    assert not any(random_programs.check(seed, tally) for seed in range(300))
    assert tally["replayed"] > tally["calls"] / 3


@pytest.mark.gpu
def test_the_demo_learns_on_a_gpu(gpu, monkeypatch, tmp_path):
    pytest.importorskip("sklearn")
    monkeypatch.setattr(sys, "argv", ["digits.py", "--output", str(tmp_path / "digits")])
    assert runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digits.py"))["main"]() == 0
