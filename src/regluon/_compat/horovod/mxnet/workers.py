"""Who the workers are: ranks, machines and process sets."""

from __future__ import annotations

import hashlib
import itertools
import socket
from collections.abc import Sequence
from datetime import timedelta
from typing import NoReturn

import torch
import torch.distributed as dist

from ...._core.errors import ArgumentError, UnsupportedError, UsageError
from ...._distributed import group, launch
from .transport import Alone, Together


class ProcessSet:
    """Some of the workers, by their ranks. `init` or `add_process_set` puts it to use, on every worker."""

    def __init__(self, ranks_or_comm: Sequence[int]) -> None:
        if not isinstance(ranks_or_comm, (list, tuple, range)):
            raise UnsupportedError("A ProcessSet takes a list of ranks. There is no MPI here to read a communicator.")
        self.ranks = sorted(set(ranks_or_comm))
        self.process_set_id: int | None = None
        self._transport = Alone()

    def size(self) -> int | None:
        return None if self.process_set_id is None else len(self.ranks)

    def rank(self) -> int | None:
        """This worker's number within the set, or -1 if it is not a member."""
        if self.process_set_id is None:
            return None
        return self.ranks.index(rank()) if self.included() else -1

    def included(self) -> bool | None:
        return None if self.process_set_id is None else rank() in self.ranks

    def __repr__(self) -> str:
        return f"ProcessSet(process_set_id={self.process_set_id}, ranks={self.ranks})"


global_process_set = ProcessSet([])
process_sets: dict[int, ProcessSet] = {}
_numbers = itertools.count(1)
_places: list[tuple[int, int]] = []  # for each worker, its machine and its rank there


def init(comm: object = None, process_sets: Sequence[ProcessSet] | str | None = None) -> None:
    """Meet the other workers. Without a launcher, this process is the only one."""
    workers = group.join()
    everyone = list(range(workers.size if workers else 1))
    if comm is not None and not (isinstance(comm, (list, tuple)) and list(comm) in ([], everyone)):
        raise UnsupportedError("hvd.init(comm=...) is not supported. To work on some workers, pass process_sets.")
    if _places:
        return
    _open(global_process_set, everyone, 0)
    machine = int.from_bytes(hashlib.blake2b(socket.gethostname().encode(), digest_size=7).digest())
    own = torch.tensor([[machine, workers.local_rank if workers else 0]])
    _places.extend(map(tuple, torch.cat(global_process_set._transport.exchange([own] * len(everyone))).tolist()))
    if not isinstance(process_sets, str):  # "dynamic" only allowed sets to be added later
        for process_set in process_sets or ():
            if process_set is not global_process_set:
                add_process_set(process_set)


def _open(process_set: ProcessSet, ranks: list[int], number: int) -> None:
    if group.joined is not None and len(ranks) > 1:
        handle = dist.new_group(ranks, timedelta(seconds=launch.timeout()), group._backend())
        if group.joined.rank in ranks:
            process_set._transport = Together(handle)
    process_set.ranks, process_set.process_set_id = ranks, number
    process_sets[number] = process_set


def shutdown() -> None:
    """Undo `init`. The connections stay until the process ends."""
    for process_set in process_sets.values():
        process_set.process_set_id = None
    process_sets.clear()
    _places.clear()


def is_initialized() -> bool:
    return bool(_places)


def _everyone() -> list[tuple[int, int]]:
    if not _places and group.looked and not global_process_set.ranks:
        init()  # `mx.kv.create("horovod")` has met the workers, and on MXNet that called it
    if not _places:
        raise UsageError("Horovod has not been initialized. Call hvd.init() first.")
    return _places


def transport_of(process_set: ProcessSet) -> Alone:
    _everyone()
    if process_set.process_set_id is None:
        raise UsageError(f"{process_set} is not in use. Give it to hvd.init() or hvd.add_process_set() first.")
    if not process_set.included():
        raise UsageError(f"Worker {rank()} is not in {process_set}. Ask process_set.included() before the call.")
    return process_set._transport


def add_process_set(process_set: ProcessSet | Sequence[int]) -> ProcessSet:
    """Every worker calls this, with the same ranks, whether it is among them or not."""
    added = process_set if isinstance(process_set, ProcessSet) else ProcessSet(process_set)
    transport_of(global_process_set).agree(added.ranks, "are adding different process sets.")
    if not added.ranks or not set(added.ranks) <= set(range(size())):
        raise ArgumentError(f"A process set needs ranks from 0 to {size() - 1}, got {added.ranks}.")
    if any(other.ranks == added.ranks for other in process_sets.values()):
        raise ArgumentError(f"There is already a process set of the ranks {added.ranks}.")
    _open(added, added.ranks, next(_numbers))
    return added


def remove_process_set(process_set: ProcessSet) -> bool:
    """Whether it was in use. The set of all workers stays."""
    if not process_set.process_set_id:
        return False
    del process_sets[process_set.process_set_id]
    process_set.process_set_id = None
    return True


def size() -> int:
    return len(_everyone())


def rank() -> int:
    _everyone()
    return group.joined.rank if group.joined else 0


def local_rank() -> int:
    """This worker's number on its machine, by which it chooses a GPU."""
    return _everyone()[rank()][1]


def local_size() -> int:
    machines = [machine for machine, _ in _everyone()]
    return machines.count(machines[rank()])


def _counterparts() -> list[int]:
    return [other for other, (_, local) in enumerate(_everyone()) if local == local_rank()]


def cross_size() -> int:
    """The number of machines that have a worker of this local rank."""
    return len(_counterparts())


def cross_rank() -> int:
    return _counterparts().index(rank())


def is_homogeneous() -> bool:
    """Whether every machine has the same number of workers."""
    machines = [machine for machine, _ in _everyone()]
    return len(set(map(machines.count, machines))) == 1


def start_timeline(file_path: str, mark_cycles: bool = False) -> NoReturn:
    raise UnsupportedError("Horovod's timeline is not supported. Use mx.profiler.")


def stop_timeline() -> NoReturn:
    start_timeline("")


def gloo_built() -> bool:
    return dist.is_available() and dist.is_gloo_available()


def nccl_built() -> bool:
    return dist.is_available() and dist.is_nccl_available()


def cuda_built() -> bool:
    return torch.version.cuda is not None


def rocm_built() -> bool:
    return torch.version.hip is not None


def _absent() -> bool:
    return False


gloo_enabled = gloo_built
mpi_built = mpi_enabled = mpi_threads_supported = ddl_built = ccl_built = _absent
