"""Inference on shapes that are only partly known: against MXNet's, against the kernels, and in running code."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from ops import table
from regluon import nd, sym
from regluon._ops.registry import OPERATORS
from regluon._ops.relations.table import RULES
from regluon.symbol import _infer
from symbol import partial_graphs

a, b, c = sym.var("a"), sym.var("b"), sym.var("c")


@pytest.mark.parametrize("mode", partial_graphs.MODES)
def test_random_graphs_tell_at_least_what_they_told_mxnet(mode):
    answers = json.loads((Path(__file__).parent / "golden" / "partial_graphs.json").read_text())[mode]
    judged = [partial_graphs.judge(mx, mode, seed, recorded) for seed, recorded in enumerate(answers)]
    assert {seed: names for seed, (_, names) in enumerate(judged) if names} == {}
    assert sum(counts["theirs"] for counts, _ in judged) > 1000


def test_random_graphs_run_with_constants_of_open_size():
    ran = 0
    for seed in range(120):
        builder = partial_graphs.Builder(mx, "classic", seed)
        builder.build()
        graph = sym.Group([symbol for symbol, _ in builder.pool[1:]])
        names = [name for name in graph.list_inputs() if name in builder.shapes and name != "v0"]
        patterns = {name: [builder.rng.choice((0, size)) for size in builder.shapes[name]] for name in names}
        found = graph.infer_shape_partial(v0=builder.shapes["v0"], **patterns)[0]
        if not names or not all(shape and 0 not in shape for shape in found):
            continue
        results = []
        for shapes in (patterns, builder.shapes):
            executor = graph(**{name: sym.ones(shapes[name]) for name in names}).simple_bind(
                mx.cpu(), "null", v0=builder.shapes["v0"]
            )
            for array in executor.arg_arrays:
                array[:] = sample(*array.shape)
            results.append(executor.forward())
        for open_sized, sized in zip(*results, strict=True):
            close(open_sized, sized)
        ran += 1
    assert ran > 40


def test_each_rule_is_for_an_operator():
    assert [name for name in RULES if name not in OPERATORS or OPERATORS[name].name != name] == []


@pytest.mark.parametrize("family", table.FAMILIES)
def test_no_rule_contradicts_its_kernel(family):
    for case_id in table.case_ids(family):
        case, rng = table.draw_case(family, *case_id), random.Random(str(case_id))
        if not case.symbolic or not all(x.ndim and x.size for x in case.arrays):
            continue
        shapes = {f"x{position}": x.shape for position, x in enumerate(case.arrays)}
        result = case.call(sym, *map(sym.var, shapes))
        node = (result[0] if isinstance(result, (list, tuple)) else result)._values[0].node
        if node.op not in RULES or OPERATORS[node.op].sized_by_data:
            continue
        known = _infer.propagate(node.outputs, shapes)
        truth = [known.get(value) for value in (*node.inputs, *node.outputs)]
        for _ in range(8):
            shown = [shape and tuple(rng.choice((None, n, n)) for n in shape) for shape in truth]
            shown = [rng.choice((None, shape, shape)) for shape in shown]
            count = len(node.inputs)
            inputs, outputs = _infer.relate(OPERATORS[node.op], node.attrs, shown[:count], shown[count:])
            for found, true in zip((*inputs, *outputs), truth, strict=True):
                if found is not None and true is not None:
                    assert len(found) == len(true), (str(case), shown)
                    assert all(n in (None, m) for n, m in zip(found, true, strict=True)), (str(case), shown)


@pytest.mark.parametrize(
    ("graph", "given", "expected"),
    [
        (sym.broadcast_sub(a, b), {"a": (0, 10, 5), "b": (0, 0, 0)}, (0, 10, 5)),
        (sym.broadcast_add(a, b), {"a": (0, 1), "b": (4, 1, 0)}, (4, 0, 0)),
        (sym.reshape(a, (0, -1)), {"a": (0, 4, 3)}, (0, 12)),
        (sym.reshape(a, (-1, 3)), {"a": (0, 4, 3)}, (0, 3)),
        (sym.concat(a, b), {"b": (2, 3)}, (2, 0)),
        (sym.slice(a, (0, 1), (2, 3)), {"a": (0, 5)}, (0, 2)),  # the first axis may be shorter than 2
        (sym.squeeze(a), {"a": (0, 4, 1)}, ()),  # and here it may vanish
        (sym.Pooling(a, kernel=(2, 2), stride=(2, 2)), {"a": (0, 2, 0, 8)}, (0, 2, 0, 4)),
    ],
)
def test_only_what_must_hold_is_claimed(graph, given, expected):
    assert graph.infer_shape_partial(**given)[1] == [expected]


def test_a_weight_tells_the_size_of_its_data():
    assert sym.Convolution(a, b, kernel=(3,), num_filter=4, num_group=2, no_bias=True).infer_shape(
        a=(5, 0, 9), b=(4, 3, 3)
    )[0] == [(5, 6, 9), (4, 3, 3)]


def test_a_label_awaits_the_width_of_its_regression():
    graph = sym.LinearRegressionOutput(a, b) + c
    assert graph.infer_shape(a=(0, 0), c=(4, 1))[0] == [(4, 1), (4,), (4, 1)]


def test_a_condition_that_chooses_rows_does_not_set_the_rank():
    graph = sym.where(a, b, c) + sym.var("d")
    assert graph.infer_shape(a=(2,), d=(2, 3))[0] == [(2,), (2, 3), (2, 3), (2, 3)]


def test_a_broadcast_sizes_a_constant_only_if_nothing_else_does():
    state = sym.ones((0, 3))
    graph = sym.Group([sym.broadcast_mul(state, a), state + b])
    assert graph.infer_shape(a=(1, 3), b=(5, 3))[1] == [(5, 3), (5, 3)]
    assert [x.shape for x in graph.eval(a=nd.ones((1, 3)), b=nd.ones((5, 3)))] == [(5, 3), (5, 3)]


def test_an_open_range_is_as_long_as_its_consumer_needs():
    graph = sym.expand_dims(sym.arange(2, infer_range=True), 0) + a
    close(graph.simple_bind(mx.cpu(), a=(1, 3)).forward()[0], [[2, 3, 4]])


def test_open_sizes_in_numpy_mode():
    graph = sym.concat(a, b, dim=0) + c
    with mx.np_shape():
        assert graph.infer_shape_partial(a=(-1, 3))[0] == [(-1, 3), (-1, 3), (-1, 3)]
        assert graph.infer_shape(a=(0, 3), c=(2, -1))[0] == [(0, 3), (2, 3), (2, 3)]
        assert graph.simple_bind(mx.cpu(), a=(0, 3), c=(2, -1)).outputs[0].shape == (2, 3)


def test_a_module_finds_the_batch_size_of_a_state():
    state = sym.FullyConnected(sym.var("state", shape=(0, 3)), num_hidden=5)
    module = mx.mod.Module(state + sym.FullyConnected(sym.var("data"), num_hidden=5), label_names=None)
    module.bind([("data", (7, 2))])
    module.init_params(
        mx.init.Mixed([".*"], [mx.init.One()]), arg_params={"state": nd.ones((7, 3))}, allow_missing=True
    )
    assert module.get_params()[0]["state"].shape == (7, 3)


def test_sizes_that_cannot_agree_are_an_error_while_others_are_open():
    with pytest.raises(mx.MXNetError, match=r"(?s)Concat.*\(2, \?\), \(3, \?\).*joined"):
        sym.concat(a, b, name="joined").infer_shape_partial(a=(2, 0), b=(3, 0))


def test_a_batch_size_in_a_reshape_is_pointed_out():
    with pytest.raises(mx.MXNetError, match=r"(?s)If 32 is the batch size, write -1.*steps"):
        sym.reshape(a, (32, 7, 11), name="steps").simple_bind(mx.cpu(), a=(1, 77))


def zigzag(length):
    """Each link learns from the one before it, in turn forwards and backwards, and one node reads them all."""
    links = [sym.var(f"x{index}") for index in range(length)]
    sums = [sym.relu(links[index]) + sym.relu(links[index + 1]) for index in range(length - 1)]
    random.Random(0).shuffle(sums)
    return sym.concat(*(sym.reshape(total, (-1,)) for total in sums), dim=0)


def test_the_work_is_linear_in_the_graph(monkeypatch):
    work = []

    def visit(self, node, op, original=_infer._ShapeInference._visit):
        work[-1] += len(node.inputs) + len(node.outputs)
        return original(self, node, op)

    monkeypatch.setattr(_infer._ShapeInference, "_visit", visit)
    for length in (50, 500):
        work.append(0)
        assert zigzag(length).infer_shape(x0=(2, 3))[1] == [(6 * (length - 1),)]
    assert work[1] < 11 * work[0]


def test_inference_does_not_import_the_compiler_of_torch():
    program = """
