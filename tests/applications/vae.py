"""A variational autoencoder that keeps its parts on `self`, as the tutorials' did."""

import mxnet as mx
from common import ByName, normal
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


class VAE(gluon.HybridBlock):
    def __init__(self, latent, pixels, **kwargs):
        super().__init__(**kwargs)
        self.mu = self.output = None
        with self.name_scope():
            self.encoder = nn.HybridSequential(prefix="encoder")
            self.decoder = nn.HybridSequential(prefix="decoder")
            with self.encoder.name_scope():
                self.encoder.add(nn.Dense(10, activation="softrelu"), nn.Dense(2 * latent))
            with self.decoder.name_scope():
                self.decoder.add(nn.Dense(10, activation="relu"), nn.Dense(pixels, activation="sigmoid"))

    def hybrid_forward(self, F, x, noise):
        parts = F.split(self.encoder(x), axis=1, num_outputs=2)
        mu, log_variance = parts[0], parts[1]
        self.mu = mu
        self.output = y = self.decoder(mu + F.exp(0.5 * log_variance) * noise)
        divergence = -0.5 * F.sum(1 + log_variance - mu * mu - F.exp(log_variance), axis=1)
        return divergence - F.sum(x * F.log(y + 1e-10) + (1 - x) * F.log(1 - y + 1e-10), axis=1)


def main(hybridize):
    net = VAE(2, 16, prefix="vae_")
    net.collect_params().initialize(ByName(), ctx=mx.cpu())
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "rmsprop", {"learning_rate": 0.005})
    images = (normal("images", 22, 16) > 0).astype("float32")
    batches = mx.io.NDArrayIter({"data": images}, {"label": normal("noise", 22, 2)}, batch_size=8)
    history = []
    for _ in range(3):
        batches.reset()
        for batch in batches:
            with autograd.record():
                loss = net(batch.data[0].as_in_context(mx.cpu()), batch.label[0])
            loss.backward()
            trainer.step(loss.shape[0])
            history.append(nd.mean(loss).asscalar())
    return history + net.decoder(nd.array(normal("codes", 1, 2))).asnumpy().ravel().tolist()
