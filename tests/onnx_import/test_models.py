"""Whole models: what the result can do, its names, its files and its errors."""

import importlib
import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, replayed, sample
from regluon.gluon import nn

onnx = pytest.importorskip("onnx")

import_model, import_to_gluon = mx.contrib.onnx.import_model, mx.contrib.onnx.import_to_gluon


def values(*shape, seed=0):
    return sample(*shape, seed=seed).asnumpy()


@pytest.fixture
def classifier(models):
    """With the shape arithmetic of `x.view(x.size(0), -1)`, a constant, and a table of integers."""
    nodes = [
        models.node("Conv", "image conv.w", "a", name="conv", pads=[1] * 4),
        models.node("BatchNormalization", "a bn.g bn.b bn.mean bn.var", "b"),
        models.node("Constant", "", "offset", value=onnx.numpy_helper.from_array(values(3, 1, 1))),
        models.node("Add", "b offset", "c"),
        models.node("Gather", "c order", "d", axis=1),
        models.node("Shape", "d", "shape"),
        models.node("Gather", "shape zero", "batch"),
        models.node("Unsqueeze", "batch", "first", axes=[0]),
        models.node("Concat", "first rest", "flat", axis=0),
        models.node("Reshape", "d flat", "e", name="features"),
        models.node("Gemm", "e fc.w fc.b", name="scores", transB=1),
    ]
    weights = {"conv.w": values(3, 2, 3, 3), "fc.w": values(2, 48) / 9, "fc.b": values(2)}
    weights |= {f"bn.{name}": abs(values(3, seed=at)) + 1 for at, name in enumerate(("g", "b", "mean", "var"))}
    weights |= {"order": np.int64([2, 0, 1]), "zero": np.int64(0), "rest": np.int64([-1])}
    return models.write(nodes, {"image": ["N", 2, 4, 4]}, weights, opset=11)


def test_names_and_attributes(classifier):
    symbol, args, states = import_model(classifier)
    assert set(args) == {"conv.w", "bn.g", "bn.b", "offset", "order", "fc.w", "fc.b"}
    assert set(states) == {"bn.mean", "bn.var"}
    assert set(symbol.list_arguments()) == {"image", *args}
    assert symbol.list_outputs() == ["scores_output"]
    assert symbol.get_internals()["features_output"].attr("shape") == "(0, 48)"
    assert symbol.infer_shape(image=(7, 2, 4, 4))[1] == [(7, 2)]
    operators = {node["op"] for node in json.loads(symbol.tojson())["nodes"]} - {"null", "Cast"}
    assert operators == {"Convolution", "BatchNorm", "BlockGrad", "broadcast_add", "take", "Reshape", "FullyConnected"}


def test_block_is_compiled_and_exported(models, classifier, tmp_path):
    net = import_to_gluon(classifier, mx.cpu(1))
    net.hybridize()
    net(sample(2, 2, 4, 4).as_in_context(mx.cpu(1)))
    x = sample(5, 2, 4, 4, seed=1)
    (expected,) = models.expected({"image": x.asnumpy()})
    close(replayed(net, x.as_in_context(mx.cpu(1))), expected, 1e-4)
    net.export(str(tmp_path / "net"))
    again = mx.gluon.SymbolBlock.imports(str(tmp_path / "net-symbol.json"), "data", str(tmp_path / "net-0000.params"))
    close(again(x), expected, 1e-4)


def changed(before, after):
    return {name for name, x in before.items() if not np.array_equal(x.asnumpy(), after[name].asnumpy())}


def test_training_changes_the_weights_alone(classifier):
    symbol, args, states = import_model(classifier)
    x, labels, options = sample(4, 2, 4, 4), mx.nd.array([0, 1, 1, 0]), {"learning_rate": 0.1, "wd": 0.1}
    learned = {"conv.w", "bn.g", "bn.b", "fc.w", "fc.b"}

    module = mx.mod.Module(mx.sym.SoftmaxOutput(symbol, name="softmax"), ["image"])
    batches = mx.io.NDArrayIter({"image": x}, labels, 2)
    module.fit(batches, arg_params=args, aux_params=states, optimizer_params=options, num_epoch=1)
    assert changed(args | states, module.get_params()[0] | module.get_params()[1]) == learned

    net = import_to_gluon(classifier)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", options)
    with mx.autograd.record():
        loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(x), labels)
    loss.backward()
    trainer.step(4)
    assert changed(args | states, {name: p.data() for name, p in net.collect_params().items()}) == learned


