"""Worker processes: how they start, fail and end."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch

import regluon as mx
from regluon._compat import dataloader as legacy
from regluon.gluon.data import DataLoader, SimpleDataset

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
TEN = SimpleDataset(list(range(10)))
PIDS = TEN.transform(lambda _: os.getpid())


@pytest.fixture(autouse=True)
def _none_is_left_behind():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


def pids(batches):
    return {int(batch.asscalar()) for batch in batches}


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until_ended(workers):
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_workers_last_from_epoch_to_epoch_and_end_with_the_loader():
    loader = DataLoader(PIDS, 1, num_workers=2)
    workers = pids(loader)
    assert len(workers) == 2 and pids(loader) == workers
    del loader
    assert not any(map(is_running, workers))


@pytest.mark.parametrize("thread_pool", [False, True])
def test_workers_end_with_a_loop_that_is_left(thread_pool):
    threads = set(threading.enumerate())
    loader = DataLoader(TEN, 1, num_workers=2, thread_pool=thread_pool)
    for _ in loader:
        break
    assert not multiprocessing.active_children() and set(threading.enumerate()) <= threads
    assert len(list(loader)) == 10
    loader.clean()
    assert not multiprocessing.active_children() and set(threading.enumerate()) <= threads


def test_a_worker_that_died_between_epochs_is_replaced():
    loader = DataLoader(PIDS, 1, num_workers=1)
    list(loader)
    (worker,) = multiprocessing.active_children()
    worker.kill()
    worker.join()
    assert pids(loader) - {worker.pid}


def test_workers_end_when_their_parent_is_killed():
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def train():
        batches = iter(DataLoader(TEN.transform(lambda x: os.getpid() if x < 2 else time.sleep(60)), 1, num_workers=2))
        theirs.send(pids([next(batches), next(batches)]))
        time.sleep(60)

    parent = context.Process(target=train)
    parent.start()
    workers = ours.recv() if ours.poll(30) else ()
    parent.kill()
    parent.join()
    assert len(workers) == 2
    wait_until_ended(workers)


@pytest.mark.parametrize(
    ("end", "cause"),
    [(lambda: os._exit(3), "exited with code 3"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "SIGKILL.*memory")],
)
@pytest.mark.parametrize("first", [lambda: 0, lambda: time.sleep(60)], ids=["awaited", "while another is awaited"])
def test_a_dead_worker_is_an_error(end, cause, first):
    with pytest.raises(mx.MXNetError, match=f"worker 1 .*{cause}"):
        list(DataLoader(TEN.transform(lambda x: end() if x % 2 else first()), 1, num_workers=2, timeout=30))


@pytest.mark.parametrize("thread_pool", [False, True])
def test_timeout(thread_pool):
    loader = DataLoader(
        TEN.transform(lambda _: time.sleep(0.3)), 1, num_workers=1, thread_pool=thread_pool, timeout=0.01
    )
    with pytest.raises(multiprocessing.TimeoutError, match="0.01 s"):
        list(loader)


class Picky(Exception):
    def __init__(self, file, line):
        super().__init__(f"{file}, line {line}")


@pytest.mark.parametrize(("held", "kind"), [(None, Picky), (threading.Lock(), mx.MXNetError)], ids=["plain", "lock"])
def test_an_error_that_pickle_cannot_carry_keeps_its_words_and_its_traceback(held, kind):
    def parse(_):
        error = Picky("a.txt", 3)
        error.held = held
        raise error

    with pytest.raises(kind, match="a.txt, line 3") as caught:
        list(DataLoader(TEN.transform(parse), 1, num_workers=1))
    assert "in parse" in str(caught.value.__cause__)


def test_forking_after_torchs_threads_have_started():
    def total(_):
        return mx.nd.ones((512, 512)).exp().log().sum()

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected = total(0).asscalar()
        assert next(iter(DataLoader(TEN.transform(total), 1, num_workers=1, timeout=20))).asscalar() == expected
        with multiprocessing.get_context("fork").Pool(1, legacy._worker_initializer, [TEN.transform(total)]) as pool:
            assert next(legacy._MultiWorkerIter(pool, legacy.default_mp_batchify_fn, [[0]], timeout=20)) == expected
    finally:
        torch.set_num_threads(before)


def test_long_lists_of_indices_and_long_answers_do_not_block_each_other():
    batches = DataLoader(range(600_000), 150_000, batchify_fn=list, num_workers=1, timeout=20)
    assert [batch[-1] for batch in batches] == [149_999, 299_999, 449_999, 599_999]


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="this Python has no memfd")
def test_batches_that_are_kept_hold_no_descriptor_and_nothing_in_dev_shm():
    def mapped():
        with open("/proc/self/maps") as maps:
            return [line for line in maps if "regluon-batch" in line or "/dev/shm" in line]

    descriptors, before = len(os.listdir("/proc/self/fd")), mapped()
    batches = list(DataLoader(TEN.transform(lambda x: mx.nd.full((1 << 18,), x)), 1, num_workers=2))
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    assert [line.count("memfd") for line in mapped() if line not in before] == [1] * 10
    assert [batch.mean().asscalar() for batch in batches] == list(range(10))
    del batches
    assert mapped() == before


SPAWNING = """
import multiprocessing, threading
import regluon
regluon.install_as_mxnet()
multiprocessing.set_start_method("spawn")

class Last(Exception):
    pass

def sample(x):
    import mxnet as mx
    if x == 2:
        raise Last
    return mx.nd.full((1 << 18,), x + offset)

offset, data = 10, regluon.gluon.data
try:
    for batch in data.DataLoader(data.SimpleDataset(range(3)).transform(lambda x: sample(x)), 1, num_workers=1):
        print(batch.mean().asscalar())
except Last:
    print("last")
try:
    list(data.DataLoader([threading.Lock()], 1, num_workers=1))
except regluon.MXNetError as error:
    print(error)
"""


def test_spawned_workers_take_lambdas_and_know_mxnet():
    done = subprocess.run([sys.executable, "-c", SPAWNING], capture_output=True, text=True, timeout=300)
    assert done.stdout.startswith("10.0\n11.0\nlast\nDataLoader cannot send the dataset"), done.stderr


def test_a_librarys_own_pool_gives_batches_in_order_with_numbers_of_their_own():
    dataset = TEN.transform(lambda x: (x, np.random.rand()))
    with multiprocessing.get_context("fork").Pool(2, legacy._worker_initializer, [dataset]) as pool:
        batches = legacy._MultiWorkerIter(
            pool, legacy.default_mp_batchify_fn, [[i] for i in range(10)], True, prefetch=4
        )
        assert len(batches) == 10
        labels, draws = zip(*batches, strict=True)
    assert [(x.asscalar(), x.context) for x in labels] == [(i, mx.cpu_pinned()) for i in range(10)]
    assert len({x.asscalar() for x in draws}) == 10
    assert legacy._as_in_context([(labels[0], 1)], mx.cpu(1))[0][0].context == mx.cpu(1)
    assert len(list(legacy.DataLoaderV1(TEN, 5))) == 2
