import json

import numpy as np
import pytest

import regluon as mx
from formats import control_flow
from helpers import close, hybridized, replayed, replays, sample
from regluon import gluon, nd, sym

x = sym.var("x")


def loaded(*nodes, version=None):
    attrs = {"attrs": {"mxnet_version": ["int", version]}} if version else {}
    return sym.load_json(json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0]], **attrs}))


def node(op, name, *inputs, **fields):
    return {"op": op, "name": name, "inputs": [[at, 0] for at in inputs], **fields}


@pytest.fixture(params=["stored", "built", "rewritten"])
def loops(request):
    if request.param == "built":
        return control_flow.graph(sym)
    stored = sym.load(f"{control_flow.STEM}-symbol.json")
    return stored if request.param == "stored" else sym.load_json(stored.tojson())


def unrolled(steps, start, cell_weight, cell_bias, count, limit):
    decay, state, outputs = nd.sigmoid(start), start, []
    for row in steps:
        state = nd.tanh(nd.dot(row, cell_weight.T) + cell_bias + state * decay)
        outputs.append(state * 2)
    outputs = nd.stack(*outputs)
    return (outputs**2 if limit > 1.6 else -outputs).sum() + (decay * state ** int(limit)).sum()


def test_loops_give_mxnets_answers_and_the_unrolled_gradients(loops):
    executor, expected = loops.simple_bind(mx.cpu(), **control_flow.SHAPES), nd.load(f"{control_flow.STEM}.expected")
    for seed in (0, 1):
        arrays = control_flow.inputs(mx, seed)
        for ours, theirs in zip(executor.forward(True, **arrays), expected[3 * seed : 3 * seed + 3], strict=True):
            close(ours, theirs)
        executor.backward()
        learned = ("steps", "start", "cell_weight")
        for name in learned:
            arrays[name].attach_grad()
        with mx.autograd.record():
            unrolled(**arrays).backward()
        for name in learned:
            close(executor.grad_dict[name], arrays[name].grad)
    assert replays(executor) == 1


def test_shapes_and_dtypes_pass_through_loops(loops):
    assert loops.list_arguments() == ["limit", "steps", "start", "cell_weight", "cell_bias", "count"]
    arguments, outputs, _ = loops.infer_shape(steps=(4, 2, 3), count=(1,))
    assert dict(zip(loops.list_arguments(), arguments, strict=True)) == control_flow.SHAPES
    assert outputs == [(4, 2, 5), (1,), (2, 5)]
    assert loops.infer_type(steps="float64", count="int32")[1] == [np.float64, np.int32, np.float64]


def test_a_loop_sizes_its_zero_state():
    outputs, _ = sym.contrib.foreach(lambda row, total: (total + row, total + row), x, sym.zeros((0, 2)))
    executor = outputs.simple_bind(mx.cpu(), x=(3, 1, 2))
    for scale in (1, 2):
        close(executor.forward(x=np.full((3, 1, 2), scale))[0][:, 0, 0], np.arange(1, 4) * scale)


def test_a_loop_that_makes_no_turn_gives_zeros():
    loop = sym.Group(sym.contrib.while_loop(lambda y: y.sum() < 3, lambda y: (y, y + 1), x, max_iterations=2))
    executor = loop.simple_bind(mx.cpu(), x=(2,))
    for start, expected in ((5, [[0, 0], [0, 0]]), (1, [[1, 1], [0, 0]]), (7, [[0, 0], [0, 0]])):
        close(executor.forward(x=np.full(2, start))[0], expected)


def test_a_loop_may_leave_a_variable_unread():
    rows, (last,) = sym.contrib.foreach(lambda row, states: (row * 2, [row]), x, [sym.var("unread")])
    outputs = sym.Group([rows, last]).eval(x=nd.array([[1], [2]]), unread=nd.zeros(1))
    close(outputs[0], [[2], [4]])
    close(outputs[1], [2])


