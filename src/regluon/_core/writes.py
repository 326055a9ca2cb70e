"""Tells whoever depends on some memory when it is written: caches, such as folded weights, and deferred operators.

Torch's version counters cannot do this: regluon writes past them on purpose, so that a weight
may change between a forward and a backward pass as it may in MXNet.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Collection, Iterable
from typing import Protocol

import torch
from torch import Tensor

from .modes import state

_watches: dict[int, set[weakref.ref[Watch]]] = {}  # by storage address, so views are covered
# These are set on a storage's Python object, which torch keeps as long as the storage.
_LENT, _EXPOSED = "_regluon_lent", "_regluon_exposed"
anything_lent = anything_exposed = False  # spare most programs the look at each storage


class Reader(Protocol):
    def read_now(self, addresses: Collection[int]) -> None:
        """These storages are about to change. Do whatever was put off that needs their present contents."""


READERS: set[Reader] = set()  # of all threads
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=READERS.clear)  # the threads that would finish them are gone


def addresses_of(tensors: Iterable[Tensor]) -> set[int]:
    try:
        return {tensor.untyped_storage().data_ptr() for tensor in tensors}
    except RuntimeError:  # stand-ins of torch.export's have no memory
        return set()


class Watch:
    """Turns `stale` when any of the tensors, or a view of one, is written. Over shared memory it starts so."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._storages = [tensor.untyped_storage() for tensor in tensors]  # keeps the addresses from being reused
        self.stale = any(hasattr(storage, _LENT) for storage in self._storages)
        addresses = [storage.data_ptr() for storage in self._storages]

        def forget(reference: weakref.ref[Watch], watches: dict = _watches) -> None:
            for address in addresses:
                if (group := watches.get(address)) is not None:
                    group.discard(reference)
                    if not group:
                        watches.pop(address, None)

        reference = weakref.ref(self, forget)
        for address in addresses:
            _watches.setdefault(address, set()).add(reference)


def will_write(*tensors: Tensor) -> None:
    """Report that tensors are about to be changed in place. Every writer must, and must call `written` afterwards.

    Caches turn stale here already, since Ctrl-C may come between the write and that call.
    """
    if READERS and not state.in_graph:  # a graph has told them beforehand, and must not wait for another
        addresses = addresses_of(tensors)
        for reader in list(READERS):
            reader.read_now(addresses)
    written(*tensors)


def written(*tensors: Tensor) -> None:
    """Report that tensors have been changed. Another thread may have filled a cache from them meanwhile."""
    if _watches:
        for address in addresses_of(tensors):
            for reference in list(_watches.get(address, ())):
                if (watch := reference()) is not None:
                    watch.stale = True
            _watches.pop(address, None)


def lent(tensor: Tensor) -> Tensor:
    """Report that a weight is now also a torch module's, whose optimizer changes it unseen between calls."""
    global anything_lent
    anything_lent = True
    will_write(tensor)
    setattr(tensor.untyped_storage(), _LENT, True)
    return tensor


def exposed(tensor: Tensor) -> Tensor:
    """Report that from now on other code, such as NumPy's, can change a tensor's memory unseen at any moment."""
    global anything_exposed
    anything_exposed = True
    setattr(lent(tensor).untyped_storage(), _EXPOSED, True)
    return tensor


def is_lent(tensor: Tensor) -> bool:
    return hasattr(tensor.untyped_storage(), _LENT)


def is_exposed(tensor: Tensor) -> bool:
    return anything_exposed and hasattr(tensor.untyped_storage(), _EXPOSED)


def shares_memory(a: Tensor, b: Tensor) -> bool:
    try:
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    except RuntimeError:  # stand-ins of torch.export's may
        return True


def unseen(tensor: Tensor) -> Tensor:
    """The same memory, for a write that torch's tape does not notice. torch.export must, or it would lose the write."""
    return tensor.detach() if torch.compiler.is_exporting() else tensor.data


def overwrite(target: Tensor, source: Tensor) -> None:
    """Copy values into a tensor, unseen by torch's tape and seen by all that depend on it."""
    source = source.detach()
    will_write(target)
    unseen(target).copy_(source.clone() if shares_memory(target, source) else source)
    written(target)


def own_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)
