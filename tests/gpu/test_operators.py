"""Operators give on a GPU what they give on the CPU, and make the host wait only where the docs say so."""

import functools
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, hybridized, replayed
from ops import table
from regluon import autograd, nd
from regluon._core.context import gpu_kind

pytestmark = pytest.mark.gpu
families = pytest.mark.parametrize("family", table.FAMILIES)


def cases_of(family, quick):
    cases = (table.draw_case(family, *case_id) for case_id in table.case_ids(family) if not (quick and case_id[1]))
    return [case for case in cases if gpu_kind() != "mps" or "float64" not in str(case)]


@families
def test_operators_agree_with_the_cpu(family, gpu, quick):
    for case in cases_of(family, quick):
        with mx.cpu():
            expected = table.run(mx, case)
        assert table.difference(case, table.run(mx, case), expected) is None, case
        if case.symbolic and not quick:
            table.run(mx, case, block := hybridized(case.call))
            actual = table.run(mx, case, functools.partial(replayed, block))
            assert table.difference(case, actual, expected) is None, case


@functools.cache
def known_to_wait():
    page = (Path(__file__).parents[2] / "docs" / "scaling.md").read_text(encoding="utf-8")
    return re.findall(r"`(\w+)`", page.partition("| These wait |")[2].partition("\n\n")[0])


@families
def test_only_the_listed_operators_wait(family, counting, quick):
    waiting = set()
    for case in cases_of(family, quick):
        with counting() as seen:
            arrays = [nd.array(x, dtype=x.dtype) for x in case.arrays]
            for position in case.differentiated:
                arrays[position].attach_grad()
            with (autograd.record if case.differentiated else autograd.pause)(train_mode=case.train):
                outputs = case.call(nd, *arrays)
            if case.differentiated:
                autograd.backward(outputs, train_mode=case.train)
        if seen.waits:
            waiting.add(case.function.rpartition(".")[2])
    assert waiting <= {*known_to_wait(), "box_non_maximum_suppression"}


WITHOUT_WAITING = {
    "upload": lambda x: mx.gluon.utils.split_and_load(nd.ones((4, 2), mx.cpu()), [mx.gpu(0), mx.gpu(1)]),
    "copy into": lambda x: nd.ones((3, 2), mx.cpu()).copyto(x),
    "fill": lambda x: x.__setitem__((0, slice(1, 2)), 1),
    "assign a list": lambda x: x.__setitem__(1, [1, 2]),
    "rows by a list": lambda x: x[[2, 0]],
    "write rows": lambda x: x.__setitem__(nd.array([2, 0]), 5),
    "gamma": lambda x: nd.random.gamma(2, 3, shape=4),
    "multinomial": lambda x: nd.random.multinomial(x),
    "np.normal": lambda x: mx.np.random.normal(0, x.as_np_ndarray()),
    "np.power": lambda x: 2 ** x.as_np_ndarray() // 2 % 3,
    "clip": lambda x: mx.gluon.utils.clip_global_norm([x, x.astype("float16")], 1, check_isfinite=False),
}


@pytest.mark.parametrize("case", WITHOUT_WAITING)
def test_these_do_not_wait(case, counting):
    x = nd.ones((3, 2))
    with counting() as seen:
        WITHOUT_WAITING[case](x)
    assert not seen.waits


def test_an_upload_keeps_the_values_that_it_was_given(gpu):
    source = nd.ones(3, mx.cpu())
    copy = source.as_in_context(gpu)
    source[:] = 5
    close(copy, [1, 1, 1])


def test_float64_on_the_host_is_converted_there(gpu):
    wide, x = nd.array([1, 2], mx.cpu(), "float64"), nd.zeros(2)
    wide.copyto(x)
    (x + 1).copyto(wide)
    wide[0] = x[1] * 4
    close(wide, [8, 3])


