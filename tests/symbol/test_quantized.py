"""Fused and 8-bit graphs, their operators, and contrib.quantization."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, reimported, replayed, sample
from regluon import nd, sym
from regluon.contrib import quantization
from regluon.gluon import SymbolBlock, nn
from symbol import quantized_cases as cases

with np.load(Path(__file__).parent / "golden" / "quantized.npz") as file:
    GOLDEN = dict(file)
CALLS = cases.calls()


def recorded(prefix):
    return {key.removeprefix(prefix): x for key, x in GOLDEN.items() if key.startswith(prefix)}


def error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - np.asarray(expected)) / np.linalg.norm(expected)


def mxnets(case):
    """The checkpoint that MXNet wrote, a batch, and the float model's answer."""
    graph, weights, states, x = cases.checkpoint(mx, cases.CONVERSIONS[case][0])
    integers = {name: nd.array(array, dtype=array.dtype) for name, array in recorded(f"{case}/arg:").items()}
    saved = sym.load_json(str(GOLDEN[f"{case}/graph"])), integers, states
    return saved, x, cases.predicted(mx, graph, weights, states, x)


def operators(graph):
    return [node["op"] for node in json.loads(graph.tojson())["nodes"] if node["op"] != "null"]


def imported(folder, graph, weights, states):
    mx.model.save_checkpoint(str(folder / "saved"), 0, graph, weights, states)
    return SymbolBlock.imports(folder / "saved-symbol.json", "data", folder / "saved-0000.params")


# The operators.


@pytest.mark.parametrize("number", range(len(CALLS)), ids=[call[0] for call in CALLS])
def test_an_operator_gives_mxnets_integers_and_ranges(number):
    (function, inputs, attrs), expected = CALLS[number], recorded(f"call{number}/")
    graph, arrays = cases.as_symbol(mx, function, inputs, attrs)
    graph = sym.load_json(graph.tojson())
    assert graph.list_outputs() == list(expected)
    direct = getattr(nd.contrib, function)(*arrays.values(), **attrs)
    shapes = graph.infer_shape(**{name: x.shape for name, x in arrays.items()})[1]
    dtypes = graph.infer_type(**{name: x.dtype for name, x in arrays.items()})[1]
    assert [*zip(shapes, dtypes, strict=True)] == [(x.shape, x.dtype) for x in expected.values()]
    for outputs in direct if isinstance(direct, list) else [direct], graph.eval(**arrays):
        for actual, wanted in zip(outputs, expected.values(), strict=True):
            assert actual.dtype == wanted.dtype
            if wanted.dtype.itemsize == 1:  # a tie may be rounded either way
                assert np.abs(actual.asnumpy() - wanted.astype(int)).max() <= 1
                assert (actual.asnumpy() != wanted).mean() < 0.1 or function == "quantized_elemwise_mul"  # it truncated
            elif wanted.dtype == np.int32:
                np.testing.assert_allclose(actual, wanted, atol=1 + 2e-7 * np.abs(wanted).max())
            else:
                np.testing.assert_allclose(actual, wanted, rtol=1e-5 if function != "calibrate_entropy" else 0.05)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_quantized_conv_scales_its_bias_and_its_range(dtype):
    x, weight, bias = sample(2, 3, 5, 5).abs(), sample(4, 3, 3, 3, seed=1), 3 * sample(4, seed=2)
    parts = [nd.contrib.quantize_v2(x, out_type=dtype), nd.contrib.quantize_v2(weight), nd.contrib.quantize_v2(bias)]
    ranges = [end for part in parts for end in part[1:]]
    result = nd.contrib.quantized_conv(*(part[0] for part in parts), *ranges, kernel=(3, 3), num_filter=4)
    assert result[0].dtype == np.int32
    assert error(nd.contrib.dequantize(*result), nd.Convolution(x, weight, bias, kernel=(3, 3), num_filter=4)) < 0.02


def test_zeros_stay_zeros_and_products_saturate():
    full, ends = nd.array([127], dtype="int8"), [nd.array([-2]), nd.array([2])]
    assert nd.contrib.quantized_elemwise_mul(full, full, *ends, *ends, min_calib_range=-3, max_calib_range=3)[0] == 127
    assert not nd.contrib.dequantize(*nd.contrib.quantize_v2(nd.zeros(3))).asnumpy().any()


