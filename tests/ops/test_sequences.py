"""RNN, the sequence operators and CTC, where MXNet cannot be the yardstick."""

import itertools
import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from regluon import autograd, nd
from regluon._ops.registry import OPERATORS, Env
from regluon.base import MXNetError

RNN = OPERATORS["RNN"]
LSTM = {"mode": "lstm", "state_size": 4, "num_layers": 2, "bidirectional": True, "state_outputs": True}
NO_CLIPPING = {"lstm_state_clip_min": -1e9, "lstm_state_clip_max": 1e9}


def sample(*shape, dtype="float64"):
    return nd.random.uniform(-0.8, 0.8, shape, dtype)


def rnn_inputs(attrs, shape=(5, 4, 3), dtype="float64"):
    shapes = {"data": shape, **RNN.shapes(RNN.complete(attrs), shape)}
    return [sample(*shapes[name], dtype=dtype) for name in RNN.inputs_in_use(attrs)]


def with_gradients(function, *inputs):
    """The outputs, and then the gradients of the sum of their squares."""
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        outputs = function(*inputs)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    autograd.backward(outputs, [2 * y for y in outputs])
    return [x.asnumpy() for x in (*outputs, *(x.grad for x in inputs))]


def assert_all_close(actual, expected, atol=1e-9):
    for got, want in zip(actual, expected, strict=True):
        assert_allclose(got, want, atol=atol, equal_nan=False)


@pytest.mark.parametrize("changes", [{}, {"mode": "gru"}, {"mode": "rnn_tanh"}, {"projection_size": 2}, NO_CLIPPING])
def test_rnn_treats_a_padded_sequence_as_if_it_stood_alone(changes):
    attrs, lengths = LSTM | changes, [3, 5, 0, 1]
    data, parameters, *states = rnn_inputs(attrs)
    data = nd.SequenceMask(data, nd.array(lengths), True, value=math.nan)
    output, *results = with_gradients(
        lambda *inputs: nd.RNN(*inputs, nd.array(lengths), use_sequence_length=True, **attrs), data, parameters, *states
    )
    count, total = len(states), 0
    for member, length in enumerate(lengths):
        own = [state[:, member : member + 1] for state in states]
        last = [state.asnumpy() for state in own]
        if length:
            inputs = data[:length, member : member + 1], parameters, *own
            alone, *rest = with_gradients(lambda *inputs: nd.RNN(*inputs, **attrs), *inputs)
            assert_allclose(output[:length, member : member + 1], alone, atol=1e-9)
            last, total = rest[:count], total + rest[count + 1]
        assert not output[length:, member].any()
        assert_all_close([state[:, member : member + 1] for state in results[:count]], last)
    assert_allclose(results[count + 1], total, atol=1e-9)


def test_a_clip_that_never_bites_changes_nothing():
    inputs = rnn_inputs(LSTM)
    clipped = with_gradients(lambda *x: nd.RNN(*x, **LSTM, **NO_CLIPPING), *inputs)
    assert_all_close(clipped, with_gradients(lambda *x: nd.RNN(*x, **LSTM), *inputs))


def test_the_cell_is_clipped_at_every_step():
    attrs = {"mode": "lstm", "state_size": 1, "num_layers": 1, "lstm_state_clip_min": -1, "lstm_state_clip_max": 2.5}
    counter = nd.ones((4, 1, 1)), nd.full(16, 20), nd.zeros((1, 1, 1))  # its open gates add 1 at each step
    assert_allclose(nd.RNN(*counter, nd.zeros((1, 1, 1)), **attrs).asnumpy().ravel(), np.tanh([1, 2, 2.5, 2.5]), 1e-6)
    broken = nd.full((1, 1, 1), math.nan)
    assert np.isnan(nd.RNN(*counter, broken, **attrs).asnumpy()).all()
    mended = nd.RNN(*counter, broken, **attrs, lstm_state_clip_nan=True)
    assert_allclose(mended.asnumpy().ravel(), np.tanh([-1, 0, 1, 2]), atol=1e-6)


