import copy
import pickle

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import regluon as mx
from helpers import Lambda, close, reimported, replayed, replays, sample
from regluon import autograd, gluon, nd
from regluon.gluon import nn
from regluon.ndarray.sparse import StorageFallbackWarning

modes = pytest.mark.parametrize("hybrid", [False, True])


def embedding(hybrid=False, rows=6, **options):
    layer = nn.Embedding(rows, 2, sparse_grad=True, **options)
    layer.initialize()
    layer.hybridize(hybrid)
    return layer


def backward(block, ids):
    with autograd.record():
        result = block(nd.array(ids))
    result.backward()


def rows_of(array):
    array.check_format()
    assert array.stype == "row_sparse"
    return dict(zip(array.indices.asnumpy().tolist(), array.data.asnumpy()[:, 0].tolist(), strict=True))


@modes
def test_the_gradient_has_the_rows_that_were_looked_up(hybrid):
    layer = embedding(hybrid)
    grad = layer.weight.grad()
    backward(layer, [[4, 1], [4, 0]])
    backward(layer, [[5, 3, 3]])
    assert rows_of(grad) == {3: 2, 5: 1} and replays(layer) == hybrid
    layer.weight.grad_req = "add"
    for ids in ([1, 3], [3, 4]):
        backward(layer, ids)
    assert rows_of(layer.weight.grad()) == {1: 1, 3: 2, 4: 1}
    layer.collect_params().zero_grad()
    assert rows_of(layer.weight.grad()) == {}
    with autograd.record():
        result = layer(nd.array([2])) * 0
    result.backward()
    assert rows_of(layer.weight.grad()) == {2: 0}


BODIES = {
    "twice": lambda F, x, w, look: look(x, w).square() + look(x + 1, w),
    "tied": lambda F, x, w, look: F.FullyConnected(look(x, w), w, num_hidden=6, no_bias=True),
    "computed weight": lambda F, x, w, look: look(x, w.T.T.tanh()),
    "blocked": lambda F, x, w, look: F.stop_gradient(look(x, w)),
}


@modes
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("name", BODIES)
def test_sparse_grad_changes_no_value(name, stype, hybrid):
    grads = []
    for sparse in (False, True):
        options, weight = {"input_dim": 6, "output_dim": 2, "sparse_grad": sparse}, sample(6, 2)
        block = Lambda(lambda F, x, w, o=options: BODIES[name](F, x, w, lambda *args: F.Embedding(*args, **o)))
        block.hybridize(hybrid)
        weight.attach_grad(stype=stype)
        for ids in ([0, 1], [4, 2, 4]):
            with autograd.record():
                result = block(nd.array(ids), weight)
            returned = autograd.grad(result, weight, retain_graph=True)[0]
            result.backward()
        grads.append(weight.grad)
        close(returned, weight.grad)
    close(*grads)


def _is_dense(tensor):
    return not (tensor.is_sparse or tensor.is_meta)


class Largest(TorchFunctionMode):
    """The most elements in any tensor that a call has made or written, apart from views and row-wise writes."""

    size = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.__name__ not in ("__get__", "expand", "index_copy_", "detach"):
            touched = [result, *(x for group in args if isinstance(group, (list, tuple)) for x in group)]
            if "foreach" not in function.__name__ and "fused" not in function.__name__:
                touched = touched[:1]
            self.size = max([self.size, *(x.numel() for x in touched if isinstance(x, torch.Tensor) and _is_dense(x))])
        return result


