"""Custom operators get, and give, the storage types that they ask for."""

import gc
import weakref

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close

VALUES = np.float32([[0, 2], [0, 0], [3, 0]])
seen = []


class Square(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        seen.append([x.stype for x in (*in_data, *out_data)])
        self.assign(out_data[0], req[0], mx.nd.square(in_data[0]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        seen.append([x.stype for x in (*out_grad, *in_data, *out_data, *in_grad)])
        self.assign(in_grad[0], req[0], 2 * in_data[0].tostype("default") * out_grad[0].tostype("default"))


@mx.operator.register("dense_square")
class DenseProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Square()


@mx.operator.register("stored_square")
class StoredProp(DenseProp):
    """Each attribute names a storage type to insist on."""

    def __init__(self, output=None, head=None, grad=None):
        super().__init__()
        self.output, self.head, self.grad = output, head, grad

    def infer_storage_type(self, in_stype):
        return in_stype, [self.output or in_stype[0]], []

    def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
        return [self.head or ograd_stype[0]], in_stype, out_stype, [self.grad or in_stype[0]], aux_stype


def square(x, F=mx.nd, **attrs):
    return F.Custom(x, op_type="stored_square", **attrs)


@pytest.fixture(autouse=True)
def _nothing_seen():
    seen.clear()


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize("sparse_head", [False, True])
def test_both_passes_get_sparse_arrays(stype, sparse_head):
    x, head = mx.nd.array(VALUES).tostype(stype), stype if sparse_head else "default"
    x.attach_grad()
    with mx.autograd.record():
        y = square(x)
    y.backward(mx.nd.full(x.shape, 3).tostype(head))
    assert seen == [[stype] * 2, [head, *[stype] * 3]]
    assert y.stype == x.grad.stype == stype
    close(y, VALUES**2)
    close(x.grad, VALUES * 6)


def test_a_loss_may_leave_out_what_it_does_not_read():
    @mx.operator.register("stored_loss")
    class LossProp(StoredProp):
        def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
            return [], ["csr"], [], ["csr"]

    x = mx.nd.array(VALUES).tostype("csr")
    x.attach_grad()
    with mx.autograd.record():
        mx.nd.Custom(x, op_type="stored_loss").backward()
    close(x.grad, VALUES * 2)


def test_in_the_middle_of_a_computation():
    x = mx.nd.array(VALUES)
    x.attach_grad()
    with mx.autograd.record():
        y = square(x * 2, output="csr", head="csr", grad="row_sparse")
        loss = mx.nd.dot(y, mx.nd.ones((2, 1))).sum() + square(y, output="default").sum()
    loss.backward()
    assert seen[0] == ["default", "csr"] and seen[-1] == ["csr", "default", "csr", "row_sparse"]
    close(x.grad, 8 * VALUES + 64 * VALUES**3)


def test_only_the_gradient_is_sparse():
    x = mx.nd.array(VALUES)
    x.attach_grad(stype="row_sparse")
    with mx.autograd.record():
        square(x, grad="row_sparse").backward()
    assert seen[1] == ["default", "default", "default", "row_sparse"]
    assert x.grad.indices.asnumpy().tolist() == [0, 2]


def test_a_huge_matrix_is_never_dense():
    x = mx.nd.sparse.csr_matrix(([4], [7], [0] + [1] * 100_000), shape=(100_000, 10**9))
    x.attach_grad()
    with mx.autograd.record():
        assert square(x).data.asnumpy().tolist() == [16]


@pytest.mark.parametrize(
    ("stype", "attrs", "output", "grad"),
    [
        ("csr", {}, "csr", "csr"),
        ("row_sparse", {}, "row_sparse", "row_sparse"),
        ("default", {"grad": "row_sparse"}, "default", "row_sparse"),
        ("default", {"output": "csr"}, "csr", "default"),
    ],
)
def test_in_an_executor(stype, attrs, output, grad):
    bound = square(mx.sym.var("x", stype=stype), mx.sym, **attrs).simple_bind(mx.cpu(), x=VALUES.shape)
    assert [bound.outputs[0].stype, bound.grad_arrays[0].stype] == [output, grad]
    for scale in (1, 2, 3):
        close(bound.forward(True, x=VALUES * scale)[0], (VALUES * scale) ** 2)
        bound.backward(mx.nd.ones(VALUES.shape))
        close(bound.grad_arrays[0], VALUES * scale * 2)
    assert seen == [[stype, output], [output, stype, output, grad]] * 3


def test_in_a_hybridized_block():
    block = Lambda(lambda F, x: square(x + x, F, output="csr") * 2)
    block.hybridize()
    for scale in (1, 2, 3):
        x = mx.nd.array(VALUES * scale)
        x.attach_grad()
        with mx.autograd.record():
            y = block(x)
        y.backward()
        assert y.stype == "csr"
        close(y, 8 * (VALUES * scale) ** 2)
        close(x.grad, 16 * VALUES * scale)


def test_an_operator_that_knows_no_storage_types_gets_dense_copies():
    with pytest.warns(mx.nd.sparse.StorageFallbackWarning):
        y = mx.nd.Custom(mx.nd.array(VALUES).tostype("csr"), op_type="dense_square")
    assert seen == [["default", "default"]]
    close(y, VALUES**2)


def test_a_wrong_answer_is_explained():
    with pytest.raises(ValueError, match=r"StoredProp.infer_storage_type must return 3 lists.*'coo'"):
        square(mx.nd.array(VALUES), output="coo")


def test_the_tape_is_freed_without_the_collector():
    x = mx.nd.array(VALUES).tostype("csr")
    x.attach_grad()
    gc.disable()
    try:
        with mx.autograd.record():
            tensor = weakref.ref(square(x)._tracked)
        assert tensor() is None
    finally:
        gc.enable()
