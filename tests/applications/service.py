"""Threads answer requests of several sizes from one network, whose weights are replaced between waves."""

import contextlib
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import mxnet as mx
from common import ByName, normal
from mxnet import gluon, nd
from mxnet.gluon import nn


def network(prefix):
    net = nn.HybridSequential(prefix=prefix)
    with net.name_scope():
        net.add(nn.Conv2D(8, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
        net.add(nn.Conv2D(8, 3, padding=1, activation="relu"), nn.Dropout(0.5), nn.GlobalAvgPool2D(), nn.Dense(3))
    net.initialize(ByName())
    net(nd.ones((1, 3, 8, 8)))
    return net


def main(hybridize):
    # MXNet's blocks were not safe to share between threads.
    turn = contextlib.nullcontext() if mx.__name__ == "regluon" else threading.Lock()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        files = [os.path.join(folder, name) for name in ("first.params", "second.params", "model")]
        network("second_").save_parameters(files[1])
        net, exported = network("first_"), network("third_")
        net.save_parameters(files[0])
        exported.hybridize()
        exported(nd.ones((1, 3, 8, 8)))
        exported.export(files[2])
        imported = gluon.SymbolBlock.imports(files[2] + "-symbol.json", ["data"], files[2] + "-0000.params")
        net.hybridize(hybridize)
        imported.hybridize(hybridize)

        def answer(request):
            image = normal(f"request{request}", 1 + request % 3, 8 + request % 2 * 4, 8, 3)
            with turn, mx.Context("cpu"):
                x = nd.array(image).transpose((0, 3, 1, 2))
                return (net(x) + imported(x)).softmax().max().asscalar()

        answers = []
        for file in (files[0], files[1], files[0]):
            net.load_parameters(file)
            answers += pool.map(answer, range(16))
        return answers
