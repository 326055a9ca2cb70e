import json
import os
import struct
from pathlib import Path

import pytest

import regluon as mx
from formats import write_fixtures
from helpers import close, replayed
from regluon import nd

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "regluon-0.1.0"])
def test_stored_models_open(writer):
    stem, x = FIXTURES / writer, write_fixtures.images(mx)
    (expected,) = nd.load(f"{stem}.expected")
    imported = mx.gluon.SymbolBlock.imports(f"{stem}-symbol.json", "data", f"{stem}-0000.params")
    imported(x * 0)
    close(replayed(imported, x), expected)
    rebuilt = write_fixtures.network(mx)
    rebuilt.load_parameters(f"{stem}.params")
    close(rebuilt(x), expected)


def test_arrays_are_written_byte_for_byte_as_mxnet_wrote_them(tmp_path):
    nd.save(tmp_path / "ours", nd.load(FIXTURES / "mxnet-1.9.1.arrays"))
    nd.save(tmp_path / "fresh", write_fixtures.arrays(mx))
    theirs = (FIXTURES / "mxnet-1.9.1.arrays").read_bytes()
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "fresh").read_bytes() == theirs


def test_an_export_has_mxnets_nodes_and_names(tmp_path):
    net = write_fixtures.network(mx)
    net.initialize()
    net.hybridize()
    net(write_fixtures.images(mx))
    ours = net.export(tmp_path / "net")
    theirs = FIXTURES / "mxnet-1.9.1-symbol.json", FIXTURES / "mxnet-1.9.1-0000.params"
    assert len({str(mx.sym.load(graph).get_internals().list_outputs()) for graph, _ in (ours, theirs)}) == 1
    assert nd.load(ours[1]).keys() == nd.load(theirs[1]).keys()


def test_empty_scalar_and_bfloat16_arrays_come_back(tmp_path):
    nd.save(tmp_path / "odd", [nd.array([]), nd.array(3), nd.ones(2, dtype="bfloat16")])
    empty, scalar, narrow = nd.load_frombuffer((tmp_path / "odd").read_bytes())
    assert (empty.shape, scalar.shape, scalar.asscalar(), narrow.astype("float32").sum().asscalar()) == ((0,), (), 3, 2)


@pytest.mark.parametrize("header", [struct.pack("<II", 1, 2), struct.pack("<Iiq", 0xF993FAC8, 1, 2)])
def test_older_record_versions_are_read(header):
    record = header + struct.pack("<iiiff", 2, 0, 0, 1.5, 2.5)
    close(nd.load_frombuffer(struct.pack("<QQQ", 0x112, 0, 1) + record + bytes(8))[0], [1.5, 2.5])


def test_loaded_parameters_have_memory_of_their_own(tmp_path):
    nd.save(tmp_path / "weights", {"weight": nd.ones((300, 300))})
    first, second = (mx.gluon.nn.Dense(300, use_bias=False) for _ in range(2))
    for net in (first, second):
        net.load_parameters(tmp_path / "weights", ctx=[mx.cpu(0), mx.cpu(1)])
    with mx.autograd.record():
        first(nd.ones((1, 300))).backward()
    first.weight.data(mx.cpu(0))[:] = 5
    assert [x.max() for net in (first, second) for x in net.weight.list_data()] == [5, 1, 1, 1]
    assert [x.max() for net in (first, second) for x in net.weight.list_grad()] == [1, 0, 0, 0]


def test_large_arrays_are_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 3)
    arrays = [nd.arange(2_000_003), nd.ones(2), -nd.arange(1_100_000)]
    nd.save(tmp_path / "large", arrays)
    for loaded, saved in zip(nd.load(tmp_path / "large"), arrays, strict=True):
        close(loaded, saved, 0)


def test_a_file_cut_anywhere_is_refused_by_name(tmp_path):
    whole = (FIXTURES / "mxnet-1.9.1.arrays").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut.params").write_bytes(whole[:size])
        with pytest.raises(mx.MXNetError, match="cut.params"):
            nd.load(tmp_path / "cut.params")


@pytest.mark.parametrize("load", [nd.load, mx.sym.load])
@pytest.mark.parametrize(
    "content, cause",
    [(b"", "empty"), (b"version https://git-lfs.github.com/spec/v1\n", "LFS"), (b"<!DOCTYPE html>", "web page")],
)
def test_a_foreign_file_is_named_for_what_it_is(load, content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=cause):
        load(tmp_path / "model")
    with pytest.raises(OSError, match="absent"):
        load(tmp_path / "absent")


@pytest.mark.parametrize(
    "node, cause",
    [
        ({"op": "Relu", "inputs": [[0, 0, 0]]}, "'Relu'.*from a fork"),
        ({"op": "relu", "inputs": [[1, 0, 0]]}, "cycle through node 'layer'"),
        ({"op": "relu", "inputs": [[0, 3, 0]]}, "no output 3"),
        ({"op": "getitem", "inputs": [[0, 0, 0]], "attrs": {"key": "0"}}, "no operator 'getitem'"),
        ({"op": "Reshape", "inputs": [[0, 0, 0]], "attrs": {"shape": "(len('ab'), 3)"}}, "tuple of integers"),
    ],
)
def test_a_damaged_graph_is_refused(node, cause):
    nodes = [{"op": "null", "name": "data", "inputs": []}, {"name": "layer", **node}]
    with pytest.raises(mx.MXNetError, match=cause):
        mx.sym.load_json(json.dumps({"nodes": nodes, "heads": [[1, 0, 0]]}))


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    nd.save(path := tmp_path / "weights", nd.ones(2))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(mx.MXNetError, match="No space left"):
        nd.save(path, nd.zeros(2))
    close(nd.load(path)[0], [1, 1])
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_with_fewer_names_than_arrays_is_refused(tmp_path):
    nd.save(path := tmp_path / "arrays", [nd.ones(1), nd.ones(2)])
    path.write_bytes(path.read_bytes()[:-8] + struct.pack("<QQ", 1, 1) + b"a")
    with pytest.raises(mx.MXNetError, match="2 arrays and 1 names"):
        nd.load(path)
