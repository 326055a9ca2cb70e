"""Prepares an image, predicts with Gluon and with Module, works on the answers, and then learns with arrays alone.

`fixtures/predicting.zip` is MXNet's side of it:
`regluon compare --mxnet $MXNET_PYTHON --record tests/compare/fixtures/predicting.zip tests/compare/predicting.py`
"""

import os

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon.data.vision import transforms

image = nd.random.randint(0, 256, (6, 6, 3)).astype("uint8")
steps = [transforms.CenterCrop(4), transforms.RandomBrightness(0.5), transforms.ToTensor(), transforms.Normalize(0.5)]
net = gluon.nn.Dense(5)
net.initialize(mx.init.Xavier())
scores = net(transforms.Compose(steps)(image).expand_dims(0))
print(nd.softmin(scores).asnumpy())

np.savetxt("rows.csv", np.random.normal(size=(4, 4)), delimiter=",")
rows = next(mx.io.CSVIter(data_csv="rows.csv", data_shape=(4,), batch_size=4)).data[0]
module = mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="dense"), label_names=None)
module.bind([("data", (4, 4))], for_training=False)
module.init_params()
module.forward(mx.io.DataBatch([nd.arctan(rows)]))
print(module.get_outputs()[0])

unused = gluon.Parameter("unused", shape=(3,))
unused.initialize()
print(unused.list_data()[0])  # each side's own draw

weight = nd.random.normal(shape=(3,))
weight.attach_grad()
with autograd.record():
    loss = nd.sinh(weight)
loss.backward()
os._exit(0)
