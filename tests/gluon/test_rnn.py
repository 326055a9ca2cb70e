"""What the recordings cannot show about recurrent layers and cells."""

import numpy as np
import pytest

import regluon as mx
from regluon import nd
from regluon.gluon import nn, rnn


def ready(block):
    block.initialize(mx.init.Normal(0.5))
    return block


def close(got, expected):
    np.testing.assert_allclose(got.asnumpy(), expected.asnumpy(), atol=1e-5)


class Unroller(nn.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def hybrid_forward(self, F, x, lengths=None):
        return self.cell.unroll(x.shape[1], x, merge_outputs=True, valid_length=lengths)[0]


@pytest.mark.parametrize("kind", [rnn.RNN, rnn.GRU, rnn.LSTM])
def test_sequence_length_stops_each_sample(kind):
    padded = ready(kind(2, bidirectional=True, layout="NTC", use_sequence_length=True))
    plain = kind(2, bidirectional=True, layout="NTC", params=padded.params)
    x = nd.random.normal(shape=(2, 3, 4))
    outputs, states = padded(x, padded.begin_state(2), sequence_length=nd.array([2, 3]))
    expected, expected_states = plain(x[:1, :2], plain.begin_state(1))
    close(outputs[:1, :2], expected)
    close(states[-1][:, :1], expected_states[-1])
    assert not outputs[0, 2].asnumpy().any()


def test_sequence_length_without_its_option_warns():
    with pytest.warns(UserWarning, match="use_sequence_length=True"):
        ready(rnn.GRU(2))(nd.ones((3, 2, 4)), sequence_length=nd.ones(2))


def test_projection_and_clipping_follow_the_formula():
    layer = ready(rnn.LSTM(3, projection_size=2, state_clip_min=-0.1, state_clip_max=0.1))
    x, h, c = nd.random.normal(shape=(1, 2, 4)), nd.ones((1, 2, 2)), nd.ones((1, 2, 3))
    output, (_, memory) = layer(x, [h, c])
    gates = nd.dot(x[0], layer.l0_i2h_weight.data().T) + nd.dot(h[0], layer.l0_h2h_weight.data().T)
    i, f, g, o = gates.split(4)
    close(memory[0], (f.sigmoid() + i.sigmoid() * g.tanh()).clip(-0.1, 0.1))
    close(output[0], nd.dot(o.sigmoid() * memory[0].tanh(), layer.l0_h2r_weight.data().T))


def test_dropout_between_layers_acts_only_in_training():
    layer, x = ready(rnn.GRU(8, 2, dropout=0.5)), nd.ones((2, 2, 3))
    with mx.autograd.train_mode():
        trained = layer(x)
    close(layer(x), layer(x))
    assert abs(trained - layer(x)).max().asscalar() > 0.01


def test_a_hybridized_layer_serves_other_lengths_and_batches():
    layer = ready(rnn.LSTM(2))
    twin = rnn.LSTM(2, params=layer.params)
    twin.hybridize(strict=True)
    for shape in [(3, 2, 4), (5, 1, 4), (2, 3, 4)]:
        x = nd.random.normal(shape=shape)
        close(twin(x), layer(x))


def test_a_nested_layer_is_saved_under_mxnets_names():
    net = nn.Sequential()
    net.add(rnn.GRU(2))
    assert next(iter(net._collect_params_with_prefix())) == "0._unfused.0.i2h_weight"


def test_saved_parameters_load_into_a_deferred_layer(tmp_path):
    layer, twin, x = ready(rnn.GRU(2, 2, bidirectional=True)), rnn.GRU(2, 2, bidirectional=True), nd.ones((3, 2, 4))
    expected = layer(x)
    layer.save_parameters(tmp_path / "gru.params")
    twin.load_parameters(tmp_path / "gru.params")
    close(twin(x), expected)


@pytest.mark.parametrize("build", [lambda: rnn.LSTM(2, layout="NTC"), lambda: Unroller(rnn.LSTMCell(2))])
def test_first_states_follow_the_inputs_context_and_dtype(build):
    block = build()
    block.initialize(ctx=mx.cpu(1))
    block.cast("float64")
    output = block(nd.ones((2, 3, 4), mx.cpu(1), "float64"))
    assert (output.context, output.dtype) == (mx.cpu(1), np.float64)


@pytest.mark.parametrize("kind", [rnn.RNNCell, rnn.GRUCell])
def test_one_state_may_come_bare_or_without_a_batch_size(kind):
    cell, x, state = ready(kind(3)), nd.ones((2, 4)), nd.random.normal(shape=(2, 3))
    close(cell(x, state)[0], cell(x, [state])[0])
    close(cell(x, cell.begin_state())[0], cell(x, cell.begin_state(2))[0])


class Stepper(nn.HybridBlock):
    """As code for MXNet's hybridize() had to be written, where the batch size was unknown."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def hybrid_forward(self, F, x):
        return self.inner(x, self.inner.begin_state(func=F.zeros))[0]


@pytest.mark.parametrize(
    ("build", "rest"), [(lambda: rnn.LSTMCell(2), (4,)), (lambda: rnn.LSTM(2, layout="NTC"), (5, 4))]
)
@pytest.mark.parametrize("outer", [True, False])
def test_states_without_a_batch_size_compile(build, rest, outer):
    net = ready(Stepper(build()))
    batches = [nd.random.normal(shape=(size, *rest)) for size in (2, 3, 1)]
    expected = [net.inner(x, net.inner.begin_state(x.shape[0]))[0] for x in batches]
    (net if outer else net.inner).hybridize(strict=True)
    for x, output in zip(batches, expected, strict=True):
        close(net(x), output)


def test_a_modifier_begins_with_arrays():
    (state,) = rnn.ResidualCell(rnn.GRUCell(3)).begin_state(batch_size=2)  # MXNet made Symbols
    assert state.asnumpy().shape == (2, 3)


def test_a_block_as_activation():
    plain = ready(rnn.RNNCell(3, "relu"))
    x, states = nd.random.normal(shape=(4, 2)), [nd.ones((4, 3))]
    for block in (nn.LeakyReLU(0), nn.Activation("relu")):
        close(rnn.RNNCell(3, block, params=plain.params)(x, states)[0], plain(x, states)[0])


@pytest.mark.parametrize(
    "build",
    [
        lambda: rnn.LSTMCell(2),
        lambda: rnn.ZoneoutCell(rnn.GRUCell(2), 0.5, 0.5),
        lambda: rnn.BidirectionalCell(rnn.RNNCell(2), rnn.ResidualCell(rnn.GRUCell(4))),
    ],
)
def test_unroll_compiles_with_a_symbolic_length(build):
    net = ready(Unroller(build()))
    calls = [(nd.random.normal(shape=(n, t, 4)), nd.ones(n) * 2) for n, t in [(2, 3), (3, 3), (2, 5), (1, 5)]]
    expected = [net(*call) for call in calls]
    net.hybridize(strict=True)
    for call, output in zip(calls, expected, strict=True):
        close(net(*call), output)


def test_a_padded_bidirectional_unroll_merges_by_default():
    cell = ready(rnn.BidirectionalCell(rnn.RNNCell(2), rnn.RNNCell(1)))
    x, lengths = nd.random.normal(shape=(2, 3, 4)), nd.array([1, 3])
    merged = cell.unroll(3, x, valid_length=lengths, merge_outputs=True)[0]
    close(cell.unroll(3, x, valid_length=lengths)[0], merged)  # MXNet failed


def test_zoneout_keeps_last_values_at_its_rates():
    base = ready(rnn.RNNCell(50))
    x, state = nd.random.normal(shape=(40, 4)), nd.full((40, 50), 7)
    cell = rnn.ZoneoutCell(base, 0.2, 0.6)
    with mx.autograd.train_mode():
        first, (new,) = cell(x, [state])
        second, _ = cell(x, [state * 0])
    assert (new == 7).mean().asscalar() == pytest.approx(0.6, abs=0.04)
    assert (first == 0).mean().asscalar() == pytest.approx(0.2, abs=0.04)
    assert (second == first).mean().asscalar() == pytest.approx(0.2, abs=0.04)


def test_dropout_cell_can_share_its_mask_over_time():
    with mx.autograd.train_mode():
        y = rnn.DropoutCell(0.5, axes=(1,)).unroll(3, nd.ones((20, 3, 4)))[0].asnumpy()
    assert set(y.ravel()) == {0, 2}
    assert (y == y[:, :1]).all()


def twice_modified():
    cell = rnn.RNNCell(2)
    return rnn.ResidualCell(cell), rnn.ResidualCell(cell)


def both_ways():
    return rnn.BidirectionalCell(rnn.RNNCell(2), rnn.RNNCell(2))


X = nd.ones((2, 3, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rnn.LSTM(2, layout="NCT"), "layout must be one of 'TNC', 'NTC'"),
        (lambda: rnn.RNN(2, activation="sigmoid"), "activation must be one of 'relu', 'tanh'"),
        (lambda: ready(rnn.GRU(2))(X[0]), r"layout TNC, got shape \(3, 4\)"),
        (lambda: ready(rnn.GRU(2, input_size=5))(X), "with C=5"),
        (lambda: ready(rnn.LSTM(2))(X, nd.ones((1, 3, 2))), "list of 2 state"),
        (lambda: ready(rnn.GRU(2))(X, nd.ones((1, 2, 2))), r"state must have shape \(1, 3, 2\)"),
        (lambda: ready(rnn.GRU(2, use_sequence_length=True))(X), "sequence_length is missing"),
        (lambda: rnn.RNNCell(2, "leaky"), "activation must be one of"),
        (lambda: ready(rnn.LSTMCell(2))(X[0], nd.ones((3, 2))), "list of 2 state"),
        (lambda: ready(rnn.GRUCell(2)).unroll(2, X), "length is 2, but inputs in layout NTC has 3 steps"),
        (lambda: ready(rnn.GRUCell(2)).unroll(3, X, layout="NC"), "layout must name"),
        (lambda: ready(rnn.GRUCell(2)).unroll(3, X.asnumpy()), "must be an NDArray or a list"),
        (lambda: rnn.SequentialRNNCell().add(rnn.LSTM(2)), "takes cells"),
        (lambda: ready(both_ways()).unroll(3, X, [nd.ones((2, 2))]), "flat list of 2 states"),
        (lambda: both_ways()(X[0], []), r"Use unroll\(\)"),
        (lambda: rnn.ZoneoutCell(both_ways()), "Wrap its two cells"),
        (lambda: rnn.ResidualCell(rnn.RNNCell(2)).begin_state(8), "Write batch_size=8"),
        (twice_modified, "already has a modifier"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
