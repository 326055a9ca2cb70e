#!/usr/bin/env python3
"""Workloads that nothing was tuned on, beside MXNet: published checkpoints, a GluonCV detector, and changing sizes.

    python untuned.py [PREFIX:SHAPE ...]        # such as models/net:1,3,112,112, for models/net-symbol.json

Both engines run as in compare.py. The detector is left out unless gluoncv can be imported by both interpreters.
"""

import argparse
import glob
import importlib.util
import itertools
import sys

import numpy as np

import compare


def predicting(mx, net, shapes):
    inputs = itertools.cycle([mx.nd.random.uniform(shape=shape) for shape in shapes])

    def step():
        outputs = net(next(inputs))
        return [output.asnumpy() for output in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]

    return step


def checkpoint(prefix, shape):
    def build(mx):
        net = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", max(glob.glob(f"{prefix}-*.params")))
        net.hybridize(static_alloc=True, static_shape=True)
        return predicting(mx, net, [shape] * 2)

    return build


def gluoncv_ssd(mx):
    import gluoncv

    net = gluoncv.model_zoo.get_model("ssd_512_mobilenet1.0_voc", pretrained_base=False)
    net.initialize()
    net.hybridize(static_alloc=True, static_shape=True)
    return predicting(mx, net, [(1, 3, 512, 512)] * 2)


def changing_sizes(mx):
    """A step is eight images. The 400 sizes outlast any cache of kernels for one size."""
    net = mx.gluon.model_zoo.vision.resnet18_v1()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    sides = np.random.RandomState(0).permutation(np.arange(400))
    step = predicting(mx, net, [(1, 3, 96 + 4 * (side % 20) + side % 3, 96 + 4 * (side // 20)) for side in sides])
    return lambda: [step() for _ in range(8)]


def workloads(models):
    found = {}
    for model in models:
        prefix, _, shape = model.rpartition(":")
        found[prefix[-21:]] = checkpoint(prefix, tuple(map(int, shape.split(","))))
    if importlib.util.find_spec("gluoncv"):
        found["gluoncv_ssd"] = gluoncv_ssd
    return found | {"changing_sizes": changing_sizes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="PREFIX:SHAPE")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    compare.WORKLOADS = workloads(args.models)
    compare.SERVER = [__file__, *args.models]
    options = ["--serve", args.serve] if args.serve else ["--engines", "regluon", "mxnet", "--only", *compare.WORKLOADS]
    sys.exit(compare.main(options))
