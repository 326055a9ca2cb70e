"""What a DataLoader gives, however it is made."""

import collections
import os
import pickle
import random
import threading

import numpy as np
import pytest

import regluon as mx
from regluon import nd
from regluon.gluon import data
from regluon.gluon.data.dataloader import default_batchify_fn

WAYS = {"here": {}, "processes": {"num_workers": 2}, "threads": {"num_workers": 2, "thread_pool": True}}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
TEN = data.SimpleDataset(list(range(10)))
Pair = collections.namedtuple("Pair", "x y")


def plain(batch):
    if isinstance(batch, nd.NDArray):
        assert batch.context == mx.cpu(0)
        return np.dtype(batch.dtype).name, batch.asnumpy().tolist()
    if isinstance(batch, dict):
        return {key: plain(field) for key, field in batch.items()}
    return [plain(field) for field in batch] if isinstance(batch, list) else batch


def values(loader):
    return [batch.asnumpy().tolist() for batch in loader]


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([1, 2], ("int64", [1, 2])),
        ([1, 2.5], ("float64", [1, 2.5])),
        ([True, False], ("bool", [True, False])),
        ([np.float32(1)], ("float32", [1])),
        ([[1, 2], [3, 4]], ("int64", [[1, 2], [3, 4]])),
        ([(1, (2.0,)), (3, (4.0,))], [("int64", [1, 3]), [("float64", [2, 4])]]),
        ([Pair(1, 2)], [("int64", [1]), ("int64", [2])]),
        ([nd.ones(1, dtype="uint8")] * 2, ("uint8", [[1], [1]])),
        # MXNet refused the rest.
        ([np.uint16(65535)], ("int32", [65535])),
        ([np.array([1.5], ">f4")], ("float32", [[1.5]])),
        ([nd.ones(1), np.zeros(1, "float32")], ("float32", [[1], [0]])),
        ([{"x": 1, "name": "a"}, {"name": "b", "x": 2}], {"x": ("int64", [1, 2]), "name": ["a", "b"]}),
    ],
)
def test_default_batches(samples, expected):
    assert plain(default_batchify_fn(samples)) == expected


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([(0, np.ones(2)), (0, np.ones(3))], r"sample\[1\]: .*\(2,\).* place 0 .*\(3,\).* place 1"),
        ([nd.ones(2), nd.ones(2), nd.ones(2, dtype="int32")], "float32 .* int32 at place 2"),
        ([(1, 2), (1,)], "length 2 .* length 1"),
        ([{"a": 1}, {"b": 1}], "keys"),
        ([[[1], [1, 2]]], "differ in shape"),
        ([(1, 1), (1, None)], r"sample\[1\], which is of type NoneType"),
        ([], "at least one sample"),
    ],
)
def test_samples_that_make_no_batch(samples, message):
    with pytest.raises(mx.MXNetError, match=message):
        default_batchify_fn(samples)


@each_way
@pytest.mark.parametrize("prefetch", [None, 0])
def test_epochs_are_in_the_samplers_order_and_leave_numpys_generator_to_it(way, prefetch):
    np.random.seed(3)
    expected = [np.random.permutation(10).tolist() for _ in range(2)]
    np.random.seed(3)
    loader = data.DataLoader(TEN, 4, shuffle=True, prefetch=prefetch, **way)
    assert len(loader) == 3
    assert [values(loader) for _ in expected] == [[order[:4], order[4:8], order[8:]] for order in expected]


def test_arrays_are_gathered_as_sample_by_sample():
    columns = nd.arange(12).reshape(6, 2), nd.arange(6), np.arange(12, dtype="uint8").reshape(2, 6).T
    batches = [[5, 0, 5], [-1, 2], np.array([1, 3])]
    for dataset in (data.ArrayDataset(*columns), data.ArrayDataset(columns[0]), data.ArrayDataset(np.int16(range(6)))):
        expected = [plain(default_batchify_fn([dataset[index] for index in batch])) for batch in batches]
        assert [plain(batch) for batch in data.DataLoader(dataset, batch_sampler=batches)] == expected
    with pytest.raises(IndexError):
        list(data.DataLoader(data.ArrayDataset(*columns), batch_sampler=[[6]]))


def test_gradients_reach_a_dataset_that_is_read_while_recording():
    x = nd.ones((3, 2))
    x.attach_grad()
    with mx.autograd.record():
        (batch,) = data.DataLoader(data.ArrayDataset(x), batch_sampler=[[0, 2]])
    batch.backward()
    assert x.grad.asnumpy()[:, 0].tolist() == [1, 0, 1]


@pytest.mark.parametrize("files", ["memfd", "none", "refused"])
def test_batches_of_any_size_arrive_whole_and_stay_so(monkeypatch, files):
    if files == "none":
        monkeypatch.delattr(os, "memfd_create", raising=False)
    elif files == "refused":
        monkeypatch.setattr(os, "memfd_create", lambda name: os.open(os.devnull, os.O_RDONLY), raising=False)
    rng = np.random.default_rng(0)
    sizes = {0: "float32", 3: "float16", 9001: "float64", 20001: "uint8", 40001: "bool", 150001: "int32"}
    columns = [(rng.random((5, size)) * 2).astype("int8").astype(dtype) for size, dtype in sizes.items()]
    dataset = data.ArrayDataset(*columns).transform(lambda *row: (*row, *(nd.array(x, dtype=x.dtype) for x in row)))
    batches = list(data.DataLoader(dataset, 2, num_workers=2))
    for field, expected in enumerate(columns * 2):
        arrived = np.concatenate([batch[field].asnumpy() for batch in batches])
        np.testing.assert_array_equal(arrived, expected, strict=True)
    for field in batches[0]:
        field[:] = 1
    assert batches[0][-1].min() == 1


