"""`autograd.get_symbol`, and `nd.CachedOp`."""

import pytest

import regluon as mx
from helpers import close, hybridized, sample
from regluon import autograd, nd, sym


def recorded(function, x):
    x.attach_grad()
    with autograd.record():
        return function(x)


def test_the_tape_as_a_symbol():
    constant = sample(4, 2, seed=1)

    def function(x):
        left, right = (x * constant + constant * x).split(2, axis=1)
        return nd.relu(right - left * 2).reshape(-1)[1:].copy() + x[0, 1]

    graph = sym.load_json(autograd.get_symbol(recorded(function, sample(4, 2))).tojson())
    assert graph.list_arguments() == ["var0", "null0"]
    close(graph.eval(var0=(x := sample(4, 2, seed=2)), null0=constant)[0], function(x))


def test_a_layers_weights_are_variables_though_its_input_has_gone():
    norm = mx.gluon.nn.BatchNorm()
    norm.initialize()
    with autograd.record():
        graph = autograd.get_symbol(norm(sample(3, 2)))
    assert graph.list_arguments() == ["null0", "var0", "var1"] and len(graph.list_auxiliary_states()) == 2


def test_a_long_chain():
    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert len(autograd.get_symbol(recorded(chain, sample(1))).get_internals()) == 3001


def test_a_compiled_graph_is_not_taken_for_a_variable():
    block = hybridized(lambda F, x: x * 2 + 1)
    results = [recorded(block, sample(2)) for _ in range(3)]
    with pytest.raises(mx.MXNetError, match=r"hybridize\(False\)"):
        autograd.get_symbol(results[-1])


def test_a_cached_operator_is_compiled_and_differentiated():
    function = nd.CachedOp(sym.FullyConnected(sym.var("data"), num_hidden=2, no_bias=True), [("static_alloc", True)])
    for seed in range(4):
        x, weight = sample(3, 2, seed=seed), sample(2, 2, seed=9 - seed)
        result = recorded(lambda w: function(x, w), weight)  # noqa: B023
        result.backward()
        close(result, nd.dot(x, weight.T))
        close(weight.grad, x.sum(0, keepdims=True).tile((2, 1)))
    assert function._cache.replays == 3


def test_a_cached_operator_fills_out_and_checks_its_inputs():
    data = sym.var("data")
    function, out = nd.CachedOp(sym.Group([data * 2, data])), [nd.zeros(2), nd.zeros(2)]
    function(nd.ones(2), out=out)
    close(nd.stack(*out), [[2, 2], [1, 1]])
    with pytest.raises(mx.MXNetError, match=r"each of \['data'\]"):
        function()
