"""Calls that MXNet 1.9.1 took. They work here, with one warning at most."""

import warnings

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, gluon, nd, sym
from regluon.gluon import nn, rnn


def ready(block):
    block.initialize(mx.init.Constant(0.1))
    return block


def after_a_step(optimizer="sgd", batch_size=1, trainer=(), **options):
    layer = ready(nn.Dense(1, in_units=1, use_bias=False))
    stepper = gluon.Trainer(layer.collect_params(), optimizer, {"learning_rate": 1, **options}, **dict(trainer))
    with autograd.record():
        loss = layer(nd.array([[2]]))
    loss.backward()
    stepper.step(batch_size)
    return layer.weight.data()[0]


def labels_of(*arguments, **options):
    return [batch.label[0].asnumpy() for batch in mx.io.NDArrayIter(*arguments, **options)]


def hybridized_with(**options):
    layer = ready(nn.Dense(1))
    layer.hybridize(**options)
    return layer(nd.ones((1, 2)))[0]


def doubled_with(head):
    x = nd.ones((2, 2))
    x.attach_grad()
    with autograd.record():
        y = x * 2
    y.backward(head)
    return x.grad


def score(metric):
    metric.update([nd.array([1, 0])], [nd.array([[0, 1], [0, 1]])])
    return metric.get()[1]


def sequence_of(*parts):
    net = nn.Sequential()
    net.add(*parts)
    return net


X, WHOLE = nd.array([-3, 4]), nd.ones(1, dtype="int32")
QUIET = {
    "numbers as text": (lambda: nd.array([["1", "2.5"], [b"3", "-1"]]), [[1, 2.5], [3, -1]]),
    "a date": (lambda: nd.array(np.array(["1970-01-03"], "datetime64[D]")), [2]),
    "an array as a dtype": (lambda: (X / 2).astype(WHOLE), [-1, 2]),
    "an array as NumPy's dtype": (lambda: np.dtype(WHOLE).itemsize, 4),
    "arrays as bounds": (lambda: mx.np.arange(mx.np.array(1.0), mx.np.array(3.0)), [1, 2]),
    "arrays as attributes": (lambda: nd.clip(X, mx.np.array(0.0), np.array(1.0)), [0, 1]),
    "NumPy's reductions": (lambda: [np.all(X == 4), np.any(X == 4)], [False, True]),
    "NumPy's elementwise functions": (lambda: np.maximum(np.abs(X), 3.5), [3.5, 4]),
    "NumPy's numbers first": (lambda: (np.float32(2) * X - np.array(1.0) + (np.int64(0) < X)).asnumpy(), [-7, 8]),
    "an annotation": (lambda: nd.sum(X, __layout__="N", __own__="1"), [1]),
    "a head gradient with a spare axis": (lambda: doubled_with(nd.ones((2, 1, 2))), [[2, 2], [2, 2]]),
    "settings as text": (lambda: ready(nn.LayerNorm(epsilon="1e-12"))(X.reshape(1, 2)), [[-1, 1]]),
    "an optimizer's as text": (lambda: after_a_step(clip_gradient="1", learning_rate="0.5"), [-0.4]),
    "a rate in an array": (lambda: after_a_step(learning_rate=mx.np.array(0.5)), [-0.9]),
    "a limit in an array": (lambda: gluon.utils.clip_global_norm([X.copy()], nd.array([1])), 5),
    "empty strides": (lambda: ready(nn.Conv1D("1", 2, (), (), ()))(X.reshape(1, 1, 2)), [[[0.1]]]),
    "dropout below zero": (lambda: nn.Dropout(-1)(X), [-3, 4]),
    "a function as a layer": (lambda: sequence_of(nd.relu, lambda x: x * 2)(X), [0, 8]),
    "forward itself": (lambda: ready(nn.Dense(1)).forward(nd.ones((1, 2))), [[0.2]]),
    "an executor's flags": (lambda: hybridized_with(data_indices=[0], backend=""), [0.2]),
    "no compression": (lambda: after_a_step(trainer={"compression_params": {"type": "none"}}), [-1.9]),
}
WARNED = {
    "a spare attribute": (lambda: nd.broadcast_mul(X, X, axis=0), [9, 16], "axis"),
    "one on a symbol": (lambda: sym.relu(sym.var("x"), slope=1).eval(x=X)[0], [0, 4], "slope"),
    "one on a regression": (lambda: nd.LinearRegressionOutput(X, X, grad_scal=2), [-3, 4], "grad_scale"),
    "complex numbers": (lambda: nd.array([1 + 2j]), [1], "imaginary"),
    "a flat head gradient": (lambda: doubled_with(nd.arange(4)), [[0, 2], [4, 6]], "reshaped"),
    "more labels than examples": (lambda: labels_of(np.ones((4, 1)), np.arange(6), 2), [[0, 1], [2, 3]], "first 4"),
    "an unknown ending": (lambda: labels_of(np.ones(3), np.arange(3), 2, False, "keep"), [[0, 1]], "discard"),
    "an unknown average": (lambda: score(mx.metric.F1(average=None)), 2 / 3, "micro"),
    "an unknown option": (lambda: hybridized_with(static_aloc=True), [0.2], "static_alloc"),
    "an unknown store": (lambda: after_a_step(trainer={"kvstore": "devise"}), [-1.9], "device"),
    "an unknown warm-up": (lambda: after_a_step("lbsgd", warmup_strategy="cosine"), [-1.9], "cosine"),
    "half a clipping": (lambda: ready(rnn.LSTM(1, state_clip_min=1))(nd.zeros((1, 1, 1))), [[[0]]], "both"),
    "a certain chance": (lambda: gluon.data.vision.transforms.RandomApply(abs, 2)(X), [3, 4], "between 0 and 1"),
    "a negative batch": (lambda: after_a_step(batch_size=-2), [1.1], "raises the loss"),
    "compression without a store": (
        lambda: after_a_step(trainer={"kvstore": None, "compression_params": {"type": "2bit"}}),
        [-1.9],
        "ignored",
    ),
}


