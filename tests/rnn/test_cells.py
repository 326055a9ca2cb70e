import gzip
import json

import numpy as np
import pytest

import regluon as mx
from helpers import close, sample
from regluon import nd, sym
from rnn import cell_cases as cases

GOLDEN = json.loads(gzip.decompress(cases.GOLDEN.read_bytes()))


@pytest.mark.parametrize("name", cases.CELLS)
def test_every_node_has_mxnets_name(name):
    assert json.loads(json.dumps(cases.structure(mx, name))) == GOLDEN["structure"][name]


@pytest.mark.parametrize("name", cases.CELLS)
def test_outputs_gradients_and_unpacked_weights_are_mxnets(name):
    for form, expected in zip(cases.FORMS, GOLDEN["numbers"][name], strict=False):
        found = cases.numbers(mx, name, form)
        assert found.keys() == expected.keys()
        for key in expected:
            close(found[key], expected[key], 2e-5)


@pytest.mark.parametrize("name", cases.LANGUAGE_MODELS)
def test_an_epoch_over_buckets_ends_with_mxnets_weights(name):
    found, expected = cases.language_model(mx, name), GOLDEN["trained"][name]
    assert found.keys() == expected.keys()
    for key in expected:
        close(found[key], expected[key], 2e-5)


def drawn(graph, **shapes):
    sizes = zip(graph.list_arguments(), graph.infer_shape(**shapes)[0], strict=True)
    return {name: cases.values(mx, name, shape) for name, shape in sizes}


def merged(cell, length=3, **options):
    return cell.unroll(length, sym.var("x"), merge_outputs=True, **options)[0]


@pytest.mark.parametrize("name", [name for name in cases.CELLS if name.startswith("fused")])
def test_unfused_cells_compute_the_same_from_the_same_weights(name):
    fused = cases.CELLS[name](mx.rnn)
    plain, args = fused.unfuse(), drawn(merged(fused), x=(2, 3, 5))
    moved = plain.pack_weights(fused.unpack_weights(args))
    close(merged(plain).eval(**moved)[0], merged(fused).eval(**args)[0])
    back = fused.pack_weights(plain.unpack_weights(moved))
    assert back.keys() == args.keys()
    for key in args:
        close(back[key], args[key], 0)


@pytest.mark.parametrize("cell", [mx.rnn.RNNCell, mx.rnn.LSTMCell, mx.rnn.FusedRNNCell])
def test_unpacked_weights_are_copies(cell):
    cell = cell(2)
    args = drawn(merged(cell), x=(1, 3, 2))
    for key, array in cell.unpack_weights(args).items():
        if key != "x":
            array[:] = 9
    assert all(array.max() < 1 for array in args.values())


def test_steps_with_states_as_inputs_continue_a_sequence():
    cell = cases.stack(mx.rnn, mx.rnn.ResidualCell(mx.rnn.LSTMCell(4)), mx.rnn.DropoutCell(0.5), mx.rnn.GRUCell(2))
    args = drawn(whole := merged(cell), x=(2, 3, 4))
    expected, steps = whole.eval(**args)[0], args.pop("x")
    first = cell.begin_state(func=sym.var)
    output, following = cell(sym.var("x"), first)
    states = [nd.zeros((2, width)) for _, width in cell.state_shape]
    for step in range(3):
        given = {state.name: value for state, value in zip(first, states, strict=True)}
        found, *states = sym.Group([output, *following]).eval(x=steps[:, step], **given, **args)
        close(found, expected[:, step])


def test_an_output_that_is_also_a_state_gets_both_gradients():
    (output,), (state,) = mx.rnn.RNNCell(1, "relu").unroll(1, sym.var("x"))
    executor = sym.Group([output, state]).simple_bind(mx.cpu(), x=(1, 1, 1))
    executor.forward(True, rnn_i2h_bias=nd.ones(1))
    executor.backward([nd.ones((1, 1)), nd.full((1, 1), 10)])
    assert executor.grad_dict["rnn_i2h_bias"].asscalar() == 11


def test_zoneout_keeps_previous_outputs_at_its_rate():
    graph = merged(mx.rnn.ZoneoutCell(mx.rnn.RNNCell(50), zoneout_outputs=0.25))
    executor = graph.bind(mx.cpu(), drawn(graph, x=(40, 3, 2)))
    outputs = executor.forward(is_train=True)[0].asnumpy()
    assert abs((outputs[:, 0] == 0).mean() - 0.25) < 0.04
    assert abs((outputs[:, 2] == outputs[:, 1]).mean() - 0.25) < 0.04
    assert (executor.forward(is_train=False)[0].asnumpy() != 0).all()


def test_convolutional_cells_can_be_wrapped():
    cells = [mx.rnn.ZoneoutCell(mx.rnn.ConvGRUCell((1, 2, 4, 4), 3, prefix=prefix), 0.5) for prefix in "lr"]
    graph = merged(mx.rnn.BidirectionalCell(*cells), layout="NTCHW")
    assert graph.eval(**drawn(graph, x=(5, 3, 2, 4, 4)))[0].shape == (5, 3, 6, 4, 4)


