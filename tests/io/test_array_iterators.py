import pickle

import numpy as np
import pytest

from regluon import MXNetError, io, nd


def epochs(iterator, count):
    found = []
    for _ in range(count):
        found.append([(batch.data[0].asnumpy().tolist(), batch.pad) for batch in iterator])
        iterator.reset()
    return found


WHOLE = [([0, 1, 2], 0), ([3, 4, 5], 0)]


@pytest.mark.parametrize(
    ("handle", "length", "size", "expected"),
    [
        ("pad", 7, 3, [[*WHOLE, ([6, 0, 1], 2)]] * 2),
        ("pad", 2, 5, [[([0, 1, 0, 1, 0], 3)]] * 2),
        ("discard", 7, 3, [WHOLE] * 2),
        ("discard", 2, 3, [[]] * 2),
        (
            "roll_over",
            7,
            3,
            [WHOLE, [([6, 0, 1], 1), ([2, 3, 4], 0)], [([5, 6, 0], 2), ([1, 2, 3], 0), ([4, 5, 6], 0)], WHOLE],
        ),
        ("roll_over", 2, 3, [[], [([0, 1, 0], 2)], [([1, 0, 1], 1)], []]),
        ("roll_over", 2, 5, [[], [], [([0, 1, 0, 1, 0], 4)]]),  # MXNet failed on this one
    ],
)
def test_the_last_batch(handle, length, size, expected):
    assert epochs(io.NDArrayIter(np.arange(length), None, size, last_batch_handle=handle), len(expected)) == expected


def test_a_seed_gives_mxnets_order():
    np.random.seed(0)
    iterator = io.NDArrayIter(np.arange(6), None, 6, shuffle=True)
    assert epochs(iterator, 2) == [[([5, 2, 1, 3, 0, 4], 0)], [([1, 3, 5, 4, 2, 0], 0)]]


def test_shuffling_loses_no_example_that_rolls_over_and_keeps_its_label():
    iterator, seen = io.NDArrayIter(np.arange(7), -np.arange(7), 3, True, "roll_over"), []
    for _ in range(6):
        for batch in iterator:
            assert (batch.data[0] + batch.label[0]).abs().sum() == 0
            seen += batch.data[0].asnumpy().tolist()
        iterator.reset()
    assert sorted(seen) == sorted(list(range(7)) * 6)


def test_names_and_dtypes():
    iterator = io.NDArrayIter({"b": np.ones((4, 2)), "a": np.ones(4, int)}, [[1] * 4, nd.ones(4, dtype="int32")], 2)
    assert iterator.provide_data == [("a", (2,)), ("b", (2, 2))]
    labels = [(each.name, each.dtype) for each in iterator.provide_label]
    assert labels == [("_0_softmax_label", np.float32), ("_1_softmax_label", np.int32)]
    assert [array.dtype for array in iterator.next().label] == [np.float32, np.int32]


def test_writing_to_a_batch_leaves_the_data():
    iterator = io.NDArrayIter(nd.ones(2), None, 2)
    iterator.next().data[0][:] = 5
    iterator.reset()
    assert epochs(iterator, 1) == [[([1, 1], 0)]]


def test_descriptions_keep_their_attributes():
    desc = pickle.loads(pickle.dumps(io.DataDesc("a", (1, 2), "int32", "TN")))._replace(name="b")
    assert repr(desc) == "DataDesc[b,(1, 2),int32,TN]"
    assert [io.DataDesc.get_batch_axis(layout) for layout in (None, "TNC", "CHW")] == [0, 1, -1]
    assert io.DataDesc.get_list([("a", (1,))], [("a", "int32")])[0].dtype == "int32"
    assert str(io.DataBatch([nd.ones(2)])) == "DataBatch: data shapes: [(2,)] label shapes: None"


@pytest.mark.parametrize(("reset_internal", "second"), [(True, [0, 1, 2, 0]), (False, [1, 2, 0, 1])])
def test_resize(reset_internal, second):
    found = epochs(io.ResizeIter(io.NDArrayIter(np.arange(3)), 4, reset_internal), 2)
    assert [[values[0] for values, _ in epoch] for epoch in found] == [[0, 1, 2, 0], second]


def test_prefetching_joins_and_renames():
    parts = [io.NDArrayIter(np.arange(3) * k, np.arange(3), 2) for k in (1, 2)]
    iterator = io.PrefetchingIter(parts, [{"data": "x"}, {"data": "y"}])
    assert iterator.provide_data == [("x", (2,)), ("y", (2,))]
    assert iterator.next().data[1].asnumpy().tolist() == [0, 2]
    iterator.reset()
    assert epochs(iterator, 2) == [[([0, 1], 0), ([2, 0], 1)]] * 2


def test_an_error_in_a_prefetching_thread_reaches_the_caller():
    class Broken(io.NDArrayIter):
        def getdata(self):
            raise LookupError("mine")

    with pytest.raises(LookupError, match="mine"):
        io.PrefetchingIter(Broken(np.ones(2))).next()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: io.NDArrayIter(np.ones(4), np.ones(3)), "data has 4, softmax_label has 3"),
        (lambda: io.NDArrayIter(None), "at least one"),
        (lambda: io.NDArrayIter("file.csv"), "data is not an array"),
        (lambda: io.NDArrayIter(np.ones(4)).getdata(), "no current batch"),
        (lambda: io.DataBatch(nd.ones(2)), "list of arrays"),
        (lambda: list(io.PrefetchingIter([io.NDArrayIter(np.ones(n)) for n in (1, 2)])), "same number"),
    ],
)
def test_misuse(call, cause):
    with pytest.raises(MXNetError, match=cause):
        call()
