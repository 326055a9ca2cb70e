"""What the recordings of `gluon.contrib` cannot show: random masks, other layouts, compiling and errors."""

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, reimported, replayed, sample
from regluon.gluon import contrib, nn, rnn


class Echo(rnn.HybridRecurrentCell):
    """Shows the input and the state that it was given, and keeps a state of ones."""

    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 50)}]

    def hybrid_forward(self, F, x, states):
        return F.concat(x, states[0], dim=1), [F.ones_like(states[0])]


def assert_one_mask_for_all_steps(outputs):
    outputs = outputs.asnumpy()
    assert (outputs == outputs[:1]).all()
    assert set(np.unique(outputs)) == {0, 1, 2} or set(np.unique(outputs)) == {0, 2}
    assert (outputs[0, 0] != outputs[0, 1]).any()


@pytest.mark.parametrize("where", ["drop_inputs", "drop_states", "drop_outputs"])
def test_variational_masks_last_one_sequence_and_compile(where):
    cell, ones = contrib.rnn.VariationalDropoutCell(Echo(), **{where: 0.5}), mx.nd.ones((4, 2, 50))
    net = hybridized(lambda F, x: cell.unroll(4, x, [x[0]], "TNC", True)[0], cell=cell)
    with mx.autograd.train_mode():
        first, second = net(ones), replayed(net, ones)
    for outputs in (first, second):
        assert_one_mask_for_all_steps(outputs)
    assert (first != second).sum()
    close(net(ones), np.ones((4, 2, 100)))


def test_variational_cell_stepped_by_hand_keeps_its_masks_until_reset():
    cell, ones = contrib.rnn.VariationalDropoutCell(Echo(), 0.5, 0.5), mx.nd.ones((2, 50))
    cell.hybridize()
    sequences = []
    with mx.autograd.train_mode():
        for _ in range(20):
            cell.reset()
            sequences.append(mx.nd.stack(*[cell(ones, [ones])[0] for _ in range(3)]))
            assert_one_mask_for_all_steps(sequences[-1])
    assert (sequences[0] != sequences[1]).sum()


@pytest.mark.parametrize("where", ["drop_inputs", "drop_outputs"])
def test_dynamic_unroll_drops_the_same_units_at_every_step(where):
    ones = mx.nd.ones((2, 4, 50))
    with mx.autograd.train_mode():
        outputs, _ = contrib.rnn.dynamic_unroll(Echo(), ones, [ones[:, 0]], layout="NTC", **{where: 0.5})
    assert_one_mask_for_all_steps(outputs.swapaxes(0, 1))


def test_one_graph_of_dynamic_unroll_serves_every_length():
    cell = rnn.GRUCell(3, input_size=2)
    net = hybridized(lambda F, x, n: contrib.rnn.dynamic_unroll(cell, x, None, valid_length=n), cell=cell)
    net(sample(3, 2, 2), mx.nd.array([1, 3]))
    x, lengths = sample(6, 3, 2, seed=1), mx.nd.array([6, 2, 4])
    outputs, (state,) = replayed(net, x, lengths)
    expected, (last,) = cell.unroll(6, x, layout="TNC", valid_length=lengths)
    close(outputs, expected)
    close(state, last)


def test_convolutional_cell_with_the_channels_last():
    first = contrib.rnn.Conv2DLSTMCell((2, 5, 4), 3, 2, 3)
    last = contrib.rnn.Conv2DLSTMCell((5, 4, 2), 3, 2, 3, conv_layout="NHWC")
    for cell in (first, last):
        cell.initialize(mx.init.Normal(0.5))
    for name in ("i2h_weight", "h2h_weight"):
        getattr(last, name).set_data(getattr(first, name).data().transpose((0, 2, 3, 1)))
    x = sample(2, 3, 2, 5, 4)
    expected = first.unroll(3, x, merge_outputs=True)[0].transpose((0, 1, 3, 4, 2))
    close(last.unroll(3, x.transpose((0, 1, 3, 4, 2)), merge_outputs=True)[0], expected)


@pytest.mark.parametrize("kind", ["DeformableConvolution", "ModulatedDeformableConvolution"])
def test_new_deformable_convolution_is_a_plain_one_and_exports(kind, tmp_path):
    net = nn.HybridSequential()
    net.add(layer := getattr(contrib.cnn, kind)(4, 3, in_channels=2), contrib.nn.PixelShuffle2D(2))
    net.initialize()
    weight, x = layer.deformable_conv_weight.data(), sample(1, 2, 6, 5, seed=1)
    net.hybridize()
    net(sample(2, 2, 4, 4))
    expected = mx.nd.depth_to_space(mx.nd.Convolution(x, weight, no_bias=True, kernel=(3, 3), num_filter=4), 2)
    close(replayed(net, x), expected)
    close(reimported(net, tmp_path)(x), expected)


def test_sparse_embedding_learns_the_rows_that_it_looks_up():
    layer = contrib.nn.SparseEmbedding(4, 2, weight_initializer="ones")
    layer.initialize()
    with mx.autograd.record():
        rows = layer(mx.nd.array([3, 1, 3]))
    rows.backward()
    mx.gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 1}).step(1)
    close(layer.weight.data()[:, 0], [1, 0, 1, -1])
    assert list(layer.collect_params()) == ["sparseembedding0_weight"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: contrib.rnn.Conv1DRNNCell((2, 5), 3, 3, 2), "h2h_kernel must be odd"),
        (lambda: contrib.rnn.Conv1DRNNCell((2, 2), 3, 3, 3), "does not fit"),
        (lambda: contrib.rnn.Conv2DGRUCell((2, 5), 3, 3, 3), "input_shape must be .* a tuple of 3"),
        (lambda: contrib.rnn.VariationalDropoutCell(rnn.BidirectionalCell(Echo(), Echo()), 0, 0.1), "Wrap its two"),
        (lambda: contrib.cnn.DeformableConvolution(3, groups=2), "groups=2 must divide"),
        (lambda: contrib.nn.PixelShuffle2D((2, 2, 2)), "tuple of 2"),
    ],
)
def test_bad_arguments_are_explained(make, message):
    with pytest.raises(mx.MXNetError, match=message):
        make()
