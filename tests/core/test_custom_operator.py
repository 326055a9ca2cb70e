from functools import partial

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, nd, sym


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


class SoftmaxLoss(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0].softmax())

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_data[0] - in_data[1].one_hot(in_data[0].shape[1]))


@mx.operator.register("softmax_loss")
class SoftmaxLossProp(mx.operator.CustomOpProp):
    def __init__(self):
        super().__init__(need_top_grad=False)

    def list_arguments(self):
        return ["data", "label"]

    def infer_shape(self, in_shape):
        return [in_shape[0], (in_shape[0][0],)], [in_shape[0]], []

    def create_operator(self, ctx, shapes, dtypes):
        return SoftmaxLoss()


class OldSoftmaxLoss:
    def list_arguments(self):
        return ["data", "label"]

    def infer_shape(self, in_shape):
        return [in_shape[0], (in_shape[0][0],)], [in_shape[0]]


class NumpyLoss(OldSoftmaxLoss, mx.operator.NumpyOp):
    def forward(self, in_data, out_data):
        np.exp(in_data[0], out=out_data[0])
        out_data[0] /= out_data[0].sum(axis=1, keepdims=True)

    def backward(self, out_grad, in_data, out_data, in_grad):
        in_grad[0][:] = out_data[0]
        in_grad[0][np.arange(len(in_data[1])), in_data[1].astype(int)] -= 1


class NDArrayLoss(OldSoftmaxLoss, mx.operator.NDArrayOp):
    def forward(self, in_data, out_data):
        out_data[0][:] = in_data[0].softmax()

    def backward(self, out_grad, in_data, out_data, in_grad):
        in_grad[0][:] = out_data[0] - in_data[1].one_hot(3)


@pytest.mark.parametrize("after", [lambda loss: loss, sym.BlockGrad], ids=["last", "blocked"])
@pytest.mark.parametrize("loss", [partial(sym.Custom, op_type="softmax_loss"), NumpyLoss(False), NDArrayLoss(False)])
def test_a_loss_trains_in_an_executor_like_the_built_in_one(loss, after):
    own, built_in = (
        after(head(data=sym.FullyConnected(sym.var("x"), num_hidden=3, name="fc"), name="out")).simple_bind(
            mx.cpu(), x=(2, 4), grad_req={"fc_weight": "add", "x": "write"}
        )
        for head in (loss, sym.SoftmaxOutput)
    )
    assert own.arg_dict["out_label"].shape == (2,)
    for seed in range(3):
        for executor in (own, built_in):
            executor.forward(True, x=sample(2, 4, seed=seed), fc_weight=sample(3, 4), out_label=nd.array([seed, 1]))
            executor.backward()
        close(own.outputs[0], built_in.outputs[0])
        for name in ("x", "fc_weight"):
            assert own.grad_dict[name].abs().sum() > 0
            close(own.grad_dict[name], built_in.grad_dict[name])


def test_an_executor_passes_on_gradients_modes_and_states():
    executor = sym.Custom(sym.var("x"), op_type="counting_scale", name="c").simple_bind(mx.cpu(), x=(2, 3))
    for calls, training in enumerate([True, False, True, True, False], 1):
        x, head = sample(2, 3, seed=calls), sample(2, 3, seed=9)
        scaled, mode = executor.forward(training, x=x, c_weight=sample(3))
        executor.backward([head, nd.zeros(1)])
        close(scaled, x * sample(3))
        close(executor.grad_dict["c_weight"], (head * x).sum(axis=0))
        assert (mode.asscalar(), executor.aux_dict["c_calls"].asscalar()) == (training, calls)


class RunningTotal(mx.operator.CustomOp):
    total = 0

    def forward(self, is_train, req, in_data, out_data, aux):
        self.total = self.total + in_data[0]
        self.assign(out_data[0], req[0], self.total)


@mx.operator.register("running_total")
class RunningTotalProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return RunningTotal()


def test_each_node_of_an_executor_keeps_its_operator():
    x = sym.var("x")
    graph = sym.Group([sym.Custom(data, op_type="running_total") for data in (x, x, x * 10)])
    executors = [graph.bind(mx.cpu(), [nd.ones(1)]) for _ in range(2)]
    for calls, training in enumerate([False, False, True, False, True], 1):
        for executor in executors:
            assert [total.asscalar() for total in executor.forward(training)] == [calls, calls, 10 * calls]
    assert [nd.Custom(nd.ones(1), op_type="running_total").asscalar() for _ in range(2)] == [1, 1]


def test_infer_shape_sees_every_shape_that_is_known():
    @mx.operator.register("bilinear")
    class Bilinear(mx.operator.CustomOpProp):
        def list_arguments(self):
            return ["left", "right", "weight"]

        def infer_shape(self, in_shape):
            left, right, _ = in_shape
            return [left, right, [left[1], right[1]]], [left[:1]], []

    graph = sym.Custom(sym.var("a"), sym.var("b") * 2, op_type="bilinear")
    assert graph.infer_shape(a=(5, 2), b=(5, 3))[:2] == ([(5, 2), (5, 3), (2, 3)], [(5,)])


def test_arguments_of_built_in_operators_are_described_as_in_mxnet():
    describe = mx.operator.get_operator_arguments
    choices = "{'relu', 'sigmoid', 'softrelu', 'softsign', 'tanh'}, required"
    assert describe("Activation") == (2, ["data", "act_type"], ["NDArray-or-Symbol", choices])
    assert describe("FullyConnected").types[3:5] == ["int, required", "boolean, optional, default=0"]
    assert describe("sum").types[1] == "Shape or None, optional, default=None"
    assert describe("Concat").types[::2] == ["NDArray-or-Symbol[]", "int, optional, default='1'"]
    assert all(len(found.types) == found.narg for found in map(describe, mx.operator.get_all_registered_operators()))
    with pytest.raises(mx.MXNetError, match="Did you mean 'Activation'"):
        describe("Activaton")