@pytest.mark.parametrize("name", QUIET)
def test_it_works_without_a_word(name):
    call, expected = QUIET[name]
    close(call(), expected)


@pytest.mark.parametrize("name", WARNED)
def test_it_works_with_one_warning(name):
    call, expected, word = WARNED[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        close(call(), expected)
    assert [word in str(each.message) for each in caught] == [True]


def test_what_would_go_wrong_is_still_refused():
    with pytest.raises(mx.MXNetError, match="dist_sync"):
        mx.kv.create("dist_snyc")
    with pytest.raises(mx.MXNetError, match="same number"):
        mx.io.NDArrayIter(np.ones(4), np.ones(3))
    with pytest.raises(mx.MXNetError, match="no attribute 'weights'"):
        nd.relu(X, weights=X)
    with pytest.raises(mx.MXNetError, match="head gradient"):
        doubled_with(nd.ones(5))
    with pytest.raises(mx.MXNetError, match="could not convert"):
        nd.array(["one"])


def test_a_parameter_serves_pinned_input():
    close(ready(nn.Dense(1, in_units=2))(nd.ones((1, 2), mx.cpu_pinned())), [[0.2]])


def test_a_spare_attribute_in_a_hybridized_block():
    block = hybridized(lambda F, x: F.broadcast_mul(x, x, axis=-1) + 1)
    with pytest.warns(UserWarning, match="axis"):
        block(X)
        close(replayed(block, X * 2), [37, 65])


def test_forward_of_a_hybridized_block_is_a_call(tmp_path):
    layer = ready(nn.Dense(2))
    layer.hybridize()
    expected = layer.forward(x := sample(1, 3))
    close(gluon.SymbolBlock.imports(*(files := layer.export(tmp_path / "m"))[:1], "data", files[1])(x), expected)


def test_a_graph_outlives_a_derivative_of_its_gradient():
    x, w = nd.array([1, 2]), nd.array([3, 4])
    autograd.mark_variables([x, w], [x.zeros_like(), w.zeros_like()])
    with autograd.record():
        y = x * x * w
        (slope,) = autograd.grad(y, [x], create_graph=True)
        close(autograd.grad(slope, [w])[0], [2, 4])
        close(autograd.grad(y, [w])[0], [1, 4])
    with pytest.raises(mx.MXNetError, match="used up"):
        slope.backward()


@pytest.mark.parametrize("filler", [np.nan, -np.inf])
def test_ctc_ignores_what_lies_beyond_a_sequence(filler):
    def gradient(scores):
        scores.attach_grad()
        with autograd.record():
            loss = nd.CTCLoss(scores, nd.array([[1, 2]]), nd.array([3]), use_data_lengths=True)
        loss.backward()
        return scores.grad

    padded = sample(5, 1, 4)
    padded[3:] = filler
    close(gradient(padded), gradient(sample(5, 1, 4)))
    assert not padded.grad[3:].asnumpy().any()


@pytest.mark.parametrize("kind", [rnn.RNN, rnn.GRU, rnn.LSTM])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_fused_layer_as_cells(kind, bidirectional):
    layer = kind(3, 2, bidirectional=bidirectional, dropout=0.5)
    layer.initialize(mx.init.Normal(0.5))
    expected = layer(x := sample(4, 2, 5))
    close(layer._unfuse().unroll(4, x, layout="TNC", merge_outputs=True)[0], expected)


def test_a_trainer_can_be_set_up_before_its_first_step():
    layer = nn.Dense(1, in_units=1)
    layer.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer(layer.collect_params(), "sgd")
    assert len(trainer._params_to_init) == 2 and trainer._distributed is None
    trainer._init_kvstore()
    trainer._init_params()
    assert not trainer._params_to_init and trainer._update_on_kvstore and trainer._distributed is False
    assert trainer._kvstore._updater.optimizer is trainer.optimizer