@pytest.mark.parametrize("kind", [nd, mx.np], ids=["nd", "np"])
@pytest.mark.parametrize("formula", ["2 ** x", "7 % x", "x % 2", "7 / x", "F.maximum(x, 2)", "F.hypot(x, x * 0 + 2)"])
def test_a_number_beside_an_array_has_the_cpus_gradient(kind, formula, gpu):
    def slope(ctx):
        x = kind.array([0.5, 1.5, 3], ctx=ctx)
        x.attach_grad()
        with autograd.record():
            y = eval(formula.replace("F.hypot", "F.broadcast_hypot" if kind is nd else "F.hypot"), {"x": x, "F": kind})  # noqa: S307
        y.backward()
        return x.grad.asnumpy()

    close(slope(gpu), slope(mx.cpu()))


READINGS = {
    "asnumpy": nd.NDArray.asnumpy,
    "wait_to_read": nd.NDArray.wait_to_read,
    "waitall": lambda x: nd.waitall(),
    "bool": lambda x: bool(x.sum()),
    "copy": lambda x: x.as_in_context(mx.cpu()),
    "copy into": lambda x: x.copyto(nd.zeros(x.shape, mx.cpu())),
}


@pytest.mark.parametrize("reading", READINGS)
def test_a_bad_index_is_reported_once_when_a_result_is_read(reading, gpu):
    rows = nd.ones((3, 2))[nd.array([0, 7, 1])]
    with pytest.raises(IndexError, match=r"(?s)index 7 is out of range for an axis of size 3.*test_operators.py:\d+"):
        READINGS[reading](rows)
    close(nd.ones(2), [1, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, at: nd.take(x, at, mode="raise"),
        lambda x, at: nd.gather_nd(x, at.reshape(1, -1)),
        lambda x, at: nd.softmax_cross_entropy(x, at),
        lambda x, at: nd.contrib.index_copy(x, at, x),
        lambda x, at: x.__setitem__(at, 0),
    ],
)
@pytest.mark.parametrize("bad", [9, -9])
def test_bad_indices_never_reach_a_kernel(call, bad, gpu):
    call(nd.ones((3, 3)), nd.array([0, bad, 1]))  # a device-side assertion would spoil the whole process
    with pytest.raises(mx.MXNetError, match=str(bad)):
        nd.waitall()


@pytest.mark.parametrize(
    "call",
    [
        lambda: nd.ones(3)[[0, 7]],
        lambda: mx.np.ones(3)[np.array([0, 7])],
        lambda: mx.np.random.exponential(-1),
        lambda: mx.npx.random.bernoulli(1.5),
    ],
)
def test_what_the_host_knows_to_be_wrong_is_refused_at_once(call, gpu):
    with pytest.raises(mx.MXNetError, match="out of range|must"):
        call()


def test_a_thread_hears_only_of_its_own_mistakes(gpu):
    x = nd.ones(3)
    thread = threading.Thread(target=lambda: x[nd.array([5], gpu)])
    thread.start()
    thread.join()
    close(x, [1, 1, 1])


def test_a_users_backward_runs_on_the_callers_thread_with_its_modes(gpu):
    seen = []

    class Noting(autograd.Function):
        def forward(self, x):
            return x * 2

        def backward(self, slope):
            seen.append((threading.current_thread(), autograd.is_training(), slope.context))
            return slope * 2

    (x := nd.ones(2)).attach_grad()
    for train_mode in (True, False):
        with autograd.record():
            y = Noting()(x)
        y.backward(train_mode=train_mode)
    assert seen == [(threading.current_thread(), mode, gpu) for mode in (True, False)]
    assert torch.autograd.is_multithreading_enabled()


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30, 0, np.inf])
def test_a_norm_neither_overflows_nor_vanishes(scale, gpu):
    np.testing.assert_allclose(nd.array([[3 * scale, 4 * scale]]).norm(axis=1).asnumpy(), [5 * scale], rtol=1e-6)


