"""export_model, and the other functions that MXNet had."""

import re
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon._ops.registry import OPERATORS
from regluon.onnx._model import unsupported

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

sym = mx.sym
WEIGHTS = {"fc_weight": sample(4, 3), "fc_bias": sample(4, seed=1)}


def dense():
    return sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc")


def scores(x):
    return mx.nd.FullyConnected(x, *WEIGHTS.values(), num_hidden=4)


def run(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    assert [x.name for x in session.get_inputs()] == list(inputs)
    outputs = session.run(None, {name: x.asnumpy() for name, x in inputs.items()})
    return dict(zip((x.name for x in session.get_outputs()), outputs, strict=True))


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


@pytest.mark.parametrize("shapes", [[(2, 3)], (2, 3), {"data": (2, 3)}, [(2, 3), (2,)]])
def test_a_checkpoint_loses_its_label(tmp_path, path, shapes):
    mx.model.save_checkpoint(str(tmp_path / "net"), 3, sym.SoftmaxOutput(dense(), name="softmax"), WEIGHTS, {})
    assert (
        mx.onnx.export_model(tmp_path / "net-symbol.json", tmp_path / "net-0003.params", shapes, np.float32, path)
        == path
    )
    close(run(path, data=sample(2, 3))["softmax"], scores(sample(2, 3)).softmax())
    assert mx.contrib.onnx.get_model_metadata(path) == {
        "input_tensor_data": [("data", (2, 3))],
        "output_tensor_data": [("softmax", (2, 4))],
    }


def test_losses_are_dropped_with_what_only_they_need(path):
    fc, label = dense(), sym.var("label")
    heads = [
        sym.MakeLoss(sym.gammaln(fc - label)),
        sym.BlockGrad(fc, name="scores"),
        sym.MakeLoss(label, grad_scale=0),
        sym.MakeLoss(-fc, grad_scale=0, name="report"),
    ]
    mx.onnx.export_model(sym.Group(heads), WEIGHTS, [(2, 3)], onnx_file_path=path)
    outputs = run(path, data=sample(2, 3))
    assert list(outputs) == ["scores", "report"]
    close(outputs["report"], -scores(sample(2, 3)))


def test_a_graph_that_is_only_a_loss_keeps_it(path):
    mx.onnx.export_model(
        sym.MakeLoss(dense() - sym.var("label"), name="loss"), WEIGHTS, [(2, 3), (2, 4)], onnx_file_path=path
    )
    close(run(path, data=sample(2, 3), label=sample(2, 4))["loss"], scores(sample(2, 3)) - sample(2, 4))


@pytest.mark.parametrize(
    "params",
    [
        [WEIGHTS, {}],
        {f"arg:{name}": x for name, x in WEIGHTS.items()},
        {name: x.asnumpy() for name, x in WEIGHTS.items()},
        WEIGHTS | {"data": sample(9, 3), "unused": sample(1)},
    ],
)
def test_the_forms_of_params_and_the_older_names(path, params):
    mx.contrib.onnx.export_model(dense(), params, input_shape=[(2, 3)], input_type=np.float32, onnx_file_path=path)
    close(run(path, data=sample(2, 3))["fc"], scores(sample(2, 3)))


@pytest.mark.parametrize("shapes", [None, [(None, 3)]])
def test_dynamic(path, shapes, capsys):
    mx.onnx.export_model(dense(), WEIGHTS, [(2, 3)], [np.float32], path, True, True, shapes, True)
    close(run(path, data=sample(7, 3))["fc"], scores(sample(7, 3)))
    assert "Gemm" in capsys.readouterr().out and onnx.load(path).graph.value_info


def test_each_input_has_its_type_and_loops_convert(path):
    rows = sym.take(sym.var("table"), sym.var("ids"))
    totals, _ = sym.contrib.foreach(lambda row, total: (row + total, row + total), rows, sym.var("start"))
    table, ids, start = sample(5, 2), mx.nd.array([4, 0, 1, 1], dtype="int32"), sample(2)
    shapes, types = {"ids": (3,), "start": (2,)}, {"start": "float32", "ids": "int32"}
    mx.onnx.export_model(totals, {"table": table}, shapes, types, path, dynamic=True)
    close(*run(path, ids=ids, start=start).values(), table[ids].asnumpy().cumsum(0) + start.asnumpy())


@pytest.mark.parametrize("order", [("data0", "data1"), ("data1", "data0")])
def test_shapes_follow_the_graph_or_else_the_numbered_names(path, order):
    arrays = {"data0": sample(3, 4), "data1": sample(2, 3)}
    product = sym.dot(sym.var("data1"), sym.var("data0"))
    mx.onnx.export_model(product, {}, [arrays[name].shape for name in order], onnx_file_path=path)
    close(*run(path, **{name: arrays[name] for name in order}).values(), mx.nd.dot(arrays["data1"], arrays["data0"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"in_shapes": None}, r"a shape for each of the model's inputs \(data\)"),
        ({"params": {}}, r"\(data, fc_weight, fc_bias\).*does not belong"),
        ({"in_shapes": [(None, 3)]}, "positive sizes"),
        ({"in_shapes": [(2, 5)]}, "weight must have shape"),
        ({"in_types": ["float32"] * 2}, "in_types must have an entry for each of data"),
        ({"dynamic_input_shapes": [(None, 3)]}, "needs dynamic=True"),
        ({"sym": mx.gluon.nn.Dense(1)}, "use export_block"),
        ({"params": 3}, "params must be"),
        ({"sym": sym.erfinv(sym.gamma(dense()))}, "no conversion for erfinv, gamma"),
        ({"onnx_file_path": "no/such/folder/model.onnx"}, "Cannot write"),
    ],
)
def test_bad_arguments(path, changes, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.export_model(
            **{"sym": dense(), "params": WEIGHTS, "in_shapes": [(2, 3)], "onnx_file_path": path} | changes
        )
    assert not Path(path).exists()


def test_metadata_of_another_file_is_refused(path):
    Path(path).write_text("{}")
    with pytest.raises(ValueError, match="not an ONNX model"):
        mx.contrib.onnx.get_model_metadata(path)


def test_operator_support():
    assert {"Reshape", "reshape"} <= set(mx.onnx.get_operator_support(17))
    assert unsupported(["null", "concat", "getitem", "_foreach", "Custom", "nonsense", "Custom"]) == [
        "Custom",
        "nonsense",
    ]
    with pytest.raises(ValueError, match="opset 17"):
        mx.onnx.get_operator_support(12)


def test_the_manual_lists_what_converts():
    listing = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text().partition("## Operators that convert")[2]
    assert set(re.findall(r"`(\w+)`", listing)) == {OPERATORS[name].name for name in mx.onnx.get_operator_support()}
