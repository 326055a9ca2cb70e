import pickle

import numpy as np
import pytest

import regluon as mx
from regluon import nd
from regluon.gluon import data

TEN = data.SimpleDataset(list(range(10)))


def test_shards_are_mxnets():
    assert [list(TEN.shard(3, part)) for part in range(3)] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert [len(TEN.take(2).shard(3, part)) for part in range(3)] == [1, 1, 0]


@pytest.mark.parametrize(("count", "length"), [(None, 10), (20, 10), (3, 3), (0, 0)])
def test_take(count, length):
    assert list(TEN.take(count)) == list(range(length))


def test_filter_and_sample_compose():
    odd = TEN.filter(lambda x: x % 2)
    assert list(odd.sample(data.SequentialSampler(2, start=3))) == [7, 9]
    assert (odd[-1], list(odd[1:3])) == (9, [3, 5])
    assert list(data.ArrayDataset([1, 2], [3, 4]).filter(lambda pair: pair[1] == 4)) == [(2, 4)]


def test_a_transform_gets_only_a_tuple_unpacked():
    mixed = data.SimpleDataset([(1, 2), [1, 2], (1,)])
    assert list(mixed.transform(lambda *fields: fields)) == [(1, 2), ([1, 2],), (1,)]
    assert list(mixed.transform_first(lambda x: x * 2)) == [(2, 2), [1, 2, 1, 2], 2]


@pytest.mark.parametrize(("lazy", "calls"), [(True, [3, 3]), (False, list(range(10)))])
def test_when_a_transform_runs(lazy, calls):
    seen = []
    dataset = TEN.transform(seen.append, lazy)
    assert (dataset[3], dataset[3], seen) == (None, None, calls)


def test_a_transforms_index_error_does_not_shorten_the_dataset():
    with pytest.raises(IndexError):
        TEN.transform(lambda x: [0, 1][x], lazy=False)
    with pytest.raises(IndexError):
        TEN.transform(lambda x: [0, 1][x]).filter(bool)


def test_items_of_a_vector_are_scalars():
    vector, matrix, plain = data.ArrayDataset(nd.arange(2), nd.ones((2, 1)), [5, 6])[1]
    assert (type(vector), vector, matrix.shape, plain) == (np.float32, 1, (1,), 6)
    assert data.ArrayDataset([5, 6])[1] == 6


def test_views_can_be_pickled():
    assert list(pickle.loads(pickle.dumps(TEN.shard(2, 1).transform_first(float)))) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}])
def test_records_come_in_the_order_of_the_index(tmp_path, options):
    records = [bytes([key]) * key for key in range(40, 0, -1)]
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for record in records:
            file.write_idx(len(record), record)
    dataset = data.RecordFileDataset(tmp_path / "a.rec")
    assert dataset[0] == records[0]
    assert [record for batch in data.DataLoader(dataset, 3, **options) for record in batch] == records
    with pytest.raises(IndexError, match="no sample 40 in a dataset of 40"):
        dataset[40]


def test_shuffles_are_mxnets():
    np.random.seed(0)
    assert list(data.RandomSampler(6)) == [5, 2, 1, 3, 0, 4]
    assert np.random.rand() == 0.6458941130666561


@pytest.mark.parametrize(
    ("last_batch", "epochs"),
    [
        ("keep", [[[0, 1, 2], [3, 4]]] * 2),
        ("discard", [[[0, 1, 2]]] * 2),
        ("rollover", [[[0, 1, 2]], [[3, 4, 0], [1, 2, 3]], [[4, 0, 1], [2, 3, 4]], [[0, 1, 2]]]),
    ],
)
def test_last_batches_are_mxnets(last_batch, epochs):
    sampler = data.BatchSampler(data.SequentialSampler(5), 3, last_batch)
    assert [(len(sampler), list(sampler)) for _ in epochs] == [(len(epoch), epoch) for epoch in epochs]


def test_a_sampler_needs_no_length():
    class Backwards(data.Sampler):
        def __iter__(self):
            return iter([2, 1, 0])

    assert [batch.asnumpy().tolist() for batch in list(data.DataLoader(TEN, 2, sampler=Backwards()))] == [[2, 1], [0]]


@pytest.mark.parametrize(
    ("call", "builtin", "message"),
    [
        (lambda: data.ArrayDataset([1], [1, 2]), AssertionError, r"lengths \[1, 2\]"),
        (lambda: data.ArrayDataset(), AssertionError, "one or more"),
        (lambda: data.ArrayDataset(iter([1])), TypeError, "list_iterator"),
        (lambda: TEN.shard(3, 3), AssertionError, "below num_shards=3"),
        (lambda: TEN.shard(3, -1), AssertionError, "index"),
        (lambda: TEN.take(-1), ValueError, "count"),
        (lambda: TEN.take(3)[3], IndexError, "no sample 3"),
        (lambda: TEN.sample([1]), TypeError, "Sampler"),
        (lambda: TEN.transform([abs]), TypeError, "Compose"),
        (lambda: TEN.filter(None), TypeError, "function"),
        (lambda: len(data.Dataset()), NotImplementedError, "__len__"),
        (lambda: data.RandomSampler([1, 2]), ValueError, "length"),
        (lambda: data.BatchSampler(TEN, 2, "roll_over"), ValueError, "Did you mean 'rollover'"),
    ],
)
def test_bad_input(call, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        call()
    assert isinstance(caught.value, mx.MXNetError)
