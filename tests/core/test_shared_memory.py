"""Arrays in memory that other libraries can reach."""

import gc

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, hybridized, replayed, sample
from regluon import nd
from regluon._core.writes import Watch, exposed
from regluon.gluon import nn

WAYS_OUT = {
    "for_write": lambda x: torch.from_dlpack(x.to_dlpack_for_write()),
    "for_read": lambda x: torch.from_dlpack(nd.to_dlpack_for_read(x)),
    "protocol": torch.from_dlpack,
    "view": lambda x: torch.from_dlpack(x[1:]),
    "handle": lambda x: x.handle,
}


@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_a_folded_weight_follows_writes_from_outside(way_out):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    x = sample(1, 3, 8, 8)
    for _ in range(3):
        net(x)
    outside = WAYS_OUT[way_out](net[0].weight.data())
    for _ in range(2):
        net(x)
        before = replayed(net, x).asnumpy()
        outside.mul_(-2)
        close(after := replayed(net, x), net[2](net[1](net[0](x))))
        assert not np.allclose(after.asnumpy(), before)


def test_exposure_lasts_as_long_as_the_memory():
    tensor, other = torch.zeros(3), torch.zeros(3)
    earlier = Watch([tensor])
    exposed(tensor[1:])
    gc.collect()
    assert earlier.stale and Watch([other, tensor]).stale and not Watch([other, tensor.clone()]).stale


def test_from_numpy_shares_and_locks():
    base = np.arange(4.0)
    source = base[:]
    x, again = nd.from_numpy(source), nd.from_numpy(source)
    x += 1
    base[0] = 7
    close(again, [7, 2, 3, 4])
    assert x.dtype is np.float64 and not source.flags.writeable and Watch([x._data]).stale


def test_from_numpy_copies_when_it_is_told_to_or_must():
    source = np.arange(6, dtype="int8").reshape(2, 3).T
    close(nd.from_numpy(source, zero_copy=False), source)
    frozen = np.frombuffer(text := bytes(4), "uint8")
    for x in (nd.from_numpy(frozen), nd.from_dlpack(frozen)):
        x[:] = 1
    assert not any(text) and source.flags.writeable


def test_from_dlpack_shares():
    tensor = torch.zeros(2, 3)
    x = nd.from_dlpack(tensor)
    nd.from_dlpack(x.to_dlpack_for_write())[0] = 5
    close(np.from_dlpack(x), tensor.numpy())
    assert tensor.sum() == 15 and x.context == mx.cpu() and Watch([x._data]).stale


def test_bad_sources_are_explained():
    nd.from_dlpack(used := sample(2).to_dlpack_for_read())
    locked = nd.NDArray(sample(2).handle, False)
    for action, message in [
        (lambda: nd.from_numpy(np.ones((2, 3)).T), "zero_copy=False"),
        (lambda: nd.from_numpy(np.ones(2, "int16")), "int16"),
        (lambda: nd.from_numpy([1]), "got list"),
        (lambda: nd.from_dlpack(used), "only once"),
        (lambda: nd.from_dlpack("text"), "got str"),
        (lambda: nd.from_dlpack(torch.ones(2, 3).T), "contiguous"),
        (lambda: nd.from_dlpack(torch.ones(2, dtype=torch.int16)), "int16"),
        (lambda: nd.to_dlpack_for_write(np.ones(2)), "got ndarray"),
        (lambda: nd.NDArray([1, 2]), "mx.nd.array"),
        (lambda: locked.__setitem__(0, 1), "writable=False"),
        (lambda: locked.__iadd__(1), "writable=False"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            action()


def test_a_block_may_share_memory_with_torch():
    block = hybridized(lambda F, x: F.from_dlpack(torch.from_dlpack(x + 0) * 2))
    block(sample(2))
    close(block(x := sample(2, seed=1)), x * 2)


def test_a_negative_stride_is_refused():
    backwards = np.arange(6.0).reshape(2, 3)[:, ::-1]
    for given in (backwards, backwards.__dlpack__(), backwards.__dlpack__(max_version=(1, 0))):
        with pytest.raises(mx.MXNetError, match="negative stride"):
            mx.nd.from_dlpack(given)
    assert mx.nd.from_dlpack(backwards.copy().__dlpack__()).asnumpy().tolist() == [[2, 1, 0], [5, 4, 3]]
