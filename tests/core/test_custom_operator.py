import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, nd


class Scale(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * in_data[1])
        self.assign(out_data[1], req[1], float(is_train))
        aux[0] += 1

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[1], req[1], (out_grad[0] * in_data[0]).sum(axis=0))


@mx.operator.register("counting_scale")
class ScaleProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "weight"]

    def list_outputs(self):
        return ["scaled", "training"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return [in_shape[0], in_shape[0][1:]], [in_shape[0], [1]], [[1]]

    def create_operator(self, ctx, shapes, dtypes):
        return Scale()


def test_inputs_by_name_outputs_and_states_in_a_compiled_block():
    weight, calls = sample(3), nd.zeros(1)
    weight.attach_grad()
    block = hybridized(lambda F, x: F.Custom(calls=calls, weight=weight, data=x, op_type="counting_scale"))
    with autograd.record():
        block(sample(2, 3))
        scaled, training = replayed(block, x := sample(4, 3, seed=1))
    scaled.backward()
    close(scaled, x * weight)
    close(weight.grad, x.sum(axis=0))
    assert (training.asscalar(), calls.asscalar()) == (1, 2)


def test_symbol_names_and_sizes_its_inputs():
    symbol = mx.sym.load_json(mx.sym.Custom(mx.sym.var("x"), op_type="counting_scale", name="c").tojson())
    assert symbol.list_arguments() == ["x", "c_weight"] and symbol.list_auxiliary_states() == ["c_calls"]
    assert symbol.list_outputs() == ["c_scaled", "c_training"]
    assert symbol.infer_shape(x=(5, 2)) == ([(5, 2), (2,)], [(5, 2), (1,)], [(1,)])


def test_mistakes_are_explained():
    with pytest.raises(mx.MXNetError, match="Did you mean 'counting_scale'"):
        nd.Custom(sample(1), op_type="countingscale")
    with pytest.raises(mx.MXNetError, match=r"weight is missing.*\(3,\)"):
        nd.Custom(sample(2, 3), op_type="counting_scale")
