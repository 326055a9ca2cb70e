"""A decoder that doubles whatever size it is given: in one graph, and after export."""

import tempfile
from pathlib import Path

import regluon as mx
from regluon.gluon import SymbolBlock, nn


class Decoder(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.conv, self.norm = nn.Conv2D(3, 1), nn.BatchNorm()

    def hybrid_forward(self, F, x):
        height, width = x.shape[2] * 2, x.shape[3] * 2
        return self.norm(F.contrib.BilinearResize2D(self.conv(F.relu(x)), height=height, width=width))


net, ctx = Decoder(), mx.gpu()
try:
    net.initialize(ctx=ctx)
except mx.MXNetError as error:
    print(f"{error}\n")
    net.initialize(ctx=(ctx := mx.cpu()))
net.hybridize(strict=True)
for shape in [(2, 5, 6, 6), (1, 5, 9, 4)]:
    print("hybridized", shape, "->", net(mx.nd.ones(shape, ctx)).shape)

with tempfile.TemporaryDirectory() as folder:
    symbol_file, params_file = net.export(Path(folder) / "decoder")
    loaded = SymbolBlock.imports(symbol_file, ["data"], params_file)
print("reloaded  ", (3, 5, 7, 11), "->", loaded(mx.nd.ones((3, 5, 7, 11))).shape)
