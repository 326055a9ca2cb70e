"""Horovod's exchanges, on plain tensors. Each gives new tensors, on the device that it was given."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor

from ...._distributed.group import Channel


class Alone:
    """The exchanges of a process that is the only worker."""

    def agree(self, description: object, complaint: str) -> None:
        """Raise on every worker unless all give the same description."""

    def reduce(self, tensor: Tensor, how: str) -> Tensor:
        """The SUM, MIN, MAX or PRODUCT over the workers."""
        return tensor.clone()

    def broadcast(self, tensor: Tensor, root: int) -> Tensor:
        return tensor.clone()

    def exchange(self, parts: Sequence[Tensor]) -> list[Tensor]:
        """Send each worker its part, and get one from each. Parts may differ in their number of rows."""
        return [part.clone() for part in parts]


class Together(Channel, Alone):
    def reduce(self, tensor: Tensor, how: str) -> Tensor:
        total = tensor.to(self.wire(tensor.device), copy=True).contiguous()
        with self._guarded():
            dist.all_reduce(total, getattr(dist.ReduceOp, how), self._handle)
        return total.to(tensor.device)

    def broadcast(self, tensor: Tensor, root: int) -> Tensor:
        values = tensor.to(self.wire(tensor.device), copy=True).contiguous()
        with self._guarded():
            dist.broadcast(values, root, self._handle)
        return values.to(tensor.device)

    def exchange(self, parts: Sequence[Tensor]) -> list[Tensor]:
        sent, home = [len(part) for part in parts], parts[0].device
        counts = torch.empty(self.size, dtype=torch.int64)
        outgoing = torch.cat(list(parts)).to(self.wire(home))
        with self._guarded():
            dist.all_to_all_single(counts, torch.tensor(sent), group=self._handle)
            received = counts.tolist()
            incoming = outgoing.new_empty((sum(received), *outgoing.shape[1:]))
            dist.all_to_all_single(incoming, outgoing, received, sent, group=self._handle)
        return list(incoming.to(home).split(received))