def test_channels_may_come_last():
    first, last = mx.rnn.ConvGRUCell((1, 2, 4, 5), 3), mx.rnn.ConvGRUCell((1, 4, 5, 2), 3, conv_layout="NHWC")
    args = drawn(merged(first), x=(2, 3, 2, 4, 5))
    turned = {key: nd.array(np.moveaxis(x.asnumpy(), -3, -1)) if x.ndim > 1 else x for key, x in args.items()}
    close(merged(last).eval(**turned)[0], merged(first).eval(**args)[0].transpose((0, 1, 3, 4, 2)))


def test_a_users_own_cell():
    class Total(mx.rnn.BaseRNNCell):
        state_info = [{"shape": (0, 2), "__layout__": "NC"}]

        def __call__(self, inputs, states):
            total = states[0] + self._get_activation(sym.broadcast_mul(inputs, self.params.get("scale")), "relu")
            return total, [total]

    x = sample(2, 3, 2)
    close(merged(Total("my_")).eval(x=x, my_scale=nd.ones((1, 2)))[0], x.relu().asnumpy().cumsum(axis=1))


def test_rnn_unroll_makes_its_own_inputs():
    outputs, _ = mx.rnn.rnn_unroll(mx.rnn.RNNCell(2), 2, input_prefix="in_")
    assert [name for name in sym.Group(outputs).list_arguments() if "data" in name] == ["in_t0_data", "in_t1_data"]


def test_a_checkpoint_of_fused_cells_loads_into_unfused_ones(tmp_path):
    fused = mx.rnn.FusedRNNCell(2, 2, "gru")
    args = drawn(graph := merged(fused), x=(2, 3, 5))
    x, save = args.pop("x"), mx.rnn.do_rnn_checkpoint(fused, tmp_path / "lm", period=2)
    for epoch in range(3):
        save(epoch, graph, args, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lm-0002.params", "lm-symbol.json"]
    assert "arg:gru_l1_h2h_z_bias" in nd.load(tmp_path / "lm-0002.params")
    loaded, weights, _ = mx.rnn.load_rnn_checkpoint([plain := fused.unfuse()], tmp_path / "lm", 2)
    close(merged(plain).eval(x=x, **weights)[0], loaded.eval(x=x, **args)[0])


X = sym.var("x")
MISTAKES = [
    (lambda rnn: rnn.LSTMCell(0), AssertionError, "num_hidden"),
    (lambda rnn: rnn.LSTMCell(2, params={}), AssertionError, "must be an RNNParams"),
    (lambda rnn: rnn.LSTMCell(2)(X, [X]), AssertionError, "list of 2 states"),
    (lambda rnn: rnn.LSTMCell(2).unroll(3, [X, X]), AssertionError, "length is 3, and inputs has 2"),
    (lambda rnn: rnn.LSTMCell(2).unroll(3, None), AssertionError, "mx.sym.var"),
    (lambda rnn: rnn.LSTMCell(2).unroll(3, nd.ones((1, 3, 2))), AssertionError, "mx.gluon.rnn"),
    (lambda rnn: rnn.LSTMCell(2).unroll(2, sym.split(X, 2)), AssertionError, r"list\(inputs\)"),
    (lambda rnn: rnn.LSTMCell(2).unroll(2, X, layout="NC"), AssertionError, "time axis"),
    (lambda rnn: rnn.LSTMCell(2).unpack_weights({"lstm0_i2h_weight": X}), KeyError, "mean 'lstm0_i2h_weight'"),
    (lambda rnn: rnn.GRUCell(2).unpack_weights({"gru_i2h_weight": nd.ones((9, 1))}), ValueError, "num_hidden"),
    (lambda rnn: rnn.FusedRNNCell(2).unpack_weights({"lstm_parameters": nd.ones(41)}), ValueError, "41 elements"),
    (lambda rnn: rnn.FusedRNNCell(2, mode="LSTM"), ValueError, "Did you mean 'lstm'"),
    (lambda rnn: rnn.FusedRNNCell(2)(X, []), NotImplementedError, "unfuse"),
    (lambda rnn: cases.both_ways(rnn, rnn.GRUCell)(X, []), NotImplementedError, "unroll"),
    (lambda rnn: rnn.ZoneoutCell(rnn.FusedRNNCell(2)), AssertionError, "unfuse"),
    (lambda rnn: rnn.ZoneoutCell(cases.stack(rnn, cases.both_ways(rnn, rnn.GRUCell))), AssertionError, "direction"),
    (lambda rnn: rnn.ResidualCell(rnn.GRUCell(2)).base_cell.begin_state(), AssertionError, "modifier"),
    (lambda rnn: rnn.SequentialRNNCell().add(mx.gluon.rnn.GRUCell(2)), AssertionError, "cell of mx.rnn"),
    (lambda rnn: rnn.SequentialRNNCell(rnn.RNNParams()).add(rnn.GRUCell(2)), AssertionError, "Pass params"),
    (lambda rnn: rnn.ConvRNNCell((1, 2, 4, 4), 2, h2h_kernel=(2, 3)), AssertionError, "odd"),
    (lambda rnn: rnn.ConvRNNCell((2, 4, 4), 2), ValueError, "input_shape"),
]


@pytest.mark.parametrize(("mistake", "builtin", "words"), MISTAKES)
def test_mistakes_are_explained(mistake, builtin, words):
    with pytest.raises(builtin, match=words) as caught:
        mistake(mx.rnn)
    assert isinstance(caught.value, mx.MXNetError)
