#!/usr/bin/env python3
"""How long a new process takes to load a checkpoint and give its first answer, beyond `import torch`.

Each run has a process of its own, which has imported torch before the clock starts. A cell is the median of the runs.
"""

import statistics
import subprocess
import sys
import tempfile
import time

MODELS = ("mobilenet_v2_1_0", "resnet18_v1", "resnet50_v1")
SHAPE = (1, 3, 224, 224)
RUNS = 5


def through_gluon(mx, prefix):
    net = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
    net.hybridize()
    return net(mx.nd.ones(SHAPE))


def through_module(mx, prefix):
    symbol, weights, statistics = mx.model.load_checkpoint(prefix, 0)
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", SHAPE)], for_training=False)
    module.set_params(weights, statistics)
    module.forward(mx.io.DataBatch([mx.nd.ones(SHAPE)]), is_train=False)
    return module.get_outputs()[0]


WAYS = {"SymbolBlock": through_gluon, "Module": through_module}


def measure(way, prefix):
    import torch  # noqa: F401

    start = time.perf_counter()
    import regluon

    WAYS[way](regluon, prefix).asnumpy()
    print(time.perf_counter() - start)


def main():
    import regluon as mx

    print(f"{'':20}" + "".join(f"{way:>14}" for way in WAYS))
    with tempfile.TemporaryDirectory() as folder:
        for name in MODELS:
            net = getattr(mx.gluon.model_zoo.vision, name)()
            net.initialize()
            net.hybridize()
            net(mx.nd.ones(SHAPE))
            net.export(f"{folder}/{name}")
            cells = []
            for way in WAYS:
                command = [sys.executable, __file__, way, f"{folder}/{name}"]
                cells.append(statistics.median(float(subprocess.check_output(command)) for _ in range(RUNS)))
            print(f"{name:20}" + "".join(f"{cell:12.2f} s" for cell in cells), flush=True)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
