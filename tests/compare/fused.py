"""Writes `fixtures/fused-symbol.json`, a graph that MXNet 1.9.1's Module fuses wrongly on the CPU.

`regluon compare --mxnet $MXNET_PYTHON --record fixtures/fused.zip --input data=1,2,4,4 fixtures/fused-symbol.json`
records it, with random weights.
"""

from pathlib import Path

import mxnet as mx


def convolution(x, name):
    return mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=2, name=name)


stem = convolution(mx.sym.var("data"), "stem")
branch = convolution(mx.sym.Activation(stem, act_type="relu", name="relu"), "branch")
total = mx.sym.elemwise_add(stem, branch, name="sum")
convolution(total, "head").save(str(Path(__file__).parent / "fixtures" / "fused-symbol.json"))
