"""What `convert` takes, and whether what it says is true."""

import json
import re

import numpy as np
import pytest
import torch

import regluon as mx
from command.test_command import checkpoint, command  # noqa: F401
from formats.packing import tar, zipped
from helpers import close, sample
from regluon._cli._check import Check
from regluon._cli._files import open_files
from regluon._cli._model import Model

# ruff: noqa: F811  (the fixture is imported)
runtime = pytest.importorskip("onnxruntime")
S, DATA = mx.sym, mx.sym.var("data")


def dense(x=DATA, units=3, name="fc"):
    return S.FullyConnected(x, num_hidden=units, name=name)


def inputs_of(text):
    return re.search(r"Inputs: (.*)\. Outputs", text)[1]


def test_an_archive_and_its_stated_shape(tmp_path, command):
    checkpoint(tmp_path / "net", S.Convolution(DATA, kernel=(1, 1), num_filter=1), data=(1, 2, 4, 4))
    members = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    members["signature.json"] = json.dumps({"inputs": [{"data_name": "data", "data_shape": [0, 2, 6, 7]}]}).encode()
    (folder := tmp_path / "job" / "output").mkdir(parents=True)
    (folder / "model.tar.gz").write_bytes(tar({"model_algo-1": zipped(members)}))
    report = command("inspect", tmp_path / "job", "--json")
    assert report["inputs"][0]["shape"] == [1, 2, 6, 7]
    assert command("bench", report["graph"], "--seconds", 0.001, "--json")["weights"] == report["weights"]
    assert inputs_of(command("convert", folder / "model.tar.gz", "-o", tmp_path / "net.onnx")) == "data=any,2,any,any"


def test_weights_alone(tmp_path, command):
    mx.nd.save(path := tmp_path / "model_algo-1", [sample(2, 3)])
    assert command("inspect", path, "--json")["arrays"] == [{"name": "0", "shape": [2, 3], "dtype": "float32"}]
    assert "0      2x3    float32" in command("inspect", tmp_path)
    assert "without a graph" in command("convert", path, "-o", tmp_path / "net.onnx", status=1)
    library = pytest.importorskip("safetensors.numpy")
    text = command("convert", path, "-o", out := tmp_path / "net.safetensors")
    assert f"({out.stat().st_size} bytes)" in text
    close(library.load_file(out)["0"], sample(2, 3))


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        (S.dot(DATA, S.var("w_weight", shape=(7, 2))), {"data": (1, 7)}),
        (dense(S.Embedding(DATA, input_dim=5, output_dim=3).reshape((-1, 33))), {"data": (1, 11)}),
        (dense(S.add_n(*S.split(DATA, 5, squeeze_axis=True))), {"data": (1, 5, 7)}),
        (dense(S.concat(dense(), dense(S.var("b"), name="b"), dim=1), name="c"), {"data": (1, 6), "b": (1, 2)}),
        (
            S.broadcast_mul(S.dot(DATA, S.var("w_weight", shape=(7, 2))), S.var("b", shape=(1, 2))),
            {"data": (1, 7), "b": (1, 2)},
        ),
    ],
)
def test_shapes_that_the_weights_settle(graph, shapes, tmp_path, command):
    report = command("inspect", checkpoint(tmp_path / "net", graph, **shapes), "--json")
    assert {each["name"]: tuple(each["shape"]) for each in report["inputs"]} == shapes


def test_each_input_has_its_own_open_axes(tmp_path, command):
    words = S.Embedding(S.var("ids"), input_dim=9, output_dim=3).mean(axis=1)
    model = checkpoint(tmp_path / "net", words + dense(), ids=(1, 32), data=(1, 32))
    assert inputs_of(command("convert", model, "-o", tmp_path / "net.onnx")) == "ids=any,any, data=any,32"