def test_floats_are_not_taken_for_integers():
    with pytest.raises(TypeError, match=r"must be int8 or uint8, got float32.*quantize_v2"):
        nd.contrib.quantized_act(sample(2), nd.array([-1]), nd.array([1]), act_type="relu")


# Graphs that MXNet wrote.


@pytest.mark.parametrize("case", cases.CONVERSIONS)
def test_mxnets_graph_is_closer_to_the_float_model_than_in_mxnet(case, tmp_path):
    saved, x, expected = mxnets(case)
    answer = cases.predicted(mx, *saved, x)
    assert error(answer, expected) < min(error(GOLDEN.get(f"{case}/answer", 0), expected), 0.02)
    assert saved[0].get_internals().list_outputs() == list(GOLDEN[f"{case}/outputs"])
    block = imported(tmp_path, *saved)
    block(x / 2)
    close(replayed(block, x), answer)


@pytest.mark.parametrize("case", ["residual", "attention_by_channel"])
def test_saving_again_keeps_the_nodes(case, tmp_path):
    def outline(text):
        nodes = [node for node in json.loads(text)["nodes"] if node["op"] != "null"]
        inner = [[outline(json.dumps(graph)) for graph in node.get("subgraphs", ())] for node in nodes]
        return [(node["op"], sorted(node.get("attrs", ())), len(node["inputs"])) for node in nodes], inner

    saved, x, _ = mxnets(case)
    block = imported(tmp_path, *saved)
    block(x)
    exported = Path(block.export(tmp_path / "again")[0]).read_text()
    assert outline(saved[0].tojson()) == outline(exported) == outline(str(GOLDEN[f"{case}/graph"]))
    close(reimported(block, tmp_path)(x), block(x))


def test_a_fused_float_graph_predicts_even_when_training():
    graph, weights, states, x = cases.checkpoint(mx, cases.residual)
    fused = sym.load_json(str(GOLDEN["fused/graph"]))
    assert "Convolution" not in operators(fused) and fused.list_auxiliary_states() == list(states)
    executor = fused.bind(mx.cpu(), {"data": x, **weights}, aux_states=states)
    close(executor.forward(is_train=True)[0], cases.predicted(mx, graph, weights, states, x))


def test_integers_that_the_caller_or_a_monitor_reads_are_real():
    (graph, weights, states), x, expected = mxnets("residual")
    inner = graph.get_internals()
    name = "quantized_sg_mkldnn_conv_bn_act_0_output"
    parts = sym.Group([inner[name + end] for end in ("", "_min", "_max")]).eval(data=x, **weights, **states)
    floats = cases.residual(sym)[0].get_internals()["relu_output"].eval(data=x, **weights, **states)[0]
    assert parts[0].dtype == np.uint8 and 0 < error(nd.contrib.dequantize(*parts), floats) < 0.02
    seen, executor = {}, graph.bind(mx.cpu(), {"data": x, **weights}, aux_states=states)
    executor.set_monitor_callback(seen.__setitem__)
    assert error(executor.forward()[0], expected) < 0.05
    close(seen[name.encode()], parts[0])


