"""Tells caches, such as folded weights, when memory that they were computed from is written.

Torch's version counters cannot do this: regluon writes past them on purpose, so that a weight
may change between a forward and a backward pass as it may in MXNet.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable

import torch
from torch import Tensor

_watches: dict[int, set[weakref.ref[Watch]]] = {}  # by storage address, so views are covered
_EXPOSED = "_regluon_exposed"  # set on a storage's Python object, which torch keeps as long as the storage


class Watch:
    """Turns `stale` when any of the tensors, or a view of one, is written. Over exposed memory it starts so."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._storages = [tensor.untyped_storage() for tensor in tensors]  # keeps the addresses from being reused
        self.stale = any(hasattr(storage, _EXPOSED) for storage in self._storages)
        addresses = [storage.data_ptr() for storage in self._storages]

        def forget(reference: weakref.ref[Watch], watches: dict = _watches) -> None:
            for address in addresses:
                if (group := watches.get(address)) is not None:
                    group.discard(reference)

        reference = weakref.ref(self, forget)
        for address in addresses:
            _watches.setdefault(address, set()).add(reference)
        for address in [address for address, group in list(_watches.items()) if not group]:
            _watches.pop(address, None)


def written(*tensors: Tensor) -> None:
    """Report that tensors have just been changed in place. Every writer must."""
    if _watches:
        for tensor in tensors:
            try:
                address = tensor.untyped_storage().data_ptr()
            except RuntimeError:  # a stand-in of torch.export's has no memory
                continue
            for reference in list(_watches.pop(address, ())):
                if (watch := reference()) is not None:
                    watch.stale = True


def exposed(tensor: Tensor) -> Tensor:
    """Report that from now on code that does not call `written`, such as NumPy, can change a tensor's memory."""
    setattr(tensor.untyped_storage(), _EXPOSED, True)
    written(tensor)
    return tensor


def shares_memory(a: Tensor, b: Tensor) -> bool:
    try:
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    except RuntimeError:  # stand-ins of torch.export's may
        return True


def unseen(tensor: Tensor) -> Tensor:
    """The same memory, for a write that torch's tape does not notice. torch.export must, or it would lose the write."""
    return tensor.detach() if torch.compiler.is_exporting() else tensor.data


def overwrite(target: Tensor, source: Tensor) -> None:
    """Copy values into a tensor, unseen by torch's tape and seen by every Watch."""
    source = source.detach()
    unseen(target).copy_(source.clone() if shares_memory(target, source) else source)
    written(target)


def own_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)
