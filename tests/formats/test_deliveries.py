"""Models as they are handed over: in archives, as training graphs, or beside weights from save_parameters."""

import gzip
import io
import json
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest

import regluon as mx
from formats.packing import tar, zipped
from helpers import close, replayed, sample
from regluon import gluon, nd, sym
from regluon._formats import archives
from regluon.gluon import nn

W, X = sample(3, 4), sample(2, 4, seed=1)
DENSE = sym.FullyConnected(sym.var("data"), num_hidden=3, no_bias=True, name="fc")
GRAPH = DENSE.tojson().encode()


def weights(scale=1):
    np.savez(buffer := io.BytesIO(), **{"arg:fc_weight": W.asnumpy() * scale})
    return buffer.getvalue()


PAIR = {"net-symbol.json": GRAPH, "net-0003.params": weights()}
BARE = {"symbol.json": GRAPH, "params": weights(), "meta.json": b'{"version": 1}'}
LAYOUTS = {
    "tar.gz": tar(PAIR),
    "plain tar": tar(PAIR, "w"),
    "zip": zipped(PAIR),
    "mar": zipped(PAIR | {"MAR-INF/MANIFEST.json": b"{}", "handler.py": b"raise SystemExit"}),
    "a copy for each host": tar({"model_algo-2": zipped(BARE | {"params": weights(0)}), "model_algo-1": zipped(BARE)}),
    "from macOS": tar(
        {f"./top/{dot}{name}": b"\0\5\26\7" if dot else x for name, x in PAIR.items() for dot in ("._", "")}
    ),
    "from the Finder": zipped(
        {"top/": b"", **{f"top/{n}": x for n, x in PAIR.items()}, "__MACOSX/top/._net-symbol.json": b"x"}
    ),
    "from Windows": zipped(
        {"top\\net-symbol.json": GRAPH.decode().encode("utf-16"), "top\\net-0003.params": weights()}
    ),
    "from Jupyter": tar(PAIR | {".ipynb_checkpoints/net-symbol.json": GRAPH}),
    "several epochs": tar(PAIR | {"net-0002.params": weights(0)}),
    "unrelated names": zipped({"graph/a.json": GRAPH, "weights/b.bin.gz": gzip.compress(weights())}),
    "with a mean image": tar(BARE | {"mean.nd": weights(0), "sample.npz": weights(0)}),
    "three deep": zipped({"output/model.tar.gz": tar({"model_algo-1": zipped(BARE)})}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bin"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_loader_opens_an_archive(layout, path):
    path.write_bytes(LAYOUTS[layout])
    assert sym.load(path).list_inputs() == ["data", "fc_weight"]
    close(nd.load(path)["arg:fc_weight"], W)
    close(gluon.SymbolBlock.imports(path, "data")(X), nd.dot(X, W.T))
    close(mx.model.load_checkpoint(path, 3)[1]["fc_weight"], W)
    close(mx.model.load_params(path, 3)[0]["fc_weight"], W)


def test_a_path_chooses_among_models(path):
    path.write_bytes(tar(PAIR | {"old/net-symbol.json": GRAPH, "old/net-0001.params": weights(2)}))
    with pytest.raises(OSError, match="several models: net-symbol.json, old.net-symbol.json"):
        sym.load(path)
    for inner in ("old", "old/net", "old/net-symbol.json", "old/net-0001.params"):
        close(gluon.SymbolBlock.imports(path / inner, "data")(X), nd.dot(X, W.T) * 2)
    with pytest.raises(OSError, match="no weights of epoch 5. There are epochs 3"):
        mx.model.load_checkpoint(path / "net", 5)
    with pytest.raises(OSError, match="Did you mean 'net-symbol.json'"):
        sym.load(path / "nett-symbol.json")


def test_another_kind_of_archive_is_described(path):
    path.write_bytes(tar({"model.pth": zipped({"data.pkl": b"."})}))
    with pytest.raises(OSError, match="no graph of MXNet's. Its files are: model.pth.data.pkl"):
        sym.load(path)


def test_names_and_links_lead_nowhere(path, tmp_path):
    (tmp_path / "other.params").write_bytes(weights())
    link = {"type": tarfile.SYMTYPE, "linkname": str(tmp_path / "other.params")}
    path.write_bytes(tar({"../net-symbol.json": GRAPH, str(tmp_path / "new"): b"x", "net-0000.params": link}))
    assert sym.load(path).name == "fc"
    with pytest.raises(OSError, match="no weights"):
        nd.load(path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model.bin", "other.params"]


MEGABYTE = bytes(1 << 20)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tar({"a": MEGABYTE * 3}), "more than 2 MB"),
        (lambda: gzip.compress(MEGABYTE * 3), "more than 2 MB"),
        (lambda: gzip.compress(tar(PAIR, "w") + MEGABYTE * 3), "more than 2 MB"),
        (lambda: zipped({name: zipped({"a": MEGABYTE}) for name in "abc"}), "more than 2 MB"),
        (lambda: zipped({"a.npy": MEGABYTE * 3}), "more than 2 MB"),
        (lambda: tar({"a" * 1_500_000: b""}), "header is too long"),
        (lambda: tar(dict.fromkeys("abcdefgh", b"")), "more than 7 members"),
        (lambda: zipped({"a": zipped({"b": zipped({"c": zipped({"d": zipped(PAIR)})})})}), "more than 4 deep"),
        (lambda: zipped(PAIR, zipfile.ZIP_BZIP2), "other than deflate"),
        (lambda: tar(PAIR)[:-6], "cut short"),
        (lambda: zipped(PAIR)[:-30], "cut short"),
    ],
)
def test_limits(make, message, path, monkeypatch):
    monkeypatch.setenv("REGLUON_MAX_UNPACKED_MB", "2")
    monkeypatch.setattr(archives, "MOST_MEMBERS", 7)
    path.write_bytes(make())
    with pytest.raises(mx.MXNetError, match=f"model.bin.*{message}"):
        nd.load(path)