@modes
@pytest.mark.parametrize(("name", "contexts"), [("sgd", 1), ("adam", 1), ("adagrad", 2), ("groupadagrad", 1)])
def test_a_step_never_touches_the_whole_table(name, contexts, hybrid):
    net, places = nn.HybridSequential(), [mx.cpu(number) for number in range(contexts)]
    net.add(nn.Embedding(5000, 2, sparse_grad=True), nn.Dense(1))
    net.initialize(ctx=places)
    net.hybridize(hybrid)
    trainer = gluon.Trainer(net.collect_params(".*weight"), name)
    for ids in ([1, 2], [7, 4999], [3, 1]):  # the first step makes the states
        with Largest() as largest:
            with autograd.record():
                losses = [net(nd.array(ids, ctx)) for ctx in places]
            autograd.backward(losses)
            gluon.utils.clip_global_norm(net[0].weight.list_grad(), 1e-4)
            trainer.step(2)
            net.collect_params().zero_grad()
    assert 0 < largest.size < 100
    assert replays(net) >= 2 * hybrid


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_clipping_scales_the_stored_rows(dtype):
    grads = [nd.sparse.row_sparse_array(([[3, 0], [0, 0]], [1, 2]), (5, 2), dtype=dtype), nd.array([4])]
    close(gluon.utils.clip_global_norm(grads, 1), 5)
    assert rows_of(grads[0]) == pytest.approx({1: 0.6, 2: 0}, abs=1e-3)


def test_an_optimizer_without_a_lazy_update_says_so_once():
    layer = embedding()
    trainer = gluon.Trainer(layer.collect_params(), "rmsprop")
    with pytest.warns(StorageFallbackWarning, match="RMSProp has no lazy update") as caught:
        for ids in ([0], [1]):
            backward(layer, ids)
            trainer.step(1)
    assert len(caught) == 1


@pytest.mark.parametrize("name", ["sgd", "adam", "adagrad", "lars"])
def test_an_empty_gradient_changes_nothing(name):
    weight = sample(3, 2)
    mx.optimizer.get_updater(mx.optimizer.create(name, wd=0.5))(0, nd.sparse.zeros("row_sparse", (3, 2)), weight)
    close(weight, sample(3, 2), 0)


def test_a_compiled_prediction_sees_a_lazy_update():
    block = Lambda(lambda F, x: F.take(block.table.weight.data() * 2, x), table=embedding())
    block.hybridize()
    trainer, ids = gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 1}), nd.array([1, 2])
    before = [block(ids) for _ in range(2)][-1]
    backward(block.table, [1])
    trainer.step(1)
    close(replayed(block, ids) - before, [[-2, -2], [0, 0]])


def test_a_row_sparse_parameter_hands_out_rows_and_learns_through_them():
    param = gluon.Parameter("w", shape=(4, 2), stype="row_sparse", grad_stype="row_sparse")
    param.initialize("ones")
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1, "wd": 0.5})
    x = nd.sparse.csr_matrix([[0, 2, 0, 0], [0, 1, 0, 1]])
    with autograd.record():
        rows = param.row_sparse_data(x.indices)
        result = nd.dot(x, rows)
    result.backward()
    trainer.step(1)
    assert rows_of(rows) == {1: 1, 3: 1}
    assert rows_of(param.list_row_sparse_data(nd.arange(4))[0]) == {0: 1, 1: -2.5, 2: 1, 3: -0.5}
    with pytest.raises(mx.MXNetError, match="row 4 is out of range"):
        param.row_sparse_data(nd.array([4]))
    param.set_data(nd.sparse.row_sparse_array(([[5, 5]], [2]), (4, 2)))
    close(param.data()[:, 0], [0, 0, 5, 0])


