"""The workers of a run, and what they do together. Every worker makes the same calls on a Channel, in one order."""

from __future__ import annotations

import atexit
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._core.errors import MXNetError, UnsupportedError, UsageError
from .._core.memory import as_bytes
from .._core.writes import overwrite
from . import launch
from .launch import PeerError

_SMALL, _ROW = 1 << 14, 8 * 127  # bytes
_HOST = torch.device("cpu")
joined: Workers | None = None  # set once this process has met others
looked = False  # whether it has looked for any


def _fingerprint(description: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(description).encode(), digest_size=7).digest())


def checksum(tensors: Sequence[Tensor]) -> bytes:
    """Of their bits. A large tensor is first summed along the rows and the columns of a table, on its own device."""
    digest = hashlib.blake2b()
    for tensor in tensors:
        content = as_bytes(tensor.detach())
        whole = 0 if len(content) < _SMALL or content.storage_offset() % 8 else len(content) // _ROW * _ROW
        if whole:
            table = content[:whole].view(torch.int64).view(-1, _ROW // 8)
            digest.update(torch.cat([table.sum(0), table.sum(1)]).cpu().numpy().data)
        digest.update(content[whole:].cpu().numpy().data)
    return digest.digest()


def _bytes_of(tensor: Tensor, device: torch.device) -> Tensor:
    return as_bytes(tensor.detach().to(device, copy=True))


class Channel:
    """One sequence of exchanges. Those of different channels may interleave differently on each worker."""

    def __init__(self, handle: dist.ProcessGroup) -> None:
        self._handle = handle
        self.rank, self.size = dist.get_rank(handle), dist.get_world_size(handle)
        self.free = False  # its user is gone, and has left nothing under way
        self._offers: list[Any] = []
        self._gpu_wire: torch.device | None = None

    def wire(self, device: torch.device) -> torch.device:
        """Where a tensor must be to travel: on a GPU for NCCL, and otherwise on the host, for Gloo.

        NCCL refuses two workers on one GPU. So the first call with a GPU is an exchange, in which they compare theirs.
        """
        if device.type != "cuda" or not _has_nccl():
            return _HOST
        if self._gpu_wire is None:
            gpus = self._fingerprints(str(torch.cuda.get_device_properties(device).uuid))
            self._gpu_wire = device if len(set(gpus)) == self.size else _HOST
        return self._gpu_wire

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except MXNetError:
            raise
        except RuntimeError as error:
            raise PeerError(
                f"Worker {self.rank} of {self.size} has lost touch with another, which has ended or has not answered "
                f"within {launch.timeout():g} s (REGLUON_TIMEOUT).\n"
                "  Every worker must take the same number of steps. After a crash, start them all again from the "
                f"last checkpoint.\n  The transport said: {launch.first_line(error)}"
            ) from None

    def start_sum(self, tensor: Tensor) -> dist.Work:
        """Begin to sum a tensor on the `wire`, in place. `wait` takes the result."""
        with self._guarded():
            return dist.all_reduce(tensor, group=self._handle, async_op=True)

    def wait(self, *works: dist.Work) -> None:
        with self._guarded():
            for work in works:
                work.wait()

    def sum(self, tensor: Tensor) -> Tensor:
        """A new tensor with the sum over the workers."""
        total = tensor.detach().to(self.wire(tensor.device), copy=True).contiguous()
        self.wait(self.start_sum(total))
        return total.to(tensor.device)

    def barrier(self) -> None:
        self.sum(torch.zeros(1))

    def _fingerprints(self, description: object) -> list[int]:
        prints = torch.zeros(self.size, dtype=torch.int64)
        prints[self.rank] = _fingerprint(description)
        return self.sum(prints).tolist()

    def dissenters(self, description: object) -> list[int]:
        """The workers whose description is not the first one's."""
        first, *others = self._fingerprints(description)
        return [rank for rank, other in enumerate(others, 1) if other != first]

    def agree(self, description: object, complaint: str) -> None:
        """Raise on every worker unless all give the same description. Unlike tensors would be mixed up, or crash."""
        if ranks := self.dissenters(description):
            raise UsageError(f"Workers 0 and {ranks[0]} {complaint}")

    def first_bytes(self, content: bytes) -> bytes:
        """The first worker's."""
        length = int(self.first(torch.tensor([len(content)])))
        buffer = bytearray(length + 1) if self.rank else bytearray(content + b"\0")  # torch takes no empty buffer
        return self.first(torch.frombuffer(buffer, dtype=torch.uint8)).numpy()[:length].tobytes()

    def first(self, tensor: Tensor) -> Tensor:
        """A new tensor with the first worker's values."""
        content = _bytes_of(tensor, self.wire(tensor.device))
        with self._guarded():
            dist.broadcast(content, 0, self._handle)
        return content.view(tensor.dtype).view(tensor.shape).to(tensor.device)

    def share(self, weights: Sequence[Sequence[Tensor]]) -> None:
        """Give every copy of each weight the first worker's values."""
        self.agree(
            [(copies[0].shape, copies[0].dtype) for copies in weights],
            "have different parameters. Build and initialize the same network on each.",
        )
        for copies in weights:
            values = self.first(copies[0])
            for copy in copies:
                overwrite(copy, values)
        self.wait(*self._offers)
        self._offers = []

    def hand_down(self, number: int, copies: Sequence[Tensor], root: int = 0) -> None:
        """Like `share` for one weight, in any order. The worker `root` does not wait, so it may run ahead alone."""
        own = torch.tensor([_fingerprint((copies[0].shape, copies[0].dtype))])
        header, content = own.clone(), _bytes_of(copies[0], _HOST)
        with self._guarded():
            for tag, part in enumerate((header, content), 2 * number):
                if self.rank == root:
                    others = (rank for rank in range(self.size) if rank != root)
                    self._offers += [dist.isend(part, rank, self._handle, tag) for rank in others]
                elif header == own:
                    dist.recv(part, root, self._handle, tag)
        if header != own:
            raise UsageError(
                f"A parameter has shape {tuple(copies[0].shape)} on worker {self.rank}, and another shape or dtype on "
                f"worker {root}. Give each the same network, and inputs with the same features."
            )
        if self.rank != root:
            for copy in copies:
                overwrite(copy, content.view(copy.dtype).view(copy.shape))


class Workers(Channel):
    """All processes of the run."""

    def __init__(self, local_rank: int) -> None:
        super().__init__(self._new_handle())
        self.local_rank = local_rank
        self._channels: list[Channel] = []
        self.barrier()  # or else the first worker might end, and its store with it, while others still connect

    @staticmethod
    def _new_handle() -> dist.ProcessGroup:
        return dist.new_group(timeout=timedelta(seconds=launch.timeout()), backend=_backend())

    def channel(self) -> Channel:
        """A channel for one user. Each holds connections and threads, so those that all have given up serve again."""
        votes = self.sum(
            torch.tensor([0, *(channel.free and not channel._offers for channel in self._channels)])
        ).tolist()[1:]
        if self.size in votes:
            chosen = self._channels[votes.index(self.size)]
            chosen.free = False
            return chosen
        with self._guarded():
            self._channels.append(Channel(self._new_handle()))
        return self._channels[-1]


def _has_nccl() -> bool:
    return torch.cuda.is_available() and dist.is_nccl_available()


def _backend() -> str:
    return "cpu:gloo,cuda:nccl" if _has_nccl() else "gloo"


def join() -> Workers | None:
    """Meet the other workers, once. None if this process is the only one."""
    global joined, looked
    looked = True
    if joined is not None:
        return joined
    plan, adopted = launch.from_environment(), dist.is_available() and dist.is_initialized()
    if not adopted and plan.size == 1 and not plan.scheduled:
        return None
    if not dist.is_available():
        raise UnsupportedError("This build of PyTorch has no torch.distributed. Use kvstore='device', in one process.")
    local_rank, patience = plan.local_rank or 0, timedelta(seconds=launch.timeout())
    try:
        if not adopted:
            store, rank, local_rank = launch.meet(plan)
            dist.init_process_group("gloo", store=store, rank=rank, world_size=plan.size, timeout=patience)
            atexit.register(_leave, os.getpid())
        if dist.get_world_size() > 1:
            joined = Workers(local_rank)
    except MXNetError:
        raise
    except (RuntimeError, OSError) as error:
        raise launch.unreachable(plan, error) from None
    return joined


def _leave(process: int) -> None:
    if os.getpid() == process and dist.is_initialized():
        dist.destroy_process_group()
