"""What the compiler does only for a CUDA device keeps the answers, and applies where it should."""

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, gluon, nd
from regluon._core.errors import HybridizeWarning
from regluon.contrib import amp
from regluon.gluon import nn, rnn

pytestmark = pytest.mark.gpu


def observed(call, block, inputs, order):
    """The results, and the gradients of that order."""
    inputs = [x.copy() for x in inputs]
    leaves = [inputs[0], *(x.data() for x in block.collect_params().values() if x.grad_req != "null")]
    inputs[0].attach_grad()
    with autograd.record(train_mode=False) if order else autograd.pause():
        results = call(*inputs)
        results = list(results) if isinstance(results, (list, tuple)) else [results]
        loss = nd.add_n(*[(x * x).sum() for x in results])
        if order == 2:
            loss = autograd.grad(loss, inputs[0], create_graph=True)[0].square().sum()
    if order:
        loss.backward()
    return [x.asnumpy() for x in results + [leaf.grad for leaf in leaves if order]]


def compiled_code(block, inputs, order, tolerance=1e-4):
    """Checks a compiled call against an imperative one, on the inputs that `inputs(seed)` makes."""
    for _ in range(2):
        observed(block, block, inputs(0), order)
    expected = observed(lambda *arrays: block.body(nd, *arrays), block, inputs(1), order)
    actual = observed(lambda *arrays: replayed(block, *arrays), block, inputs(1), order)
    for got, wanted in zip(actual, expected, strict=True):
        close(got, wanted, tolerance * max(1, abs(wanted).max()))
    return block.explain()


def self_attention(F, x, length):
    scores = F.contrib.interleaved_matmul_selfatt_qk(x, heads=2)
    weights = F.Dropout(F.softmax(scores, length, use_length=True), p=0.1)
    return F.contrib.interleaved_matmul_selfatt_valatt(x, weights, heads=2)


def cross_attention(F, x, length):
    scores = F.contrib.interleaved_matmul_encdec_qk(x[:2, :, :6], x, heads=2)
    return F.contrib.interleaved_matmul_encdec_valatt(x, F.softmax(scores, temperature=2), heads=2)


def scores_that_are_returned(F, x, length):
    weights = F.softmax(F.batch_dot(x, x, transpose_b=True))
    return F.batch_dot(weights, x), weights


ATTENTIONS = {
    "self": (True, self_attention),
    "cross": (True, cross_attention),
    "divided": (True, lambda F, x, _: F.batch_dot(F.softmax(F.batch_dot(x, x * 2, transpose_b=True) / 3), x[:, :, :5])),
    "negated": (True, lambda F, x, _: F.batch_dot(F.softmax(F.batch_dot(x, x, transpose_b=True) * -2), x)),
    "turned": (True, lambda F, x, _: F.batch_dot(F.softmax(F.batch_dot(x, x.swapaxes(1, 2))), x)),
    "other axis": (False, lambda F, x, _: F.batch_dot(F.softmax(F.batch_dot(x, x, transpose_b=True), axis=1), x)),
    "returned": (False, scores_that_are_returned),
}


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("case", ATTENTIONS)
def test_attention_is_fused(case, order, cuda):
    def inputs(seed):
        steps = 4 + seed
        return sample(steps, 3, 12, seed=seed), nd.array(np.arange(6 * steps).reshape(6, steps) % 7, dtype="int32")

    is_fused, body = ATTENTIONS[case]
    assert ("attention_(" in compiled_code(hybridized(body), inputs, order)) == is_fused


def test_attention_is_fused_in_mixed_precision(cuda):
    def body(F, x):
        queries, keys, values = dense(x).split(3, axis=2)
        return F.batch_dot(F.softmax(F.batch_dot(queries, keys, transpose_b=True) * 0.5), values)

    amp.init()
    block = hybridized(body, dense=(dense := nn.Dense(12, flatten=False, in_units=4)))
    assert "attention_(" in compiled_code(block, lambda seed: [sample(2, 5, 4, seed=seed)], 1, 1e-2)


def stacked():
    cells = rnn.HybridSequentialRNNCell()
    cells.add(rnn.GRUCell(4, input_size=3))
    cells.add(rnn.ResidualCell(rnn.LSTMCell(4, input_size=4)))
    return cells


CELLS = {
    "lstm": (1, lambda: rnn.LSTMCell(4, input_size=3)),
    "gru": (1, lambda: rnn.GRUCell(4, input_size=3)),
    "tanh": (1, lambda: rnn.RNNCell(4, input_size=3)),
    "stacked": (2, stacked),
    "both ways": (2, lambda: rnn.BidirectionalCell(rnn.LSTMCell(4, input_size=3), rnn.GRUCell(2, input_size=3))),
    "softsign": (0, lambda: rnn.LSTMCell(4, input_size=3, activation="softsign")),
}


def with_cell(body, cell):
    block = hybridized(body, cell=cell)
    block.initialize(mx.init.Uniform(0.7), force_reinit=True)
    for name, param in block.collect_params().items():
        if name.endswith("bias"):
            param.set_data(sample(*param.shape, seed=len(name)))
    return block


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("case", CELLS)
def test_an_unrolled_cell_is_one_call(case, order, cuda):
    def body(F, x):
        outputs, states = cell.unroll(5, x, merge_outputs=True)
        return outputs, *states

    calls, make = CELLS[case]
    block = with_cell(body, cell := make())
    assert compiled_code(block, lambda seed: [sample(2 + seed, 5, 3, seed=seed)], order).count("recurrence_(") == calls


