"""Writes a small model's files: `python write_fixtures.py mxnet` with the real MXNet, or `... regluon`.

The fixtures stand for what users have stored. Add new ones when a format changes; never rewrite the old.
"""

import importlib
import sys
from pathlib import Path

import numpy as np

DTYPES = ("float16", "float32", "float64", "uint8", "int8", "int32", "int64", "bool")


def network(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(2, 3), nn.BatchNorm(), nn.PReLU(), nn.Dropout(0.5), nn.Dense(2))
    return net


def images(mx):
    return mx.nd.array(np.random.RandomState(0).uniform(-1, 1, (2, 1, 4, 4)))


def arrays(mx):
    return {dtype: mx.nd.array([[0, 1, 1], [1, 0, 1]], dtype=dtype) for dtype in DTYPES}


if __name__ == "__main__":
    mx = importlib.import_module(sys.argv[1])
    stem = str(Path(__file__).parent / "fixtures" / f"{sys.argv[1]}-{mx.__version__}")
    net = network(mx)
    net.initialize(mx.init.Uniform(1))
    net.hybridize()
    with mx.autograd.record():
        net(images(mx)).backward()
    mx.nd.save(f"{stem}.expected", net(images(mx)))
    net.export(stem)
    net.save_parameters(f"{stem}.params")
    mx.nd.save(f"{stem}.arrays", arrays(mx))
