"""Train a hybridized convolutional network on scikit-learn's handwritten digits, export it and load it again."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from tqdm import trange

import regluon as mx
from regluon import autograd, gluon, nd
from regluon.gluon import nn

BATCH = 32


class DigitNet(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.features = nn.HybridSequential()
            for channels in (16, 32):
                self.features.add(nn.Conv2D(channels, 3, padding=1), nn.BatchNorm())
                self.features.add(nn.PReLU(in_channels=channels), nn.MaxPool2D())
            self.features.add(nn.Dropout(0.25))
            self.output = nn.Dense(10)

    def hybrid_forward(self, F, x):
        if autograd.is_training():
            x = x + 0.1 * F.random.normal(shape=x.shape)  # noise that follows the input
        x = F.contrib.BilinearResize2D(x, height=x.shape[2] * 2, width=x.shape[3] * 2)  # and a size that does
        return self.output(self.features(x))


class CrossEntropy(gluon.HybridBlock):
    def hybrid_forward(self, F, scores, labels):
        return F.logsumexp(scores, axis=1) - F.pick(scores, labels, axis=1)


def load():
    """(images, labels) for training, and a fifth of them held out."""
    digits = load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    images, labels = nd.array(digits.images[order, None] / 16), nd.array(digits.target[order])
    held_out = len(order) // 5
    return (images[held_out:], labels[held_out:]), (images[:held_out], labels[:held_out])


def step(net, loss, trainer, images, labels):
    with autograd.record():
        losses = loss(net(images), labels)
    losses.backward()
    trainer.step(len(images))
    return losses.mean().asscalar()


def train(net, loss, images, labels, epochs):
    trainer = gluon.Trainer(net.collect_params(), "adam")
    for epoch in (progress := trange(epochs, desc="training", unit="epoch")):
        trainer.set_learning_rate(0.003 * (1 - epoch / epochs))
        batches = nd.random.shuffle(nd.arange(len(images)))
        rows = [batches[start : start + BATCH] for start in range(0, len(images), BATCH)]
        progress.set_postfix(loss=f"{np.mean([step(net, loss, trainer, images[r], labels[r]) for r in rows]):.3f}")


def milliseconds(action):
    times = []
    for _ in range(50):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def report_speed(net, loss, images, labels):
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0})
    for name, active in (("imperative", False), ("hybridized", True)):
        net.hybridize(active)
        loss.hybridize(active)
        training = milliseconds(lambda: step(net, loss, trainer, images, labels))
        inference = milliseconds(lambda: net(images).asnumpy())
        print(f"{name}: {training:.2f} ms a training step, {inference:.2f} ms a prediction (batch of {len(images)})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--output", type=Path, default=Path("build/digits"), help="the export's path, less its endings")
    args = parser.parse_args()

    mx.random.seed(0)
    (images, labels), (test_images, test_labels) = load()
    net, loss = DigitNet(), CrossEntropy()
    net.initialize(mx.init.Xavier())
    net.hybridize(strict=True)
    loss.hybridize(strict=True)
    train(net, loss, images, labels, args.epochs)
    scores = net(test_images)
    accuracy = (scores.argmax(axis=1) == test_labels).mean().asscalar()
    print(f"accuracy on {len(test_images)} held-out images: {accuracy:.1%}")

    args.output.parent.mkdir(parents=True, exist_ok=True)
    symbol_file, params_file = net.export(args.output)
    reloaded = gluon.SymbolBlock.imports(symbol_file, ["data"], params_file)
    difference = (reloaded(test_images) - scores).abs().max().asscalar()
    print(f"exported {symbol_file} and {params_file}; reloaded, its scores differ by {difference:.1g}")

    report_speed(net, loss, images[:BATCH], labels[:BATCH])
    return int(accuracy < 0.97 or difference > 1e-3)


if __name__ == "__main__":
    raise SystemExit(main())
