#!/usr/bin/env python3
"""Time the workloads on several engines in turn, so that a noisy machine slows them all alike.

    python compare.py                          # the field workloads, beside MXNet 1.9.1
    python compare.py --suite basic            # those that PyTorch's engines have too
    python compare.py --engines regluon regluon:imperative --only ssd_detect

Each engine lives in a process of its own. A cell shows the best step time of all rounds and, for
every engine but the first, its time over the first engine's (median of the rounds' ratios).
The engines are regluon, regluon:imperative, regluon:BACKEND, mxnet, torch, inductor and onnxruntime. MXNet runs under
the interpreter that $MXNET_PYTHON names, and is left out without one; the others run under this one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import field_workloads
import gluon_workloads

SUITES = {"field": field_workloads, "basic": gluon_workloads}
WORKLOADS = field_workloads.WORKLOADS | gluon_workloads.WORKLOADS
MXNET_PYTHON = os.environ.get("MXNET_PYTHON")
SERVER = [__file__]  # the script, and its arguments, that an engine's process runs


def build(engine, name):
    family, _, backend = engine.partition(":")
    if family not in ("mxnet", "regluon"):
        import torch_workloads

        return torch_workloads.WORKLOADS[name](engine) if name in torch_workloads.WORKLOADS else None
    if family == "regluon":
        import regluon

        regluon.install_as_mxnet()
    import mxnet

    for suite in SUITES.values():
        if backend == "imperative":
            suite.HYBRIDIZE = {"active": False}
        elif backend:
            suite.HYBRIDIZE = {"backend": backend}
    return WORKLOADS[name](mxnet)


def times_for(step, seconds):
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times


def serve(engine):
    """Answer each workload name on stdin with one round's timings."""
    replies, current = os.fdopen(os.dup(1), "w"), None
    os.dup2(2, 1)
    for name in map(str.strip, sys.stdin):
        if name != current:
            current, step = name, build(engine, name)
            if step:
                first = times_for(step, 0)[0]
                times_for(step, 0)
                times_for(step, 0.3)
        reply = {"first": first, "step": statistics.median(times_for(step, 0.5))} if step else None
        print(json.dumps(reply), file=replies, flush=True)


class Worker:
    def __init__(self, engine, **variables):
        self.engine, self.process, self.environment = engine, None, os.environ | variables
        self.python = MXNET_PYTHON if engine == "mxnet" else sys.executable

    def ask(self, name):
        """One round's timings; None where the engine has no such mode; raises if it crashed."""
        if self.process is None:
            command = [self.python, *SERVER, "--serve", self.engine]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=self.environment
            )
        print(name, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            self.process = None
            raise ChildProcessError(f"{self.engine} failed")
        return json.loads(line)


class FastestMXNet:
    """By default MXNet gives an operator half of the cores. Only its large workloads are faster with all."""

    def __init__(self):
        self.workers = [Worker("mxnet"), Worker("mxnet", OMP_NUM_THREADS=str(os.cpu_count()))]

    def ask(self, name):
        return min((worker.ask(name) for worker in self.workers), key=lambda reply: reply["step"] if reply else 0)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--suite", choices=list(SUITES), default="field")
    parser.add_argument("--engines", nargs="+")
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the ratios to this file")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    if args.serve:
        return serve(args.serve)
    if args.engines is None:
        args.engines = ["regluon", "mxnet"] if MXNET_PYTHON else ["regluon"]
        if args.suite == "basic":
            args.engines.append("torch")
    if "mxnet" in args.engines and not MXNET_PYTHON:
        parser.error("set MXNET_PYTHON to a Python that has MXNet 1.9.1")

    workers = [FastestMXNet() if engine == "mxnet" else Worker(engine) for engine in args.engines]
    ratios, failed = {engine: {} for engine in args.engines[1:]}, False
    print(f"{'':22}" + "".join(f"{engine:>24}" for engine in args.engines) + "   first call")
    for name in args.only or SUITES[args.suite].WORKLOADS:
        try:
            ours, *others = zip(*[[worker.ask(name) for worker in workers] for _ in range(args.rounds)], strict=True)
        except ChildProcessError as error:
            failed = True
            print(f"{name:22}{error}", flush=True)
            continue
        if not ours[0]:
            continue
        cells = [f"{min(r['step'] for r in ours) * 1e3:.2f} ms"]
        for engine, rounds in zip(args.engines[1:], others, strict=True):
            if not rounds[0]:
                cells.append("-")
                continue
            ratio = ratios[engine][name] = statistics.median(
                b["step"] / a["step"] for a, b in zip(ours, rounds, strict=True)
            )
            cells.append(f"{min(r['step'] for r in rounds) * 1e3:.2f} ms {ratio:5.2f}x")
        print(f"{name:22}" + "".join(f"{cell:>24}" for cell in cells) + f"{ours[0]['first']:11.2f} s", flush=True)
    if args.json:
        args.json.write_text(json.dumps(ratios, indent=1))
    print(
        "; ".join(
            f"{statistics.geometric_mean(by_name.values()):.2f}x {engine} (worst {min(by_name.values()):.2f}x)"
            for engine, by_name in ratios.items()
            if by_name
        )
    )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