def test_a_batchify_function_may_return_anything():
    offset = 100

    def batchify(samples):
        shared = nd.array(samples, mx.Context("cpu_shared")) + offset
        return Pair(shared, {"raw": np.full(10000, samples[0]), "half": shared.astype("bfloat16")})

    batch = list(data.DataLoader(TEN, 2, batchify_fn=batchify, num_workers=1))[1]
    assert plain(batch.x) == plain(batch.y["half"].astype("float32")) == ("float32", [102, 103])
    batch.y["raw"] += 1
    assert batch.y["raw"].tolist() == [3] * 10000


@each_way
def test_pinned_batches(way):
    loader = data.DataLoader(TEN, 10, batchify_fn=lambda s: (nd.array(s), {"n": len(s)}), pin_memory=True, **way)
    ((array, other),) = loader
    assert (array.context, array.asnumpy().tolist(), other) == (mx.cpu_pinned(0), list(range(10)), {"n": 10})


@each_way
def test_loops_may_overlap_or_be_left(way):
    loader = data.DataLoader(TEN, 2, **way)
    assert next(iter(loader)).asnumpy().tolist() == [0, 1]
    assert [(a - b).abs().sum().asscalar() for a, b in zip(loader, loader, strict=True)] == [0] * 5
    assert values(loader) == values(pickle.loads(pickle.dumps(loader))) == [[i, i + 1] for i in range(0, 10, 2)]
    assert list(data.DataLoader([], 2, **way)) == []


class Endless(data.Sampler):
    given = 0

    def __iter__(self):
        while True:
            self.given += 1
            yield 0


@pytest.mark.parametrize(("prefetch", "asked"), [(None, 5), (0, 1), (7, 8)])
def test_no_more_than_prefetch_batches_are_made_ahead(prefetch, asked):
    sampler = Endless()
    next(iter(data.DataLoader(TEN, 1, sampler=sampler, prefetch=prefetch, **WAYS["threads"])))
    assert sampler.given == asked


@pytest.mark.parametrize(
    ("auto_reload", "expected"), [(False, [0, 1, 2, 3, 4, 4, 4, 5]), (True, [1, 2, 3, 4, 5, 6, 6, 8])]
)
def test_epochs_begin_when_they_did_in_mxnet(auto_reload, expected):
    begun = []

    class Counting(list):
        def __iter__(self):
            begun.append(1)
            return super().__iter__()

    loader = data.DataLoader(TEN, 2, sampler=Counting(range(4)), auto_reload=auto_reload, **WAYS["threads"])

    def epoch():
        assert values(loader) == [[0, 1], [2, 3]]

    counts = [len(begun)]
    for step in (epoch, epoch, loader.refresh, loader.refresh, epoch, loader.clean, epoch):
        step()
        counts.append(len(begun))
    assert counts == expected


def draws(workers, seeds):
    for seed, number in zip((mx.random.seed, np.random.seed, random.seed), seeds, strict=True):
        seed(number)
    noise = TEN.transform(lambda _: [nd.random.uniform(dtype="float64").asscalar(), np.random.rand(), random.random()])
    loader = data.DataLoader(noise, 2, num_workers=workers)
    return np.concatenate(values(loader) + values(loader))


def test_workers_numbers_never_repeat_and_follow_from_the_seeds():
    first = draws(2, (1, 1, 1))
    assert len(np.unique(first)) == first.size
    np.testing.assert_array_equal(draws(3, (1, 1, 1)), first)
    assert (draws(1, (1, 2, 1)) == first).any(axis=0).tolist() == [True, False, True]
    assert (draws(1, (1, 1, 2)) == first).any(axis=0).tolist() == [True, True, False]
    assert not (draws(1, (2, 1, 1)) == first).any()


def test_workers_do_not_inherit_the_loops_modes():
    modes = TEN.transform(lambda _: [mx.autograd.is_recording(), mx.autograd.is_training()])
    with mx.autograd.record():
        assert values(data.DataLoader(modes.take(1), 1, num_workers=1)) == [[[False, False]]]


@each_way
def test_an_error_comes_at_its_batch_with_its_type_and_sample(way):
    batches = iter(data.DataLoader(TEN.transform(lambda x: {0: 0, 1: 1, 2: 2}[x]), 2, **way))
    assert next(batches).shape == (2,)
    with pytest.raises(KeyError, match="3") as caught:
        next(batches)
    assert caught.value.__notes__ == ["The DataLoader was reading sample 3."]


@each_way
def test_stop_iteration_in_a_dataset_is_not_the_end_of_the_epoch(way):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data.DataLoader(TEN.transform(lambda _: next(iter([]))), 2, **way))


def test_a_batch_that_cannot_be_sent():
    with pytest.raises(mx.MXNetError, match="cannot send its batch.*lock"):
        list(data.DataLoader(TEN, 2, batchify_fn=lambda _: threading.Lock(), num_workers=1))


@pytest.mark.parametrize(
    ("options", "builtin", "message"),
    [
        ({}, ValueError, "batch_size"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"batch_size": 2, "shuffle": True, "sampler": [0]}, ValueError, "leave out shuffle"),
        ({"batch_size": 2, "batch_sampler": [[0]]}, ValueError, "leave out batch_size"),
        ({"batch_size": 2, "timeout": 0}, AssertionError, "timeout"),
        ({"batch_size": 2, "num_workers": "four"}, ValueError, "num_workers"),
        ({"batch_size": 2, "batchify_fn": "stack"}, TypeError, "batchify_fn"),
    ],
)
def test_bad_options(options, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        data.DataLoader(TEN, **options)
    assert isinstance(caught.value, mx.MXNetError)
