"""The first interface to gradients, in which recording and training were one mode. `mx.autograd` replaced it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import autograd as _autograd
from .._core.errors import UsageError
from ..autograd import mark_variables
from ..ndarray import NDArray

__all__ = ["set_is_training", "TrainingStateScope", "train_section", "test_section", "mark_variables", "backward"]
__all__ += ["compute_gradient", "grad_and_loss", "grad"]


def set_is_training(is_train: bool) -> bool:
    """Switch recording and training on or off together, and return whether training was on."""
    _autograd.set_recording(is_train)
    return _autograd.set_training(is_train)


class TrainingStateScope(_autograd._Modes):
    """A `with` block in which recording and training are both on, or both off."""

    def __init__(self, enter_state: bool) -> None:
        super().__init__(bool(enter_state), bool(enter_state))


def train_section() -> TrainingStateScope:
    """Like `autograd.record()`."""
    return TrainingStateScope(True)


def test_section() -> TrainingStateScope:
    """Like `autograd.pause()`."""
    return TrainingStateScope(False)


def backward(
    outputs: NDArray | Sequence[NDArray],
    out_grads: NDArray | Sequence[NDArray] | None = None,
    retain_graph: bool = False,
) -> None:
    """Differentiate the outputs, into the buffers that `mark_variables` gave."""
    _autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: NDArray | Sequence[NDArray]) -> None:
    """The older name of `backward`."""
    backward(outputs)


def grad_and_loss(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """A function that returns the gradients of `func`'s arguments, or of those at `argnum`, and then its result."""

    @functools.wraps(func)
    def both(*args: Any) -> tuple[list[Any], Any]:
        positions = range(len(args)) if argnum is None else [argnum] if isinstance(argnum, int) else argnum
        for position in positions:
            if not isinstance(args[position], NDArray):
                raise UsageError(f"Argument {position} is no NDArray, so it has no gradient. Leave it out of argnum.")
            args[position].attach_grad()
        with train_section():
            result = func(*args)
        backward(result)
        return [args[position].grad for position in positions], result

    return both


def grad(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """Like `grad_and_loss`, for the gradients alone."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