def test_a_round_trip_in_a_graph_rounds(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    x = sample(3, 8)
    for attrs in {}, {"out_type": "auto", "min_calib_range": 0, "max_calib_range": 0.5}:
        graph = sym.contrib.dequantize(*sym.contrib.quantize_v2(sym.var("data"), **attrs))
        expected = nd.contrib.dequantize(*nd.contrib.quantize_v2(x, **attrs))
        assert error(expected, x) > 1e-3
        close(graph.eval(data=x)[0], expected)
        session = onnxruntime.InferenceSession(
            mx.onnx.export_model(graph, {}, [x.shape], "float32", tmp_path / "m.onnx")
        )
        close(session.run(None, {"data": x.asnumpy()})[0], expected)


def test_8_bit_data_stands_for_the_calibrated_range():
    (graph, weights, states), x, expected = mxnets("residual")
    assert error(graph.eval(data=nd.contrib.quantize_v2(x)[0], **weights, **states)[0], expected) < 0.02


def test_a_block_declares_stored_weights_as_int8_and_follows_changes_to_them(tmp_path):
    saved, x, expected = mxnets("embedding")
    imported(tmp_path, *saved)
    block = SymbolBlock.imports(tmp_path / "saved-symbol.json", "data")
    block.params.load(tmp_path / "saved-0000.params")
    block.reset_class = lambda: None  # as GluonCV gives its blocks
    block(x)
    assert error(replayed(block, x), expected) < 0.02 and block._shortcuts() is not None
    block.params["out_weight_quantize_max"].data()[:] *= 8
    block.params["out_weight_quantize_min"].data()[:] *= 8
    assert error(replayed(block, x), 8 * expected) < 0.02


@pytest.mark.parametrize("case", ["residual", "attention"])
def test_conversion_to_onnx_and_torch(case, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    saved, x, _ = mxnets(case)
    block = imported(tmp_path, *saved)
    path = mx.onnx.export_model(saved[0], saved[1:], [x.shape], "float32", tmp_path / "m.onnx")
    close(onnxruntime.InferenceSession(path).run(None, {"data": x.asnumpy()})[0], block(x), 1e-4)
    close(mx.interop.to_torch(block).eval()(torch.tensor(x.asnumpy())).detach(), block(x), 1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda node: node.pop("subgraphs"), "one subgraph"),
        (lambda node: node["inputs"].pop(), "has 8 inputs, and needs 9"),
        (lambda node: node["attrs"].update(quantized="maybe"), "quantized must be True or False"),
        (lambda node: node["subgraphs"][0].update(heads=[[0, 0, 0]]), "must begin with Convolution"),
        (lambda node: node["subgraphs"][0]["nodes"][-1].update(op="Flatten", attrs={}), "cannot hold Flatten"),
    ],
)
def test_a_damaged_fused_node_is_refused(damage, message):
    document = json.loads(str(GOLDEN["residual/graph"]))
    damage(next(node for node in document["nodes"] if node["op"] == "_sg_mkldnn_conv"))
    with pytest.raises(mx.MXNetError, match=message):
        sym.load_json(json.dumps(document))


# Quantizing.


@pytest.mark.parametrize("case", cases.CONVERSIONS)
def test_quantizing_gives_mxnets_operators_and_weights(case):
    (theirs, their_weights, _), x, expected = mxnets(case)
    graph, weights, states = cases.converted(mx, case)
    assert operators(graph) == operators(theirs) and weights.keys() == their_weights.keys()
    for name, array in weights.items():
        assert array.dtype == their_weights[name].dtype
        close(array, their_weights[name])
    assert error(cases.predicted(mx, sym.load_json(graph.tojson()), weights, states, x), expected) < 0.02


@pytest.mark.parametrize(("case", "tolerance"), [("residual", 1e-4), ("residual_entropy", 0.1), ("attention", 1e-4)])
def test_calibration_finds_mxnets_ranges(case, tolerance):
    def ranges(graph):
        found = [attrs for attrs in graph.attr_dict().values() if "max_calib_range" in attrs]
        return [(float(attrs["min_calib_range"]), float(attrs["max_calib_range"])) for attrs in found]

    close(ranges(cases.converted(mx, case)[0]), ranges(mxnets(case)[0][0]), tolerance)


def test_calibrating_by_hand_over_batches_that_grow():
    graph, weights, states, x = cases.checkpoint(mx, cases.residual)
    fused = graph.get_backend_symbol("MKLDNN_QUANTIZE")
    for mode in "naive", "entropy":
        *saved, collector = quantization.quantize_graph(fused, weights, states, calib_mode=mode)
        with pytest.raises(ValueError, match="gathered nothing"):
            quantization.calib_graph(*saved, collector, mode)
        for scale in 0, 1e-9, 1, 2:
            executor = fused.bind(mx.cpu(), {"data": x * scale, **weights}, aux_states=states)
            executor.set_monitor_callback(collector.collect, monitor_all=True)
            executor.forward()
        result = quantization.calib_graph(*saved, collector, mode)[0].get_backend_symbol("MKLDNN_QUANTIZE")
        assert "_contrib_requantize" not in operators(result)
        assert 1 < float(result.attr_dict()["data_quantize"]["max_calib_range"]) < 2.01
    assert collector.hist_dict["data"][0].sum() == 4 * x.size


