"""Executors and Modules keep the storage types that MXNet gave to outputs and gradients."""

import json

import numpy as np
import pytest

import regluon as mx
from helpers import close
from sparse import graphs

pytestmark = pytest.mark.filterwarnings("ignore::regluon.ndarray.sparse.StorageFallbackWarning")
GOLDEN = json.loads(graphs.GOLDEN.read_text())
VALUES = np.float32([[0, 2], [0, 0], [3, 0], [0, 0]])


@pytest.mark.parametrize("graph", [*graphs.ONE, *graphs.TWO])
def test_storage_types_are_mxnets(graph):
    names = [name for name in GOLDEN if name.partition(": ")[0] == graph]
    assert names
    for name in names:
        stypes, sums = graphs.observe(mx, *graphs.CASES[name])
        assert stypes == GOLDEN[name][0], name
        close(sums, GOLDEN[name][1], 1e-3)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_each_pass_refills_the_same_sparse_output(stype):
    x = mx.nd.array(VALUES).tostype(stype)
    bound = (mx.sym.var("x") * 2).bind(mx.cpu(), {"x": x})
    (output,) = bound.outputs
    for values in (VALUES, VALUES[::-1], 0 * VALUES, VALUES + 1):
        assert bound.forward(x=mx.nd.array(values).tostype(stype))[0] is output
        assert output.stype == stype and output.data.size == x.data.size
        close(output, values * 2)


def test_a_huge_output_is_never_dense():
    x = mx.nd.sparse.csr_matrix(([4], [7], [0] + [1] * 100_000), shape=(100_000, 10**9))
    (y,) = mx.sym.sqrt(mx.sym.var("x")).bind(mx.cpu(), {"x": x}).forward()
    assert y.data.asnumpy().tolist() == [2] and y.indices.asnumpy().tolist() == [7]


def test_cast_storage_in_a_graph(tmp_path):
    x = mx.sym.var("data")
    graph = mx.sym.cast_storage(x + 0.5 * x, "csr") * 2
    block = mx.gluon.SymbolBlock(graph, x)
    bound = graph.simple_bind(mx.cpu(), data=VALUES.shape)
    for scale in (1, 2, 3):
        data = mx.nd.array(VALUES * scale)
        for y in (graph.eval(data=data)[0], block(data), bound.forward(data=data)[0]):
            assert y.stype == "csr"
            close(y, VALUES * scale * 3)
    close(mx.gluon.SymbolBlock.imports(block.export(tmp_path / "net")[0], "data")(data), VALUES * 9)


@pytest.mark.parametrize("contexts", [1, 2])
def test_module_keeps_outputs_and_gradients_sparse(contexts):
    graph = mx.sym.square(mx.sym.var("data", stype="csr"))
    module = mx.mod.Module(graph, label_names=None, context=[mx.cpu(n) for n in range(contexts)])
    module.bind([("data", VALUES.shape)], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([mx.nd.array(VALUES).tostype("csr")]))
    module.backward([mx.nd.ones(VALUES.shape)])
    (output,), (grad,) = module.get_outputs(), module.get_input_grads()
    assert output.stype == grad.stype == "csr"
    close(output, VALUES**2)
    close(grad, VALUES * 2)
    close(module.predict(mx.io.NDArrayIter(mx.nd.array(VALUES).tostype("csr"), batch_size=4)), VALUES**2)
