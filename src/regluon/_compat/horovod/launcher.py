"""`horovodrun` for one machine, as the stand-in distribution installs it.

It starts the workers itself, because `torchrun` needs libuv, which PyTorch lacks on Windows.
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

_LOOPBACK = "127.0.0.1"
_GRACE = 30  # seconds in which a worker that is told to end may save its state


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="horovodrun", description="regluon's stand-in for horovodrun. It starts workers on this machine."
    )
    parser.add_argument("-np", "--num-proc", type=int, required=True, help="the number of workers")
    parser.add_argument("-H", "--hosts", default="localhost", help="only this machine, as in localhost:4")
    for flag in ("--gloo", "--mpi", "--verbose", "--autotune", "--disable-cache"):
        parser.add_argument(flag, action="store_true", help="has no effect")
    for option in ("--fusion-threshold-mb", "--cycle-time-ms", "--cache-capacity"):
        parser.add_argument(option, help="has no effect")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what each worker runs, as in: python train.py")
    args = parser.parse_args(argv)
    if not args.command or args.num_proc < 1:
        parser.error("give at least one worker and a command, as in: horovodrun -np 4 python train.py")
    if {host.partition(":")[0] for host in args.hosts.split(",")} - {"localhost", _LOOPBACK, socket.gethostname()}:
        parser.error("it does not reach other machines. Start torchrun on each, with --nnodes and --node-rank")
    program = shutil.which(args.command[0])  # left to itself, Windows finds the Python that a venv was made from
    if program is None:
        parser.error(f"there is no program {args.command[0]!r}")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    workers: list[subprocess.Popen[bytes]] = []
    try:
        for variables in _environments(args.num_proc):
            workers.append(subprocess.Popen([program, *args.command[1:]], env=variables))
        return _watch(workers)
    except KeyboardInterrupt:
        return 130
    finally:
        _end(workers)


def _environments(size: int) -> list[dict[str, str]]:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        meeting = {"MASTER_ADDR": _LOOPBACK, "MASTER_PORT": str(probe.getsockname()[1])}
    common = {**os.environ, **meeting, "WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size)}
    if size > 1:
        common.setdefault("OMP_NUM_THREADS", "1")  # the workers share the cores
    return [{**common, "RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(size)]


def _watch(workers: Sequence[subprocess.Popen[bytes]]) -> int:
    """Wait until all have ended, or one has failed."""
    while True:
        codes = [worker.poll() for worker in workers]
        for rank, code in enumerate(codes):
            if code:
                print(f"horovodrun: worker {rank} ended with status {code}.", file=sys.stderr)
                return 1
        if None not in codes:
            return 0
        time.sleep(0.1)


def _end(workers: Sequence[subprocess.Popen[bytes]]) -> None:
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + _GRACE
    for worker in workers:
        try:
            worker.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            worker.kill()
