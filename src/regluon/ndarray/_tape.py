"""MXNet's gradient rules, on top of torch's tape.

Torch computes the gradients. Beside its tape runs a much lighter one, of Steps, that answers what torch
cannot: which arrays a backward pass reaches even where no gradient flows (those get zeros, and count as
fresh), and which results an earlier backward pass has used up (those are constants from then on).
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .._core import moving, torch_private
from .._core.errors import ArgumentError, MXNetError, UsageError, device_failure, warn
from .._core.modes import state
from .._core.transfers import moved
from .._core.writes import will_write, written
from . import _integers
from ._interceptors import not_compilable

if TYPE_CHECKING:
    from .._ops.registry import Operator
    from ._array import NDArray

    # For `get_symbol`: what made an array, which of its outputs that is, and its shape. A constant stands for itself.
    Source = tuple["Step | weakref.ref[NDArray]", int, torch.Size]
    Call = tuple[Operator, dict[str, Any], list[Source | None]]

GRAD_REQS = ("write", "add", "null")
_serials = itertools.count()
_RETAIN = "Pass retain_graph=True to the first backward(), or detach() what is carried over."


class Step:
    """One recorded computation. Its parents become None once a backward pass has used it up."""

    __slots__ = ("parents", "call")
    call: Call | None  # set by the dispatcher alone

    def __init__(self, parents: Sequence[Step]) -> None:
        self.parents: Sequence[Step] | None = parents


class MovingStep(Step):
    """A BatchNorm in training. Each backward pass that goes through it moves its statistics."""

    __slots__ = ("moves", "serial")

    def __init__(self, parents: Sequence[Step], moves: list[moving.Move]) -> None:
        self.parents, self.moves, self.serial = parents, moves, next(_serials)


class GradientStep(Step):
    """What `grad(create_graph=True)` returns. Differentiating it does not use up the computation behind it."""

    __slots__ = ()


class SparseStep(Step):
    """A user's operator on sparse arrays. Torch's gradients are dense, so it notes how its head gradients came."""

    __slots__ = ("seeds",)

    def __init__(self, parents: Sequence[Step]) -> None:
        self.parents = parents
        self.seeds: dict[int, str] = {}  # storage types, by the id of the output's tensor


class Leaf(Step):
    """An array that asked for its gradient."""

    __slots__ = ("tensor", "grad", "req", "fresh")

    def __init__(self, tensor: Tensor, grad: NDArray, req: str) -> None:
        self.parents, self.tensor, self.grad, self.req, self.fresh = (), tensor, grad, req, False


# Each is told of the leaves that a backward pass is about to fill, and may answer with what to call once it has.
OBSERVERS: list[Callable[[Sequence[Leaf]], Callable[[], None] | None]] = []


def inference_mode_refused() -> UsageError:
    return UsageError("Nothing can be recorded under torch.inference_mode(). Use torch.no_grad() instead.")


def live_step(array: NDArray) -> Step | None:
    step = array._step
    return step if step is not None and step.parents is not None else None


def source_of(array: NDArray) -> Source:
    return live_step(array) or weakref.ref(array), array._position, array._data.shape


def is_recorded(array: NDArray) -> bool:
    """Whether an array is on the tape. For one that is pending, only computing it tells."""
    if array._pending is not None:
        array._compute()
    return live_step(array) is not None


def for_recording(array: NDArray) -> Tensor:
    """The tensor that a recorded operator gets."""
    return array._tracked if live_step(array) else array._data


def outline(array: NDArray) -> Tensor:
    """A tensor of the array's shape, dtype and device. It costs nothing, where `_data` may mean work."""
    if (pending := array._pending) is not None:
        return pending[2].blank()
    return array._data if array.stype == "default" else array._outline()


def dtype_of(array: NDArray) -> torch.dtype:
    """A dense array's, without computing one that is pending."""
    pending = array._pending
    return array._data.dtype if pending is None else pending[2].dtype


def has_step(array: NDArray) -> bool:
    """Unlike `is_recorded`, this still holds once a backward pass has used the step up."""
    return array._step is not None


def takes_sparse_gradient(array: NDArray) -> bool:
    """Whether what made the array is told in which storage its gradient comes."""
    return isinstance(array._step, SparseStep)