import sys
from regluon import cpu, sym
image = sym.Convolution(sym.var("image"), kernel=(3, 3), num_filter=64)
image = sym.Pooling(sym.relu(sym.BatchNorm(image)), kernel=(2, 2), stride=(2, 2))
hidden = sym.FullyConnected(sym.flatten(image), num_hidden=8) + sym.FullyConnected(sym.zeros((0, 3)), num_hidden=8)
hidden = hidden + sym.random.normal_like(hidden) + sym.broadcast_mul(hidden, sym.random.uniform(shape=(1, 8)))
net = sym.SoftmaxOutput(sym.concat(*sym.split(sym.Dropout(hidden), 2)))
assert net.infer_shape_partial(image=(0, 3, 0, 0))[1] == [(0, 8)]
net.simple_bind(cpu(), image=(4, 3, 32, 32))
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


# Deferred parameters. The shapes are those that MXNet found, wherever it found any.


class Formula(mx.gluon.HybridBlock):
    def __init__(self, formula, shape):
        super().__init__()
        self.formula = formula
        self.w = self.params.get("w", shape=shape, init=mx.init.Uniform(1), allow_deferred_init=True)

    def hybrid_forward(self, F, x, w):
        return self.formula(F, x, w)


def dense(F, x, w):
    return F.FullyConnected(x, w, num_hidden=4, no_bias=True)


