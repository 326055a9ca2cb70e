"""From samples to a batch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ... import ndarray
from ..._core.context import Context, current_context, device_of
from ..._core.dtypes import NUMPY_TYPE
from ..._core.errors import ArgumentError, ArgumentTypeError, MXNetError
from ..._core.modes import state
from ..._core.transfers import moved
from ...ndarray import NDArray
from ...ndarray._numpy import DENSE, in_mode
from ._tails import are_small_images, split_off_tail
from ._types import Batchify, Indexable
from .dataset import ArrayDataset, Dataset

_WIDER = {"int16": "int32", "uint16": "int32", "uint32": "int64"}  # an NDArray cannot hold the keys
_HELD = {np.dtype(kind) for kind in NUMPY_TYPE.values() if isinstance(kind, type)}


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples along a new first axis, keeping their dtype.

    Tuples give a list with a batch for each field, and dicts a dict of batches. Strings stay a list.
    """
    return collate(data, stack)


def stack(arrays: Sequence[NDArray]) -> NDArray:
    return in_mode(ndarray.stack(*arrays))


def collate(samples: Sequence[Any], join: Callable[[Sequence[NDArray]], object], field: str = "") -> Any:
    """The default batch, in which `join` stacks NDArrays of one shape and dtype."""
    if not len(samples):
        raise ArgumentError("A batch needs at least one sample, and the batch sampler gave none.")
    first = samples[0]
    if isinstance(first, NDArray) and all(isinstance(sample, NDArray) for sample in samples):
        shape, dtype = first._data.shape, first._data.dtype
        if any(sample._data.shape != shape or sample._data.dtype is not dtype for sample in samples):
            raise _unlike(samples, field)
        return join(samples)
    if isinstance(first, tuple):
        if any(not isinstance(sample, (tuple, list)) or len(sample) != len(first) for sample in samples):
            raise _unlike(samples, field)
        return [collate(column, join, f"{field}[{at}]") for at, column in enumerate(zip(*samples, strict=True))]
    if isinstance(first, Mapping):
        if any(not isinstance(sample, Mapping) or sample.keys() != first.keys() for sample in samples):
            raise _unlike(samples, field)
        return {key: collate([sample[key] for sample in samples], join, f"{field}[{key!r}]") for key in first}
    if isinstance(first, (str, bytes)):
        return list(samples)
    try:
        values = np.array(samples)
    except ValueError:
        raise _unlike(samples, field) from None
    if values.dtype == np.int32 and _is_python_int(first):  # NumPy 1's choice on Windows
        values = values.astype(np.int64)
    if (batch := _adopt(values)) is None:
        odd = next((sample for sample in samples if np.asarray(sample).dtype not in _HELD), first)
        raise ArgumentTypeError(
            f"Cannot make a batch of sample{field}, which is {_describe(odd)}. "
            "Convert it in a transform, or give the DataLoader a batchify_fn."
        )
    return batch


def _is_python_int(sample: object) -> bool:
    if isinstance(sample, (list, tuple)):
        return any(map(_is_python_int, sample))
    return type(sample) is int


def _adopt(values: np.ndarray) -> NDArray | None:
    """An NDArray in the memory of a NumPy array that nothing else uses, or None if it cannot hold such values."""
    if values.dtype not in _HELD:
        name = _WIDER.get(values.dtype.name, values.dtype.name)  # a name says nothing of the byte order
        if values.dtype.kind not in "iuf" or np.dtype(name) not in _HELD:
            return None
        values = values.astype(name)
    context = current_context()
    return in_mode(NDArray(moved(torch.from_numpy(np.ascontiguousarray(values)), device_of(context)), context))


def _describe(sample: object) -> str:
    if isinstance(sample, (NDArray, np.ndarray, np.generic)):
        return f"an array of shape {sample.shape} and type {np.dtype(sample.dtype).name}"
    if isinstance(sample, Mapping):
        return f"a dict with the keys {sorted(map(str, sample))}"
    if isinstance(sample, (tuple, list)):
        return f"a {type(sample).__name__} of length {len(sample)}"
    return f"of type {type(sample).__name__}"


