import contextlib
import struct
import sys

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import autograd, nd
from regluon.ndarray.sparse import StorageFallbackWarning, csr_matrix, row_sparse_array
from sparse.cases import HERE, A, B

both = pytest.mark.parametrize("stype", ["csr", "row_sparse"])


def stored(stype, values=A):
    return nd.array(values).tostype(stype)


def test_constructors_work_out_shapes_and_types():
    for array, shape, dtype in [
        (csr_matrix(([1, 2], [0, 3], [0, 1, 2])), (2, 4), "float32"),
        (csr_matrix((np.array([1, 2]), nd.array([0, 1]), [0, 1, 2])), (2, 2), "int64"),
        (csr_matrix(([1, 2], ([0, 2], [1, 1]))), (3, 2), "int64"),
        (csr_matrix(([], [], [0, 0]), shape=(1, 5)), (1, 5), "float32"),
        (csr_matrix((2, 3), dtype="int32"), (2, 3), "int32"),
        (csr_matrix([[1, 0]]), (1, 2), "float32"),
        (csr_matrix(A.astype("float64")), (4, 3), "float64"),
        (row_sparse_array(([[1, 2]], [3])), (4, 2), "float32"),
        (row_sparse_array(([], []), shape=(2, 3)), (2, 3), "float32"),
        (row_sparse_array((2, 3, 4)), (2, 3, 4), "float32"),
        (row_sparse_array(nd.ones(3), dtype="float16"), (3,), "float16"),
        (nd.empty((2, 3), stype="csr"), (2, 3), "float32"),
        (nd.sparse.empty("row_sparse", (0, 3), dtype="int64"), (0, 3), "int64"),
    ]:
        array.check_format()
        assert (array.asnumpy().shape, array.shape, np.dtype(array.dtype).name) == (shape, shape, dtype)
    assert repr(csr_matrix(A, ctx=mx.cpu(1))) == "\n<CSRNDArray 4x3 @cpu(1)>"


def test_storage_is_really_sparse(tmp_path):
    huge = 1 << 40
    x = csr_matrix(([1, 2, 3], [5, huge - 1, 5], [0, 2, 2, 3]), shape=(3, huge))
    w = row_sparse_array(([[1, 2], [3, 4]], [5, huge - 1]), shape=(huge, 2))
    nd.save(tmp_path / "huge", [(x + x * x).sqrt()[::-1].astype("float64"), w.retain(nd.array([5, 6])) - w])
    again, rest = nd.load(tmp_path / "huge")
    close(again.sum(1), [12**0.5, 0, 2**0.5 + 6**0.5])
    assert rest.indices.asnumpy().tolist() == [5, 6, huge - 1]
    close(nd.dot(x, nd.ones((3, 1)), transpose_a=True).data, [[4], [2]])
    w.attach_grad()
    for _ in range(2):
        with autograd.record():
            y = nd.dot(x, w)
        y.backward()
    close(y, [[7, 10], [0, 0], [3, 6]])
    close(w.grad.data, [[4, 4], [2, 2]])
    assert (x.size, x.shape_array().asnumpy().tolist()) == (3 * huge, [3, huge])


@both
def test_assignment_keeps_the_storage_and_reaches_aliases(stype):
    x = stored(stype)
    alias = x.detach()
    for value in (B, nd.array(A), stored("csr", B), stored("row_sparse").astype("float64"), 2, 0, [1, 0, 2]):
        x[:] = value
        assert (x.stype, x.dtype) == (stype, np.float32)
        close(alias, np.broadcast_to(np.asarray(value), A.shape))
    x[:] = 0
    assert x.data.size == 0
    with pytest.warns(StorageFallbackWarning):
        x[1:3, 0] = 5
    close(x.sum(0), [10, 0, 0])
    nd.ones(A.shape, out=x)
    x.data[:] = 9
    x.tostype("default")[:] = 9
    close(x, np.ones_like(A))
    nd.zeros(A.shape, stype=stype, out=x)
    close(alias.copyto(nd.ones(A.shape)), A * 0)


@both
def test_an_operator_without_a_sparse_form_warns_once(stype, monkeypatch):
    with pytest.warns(StorageFallbackWarning, match=f"softmax has no sparse form .*{stype}") as caught:
        results = [nd.softmax(stored(stype)) for _ in range(3)]
    assert [warning.filename for warning in caught] == [__file__]
    assert results[-1].stype == "default"
    close(results[-1], nd.softmax(nd.array(A)))
    monkeypatch.setenv("MXNET_STORAGE_FALLBACK_LOG_VERBOSE", "0")
    close(stored(stype) + 1, A + 1)


