"""Names and lists as MXNet 1.9.1 gave them."""

import copy
import json

import pytest

import regluon as mx
from helpers import close, sample
from regluon import sym

a, b = sym.var("a"), sym.var("b")


def test_automatic_names():
    made = [a + b, a - b, a * b, a / b, a + 1, 1 - a, a * 2, 2 / a, a**2, a**b, -a, a > b, a > 1, sym.maximum(a, 1)]
    made += [
        sym.concat(a, b),
        a.reshape((1,)),
        sym.zeros(1),
        sym.random.uniform(),
        sym.linalg.gemm2(a, b),
        a.astype(int),
    ]
    assert " ".join(symbol.name for symbol in made) == (
        "_plus0 _minus0 _mul0 _div0 _plusscalar0 _rminusscalar0 _mulscalar0 _rdivscalar0 _powerscalar0 _power0 "
        "_mulscalar1 _greater0 _greater_scalar0 _maximumscalar0 concat0 reshape0 _zeros0 _random_uniform0 gemm20 cast0"
    )


def test_missing_inputs_become_variables():
    net = sym.BatchNorm(sym.FullyConnected(a, num_hidden=3, name="f"), name="n")
    assert net.list_arguments() == ["a", "f_weight", "f_bias", "n_gamma", "n_beta"]
    assert net.list_auxiliary_states() == ["n_moving_mean", "n_moving_var"]
    assert net.get_internals()["f_output"].get_children().list_outputs() == ["a", "f_weight", "f_bias"]
    assert net.infer_shape(a=(2, 4)) == ([(2, 4), (3, 4), (3,), (3,), (3,)], [(2, 3)], [(3,), (3,)])
    with pytest.warns(UserWarning, match="f_weight"):
        assert net.infer_shape() == (None, None, None)


def test_composition_leaves_the_original_alone():
    layer = sym.FullyConnected(num_hidden=1, name="f")
    assert layer(f_data=b, name="z").get_internals().list_outputs() == ["b", "f_weight", "f_bias", "z_output"]
    assert layer.list_arguments()[0] == "f_data" and layer.name == "f"


def test_attributes_and_scopes_survive_json():
    with mx.AttrScope(ctx_group="first"):
        layer = copy.deepcopy(sym.FullyConnected(a, num_hidden=3, lr_mult=2, name="f"))
    assert (layer.attr("num_hidden"), layer.attr("lr_mult"), layer.attr("ctx_group")) == ("3", "2", "first")
    assert layer.attr_dict()["f_weight"]["__lr_mult__"] == "2"


def test_a_long_chain_needs_no_recursion():
    chain = a
    for _ in range(5000):
        chain = chain + 1
    assert len(json.loads(chain.tojson())["nodes"]) == 5001
    close(sym.load_json(chain.tojson()).eval(a=mx.nd.zeros(1))[0], [5000])


def test_functions_of_sym_work_on_arrays():
    close(sym.relu(x := sample(4)), mx.nd.relu(x))


def test_mistakes_are_explained():
    for action, message in [
        (lambda: bool(a), "no values"),
        (lambda: a[1], "no output 1"),
        (lambda: sym.relu(sym.split(a, 2)), "2 outputs"),
        (lambda: (a + b).eval(a=sample(1)), "'b'"),
        (lambda: a + sample(1), "Symbol with an array"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            action()


@pytest.mark.parametrize(("text", "kept"), [("0", False), ("false", False), ("1", True), ("True", True)])
def test_each_spelling_of_a_truth_value(text, kept):
    assert sym.sum(a, axis=1, keepdims=text).infer_shape(a=(2, 3))[1] == [(2, 1) if kept else (2,)]