def test_projections_have_gradients():
    attrs = LSTM | {"projection_size": 2, "state_size": 3}
    inputs = [x._data.requires_grad_() for x in rnn_inputs(attrs, (2, 2, 2))]
    env = Env(True, True, torch.device("cpu"))
    assert torch.autograd.gradcheck(lambda *x: RNN.fn(*x, **attrs, env=env), inputs, fast_mode=True)


@pytest.mark.parametrize("changes", [{}, {"mode": "gru"}, NO_CLIPPING])
def test_dropout_acts_between_layers_and_only_in_training(changes):
    attrs = LSTM | changes
    inputs = rnn_inputs(attrs, dtype="float32")
    plain, predicted = nd.RNN(*inputs, **attrs), nd.RNN(*inputs, **attrs, p=0.5)
    with autograd.train_mode():
        dropped = nd.RNN(*inputs, **attrs, p=0.5)
    assert_allclose(predicted[0].asnumpy(), plain[0].asnumpy())
    assert_allclose(dropped[1][:2].asnumpy(), plain[1][:2].asnumpy(), atol=1e-6)  # the first layer's states
    assert dropped[0].asnumpy().all() and not np.allclose(dropped[0].asnumpy(), plain[0].asnumpy(), atol=1e-3)
    assert [RNN.draws({"p": p}, training) for p, training in ((0.5, True), (0.5, False), (0, True))] == [1, 0, 0]


