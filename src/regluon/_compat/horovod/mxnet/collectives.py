"""Horovod's operations on arrays. Every worker makes the same calls in the same order, and `priority` has no effect."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ...._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError
from ...._core.modes import using
from ....kvstore._distributed import _like, assign
from ....ndarray import NDArray
from .transport import Alone
from .workers import ProcessSet, global_process_set, transport_of

_MESSAGE = 1 << 22  # elements; small arrays travel together, up to about this many


class Reduction(enum.IntEnum):
    AVERAGE = 0
    SUM = 1
    ADASUM = 2
    MIN = 3
    MAX = 4
    PRODUCT = 5


Average, Sum, Adasum, Min, Max, Product = Reduction


def _begin(
    call: str, arrays: Sequence[NDArray], process_set: ProcessSet, *same: object, ragged: bool = False
) -> tuple[Alone, list[Tensor]]:
    """Check that all workers are making this call. With `ragged`, their arrays may differ in the number of rows."""
    transport = transport_of(process_set)
    for array in arrays:
        if not isinstance(array, NDArray):
            raise ArgumentTypeError(f"hvd.{call} takes NDArrays, got {type(array).__name__}. Use mx.nd.array().")
        if ragged and not array.ndim:
            raise ArgumentError(f"hvd.{call} needs an array with at least one axis.")
    tensors = [array._data for array in arrays]
    transport.agree(
        (call, same, [(tuple(tensor.shape[1:] if ragged else tensor.shape), tensor.dtype) for tensor in tensors]),
        f"are not making the same call of hvd.{call}. Each must give the same names, shapes and dtypes, in one order.",
    )
    return transport, tensors


def _reduction(op: int | None, average: bool | None) -> Reduction:
    if op is not None and average is not None:
        raise ArgumentError("Give op or average, not both.")
    if op is None:
        return Average if average is None or average else Sum
    if op not in list(Reduction):
        raise ArgumentError(f"op must be hvd.Average, Sum, Min, Max or Product, got {op!r}.")
    if op == Adasum:
        raise UnsupportedError("hvd.Adasum is not supported. Use hvd.Average.")
    return Reduction(op)


def _scaled(tensor: Tensor, factor: float, divisor: int = 1) -> Tensor:
    """Integers are rounded towards zero."""
    if factor != 1:
        tensor = ((tensor if tensor.is_floating_point() else tensor.double()) * factor).to(tensor.dtype)
    if divisor != 1:
        tensor = tensor.div(divisor, rounding_mode=None if tensor.is_floating_point() else "trunc")
    return tensor


def _messages(tensors: Sequence[Tensor]) -> Iterator[list[int]]:
    """The positions of tensors that can travel as one."""
    message: list[int] = []
    size = 0
    for position in sorted(range(len(tensors)), key=lambda each: str(tensors[each].dtype)):
        if message and (size > _MESSAGE or tensors[position].dtype != tensors[message[0]].dtype):
            yield message
            message, size = [], 0
        message.append(position)
        size += tensors[position].numel()
    if message:
        yield message


def _write(targets: Sequence[NDArray], results: Sequence[NDArray]) -> None:
    with using(recording=False):
        for target, result in zip(targets, results, strict=True):
            assign(target, result)


def grouped_allreduce(
    tensors: Sequence[NDArray],
    average: bool | None = None,
    name: str | None = None,
    priority: int = 0,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    op: int | None = None,
) -> list[NDArray]:
    """`allreduce` of several arrays, in as few messages as may be."""
    how = _reduction(op, average)
    transport, values = _begin("allreduce", tensors, process_set, name, how)
    kind, divisor = ("SUM", len(process_set.ranks)) if how is Average else (how.name, 1)
    results = list(tensors)
    for message in _messages(values):
        device = values[message[0]].device
        joined = torch.cat([values[position].reshape(-1).to(device) for position in message])
        total = _scaled(transport.reduce(_scaled(joined, prescale_factor), kind), postscale_factor, divisor)
        for position, part in zip(message, total.split([values[each].numel() for each in message]), strict=True):
            own = part.view(values[position].shape).to(values[position].device, copy=len(message) > 1)
            results[position] = _like(tensors[position], own)
    return results


def grouped_allreduce_(
    tensors: Sequence[NDArray],
    average: bool | None = None,
    name: str | None = None,
    priority: int = 0,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    op: int | None = None,
) -> Sequence[NDArray]:
    """The same, in place."""
    _write(tensors, grouped_allreduce(tensors, average, name, 0, prescale_factor, postscale_factor, process_set, op))
    return tensors


def allreduce(
    tensor: NDArray,
    average: bool | None = None,
    name: str | None = None,
    priority: int = 0,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    op: int | None = None,
) -> NDArray:
    """The mean over the workers; or with `average=False` or another `op`, their sum, least, greatest or product."""
    return grouped_allreduce([tensor], average, name, 0, prescale_factor, postscale_factor, process_set, op)[0]


def allreduce_(
    tensor: NDArray,
    average: bool | None = None,
    name: str | None = None,
    priority: int = 0,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    op: int | None = None,
) -> NDArray:
    """The same, in place."""
    return grouped_allreduce_([tensor], average, name, 0, prescale_factor, postscale_factor, process_set, op)[0]


def allgather(
    tensor: NDArray, name: str | None = None, priority: int = 0, process_set: ProcessSet = global_process_set
) -> NDArray:
    """The rows of all workers, in the order of their ranks. Each may have another number of them."""
    transport, (values,) = _begin("allgather", [tensor], process_set, name, ragged=True)
    return _like(tensor, torch.cat(transport.exchange([values] * len(process_set.ranks))))


def grouped_allgather(
    tensors: Sequence[NDArray], name: str | None = None, priority: int = 0, process_set: ProcessSet = global_process_set
) -> list[NDArray]:
    return [allgather(tensor, name, priority, process_set) for tensor in tensors]


def check_root(root_rank: int, process_set: ProcessSet) -> None:
    transport_of(process_set)
    if not isinstance(root_rank, numbers.Integral) or root_rank not in process_set.ranks:
        raise ArgumentError(f"root_rank must be one of the ranks {process_set.ranks}, got {root_rank!r}.")


def broadcast(
    tensor: NDArray,
    root_rank: int,
    name: str | None = None,
    priority: int = 0,
    process_set: ProcessSet = global_process_set,
) -> NDArray:
    """A new array with the values that the worker `root_rank` has."""
    check_root(root_rank, process_set)
    transport, (values,) = _begin("broadcast", [tensor], process_set, name, int(root_rank))
    return _like(tensor, transport.broadcast(values, int(root_rank)))


def broadcast_(
    tensor: NDArray,
    root_rank: int,
    name: str | None = None,
    priority: int = 0,
    process_set: ProcessSet = global_process_set,
) -> NDArray:
    """The same, in place."""
    _write([tensor], [broadcast(tensor, root_rank, name, priority, process_set)])
    return tensor


def alltoall(
    tensor: NDArray,
    splits: NDArray | Sequence[int] | None = None,
    name: str | None = None,
    priority: int = 0,
    process_set: ProcessSet = global_process_set,
) -> NDArray | tuple[NDArray, NDArray]:
    """Deal the rows out to the workers, evenly or by `splits`. With those, also how many rows came from each."""
    transport, (values,) = _begin("alltoall", [tensor], process_set, name, ragged=True)
    workers, rows = len(process_set.ranks), len(values)
    given = splits.asnumpy() if isinstance(splits, NDArray) else splits
    counts = [rows // workers] * workers if given is None else [int(count) for count in given]
    if len(counts) != workers or sum(counts) != rows or min(counts) < 0:
        raise UsageError(f"hvd.alltoall cannot deal {rows} rows to {workers} workers as {counts}. Give other splits.")
    parts = transport.exchange(values.split(counts))
    result = _like(tensor, torch.cat(parts))
    if splits is None:
        return result
    received = torch.tensor([len(part) for part in parts], dtype=torch.int32, device=values.device)
    return result, type(result)(received, tensor.context)


def grouped_reducescatter(
    tensors: Sequence[NDArray],
    op: int = Average,
    name: str | None = None,
    priority: int = 0,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> list[NDArray]:
    totals = grouped_allreduce(tensors, None, name, priority, prescale_factor, postscale_factor, process_set, op)
    if not all(total.ndim for total in totals):
        raise ArgumentError("hvd.reducescatter needs an array with at least one axis.")
    workers, own = len(process_set.ranks), process_set.rank() or 0
    return [_like(total, total._data.tensor_split(workers)[own].clone()) for total in totals]


def reducescatter(
    tensor: NDArray,
    op: int = Average,
    name: str | None = None,
    priority: int = 0,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> NDArray:
    """This worker's share of the rows of the `allreduce`. The first workers get those that are left over."""
    return grouped_reducescatter([tensor], op, name, priority, process_set, prescale_factor, postscale_factor)[0]
