"""Stores by name."""

from __future__ import annotations

from typing import Any

from .. import autograd
from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, suggestion
from ._base import KVStoreBase, catalogue, grouped, summed
from ._local import KVStore

# They chose where MXNet summed. Here all of them sum on the context of the stored value.
LOCAL_TYPES = ("local", "device", "nccl", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device")
_ONE_PROCESS = "Distributed stores are not supported. Use kvstore='device', which sums over this process's contexts."


def create(name: str = "local") -> KVStoreBase:
    """A new store: "local", "device", "nccl", or the name of a registered class."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"A kvstore's name must be a string, got {name!r}.")
    kind = name.lower()
    if kind in catalogue.entries:
        return catalogue.create(kind)
    if kind in LOCAL_TYPES:
        return KVStore(kind)
    if kind.startswith("dist") or kind in ("horovod", "byteps"):
        raise UnsupportedError(_ONE_PROCESS)
    known = [*LOCAL_TYPES, *catalogue.entries]
    raise ArgumentError(f"There is no kvstore named {name!r}.{suggestion(name, known) or ' Use local or device.'}")


class KVStoreServer:
    """The process that held a distributed store's values. Not supported."""

    def __init__(self, kvstore: KVStore) -> None:
        self.kvstore = kvstore

    def run(self) -> None:
        raise UnsupportedError(_ONE_PROCESS)


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The least that a store can be: it keeps nothing, and cannot run an optimizer."""

    __test__ = False  # for pytest
    type, rank, num_workers = "teststore", 0, 1

    def is_capable(self, capability: str) -> bool:
        checks.choice("is_capable", "capability", str(capability).lower(), [self.OPTIMIZER])
        return False

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        self.pushpull(key, value, out)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        targets = grouped("pushpull", key, value if out is None else out)
        with autograd.pause():
            for each, arrays in grouped("pushpull", key, value).items():
                total = summed(arrays, arrays[0])
                for target in targets[each]:
                    total.copyto(target)
