"""Noise that follows the input's shape and device, imperatively and hybridized."""

import regluon as mx
from regluon.gluon import nn

SPELLINGS = {
    "F.random_uniform()": lambda F, x: x + F.random_uniform(),
    "shape=x.shape": lambda F, x: x + F.random_uniform(shape=x.shape),
    "uniform_like": lambda F, x: x + F.random.uniform_like(x),
    "two draws an image": lambda F, x: x + F.random.normal(shape=(x.shape[0], 2, 1, 1)),
}

for spelling, add_noise in SPELLINGS.items():
    for hybrid in (False, True):
        block = nn.HybridLambda(add_noise)
        block.hybridize(hybrid, strict=True)
        mx.random.seed(0)
        outputs = [block(mx.nd.zeros((batch, 2, 3, 3))).asnumpy() for batch in (1, 4)]
        draws = [len(set(output.flat)) for output in outputs]
        print(
            f"{spelling:20} hybridized={hybrid!s:5} draws for batches of 1 and 4: {draws}, sum {outputs[1].sum():.4f}"
        )
