"""A small training script, with Gluon and then with Module, that shuffles, draws and saves.

`fixtures/program.zip` is MXNet's side of it:
`regluon compare --mxnet $MXNET_PYTHON --record tests/compare/fixtures/program.zip --steps 2 tests/compare/program.py`
"""

import pickle

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


class Residual(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.conv, self.norm = nn.Conv2D(3, 3, padding=1), nn.BatchNorm()

    def hybrid_forward(self, F, x):
        return F.softsign(x + self.norm(self.conv(x)) + 0.1 * F.random.normal_like(x))


def with_gluon(images, labels):
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(3, 2), Residual(prefix="block_"), nn.MaxPool2D(), nn.Dropout(0.3))
        net.add(nn.Dense(5), nn.Activation("tanh"), nn.Dense(3))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    x, y = next(iter(gluon.data.DataLoader(gluon.data.ArrayDataset(images, labels), 4, shuffle=True)))
    with autograd.record():
        loss = nd.expm1(-nd.pick(net(x), y))
    loss.backward()
    trainer.step(4)
    net.save_parameters("saved")
    net.export("saved")


def with_module(images, labels):
    x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=6, name="first")
    x = mx.sym.Dropout(mx.sym.Activation(x, act_type="sigmoid", name="squash"), p=0.2, name="drop")
    x = mx.sym.L2Normalization(mx.sym.FullyConnected(x, num_hidden=4, name="second"), name="unit")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=3, name="third"), name="softmax"))
    batches = mx.io.NDArrayIter(images, labels, 4, shuffle=True)
    module.fit(batches, initializer=mx.init.Xavier(), num_epoch=10**9, epoch_end_callback=save)


def save(epoch, symbol, weights, states):
    mx.model.save_checkpoint("saved", 0, symbol, weights, states)
    np.save("saved.npy", np.zeros(3))
    with open("saved", "wb") as file:
        pickle.dump(epoch, file)


data = nd.random.uniform(shape=(12, 2, 5, 5)), nd.array(np.random.RandomState().randint(0, 3, 12))
with_gluon(*data)
with_module(*data)
