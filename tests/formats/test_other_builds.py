"""Files of MXNet 2.0, of the earliest releases, and of vendors and forks."""

import io
import json
import zipfile

import numpy as np
import pytest

import regluon as mx
from formats import mxnet2_exports
from formats.test_graphs import loaded, node
from helpers import close, replayed, sample
from regluon import gluon, nd, sym

CASES = mxnet2_exports.recorded()


@pytest.mark.parametrize("formula", [formula for formula in CASES if "logaddexp" not in formula])
def test_an_export_of_mxnet_2_gives_its_answer(formula, tmp_path):
    case, data = CASES[formula], nd.array(mxnet2_exports.DATA)
    (tmp_path / "graph").write_text(json.dumps(case["graph"]))
    (tmp_path / "weights").write_bytes(bytes.fromhex(case["weights"] or ""))
    sym.load(tmp_path / "graph").save(tmp_path / "again")
    dtype, shape, values = case["answer"]
    for graph in ("graph", "again"):
        net = gluon.SymbolBlock.imports(tmp_path / graph, "data", case["weights"] and tmp_path / "weights")
        net(data + 1)
        answer = net(data).asnumpy()
        assert (answer.dtype.name, list(answer.shape)) == (dtype, shape)
        np.testing.assert_allclose(answer.ravel().astype(float), values, rtol=1e-4, atol=1e-5)


def test_an_operator_that_only_mxnet_2_had_is_called_that():
    with pytest.raises(NotImplementedError, match="_npi_logaddexp.*MXNet 2.0"):
        sym.load_json(json.dumps(CASES["np.logaddexp(x, m)"]["graph"]))


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_archives_load(save):
    arrays = {
        "arg:fortran": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "big_endian": np.arange(3, dtype=">i4"),
        "scalar": np.float16(2),
        "empty": np.zeros((0, 2), "float32"),
        "a/b": np.array([True, False]),
    }
    found = nd.load_frombuffer(saved(save, **arrays))
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name].asnumpy(), array.astype(array.dtype.name), strict=True)
    close(nd.load_frombuffer(saved(np.save, np.float32([1, 2])))[0], [1, 2])


def test_sparse_arrays_in_an_archive():
    parts = {"data": [1.0, 2.0], "indptr": [0, 1, 2], "indices": [1, 0], "shape": [2, 2], "format": "csr"}
    matrix = nd.load_frombuffer(saved(np.savez, **{f"m/{key}": part for key, part in parts.items()}))["m"]
    assert matrix.stype == "csr" and matrix.asnumpy().tolist() == [[0, 1], [2, 0]]
    with pytest.raises(mx.MXNetError, match="index 7 is out of range"):
        nd.load_frombuffer(saved(np.savez, **{f"m/{key}": x for key, x in (parts | {"indices": [1, 7]}).items()}))


def test_objects_are_not_unpickled_and_claims_are_not_believed():
    with pytest.raises(mx.MXNetError, match="'a' in The buffer has elements of type object"):
        nd.load_frombuffer(saved(np.savez, a=np.array([print])))
    claim = saved(np.save, np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.npy", claim)
    for content in (claim, buffer.getvalue()):
        with pytest.raises(mx.MXNetError, match="length does not suit"):
            nd.load_frombuffer(content)


def test_cudnn_batch_norm_keeps_an_inverse_deviation(tmp_path):
    inputs = [node("null", name) for name in ("data", "bn_gamma", "bn_beta")]
    graph = loaded(*inputs, node("CuDNNBatchNorm", "bn", 0, 1, 2, param={"fix_gamma": "False"}))
    states = {"bn_moving_mean": nd.array([1, 2]), "bn_moving_inv_var": nd.array([0.25, 20])}
    assert graph.list_auxiliary_states() == list(states)
    mx.model.save_checkpoint(tmp_path / "net", 0, graph, {"bn_gamma": nd.array([2, 3]), "bn_beta": nd.ones(2)}, states)
    module, x = mx.mod.Module.load(tmp_path / "net", 0, label_names=None), sample(3, 2)
    module.bind([("data", x.shape)], for_training=False)
    expected = (x.asnumpy() - [1, 2]) * [0.25, 20] * [2, 3] + 1
    close(module.predict(x), expected, 1e-4)
    net = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    net(x + 1)
    close(replayed(net, x), expected, 1e-4)


def test_early_spellings_and_hints_for_kernels():
    hints = {"type": "channel", "cudnn_algo_fwd": "1", "workspace": "5"}
    x = sample(2, 3, 2)
    graph = loaded(node("null", "x"), node("SoftmaxActivation", "p", 0, param=hints))
    close(graph.eval(x=x)[0], x.softmax(axis=1))


def test_a_name_must_be_text():
    with pytest.raises(mx.MXNetError, match="name of node 0 is not Unicode"):
        loaded(node("null", "x\ud800"))


def test_a_forks_attribute_is_not_dropped():
    with pytest.raises(mx.MXNetError, match="Activation has no attribute 'bits'.*fork"):
        loaded(node("null", "x"), node("Activation", "a", 0, attrs={"act_type": "relu", "bits": "1"}))