def fed_back(cell, x):
    output, states = x[:, 0], [x[:, 1], x[:, 2]]
    for _ in range(5):
        output, states = cell(output, states)
    return output


def with_a_memory_kept(cell, x):
    steps, states, kept = x.split(8, axis=1, squeeze_axis=True), [x[:, 1], x[:, 2]], []
    for step in steps:
        _, states = cell(step, states)
        kept.append(states[1])
    return states[0] + kept[3]


def with_lengths(cell, x):
    outputs, states = cell.unroll(8, x, valid_length=nd.array([3, 8]), merge_outputs=True)
    return outputs, *states


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("loop", "calls"), [(fed_back, 0), (with_a_memory_kept, 2), (with_lengths, 0)])
def test_steps_that_something_else_needs_are_kept(loop, calls, order, cuda):
    block = with_cell(lambda F, x: loop(cell, x), cell := rnn.LSTMCell(3, input_size=3))
    assert compiled_code(block, lambda seed: [sample(2, 8, 3, seed=seed)], order).count("recurrence_(") == calls


def convolutions(dtype="float32"):
    net = nn.HybridSequential()
    for _ in range(3):
        net.add(nn.Conv2D(8, 3, padding=1, in_channels=8), nn.BatchNorm(in_channels=8), nn.Activation("relu"))
    net.cast(dtype)
    mx.random.seed(0)
    return hybridized(lambda F, x: net(x), net=net)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("mode", ["float32", "float16", "mixed"])
def test_convolutions_in_16_bits_stay_channels_last(mode, order, cuda):
    if mode == "mixed":
        amp.init()
    block = convolutions(dtype := "float16" if mode == "float16" else "float32")
    tolerance = 1e-4 if mode == "float32" else 1e-2
    code = compiled_code(block, lambda seed: [sample(2, 8, 5, 5, seed=seed, dtype=dtype)], order, tolerance)
    assert ("channels_last_(" in code) == (mode != "float32")
    assert code.count("plain_layout_(") <= 1  # for the result


def test_float32_convolutions_do_not_round(cuda, simulation, monkeypatch):
    monkeypatch.setattr(simulation, "tf32", True)
    x, weight = sample(1, 8, 5, 5), sample(8, 8, 3, 3)
    exact = torch.conv2d(*(torch.from_numpy(array.asnumpy()) for array in (x, weight)))
    close(nd.Convolution(x, weight, kernel=(3, 3), num_filter=8, no_bias=True), exact)


# CUDA graphs.


@pytest.fixture
def cuda_graphs(cuda, monkeypatch):
    monkeypatch.setenv("REGLUON_CUDA_GRAPHS", "1")


def history(hybrid, use):
    """All that `use(block, trainer, x)` returns over some steps, and the weights afterwards."""
    block = convolutions()
    block.hybridize(hybrid)
    trainer, seen = gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.01}), []
    for step in range(8):
        seen += use(block, trainer, sample(2, 8, 5, 5, seed=step))
    return [x.asnumpy() for x in seen + [param.data() for param in block.collect_params().values()]]


def predicting(block, trainer, x):
    return [block(x)]


def training(block, trainer, x):
    with autograd.record():
        y = block(x)
    y.backward(x)
    trainer.step(2)
    return [y]


def twice_before_backward(block, trainer, x):
    with autograd.record():
        y = block(x) * block(x * 2 + 1)
    y.backward()
    trainer.step(2)
    return [y]


def retained(block, trainer, x):
    with autograd.record():
        y = block(x)
    y.backward(retain_graph=True)
    with autograd.record():
        other = block(-x)
    y.backward(x)
    trainer.step(2)
    return [y, other]


def penalized(block, trainer, x):
    x.attach_grad()
    with autograd.record():
        penalty = autograd.grad(block(x), x, create_graph=True)[0].square().mean()
    penalty.backward()
    trainer.step(2)
    return [penalty]


def validating(block, trainer, x):
    return training(block, trainer, x) + [block(x * turn) for turn in range(5)]


@pytest.mark.parametrize("use", [predicting, training, twice_before_backward, retained, penalized, validating])
def test_cuda_graphs_keep_the_answers(use, cuda_graphs):
    for got, wanted in zip(history(True, use), history(False, use), strict=True):
        close(got, wanted, 1e-3)


@pytest.mark.parametrize(("use", "graphs"), [(predicting, 1), (training, 2)])
@pytest.mark.parametrize("setting", ["0", "1"])
def test_a_repeated_step_is_replayed_only_on_request(use, graphs, setting, counting, monkeypatch):
    monkeypatch.setenv("REGLUON_CUDA_GRAPHS", setting)
    block = convolutions()
    trainer = gluon.Trainer(block.collect_params(), "sgd")
    for rows in [2, 3] * 6:
        x = sample(rows, 8, 5, 5)
        with counting() as seen:
            use(block, trainer, x)
    names = [name for name, _ in seen.launches.elements()]
    assert names.count("CUDA graph") == graphs * int(setting) and ("convolution" in names) == (setting == "0")


def test_a_block_that_waits_runs_without_a_cuda_graph(cuda_graphs):
    block = hybridized(lambda F, x: F.prod(x, axis=1))
    (x := sample(2, 3)).attach_grad()
    with pytest.warns(HybridizeWarning, match="No CUDA graph can hold"):
        for _ in range(7):
            with autograd.record():
                y = block(x)
            y.backward()
    close(x.grad, y.asnumpy()[:, None] / x.asnumpy())