def _unlike(samples: Sequence[object], field: str) -> ArgumentError:
    first = _describe(samples[0])
    at = next((at for at, sample in enumerate(samples) if _describe(sample) != first), None)
    cause = (
        "its items differ in shape"
        if at is None
        else f"it is {first} at place 0 of the batch, and {_describe(samples[at])} at place {at}"
    )
    return ArgumentError(
        f"Cannot stack sample{field}: {cause}.\n"
        "  Resize, pad or cast the samples in a transform, or give the DataLoader a batchify_fn."
    )


def load_batch(
    dataset: Indexable, batchify_fn: Batchify, indices: Iterable[object], join: Callable[..., object] = stack
) -> object:
    """Read the samples at `indices`, and make their batch."""
    is_default = batchify_fn is default_batchify_fn
    if is_default and type(dataset) is ArrayDataset and (batch := _gather(dataset, indices)) is not None:
        return batch
    if is_default and (parts := split_off_tail(dataset)) is not None:
        return _with_tail(*parts, list(indices), join)
    samples = _each(dataset.__getitem__, indices)
    return collate(samples, join) if is_default else batchify_fn(samples)


def _each(read: Callable[[Any], Any], indices: Iterable[object]) -> list[Any]:
    samples = []
    for index in indices:
        try:
            samples.append(read(index))
        except Exception as error:
            error.add_note(f"The DataLoader was reading sample {index}.")
            raise
    return samples


def _with_tail(head: Dataset, tail: Callable[..., Any], indices: list[object], join: Callable[..., object]) -> object:
    """Small images take the last transforms as one batch, in far fewer calls."""
    samples = [x if isinstance(x, tuple) else (x,) for x in _each(head.__getitem__, indices)]
    if are_small_images([sample[0] for sample in samples]):
        with contextlib.suppress(MXNetError):  # the samples will say why, one by one
            batch = tail(*collate(samples, stack))
            return list(batch) if isinstance(batch, tuple) else batch
    waiting = iter(samples)
    return collate(_each(lambda index: tail(*next(waiting)), indices), join)


def _gather(dataset: ArrayDataset, indices: object) -> object:
    """The default batch by one lookup in each array, or None where that might differ from going sample by sample."""
    plain = all(type(col) in DENSE or (type(col) is np.ndarray and col.dtype in _HELD) for col in dataset._data)
    if not plain or state.recording or type(indices) is not list or set(map(type, indices)) != {int}:
        return None
    if min(indices) < 0 or max(indices) >= len(dataset):
        return None
    rows = np.array(indices, np.int64)
    fields = [
        in_mode(
            type(column)(column._data.index_select(0, moved(torch.from_numpy(rows), column._data.device)), column._ctx)
        )
        if isinstance(column, NDArray)
        else _adopt(column[rows])
        for column in dataset._data
    ]
    return fields if len(fields) > 1 else fields[0]


def map_arrays(batch: object, fn: Callable[[NDArray], NDArray]) -> object:
    """A batch with `fn` applied to its NDArrays. Plain tuples become lists."""
    if isinstance(batch, NDArray):
        return fn(batch)
    if isinstance(batch, (list, tuple)):
        fields = [map_arrays(field, fn) for field in batch]
        return batch._make(fields) if hasattr(batch, "_make") else fields
    if type(batch) is dict:
        return {key: map_arrays(field, fn) for key, field in batch.items()}
    return batch


def pin(batch: object, device_id: int) -> object:
    """A batch on `cpu_pinned`, whose memory is page-locked if there is a GPU to copy it to."""
    context = Context("cpu_pinned", device_id)

    def pinned(array: NDArray) -> NDArray:
        if not torch.cuda.is_available():
            return array._dense_kind()(array._data.clone(), context)
        with torch.cuda.device(device_of(Context("gpu", device_id))):
            return array._dense_kind()(array._data.cpu().pin_memory(), context)

    return map_arrays(batch, pinned)
