"""Three small networks, each trained for 20 steps on regluon or on MXNet. `record_blocks.py` keeps MXNet's run."""

import numpy as np

from gluon.observe import normal, seed_weights

STEPS, WORDS = 20, 7


def _whole_numbers(name, shape, limit):
    return np.abs(normal(name, shape) * 100).astype(int) % limit


def convolutional(mx):
    nn = mx.gluon.nn

    class Residual(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2D(4, 3, padding=1, use_bias=False), nn.BatchNorm()

        def hybrid_forward(self, F, x):
            return F.relu(x + self.norm(self.conv(x)))

    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(2), Residual())
    net.add(nn.GlobalAvgPool2D(), nn.Dense(3))

    def batch(step):
        return normal(f"images{step}", (8, 3, 10, 10)), _whole_numbers(f"labels{step}", (8,), 3)

    return net, batch, "sgd", {"learning_rate": 0.1, "momentum": 0.9, "wd": 1e-3}


def _text(step):
    words = _whole_numbers(f"words{step}", (4, 6), WORDS)
    return words[:, :-1], words[:, 1:]


def recurrent(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(nn.Embedding(WORDS, 4), mx.gluon.rnn.LSTM(5, 2, "NTC", input_size=4), nn.Dense(WORDS, flatten=False))
    # With the usual epsilon, Adam magnifies the rounding in a gradient that is nearly zero.
    return net, _text, "adam", {"learning_rate": 0.01, "clip_gradient": 0.05, "epsilon": 1e-5}


def transformer(mx):
    nn, width, heads = mx.gluon.nn, 8, 2

    class Layer(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.mix, self.join = nn.Dense(3 * width, flatten=False), nn.Dense(width, flatten=False)
            self.up, self.act, self.down = nn.Dense(12, flatten=False), nn.GELU(), nn.Dense(width, flatten=False)
            self.first, self.second = nn.LayerNorm(), nn.LayerNorm()

        def hybrid_forward(self, F, x):
            parts = F.split(self.mix(self.first(x)), num_outputs=3, axis=2)
            q, k, v = (p.reshape((0, 0, heads, -1)).swapaxes(1, 2).reshape((-3, 0, 0)) for p in parts)
            places = F.arange(5)
            future = F.broadcast_lesser(places.reshape((1, -1, 1)), places.reshape((1, 1, -1)))
            scores = F.broadcast_sub(F.contrib.div_sqrt_dim(F.batch_dot(q, k, transpose_b=True)), future * 1e4)
            seen = F.batch_dot(F.softmax(scores), v).reshape((-4, -1, heads, 0, 0)).swapaxes(1, 2).reshape((0, 0, -3))
            x = x + self.join(seen)
            return x + self.down(self.act(self.up(self.second(x))))

    net = nn.HybridSequential()
    net.add(nn.Embedding(WORDS, width), Layer(), Layer(), nn.Dense(WORDS, flatten=False))
    return net, _text, "nag", {"learning_rate": 0.02, "momentum": 0.9}


MODELS = {"convolutional": convolutional, "recurrent": recurrent, "transformer": transformer}


def train(mx, name, hybrid=False):
    """The network; and its last weights, with the loss of each step and a last prediction."""
    with mx.name.NameManager():
        net, batch, optimizer, settings = MODELS[name](mx)
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize()
    net(mx.nd.array(batch(0)[0]))
    seed_weights(mx, net)
    net.hybridize(hybrid)
    loss.hybridize(hybrid)
    trainer, losses = mx.gluon.Trainer(net.collect_params(), optimizer, settings), []
    for step in range(STEPS):
        x, y = map(mx.nd.array, batch(step))
        with mx.autograd.record():
            losses.append(loss(net(x), y))
        losses[-1].backward()
        trainer.step(len(x))
    found = {"losses": mx.nd.stack(*losses), "prediction": net(x)}
    found.update((name, param.data()) for name, param in net.collect_params().items())
    return net, {name: array.asnumpy() for name, array in found.items()}


def observations(mx):
    return {name: ({}, train(mx, name)[1]) for name in MODELS}