DEFERRED = [
    (lambda F, x, w: F.dot(x, w), (0, 4), (5, 4)),
    (lambda F, x, w: F.dot(x, F.transpose(w)), (4, 0), (4, 5)),
    (lambda F, x, w: dense(F, x, 2 * w.reshape((4, -1))), (0,), (20,)),
    (lambda F, x, w: dense(F, x, F.concat(w, F.ones((4, 2)), dim=1)), (4, 0), (4, 3)),
    (lambda F, x, w: dense(F, x, F.L2Normalization(w)), (4, 0), (4, 5)),
    (lambda F, x, w: F.where(x.sum(1) > 0, w, x), (0, 0), (2, 5)),
    (lambda F, x, w: F.add_n(x, *F.split(w, 2, axis=0)), (4, 0), (4, 5)),
    (lambda F, x, w: dense(F, F.ones((0, 3)), w) + F.slice_axis(x, 1, 0, 4), (4, 0), (4, 3)),
    (lambda F, x, w: x.dot(w), (-1, 4), (5, 4)),
    (lambda F, x, w: w.dot(x), (4, -1), (4, 2)),
    (lambda F, x, w: x @ F.np.tanh(w.T), (4, -1), (4, 5)),
    (lambda F, x, w: F.np.concatenate([x, w], axis=1), (-1, 4), (2, 4)),
]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(("formula", "declared", "expected"), DEFERRED)
def test_a_deferred_parameter_is_sized_through_other_operators(formula, declared, expected, hybridize):
    numpy = -1 in declared
    with mx.np_shape(numpy), mx.util.np_array(numpy):
        block = Formula(formula, declared)
        block.initialize()
        block.hybridize(hybridize)
        for seed in range(3):
            x = sample(2, 5, seed=seed).as_np_ndarray() if numpy else sample(2, 5, seed=seed)
            with mx.autograd.record():
                result = block(x)
            result.backward()
            assert block.w.shape == expected
            gradient = block.w.grad().asnumpy()
            with mx.autograd.record(), mx._core.modes.using(in_block=True):
                plain = formula(nd, x, block.w.data())
            plain.backward()
            assert type(result) is type(x)
            close(result, plain)
            np.testing.assert_allclose(gradient, block.w.grad().asnumpy(), atol=1e-5)


def test_a_parameter_that_nothing_sizes_says_so():
    block = Formula(lambda F, x, w: F.dot(x, w), (5, 0))
    block.initialize()
    with pytest.raises(mx.MXNetError, match="waiting for its shape"):
        assert block(sample(2, 5)).shape


def test_an_empty_start_of_a_concatenation_stays_empty():
    def grown(F, x, w):
        rows = F.concat(F.relu(F.transpose(F.zeros((5, 0)))), x, dim=0)
        assert rows.shape == (2, 5)
        return F.broadcast_add(rows, w)

    block = Formula(grown, (1, 5))
    block.initialize()
    close(block(x := sample(2, 5)), x + block.w.data())
