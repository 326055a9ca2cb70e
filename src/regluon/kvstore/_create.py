"""Stores by name."""

from __future__ import annotations

from .. import autograd
from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, suggestion, warn
from .._distributed import launch
from ._base import Keys, KVStoreBase, Values, catalogue, grouped, summed
from ._distributed import DistributedStore
from ._local import KVStore

# They chose where MXNet summed. Here all of them sum on the context of the stored value.
LOCAL_TYPES = ("local", "device", "nccl", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device")
DISTRIBUTED_TYPES = ("dist", "dist_sync", "dist_device_sync", "dist_sync_device", "horovod")


def refuse_servers(name: str) -> None:
    kind = name.lower()
    if (kind.startswith("dist") and "async" in kind) or kind == "byteps":
        raise UnsupportedError(
            f"kvstore={name!r} is not supported, as there are no parameter servers. "
            "Use 'dist_sync', in which the workers take each step together."
        )


def create(name: str = "local") -> KVStoreBase:
    """A new store: one of LOCAL_TYPES or DISTRIBUTED_TYPES, or a registered class, by name."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"A kvstore's name must be a string, got {name!r}.")
    kind = name.lower()
    if kind in catalogue.entries:
        return catalogue.create(kind)
    if kind in LOCAL_TYPES:
        return KVStore(kind)
    if kind in DISTRIBUTED_TYPES:
        return DistributedStore(kind)
    refuse_servers(name)
    known = [*LOCAL_TYPES, *DISTRIBUTED_TYPES, *catalogue.entries]
    nearest = suggestion(name, known)
    if "dist" in kind + nearest:  # as a local store it would leave each worker training alone
        raise ArgumentError(f"There is no kvstore named {name!r}.{nearest or ' Use dist_sync.'}")
    warn(f"There is no kvstore named {name!r}, so this is a local one.{nearest}")
    return KVStore(kind)


class KVStoreServer:
    """The part of a process whose DMLC_ROLE is "server" or "scheduler". Importing regluon plays it already."""

    def __init__(self, kvstore: KVStore) -> None:
        self.kvstore = kvstore

    def run(self) -> None:
        """A server returns at once, since the workers hold the values. A scheduler does when they have ended."""
        launch.serve()


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The least that a store can be: it keeps nothing, and cannot run an optimizer."""

    __test__ = False  # for pytest
    type, rank, num_workers = "teststore", 0, 1

    def is_capable(self, capability: str) -> bool:
        checks.choice("is_capable", "capability", str(capability).lower(), [self.OPTIMIZER])
        return False

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        self.pushpull(key, value, out)

    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        targets = grouped("pushpull", key, value if out is None else out)
        with autograd.pause():
            for each, arrays in grouped("pushpull", key, value).items():
                total = summed(arrays, arrays[0])
                for target in targets[each]:
                    total.copyto(target)
