"""Checks that need the alias, which changes a whole process. test_pickles.py runs them in one of its own."""

import copy
import lzma
import pathlib
import pickle
import struct

import mxnet as mx
import pytest

from helpers import close, replayed, sample
from pickles import archive

with lzma.open(pathlib.Path(__file__).with_name("fixtures") / "mxnet-1.9.1.xz") as file:
    ENTRIES = pickle.load(file)


def loaded(name):
    return pickle.loads(ENTRIES[name][0][0])


class Written:
    """Pickles as the object that MXNet would have written with this state."""

    def __init__(self, kind, state, *args):
        self.reduced = (kind, args, state) if args else (object.__new__, (kind,), state)

    def __reduce__(self):
        return self.reduced


def reloaded(written):
    return pickle.loads(pickle.dumps(written))


def array_on(kind, number, *values):
    header = struct.pack("<Iiiqiii", 0xF993FAC9, 0, 1, len(values), kind, number, 0)
    return Written(mx.nd.NDArray, {"handle": bytearray(header + struct.pack(f"<{len(values)}f", *values))}, None)


def test_each_object_behaves_as_it_did_in_mxnet():
    assert len(ENTRIES) > 150
    assert archive.failures(ENTRIES) == {}


def test_a_loaded_network_is_compiled_like_a_new_one():
    net = loaded("layers: HybridSequential")
    x = sample(3, 4, 5, 4, seed=1)
    expected = net(x)
    net.hybridize()
    net(sample(2, 4, 5, 4))
    close(replayed(net, x), expected)
    assert net._shortcuts() is not None


def test_a_hybridized_model_stays_hybridized():
    net = loaded("hybridized model")
    net(sample(2, 3))
    close(replayed(net, x := sample(4, 3, seed=1)), loaded("deferred model")(x))


def test_what_was_on_absent_gpus_comes_to_the_cpu():
    assert reloaded(array_on(2, 90, 1, 2)).context == mx.cpu()
    state = vars(mx.gluon.Parameter("p", shape=(2,))) | {"_ctx_list": [mx.gpu(90), mx.gpu(91)]}
    state |= {"_data": [array_on(2, 90, 1, 2), array_on(2, 91, 1, 2)], "_grad": [array_on(2, 90, 3, 4)] * 2}
    del state["_arrays"]
    param = reloaded(Written(mx.gluon.Parameter, state))
    assert param.list_ctx() == [mx.cpu()]
    close([param.data().asnumpy(), param.grad().asnumpy()], [[1, 2], [3, 4]])


@pytest.mark.skipif(not mx.context.num_gpus(), reason="there is no GPU")
def test_what_was_on_a_gpu_returns_to_it():
    array = reloaded(array_on(2, 0, 1, 2))
    assert array.context == mx.gpu(0)
    close(array + mx.nd.ones(2, mx.gpu(0)), [2, 3])


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (Written(mx.nd.NDArray, {"handle": array_on(1, 0, 1, 2).reduced[2]["handle"][:-1]}, None), "cut short"),
        (Written(mx.nd.NDArray, {"handle": array_on(1, 0, 1).reduced[2]["handle"] + b"1"}, None), "bytes follow"),
        (Written(mx.nd.sparse.CSRNDArray, array_on(1, 0, 1).reduced[2], None), "those of a default array"),
        (Written(mx.sym.Symbol, {"handle": "{"}, None), "JSON"),
        (Written(mx.gluon.nn.Dense, {"_empty_prefix": False}), "Dense that MXNet pickled: it lacks '_prefix'"),
        (Written(mx.mod.SequentialModule, {"_total_exec_bytes": 0}), "only Module loads"),
    ],
)
def test_what_cannot_be_loaded_is_explained(written, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        reloaded(written)


def test_a_sparse_array_that_was_pickled_before_it_was_computed():
    """MXNet then wrote that it had no values, and all of them after that."""
    shapes = struct.pack("<Ii" + "iq" + "iqq", 0xF993FAC9, 2, 1, 0, 2, 1, 3)
    layouts = struct.pack("<iii" + "iiq" * 2, 1, 0, 0, 6, 1, 2, 6, 1, 1)
    record = shapes + layouts + struct.pack("<fqqq", 5, 0, 1, 2)
    close(reloaded(Written(mx.nd.sparse.CSRNDArray, {"handle": record}, None)), [[0, 0, 5]])


def test_a_record_writer_leaves_its_file_alone(tmp_path):
    (path := tmp_path / "kept.rec").write_bytes(b"records")
    writer = reloaded(Written(mx.recordio.MXRecordIO, {"uri": str(path), "flag": "w", "is_open": True}))
    assert not writer.is_open and path.read_bytes() == b"records"


class Restores:
    def __setstate__(self, state):
        vars(self).update(state, restored=True)


class Mixed(mx.gluon.Block, Restores):
    pass


class Slotted(mx.gluon.Block):
    __slots__ = ("extra",)


def test_classes_of_users_are_restored_as_without_the_alias():
    slotted = Slotted()
    slotted.extra = 3
    assert copy.deepcopy(Mixed()).restored and reloaded(slotted).extra == 3


def test_objects_pickle_again(tmp_path_factory):
    """test_pickles.py then reads these in a process without the alias."""
    entries = {}
    for name, (pickles, files, expected) in ENTRIES.items():
        if not files:
            with archive.surroundings(archive.CASES[name]):
                entries[name] = [pickle.dumps(pickle.loads(pickles[0]))], files, expected
    assert len(entries) > 150
    (tmp_path_factory.getbasetemp() / "again.pickle").write_bytes(pickle.dumps(entries))