def test_a_loop_that_never_turned_is_not_exported(tmp_path):
    block = hybridized(lambda F, y: F.contrib.while_loop(lambda z: z < 0, lambda z: (None, z + 1), y, 3)[1])
    block(nd.ones(1))
    with pytest.raises(mx.MXNetError, match="while_loop .*test_graphs.py.*made no turn"):
        block.export(tmp_path / "model")


@pytest.mark.parametrize(("version", "expected"), [(None, [3]), (904, [3]), (905, [1, 0])])
def test_old_argmax_took_minus_one_for_all_axes(version, expected):
    graph = loaded(node("null", "x"), node("argmax", "top", 0, attr={"axis": "-1"}), version=version)
    close(graph.eval(x=nd.array([[1, 5, 2], [7, 0, 3]]))[0], expected)


def test_the_oldest_scalar_operators_and_annotations():
    reverse = node("_MinusScalar", "less", 0, param={"scalar": "1", "scalar_on_left": "True"})
    close(loaded(node("null", "x"), reverse).eval(x=nd.array([5]))[0], [-4])
    dense = node("FullyConnected", "fc", 0, 1, 2, param={"num_hidden": 2}, attr={"weight_lr_mult": "3", "mood": "calm"})
    graph = loaded(node("null", "x"), node("null", "w"), node("null", "b"), dense)
    for each in (graph, sym.load_json(graph.tojson())):
        assert each.attr_dict()["w"]["__lr_mult__"] == "3" and "b" not in each.attr_dict()
        assert each.attr("mood") == "calm"


def test_users_annotations_survive_a_file():
    with mx.AttrScope(stage="2"):
        graph = sym.relu(sym.FullyConnected(x, num_hidden=1))
    again = sym.load_json(graph.tojson())
    assert again.attr("stage") == again.get_children().attr("stage") == "2"


def test_nodes_may_come_before_their_inputs():
    graph = loaded(node("negative", "inner", 1), node("null", "x"), node("relu", "outer", 0))
    close(graph.eval(x=nd.array([-2, 2]))[0], [2, 0])


@pytest.mark.parametrize(
    "head",
    [
        sym.SoftmaxOutput,
        lambda data: sym.SoftmaxOutput(data, multi_output=True),
        lambda data: sym.SoftmaxOutput(data, preserve_shape=True),
        lambda data: sym.SoftmaxOutput(data.reshape(-1, 4), sym.var("label", shape=(0, 3)).reshape(-1)),
        lambda data: sym.SVMOutput(data.flatten()),
        sym.LinearRegressionOutput,
        sym.LogisticRegressionOutput,
        sym.MAERegressionOutput,
    ],
)
def test_a_checkpoint_imports_without_its_label(head, tmp_path):
    graph = head(sym.FullyConnected(sym.var("data"), num_hidden=4, flatten=False, name="fc"))
    executor = graph.simple_bind(mx.cpu(), data=(2, 3, 5))
    executor.copy_params_from({"fc_weight": sample(4, 5), "data": sample(2, 3, 5)})
    graph.save(tmp_path / "graph")
    for stored in (["fc_weight", "fc_bias"], list(executor.arg_dict)):
        nd.save(tmp_path / "weights", {f"arg:{name}": executor.arg_dict[name] for name in stored})
        net = gluon.SymbolBlock.imports(tmp_path / "graph", "data", tmp_path / "weights")
        net(sample(7, 3, 5))
        close(replayed(net, sample(2, 3, 5)), executor.forward()[0])


def test_a_forgotten_input_is_named(tmp_path):
    (sym.FullyConnected(x, num_hidden=1, name="fc") * sym.var("mask")).save(tmp_path / "graph")
    nd.save(tmp_path / "weights", {"arg:fc_weight": sample(1, 2), "arg:fc_bias": sample(1)})
    with pytest.raises(mx.MXNetError, match="'mask' is missing.*input_names"):
        gluon.SymbolBlock.imports(tmp_path / "graph", "x", tmp_path / "weights")
