"""Cuts the head off a checkpoint, freezes its first layers and trains a new head: with Gluon, then with Module."""

import os
import re
import tempfile

import mxnet as mx
from common import ByName, normal
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


def write_checkpoint(prefix):
    net = nn.HybridSequential(prefix="old_")
    with net.name_scope():
        for channels in (4, 6):
            # The layer to be frozen keeps its statistics. Otherwise MXNet updated them on a GPU and not on a CPU.
            norm = nn.BatchNorm(use_global_stats=channels == 4)
            net.add(nn.Conv2D(channels, 3, use_bias=False), norm, nn.Activation("relu"))
        net.add(nn.GlobalAvgPool2D(), nn.Dense(10))
    net.initialize(ByName())
    net.hybridize()
    net(nd.ones((1, 3, 8, 8)))
    net.export(prefix)


def batch(step, shape):
    return nd.array(normal(f"images{step}", 4, *shape)), nd.array([(step + row) % 3 for row in range(4)])


def with_gluon(hybridize, prefix, cut, frozen, shape):
    symbol = mx.sym.load(prefix + "-symbol.json")
    body = gluon.SymbolBlock(symbol.get_internals()[cut], mx.sym.var("data"))
    body.collect_params().load(prefix + "-0000.params", ctx=mx.cpu(), ignore_extra=True)
    body.collect_params(frozen).setattr("grad_req", "null")
    body.collect_params().setattr("lr_mult", 0.1)
    net = nn.HybridSequential(prefix="new_")
    with net.name_scope():
        net.add(body, nn.Dense(3))
    net[1].initialize(ByName())
    net.hybridize(hybridize, static_alloc=True)
    trainer = gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.02, "momentum": 0.9, "wd": 1e-3})
    criterion, history = gluon.loss.SoftmaxCELoss(), []
    for step in range(4):
        if step == 2:  # thaw
            for name, param in body.collect_params(frozen).items():
                param.grad_req = "write" if name.endswith("weight") else "null"
            net.hybridize(hybridize, static_alloc=True)
        images, labels = batch(step, shape)
        with autograd.record():
            loss = criterion(net(images), labels)
        loss.backward()
        trainer.step(4)
        history += [loss.mean().asscalar(), *net(images)[0].asnumpy()]
    return history


def with_module(prefix, cut, frozen, shape):
    symbol, args, aux = mx.model.load_checkpoint(prefix, 0)
    head = mx.sym.FullyConnected(symbol.get_internals()[cut], num_hidden=3, name="new_head")
    head = mx.sym.SoftmaxOutput(head, name="softmax")
    names = head.list_arguments()
    module = mx.mod.Module(head, fixed_param_names=[name for name in names if re.match(frozen, name)])
    images, labels = (nd.concat(*parts, dim=0) for parts in zip(batch(0, shape), batch(1, shape)))  # noqa: B905
    data = mx.io.NDArrayIter(images, labels, batch_size=4)
    args = {name: value for name, value in args.items() if name in names}
    module.fit(data, arg_params=args, aux_params=aux, allow_missing=True, initializer=ByName(), num_epoch=2)
    return module.predict(data).asnumpy().ravel().tolist()


def tune(hybridize, *checkpoint):
    return with_gluon(hybridize, *checkpoint) + with_module(*checkpoint)


def main(hybridize):
    with tempfile.TemporaryDirectory() as folder:
        prefix = os.path.join(folder, "old")
        write_checkpoint(prefix)
        return tune(hybridize, prefix, "old_pool0_fwd_output", "old_(conv|batchnorm)0", (3, 8, 8))
