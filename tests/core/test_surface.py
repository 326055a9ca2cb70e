"""Names, argument orders and refusals. Expected values are those that MXNet 1.9.1 gave."""

import inspect

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import nd, sym

a, b = sym.var("a"), sym.var("b")


@pytest.mark.parametrize("F", [nd, sym])
def test_what_is_left_out_says_why(F):
    for module, name, why in [
        (F.contrib, "intgemm_maxabsolute", "intgemm"),
        (F.contrib, "edge_id", "DGL"),
        (F._internal, "_imdecode", "mx.image.imdecode"),
        (F._internal, "_sg_onednn_conv", "Fused"),
        (F._internal, "_backward_relu", "engine internals"),
    ]:
        with pytest.raises(mx.MXNetError, match=why):
            getattr(module, name)
        assert not hasattr(module, name)


def test_a_file_with_a_left_out_operator_says_why():
    with pytest.raises(NotImplementedError, match="intgemm.*float32"):
        sym.load_json(sym.relu(a, name="r").tojson().replace('"relu"', '"_contrib_intgemm_maxabsolute"'))


def test_arrays_have_no_attribute_fallback():
    assert "__getattr__" not in dir(nd.NDArray)  # it would slow every attribute


def test_arguments_by_position():
    x, out = sample(2, 3), nd.ones((2, 3))
    close(nd.contrib.arange_like(x, 1, 2, 1, None, 1), [1, 3, 5])
    for _ in range(2):  # the second call may take a shortcut
        assert nd.zeros_like(x, out) is out and not out.asnumpy().any()
    assert sym.relu(a, "r", {"__k__": "v"}).attr_dict() == {"r": {"__k__": "v"}}
    assert sym.BatchNorm_v1(a, b, None, 0.01).attr("eps") == "0.01"
    assert sym.IdentityAttachKLSparseReg(a, 0.2).attr("sparseness_target") == "0.2"
    assert sym.arange(0, 3, 1, 1, False, "steps").name == sym.linspace(0, 3, 2, True, "steps").name == "steps"
    assert list(inspect.signature(sym.relu).parameters) == ["data", "name", "attr", "out", "kwargs"]
    assert list(inspect.signature(nd.relu).parameters) == ["data", "out", "name", "kwargs"]


def test_spellings_that_only_symbols_had_work_on_arrays():
    def body(F, x):
        x = F.maximum(left=x, right=0).flatten(name="f").reshape((0, -1), name="r").astype("int32", name="c")
        return F.power(base=x + F.full((2, 3), 2, "int32"), exp=2) + F.eye(2, 3, 0, "int32")

    block, expected = hybridized(body), np.eye(2, 3) + 4
    block(sample(2, 3))
    close(replayed(block, sample(2, 3, seed=1)), expected)
    close(body(sym, a).eval(a=sample(2, 3))[0], expected)
    with pytest.raises(TypeError, match="two operands"):
        nd.maximum(sample(1), 1, left=2)


def test_set_value_and_cumsum():
    x = nd.zeros((2, 2), dtype="int32")
    assert nd._internal._set_value(2.5, out=x) is x
    close(nd.cumsum(x, axis=-1), [[2, 4], [2, 4]])  # MXNet failed on a negative axis
    assert x.astype(None).dtype is np.float32
    with pytest.raises(mx.MXNetError, match="out="):
        nd._internal._set_value(1)


def test_helpers_for_keys():
    whole = slice(None)
    assert [nd.get_indexing_dispatch_code(key) for key in [(1, whole, None), ([1],), (0, sample(1))]] == [0, 1, 1]
    assert nd.get_oshape_of_gather_nd_op((4, 5, 6), (2, 3)) == (3, 6)
    assert nd.indexing_key_expand_implicit_axes((1, None, ..., 2), (4, 5, 6)) == ((1, None, whole, 2), -1)
    assert nd.indexing_key_expand_implicit_axes((False, 1), (4, 5)) == ((1, whole), 0)
    with pytest.raises(IndexError, match="one ellipsis"):
        nd.indexing_key_expand_implicit_axes((..., ...), (4,))


def test_fresh_grad_follows_backward():
    x = sample(2)
    x.attach_grad()
    with mx.autograd.record():
        y = x * 2
    assert not x._fresh_grad
    y.backward()
    assert x._fresh_grad
    x._fresh_grad = False
    assert not x._fresh_grad


def test_operators_say_how_their_inputs_start():
    bilinear = {"scale": 2, "sample_type": "bilinear", "num_filter": 3, "name": "u"}
    up = sym.load_json(sym.UpSampling(a, **bilinear).tojson())
    assert up.attr_dict()["u_weight"] == {"__init__": '["bilinear", {}]'}
    assert up.infer_shape(a=(1, 3, 5, 5)) == ([(1, 3, 5, 5), (3, 1, 4, 4)], [(1, 3, 10, 10)], [])
    plain, chosen = sym.var("w"), sym.var("w", init="ones")
    for weight in (plain, chosen):
        assert sym.UpSampling(data=a, weight=weight, **bilinear).list_arguments() == ["a", "w"]
    assert (plain.attr("__init__"), chosen.attr("__init__")) == ('["bilinear", {}]', "ones")
    assert "0.25" in sym.LeakyReLU(a, act_type="prelu", name="p").attr_dict()["p_gamma"]["__init__"]


def test_upsampling_sizes_a_deferred_weight():
    class Up(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", init=mx.init.Bilinear(), allow_deferred_init=True)

        def hybrid_forward(self, F, x, weight):
            return F.UpSampling(x, weight, scale=2, sample_type="bilinear", num_filter=3)

    block = Up()
    block.initialize()
    assert block(sample(1, 3, 5, 5)).shape == (1, 3, 10, 10) and block.weight.shape == (3, 1, 4, 4)


def test_annotating_and_composing_in_place():
    layer = sym.relu(sym.var("x"), name="r")
    twin = layer(x=b)
    layer._set_attr(mirror_stage="True")
    assert layer.list_attr() == {"mirror_stage": "True", "__mirror_stage__": "True"} and twin.list_attr() == {}
    layer._compose(x=a)
    assert sym.Symbol(layer.handle).list_arguments() == ["a"]


def test_debug_str():
    assert a.debug_str() == "Variable:a\n"
    assert sym.Group([sym.split(a, 2, name="s")[1], b]).debug_str() == (
        "Symbol Outputs:\n\toutput[0]=s(1)\n\toutput[1]=b(0)\nVariable:a\n--------------------\n"
        "Op:SliceChannel, Name=s\nInputs:\n\targ[0]=a(0) version=0\nAttrs:\n\tnum_outputs=2\nVariable:b\n"
    )
