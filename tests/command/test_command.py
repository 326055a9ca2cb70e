import json

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, sample
from regluon._cli import doctor, main
from regluon.interop import _torch_export, to_tensor

S = mx.sym


def checkpoint(prefix, symbol, epochs=(0,), **shapes):
    arguments, _, states = symbol.infer_shape(**shapes)
    for epoch in epochs:
        weights = zip(symbol.list_arguments(), arguments, strict=True)
        learned = {name: sample(*shape, seed=epoch) for name, shape in weights if name not in shapes}
        kept = {name: mx.nd.ones(shape) for name, shape in zip(symbol.list_auxiliary_states(), states, strict=True)}
        mx.model.save_checkpoint(str(prefix), epoch, symbol, learned, kept)
    return prefix


@pytest.fixture
def model(tmp_path):
    x = S.BatchNorm(S.Convolution(S.var("data"), kernel=(3, 3), num_filter=2, name="conv"), name="bn")
    x = S.FullyConnected(x, num_hidden=4, name="fc")
    heads = S.Group([S.SoftmaxOutput(x, name="softmax"), S.MakeLoss(x - S.var("label"), name="loss")])
    return checkpoint(tmp_path / "net", heads, (9, 10), data=(1, 5, 11, 11), label=(1, 4), softmax_label=(1,))


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        try:
            actual = main(list(map(str, words)))
        except SystemExit as stop:
            actual = stop.code
        output = capsys.readouterr()
        assert actual == status, output.err
        return output.err if status else json.loads(output.out) if "--json" in words else output.out

    return run


def test_inspect(model, command):
    report = command("inspect", model, "--json")
    assert report["inputs"] == [{"name": "data", "shape": [1, 5, 11, 11], "dtype": "float32", "guessed": True}]
    assert report["outputs"] == [{"name": "softmax_output", "shape": [1, 4]}]
    assert (report["parameters"], report["auxiliary"], report["saved_by"]) == (92 + 4 + 652, 4, "1.9.1")
    assert report["layers"][0] == {"name": "conv", "op": "Convolution", "shape": [1, 2, 9, 9], "parameters": 92}
    assert [layer["op"] for layer in report["layers"]][-2:] == ["FullyConnected", "SoftmaxOutput"]
    assert report["for_training"] == ["softmax_label", "label", "loss"]
    assert "data  7x5x11x11  float32\n" in command("inspect", model, "--input", "7,5,11,11")


def test_finds_the_model_by_any_of_its_names(model, command):
    for words, epoch in [
        ([model], 10),
        ([model.parent], 10),
        ([f"{model}-symbol.json"], 10),
        ([f"{model}-0009.params"], 9),
        ([model, "--epoch", 9], 9),
    ]:
        assert command("inspect", *words, "--json")["weights"] == f"{model}-{epoch:04d}.params"


def test_guesses_ids_and_lengths(tmp_path, command):
    x = S.Embedding(S.var("ids"), input_dim=7, output_dim=3)
    x = S.SequenceMask(x, S.var("valid"), use_sequence_length=True, axis=1)
    model = checkpoint(tmp_path / "text", S.FullyConnected(x, num_hidden=2), ids=(1, 13), valid=(1,))
    assert command("bench", model, "--seconds", 0.001, "--json")["inputs"] == {"ids": [1, 13], "valid": [1]}


def test_names_every_unsupported_operator(model, command):
    path = model.parent / "net-symbol.json"
    text = path.read_text().replace('"BatchNorm"', '"Odd\\u001b"').replace('"Convolution"', '"QConvolution"')
    path.write_text(text)
    report = command("inspect", model, "--json")
    assert list(report["unsupported"]) == ["QConvolution", "Odd\x1b"]
    assert report["parameters"] == 748 and [x["name"] for x in report["inputs"]] == ["data"]
    assert "Odd\\x1b" in command("inspect", model)
    assert "QConvolution, Odd" in command("convert", model, "-o", model.parent / "net.pt2", status=1)


