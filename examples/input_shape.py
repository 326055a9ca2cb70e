"""A layer that needs its input's shape, and an infer_shape that answers."""

import regluon as mx
from regluon.gluon import nn


class QuadrantPool(nn.HybridBlock):
    """The maximum of each quarter of an image, whatever its size."""

    def hybrid_forward(self, F, x):
        window = (x.shape[2] // 2, x.shape[3] // 2)
        return F.Pooling(x, kernel=window, stride=window, pool_type="max")


net = nn.HybridSequential()
net.add(nn.Conv2D(4, 3), QuadrantPool(), nn.Dense(7))
net.initialize()
print("output shape:", net.infer_shape(mx.nd.ones((5, 3, 18, 18))))
print("the last weight, completed:", net[2].weight.shape)

net.hybridize(strict=True)
for shape in [(5, 3, 18, 18), (2, 3, 10, 34), (1, 3, 66, 66)]:
    print(shape, "->", net(mx.nd.ones(shape)).shape)
print(net.explain())
