"""Python's objects, sent between the workers of one run as pickles."""

from __future__ import annotations

from typing import Any, TypeVar

import torch

from .collectives import check_root
from .workers import ProcessSet, global_process_set, rank, transport_of

T = TypeVar("T")


def _from_each(obj: object, sends: bool, call: tuple[object, ...], process_set: ProcessSet) -> list[Any]:
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    transport = transport_of(process_set)
    transport.agree(call, f"are not making the same call of hvd.{call[0]}.")
    own = torch.empty(0, dtype=torch.uint8)
    if sends:
        own = torch.frombuffer(bytearray(cloudpickle.dumps(obj)), dtype=torch.uint8)
    parts = transport.exchange([own] * len(process_set.ranks))
    return [cloudpickle.loads(part.numpy().tobytes()) for part in parts if len(part)]


def broadcast_object(
    obj: object, root_rank: int = 0, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Any:
    """The object that the worker `root_rank` gives."""
    check_root(root_rank, process_set)
    sends = rank() == root_rank
    (received,) = _from_each(obj, sends, ("broadcast_object", name, int(root_rank)), process_set)
    return obj if sends else received


def allgather_object(obj: T, name: str | None = None, process_set: ProcessSet = global_process_set) -> list[T]:
    """Each worker's object, in the order of their ranks."""
    return _from_each(obj, True, ("allgather_object", name), process_set)
