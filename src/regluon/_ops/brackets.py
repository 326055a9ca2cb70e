"""What `x[key]`, `x[key] = value` and NDArray's own copies run.

A key is a tuple whose entries are an int, None, Ellipsis, a (start, stop, step) tuple for a slice,
or ARRAY, which stands for the next of the operator's index inputs.
"""

from typing import Any

import torch
from torch import Tensor

from .._core.errors import ArgumentError, MistakeWarning, OutOfRangeError, warn
from .._core.transfers import beside, moved
from .._core.writes import own_copy, shares_memory, unseen, will_write, written
from .attributes import Number
from .registry import AnyTensor, Attrs, Env, operator
from .support import as_indices, has_values, scalar_like
from .unary import cast

MASK_ADVICE = (
    "This index looks like a mask, but an NDArray takes its values for the positions 0 and 1. "
    "Use nd.where, nd.contrib.boolean_mask, or an array of mx.np."
)
ARRAY = "array"


def spelled_out(key: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    """The key with an entry for every axis, and no Ellipsis."""
    ellipses = key.count(Ellipsis)
    used = len(key) - key.count(None) - ellipses
    if used > rank:
        raise OutOfRangeError(f"{used} indices were given for an array with {rank} axes.")
    if ellipses > 1:
        raise OutOfRangeError("an index may hold only one ellipsis (...).")
    at = key.index(Ellipsis) if ellipses else len(key)
    return (*key[:at], *[(None, None, None)] * (rank - used), *key[at + 1 :])


def _mention_mask(data: Tensor, index: Tensor) -> None:
    """A comparison gives zeros and ones, which classic arrays take for row numbers."""
    has_its_form = index.shape == data.shape and index.dtype is data.dtype and index.numel() > 2
    if has_its_form and index.is_cpu and has_values(index) and index.unique().tolist() == [0, 1]:
        warn(MASK_ADVICE, MistakeWarning)


def _translate(data: Tensor, key: tuple[Any, ...], arrays: tuple[Tensor, ...]) -> tuple[tuple[Any, ...], list[int]]:
    """An index for torch, and the axes to flip before it applies, since torch has no negative steps."""
    index: list[Any] = []
    flips, pending, axis = [], iter(arrays), 0
    if key == (ARRAY,) and not torch.compiler.is_compiling():
        _mention_mask(data, arrays[0])
    wide = any(array.ndim for array in arrays)  # torch takes an array without axes for an int
    for entry in spelled_out(key, data.ndim):
        if entry is None:
            index.append(None)
            continue
        size = data.shape[axis]
        if type(entry) is tuple:
            if entry[2] == 0:
                raise ArgumentError("a slice's step must not be zero.")
            if isinstance(size, torch.SymInt) and (entry[2] or 1) > 0:  # `indices` would fix it for torch.export
                start, stop, step = entry
            else:
                start, stop, step = slice(*entry).indices(size)
            if step is not None and step < 0:
                start, stop, step = size - 1 - start, size - 1 - stop, -step
                flips.append(axis)
            index.append(slice(start, stop, step))
        elif entry == ARRAY:
            positions = moved(as_indices(next(pending), size, "raise"), data.device)
            index.append(positions.reshape(1) if wide and not positions.ndim else positions)
        elif not -size <= entry < size:
            raise OutOfRangeError(f"index {entry} is out of range for axis {axis}, which has size {size}.")
        else:  # beside an array, NumPy counts an int as one when it places the result's axes
            index.append(torch.full((1,), entry, device=data.device) if wide else entry)
        axis += 1
    return tuple(index), flips


def _has_arrays(attrs: Attrs) -> bool:
    return ARRAY in attrs.key


@operator("getitem", view=True, checks_values=_has_arrays, internal=True)
def getitem(data: Tensor, *arrays: AnyTensor, key: Any) -> Tensor:
    """data[key], by NumPy's rules. As in MXNet, it is a view just when its elements lie in one run."""
    index, flips = _translate(data, key, arrays)
    part = (data.flip(flips) if flips else data)[index]
    return own_copy(part) if arrays and shares_memory(part, data) else part.contiguous()


# The same for an array of NumPy mode, where a single element has no axes.
operator("_np_getitem", view=True, checks_values=_has_arrays, internal=True)(getitem)


@operator("_np_mask_positions", outputs=lambda attrs: attrs.count, sized_by_data=True, internal=True)
def mask_positions(mask: Tensor, data: Tensor, *, axis: int, count: int) -> tuple[Tensor, ...]:
    """The indices that a boolean mask stands for, when it meets `count` of data's axes from `axis` on."""
    if mask.shape != data.shape[axis : axis + count]:
        raise OutOfRangeError(
            f"a mask of shape {tuple(mask.shape)} does not fit shape {tuple(data.shape)} from axis {axis} on."
        )
    return mask.nonzero(as_tuple=True)


def _fitted(source: Tensor, shape: torch.Size) -> Tensor:
    fitted = source
    while fitted.ndim > len(shape) and fitted.shape[0] == 1:
        fitted = fitted[0]
    if fitted.ndim > len(shape) or any(n not in (1, m) for n, m in zip(fitted.shape[::-1], shape[::-1], strict=False)):
        raise ArgumentError(f"cannot assign a value of shape {tuple(source.shape)} to a part of shape {tuple(shape)}.")
    return fitted


def _converted(source: Tensor, target: Tensor) -> Tensor:
    """In the target's dtype and on its device. The host converts if it can, as only it is sure to have float64."""
    if target.is_cpu:
        return cast(moved(source, target.device), dtype=target.dtype)
    return moved(beside(cast(source, dtype=target.dtype), target), target.device)


def _store(target: Tensor, source: Tensor, arrays: tuple[Tensor, ...], key: Any, in_place: bool) -> Tensor:
    """Without `in_place`, a changed copy is returned: that is how a graph writes to an array of its own."""
    if in_place:
        will_write(target)
    result = unseen(target) if in_place else own_copy(target.detach())
    index, flips = _translate(result, key, arrays)
    source = cast(source, dtype=result.dtype) if source.is_cpu and result.is_cpu else _converted(source, result)
    source = source.clone() if shares_memory(source, result) else source
    work = result.flip(flips) if flips else result
    work[index] = _fitted(source, work[index].shape) if source.ndim else source
    if flips:
        result.copy_(work.flip(flips))
    written(result)
    return result


@operator("setitem", writes=("target",), internal=True)
def setitem(target: Tensor, source: AnyTensor, *arrays: AnyTensor, key: Any, in_place: bool = True) -> Tensor:
    """target[key] = source."""
    return _store(target, source.detach(), arrays, key, in_place)


@operator("setitem_scalar", writes=("target",), internal=True)
def setitem_scalar(target: Tensor, *arrays: AnyTensor, key: Any, scalar: Number, in_place: bool = True) -> Tensor:
    """target[key] = scalar."""
    return _store(target, scalar_like(scalar, target), arrays, key, in_place)


@operator("assign", writes=("target",), internal=True)
def assign(target: Tensor, source: AnyTensor, *, broadcast: bool = False, in_place: bool = True) -> Tensor:
    """target[:] = source. The result takes source's place on the tape."""
    if source.shape != target.shape:
        if not broadcast:
            raise ArgumentError(
                f"cannot write a result of shape {tuple(source.shape)} into an array of shape {tuple(target.shape)}."
            )
        source = _fitted(source, target.shape)
    if in_place:
        will_write(target)
    result = unseen(target) if in_place else torch.empty(target.shape, dtype=target.dtype, device=target.device)
    source = _converted(source, result) if source.is_cpu != result.is_cpu else cast(source, dtype=result.dtype)
    result.copy_(source.clone() if shares_memory(source, result) else source)
    written(result)
    return result


@operator("detach", view=True, internal=True)
def detach(data: Tensor) -> Tensor:
    """NDArray.detach: the same memory, off the tape."""
    return data.detach()


@operator("view", view=True, scalar=True, internal=True)
def view(data: Tensor) -> Tensor:
    """as_np_ndarray and as_nd_ndarray: the same memory, in another class."""
    return data


@operator("_copyto", "_CrossDeviceCopy", aliasing=True)
def copy_to(data: Tensor, *, env: Env) -> Tensor:
    """A copy, on the context `ctx` if one is given."""
    return moved(data, env.device)


@operator("constant", internal=True)
def constant(*, value: Any, env: Env) -> Tensor:
    """An array literal inside an exported block. Each call gets a copy, which it may change or return."""
    result = moved(value, env.device)
    return result.clone() if result is value else result


operator("_np_constant", internal=True)(constant)