def test_a_program_takes_the_sizes_that_are_printed(tmp_path, command):
    first = S.Convolution(DATA, kernel=(3, 3), stride=(2, 2), num_filter=2)
    model = checkpoint(tmp_path / "net", S.Convolution(first.relu(), kernel=(1, 1), num_filter=2), data=(1, 3, 9, 9))
    text = command("convert", model, "-o", tmp_path / "net.pt2", "--input", "1,3,16,16")
    least = [3 if size == "any" else int(size.rstrip("+")) for size in inputs_of(text).split(",")[2:]]
    program = torch.export.load(tmp_path / "net.pt2").module()
    for height, width in (least, (least[0], 40), (41, least[1])):
        assert program(torch.ones(2, 3, height, width)).shape == (2, 2, (height - 1) // 2, (width - 1) // 2)


@pytest.mark.parametrize("ending", ["onnx", "pt2"])
def test_names_stay_text(ending, tmp_path, command):
    odd = "a.b \x1b[2J\"'\n{0}#é"
    model = checkpoint(tmp_path / "net", dense(S.var(f"in{odd}"), name=odd), **{f"in{odd}": (1, 4)})
    text = command("convert", model, "-o", out := tmp_path / f"net.{ending}")
    assert "\x1b" not in text and "Outputs: a.b \\x1b[2J\"'\\n{0}#é" in text
    assert "\x1b" not in command("bench", model, "--seconds", 0.001, "--profile")
    assert "\x1b" not in command("inspect", model, "--input", "other=1", status=1)
    if ending == "onnx":
        assert [output.name for output in runtime.InferenceSession(out).get_outputs()] == [odd]


def test_nan_is_no_pass(tmp_path, command):
    model = checkpoint(tmp_path / "net", S.Group([dense(), S.log(-1 - dense(name="b") ** 2, name="bad")]), data=(1, 4))
    assert "only NaN or infinity in bad_output" in command("convert", model, "-o", tmp_path / "net.onnx", status=1)
    assert "were not compared" in command("convert", model, "-o", tmp_path / "net.onnx", "--tolerance", "inf")


def test_a_model_that_draws_is_told_so(tmp_path, command):
    model = checkpoint(tmp_path / "net", S.sample_normal(dense(), S.exp(dense(name="b"))), data=(1, 4))
    assert "draws random numbers" in command("convert", model, "-o", tmp_path / "net.onnx", status=1)


def detector(folder, spread, keep, step=2.0):
    """Boxes side by side, whose scores differ by about `spread`. The outputs are scores and boxes."""
    count, random = 60, np.random.RandomState(0)
    scores = S.sigmoid(dense(units=count)).expand_dims(2)
    boxes = S.broadcast_add(S.zeros_like(scores), S.var("boxes_weight", shape=(1, count, 4)))
    rows = S.contrib.box_nms(S.concat(scores, boxes, dim=2), score_index=0, coord_start=1).slice_axis(1, 0, keep)
    left = np.arange(count) * step
    arrays = {
        "fc_weight": random.uniform(-0.2, 0.2, 256) + random.uniform(-spread, spread, (count, 256)),
        "fc_bias": np.zeros(count),
        "boxes_weight": np.stack([left, left * 0, left + 1, left * 0 + 1], 1)[None],
    }
    graph = S.Group([rows.slice_axis(2, 0, 1), rows.slice_axis(2, 1, 5)])
    mx.model.save_checkpoint(folder / "net", 0, graph, {name: mx.nd.array(x) for name, x in arrays.items()}, {})
    return folder / "net"


@pytest.mark.parametrize(("keep", "step"), [(60, 2.0), (20, 2.0), (60, 0.2)], ids=["all", "cut", "overlapping"])
def test_near_ties_may_change_places(keep, step, tmp_path, command):
    assert "data=any,256" in command("convert", detector(tmp_path, 1e-7, keep, step), "-o", tmp_path / "net.onnx")


@pytest.mark.parametrize(
    ("spread", "fault"),
    [
        (0.1, lambda scores, boxes: (scores, boxes[:, ::-1])),
        (0.1, lambda scores, boxes: (np.roll(scores, -1, 1), np.roll(boxes, -1, 1))),
        (0.1, lambda scores, boxes: (scores, np.concatenate([boxes[:, :1] + 1, boxes[:, 1:]], 1))),
        (1e-7, lambda scores, boxes: (scores, boxes + 0.5)),
    ],
    ids=["boxes of other scores", "the best comes last", "one wrong box", "wrong boxes among ties"],
)
@pytest.mark.parametrize("keep", [20, 60])
def test_wrong_detections_are_refused(spread, fault, keep, tmp_path):
    check = Check(Model(open_files(str(detector(tmp_path, spread, keep)), None, None), []), None)
    with pytest.raises(mx.MXNetError, match="differs from the original"):
        check.report(lambda inputs: fault(*(x.asnumpy() for x in check.block(*inputs))), [], [], [])