def test_rnn_is_differentiable_in_predict_mode():
    def predict(*inputs):
        with autograd.predict_mode():
            return nd.RNN(*inputs, **LSTM, p=0.5)

    inputs = rnn_inputs(LSTM, dtype="float32")
    assert_all_close(with_gradients(predict, *inputs), with_gradients(lambda *x: nd.RNN(*x, **LSTM), *inputs), 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rnn_runs_in_half_precision(dtype):
    inputs = rnn_inputs(LSTM, dtype="float32")
    halved = with_gradients(lambda *xs: nd.RNN(*(x.astype(dtype) for x in xs), **LSTM)[0].astype("float32"), *inputs)
    assert_all_close(halved, with_gradients(lambda *xs: nd.RNN(*xs, **LSTM)[0], *inputs), 0.1)


def test_rnn_sizes_states_that_leave_the_batch_open():
    data, parameters, *states = rnn_inputs(LSTM, dtype="float32")
    opened = nd.RNN(data, parameters, nd.zeros((4, 0, 4)), nd.zeros((4, 0, 4)), **LSTM)
    assert_allclose(opened[0].asnumpy(), nd.RNN(data, parameters, *map(nd.zeros_like, states), **LSTM)[0].asnumpy())


def test_lengths_outside_the_array_are_harmless():
    x, lengths = nd.array([[1, 2], [3, 4], [5, 6]]), nd.array([0, 7])
    assert nd.SequenceLast(x, lengths, True).asnumpy().tolist() == [0, 6]
    assert nd.SequenceReverse(x, lengths, True).asnumpy().tolist() == [[1, 6], [3, 4], [5, 2]]
    assert nd.SequenceMask(x, lengths, True, -1).asnumpy().tolist() == [[-1, 2], [-1, 4], [-1, 6]]


def test_sequence_last_has_a_gradient_without_lengths():
    assert with_gradients(nd.SequenceLast, nd.array([[1, 2], [3, 4]]))[1].tolist() == [[0, 0], [6, 8]]


def test_sequence_reverse_takes_the_batch_first():
    x = nd.array([[1, 2, 3], [4, 5, 6]])
    assert nd.SequenceReverse(x, nd.array([2, 3]), True, axis=1).asnumpy().tolist() == [[2, 1, 3], [6, 5, 4]]


def enumerated_ctc(scores, label):
    """The loss of one sequence and its gradient, from every path through it. The blank is 0."""
    chances = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    steps, visits = np.arange(len(scores)), np.zeros_like(scores)
    for path in itertools.product(range(scores.shape[1]), repeat=len(scores)):
        if [symbol for symbol, _ in itertools.groupby(path) if symbol] == label:
            visits[steps, path] += chances[steps, path].prod()
    return -np.log(visits[0].sum()), chances - visits / visits[0].sum()


@pytest.mark.parametrize(("row", "label"), [([0, 0], []), ([2, 2, 0, 0, 0, 0], [2, 2])])
def test_ctc_takes_an_empty_label_and_more_padding_than_steps(row, label):
    x = sample(4, 1, 3)
    loss, gradient = with_gradients(lambda x: nd.CTCLoss(x, nd.array([row], dtype="int32")), x)
    expected, slope = enumerated_ctc(x.asnumpy()[:, 0], label)
    assert_all_close([loss, gradient[:, 0]], [expected, 2 * expected * slope])


def test_ctc_passes_over_labels_that_cannot_be_aligned():
    x = sample(3, 1, 3)
    x.attach_grad()
    with autograd.record():
        loss = nd.CTCLoss(x, nd.array([[1, 1, 2]]))
    loss.backward()
    assert loss.asscalar() == 0 and not x.grad.asnumpy().any()


def test_ctc_gradient_belongs_to_its_loss_when_a_label_is_the_blank():
    label, scores = torch.tensor([[3, 2, 2]]), sample(7, 1, 4)._data.requires_grad_()
    assert torch.autograd.gradcheck(lambda x: OPERATORS["CTCLoss"].fn(x, label, blank_label="last"), [scores])


def test_warp_ctc_is_a_softmax_with_the_gradient_of_the_loss():
    x, label = sample(4 * 2, 3), nd.array([2, 2, 0, 0, 1, 2], dtype="int32")
    output, gradient = with_gradients(lambda x: nd.WarpCTC(x, label, label_length=3, input_length=4), x)
    scores = x.asnumpy()
    assert_allclose(output, np.exp(scores) / np.exp(scores).sum(1, keepdims=True))
    assert_allclose(gradient[0::2], enumerated_ctc(scores[0::2], [2, 2])[1])
    assert_allclose(gradient[1::2], enumerated_ctc(scores[1::2], [1, 2])[1])
    op = OPERATORS["WarpCTC"]
    assert op.shapes(op.complete({"label_length": 3, "input_length": 4}), x.shape) == {"label": label.shape}


def warp_ctc_in_training(x, label):
    return with_gradients(lambda x: nd.WarpCTC(x, label, label_length=2, input_length=3), x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.RNN(*rnn_inputs(LSTM), **LSTM | {"num_layers": 1}), r"parameters must have shape \(288,\)"),
        (lambda: nd.RNN(*rnn_inputs(LSTM)[:3], **LSTM), r"state_cell is missing.*\(4, 4, 4\)"),
        (lambda: nd.RNN(sample(4, 3), *rnn_inputs(LSTM)[1:], **LSTM), r"\(time, batch, features\)"),
        (lambda: nd.RNN(*rnn_inputs(LSTM)[:3], **LSTM | {"mode": "gru"}, projection_size=2), "mode 'lstm'"),
        (lambda: nd.RNN(*rnn_inputs(LSTM), **LSTM, lstm_state_clip_min=0), "both or neither"),
        (lambda: nd.RNN(*rnn_inputs(LSTM), **LSTM, p=2), "dropout rate"),
        (lambda: nd.SequenceMask(nd.ones((3, 2)), nd.ones(3), True), r"sequence_length must have shape \(2,\)"),
        (lambda: nd.SequenceMask(nd.ones((3, 2)), nd.ones(2)), "with these attributes it takes 1"),
        (lambda: nd.SequenceLast(nd.ones((3, 2, 2)), axis=2), "must be 0 or 1"),
        (lambda: nd.SequenceReverse(nd.ones(3)), "a time axis and a batch axis"),
        (lambda: nd.CTCLoss(sample(3, 1, 3), nd.array([[1, -1]])), "label -1 is out of range.*padded with 0"),
        (lambda: nd.CTCLoss(sample(3, 1, 3), nd.array([[3]])), "label 3 is out of range for 3 classes"),
        (lambda: nd.CTCLoss(sample(3, 1, 3), nd.ones((2, 1))), "a row for each of the 1 sequences"),
        (lambda: nd.CTCLoss(sample(3, 1, 3), nd.ones((1, 1)), nd.array([4]), use_data_lengths=True), r"\[0, 3\]"),
        (lambda: warp_ctc_in_training(sample(7, 3), nd.ones(4)), "input_length=3"),
        (lambda: warp_ctc_in_training(sample(6, 3), nd.ones(5)), "label_length=2"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(MXNetError, match=message):
        call()
