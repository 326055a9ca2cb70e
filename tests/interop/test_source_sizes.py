"""Written source at other sizes than the example's: loops, zero states and resizing."""

import pytest
import torch

import regluon as mx
from helpers import sample
from interop.sources import Lambda, chain, from_symbol, ported, ready, same, style_faults
from regluon.gluon import nn, rnn


def stacked():
    cell = rnn.SequentialRNNCell()
    cell.add(rnn.LSTMCell(4))
    cell.add(rnn.ResidualCell(rnn.GRUCell(4)))
    return cell


@pytest.mark.parametrize("make", [stacked, lambda: rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.GRUCell(3))])
def test_an_unroll_over_the_inputs_length_takes_any(tmp_path, make):
    def body(F, x, cell):
        lengths = F.clip(x[:, 0, 0].abs() * 9, 1, x.shape[1])
        return cell.unroll(x.shape[1], x, merge_outputs=True, valid_length=lengths)[0]

    net = ready(Lambda(body, cell=make()))
    model, text = ported(tmp_path, net, sample(5, 5, 3))
    for length in (1, 9):
        same(model, net, sample(2, length, 3, seed=length))
    assert "require" not in text and ".unbind(1))" not in text and style_faults(tmp_path) == ""


def test_a_saved_foreach_takes_any_length(tmp_path):
    def turn(row, state):
        state = mx.sym.tanh(mx.sym.FullyConnected(row, num_hidden=3, name="fc") + state)
        return state, state

    outputs, last = mx.sym.contrib.foreach(turn, mx.sym.var("data"), mx.sym.var("h"))
    net = from_symbol(mx.sym.Group([outputs, last]), data=(4, 2, 5), h=(2, 3))
    model, _ = ported(tmp_path, net, sample(4, 2, 5), sample(2, 3))
    same(model, net, sample(7, 3, 5, seed=1), sample(3, 3, seed=2))


def repeats_its_state(F, x, cell):
    return F.contrib.foreach(lambda row, h: (x[0], cell(row, h)[1]), x, cell.begin_state(x.shape[1]))[0]


def takes_the_last_forty(F, x, cell):
    return F.stack(*cell.unroll(x.shape[0], x, layout="TNC", merge_outputs=False)[0][-40:])


def decides_on_the_length(F, x, cell):
    outputs = cell.unroll(x.shape[0], x, layout="TNC", merge_outputs=True)[0]
    return outputs if len(x) < 40 else -outputs


@pytest.mark.parametrize("body", [repeats_its_state, takes_the_last_forty, decides_on_the_length])
def test_a_length_stays_fixed_where_the_source_depends_on_it(tmp_path, body):
    net = ready(Lambda(body, cell=rnn.GRUCell(3)))
    model, _ = ported(tmp_path, net, sample(5, 2, 3))
    same(model, net, sample(5, 4, 3, seed=1))
    with pytest.raises(ValueError, match="another size"):
        model(torch.zeros(50, 2, 3))
    assert "require()" in model.__doc__


@pytest.mark.parametrize("layout", ["NTC", "TNC"])
def test_the_zero_states_of_symbolic_cells_follow_the_batch(tmp_path, layout):
    def steps(batch):
        return sample(*((batch, 5, 2) if layout == "NTC" else (5, batch, 2)), seed=batch)

    cell = mx.rnn.SequentialRNNCell()
    cell.add(mx.rnn.GRUCell(3, prefix="gru_"))
    cell.add(mx.rnn.LSTMCell(3, prefix="lstm_"))
    net = from_symbol(cell.unroll(5, mx.sym.var("data"), layout=layout, merge_outputs=True)[0], data=steps(2).shape)
    model, text = ported(tmp_path, net, steps(2))
    same(model, net, steps(7))
    assert text.count("self.gru_i2h(") == text.count("self.lstm(") == text.count("torch.stack(") == 1


def test_a_u_net_is_two_loops(tmp_path):
    def body(F, x, downs, ups, merges):
        skips = []
        for down in downs:
            skips.append(x := down(x))
            x = F.Pooling(x, kernel=(2, 2), stride=(2, 2))
        for up, merge, skip in zip(ups, merges, reversed(skips), strict=True):
            x = merge(F.concat(skip, up(x)))
        return x

    downs, merges = (chain(*(nn.Conv2D(width, 3, padding=1) for width in (2, 3, 4))) for _ in range(2))
    net = Lambda(body, downs=downs, ups=chain(*(nn.Conv2DTranspose(3, 2, 2) for _ in range(3))), merges=merges)
    model, text = ported(tmp_path, net, sample(2, 1, 8, 8))
    same(model, net, sample(1, 1, 16, 24, seed=1))
    assert text.count("\n        for ") == 2


def test_a_loop_that_starts_from_the_middle_of_another(tmp_path):
    def body(F, x, first, second):
        found = [x := layer(x) for layer in first]
        y = found[1]
        for layer in second:
            y = F.tanh(layer(y))
        return x + y

    net = Lambda(body, first=chain(*(nn.Dense(3) for _ in range(4))), second=chain(*(nn.Dense(3) for _ in range(5))))
    same(ported(tmp_path, net, sample(2, 3))[0], net, sample(4, 3, seed=1))


def test_resizing_to_one_row_takes_the_first(tmp_path):
    def body(F, x):
        return F.contrib.BilinearResize2D(x, height=x.shape[2] // 2, width=x.shape[3] // 2, align_corners=False)

    model, _ = ported(tmp_path, net := Lambda(body), sample(1, 2, 8, 8))
    same(model, net, sample(2, 2, 3, 6, seed=1))
