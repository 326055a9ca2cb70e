"""A worker that trains on a simulated GPU. Its PyTorch claims to have NCCL, so a wrong choice of wire fails."""

import types

import torch

from gpu import simulator

simulator.install()
torch.distributed.is_nccl_available = lambda: True
torch.cuda.get_device_properties = lambda device: types.SimpleNamespace(uuid=f"GPU-{device.index}")

import regluon as mx  # noqa: E402
from helpers import close  # noqa: E402
from regluon._compat.horovod import mxnet as hvd  # noqa: E402
from regluon._distributed import group  # noqa: E402
from scale import programs  # noqa: E402

group._backend = lambda: "gloo"


def trained(kind):
    store = mx.kv.create(kind)
    with mx.gpu(0):
        programs.train(store, net := programs.network(store, lambda: mx.gluon.contrib.nn.SyncBatchNorm(num_devices=1)))
    return programs.weights(net)


alone, together = trained("device"), trained("dist_sync")
for name in alone:
    close(together[name], alone[name], 1e-4)
hvd.init()
total = hvd.allreduce(mx.nd.ones(1, mx.gpu(0)), average=False)
assert (total.asscalar(), total.context) == (2, mx.gpu(0))
own = torch.device("cuda", group.joined.rank)
shared, apart = group.joined.wire(torch.device("cuda", 0)), group.Channel(group.joined._handle).wire(own)
print(f"shared: {shared} own: {apart}")