def test_a_claimed_size_is_refused_before_it_is_read(path):
    entry = tarfile.TarInfo("net-0000.params")
    entry.size = 1 << 40
    path.write_bytes(gzip.compress(entry.tobuf() + MEGABYTE * 8))
    tracemalloc.start()
    try:
        with pytest.raises(mx.MXNetError, match="more than 256 MB.*REGLUON_MAX_UNPACKED_MB"):
            nd.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def detector():
    image = sym.var("data").reshape((0, 4, 1, 1))
    anchors, scores = sym.contrib.MultiBoxPrior(image, sizes=(0.4,)), DENSE.reshape((0, 3, 1))
    wanted, _, classes = sym.contrib.MultiBoxTarget(anchors, sym.var("label"), scores)
    chances = sym.SoftmaxOutput(scores, classes, multi_output=True, name="chances")
    boxes = sym.MakeLoss(sym.contrib.MultiBoxDetection(chances, image.flatten(), anchors), grad_scale=0, name="boxes")
    loss = sym.MakeLoss(sym.FullyConnected(image, num_hidden=4, no_bias=True, name="only_trains") - wanted)
    return sym.Group([chances, loss, sym.BlockGrad(classes), boxes])


def test_a_training_graph_predicts_alike_by_every_route(tmp_path):
    arrays, prefix = {"fc_weight": W, "only_trains_weight": sample(4, 4)}, tmp_path / "net"
    mx.model.save_checkpoint(prefix, 0, detector(), arrays, {})
    expected = detector().eval(data=X, label=-nd.ones((2, 1, 5)), **arrays)[::3]
    files = f"{prefix}-symbol.json", f"{prefix}-0000.params"
    net = gluon.SymbolBlock.imports(files[0], "data", files[1])
    net(X + 1)
    routes = [replayed(net, X)]
    for labels in (None, ["label"]):
        module = mx.mod.Module.load(prefix, 0, label_names=labels)
        module.bind([("data", (5, 4))], for_training=False)
        routes.append(module.predict(mx.io.NDArrayIter(X, batch_size=2)))
        assert module.output_names == ["chances_output", "boxes_output"]
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(mx.onnx.export_model(*files, [X.shape], onnx_file_path=tmp_path / "net.onnx"))
    routes.append(session.run(None, {"data": X.asnumpy()}))
    for outputs in routes:
        for got, want in zip(outputs, expected, strict=True):
            close(got, want)
    assert len(gluon.SymbolBlock.imports(files[0], ["data", "label"], files[1])(X, -nd.ones((2, 1, 5)))) == 4


