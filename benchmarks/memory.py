#!/usr/bin/env python3
"""Peak memory of each basic workload of compare.py beside eager PyTorch's, and what the first calls cost.

Each run has a process of its own. Memory is the highest resident size over five steps, less that after the imports,
so it counts the weights. It needs Linux.
"""

import importlib
import json
import subprocess
import sys

import gluon_workloads
from loading import kilobytes

import compare


def measure(engine, name):
    importlib.import_module("torch_workloads" if engine == "torch" else "regluon")
    before = kilobytes("VmRSS")
    step = compare.build(engine, name)
    times = [compare.times_for(step, 0)[0] for _ in range(5)]
    print(json.dumps([(kilobytes("VmHWM") - before) / 1024, *times[:2]]))


def main(names):
    print(f"{'':22}{'regluon':>10}{'PyTorch':>10}   first call, second call, imperative first call")
    for name in names or gluon_workloads.WORKLOADS:
        ours, imperative, theirs = (
            json.loads(subprocess.check_output([sys.executable, __file__, "--measure", engine, name]))
            for engine in ("regluon", "regluon:imperative", "torch")
        )
        calls = f"{ours[1]:.2f} s, {ours[2]:.2f} s, {imperative[1]:.2f} s"
        print(f"{name:22}{ours[0]:7.0f} MB{theirs[0]:7.0f} MB   {calls}", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(sys.argv[1:])
