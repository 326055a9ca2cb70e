"""The LeakyReLU family, and what prelu says when its slopes are missing."""

import regluon as mx
from regluon.gluon import nn

x = mx.nd.array([[-2, -1, 1]])
for act_type in ("leaky", "elu", "selu", "gelu", "rrelu"):
    block = nn.HybridLambda(lambda F, x, act_type=act_type: F.LeakyReLU(x, act_type=act_type))
    block.hybridize(strict=True)
    print(f"{act_type:6}", block(x).asnumpy()[0])

prelu = nn.PReLU(in_channels=3)
prelu.initialize()
prelu.hybridize(strict=True)
print("PReLU ", prelu(x).asnumpy()[0], "with the slopes", prelu.alpha.data().asnumpy())

try:
    mx.nd.LeakyReLU(x, act_type="prelu")
except mx.MXNetError as error:
    print(f"\n{error}")
