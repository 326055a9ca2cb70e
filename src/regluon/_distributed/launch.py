"""How this process was launched, and how it finds the others."""

from __future__ import annotations

import atexit
import ipaddress
import math
import os
import socket
import sys
import threading
import time
from datetime import timedelta
from typing import Any, NamedTuple

import torch.distributed as dist

from .._core.errors import ArgumentError, MXNetError

_LOOPBACK = "127.0.0.1"
# The variables with a process's rank, the number of processes and its rank on its machine.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    ("HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),  # MPICH's and Intel's mpirun
)
_BEAT = 0.2  # seconds between a worker's signs of life to a scheduler


class PeerError(MXNetError, ConnectionError):
    """Another worker has died, cannot be reached, or has not answered in time."""


class Launch(NamedTuple):
    size: int = 1
    rank: int | None = 0  # None: in order of arrival
    local_rank: int | None = 0  # None: in order of arrival on its machine
    address: str = _LOOPBACK
    port: int = 0
    scheduled: bool = False  # a scheduler listens at the address, rather than the first worker


def timeout(default: float = 600.0) -> float:
    """For how many seconds a worker waits for the others."""
    text = os.environ.get("REGLUON_TIMEOUT")
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ArgumentError(f"REGLUON_TIMEOUT must be a positive number of seconds, got {text!r}.")
    return seconds


def _integer(name: str, least: int, most: int, default: int | None = None) -> int:
    text = os.environ.get(name, "" if default is None else str(default))
    if not (text.isdecimal() and least <= int(text) <= most):
        found = f"got {text!r}" if name in os.environ else "and it is not set"
        raise ArgumentError(f"The environment variable {name} must be an integer from {least} to {most}, {found}.")
    return int(text)


def from_environment() -> Launch:
    """A process that no launcher has started is the only worker."""
    env = os.environ
    if "DMLC_NUM_WORKER" in env or "DMLC_ROLE" in env:
        size, port = _integer("DMLC_NUM_WORKER", 1, 1 << 20), _integer("DMLC_PS_ROOT_PORT", 1, 65535, 9091)
        rank = _integer("DMLC_WORKER_ID", 0, size - 1) if "DMLC_WORKER_ID" in env else None
        return Launch(size, rank, None, env.get("DMLC_PS_ROOT_URI") or _LOOPBACK, port, scheduled=True)
    for rank_name, size_name, local_name in _LAUNCHERS:
        if size_name in env:
            size, port = _integer(size_name, 1, 1 << 20), _integer("MASTER_PORT", 1, 65535, 29500)
            local = _integer(local_name, 0, size - 1) if local_name in env else None
            return Launch(size, _integer(rank_name, 0, size - 1), local, env.get("MASTER_ADDR") or _LOOPBACK, port)
    return Launch()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _store(launch: Launch, listen: bool) -> dist.Store:
    options: dict[str, Any] = {"timeout": timedelta(seconds=timeout()), "wait_for_workers": False}
    options["use_libuv"] = os.environ.get("USE_LIBUV", "0" if sys.platform == "win32" else "1") == "1"
    if listen and _is_loopback(launch.address):  # left to itself, torch listens on every interface
        family = socket.AF_INET6 if ":" in launch.address else socket.AF_INET
        options["master_listen_fd"] = socket.create_server((launch.address, launch.port), family=family).detach()
    store = dist.TCPStore(launch.address, launch.port, None, listen, **options)
    return dist.PrefixStore(f"regluon/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}", store)


def unreachable(launch: Launch, error: Exception) -> PeerError:
    host = "the scheduler" if launch.scheduled else "the first worker"
    return PeerError(
        f"The {launch.size} workers did not meet at {launch.address}:{launch.port}: {first_line(error)}\n"
        f"  Check that all were started, {host} too, and that the port is free. They wait for {timeout():g} s "
        "(REGLUON_TIMEOUT)."
    )


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def meet(launch: Launch) -> tuple[dist.Store, int, int]:
    """The store through which the workers find each other, and this one's rank and local rank."""
    env = os.environ
    interface = env.get("DMLC_INTERFACE")
    if not interface and (_is_loopback(launch.address) or env.get("LOCAL_WORLD_SIZE") == str(launch.size)):
        interface = "lo0" if sys.platform == "darwin" else "lo" if sys.platform == "linux" else None
    if interface:
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            env.setdefault(name, str(interface))
    hosted = launch.scheduled or env.get("TORCHELASTIC_USE_AGENT_STORE") == "True"
    store = _store(launch, listen=launch.rank == 0 and not hosted)
    rank = store.add("ranks", 1) - 1 if launch.rank is None else launch.rank
    if rank >= launch.size or store.add(f"rank/{rank}", 1) > 1:
        raise ArgumentError(f"More than {launch.size} workers were started, or two of them have the rank {rank}.")
    if launch.scheduled:
        _report_to_scheduler(store)
    local = store.add(f"machine/{socket.gethostname()}", 1) - 1 if launch.local_rank is None else launch.local_rank
    return store, rank, local


def _report_to_scheduler(store: dist.Store) -> None:
    leaving, process = threading.Event(), os.getpid()

    def report() -> None:
        try:
            while not leaving.wait(_BEAT):
                store.add("beats", 1)
            store.add("left", 1)
        except RuntimeError:
            pass  # the scheduler has gone, and training does not need it

    def leave() -> None:
        if os.getpid() == process:
            leaving.set()
            thread.join(timeout())

    thread = threading.Thread(target=report, name="regluon heartbeat", daemon=True)
    thread.start()
    atexit.register(leave)


def exit_unless_worker() -> None:
    """MXNet's launchers start the training script in every role, and count on the import to end it in these two."""
    if os.environ.get("DMLC_ROLE") in ("server", "scheduler"):
        serve()
        sys.exit(0)


def serve() -> None:
    """Play the role in DMLC_ROLE. A server has nothing to do. A scheduler introduces the workers, and outlasts them."""
    if os.environ.get("DMLC_ROLE") != "scheduler":
        return
    launch = from_environment()
    try:
        store = _store(launch, listen=True)
    except (RuntimeError, OSError) as error:
        raise unreachable(launch, error) from None
    beats, heard = 0, time.monotonic()
    while (left := store.add("left", 0)) < launch.size:
        time.sleep(_BEAT)
        if beats != (beats := store.add("beats", 0)):
            heard = time.monotonic()
        elif time.monotonic() - heard > timeout():
            raise PeerError(f"{launch.size - left} of {launch.size} workers have been silent for {timeout():g} s.")
    time.sleep(_BEAT)  # the last worker is still owed its answer