def gradient_buffer(array: NDArray) -> NDArray | None:
    """Where a leaf keeps its gradient. None for any other array."""
    return array._step.grad if isinstance(array._step, Leaf) else None


def put_on_tape(array: NDArray, step: Step, tracked: Tensor) -> None:
    """Make an array the result of a step. `tracked` is its values, as torch's tape knows them."""
    array._step, array._tracked = step, tracked


def make_leaf(array: NDArray, grad: NDArray, req: str) -> None:
    """Cut an array off its history, and send its gradients to `grad`."""
    not_compilable("it calls attach_grad()")
    if req not in GRAD_REQS:
        raise ArgumentError(f"grad_req must be 'write', 'add' or 'null', got {req!r}.")
    if array._pending is not None:  # in another thread's call
        array._compute()
    tensor = outline(array)
    if outline(grad).shape != tensor.shape:
        raise ArgumentError(f"An array of shape {array.shape} cannot keep its gradient in one of shape {grad.shape}.")
    array._tracked = tensor.data.requires_grad_(req != "null" and tensor.is_floating_point())
    if not tensor.is_floating_point():
        array._proxy = None if req == "null" else _integers.new_proxy(tensor)
    array._step = Leaf(array._tracked if array._proxy is None else array._proxy, grad, req)


def _walk(heads: Sequence[NDArray]) -> list[Step]:
    found: dict[Step, None] = {}
    for head in heads:
        if head._pending is not None:  # in another thread's call
            head._compute()
        if head._step is None:
            raise MXNetError(
                "Cannot differentiate an array that was not recorded. Compute it inside `with autograd.record():`, "
                "from parameters or from arrays on which attach_grad() was called."
            )
        found[head._step] = None
    steps = list(found)
    for step in steps:
        if step.parents is None:
            raise MXNetError(f"An earlier backward() has used up this computation, or a part of it. {_RETAIN}")
        for parent in step.parents:
            if parent not in found:
                found[parent] = None
                steps.append(parent)
    return steps


def _before_gradients(heads: Sequence[NDArray]) -> set[Step]:
    """The steps that lead to the heads, as far back as the recorded gradients."""
    waiting = [head._step for head in heads if head._step is not None]
    found = set(waiting)
    while waiting:
        if type(step := waiting.pop()) is not GradientStep:
            fresh = set(step.parents or ()) - found
            found |= fresh
            waiting += fresh
    return found


def _seeded(head: NDArray, given: NDArray | None, create: bool) -> tuple[Tensor, Tensor]:
    """A head as torch's tape knows it, and its gradient."""
    if head._proxy is None:
        output = head._tracked
    else:
        with torch.enable_grad():
            output = _integers.as_floats(head)
    if given is None:
        return output, torch.ones_like(output)
    if isinstance(head._step, SparseStep):
        head._step.seeds[id(output)] = given.stype
    seed = moved(for_recording(given) if create else given._data, output.device).to(output.dtype)
    if seed.shape != output.shape:
        if seed.numel() != output.numel():
            raise ArgumentError(f"The head gradient has shape {given.shape}, but the array has shape {head.shape}.")
        if seed.squeeze().shape != output.squeeze().shape:
            warn(f"The head gradient has shape {given.shape}, and is reshaped to the array's, {head.shape}.")
        seed = seed.reshape(output.shape)
    return output, seed