def test_import_in_numpy_mode(models, classifier):
    x = values(3, 2, 4, 4)
    mx.npx.set_np()
    try:
        actual = import_to_gluon(classifier)(mx.np.array(x)).asnumpy()
    finally:
        mx.npx.reset_np()
    close(actual, models.expected({"image": x})[0], 1e-4)


def test_inputs_keep_the_files_order_and_take_floats_for_integers(models):
    nodes = [models.node("Gather", "table ids", "rows"), models.node("Sub", "rows x")]
    models.write(nodes, {"x": [2], "unused": [1], "ids": ("int64", [3])}, {"table": values(4, 2)})
    result = import_to_gluon(models.path)(mx.nd.array([1, 2]), mx.nd.ones(1), mx.nd.array([3, 0, -1]))
    close(result, values(4, 2)[[3, 0, -1]] - [1, 2])
    assert {"x", "unused", "ids"} < set(import_model(models.path)[0].list_arguments())


def test_input_without_a_shape(models):
    nodes = [models.node("Relu", "x", "a"), models.node("Add", "a w", "b"), models.node("Softmax", "b")]
    models.write(nodes, {"x": None}, {"w": values(3)})
    models.agree({"x": values(2, 3)})


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = torch.nn.Embedding(9, 8), torch.nn.Embedding(20, 8)
        self.norm, self.mix = torch.nn.LayerNorm(8), torch.nn.Linear(8, 24)
        self.lstm = torch.nn.LSTM(8, 3, batch_first=True, bidirectional=True)

    def forward(self, ids):
        batch, steps = ids.shape
        parts = self.mix(self.norm(self.words(ids) + self.places.weight[:steps])).split(8, 2)
        query, key, value = (part.view(batch, steps, 2, 4).transpose(1, 2) for part in parts)
        scores = (query @ key.transpose(2, 3)).masked_fill(torch.ones(steps, steps).tril() == 0, -torch.inf)
        rows = (scores.softmax(-1) @ value).transpose(1, 2).reshape(batch * steps, 8)
        return self.lstm(torch.nn.functional.gelu(rows).view(batch, steps, -1))[0][:, -1]


