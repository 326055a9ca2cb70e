"""A Wasserstein GAN whose critic is held by a penalty on the norm of its gradient."""

import mxnet as mx
from common import ByName, normal
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


def dense_critic():
    return [nn.Dense(12, flatten=False), nn.HybridLambda("tanh"), nn.Dense(1, flatten=False)]


def convolutional_critic():
    return [
        nn.HybridLambda(lambda F, x: x.reshape((0, 1, 4, 4))),
        nn.Conv2D(4, 3, padding=1),
        nn.InstanceNorm(),
        nn.LeakyReLU(0.2),
        nn.Conv2D(4, 3, strides=2, padding=1),
        nn.BatchNorm(),
        nn.Activation("tanh"),
        nn.AvgPool2D(2),
        nn.Dense(1),
    ]


def slope_by_hand(critic, points):
    hidden = critic[1](critic[0](points))
    return nd.dot((1 - hidden * hidden) * critic[2].weight.data(), critic[0].weight.data())


def penalty(critic, points):
    if mx.__name__ == "regluon":
        points.attach_grad()
        slope = autograd.grad(critic(points), [points], create_graph=True, retain_graph=True)[0]
    else:  # MXNet's second derivatives left terms out
        slope = slope_by_hand(critic, points)
    return nd.square(nd.sqrt(nd.sum(slope * slope, axis=1) + 1e-12) - 1).mean()


def main(hybridize, critic_layers=dense_critic):
    generator, critic = nn.HybridSequential(prefix="generator_"), nn.HybridSequential(prefix="critic_")
    with generator.name_scope():
        generator.add(nn.Conv2DTranspose(4, 2, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
        generator.add(nn.Conv2DTranspose(1, 4, 2, 1), nn.Activation("tanh"), nn.Flatten())
    with critic.name_scope():
        critic.add(*critic_layers())
    trainers = []
    for net in (generator, critic):
        net.initialize(ByName())
        net.hybridize(hybridize)
        settings = {"learning_rate": 0.01, "beta1": 0.5, "epsilon": 1e-3}
        trainers.append(gluon.Trainer(net.collect_params(), "adam", settings))

    history = []
    for step in range(6):
        real, noise = nd.array(normal(f"real{step}", 8, 16)), nd.array(normal(f"noise{step}", 8, 3, 1, 1))
        share = nd.array(normal(f"share{step}", 8, 1)).sigmoid()
        fake = generator(noise).detach()
        between = share * real + (1 - share) * fake
        with autograd.record():
            critic_loss = critic(fake).mean() - critic(real).mean() + 10 * penalty(critic, between)
        critic_loss.backward()
        trainers[1].step(1)
        with autograd.record():
            generator_loss = -critic(generator(noise)).mean()
        generator_loss.backward()
        trainers[0].step(1)
        history += [critic_loss.asscalar(), generator_loss.asscalar()]
    return history