def differentiate(
    heads: Sequence[NDArray],
    head_grads: Sequence[NDArray | None],
    variables: Sequence[NDArray] | None,
    retain: bool,
    create: bool,
    train_mode: bool,
) -> list[Tensor]:
    """Run a backward pass: into the leaves' buffers, or, given `variables`, into the result."""
    not_compilable("it runs a backward pass")
    steps = _walk(heads)
    leaves = [step for step in steps if isinstance(step, Leaf) and step.req != "null"]
    wanted = [leaf.tensor for leaf in leaves] if variables is None else _reached(variables, set(steps))
    if not wanted:
        raise MXNetError("Nothing in this computation wants a gradient. Call attach_grad(), or check grad_req.")
    pairs = [_seeded(head, given, create) for head, given in zip(heads, head_grads, strict=True)]
    pairs = [pair for pair in pairs if pair[0].requires_grad]
    found: Sequence[Tensor | None] = [None] * len(wanted)
    endings = [observe(leaves) for observe in tuple(OBSERVERS)] if OBSERVERS and variables is None else ()
    is_second_order = GradientStep in map(type, steps)
    before = state.training, state.frees_tape
    state.training, state.frees_tape = train_mode, not (retain or is_second_order)
    try:
        if pairs:
            outputs, seeds = zip(*pairs, strict=True)
            found = torch_private.gradients(outputs, seeds, wanted, retain or is_second_order, create)
    except MXNetError:
        raise
    except RuntimeError as error:
        cause = str(device_failure(error) or error).splitlines()[0]
        if "a second time" in cause:
            cause = f"an earlier backward() has used up a part of this computation. {_RETAIN}"
        raise MXNetError(f"backward: {cause}") from error
    finally:
        state.training, state.frees_tape = before
    if train_mode and (norms := [step for step in steps if type(step) is MovingStep]):
        _move_statistics(norms, steps, leaves if variables is None else [variable._step for variable in variables])
    if not retain:
        for step in _before_gradients(heads) if is_second_order else steps:
            if type(step) is not Leaf:
                step.parents = step.call = None
    if variables is None:
        _store(leaves, found)
        for ending in filter(None, endings):
            ending()
        return []
    return [
        torch.zeros_like(tensor) if grad is None else grad.to_dense()
        for tensor, grad in zip(wanted, found, strict=True)
    ]


def _move_statistics(norms: list[MovingStep], steps: list[Step], wanted: Sequence[Step | None]) -> None:
    """Those of the layers that lie between the heads and a wanted gradient, from the last to the first."""
    passed = set(wanted)
    if any(passed.isdisjoint(norm.parents or ()) for norm in norms):  # as a rule, each has a weight that is wanted
        users: dict[Step | None, list[Step]] = {}
        for step in steps:
            for parent in step.parents or ():
                users.setdefault(parent, []).append(step)
        waiting = list(passed)
        while waiting:
            fresh = set(users.get(waiting.pop(), ())) - passed
            passed |= fresh
            waiting += fresh
        norms = [norm for norm in norms if norm in passed]
    moving.make([move for norm in sorted(norms, key=lambda norm: -norm.serial) for move in norm.moves])


def _reached(variables: Sequence[NDArray], steps: set[Step]) -> list[Tensor]:
    tensors = []
    for position, variable in enumerate(variables):
        if not isinstance(variable._step, Leaf) or variable._step.req == "null":
            raise MXNetError(f"grad: variable {position} wants no gradient. Call attach_grad() on it before using it.")
        if variable._step not in steps:
            raise MXNetError(f"grad: the heads were not computed from variable {position}.")
        tensors.append(variable._step.tensor)
    return tensors


def _store(leaves: Sequence[Leaf], grads: Sequence[Tensor | None]) -> None:
    """A gradient is None where none flows, and one of torch's sparse tensors where it has only some rows."""
    buffers = [leaf.grad._data for leaf in leaves if leaf.grad.stype == "default"]
    will_write(*buffers)
    copies: dict[tuple[torch.device, torch.dtype], list[tuple[Tensor, Tensor]]] = {}  # each list takes one launch
    for leaf, grad in zip(leaves, grads, strict=True):
        leaf.fresh = True
        if leaf.grad.stype != "default":
            leaf.grad._receive(grad, leaf.req == "add")
            continue
        buffer = leaf.grad._data.data
        if leaf.req == "add":
            if grad is not None:
                buffer.add_(grad.to(buffer))
        elif grad is None:
            buffer.zero_()
        elif grad.is_sparse:
            buffer.zero_().add_(grad.to(buffer))
        elif buffer.is_cuda and (grad.dtype, grad.device) == (buffer.dtype, buffer.device) and grad.is_contiguous():
            copies.setdefault((grad.device, grad.dtype), []).append((buffer, grad.detach()))
        else:
            buffer.copy_(grad)
    for pairs in copies.values():
        torch_private.for_each("copy_", *zip(*pairs, strict=True))
    written(*buffers)