def test_adamw_skips_a_step_whose_scale_is_not_finite(gpu):
    weight, mean, variance = nd.ones(3), nd.ones(3), nd.ones(3)
    for scale in (np.nan, np.inf, 0):
        nd.contrib.adamw_update(weight, nd.ones(3), mean, variance, nd.array([scale]), lr=1, eta=1, wd=0.5, out=weight)
    close(nd.stack(weight, mean, variance), np.ones((3, 3)))


@pytest.mark.parametrize("value", [1, np.nan, np.inf, -np.inf])
def test_overflow_is_found_among_many_arrays(value, gpu):
    assert nd.multi_all_finite(nd.ones(3), nd.array([2, value, 3], dtype="float16"), num_arrays=2) == (value == 1)


FLOAT32_PROGRAMS = {
    "orthogonal": lambda: mx.init.Orthogonal()(mx.init.InitDesc("w_weight"), out := nd.zeros((3, 4))) or out,
    "zipfian": lambda: nd.contrib.rand_zipfian(nd.array([1, 2]), 5, 20)[1],
    "unique zipfian": lambda: nd._internal._sample_unique_zipfian(range_max=20, shape=(1, 5))[0],
    "poisson": lambda: nd.random.negative_binomial(3, 0.5, shape=20),
    "beta": lambda: mx.np.random.beta(2, 3, size=20),
    "choice": lambda: mx.np.random.choice(4, 20, p=mx.np.array([0.1, 0.2, 0.3, 0.4])),
    "counts": lambda: mx.np.random.multinomial(50, [0.2, 0.3, 0.5], size=3),
}


@pytest.mark.parametrize("case", FLOAT32_PROGRAMS)
def test_draws_follow_the_gpus_own_seed(case, gpu):
    found = []
    for cpus_seed in (1, 2):
        mx.random.seed(cpus_seed, mx.cpu())
        mx.random.seed(5, gpu)
        found.append(FLOAT32_PROGRAMS[case]())
    assert found[0].context == gpu and np.isfinite(found[0].asnumpy()).all()
    close(found[0].asnumpy(), found[1].asnumpy())


@pytest.mark.parametrize(
    "make",
    [
        lambda: nd.array([1], dtype="float64"),
        lambda: nd.ones(1).astype("float64"),
        lambda: nd.arange(3, dtype="float64"),
        lambda: nd.ones(1, mx.cpu(), "float64").copyto(mx.gpu()),
    ],
)
def test_float64_is_refused_on_apples_gpu(make, gpu):
    if gpu_kind() != "mps":
        pytest.skip("needs Apple's GPU")
    with pytest.raises(mx.MXNetError, match="Apple's GPU has no float64"):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda x: nd.zeros(4096),
        lambda x: nd.array(np.ones(4096)),
        lambda x: nd.ones(4096, mx.cpu()).copyto(mx.gpu()),
        lambda x: x + x,
        lambda x: nd.relu(x),
        lambda x: x.attach_grad(),
        lambda x: mx.gluon.nn.Dense(64, in_units=64).initialize(ctx=mx.gpu()),
    ],
)
def test_a_full_gpu_is_said_to_be_out_of_memory(make, simulation, monkeypatch):
    x = nd.ones(4096)
    monkeypatch.setattr(simulation, "largest", 1024)
    with pytest.raises(mx.MXNetError, match="the GPU is out of memory. Tried to allocate"):
        make(x)


def test_a_gpu_whose_driver_is_too_old_is_not_counted(cuda, simulation, monkeypatch):
    monkeypatch.setattr(simulation, "broken", "The NVIDIA driver on your system is too old.")
    assert mx.context.num_gpus() == 0
    with pytest.raises(mx.MXNetError, match="driver is too old"):
        nd.ones(1, mx.gpu(5))


def test_a_gpu_that_is_not_there_is_refused(gpu):
    with pytest.raises(mx.MXNetError, match=f"this machine has {mx.context.num_gpus()}"):
        nd.ones(1, mx.gpu(mx.context.num_gpus()))
