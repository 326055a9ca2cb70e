import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, sample
from regluon import nd, sym
from regluon import test_utils as tu

A, B = np.array([[1.0, 2], [3, 4]]), np.array([[0.5, -1], [2, 0.25]])
X, Y = sym.var("x"), sym.var("y")


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)


class Square(mx.operator.CustomOp):
    def __init__(self, slope):
        self.slope = slope

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] ** 2)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        head = out_grad[0] if self.slope else 1  # a slope of 0 stands for forgetting the chain rule
        self.assign(in_grad[0], req[0], (self.slope or 2) * in_data[0] * head)


@mx.operator.register("square_with_slope")
class SquareProp(mx.operator.CustomOpProp):
    def __init__(self, slope):
        super().__init__()
        self.slope = float(slope)

    def create_operator(self, ctx, shapes, dtypes):
        return Square(self.slope)


def square(slope):
    return sym.Custom(X, op_type="square_with_slope", slope=slope, name="square")


def test_forward():
    both = sym.Group([sym.elemwise_mul(X, Y, name="product"), sym.Dropout(X, name="drop")])
    close(tu.simple_forward(both, x=A, y=B), [A * B, A])
    assert tu.simple_forward(sym.Dropout(X), is_train=True, x=np.ones(99)).min() == 0
    close(tu.check_symbolic_forward(both, [A, B], [A * B, A])[1], A)
    outputs = tu.check_symbolic_forward(both, [A, B], {"drop_output": A, "product_output": A * B}, dtype="asnumpy")
    assert outputs[0].dtype == np.float64
    with pytest.raises(AssertionError, match="expected drop_output"):
        tu.check_symbolic_forward(both, {"y": B, "x": nd.array(A)}, [A * B, A + 0.01])
    with pytest.raises(ValueError, match="location lacks y"):
        tu.check_symbolic_forward(both, [A], [A])


@pytest.mark.parametrize("request_", ["write", "add", ["add", "null"], {"y": "write", "x": "add"}])
def test_backward(request_):
    assert tu.check_symbolic_backward(X * Y, [A, B], [A], [A * B, A * A], grad_req=request_).keys() == {"x", "y"}
    with pytest.raises(AssertionError, match="gradient of x"):
        tu.check_symbolic_backward(X * Y, [A, B], [A], {"x": B}, grad_req=request_)


@pytest.mark.parametrize("options", [{}, {"dtype": np.float64}, {"grad_nodes": {"x": "add"}}, {"grad_nodes": ["x"]}])
def test_numeric_gradient(options):
    tu.check_numeric_gradient(square(2), [B], **options)
    for wrong in (square(2.02), square(0), sym.Group([X * 2, square(3)])):
        with pytest.raises(AssertionError, match="numerical gradient of x"):
            tu.check_numeric_gradient(wrong, [B], **options)


def test_numeric_gradient_with_states_indices_and_a_repeated_array():
    x = nd.array(B)
    tu.check_numeric_gradient(X * Y, [x, x])
    close(x, B, 0)
    tu.check_numeric_gradient(sym.take(X, Y), [B, nd.array([1, 1], dtype="int32")])
    norm = sym.BatchNorm(X, fix_gamma=False)
    for training in (True, False):
        tu.check_numeric_gradient(norm, [B, A[0], A[1]], [A[0], A[1]], use_forward_train=training, dtype=np.float64)
    with pytest.raises(mx.MXNetError, match="larger"):
        tu.check_numeric_gradient(X * 2, [A * 1e9])


def test_numeric_grad_takes_half_a_step_each_way():
    executor = (X**3).simple_bind(mx.cpu(), x=(2, 2))
    close(tu.numeric_grad(executor, {"x": A}, eps=1.0)["x"], [[3.25, 12.25], [27.25, 48.25]])


def settings(*dtypes):
    return [{"ctx": mx.cpu(), "x": (1, 2), "type_dict": {"x": dtype}} for dtype in dtypes]


def test_consistency(caplog):
    double, two = sym.elemwise_add(X, X, name="twice"), settings(np.float32, np.float64)
    truth = tu.check_consistency(double, two)
    assert list(truth) == ["twice_output", "x"] and truth["x"].dtype == np.float64
    close([truth["twice_output"], truth["x"]], [[[3.5281, 0.8003]], [[7.0562, 1.6006]]], 1e-4)  # as on MXNet
    with pytest.raises(AssertionError, match="x in setting 0"):
        tu.check_consistency([square(2), square(3)], two)
    tu.check_consistency([square(2), square(3)], two, grad_req="null")
    with pytest.raises(AssertionError, match="twice_output in setting 0"):
        tu.check_consistency(double, two, ground_truth=truth, arg_params={"x": A[:1]})
    tu.check_consistency(double, two, ground_truth=truth, use_uniform=True, raise_on_err=False)
    assert "x in setting 1" in caplog.text


@pytest.mark.parametrize(("shape", "count"), [((2, 3), 1), ([(2, 3), (4,)], 2)])
def test_optimizers(shape, count):
    def sgd(**options):
        return mx.optimizer.SGD(**{"learning_rate": 0.1, "momentum": 0.9, **options})

    tu.compare_optimizer(sgd(), sgd(), shape, np.float32, ntensors=count)
    for compare_states in (True, False):
        with pytest.raises(AssertionError, match="not equal"):
            tu.compare_optimizer(sgd(), sgd(wd=0.1), shape, np.float32, compare_states=compare_states, ntensors=count)


def test_hybridize_consistency():
    class Moody(Lambda):
        def hybridize(self):
            self.body = lambda F, x: x + (x - F.BlockGrad(x))  # the same output, and another gradient

    tu.check_gluon_hybridize_consistency(lambda: mx.gluon.nn.Dense(3), [sample(2, 4)])
    tu.check_gluon_hybridize_consistency(lambda: Moody(lambda F, x: x + 0), [sample(3)], np.copy, test_grad=False)
    with pytest.raises(AssertionError, match="gradient of input 0"):
        tu.check_gluon_hybridize_consistency(lambda: Moody(lambda F, x: x + 0), [sample(3)])
    with pytest.raises(AssertionError, match="numpy_func"):
        tu.check_gluon_hybridize_consistency(lambda: Lambda(lambda F, x: -x), [sample(3)], np.abs)


def test_timing_helpers():
    assert tu.check_speed(X * 2, N=1, x=(2, 2)) > 0 and tu.check_speed(X * 2, {"x": A}, N=1, typ="forward") > 0
    endless = tu.DummyIter(mx.io.NDArrayIter(A, A[0], 1))
    assert endless.provide_data[0].shape == (1, 2)
    for _ in range(3):
        close(next(endless).data[0], A[:1])