def test_a_dense_layer_takes_csr_without_converting_it():
    layer, results = mx.gluon.nn.Dense(2), []
    layer.initialize()
    for x in (stored("csr"), nd.array(A)):
        with autograd.record():
            y = layer(x)
        y.backward(sample(4, 2))
        results.append([y, layer.weight.grad().copy(), layer.bias.grad().copy()])
    for found, expected in zip(*results, strict=True):
        close(found, expected)
    close(nd.dot(stored("csr"), nd.array([1, 2, 3])), A @ [1, 2, 3])


@both
def test_a_hybridized_block_takes_sparse_arrays(stype):
    block = hybridized(lambda F, x: block.top((x * 2).sum(1, keepdims=True)), top=mx.gluon.nn.Dense(2))
    for _ in range(2):
        block(nd.array(A))
    for values in (A, B, A[:3]):
        close(block(stored(stype, values)), replayed(block, nd.array(values)))


def test_a_hybridized_block_that_makes_or_keeps_a_sparse_array_stays_right():
    kept = stored("csr")
    for body in (lambda F, x: x.tostype("csr") * 2, lambda F, x: F.dot(kept, x[:3]), lambda F, x: x * kept.data.sum()):
        block = hybridized(body)
        block(nd.array(A))
        kept[:] = kept * 2
        found, expected = block(nd.array(B)), body(nd, nd.array(B))
        assert found.stype == expected.stype and "computes with a sparse array" in block.explain()
        close(found, expected)


def test_gradients_pass_through_conversions_and_selections():
    x = sample(4, 3)
    x.attach_grad()
    with autograd.record():
        rows = x.tostype("row_sparse").retain(nd.array([1, 2]))
        y = rows.tostype("csr")[1:].astype("float64").tostype("default") * 3
    y.backward()
    close(x.grad, np.repeat([[0], [3], [3], [0]], 3, 1))
    with autograd.record(), pytest.raises(mx.MXNetError, match="Inplace"):
        rows = x.tostype("row_sparse")
        rows *= nd.ones(1)


def test_the_sparse_operators_take_dense_arrays_and_symbols():
    x, ids = mx.sym.var("x"), mx.sym.var("ids")
    graph = mx.sym.Group(
        [mx.sym.sparse.retain(x, ids), mx.sym.contrib.getnnz(x, axis=1), mx.sym.cast_storage(x, "csr")]
    )
    graph = mx.sym.load_json(graph.tojson())
    assert graph.infer_shape(x=(4, 3), ids=(1,))[1] == [(4, 3), (4,), (4, 3)]
    assert graph.infer_type(x="float32", ids="float32")[1] == [np.float32, np.int64, np.float32]
    executor = graph.bind(mx.cpu(), {"x": nd.array(A), "ids": nd.array([2])})
    for found, expected in zip(executor.forward(), [A * [[0], [0], [1], [0]], [1, 0, 2, 0], A], strict=True):
        close(found, expected)


