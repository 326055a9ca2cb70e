"""Several processes, all started here, that meet on loopback at ports picked here."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close
from regluon._distributed import group, launch
from scale import programs

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the workers are forked")
EXAMPLE = Path(__file__).parents[2] / "examples" / "data_parallel.py"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextlib.contextmanager
def started(*arguments, **variables):
    env = {**os.environ, "OMP_NUM_THREADS": "1", "REGLUON_TIMEOUT": "120", "CUDA_VISIBLE_DEVICES": "", **variables}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def results_of(size, folder, **variables):
    with started(programs.__file__, "work", size, folder, **variables) as process:
        assert process.communicate(timeout=240)[0].splitlines()[-1].split() == ["0"] * size
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(size)]


@pytest.fixture(scope="module", params=["two by MXNet's variables", "four by torchrun's variables"])
def workers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    if request.param.startswith("four"):
        return results_of(4, folder, MASTER_ADDR="127.0.0.1", MASTER_PORT=free_port())
    cluster = {"DMLC_NUM_WORKER": "2", "DMLC_PS_ROOT_URI": "127.0.0.1", "DMLC_PS_ROOT_PORT": free_port()}
    script = "-c", "import regluon; print('the script has run')"
    with (
        started(*script, DMLC_ROLE="scheduler", **cluster) as scheduler,
        started(*script, DMLC_ROLE="server", **cluster) as server,
    ):
        results = results_of(2, folder, DMLC_ROLE="worker", **cluster)
        assert [(role.communicate(timeout=60)[0], role.returncode) for role in (scheduler, server)] == [("", 0)] * 2
    return results


@pytest.mark.parametrize("program", programs.ALIKE, ids=lambda program: program.__name__)
def test_workers_reach_the_weights_of_one_process(workers, program, monkeypatch, tmp_path):
    monkeypatch.setenv("RESULTS", str(tmp_path))
    monkeypatch.setattr(mx.contrib.amp.amp, "_amp_initialized", False)
    first, *others = (results[program.__name__] for results in workers)
    for name, expected in program(mx.kv.create("device")).items():
        if not name.startswith("_"):
            close(first[name], expected, 1e-4)
            assert all(np.array_equal(other[name], first[name]) for other in others)


def test_buckets_leave_during_the_backward_pass_and_again_only_if_outdated(workers):
    for results in workers:
        assert results["trainer_hybridized"]["_early"] >= 6 and results["trainer_hybridized"]["_again"] == 0
        assert results["module_fit"]["_early"] >= 8
        assert results["accumulating"]["_early"] and results["accumulating"]["_again"]
        assert 0 < results["editing_gradients"]["_again"] <= 4  # one step's, after which they wait for the edit


def test_whatever_one_worker_does_alone_all_follow_the_first(workers):
    first, *others = (results["acting_alone"] for results in workers)
    assert [key for key in first for other in others if not np.array_equal(first[key], other[key])] == []
    assert (first["rate", 0, "rate"], first["rate", 1, "rate"], first["store"]) == (0.001, 0.1, -1)


@pytest.mark.parametrize(("setting", "expected"), [("0", False), ("1", True)])
def test_the_meeting_point_obeys_use_libuv(monkeypatch, setting, expected):
    monkeypatch.setenv("USE_LIBUV", setting)
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}.items():
        monkeypatch.setenv(name, value)
    assert launch._store(launch.from_environment(), listen=True).underlying_store.libuvBackend == expected


@pytest.mark.parametrize(
    "change", [lambda x: -x, lambda x: x.flip(0), lambda x: x[[1, 0, *range(2, 512)]], lambda x: x + 1]
)
def test_the_checksum_of_a_large_weight_sees_signs_and_order(change):
    weight = torch.arange(512.0).reshape(512, 1).repeat(1, 32)
    assert group.checksum([weight]) == group.checksum([weight.clone()]) != group.checksum([change(weight)])


def test_unlike_workers_keep_the_same_weights(workers):
    first = workers[0]["unlike_workers"]
    assert not np.allclose(first["plain"], first["compressed"])
    places = [results["unlike_workers"]["place"] for results in workers]
    assert [(rank, size) for rank, _, size in places] == [(rank, len(workers)) for rank in range(len(workers))]
    assert sorted(local for _, local, _ in places) == list(range(len(workers)))
    for results in workers:
        assert all(np.array_equal(results["unlike_workers"][name], first[name]) for name in ("plain", "compressed"))


def test_the_connections_of_discarded_trainers_serve_again(workers):
    assert workers[0]["unlike_workers"]["channels"] <= 3  # for six trainers


def test_every_worker_hears_of_a_mismatch(workers):
    for results in workers:
        assert "Workers 0 and 1 have different parameters" in results["mistakes"]["networks"]
        assert "same keys" in results["mistakes"]["keys"]


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "silent"])
def test_losing_a_worker_fails_the_others_in_time(fate, tmp_path):
    def wait_for(names, seconds):
        deadline = time.monotonic() + seconds
        while not all((tmp_path / name).exists() for name in names):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with started(programs.__file__, "train_forever", 3, tmp_path, MASTER_PORT=free_port()) as process:
        victim = int(process.stdout.readline().split()[1])
        wait_for(["ready0", "ready1", "ready2"], 60)
        os.kill(victim, fate)
        wait_for(["error0", "error2"], 30)  # the timeout is 4 s, and the machine may be busy
        if fate == signal.SIGSTOP:
            os.kill(victim, signal.SIGKILL)
        assert process.communicate(timeout=60)[0].split() == ["1", "-9", "1"]
    assert "last checkpoint" in (tmp_path / "error0").read_text()


def test_the_example_runs_under_torchrun_and_resumes(tmp_path):
    def run(*launcher, epochs):
        with started(*launcher, EXAMPLE, "--epochs", epochs, "--checkpoints", tmp_path) as process:
            lines = process.communicate(timeout=240)[0].splitlines()
        assert process.returncode == 0
        return lines

    where = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    assert run(epochs=1)[-1].startswith("epoch 1: 1 worker")
    (line,) = run("-m", "torch.distributed.run", "--nproc-per-node=2", *where, epochs=2)
    assert line.startswith("epoch 2: 2 worker") and float(line.split()[-1]) > 0.9


def test_without_a_launcher_a_process_is_the_only_worker():
    store = mx.kv.create("dist_sync")
    assert (store.type, store.rank, store.local_rank, store.num_workers) == ("dist_sync", 0, 0, 1)
    close(programs.trainer_hybridized(store)["0"], programs.trainer_hybridized(mx.kv.create("device"))["0"])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"WORLD_SIZE": "4", "RANK": "3", "LOCAL_RANK": "1"}, (4, 3, 1, "127.0.0.1", 29500, False)),
        ({"PMI_SIZE": "4", "PMI_RANK": "3", "MPI_LOCALRANKID": "1"}, (4, 3, 1, "127.0.0.1", 29500, False)),
        ({"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "1"}, (2, 1, None, "127.0.0.1", 29500, False)),
        ({"DMLC_NUM_WORKER": "2", "DMLC_WORKER_ID": "1"}, (2, 1, None, "127.0.0.1", 9091, True)),
        ({"WORLD_SIZE": "2"}, "RANK must be an integer from 0 to 1, and it is not set"),
        ({"WORLD_SIZE": "2", "RANK": "2"}, "RANK must be"),
        ({"DMLC_ROLE": "worker"}, "DMLC_NUM_WORKER"),
    ],
)
def test_reads_the_launchers_variables(variables, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            launch.from_environment()
    else:
        assert launch.from_environment() == expected


def test_a_port_that_is_taken_is_reported(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(os, "environ", {"WORLD_SIZE": "2", "RANK": "0", "MASTER_PORT": str(taken.getsockname()[1])})
        with pytest.raises(ConnectionError, match="did not meet at 127.0.0.1"):
            mx.kv.create("dist_sync")


def test_a_scheduler_gives_up_on_workers_that_never_come(monkeypatch):
    cluster = {"DMLC_ROLE": "scheduler", "DMLC_NUM_WORKER": "2", "DMLC_PS_ROOT_PORT": free_port()}
    monkeypatch.setattr(os, "environ", {**cluster, "REGLUON_TIMEOUT": "1"})
    with pytest.raises(ConnectionError, match="2 of 2 workers have been silent"):
        mx.kv.KVStoreServer(None).run()
