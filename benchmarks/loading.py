#!/usr/bin/env python3
"""The time and the peak memory of loading a large .params file, beside MXNet if $MXNET_PYTHON names it.

    python loading.py [GIGABYTES]

Each load has a process of its own, and finds the file in the page cache. Memory counts from just before the load.
The best of three rounds is shown, in each of which all take their turn.
"""

import importlib
import itertools
import os
import subprocess
import sys
import tempfile
import time

WIDTH = 2048
CALLS = ("nd.load", "load_parameters", "SymbolBlock.imports")


def kilobytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))


def network(mx, layers):
    net = mx.gluon.nn.HybridSequential()
    net.add(*(mx.gluon.nn.Dense(WIDTH, in_units=WIDTH, use_bias=False) for _ in range(layers)))
    return net


def measure(engine, call, stem, layers):
    mx = importlib.import_module(engine)
    net = network(mx, int(layers))
    loads = {
        "nd.load": lambda: mx.nd.load(f"{stem}.params"),
        "load_parameters": lambda: net.load_parameters(f"{stem}.params"),
        "SymbolBlock.imports": lambda: mx.gluon.SymbolBlock.imports(
            f"{stem}-symbol.json", "data", f"{stem}-0000.params"
        ),
    }
    before, start = kilobytes("VmRSS"), time.perf_counter()
    kept = loads[call]()
    mx.nd.waitall()
    print(time.perf_counter() - start, (kilobytes("VmHWM") - before) * 1024 / os.path.getsize(f"{stem}.params"))
    return kept


def main(gigabytes=1.0):
    import regluon as mx

    layers = round(float(gigabytes) * 2**30 / (4 * WIDTH**2))
    engines = {"regluon": sys.executable, "mxnet": os.environ.get("MXNET_PYTHON")}
    with tempfile.TemporaryDirectory() as folder:
        net, stem = network(mx, layers), f"{folder}/model"
        net.initialize("ones")
        net.hybridize()
        net(mx.nd.zeros((1, WIDTH)))
        net.export(stem)
        net.save_parameters(f"{stem}.params")
        del net
        best = {}
        for _, call, (engine, python) in itertools.product(range(3), CALLS, filter(all, engines.items())):
            command = [python, "-W", "ignore", __file__, "--measure", engine, call, stem, str(layers)]
            found = tuple(map(float, subprocess.check_output(command).split()))
            best[call, engine] = min(best.get((call, engine), found), found)
        for (call, engine), (seconds, memory) in best.items():
            print(f"{call:22}{engine:9}{seconds:5.2f} s, {memory:.2f}x the file")


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(*sys.argv[1:])