def test_a_module_keeps_the_losses_that_mxnet_kept(tmp_path):
    graph = sym.Group([sym.MakeLoss(DENSE - sym.var("label")), sym.BlockGrad(DENSE)])
    for stored in ({}, {"label": nd.ones((2, 3))}):
        mx.model.save_checkpoint(tmp_path / "net", 0, graph, {"fc_weight": W} | stored, {})
        module = mx.mod.Module.load(tmp_path / "net", 0, label_names=None)
        module.bind([("data", X.shape)], for_training=False)
        loss, scores = module.predict(mx.io.NDArrayIter(X, batch_size=2))
        close(loss, scores - len(stored))


def test_an_unknown_operator_may_make_labels_but_not_outputs(tmp_path):
    nd.save(tmp_path / "weights", {"arg:fc_weight": W})

    def imported(graph):
        custom = '"Custom", "attrs": ' + json.dumps({"op_type": "mine"})
        (tmp_path / "graph").write_text(graph.tojson().replace('"_maximum"', custom))
        return gluon.SymbolBlock.imports(tmp_path / "graph", "data", tmp_path / "weights")

    mined = sym.maximum(sym.var("label"), DENSE)
    close(imported(sym.Group([sym.SoftmaxOutput(DENSE, mined), sym.BlockGrad(mined)]))(X), nd.dot(X, W.T).softmax())
    with pytest.raises(mx.MXNetError, match="mine"):
        imported(sym.Group([DENSE, sym.maximum(DENSE, DENSE)]))


def saved_apart(net, folder, x):
    """The graph is saved before the shapes are known."""
    net(sym.var("data")).save(folder / "net-symbol.json")
    net.initialize()
    net(x)
    for seed, parameter in enumerate(net.collect_params().values()):
        parameter.set_data(abs(sample(*parameter.shape, seed=seed)))
    net.save_parameters(folder / "net-0000.params")
    return folder / "net-symbol.json", "data", folder / "net-0000.params"


def test_weights_from_save_parameters_are_matched(tmp_path):
    net = nn.HybridSequential()
    for _ in range(6):
        net.add(nn.Dense(4, "tanh"), nn.BatchNorm())
    net.add(nn.Dense(2))
    close(gluon.SymbolBlock.imports(*saved_apart(net, tmp_path, X))(X), net(X))
    module = mx.mod.Module.load(tmp_path / "net", 0, label_names=None)
    module.bind([("data", X.shape)], for_training=False)
    close(module.predict(X), net(X))


class Crossed(gluon.HybridBlock):
    def __init__(self, units, numbered):
        super().__init__()
        self.layers = [nn.Dense(units[0]), nn.Dense(units[1])]
        for name, layer in zip("01" if numbered else "ab", self.layers, strict=True):
            self.register_child(layer, name)

    def hybrid_forward(self, F, x):
        return self.layers[0](self.layers[1](x))


@pytest.mark.parametrize("numbered", [False, True])
def test_weights_from_save_parameters_are_not_guessed(numbered, tmp_path):
    net = Crossed((3, 4), numbered)
    close(gluon.SymbolBlock.imports(*saved_apart(net, tmp_path, X))(X), net(X))
    with pytest.raises(mx.MXNetError, match="from Gluon's save_parameters.*could be any of"):
        gluon.SymbolBlock.imports(*saved_apart(Crossed((4, 4), numbered), tmp_path, X))
