"""`horovodrun` for one machine, as the stand-in distribution installs it. `torchrun` does the work."""

from __future__ import annotations

import argparse
import socket
from collections.abc import Sequence

_LOOPBACK = "127.0.0.1"


def main(argv: Sequence[str] | None = None) -> None:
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
    from torch.distributed import run

    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    meeting = [f"--master-addr={_LOOPBACK}", f"--master-port={port}", f"--local-addr={_LOOPBACK}"]
    run.main([f"--nproc-per-node={args.num_proc}", *meeting, "--no-python", *args.command])