def test_histograms_combine_as_in_mxnet():
    old = np.array([1, 2, 3]), np.linspace(-1, 1, 4), -1, 1, 1
    counts, edges, *ends = quantization.combine_histogram(old, np.array([2.5, 0]), 0, 2.5, 2.5)
    assert list(counts) == [0, 0, 0, 1, 3, 3, 0, 0, 1] and ends == [-1, 2.5, 3]
    close(edges, np.linspace(-3, 3, 10))


def test_calibration_needs_no_labels_and_stops_after_enough_examples():
    x, states = sample(16, 5), {}
    data = mx.io.NDArrayIter(nd.concat(x / 2, x, dim=0), batch_size=len(x))
    weights = {"hidden_weight": sample(3, 5), "hidden_bias": sample(3)}
    graph = sym.SoftmaxOutput(sym.FullyConnected(sym.var("data"), num_hidden=3, name="hidden"), name="softmax")
    result = quantization.quantize_model(
        graph, weights, states, calib_mode="naive", calib_data=data, num_calib_examples=9
    )
    close(float(result[0].attr_dict()["data_quantize"]["max_calib_range"]), x.max().asscalar() / 2)


class Residual(nn.HybridBlock):
    def __init__(self):
        super().__init__(prefix="net_")
        with self.name_scope():
            self.conv, self.norm, self.dense = nn.Conv2D(3, 3, padding=1), nn.BatchNorm(), nn.Dense(4)

    def hybrid_forward(self, F, x):
        return self.dense(F.Activation(self.norm(self.conv(x)) + x, act_type="relu"))


@pytest.mark.parametrize(
    ("options", "quantized"),
    [
        ({"calib_mode": "entropy"}, ["conv_bn_add_act_0", "fully_connected_0"]),
        ({"calib_mode": "naive", "exclude_layers": ["net_conv0_fwd"]}, ["fully_connected_0"]),
        ({"exclude_layers_match": ["dense"], "quantized_dtype": "int8"}, ["conv_bn_add_act_0"]),
        ({"exclude_operators": ["Convolution", "_sg_mkldnn_fully_connected"]}, []),
        ({"calib_data": None, "data_shapes": [("data", (1, 3, 4, 4))]}, ["conv_bn_add_act_0", "fully_connected_0"]),
    ],
)
def test_quantize_net(options, quantized, tmp_path):
    net, x = Residual(), sample(8, 3, 4, 4)
    net.initialize(mx.init.Xavier())
    loader = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(x, nd.zeros(8)), 4)
    block = quantization.quantize_net(net, **{"calib_data": loader, **options})
    block(x[:2])
    assert error(replayed(block, x), net(x)) < 0.02
    names = sym.load(block.export(tmp_path / "net")[0]).attr_dict()
    assert [name.removeprefix("quantized_sg_mkldnn_") for name in names if name.startswith("quantized_")] == quantized


def test_a_collector_of_ones_own_sets_the_ranges():
    class Halves:
        def __init__(self):
            self.min_max_dict = {}

        def collect(self, name, arr):
            self.min_max_dict[name.decode()] = -0.5, 0.5

    net = Residual()
    net.initialize()
    options = {"calib_data": [sample(2, 3, 4, 4)], "calib_mode": "customize", "LayerOutputCollector": Halves()}
    assert quantization.quantize_net_v2(net, **options)._symbol.attr_dict()["data_quantize"]["max_calib_range"] == "0.5"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs calib_data"),
        ({"calib_mode": "niave"}, "'naive'"),
        ({"quantized_dtype": "int4"}, "quantized_dtype must be one of"),
        ({"excluded_sym_names": "out"}, "list of names"),
        ({"calib_data": []}, "no examples"),
        ({"calib_data": [nd.full((2, 3, 4, 4), np.nan)]}, "data is NaN or infinite"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        quantization.quantize_model(*cases.checkpoint(mx, cases.residual)[:3], **options)