def test_model_from_pytorch_keeps_its_open_sizes(models):
    module, axes = Attention().eval(), {"ids": {0: "batch", 1: "steps"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.ones(2, 5, dtype=torch.int64),)
        options = {"input_names": ["ids"], "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
        torch.onnx.export(module, example, models.path, **options)
    net = import_to_gluon(models.path)
    for shape in ((2, 5), (3, 7), (1, 1)):
        ids = np.random.default_rng(0).integers(9, size=shape)
        close(net(mx.nd.array(ids)), module(torch.tensor(ids)).detach().numpy())
    assert import_model(models.path)[0].infer_shape(ids=(4, 6))[1] == [(4, 6)]


def test_exported_detector_comes_back(models):
    block = nn.HybridLambda(lambda F, x: F.contrib.box_nms(x, 0.1, 0.3, topk=6, id_index=0))
    rows = np.random.default_rng(0).random((3, 10, 6)).astype("float32")
    rows[..., 0], rows[..., 4:] = rows[..., 0].round(), rows[..., 2:4] + rows[..., 4:]
    mx.onnx.export_block(block, models.path, mx.nd.array(rows[:2]))
    net = import_to_gluon(models.path)
    for x in (rows, rows[:1], rows * 0):
        close(net(mx.nd.array(x)), block(mx.nd.array(x)))


def test_branch_on_a_fixed_size_is_taken(models):
    def branch(kind):
        return onnx.helper.make_graph([models.node(kind, "x", "r")], kind, [], [onnx.ValueInfoProto(name="r")])

    choice = models.node("If", "test", then_branch=branch("Neg"), else_branch=branch("Abs"))
    for size in (2, 3):
        nodes = [models.node("Size", "x", "n"), models.node("Equal", "n two", "test"), choice]
        models.write(nodes, {"x": [size]}, {"two": np.int64(2)})
        models.agree({"x": np.float32([1, -2, 3][:size])})


def test_all_that_is_missing_is_reported_at_once(models):
    nodes = [
        models.node("Resize", "x _ scales", "a", antialias=1, mode="linear"),
        models.node("MaxPool", "a", "b places", kernel_shape=[2, 2]),
        models.node("Warp", "b", "c", domain="com.example"),
        models.node("DFT", "c", "y"),
        models.node("STFT", "x", "unneeded"),
    ]
    models.write(nodes, {"x": [1, 1, 8, 8]}, {"scales": np.float32([1, 1, 0.5, 0.5])}, "y places", 18)
    with pytest.raises(NotImplementedError) as caught:
        import_model(models.path)
    assert re.findall(r"\n  (\S+):", str(caught.value)) == ["DFT", "MaxPool", "Resize", "com.example.Warp"]


def test_bad_files(models, tmp_path):
    with pytest.raises(OSError, match="Cannot read"):
        import_model(tmp_path / "absent.onnx")
    Path(models.path).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ValueError, match="not an ONNX model: it is a Git LFS pointer"):
        import_model(models.path)
    with pytest.raises(ValueError, match="nothing in it computes 'w'"):
        import_model(models.write([models.node("Add", "x w")], {"x": [2]}))
    with pytest.raises(ValueError, match="the Add node 'y' is not valid"):
        import_model(models.write([models.node("Add", "x w")], {"x": [2]}, {"w": values(3)}))


def test_damage_gives_our_errors(classifier):
    whole, rng, refused = Path(classifier).read_bytes(), np.random.default_rng(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        Path(classifier).write_bytes(damaged)
        try:
            import_model(classifier)
        except mx.MXNetError:
            refused += 1
    assert refused > 20


def test_external_data_is_read_only_from_beside_the_model(models, tmp_path):
    model = onnx.load(models.write([models.node("Add", "x w")], {"x": [3]}, {"w": values(3)}))
    (folder := tmp_path / "inner").mkdir()
    for path in (folder / "w.bin", tmp_path / "outside.bin"):
        path.write_bytes(bytes(4) + values(3).tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")

    def read(location, length=12):
        weight = onnx.TensorProto(name="w", dims=[3], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
        for key, value in {"location": location, "offset": 4, "length": length}.items():
            weight.external_data.add(key=key, value=str(value))
        model.graph.initializer[0].CopyFrom(weight)
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return import_model(folder / "m.onnx")[1]["w"]

    close(read("w.bin"), values(3))
    for location in ("../outside.bin", tmp_path / "outside.bin", "link.bin"):
        with pytest.raises(ValueError, match="only from beside the model"):
            read(location)
    with pytest.raises(ValueError, match="is missing"):
        read("absent.bin")
    with pytest.raises(ValueError, match="cut short"):
        read("w.bin", 2**40)


def test_another_opset_earns_a_warning(models):
    given = mx.sym.relu(mx.sym.var("data")), {}, [(2,)], np.float32, models.path
    mx.contrib.onnx.export_model(*given, opset_version=17)
    with pytest.warns(UserWarning, match="opset 17, not 11"):
        mx.contrib.onnx.export_model(*given, opset_version=11)
    close(import_to_gluon(models.path)(mx.nd.array([-1, 2])), [0, 2])


def test_old_paths(classifier):
    code = f"""import regluon; regluon.install_as_mxnet()
from mxnet.contrib.onnx.onnx2mx.import_model import import_model, get_model_metadata
from mxnet.contrib.onnx.onnx2mx.import_to_gluon import import_to_gluon
from mxnet.contrib.onnx.mx2onnx.export_model import export_model
from mxnet.contrib import onnx
assert (onnx.import_model, onnx.import_to_gluon, onnx.export_model) == (import_model, import_to_gluon, export_model)
print(onnx.import_model({classifier!r})[0].name, callable(export_model))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "scores True\n"


def test_the_page_lists_the_operators():
    importlib.import_module("regluon.onnx._import.walk")
    converters = importlib.import_module("regluon.onnx._import.table").CONVERTERS
    page = (Path(__file__).parents[2] / "docs" / "onnx-import.md").read_text()
    listed = re.findall(r"`(\w+)`", page.partition("## Operators")[2].partition("\n## ")[0])
    assert sorted(listed) == sorted([*converters, "If"])
