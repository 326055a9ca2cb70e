"""Shapes and dtypes that follow from others, forwards and backwards."""

import dataclasses

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from ops import table
from regluon import nd, sym
from regluon.symbol import _dtypes, _infer

a, b = sym.var("a"), sym.var("b")
f16, f32, f64, i32 = np.float16, np.float32, np.float64, np.int32


def test_open_sizes_stay_open_and_the_rest_is_found():
    layer = sym.FullyConnected(a, num_hidden=3)
    assert layer.infer_shape_partial(a=(0, 4)) == ([(0, 4), (3, 4), (3,)], [(0, 3)], [])
    assert sym.broadcast_add(a, b).infer_shape_partial(a=(2, 3)) == ([(2, 3), ()], [()], [])
    assert (a + b).infer_shape(a=(0, 3), b=(2, 0)) == ([(2, 3), (2, 3)], [(2, 3)], [])


def test_a_size_that_several_inputs_would_give_is_not_guessed():
    pooled = sym.Pooling(a, kernel=(2,), stride=(2,)) + b
    assert pooled.infer_shape_partial(a=(1, 1, 0), b=(1, 1, 4))[0] == [(1, 1, 0), (1, 1, 4)]


def test_a_clash_names_its_node():
    with pytest.raises(mx.MXNetError, match="sum"):
        sym.elemwise_add(a, b, name="sum").infer_shape(a=(2, 3), b=(1, 3))
    with pytest.raises(mx.MXNetError, match=r"(?s)elemwise_add.*\(\?, 3\), \(5, 4\).*at node"):
        (sym.FullyConnected(sym.zeros((0, 2)), num_hidden=3, name="dense") + a).infer_shape(a=(5, 4))


def test_a_zero_state_takes_its_batch_size_from_further_on():
    """The first step of a recurrent cell that was unrolled into a graph."""
    step = sym.FullyConnected(sym.zeros((0, 4)), num_hidden=3, name="h2h") + a
    assert step.infer_shape(a=(5, 3)) == ([(3, 4), (3,), (5, 3)], [(5, 3)], [])
    block = mx.gluon.SymbolBlock(step, a)
    block.initialize(mx.init.One())
    for batch in (5, 2, 2, 7):
        close(block(x := sample(batch, 3, seed=batch)), x + 1)


def test_an_rnn_sizes_weights_that_reach_it_flattened():
    shapes = [(6, 0), (6, 2), (6, 0), (6, 2), *[(6,)] * 4]
    weights = [sym.var(f"w{index}_weight", shape=shape).reshape(-1) for index, shape in enumerate(shapes)]
    packed = sym._internal._rnn_param_concat(*weights, dim=0)
    net = sym.RNN(a, packed, sym.zeros((2, 0, 2)), state_size=2, num_layers=1, bidirectional=True, mode="gru")
    arguments, outputs, _ = net.infer_shape(a=(7, 3, 5))
    assert (arguments[1], arguments[3], outputs) == ((6, 5), (6, 5), [(7, 3, 4)])
    block = mx.gluon.SymbolBlock(net, a)
    block.initialize()
    assert block(sample(7, 3, 5)).shape == (7, 3, 4)


def test_dtypes_reach_the_weights():
    layer, lookup = sym.FullyConnected(a, b, num_hidden=3), {"input_dim": 3, "output_dim": 2}
    assert layer.infer_type(a="float16") == ([f16] * 3, [f16], [])
    assert layer.infer_type(b=f64) == ([f64] * 3, [f64], [])
    assert sym.BatchNorm(a).infer_type(f16) == ([f16, f32, f32], [f16], [f32, f32])
    assert sym.Embedding(a, dtype="float16", **lookup).infer_type(a=i32) == ([i32, f16], [f16], [])
    assert sym.Embedding(a, b, **lookup).infer_type(a=i32, b=f64) == ([i32, f64], [f64], [])
    assert sym.SoftmaxOutput(a).infer_type(a=f16) == ([f16, f16], [f16], [])
    assert (sym.var("c", dtype="int32") + a).infer_type() == ([i32, i32], [i32], [])


def test_dtypes_that_are_unknown_or_clash():
    assert (sym.cast(a, "float16") + b).infer_type_partial() == ([None, f16], [f16], [])
    assert (a + b).infer_type() == (None, None, None)
    with pytest.raises(TypeError, match="b must be float32 here, but is float64"):
        (a + b).infer_type(a=f32, b=f64)


def test_a_custom_operator_is_asked_for_its_dtypes():
    @mx.operator.register("counts")
    class Counts(mx.operator.CustomOpProp):
        def __init__(self):
            super().__init__()

        def infer_type(self, in_type):
            return in_type, [np.int32], []

    assert sym.Custom(data=a, op_type="counts", name="c").infer_type(a=f16) == ([f16], [i32], [])


@pytest.mark.parametrize("family", table.FAMILIES)
def test_inferred_dtypes_are_those_that_operators_return(family):
    for case_id in table.case_ids(family):
        case = dataclasses.replace(table.draw_case(family, *case_id), grad=False)
        if case.symbolic:
            dtypes = {f"x{position}": x.dtype for position, x in enumerate(case.arrays)}
            result = case.call(sym, *map(sym.var, dtypes))
            result = sym.Group(result) if isinstance(result, (list, tuple)) else result
            expected = [x.dtype.type for name, x in table.run(mx, case).items() if name.startswith("output")]
            assert result.infer_type_partial(**dtypes)[1] == expected, case


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.random.randint(0, 3, (2,)),
        lambda F, x: F.random.normal(shape=(2,), dtype="float16"),
        lambda F, x: F.random.uniform(x, x),
        lambda F, x: F.random.uniform_like(x),
        lambda F, x: F.random.multinomial(x, get_prob=True),
        lambda F, x: F._internal._sample_unique_zipfian(range_max=9, shape=(1, 2)),
        lambda F, x: F.contrib.allclose(x, x),
    ],
)
def test_inferred_dtypes_of_operators_outside_the_table(call):
    result = call(nd, nd.ones(2, dtype=f64) / 2)
    symbol = sym.Group([call(sym, a), a])
    assert symbol.infer_type(a=f64)[1][:-1] == [x.dtype for x in (result if isinstance(result, list) else [result])]


@pytest.mark.parametrize("shape", [(1, 1), (0, 1), None])
def test_each_level_of_nested_loops_is_inferred_once(monkeypatch, shape):
    def nest(depth, x):
        def body(row, states):
            return nest(depth - 1, row.reshape((1, 1))).reshape((1,)), states

        return mx.sym.contrib.foreach(body, x, [])[0] if depth else x + 1

    visits = []
    for inference in (_infer._ShapeInference, _dtypes._DtypeInference):

        def visit(self, *arguments, original=inference._visit):
            visits.append(None)
            assert len(visits) < 3000
            return original(self, *arguments)

        monkeypatch.setattr(inference, "_visit", visit)
    graph = nest(30, mx.sym.var("data"))
    assert graph.infer_shape_partial(data=shape)[1] == [shape or (0, 1)]
    assert graph.infer_type_partial(data=shape and "float16")[1] == [shape and np.float16]
