"""Per-thread state: the autograd modes, the default context and NumPy mode."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .context import Context
    from .moving import Move


class _State(threading.local):
    """Class attributes are what a new thread starts with."""

    recording: bool = False
    training: bool = False
    paused: bool = False  # inside autograd.pause(), which shows even where nothing was being recorded
    context: Context | None = None  # the innermost `with Context`; None means cpu(0)
    outer_contexts: tuple[Context | None, ...] = ()
    in_block: bool = False  # inside a HybridBlock, a deferred parameter may wait for its first operator
    in_graph: bool = False  # deferred operators are being computed, under a lock
    moves: list[Move] | None = None  # while a kernel runs, takes the changes to statistics that must wait
    torchs_moves: list[Move] | None = None  # takes them from there when a torch module calls a block
    frees_tape: bool = False  # a backward pass is running, after which what it has gone through is not needed
    inferring: tuple[int, ...] = ()  # the ids of the blocks whose infer_shape is running
    most_elements: int | None = None  # in one array, while an operator is only being tried
    np_shape: bool = False
    np_array: bool = False  # parameters, data sets and images are mx.np arrays
    composing: bool = False  # inside a function of mx.sym.np, so an operator without inputs makes a Symbol


state = _State()


@contextmanager
def using(**values: object) -> Iterator[None]:
    """Set fields of `state` for the length of a `with` block."""
    before = {name: getattr(state, name) for name in values}
    vars(state).update(values)
    try:
        yield
    finally:
        vars(state).update(before)


def numpy_mode() -> dict[str, bool]:
    """This thread's switches for NumPy mode, for one that works on its behalf."""
    return {"np_shape": state.np_shape, "np_array": state.np_array}
