"""Trains three of the book's models with d2l's own classes, on data made here. Prints each first and last loss."""

import json
import random

import regluon

regluon.install_as_mxnet()

from d2l import mxnet as d2l  # noqa: E402
from mxnet import init, np, npx  # noqa: E402
from mxnet.gluon import nn  # noqa: E402

npx.set_np()
npx.random.seed(0)
random.seed(0)


def fitted(model, data, epochs, clip=0):
    curve = []
    model.board.draw = lambda x, y, label, every_n: label in ("train_loss", "train_ppl") and curve.append(float(y))
    d2l.Trainer(max_epochs=epochs, gradient_clip_val=clip).fit(model, data)
    return {"first": curve[0], "last": curve[-1]}


class Stripes(d2l.DataModule):
    """Noisy images in which the class is the number of the bright row."""

    def __init__(self):
        super().__init__()
        self.batch_size, self.y = 16, np.arange(80) % 4
        self.X = np.random.normal(0, 0.3, (80, 1, 8, 8))
        self.X[np.arange(80), 0, self.y * 2] += 1

    def get_dataloader(self, train):
        return self.get_tensorloader((self.X, self.y), train, slice(0, 64) if train else slice(64, None))


class ResNet(d2l.Classifier):
    def __init__(self):
        super().__init__()
        self.lr, self.net = 0.1, nn.Sequential()
        self.net.add(nn.Conv2D(8, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1))
        self.net.add(d2l.Residual(8), d2l.Residual(16, use_1x1conv=True, strides=2), nn.GlobalAvgPool2D(), nn.Dense(4))
        self.net.initialize(init.Xavier())


def resnet():
    return fitted(ResNet(), Stripes(), 8)


class Refrain(d2l.TimeMachine):
    def _download(self):
        return "the time traveller came back " * 10


def gru():
    data = Refrain(batch_size=32, num_steps=8, num_train=192, num_val=32)
    model = d2l.RNNLM(d2l.GRU(24, 1), len(data.vocab), lr=4)
    return fitted(model, data, 20, clip=1) | {"said": model.predict("the time tr", 7, data.vocab)}


class Counting(d2l.MTFraEng):
    def _download(self):
        words = {"one": "un", "two": "deux", "three": "trois", "four": "quatre"}
        rows = [random.choices(list(words), k=random.randint(1, 2)) for _ in range(80)]
        return "\n".join(f"{' '.join(row)}\t{' '.join(map(words.get, row))}" for row in rows)


class Decoder(d2l.AttentionDecoder):
    """The book leaves its transformer's decoder out of the package. This one has a single block."""

    def __init__(self, vocabulary, width):
        super().__init__()
        self.embedding, self.positions = nn.Embedding(vocabulary, width), d2l.PositionalEncoding(width, 0)
        self.own, self.other = d2l.MultiHeadAttention(width, 2, 0), d2l.MultiHeadAttention(width, 2, 0)
        self.norm1, self.norm2, self.dense = d2l.AddNorm(0), d2l.AddNorm(0), nn.Dense(vocabulary, flatten=False)
        self.initialize()

    def init_state(self, encoded, lengths):
        return encoded, lengths

    def forward(self, X, state):
        X = self.positions(self.embedding(X) * 4)
        earlier = np.tile(np.arange(1, X.shape[1] + 1), (X.shape[0], 1))
        X = self.norm1(X, self.own(X, X, X, earlier))
        return self.dense(self.norm2(X, self.other(X, state[0], *state))), state


def transformer():
    data = Counting(batch_size=32, num_steps=3, num_train=64, num_val=16)
    encoder = d2l.TransformerEncoder(len(data.src_vocab), 16, 16, 2, 1, 0.05)
    model = d2l.Seq2Seq(encoder, Decoder(len(data.tgt_vocab), 16), data.tgt_vocab["<pad>"], lr=0.02)
    return fitted(model, data, 30, clip=1)


print(json.dumps({program.__name__: program() for program in (resnet, gru, transformer)}))
