"""Takes every network of the model zoo, and an LSTM, from regluon to the real MXNet and the other way.

`python round_trips.py PYTHON [NAME ...]`, where PYTHON has MXNet 1.9.1. Both the export and `save_parameters` travel.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))


def build(mx, name):
    if name != "lstm":
        return mx.gluon.model_zoo.vision.get_model(name, classes=10)
    net = mx.gluon.nn.HybridSequential()
    net.add(
        mx.gluon.nn.Embedding(9, 8), mx.gluon.rnn.LSTM(16, 2, bidirectional=True), mx.gluon.nn.Dense(9, flatten=False)
    )
    return net


def data(mx, name, batch):
    random, side = np.random.RandomState(batch), 299 if name == "inceptionv3" else 224
    return mx.nd.array(random.randint(9, size=(5, batch)) if name == "lstm" else random.rand(batch, 3, side, side))


def write(mx, name, stem):
    net = build(mx, name)
    net.initialize(mx.init.Xavier(magnitude=2))
    net.hybridize()
    net(data(mx, name, 2 if name == "lstm" else 1))
    net.export(stem)
    net.save_parameters(f"{stem}.params")
    mx.nd.save(f"{stem}.expected", net(data(mx, name, 1)))


def check(mx, name, stem):
    imported = mx.gluon.SymbolBlock.imports(f"{stem}-symbol.json", "data", f"{stem}-0000.params")
    rebuilt = build(mx, name)
    rebuilt.load_parameters(f"{stem}.params")
    expected = mx.nd.load(f"{stem}.expected")[0].asnumpy()
    for net in (imported, imported, rebuilt):
        error = np.abs(net(data(mx, name, 1)).asnumpy() - expected).max() / np.abs(expected).max()
        assert error < 1e-4, f"{name} differs by {error:.1e} of its largest output in {mx.__name__}"


if __name__ == "__main__":
    if sys.argv[1] == "--as-mxnet":
        mxnet, name, folder = importlib.import_module("mxnet"), *sys.argv[2:]
        check(mxnet, name, f"{folder}/ours")
        write(mxnet, name, f"{folder}/theirs")
    else:
        import regluon
        from gluon.zoo_cases import NAMES

        for name in sys.argv[2:] or ["lstm", *NAMES]:
            with tempfile.TemporaryDirectory() as folder:
                write(regluon, name, f"{folder}/ours")
                subprocess.run([sys.argv[1], "-W", "ignore", __file__, "--as-mxnet", name, folder], check=True)
                check(regluon, name, f"{folder}/theirs")
            print(f"{name}: the same outputs both ways", flush=True)