def test_a_sparse_embedding_is_saved_copied_cast_and_exported(tmp_path):
    layer, other, ids = gluon.contrib.nn.SparseEmbedding(6, 2), gluon.contrib.nn.SparseEmbedding(6, 2), nd.array([3, 0])
    layer.initialize()
    layer.hybridize()
    expected = layer(ids)
    layer.save_parameters(tmp_path / "table.params")
    assert nd.load(tmp_path / "table.params")["weight"].stype == "row_sparse"
    other.load_parameters(tmp_path / "table.params")
    other.cast("float64")
    other.collect_params().reset_ctx(mx.cpu())
    for twin in (other, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        close(twin(ids), expected)
        backward(twin, [1])
        assert rows_of(twin.weight.grad()) == {1: 1}
    close(reimported(layer, tmp_path)(ids), expected)


def test_the_store_pulls_sparse_arrays_only_when_asked():
    store, out = mx.kv.create(), nd.sparse.zeros("row_sparse", (3, 1))
    store.init(["a", "b"], [nd.array([[1], [2], [3]]), nd.array([[4], [0], [6]]).tostype("row_sparse")])
    with pytest.warns(UserWarning, match="row_sparse_pull"):
        store.pull("b", out)
    assert rows_of(out) == {}
    store.pull("b", out, ignore_sparse=False)
    assert rows_of(out) == {0: 4, 2: 6}
    outs = [[out.copy(), out.copy()], out]
    store.row_sparse_pull(["a", "b"], outs, row_ids=[nd.array([2]), nd.array([1, 0])])
    assert list(map(rows_of, [*outs[0], out])) == [{2: 3}, {2: 3}, {0: 4, 1: 0}]
    for ids, words in ((None, "row_ids must be"), (nd.array([3]), "row 3 is out of range")):
        with pytest.raises(mx.MXNetError, match=words):
            store.row_sparse_pull("a", out, row_ids=ids)


@pytest.mark.parametrize("contexts", [1, 2])
def test_module_fits_a_linear_model_on_csr_batches_without_converting_them(contexts, tmp_path):
    width, random = 20000, np.random.RandomState(0)
    columns = random.randint(0, 10, 64) * 1999
    data = nd.sparse.csr_matrix((np.ones(64, "float32"), columns, np.arange(65)), (64, width))
    x, w = mx.sym.var("data", stype="csr"), mx.sym.var("weight", stype="row_sparse", shape=(width, 2))
    graph = mx.sym.SoftmaxOutput(mx.sym.sparse.dot(x, w), name="softmax")
    module = mx.mod.Module(graph, context=[mx.cpu(number) for number in range(contexts)])
    batches = mx.io.NDArrayIter(data, columns % 2, 24, shuffle=True)
    with Largest() as largest:
        module.fit(batches, num_epoch=3, optimizer="adam", optimizer_params={"learning_rate": 0.1})
    assert largest.size <= width * 2
    module.save_checkpoint(str(tmp_path / "linear"), 1, save_optimizer_states=True)
    graph, args, _ = mx.model.load_checkpoint(str(tmp_path / "linear"), 1)
    again = mx.mod.Module(graph)
    again.bind(batches.provide_data, batches.provide_label, for_training=False)
    again.set_params({"weight": args["weight"].tostype("row_sparse")}, {})
    assert again.score(batches, "acc") == [("accuracy", 1)]
    again.forward(mx.io.DataBatch([data[:5]]))
    close(again.get_outputs()[0].argmax(1), columns[:5] % 2)


def test_an_executor_gives_an_embedding_a_row_sparse_gradient_and_stays_compiled():
    graph = mx.sym.Embedding(mx.sym.var("data"), input_dim=6, output_dim=2, sparse_grad=True, name="table")
    executor = graph.simple_bind(mx.cpu(), {"table_weight": "write"}, data=(2,))
    for ids in ([0, 1], [4, 4]):
        executor.forward(True, data=nd.array(ids))
        executor.backward(nd.ones((2, 2)))
    assert rows_of(executor.grad_dict["table_weight"]) == {4: 2} and replays(executor) == 1
    assert (
        graph.simple_bind(mx.cpu(), stype_dict={"table_weight": "row_sparse"}, data=(2,)).arg_arrays[1].stype
        == "row_sparse"
    )


def test_a_block_that_has_only_seen_sparse_input_exports(tmp_path):
    class Linear(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(3, 2), grad_stype="row_sparse")

        def hybrid_forward(self, F, x, weight):
            return F.sparse.dot(x, weight)

    net, x = Linear(), mx.nd.array([[0, 2, 0], [1, 0, 0]]).tostype("csr")
    net.initialize()
    net.hybridize()
    expected = net(x).asnumpy()
    graph, weights = net.export(tmp_path / "model")
    np.testing.assert_allclose(mx.gluon.SymbolBlock.imports(graph, ["data"], weights)(x).asnumpy(), expected)
    assert "computes with a sparse array" in net.explain()