def predictions(model, data):
    symbol, arguments, states = mx.model.load_checkpoint(str(model), 10)
    return (
        symbol[0]
        .bind(mx.cpu(), arguments | {"data": data, "softmax_label": data[:, 0, 0, 0]}, aux_states=states)
        .forward()[0]
    )


def test_convert_to_a_program(model, command):
    out = model.parent / "net.pt2"
    assert "data=any,5,11,11" in command("convert", model, "-o", out)
    data = sample(6, 5, 11, 11)
    close(torch.export.load(out).module()(to_tensor(data)).detach(), predictions(model, data), 1e-4)


def test_convert_to_onnx(model, command):
    runtime = pytest.importorskip("onnxruntime")
    command("convert", model, "-o", out := model.parent / "net.onnx")
    data = sample(6, 5, 11, 11)
    close(runtime.InferenceSession(out).run(None, {"data": data.asnumpy()})[0], predictions(model, data), 1e-4)


def test_convert_keeps_the_weights_of_a_model_too_large_for_one_onnx_file(tmp_path, command, monkeypatch):
    runtime = pytest.importorskip("onnxruntime")
    monkeypatch.setattr("regluon.onnx._files.LARGEST_FILE", 1000)
    net, data = mx.gluon.nn.Dense(40), sample(2, 30)
    net.initialize()
    net.hybridize()
    expected = net(data)
    command("convert", net.export(tmp_path / "net")[0], "-o", out := tmp_path / "large.onnx")
    assert (tmp_path / "large.onnx.data").stat().st_size == 40 * 30 * 4
    close(runtime.InferenceSession(out).run(None, {"data": data.asnumpy()})[0], expected, 1e-4)


def test_convert_to_safetensors(model, command):
    library = pytest.importorskip("safetensors.numpy")
    command("convert", model, "--epoch", 9, "-o", out := model.parent / "net.safetensors")
    np.testing.assert_array_equal(library.load_file(out)["fc_bias"], sample(4, seed=9))


def test_a_wrong_conversion_leaves_the_old_file(model, command, monkeypatch):
    monkeypatch.setitem(_torch_export.KERNELS, "softmax", lambda attrs, x, length: x.softmax(-1) * 1.01)
    (out := model.parent / "net.pt2").write_text("old")
    before = set(model.parent.iterdir())
    assert "differs from the original in softmax_output" in command("convert", model, "-o", out, status=1)
    assert out.read_text() == "old" and set(model.parent.iterdir()) == before


def test_bench_makes_up_missing_weights(model, command):
    for weights in model.parent.glob("*.params"):
        weights.unlink()
    report = command("bench", model, "--input", "data=2,3,8,8", "--seconds", 0.001, "--profile", "--json")
    assert report["hybridized"]["runs"] >= 3 and report["profile"]["Time"]["operator"]["Convolution"]["Count"] == 3
    assert "no weights" in command("convert", model, "-o", model.parent / "net.pt2", status=1)


def test_doctor(command, monkeypatch):
    assert command("doctor", "--json")["Self-test"]["cpu(0)"] == "ok"
    monkeypatch.setattr(doctor.gluon.Trainer, "step", lambda self, size: None)
    command("doctor", status=1)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("inspect {}t", 1, "Did you mean 'net-symbol.json'"),
        ("inspect {} --epoch 3", 1, "There are epochs 9, 10"),
        ("inspect {} --input image=1,2", 1, "The inputs are data"),
        ("inspect {} --input data=1,5,12,12", 1, "weight must have shape"),
        ("inspect {} --input data=1,-5", 2, "positive sizes"),
        ("inspect {} --params {}-symbol.json", 1, "net-symbol.json"),
        ("convert {} -o net.h5", 2, ".onnx, .pt2, .safetensors"),
        ("convert {} -o {}/no/net.pt2", 1, "Cannot write"),
        ("bench {} --gpu 99", 1, "gpu(99) is not available"),
    ],
)
def test_mistakes(model, command, words, status, message):
    assert message in command(*(word.format(model) for word in words.split()), status=status)
