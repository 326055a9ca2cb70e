"""Twelve workloads in MXNet's public API. Each takes the `mxnet` module and returns one step."""

import itertools

import numpy as np

WORKLOADS = {}
HYBRIDIZE = {}  # extra arguments for hybridize(), such as a backend


def workload(build):
    WORKLOADS[build.__name__] = build
    return build


def _inference(mx, net, shape):
    net.initialize(mx.init.Xavier())
    net.hybridize(static_alloc=True, static_shape=True, **HYBRIDIZE)
    inputs = itertools.cycle([mx.nd.random.uniform(shape=shape) for _ in range(2)])
    return lambda: net(next(inputs)).asnumpy()


def _training(mx, net, x, y, optimizer, loss=None):
    net.initialize(mx.init.Xavier())
    net.hybridize(static_alloc=True, static_shape=True, **HYBRIDIZE)
    loss = loss or mx.gluon.loss.SoftmaxCrossEntropyLoss()
    loss.hybridize()
    options = {"learning_rate": 1e-3, **({"momentum": 0.9} if optimizer == "sgd" else {})}
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, options)

    def step():
        with mx.autograd.record():
            value = loss(net(x), y)
        value.backward()
        trainer.step(x.shape[0])
        mx.nd.waitall()

    return step


def _labels(mx, classes, shape):
    return mx.nd.array(np.random.RandomState(0).randint(classes, size=shape))


@workload
def resnet50_infer_b1(mx):
    return _inference(mx, mx.gluon.model_zoo.vision.resnet50_v1(), (1, 3, 224, 224))


@workload
def resnet18_infer_b8(mx):
    return _inference(mx, mx.gluon.model_zoo.vision.resnet18_v1(), (8, 3, 224, 224))


@workload
def mobilenetv2_infer_b1(mx):
    return _inference(mx, mx.gluon.model_zoo.vision.mobilenet_v2_1_0(), (1, 3, 224, 224))


@workload
def decoder_infer(mx):
    nn = mx.gluon.nn

    class Decoder(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            with self.name_scope():
                self.conv, self.norm = nn.Conv2D(3, 1), nn.BatchNorm()

        def hybrid_forward(self, F, x):
            x = self.conv(F.relu(x))
            return self.norm(F.contrib.BilinearResize2D(x, height=800, width=800))

    return _inference(mx, Decoder(), (5, 50, 400, 400))


@workload
def resnet18_train_b32(mx):
    net = mx.gluon.model_zoo.vision.resnet18_v1(classes=10, thumbnail=True)
    return _training(mx, net, mx.nd.random.uniform(shape=(32, 3, 32, 32)), _labels(mx, 10, 32), "sgd")


@workload
def prelu_cnn_train_b64(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(
        nn.Conv2D(16, 3),
        nn.ELU(),
        nn.Conv2D(32, 3),
        nn.LeakyReLU(0.25),
        nn.MaxPool2D(),
        nn.Conv2D(32, 3),
        nn.PReLU(),
        nn.MaxPool2D(),
        nn.Dense(128, "relu"),
        nn.Dense(10),
    )
    return _training(mx, net, mx.nd.random.uniform(shape=(64, 1, 28, 28)), _labels(mx, 10, 64), "adam")


@workload
def mlp_train_b64(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(nn.Dense(128, "relu"), nn.Dense(64, "relu"), nn.Dense(10))
    return _training(mx, net, mx.nd.random.uniform(shape=(64, 784)), _labels(mx, 10, 64), "adam")


@workload
def lstm_train_b32(mx):
    gluon = mx.gluon
    net = gluon.nn.HybridSequential()
    net.add(
        gluon.nn.Embedding(2000, 200),
        gluon.rnn.LSTM(200, 2, layout="NTC", input_size=200),
        gluon.nn.Dense(2000, flatten=False),
    )
    return _training(mx, net, _labels(mx, 2000, (32, 35)), _labels(mx, 2000, (32, 35)), "sgd")


@workload
def transformer_train_b8(mx):
    nn = mx.gluon.nn
    width, heads = 256, 4

    class Layer(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            with self.name_scope():
                self.qkv, self.out = nn.Dense(3 * width, flatten=False), nn.Dense(width, flatten=False)
                self.up, self.down = nn.Dense(4 * width, flatten=False), nn.Dense(width, flatten=False)
                self.norm1, self.norm2, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()

        def hybrid_forward(self, F, x):
            q, k, v = (
                part.reshape((0, 0, heads, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))
                for part in F.split(self.qkv(self.norm1(x)), num_outputs=3, axis=2)
            )
            weights = F.softmax(F.batch_dot(q, k, transpose_b=True) / (width // heads) ** 0.5)
            mixed = F.batch_dot(weights, v).reshape((-4, -1, heads, 0, 0)).transpose((0, 2, 1, 3))
            x = x + self.out(mixed.reshape((0, 0, -1)))
            return x + self.down(self.gelu(self.up(self.norm2(x))))

    net = nn.HybridSequential()
    net.add(Layer(), Layer(), nn.Dense(10))
    return _training(mx, net, mx.nd.random.uniform(shape=(8, 128, width)), _labels(mx, 10, 8), "adam")


@workload
def mixture_train(mx):
    class Mixture(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.logit = self.params.get("logit", shape=(1, 2), init="zeros")
            self.mean = self.params.get("mean", shape=(1, 2), init=mx.init.Uniform(3))
            self.log_var = self.params.get("log_var", shape=(1, 2), init="zeros")

        def hybrid_forward(self, F, x, logit, mean, log_var):
            squared = F.broadcast_div(F.square(F.broadcast_sub(x, mean)), F.exp(log_var))
            joint = F.broadcast_add(-0.5 * squared, F.log_softmax(logit) - 0.5 * log_var)
            top = F.max(joint, axis=1, keepdims=True)
            return -(top + F.log(F.sum(F.exp(F.broadcast_sub(joint, top)), axis=1, keepdims=True)))

    x = mx.nd.random.normal(shape=(1000, 1))
    return _training(mx, Mixture(), x, mx.nd.zeros((1000, 1)), "adam", mx.gluon.loss.L1Loss())


@workload
def elementwise_chain(mx):
    class Chain(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            gelu = 0.5 * x * (1 + F.tanh(0.79788456 * (x + 0.044715 * x * x * x)))
            return gelu * F.sigmoid(x) + F.sqrt(F.abs(x) + 1)

    return _inference(mx, Chain(), (2048, 2048))


@workload
def eager_1000_small_ops(mx):
    a, b = mx.nd.ones((8, 8)), mx.nd.ones((8, 8))

    def step():
        x = a
        for _ in range(250):
            x = mx.nd.relu((x + b) * 0.5).reshape((8, 8))
        return x.asnumpy()

    return step
