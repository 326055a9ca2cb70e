"""A network that amplifies rounding. `fixtures/chaotic.zip` is recorded as `program.py` is, without `--steps`."""

import mxnet as mx
from mxnet.gluon import nn

net = nn.HybridSequential()
for _ in range(11):
    net.add(nn.Dense(8), nn.HybridLambda("sin"))
net.initialize(mx.init.Normal(4))
net(mx.nd.random.normal(shape=(2, 8)))