MISTAKES = [
    (lambda: nd.zeros((2, 2), stype="row_spares"), "Did you mean 'row_sparse'"),
    (lambda: nd.ones(3).tostype("csr"), "two axes"),
    (lambda: nd.sparse.zeros("csr", (2, -1)), "negative"),
    (lambda: nd.sparse.array(A), "csr_matrix"),
    (lambda: nd.sparse.CSRNDArray(A), "csr_matrix"),
    (lambda: csr_matrix(A, shape=(3, 4)), r"shape is \(3, 4\), but"),
    (lambda: csr_matrix(([1], [0])), "takes the tuples"),
    (lambda: csr_matrix(([], [], [0, 0])), "Pass shape="),
    (lambda: csr_matrix(([1], ([0], [3])), shape=(2, 3)), r"\(0, 3\) lies outside"),
    (lambda: csr_matrix(([1, 2], [1, 0], [0, 2])).check_format(), "must ascend"),
    (lambda: csr_matrix(([1], [3], [0, 1]), shape=(1, 3)).asnumpy(), "index 3 is out of range for 3 columns"),
    (lambda: nd.dot(csr_matrix(([1], [-1], [0, 1]), shape=(1, 3)), nd.ones((3, 1))), "index -1 is out of range"),
    (lambda: csr_matrix(([1], [0], [0, 2, 1]), shape=(2, 3)) * 2, "indptr must rise"),
    (lambda: csr_matrix(([1], [0], [0, 1]), shape=(2, 3)).check_format(False), "indptr must have 3 elements"),
    (lambda: row_sparse_array(([[1, 2]], [0, 1])).check_format(False), r"data must have shape \(2, 2\)"),
    (lambda: stored("csr")[4], "Index 4 is out of range for 4 rows"),
    (lambda: stored("row_sparse").retain(nd.array([4])), "row 4 is out of range"),
    (lambda: nd.dot(stored("csr"), nd.ones((4, 2))), "lhs's has size 3 and rhs's 4"),
    (lambda: nd.elemwise_add(stored("csr"), stored("csr")[1:]), "same shape"),
    (lambda: stored("csr") * stored("csr").astype("int32"), "share a dtype"),
    (lambda: nd.concat(stored("csr"), stored("csr", A.T), dim=0), "equally many columns"),
    (lambda: stored("csr").sum(2), "out of range"),
    (lambda: nd.ones((2, 2)).copyto(stored("csr")), "cannot write"),
    (lambda: stored("csr").to_dlpack_for_write(), "tostype"),
    (lambda: nd.to_dlpack_for_write(stored("csr")), "tostype"),
    (lambda: nd.sparse.zeros("row_sparse", (1 << 50, 8)).asnumpy(), "not enough memory"),
    (lambda: nd.sparse.zeros("csr", (1 << 50, 8)), "GiB|memory"),
]


@pytest.mark.parametrize(("mistake", "words"), MISTAKES, ids=[words for _, words in MISTAKES])
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(mx.MXNetError, match=words):
        mistake()


def test_scipy_is_needed_only_for_asscipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(mx.MXNetError, match=r"asscipy needs .*scipy.*regluon\[sparse\]"):
        csr_matrix(([1], ([0], [0]))).asscipy()


def test_a_damaged_file_is_refused_or_holds_valid_arrays():
    content, refused = (HERE / "from_mxnet.params").read_bytes(), 0
    for at in range(24, len(content) - 4, 4):
        for number in (-1, 0, 3, 1 << 30):
            try:
                arrays = nd.load_frombuffer(content[:at] + struct.pack("<i", number) + content[at + 4 :])
            except mx.MXNetError as error:
                assert "not a valid .params file" in str(error)
                refused += 1
                continue
            for array in arrays.values() if isinstance(arrays, dict) else arrays:
                if array.stype != "default":
                    array.check_format()
    assert refused > 300


@both
def test_the_test_helpers_make_sparse_arrays(stype):
    np.random.seed(0)
    tools = mx.test_utils
    array, parts = tools.rand_sparse_ndarray((40, 5), stype, 0.5, "float64")
    array.check_format()
    assert (array.stype, array.dtype) == (stype, np.float64) and 0.3 < (array.asnumpy() > 0).mean() < 0.7
    close(parts[0 if stype == "row_sparse" else 2], array.data)
    assert not tools.create_sparse_array_zd((3, 2), stype, 0).asnumpy().any()
    close(tools.create_sparse_array((3, 9), stype, 2, density=1, shuffle_csr_indices=True), np.full((3, 9), 2))
    lengths = nd.contrib.getnnz(tools.rand_ndarray((4, 8), "csr", 0.375, distribution="powerlaw"), axis=1)
    assert lengths.asnumpy().tolist() == [2, 4, 5, 1]
    tools.compare_optimizer(mx.optimizer.Adam(), mx.optimizer.Adam(), (9, 2), "float32", g_stype="row_sparse")
    graph, location = mx.sym.dot(mx.sym.var("x"), mx.sym.var("w")), {"x": stored(stype), "w": sample(3, 2)}
    with pytest.warns(StorageFallbackWarning) if stype != "csr" else contextlib.nullcontext():
        tools.check_numeric_gradient(graph, location, atol=1e-2, grad_stype_dict={"w": stype})
        expected = {"w": A.T @ np.ones((4, 2))}
        grads = tools.check_symbolic_backward(graph, location, [np.ones((4, 2))], expected, grad_stypes={"w": stype})
    assert grads["w"].stype == stype
